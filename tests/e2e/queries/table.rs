//! The table that a file sink's output adds up to, in the form in which `tests/queries/record` keeps Flink's.

use std::{collections::BTreeMap, fs, path::Path};

use serde_json::{Map, Value};

pub type Row = Map<String, Value>;

/// The published lines below a folder, each with the columns that its partition's path holds.
pub fn published(folder: &Path) -> Vec<Row> {
    let mut rows = vec![];
    for entry in fs::read_dir(folder).into_iter().flatten().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if let Some((column, value)) =
            url::form_urlencoded::parse(name.as_bytes()).next().filter(|_| name.contains('='))
        {
            rows.extend(published(&entry.path()).into_iter().map(|mut row| {
                row.insert(column.to_string(), value.as_ref().into());
                row
            }));
        } else if !name.starts_with(['_', '.']) {
            let text = fs::read_to_string(entry.path()).unwrap();
            rows.extend(text.lines().map(|line| serde_json::from_str::<Row>(line).unwrap()));
        }
    }
    rows
}

/// The sorted rows that are left of plain rows or of Debezium's events.
pub fn final_table(output: &[Row]) -> Vec<String> {
    let mut counts = BTreeMap::<String, i64>::new();
    for row in output {
        let changes = match row.get("op") {
            Some(_) => [(row["before"].as_object(), -1), (row["after"].as_object(), 1)],
            None => [(None, -1), (Some(row), 1)],
        };
        for (row, weight) in changes.into_iter().filter_map(|(row, weight)| Some((row?, weight))) {
            *counts.entry(line(row)).or_default() += weight;
        }
    }
    let copies = |(row, count): (String, i64)| {
        assert!(count >= 0, "{row} was deleted more often than inserted");
        vec![row; count.try_into().unwrap()]
    };
    counts.into_iter().flat_map(copies).collect()
}

/// One text for equal rows: sorted by column, without nulls, and without zeros after a number's point.
pub fn line(row: &Row) -> String {
    let plain = |value: &Value| match value.as_f64() {
        Some(number) if value.is_f64() && number.fract() == 0.0 => Value::from(number as i64),
        _ => value.clone(),
    };
    let columns = row.iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (name, plain(value)));
    serde_json::to_string(&columns.collect::<BTreeMap<_, _>>()).unwrap()
}
