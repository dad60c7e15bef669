//! A slow sink, an idle worker, and what a worker shows of its work.
#![cfg(target_os = "linux")]

use std::{
    fs::{self, OpenOptions},
    io::{BufRead, BufReader, BufWriter, Read, Write},
    net::TcpStream,
    time::Duration,
};

use nix::{sys::stat::Mode, unistd::Pid};
use serde_json::json;

use super::{has_read, sorted, spec};
use crate::support::{
    port::Port,
    run::{Project, condition},
    wait,
};

const ROW_BYTES: u64 = 4000;
const ROWS: u64 = 60_000;
/// What a worker may read ahead of a sink that takes nothing: three epochs of 8 MiB, 16 MiB that a
/// GROUP BY holds, and some twenty chunks and batches of 1 MiB in queues.
const READ_AHEAD: u64 = 64 << 20;

fn bytes_read(worker: Pid) -> u64 {
    let io = fs::read_to_string(format!("/proc/{worker}/io")).unwrap_or_default();
    io.lines().find_map(|line| line.strip_prefix("rchar: ")?.parse().ok()).unwrap_or_default()
}

pub fn scrape(address: &str) -> String {
    let (mut socket, mut metrics) = (TcpStream::connect(address).unwrap(), String::new());
    socket.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    socket.read_to_string(&mut metrics).unwrap();
    metrics
}

/// The input is 240 MB, and the sink is a pipe that nobody reads at first.
#[test]
fn a_slow_sink_slows_the_source_and_loses_nothing() {
    let windowed = "SELECT max(pad) AS pad FROM t GROUP BY tumble(seen, INTERVAL '1 second')";
    for (workers, sql) in [(1, "SELECT pad FROM t"), (2, windowed)] {
        let pipeline = json!({"sources": [{"eventTime": {"column": "seen"}}], "sinks": [{"file": null, "stdout": {}}]});
        let project =
            Project::new(&spec("seen TIMESTAMP, pad TEXT", sql, json!({"parallelism": workers, "pipeline": pipeline})));
        let pad = "x".repeat(ROW_BYTES as usize);
        let time = |row| format!("2025-01-01T{:02}:{:02}:{:02}Z", row / 3600, row / 60 % 60, row % 60);
        project.write("in/a.csv", "seen,pad\n");
        let mut input = BufWriter::new(OpenOptions::new().append(true).open(project.path("in/a.csv")).unwrap());
        (0..ROWS).for_each(|row| writeln!(input, "{},{pad}", time(row)).unwrap());
        input.flush().unwrap();
        nix::unistd::mkfifo(&project.path("run.out"), Mode::S_IRWXU).unwrap();
        let pipe = OpenOptions::new().read(true).write(true).open(project.path("run.out")).unwrap();

        let mut run = project.start(&[]);
        run.until("the job to run", |status| status["phase"] == "Running");
        let workers: Vec<_> = (0..workers).map(|worker| run.worker(worker)).collect();
        let read = || workers.iter().copied().map(bytes_read).sum::<u64>();
        let ahead = wait::until("reading to stop", wait::PATIENCE, || {
            let before = read();
            let goes_on = || (read() > before + (64 << 10)).then_some(());
            (before > 1 << 20 && wait::at_most(Duration::from_secs(2), goes_on).is_none()).then_some(before)
        });
        assert!(ahead < READ_AHEAD, "the source ran {ahead} bytes ahead of the sink");
        let lines = std::thread::spawn(|| BufReader::new(pipe).split(b'\n').take(ROWS as usize).count());
        assert_eq!(run.finish(0)["records"]["written"], ROWS);
        wait::until("every row", wait::PATIENCE, || lines.is_finished().then_some(()));
    }
}

#[test]
fn a_line_that_spans_many_ranges_is_not_read_again_by_each() {
    const LINE: u64 = 128 << 20;
    let changes = json!({"pipeline": {"sources": [{"file": {"watch": true}}], "onError": {"skipLimit": 1}}});
    let project = Project::new(&spec("n INT", "SELECT n FROM t", changes));
    project.write("in/a.jsonl", "{\"n\": 1}\n");
    let mut file = OpenOptions::new().append(true).open(project.path("in/a.jsonl")).unwrap();
    file.set_len(LINE).unwrap();
    file.write_all(b"\n{\"n\": 2}\n").unwrap();
    let mut run = project.start(&[]);
    run.until("the file", has_read(3));
    let read = bytes_read(run.worker(0));
    assert!(read < LINE * 5 / 2, "{read} bytes");
    run.stop();

    // The positions of the ranges inside the line must still fit a copy of the file.
    file.set_modified(std::time::SystemTime::UNIX_EPOCH).unwrap();
    project.set_spec(&spec("n INT", "SELECT n FROM t", json!({})));
    project.run(&[], 0);
    assert_eq!(sorted(project.published("out")), json!([{"n": 1}, {"n": 2}]));
}

#[test]
fn expired_keys_are_freed_during_a_storage_outage() {
    let changes = json!({"pipeline": {"sources": [{"file": {"watch": true}}], "steps": [{"stateTtl": "2s"}]}});
    let project = Project::new(&spec("n INT", "SELECT n, count(*) FROM t GROUP BY n", changes));
    project.write("in/empty.csv", "n\n");
    let port = Port::reserve("127.0.0.1:0");
    let address = port.address.to_string();
    let mut run = project.start_with(&["--wait", "10m"], &[("STREAMJOB_ADMIN_LISTEN", &address)]);
    run.until_checkpointed(1);
    // A file in the folder's place fails every request. The worker may make the folder anew in between.
    wait::until("the store to break", wait::PATIENCE, || {
        fs::rename(project.log_dir(), tempfile::tempdir_in(project.dir()).unwrap().keep()).unwrap();
        fs::write(project.log_dir(), "").ok()
    });
    run.until("the outage", |status| condition(status, "Ready")["reason"] == "StorageUnavailable");

    let metric = |name: &str| scrape(&address).lines().find_map(|line| line.strip_prefix(name)?.parse::<u64>().ok());
    project.write("in/keys.csv", (0..1000).fold("n\n".to_owned(), |text, n| format!("{text}{n}\n")));
    wait::until("the keys", wait::PATIENCE, || {
        metric(r#"streamjob_step_records_total{step="result"} "#).filter(|rows| *rows == 1000)
    });
    let mut files = 0..;
    wait::until("only the key in use to be left", wait::PATIENCE, || {
        project.write(&format!("in/{}.csv", files.next()?), "n\n0\n");
        metric(r#"streamjob_state_bytes{step="result"} "#).filter(|bytes| (1..100).contains(bytes))
    });
}

#[test]
fn a_worker_without_input_sleeps() {
    let changes = json!({"parallelism": 2, "checkpointing": {"interval": "1h"}, "pipeline": {"sources": [{"file": {"watch": true}}]}});
    let project = Project::new(&spec("n INT", "SELECT n, count(*) FROM t GROUP BY n", changes));
    project.write("in/a.csv", "n\n1\n");
    let mut run = project.start(&[]);
    run.until("the job to run", |status| status["phase"] == "Running");
    for worker in [0, 1].map(|worker| run.worker(worker)) {
        let mut asleep = 0;
        wait::until("the dataflow to be asleep ten times in a row", wait::PATIENCE, || {
            let mut threads = fs::read_dir(format!("/proc/{worker}/task")).unwrap().flatten();
            let sleeps = threads.any(|thread| {
                fs::read_to_string(thread.path().join("stat")).is_ok_and(|stat| stat.contains("(dataflow) S"))
            });
            asleep = if sleeps { asleep + 1 } else { 0 };
            (asleep == 10).then_some(())
        });
    }
}

#[test]
fn metrics_count_records_by_step_and_skips_by_stage() {
    let source = json!({"eventTime": {"column": "seen"}, "file": {"watch": true}});
    let changes = json!({"pipeline": {"sources": [source], "onError": {"skipLimit": 5}}});
    let project = Project::new(&spec("n INT, seen TIMESTAMP", "SELECT n FROM t WHERE n > 1", changes));
    project.write("in/a.csv", "n,seen\n1,\nx,\n2,1970-01-01T00:01:00Z\n");
    let port = Port::reserve("127.0.0.1:0");
    let address = port.address.to_string();
    let mut run = project.start_with(&[], &[("STREAMJOB_ADMIN_LISTEN", &address)]);
    run.until("the file", has_read(3));
    let metrics = scrape(&address);
    for line in [
        r#"streamjob_step_records_total{step="t"} 2"#,
        r#"streamjob_step_records_total{step="result"} 1"#,
        r#"streamjob_sink_records_total{sink="out"} 1"#,
        r#"streamjob_skipped_records_total{stage="reading"} 1"#,
        r#"streamjob_skipped_records_total{stage="writing"} 0"#,
        r#"streamjob_watermark_seconds{source="t"} 60.0"#,
    ] {
        assert!(metrics.lines().any(|found| found == line), "no {line} in {metrics}");
    }
}
