//! Restore tokens and savepoints.

use super::{faulty::Fault, *};
use crate::inspect;

#[tokio::test]
async fn a_token_acts_once_across_crashes_and_resources() {
    let bucket = Bucket::with_history().await;
    let before = bucket.claim(request("job", 2)).await.unwrap().start.lineage;
    let reset = |attempt| Request { last_checkpoint: Some(4), ..restoring(attempt, "reset", RestoreFrom::Empty, None) };
    let crashed = bucket.claim(reset(3)).await.unwrap();
    assert!(crashed.start.checkpoint.is_none() && crashed.start.lineage > before);
    let mut next = bucket.claim(reset(4)).await.unwrap();
    assert_eq!((&next.start.checkpoint, &next.start.lineage), (&None, &crashed.start.lineage));
    next.save("new").await.unwrap();
    let mut applied_again = Claimant::new(bucket.log.clone(), Request { uid: "again".into(), ..reset(1) });
    assert_eq!(bucket.claim_at(&mut applied_again, at(60)).await.unwrap().restored().await, Ok(Some("new".into())));
}

#[tokio::test]
async fn a_spent_token_does_not_turn_a_loss_into_an_empty_start() {
    let bucket = Bucket::new();
    let reset = |attempt| restoring(attempt, "reset", RestoreFrom::Empty, None);
    bucket.claim(reset(1)).await.unwrap().save("a").await.unwrap();
    bucket.delete("log/").await;
    failure(bucket.claim(reset(2)).await, Reason::CheckpointDamaged);
    bucket.delete("").await;
    failure(
        bucket.claim(Request { last_checkpoint: Some(2), restore_spent: true, ..reset(2) }).await,
        Reason::DataLost,
    );
}

#[tokio::test]
async fn the_stop_before_a_restore_does_not_push_its_checkpoint_out() {
    let bucket = Bucket::with_history().await;
    let mut running = bucket.claim(request("job", 2)).await.unwrap();
    running.committer.begin_stop();
    for text in ["d", "e"] {
        running.save(text).await.unwrap();
    }
    assert_eq!(bucket.restored(restoring(3, "x", RestoreFrom::Checkpoint, Some(3))).await, Ok(Some("b".into())));
}

#[tokio::test]
async fn a_restore_on_a_wiped_log_keeps_ids_growing() {
    let bucket = Bucket::new();
    let reset = |attempt| Request { last_checkpoint: Some(40), ..restoring(attempt, "x", RestoreFrom::Empty, None) };
    assert_eq!(bucket.claim(reset(2)).await.unwrap().committer.next_id(), 42);
    assert_eq!(bucket.restored(reset(3)).await, Ok(None));
}

#[tokio::test]
async fn allowed_data_loss_lasts_until_the_next_commit() {
    let bucket = Bucket::with_history().await;
    let mut lossy = restoring(2, "x", RestoreFrom::Checkpoint, None);
    lossy.restore.as_mut().unwrap().allow_data_loss = Some(true);
    bucket.claim(lossy).await.unwrap();
    let mut next = bucket.claim(request("job", 3)).await.unwrap();
    assert_eq!((next.restored().await, next.start.allow_data_loss), (Ok(Some("c".into())), true));
    next.save("d").await.unwrap();
    assert!(!bucket.claim(request("job", 4)).await.unwrap().start.allow_data_loss);
}

#[tokio::test]
async fn a_preview_or_an_impossible_restore_changes_nothing() {
    let bucket = Bucket::with_history().await;
    let before = bucket.names("").await;
    let back = Claimant::new(bucket.log.clone(), restoring(2, "x", RestoreFrom::Checkpoint, Some(3)));
    assert_eq!(back.preview(at(0)).await.unwrap().0.checkpoint.unwrap().id, 3);
    let collected = bucket.claim(restoring(2, "x", RestoreFrom::Checkpoint, Some(2))).await;
    assert!(failure(collected, Reason::InvalidSpec).contains("has no checkpoint 2 (retained: 4, 3)"));
    for savepoint in [None, Some(Bucket::new().log)] {
        let request = Request { savepoint, ..restoring(2, "x", RestoreFrom::Savepoint, None) };
        failure(bucket.claim(request).await, Reason::InvalidSpec);
    }
    assert_eq!(bucket.names("").await, before);
}

fn from_savepoint(attempt: u32, savepoint: &Bucket) -> Request {
    Request { savepoint: Some(savepoint.log.clone()), ..restoring(attempt, "x", RestoreFrom::Savepoint, None) }
}

#[tokio::test]
async fn a_savepoint_needs_nothing_of_its_job_and_a_restored_job_nothing_of_it() {
    let (old, savepoint, new) = (Bucket::with_history().await, Bucket::new(), Bucket::new());
    assert_eq!(old.log.save(&savepoint.log, "s", at(0)).await.unwrap().id, 4);
    old.claim(request("job", 2)).await.unwrap().save("later").await.unwrap();
    assert_eq!(old.log.save(&savepoint.log, "s", at(0)).await.unwrap().id, 4);
    assert_eq!(inspect(savepoint.store.clone()).await.unwrap().resumes_from, Some(4));
    old.delete("").await;

    // A copy that breaks off leaves files, which must not look like a log that lost its entries.
    new.store.once("put log/", Fault::Refuse);
    assert!(matches!(new.claim(from_savepoint(1, &savepoint)).await, Err(Error::Outage(_))));
    new.claim(from_savepoint(2, &savepoint)).await.unwrap();
    savepoint.delete("").await;
    let mut running = new.claim(from_savepoint(3, &savepoint)).await.unwrap();
    let files = running.start.checkpoint.clone().unwrap().parts.remove(0).files;
    for _ in 0..3 {
        running.commit(files.clone()).await.unwrap();
    }
    assert_eq!(new.names("imported/").await, [files[0].path.clone()]);
    assert_eq!(new.restored(request("job", 4)).await, Ok(Some("c".into())));
}

#[tokio::test]
async fn a_job_collects_nothing_while_a_savepoint_is_copied() {
    let (bucket, savepoint) = (Bucket::new(), Bucket::new());
    let mut live = bucket.claim(request("job", 1)).await.unwrap();
    live.save("a").await.unwrap();
    let commits = async {
        for text in ["b", "c", "d"] {
            live.save(text).await.unwrap();
        }
    };
    let saved = bucket.store.overtake("get state/", bucket.log.save(&savepoint.log, "s", at(0)), commits).await;
    assert_eq!(saved.unwrap().id, 2);
    live.save("e").await.unwrap();
    assert_eq!(bucket.names("state/").await.len(), 2);
}

#[tokio::test]
async fn a_damaged_savepoint_is_refused_and_leaves_the_job_as_it_was() {
    let (bucket, savepoint) = (Bucket::with_history().await, Bucket::new());
    bucket.log.save(&savepoint.log, "s", at(0)).await.unwrap();
    savepoint.put("state/0000000001-0-4-text", "x").await;
    let before = bucket.names("").await;
    failure(bucket.claim(from_savepoint(2, &savepoint)).await, Reason::CheckpointDamaged);
    assert_eq!(bucket.names("").await, before);
}
