//! Only one attempt can commit.

use std::sync::atomic::Ordering;

use super::{faulty::Fault, *};

#[tokio::test]
async fn a_claim_resumes_the_newest_commit_and_fences_the_attempt_before() {
    let bucket = Bucket::new();
    let mut first = bucket.claim(request("job", 1)).await.unwrap();
    assert_eq!(first.restored().await, Ok(None));
    first.save("a").await.unwrap();
    let second = bucket.claim(request("job", 2)).await.unwrap();
    assert_eq!(second.restored().await, Ok(Some("a".into())));
    assert_eq!(second.start.lineage, first.start.lineage);
    assert!(failure(first.save("b").await, Reason::Fenced).starts_with("attempt 2 of this job has taken over"));
    assert_eq!(bucket.restored(request("job", 3)).await, Ok(Some("a".into())));
}

#[tokio::test]
async fn an_attempt_that_wakes_after_its_number_was_collected_commits_nothing() {
    let bucket = Bucket::new();
    let mut frozen = bucket.claim(request("job", 1)).await.unwrap();
    bucket.claim(request("job", 2)).await.unwrap();
    bucket.claim(request("job", 3)).await.unwrap().save("new").await.unwrap();
    assert!(!bucket.names("log/").await.contains(&"log/0000000002".into()));
    failure(frozen.save("stale").await, Reason::Fenced);
    assert!(bucket.names("log/").await.contains(&"log/0000000002".into()));
    failure(bucket.claim(restoring(4, "x", RestoreFrom::Checkpoint, Some(2))).await, Reason::InvalidSpec);
    assert_eq!(bucket.restored(request("job", 4)).await, Ok(Some("new".into())));
}

#[tokio::test]
async fn a_claim_that_lands_on_a_collected_number_claims_again() {
    let bucket = Bucket::new();
    let mut live = bucket.claim(request("job", 1)).await.unwrap();
    let commits = async {
        for text in ["a", "b", "c", "d"] {
            live.save(text).await.unwrap();
        }
    };
    assert_eq!(
        bucket.store.overtake("put log/", bucket.restored(request("job", 2)), commits).await,
        Ok(Some("d".into()))
    );
    failure(live.save("e").await, Reason::Fenced);
}

#[tokio::test]
async fn an_entry_collected_while_a_claim_reads_it_is_no_damage() {
    let bucket = Bucket::new();
    let mut live = bucket.claim(request("job", 1)).await.unwrap();
    live.save("a").await.unwrap();
    let commits = async {
        for text in ["b", "c", "d"] {
            live.save(text).await.unwrap();
        }
    };
    assert_eq!(
        bucket.store.overtake("get log/", bucket.restored(request("job", 2)), commits).await,
        Ok(Some("d".into()))
    );
}

#[tokio::test]
async fn a_lower_attempt_may_not_claim() {
    let bucket = Bucket::new();
    let mut second = bucket.claim(request("job", 2)).await.unwrap();
    failure(bucket.claim(request("job", 1)).await, Reason::Fenced);
    second.save("a").await.unwrap();
}

#[tokio::test]
async fn a_commit_whose_reply_was_lost_is_recognised_as_our_own() {
    let bucket = Bucket::new();
    let mut first = bucket.claim(request("job", 1)).await.unwrap();
    bucket.store.once("put log/", Fault::LoseReply);
    assert_eq!(first.save("a").await, Err(Error::Outage("s3://bucket/job: no answer".into())));
    first.save("a").await.unwrap();
    assert_eq!(bucket.names("log/").await, ["log/0000000001", "log/0000000002"]);
}

#[tokio::test]
async fn another_resource_waits_until_the_log_is_quiet_and_then_supersedes_the_first() {
    let bucket = Bucket::with_history().await;
    let mut claimant = Claimant::new(bucket.log.clone(), request("again", 1));
    assert!(matches!(bucket.claim_at(&mut claimant, at(29)).await, Err(Error::InUse(why)) if why.contains("UID job")));
    let again = bucket.claim_at(&mut claimant, at(30)).await.unwrap();
    assert_eq!(again.restored().await, Ok(Some("c".into())));
    let mut superseded = Claimant::new(bucket.log.clone(), request("job", 9));
    assert!(failure(bucket.claim_at(&mut superseded, at(999)).await, Reason::Fenced).contains("UID again"));
}

#[tokio::test]
async fn a_writer_whose_clock_is_ahead_blocks_for_three_intervals_only() {
    let bucket = Bucket::with_history().await;
    let mut claimant = Claimant::new(bucket.log.clone(), request("again", 1));
    assert!(matches!(bucket.claim_at(&mut claimant, at(-5000)).await, Err(Error::InUse(_))));
    bucket.claim_at(&mut claimant, at(-4970)).await.unwrap();
}

#[tokio::test]
async fn another_resource_takes_over_at_once_after_a_clean_stop() {
    let bucket = Bucket::new();
    let mut first = bucket.claim(request("job", 1)).await.unwrap();
    let last = first.checkpoint(vec![first.write("text", "a").await.unwrap()]);
    first.committer.commit(&last, true).await.unwrap();
    assert_eq!(bucket.restored(request("again", 1)).await, Ok(Some("a".into())));
}

#[tokio::test]
async fn a_store_that_ignores_create_only_is_refused() {
    let bucket = Bucket::new();
    bucket.store.overwrites.store(true, Ordering::SeqCst);
    assert!(failure(bucket.claim(request("job", 1)).await, Reason::InvalidSpec).contains("If-None-Match"));
    assert_eq!(bucket.names("log/").await, [""; 0]);
}

/// Attempts crash, wake and overlap at random over a store that fails one request in eight.
#[tokio::test]
async fn under_random_faults_every_acknowledged_commit_is_in_the_restored_state() {
    for seed in 0..60 {
        let (bucket, mut random) = (Bucket::new(), fastrand::Rng::with_seed(seed));
        let mut faults = random.fork();
        bucket.store.rule(move |_| [Fault::Refuse, Fault::LoseReply].get(faults.usize(..16)).cloned());
        // The state lists the commits that led to it.
        let (mut attempts, mut acknowledged) = (Vec::<(Running, String)>::new(), String::new());
        for step in 1..60 {
            if attempts.is_empty() || random.u8(..4) == 0 {
                match bucket.claim(request("job", step)).await {
                    Ok(running) => match running.restored().await {
                        Ok(state) => attempts.push((running, state.unwrap_or_default())),
                        Err(error) => assert!(matches!(error, Error::Outage(_)), "seed {seed}: {error}"),
                    },
                    Err(error) => assert!(matches!(error, Error::Outage(_)), "seed {seed}: {error}"),
                }
                continue;
            }
            let chosen = random.usize(..attempts.len());
            let (running, state) = &mut attempts[chosen];
            let next = format!("{state}{}.{} ", running.start.claim, running.committer.next_id());
            let Ok(file) = running.write("text", &next).await else { continue };
            match running.committer.commit(&running.checkpoint(vec![file]), false).await {
                Ok(()) => {
                    assert!(next.starts_with(&acknowledged), "seed {seed}: {next} forgets {acknowledged}");
                    (*state, acknowledged) = (next.clone(), next);
                    running.committer.collect(at(0)).await.ok();
                }
                Err(Error::Outage(_)) => {}
                fenced => {
                    failure(fenced, Reason::Fenced);
                    attempts.remove(chosen);
                }
            }
        }
        bucket.store.rule(|_| None);
        let state = bucket.restored(request("job", 99)).await.unwrap().unwrap_or_default();
        assert!(!acknowledged.is_empty() && state.starts_with(&acknowledged), "seed {seed}: {state}");
    }
}
