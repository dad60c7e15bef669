//! The wording of errors that several passes share.

use datafusion::{
    arrow::{datatypes::DataType, error::ArrowError},
    common::{DataFusionError, Result, plan_datafusion_err, plan_err},
};
use streamjob_api::Position;

use crate::types;

/// Refuses the SQL feature `name`, and says what to do instead.
pub fn refuse<T>(name: &str, advice: &str) -> Result<T> {
    plan_err!("{name} is not supported on a stream; {advice}")
}

/// The error for a value whose type neither state nor a sink can hold.
pub fn unsupported_type(what: &str, data_type: &DataType) -> DataFusionError {
    let advice = match data_type.is_nested() {
        true => "a nested value holds no interval, no two fields of one name and no nested key, and is up to 24 deep",
        false => "CAST it to TEXT, or take its seconds with extract(epoch FROM ...)",
    };
    plan_datafusion_err!("`{what}` is of type {}, which cannot be kept or written; {advice}", types::name(data_type))
}

/// Where the parser met `error`, in the text that it was given.
pub fn parser_position(error: &DataFusionError) -> Option<Position> {
    let DataFusionError::SQL(error, _) = error.find_root() else { return None };
    split_position(&error.to_string()).1
}

/// A message of the parser without the `at Line: 3, Column: 7` at its end, and that position.
fn split_position(message: &str) -> (&str, Option<Position>) {
    let split = || {
        let (before, rest) = message.rsplit_once(" at Line: ")?;
        let (line, column) = rest.split_once(", Column: ")?;
        Some((before, Some(Position { line: line.parse().ok()?, column: column.parse().ok()? })))
    };
    split().unwrap_or((message, None))
}

/// An error on one line, without DataFusion's wrappers.
pub fn error_message(error: &DataFusionError) -> String {
    let message = match error.find_root() {
        DataFusionError::SQL(error, _) => split_position(&error.to_string()).0.replace("sql parser error: ", ""),
        DataFusionError::ArrowError(error, _) => match &**error {
            ArrowError::CastError(message) | ArrowError::ParseError(message) => message.clone(),
            other => other.to_string(),
        },
        other => other.message().into_owned(),
    };
    // Users cannot follow advice about DataFusion's settings.
    let message = message.replace(" or disable the datafusion.sql_parser.enable_ident_normalization configuration", "");
    let message = message.replace("While expanding wildcard, ", "");
    let message = match message.strip_prefix("Invalid qualifier ") {
        Some(name) => format!("`{name}.*` names no table; the fields of a ROW must be listed one by one"),
        None => message,
    };
    // DataFusion surrounds this sentence with two lists of the function's signatures, in Arrow's type names.
    let unmatched = message.split_once("No function matches the given name and argument types ");
    let message = match unmatched.and_then(|(why, rest)| Some((why, rest.split_once(". You might")?.0))) {
        Some((why, call)) if why.contains("signature") => {
            format!("there is no function {call}; CAST its arguments to types that it takes")
        }
        _ => message,
    };
    message.split_whitespace().collect::<Vec<_>>().join(" ").trim_end_matches('.').to_owned()
}
