//! Damage and loss never become an empty or an older start.

use super::*;
use crate::inspect;

const ENTRY: &str = "log/0000000004";
const FILE: &str = "state/0000000001-0-4-text";

#[tokio::test]
async fn each_kind_of_damage_names_the_object_and_a_restore_that_works() {
    type Harm = fn(Vec<u8>) -> Option<Vec<u8>>;
    let harms: [Harm; 4] = [
        |_| None,
        |_| Some(Vec::new()),
        |bytes| Some(bytes[..bytes.len() - 1].to_vec()),
        |bytes| Some([&bytes[..bytes.len() - 1], &[bytes[bytes.len() - 1] ^ 1]].concat()),
    ];
    for (object, harm) in [ENTRY, FILE].into_iter().flat_map(|object| harms.map(|harm| (object, harm))) {
        let bucket = Bucket::with_history().await;
        match harm(bucket.get(object).await) {
            Some(bytes) => bucket.put(object, bytes).await,
            None => bucket.delete(object).await,
        }
        for attempt in [2, 3] {
            let message = failure(bucket.restored(request("job", attempt)).await, Reason::CheckpointDamaged);
            assert!(message.starts_with(&format!("s3://bucket/job/{object} ")), "{message}");
            assert!(message.ends_with("from: Checkpoint, checkpoint: 3}."), "{message}");
        }
        let found = inspect(bucket.store.clone()).await.unwrap();
        assert!(found.damage.is_some_and(|damage| damage.starts_with(object)) && found.resumes_from.is_none());
        failure(bucket.claim(restoring(4, "newest", RestoreFrom::Checkpoint, None)).await, Reason::CheckpointDamaged);
        let mut back = bucket.claim(restoring(4, "back", RestoreFrom::Checkpoint, Some(3))).await.unwrap();
        assert_eq!(back.restored().await, Ok(Some("b".into())));
        back.save("d").await.unwrap();
        assert_eq!(bucket.restored(request("job", 5)).await, Ok(Some("d".into())));
    }
}

#[tokio::test]
async fn any_object_that_remains_shows_that_the_entries_are_missing() {
    for gone in [&["log/"][..], &["log/", "marks/"], &["log/", "state/"]] {
        let bucket = Bucket::with_history().await;
        for prefix in gone {
            bucket.delete(prefix).await;
        }
        let message = failure(bucket.claim(request("job", 2)).await, Reason::CheckpointDamaged);
        assert!(message.contains("is missing") && message.contains("from: Empty"), "{message}");
    }
}

#[tokio::test]
async fn a_wiped_bucket_is_data_lost_and_stays_untouched() {
    let bucket = Bucket::new();
    let message =
        failure(bucket.claim(Request { last_checkpoint: Some(4), ..request("job", 2) }).await, Reason::DataLost);
    assert!(message.contains("checkpoint 4") && message.contains("from: Empty"), "{message}");
    assert_eq!(bucket.names("").await, [""; 0]);
}

#[tokio::test]
async fn a_log_of_claims_alone_does_not_pass_for_the_checkpoint_that_status_saw() {
    let bucket = Bucket::new();
    for attempt in 1..5 {
        bucket.claim(request("job", attempt)).await.unwrap();
    }
    failure(bucket.claim(Request { last_checkpoint: Some(2), ..request("job", 5) }).await, Reason::DataLost);
}

#[tokio::test]
async fn a_bucket_wiped_under_a_running_attempt_stops_it() {
    let bucket = Bucket::new();
    let mut running = bucket.claim(request("job", 1)).await.unwrap();
    running.save("a").await.unwrap();
    bucket.delete("").await;
    assert!(failure(running.save("b").await, Reason::DataLost).contains("log/0000000002 vanished"));
}

#[tokio::test]
async fn damage_to_an_older_checkpoint_stops_nothing_and_shows_in_inspection() {
    let bucket = Bucket::with_history().await;
    bucket.put("log/0000000003", "junk").await;
    let found = inspect(bucket.store.clone()).await.unwrap();
    let verdicts: Vec<_> =
        found.checkpoints.iter().map(|found| (found.id, found.bytes, found.damage.is_some())).collect();
    assert_eq!((verdicts, found.resumes_from, found.damage), (vec![(3, 1, true), (4, 1, false)], Some(4), None));
    bucket.claim(request("job", 2)).await.unwrap().save("d").await.unwrap();
}

#[tokio::test]
async fn an_entry_under_another_number_is_damage() {
    let bucket = Bucket::with_history().await;
    bucket.put(ENTRY, bucket.get("log/0000000003").await).await;
    assert!(failure(bucket.claim(request("job", 2)).await, Reason::CheckpointDamaged).contains("holds entry 3"));
}
