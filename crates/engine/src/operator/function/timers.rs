//! A function's timers. A key has at most one on each clock, and setting it again moves it.
//!
//! One table says when each key's timers are due, and one for each clock holds them by that time.

use streamjob_api::{Failure, Timestamp};
use streamjob_batch::Position;
use streamjob_state::{
    Key,
    codec::{Cursor, DecodeError},
    value::Value,
};
use streamjob_worker::crashed;

use super::record::{Clock, Record, Timer};
use crate::operator::contract::Context;

/// The number of the table of each key's timers. The clocks' tables follow it.
const BY_KEY: usize = 1;

impl Clock {
    pub fn table(self) -> usize {
        BY_KEY + 1 + self as usize
    }
}

impl Timer {
    /// The record with which the function is called when it fires.
    pub fn record(self, key: &[u8], key_json: &[u8]) -> Result<Record<'static>, Failure> {
        let (field, place) = match self.clock {
            Clock::EventTime => ("eventTime", "the event-time timer at microsecond"),
            Clock::ProcessingTime => ("processingTime", "the processing-time timer at microsecond"),
        };
        let time = Timestamp::from_microsecond(self.time).map_err(crashed)?;
        Ok(Record {
            key: key.to_vec(),
            key_json: key_json.to_vec(),
            json: serde_json::json!({field: time}).to_string().into_bytes(),
            position: Position { place, number: self.time },
            timer: Some(self),
        })
    }
}

/// Removes and returns the next timers before `watermark`. No key has two among them.
pub async fn take(clock: Clock, watermark: i64, context: &Context) -> Result<Option<Vec<Record<'static>>>, Failure> {
    let Some(due) = context.table(clock.table()).await.take_timers(watermark, context.latest_event_time).await? else {
        return Ok(None);
    };
    fetch(&due.iter().map(|entry| Key::new(entry.key.bytes)).collect::<Vec<_>>(), context).await?;
    let mut records = Vec::new();
    for entry in due.iter() {
        let mut value = Cursor(entry.value);
        let record = Timer { clock, time: value.i64().map_err(crashed)? }.record(entry.key.bytes, value.0)?;
        set(&record, clock, None, context).await?;
        records.push(record);
    }
    Ok(Some(records))
}

/// Reads the timers of `keys` together, so that [`set`] need not read them one by one.
pub async fn fetch(keys: &[Key<'_>], context: &Context) -> Result<(), Failure> {
    context.table(BY_KEY).await.get_many(keys, 0).await.map(drop)
}

/// Sets or removes the timer that the key of `record` has on `clock`.
pub async fn set(record: &Record<'_>, clock: Clock, time: Option<i64>, context: &Context) -> Result<(), Failure> {
    let (key, mut by_key, mut by_time) =
        (&record.key[..], context.table(BY_KEY).await, context.table(clock.table()).await);
    let saved = by_key.get_many(&[Key::new(key)], 0).await?.pop().flatten();
    let mut due = saved.as_deref().map_or(Ok([Value::Null; 2]), decode).map_err(crashed)?;
    if let Value::Int(old) = due[clock as usize] {
        by_time.delete(Key::at(old, key), 0).await?;
    }
    due[clock as usize] = Value::Null;
    if let Some(time) = time {
        // A time that has passed is due as soon as the clock moves on.
        let at = time.max(by_time.taken_before());
        by_time.put(Key::at(at, key), &[&time.to_le_bytes()[..], &record.key_json].concat(), 0).await?;
        due[clock as usize] = Value::Int(at);
    }
    let mut value = Vec::new();
    due.iter().filter(|_| due != [Value::Null; 2]).for_each(|at| at.write(&mut value));
    by_key.put(Key::new(key), &value, 0).await
}

fn decode(bytes: &[u8]) -> Result<[Value<'_>; 2], DecodeError> {
    let mut rest = Cursor(bytes);
    Ok([Value::read(&mut rest)?, Value::read(&mut rest)?])
}
