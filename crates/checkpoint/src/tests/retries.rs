//! Copies and searches that take longer than the time between two outages, or two checkpoints.

use std::sync::{
    Mutex,
    atomic::{AtomicI64, AtomicUsize, Ordering},
};

use super::{faulty::Fault, *};
use crate::{SavepointCopy, inspect};

const FILES: usize = 20;

impl Bucket {
    /// With a running job whose checkpoint 2 has many files.
    async fn with_many_files() -> (Self, Running, Vec<StateFile>) {
        let bucket = Self::new();
        let mut running = bucket.claim(request("job", 1)).await.unwrap();
        let mut files = Vec::new();
        for number in 0..FILES {
            files.push(running.write(&format!("{number:02}"), "good").await.unwrap());
        }
        running.commit(files.clone()).await.unwrap();
        (bucket, running, files)
    }

    /// Refuses every seventh request that starts with `prefix`, and counts those that it lets through.
    fn flaky(&self, prefix: &'static str) -> Arc<AtomicUsize> {
        let (passed, mut seen) = (Arc::<AtomicUsize>::default(), 0);
        let counter = passed.clone();
        self.store.rule(move |request| {
            seen += usize::from(request.starts_with(prefix));
            let refused = request.starts_with(prefix) && seen % 7 == 0;
            counter.fetch_add(usize::from(request.starts_with(prefix) && !refused), Ordering::SeqCst);
            refused.then_some(Fault::Refuse)
        });
        passed
    }

    fn copy_to(&self, savepoint: &Self) -> SavepointCopy {
        SavepointCopy::new(self.log.clone(), savepoint.log.clone(), "s", || at(0))
    }
}

async fn retried<T>(mut once: impl AsyncFnMut() -> Result<T, Error>) -> Result<T, Error> {
    for _ in 0..FILES {
        match once().await {
            Err(Error::Outage(_)) => {}
            outcome => return outcome,
        }
    }
    panic!("the tries make no progress")
}

#[tokio::test]
async fn a_savepoint_copies_each_file_once_through_outages_while_the_job_moves_on() {
    let ((bucket, mut running, _), savepoint) = (Bucket::with_many_files().await, Bucket::new());
    let (puts, mut copy) = (savepoint.flaky("put state/"), bucket.copy_to(&savepoint));
    let saved = retried(async || {
        let saved = copy.run().await;
        running.save("later").await.unwrap();
        saved
    });
    assert_eq!((saved.await.unwrap().id, puts.load(Ordering::SeqCst), copy.files_done()), (2, FILES, FILES));
    assert_eq!(inspect(savepoint.store.clone()).await.unwrap().resumes_from, Some(2));
    assert_eq!(bucket.names("log/pause").await, [""; 0]);
}

#[tokio::test]
async fn a_copy_that_takes_hours_keeps_collection_paused() {
    let ((bucket, mut running, _), savepoint) = (Bucket::with_many_files().await, Bucket::new());
    let time = Arc::new(AtomicI64::new(0));
    let clock = time.clone();
    let clock = move || at(clock.fetch_add(600, Ordering::SeqCst));
    let mut copy = SavepointCopy::new(bucket.log.clone(), savepoint.log.clone(), "s", clock);
    let commits = async {
        for _ in 0..3 {
            running.committer.commit(&running.checkpoint(Vec::new()), false).await.unwrap();
            running.committer.collect(at(time.load(Ordering::SeqCst))).await.unwrap();
        }
    };
    assert_eq!(bucket.store.overtake("get state/0000000001-0-2-19", copy.run(), commits).await.unwrap().id, 2);
    assert_eq!(bucket.names("log/pause").await, [""; 0]);
}

#[tokio::test]
async fn a_damaged_file_that_a_running_job_still_names_fails_the_savepoint_at_once() {
    let ((bucket, mut running, files), savepoint) = (Bucket::with_many_files().await, Bucket::new());
    bucket.put(&files[10].path, "evil").await;
    let puts = Arc::new(Mutex::new(Vec::new()));
    let seen = puts.clone();
    savepoint.store.rule(move |request| {
        seen.lock().unwrap().extend(request.strip_prefix("put ").map(String::from));
        None
    });
    let mut copy = bucket.copy_to(&savepoint);
    let saved = bucket.store.overtake("get state/", copy.run(), running.commit(files.clone())).await;
    assert!(failure(saved, Reason::CheckpointDamaged).contains(&files[10].path));
    assert_eq!(puts.lock().unwrap().iter().filter(|path| **path == files[1].path).count(), 1);
    assert_eq!(bucket.names("log/pause").await, [""; 0]);
}

#[tokio::test]
async fn a_savepoint_keeps_no_file_of_a_checkpoint_that_it_gave_up() {
    let ((bucket, mut running, files), savepoint) = (Bucket::with_many_files().await, Bucket::new());
    savepoint.put("state/README", "not ours").await;
    bucket.delete(&files[10].path).await;
    let mut copy = bucket.copy_to(&savepoint);
    let saved = bucket.store.overtake("get state/", copy.run(), running.save("new")).await;
    assert_eq!(saved.unwrap().id, 3);
    assert_eq!(savepoint.names("").await, ["log/0000000003", "state/0000000001-0-3-text", "state/README"]);
}

#[tokio::test]
async fn a_copier_that_was_overtaken_leaves_the_savepoint_whole() {
    let ((bucket, mut running, _), savepoint) = (Bucket::with_many_files().await, Bucket::new());
    let other = async {
        running.save("new").await.unwrap();
        bucket.log.save(&savepoint.log, "s", at(1)).await.unwrap();
    };
    let saved = bucket.store.overtake("get state/", bucket.log.save(&savepoint.log, "s", at(0)), other).await;
    assert_eq!(saved.unwrap().id, 3);
    assert_eq!(savepoint.names("").await, ["log/0000000003", "state/0000000001-0-3-text"]);
}

fn importing(new: &Bucket, savepoint: &Bucket) -> Claimant {
    let request = Request { savepoint: Some(savepoint.log.clone()), ..restoring(1, "x", RestoreFrom::Savepoint, None) };
    Claimant::new(new.log.clone(), request)
}

#[tokio::test]
async fn an_import_reads_each_file_once_through_outages() {
    let ((old, ..), savepoint, new) = (Bucket::with_many_files().await, Bucket::new(), Bucket::new());
    old.log.save(&savepoint.log, "s", at(0)).await.unwrap();
    let (reads, mut claimant) = (savepoint.flaky("get state/"), importing(&new, &savepoint));
    retried(async || claimant.claim(at(0)).await).await.unwrap();
    assert_eq!(reads.load(Ordering::SeqCst), FILES);
    assert_eq!(inspect(new.store.clone()).await.unwrap().resumes_from, Some(1));
}

#[tokio::test]
async fn an_altered_savepoint_passes_neither_a_preview_nor_a_claim() {
    let ((old, _, files), savepoint, new) = (Bucket::with_many_files().await, Bucket::new(), Bucket::new());
    old.log.save(&savepoint.log, "s", at(0)).await.unwrap();
    savepoint.put(&files[10].path, "evil").await;
    failure(importing(&new, &savepoint).preview(at(0)).await, Reason::CheckpointDamaged);
    failure(importing(&new, &savepoint).claim(at(0)).await, Reason::CheckpointDamaged);
    assert_eq!(new.names("log/").await, [""; 0]);
}

#[tokio::test]
async fn the_search_for_an_intact_checkpoint_ends_despite_outages_and_notices_later_damage() {
    for (later_damage, advice) in [(false, "checkpoint: 2}"), (true, "from: Empty")] {
        let (bucket, mut running, files) = Bucket::with_many_files().await;
        running.save("newest").await.unwrap();
        bucket.delete("state/0000000001-0-3-text").await;
        bucket.flaky("get state/0000000001-0-2-");
        assert!(matches!(bucket.claim(request("job", 2)).await, Err(Error::Outage(_))));
        if later_damage {
            bucket.put(&files[0].path, "evil").await;
        }
        let message = failure(retried(async || bucket.claim(request("job", 2)).await).await, Reason::CheckpointDamaged);
        assert!(message.contains(advice), "{message}");
    }
}

#[tokio::test]
async fn checkpoints_that_are_collected_during_the_search_are_not_taken_for_damaged() {
    let (bucket, mut running, files) = Bucket::with_many_files().await;
    bucket.put(&files[10].path, "evil").await;
    let commits = async {
        for text in ["a", "b"] {
            running.save(text).await.unwrap();
        }
    };
    let read = bucket.store.overtake("get state/0000000001-0-2-00", bucket.log.read_state(&files[10]), commits).await;
    let message = failure(read, Reason::CheckpointDamaged);
    assert!(message.ends_with("checkpoint: 4}."), "{message}");
}
