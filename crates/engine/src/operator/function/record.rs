//! A row or a timer, as a function is sent it.

use streamjob_api::Failure;
use streamjob_batch::{Batch, Position};
use streamjob_connectors::{BadRecord, format::json_lines};
use streamjob_state::value::KeyColumns;
use streamjob_worker::crashed;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    EventTime,
    ProcessingTime,
}

/// A time in microseconds on a clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timer {
    pub clock: Clock,
    pub time: i64,
}

pub struct Record<'a> {
    /// As the state has it. Empty without `keyBy`.
    pub key: Vec<u8>,
    /// The key's columns, and all columns, as JSON objects.
    pub key_json: Vec<u8>,
    pub json: Vec<u8>,
    pub position: Position<'a>,
    /// It stands for this timer, which has fired, and `json` describes that.
    pub timer: Option<Timer>,
}

impl<'a> Record<'a> {
    pub fn read_all(batch: &'a Batch, key_columns: &[usize]) -> Result<Vec<Self>, Failure> {
        let (rows, mut row_lines, mut key_lines) = (batch.inserts().map_err(crashed)?, Vec::new(), Vec::new());
        json_lines(rows, &mut row_lines)?;
        if !key_columns.is_empty() {
            json_lines(&rows.project(key_columns).map_err(crashed)?, &mut key_lines)?;
        }
        let keys = KeyColumns::new(rows, key_columns).map_err(crashed)?;
        let [row_lines, mut key_lines] = [&row_lines, &key_lines].map(|lines| lines.split(|byte| *byte == b'\n'));
        let records = (0..batch.len()).zip(row_lines).map(|(row, json)| {
            let (mut key, key_json) = (Vec::new(), key_lines.next().unwrap_or_default().to_vec());
            keys.write(row, &mut key);
            Self { key, key_json, json: json.to_vec(), position: batch.position(row), timer: None }
        });
        Ok(records.collect())
    }

    pub fn bad(&self, step: &str, error: &str) -> BadRecord {
        BadRecord {
            position: self.position.to_string(),
            raw: match self.timer {
                Some(_) => [br#"{"key":"#, &self.key_json[..], br#","timer":"#, &self.json, b"}"].concat(),
                None => self.json.clone(),
            },
            error: format!("function `{step}`: {error}"),
        }
    }
}
