//! Refuses what a source would forgive in a row, since in a test it is a mistake that could make the test pass.

use datafusion::arrow::datatypes::{DataType, Fields};
use serde_json::{Map, Value};
use streamjob_api::suggestion;
use streamjob_batch::{find_name, map_entry, spelling};

/// The index of `name` among the `names` of some `kind`.
pub fn find(names: &[&str], name: &str, kind: &str) -> Result<usize, String> {
    find_name(names.iter().copied(), name)
        .ok_or_else(|| format!("no {kind} is named `{name}`; {}", suggestion(name, names.iter().copied())))
}

/// The indices of the `fields` that `row` names. `kind` says what those are.
pub fn check_row(fields: &Fields, row: &Map<String, Value>, kind: &str) -> Result<Vec<usize>, String> {
    let (names, mut named) = (Vec::from_iter(fields.iter().map(|field| spelling(field))), Vec::new());
    for (name, value) in row {
        let index = find(&names, name, kind)?;
        if named.contains(&index) {
            return Err(format!("`{name}` is named twice"));
        }
        check_value(fields[index].data_type(), value).map_err(|problem| format!("`{name}`: {problem}"))?;
        named.push(index);
    }
    Ok(named)
}

fn check_value(data_type: &DataType, value: &Value) -> Result<(), String> {
    match (data_type, value) {
        (DataType::Struct(fields), Value::Object(row)) => check_row(fields, row, "field").map(drop),
        (DataType::List(element), Value::Array(items)) => {
            items.iter().try_for_each(|it| check_value(element.data_type(), it))
        }
        (_, Value::Object(entries)) if let Some((_, of_values)) = map_entry(data_type) => {
            entries.values().try_for_each(|it| check_value(of_values.data_type(), it))
        }
        (DataType::Decimal128(_, scale), _) => {
            let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
            let places = text.split_once('.').filter(|_| !text.contains(['e', 'E'])).unwrap_or_default().1;
            match places.trim_end_matches('0').len() > *scale as usize {
                true => Err(format!("{text} would be rounded, since this DECIMAL has {scale} places")),
                false => Ok(()),
            }
        }
        _ => Ok(()),
    }
}
