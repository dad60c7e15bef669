//! The standard's interval literals, such as `INTERVAL '1 02:03' DAY TO MINUTE`.

use datafusion::{
    common::{Result, plan_datafusion_err},
    sql::sqlparser::ast::{Expr, Interval, UnaryOperator, Value},
};

use crate::flink::text;

/// Each unit, with the separator before it and its length in months or in milliseconds.
const UNITS: [(&str, char, i64); 8] = [
    ("QUARTER", ' ', 3),
    ("YEAR", ' ', 12),
    ("MONTH", '-', 1),
    ("WEEK", ' ', 604_800_000),
    ("DAY", ' ', 86_400_000),
    ("HOUR", ' ', 3_600_000),
    ("MINUTE", ':', 60_000),
    ("SECOND", ':', 1000),
];

/// Writes `interval` in months or in milliseconds, so that a day has 24 hours in every zone.
pub fn normalize(interval: &mut Interval) -> Result<()> {
    if interval.leading_field.is_some() {
        let text = length(interval).ok_or_else(|| {
            plan_datafusion_err!("{interval} is not supported; write INTERVAL '10' SECOND, or n * INTERVAL '1' DAY")
        })?;
        *interval = Interval {
            value: Box::new(Expr::value(Value::SingleQuotedString(text))),
            leading_field: None,
            leading_precision: None,
            last_field: None,
            fractional_seconds_precision: None,
        };
    }
    Ok(())
}

fn length(interval: &Interval) -> Option<String> {
    let (mut sign, value) = match &*interval.value {
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => (-1, &**expr),
        other => (1, other),
    };
    let Expr::Value(value) = value else { return None };
    let text = value.value.to_string();
    let text = text.trim_matches(['\'', ' ']);
    sign *= if text.starts_with('-') { -1 } else { 1 };
    let [first, last] = [&interval.leading_field, &interval.last_field].map(|field| {
        let name = field.as_ref()?.to_string();
        UNITS.iter().position(|(unit, ..)| *unit == name.trim_end_matches('S'))
    });
    let (first, last) = (first?, last.or(first)?);
    let (mut rest, fraction) =
        text.trim_start_matches(['+', '-']).split_once('.').unwrap_or((text.trim_start_matches(['+', '-']), ""));
    let mut total = text::fraction(fraction).filter(|_| fraction.is_empty() || last == 7)? / 1000;
    for at in (first..=last).rev() {
        let (_, separator, length) = UNITS[at];
        let digits;
        (rest, digits) = if at == first { ("", rest) } else { rest.rsplit_once(separator)? };
        total = total.checked_add(i64::from(digits.parse::<u32>().ok()?).checked_mul(length)?)?;
    }
    (first <= last && (first < 3) == (last < 3))
        .then(|| format!("{} {}", sign * total, if last < 3 { "months" } else { "milliseconds" }))
}
