//! Merges runs into one, so that a lookup meets few and replaced or expired values leave the store.
//!
//! Runs are merged by size tier. A value is then rewritten about three times on its way into the oldest run, and the
//! files take up to about twice the size of the state.

use streamjob_api::Failure;

use crate::{
    key::Position,
    merge::Merged,
    records::Record,
    run::{Run, RunWriter},
    task::Cancelled,
};

/// So many runs make a tier, if the newer ones together are `TIER_RATIO` times the oldest.
const TIER_RUNS: usize = 8;
const TIER_RATIO: u64 = 4;
/// With fewer runs, merging them all would double the writes of a table that changes whole at each checkpoint.
const FULL_RUNS: usize = 4;

/// Chooses runs from some number to the end, of `runs` that are oldest first. `from_oldest` says that the table has
/// no older ones, and `overdue` is the time of writing before which no value should be left. Without
/// `has_garbage` the runs hold few replaced values, so merging them all would free nothing.
pub fn choose(runs: &[&Run], from_oldest: bool, overdue: u64, has_garbage: bool) -> Option<usize> {
    let (oldest, newer) = runs.split_first()?;
    let newer_than = |number: usize, size: fn(&Run) -> u64| runs[number + 1..].iter().map(|run| size(run)).sum::<u64>();
    // Removals are small, so their number counts too.
    let has_doubled = newer_than(0, Run::bytes) >= oldest.bytes() || newer_than(0, Run::entries) >= oldest.entries();
    let mut files = runs.iter().flat_map(|run| run.saved());
    let has_expired = files.any(|file| file.oldest_write.is_some_and(|oldest| file.written_at(oldest) < overdue));
    if from_oldest && (has_expired || (has_garbage && has_doubled && newer.len() + 1 >= FULL_RUNS)) {
        return Some(0);
    }
    (0..(runs.len() + 1).saturating_sub(TIER_RUNS))
        .find(|&number| runs[number].bytes() * TIER_RATIO <= newer_than(number, Run::bytes))
}

/// Values written before `deadline` have expired. Unless the merge is `from_oldest`, they and removals
/// leave a removal behind, since an older run may still have their key.
pub fn merge(
    runs: Vec<Run>,
    mut writer: RunWriter,
    from_oldest: bool,
    deadline: u64,
    cancelled: &Cancelled,
) -> Result<Run, Failure> {
    let mut merged = Merged::new(runs.into_iter().map(|run| run.scan(Position::FIRST..=Position::LAST)));
    while merged.step(|position, record| {
        match (record.value.is_empty() || record.written_at < deadline, from_oldest) {
            (false, _) => writer.add(position, record),
            (true, false) => writer.add(position, Record { value: &[], written_at: 0, ..record }),
            (true, true) => Ok(()),
        }
    })? {
        cancelled.check()?;
    }
    writer.finish()
}
