//! Suspend, resume, restart, savepoint and restore.

use std::process::Command;

use serde_json::{Value, json};

use super::{
    api::{Api, condition, jobs, program, running},
    served::{Served, assert_error, each, ok},
};
use crate::support::output;

const ACTIONS: &str = "api/jobs/ops/orders/actions";
const DRY_RUN: &str = "api/jobs/ops/orders/actions?dryRun=true";
const SAVEPOINTS: &str = "/apis/streamjob.dev/v1alpha1/namespaces/ops/savepoints";

fn stored(api: &Api) -> (Value, Value) {
    (api.get(&format!("{}/orders", jobs("ops"))), api.get(SAVEPOINTS)["items"].take())
}

pub fn each_has_its_effect_and_a_dry_run_has_none(api: &Api) {
    api.namespace("ops");
    api.job("ops", "orders", json!({"program": {"image": "counter"}, "checkpointing": {}}), running());
    let context = "it's $HOME; `ours`";
    let file = api.kubeconfig("my \"config\"", |config| config["contexts"][0]["name"] = context.into());
    let served = Served::start(&file, &["--context", context]);
    let act = |action: Value, words: &str| {
        let before = stored(api);
        let dry = ok(served.post(DRY_RUN, &action));
        assert_eq!(stored(api), before);
        let command = ok(served.post(ACTIONS, &action))["command"].take();
        assert_eq!(dry["command"], command);
        let read = output(Command::new("sh").arg("-c").arg(format!("printf '%s|' {}", command.as_str().unwrap())));
        let words = format!("kubectl streamjob {words} -n ops --context ").replace(' ', "|");
        assert_eq!(read, format!("{words}{context}|--kubeconfig|{}|", file.display()));
        stored(api).0
    };
    assert_eq!(act(json!({"action": "suspend"}), "suspend orders")["spec"]["suspend"], true);
    assert_error(served.post(DRY_RUN, &json!({"action": "restart"})), 409, "refused", "orders is suspended");
    assert_eq!(act(json!({"action": "resume"}), "resume orders")["spec"]["suspend"], Value::Null);
    let restarted = act(json!({"action": "restart"}), "restart orders");
    assert!(restarted["metadata"]["annotations"]["streamjob.dev/restarted-at"].is_string());

    act(json!({"action": "savepoint", "name": "monday"}), "savepoint orders --name monday");
    let status =
        json!({"status": {"url": "s3://state/monday", "conditions": [condition("Ready", "True", "Copied", "")]}});
    api.send("PATCH", &format!("{SAVEPOINTS}/monday/status"), &status);
    let savepoints = served.json("api/jobs/ops/orders/savepoints");
    assert_eq!(json!([each(&savepoints, "ready"), each(&savepoints, "url")]), json!([[true], ["s3://state/monday"]]));
    assert_error(served.post(DRY_RUN, &json!({"action": "savepoint", "name": "monday"})), 409, "refused", "exists");
    act(json!({"action": "savepoint"}), "savepoint orders");
    assert_eq!(each(&each(&stored(api).1, "spec"), "job"), json!(["orders", "orders"]));

    for (mut action, options, expected) in [
        (
            json!({"checkpoint": 7, "allowDataLoss": true}),
            "--checkpoint 7 --allow-data-loss",
            json!({"from": "Checkpoint", "checkpoint": 7, "allowDataLoss": true}),
        ),
        (json!({"savepoint": "monday"}), "--savepoint monday", json!({"from": "Savepoint", "savepoint": "monday"})),
        (json!({"empty": true}), "--empty", json!({"from": "Empty"})),
        (json!({}), "--newest", json!({"from": "Checkpoint"})),
    ] {
        action["action"] = "restore".into();
        let mut restore = act(action, &format!("restore orders {options}"))["spec"]["restore"].take();
        assert!(restore.as_object_mut().unwrap().remove("token").is_some());
        assert_eq!(restore, expected);
    }
}

pub fn what_is_refused_changes_nothing(api: &Api, admin: &Served) {
    let (before, suspend) = (stored(api), json!({"action": "suspend"}));
    for (action, words) in [
        (json!({"action": "delete"}), "unknown variant"),
        (json!({"action": "suspend", "dryRun": true}), "unknown field"),
        (json!({"action": "savepoint", "name": "../a"}), "is not a name"),
        (json!({"action": "restore", "savepoint": "../streamjobs/orders"}), "is not a name"),
        (json!({"action": "restore", "checkpoint": 1, "empty": true}), "one of"),
        (json!({"action": "restore", "empty": true, "allowDataLoss": true}), "does not go with"),
        (json!({"action": "savepoint", "name": "a".repeat(5000)}), "length limit"),
    ] {
        assert_error(admin.post(ACTIONS, &action), 400, "other", words);
    }
    assert_error(admin.post(&format!("{ACTIONS}?dryrun=true"), &suspend), 400, "other", "unknown field");
    assert_error(admin.get(ACTIONS), 400, "other", "takes no GET");
    let mut form = admin.request("POST", ACTIONS, &suspend.to_string());
    form.headers.insert("content-type".into(), "text/plain".into());
    assert_error(form.send(admin.address).unwrap(), 400, "other", "application/json");
    assert_error(admin.post(ACTIONS, &json!({"action": "restore", "savepoint": "sunday"})), 404, "notFound", "sunday");

    let viewer = Served::start(&api.user("ops", "viewer", &["get", "list"], &["pods", "streamjobs"]), &[]);
    for path in [DRY_RUN, ACTIONS] {
        assert_error(viewer.post(path, &suspend), 403, "forbidden", "cannot patch");
        assert_error(viewer.post(path, &json!({"action": "savepoint"})), 403, "forbidden", "cannot create");
    }
    assert_eq!(stored(api), before);

    api.job("ops", "failed", program(), json!({"phase": "Failed"}));
    for (action, words) in [("resume", "has failed"), ("savepoint", "no checkpoints"), ("restore", "no checkpoints")] {
        assert_error(admin.post("api/jobs/ops/failed/actions", &json!({"action": action})), 409, "refused", words);
    }
    assert_eq!(admin.json("api/jobs/ops/failed/savepoints"), json!([]));
}
