//! Rows as Flink's connector `print` shows them, which is as Java prints its objects.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use k8s_openapi::jiff::civil::Time;
use streamjob_api::{Failure, FlinkFormat};
use streamjob_batch::BEFORE;

use super::value::{Cell, java_decimal};
use crate::format::{change::deletes, prepare::columns_only};

/// A line for each of a sink's `rows`, and two for an update.
pub fn print_lines(rows: &RecordBatch, prefix: &str) -> Result<String, Failure> {
    let (own, deletes) = (columns_only(rows)?, deletes(rows));
    let (before, mut lines) = (rows.column_by_name(BEFORE).map(|before| before.as_struct()), String::new());
    for row in 0..rows.num_rows() {
        let changes: &[_] = match before.filter(|before| before.is_valid(row)) {
            _ if deletes.as_ref().is_some_and(|deletes| deletes.value(row)) => &[("-D", own.columns())],
            Some(before) => &[("-U", before.columns()), ("+U", own.columns())],
            None => &[("+I", own.columns())],
        };
        for (kind, columns) in changes {
            lines += &format!("{prefix}{kind}{}\n", fields(columns, row)?);
        }
    }
    Ok(lines)
}

fn fields(columns: &[ArrayRef], row: usize) -> Result<String, Failure> {
    list(columns.iter().map(|column| value(column, row))).map(|list| format!("[{list}]"))
}

fn list(items: impl Iterator<Item = Result<String, Failure>>) -> Result<String, Failure> {
    Ok(items.collect::<Result<Vec<_>, _>>()?.join(", "))
}

fn value(column: &dyn Array, row: usize) -> Result<String, Failure> {
    Ok(match Cell::of(column, row)? {
        Cell::Null => "null".into(),
        Cell::Bytes(bytes) => format!("[{}]", list(bytes.iter().map(|byte| Ok((*byte as i8).to_string())))?),
        Cell::Decimal(digits, scale) => java_decimal(digits, scale.into()),
        Cell::Time(micros) => clock(micros, false),
        Cell::Timestamp(time, is_instant) => {
            let micros = time.time().duration_since(Time::MIN).as_micros() as i64;
            format!("{}T{}{}", time.date(), clock(micros, is_instant), if is_instant { "Z" } else { "" })
        }
        Cell::Array(values, span) => format!("[{}]", list(span.map(|at| value(values, at)))?),
        Cell::Map(map, span) => {
            let entry = |at| Ok(format!("{}={}", value(map.keys(), at)?, value(map.values(), at)?));
            format!("{{{}}}", list(span.map(entry))?)
        }
        Cell::Row(own) => format!("+I{}", fields(own.columns(), row)?),
        single => single.text(&FlinkFormat::default()),
    })
}

/// Java leaves out seconds that are zero, unless it `always_has_seconds`, and writes a fraction in groups of three.
fn clock(micros: i64, always_has_seconds: bool) -> String {
    let (minutes, seconds, fraction) = (micros / 60_000_000, micros / 1_000_000 % 60, micros % 1_000_000);
    let rest = match fraction {
        0 if seconds == 0 && !always_has_seconds => String::new(),
        0 => format!(":{seconds:02}"),
        _ if fraction % 1000 == 0 => format!(":{seconds:02}.{:03}", fraction / 1000),
        _ => format!(":{seconds:02}.{fraction:06}"),
    };
    format!("{:02}:{:02}{rest}", minutes / 60, minutes % 60)
}
