//! A table whose entries are timers: each is taken out once a watermark has passed its time.

use streamjob_api::Failure;

use super::open::{Due, Table};
use crate::{
    key::Position,
    map::ArenaMap,
    merge::Merged,
    records::{CHUNK_BYTES, Records},
    run::Run,
    store::record,
    task::Task,
};

impl Table {
    /// Removes and returns some of the entries whose time is before `watermark`, the earliest first.
    /// Call it until it gives `None`, and take no snapshot before that.
    ///
    /// At the end of the input the watermark is `i64::MAX` and every timer is due, but a later run
    /// may bring later rows. So [`Table::fired_before`] then passes only the timers up to
    /// `latest_event_time`: one row from the far future must not make all earlier ones late.
    pub async fn take_timers(&mut self, watermark: i64, latest_event_time: i64) -> Result<Option<Records>, Failure> {
        if self.due.is_none() && watermark > self.tree.dropped_before {
            self.due = Some(self.take_due(watermark).await?);
            self.fired_before = self.fired_before.max(if watermark == i64::MAX { i64::MIN } else { watermark });
        }
        let records = match &mut self.due {
            Some(Due::InMemory(maps)) => next_in_memory(maps),
            Some(Due::InFiles(scan)) => scan.next().await?,
            None => None,
        };
        match &records {
            Some(records) if watermark == i64::MAX => {
                let last = records.iter().map(|record| record.key.time).filter(|time| *time <= latest_event_time).max();
                self.fired_before = self.fired_before.max(last.map_or(i64::MIN, |time| time + 1));
            }
            Some(_) => {}
            None => self.due = None,
        }
        Ok(records)
    }

    async fn take_due(&mut self, watermark: i64) -> Result<Due, Failure> {
        let maps = self.store.take_before(watermark);
        let due = if self.first_time_in_files().is_some_and(|first| first < watermark) {
            let mut recent = Records::default();
            for (time, map) in maps {
                map.entries_and_removals().for_each(|entry| recent.push(record(time, entry)));
            }
            Due::InFiles(self.scan_with(Position::FIRST..=Position(watermark - 1, u64::MAX), recent, 0))
        } else {
            Due::InMemory(maps.into_iter())
        };
        self.tree.drop_before(watermark);
        if let Due::InFiles(_) = due {
            // A file that has lost its first timers does not say when its next is. Every call would have to look.
            let (mut rest, mut next) = (Merged::new(self.tree.scan(Position::FIRST..=Position::LAST)), i64::MAX);
            let first_time = move |_| {
                rest.step(|position, _| {
                    next = position.0;
                    Ok(())
                })
                .map(|_| next)
            };
            self.files_due_from = Task::spawn(&self.storage.runtime, first_time).await?;
        }
        Ok(due)
    }

    fn first_time_in_files(&self) -> Option<i64> {
        let first = self.tree.runs().filter_map(Run::first_time).min().filter(|_| !self.store.is_whole);
        first.map(|first| first.max(self.files_due_from))
    }

    /// Timers before this time have fired, in this attempt or an earlier one. Windows there take no more rows.
    pub fn fired_before(&self) -> i64 {
        self.fired_before
    }

    /// Counts the timers before `time` as fired, for an operator that does at once what is due, and sets no timer for it.
    pub fn mark_fired(&mut self, time: i64) {
        self.fired_before = self.fired_before.max(time);
    }

    /// This attempt has taken the timers before this time, so one that is set there is dropped.
    pub fn taken_before(&self) -> i64 {
        self.tree.dropped_before
    }

    /// No timer is set for an earlier time than this. `None` if none is set.
    pub fn next_timer(&self) -> Option<i64> {
        self.store.first_time().into_iter().chain(self.first_time_in_files()).min()
    }
}

fn next_in_memory(maps: &mut impl Iterator<Item = (i64, ArenaMap)>) -> Option<Records> {
    let mut records = Records::default();
    while records.memory() < 8 * CHUNK_BYTES
        && let Some((time, map)) = maps.next()
    {
        map.entries().for_each(|entry| records.push(record(time, entry)));
    }
    (!records.is_empty()).then_some(records)
}
