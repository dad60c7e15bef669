//! `streamjob run --ui`, as its page talks to it.

use std::{
    fs,
    net::{SocketAddr, TcpListener},
    ops::Range,
};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::{
    http::{Reply, Request},
    run::{Project, Run},
    wait::{self, PATIENCE},
};

/// The API of the page of the job `default/test`.
struct Page {
    server: SocketAddr,
    token: String,
}

impl Page {
    fn of(run: &Run) -> Self {
        wait::until("the page's address", PATIENCE, || {
            let log = run.stderr();
            let (server, rest) = log.split_once("the web page is at http://")?.1.split_once('/')?;
            Some(Self { server: server.parse().unwrap(), token: rest.split_once("/\n")?.0.into() })
        })
    }

    fn send(&self, method: &str, path: &str, body: &str) -> Reply {
        let mut request = Request::new(method, &format!("/{}/api/{path}", self.token), body);
        let headers = [
            ("host", self.server.to_string()),
            ("origin", format!("http://{}", self.server)),
            ("content-type", "application/json".into()),
        ];
        request.headers.extend(headers.map(|(name, value)| (name.into(), value)));
        request.send(self.server).unwrap()
    }

    fn get(&self, part: &str) -> Value {
        self.send("GET", &format!("jobs/default/test{part}"), "").json()
    }

    #[track_caller]
    fn until(&self, part: &str, test: impl Fn(&Value) -> bool) -> Value {
        wait::until(&format!("the page's job{part}"), PATIENCE, || Some(self.get(part)).filter(&test))
    }

    #[track_caller]
    fn act(&self, action: Value) {
        let reply = self.send("POST", "jobs/default/test/actions", &action.to_string());
        assert_eq!((reply.status, &reply.json()["command"]), (200, &Value::Null), "{}", reply.json());
    }

    #[track_caller]
    fn refuses(&self, action: Value, why: &str) {
        for query in ["?dryRun=true", ""] {
            let answer = self.send("POST", &format!("jobs/default/test/actions{query}"), &action.to_string()).json();
            assert!(answer["kind"] == "refused" && answer["message"].as_str().unwrap().contains(why), "{answer}");
        }
    }

    fn reasons(&self) -> Vec<String> {
        let timeline = self.get("/timeline");
        timeline["entries"].as_array().unwrap().iter().map(|entry| entry["reason"].as_str().unwrap().into()).collect()
    }
}

/// A job that copies the files in `in` to `out`. `more` are further fields of its spec.
fn spec(watch: bool, mut more: Value) -> String {
    let source = json!({"name": "events", "schema": "id INT", "file": {"path": "in", "watch": watch}});
    let sink = json!({"name": "out", "file": {"path": "out"}});
    more["pipeline"] = json!({"sources": [source], "sinks": [sink], "onError": {"skipLimit": 1}});
    more["checkpointing"] = json!({"interval": "200ms"});
    more.to_string()
}

fn add(project: &Project, ids: Range<u64>) {
    project.write(&format!("in/{}.jsonl", ids.start), String::from_iter(ids.map(|id| format!("{{\"id\": {id}}}\n"))));
}

fn ids(project: &Project) -> Vec<u64> {
    let mut ids = Vec::from_iter(project.published("out").iter().map(|row| row["id"].as_u64().unwrap()));
    ids.sort_unstable();
    ids
}

fn is(phase: &str, attempt: u64) -> impl Fn(&Value) -> bool {
    move |job| job["phase"] == phase && job["attempt"] == attempt
}

#[test]
fn suspend_resume_and_restart_lose_and_double_no_record() {
    let project = Project::new(&spec(true, json!({"parallelism": 2})));
    add(&project, 0..100);
    project.write("in/bad.jsonl", "{\"id\": \"<b>many</b>\"}\n");
    let mut run = project.start(&["--ui"]);
    let page = Page::of(&run);
    assert_eq!(page.send("GET", "session", "").json(), json!({"mode": "local", "name": "job.yaml"}));
    assert_eq!(page.send("GET", "jobs", "").json()["jobs"][0]["name"], "test");
    assert_eq!(page.send("GET", "jobs/default/other", "").status, 404);
    page.until("", |job| job["graph"][0]["rowsOut"].is_number());
    let workers = page.get("/workers");
    assert_eq!(
        (&workers[1]["name"], &workers[1]["state"]),
        (&json!(format!("process {}", run.worker(1))), &json!("Running"))
    );
    let logs = page.get("/logs?worker=1");
    assert!(logs[0].is_object() && logs.as_array().unwrap().iter().all(|line| line["worker"] == 1), "{logs}");
    page.until("/bad-records", |records| records[0]["text"].as_str().is_some_and(|it| it.contains("bad.jsonl line 1")));

    page.refuses(json!({"action": "resume"}), "is not suspended");
    let dry_run = page.send("POST", "jobs/default/test/actions?dryRun=true", r#"{"action": "suspend"}"#).json();
    assert!(dry_run["message"].as_str().unwrap().contains("Ctrl-C"), "{dry_run}");
    assert_eq!(page.get("")["suspended"], false);
    add(&project, 100..200);
    page.act(json!({"action": "suspend"}));
    assert_eq!(page.get("")["suspended"], true);
    page.until("", is("Suspended", 1));
    assert!(run.stderr().contains("the web page stays up at http://127.0.0.1:"));
    page.refuses(json!({"action": "restart"}), "resume it");
    add(&project, 200..300);
    page.act(json!({"action": "resume"}));
    page.until("", is("Running", 2));
    page.act(json!({"action": "restart"}));
    add(&project, 300..400);
    page.until("", is("Running", 3));
    add(&project, 400..500);
    page.until("", |job| job["records"]["written"].as_u64() >= Some(500));
    let reasons = page.reasons();
    assert!(
        ["Suspended", "Resumed", "RestartRequested"].iter().all(|it| reasons.contains(&it.to_string())),
        "{reasons:?}"
    );
    assert_eq!(run.stop()["phase"], "Suspended");
    assert_eq!(ids(&project), Vec::from_iter(0..500));
}

#[test]
fn a_restore_happens_once_and_the_next_run_takes_it_for_no_edit() {
    // The manifest's own token must not act again after the page's.
    let project = Project::new(&spec(false, json!({"restore": {"token": "first", "from": "Empty"}})));
    add(&project, 0..2);
    let mut run = project.start(&["--ui"]);
    let page = Page::of(&run);
    page.until("", is("Completed", 1));
    page.refuses(json!({"action": "suspend"}), "is completed");
    page.refuses(json!({"action": "restore", "checkpoint": 999}), "has no checkpoint 999");
    page.act(json!({"action": "restore", "empty": true}));
    page.until("", is("Completed", 2));
    page.act(json!({"action": "restart"}));
    page.until("", is("Completed", 3));
    assert_eq!(run.stop()["phase"], "Completed");
    for _ in 0..2 {
        let next = project.run(&[], 0);
        assert!(next.stderr().contains("is already completed") && next.status()["attempt"] == 3);
    }
    project.set_spec(&spec(false, json!({"restore": {"token": "first", "from": "Empty"}, "parallelism": 2})));
    assert_eq!(project.run(&[], 0).status()["attempt"], 4);
    assert_eq!(ids(&project), [0, 0, 1, 1]);
}

#[test]
fn a_savepoint_serves_the_page_a_later_run_and_another_job() {
    let project = Project::new(&spec(true, json!({})));
    add(&project, 0..2);
    let mut run = project.start(&["--ui"]);
    let page = Page::of(&run);
    page.until("", |job| job["records"]["written"] == 2);
    let [kept, lost] = ["kept", "lost"].map(|name| {
        page.act(json!({"action": "savepoint", "name": name}));
        page.until("/savepoints", |all| all[0]["ready"] == true)[0]["url"].as_str().unwrap().to_owned()
    });
    assert!(kept.contains("/.streamjob/checkpoints/default/_savepoints/test/kept-"), "{kept}");
    page.refuses(json!({"action": "savepoint", "name": "kept"}), "choose another name");
    page.refuses(json!({"action": "restore", "savepoint": "other"}), "has no savepoint other");

    fs::remove_dir_all(lost.strip_prefix("file://").unwrap()).unwrap();
    page.act(json!({"action": "restore", "savepoint": "lost"}));
    page.until("", |job| job["health"] == "Healthy" && page.reasons().contains(&"RestoreDropped".into()));
    add(&project, 2..3);
    page.until("", |job| is("Running", 1)(job) && job["records"]["written"] == 3);
    page.act(json!({"action": "suspend"}));
    page.until("", is("Suspended", 1));
    page.until("", |job| job["hasPendingRestore"] == false);
    page.act(json!({"action": "restore", "empty": true}));
    page.until("", |job| job["hasPendingRestore"] == true);
    run.stop();
    assert!(run.stderr().contains("RestoreRequested: the state is to be replaced by the savepoint lost"));
    assert!(run.stderr().contains("taken back, since the run has ended"));

    let mut run = project.start(&["--ui"]);
    let page = Page::of(&run);
    assert_eq!(run.until_checkpointed(2)["records"]["written"], 3);
    assert_eq!(page.get("/savepoints").as_array().unwrap().len(), 1);
    page.act(json!({"action": "restore", "savepoint": "kept"}));
    page.until("", |job| is("Running", 3)(job) && ids(&project).len() > 3);
    run.stop();
    assert_eq!(ids(&project), [0, 1, 2, 2]);

    fs::remove_dir_all(project.path("out")).unwrap();
    project.set_spec(&spec(false, json!({"restore": {"token": "a", "from": "Savepoint", "savepoint": "any"}})));
    project.run(&["--state-dir", "other", "--savepoint", &kept], 0);
    assert_eq!(ids(&project), [2]);
}

#[test]
fn a_failed_job_keeps_its_page_and_its_exit_code() {
    let project = Project::new("program: {command: [sh, -c, 'echo broken >&2; exit 3']}");
    let mut run = project.start(&["--ui"]);
    let page = Page::of(&run);
    page.until("", is("Failed", 1));
    page.refuses(json!({"action": "resume"}), "restart it");
    page.refuses(json!({"action": "savepoint"}), "set spec.checkpointing");
    page.act(json!({"action": "restart"}));
    page.until("", is("Failed", 2));
    let logs = page.get("/logs");
    assert_eq!((&logs[1]["text"], &logs[1]["attempt"]), (&json!("broken"), &json!(2)));
    run.signal(Signal::SIGINT);
    assert_eq!(run.finish(1)["phase"], "Failed");
}

#[test]
fn a_port_in_use_is_refused_before_the_job_starts() {
    let (project, taken) =
        (Project::new("program: {command: [touch, ran]}"), TcpListener::bind("127.0.0.1:0").unwrap());
    let run = project.run(&["--ui-port", &taken.local_addr().unwrap().port().to_string()], 1);
    assert!(run.stderr().contains("Choose another port") && !project.path("ran").exists());
}
