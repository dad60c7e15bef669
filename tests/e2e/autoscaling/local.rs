use serde_json::json;

use super::{PARTITIONS, assert_exact, overload, spec};
use crate::support::{kafka::Kafka, program, run::Project};

#[test]
fn a_run_that_falls_behind_gets_more_workers_and_the_next_run_keeps_them() {
    let Some(kafka) = program("python3", "install Python 3").and_then(|_| Kafka::start(PARTITIONS)) else { return };
    let project = Project::new(&spec(&kafka, json!({"path": "out"})).to_string());
    let mut run = project.start(&[]);
    run.until_checkpointed(1);
    let sent = overload(&kafka, || drop(run.until("more workers", |status| status["workers"].as_u64() > Some(1))));
    assert!(run.stderr().contains("ScalingUp: from 1 to"));
    let chosen = run.stop()["autoscaling"]["parallelism"].clone();

    let mut run = project.start(&[]);
    assert_eq!(run.until("the job to run", |status| status["phase"] == "Running")["workers"], chosen);
    run.until("one worker again", |status| status["workers"] == 1 && status["records"]["written"] == sent);
    assert_eq!(run.stop()["restarts"], 0);
    assert_exact(project.published("out"), sent);
}

#[test]
fn wrong_settings_are_refused_with_the_way_out() {
    let pipeline = json!({
        "sources": [{"name": "in", "schema": "id INT", "file": {"path": "in.csv"}}],
        "sinks": [{"name": "out", "stdout": {}}],
    });
    let with = |settings| json!({"autoscaling": settings, "checkpointing": {}, "pipeline": pipeline});
    let bounds = json!({"min": 1, "max": 2});
    let cases = [
        (with(json!({"min": 0, "max": 2})), "spec.autoscaling.min: must be 1 or more, since it takes a worker"),
        (with(json!({"min": 3, "max": 2})), "spec.autoscaling.min: must not be more than max"),
        (with(json!({"min": 1, "max": 33})), "spec.autoscaling.max: must be from 1 to 32"),
        (with(json!({"min": 1, "max": 2, "catchUpTime": "9s"})), "catchUpTime: must be 10s or more"),
        (with(json!({"min": 1, "max": 2, "scaleDownDelay": "0s"})), "scaleDownDelay: must be 10s or more"),
        (json!({"autoscaling": bounds, "pipeline": pipeline}), "needs a pipeline with checkpointing"),
        (json!({"autoscaling": bounds, "checkpointing": {}, "program": {"command": ["true"]}}), "needs a pipeline"),
    ];
    for (spec, words) in cases {
        let output = Project::new(&spec.to_string()).command(&["run", "job.yaml"]);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && said.contains(words), "no {words:?} in {said}");
    }
}
