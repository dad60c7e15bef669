//! Reads from a WATERMARK how late a record may be.

use streamjob_api::Duration;

use super::{
    remark::{Remark, Result},
    syntax::{Cursor, Watermark},
};

/// From the largest to the smallest, in milliseconds.
const UNITS: [(&str, f64); 6] =
    [("WEEK", 6.048e8), ("DAY", 8.64e7), ("HOUR", 3.6e6), ("MINUTE", 6e4), ("SECOND", 1e3), ("MILLISECOND", 1.0)];

pub fn lateness(watermark: &Watermark) -> Result<Duration> {
    let Watermark { column, expression, line } = watermark;
    let cursor = &mut Cursor::new(expression, *line);
    let millis = lag(cursor, column, 0).filter(|millis| cursor.rest.is_empty() && *millis >= 0.0);
    millis.map(|millis| Duration::from_millis(millis.round() as u64)).ok_or_else(|| {
        let problem = format!("a WATERMARK must be its column less a fixed time, as in {column} - INTERVAL '5' SECOND");
        Remark::new(*line, problem)
    })
}

/// How many milliseconds the expression is behind `column`. `depth` counts the parentheses around it.
fn lag(cursor: &mut Cursor, column: &str, depth: usize) -> Option<f64> {
    let inner = |cursor: &mut Cursor| (depth < 8).then(|| lag(cursor, column, depth + 1))?.filter(|_| cursor.eat(")"));
    let mut millis = if cursor.eat("(") {
        inner(cursor)?
    } else if cursor.eat("TIMESTAMPADD (") {
        let unit = UNITS[unit(cursor)?].1;
        let count: f64 = cursor.eat(", -").then(|| cursor.identifier().ok()?.parse().ok())??;
        cursor.eat(",").then(|| inner(cursor))?? + count * unit
    } else {
        (cursor.identifier().ok()? == column).then_some(0.0)?
    };
    while let Some(sign) = [("- INTERVAL", 1.0), ("+ INTERVAL", -1.0)].iter().find(|(words, _)| cursor.eat(words)) {
        millis += sign.1 * interval(cursor)?;
    }
    Some(millis)
}

/// `'5' SECOND`, or `'1:30' MINUTE TO SECOND`.
fn interval(cursor: &mut Cursor) -> Option<f64> {
    let (text, first) = (cursor.text().ok()?, unit(cursor)?);
    let last = if cursor.eat("TO") { unit(cursor)? } else { first };
    let numbers: Vec<f64> = text.trim().split([' ', ':']).map(|number| number.parse().ok()).collect::<Option<_>>()?;
    let units = UNITS.get(first..=last).filter(|units| units.len() == numbers.len())?;
    Some(units.iter().zip(numbers).map(|((_, millis), number)| millis * number).sum())
}

fn unit(cursor: &mut Cursor) -> Option<usize> {
    let unit = UNITS.iter().position(|(name, _)| cursor.eat(name) || cursor.eat(&format!("{name}S")))?;
    if cursor.sees("(") {
        cursor.list(Cursor::identifier).ok()?;
    }
    Some(unit)
}
