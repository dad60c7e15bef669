//! Retention, and what collection may delete.

use streamjob_api::CheckpointSummary;

use super::{faulty::Fault, *};
use crate::retention::retain;

#[tokio::test]
async fn only_retained_checkpoints_and_what_is_not_ours_remain() {
    let bucket = Bucket::with_history().await;
    bucket.put("state/README", "not ours").await;
    let crashed = bucket.claim(request("job", 2)).await.unwrap();
    crashed.write("orphan", "never committed").await.unwrap();
    bucket.claim(request("job", 3)).await.unwrap().save("d").await.unwrap();
    let expected = [
        "log/0000000004",
        "log/0000000006",
        "log/0000000007",
        "marks/0000000007",
        "marks/create-only",
        "state/0000000001-0-4-text",
        "state/0000000006-0-7-text",
        "state/README",
    ];
    assert_eq!(bucket.names("").await, expected);
}

#[tokio::test]
async fn a_file_that_never_changes_outlives_retention_and_its_attempt() {
    let bucket = Bucket::new();
    let file = bucket.claim(request("job", 1)).await.unwrap().write("text", "old").await.unwrap();
    for attempt in 2..5 {
        let mut running = bucket.claim(request("job", attempt)).await.unwrap();
        for _ in 0..5 {
            running.commit(vec![file.clone()]).await.unwrap();
        }
    }
    assert_eq!(bucket.restored(request("job", 5)).await, Ok(Some("old".into())));
}

#[tokio::test]
async fn a_file_that_waits_for_its_checkpoint_is_not_collected() {
    let bucket = Bucket::new();
    let mut running = bucket.claim(request("job", 1)).await.unwrap();
    let early = running.write("early", "written long before").await.unwrap();
    for _ in 0..110 {
        running.save("other").await.unwrap();
    }
    running.commit(vec![early]).await.unwrap();
    assert_eq!(bucket.restored(request("job", 2)).await, Ok(Some("written long before".into())));
}

#[tokio::test]
async fn a_collection_that_wakes_late_spares_the_next_attempt() {
    let bucket = Bucket::with_history().await;
    let mut frozen = bucket.claim(request("job", 2)).await.unwrap();
    frozen.committer.commit(&frozen.checkpoint(Vec::new()), false).await.unwrap();
    let next = async { bucket.claim(request("job", 3)).await.unwrap().save("new").await.unwrap() };
    bucket.store.overtake("list ", frozen.committer.collect(at(0)), next).await.unwrap();
    assert_eq!(bucket.restored(request("job", 4)).await, Ok(Some("new".into())));
}

#[tokio::test]
async fn garbage_that_an_outage_left_goes_the_next_time() {
    let bucket = Bucket::new();
    let mut running = bucket.claim(request("job", 1)).await.unwrap();
    bucket.store.rule(|request| request.starts_with("delete").then_some(Fault::Refuse));
    for _ in 0..5 {
        assert!(matches!(running.save("a").await, Err(Error::Outage(_))));
    }
    bucket.store.rule(|_| None);
    running.save("b").await.unwrap();
    assert_eq!(bucket.names("state/").await, ["state/0000000001-0-6-text", "state/0000000001-0-7-text"]);
}

#[tokio::test]
async fn a_named_file_that_is_gone_is_noticed_until_it_is_replaced() {
    let bucket = Bucket::new();
    let mut running = bucket.claim(request("job", 1)).await.unwrap();
    let file = running.write("text", "a").await.unwrap();
    bucket.delete("state/").await;
    running.commit(vec![file.clone()]).await.unwrap();
    assert_eq!(running.committer.lost_file(), Some(&*file.path));
    running.save("b").await.unwrap();
    assert_eq!(running.committer.lost_file(), None);
}

#[test]
fn the_newest_three_and_one_an_hour_for_a_day_are_kept() {
    let mut kept = Vec::new();
    for id in 0..=6 * 48 {
        let time = at(id as i64 * 600);
        kept.push(CheckpointSummary { id, time, bytes: 0, duration: Duration::ZERO });
        retain(&mut kept, &Checkpointing::default(), time);
    }
    let expected: Vec<u64> = (25..48).map(|hour| hour * 6).chain(286..=288).collect();
    assert_eq!(kept.iter().map(|kept| kept.id).collect::<Vec<_>>(), expected);
}
