//! The tools for whoever is on call: `kubectl streamjob`, `streamjob inspect` and the field reference.

mod cluster;
mod inspect;
mod reference;
mod usage;

use std::{ffi::OsString, os::unix::fs::symlink, process::Output};

use serde_json::Value;
use tempfile::TempDir;

/// A folder with the binary under the names that kubectl looks for.
struct Installed(TempDir);

impl Installed {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        for name in ["kubectl-streamjob", "kubectl_complete-streamjob"] {
            symlink(env!("CARGO_BIN_EXE_streamjob"), folder.path().join(name)).unwrap();
        }
        Self(folder)
    }

    /// PATH, with this folder first.
    fn search_path(&self) -> OsString {
        let path = std::env::var_os("PATH").unwrap();
        std::env::join_paths([self.0.path().to_owned()].into_iter().chain(std::env::split_paths(&path))).unwrap()
    }
}

/// What a command printed.
#[derive(Debug)]
struct Printed {
    out: String,
    err: String,
}

impl Printed {
    #[track_caller]
    fn with_code(code: i32, output: Output) -> Self {
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(code), "{out}{err}");
        assert!(!format!("{out}{err}").contains(['\x1b', '\u{9b}']), "a control sequence in {out:?} or {err:?}");
        Self { out, err }
    }

    fn json(&self) -> Value {
        self.out.parse().unwrap()
    }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
