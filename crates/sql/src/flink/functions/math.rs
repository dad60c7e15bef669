//! The functions over numbers.

use std::f64::consts::{E, LN_2, PI};

use datafusion::{
    common::{Result, exec_datafusion_err},
    logical_expr::Operator,
};

use crate::flink::{
    arithmetic,
    call::{Call, Operand},
    java::{
        decimal::{Decimal, Rounding},
        float,
    },
    types::Type,
    value::Value,
};

pub fn plan(call: &Call) -> Result<Option<Operand>> {
    let own = call.kind(0).clone();
    let of_one = |function: fn(f64) -> f64| {
        call.takes("n")?
            .cast_all(&Type::Double)
            .map(|it| it.strict(Type::Double, move |a| Ok(function(a[0].double()).into())))
    };
    let of_two = |function: fn(f64, f64) -> f64| {
        let call = call.takes("nn")?.cast_all(&Type::Double);
        call.map(|it| it.strict(Type::Double, move |a| Ok(function(a[0].double(), a[1].double()).into())))
    };
    Ok(Some(match call.name.as_str() {
        "PI" if call.args.is_empty() => Operand::constant(PI.into(), Type::Double)?,
        "E" if call.args.is_empty() => Operand::constant(E.into(), Type::Double)?,
        "MOD" => arithmetic::plan(call.takes("nn")?, Operator::Modulo)?,
        "UNARY +" => call.takes("n")?.args[0].clone(),
        "UNARY -" if own == Type::Interval => {
            call.strict(own, |a| Ok(Value::Interval(-a[0].interval().0, a[0].interval().1.wrapping_neg())))
        }
        "UNARY -" => same_type(call, |number| -number, |number, _| -number)?,
        "ABS" => same_type(call, f64::abs, |number, _| number.abs())?,
        "SIGN" => same_type(call, |it| if it == 0.0 { it } else { it.signum() }, |number, one| number.signum() * one)?,
        "FLOOR" => whole(call, f64::floor, Rounding::Floor)?,
        "CEIL" | "CEILING" => whole(call, f64::ceil, Rounding::Ceiling)?,
        "ROUND" => round(call.takes("n|i")?, Rounding::HalfUp)?,
        "TRUNCATE" => round(call.takes("n|i")?, Rounding::Down)?,
        "SQRT" => of_one(|number| number.powf(0.5))?,
        "EXP" => of_one(f64::exp)?,
        "LOG" if call.args.len() > 1 => of_two(|base, number| number.ln() / base.ln())?,
        "LN" | "LOG" => of_one(f64::ln)?,
        "LOG2" => of_one(|number| number.ln() / LN_2)?,
        "LOG10" => of_one(f64::log10)?,
        "SIN" => of_one(f64::sin)?,
        "COS" => of_one(f64::cos)?,
        "TAN" => of_one(f64::tan)?,
        "COT" => of_one(|number| 1.0 / number.tan())?,
        "ASIN" => of_one(f64::asin)?,
        "ACOS" => of_one(f64::acos)?,
        "ATAN" => of_one(f64::atan)?,
        "SINH" => of_one(f64::sinh)?,
        "COSH" => of_one(f64::cosh)?,
        "TANH" => of_one(f64::tanh)?,
        "DEGREES" => of_one(f64::to_degrees)?,
        "RADIANS" => of_one(f64::to_radians)?,
        "ATAN2" => of_two(f64::atan2)?,
        "POWER" => of_two(
            |base, exponent| {
                if base.abs() == 1.0 && !exponent.is_finite() { f64::NAN } else { base.powf(exponent) }
            },
        )?,
        _ => return Ok(None),
    }))
}

/// `exact` is given a number without its point, and 1 in that form.
fn same_type(call: &Call, approximate: fn(f64) -> f64, exact: fn(i128, i128) -> i128) -> Result<Operand> {
    let one = 10_i128.pow(call.kind(0).scale().unsigned_abs());
    Ok(call.takes("n")?.strict(call.kind(0).clone(), move |a| {
        Ok(match a[0] {
            Value::Double(number) => approximate(number).into(),
            Value::Decimal(number) => exact(number, one).into(),
            _ => Value::Int(exact(a[0].exact(), one) as i64),
        })
    }))
}

fn whole(call: &Call, approximate: fn(f64) -> f64, rounding: Rounding) -> Result<Operand> {
    let &Type::Decimal(precision, scale) = call.takes("n")?.kind(0) else {
        return same_type(call, approximate, |number, _| number);
    };
    Ok(call.strict(Type::Decimal(precision, 0), move |a| {
        Ok(Decimal::new(a[0].exact(), scale.into()).rescaled(0, rounding).and_then(|it| it.fitted(precision, 0)).into())
    }))
}

fn round(call: &Call, rounding: Rounding) -> Result<Operand> {
    let (own, scale) = (call.kind(0).clone(), call.kind(0).scale());
    let returns = match own {
        // Unless the places are written out, Flink's value would not have the scale of its type.
        Type::Decimal(precision, scale) => match if call.args.len() > 1 { call.integer(1)? } else { 0 } {
            places if places >= scale.into() => own,
            places => Type::Decimal((1 + precision - scale + places.max(0) as u8).min(38), places.max(0) as u8),
        },
        _ => own,
    };
    let digits = returns.digits().unwrap_or_default();
    Ok(call.strict(returns, move |a| {
        let places = a.get(1).map_or(0, Value::int).clamp(-400, 400) as i32;
        let rounded = |number: Decimal| number.rescaled(places.min(number.scale), rounding).unwrap_or(number);
        Ok(match a[0] {
            Value::Double(number) if rounding == Rounding::Down => {
                let fitted = float::to_decimal(number)?.fitted(38, 18);
                let fitted = fitted.ok_or_else(|| exec_datafusion_err!("TRUNCATE takes numbers of up to 20 digits"))?;
                rounded(Decimal::new(fitted, 18)).to_double().into()
            }
            Value::Double(number) => rounded(float::to_decimal(number)?).to_double().into(),
            Value::Decimal(number) => rounded(Decimal::new(number, scale)).fitted(digits.0, digits.1).into(),
            _ => rounded(Decimal::new(a[0].exact(), 0)).to_int().into(),
        })
    }))
}
