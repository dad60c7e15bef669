//! The disposable cluster that `tests/run` names in the environment, with the chart installed.
//!
//! A test works in a [`Namespace`] of its own, and several run at once. One that disturbs nodes or
//! the operator takes [`Namespace::alone`], and belongs in a module named `alone`.

mod counter;
mod job;
mod namespace;
pub mod nodes;
pub mod operator;

use std::{
    io::Write,
    process::{Command, Stdio},
    sync::LazyLock,
};

pub use counter::Counter;
pub use job::{Job, ready};
use kube::config::{KubeConfigOptions, Kubeconfig};
pub use namespace::Namespace;
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

pub const STREAMJOB_IMAGE: &str = "localhost/streamjob:test";
pub const BUSYBOX_IMAGE: &str = "localhost/busybox:test";
/// Busybox and `python3`, with the standard library only.
pub const PYTHON_IMAGE: &str = "localhost/python:test";

const KUBECONFIG: &str = "STREAMJOB_TEST_KUBECONFIG";

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap());

/// For polling, where a kubectl process for each look would load the machine.
static CLIENT: LazyLock<kube::Client> = LazyLock::new(|| {
    RUNTIME.block_on(async {
        let file = Kubeconfig::read_from(kubeconfig()).unwrap();
        kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.unwrap().try_into().unwrap()
    })
});

/// A container for a `podTemplate`, which passes Pod Security `restricted`.
pub fn busybox(name: &str, script: &str) -> Value {
    let restricted = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    json!({"name": name, "image": BUSYBOX_IMAGE, "command": ["sh", "-c", script], "securityContext": restricted})
}

pub fn kubeconfig() -> String {
    std::env::var(KUBECONFIG).unwrap()
}

/// The address of this machine that pods reach. Servers and proxies for pods listen on it.
pub fn host() -> String {
    std::env::var("STREAMJOB_TEST_HOST").unwrap()
}

/// The MinIO that all tests share.
pub fn s3_address() -> std::net::SocketAddr {
    format!("{}:9000", host()).parse().unwrap()
}

/// A command that knows this cluster and no other.
pub fn command(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env("KUBECONFIG", kubeconfig());
    command
}

/// Runs kubectl with `input`. Gives its standard output or, if it fails, its standard error.
pub fn try_kubectl(args: &[&str], input: &str) -> Result<String, String> {
    let mut kubectl = command("kubectl");
    let mut child =
        kubectl.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

#[track_caller]
pub fn kubectl(args: &[&str]) -> String {
    super::output(command("kubectl").args(args))
}

/// Changes `value` as a JSON merge patch does: objects merge, and null removes.
pub fn merged(mut value: serde_json::Value, patch: serde_json::Value) -> serde_json::Value {
    let serde_json::Value::Object(fields) = patch else { return patch };
    for (name, field) in fields {
        value[&name] = merged(value[&name].take(), field);
        value.as_object_mut().unwrap().retain(|_, field| !field.is_null());
    }
    if value.is_null() { serde_json::json!({}) } else { value }
}
