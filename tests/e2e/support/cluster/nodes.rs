//! Faults below Kubernetes, on the nodes of `tests/cluster`.

use std::process::Command;

use k8s_openapi::api::core::v1::Pod;
use kube::{ResourceExt, api::Api};

use super::{CLIENT, RUNTIME, kubectl};
use crate::support::{
    output, repository, skip,
    wait::{self, PATIENCE},
};

pub const NODES: [&str; 2] = ["node1", "node2"];

pub(super) fn are_ours() -> bool {
    let ours = std::env::var_os("STREAMJOB_TEST_NODES").is_some();
    if !ours {
        skip("a cluster test that reaches into nodes", "run tests/run where tests/cluster can run");
    }
    ours
}

fn script(args: &[&str]) -> String {
    output(Command::new(repository("tests/cluster")).args(args))
}

pub fn of(pod: &Pod) -> &str {
    pod.spec.as_ref().unwrap().node_name.as_deref().unwrap()
}

/// The pod as it is once the kubelet has said that `container` runs, and that container's id.
fn running(pod: &Pod, container: &str) -> (Pod, String) {
    let pods = Api::<Pod>::namespaced(CLIENT.clone(), &pod.namespace().unwrap());
    wait::until(&format!("{container} of {} to run", pod.name_any()), PATIENCE, || {
        let pod = RUNTIME.block_on(pods.get(&pod.name_any())).unwrap();
        let status = pod.status.clone()?;
        let mut all = status.container_statuses.into_iter().chain(status.init_container_statuses).flatten();
        let found = all.find(|status| status.name == container)?;
        found.state?.running?;
        Some((pod, found.container_id?.trim_start_matches("containerd://").to_owned()))
    })
}

/// Sends a signal, such as `SIGKILL` or `SIGSTOP`, to a container's first process.
pub fn signal(pod: &Pod, container: &str, signal: &str) {
    let (pod, id) = running(pod, container);
    script(&["signal", of(&pod), &id, signal]);
}

/// Runs a shell command in a container's folder of one cgroup controller.
fn in_cgroup(pod: &Pod, container: &str, controller: &str, command: &str) -> String {
    let (pod, id) = running(pod, container);
    let command = format!("cd $(find /sys/fs/cgroup/{controller}/{} -name {id}) && {command}", of(&pod));
    script(&["on", of(&pod), "sh", "-c", &command])
}

/// Runs a shell command with `$worker` set to the process that the pod's supervisor has started.
fn with_worker(pod: &Pod, command: &str) -> String {
    // Only the worker has this variable.
    let find =
        "for pid in $(cat cgroup.procs); do grep -qs STREAMJOB_SUPERVISED= /proc/$pid/environ && worker=$pid; done";
    in_cgroup(pod, "worker", "memory", &format!("{find}; {command}"))
}

/// Sends a signal, such as `KILL` or `STOP`, to a worker and not to its supervisor.
pub fn signal_worker(pod: &Pod, signal: &str) {
    with_worker(pod, &format!("kill -s {signal} $worker"));
}

pub fn worker_environment(pod: &Pod) -> String {
    with_worker(pod, r"grep -zv TOKEN /proc/$worker/environ")
}

/// The bytes of memory that a container holds, without the page cache.
pub fn memory(pod: &Pod, container: &str) -> u64 {
    in_cgroup(pod, container, "memory", "sed -n 's/^total_rss //p' memory.stat").trim().parse().unwrap()
}

/// From now on the kernel refuses the container any new thread.
pub fn forbid_threads(pod: &Pod, container: &str) {
    in_cgroup(pod, container, "pids", "test -e pids.max && echo 1 >pids.max");
}

/// Gives an image a second name on every node.
pub fn tag(image: &str, name: &str) {
    for node in NODES {
        script(&["on", node, "ctr", "-n", "k8s.io", "images", "tag", "--force", image, name]);
    }
}

/// Plugs the node back in and lets it take pods again, when dropped.
pub struct Disturbed(String);

/// Unplugs a node. Its pods keep running.
pub fn cut(node: &str) -> Disturbed {
    script(&["cut", node]);
    Disturbed(node.to_owned())
}

pub fn cordon(node: &str) -> Disturbed {
    kubectl(&["cordon", node]);
    Disturbed(node.to_owned())
}

impl Drop for Disturbed {
    fn drop(&mut self) {
        script(&["heal", &self.0]);
        kubectl(&["uncordon", &self.0]);
        kubectl(&["wait", "--for", "condition=Ready", "--timeout", "90s", "node", &self.0]);
    }
}
