//! Each CEL rule of the CRDs refuses what it is there to refuse.

use serde_json::{Value, json};

use super::{apply, pipeline, resource};
use crate::support::{api_server::ApiServer, cluster::merged};

/// Changes that each break a rule of a valid job, with some of that rule's words.
fn mistakes() -> Vec<(Value, &'static str)> {
    let strategy = |strategy: Value| json!({"restartStrategy": strategy});
    let restore = |more: Value| json!({"checkpointing": {}, "restore": merged(json!({"token": "t"}), more)});
    let source =
        |kind: Value| json!({"pipeline": {"sources": [merged(json!({"name": "in", "schema": "id INT"}), kind)]}});
    let steps = |steps: Value| json!({"pipeline": {"steps": steps}});
    let sink = |kind: Value| json!({"pipeline": {"sinks": [merged(json!({"name": "out"}), kind)]}});
    let on_error = |policy: Value| json!({"pipeline": {"onError": policy}});
    let function = json!({"image": "function", "schema": "id INT"});
    let database = json!({"url": "postgres://user:password@host/database", "table": "t"});
    vec![
        (json!({"pipeline": null}), "exactly one of pipeline, program and flink"),
        (json!({"parallelism": 33}), "from 1 to 32"),
        (json!({"pipeline": null, "program": {"command": ["true"]}}), "program.image is needed"),
        (json!({"pipeline": null, "program": {"image": "program"}, "standby": true}), "standby needs"),
        (json!({"pipeline": null, "program": {"image": "program", "restartInPlace": true}}), "restartInPlace needs"),
        (json!({"autoscaling": {"min": 1, "max": 2}}), "autoscaling needs a pipeline with checkpointing"),
        (json!({"checkpointing": {}, "autoscaling": {"min": 0, "max": 2}}), "min must be 1 or more"),
        (json!({"checkpointing": {}, "autoscaling": {"min": 3, "max": 2}}), "min must not be more than max"),
        (json!({"checkpointing": {"interval": "10"}}), "not a duration"),
        (json!({"checkpointing": {"interval": 10}}), "must be of type string"),
        (json!({"checkpointing": {"storage": {"url": "bucket"}}}), "s3://bucket/prefix"),
        (strategy(json!({"type": "Sometimes"})), "must be None, FixedDelay"),
        (strategy(json!({"type": "None", "attempts": 1})), "None takes no"),
        (strategy(json!({"type": "Fallback", "attempts": 1})), "Fallback takes no"),
        (strategy(json!({"type": "fixed-delay", "jitter": 0.5})), "FixedDelay takes only"),
        (strategy(json!({"type": "FailureRate", "attempts": 1})), "FailureRate takes only"),
        (strategy(json!({"type": "ExponentialDelay", "delay": "1s"})), "ExponentialDelay takes only"),
        (json!({"restore": {"token": "t", "from": "Empty"}}), "restore needs checkpointing"),
        (restore(json!({"from": "Empty", "checkpoint": 1})), "checkpoint goes with"),
        (restore(json!({"from": "Empty", "allowDataLoss": true})), "allowDataLoss does not go"),
        (restore(json!({"from": "Savepoint"})), "savepoint go together"),
        (source(json!({})), "exactly one of file, kafka, postgres and datagen"),
        (source(json!({"file": {"path": "in", "region": "eu-west-1"}})), "go with an s3:// path"),
        (source(json!({"file": {"path": "in", "format": "Json", "delimiter": ";"}})), "delimiter goes with"),
        (source(json!({"kafka": {"brokers": "host:9092", "topic": "t", "startFrom": "soon"}})), "Earliest, Latest"),
        (steps(json!([{"name": "f"}])), "exactly one of sql and function"),
        (steps(json!([{"name": "f", "sql": "SELECT 1", "function": function}])), "exactly one of sql and function"),
        (steps(json!([{"name": "f", "function": {"command": ["true"], "schema": "id INT"}}])), "function.image"),
        (steps(json!([{"name": "f", "function": function, "stateTtl": "soon"}])), "not a duration"),
        (steps(json!([{"name": "1", "sql": "SELECT 1"}])), "must start with a letter"),
        (steps(json!([{"name": "f", "sql": "SELECT 1"}, {"name": "f", "sql": "SELECT 2"}])), "a name of its own"),
        (sink(json!({})), "exactly one of file, postgres, kafka"),
        (sink(json!({"stdout": {}, "delivery": "ExactlyOnce"})), "delivers AtLeastOnce"),
        (sink(json!({"postgres": database})), "the password goes in the Secret"),
        (sink(json!({"iceberg": {"catalog": "http://me:pw@host", "table": "a.b"}})), "credentials go in the Secret"),
        (json!({"pipeline": {"state": {"memory": "512m"}}}), "not a size"),
        (json!({"pipeline": {"state": {"disk": "1M"}}}), "at least 1Mi"),
        (on_error(json!({"skipWindow": "1m"})), "skipWindow needs"),
        (on_error(json!({"skipLimit": -1})), "a number from 0, or Unlimited"),
        (on_error(json!({"skipLimit": "many"})), "a number from 0, or Unlimited"),
    ]
}

pub fn assert_each_refuses(server: &ApiServer) {
    let job = |name: &str, changes| resource("StreamJob", name, merged(json!({"pipeline": pipeline()}), changes));
    let savepoint = |spec| resource("Savepoint", "saved", spec);
    let jobs = mistakes().into_iter().map(|(changes, words)| (job("wrong", changes), words));
    let others = [
        (job(&"n".repeat(64), json!({})), "at most 63 characters"),
        (resource("Savepoint", "wrong", json!({})), "exactly one of job and url"),
        (savepoint(json!({"url": "s3://bucket/second"})), "cannot be changed"),
    ];
    apply(server, &savepoint(json!({"url": "s3://bucket/first"}))).unwrap();
    let mut refusals = String::new();
    for (resource, words) in jobs.chain(others) {
        let refusal = apply(server, &resource).expect_err(words);
        assert!(refusal.contains(words), "no {words:?} in {refusal}");
        refusals += &refusal;
    }
    for crd in streamjob::api::crds() {
        let untried: Vec<_> = messages(&crd).into_iter().filter(|message| !refusals.contains(message)).collect();
        assert!(untried.is_empty(), "add a mistake for each of these rules: {untried:?}");
    }
}

/// The messages of all rules in a schema.
fn messages(schema: &Value) -> Vec<&str> {
    match schema {
        Value::Object(fields) if fields.contains_key("rule") => Vec::from_iter(fields["message"].as_str()),
        Value::Object(fields) => fields.values().flat_map(messages).collect(),
        Value::Array(items) => items.iter().flat_map(messages).collect(),
        _ => Vec::new(),
    }
}
