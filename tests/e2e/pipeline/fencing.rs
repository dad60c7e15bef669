//! A worker that wakes from a freeze, with a sink that cannot fence it.

use nix::sys::signal::{Signal, kill};
use rdkafka::Message;
use serde_json::{Value, json};

use super::{has_read, spec};
use crate::support::{kafka::Kafka, run::Project, wait};

#[test]
fn a_thawed_worker_sends_nothing_to_kafka_once_it_has_been_replaced_and_goes_on_if_it_has_not() {
    let Some(kafka) = Kafka::start(1) else { return };
    let (old, new) = (Project::new(""), Project::new(""));
    let job = |interval: &str| {
        let sink = json!({"file": null, "kafka": {"brokers": kafka.brokers, "topic": kafka.topic}});
        let pipeline = json!({"sources": [{"file": {"path": old.path("in"), "watch": true}}], "sinks": [sink]});
        let storage = json!({"url": format!("file://{}", old.path("store").display())});
        let changes = json!({"checkpointing": {"interval": interval, "storage": storage}, "pipeline": pipeline});
        spec("k TEXT", "SELECT k, count(*) AS n FROM t GROUP BY k", changes)
    };
    let counts = || -> Vec<Value> {
        let value = |message: &[u8]| serde_json::from_slice::<Value>(message).unwrap()["n"].take();
        kafka.messages().iter().map(|message| value(message.payload().unwrap())).collect()
    };
    let until_count = |n: u32| wait::until("the count", wait::PATIENCE, || (counts().last()? == n).then_some(()));
    // No commit comes, which would tell the old worker that it was replaced.
    old.set_spec(&job("1h"));
    old.write("in/a.csv", "k\nx\n");
    let first = old.start(&["--use-storage"]);
    until_count(1);
    let worker = first.worker(0);
    first.signal(Signal::SIGSTOP);
    kill(worker, Signal::SIGSTOP).unwrap();
    old.write("in/b.csv", "k\nx\n");
    assert_eq!(wait::at_most(std::time::Duration::from_secs(1), || (counts().len() > 1).then_some(())), None);
    kill(worker, Signal::SIGCONT).unwrap();
    until_count(2);

    kill(worker, Signal::SIGSTOP).unwrap();
    old.write("in/c.csv", "k\nx\n");
    new.set_spec(&job("100ms"));
    let memory = ".streamjob/runs/default/test/job.json";
    new.write(memory, old.read(memory));
    let mut second = new.start(&["--use-storage"]);
    second.until("all three files", has_read(3));
    old.write("in/d.csv", "k\nx\n");
    second.until("the fourth file", has_read(4));
    second.stop();
    let before = counts();
    std::fs::remove_file(old.path("in/d.csv")).unwrap();
    kill(worker, Signal::SIGCONT).unwrap();
    let report = || old.read(".streamjob/runs/default/test/workers/1/report");
    wait::until("the old worker to end or write", wait::PATIENCE, || {
        (report().contains("Fenced") || counts() != before).then_some(())
    });
    assert_eq!((before.last(), counts()), (Some(&json!(4)), before.clone()));
}
