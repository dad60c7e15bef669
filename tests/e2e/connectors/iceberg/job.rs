//! A job that writes JSON files to a table, with a proxy before the catalog.

use std::cell::{Cell, RefCell};

use nix::sys::signal::{Signal, kill};
use serde_json::{Value, json};

use crate::{
    pipeline::merged,
    support::{
        bucket::{ACCESS_KEY, SECRET_KEY},
        http::Request,
        http_proxy::HttpProxy,
        iceberg::Table,
        run::{Project, Run, condition},
        wait,
    },
};

/// Where nothing listens.
const NOWHERE: &str = "http://127.0.0.1:1";
/// Enough for each worker to get some.
const FILES: u64 = 8;

pub struct Job {
    pub project: Project,
    pub table: Table,
    pub catalog: HttpProxy,
    spec: RefCell<Value>,
    files: Cell<u64>,
    sent: Cell<u64>,
}

impl Job {
    /// Two workers watch for rows of `schema`, called `t`, and commit them with every checkpoint.
    pub fn new(schema: &str) -> Option<Self> {
        Some(Self::to(Table::new()?, schema))
    }

    pub fn to(table: Table, schema: &str) -> Self {
        let (project, catalog) = (Project::new(""), HttpProxy::start(table.catalog));
        let job = Self { project, table, catalog, spec: RefCell::default(), files: 0.into(), sent: 0.into() };
        job.set_secret("AWS_ACCESS_KEY_ID", ACCESS_KEY);
        job.set_secret("AWS_SECRET_ACCESS_KEY", SECRET_KEY);
        job.edit(json!({
            "parallelism": 2,
            "checkpointing": {"interval": "100ms"},
            "restartStrategy": {"type": "FixedDelay", "attempts": 100, "delay": "10ms"},
            "pipeline": {
                "sources": [{"name": "t", "schema": schema, "file": {"path": job.project.path("in"), "watch": true}}],
                "steps": [{"name": "result", "sql": "SELECT * FROM t"}],
                "sinks": [{"name": "lake"}],
            },
        }));
        job.edit_sink(json!({
            "catalog": job.catalog.endpoint(),
            "table": job.table.name,
            "endpoint": NOWHERE,
            "secretName": "lake",
            "commitInterval": "0s",
        }));
        std::fs::create_dir(job.project.path("in")).unwrap();
        job
    }

    /// Merges `changes` into the spec, for the next run.
    pub fn edit(&self, changes: Value) {
        let spec = merged(self.spec.take(), changes);
        self.project.set_spec(&spec);
        self.spec.replace(serde_json::from_str(&spec).unwrap());
    }

    pub fn edit_sink(&self, changes: Value) {
        self.edit(json!({"pipeline": {"sinks": [{"iceberg": changes}]}}));
    }

    pub fn edit_source(&self, changes: Value) {
        self.edit(json!({"pipeline": {"sources": [changes]}}));
    }

    pub fn set_sql(&self, sql: &str) {
        self.edit(json!({"pipeline": {"steps": [{"sql": sql}]}}));
    }

    pub fn set_secret(&self, key: &str, value: &str) {
        self.project.write(&format!("secret/{key}"), value);
    }

    /// Adds one file to the input.
    pub fn send(&self, rows: &Value) {
        let (rows, number) = (rows.as_array().unwrap(), self.files.replace(self.files.get() + 1));
        let lines: String = rows.iter().map(|row| format!("{row}\n")).collect();
        self.project.write(&format!("in/{number:04}.jsonl"), lines);
        self.sent.set(self.sent.get() + rows.len() as u64);
    }

    /// Gives every worker rows whose `id` is new.
    pub fn send_ids(&self) {
        let batch = self.project.path(".batch");
        std::fs::create_dir(&batch).unwrap();
        let first = self.sent.replace(self.sent.get() + FILES);
        for id in first..first + FILES {
            std::fs::write(batch.join(format!("{id}.jsonl")), format!("{}\n", json!({"id": id}))).unwrap();
        }
        std::fs::rename(batch, self.project.path(&format!("in/from-{first}"))).unwrap();
    }

    /// The rows of all [`Job::send_ids`] so far.
    pub fn ids(&self) -> Vec<Value> {
        (0..self.sent.get()).map(|id| json!({"id": id})).collect()
    }

    pub fn start(&self) -> Run<'_> {
        self.start_in(&self.project)
    }

    /// Starts with this `commitInterval`, and commits one row. The first commit does not wait, and starts the interval.
    pub fn start_interval(&self, interval: &str) -> Run<'_> {
        self.edit_sink(json!({"commitInterval": interval}));
        self.send(&json!([{"id": 0}]));
        let mut run = self.start();
        self.until_appended(&mut run, 0);
        run
    }

    /// Runs the manifest of `project`, with this job's Secret.
    pub fn start_in<'a>(&self, project: &'a Project) -> Run<'a> {
        let secret = format!("lake={}", self.project.path("secret").display());
        let mut arguments = vec!["--secret", &secret];
        arguments.extend(self.spec.borrow()["checkpointing"]["storage"].is_object().then_some("--use-storage"));
        project.start_with(&arguments, &[("AWS_ENDPOINT_URL_S3", NOWHERE)])
    }

    /// Runs to the end of the input, which must come with this exit code, and returns the last status.
    #[track_caller]
    pub fn finish(&self, code: i32) -> Value {
        self.edit_source(json!({"file": {"watch": false}}));
        self.start().finish(code)
    }

    /// Waits for a checkpoint after all that was sent.
    #[track_caller]
    pub fn until_read(&self, run: &mut Run) -> Value {
        run.until("all input to be read", |status| status["records"]["read"] == self.sent.get())
    }

    /// Waits until the table has as many rows as were sent, and those of other writers.
    #[track_caller]
    pub fn until_appended(&self, run: &mut Run, others: u64) {
        let total = || self.table.snapshots().last()?["summary"]["total-records"].as_str()?.parse::<u64>().ok();
        run.until("all rows to be in the table", |_| total() >= Some(self.sent.get() + others));
        assert_eq!(total(), Some(self.sent.get() + others));
    }

    /// Waits until the Java library reads these rows.
    #[track_caller]
    pub fn until_rows(&self, rows: &[Value]) {
        let read = || if self.table.snapshots().is_empty() { Vec::new() } else { self.table.java_rows() };
        wait::at_most(wait::PATIENCE, || (read() == rows).then_some(()));
        assert_eq!(read(), rows);
    }
}

/// Whether it asks the catalog to add a snapshot.
pub fn is_commit(request: &Request) -> bool {
    request.method == "POST" && request.text().contains("add-snapshot")
}

/// Waits until the job says that its sink is unavailable, with all of `parts`.
#[track_caller]
pub fn until_held(run: &mut Run, parts: &[&str]) -> Value {
    run.until(&format!("a hold with {parts:?}"), |status| {
        let ready = condition(status, "Ready");
        let message = ready["message"].as_str().unwrap_or_default();
        ready["reason"] == "SinkUnavailable" && parts.iter().all(|part| message.contains(part))
    })
}

/// Ends the run as a crash of the machine would, with no last checkpoint.
pub fn crash(run: Run, workers: u32) {
    let workers = Vec::from_iter((0..workers).map(|index| run.worker(index)));
    run.signal(Signal::SIGSTOP);
    for worker in workers {
        kill(worker, Signal::SIGKILL).ok();
    }
}
