//! PRINTF, for the common conversions of Java's `Formatter`.

use datafusion::common::{Result, plan_datafusion_err};
use regex::Regex;

use crate::flink::{
    call::{Call, Operand},
    java::{decimal::Rounding, float},
    types::Type,
    value::Value,
};

struct Conversion {
    before: String,
    flags: String,
    width: usize,
    precision: Option<usize>,
    letter: char,
    kind: Type,
}

pub fn plan(call: &Call) -> Result<Operand> {
    let unsupported = || {
        plan_datafusion_err!(
            "PRINTF supports %s of text and integers, %d and %x of integers, and %f of a DOUBLE, with a width, a \
             precision and the flags `-`, `0` and `,`; give it one argument for each"
        )
    };
    let syntax = Regex::new(r"^([-0,]*)([0-9]{0,3})(?:\.([0-9]{1,2}))?([sdxf%])").map_err(|_| unsupported())?;
    let (mut rest, mut conversions, mut text) = (call.text(0)?, Vec::new(), String::new());
    while let Some((before, after)) = rest.split_once('%') {
        let found = syntax.captures(after).ok_or_else(unsupported)?;
        (text, rest) = (text + before, &after[found[0].len()..]);
        if &found[0] == "%" {
            text.push('%');
            continue;
        }
        let (kind, flags) = (call.kind(conversions.len() + 1).clone(), found[1].to_owned());
        let (width, precision) = (found[2].parse().unwrap_or(0), found.get(3).and_then(|it| it.as_str().parse().ok()));
        let letter = found[4].chars().next().unwrap_or_default();
        let fits = match (letter, &kind) {
            ('s', Type::Text | Type::Integer(_)) => !flags.contains(['0', ',']),
            ('d' | 'x', Type::Integer(_)) => precision.is_none() && !(letter == 'x' && flags.contains(',')),
            _ => letter == 'f' && kind == Type::Double,
        };
        if !fits || flags.matches(['-', '0']).count() > usize::from(width > 0) {
            return Err(unsupported());
        }
        conversions.push(Conversion { before: std::mem::take(&mut text), flags, width, precision, letter, kind });
    }
    text += rest;
    Ok(call.lenient(Type::Text, move |a| {
        let parts = conversions.iter().zip(&a[1..]).map(|(conversion, value)| conversion.write(value));
        Ok((parts.collect::<String>() + &text).into())
    }))
}

impl Conversion {
    fn write(&self, value: &Value) -> String {
        let (mut text, mut is_number) = (String::new(), self.letter != 's' && !value.is_null());
        match (value, self.letter, &self.kind) {
            (Value::Null, ..) => text += "null",
            (Value::Int(number), 'x', Type::Integer(bits)) => {
                text = format!("{:x}", number.cast_unsigned() & u64::MAX >> (64 - bits));
            }
            (Value::Int(number), ..) => text = number.to_string(),
            (Value::Double(number), ..) => {
                let places = self.precision.unwrap_or(6) as i32;
                let rounded = float::to_decimal(number.abs()).ok().and_then(|it| it.rescaled(places, Rounding::HalfUp));
                let sign = if number.is_sign_negative() { "-" } else { "" };
                is_number = number.is_finite();
                text = match rounded {
                    Some(rounded) => format!("{sign}{}", rounded.plain()),
                    None => float::to_text(*number, false),
                };
            }
            _ => text += value.text(),
        }
        if let Some(most) = self.precision.filter(|_| self.letter == 's' || value.is_null()) {
            text = text.chars().take(most).collect();
        }
        let start = usize::from(text.starts_with('-'));
        if is_number && self.flags.contains(',') {
            (start + 1..text.find('.').unwrap_or(text.len()))
                .rev()
                .skip(2)
                .step_by(3)
                .for_each(|at| text.insert(at, ','));
        }
        let missing = self.width.saturating_sub(text.encode_utf16().count());
        match (self.flags.contains('-'), is_number && self.flags.contains('0')) {
            (true, _) => text += &" ".repeat(missing),
            (_, true) => text.insert_str(start, &"0".repeat(missing)),
            _ => text.insert_str(0, &" ".repeat(missing)),
        }
        self.before.clone() + &text
    }
}
