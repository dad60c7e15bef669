//! How the fields of a writer's schema relate to columns.

use std::collections::{HashMap, HashSet};

use arrow::datatypes::{DataType, Field, Fields, Schema};

use crate::format::{MAX_DEPTH, Record, Rows, ValueError};

/// Types that mention each other several times can describe exponentially many fields in a few lines.
pub const MAX_FIELDS: usize = 100_000;

/// For each of a writer's fields, the column of `record` that takes it. A field has its name and then any aliases.
///
/// Exact names come before aliases, and both before another letter case.
pub fn match_columns(fields: &[&[String]], record: &Record) -> Vec<Option<usize>> {
    let mut matched = vec![None; fields.len()];
    let mut is_taken = vec![false; record.fields().len()];
    for fold in [str::to_owned, str::to_lowercase] {
        let columns: HashMap<_, _> = record.names().map(fold).zip(0..).filter(|(_, it)| !is_taken[*it]).collect();
        for most in [1, usize::MAX] {
            for (names, column) in fields.iter().zip(&mut matched).filter(|(_, column)| column.is_none()) {
                let mut named = names.iter().take(most).filter_map(|name| columns.get(&fold(name)).copied());
                *column = named.find(|column: &usize| !is_taken[*column]);
                column.iter().for_each(|column| is_taken[*column] = true);
            }
        }
    }
    matched
}

/// The columns that a file's folders have values for, and that none of its `fields` goes to.
pub fn left_to_folders(fields: &[&[String]], rows: &Rows) -> Vec<usize> {
    let matched = match_columns(fields, rows.record());
    rows.folder_columns().into_iter().filter(|column| !matched.contains(&Some(*column))).collect()
}

/// Refuses a writer that lacks a NOT NULL column, other than those to be left `alone`.
pub fn check_required(matched: &[Option<usize>], record: &Record, alone: &[usize]) -> Result<(), ValueError> {
    let is_lacking =
        |column: usize| record.column(column).is_some() && !matched.contains(&Some(column)) && !alone.contains(&column);
    match record.fields().iter().zip(0..).find(|(field, column)| !field.is_nullable() && is_lacking(*column)) {
        Some((field, _)) => {
            Err(within("the writer's schema has no such field, but it is NOT NULL".into(), field.name()))
        }
        None => Ok(()),
    }
}

/// Such rows are valid, but more likely the schema is for other data, or the envelope is missing.
pub fn warn_if_unrelated(matched: &[Option<usize>], fields: &[&[String]]) {
    if matched.iter().all(Option::is_none) {
        let names: Vec<_> = fields.iter().take(5).filter_map(|names| names.first().cloned()).collect();
        tracing::warn!(
            "a writer's schema has none of the columns, only {}, so its rows are all null",
            names.join(", ")
        );
    }
}

#[cold]
pub fn within(error: ValueError, field: &str) -> ValueError {
    error.within(format_args!(".{field}"))
}

#[cold]
pub fn mismatch(found: &str, declared: &DataType) -> ValueError {
    let wanted = match declared {
        DataType::Struct(_) => "a ROW",
        DataType::List(_) => "an ARRAY",
        DataType::Map(..) => "a MAP",
        _ => "a single value",
    };
    format!("the writer's schema has {found} here, which is not {wanted}; declare it so, or as TEXT").into()
}

#[cold]
pub fn too_deep() -> ValueError {
    format!("values are nested deeper than the limit of {MAX_DEPTH}").into()
}

pub fn is_text(declared: &DataType) -> bool {
    matches!(declared, DataType::Utf8 | DataType::Utf8View | DataType::LargeUtf8)
}

/// Keeps the discovery of columns from going on without end.
#[derive(Default)]
pub struct Discovery {
    /// The types that are being looked at, from the outside in.
    open: Vec<usize>,
    seen: usize,
}

impl Discovery {
    /// The column type that `find` gives for the writer's type number `id`, which has so many `fields`.
    pub fn enter(
        &mut self,
        id: usize,
        fields: usize,
        find: impl FnOnce(&mut Self) -> Result<DataType, ValueError>,
    ) -> Result<DataType, ValueError> {
        self.seen += fields;
        let problem = match () {
            () if self.open.contains(&id) => "its type contains itself, which no ROW can",
            () if self.open.len() > MAX_DEPTH || self.seen > MAX_FIELDS => "its type has too many nested fields",
            () => {
                self.open.push(id);
                let found = find(self);
                self.open.pop();
                return found;
            }
        };
        Err(format!("{problem}; write `schema`, and declare this field TEXT to get JSON, or leave it out").into())
    }
}

/// No ROW is without fields, so such a value is read as JSON text.
pub fn row_type(fields: Fields) -> DataType {
    if fields.is_empty() { DataType::Utf8 } else { DataType::Struct(fields) }
}

/// The columns of records of this type. One that is no ROW is the only column.
pub fn as_columns(record: DataType) -> Schema {
    match record {
        DataType::Struct(fields) => Schema::new(fields),
        other => Schema::new(vec![Field::new("value", other, true)]),
    }
}

/// Refuses a name that a generated schema cannot have.
pub fn check_name(name: &str, format: &str) -> Result<(), ValueError> {
    let is_legal = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let problem = || format!("a name in {format} has only A-Z, a-z, 0-9 and _, and no digit first; rename it with AS");
    if is_legal { Ok(()) } else { Err(problem().into()) }
}

/// A name for a generated type, which is not yet `taken`: `order_items` becomes `OrderItems`.
pub fn type_name(text: &str, taken: &mut HashSet<String>) -> String {
    let words = text.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut name: String = words.map(|word| word[..1].to_uppercase() + &word[1..]).collect();
    if !name.starts_with(|first: char| first.is_ascii_alphabetic()) {
        name.insert_str(0, "Row");
    }
    while !taken.insert(name.clone()) {
        name.push('_');
    }
    name
}
