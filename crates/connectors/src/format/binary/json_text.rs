//! A nested value as the JSON that a TEXT column gets.

use std::io::Write;

use base64::{Engine, prelude::BASE64_STANDARD};

use super::fields::too_deep;
use crate::format::{Column, MAX_DEPTH, MAX_RECORD_BYTES, Value, ValueError, scalar::to_text};

/// JSON spells out the names that binary records leave out, so a short record can make a long text.
const MAX_TEXT_BYTES: usize = 4 * MAX_RECORD_BYTES;

#[derive(Default)]
pub struct JsonText {
    text: Vec<u8>,
    depth: usize,
}

impl JsonText {
    pub fn clear(&mut self) {
        self.text.clear();
        self.depth = 0;
    }

    /// Starts an object or an array.
    pub fn open(&mut self, bracket: u8) -> Result<(), ValueError> {
        self.separate()?;
        self.text.push(bracket);
        self.depth += 1;
        if self.depth > MAX_DEPTH { Err(too_deep()) } else { Ok(()) }
    }

    pub fn close(&mut self, bracket: u8) {
        self.text.push(bracket);
        self.depth -= 1;
    }

    pub fn key(&mut self, key: Value) -> Result<(), ValueError> {
        match key {
            Value::Text(_) => self.value(key)?,
            _ => self.value(Value::Text(&to_text(key)))?,
        }
        self.text.push(b':');
        Ok(())
    }

    pub fn null(&mut self) -> Result<(), ValueError> {
        self.separate().map(|()| self.text.extend(b"null"))
    }

    /// Spells `value` as the JSON sink does.
    pub fn value(&mut self, value: Value) -> Result<(), ValueError> {
        self.separate()?;
        let out = &mut self.text;
        let written = match value {
            Value::Text(text) => serde_json::to_writer(out, text).map_err(Into::into),
            Value::Bytes(bytes) => write!(out, "\"{}\"", BASE64_STANDARD.encode(bytes)),
            Value::Real(number) if !number.is_finite() => out.write_all(non_finite(number.into())),
            Value::Double(number) if !number.is_finite() => out.write_all(non_finite(number)),
            Value::Date(_) | Value::Time(_) | Value::Timestamp(_) => write!(out, "\"{}\"", to_text(value)),
            _ => out.write_all(to_text(value).as_bytes()),
        };
        Ok(written.map_err(|error| error.to_string())?)
    }

    fn separate(&mut self) -> Result<(), ValueError> {
        if self.text.last().is_some_and(|last| !b"{[:".contains(last)) {
            self.text.push(b',');
        }
        match self.text.len() > MAX_TEXT_BYTES {
            true => Err(format!("as JSON it is longer than the limit of {} MiB", MAX_TEXT_BYTES >> 20).into()),
            false => Ok(()),
        }
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.text
    }

    pub fn push_to(&self, column: &mut Column) -> Result<(), ValueError> {
        column.push_value(Value::Text(std::str::from_utf8(&self.text).map_err(|error| error.to_string())?))
    }
}

fn non_finite(number: f64) -> &'static [u8] {
    match number {
        f64::INFINITY => b"\"Infinity\"",
        f64::NEG_INFINITY => b"\"-Infinity\"",
        _ => b"\"NaN\"",
    }
}
