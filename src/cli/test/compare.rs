//! Compares the rows that a test expects with those that came, in any order.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Map, Value};
use streamjob_engine::embedded::{Output, Row, Table, from_json};

use super::typos::check_row;
use crate::cli::result::text::count;

/// A sum of floats depends on the order in which it is added up.
const FLOAT_DIGITS: usize = 14;
const MOST_LISTED: usize = 20;

pub struct Expected {
    name: String,
    output: Output,
    /// Those that any expected row names. Only these are compared.
    columns: Vec<usize>,
    rows: Vec<Row>,
}

impl Expected {
    pub fn new(name: &str, output: &Output, rows: &[Map<String, Value>]) -> Result<Self, String> {
        let (mut columns, mut typed) = (BTreeSet::new(), Vec::new());
        for (index, row) in rows.iter().enumerate() {
            let refuse = |problem| format!("expect.{name} row {}: {problem}", index + 1);
            columns.extend(check_row(output.schema.fields(), row, "column").map_err(refuse)?);
            typed.push(from_json(&output.schema, &Value::from(row.clone()).to_string()).map_err(refuse)?);
        }
        let columns =
            if columns.is_empty() { (0..output.schema.fields().len()).collect() } else { Vec::from_iter(columns) };
        Ok(Self { name: name.into(), output: output.clone(), columns, rows: typed })
    }

    /// The rows that are missing and those that are not expected, as they would be written in the test.
    pub fn difference(&self, table: &Table) -> Option<String> {
        let missing = self.unmatched(self.rows.iter(), table.rows());
        let mut extra = self.unmatched(table.rows(), self.rows.iter());
        if missing.is_empty() && extra.is_empty() {
            return None;
        }
        let (expected, got) = (count(self.rows.len() as u64, "row"), table.rows().len());
        let mut report = format!("{}: expected {expected}, got {got}\n", self.name);
        let mut unlisted = missing.len().saturating_sub(MOST_LISTED);
        for row in missing.into_iter().take(MOST_LISTED) {
            let nearest = extra.iter().map(|other| self.differing(row, other)).enumerate().min_by_key(|it| it.1.len());
            match nearest.filter(|(_, differing)| differing.len() * 2 <= self.columns.len()) {
                Some((at, differing)) => {
                    let names = Vec::from_iter(differing.iter().map(|it| self.output.column_names()[*it])).join(", ");
                    report += &format!("  expected    {}\n", self.as_yaml(row));
                    report += &format!("  but got     {}  # {names}\n", self.as_yaml(extra.remove(at)));
                }
                None => report += &format!("  missing     {}\n", self.as_yaml(row)),
            }
        }
        unlisted += extra.len().saturating_sub(MOST_LISTED);
        extra.iter().take(MOST_LISTED).for_each(|row| report += &format!("  unexpected  {}\n", self.as_yaml(row)));
        Some(if unlisted > 0 { report + &format!("  and {unlisted} more\n") } else { report })
    }

    /// The `rows` that are left when each of `others` has taken one that is equal to it.
    fn unmatched<'a>(
        &self,
        rows: impl Iterator<Item = &'a Row>,
        others: impl Iterator<Item = &'a Row>,
    ) -> Vec<&'a Row> {
        let compared = |row: &Row| Vec::from_iter(self.columns.iter().map(|column| self.value(row, *column)));
        let mut left = HashMap::<_, i64>::new();
        others.for_each(|row| *left.entry(compared(row)).or_default() += 1);
        rows.filter(|row| *left.entry(compared(row)).and_modify(|left| *left -= 1).or_insert(-1) < 0).collect()
    }

    fn value(&self, row: &Row, column: usize) -> String {
        match row[column].parse::<f64>() {
            // Adding zero takes the sign from a negative zero.
            Ok(float) if self.output.schema.field(column).data_type().is_floating() => {
                format!("{:.*e}", FLOAT_DIGITS - 1, float + 0.0)
            }
            _ => row[column].clone(),
        }
    }

    fn differing(&self, row: &Row, other: &Row) -> Vec<usize> {
        self.columns.iter().copied().filter(|column| self.value(row, *column) != self.value(other, *column)).collect()
    }

    fn as_yaml(&self, row: &Row) -> String {
        let names = self.output.column_names();
        let member = |column: &usize| match names[*column] {
            name if name.chars().all(|it| it.is_alphanumeric() || it == '_') => format!("{name}: {}", row[*column]),
            name => format!("{}: {}", Value::from(name), row[*column]),
        };
        format!("{{{}}}", Vec::from_iter(self.columns.iter().map(member)).join(", "))
    }
}
