//! The operator, with the chart's rights, creates each kind of worker pod.

use std::fs;

use serde_json::{Value, json};

use super::{NAMESPACE, apply, pipeline, resource};
use crate::support::{
    api_server::{ApiServer, Daemon},
    cluster::merged,
    run::streamjob,
    wait,
};

/// The operator asks the API server to refuse unknown fields. But the server silently drops a known field whose
/// feature gate is off, so compare what it stored with what was sent.
pub fn assert_stored_as_built(server: &ApiServer) {
    let token = server.kubectl(&["create", "token", "streamjob", "--namespace", NAMESPACE], "").unwrap();
    let mut operator = streamjob();
    operator.env("KUBECONFIG", server.kubeconfig("operator", token.trim()));
    operator.args(["operator", "--worker-image", "localhost/streamjob", "--listen", "127.0.0.1:0"]);
    operator.args(["--namespace", NAMESPACE, "--identity", "operator"]);
    let _operator = Daemon::start(&mut operator, &server.path("operator.log"));

    let restricted = "pod-security.kubernetes.io/enforce=restricted";
    server.kubectl(&["label", "namespace", "default", restricted], "").unwrap();
    let checkpointing = json!({"storage": {"url": "s3://bucket", "secretName": "s3"}});
    let in_place = json!({"image": "program", "command": ["run"], "restartInPlace": true});
    for (name, spec) in [
        (
            "pipeline",
            json!({"pipeline": merged(pipeline(), json!({"state": {"memory": "1Mi", "disk": "1G"}})), "checkpointing": checkpointing}),
        ),
        ("program", json!({"program": {"image": "program"}})),
        ("stateful", json!({"program": {"image": "program"}, "checkpointing": checkpointing})),
        ("in-place", json!({"program": in_place, "checkpointing": checkpointing})),
        ("flink", json!({"flink": {"image": "flink", "jar": "/job.jar"}, "checkpointing": checkpointing})),
    ] {
        apply(server, &resource("StreamJob", name, spec)).unwrap();
    }
    // Flink has a JobManager and a TaskManager.
    let pods = wait::at_most(wait::PATIENCE, || Some(server.created_pods()).filter(|pods| pods.len() == 6));
    let pods = pods.unwrap_or_else(|| panic!("{}", fs::read_to_string(server.path("operator.log")).unwrap()));
    for (asked, stored) in pods {
        assert!(asked["spec"]["containers"].is_array(), "{asked}");
        assert_holds(&stored["spec"], &asked["spec"], &format!("{}: spec", asked["metadata"]["name"]));
    }
}

fn assert_holds(stored: &Value, asked: &Value, path: &str) {
    match asked {
        Value::Object(fields) => {
            fields.iter().for_each(|(name, field)| assert_holds(&stored[name], field, &format!("{path}.{name}")))
        }
        Value::Array(items) => (0..)
            .zip(items)
            .for_each(|(index, item): (usize, _)| assert_holds(&stored[index], item, &format!("{path}[{index}]"))),
        _ => assert_eq!(stored, asked, "{path}"),
    }
}
