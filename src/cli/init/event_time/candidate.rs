//! The columns and nested fields whose sampled values are all times.

use std::ops::Range;

use datafusion::arrow::{
    array::{Array, ArrayRef, AsArray},
    compute::{CastOptions, cast_with_options},
    datatypes::{DataType, Fields, Float64Type, Schema, TimeUnit, TimestampMicrosecondType},
};
use streamjob_connectors::Chunk;

use crate::cli::init::sql::{folded, identifier};

/// In seconds since 1970, from 1990 to 2100. No count is in this range in two units.
const LIKELY_SECONDS: Range<f64> = 6.3e8..4.1e9;
/// How many of each unit make a second, and the function that reads it.
const UNITS: [(f64, &str); 4] = [
    (1.0, "to_timestamp_seconds"),
    (1e3, "to_timestamp_millis"),
    (1e6, "to_timestamp_micros"),
    (1e9, "to_timestamp_nanos"),
];

/// The words of a name, by what they say about its column. The first group that has one of them gives its rank.
const RANKS: [(f64, &str); 5] = [
    (-2.5, "birth birthday birthdate born dob expires expiry expiration due deadline until"),
    (1.0, "updated modified ingested received processed loaded deleted end ended"),
    (3.0, "timestamp ts eventtime occurred happened"),
    (2.5, "time datetime created"),
    (2.0, "at date day when seen sent placed start started epoch unix utc millis ms t"),
];

pub struct Candidate {
    /// As the source spells it, with dots for a nested field.
    pub name: String,
    /// What makes a TIMESTAMP of it, unless it is such a column.
    pub expression: Option<String>,
    /// How much its name and its type speak for it.
    pub rank: f64,
    /// For each chunk, in microseconds since 1970.
    pub times: Vec<Vec<Option<i64>>>,
}

/// A number may as well be an id, so it needs a telling name, unless the user `chooses`.
pub fn candidates(columns: &Schema, chunks: &[Chunk], chooses: bool) -> Vec<Candidate> {
    let mut found = Vec::new();
    let column = |index: usize| Vec::from_iter(chunks.iter().map(|chunk| chunk.rows.column(index).clone()));
    collect(columns.fields(), &column, ("", ""), chooses, &mut found);
    found
}

/// `above` is the name and the SQL of the ROW that has these `fields`, each with its dot.
fn collect(
    fields: &Fields,
    column: &dyn Fn(usize) -> Vec<ArrayRef>,
    above: (&str, &str),
    chooses: bool,
    found: &mut Vec<Candidate>,
) {
    for (index, field) in fields.iter().enumerate() {
        let (name, arrays) = (format!("{}{}", above.0, field.name()), column(index));
        let sql = format!("{}{}", above.1, identifier(&folded(field.name(), fields)));
        let (rank, is_nested) = (rank(field.name()), !above.0.is_empty());
        let as_timestamp = || Some(format!("CAST({sql} AS TIMESTAMP)"));
        let read = match field.data_type() {
            DataType::Struct(inner) => {
                let field =
                    |index: usize| Vec::from_iter(arrays.iter().map(|array| array.as_struct().column(index).clone()));
                collect(inner, &field, (&format!("{name}."), &format!("{sql}.")), chooses, found);
                None
            }
            DataType::Timestamp(..) => timestamps(&arrays).map(|times| (times, is_nested.then(|| sql.clone()), 0.5)),
            DataType::Date32 if chooses || rank > 0.0 => timestamps(&arrays).map(|times| (times, as_timestamp(), -1.5)),
            DataType::Utf8 if arrays.iter().any(|array| array.null_count() < array.len()) => {
                timestamps(&arrays).map(|times| (times, as_timestamp(), 0.25))
            }
            number if number.is_numeric() && (chooses || rank > 0.0) => {
                counts(&arrays, &sql, number.is_integer()).map(|(times, expression)| (times, Some(expression), 0.0))
            }
            _ => None,
        };
        if let Some((times, expression, of_type)) = read {
            found.push(Candidate { name, expression, rank: rank + of_type - f64::from(is_nested) / 2.0, times });
        }
    }
}

fn rank(name: &str) -> f64 {
    let mut spaced = String::new();
    for (before, letter) in " ".chars().chain(name.chars()).zip(name.chars()) {
        spaced.extend((before.is_lowercase() && letter.is_uppercase()).then_some(' '));
        spaced.push(if letter.is_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
    }
    let has = |word: &str| spaced.split(' ').any(|own| own == word);
    let by_words = RANKS.iter().find(|(_, words)| words.split(' ').any(has)).map_or(0.0, |(rank, _)| *rank);
    if by_words > 0.0 && has("event") { by_words + 1.0 } else { by_words }
}

fn cast(array: &ArrayRef, to: &DataType) -> Option<ArrayRef> {
    cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() }).ok()
}

/// `None` unless every value is a time.
fn timestamps(arrays: &[ArrayRef]) -> Option<Vec<Vec<Option<i64>>>> {
    let to = DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into()));
    arrays
        .iter()
        .map(|array| Some(cast(array, &to)?.as_primitive::<TimestampMicrosecondType>().iter().collect()))
        .collect()
}

/// The times that all values stand for as counts since 1970, and the expression that reads them so.
fn counts(arrays: &[ArrayRef], sql: &str, is_whole: bool) -> Option<(Vec<Vec<Option<i64>>>, String)> {
    let numbers =
        |array: &ArrayRef| Some(cast(array, &DataType::Float64)?.as_primitive::<Float64Type>().iter().collect());
    let numbers: Vec<Vec<Option<f64>>> = arrays.iter().map(numbers).collect::<Option<_>>()?;
    let all = || numbers.iter().flatten().flatten();
    all().next()?;
    let (unit, function) = UNITS.into_iter().find(|(unit, _)| all().all(|it| LIKELY_SECONDS.contains(&(it / unit))))?;
    let expression = match is_whole {
        true => format!("{function}({sql})"),
        false => format!("to_timestamp_micros(CAST(CAST({sql} AS DOUBLE) * {} AS BIGINT))", 1e6 / unit),
    };
    let micros = |number: &Option<f64>| number.map(|number| (number * (1e6 / unit)).round() as i64);
    Some((numbers.iter().map(|numbers| numbers.iter().map(micros).collect()).collect(), expression))
}
