//! Workers, their logs, and the bad records in them.

use serde_json::{Value, json};

use super::{
    api::{Api, at, program, running},
    kubelet::{Kubelet, NODE},
    served::{Served, assert_error, each},
};
use crate::support::{run::Project, wait};

const JOB: &str = "api/jobs/logs/orders";

/// What a real worker logs of 1000 bad records. With `watch`, it is still running when the last of them is logged.
fn worker_log(format: &str, watch: bool) -> Vec<String> {
    let source = json!({"name": "t", "schema": "id INT", "file": {"path": "in", "watch": watch}});
    let sinks = json!([{"name": "out", "blackhole": {}}]);
    let pipeline = json!({"sources": [source], "sinks": sinks, "onError": {"skipLimit": 5000}});
    let project = Project::new(&json!({"pipeline": pipeline}).to_string());
    project.write("in/a.csv", (1..=1000).fold("id\n".to_owned(), |text, id| text + &format!("{format}{id}\n")));
    let mut run = project.start_with(&[], &[("STREAMJOB_LOG_FORMAT", format)]);
    wait::until("the last record", wait::PATIENCE, || run.stderr().contains("a.csv line 1001").then_some(()));
    if watch {
        run.stop()
    } else {
        run.finish(0)
    };
    let log = run.stderr();
    let lines = log.lines().filter(|line| line.contains("a.csv line"));
    let lines: Vec<_> = lines.map(|line| line.split_once("] ").map_or(line, |(_, line)| line).to_owned()).collect();
    assert!(lines.len() <= 50, "{log}");
    lines
}

fn add_worker(api: &Api, job: &Value, index: u32) {
    let labels = json!({
        "streamjob.dev/job": "orders", "streamjob.dev/role": "worker",
        "streamjob.dev/attempt": "1", "streamjob.dev/worker": index.to_string(),
    });
    let owner = json!({"apiVersion": "streamjob.dev/v1alpha1", "kind": "StreamJob", "name": "orders", "uid": job});
    let metadata = json!({"name": format!("orders-{index}"), "labels": labels, "ownerReferences": [owner]});
    let spec = json!({"nodeName": NODE, "containers": [{"name": "worker", "image": "counter"}]});
    api.create("/api/v1/namespaces/logs/pods", &json!({"metadata": metadata, "spec": spec}));
    let status = json!({"phase": "Running", "containerStatuses": [{"name": "worker", "state": {"running": {}}}]});
    api.send("PATCH", &format!("/api/v1/namespaces/logs/pods/orders-{index}/status"), &json!({"status": status}));
}

fn texts(lines: &Value, worker: u32) -> Vec<&str> {
    let lines = lines.as_array().unwrap().iter().filter(|line| line["worker"] == worker);
    lines.map(|line| line["text"].as_str().unwrap()).collect()
}

pub fn the_latest_bad_records_are_found_among_many_rows(api: &Api, admin: &Served, logged: [Vec<String>; 2]) {
    api.namespace("logs");
    let (kubelet, job) = (Kubelet::start(api), api.job("logs", "orders", program(), running()));
    // The third has lost its log.
    (0..3).for_each(|index| add_worker(api, &job, index));
    let row =
        |id| json!({"id": id, "level": "WARN", "message": "skipped a beat", "line": "x  WARN skipped it"}).to_string();
    for (index, lines) in (0..).zip(&logged) {
        kubelet.log(&format!("orders-{index}"), index, lines.clone());
        kubelet.log(&format!("orders-{index}"), 10 + index, (0..3000).map(row));
    }
    assert_eq!(each(&admin.json(&format!("{JOB}/workers")), "name"), json!(["orders-0", "orders-1", "orders-2"]));
    let all = admin.json(&format!("{JOB}/logs"));
    assert_eq!([0, 1, 2].map(|worker| texts(&all, worker).len()), [0, 499, 1]);
    assert!(texts(&all, 2)[0].contains("cannot read the log of pod orders-2"));
    assert_eq!(texts(&admin.json(&format!("{JOB}/logs?worker=0")), 0), Vec::from_iter((2500..3000).map(row)));

    let found = admin.json(&format!("{JOB}/bad-records"));
    for ((worker, lines), value) in (0..).zip(&logged).zip(["text1000", "json1000"]) {
        let texts = texts(&found, worker);
        assert_eq!(texts.len(), lines.len(), "{found}");
        assert!(texts[0].starts_with("skipped ") && texts[0].contains(value), "{found}");
    }

    // The next search starts at this second, and must take only what is new in it.
    kubelet.log("orders-1", 11, [logged[1][0].clone()]);
    assert_eq!(texts(&admin.json(&format!("{JOB}/bad-records")), 1).len(), logged[1].len() + 1);
    let failure =
        json!({"attempt": 1, "time": at(20), "worker": 1, "reason": "BadRecord", "message": "b.csv line 2\nlog"});
    api.set_status("logs", "orders", json!({"failures": [failure]}));
    let found = admin.json(&format!("{JOB}/bad-records"));
    assert_eq!((texts(&found, 1).len(), texts(&found, 1)[0]), (logged[1].len() + 2, "failed attempt 1: b.csv line 2"));
}

pub fn logs_and_bad_records_end_with_the_permission(api: &Api) {
    let reader = Served::start(&api.user("logs", "reader", &["get", "list"], &["pods", "pods/log", "streamjobs"]), &[]);
    assert!(reader.json(&format!("{JOB}/bad-records")).as_array().unwrap().len() > 40);
    let rule =
        json!({"apiGroups": ["", "streamjob.dev"], "verbs": ["get", "list"], "resources": ["pods", "streamjobs"]});
    api.send("PATCH", "/apis/rbac.authorization.k8s.io/v1/namespaces/logs/roles/reader", &json!({"rules": [rule]}));
    reader.until(&format!("{JOB}/bad-records"), "the refusal", |answer| answer["kind"] == "forbidden");
    assert_error(reader.get(&format!("{JOB}/logs")), 403, "forbidden", "pods/log");
    assert_eq!(each(&reader.json(&format!("{JOB}/workers")), "node"), json!([NODE, NODE, NODE]));
}

/// One log in each format.
pub fn worker_logs() -> [Vec<String>; 2] {
    [worker_log("text", true), worker_log("json", false)]
}
