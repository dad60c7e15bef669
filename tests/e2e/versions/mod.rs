//! The chart, the CRDs, the examples and the operator against the API servers of the oldest
//! Kubernetes that the chart allows, of the newest that is tested, and of one between.

mod pods;
mod rules;

use std::{fs, path::PathBuf};

use serde_json::{Value, json};

use crate::support::{api_server::ApiServer, output, program, repository};

const OLDEST: &str = "1.29";
const NAMESPACE: &str = "streamjob";

#[test]
fn the_oldest_kubernetes_that_the_chart_allows_accepts_everything() {
    let chart = fs::read_to_string(repository("charts/streamjob/Chart.yaml")).unwrap();
    assert!(chart.contains(&format!("kubeVersion: \">={OLDEST}.0-0\"")), "{chart}");
    accepts_everything(OLDEST);
}

#[test]
fn kubernetes_1_31_accepts_everything() {
    accepts_everything("1.31");
}

#[test]
fn kubernetes_1_34_accepts_everything() {
    accepts_everything("1.34");
}

fn accepts_everything(version: &str) {
    let Some(server) = program("helm", "use tests/run, which installs it").and_then(|_| ApiServer::start(version))
    else {
        return;
    };
    install_chart(&server);
    apply_examples(&server);
    rules::assert_each_refuses(&server);
    pods::assert_stored_as_built(&server);
}

/// With each optional object whose kind is built in.
fn install_chart(server: &ApiServer) {
    let values = "image.repository=localhost/streamjob,monitoring.dashboard.enabled=true,\
                  networkPolicy.enabled=true,networkPolicy.namespaces={default}";
    let mut helm = server.command("helm");
    helm.args(["install", "streamjob"]).arg(repository("charts/streamjob"));
    output(helm.args(["--namespace", NAMESPACE, "--create-namespace", "--set", values]));
    server.kubectl(&["wait", "--for", "condition=Established", "crd", "--all"], "").unwrap();
    // Helm lets a field pass that the server does not know.
    let objects = output(server.command("helm").args(["get", "manifest", "streamjob", "--namespace", NAMESPACE]));
    server.kubectl(&["replace", "--dry-run=server", "--validate=strict", "--filename", "-"], &objects).unwrap();
}

fn apply_examples(server: &ApiServer) {
    let list = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let files = list(repository("examples")).flat_map(|path| list(path.clone()).chain([path]));
    let texts = files.filter(|path| path.extension().is_some_and(|it| it == "yaml")).map(fs::read_to_string);
    let mut jobs: Vec<Value> = texts.flat_map(|text| serde_saphyr::from_multiple(&text.unwrap()).unwrap()).collect();
    jobs.retain(|object| object["kind"] == "StreamJob");
    assert!(jobs.len() >= 10, "{jobs:?}");
    for job in &mut jobs {
        job["metadata"]["namespace"] = json!("default");
        // As the example of a function tells its reader to do.
        let steps = job.pointer_mut("/spec/pipeline/steps").and_then(Value::as_array_mut).into_iter().flatten();
        steps.filter_map(|step| step.get_mut("function")).for_each(|function| function["image"] = json!("function"));
    }
    let jobs: String = jobs.iter().map(|job| format!("{job}\n")).collect();
    server.kubectl(&["create", "--dry-run=server", "--filename", "-"], &jobs).unwrap();
}

fn resource(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "streamjob.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn apply(server: &ApiServer, resource: &Value) -> Result<String, String> {
    server.kubectl(&["apply", "--filename", "-"], &resource.to_string())
}

/// A valid pipeline.
fn pipeline() -> Value {
    json!({
        "sources": [{"name": "in", "schema": "id INT", "file": {"path": "s3://bucket/in", "secretName": "s3"}}],
        "steps": [{"name": "f", "function": {"image": "function", "schema": "id INT"}}],
        "sinks": [{"name": "out", "stdout": {}}],
    })
}
