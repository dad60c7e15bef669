//! Keys that expire.

use super::*;

const TTL: Option<Duration> = Some(Duration::from_secs(10));

#[tokio::test(flavor = "multi_thread")]
async fn a_key_expires_its_ttl_after_its_last_write_in_memory_in_files_and_after_a_restore() {
    for memory in [SMALL_MEMORY, LARGE] {
        let mut worker = Checkpoint::default().restore(0..SHARDS, memory, LARGE, TTL, 0);
        worker.fill(0..3000, 1, 1000).await;
        worker.fill(1..2, 1, 9000).await;
        let restored = worker.checkpoint().await.restore(0..SHARDS, memory, LARGE, TTL, 10_000);
        for mut worker in [worker, restored] {
            assert_eq!(worker.read(0..2, 11_000).await.unwrap(), [Some(1), Some(1)]);
            assert_eq!(worker.read(0..3, 11_001).await.unwrap(), [None, Some(1), None]);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn expired_keys_leave_the_store_of_an_idle_table() {
    for memory in [SMALL_MEMORY, LARGE] {
        let mut worker = Checkpoint::default().restore(0..SHARDS, memory, LARGE, TTL, 0);
        worker.fill(0..3000, 1, 1000).await;
        worker.fill(0..10, 2, 15_000).await;
        worker.checkpoint().await;
        assert!(worker.bucket.bytes() > 300_000);
        worker.until(22_000, |worker| worker.bucket.bytes() < 2000).await;
        assert_eq!(worker.checkpoint().await.contents().await.into_values().collect::<Vec<_>>(), [[2; 100]; 10]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_from_before_the_ttl_was_set_starts_its_lifetime_then_and_only_once() {
    let mut worker = Worker::empty(LARGE, 0);
    worker.fill(0..3000, 1, 1000).await;
    let mut worker = worker.checkpoint().await.restore(0..SHARDS, SMALL_MEMORY, 0, TTL, 50_000);
    let mut worker = worker.checkpoint().await.restore(0..SHARDS, SMALL_MEMORY, 0, TTL, 55_000);
    assert_eq!(worker.read(0..1, 60_000).await.unwrap(), [Some(1)]);
    assert_eq!(worker.read(0..2, 60_001).await.unwrap(), [None, None]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_expired_value_never_uncovers_an_older_one() {
    let mut worker = Checkpoint::default().restore(0..SHARDS, LARGE, 0, TTL, 0);
    worker.fill(0..3000, 1, 1000).await;
    for key in 0..8 {
        worker.checkpoint().await;
        worker.fill(key..key + 1, 2, 2000).await;
    }
    // Too small to be read whole. The eight small runs are merged, and the large one stays.
    let mut worker = worker.checkpoint().await.restore(0..SHARDS, SMALL_MEMORY, 0, TTL, 13_000);
    worker.until(13_000, |worker| worker.bucket.files.lock().len() == 2).await;
    assert_eq!(worker.checkpoint().await.alone(LARGE, 0).read(7..9, 0).await.unwrap(), [None, Some(1)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn keys_that_expire_between_checkpoints_are_freed_at_once() {
    let mut worker = Checkpoint::default().restore(0..SHARDS, LARGE, 0, Some(Duration::from_secs(1)), 0);
    for second in 1..100 {
        worker.fill(second * 50..second * 50 + 50, 0, u64::from(second) * 1000).await;
        worker.table.maintain(u64::from(second) * 1000).unwrap();
        assert!(worker.table.bytes() < 3 * 50 * 125, "after {second} s");
    }
}
