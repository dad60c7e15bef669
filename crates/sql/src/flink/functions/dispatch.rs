//! Finds the function that a call names, and plans literals, casts and the operators that are written as words.

use datafusion::{
    common::{Result, plan_datafusion_err, plan_err},
    logical_expr::Operator,
};

use super::{
    collection, conditional, construct, encoding, json_reader, json_writer, math, pattern, string, time, time_text,
};
use crate::flink::{
    call::{Call, Operand},
    comparison,
    java::decimal::Decimal,
    types::{BIGINT, INT, Type},
    value::Value,
};

/// The name under which a number is given as text.
pub const NUMBER: &str = "NUMBER LITERAL";

/// Flink's functions that give another answer when a record is replayed.
const RANDOM: [&str; 3] = ["RAND", "RAND_INTEGER", "UUID"];

pub fn plan(call: &Call) -> Result<Operand> {
    let topics = [
        own,
        conditional::plan,
        construct::plan,
        math::plan,
        string::plan,
        pattern::plan,
        encoding::plan,
        time::plan,
        time_text::plan,
        collection::plan,
        json_reader::plan,
        json_writer::plan,
    ];
    match topics.iter().find_map(|topic| topic(call).transpose()) {
        Some(planned) => planned,
        None if RANDOM.contains(&call.name.as_str()) => plan_err!(
            "{}() is not supported on a stream; it gives another answer when a record is replayed, so take the value \
             from a column",
            call.name
        ),
        None => plan_err!(
            "{} is not one of the supported functions of Flink; if it is a Java function, compute it in a `function` \
             step, or run the job on Flink with `spec.flink`",
            call.name
        ),
    }
}

fn own(call: &Call) -> Result<Option<Operand>> {
    Ok(Some(match call.name.as_str() {
        NUMBER => number(call.text(0)?)?,
        "LITERAL" => typed_literal(call)?,
        "CAST" | "TRY_CAST" => {
            let name = call.text(1)?;
            let to = Type::from_json(name).ok_or_else(|| plan_datafusion_err!("the type {name} is not supported"))?;
            call.convert(&call.args[0], &to, call.name == "TRY_CAST")?
        }
        "IS DISTINCT FROM" => comparison::plan(call.takes("__")?, Operator::IsDistinctFrom)?,
        "IS NOT DISTINCT FROM" => comparison::plan(call.takes("__")?, Operator::IsNotDistinctFrom)?,
        "IN" => comparison::in_list(call.takes("__+")?)?,
        _ => return Ok(None),
    }))
}

fn number(text: &str) -> Result<Operand> {
    let too_long = || plan_datafusion_err!("the number {text} has too many digits");
    if text.contains(['e', 'E']) {
        return Operand::constant(Value::Double(text.parse().map_err(|_| too_long())?), Type::Double);
    }
    let number = Decimal::parse(text).ok_or_else(too_long)?;
    match number.unscaled.to_i128().and_then(|whole| i64::try_from(whole).ok()) {
        Some(whole) if number.scale == 0 => {
            Operand::constant(whole.into(), if i32::try_from(whole).is_ok() { INT } else { BIGINT })
        }
        _ => {
            let digits = u8::try_from(text.bytes().filter(u8::is_ascii_digit).count()).ok().filter(|it| *it <= 38);
            let (precision, scale) = (digits.ok_or_else(too_long)?, number.scale as u8);
            Operand::constant(number.fitted(precision, scale).into(), Type::Decimal(precision, scale))
        }
    }
}

/// Such as `TIMESTAMP '2024-01-01 10:00:00.5'`, which has as many digits of a second as are written.
fn typed_literal(call: &Call) -> Result<Operand> {
    let (name, text) = (call.text(0)?, call.text(1)?);
    let digits = text.split_once('.').map_or(0, |(_, fraction)| fraction.len().min(9) as u8);
    let kind = match name {
        "DATE" => Type::Date,
        "TIME" => Type::Time(digits.min(3)),
        "TIMESTAMP" => Type::Timestamp(digits),
        _ => return plan_err!("{name} '{text}' is not supported; write CAST('{text}' AS {name})"),
    };
    call.cast(&call.args[1], &kind)
}
