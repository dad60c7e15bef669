//! One JSON object as a row.
//!
//! The top level is scanned here, since nearly all input is flat and this is the hottest loop of a
//! job. Nested values, escapes and the wording of syntax errors are left to `serde_json`.

use std::{borrow::Cow, collections::HashMap};

use serde::de::IgnoredAny;

use crate::format::{BYTE_ORDER_MARK, MAX_DEPTH, MAX_RECORD_BYTES, Rows, too_long};

/// How many of an object's keys are cached, and the length limit for a cached key.
const MAX_CACHED_KEYS: usize = 256;

/// What a key names.
#[derive(Clone, Copy)]
enum Target {
    /// No column, or one that is not needed.
    Nothing,
    Exact(usize),
    /// A column in another letter case. It gets the value only if no key of the object names it exactly.
    OtherCase(usize),
}

pub struct JsonDecoder {
    /// The columns by their names as spelled, and in lower case.
    exact: HashMap<String, Target>,
    other_case: HashMap<String, Target>,
    /// The keys of the last object, each as its bytes from quote to quote, with their columns. The
    /// next object most likely has the same ones in the same order.
    expected: Vec<(Vec<u8>, Target)>,
    /// Numbers the objects. For each column, `named_in` has the last object with a key that matched it exactly.
    objects: u64,
    named_in: Vec<u64>,
    /// Whether any key has matched a column, or the warning that none does has been logged.
    recognised: bool,
}

const HALF_PAIR: &str = "a value has half of a surrogate pair, as when text is cut in the middle of an emoji";

/// Why a record is bad. `None` is a syntax error, whose message [`syntax_error`] makes.
type DecodeError = Option<String>;

impl JsonDecoder {
    /// A decoder that fills all columns of `rows` but those that are `set_elsewhere`.
    pub fn new(rows: &Rows, set_elsewhere: &[usize]) -> Self {
        let target = |index, named: fn(usize) -> Target| match rows.needs(index) && !set_elsewhere.contains(&index) {
            true => named(index),
            false => Target::Nothing,
        };
        let names = rows.names().zip(0..);
        Self {
            exact: names.clone().map(|(name, index)| (name.to_owned(), target(index, Target::Exact))).collect(),
            other_case: names
                .clone()
                .map(|(name, index)| (name.to_lowercase(), target(index, Target::OtherCase)))
                .collect(),
            expected: Vec::new(),
            objects: 0,
            named_in: vec![0; names.count()],
            recognised: false,
        }
    }

    /// Sets the columns of the current record of `rows`.
    pub fn decode(&mut self, record: &[u8], rows: &mut Rows) -> Result<(), String> {
        if record.len() > MAX_RECORD_BYTES {
            return Err(too_long());
        }
        let record = record.strip_prefix(BYTE_ORDER_MARK).unwrap_or(record);
        let text =
            std::str::from_utf8(record).map_err(|error| format!("byte {} is not UTF-8", error.valid_up_to() + 1))?;
        self.object(&mut Scanner { text, at: 0 }, rows).map_err(|error| error.unwrap_or_else(|| syntax_error(text)))
    }

    fn object(&mut self, scanner: &mut Scanner, rows: &mut Rows) -> Result<(), DecodeError> {
        scanner.eat(b'{').ok_or(None)?;
        if scanner.eat(b'}').is_none() {
            self.objects += 1;
            let mut other_case = Vec::new();
            for index in 0.. {
                let target = self.key(scanner, index).ok_or(None)?;
                scanner.eat(b':').ok_or(None)?;
                match target {
                    Target::Nothing if scanner.peek() == Some(b'"') => scanner.skip_string().ok_or(None)?,
                    Target::Nothing => drop(scanner.value()?),
                    Target::Exact(column) => {
                        self.named_in[column] = self.objects;
                        if let Some(value) = scanner.value()? {
                            rows.set(column, &value)?;
                        }
                    }
                    Target::OtherCase(column) => match (scanner.peek(), scanner.value()) {
                        (Some(b'"'), Err(Some(error))) => other_case.push((column, Err(error))),
                        (_, value) => other_case.extend(value?.map(|value| (column, Ok(value)))),
                    },
                }
                if scanner.eat(b',').is_none() {
                    break;
                }
            }
            scanner.eat(b'}').ok_or(None)?;
            for (column, value) in other_case.into_iter().filter(|(column, _)| self.named_in[*column] != self.objects) {
                rows.set(column, &value?)?;
            }
            if !std::mem::replace(&mut self.recognised, true) {
                let keys =
                    self.expected.iter().take(5).map(|(key, _)| String::from_utf8_lossy(key)).collect::<Vec<_>>();
                tracing::warn!(
                    "a record has none of the schema's columns, only {}, so its row is all null",
                    keys.join(", ")
                );
            }
        }
        if scanner.peek().is_none() { Ok(()) } else { Err(None) }
    }

    /// Reads the object's key number `index`, and finds its column if it has one.
    #[inline]
    fn key(&mut self, scanner: &mut Scanner, index: usize) -> Option<Target> {
        scanner.peek().filter(|byte| *byte == b'"')?;
        let rest = &scanner.text.as_bytes()[scanner.at..];
        if let Some((key, column)) = self.expected.get(index).filter(|(key, _)| rest.starts_with(key)) {
            scanner.at += key.len();
            return Some(*column);
        }
        let start = scanner.at;
        let column = match scanner.string() {
            Some(name) => self.exact.get(&*name).or_else(|| self.other_case.get(&name.trim().to_lowercase())),
            None => scanner.skip_string().map(|()| None)?,
        };
        self.recognised |= column.is_some();
        let column = column.copied().unwrap_or(Target::Nothing);
        let key = &rest[..scanner.at - start];
        if index < MAX_CACHED_KEYS && key.len() < MAX_CACHED_KEYS {
            match self.expected.get_mut(index) {
                Some(expected) => *expected = (key.to_vec(), column),
                None => self.expected.push((key.to_vec(), column)),
            }
        }
        Some(column)
    }
}

struct Scanner<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Scanner<'a> {
    /// The next byte that is not white space.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b' ' | b'\t' | b'\r' | b'\n' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline]
    fn eat(&mut self, byte: u8) -> Option<()> {
        (self.peek()? == byte).then(|| self.at += 1)
    }

    /// A string's content, any other value as it is written, or `None` for null.
    #[inline]
    fn value(&mut self) -> Result<Option<Cow<'a, str>>, DecodeError> {
        let first = self.peek().ok_or(None)?;
        let rest = &self.text[self.at..];
        let len = match first {
            b'"' => return self.string().map(Some).ok_or_else(|| self.skip_string().map(|()| HALF_PAIR.into())),
            b'n' if rest.starts_with("null") => {
                self.at += 4;
                return Ok(None);
            }
            b't' if rest.starts_with("true") => 4,
            b'f' if rest.starts_with("false") => 5,
            b'{' | b'[' => nested_len(rest)?,
            _ => number_len(rest.as_bytes()).ok_or(None)?,
        };
        self.at += len;
        Ok(Some(Cow::Borrowed(&rest[..len])))
    }

    /// The string whose opening quote is next.
    #[inline(always)]
    fn string(&mut self) -> Option<Cow<'a, str>> {
        let content = &self.text[self.at + 1..];
        let len = quote_or_escape(content.as_bytes())?;
        if content.as_bytes()[len] == b'"' {
            self.at += len + 2;
            return Some(Cow::Borrowed(&content[..len]));
        }
        self.unescape()
    }

    /// Like [`Self::string`], but its escapes need not make valid text.
    #[inline(always)]
    fn skip_string(&mut self) -> Option<()> {
        let content = &self.text.as_bytes()[self.at + 1..];
        let len = quote_or_escape(content)?;
        self.at += if content[len] == b'"' { len + 2 } else { escaped_len(&self.text[self.at..])? };
        Some(())
    }

    #[inline(never)]
    fn unescape(&mut self) -> Option<Cow<'a, str>> {
        let mut strings = serde_json::Deserializer::from_str(&self.text[self.at..]).into_iter::<String>();
        let unescaped = strings.next()?.ok()?;
        self.at += strings.byte_offset();
        Some(Cow::Owned(unescaped))
    }
}

#[inline(never)]
fn escaped_len(text: &str) -> Option<usize> {
    let mut strings = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    strings.next()?.ok().map(|_| strings.byte_offset())
}

/// The index of the first `"` or `\`. It checks eight bytes at a time, since most strings end before a call
/// to `memchr` would pay off.
#[inline]
fn quote_or_escape(bytes: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    // Its lowest set bit is in the first byte that is zero.
    let zeros = |word: u64| word.wrapping_sub(ONES) & !word & (ONES << 7);
    let mut at = 0;
    for word in bytes.as_chunks().0.iter().take(4).map(|word| u64::from_le_bytes(*word)) {
        match zeros(word ^ (ONES * u64::from(b'"'))) | zeros(word ^ (ONES * u64::from(b'\\'))) {
            0 => at += 8,
            found => return Some(at + found.trailing_zeros() as usize / 8),
        }
    }
    memchr::memchr2(b'"', b'\\', &bytes[at..]).map(|found| at + found)
}

/// The length of the number that `bytes` start with.
#[inline]
fn number_len(bytes: &[u8]) -> Option<usize> {
    let digits = |from: usize| {
        let count = bytes[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then_some(from + count)
    };
    let mut len = digits(usize::from(bytes[0] == b'-'))?;
    if bytes.get(len) == Some(&b'.') {
        len = digits(len + 1)?;
    }
    if matches!(bytes.get(len), Some(b'e' | b'E')) {
        len = digits(len + 1 + usize::from(matches!(bytes.get(len + 1), Some(b'+' | b'-'))))?;
    }
    Some(len)
}

/// The length of the object or array that `text` starts with.
fn nested_len(text: &str) -> Result<usize, DecodeError> {
    let (mut depth, mut in_string, mut escaped) = (1, false, false);
    for (index, byte) in text.bytes().enumerate() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth -= 1,
            _ => {}
        }
        if depth > MAX_DEPTH {
            return Err(Some(format!("the record is nested deeper than the limit of {MAX_DEPTH} levels")));
        }
        if depth == 1 {
            return serde_json::from_str::<IgnoredAny>(&text[..=index]).map(|_| index + 1).map_err(|_| None);
        }
    }
    Err(None)
}

#[cold]
fn syntax_error(text: &str) -> String {
    match serde_json::from_str::<serde_json::Value>(text) {
        _ if text.trim_start().starts_with('[') => "the record is a JSON array; each record must be one object".into(),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_quote_or_escape_is_found_at_every_offset_after_any_byte() {
        for filler in (0..=u8::MAX).filter(|byte| !b"\"\\".contains(byte)) {
            for at in 0..48 {
                let before = vec![filler; at];
                assert_eq!(quote_or_escape(&before), None);
                for rest in ["\"", "\\\"", "\"#]\\\"     "] {
                    assert_eq!(quote_or_escape(&[&before, rest.as_bytes()].concat()), Some(at));
                }
            }
        }
    }
}
