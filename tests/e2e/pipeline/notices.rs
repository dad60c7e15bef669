//! What a job says when it runs on, but not as its owner may think.

use serde_json::{Value, json};

use super::{assert_failure, has_read, spec};
use crate::support::{
    kafka::Kafka,
    run::{Project, Run, condition},
};

const COPY: &str = "SELECT n FROM t";

/// Waits until the condition is true, and checks that it says all of `parts`.
#[track_caller]
pub fn until_notice(run: &mut Run, kind: &str, parts: &[&str]) {
    let status = run.until(kind, |status| condition(status, kind)["status"] == "True");
    let message = condition(&status, kind)["message"].to_string();
    parts.iter().for_each(|part| assert!(message.contains(part), "no {part:?} in {message}"));
}

fn from_kafka(kafka: &Kafka, mut more: Value) -> String {
    (more["brokers"], more["topic"]) = (json!(kafka.brokers), json!(kafka.topic));
    spec("n INT", COPY, json!({"pipeline": {"sources": [{"file": null, "kafka": more}]}}))
}

fn checked(project: &Project, arguments: &[&str]) -> String {
    let output = project.command(&[&["check", "job.yaml"], arguments].concat());
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn an_edit_of_start_from_is_said_to_have_no_effect_until_it_is_undone() {
    let Some(kafka) = Kafka::start(1) else { return };
    let project = Project::new(&from_kafka(&kafka, json!({"startFrom": "Latest"})));
    let mut run = project.start(&[]);
    run.until_checkpointed(1);
    assert_eq!(condition(&run.stop(), "NoEffect"), Value::Null);
    project.write("old.yaml", project.read("job.yaml"));

    project.set_spec(&from_kafka(&kafka, json!({"startFrom": "Earliest"})));
    let said = "`startFrom: Earliest` has no effect";
    assert!(checked(&project, &["--against", "old.yaml"]).contains(said));
    for _ in 0..2 {
        let mut run = project.start(&[]);
        until_notice(&mut run, "NoEffect", &[said, "from: Empty"]);
        run.stop();
    }
    project.set_spec(&from_kafka(&kafka, json!({"startFrom": "latest"})));
    assert_eq!(condition(&project.start(&[]).until_checkpointed(4), "NoEffect"), Value::Null);
}

#[test]
fn a_local_run_leaves_the_consumer_group_alone() {
    let Some(kafka) = Kafka::start(1) else { return };
    let group = format!("{}-deployed", kafka.topic);
    kafka.send_all([r#"{"n": 1}"#]);
    let project = Project::new(&from_kafka(&kafka, json!({"groupId": group})));
    let mut run = project.start(&[]);
    let read_at = run.until("the record", has_read(1))["lastCheckpoint"]["id"].as_u64().unwrap();
    run.until("later checkpoints", |status| status["lastCheckpoint"]["id"].as_u64() > Some(read_at + 10));
    assert_eq!(kafka.committed(&group), [None]);
}

#[test]
fn a_job_that_fails_on_a_kafka_message_asks_for_no_fix_of_it_and_claims_no_lag() {
    let Some(kafka) = Kafka::start(1) else { return };
    let project = Project::new(&from_kafka(&kafka, json!({})));
    let mut run = project.start(&[]);
    run.until("no lag", |status| status["lag"] == 0);
    kafka.send_all([r#"{"n": "x"}"#, r#"{"n": 1}"#]);
    let status = run.finish(1);
    assert_failure(&status, "BadRecord", &["partition 0 offset 0", "Change the job to accept it, or set"]);
    assert_eq!(status["lag"], Value::Null);
}

#[test]
fn an_edit_of_a_completed_job_says_when_it_had_nothing_to_work_on() {
    let project = Project::new(&spec("n INT", COPY, json!({})));
    project.write("in/a.csv", "n\n1\n");
    project.run(&[], 0);
    project.set_spec(&spec("n INT", "SELECT n + 1 AS n FROM t", json!({})));
    assert!(project.run(&[], 0).stderr().contains("NoEffect: the job was already completed and has no new input"));

    project.write("in/b.csv", "n\n2\n");
    project.set_spec(&spec("n INT", COPY, json!({})));
    assert_eq!(project.run(&[], 0).condition("NoEffect")["status"], "False");
    project.set_spec(&spec("n INT", COPY, json!({"restore": {"token": "again", "from": "Empty"}})));
    assert_eq!(project.run(&[], 0).condition("NoEffect")["status"], "False");
}

#[test]
fn a_pod_template_container_that_matches_none_is_named_beside_those_that_would() {
    let containers =
        json!([{"name": "function-card_velocity"}, {"name": "worker"}, {"name": "proxy", "image": "proxy"}]);
    let function = json!({"sql": null, "name": "card_velocity", "function": {"image": "f", "schema": "n INT"}});
    let changes = json!({"podTemplate": {"spec": {"containers": containers}}});
    let project = Project::new(&spec("n INT", COPY, changes.clone()));
    project.write("in/a.csv", "n\n1\n");
    until_notice(&mut project.start(&[]), "NoEffect", &["`function-card_velocity`"]);

    let mut changes = changes;
    changes["pipeline"] = json!({"steps": [function]});
    project.set_spec(&spec("n INT", COPY, changes));
    let said = checked(&project, &[]);
    let warnings: Vec<_> = said.lines().filter(|line| line.starts_with("warning")).collect();
    assert!(matches!(warnings[..], [one] if one.ends_with("job's: worker, function-card-velocity")), "{said}");
}

#[test]
fn status_tells_what_a_restore_gave_up_until_the_restore_leaves_the_spec() {
    let watching = |restore: Value| {
        spec("n INT", COPY, json!({"restore": restore, "pipeline": {"sources": [{"file": {"watch": true}}]}}))
    };
    let project = Project::new(&watching(Value::Null));
    project.write("in/a.csv", "n\n1\n");
    project.start(&[]).until("the file", has_read(1));
    project.write("in/a.csv", "n\n2\n");
    project.set_spec(&watching(json!({"token": "on", "from": "Checkpoint", "allowDataLoss": true})));
    let mut run = project.start(&[]);
    run.until("the file again", has_read(2));
    run.kill_worker(0);
    run.until_checkpointed(3);
    until_notice(&mut run, "DataGivenUp", &["a.csv had changed"]);
    run.stop();
    project.set_spec(&watching(Value::Null));
    assert_ne!(condition(&project.start(&[]).until_checkpointed(4), "DataGivenUp")["status"], "True");
}

#[test]
fn a_file_sink_inside_a_watched_source_is_refused() {
    let paths = |source: &str, sink: &str| {
        let pipeline =
            json!({"sources": [{"file": {"path": source, "watch": true}}], "sinks": [{"file": {"path": sink}}]});
        spec("n INT", COPY, json!({"pipeline": pipeline}))
    };
    let project = Project::new("");
    for (source, sink, is_refused) in [
        ("in", "in", true),
        ("./in/", "x/../in/out", true),
        (".", "out", true),
        ("s3://b", "s3://b/out", true),
        ("in", "in/_out", false),
        ("in", "inner", false),
        ("in/more", "in", false),
        (".", "../out", false),
        (".", "s3://b/out", false),
    ] {
        project.set_spec(&paths(source, sink));
        assert_eq!(checked(&project, &[]).contains("would read its own output"), is_refused, "{source} {sink}");
    }
    project.write("in/a.csv", "n\n1\n");
    std::os::unix::fs::symlink("in", project.path("link")).unwrap();
    project.set_spec(&paths("link", project.path("in/out").to_str().unwrap()));
    assert_failure(&project.run(&[], 1).status(), "InvalidSpec", &["would read its own output"]);
}

#[test]
fn a_source_that_is_not_watched_leaves_out_the_output_of_a_sink_inside_it() {
    for sink in ["in", "in/out"] {
        let job = |workers: u32| {
            spec("n INT", COPY, json!({"parallelism": workers, "pipeline": {"sinks": [{"file": {"path": sink}}]}}))
        };
        let project = Project::new(&job(1));
        project.write("in/a.csv", "n\n1\n");
        project.run(&[], 0);
        project.write(&format!("{sink}/b.csv"), "n\n2\n");
        project.set_spec(&job(2));
        project.run(&[], 0);
        assert_eq!(project.published(sink), [json!({"n": 1}), json!({"n": 2})]);
    }
}

#[test]
fn a_local_run_refuses_to_drop_checkpointing_and_check_warns_of_a_new_path() {
    let project = Project::new(&spec("n INT", COPY, json!({})));
    project.write("in/a.csv", "n\n1\n");
    project.run(&[], 0);
    project.write("old.yaml", project.read("job.yaml"));
    project.set_spec(&spec("n INT", COPY, json!({"checkpointing": null})));
    assert!(project.run(&[], 2).stderr().contains("all output would repeat"));
    assert_eq!(project.published("out").len(), 1);

    for (path, warns) in [("in/", false), ("all", true)] {
        project.set_spec(&spec("n INT", COPY, json!({"pipeline": {"sources": [{"file": {"path": path}}]}})));
        assert_eq!(checked(&project, &["--against", "old.yaml"]).contains("is read again"), warns);
    }
}
