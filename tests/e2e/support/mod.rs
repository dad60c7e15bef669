//! The real parts that tests run against, and the means to break them.

// Which helpers are used depends on the features that are on.
#![allow(dead_code, unused_imports)]

pub mod api_server;
pub mod bucket;
pub mod certificate;
pub mod cluster;
pub mod http;
pub mod http_proxy;
pub mod iceberg;
#[cfg(feature = "pipeline")]
pub mod kafka;
pub mod minio;
pub mod port;
pub mod postgres;
pub mod proxy;
pub mod run;
pub mod terminal;
pub mod wait;

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};

/// Says that this machine cannot run `part`. In CI that is a failure.
pub fn skip(part: &str, how_to_get_it: &str) {
    assert!(std::env::var_os("CI").is_none(), "CI must not skip {part}: {how_to_get_it}");
    // Not `eprintln`, which the test harness hides when a test passes.
    let _ = writeln!(std::io::stderr(), "SKIPPED {part}: {how_to_get_it}");
}

/// Finds a program on PATH, or skips.
pub fn program(name: &str, how_to_get_it: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.is_file());
    if found.is_none() {
        skip(&format!("a test that needs {name}"), how_to_get_it);
    }
    found
}

/// What a command that must succeed printed.
#[track_caller]
pub fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?} failed:\n{stdout}{stderr}");
    stdout.into_owned()
}

/// A path in this repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}
