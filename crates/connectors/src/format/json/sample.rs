//! Adds sampled JSON records to a guess of their columns.

use std::borrow::Cow;

use super::{
    decode::scan,
    file::is_array,
    scanner::{Scanned, Scanner},
};
use crate::format::guess::{Columns, Guess, Written};

/// What is nested deeper stays JSON text. A schema allows a few more levels.
const MAX_LEVELS: usize = 16;

/// Unlike `serde_json`'s, it has the keys in their order and the numbers as they are written.
enum Value<'a> {
    Null,
    Scalar(Cow<'a, str>, Written),
    Array(Vec<Value<'a>>),
    Object(Vec<(String, Value<'a>)>),
}

/// Whether a file or a message that starts with `bytes` is meant to be JSON.
pub fn looks_like_json(bytes: &[u8]) -> bool {
    bytes.trim_ascii_start().starts_with(b"{") || is_array(bytes)
}

/// The records in the start of a file, of which the last may be cut off.
pub fn records<'a>(bytes: &'a [u8], extension: &str) -> Box<dyn Iterator<Item = &'a [u8]> + 'a> {
    if !(super::may_be_array(extension) && is_array(bytes)) {
        return Box::new(bytes.split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty()));
    }
    let mut scanner = Scanner::new(bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid()));
    scanner.eat(b'[');
    Box::new(std::iter::from_fn(move || {
        let element = scanner.raw().ok()?;
        scanner.eat(b',');
        Some(element.as_bytes())
    }))
}

/// An error says why `record` is not a JSON object. It then adds nothing.
pub fn add(record: &[u8], columns: &mut Columns) -> Result<(), String> {
    scan(record, None, |scanner| {
        if scanner.peek() != Some(b'{') {
            return Err(scanner.malformed());
        }
        let value = parse(scanner)?;
        scanner.expect_end()?;
        if let Value::Object(members) = &value {
            add_members(without_wrapper(members), columns, 0);
        }
        Ok(())
    })
}

fn parse<'a>(scanner: &mut Scanner<'a>) -> Scanned<Value<'a>> {
    Ok(match scanner.peek() {
        Some(b'{') => {
            let mut members = Vec::new();
            scanner.members(|key, scanner| parse(scanner).map(|value| members.push((key.to_owned(), value))))?;
            Value::Object(members)
        }
        Some(b'[') => {
            let mut elements = Vec::new();
            scanner.items(b'[', b']', |scanner| parse(scanner).map(|value| elements.push(value)))?;
            Value::Array(elements)
        }
        first => {
            let written = if first == Some(b'"') { Written::Quoted } else { Written::Literal };
            scanner.value()?.map_or(Value::Null, |text| Value::Scalar(text, written))
        }
    })
}

/// The decoder reads the payload of Kafka Connect's wrapper as the record.
fn without_wrapper<'a, 'text>(members: &'a [(String, Value<'text>)]) -> &'a [(String, Value<'text>)] {
    let find = |name: &str| members.iter().find(|(key, _)| key == name).map(|(_, value)| value);
    match (members.len(), find("schema"), find("payload")) {
        (2, Some(Value::Object(_) | Value::Null), Some(Value::Object(payload))) => payload,
        _ => members,
    }
}

/// Returns whether no key came twice.
fn add_members(members: &[(String, Value)], columns: &mut Columns, level: usize) -> bool {
    let mut indexes = Vec::with_capacity(members.len());
    for (key, value) in members {
        let index = columns.index(key);
        add_value(value, &mut columns.all[index].1, level);
        indexes.push(index);
    }
    indexes.sort_unstable();
    indexes.windows(2).all(|pair| pair[0] != pair[1])
}

fn add_value(value: &Value, guess: &mut Guess, level: usize) {
    match (value, &*guess) {
        (Value::Object(_), Guess::Unknown) if level < MAX_LEVELS => *guess = Guess::Row(Columns::default()),
        (Value::Array(_), Guess::Unknown) if level < MAX_LEVELS => *guess = Guess::Array(Box::default()),
        _ => {}
    }
    match (value, &mut *guess) {
        (Value::Null, _) => {}
        (Value::Scalar(text, written), _) => guess.add_scalar(text, *written),
        (Value::Array(elements), Guess::Array(inner)) => elements.iter().for_each(|it| add_value(it, inner, level + 1)),
        (Value::Object(members), Guess::Row(columns)) => {
            if !add_members(members, columns, level + 1) {
                *guess = Guess::Mixed;
            }
        }
        _ => *guess = Guess::Mixed,
    }
}
