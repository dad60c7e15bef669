//! The job that these tests vary, its input, and the means to run and crash it.

use std::ops::Range;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::{
    pipeline::merged,
    support::{
        minio::Minio,
        run::{Project, Run},
    },
};

/// The values of `k` in the input, and so the folders.
pub const KEYS: u64 = 3;

#[derive(Clone)]
pub struct Job(Value);

impl Job {
    /// Two workers watch `in`, and copy it to Parquet in `out/k=…`. `file` has further fields of the sink.
    pub fn new(file: Value) -> Self {
        let job = json!({
            "parallelism": 2,
            "checkpointing": {"interval": "100ms"},
            "restartStrategy": {"type": "FixedDelay", "attempts": 50, "delay": "10ms"},
            "pipeline": {
                "sources": [{"name": "t", "schema": "id INT, k INT", "file": {"path": "in", "watch": true}}],
                "steps": [{"name": "result", "sql": "SELECT * FROM t"}],
                "sinks": [{"name": "lake", "file": {"path": "out", "format": "Parquet", "partitionBy": ["k"]}}],
            },
        });
        Self(job).sink(json!({"file": file}))
    }

    /// One whose rows wait for longer than any test takes.
    pub fn waiting() -> Self {
        Self::new(json!({"rollAfter": "1h"}))
    }

    pub fn with(&self, changes: Value) -> Self {
        Self(serde_json::from_str(&merged(self.0.clone(), changes)).unwrap())
    }

    pub fn workers(&self, count: u32) -> Self {
        self.with(json!({"parallelism": count}))
    }

    pub fn source(&self, changes: Value) -> Self {
        self.with(json!({"pipeline": {"sources": [changes]}}))
    }

    /// Its input ends.
    pub fn finite(&self) -> Self {
        self.source(json!({"file": {"watch": false}}))
    }

    pub fn schema(&self, columns: &str) -> Self {
        self.source(json!({"schema": columns}))
    }

    pub fn sql(&self, sql: &str) -> Self {
        self.with(json!({"pipeline": {"steps": [{"sql": sql}]}}))
    }

    pub fn sink(&self, changes: Value) -> Self {
        self.with(json!({"pipeline": {"sinks": [changes]}}))
    }

    /// Skips bad records, and keeps them in `dead`.
    pub fn skipping(&self) -> Self {
        self.with(json!({"pipeline": {"onError": {"skipLimit": 100, "deadLetter": {"file": {"path": "dead"}}}}}))
    }

    /// Writes to `out` in the bucket, which it reaches at `endpoint`. Start it with [`start_with_bucket`].
    pub fn in_bucket(&self, minio: &Minio, endpoint: &str) -> Self {
        let storage = json!({"url": minio.url("checkpoints"), "endpoint": endpoint, "secretName": "s3"});
        self.sink(json!({"file": {"path": minio.url("out"), "endpoint": endpoint, "secretName": "s3"}}))
            .with(json!({"checkpointing": {"storage": storage}}))
    }

    pub fn spec(&self) -> String {
        self.0.to_string()
    }

    pub fn project(&self) -> Project {
        Project::new(&self.spec())
    }
}

/// The checkpoints go to the bucket too only if `arguments` has `--use-storage`.
pub fn start_with_bucket<'a>(project: &'a Project, minio: &Minio, arguments: &[&str]) -> Run<'a> {
    project.start(&[arguments, &["--secret", &format!("s3={}", minio.secret().display())]].concat())
}

/// Adds rows to the input, dealt out to enough files that each worker gets some.
pub fn feed_rows(project: &Project, name: &str, rows: impl IntoIterator<Item = Value>) {
    let mut files = vec![String::new(); 8];
    for (number, row) in rows.into_iter().enumerate() {
        files[number % 8] += &format!("{row}\n");
    }
    for (number, lines) in files.iter().enumerate().filter(|(_, lines)| !lines.is_empty()) {
        project.write(&format!("in/{name}-{number}.jsonl"), lines);
    }
}

pub fn feed(project: &Project, ids: Range<u64>) {
    feed_rows(project, &format!("{:06}", ids.start), ids.map(|id| json!({"id": id, "k": id % KEYS})));
}

/// Waits for a committed checkpoint that covers this many records.
#[track_caller]
pub fn until_read(run: &mut Run, count: u64) -> Value {
    run.until(&format!("a checkpoint of {count} records"), |status| status["records"]["read"].as_u64() >= Some(count))
}

#[track_caller]
pub fn until_running(run: &mut Run, attempt: u32) -> Value {
    run.until(&format!("attempt {attempt}"), |status| status["attempt"] == attempt && status["phase"] == "Running")
}

/// Kills the workers and `streamjob run`, with no restart and no last checkpoint.
pub fn crash(run: Run, workers: u32) {
    run.signal(Signal::SIGSTOP);
    (0..workers).for_each(|worker| run.kill_worker(worker));
}
