//! One sink's waits are not another's.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use fastrand::Rng;
use serde_json::json;
use streamjob_batch::Batch;
use streamjob_worker::workload::{Barrier, Workload};

use super::job::{Job, in_time};

/// One worker copies three partitions to the sinks `slow` and `fast`, a row at a time.
async fn two_sinks() -> Job {
    let pipeline = json!({
        "sources": [{"name": "t", "schema": "n INT", "file": {"path": "t"}}],
        "sinks": [{"name": "slow", "stdout": {}}, {"name": "fast", "stdout": {}}],
        "onError": {"skipLimit": "Unlimited", "deadLetter": {"name": "dead", "stdout": {}}},
    });
    let mut job = Job::new(serde_json::from_value(pipeline).unwrap(), 100, &mut Rng::with_seed(1));
    job.memory.most_rows_in_chunk = 1;
    job.start(1).await;
    job
}

/// Commits a checkpoint that holds one row of each partition, and leaves it to be published.
async fn commit_three_rows(job: &mut Job) -> Barrier {
    job.memory.arrived.send_replace(1);
    in_time(job.memory.sinks["slow"].written.subscribe().wait_for(|rows| *rows == 3)).await.unwrap();
    let parts = job.snapshot().await;
    job.commit(parts)
}

#[tokio::test]
async fn a_sink_that_takes_nothing_holds_up_the_checkpoint_but_not_the_other_sink() {
    let mut job = two_sinks().await;
    let [slow, fast] = ["slow", "fast"].map(|name| job.memory.sinks[name].clone());
    let stuck = slow.writing.lock().await;
    job.memory.arrived.send_replace(100);
    // One more than the slow sink's queue holds.
    in_time(fast.written.subscribe().wait_for(|rows| *rows > 5)).await.unwrap();
    assert_eq!(*slow.written.borrow(), 0);

    drop(stuck);
    let parts = in_time(job.snapshot()).await;
    assert_eq!(parts[0].records.written, 2 * parts[0].records.read);
}

#[tokio::test]
async fn during_a_long_publish_rows_are_still_written_and_the_other_sink_publishes() {
    let mut job = two_sinks().await;
    let [slow, fast] = ["slow", "fast"].map(|name| job.memory.sinks[name].clone());
    let (barrier, stuck) = (commit_three_rows(&mut job).await, slow.publishing.lock().await);

    let meanwhile = async {
        fast.published.subscribe().wait_for(|batches| batches.len() == 3).await.unwrap();
        job.memory.arrived.send_replace(100);
        for sink in [&slow, &fast] {
            sink.written.subscribe().wait_for(|rows| *rows == 300).await.unwrap();
        }
        assert!(slow.published.borrow().is_empty());
        drop(stuck);
    };
    in_time(async { tokio::join!(job.workers[0].publish(barrier), meanwhile) }).await.0.unwrap();
    assert_eq!(slow.published.borrow().len(), 3);
}

#[tokio::test]
async fn while_one_sink_cannot_publish_the_other_takes_only_64_mib_for_the_next_checkpoint() {
    let mut job = two_sinks().await;
    let [slow, fast] = ["slow", "fast"].map(|name| job.memory.sinks[name].clone());
    let (barrier, stuck) = (commit_three_rows(&mut job).await, slow.publishing.lock().await);
    let text: ArrayRef = Arc::new(StringArray::from(vec!["x".repeat(1 << 20)]));
    let row = RecordBatch::try_from_iter([("text", text)]).unwrap();
    let mebibyte = Batch::new(row.schema(), row.columns().to_vec(), 1).unwrap();
    let queue = job.workers[0].sinks.queues[1].clone();

    // A paused clock moves only when no task can go on, so a timeout shows that the writer waits.
    tokio::time::pause();
    let meanwhile = async {
        fast.published.subscribe().wait_for(|batches| batches.len() == 3).await.unwrap();
        let mut writing = std::pin::pin!(async {
            for _ in 0..100 {
                queue.write(mebibyte.clone()).await;
            }
        });
        tokio::time::timeout(Duration::from_secs(1), &mut writing).await.expect_err("the writer took everything");
        assert_eq!(*fast.written.borrow(), 3 + 64);
        drop(stuck);
        writing.await;
        fast.written.subscribe().wait_for(|rows| *rows == 3 + 100).await.unwrap();
    };
    in_time(async { tokio::join!(job.workers[0].publish(barrier), meanwhile) }).await.0.unwrap();
}

#[tokio::test]
async fn rows_pass_a_barrier_that_one_sink_has_not_reached_and_their_dead_letters_wait_for_the_next_checkpoint() {
    let mut job = two_sinks().await;
    let [slow, fast, dead] = ["slow", "fast", "dead"].map(|name| job.memory.sinks[name].clone());
    [&slow, &fast].iter().for_each(|sink| sink.rejects.store(true, Ordering::Relaxed));
    let (stuck, arrived) = (slow.writing.lock().await, job.memory.arrived.clone());
    arrived.send_replace(1);
    in_time(fast.written.subscribe().wait_for(|rows| *rows == 3)).await.unwrap();

    let meanwhile = async {
        fast.has_staged.subscribe().wait_for(|has_staged| *has_staged).await.unwrap();
        arrived.send_replace(2);
        fast.written.subscribe().wait_for(|rows| *rows == 6).await.unwrap();
        drop(stuck);
    };
    let (mut parts, ()) = in_time(async { tokio::join!(job.snapshot(), meanwhile) }).await;
    for read in [3, 6] {
        let records = parts[0].records;
        assert_eq!((records.read, records.written, records.skipped_writing), (read, 0, 2 * read));
        let barrier = job.commit(parts);
        in_time(job.workers[0].publish(barrier)).await.unwrap();
        assert_eq!(dead.published.borrow().iter().map(|batch| batch.num_rows() as u64).sum::<u64>(), 2 * read);
        parts = in_time(job.snapshot()).await;
    }
}
