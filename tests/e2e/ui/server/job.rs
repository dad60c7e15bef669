//! What is told of one job.

use serde_json::{Value, json};

use super::{
    api::{Api, at, condition, running},
    served::{Served, each},
};

const SECRET: &str = "hunter2";

fn spec(sql: &str) -> Value {
    let kafka = json!({"brokers": ["kafka:9092"], "topic": "clicks", "properties": {"client.id": SECRET}});
    let function = json!({"image": "f", "schema": "id INT", "env": [{"name": "KEY", "value": SECRET}]});
    let pipeline = json!({
        "sources": [
            {"name": "clicks", "schema": "id INT", "kafka": kafka},
            {"name": "users", "schema": "id INT", "file": {"path": format!("s3://me:{SECRET}@lake/users?sig={SECRET}")}},
        ],
        "steps": [{"name": "joined", "sql": sql}, {"name": "scored", "function": function}],
        "sinks": [{"name": "joined", "from": "JOINED", "blackhole": {}}, {"name": "out", "stdout": {}}],
    });
    json!({"parallelism": 2, "pipeline": pipeline, "podTemplate": {"metadata": {"annotations": {"key": SECRET}}}})
}

fn load(rate: f64) -> Value {
    let operator =
        |kind, name, rows: f64| json!({"kind": kind, "name": name, "rowsIn": rows, "rowsOut": rows, "busyPercent": 90});
    let operators = [
        operator("Source", "clicks", rate),
        operator("Source", "users", 1.0),
        operator("Step", "joined", 7.0),
        operator("Sink", "joined", 5.0),
    ];
    json!({"summary": "behind", "operators": operators, "bottleneck": {"kind": "Step", "name": "joined", "cause": "Busy"}})
}

fn checkpoint(id: i64) -> Value {
    json!({"id": id, "time": at(id), "bytes": 2048, "duration": "40ms"})
}

pub fn the_graph_is_that_of_what_runs_and_holds_no_secret(api: &Api, admin: &Served) {
    api.namespace("shop");
    let mut status = running();
    let applied = spec("SELECT c.id FROM clicks c JOIN Users u ON c.id = u.id");
    status["internal"] = json!({"applied": {"spec": applied, "image": SECRET, "digest": "0"}});
    (status["load"], status["lag"], status["checkpoints"]) = (load(99.0), json!(12), json!([checkpoint(1)]));
    api.job("shop", "orders", spec("SELECT an edit that is not applied"), status);

    let job = admin.json("api/jobs/shop/orders");
    let graph = &job["graph"];
    let ids = json!(["source:clicks", "source:users", "step:joined", "step:scored", "sink:joined", "sink:out"]);
    assert_eq!(each(graph, "id"), ids);
    assert_eq!(each(graph, "inputs"), json!([[], [], [ids[0], ids[1]], [ids[2]], [ids[2]], [ids[3]]]));
    assert_eq!(
        each(graph, "label"),
        json!(["kafka: clicks", "file: s3://lake/users", "SQL", "function", "blackhole", "stdout"])
    );
    assert_eq!(each(graph, "rowsOut"), json!([99.0, 1.0, 7.0, null, 5.0, null]));
    assert_eq!(each(graph, "bottleneck"), json!([null, null, "Busy", null, null, null]));
    assert_eq!(json!([job["rowsPerSecond"], job["parallelism"], job["workload"]]), json!([100.0, 2, "pipeline"]));
    for path in ["", "/shop/orders", "/shop/orders/history", "/shop/orders/timeline"] {
        let text = admin.json(&format!("api/jobs{path}")).to_string();
        assert!(!text.contains(SECRET) && !text.contains("internal"), "{text}");
    }
}

pub fn the_history_outlasts_the_status(api: &Api, admin: &Served) {
    let path = "api/jobs/shop/orders/history";
    admin.until(path, "a sample", |history| {
        each(&history["samples"], "read").as_array().unwrap().contains(&json!(100.0))
    });
    api.set_status("shop", "orders", json!({"load": load(9.0), "lag": 0, "checkpoints": [checkpoint(2)]}));
    let history =
        admin.until(path, "the next sample", |it| it["samples"].as_array().unwrap().last().unwrap()["lag"] == 0);
    let samples = history["samples"].as_array().unwrap();
    let figures = samples[samples.len() - 2..].iter().map(|it| json!([it["read"], it["written"], it["lag"]]));
    assert_eq!(Value::from_iter(figures), json!([[100.0, 5.0, 12], [10.0, 5.0, 0]]));
    assert_eq!(each(&history["checkpoints"], "id"), json!([1, 2]));
}

pub fn a_status_that_nobody_updates_does_not_pass_for_live(api: &Api, admin: &Served) {
    let (mut status, mut spec) = (running(), spec("SELECT id FROM clicks"));
    status["conditions"].as_array_mut().unwrap().push(condition("CheckpointHealthy", "True", "Committed", ""));
    (status["load"], status["lastCheckpoint"], spec["checkpointing"]) = (load(99.0), checkpoint(1), json!({}));
    api.job("shop", "forgotten", spec, status);
    let figures = || {
        let job = admin.json("api/jobs/shop/forgotten");
        json!([job["health"], job["rowsPerSecond"], job["graph"][0]["rowsOut"]])
    };
    assert_eq!(figures(), json!(["Warning", null, null]));
    let mut recent = checkpoint(2);
    recent["time"] = json!(streamjob::api::Timestamp::now());
    api.set_status("shop", "forgotten", json!({"lastCheckpoint": recent}));
    assert_eq!(figures(), json!(["Healthy", 100.0, 99.0]));
    api.set_status("shop", "forgotten", json!({"load": {"lagSeconds": 60}}));
    assert_eq!(figures(), json!(["Warning", 100.0, 99.0]));
}

pub fn the_timeline_joins_failures_and_events(api: &Api, admin: &Served) {
    let failure = |attempt, seconds| json!({"attempt": attempt, "time": at(seconds), "worker": 1, "reason": "Crashed", "message": "it crashed\nits\nlog"});
    let failures = [failure(1, 10), failure(2, 30), failure(3, 40)];
    let uid =
        api.job("shop", "shaky", spec("SELECT 1"), json!({"failures": failures, "lastCheckpoint": checkpoint(20)}));
    for (uid, seconds, reason, message) in [
        (&uid, 30, "Crashed", "it crashed; restart 2 in 1s"),
        (&uid, 31, "Running", "attempt 3 is running on 2 workers"),
        (&uid, 50, "Rescaled", "the parallelism changed; starting attempt 5"),
        (&uid, 60, "EditRefused", "it does not fit\nwhy"),
        (&json!("of-a-deleted-namesake"), 70, "Running", "attempt 9 is running"),
    ] {
        let event = json!({
            "metadata": {"generateName": "shaky-"},
            "regarding": {"kind": "StreamJob", "namespace": "shop", "name": "shaky", "uid": uid},
            "eventTime": at(seconds).replace('Z', ".000000Z"), "reason": reason, "note": message,
            "type": "Normal", "action": "Reconcile", "reportingController": "streamjob", "reportingInstance": "test",
        });
        api.create("/apis/events.k8s.io/v1/namespaces/shop/events", &event);
    }
    let shown = |timeline: &Value| -> Value {
        let entries = timeline["entries"].as_array().unwrap().iter().filter(|it| it["reason"] != "Created");
        entries.map(|it| json!([it["kind"], it["attempt"], it["message"], it["log"], it["isFirstCause"]])).collect()
    };
    let timeline = admin.json("api/jobs/shop/shaky/timeline");
    let expected = json!([
        ["edit", null, "it does not fit", "why", false],
        ["rescale", 5, "the parallelism changed; starting attempt 5", null, false],
        ["failure", 3, "it crashed", "its\nlog", false],
        ["attempt", 3, "attempt 3 is running on 2 workers", null, false],
        ["failure", 2, "it crashed; restart 2 in 1s", "its\nlog", true],
        ["failure", 1, "it crashed", "its\nlog", false],
    ]);
    assert_eq!((shown(&timeline), &timeline["note"]), (expected, &Value::Null));

    let guest = Served::start(&api.user("shop", "guest", &["get"], &["pods", "streamjobs"]), &[]);
    let timeline = guest.json("api/jobs/shop/shaky/timeline");
    assert_eq!(shown(&timeline).as_array().unwrap().len(), 3);
    assert!(timeline["note"].as_str().unwrap().contains("cannot list the events of shaky"), "{timeline}");
}
