//! Guesses the delimiter and the header of sampled CSV, and adds its records to a guess of their columns.

use arrow::datatypes::DataType;

use super::Fields;
use crate::format::guess::{Columns, Guess, Written};

/// How many records tell the delimiter and the header.
const FIRST_RECORDS: usize = 200;

pub type Record = Vec<String>;

/// Those in the start of a file that are neither blank, nor wrongly quoted, nor cut off.
pub fn records(mut bytes: &[u8], is_whole: bool, delimiter: u8) -> impl Iterator<Item = Record> {
    let mut fields = Fields::new(delimiter);
    std::iter::from_fn(move || {
        while !bytes.is_empty() {
            let len = fields.split(bytes, is_whole)?;
            let record = &bytes[..len];
            bytes = bytes.get(len + 1..).unwrap_or_default();
            if fields.error.is_none() && !fields.is_blank(record) {
                let text = |index| String::from_utf8_lossy(&fields.get(index, record)).into_owned();
                return Some((0..fields.count()).map(text).collect());
            }
        }
        None
    })
}

/// The number of fields that most of the first `records` have, and how many have it.
pub fn usual_width(records: impl Iterator<Item = Record>) -> Option<(usize, usize)> {
    let widths: Vec<_> = records.take(FIRST_RECORDS).map(|record| record.len()).collect();
    let counted = widths.iter().map(|width| (*width, widths.iter().filter(|other| *other == width).count()));
    counted.max_by_key(|(_, count)| *count).filter(|(_, count)| 2 * count > widths.len())
}

/// The usual delimiter that divides the most records alike. `split` gives the records under one.
pub fn delimiter<I: Iterator<Item = Record>>(split: impl Fn(u8) -> I) -> Option<u8> {
    let scored = b"|\t;,".iter().filter_map(|delimiter| {
        let (width, count) = usual_width(split(*delimiter)).filter(|(width, _)| *width > 1)?;
        Some(((count, width), *delimiter))
    });
    scored.max_by_key(|(score, _)| *score).map(|(_, delimiter)| delimiter)
}

/// The first record is a header, unless its values have the types of those below them.
pub fn has_header(records: impl Iterator<Item = Record>) -> bool {
    let records: Vec<_> = records.take(FIRST_RECORDS).collect();
    let is_typed = |records: &[Record], index: usize| {
        let mut guess = Guess::Unknown;
        records.iter().filter_map(|record| record.get(index)).for_each(|it| guess.add_scalar(it, Written::Field));
        guess.data_type(None) != DataType::Utf8
    };
    let Some((first, rest)) = records.split_first() else { return true };
    let mut typed = (0..first.len()).filter(|it| !first[*it].trim().is_empty() && is_typed(rest, *it)).peekable();
    typed.peek().is_none() || !typed.all(|index| is_typed(&records, index))
}

/// The names for records without a header.
pub fn numbered(width: usize) -> Record {
    (1..=width).map(|number| format!("column_{number}")).collect()
}

/// Adds those of `records` that have a field for each of the `names`, and returns how many they are.
pub fn add(records: impl Iterator<Item = Record>, names: &[String], delimiter: u8, columns: &mut Columns) -> usize {
    let written = if delimiter == b';' { Written::SemicolonField } else { Written::Field };
    let indexes: Vec<_> = names.iter().map(|name| columns.index(name)).collect();
    let named = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
    let fits = |record: &Record| {
        let is_header = record.iter().map(|field| field.trim()).eq(names);
        record.len() >= named && record.iter().skip(names.len()).all(|field| field.trim().is_empty()) && !is_header
    };
    let mut count = 0;
    for record in records.filter(fits) {
        count += 1;
        for (field, index) in record.iter().zip(&indexes).filter(|(field, _)| !field.is_empty()) {
            columns.all[*index].1.add_scalar(field, written);
        }
    }
    count
}
