//! The list of jobs.

use serde_json::{Value, json};

use super::{
    api::{Api, condition, jobs, program, running},
    served::{Served, assert_error, each},
};
use crate::support::proxy::Proxy;

/// More than one page of a listing.
const MANY: usize = 210;

fn with(phase: &str, conditions: &[Value]) -> Value {
    json!({"phase": phase, "observedGeneration": 1, "conditions": conditions})
}

pub fn the_unhealthy_come_first_and_changes_follow(api: &Api, admin: &Served) {
    ["many", "other"].into_iter().for_each(|name| api.namespace(name));
    let ready = condition("Ready", "True", "Running", "it runs");
    let checkpoints = |reason| condition("CheckpointHealthy", "False", reason, "no checkpoint");
    for (namespace, name, status) in [
        ("many", "completed", with("Completed", std::slice::from_ref(&ready))),
        ("many", "suspended", with("Suspended", std::slice::from_ref(&ready))),
        ("other", "plain", with("Running", &[ready.clone(), checkpoints("CheckpointingOff")])),
        ("other", "overdue", with("Running", &[ready.clone(), checkpoints("CheckpointOverdue")])),
        ("other", "new", json!({})),
        ("many", "stalled", with("Restarting", &[condition("Stalled", "True", "CrashLooping", "")])),
        ("other", "failed", with("Failed", &[condition("Ready", "False", "Crashed", "it crashed\nits log")])),
        ("other", "unreadable", json!({"restartStrategy": {"type": "OfALaterRelease"}})),
    ] {
        api.job(namespace, name, program(), status);
    }
    (0..MANY).for_each(|index| drop(api.job("many", &format!("job-{index:03}"), program(), running())));

    let count =
        |list: &Value| list["jobs"].as_array().into_iter().flatten().filter(|it| it["health"] == "Healthy").count();
    let list = admin.until("api/jobs", "every job", |list| count(list) == MANY + 1);
    assert_eq!(Served::start(&api.server.path("admin"), &[]).json("api/jobs"), list);
    let rows = list["jobs"].as_array().unwrap();
    let ends: Value =
        rows[..6].iter().chain(&rows[MANY + 4..]).map(|row| json!([row["name"], row["health"]])).collect();
    let expected = json!([
        ["failed", "Failed"],
        ["stalled", "Stalled"],
        ["new", "Reconciling"],
        ["overdue", "Warning"],
        ["unreadable", "Warning"],
        ["job-000", "Healthy"],
        ["job-209", "Healthy"],
        ["plain", "Healthy"],
        ["suspended", "Suspended"],
        ["completed", "Completed"],
    ]);
    assert_eq!((ends, &list["onlyNamespace"]), (expected, &Value::Null));
    assert_eq!([&rows[0]["message"], &rows[3]["message"]], ["it crashed", "it runs, but no checkpoint"]);
    assert!(rows[4]["message"].as_str().unwrap().contains("Use the plugin of the operator's release"));

    api.send("DELETE", &format!("{}/failed", jobs("other")), &Value::Null);
    api.set_status("many", "job-100", json!({"phase": "Failed"}));
    admin.until("api/jobs", "both changes", |list| {
        list["jobs"][0]["name"] == "job-100" && list["jobs"][1]["name"] == "stalled"
    });
    assert_error(admin.get("api/jobs/other/failed"), 404, "notFound", "there is no failed in namespace other");
}

pub fn a_caller_sees_only_what_it_may_list(api: &Api) {
    let names = json!(["new", "overdue", "unreadable", "plain"]);
    let member = Served::start(&api.user("other", "member", &["get", "list", "watch"], &["streamjobs", "pods"]), &[]);
    let unwatching = Served::start(&api.user("other", "unwatching", &["list"], &["streamjobs"]), &[]);
    for served in [&member, &unwatching, &Served::start(&api.server.path("admin"), &["-n", "other"])] {
        let list = served.json("api/jobs");
        assert_eq!((&each(&list["jobs"], "name"), list["onlyNamespace"].as_str()), (&names, Some("other")));
    }
    api.set_status("other", "plain", json!({"phase": "Failed"}));
    unwatching.until("api/jobs", "a change without a watch", |list| list["jobs"][0]["name"] == "plain");
    assert_error(member.get("api/jobs/many/stalled/history"), 403, "forbidden", "Ask an administrator");

    // The API server does not end a watch whose permission is gone.
    api.send("DELETE", "/apis/rbac.authorization.k8s.io/v1/namespaces/other/rolebindings/member", &Value::Null);
    member.until("api/jobs", "the refusal", |answer| answer["kind"] == "forbidden");
    let expired = api.kubeconfig("expired", |config| config["users"][0]["user"]["token"] = "expired".into());
    assert_error(Served::start(&expired, &[]).get("api/jobs"), 403, "forbidden", "Log in again");
}

pub fn an_outage_is_told_and_polls_do_not_list_again(api: &Api) {
    let proxy = Proxy::start("127.0.0.1:0", api.address());
    let server = format!("https://{}", proxy.address());
    let served =
        Served::start(&api.kubeconfig("far", |it| it["clusters"][0]["cluster"]["server"] = server.into()), &[]);
    served.json("api/jobs");
    let listing = proxy.reply_bytes();
    (0..10).for_each(|_| drop(served.json("api/jobs")));
    assert!(proxy.reply_bytes() - listing < listing / 2, "{listing} bytes, and then {}", proxy.reply_bytes());

    proxy.refuse();
    assert_error(served.get("api/jobs"), 502, "unreachable", "no answer from");
    assert_error(served.get("api/jobs/other/new"), 502, "unreachable", "no answer from");
    proxy.forward();
    served.until("api/jobs", "the list", |list| list["jobs"][0]["name"] == "job-100");

    proxy.blackhole();
    api.set_status("many", "job-000", json!({"phase": "Failed"}));
    assert_error(served.get("api/jobs"), 502, "unreachable", "no answer from");
    proxy.forward();
    let list = served.until("api/jobs", "the list", |list| list["jobs"].is_array());
    assert_eq!(list["jobs"][0]["name"], "job-000");
}
