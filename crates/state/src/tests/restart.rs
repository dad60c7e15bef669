//! A worker's own folder serves the next attempt, and holds nothing else for long.

use std::{fs, path::Path};

use super::*;

const KEYS: u32 = 3000;

/// An attempt that starts from `checkpoint` in the folder of an earlier one.
fn attempt(checkpoint: Option<&Checkpoint>, folder: TempDir, disk: u64, prefix: &str) -> Worker {
    let bucket = Arc::new(Bucket::default());
    *bucket.files.lock() = checkpoint.map(|it| it.files.clone()).unwrap_or_default();
    let limits = Limits { memory: SMALL_MEMORY, disk, folder: folder.path().into(), is_own_folder: true };
    let storage = Storage::new(checkpoint.map(|_| bucket.clone() as Arc<dyn Remote>), limits, prefix.into());
    let saved = SavedTable::of_shards(checkpoint.iter().flat_map(|it| &it.parts), &(0..SHARDS));
    Worker { table: Table::open(&storage, 0..SHARDS, None, saved, 0), storage, bucket, folder }
}

/// Returns its folder once its background work has ended too.
async fn end(Worker { table, storage, folder, .. }: Worker) -> TempDir {
    let weak = Arc::downgrade(&storage);
    drop((table, storage));
    until(|| weak.strong_count() == 0).await;
    folder
}

/// Unlike [`Worker::until`], it starts no compaction, which would make more copies spare.
async fn until(holds: impl Fn() -> bool) {
    let waiting = async {
        while !holds() {
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(60), waiting).await.unwrap();
}

/// A checkpoint, and a folder that also holds what was written after it.
async fn first_attempt() -> (Checkpoint, TempDir) {
    let mut worker = attempt(Some(&Checkpoint::default()), tempfile::tempdir().unwrap(), LARGE, "../a/b");
    worker.fill(0..KEYS, 1, 0).await;
    let checkpoint = worker.checkpoint().await;
    worker.storage.note_commit();
    worker.fill((0..KEYS).chain(0..KEYS), 2, 0).await;
    (checkpoint, end(worker).await)
}

fn space_in(folder: &Path) -> u64 {
    let copies = fs::read_dir(folder.join("streamjob-state")).unwrap();
    copies.filter_map(|copy| copy.unwrap().metadata().ok()).map(|it| it.len().next_multiple_of(4096)).sum()
}

fn space_of(checkpoint: &Checkpoint) -> u64 {
    checkpoint.files.values().map(|(bytes, _)| bytes.len().next_multiple_of(4096) as u64).sum()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_next_attempt_reads_nothing_from_the_store_even_if_compaction_had_replaced_the_files() {
    let (checkpoint, folder) = first_attempt().await;
    let mut worker = attempt(Some(&checkpoint), folder, LARGE, "second");
    assert_eq!(worker.storage.disk_bytes(), space_of(&checkpoint));
    worker.table.maintain(0).unwrap();
    assert_eq!(worker.read(0..KEYS, 0).await.unwrap(), [Some(1); KEYS as usize]);
    assert_eq!(worker.bucket.bytes_read.load(Ordering::SeqCst), 0);
    assert_eq!(fs::read_dir(worker.folder.path()).unwrap().count(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn copies_that_no_checkpoint_names_go_after_a_commit() {
    let (checkpoint, folder) = first_attempt().await;
    fs::create_dir_all(folder.path().join("streamjob-state/stray/folder")).unwrap();
    let mut worker = attempt(Some(&checkpoint), folder, LARGE, "second");
    assert!(space_in(worker.folder.path()) > space_of(&checkpoint));
    worker.storage.note_commit();
    let is_tidy = |worker: &Worker| space_in(worker.folder.path()) == worker.storage.disk_bytes();
    until(|| is_tidy(&worker)).await;

    worker.fill((0..KEYS).chain(0..KEYS), 3, 0).await;
    worker.until(0, |worker| !worker.table.is_compacting()).await;
    assert!(!is_tidy(&worker));
    worker.storage.note_commit();
    worker.storage.note_commit();
    until(|| is_tidy(&worker)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_copy_that_was_cut_off_is_not_adopted_and_an_altered_one_gives_no_wrong_value() {
    let damages: [fn(&mut Vec<u8>); 2] =
        [|bytes| bytes.truncate(bytes.len() / 2), |bytes| bytes.iter_mut().step_by(100).for_each(|byte| *byte ^= 4)];
    for (damage, is_adopted) in damages.into_iter().zip([false, true]) {
        let (checkpoint, folder) = first_attempt().await;
        for copy in fs::read_dir(folder.path().join("streamjob-state")).unwrap().map(|it| it.unwrap().path()) {
            let mut bytes = fs::read(&copy).unwrap();
            damage(&mut bytes);
            fs::write(copy, bytes).unwrap();
        }
        let mut worker = attempt(Some(&checkpoint), folder, LARGE, "second");
        assert_eq!(worker.storage.disk_bytes() > 0, is_adopted);
        assert_eq!(worker.read(0..KEYS, 0).await.unwrap(), [Some(1); KEYS as usize]);
        worker.until(0, |worker| !worker.storage.is_prefetching() && !worker.table.is_compacting()).await;
        worker.storage.note_commit();
        worker.storage.note_commit();
        until(|| space_in(worker.folder.path()) == worker.storage.disk_bytes()).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_more_is_adopted_than_the_limit_allows() {
    let (checkpoint, folder) = first_attempt().await;
    let limit = space_of(&checkpoint) / 2;
    let mut worker = attempt(Some(&checkpoint), folder, limit, "second");
    assert!((limit / 2..=limit).contains(&worker.storage.disk_bytes()));
    assert_eq!(worker.read(0..KEYS, 0).await.unwrap(), [Some(1); KEYS as usize]);
}

#[tokio::test(flavor = "multi_thread")]
async fn without_checkpointing_a_folder_full_of_leftovers_makes_way_and_never_overflows() {
    let (_, folder) = first_attempt().await;
    let limit = space_in(folder.path());
    // It even has the same names for its files.
    let mut worker = attempt(None, folder, limit, "../a/b");
    assert_eq!(worker.storage.disk_bytes(), 0);
    worker.fill(0..KEYS, 3, 0).await;
    assert_eq!(worker.read(0..KEYS + 1, 0).await.unwrap()[KEYS as usize - 1..], [Some(3), None]);
    assert!(space_in(end(worker).await.path()) <= limit);

    let folder = first_attempt().await.1;
    let limit = space_in(folder.path());
    let mut worker = attempt(None, folder, limit, "second");
    worker.fill(0..KEYS, 3, 0).await;
    assert!(space_in(end(worker).await.path()) <= limit);
}
