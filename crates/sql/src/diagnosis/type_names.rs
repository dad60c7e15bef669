//! Puts SQL in place of what DataFusion and Arrow print of their own data: types, typed literals and syntax trees.

use datafusion::arrow::datatypes::{DataType, Field};
use streamjob_api::Dialect;

use crate::{flink::types::Type, types};

/// Text in quotes is the user's, and stays as it is.
pub fn replace(message: &str, dialect: Dialect) -> String {
    let (mut result, mut rest) = (String::new(), message);
    while let Some(first) = rest.chars().next() {
        let word = &rest[..rest.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(rest.len())];
        let mut length = word.len().max(first.len_utf8());
        if "`'\"".contains(first) && !result.ends_with(char::is_alphanumeric) {
            length = rest[1..].find(first).map_or(1, |end| end + 2);
        } else if first.is_ascii_uppercase() && word.contains(char::is_lowercase) {
            let whole = &rest[..word.len() + bracketed(&rest[word.len()..])];
            if let Some(sql) = in_sql(word, whole, dialect) {
                result += &sql;
                rest = &rest[whole.len()..];
                continue;
            } else if whole.contains(" { ") || rest[word.len()..].starts_with(" { ") {
                // What is left is a dump of one of their structures.
                return result.trim_end_matches([' ', ':', ',', '(', '[']).trim_end_matches(", got").to_owned();
            }
        }
        result += &rest[..length];
        rest = &rest[length..];
    }
    result
}

/// The length of the round brackets that `text` starts with, and of what they hold.
fn bracketed(text: &str) -> usize {
    let (mut depth, mut is_quoted) = (0, false);
    let is_end = |letter: char| {
        is_quoted ^= letter == '"';
        depth += if is_quoted { 0 } else { i32::from(letter == '(') - i32::from(letter == ')') };
        depth == 0
    };
    if text.starts_with('(') { text.find(is_end).map_or(0, |end| end + 1) } else { 0 }
}

/// `whole` is `word` with the brackets that follow it.
fn in_sql(word: &str, whole: &str, dialect: Dialect) -> Option<String> {
    if let Ok(data_type) = whole.parse() {
        return Some(name(&data_type, dialect));
    }
    // A literal, such as `Int64(1)`.
    let value = whole[word.len()..].strip_prefix('(')?.strip_suffix(')')?;
    if word == "Some" {
        return Some(replace(value, dialect));
    }
    let data_type: DataType = word.parse().ok()?;
    Some(if data_type.is_string() { value.replace('"', "'") } else { value.to_owned() })
}

fn name(data_type: &DataType, dialect: Dialect) -> String {
    match data_type {
        DataType::Null => "NULL".into(),
        DataType::Decimal256(precision, scale) => format!("DECIMAL({precision}, {scale})"),
        // Arrow's type does not tell the digits of a second.
        DataType::Timestamp(..) => "TIMESTAMP".into(),
        _ if dialect == Dialect::Flink => Type::of(&Field::new("", data_type.clone(), true)).to_string(),
        _ => types::name(&types::output_type(data_type).unwrap_or_else(|| data_type.clone())),
    }
}
