//! Writes and reads fingerprints, such as `count(*), sum(n) BIGINT by (k TEXT)`. Checkpoints hold them, so they
//! never change.

use datafusion::arrow::datatypes::{DataType, Schema};

use super::split;
use crate::{
    plan::{Aggregate, AggregateFunction, GroupWindow, Key},
    types,
};

/// What a fingerprint says about a state's bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct Fingerprint {
    /// Whether the state is a function's, and not a GROUP BY's.
    pub is_function: bool,
    pub has_window: bool,
    /// The name and the stored type of each column of a key, in the order of their bytes and without the window.
    pub keys: Vec<(String, DataType)>,
    /// In the order of their bytes.
    pub aggregates: Vec<SavedAggregate>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SavedAggregate {
    pub name: String,
    pub function: AggregateFunction,
    /// The stored type of the argument. `Int64` for a count, which stores none of its arguments.
    pub input_type: DataType,
}

impl Fingerprint {
    /// `None` if `text` is not a fingerprint, or if odd names or literals leave doubt about where its parts end.
    pub fn parse(text: &str) -> Option<Self> {
        let (aggregates, keys) = split::halves(text)?;
        let is_function = aggregates == "function";
        let after_window = after_window(keys).filter(|_| !is_function);
        Some(Self {
            is_function,
            has_window: after_window.is_some(),
            keys: parse_columns(after_window.unwrap_or(keys))?,
            aggregates: if is_function { Vec::new() } else { parse_aggregates(aggregates)? },
        })
    }
}

/// What the fingerprint of a state starts with that holds each key's last row, or all its rows.
pub const LAST_ROW: &str = "row";
pub const ROWS: &str = "rows";

/// What a fingerprint such as `row(id INT, name TEXT) by (id INT)` says about a state's bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct RowsFingerprint {
    /// Whether a key has a list of rows, and not one.
    pub is_list: bool,
    pub keys: Vec<(String, DataType)>,
    pub columns: Vec<(String, DataType)>,
}

impl RowsFingerprint {
    /// As [`Fingerprint::parse`].
    pub fn parse(text: &str) -> Option<Self> {
        let (row, keys) = split::halves(text)?;
        let (kind, columns) =
            row.strip_suffix(')')?.split_once('(').filter(|(kind, _)| [LAST_ROW, ROWS].contains(kind))?;
        Some(Self { is_list: kind == ROWS, keys: parse_columns(keys)?, columns: parse_columns(columns)? })
    }
}

fn parse_columns(list: &str) -> Option<Vec<(String, DataType)>> {
    let columns = split::items(list, |before, _| types::split_name(before).is_some())?;
    columns
        .into_iter()
        .map(|column| types::split_name(column).map(|(name, stored)| (name.to_owned(), stored)))
        .collect()
}

impl SavedAggregate {
    /// `text`, followed by the type where a fingerprint has one.
    pub(super) fn with_type(&self, text: &str) -> String {
        if self.function == AggregateFunction::Count { text.to_owned() } else { typed(text, &self.input_type) }
    }
}

/// The other keys, if the first is a window.
fn after_window(keys: &str) -> Option<&str> {
    let keys = keys.strip_prefix("window(")?;
    keys.match_indices("us)").find_map(|(at, end)| {
        let (before, size) = keys[..at].rsplit_once("us, ")?;
        let (_, slide) = before.rsplit_once(", ")?;
        size.parse::<i64>().and(slide.parse::<i64>()).ok()?;
        let rest = &keys[at + end.len()..];
        if rest.is_empty() { Some(rest) } else { rest.strip_prefix(", ") }
    })
}

/// Reads the part of a GROUP BY's fingerprint before `by`.
pub(super) fn parse_aggregates(list: &str) -> Option<Vec<SavedAggregate>> {
    let items = split::items(list, |_, after| leading_function(after).is_some())?;
    let aggregates = items.into_iter().map(|item| {
        let function = leading_function(item)?;
        let (name, input_type) = match function {
            AggregateFunction::Count => (item, DataType::Int64),
            _ => types::split_name(item)?,
        };
        Some(SavedAggregate { name: name.to_owned(), function, input_type })
    });
    aggregates.collect::<Option<Vec<_>>>().filter(|all| all.is_sorted_by_key(|aggregate| &aggregate.name))
}

/// The aggregate function whose call `text` starts with.
pub(super) fn leading_function(text: &str) -> Option<AggregateFunction> {
    AggregateFunction::named(text.split_once('(')?.0)
}

pub fn of_group_by(input: &Schema, aggregates: &[Aggregate], window: Option<&GroupWindow>, keys: &[Key]) -> String {
    let aggregates = aggregates.iter().map(|aggregate| match aggregate.function {
        AggregateFunction::Count => aggregate.name.clone(),
        _ => typed(&aggregate.name, &aggregate.input_type),
    });
    let window = window.map(|GroupWindow { window, time_column, .. }| {
        format!("window({}, {}us, {}us)", input.field(*time_column).name(), window.slide, window.size)
    });
    let keys = window.into_iter().chain(keys.iter().map(|key| typed(&key.name, &key.data_type)));
    format!("{} by ({})", list(aggregates), list(keys)).trim_start().to_owned()
}

/// `key` holds indices into `input`.
pub fn of_function(input: &Schema, key: &[usize]) -> String {
    format!("function by ({})", typed_columns(input, key))
}

/// `kind` is [`LAST_ROW`] or [`ROWS`].
pub fn of_rows(kind: &str, input: &Schema, columns: &[usize], key: &[usize]) -> String {
    format!("{kind}({}) by ({})", typed_columns(input, columns), typed_columns(input, key))
}

/// `inputs` has each input's columns, those of them that are kept, and whether it retracts.
pub fn of_keyed(operation: &str, inputs: &[(&Schema, Vec<usize>, bool)], key: &[usize]) -> String {
    let rows = inputs.iter().map(|(schema, kept, retracts)| {
        format!("{}({})", if *retracts { "changes" } else { "appends" }, typed_columns(schema, kept))
    });
    format!("{operation} of {} by ({})", list(rows), typed_columns(inputs[0].0, key))
}

fn typed_columns(input: &Schema, columns: &[usize]) -> String {
    list(columns.iter().map(|&column| input.field(column)).map(|field| typed(field.name(), field.data_type())))
}

pub(super) fn typed(name: &str, data_type: &DataType) -> String {
    format!("{name} {}", types::name(data_type))
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
