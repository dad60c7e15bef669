//! A row as Flink's format `json` writes it.

use arrow::{
    array::{Array, ArrayRef},
    datatypes::Fields,
};
use streamjob_api::{Failure, FlinkFormat};
use streamjob_worker::crashed;

use super::value::Cell;

pub fn object(
    fields: &Fields,
    columns: &[ArrayRef],
    row: usize,
    options: &FlinkFormat,
    out: &mut String,
) -> Result<(), Failure> {
    let written = fields.iter().zip(columns).filter(|(_, it)| options.omit_nulls != Some(true) || it.is_valid(row));
    out.push('{');
    for (at, (field, column)) in written.enumerate() {
        out.extend((at > 0).then_some(','));
        string(field.name(), out)?;
        out.push(':');
        value(column, row, options, out)?;
    }
    out.push('}');
    Ok(())
}

pub fn value(column: &dyn Array, row: usize, options: &FlinkFormat, out: &mut String) -> Result<(), Failure> {
    match Cell::of(column, row)? {
        Cell::Null => out.push_str("null"),
        Cell::Text(text) => string(text, out)?,
        number @ (Cell::Plain(_) | Cell::Decimal(..)) => out.push_str(&number.text(options)),
        Cell::Row(fields) => object(fields.fields(), fields.columns(), row, options, out)?,
        Cell::Array(values, span) => {
            out.push('[');
            for at in span.clone() {
                out.extend((at > span.start).then_some(','));
                value(values, at, options, out)?;
            }
            out.push(']');
        }
        Cell::Map(map, span) => {
            out.push('{');
            for at in span.clone() {
                out.extend((at > span.start).then_some(','));
                string(&Cell::of(map.keys(), at)?.text(options), out)?;
                out.push(':');
                value(map.values(), at, options, out)?;
            }
            out.push('}');
        }
        other => string(&other.text(options), out)?,
    }
    Ok(())
}

fn string(text: &str, out: &mut String) -> Result<(), Failure> {
    match text.bytes().any(|byte| matches!(byte, ..b' ' | b'"' | b'\\')) {
        true => out.push_str(&serde_json::to_string(text).map_err(crashed)?),
        false => out.extend(["\"", text, "\""]),
    }
    Ok(())
}
