//! Rows as a table, or as JSON Lines.

use comfy_table::{CellAlignment, ContentArrangement, presets};
use indicatif::HumanCount;
use serde_json::Value;
use streamjob_engine::embedded::{Output, Row};

use crate::cli::output::escape_controls;

/// The lines of a table that hold no row.
pub const BORDER_LINES: usize = 4;

/// What becomes of a table that is wider than this many columns.
#[derive(Clone, Copy)]
pub enum Fit {
    Whole,
    Wrap(u16),
    Cut(u16),
}

pub fn table<'a>(output: &Output, rows: impl IntoIterator<Item = &'a Row>, fit: Fit) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(presets::UTF8_FULL_CONDENSED).set_truncation_indicator("…");
    if let Fit::Wrap(width) | Fit::Cut(width) = fit {
        table.set_content_arrangement(ContentArrangement::Dynamic).set_width(width);
    }
    let line = |cells: Vec<String>| {
        let mut row = comfy_table::Row::from(cells);
        if matches!(fit, Fit::Cut(_)) {
            row.max_height(1);
        }
        row
    };
    table.set_header(line(output.column_names().into_iter().map(one_line).collect()));
    table.add_rows(rows.into_iter().map(|row| line(row.iter().map(|json| cell(json)).collect())));
    for (column, field) in table.column_iter_mut().zip(output.schema.fields()) {
        if field.data_type().is_numeric() {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    format!("{table}\n")
}

fn cell(json: &str) -> String {
    match serde_json::from_str::<Option<String>>(json) {
        Ok(None) => "NULL".into(),
        Ok(Some(text)) => one_line(&text),
        Err(_) => one_line(json),
    }
}

/// Escaped here already, so that the columns are measured as they are printed.
fn one_line(text: &str) -> String {
    escape_controls(text).replace('\n', "\\n").replace('\t', "\\t")
}

pub fn json_lines<'a>(output: &Output, rows: impl IntoIterator<Item = &'a Row>) -> String {
    let names = Vec::from_iter(output.column_names().into_iter().map(Value::from));
    let line = |row: &Row| {
        let members = Vec::from_iter(names.iter().zip(row.iter()).map(|(name, json)| format!("{name}:{json}")));
        format!("{{{}}}\n", members.join(","))
    };
    rows.into_iter().map(line).collect()
}

/// `1 row` or `5,957 rows`. Without a noun, the number alone.
pub fn count(number: u64, noun: &str) -> String {
    match noun {
        "" => HumanCount(number).to_string(),
        _ => format!("{} {noun}{}", HumanCount(number), if number == 1 { "" } else { "s" }),
    }
}
