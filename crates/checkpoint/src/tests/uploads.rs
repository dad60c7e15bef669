//! Files that go up in parts, and uploads that never finish.

use std::sync::atomic::{AtomicUsize, Ordering};

use streamjob_api::{Storage, protocol::Site};

use super::{faulty::Fault, *};
use crate::store::uploads::LARGEST_PUT;

/// Three parts, of which no two are alike.
fn large() -> Bytes {
    let mut bytes = vec![0; LARGEST_PUT as usize + 1];
    (0..3).for_each(|part| bytes[part << 23] = part as u8 + 1);
    bytes.into()
}

impl Running {
    async fn write_large(&self, serial: u64) -> Result<StateFile, Error> {
        self.log.write_state(Author { claim: self.start.claim, worker: 0, serial }, "large", large()).await
    }
}

impl Bucket {
    /// The uploads that the store holds, and those that are recorded.
    async fn unfinished(&self) -> (usize, usize) {
        let recorded = self.names("uploads/").await.len();
        (self.store.uploads.lock().unwrap().len(), recorded)
    }

    /// Has `write` fail in a part, without being able to clean up.
    async fn abandon<T>(&self, write: impl Future<Output = Result<T, Error>>) {
        self.store
            .rule(|request| (request.starts_with("part") || request.starts_with("abort")).then_some(Fault::Refuse));
        assert!(matches!(write.await, Err(Error::Outage(_))));
        self.store.rule(|_| None);
    }
}

#[tokio::test]
async fn an_upload_that_fails_at_any_step_leaves_nothing_and_can_be_repeated() {
    let bucket = Bucket::new();
    let running = bucket.claim(request("job", 1)).await.unwrap();
    for (step, fault) in [("put uploads/", Fault::LoseReply), ("part", Fault::Refuse), ("complete", Fault::Refuse)] {
        bucket.store.once(step, fault);
        assert!(matches!(running.write_large(0).await, Err(Error::Outage(_))), "{step}");
        assert_eq!((bucket.unfinished().await, bucket.names("state/").await.len()), ((0, 0), 0), "{step}");
    }
    bucket.abandon(running.write_large(0)).await;
    assert_eq!(bucket.unfinished().await, (1, 1));
    let file = running.write_large(0).await.unwrap();
    assert_eq!(bucket.unfinished().await, (0, 0));
    assert!(bucket.log.read_state(&file).await.unwrap() == large());
}

#[tokio::test]
async fn collection_aborts_the_uploads_of_earlier_attempts_and_no_others() {
    let bucket = Bucket::new();
    bucket.abandon(bucket.claim(request("job", 1)).await.unwrap().write_large(0)).await;
    let mut running = bucket.restarted().claim(request("job", 2)).await.unwrap();
    let (log, own) = (running.log.clone(), Author { claim: running.start.claim, worker: 0, serial: 0 });
    let later = async {
        bucket.abandon(bucket.restarted().log.write_state(Author { claim: 9, ..own }, "later", large())).await;
        assert_eq!(bucket.unfinished().await, (3, 3));
        running.save("a").await.unwrap();
        assert_eq!(bucket.unfinished().await, (2, 2));
    };
    bucket.store.overtake("complete", log.write_state(own, "own", large()), later).await.unwrap();
    assert!(bucket.names("uploads/").await[0].starts_with("uploads/state/0000000009-"));
}

#[tokio::test]
async fn without_permission_to_abort_collection_still_deletes() {
    let bucket = Bucket::new();
    let first = bucket.claim(request("job", 1)).await.unwrap();
    first.write("orphan", "").await.unwrap();
    bucket.abandon(first.write_large(0)).await;
    bucket.store.rule(|request| request.starts_with("abort").then_some(Fault::Refuse));
    let mut running = bucket.restarted().claim(request("job", 2)).await.unwrap();
    assert!(running.save("a").await.unwrap_err().to_string().contains("aborting the upload of state/"));
    assert_eq!((bucket.names("state/").await.len(), bucket.unfinished().await), (1, (1, 1)));
    running.save("b").await.unwrap();
}

#[tokio::test]
async fn a_damaged_record_is_dropped_and_its_content_never_sent_as_an_id() {
    let bucket = Bucket::with_history().await;
    bucket.put("uploads/state/0000000001-0-4-text.0123456789abcdef", "").await;
    bucket.store.rule(|request| request.starts_with("abort").then_some(Fault::Refuse));
    bucket.claim(request("job", 2)).await.unwrap().save("d").await.unwrap();
    assert_eq!(bucket.unfinished().await, (0, 0));
}

#[tokio::test]
async fn a_large_file_is_copied_in_parts_and_only_if_it_is_whole() {
    let (bucket, savepoint, new) = (Bucket::new(), Bucket::new(), Bucket::new());
    let mut running = bucket.claim(request("job", 1)).await.unwrap();
    let file = running.write_large(0).await.unwrap();
    running.commit(vec![file.clone()]).await.unwrap();

    bucket.put(&file.path, vec![0; file.bytes as usize]).await;
    failure(bucket.log.save(&savepoint.log, "s", at(0)).await, Reason::CheckpointDamaged);
    assert_eq!((savepoint.names("").await.len(), savepoint.unfinished().await), (0, (0, 0)));
    bucket.put(&file.path, large()).await;
    savepoint.abandon(bucket.log.save(&savepoint.log, "s", at(0))).await;
    bucket.log.save(&savepoint.restarted().log, "s", at(0)).await.unwrap();
    assert_eq!(savepoint.unfinished().await, (0, 0));

    bucket.delete("").await;
    let reports = Arc::new(AtomicUsize::new(0));
    let counter = reports.clone();
    let savepoint = Some(savepoint.log.with_progress(move || _ = counter.fetch_add(1, Ordering::SeqCst)));
    let restored = new.claim(Request { savepoint, ..restoring(1, "x", RestoreFrom::Savepoint, None) }).await.unwrap();
    assert!(new.log.read_state(&restored.start.checkpoint.unwrap().parts[0].files[0]).await.unwrap() == large());
    // One for each part.
    assert_eq!(reports.load(Ordering::SeqCst), 3);
}

#[tokio::test]
async fn in_a_folder_collection_removes_the_staging_files_of_earlier_attempts() {
    let dir = tempfile::tempdir().unwrap();
    let storage = Storage { url: url::Url::from_directory_path(dir.path()).unwrap().into(), ..Storage::default() };
    let bucket = Bucket { log: Log::open(&storage, &Site::default()).unwrap(), ..Bucket::new() };
    bucket.claim(request("job", 1)).await.unwrap();
    let mut running = bucket.claim(request("job", 2)).await.unwrap();
    let file = running.write_large(0).await.unwrap();
    let staged = ["0000000001-0-0-old#1", "0000000002-0-1-own#1", "0000000009-0-0-later#1", "notes#1"];
    let staged = staged.map(|name| dir.path().join("state").join(name));
    staged.iter().for_each(|path| std::fs::write(path, "").unwrap());
    running.commit(vec![file.clone()]).await.unwrap();
    assert_eq!(staged.map(|path| path.exists()), [false, true, true, true]);
    assert!(bucket.log.read_state(&file).await.unwrap() == large());
}
