//! Finds the fields of a CSV record.
//!
//! The `csv` crate never reports a quoting error: after a stray quote it reads the following
//! records as part of one field. Here a stray quote makes its own line a bad record, and no other.

use std::{borrow::Cow, ops::Range};

use crate::format::MAX_RECORD_BYTES;

/// Where the fields of one record are.
pub struct Fields {
    pub(super) delimiter: u8,
    pub(super) quote: Option<u8>,
    /// Each field without its quotes, and whether it has doubled quotes inside.
    spans: Vec<(Range<usize>, bool)>,
    pub(super) error: Option<&'static str>,
}

impl Fields {
    pub fn new(delimiter: u8) -> Self {
        Self { delimiter, quote: Some(b'"'), spans: Vec::new(), error: None }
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
            if let Some(quote) = self.quote.filter(|quote| bytes.get(at + padding) == Some(quote)) {
                let start = at + padding + 1;
                let Some((end, doubled)) = closing_quote(bytes, start, quote) else {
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

    pub(super) fn count(&self) -> usize {
        self.spans.len()
    }

    pub(super) fn blank_from(&self, first: usize, record: &[u8]) -> bool {
        self.spans[first..].iter().all(|(span, _)| record[span.clone()].trim_ascii().is_empty())
    }

    /// Whether a field without quotes starts with a space after its delimiter.
    pub(super) fn is_spaced(&self, index: usize, record: &[u8]) -> bool {
        let span = &self.spans[index].0;
        index > 0 && !span.is_empty() && record[span.start - 1..=span.start] == [self.delimiter, b' ']
    }

    pub(super) fn get<'a>(&self, index: usize, record: &'a [u8]) -> Cow<'a, [u8]> {
        let (span, doubled) = &self.spans[index];
        let field = &record[span.clone()];
        if !doubled {
            return Cow::Borrowed(field);
        }
        let mut second = true;
        let keep = |byte: &u8| {
            second ^= Some(*byte) == self.quote;
            Some(*byte) != self.quote || second
        };
        Cow::Owned(field.iter().copied().filter(keep).collect())
    }
}

/// The index of the quote that ends a field, and whether doubled quotes came before it.
fn closing_quote(bytes: &[u8], start: usize, mark: u8) -> Option<(usize, bool)> {
    let mut at = start;
    loop {
        let quote = at + memchr::memchr(mark, &bytes[at..])?;
        if bytes.get(quote + 1) != Some(&mark) {
            return Some((quote, at > start));
        }
        at = quote + 2;
    }
}
