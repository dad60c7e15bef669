//! A Flink job's way through a worker, in the cases that end before a JobManager starts.

use std::fs;

use serde_json::json;
use streamjob_api::{Reason, protocol::Ending};

use super::harness::Harness;
use crate::flink::OPTIONS_FILE;

async fn flink_job(check_only: bool) -> Harness {
    let mut harness = Harness::new(1, async |_, _| panic!("Flink is no pipeline")).await;
    harness.order.spec.pipeline = None;
    harness.order.spec.flink = Some(serde_json::from_value(json!({"image": "flink", "jar": "/job.jar"})).unwrap());
    harness.order.site.scratch_dir = harness.dir.path().into();
    harness.order.check_only = check_only;
    harness
}

#[tokio::test]
async fn a_check_passes_and_writes_nothing() {
    let mut harness = flink_job(true).await;
    harness.start().await;
    assert_eq!(harness.endings().await, [Ending::Checked]);
    assert_eq!(fs::read_dir(harness.dir.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn a_check_and_a_run_both_refuse_a_restore_of_a_missing_checkpoint() {
    for check_only in [true, false] {
        let mut harness = flink_job(check_only).await;
        harness.order.spec.restore = serde_json::from_value(json!({"token": "x", "from": "Checkpoint"})).unwrap();
        harness.start().await;
        let endings = harness.endings().await;
        assert!(matches!(&endings[..], [Ending::Failed(it)] if it.reason == Reason::InvalidSpec), "{endings:?}");
        assert!(!harness.dir.path().join(OPTIONS_FILE).exists());
    }
}
