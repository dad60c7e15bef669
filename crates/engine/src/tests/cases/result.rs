//! What a sink was given, and whether that makes the expected table.

use std::collections::{BTreeMap, BTreeSet};

use arrow::{
    array::{Array, ArrayRef, AsArray, RecordBatch},
    datatypes::Int8Type,
    util::display::{ArrayFormatter, FormatOptions},
};
use streamjob_batch::{BEFORE, CHANGE, Change, own_columns};

/// Each value as text.
pub type Row = Vec<String>;

/// A number that need not be whole, to six places. Exact halves are common, so it is rounded elsewhere.
pub fn number(value: f64) -> String {
    ((value * 1e6 + std::f64::consts::FRAC_1_PI).floor() / 1e6).to_string()
}

fn texts(columns: &[ArrayRef], count: usize) -> Vec<Row> {
    let (options, mut rows) =
        (FormatOptions::new().with_null("NULL").with_quoted_strings(true), vec![Row::new(); count]);
    for column in columns {
        let formatter = ArrayFormatter::try_new(column, &options).unwrap();
        let has_fraction = column.data_type().is_numeric() && !column.data_type().is_integer();
        for (at, row) in rows.iter_mut().enumerate() {
            let text = formatter.value(at).to_string();
            row.push(text.parse().ok().filter(|_| has_fraction).map_or(text, number));
        }
    }
    rows
}

pub fn rows(batch: &RecordBatch) -> Vec<Row> {
    texts(&batch.columns()[..own_columns(&batch.schema())], batch.num_rows())
}

struct Given {
    row: Row,
    is_delete: bool,
    before: Option<Row>,
}

fn given(batch: &RecordBatch) -> impl Iterator<Item = Given> {
    let changes = batch.column_by_name(CHANGE).map(|column| column.as_primitive::<Int8Type>());
    let before = batch.column_by_name(BEFORE).map(|column| column.as_struct());
    let before = before.map(|before| (before, texts(before.columns(), before.len())));
    rows(batch).into_iter().enumerate().map(move |(at, row)| Given {
        row,
        is_delete: changes.is_some_and(|changes| changes.value(at) == Change::Delete as i8),
        before: before.as_ref().filter(|(column, _)| column.is_valid(at)).map(|(_, rows)| rows[at].clone()),
    })
}

fn key_of(row: &Row, key: &[usize]) -> Row {
    key.iter().map(|&column| row[column].clone()).collect()
}

/// The table that is left once every `before` is removed and every other row added. A `before` must be in the table by
/// then, and no two rows may ever have the same values in the columns `key`.
pub fn replayed(published: &[RecordBatch], key: Option<&[usize]>) -> Result<Vec<Row>, String> {
    let (mut counts, mut keys) = (BTreeMap::<Row, usize>::new(), BTreeSet::new());
    for Given { row, is_delete, before } in published.iter().flat_map(given) {
        if let Some(before) = before {
            let count = counts.get_mut(&before).filter(|count| **count > 0);
            *count.ok_or_else(|| format!("{before:?} is removed, but is not in the table"))? -= 1;
            key.map(|key| keys.remove(&key_of(&before, key)));
        } else if is_delete {
            return Err(format!("the delete of {row:?} has no `before`"));
        }
        if !is_delete {
            if let Some(key) = key.filter(|key| !keys.insert(key_of(&row, key))) {
                return Err(format!("{row:?} is added while another row has its values in the columns {key:?}"));
            }
            *counts.entry(row).or_default() += 1;
        }
    }
    Ok(counts.into_iter().flat_map(|(row, count)| std::iter::repeat_n(row, count)).collect())
}

/// The table of a destination that upserts and deletes by the columns `key`.
pub fn upserted(published: &[RecordBatch], key: &[usize]) -> Vec<Row> {
    let mut table = BTreeMap::new();
    for Given { row, is_delete, .. } in published.iter().flat_map(given) {
        match is_delete {
            true => table.remove(&key_of(&row, key)),
            false => table.insert(key_of(&row, key), row),
        };
    }
    table.into_values().collect()
}

/// One of the `expected` rows for each `key`. Any of them may be the newest, so it is the one in `ours` if that is right.
pub fn one_for_each_key(expected: Vec<Row>, ours: &[Row], key: &[usize]) -> Vec<Row> {
    let (ours, mut chosen) = (BTreeSet::from_iter(ours), BTreeMap::new());
    for row in expected {
        if ours.contains(&row) || !chosen.contains_key(&key_of(&row, key)) {
            chosen.insert(key_of(&row, key), row);
        }
    }
    chosen.into_values().collect()
}

/// Compares two tables, in which order does not count and repeats do.
pub fn compare(ours: &[Row], expected: &[Row]) -> Result<(), String> {
    let mut surplus = BTreeMap::<&Row, isize>::new();
    ours.iter().for_each(|row| *surplus.entry(row).or_default() += 1);
    expected.iter().for_each(|row| *surplus.entry(row).or_default() -= 1);
    let [extra, missing] = [1, -1].map(|sign| {
        let rows = surplus.iter().flat_map(|(row, count)| std::iter::repeat_n(row, (count * sign).max(0) as usize));
        rows.take(4).map(|row| format!("({})", row.join(", "))).collect::<Vec<_>>().join(" ")
    });
    match extra.is_empty() && missing.is_empty() {
        true => Ok(()),
        false => Err(format!("{} rows for {}; extra: [{extra}], missing: [{missing}]", ours.len(), expected.len())),
    }
}
