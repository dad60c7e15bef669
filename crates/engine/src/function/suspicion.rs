//! Finds the one record that kills a function, over several attempts.
//!
//! A crash makes the positions of its call suspect. The next attempt sends suspects one at a time,
//! and a record that kills the function alone, twice, is guilty. So it takes three crashes to blame
//! a record, and a function that dies for reasons of its own gets none blamed. The evidence travels
//! in the failure's note, which holds 1 KiB.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use streamjob_api as api;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Record;

pub const CHARGE: &str = "it crashed or hung on this record in three attempts";

const STRIKES: u8 = 2;
const MAX_RANGES: usize = 8;
const MAX_STRUCK: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Clear,
    Suspect,
    Guilty,
}

/// Oldest first.
#[derive(Default, Serialize, Deserialize)]
struct Evidence {
    /// A place, and its first and last suspect number.
    ranges: Vec<(u64, i64, i64)>,
    /// A record, and how often it killed the function alone.
    struck: Vec<(u64, u8)>,
}

pub struct Suspicion {
    /// Stands for the step and its spec, so that an edit of the function clears every record.
    function: u64,
    evidence: Evidence,
}

/// Short enough for a note, and exact in any JSON reader.
fn digest(bytes: &[u8], seed: u64) -> u64 {
    xxh3_64_with_seed(bytes, seed) >> 16
}

impl Suspicion {
    pub fn new(step: &str, spec: &api::Function, note: Option<&serde_json::Value>) -> Self {
        let function = digest(format!("{step}{}", api::compact(spec)).as_bytes(), 0);
        Self { function, evidence: note.and_then(|note| Evidence::deserialize(note).ok()).unwrap_or_default() }
    }

    pub fn note(&self) -> Option<serde_json::Value> {
        (!self.evidence.ranges.is_empty()).then(|| serde_json::json!(self.evidence))
    }

    fn place(&self, record: &Record) -> u64 {
        digest(record.position.place.as_bytes(), self.function)
    }

    fn identity(&self, record: &Record) -> u64 {
        digest(record.json, self.place(record) ^ record.position.number.cast_unsigned())
    }

    pub fn verdict(&self, record: &Record) -> Verdict {
        let Evidence { ranges, struck } = &self.evidence;
        if ranges.is_empty() {
            return Verdict::Clear;
        }
        let (places, identity) = ([self.place(record), self.function], self.identity(record));
        let covers = |(place, first, last): &(u64, i64, i64)| {
            places.contains(place) && (first..=last).contains(&&record.position.number)
        };
        match struck.iter().find(|(struck, _)| *struck == identity) {
            Some((_, STRIKES..)) => Verdict::Guilty,
            Some(_) => Verdict::Suspect,
            None if ranges.iter().any(covers) => Verdict::Suspect,
            None => Verdict::Clear,
        }
    }

    /// Notes that the function died with `records` in hand.
    pub fn accuse(&mut self, records: &[&Record]) {
        if let [record] = records
            && self.verdict(record) != Verdict::Clear
        {
            let (identity, struck) = (self.identity(record), &mut self.evidence.struck);
            let earlier = struck.extract_if(.., |(struck, _)| *struck == identity).next().map_or(0, |(_, count)| count);
            struck.push((identity, earlier.saturating_add(1)));
            struck.drain(..struck.len().saturating_sub(MAX_STRUCK));
            return;
        }
        let mut ranges = self.ranges(records, |record| self.place(record));
        if ranges.len() > MAX_RANGES {
            // The function's own digest stands for every place.
            ranges = self.ranges(records, |_| self.function);
        }
        let all = &mut self.evidence.ranges;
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
    use super::{Verdict::*, *};
    use crate::rows::Position;

    fn record(place: &str, number: i64) -> Record<'_> {
        Record { key: b"", key_json: b"", json: b"{}", position: Position { place, number } }
    }

    fn after_crash(mut before: Suspicion, records: &[&Record]) -> Suspicion {
        before.accuse(records);
        let note = before.note().unwrap();
        assert!(note.to_string().len() <= 1024, "{note}");
        Suspicion::new("f", &api::Function::default(), Some(&note))
    }

    #[test]
    fn a_record_is_guilty_after_three_crashes_until_the_function_is_edited() {
        let records = [record("a", 1), record("a", 2), record("a", 4), record("b", 2)];
        let verdicts = |suspicion: &Suspicion| records.each_ref().map(|record| suspicion.verdict(record));
        let first = after_crash(Suspicion::new("f", &api::Function::default(), None), &[&records[0], &records[1]]);
        assert_eq!(verdicts(&first), [Suspect, Suspect, Clear, Clear]);
        let second = after_crash(first, &[&records[1]]);
        assert_eq!(verdicts(&second), [Suspect, Suspect, Clear, Clear]);
        let third = after_crash(second, &[&records[1]]);
        assert_eq!(verdicts(&third), [Suspect, Guilty, Clear, Clear]);
        let edited = api::Function { image: Some("mended".into()), ..Default::default() };
        assert_eq!(verdicts(&Suspicion::new("f", &edited, third.note().as_ref())), [Clear; 4]);
    }

    #[test]
    fn many_places_and_many_crashes_still_fit_a_note() {
        let places: Vec<_> = (0..100).map(|partition| format!("topic partition {partition} offset")).collect();
        let records: Vec<_> = places.iter().map(|place| record(place, i64::MAX)).collect();
        let mut suspicion = Suspicion::new("f", &api::Function::default(), None);
        for _ in 0..10 {
            suspicion = after_crash(suspicion, &records.iter().collect::<Vec<_>>());
        }
        for record in &records {
            assert_eq!(suspicion.verdict(record), Suspect);
            suspicion = after_crash(suspicion, &[record]);
        }
    }
}
