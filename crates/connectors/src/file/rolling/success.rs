//! Decides when a folder gets its `_SUCCESS`.
//!
//! At a barrier all workers have the same watermark, so all roll the folders that it has just passed in the same checkpoint.
//! The next checkpoint begins only once all have published, and that is when each writes the marks for its folders.

use std::{collections::BTreeMap, mem::take};

use arrow::{
    array::timezone::Tz,
    datatypes::{DataType, Field},
};
use serde::{Deserialize, Serialize};
use streamjob_api::{Duration, Failure, Invalid, Reason, SuccessFile, Timestamp};
use streamjob_batch::{find_name, quoted};

use crate::{file::hive::Values, format::text};

const MICROS_PER_HOUR: i64 = 3_600_000_000;
const DAY: Duration = Duration::from_secs(24 * 3600);

/// The folders that this worker has had rows for, and that have no `_SUCCESS` yet. Part of the checkpoint format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Unmarked {
    /// With the event time at which each ends.
    open: BTreeMap<String, i64>,
    /// The watermark has passed these, and their files are rolled.
    passed: Vec<String>,
}

impl Unmarked {
    pub fn is_empty(&self) -> bool {
        self.open.is_empty() && self.passed.is_empty()
    }

    pub fn add(&mut self, ends: Vec<(String, i64)>) {
        self.open.extend(ends);
    }

    /// Like [`Self::add`], but a folder that is open keeps its end.
    pub fn add_new(&mut self, ends: Vec<(String, i64)>) {
        ends.into_iter().for_each(|(folder, end)| _ = self.open.entry(folder).or_insert(end));
    }

    pub fn merge(&mut self, other: Self) {
        self.open.extend(other.open);
        self.passed.extend(other.passed);
        self.passed.sort_unstable();
        self.passed.dedup();
    }

    /// The folders that are to be marked at this barrier.
    pub fn take_passed(&mut self) -> Vec<String> {
        take(&mut self.passed)
    }

    /// The folders that end after one watermark, and no later than another.
    pub fn ending_between(&self, earlier: i64, watermark: i64) -> Vec<String> {
        let ending = self.open.iter().filter(|(_, end)| earlier < **end && **end <= watermark);
        ending.map(|(folder, _)| folder.clone()).collect()
    }

    /// Has the next barrier mark the folders that `watermark` has passed, unless late rows still wait for them.
    pub fn pass(&mut self, watermark: i64, has_waiting_rows: impl Fn(&str) -> bool) {
        let passed = self.open.extract_if(.., |folder, end| *end <= watermark && !has_waiting_rows(folder));
        self.passed = passed.map(|(folder, _)| folder).collect();
    }
}

enum Piece {
    Text(String),
    /// By its place in `partitionBy`, and whether it is a number.
    Column(usize, bool),
}

/// How the values of a folder give its span of event time.
pub struct TimeSpan {
    start: Vec<Piece>,
    micros: i64,
    time_zone: Option<String>,
}

impl TimeSpan {
    /// `columns` are those of `partitionBy`.
    pub fn new(spec: &SuccessFile, columns: &[&Field], field: &str) -> Result<Self, Invalid> {
        let invalid = |name: &str, problem: &str| Invalid::new(format!("{field}.file.successFile.{name}"), problem);
        let is_timestamp = |column: usize| matches!(columns[column].data_type(), DataType::Timestamp(..));
        let is_time = |&column: &usize| is_timestamp(column) || *columns[column].data_type() == DataType::Date32;
        let start = match (&spec.start, &(0..columns.len()).filter(is_time).collect::<Vec<_>>()[..]) {
            (Some(pattern), _) => parse(pattern, columns).map_err(|problem| invalid("start", &problem))?,
            (None, [only]) => vec![Piece::Column(*only, false)],
            (None, _) => {
                let problem = "is needed unless partitionBy has exactly one DATE or TIMESTAMP; write a time with the \
                               columns in it, such as \"$day $hour:00:00\"";
                return Err(invalid("start", problem));
            }
        };
        let is_date = start.iter().all(|piece| match piece {
            Piece::Text(text) => !text.contains([':', ' ', 'T']),
            Piece::Column(column, _) => !is_timestamp(*column),
        });
        let length = spec.length.or(is_date.then_some(DAY));
        let length =
            length.ok_or_else(|| invalid("length", "is needed for folders that are not days; write 1h for hours"))?;
        let micros = i64::try_from(length.std().as_micros()).unwrap_or(i64::MAX);
        let time_zone = spec.time_zone.clone();
        if time_zone.as_ref().is_some_and(|zone| zone.parse::<Tz>().is_err()) {
            return Err(invalid("timeZone", "is no time zone; write one such as Europe/Berlin or +01:00"));
        }
        // With only dates and timestamps in it, one trial shows whether it can ever give a time.
        let sample = |piece: &Piece| match piece {
            Piece::Text(text) => Some(text.clone()),
            Piece::Column(column, _) if is_timestamp(*column) => Some("2026-03-01 12:00:00".into()),
            Piece::Column(column, _) => is_time(column).then(|| "2026-03-01".into()),
        };
        if let Some(Err(problem)) = start.iter().map(sample).collect::<Option<String>>().map(start_time) {
            return Err(invalid("start", &problem));
        }
        Ok(Self { start, micros, time_zone })
    }

    /// With a null, the folder ends only when the input does.
    pub fn end(&self, values: &Values, row: usize) -> Result<i64, Failure> {
        let mut start = String::new();
        for piece in &self.start {
            match piece {
                Piece::Text(text) => start.push_str(text),
                Piece::Column(column, is_number) => match values.text(*column, row)? {
                    Some(number) if *is_number => start.push_str(&format!("{number:0>2}")),
                    Some(text) => start.push_str(&text),
                    None => return Ok(i64::MAX),
                },
            }
        }
        let start =
            start_time(start).map_err(|it| Failure::new(Reason::BadRecord, format!("successFile.start {it}")))?;
        let on_the_clock = start.saturating_add(self.micros);
        let Some(zone) = &self.time_zone else { return Ok(on_the_clock) };
        // A time that the clock skips or shows twice gives way to the next that it shows once.
        let in_zone = (0..=24).find_map(|hours| {
            let time = Timestamp::from_microsecond(on_the_clock.checked_add(hours * MICROS_PER_HOUR)?).ok()?;
            text::timestamp(&format!("{} {zone}", time.strftime("%Y-%m-%d %H:%M:%S"))).ok()
        });
        Ok(in_zone.unwrap_or(i64::MAX))
    }
}

fn start_time(mut start: String) -> Result<i64, String> {
    // Days are often named as in 20260301.
    if start.bytes().take_while(u8::is_ascii_digit).count() == 8 {
        start = format!("{}-{}-{}", &start[..4], &start[4..6], &start[6..]);
    }
    text::timestamp(&start).map_err(|_| format!("gives {}, which is not a date or a timestamp", quoted(&start)))
}

fn parse(pattern: &str, columns: &[&Field]) -> Result<Vec<Piece>, String> {
    let names = columns.iter().map(|column| column.name().as_str());
    let mut parts = pattern.split('$');
    let mut pieces = vec![Piece::Text(parts.next().unwrap_or_default().into())];
    for part in parts {
        let end = part.find(|letter: char| !letter.is_alphanumeric() && letter != '_').unwrap_or(part.len());
        let (name, rest) = part.strip_prefix('{').and_then(|it| it.split_once('}')).unwrap_or(part.split_at(end));
        let column = find_name(names.clone(), name).ok_or_else(|| {
            format!("`{name}` is not in partitionBy; choose from {}", names.clone().collect::<Vec<_>>().join(", "))
        })?;
        pieces.extend([Piece::Column(column, columns[column].data_type().is_integer()), Piece::Text(rest.into())]);
    }
    if pieces.len() == 1 { Err("names no column; write one as in $day".into()) } else { Ok(pieces) }
}
