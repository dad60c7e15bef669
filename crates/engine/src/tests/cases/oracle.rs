//! The batch engines that give the expected answers.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use arrow::array::RecordBatch;
use datafusion::prelude::{SessionConfig, SessionContext};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    case::Case,
    result::{self, Row},
    runner::sql_folder,
    table::objects,
};

/// Each table's rows.
pub type Input = BTreeMap<String, RecordBatch>;

#[derive(Clone, Copy)]
pub enum Oracle<'a> {
    /// Needs no tools, but is wrong about some subqueries and set operations.
    DataFusion,
    DuckDb(&'a Python),
}

impl Oracle<'_> {
    pub async fn answer(self, case: &Case, input: &Input) -> Result<Vec<Row>, String> {
        match self {
            Self::DataFusion if case.tables.values().any(|table| !table.primary_key.is_empty()) => {
                Err("a table of changes needs `oracle: DuckDB`".into())
            }
            Self::DataFusion => datafusion_answer(&case.batch_sql(), input).await.map_err(|error| error.to_string()),
            Self::DuckDb(python) => {
                let rows: BTreeMap<_, _> = input.iter().map(|(name, rows)| (name, objects(rows))).collect();
                let request = json!({"sql": case.batch_sql(), "tables": case.tables, "rows": rows});
                let text = |value: Value| match value {
                    Value::String(text) => text,
                    number => result::number(number.as_f64().unwrap()),
                };
                let rows: Vec<Vec<Value>> = python.call("answer", request)?;
                Ok(rows.into_iter().map(|row| row.into_iter().map(text).collect()).collect())
            }
        }
    }
}

async fn datafusion_answer(sql: &str, input: &Input) -> datafusion::error::Result<Vec<Row>> {
    let session = SessionContext::new_with_config(SessionConfig::new().with_target_partitions(1));
    for (name, rows) in input {
        session.register_batch(name, rows.clone())?;
    }
    Ok(session.sql(sql).await?.collect().await?.iter().flat_map(result::rows).collect())
}

/// The process that runs `tests/sql/oracle`: DuckDB, and the generator of queries.
pub struct Python(Mutex<(Child, BufReader<ChildStdout>)>);

impl Python {
    /// Without DuckDB, says that `part` is skipped. In CI that is a failure.
    pub fn start(part: &str) -> Option<Self> {
        let mut command = Command::new("formats-python");
        command.arg("-B").arg(sql_folder().join("oracle")).stdin(Stdio::piped()).stdout(Stdio::piped());
        match command.spawn() {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                assert!(std::env::var_os("CI").is_none(), "CI must not skip {part}: run tests/run");
                // Not `eprintln`, which the test harness hides when a test passes.
                writeln!(std::io::stderr(), "SKIPPED {part}: run tests/run, which installs DuckDB").ok();
                None
            }
            child => {
                let mut child = child.unwrap();
                let replies = BufReader::new(child.stdout.take().unwrap());
                Some(Self(Mutex::new((child, replies))))
            }
        }
    }

    pub fn call<T: DeserializeOwned>(&self, function: &str, arguments: Value) -> Result<T, String> {
        let (request, mut reply) = (format!("{}\n", json!([function, arguments])), String::new());
        {
            let (child, replies) = &mut *self.0.lock();
            child.stdin.as_mut().unwrap().write_all(request.as_bytes()).unwrap();
            assert!(replies.read_line(&mut reply).unwrap() > 0, "the oracle's process has ended");
        }
        serde_json::from_str(&reply).unwrap()
    }
}

impl Drop for Python {
    fn drop(&mut self) {
        // This closes its input, which ends it.
        self.0.get_mut().0.wait().ok();
    }
}
