//! The types that all values of a column can have.

use arrow::datatypes::{DataType, TimeUnit};

use crate::format::text;

/// What programs write for a missing value.
pub const NULL_WORDS: [&str; 6] = ["NA", "N/A", "n/a", "NULL", "null", "\\N"];

/// A DOUBLE holds every whole number up to this.
const MAX_EXACT_INTEGER: u64 = 1 << 53;

#[derive(Clone, Copy, PartialEq)]
pub enum Written {
    /// A number, `true` or `false` in JSON.
    Literal,
    /// A string in JSON. Its writer chose not to make it a number.
    Quoted,
    Field,
    /// A field between semicolons, where `1.250` may well be over a thousand.
    SemicolonField,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Boolean,
    Integer,
    Double,
    Date,
    Timestamp,
    Time,
}

pub struct Scalars {
    /// Those that every value fits, the most telling first.
    kinds: Vec<Kind>,
    has_value: bool,
    /// Those of [`NULL_WORDS`] that came.
    null_words: Vec<&'static str>,
    /// Whether another value was two capitals.
    has_codes: bool,
}

impl Default for Scalars {
    fn default() -> Self {
        let kinds = vec![Kind::Boolean, Kind::Integer, Kind::Double, Kind::Date, Kind::Timestamp, Kind::Time];
        Self { kinds, has_value: false, null_words: Vec::new(), has_codes: false }
    }
}

impl Scalars {
    /// As the decoders do, this ignores white space around a value, and takes an empty one for null.
    pub fn add(&mut self, text: &str, written: Written) {
        let text = text.trim_ascii();
        if let Some(word) = NULL_WORDS.into_iter().find(|word| *word == text) {
            self.null_words.extend((!self.null_words.contains(&word)).then_some(word));
        } else if !text.is_empty() {
            // `Nan` and `Inf` alone are more likely names than numbers.
            self.has_value |= !text.parse().is_ok_and(|number: f64| !number.is_finite());
            self.has_codes |= text.len() == 2 && text.bytes().all(|byte| byte.is_ascii_uppercase());
            self.kinds.retain(|kind| fits(*kind, text, written));
        }
    }

    /// Whether `word` came here, and may be one of the column's codes.
    pub fn has_code(&self, word: &str) -> bool {
        self.has_codes && word.len() == 2 && self.null_words.contains(&word)
    }

    pub fn data_type(&self, null_word: Option<&str>) -> DataType {
        let is_typed = self.has_value && self.null_words.iter().all(|word| Some(*word) == null_word);
        match self.kinds.first().filter(|_| is_typed) {
            None => DataType::Utf8,
            Some(Kind::Boolean) => DataType::Boolean,
            Some(Kind::Integer) => DataType::Int64,
            Some(Kind::Double) => DataType::Float64,
            Some(Kind::Date) => DataType::Date32,
            Some(Kind::Timestamp) => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Some(Kind::Time) => DataType::Time64(TimeUnit::Microsecond),
        }
    }
}

fn fits(kind: Kind, value: &str, written: Written) -> bool {
    match kind {
        Kind::Boolean | Kind::Integer | Kind::Double if written == Written::Quoted => false,
        // The decoders also take `y`, `f` and `1`, which mean other things as often.
        Kind::Boolean => ["true", "false"].iter().any(|word| word.eq_ignore_ascii_case(value)),
        Kind::Integer => value.parse::<i64>().is_ok_and(|number| number.to_string() == value),
        Kind::Double => text::float(value, f64::MAX).is_ok_and(|number| keeps_digits(value, number, written)),
        Kind::Date => !value.contains(':') && text::date(value).is_ok(),
        Kind::Timestamp => is_in_microseconds(value) && text::timestamp(value).is_ok(),
        // `12:30` may be minutes and seconds, or a score.
        Kind::Time => value.matches(':').count() == 2 && is_in_microseconds(value) && text::time(value).is_ok(),
    }
}

/// Whether `number` says all that `value` does, which it does not for `007`, `+4930123` or twenty digits.
fn keeps_digits(value: &str, number: f64, written: Written) -> bool {
    if !number.is_finite() {
        return true;
    }
    let (mantissa, exponent) = value.split_once(['e', 'E']).unwrap_or((value, ""));
    let unsigned = mantissa.strip_prefix('-').unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let is_padded = whole.starts_with('+') || whole.len() > 1 && whole.starts_with('0');
    let may_be_grouped = written == Written::SemicolonField && fraction.len() == 3 && whole.len() <= 3 && whole != "0";
    let may_be_hexadecimal = written != Written::Literal && exponent.starts_with(|it: char| it.is_ascii_digit());
    if is_padded || may_be_grouped || fraction.is_empty() && may_be_hexadecimal {
        return false;
    }
    if fraction.is_empty() && exponent.is_empty() {
        return whole.parse().is_ok_and(|whole: u64| whole <= MAX_EXACT_INTEGER);
    }
    let significant = |text: &str| {
        let digits: String = text.chars().take_while(|it| *it != 'e').filter(char::is_ascii_digit).collect();
        digits.trim_matches('0').to_owned()
    };
    let digits = significant(unsigned);
    let most = digits.len().saturating_sub(1).min(30);
    digits == significant(&format!("{number:e}")) || digits == significant(&format!("{number:.most$e}"))
}

/// Whether nothing but zeros follows the sixth digit of its fraction.
fn is_in_microseconds(value: &str) -> bool {
    let fraction = value.rsplit_once('.').map_or("", |(_, fraction)| fraction);
    fraction.bytes().take_while(u8::is_ascii_digit).skip(6).all(|digit| digit == b'0')
}
