//! A FLOAT or a DOUBLE to and from text, as in Java 17.

use std::str::FromStr;

use datafusion::common::{Result, exec_datafusion_err};

use super::decimal::Decimal;

pub fn to_text(number: f64, is_float: bool) -> String {
    let (sign, size) = (if number.is_sign_negative() { "-" } else { "" }, number.abs());
    if !number.is_finite() {
        return if number.is_nan() { "NaN".into() } else { format!("{sign}Infinity") };
    }
    let bits = if is_float { 24 } else { 53 };
    let shortest = match is_float {
        _ if (2_f64.powi(bits)..2_f64.powi(63)).contains(&size) => format!("{:e}", whole_digits(size as u64, bits)),
        true => format!("{:e}", size as f32),
        false => format!("{size:e}"),
    };
    let (mantissa, exponent) = shortest.split_once('e').unwrap_or_default();
    let with_point = |digits: &str| format!("{sign}{digits}{}", if digits.contains('.') { "" } else { ".0" });
    match Decimal::parse(&shortest) {
        _ if size >= 1e7 || (size < 1e-3 && size != 0.0) => format!("{}E{exponent}", with_point(mantissa)),
        Some(decimal) if decimal.scale > 0 => with_point(&decimal.plain()),
        _ => with_point(&size.to_string()),
    }
}

/// Java 17 writes a large whole number with more digits than are needed to tell it from its neighbours.
fn whole_digits(number: u64, bits: i32) -> u64 {
    let spare_bits = (number.ilog2().cast_signed() - bits - 1).max(0);
    let unit = 10_u64.pow((1_u64 << spare_bits).ilog10());
    (number + unit / 2) / unit * unit
}

pub fn parse<T: FromStr>(text: &str) -> Option<T> {
    let text = text.trim_matches(|letter| letter <= ' ');
    if matches!(text.strip_prefix(['+', '-']).unwrap_or(text), "NaN" | "Infinity") {
        return text.parse().ok();
    }
    let text = text.strip_suffix(['f', 'F', 'd', 'D']).unwrap_or(text);
    text.parse().ok().filter(|_| text.ends_with(|last: char| last.is_ascii_digit() || last == '.'))
}

/// Java's `BigDecimal.valueOf`.
pub fn to_decimal(number: f64) -> Result<Decimal> {
    let text = to_text(number, false);
    Decimal::parse(&text).ok_or_else(|| exec_datafusion_err!("{text} has no decimal digits"))
}
