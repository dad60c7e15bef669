use serde_json::{Value, json};
use streamjob_api::{
    Reason, RestartStrategy,
    protocol::{Ending, Report, Stage},
};

use crate::workloads::flink::{monitor::JobMonitor, options};

fn exception(name: &str, cause: &str, timestamp: u32) -> Value {
    let stacktrace =
        format!("{name}: outer\n\tat A.a(A.java:1)\nCaused by: {cause}\n\tat B.b(B.java:2)\n\t... 9 more\n");
    json!({"exceptionName": name, "stacktrace": stacktrace, "timestamp": timestamp})
}

fn observe(
    monitor: &mut JobMonitor,
    report: &mut Report,
    state: &str,
    task: &str,
    exceptions: Value,
) -> Option<Ending> {
    let job = serde_json::from_value(json!({"state": state, "vertices": [{"tasks": {task: 1}}]})).unwrap();
    monitor.observe(report, &job, serde_json::from_value(exceptions).unwrap())
}

#[test]
fn each_failure_counts_once_and_the_one_that_ends_the_job_is_no_restart() {
    let (mut monitor, mut report) = (JobMonitor::default(), Report::default());
    let [first, second, third] = [1, 2, 3].map(|time| exception("Wrapper", &format!("Bad: {time}"), time));
    observe(&mut monitor, &mut report, "RUNNING", "SCHEDULED", json!([]));
    assert_eq!(report.stage, Stage::Idle);
    observe(&mut monitor, &mut report, "RESTARTING", "FAILED", json!([first]));
    observe(&mut monitor, &mut report, "RUNNING", "SCHEDULED", json!([first]));
    assert_eq!((report.stage, report.inner_restarts, monitor.restarting.is_some()), (Stage::Running, 1, true));
    observe(&mut monitor, &mut report, "RUNNING", "RUNNING", json!([first]));
    assert_eq!(monitor.restarting, None);

    // Flink's list has dropped the first.
    let last = exception("org.apache.flink.runtime.JobException", "Bad: 4", 4);
    observe(&mut monitor, &mut report, "RUNNING", "RUNNING", json!([last, third, second]));
    let ending = observe(&mut monitor, &mut report, "FAILED", "FAILED", json!([last, third, second]));
    assert_eq!((report.inner_restarts, &*report.inner_failure.unwrap()), (3, "Bad: 3, at B.b(B.java:2)"));
    assert_eq!(ending, Some(Ending::GaveUp { message: "Bad: 4, at B.b(B.java:2)".into() }));
}

#[test]
fn a_job_that_cannot_start_is_ours_to_restart_unless_its_state_does_not_fit() {
    let reason = |cause| {
        let exceptions = json!([exception("JobInitializationException", cause, 1)]);
        match observe(&mut JobMonitor::default(), &mut Report::default(), "FAILED", "CREATED", exceptions) {
            Some(Ending::Failed(failure)) => failure.reason,
            other => panic!("{other:?}"),
        }
    };
    assert_eq!(reason("IOException: refused"), Reason::Crashed);
    assert_eq!(reason("Cannot map checkpoint/savepoint state for operator 1"), Reason::IncompatibleState);
}

#[test]
fn an_s3_path_that_no_plugin_serves_fails_the_job_without_a_restart() {
    for (cause, way_out) in [
        ("This s3 file system implementation does not support recoverable writers.", "Write to s3a://"),
        ("Could not find a file system implementation for scheme 's3a'.", "Enable flink-s3-fs-hadoop"),
    ] {
        let (mut report, exceptions) = (Report::default(), json!([exception("Wrapper", cause, 1)]));
        let ending = observe(&mut JobMonitor::default(), &mut report, "RESTARTING", "FAILED", exceptions);
        let Some(Ending::Failed(failure)) = ending else { panic!("{ending:?}") };
        assert_eq!((failure.reason, report.inner_restarts), (Reason::InvalidSpec, 0));
        assert!(failure.message.contains(way_out), "{failure}");
    }
}

#[test]
fn strategies_become_flinks_options() {
    let translated = |strategy: Value| {
        let strategy: RestartStrategy = serde_json::from_value(strategy).unwrap();
        options::strategy(strategy.resolve().unwrap().unwrap()).join(" ").replace("-Drestart-strategy.", "")
    };
    assert_eq!(translated(json!({"type": "None"})), "type=none");
    assert_eq!(translated(json!({"type": "ExponentialDelay", "attempts": 0})), "type=none");
    assert_eq!(
        translated(json!({"type": "FixedDelay", "attempts": u32::MAX, "delay": "1m30s"})),
        "type=fixed-delay fixed-delay.attempts=2147483647 fixed-delay.delay=90000ms"
    );
    assert_eq!(
        translated(json!({"type": "FailureRate", "maxFailures": 3})).replace(" failure-rate.", " "),
        "type=failure-rate max-failures-per-interval=3 failure-rate-interval=60000ms delay=1000ms"
    );
    assert_eq!(
        translated(json!({"type": "ExponentialDelay"})).replace(" exponential-delay.", " "),
        "type=exponential-delay initial-backoff=1000ms max-backoff=60000ms backoff-multiplier=1.5 jitter-factor=0.1 \
         reset-backoff-threshold=3600000ms attempts-before-reset-backoff=2147483647"
    );
}
