//! One partition as a source reads it.

use std::{mem::take, ops::Range};

use streamjob_api::Failure;

use super::offsets::{PartitionId, Position};
use crate::{Backlog, Chunk, format::Rows};

pub struct Partition {
    /// `orders/3`.
    pub name: String,
    /// `orders partition 3 offset`.
    pub place: String,
    pub position: Position,
    /// The offset after the last record, when it was last seen.
    pub end: i64,
    /// The end that it had when this attempt first saw it.
    pub first_end: Option<i64>,
    pub rows: Rows,
    pub tombstones: u64,
    /// That of the first message since the last chunk, in milliseconds.
    pub timestamp: Option<i64>,
    /// Whether the present consumer fetches it.
    pub is_assigned: bool,
    /// Whether the dataflow takes it to have more records. `None` before it is announced.
    pub is_open: Option<bool>,
    /// `allowDataLoss` covers the restored offset, until that has been compared with the brokers'.
    pub allows_loss: bool,
    /// Whether the dataflow has been told that it reached its stop.
    pub has_stopped: bool,
    /// Its offset when the partitions were last listed.
    pub listed_offset: Option<i64>,
    /// The offset, the lag and the stop in the last chunk.
    last_reported: Option<(i64, u64, Option<i64>)>,
}

impl Partition {
    pub fn new((topic, number): &PartitionId, position: Position, rows: Rows, allows_loss: bool) -> Self {
        Self {
            name: format!("{topic}/{number}"),
            place: format!("{topic} partition {number} offset"),
            position,
            end: 0,
            first_end: None,
            rows,
            tombstones: 0,
            timestamp: None,
            is_assigned: false,
            is_open: None,
            allows_loss,
            has_stopped: false,
            listed_offset: None,
            last_reported: None,
        }
    }

    pub fn stop(&self) -> Option<i64> {
        self.position.stop.as_ref().map(|stop| stop.offset)
    }

    pub fn is_at_stop(&self) -> bool {
        self.position.offset.zip(self.stop()).is_some_and(|(offset, stop)| offset >= stop)
    }

    /// Moves on to `offset`, but never past the stop: an edit of `stopAt` may have the job read on from there.
    pub fn advance(&mut self, offset: i64) {
        let offset = offset.min(self.stop().unwrap_or(offset));
        self.position.offset = self.position.offset.map(|current| current.max(offset));
    }

    pub fn lag(&self) -> u64 {
        let end = self.stop().unwrap_or(self.end);
        self.position.offset.and_then(|offset| u64::try_from(end - offset).ok()).unwrap_or(0)
    }

    pub fn backlog(&self) -> Backlog {
        match self.position.offset.zip(self.first_end) {
            _ if self.is_open == Some(false) => Backlog::Empty,
            Some(_) if self.lag() == 0 => Backlog::Empty,
            Some((offset, first_end)) if offset >= first_end => Backlog::Newer,
            _ => Backlog::Snapshot,
        }
    }

    /// Why reading cannot go on from the position. `listed` is absent if the topic has no such
    /// partition, and holds its offsets if its leader answered.
    pub fn loss(&self, topic_id: Option<&str>, listed: Option<&Option<Range<i64>>>) -> Option<String> {
        let offset = self.position.offset?;
        if let Some((old, new)) = self.position.topic_id.as_deref().zip(topic_id).filter(|(old, new)| old != new) {
            return Some(format!(
                "it was read up to offset {offset}, but the topic was made anew (its id {old} is now {new})"
            ));
        }
        match listed {
            // It may have been read on since the listing. The consumer itself reports a missing offset.
            _ if self.is_assigned => None,
            None => Some("it no longer exists".into()),
            Some(Some(held)) if offset < held.start => {
                Some(format!("offsets {offset} to {} expired before they were read", held.start - 1))
            }
            Some(Some(Range { end, .. })) if offset > *end => Some(format!(
                "it was read up to offset {offset} but now ends at {end}, so the topic was made anew or cut short"
            )),
            Some(_) => None,
        }
    }

    /// The records since the last chunk. `None` if the offset, the lag and the stop are as they were.
    pub fn chunk(&mut self) -> Result<Option<Chunk>, Failure> {
        let current = self.position.offset.map(|offset| (offset, self.lag(), self.stop()));
        if !self.is_assigned || std::mem::replace(&mut self.last_reported, current) == current {
            return Ok(None);
        }
        let chunk = self.rows.chunk(&self.name, &self.place, serde_json::json!(self.position))?;
        Ok(Some(Chunk { tombstones: take(&mut self.tombstones), lag: Some(self.lag()), ..chunk }))
    }
}
