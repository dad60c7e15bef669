//! A job that cannot go on in its topic, and what its condition tells the user to do.

use serde_json::{Value, json};

use super::harness::assert_has;
use crate::support::{kafka::Kafka, run::Project};

const ALLOW_DATA_LOSS: &str = "restore: {token: go-on, from: Checkpoint, allowDataLoss: true}";

fn counting(kafka: &Kafka, topic: &str, more: &str) -> String {
    format!(
        "checkpointing: {{interval: 100ms}}\n{more}\npipeline:\n  \
         sources: [{{name: a, schema: id INT, kafka: {{brokers: '{}', topic: {topic}}}}}]\n  \
         steps: [{{name: b, sql: 'SELECT count(*) AS n, max(id) AS last FROM a'}}]\n  \
         sinks: [{{name: c, file: {{path: out}}}}]",
        kafka.brokers
    )
}

fn send(kafka: &Kafka, ids: std::ops::Range<u64>) {
    kafka.send_all(ids.map(|id| json!({"id": id}).to_string()));
}

/// Runs until the job has read this many records in all, and returns its last row.
fn count(project: &Project, read: u64) -> Value {
    let mut run = project.start(&[]);
    run.until("the records", |status| status["phase"] == "Running" && status["records"]["read"] == read);
    run.stop();
    project.published("out").pop().unwrap()
}

#[test]
fn a_job_carries_on_past_an_expired_offset_with_its_state() {
    let Some(kafka) = Kafka::start(1) else { return };
    let project = Project::new(&counting(&kafka, &kafka.topic, ""));
    send(&kafka, 0..2);
    count(&project, 2);
    send(&kafka, 2..5);
    send(&kafka, 5..7);
    kafka.expire(0, 5);
    let failed = project.run(&[], 1).condition("Failed");
    assert_eq!(failed["reason"], "DataLost");
    assert_has(&failed["message"], "allowDataLoss: true");
    project.set_spec(&counting(&kafka, &kafka.topic, ALLOW_DATA_LOSS));
    assert_eq!(count(&project, 4), json!({"n": 4, "last": 6}));
}

#[test]
fn another_topic_is_refused_and_undoing_the_edit_doubles_nothing() {
    let Some(kafka) = Kafka::start(1) else { return };
    let project = Project::new(&counting(&kafka, &kafka.topic, ""));
    send(&kafka, 0..2);
    count(&project, 2);
    project.write("old.yaml", project.read("job.yaml").replace("{name: test}", "{name: test, namespace: default}"));
    project.set_spec(&counting(&kafka, "others", ""));
    let problem = &format!("has saved positions in the topic {}, and now reads the topic others", kafka.topic);
    let checked = project.command(&["check", "job.yaml", "--against", "old.yaml"]);
    assert_has(String::from_utf8_lossy(&checked.stderr), problem);
    assert_has(&project.run(&[], 1).condition("Failed")["message"], problem);

    project.set_spec(&counting(&kafka, &kafka.topic, ""));
    send(&kafka, 2..3);
    assert_eq!(count(&project, 3), json!({"n": 3, "last": 2}));
}
