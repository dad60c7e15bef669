//! One JSON object as a row.

use super::{
    encoding::Writer,
    node::{Node, Object},
    scanner::{Scanned, Scanner},
};
use crate::format::{BYTE_ORDER_MARK, MAX_RECORD_BYTES, Rows, too_long};

pub struct JsonDecoder(Object);

impl JsonDecoder {
    /// A decoder that fills all columns of `rows` but those that are `set_elsewhere`.
    pub fn new(rows: &Rows, set_elsewhere: &[usize]) -> Self {
        Self(Object::new(rows.record(), set_elsewhere, Writer::Plain))
    }

    /// Sets the columns of the current record of `rows`.
    pub fn decode(&mut self, record: &[u8], rows: &mut Rows) -> Result<(), String> {
        scan(record, None, |scanner| set_columns(&mut self.0, scanner, rows))
    }
}

/// Has `read` take the one value that `record` is.
#[inline]
pub fn scan<T>(
    record: &[u8],
    null_value: Option<&str>,
    read: impl FnOnce(&mut Scanner) -> Scanned<T>,
) -> Result<T, String> {
    if record.len() > MAX_RECORD_BYTES {
        return Err(too_long());
    }
    let record = record.strip_prefix(BYTE_ORDER_MARK).unwrap_or(record);
    let text = std::str::from_utf8(record).map_err(|error| format!("byte {} is not UTF-8", error.valid_up_to() + 1))?;
    let mut scanner = Scanner::new(text);
    scanner.null_value = null_value;
    let value = read(&mut scanner).and_then(|value| scanner.expect_end().map(|()| value));
    match value {
        // Where values that do not fit are forgiven, their errors do not come this far.
        Ok(_) if scanner.is_malformed => Err(syntax_error(text)),
        value => value.map_err(|error| if scanner.is_malformed { syntax_error(text) } else { error.into() }),
    }
}

/// Sets the columns of the current record of `rows` from the object that is next.
pub fn set_columns(object: &mut Object, scanner: &mut Scanner, rows: &mut Rows) -> Scanned {
    object.read(scanner, |column, node, scanner| set_column(column, node, scanner, rows))?;
    object.keys.warn_if_none_matched();
    Ok(())
}

#[inline(always)]
pub fn set_column(column: usize, node: &mut Node, scanner: &mut Scanner, rows: &mut Rows) -> Scanned {
    if !matches!(node, Node::Text) {
        return set_other_column(column, node, scanner, rows);
    }
    match scanner.value()? {
        Some(text) => Ok(rows.set(column, &text)?),
        None => Ok(()),
    }
}

#[inline(never)]
fn set_other_column(column: usize, node: &mut Node, scanner: &mut Scanner, rows: &mut Rows) -> Scanned {
    if scanner.eat_text("null") {
        return Ok(());
    }
    if scanner.peek() == Some(b'"') && node.is_nested() {
        let text = scanner.string()?;
        return set_nested_column(column, node, &text, rows);
    }
    rows.record_mut().set(column, |values| node.push(scanner, values))
}

/// Sets a nested column from JSON `text`. Other text may still stand for null.
pub fn set_nested_column(column: usize, node: &mut Node, text: &str, rows: &mut Rows) -> Scanned {
    match text.trim_ascii_start().starts_with(['{', '[']) || text == "null" {
        true => rows.record_mut().set(column, |values| node.push_json(text, values)),
        false => Ok(rows.set(column, text)?),
    }
}

#[cold]
fn syntax_error(text: &str) -> String {
    match serde_json::from_str::<serde_json::Value>(text) {
        _ if text.trim_start().starts_with('[') => {
            "the record is a JSON array; each record must be one object, and a file that is one array must end in .json"
                .into()
        }
        Err(_) if text.contains("}\r{") => {
            "the lines end in a lone carriage return; save the file with LF or CRLF".into()
        }
        Err(_) if text.trim().is_empty() => "the record is empty; each record must be one JSON object".into(),
        Ok(_) => "the record is not a JSON object".into(),
        Err(error) if error.is_eof() => {
            "the JSON is cut off; each record must be one whole object, in a file on one line".into()
        }
        Err(error) => format!("not JSON: {}", error.to_string().replace(" at line 1 column ", " at character ")),
    }
}
