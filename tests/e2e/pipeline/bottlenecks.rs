//! What a job says of its load, with a real part that cannot keep up.
#![cfg(target_os = "linux")]

use std::{
    fs::OpenOptions,
    io::{BufRead, BufReader},
};

use nix::sys::stat::Mode;
use serde_json::{Value, json};

use super::{pressure::scrape, spec};
use crate::support::{
    self,
    kafka::Kafka,
    port::Port,
    postgres::Postgres,
    run::{Project, Run},
    wait,
};

/// Waits for this bottleneck, with a summary that has all of `parts`.
#[track_caller]
fn until_named(run: &mut Run, [kind, name, cause]: [&str; 3], parts: &[&str]) -> Value {
    run.until(&format!("{parts:?}"), |status| {
        let (load, says) = (&status["load"], |part| status["load"]["summary"].to_string().contains(part));
        load["bottleneck"] == json!({"kind": kind, "name": name, "cause": cause}) && parts.iter().all(says)
    })
}

fn sample(metrics: &str, series: &str) -> Option<f64> {
    metrics.lines().find_map(|line| line.strip_prefix("streamjob_")?.strip_prefix(series)?.trim().parse().ok())
}

fn endless() -> Value {
    json!({"file": null, "datagen": {"rowsPerSecond": 5000}})
}

/// The sink is a pipe that nobody reads at first.
#[test]
fn lag_grows_behind_a_blocked_sink_and_shrinks_again_without_a_checkpoint() {
    let Some(kafka) = Kafka::start(2) else { return };
    let source = json!({"file": null, "kafka": {"brokers": kafka.brokers, "topic": kafka.topic}});
    let pipeline = json!({"sources": [source], "sinks": [{"file": null, "stdout": {}}]});
    let changes = json!({"parallelism": 2, "checkpointing": {"interval": "1h"}, "pipeline": pipeline});
    let project = Project::new(&spec("n INT", "SELECT n, repeat('x', 10000) AS pad FROM t", changes));
    nix::unistd::mkfifo(&project.path("run.out"), Mode::S_IRWXU).unwrap();
    let pipe = OpenOptions::new().read(true).write(true).open(project.path("run.out")).unwrap();
    let send = |partition| kafka.send(partition, "k", Some(br#"{"n": 1}"#), 1);

    let mut run = project.start(&[]);
    let first =
        run.until("no lag", |status| status["lag"] == 0 && status["load"]["summary"] == "no rows are coming in");
    let behind = run.until("the job to fall behind", |status| {
        (0..2).for_each(send);
        let summary = status["load"]["summary"].as_str().unwrap_or_default();
        summary.starts_with("falling behind by") && summary.contains(" rows/s: sink `out` is blocked")
    });
    assert!(behind["load"]["lagSeconds"].as_u64() >= Some(2), "{behind}");

    kafka.send_all([r#"{"n": 1}"#; 500]);
    let more = behind["lag"].as_u64().unwrap() + 250;
    run.until("more lag", |status| status["lag"].as_u64() >= Some(more));

    std::thread::spawn(|| BufReader::new(pipe).split(b'\n').count());
    let last = run.until("the job to catch up", |status| status["lag"] == 0);
    assert_eq!((&last["load"]["bottleneck"], &last["lastCheckpoint"]), (&Value::Null, &first["lastCheckpoint"]));
}

/// The writers of both sinks wait, but only one sink is the cause.
#[test]
fn a_publish_that_holds_writers_back_counts_against_its_own_sink() {
    let Some(database) = Postgres::start() else { return };
    database.sql("CREATE TABLE orders (n int)");
    let postgres = json!({"url": database.url(), "secretName": "db", "table": "orders"});
    let steps = json!([{}, {"name": "wide", "sql": "SELECT repeat('x', 20000) AS pad, n FROM t"}]);
    let sinks = json!([
        {"name": "orders", "from": "result", "file": null, "postgres": postgres},
        {"name": "rest", "from": "wide", "blackhole": {}},
    ]);
    let pipeline = json!({"sources": [endless()], "steps": steps, "sinks": sinks});
    let project = Project::new(&spec("n INT", "SELECT n FROM t", json!({"pipeline": pipeline})));
    let mut run = project.start(&["--secret", &format!("db={}", database.secret().display())]);
    run.until_checkpointed(1);
    let _lock = database.begin("LOCK TABLE orders IN SHARE MODE");
    until_named(&mut run, ["Sink", "orders", "Blocked"], &["limited to", "sink `orders` is blocked"]);
}

#[test]
fn a_heavy_step_is_named_among_light_ones() {
    let heavy = "SELECT n FROM result WHERE md5(repeat(CAST(n AS TEXT), 20000)) <> ''";
    let steps = json!([{}, {"name": "heavy", "sql": heavy}, {"name": "last", "sql": "SELECT n / 2 AS n FROM heavy"}]);
    let pipeline = json!({"sources": [endless()], "steps": steps, "sinks": [{"file": null, "blackhole": {}}]});
    let project = Project::new(&spec("n INT", "SELECT n FROM t", json!({"pipeline": pipeline})));
    let port = Port::reserve("127.0.0.1:0");
    let address = port.address.to_string();
    let mut run = project.start_with(&[], &[("STREAMJOB_ADMIN_LISTEN", &address)]);
    let status = until_named(&mut run, ["Step", "heavy", "Busy"], &["limited to", "step `heavy` is busy"]);
    assert!(status["load"]["busyPercent"].as_u64() >= Some(50), "{status}");

    let metrics = scrape(&address);
    let of_step =
        |metric, step| sample(&metrics, &format!(r#"{metric}_seconds_total{{kind="step",name="{step}"}}"#)).unwrap();
    assert!(of_step("busy", "heavy") > of_step("busy", "last"), "{metrics}");
    assert!(of_step("idle", "heavy") < of_step("idle", "last"), "{metrics}");
}

/// Both workers read, and the function of one gets all rows. It takes over a minute for them.
#[test]
fn a_hot_key_shows_as_skew() {
    let Some(_) = support::program("python3", "install Python 3") else { return };
    let function = json!({"command": ["python3", "slow.py"], "keyBy": ["k"], "schema": "k TEXT, n INT"});
    let pipeline = json!({"steps": [{"sql": null, "function": function}], "sinks": [{"file": null, "blackhole": {}}]});
    let project = Project::new(&spec("k TEXT", "", json!({"parallelism": 2, "pipeline": pipeline})));
    let slow = include_str!("../function/echo.py").replace("    before,", "    time.sleep(0.05)\n    before,");
    project.write("slow.py", format!("import time\n{slow}"));
    (0..8).for_each(|file| project.write(&format!("in/{file}.csv"), format!("k\n{}", "hot\n".repeat(100_000))));
    let mut run = project.start(&[]);
    until_named(
        &mut run,
        ["Step", "result", "Skewed"],
        &["step `result` is busy", "owns the keys of 100% of its rows"],
    );
}

#[test]
fn each_source_step_and_sink_has_its_rows_and_its_watermark_delay() {
    let source = json!({"eventTime": {"column": "seen"}, "file": {"watch": true}});
    // The sink is named like the step.
    let pipeline = json!({"sources": [source], "sinks": [{"name": "result"}], "onError": {"skipLimit": 1}});
    let changes = json!({"checkpointing": {"interval": "1h"}, "pipeline": pipeline});
    let project = Project::new(&spec("n INT, seen TIMESTAMP", "SELECT n FROM t WHERE n > 1", changes));
    project.write("in/a.csv", "n,seen\n1,\nx,\n2,2000-01-01T00:00:00Z\n");
    let port = Port::reserve("127.0.0.1:0");
    let address = port.address.to_string();
    let mut run = project.start_with(&[], &[("STREAMJOB_ADMIN_LISTEN", &address)]);
    run.until("the job to run", |status| status["phase"] == "Running");
    for (kind, name, rows_in, rows_out) in
        [("source", "t", 3.0, 2.0), ("step", "result", 2.0, 1.0), ("sink", "result", 1.0, 1.0)]
    {
        wait::until(&format!("the metrics of the {kind}"), wait::PATIENCE, || {
            let metrics = scrape(&address);
            let of = |metric| sample(&metrics, &format!(r#"{metric}{{kind="{kind}",name="{name}"}}"#));
            let has_rows = [of("rows_in_total")?, of("rows_out_total")?] == [rows_in, rows_out];
            (has_rows && of("watermark_delay_seconds")? > 20.0 * 365.0 * 86_400.0).then_some(())
        });
    }
}
