//! Finds a poison record, one that kills the function, over several attempts.
//!
//! A crash makes the positions of its call suspect. The next attempt sends suspects one at a time,
//! and a record that kills the function alone, twice, is poison. So it takes three crashes to blame
//! a record, and a function that dies for reasons of its own gets none blamed. What is known so far
//! passes from attempt to attempt in the failure's note, which holds 1 KiB.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use streamjob_api as api;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::record::Record;

pub const POISON_ERROR: &str = "it crashed or hung on this record in three attempts";

const SOLO_CRASHES: u8 = 2;
const MAX_RANGES: usize = 8;
const MAX_SOLO_RECORDS: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Clear,
    Suspect,
    Poison,
}

/// Oldest first.
#[derive(Default, Serialize, Deserialize)]
struct Crashes {
    /// A place, and its first and last suspect number.
    ranges: Vec<(u64, i64, i64)>,
    /// A record, and how often it killed the function alone.
    #[serde(rename = "struck")]
    solo: Vec<(u64, u8)>,
}

pub struct PoisonRecords {
    /// Stands for the step and its spec, so that an edit of the function clears every record.
    function: u64,
    crashes: Crashes,
}

/// Short enough for a note, and exact in any JSON reader.
fn digest(bytes: &[u8], seed: u64) -> u64 {
    xxh3_64_with_seed(bytes, seed) >> 16
}

impl PoisonRecords {
    pub fn new(step: &str, spec: &api::Function, note: Option<&serde_json::Value>) -> Self {
        let function = digest(format!("{step}{}", api::compact(spec)).as_bytes(), 0);
        Self { function, crashes: note.and_then(|note| Crashes::deserialize(note).ok()).unwrap_or_default() }
    }

    pub fn note(&self) -> Option<serde_json::Value> {
        (!self.crashes.ranges.is_empty()).then(|| serde_json::json!(self.crashes))
    }

    fn place(&self, record: &Record) -> u64 {
        digest(record.position.place.as_bytes(), self.function)
    }

    fn identity(&self, record: &Record) -> u64 {
        // Many keys may have a timer at one time.
        let bytes = if record.timer.is_some() { &record.key } else { &record.json };
        digest(bytes, self.place(record) ^ record.position.number.cast_unsigned())
    }

    pub fn standing(&self, record: &Record) -> Standing {
        let Crashes { ranges, solo } = &self.crashes;
        if ranges.is_empty() {
            return Standing::Clear;
        }
        let (places, identity) = ([self.place(record), self.function], self.identity(record));
        let covers = |(place, first, last): &(u64, i64, i64)| {
            places.contains(place) && (first..=last).contains(&&record.position.number)
        };
        match solo.iter().find(|(solo, _)| *solo == identity) {
            Some((_, SOLO_CRASHES..)) => Standing::Poison,
            Some(_) => Standing::Suspect,
            None if ranges.iter().any(covers) => Standing::Suspect,
            None => Standing::Clear,
        }
    }

    /// Notes that the function died with `records` in hand.
    pub fn note_crash(&mut self, records: &[&Record]) {
        if let [record] = records
            && self.standing(record) != Standing::Clear
        {
            let (identity, solo) = (self.identity(record), &mut self.crashes.solo);
            let earlier = solo.extract_if(.., |(solo, _)| *solo == identity).next().map_or(0, |(_, count)| count);
            solo.push((identity, earlier.saturating_add(1)));
            solo.drain(..solo.len().saturating_sub(MAX_SOLO_RECORDS));
            return;
        }
        let mut ranges = self.ranges(records, |record| self.place(record));
        if ranges.len() > MAX_RANGES {
            // The function's own digest stands for every place.
            ranges = self.ranges(records, |_| self.function);
        }
        let all = &mut self.crashes.ranges;
        all.extend(ranges.into_iter().map(|(place, (first, last))| (place, first, last)));
        all.drain(..all.len().saturating_sub(MAX_RANGES));
    }

    fn ranges(&self, records: &[&Record], place: impl Fn(&Record) -> u64) -> BTreeMap<u64, (i64, i64)> {
        let mut ranges = BTreeMap::new();
        for record in records {
            let number = record.position.number;
            let (first, last) = ranges.entry(place(record)).or_insert((number, number));
            (*first, *last) = (number.min(*first), number.max(*last));
        }
        ranges
    }
}

#[cfg(test)]
mod tests {
    use streamjob_batch::Position;

    use super::{Standing::*, *};

    fn record(place: &str, number: i64) -> Record<'_> {
        Record {
            key: Vec::new(),
            key_json: Vec::new(),
            json: b"{}".into(),
            position: Position { place, number },
            timer: None,
        }
    }

    fn after_crash(mut before: PoisonRecords, records: &[&Record]) -> PoisonRecords {
        before.note_crash(records);
        let note = before.note().unwrap();
        assert!(note.to_string().len() <= 1024, "{note}");
        PoisonRecords::new("f", &api::Function::default(), Some(&note))
    }

    #[test]
    fn a_record_is_poison_after_three_crashes_until_the_function_is_edited() {
        let records = [record("a", 1), record("a", 2), record("a", 4), record("b", 2)];
        let standings = |poison: &PoisonRecords| records.each_ref().map(|record| poison.standing(record));
        let first = after_crash(PoisonRecords::new("f", &api::Function::default(), None), &[&records[0], &records[1]]);
        assert_eq!(standings(&first), [Suspect, Suspect, Clear, Clear]);
        let second = after_crash(first, &[&records[1]]);
        assert_eq!(standings(&second), [Suspect, Suspect, Clear, Clear]);
        let third = after_crash(second, &[&records[1]]);
        assert_eq!(standings(&third), [Suspect, Poison, Clear, Clear]);
        let edited = api::Function { image: Some("mended".into()), ..Default::default() };
        assert_eq!(standings(&PoisonRecords::new("f", &edited, third.note().as_ref())), [Clear; 4]);
    }

    #[test]
    fn many_places_and_many_crashes_still_fit_a_note() {
        let places: Vec<_> = (0..100).map(|partition| format!("topic partition {partition} offset")).collect();
        let records: Vec<_> = places.iter().map(|place| record(place, i64::MAX)).collect();
        let mut poison = PoisonRecords::new("f", &api::Function::default(), None);
        for _ in 0..10 {
            poison = after_crash(poison, &records.iter().collect::<Vec<_>>());
        }
        for record in &records {
            assert_eq!(poison.standing(record), Suspect);
            poison = after_crash(poison, &[record]);
        }
    }
}
