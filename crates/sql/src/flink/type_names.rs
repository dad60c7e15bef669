//! Reads the names of Flink's scalar types.

use datafusion::{
    arrow::datatypes::Field,
    common::{Result, plan_err},
    sql::sqlparser::{keywords::Keyword, parser::Parser, tokenizer::Token},
};
use streamjob_batch::PRECISION;

use super::types::{BIGINT, INT, Type};

/// The field is named as the element of an ARRAY is. The names that a discovered schema has are taken too.
pub fn parse(parser: &mut Parser, is_cast: bool) -> Result<Field> {
    let name = parser.parse_identifier()?.value.to_uppercase();
    let is_varying = parser.parse_keyword(Keyword::VARYING);
    if name == "DOUBLE" {
        let _ = parser.parse_keyword(Keyword::PRECISION);
    }
    let mut sizes = Vec::new();
    if parser.consume_token(&Token::LParen) {
        sizes = parser.parse_comma_separated(Parser::parse_literal_uint)?;
        parser.expect_token(&Token::RParen)?;
    }
    let is_local = parser.parse_keywords(&[Keyword::WITH, Keyword::LOCAL, Keyword::TIME, Keyword::ZONE]);
    let _ = parser.parse_keywords(&[Keyword::WITHOUT, Keyword::TIME, Keyword::ZONE]);
    let size = |usual: u64| sizes.first().copied().unwrap_or(usual);
    // Flink does not check the length of what a source reads.
    let limited = |of: Type, is_fixed: bool| match size(if is_fixed { 1 } else { u64::MAX }) {
        length if is_cast && length < i32::MAX as u64 => {
            Type::Limited { of: Box::new(of), length: length as usize, is_fixed }
        }
        _ => of,
    };
    let parsed = match (name.as_str(), sizes.as_slice()) {
        ("BOOLEAN", []) => Type::Boolean,
        ("TINYINT", []) => Type::Integer(8),
        ("SMALLINT", []) => Type::Integer(16),
        ("INT" | "INTEGER", []) => INT,
        ("BIGINT", []) => BIGINT,
        ("FLOAT" | "REAL", []) => Type::Float,
        ("DOUBLE", []) => Type::Double,
        ("DECIMAL" | "DEC" | "NUMERIC", [] | [1..=38]) => Type::Decimal(size(10) as u8, 0),
        ("DECIMAL" | "DEC" | "NUMERIC", &[precision @ 1..=38, scale]) if scale <= precision => {
            Type::Decimal(precision as u8, scale as u8)
        }
        ("STRING" | "TEXT", []) => Type::Text,
        ("CHAR" | "CHARACTER" | "VARCHAR", [] | [1..=u64::MAX]) => {
            limited(Type::Text, !is_varying && name != "VARCHAR")
        }
        ("BYTES" | "BYTEA", []) => Type::Bytes,
        ("BINARY" | "VARBINARY", [] | [1..=u64::MAX]) => limited(Type::Bytes, !is_varying && name == "BINARY"),
        ("DATE", []) => Type::Date,
        ("TIME", [] | [0..=9]) => Type::Time(size(0).min(3) as u8),
        ("TIMESTAMP", [] | [0..=9]) if !is_local => Type::Timestamp(size(6) as u8),
        ("TIMESTAMP" | "TIMESTAMP_LTZ", [] | [0..=9]) => Type::Instant(size(6) as u8),
        (_, []) => return plan_err!("the type {name} is not supported"),
        _ => return plan_err!("the type {name} is not supported with the size {sizes:?}"),
    };
    let mut field = Field::new_list_field(parsed.arrow(), true);
    if matches!(parsed, Type::Limited { .. } | Type::Time(_) | Type::Instant(_)) {
        field = parsed.stored_in(field);
    }
    if let Some(digits) = sizes.first().filter(|_| parsed.is_temporal()) {
        field.metadata_mut().insert(PRECISION.to_owned(), digits.to_string());
    }
    Ok(field)
}
