//! Whole jobs that are stopped in the middle of a publish to Kafka.

use nix::sys::signal::{Signal, kill};
use serde_json::{Value, json};

use super::{exactly_once, send, sorted, spec};
use crate::support::{
    kafka::{Api, Fault, Kafka},
    run::Project,
    wait,
};

/// No transaction times out within a test, so one that was left open must be aborted by its successor.
fn copying(from: &Kafka, to: &Kafka, parallelism: u32, storage: &Project) -> String {
    let mut source = spec(from, json!({}));
    let mut sink = exactly_once(to, json!({"properties": {"transaction.timeout.ms": "600000"}}));
    (source["name"], source["schema"], sink["name"]) = (json!("in"), json!("id INT"), json!("out"));
    let storage = json!({"url": format!("file://{}", storage.path("store").display())});
    let checkpointing = json!({"interval": "200ms", "storage": storage});
    let pipeline: Value = json!({"sources": [source], "sinks": [sink]});
    json!({"parallelism": parallelism, "checkpointing": checkpointing, "pipeline": pipeline}).to_string()
}

#[track_caller]
fn until_all_rows(kafka: &Kafka, count: u64) {
    let enough = || Some(sorted(&kafka.rows())).filter(|ids| ids.len() as u64 >= count);
    assert_eq!(wait::until("the rows", wait::PATIENCE, enough), Vec::from_iter(0..count));
}

#[test]
fn a_rescale_with_output_staged_and_a_transaction_open_publishes_each_row_once() {
    let Some(to) = Kafka::behind_proxy("127.0.0.1", 2) else { return };
    let (from, project) = (to.sibling("-in", 3).created(&[]), Project::new(""));
    // Each run is killed while its last worker commits.
    for (parallelism, sent) in [(3, 0), (1, 30), (2, 60)] {
        project.set_spec(&copying(&from, &to, parallelism, &project));
        let mut run = project.start(&["--use-storage"]);
        run.until("the job to run", |status| status["phase"] == "Running");
        until_all_rows(&to, sent);
        to.proxy().inject(Api::EndTxn, &format!(".out.{}", parallelism - 1), Fault::HoldRequest);
        send(&from, sent..sent + 30);
        to.proxy().until_injected("the commit");
        run.signal(Signal::SIGSTOP);
        (0..parallelism).for_each(|worker| run.kill_worker(worker));
    }
    project.set_spec(&copying(&from, &to, 3, &project));
    let mut run = project.start(&["--use-storage"]);
    until_all_rows(&to, 90);
    // The commits that were held arrive at last.
    to.proxy().release();
    run.stop();
    until_all_rows(&to, 90);
    assert!(to.uncommitted().len() > 90);
}

#[test]
fn a_worker_that_froze_in_a_transaction_wakes_to_find_itself_replaced() {
    let Some(to) = Kafka::behind_proxy("127.0.0.1", 2) else { return };
    let (from, old, new) = (to.sibling("-in", 1).created(&[]), Project::new(""), Project::new(""));
    [&old, &new].into_iter().for_each(|project| project.set_spec(&copying(&from, &to, 1, &old)));
    let mut first = old.start(&["--use-storage"]);
    first.until("the job to run", |status| status["phase"] == "Running");
    to.proxy().inject(Api::EndTxn, "", Fault::HoldRequest);
    send(&from, 0..10);
    to.proxy().until_injected("the commit");
    let worker = first.worker(0);
    first.signal(Signal::SIGSTOP);
    kill(worker, Signal::SIGSTOP).unwrap();

    let memory = ".streamjob/runs/default/test/job.json";
    new.write(memory, old.read(memory));
    let mut second = new.start(&["--use-storage"]);
    until_all_rows(&to, 10);
    to.proxy().release();
    kill(worker, Signal::SIGCONT).unwrap();
    send(&from, 10..20);
    let report = || old.read(".streamjob/runs/default/test/workers/1/report");
    wait::until("the old worker to end", wait::PATIENCE, || report().contains("Fenced").then_some(()));
    until_all_rows(&to, 20);
    second.stop();
    until_all_rows(&to, 20);
}
