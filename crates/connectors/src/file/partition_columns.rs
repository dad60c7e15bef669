//! The columns that a file takes from the Hive-style folders above it, such as `day=2026-03-01/`.

use std::borrow::Cow;

use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use percent_encoding::percent_decode_str;
use streamjob_api::{FileSource, FlinkFormat};
use streamjob_batch::find_name;

use super::{hive::NULL_FOLDER, listing::File};
use crate::format::{Rows, text};

/// A folder named `column=value`.
struct PartitionFolder<'a> {
    name: &'a str,
    column: Cow<'a, str>,
    escaped: &'a str,
}

impl<'a> PartitionFolder<'a> {
    fn parse(name: &'a str) -> Option<Self> {
        let (column, escaped) = name.split_once('=').filter(|(column, _)| !column.is_empty())?;
        Some(Self { name, column: percent_decode_str(column).decode_utf8().ok()?, escaped })
    }

    /// Null is told before unescaping, since writers escape a text that would otherwise stand for it.
    fn value(&self) -> Result<Option<Cow<'a, str>>, &'static str> {
        match self.escaped {
            NULL_FOLDER => Ok(None),
            escaped => percent_decode_str(escaped).decode_utf8().map(Some).map_err(|_| "the value is not UTF-8"),
        }
    }
}

/// From the outermost in.
fn folders(file: &str) -> impl Iterator<Item = PartitionFolder<'_>> {
    file.rsplit_once('/').into_iter().flat_map(|(folders, _)| folders.split('/')).filter_map(PartitionFolder::parse)
}

/// The columns that the folders above `file` name.
pub fn names(file: &str) -> Vec<Cow<'_, str>> {
    folders(file).map(|folder| folder.column).collect()
}

/// `file` without the partition folders that it starts with.
pub fn below_partitions(mut file: &str) -> &str {
    while let Some((folder, rest)) = file.split_once('/')
        && PartitionFolder::parse(folder).is_some()
    {
        file = rest;
    }
    file
}

/// Tells `rows` the values of the folders above `file`. Of two folders for one column, the inner one counts.
pub fn add_values(file: &str, spec: &FileSource, rows: &mut Rows) {
    let null_folder = spec.flink_format.as_ref().map(FlinkFormat::null_folder);
    for folder in folders(file) {
        let Some(column) = find_name(rows.names(), &folder.column) else { continue };
        rows.add_folder(
            column,
            folder.name,
            if Some(folder.escaped) == null_folder { Ok(None) } else { folder.value() },
        );
    }
}

/// A file's `own` columns, and then those that only the folders of `files` have.
pub fn discover(own: &Schema, files: &[File]) -> Schema {
    // A column has no type for as long as all its folders are null.
    let mut found: Vec<(Cow<str>, Option<DataType>)> = Vec::new();
    for folder in files.iter().flat_map(|file| folders(&file.name)) {
        let its_type = folder.value().map_or(Some(DataType::Utf8), |value| value.as_deref().map(canonical_type));
        match find_name(found.iter().map(|(name, _)| &**name), &folder.column).map(|index| &mut found[index].1) {
            None => found.push((folder.column, its_type)),
            Some(so_far @ None) => *so_far = its_type,
            Some(so_far) if its_type.is_some() && its_type != *so_far => *so_far = Some(DataType::Utf8),
            Some(_) => {}
        }
    }
    found.retain(|(name, _)| find_name(own.fields().iter().map(|field| field.name().as_str()), name).is_none());
    let added = found.into_iter().map(|(name, found)| Field::new(name, found.unwrap_or(DataType::Utf8), true).into());
    Schema::new(own.fields().iter().cloned().chain(added).collect::<Vec<_>>())
}

/// The type whose values writers spell exactly so. Any other spelling, such as `007`, may matter, and stays text.
fn canonical_type(value: &str) -> DataType {
    let shape = value.replace(|it: char| it.is_ascii_digit(), "0");
    let is_timestamp = || {
        let Some(rest) = shape.strip_prefix("0000-00-00 00:00:00") else { return false };
        let zone = rest.strip_prefix(".0").map_or(rest, |fraction| fraction.trim_start_matches('0'));
        let fraction = &value[value.len() - rest.len()..value.len() - zone.len()];
        // A TIMESTAMP holds six digits after the point.
        fraction.bytes().skip(7).all(|digit| digit == b'0')
            && matches!(zone, "" | "Z" | "+00" | "-00" | "+00:00" | "-00:00")
            && text::timestamp(value).is_ok()
    };
    match () {
        () if value.parse::<i64>().is_ok_and(|number| number.to_string() == value) => DataType::Int64,
        () if shape == "0000-00-00" && text::date(value).is_ok() => DataType::Date32,
        () if is_timestamp() => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        () => DataType::Utf8,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_canonical_spelling_gives_a_type() {
        let types = |values: &[&str]| values.iter().map(|value| canonical_type(value)).collect::<Vec<_>>();
        assert_eq!(types(&["0", "-7", "2026-03-01"]), [DataType::Int64, DataType::Int64, DataType::Date32]);
        for end in ["", ".5", ".000001000Z", "+00", ".25-08", "+05:30"] {
            assert!(matches!(canonical_type(&format!("2026-03-01 12:00:00{end}")), DataType::Timestamp(..)), "{end}");
        }
        for end in [".", ".000000001", " é", " Europe/Berlin"] {
            assert_eq!(canonical_type(&format!("2026-03-01 12:00:00{end}")), DataType::Utf8, "{end}");
        }
        for text in ["", "007", "+7", "-0", "1.0", "9223372036854775808", "2026-3-1", "2026-02-30", "true"] {
            assert_eq!(canonical_type(text), DataType::Utf8, "{text}");
        }
    }
}
