//! Finds many keys in a table's files, on several threads so that the reads overlap.

use std::sync::Arc;

use futures::future::try_join_all;
use streamjob_api::Failure;
use tokio::runtime::Handle;

use crate::{
    file::Reader,
    key::{Key, Position},
    records::{Record, Records},
    run::Run,
    task::Task,
};

const THREADS: usize = 16;
/// While every file has a copy on the disk, fewer keys than this are not worth another thread.
const KEYS_PER_THREAD: usize = 64;

/// A value, which is empty if its key was removed, and when it was written.
pub type Found = Option<(Vec<u8>, u64)>;

/// What `runs`, which are oldest first, hold for each of `keys`.
pub async fn find(runs: Vec<Run>, keys: &[Key<'_>], runtime: &Handle) -> Result<Vec<Found>, Failure> {
    let mut order: Vec<_> = keys.iter().map(|key| key.position()).zip(0..).collect();
    order.sort_unstable();
    let mut sorted = Records::default();
    order.iter().for_each(|&(position, index)| {
        sorted.push_at(position, Record { key: keys[index], value: &[], written_at: 0 })
    });

    let is_cached = runs.iter().flat_map(|run| run.0.iter()).all(|slice| slice.file.stored.is_cached());
    let (runs, sorted) = (Arc::new(runs), Arc::new(sorted));
    if !is_cached && let [key] = keys {
        fetch_indexes(&runs, *key, runtime).await?;
    }
    let share = keys.len().div_ceil(THREADS).max(if is_cached { KEYS_PER_THREAD } else { 1 });
    let tasks = (0..keys.len()).step_by(share).map(|start| {
        let (runs, sorted) = (runs.clone(), sorted.clone());
        Task::spawn(runtime, move |_| {
            find_sorted(
                &runs,
                &(start..sorted.len().min(start + share)).map(|index| sorted.get(index)).collect::<Vec<_>>(),
            )
        })
    });
    let mut found = vec![None; keys.len()];
    let answers = try_join_all(tasks.collect::<Vec<_>>()).await?;
    answers.into_iter().flatten().zip(order).for_each(|(answer, (_, index))| found[index] = answer);
    Ok(found)
}

/// Fetches what all runs know of `key` at once. The lookup itself would wait for one after the other.
async fn fetch_indexes(runs: &[Run], key: Key<'_>, runtime: &Handle) -> Result<(), Failure> {
    let position = key.position();
    let files = runs.iter().flat_map(|run| run.covering(position).map(|number| run.0[number].file.clone()));
    let tasks = files.map(|file| {
        let key = key.bytes.to_vec();
        Task::spawn(runtime, move |_| file.reader().partition_of(position, &key).map(drop))
    });
    try_join_all(tasks.collect::<Vec<_>>()).await.map(drop)
}

fn find_sorted(runs: &[Run], keys: &[(Position, Record)]) -> Result<Vec<Found>, Failure> {
    let mut found = vec![None; keys.len()];
    for run in runs.iter().rev() {
        let mut open: Option<(usize, Reader)> = None;
        for (&(position, Record { key, .. }), found) in keys.iter().zip(&mut found).filter(|(_, found)| found.is_none())
        {
            for number in run.covering(position) {
                let slice = &run.0[number];
                open.take_if(|(open, _)| *open != number);
                let (_, reader) = open.get_or_insert_with(|| (number, slice.file.reader()));
                if let Some((value, written_at)) = reader.find(position, key)? {
                    let rearranged = slice.saved.rearranged(&value).map_err(|error| reader.undecodable(error))?;
                    *found = Some((rearranged.unwrap_or(value), slice.saved.written_at(written_at)));
                    break;
                }
            }
        }
    }
    Ok(found)
}
