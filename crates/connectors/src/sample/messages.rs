//! A sample of a topic that has no registry.

use arrow::datatypes::{DataType, Field, Schema};
use streamjob_api::{KafkaFormat, KafkaSource};

use super::Guessed;
use crate::{
    format::{csv_sample as csv, guess::Columns, json_sample as json},
    schema_registry::unframe,
};

/// Fills in what `spec` leaves open about the format of these `values`.
pub fn messages(values: &[&[u8]], spec: &mut KafkaSource) -> Result<Guessed, String> {
    let mut guessed = Guessed::default();
    let most_are = |test: &dyn Fn(&[u8]) -> bool| 2 * values.iter().filter(|it| test(it)).count() > values.len();
    let records = |delimiter| values.iter().filter_map(move |value| csv::records(value, true, delimiter).next());
    let is_text = |value: &[u8]| !value.contains(&0) && str::from_utf8(value).is_ok();
    let given = spec.encoding().delimiter_byte().filter(|_| spec.delimiter.is_some());
    let delimiter = given.or_else(|| csv::delimiter(records));
    let format = match spec.format {
        Some(format) => format,
        None if most_are(&|value| body(value).trim_ascii_start().starts_with(b"{")) => KafkaFormat::Json,
        None if most_are(&|value| unframe(value).is_some_and(|(id, _)| (1..1 << 24).contains(&id))) => {
            return Err("the values start as a schema registry's framing does. Pass --registry URL".into());
        }
        None if delimiter.is_some() && most_are(&is_text) => KafkaFormat::Csv,
        None => KafkaFormat::Raw,
    };
    spec.format = Some(format);
    let mut columns = Columns::default();
    match format {
        KafkaFormat::Json => {
            let problems: Vec<_> = values.iter().filter_map(|it| json::add(body(it), &mut columns).err()).collect();
            if let Some(problem) = problems.into_iter().next().filter(|_| columns.all.is_empty()) {
                return Err(problem);
            }
        }
        KafkaFormat::Csv => {
            let delimiter = delimiter.unwrap_or(b',');
            let (width, _) =
                csv::usual_width(records(delimiter)).ok_or("the values differ in their number of fields")?;
            csv::add(records(delimiter), &csv::numbered(width), delimiter, &mut columns);
            spec.delimiter = (delimiter != b',').then(|| char::from(delimiter).into());
            spec.null_value = guessed.null_word(&columns);
        }
        _ => {
            let is_text = values.iter().all(|value| is_text(value));
            let value = Field::new("value", if is_text { DataType::Utf8 } else { DataType::Binary }, true);
            return Ok(Guessed { schema: Some(Schema::new(vec![value])), ..guessed });
        }
    }
    guessed.set_columns(&columns, spec.null_value.as_deref())?;
    Ok(guessed)
}

/// JSON is read with or without a registry's framing.
fn body(value: &[u8]) -> &[u8] {
    unframe(value).map_or(value, |(_, body)| body)
}
