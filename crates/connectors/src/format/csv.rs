//! CSV, as in RFC 4180, with any line ending and one-byte delimiter.
//!
//! The `csv` crate never reports a quoting error: after a stray quote it reads the following
//! records as part of one field. Here a stray quote makes its own line a bad record, and no other.

use std::{borrow::Cow, ops::Range};

use streamjob_batch::quoted;

use super::{Decoded, FileDecoder, FileInputFormat, FileOptions, MAX_RECORD_BYTES, Outcome, Rows, text_file, too_long};

pub struct Csv;

impl FileInputFormat for Csv {
    fn extensions(&self) -> &'static [&'static str] {
        &["csv", "tsv"]
    }

    fn decoder(&self, _rows: &Rows, options: &FileOptions) -> Box<dyn FileDecoder> {
        let delimiter = options.delimiter.unwrap_or(if options.extension == "tsv" { b'\t' } else { b',' });
        Box::new(CsvFileDecoder { fields: Fields::new(delimiter), decoder: None })
    }
}

struct CsvFileDecoder {
    fields: Fields,
    /// `None` until the header, which is the first record that is not blank.
    decoder: Option<CsvDecoder>,
}

impl FileDecoder for CsvFileDecoder {
    fn start(&self, bytes: &[u8]) -> Result<usize, String> {
        text_file::start(bytes)
    }

    fn needs_header(&self) -> bool {
        self.decoder.is_none()
    }

    fn decode_next(&mut self, bytes: &[u8], last: bool, rows: &mut Rows) -> Option<Decoded> {
        let len = self.fields.split(bytes, last)?;
        let (record, rest) = bytes.split_at(len);
        let ending = match rest {
            [b'\r', b'\n', ..] => 2,
            // A line feed may follow in the input that is still to come.
            [b'\r'] if !last => return None,
            [] => 0,
            _ => 1,
        };
        let outcome = match &self.decoder {
            Some(_) if len > MAX_RECORD_BYTES => Outcome::Bad(too_long()),
            _ if self.fields.is_blank(record) => Outcome::NoRow,
            Some(decoder) => decoder.decode(record, &self.fields, rows).into(),
            None => CsvDecoder::new(record, &self.fields, rows).map_or_else(Outcome::Bad, |decoder| {
                self.decoder = Some(decoder);
                Outcome::NoRow
            }),
        };
        let lines = 1 + memchr::memchr_iter(b'\n', record).count() as u64;
        Some(Decoded { len, consumed: len + ending, lines, outcome })
    }
}

/// Where the fields of one record are.
pub struct Fields {
    delimiter: u8,
    /// Each field without its quotes, and whether it has doubled quotes inside.
    spans: Vec<(Range<usize>, bool)>,
    error: Option<&'static str>,
}

impl Fields {
    pub fn new(delimiter: u8) -> Self {
        Self { delimiter, spans: Vec::new(), error: None }
    }

    /// Finds the record that `bytes` start with, and returns its length without the line ending.
    /// `None` if that takes more input, which cannot be once `bytes` are the `last`.
    pub fn split(&mut self, bytes: &[u8], last: bool) -> Option<usize> {
        self.spans.clear();
        self.error = None;
        let mut at = 0;
        loop {
            // Spaces around a quoted field are ignored, since people type `a, "b, c"`.
            let padding = bytes[at..].iter().take_while(|byte| **byte == b' ' && self.delimiter != b' ').count();
            if bytes.get(at + padding) == Some(&b'"') {
                let start = at + padding + 1;
                let Some((end, doubled)) = closing_quote(bytes, start) else {
                    let cannot_close = last || bytes.len() > MAX_RECORD_BYTES;
                    return cannot_close.then(|| self.fail(bytes, last, "a quote is not closed"))?;
                };
                self.spans.push((start..end, doubled));
                at = end + 1;
                at += bytes[at..].iter().take_while(|byte| **byte == b' ' && self.delimiter != b' ').count();
            } else {
                let ends = |byte: &u8| *byte == self.delimiter || *byte == b'\n' || *byte == b'\r';
                let end = bytes[at..].iter().position(ends).map_or(bytes.len(), |len| at + len);
                self.spans.push((at..end, false));
                at = end;
            }
            match bytes.get(at) {
                None => return last.then_some(at),
                Some(b'\n' | b'\r') => return Some(at),
                Some(byte) if *byte == self.delimiter => at += 1,
                Some(_) => {
                    let error = "text follows a closing quote; check the delimiter, and double a quote inside a field";
                    return self.fail(bytes, last, error);
                }
            }
        }
    }

    fn fail(&mut self, bytes: &[u8], last: bool, error: &'static str) -> Option<usize> {
        self.error = Some(error);
        memchr::memchr2(b'\n', b'\r', bytes).or(last.then_some(bytes.len()))
    }

    /// Whether the record is an empty line, or a spreadsheet's empty row.
    pub fn is_blank(&self, record: &[u8]) -> bool {
        self.error.is_none() && self.blank_from(0, record)
    }

    fn blank_from(&self, first: usize, record: &[u8]) -> bool {
        self.spans[first..].iter().all(|(span, _)| record[span.clone()].trim_ascii().is_empty())
    }

    /// Whether a field without quotes starts with a space after its delimiter.
    fn is_spaced(&self, index: usize, record: &[u8]) -> bool {
        let span = &self.spans[index].0;
        index > 0 && !span.is_empty() && record[span.start - 1..=span.start] == [self.delimiter, b' ']
    }

    fn get<'a>(&self, index: usize, record: &'a [u8]) -> Cow<'a, [u8]> {
        let (span, doubled) = &self.spans[index];
        let field = &record[span.clone()];
        if !doubled {
            return Cow::Borrowed(field);
        }
        let mut second = true;
        let keep = |byte: &u8| {
            second ^= *byte == b'"';
            *byte != b'"' || second
        };
        Cow::Owned(field.iter().copied().filter(keep).collect())
    }
}

/// The index of the quote that ends a field, and whether doubled quotes came before it.
fn closing_quote(bytes: &[u8], start: usize) -> Option<(usize, bool)> {
    let mut at = start;
    loop {
        let quote = at + memchr::memchr(b'"', &bytes[at..])?;
        if bytes.get(quote + 1) != Some(&b'"') {
            return Some((quote, at > start));
        }
        at = quote + 2;
    }
}

/// Reads records by the names in their file's header.
pub struct CsvDecoder {
    header: Vec<u8>,
    /// The number of fields in the header, and that number without unnamed ones at its end.
    width: usize,
    named: usize,
    /// Whether the header has a space after each delimiter, which then is no part of a value either.
    spaced: bool,
    /// For each needed column, its field and its index.
    wanted: Vec<(usize, usize)>,
}

impl CsvDecoder {
    pub fn new(header: &[u8], fields: &Fields, rows: &Rows) -> Result<Self, String> {
        if let Some(error) = fields.error {
            return Err(format!("in the header, {error}"));
        }
        let names =
            (0..fields.spans.len()).map(|index| String::from_utf8_lossy(&fields.get(index, header)).trim().to_owned());
        let names: Vec<String> = names.collect();
        let mut wanted = Vec::new();
        for (column, name) in rows.names().enumerate() {
            let all =
                |same: &dyn Fn(&str) -> bool| (0..names.len()).filter(|index| same(&names[*index])).collect::<Vec<_>>();
            let exact = all(&|other| other == name);
            let other_case =
                |other: &str| other.to_lowercase() == name.to_lowercase() && rows.names().all(|it| it != other);
            let found = if exact.is_empty() { all(&other_case) } else { exact };
            match found[..] {
                [field] => wanted.extend(rows.needs(column).then_some((field, column))),
                [] => return Err(missing_column(name, header, fields.delimiter)),
                _ => return Err(format!("the header has the column `{name}` twice. Rename one of them")),
            }
        }
        let named = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let spaced = (1..named).all(|index| fields.is_spaced(index, header)) && named > 1;
        Ok(Self { header: header.to_vec(), width: names.len(), named, spaced, wanted })
    }

    /// Sets the columns of the current record of `rows`.
    pub fn decode(&self, record: &[u8], fields: &Fields, rows: &mut Rows) -> Result<(), String> {
        if let Some(error) = fields.error {
            return Err(error.into());
        }
        let count = fields.spans.len();
        if count < self.named || count > self.width && !fields.blank_from(self.width, record) {
            return Err(format!("the record has {count} fields, but the header has {}", self.width));
        }
        if record == self.header {
            return Err("the record repeats the header".into());
        }
        for (field, column) in &self.wanted {
            let value = fields.get(*field, record);
            let value = &value[usize::from(self.spaced && fields.is_spaced(*field, record))..];
            if !value.is_empty() {
                rows.set_bytes(*column, value)?;
            }
        }
        Ok(())
    }
}

fn missing_column(column: &str, header: &[u8], delimiter: u8) -> String {
    let count = |byte: &u8| header.iter().filter(|other| *other == byte).count();
    let fix = match b",;\t|".iter().max_by_key(|byte| count(byte)).filter(|byte| count(byte) > count(&delimiter)) {
        Some(other) => format!("Set delimiter: {:?}", char::from(*other).to_string()),
        None => "The first line must name every column of the schema".into(),
    };
    format!("the header {} lacks the column `{column}`. {fix}", quoted(&String::from_utf8_lossy(header)))
}
