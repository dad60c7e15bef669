//! Functions as sidecars, under real kubelets. Each test runs its jobs side by side.

use serde_json::{Value, json};
use streamjob::api::{Duration, Phase, Reason, Status};

use super::{COUNTER, assert_counted, records, spec};
use crate::{
    pipeline::{column, merged},
    support::{
        cluster::{Job, Namespace, PYTHON_IMAGE, busybox, command, ready},
        output, repository,
        wait::{self, PATIENCE},
    },
};

/// A counter over `count` records, which publishes under the job's name.
fn job<'a>(namespace: &'a Namespace, name: &str, count: u64, fault: (&str, &str), changes: Value) -> Job<'a> {
    let input = format!("{name}-in.csv");
    namespace.bucket.put(&namespace.key(&input), records(count));
    let pipeline = json!({
        "sources": [{"file": namespace.file(&input)}],
        "steps": [{"function": {"image": PYTHON_IMAGE, "command": ["python3", "-c", COUNTER]}}],
        "sinks": [{"file": namespace.file(name)}],
    });
    let spec = merged(serde_json::from_str(&spec(&[fault], changes)).unwrap(), json!({"pipeline": pipeline}));
    namespace.job(name, serde_json::from_str(&spec).unwrap())
}

fn published(namespace: &Namespace, folder: &str) -> Vec<Value> {
    namespace.bucket.published(&namespace.key(folder))
}

#[track_caller]
fn assert_crashed_once(status: &Status, message: &str) {
    let [failure] = &status.failures[..] else { panic!("{:?}", status.failures) };
    assert_eq!((failure.reason, status.restarts), (Reason::Crashed, 0));
    assert!(failure.message.contains(message), "{}", failure.message);
}

#[test]
fn the_python_package_runs_the_example_beside_a_worker() {
    let Some(namespace) = Namespace::new("function-package") else { return };
    let file = |path: &str| format!("--from-file={}", repository(path).display());
    namespace.kubectl(&["create", "configmap", "package", &file("python/streamjob")]);
    namespace.kubectl(&["create", "configmap", "code", &file("examples/function/balance.py")]);
    namespace.bucket.put(&namespace.key("in.csv"), "account,cents\na,500\na,-900\na,-200\n");
    let function = json!({
        "image": PYTHON_IMAGE,
        "command": ["python3", "-m", "streamjob", "/code/balance.py"],
        "env": [{"name": "PYTHONPATH", "value": "/packages"}],
        "keyBy": ["account"],
        "schema": "account TEXT, balance BIGINT",
    });
    let pipeline = json!({
        "sources": [{"name": "payments", "schema": "account TEXT, cents BIGINT", "file": namespace.file("in.csv")}],
        "steps": [{"name": "balances", "function": function}],
        "sinks": [{"name": "out", "file": namespace.file("out")}],
        "onError": {"skipLimit": 1},
    });
    let mounts = [("package", "/packages/streamjob"), ("code", "/code")];
    let pod = json!({
        "volumes": mounts.map(|(name, _)| json!({"name": name, "configMap": {"name": name}})),
        "containers": [{
            "name": "function-balances",
            "volumeMounts": mounts.map(|(name, path)| json!({"name": name, "mountPath": path})),
        }],
    });
    namespace
        .job("balances", json!({"pipeline": pipeline, "podTemplate": {"spec": pod}}))
        .until_phase(Phase::Completed);
    let balances = Value::from_iter(published(&namespace, "out").iter().map(|row| row["balance"].clone()));
    assert_eq!(balances, json!([500, 300]));
}

#[test]
fn a_crashing_counter_fails_starts_over_or_carries_on_as_the_spec_says() {
    let Some(namespace) = Namespace::new("function-crashes") else { return };
    let crash = ("CRASH_AFTER", "3000");
    let bare = job(&namespace, "bare", 4000, crash, json!({}));
    let strategy = json!({"restartStrategy": {"type": "FixedDelay", "attempts": 2, "delay": "10ms"}});
    let restarted = job(&namespace, "restarted", 4000, crash, strategy);
    let paced =
        json!({"checkpointing": {"interval": "100ms"}, "pipeline": {"sources": [{"file": {"rowsPerSecond": 700}}]}});
    let resumed = job(&namespace, "resumed", 7000, crash, paced);

    assert_crashed_once(&bare.until_phase(Phase::Failed), "function `counter`");
    let status = restarted.until_phase(Phase::Completed);
    assert_eq!((status.restarts, status.restored_from), (2, None));
    let mut rows = published(&namespace, "restarted");
    assert_counted(rows.split_off(rows.len() - 4000), 1..=4000);
    let status = resumed.until_phase(Phase::Completed);
    assert_eq!((status.restarts, status.restored_from.is_some()), (2, true));
    assert_counted(published(&namespace, "resumed"), 1..=7000);
}

#[test]
fn three_failures_of_a_record_need_three_retries() {
    let Some(namespace) = Namespace::new("function-retries") else { return };
    let [two, three] = [("two", 2), ("three", 3)].map(|(name, retries)| {
        let steps = json!([{"function": {"schema": "id INT, seen INT"}}]);
        let changes = json!({"restartStrategy": {"type": "None"}, "pipeline": {"steps": steps, "onError": {"retryLimit": retries}}});
        job(&namespace, name, 10, ("FLAKY", "5"), changes)
    });
    assert_crashed_once(&two.until_phase(Phase::Failed), "line 6: function `counter`: the service is busy");
    assert_eq!(published(&namespace, "two").len(), 0);
    three.until_phase(Phase::Completed);
    let rows = published(&namespace, "three");
    assert_eq!((column(&rows, "id"), &rows[4]["seen"]), ((1..=10).collect(), &json!(13)));
}

#[test]
fn a_record_that_always_kills_the_function_ends_as_one_dead_letter() {
    let Some(namespace) = Namespace::new("function-poison") else { return };
    let on_error = json!({"skipLimit": 1, "deadLetter": {"file": namespace.file("dead")}});
    let changes = json!({"parallelism": 2, "checkpointing": {"interval": "500ms"}, "pipeline": {"onError": on_error}});
    let job = job(&namespace, "poisoned", 10_000, ("POISON", "6543"), changes);
    job.until("the record to stand alone", |status| status.restarts >= 2);
    assert_eq!(job.until_phase(Phase::Completed).restarts, 3);
    assert_eq!(column(&published(&namespace, "dead"), "record"), json!([r#"{"id":6543,"k":"k5"}"#]));
    assert_counted(published(&namespace, "poisoned"), (1..=10_000).filter(|id| *id != 6543));
}

/// Replaces the function's command.
fn edit(job: &Job, command: Value) {
    let patch = json!([{"op": "replace", "path": "/spec/pipeline/steps/0/function/command", "value": command}]);
    job.namespace.kubectl(&["patch", "streamjob", &job.name, "--type", "json", "--patch", &patch.to_string()]);
}

fn logs_of_failure(job: &Job) -> String {
    let arguments = ["logs", &job.name, "--failed", "--namespace", &job.namespace.name];
    output(command(env!("CARGO_BIN_EXE_streamjob")).args(arguments))
}

#[test]
fn an_edit_whose_function_cannot_start_is_refused_or_rolled_back_with_its_traceback() {
    let Some(namespace) = Namespace::new("function-edits") else { return };
    let endless = json!({"checkpointing": {"interval": "500ms"}, "pipeline": {"sources": [{"file": {"watch": true}}]}});
    let job = job(&namespace, "edited", 10, ("REJECT", "0"), endless);
    job.until_checkpointed();
    let python = |script: &str| json!(["python3", "-c", script]);
    for (command, words, log) in [
        (python("import pandsa"), "exited with code 1", "ModuleNotFoundError: No module named 'pandsa'"),
        (python("import time; time.sleep(3); 1 / 0"), "exited with code 1", "ZeroDivisionError"),
        (python("pass"), "exited with code 0", ""),
        (json!(["pyhton3"]), "could not be run", "pyhton3"),
    ] {
        edit(&job, command);
        let message = job.until_reason(&["Crashed"]);
        for part in ["the edit is not applied", "function-counter", words, log, "attempt 1 is running"] {
            assert!(message.contains(part), "no {part:?} in {message}");
        }
        assert!(logs_of_failure(&job).contains(log));
    }
    assert_eq!(job.status().failures, []);

    // A check is attempt 0, so this one passes it.
    edit(&job, python(&format!("import os\nassert os.environ['STREAMJOB_ATTEMPT'] == '0', 'no licence'\n{COUNTER}")));
    let status = job.until("the old spec to run", |it| it.phase == Phase::Running && ready(it).reason == "RolledBack");
    assert_eq!(status.failures.len(), 3);
    assert!(logs_of_failure(&job).contains("AssertionError: no licence"), "{:?}", status.failures);
    assert_counted(published(&namespace, "edited"), 1..=10);
}

#[test]
fn a_functions_exception_is_in_the_failure_whether_or_not_it_survives() {
    let Some(namespace) = Namespace::new("function-exceptions") else { return };
    let survives = job(&namespace, "survives", 10, ("RAISE", "5"), json!({}));
    let [dies, unborn] =
        ["dies", "unborn"].map(|name| job(&namespace, name, 10, ("RAISE", "5"), json!({"suspend": true})));
    let fatal = "import socketserver\ndef fail(*_): raise\nsocketserver.BaseServer.handle_error = fail";
    edit(&dies, json!(["python3", "-c", format!("{fatal}\n{COUNTER}")]));
    edit(&unborn, json!(["python3", "-c", "raise LookupError('no rate for this currency')"]));
    [&dies, &unborn].iter().for_each(|job| job.patch(json!({"suspend": false})));
    for job in [survives, dies, unborn] {
        assert_crashed_once(&job.until_phase(Phase::Failed), "LookupError: no rate for this currency");
        assert!(logs_of_failure(&job).contains("LookupError: no rate for this currency"), "{}", job.name);
    }
}

#[test]
fn a_function_that_cannot_start_keeps_the_restart_delay_and_leaves_no_pod_running() {
    let Some(namespace) = Namespace::new("function-delay") else { return };
    let strategy = json!({"type": "FixedDelay", "attempts": 1, "delay": "20s"});
    let job = job(&namespace, "delayed", 10, ("REJECT", "0"), json!({"suspend": true, "restartStrategy": strategy}));
    edit(&job, json!(["python3", "-c", "import pandsa"]));
    job.patch(json!({"suspend": false}));
    let failures = job.until_phase(Phase::Failed).failures;
    assert!(failures[1].time >= Duration::from_secs(20).after(failures[0].time), "{failures:?}");
    wait::until("the pods to go", PATIENCE, || job.pods("streamjob.dev/role=worker").is_empty().then_some(()));
}

#[test]
fn a_function_starts_after_the_init_container_that_fetches_its_model() {
    let Some(namespace) = Namespace::new("function-model") else { return };
    let mounts = json!([{"name": "model", "mountPath": "/model"}]);
    let mut fetch = busybox("fetch", "sleep 5; touch /model/weights");
    fetch["volumeMounts"] = mounts.clone();
    let command = json!(["python3", "-c", format!("open('/model/weights')\n{COUNTER}")]);
    let pod = json!({
        "initContainers": [fetch],
        "containers": [{"name": "function-counter", "command": command, "volumeMounts": mounts}],
        "volumes": [{"name": "model", "emptyDir": {}}],
    });
    let job = job(&namespace, "model", 10, ("REJECT", "0"), json!({"podTemplate": {"spec": pod}}));
    assert_eq!(job.until_phase(Phase::Completed).failures, []);
}
