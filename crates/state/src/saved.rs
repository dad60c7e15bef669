//! A table as a checkpoint describes it, and what a restore may change about it without reading a file.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use streamjob_api::Duration;

use crate::{
    codec::{Cursor, DecodeError},
    file::Pointer,
    key::Position,
    value::Value,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SavedTable {
    /// Oldest first. A run's files are in order and do not overlap. A later run's entry for a key replaces an earlier one's.
    pub(crate) runs: Vec<Vec<SavedFile>>,
    /// Timers before this time have fired.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) fired_before: Option<i64>,
    /// It had a time to live, so its entries say when they were written.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) expires: bool,
    /// That time to live, in milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) ttl: Option<u64>,
}

/// The part of a file that counts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SavedFile {
    pub name: String,
    /// It ends the file.
    pub index: Pointer,
    /// Only entries from `first` to `last`, and in `shards`, count.
    pub first: Position,
    pub last: Position,
    pub shards: Range<usize>,
    /// About how much of the file lies in `shards`.
    pub bytes: u64,
    pub entries: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oldest_write: Option<u64>,
    /// Entries count as written no earlier than this, when the table got its time to live, or a shorter one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lives_from: Option<u64>,
    /// Rearranges each value as it is read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub columns: Option<Vec<ValueSource>>,
}

/// Where a column of a rearranged value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ValueSource {
    /// The saved value's column of this number.
    Saved(usize),
    Null,
    Zero,
}

impl SavedTable {
    /// The `shards` of a table that was saved in `parts`. They go on using the same files.
    pub fn of_shards<'a>(parts: impl IntoIterator<Item = &'a Self>, shards: &Range<usize>) -> Self {
        let (mut all, mut runs) = (Self::default(), Vec::new());
        for part in parts {
            (all.fired_before, all.expires, all.ttl) =
                (all.fired_before.max(part.fired_before), part.expires, part.ttl);
            let narrowed = part.runs.iter().map(|run| run.iter().filter_map(|file| file.narrowed(shards)).collect());
            runs.extend(narrowed.enumerate().filter(|(_, run): &(_, Vec<_>)| !run.is_empty()));
        }
        // Parts share no key, so any order that keeps each part's own is right. This one keeps large runs together.
        runs.sort_by_key(|(age, _)| *age);
        Self { runs: runs.into_iter().map(|(_, run)| run).collect(), ..all }
    }

    /// From now on each value, which must be a row of [`Value`]s, reads as `columns`.
    pub fn rearrange(&mut self, columns: &[ValueSource]) {
        for file in self.runs.iter_mut().flatten() {
            let through_earlier = |column: &ValueSource| match (column, &file.columns) {
                (ValueSource::Saved(number), Some(earlier)) => earlier.get(*number).copied().unwrap_or(*column),
                _ => *column,
            };
            file.columns = Some(columns.iter().map(through_earlier).collect());
        }
    }

    /// For a table of sorted maps that is opened with `ttl`. If that is shorter than before, its pages start a new
    /// lifetime, since those of a map in use were renewed only as often as the longer one needed.
    pub fn keep_pages_under(&mut self, ttl: Option<Duration>) {
        self.expires &= self.ttl.zip(ttl).is_none_or(|(before, ttl)| before <= ttl.millis());
    }

    /// An empty table in which the same timers have fired.
    pub fn without_entries(self) -> Self {
        Self { runs: Vec::new(), ..self }
    }

    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.runs.iter().flatten().map(|file| file.name.as_str())
    }
}

impl SavedFile {
    fn narrowed(&self, owned: &Range<usize>) -> Option<Self> {
        let overlap = |a: &Range<usize>, b: &Range<usize>| a.start.max(b.start)..a.end.min(b.end);
        let (first, last) = (self.first, self.last);
        let had = if first.0 == last.0 {
            overlap(&self.shards, &(first.shard()..last.shard() + 1))
        } else {
            self.shards.clone()
        };
        let shards = Some(overlap(&had, owned)).filter(|shards| !shards.is_empty())?;
        let share = |whole: u64| (whole * shards.len() as u64).div_ceil(had.len() as u64);
        Some(Self {
            first: first.max(Position::first_of(first.0, shards.start)),
            last: last.min(Position::last_of(last.0, shards.end - 1)),
            bytes: share(self.bytes),
            entries: share(self.entries),
            shards,
            ..self.clone()
        })
    }

    pub fn covers(&self, position: Position) -> bool {
        (self.first..=self.last).contains(&position) && self.shards.contains(&position.shard())
    }

    pub fn written_at(&self, saved: u64) -> u64 {
        saved.max(self.lives_from.unwrap_or_default())
    }

    /// `value` as the table has it now, if that differs from what the file holds.
    pub fn rearranged(&self, value: &[u8]) -> Result<Option<Vec<u8>>, DecodeError> {
        let Some(columns) = self.columns.as_ref().filter(|_| !value.is_empty()) else { return Ok(None) };
        let (mut rest, mut saved, mut out) = (Cursor(value), Vec::new(), Vec::new());
        while !rest.is_empty() {
            saved.push(Value::read(&mut rest)?);
        }
        for column in columns {
            match column {
                ValueSource::Saved(number) => *saved.get(*number).ok_or(DecodeError)?,
                ValueSource::Null => Value::Null,
                ValueSource::Zero => Value::Int(0),
            }
            .write(&mut out);
        }
        Ok(Some(out))
    }
}
