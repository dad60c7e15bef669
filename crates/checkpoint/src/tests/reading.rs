//! A claim reads no state file, and a workload reads them in ranges, at any time.

use std::sync::Mutex;

use super::{faulty::Fault, *};
use crate::StateReader;

const FILE: &str = "state/0000000001-0-4-text";

impl Bucket {
    /// The requests from now on.
    fn record(&self) -> Arc<Mutex<Vec<String>>> {
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let seen = requests.clone();
        self.store.rule(move |request| {
            seen.lock().unwrap().push(request.into());
            None
        });
        requests
    }
}

#[tokio::test]
async fn a_missing_or_wrong_sized_file_is_found_before_the_claim_is_written() {
    for content in [None, Some(""), Some("longer")] {
        let bucket = Bucket::with_history().await;
        match content {
            Some(content) => bucket.put(FILE, content).await,
            None => bucket.delete(FILE).await,
        }
        let before = bucket.names("").await;
        failure(Claimant::new(bucket.log.clone(), request("job", 2)).preview(at(0)).await, Reason::CheckpointDamaged);
        let message = failure(bucket.claim(request("job", 2)).await, Reason::CheckpointDamaged);
        assert!(message.contains(FILE) && message.ends_with("checkpoint: 3}."), "{message}");
        assert_eq!(bucket.names("").await, before);
    }
}

#[tokio::test]
async fn a_file_that_is_committed_after_the_listing_is_not_taken_for_missing() {
    let bucket = Bucket::new();
    let mut old = bucket.claim(request("job", 1)).await.unwrap();
    old.save("a").await.unwrap();
    let restored = bucket.store.overtake("list log", bucket.restored(request("job", 2)), old.save("b")).await;
    assert_eq!(restored, Ok(Some("b".into())));
}

#[tokio::test]
async fn a_claim_asks_for_no_state_file() {
    let bucket = Bucket::with_history().await;
    let requests = bucket.record();
    bucket.claim(request("job", 2)).await.unwrap();
    let expected = [
        "list ",
        // These three at once.
        "list log",
        "get log/0000000004",
        "put marks/create-only",
        "put log/0000000005",
        // These two at once.
        "list log",
        "put marks/0000000005",
    ];
    assert_eq!(*requests.lock().unwrap(), expected);
}

#[tokio::test]
async fn a_range_of_a_file_that_is_cut_short_or_missing_is_damage_wherever_it_lies() {
    let bucket = Bucket::new();
    let file = bucket.claim(request("job", 1)).await.unwrap().write("text", "0123456789").await.unwrap();
    let read = |range| bucket.log.read_state_range(&file, range);
    assert_eq!((read(2..5).await, read(10..10).await), (Ok("234".into()), Ok("".into())));
    failure(read(9..11).await, Reason::CheckpointDamaged);
    bucket.store.once("get state/", Fault::Refuse);
    assert!(matches!(read(2..5).await, Err(Error::Outage(_))));
    bucket.put(&file.path, "01234").await;
    for range in [0..2, 3..8, 7..9] {
        assert!(failure(read(range).await, Reason::CheckpointDamaged).contains("has 5 bytes instead of 10"));
    }
    bucket.delete(&file.path).await;
    assert!(failure(read(0..2).await, Reason::CheckpointDamaged).contains("is missing"));
}

#[tokio::test]
async fn a_file_that_a_later_attempt_collected_means_fenced() {
    let bucket = Bucket::new();
    let old = bucket.claim(request("job", 1)).await.unwrap();
    let file = old.write("text", "never named").await.unwrap();
    bucket.claim(request("job", 2)).await.unwrap().save("a").await.unwrap();
    let reader = StateReader::new(bucket.log.clone(), "job", Some(old.start.claim));
    failure(reader.read(&file).await, Reason::Fenced);
    failure(reader.read_range(&file, 0..1).await, Reason::Fenced);
}

#[tokio::test]
async fn many_failed_reads_look_for_an_intact_checkpoint_once() {
    let bucket = Bucket::with_history().await;
    let start = bucket.claim(request("job", 2)).await.unwrap().start;
    let reader = StateReader::new(bucket.log.clone(), "job", Some(start.claim));
    let file = &start.checkpoint.unwrap().parts[0].files[0];
    bucket.delete(FILE).await;
    let requests = bucket.record();
    for read in futures::future::join_all((0..5).map(|_| reader.read_range(file, 0..1))).await {
        assert!(failure(read, Reason::CheckpointDamaged).ends_with("checkpoint: 3}."));
    }
    assert_eq!(requests.lock().unwrap().iter().filter(|it| *it == "get state/0000000001-0-3-text").count(), 1);
}

#[tokio::test]
async fn only_a_file_of_the_own_claim_is_discarded() {
    let bucket = Bucket::with_history().await;
    let running = bucket.claim(request("job", 2)).await.unwrap();
    let before = bucket.names("").await;
    let own = running.write("own", "").await.unwrap();
    for file in [&own, &running.start.checkpoint.as_ref().unwrap().parts[0].files[0]] {
        bucket.log.discard_state(running.start.claim, file).await.unwrap();
    }
    assert_eq!(bucket.names("").await, before);
}
