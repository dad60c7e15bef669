//! One process of `tests/iceberg/client.py` for all tests, since it takes seconds to start. It ends with them.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, Command, Stdio},
    sync::{Mutex, OnceLock},
};

use serde_json::{Value, json};

use crate::support::{program, repository};

pub struct Python(Mutex<Child>);

impl Python {
    /// `None`, after a skip, where PyIceberg is not installed.
    pub fn shared() -> Option<&'static Self> {
        static SHARED: OnceLock<Option<Python>> = OnceLock::new();
        SHARED.get_or_init(Self::start).as_ref()
    }

    fn start() -> Option<Self> {
        let mut python = Command::new(program("iceberg-python", "tests/run installs PyIceberg")?);
        python.arg(repository("tests/iceberg/client.py")).env_clear();
        python.env("PYTHONPYCACHEPREFIX", concat!(env!("CARGO_TARGET_TMPDIR"), "/pycache"));
        python.envs([("AWS_EC2_METADATA_DISABLED", "true"), ("PYTHONWARNINGS", "ignore")]);
        Some(Self(Mutex::new(python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap())))
    }

    /// Runs `statements`, one a line at any indentation, and returns their `result`.
    #[track_caller]
    pub fn run(&self, properties: &Value, table: &str, statements: &str) -> Value {
        let statements = Vec::from_iter(statements.lines().map(str::trim)).join("\n");
        let (mut python, mut line) = (self.0.lock().unwrap(), String::new());
        let request = json!({"properties": properties, "table": table, "statements": statements});
        python.stdin.as_mut().unwrap().write_all(format!("{request}\n").as_bytes()).unwrap();
        BufReader::new(python.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        drop(python);
        let mut reply: Value = serde_json::from_str(&line).expect("PyIceberg has ended");
        assert!(reply["error"].is_null(), "{statements}\n{}", reply["error"].as_str().unwrap());
        reply["result"].take()
    }
}
