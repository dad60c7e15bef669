//! A row as Flink's format `csv` writes it.

use arrow::array::{Array, ArrayRef};
use streamjob_api::{Failure, FlinkFormat};

use super::{json, value::Cell};

/// Jackson, which writes Flink's CSV, quotes longer text without looking at it.
const MAX_UNQUOTED: usize = 24;

pub fn record(
    columns: &[ArrayRef],
    row: usize,
    delimiter: u8,
    options: &FlinkFormat,
    out: &mut String,
) -> Result<(), Failure> {
    for (at, column) in columns.iter().enumerate() {
        out.extend((at > 0).then_some(char::from(delimiter)));
        let joined = |parts: Result<Vec<_>, Failure>| parts.map(|parts| parts.join(options.array_delimiter()));
        let text = match Cell::of(column, row)? {
            Cell::Array(values, span) => joined(span.map(|at| part(values, at, options)).collect())?,
            Cell::Row(fields) => joined(fields.columns().iter().map(|it| part(it, row, options)).collect())?,
            Cell::Null | Cell::Plain(_) | Cell::Decimal(..) => {
                out.push_str(&part(column, row, options)?);
                continue;
            }
            Cell::Word(word) if column.data_type().is_floating() => {
                out.push_str(&word);
                continue;
            }
            _ => part(column, row, options)?,
        };
        field(&text, delimiter, options, out);
    }
    Ok(())
}

/// A field's value, or one of those that are joined in it. What Flink refuses to nest is written as JSON.
fn part(column: &dyn Array, row: usize, options: &FlinkFormat) -> Result<String, Failure> {
    match Cell::of(column, row)? {
        Cell::Null => Ok(options.null_literal.clone().unwrap_or_default()),
        Cell::Array(..) | Cell::Map(..) | Cell::Row(_) => {
            let mut text = String::new();
            json::value(column, row, options, &mut text).map(|()| text)
        }
        single => Ok(single.text(options)),
    }
}

pub fn field(text: &str, delimiter: u8, options: &FlinkFormat, out: &mut String) {
    let needs = |quote: &u8| {
        text.starts_with('#')
            || text.bytes().any(|byte| byte <= delimiter.max(*quote))
            || text.encode_utf16().count() > MAX_UNQUOTED
    };
    let Some(quote) = options.quote_byte().filter(needs).map(char::from) else { return out.push_str(text) };
    out.push(quote);
    for letter in text.chars() {
        out.extend((letter == quote).then_some(quote));
        out.push(letter);
    }
    out.push(quote);
}
