//! `to_char` and `date_format`: times as text.

use std::sync::Arc;

use chrono::DateTime;
use datafusion::{
    arrow::{
        array::{Array, ArrayRef, AsArray, StringBuilder, timezone::Tz},
        datatypes::{DataType, Int64Type, TimeUnit},
    },
    common::{Result, exec_datafusion_err, internal_err},
    logical_expr::ScalarUDF,
};

use super::{
    calendar::out_of_range,
    pattern::{Language, Pattern},
    scalar::Function,
};
use crate::types::UTC;

pub fn to_char() -> Function {
    Function::new("to_char", DataType::Utf8, |arguments| format(arguments, Language::Postgres))
}

pub fn date_format() -> Function {
    Function::new("date_format", DataType::Utf8, |arguments| format(arguments, Language::Java))
}

/// `date_format` for the catalog. DataFusion's is an alias of `to_char`, so after binding the two could not be
/// told apart, although their patterns differ.
pub fn date_format_udf() -> Arc<ScalarUDF> {
    Arc::new(date_format().with_column_name(|arguments| {
        format!("date_format({})", arguments.iter().map(ToString::to_string).collect::<Vec<_>>().join(","))
    }))
}

/// Takes timestamps or times of day, and patterns.
fn format(arguments: &[ArrayRef], language: Language) -> Result<ArrayRef> {
    let (unit, zone) = match arguments[0].data_type() {
        DataType::Timestamp(unit, zone) => (unit, zone.as_deref()),
        DataType::Time64(unit) => (unit, None),
        other => return internal_err!("{other} cannot be formatted"),
    };
    let zone: Tz = zone.unwrap_or(UTC).parse()?;
    let since_epoch = streamjob_batch::cast(&arguments[0], &DataType::Int64)?;
    let (mut texts, mut text) = (StringBuilder::new(), String::new());
    let mut last: Option<(&str, Pattern)> = None;
    for (since_epoch, pattern_text) in
        since_epoch.as_primitive::<Int64Type>().iter().zip(arguments[1].as_string::<i32>())
    {
        let Some((since_epoch, pattern_text)) = since_epoch.zip(pattern_text) else {
            texts.append_null();
            continue;
        };
        let (_, pattern) = match &mut last {
            Some(last) if last.0 == pattern_text => last,
            last => last.insert((pattern_text, Pattern::for_writing(pattern_text, language)?)),
        };
        let time = match unit {
            TimeUnit::Second => DateTime::from_timestamp(since_epoch, 0),
            TimeUnit::Millisecond => DateTime::from_timestamp_millis(since_epoch),
            TimeUnit::Microsecond => DateTime::from_timestamp_micros(since_epoch),
            TimeUnit::Nanosecond => Some(DateTime::from_timestamp_nanos(since_epoch)),
        };
        text.clear();
        pattern
            .write(&time.ok_or_else(out_of_range)?.with_timezone(&zone), &mut text)
            .map_err(|_| exec_datafusion_err!("the pattern '{pattern_text}' can only be read, not written"))?;
        texts.append_value(&text);
    }
    Ok(Arc::new(texts.finish()))
}
