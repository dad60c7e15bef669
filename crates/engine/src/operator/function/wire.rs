//! The JSON of a call and of its reply.

use serde::Deserialize;
use serde_json::value::RawValue;
use streamjob_api::Timestamp;

use super::record::{Clock, Record};

/// Some records of one key, in order, or one of its timers.
pub struct Group<'a> {
    pub state: Option<Vec<u8>>,
    pub records: Vec<&'a Record<'a>>,
}

pub fn request(groups: &[Group]) -> Vec<u8> {
    let groups = groups.iter().map(|Group { state, records }| {
        let key = records.first().map(|record| &record.key_json[..]).filter(|key| !key.is_empty());
        let is_timer = records.first().is_some_and(|record| record.timer.is_some());
        let (opening, closing): (&[u8], &[u8]) = if is_timer { (br#"],"timer":"#, b"}") } else { (b"", b"]}") };
        let records = records.iter().map(|record| &record.json[..]).collect::<Vec<_>>().join(&b',');
        let (key, state) = (key.unwrap_or(b"null"), state.as_deref().unwrap_or(b"null"));
        [br#"{"key":"#, key, br#","state":"#, state, br#","records":["#, opening, &records, closing].concat()
    });
    [br#"{"groups":["#, &groups.collect::<Vec<_>>().join(&b',')[..], b"]}"].concat()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reply {
    groups: Vec<Answer>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    /// A function may send back the object that it was given.
    #[serde(default, rename = "key")]
    _key: serde::de::IgnoredAny,
    #[serde(default, rename = "records")]
    _records: serde::de::IgnoredAny,
    #[serde(default, rename = "timer")]
    _timer: serde::de::IgnoredAny,
    #[serde(default)]
    pub timers: Option<Timers>,
    /// `null` forgets the key. Absent, it has not changed.
    #[serde(default, deserialize_with = "present")]
    pub state: Option<Box<RawValue>>,
    pub results: Vec<Outcome>,
}

/// For each clock: `null` removes the key's timer. Absent, it has not changed.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Timers {
    #[serde(default, deserialize_with = "present")]
    event_time: Option<Option<Timestamp>>,
    #[serde(default, deserialize_with = "present")]
    processing_time: Option<Option<Timestamp>>,
}

impl Answer {
    /// The timer that it sets, in microseconds, or removes.
    pub fn timer(&self, clock: Clock) -> Option<Option<i64>> {
        let time = self.timers.as_ref().and_then(|timers| match clock {
            Clock::EventTime => timers.event_time,
            Clock::ProcessingTime => timers.processing_time,
        });
        time.map(|time| time.map(Timestamp::as_microsecond))
    }
}

fn present<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

#[derive(Deserialize)]
#[serde(try_from = "Fields")]
pub enum Outcome {
    Rows(Vec<Box<RawValue>>),
    /// The record's fault.
    Rejected(String),
    /// Worth another try.
    Transient(String),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    rows: Option<Vec<Box<RawValue>>>,
    error: Option<String>,
    #[serde(default)]
    retry: bool,
}

impl TryFrom<Fields> for Outcome {
    type Error = &'static str;

    fn try_from(fields: Fields) -> Result<Self, Self::Error> {
        match (fields.rows, fields.error, fields.retry) {
            (Some(rows), None, false) => Ok(Self::Rows(rows)),
            (None, Some(error), false) => Ok(Self::Rejected(error)),
            (None, Some(error), true) => Ok(Self::Transient(error)),
            _ => Err("a result has either `rows`, or `error` and maybe `retry`"),
        }
    }
}

/// Reads the reply to groups of these `sizes`, or says what is wrong with it.
pub fn reply(body: &[u8], sizes: &[usize]) -> Result<Vec<Answer>, String> {
    let Reply { groups } = serde_json::from_slice(body).map_err(|error| error.to_string())?;
    if groups.len() != sizes.len() {
        return Err(format!("it has {} groups for {}", groups.len(), sizes.len()));
    }
    for (index, (Answer { results, .. }, &size)) in groups.iter().zip(sizes).enumerate() {
        let ends_in_error = results.last().is_some_and(|last| !matches!(last, Outcome::Rows(_)));
        if results.len() > size || (results.len() < size && !ends_in_error) {
            return Err(format!("group {index} has {} results for {size} records", results.len()));
        }
        if results.iter().rev().skip(1).any(|result| matches!(result, Outcome::Transient(_))) {
            return Err(format!("group {index} goes on after an error with `retry`, which would reorder its records"));
        }
    }
    Ok(groups)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_that_does_not_answer_each_record_says_how() {
        for (body, problem) in [
            ("<html>", "expected value"),
            (r#"{"groups":[]}"#, "0 groups for 1"),
            (r#"{"groups":[{"results":[]}]}"#, "0 results for 2 records"),
            (r#"{"groups":[{"results":[{"rows":[]}]}]}"#, "1 results for 2 records"),
            (r#"{"groups":[{"results":[{"rows":[]},{"rows":[]},{"rows":[]}]}]}"#, "3 results for 2"),
            (r#"{"groups":[{"results":[{"error":"x","retry":true},{"rows":[]}]}]}"#, "would reorder"),
            (r#"{"groups":[{"results":[{"rows":[],"error":"x"},{}]}]}"#, "either `rows`"),
            (r#"{"groups":[{"timers":{"eventTime":5},"results":[]}]}"#, "expected a timestamp"),
            (r#"{"groups":[{"stat":1,"results":[]}]}"#, "unknown field `stat`"),
        ] {
            let error = reply(body.as_bytes(), &[2]).err().unwrap();
            assert!(error.contains(problem), "{body}: {error}");
        }
    }

    #[test]
    fn absent_state_differs_from_null() {
        let body = br#"{"groups":[{"results":[{"error":"x"}]},{"state":null,"results":[{"rows":[]}]}]}"#;
        let answers = reply(body, &[2, 1]).unwrap();
        let states: Vec<_> = answers.iter().map(|answer| answer.state.as_deref().map(RawValue::get)).collect();
        assert_eq!(states, [None, Some("null")]);
    }
}
