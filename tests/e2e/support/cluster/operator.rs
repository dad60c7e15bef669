//! The installed operator. Only a test that runs alone may disturb it.

use k8s_openapi::api::{coordination::v1::Lease, core::v1::Pod};
use kube::{
    ResourceExt,
    api::{Api, ListParams},
};

use super::{CLIENT, RUNTIME, kubectl, nodes, try_kubectl};
use crate::support::wait::{self, PATIENCE};

pub const NAMESPACE: &str = "streamjob-system";
/// The name of the Helm release, the Deployment, the service account and the Lease.
pub const NAME: &str = "streamjob";
const SELECTOR: &str = "app.kubernetes.io/component=operator";

pub fn pods() -> Vec<Pod> {
    let pods = Api::<Pod>::namespaced(CLIENT.clone(), NAMESPACE);
    RUNTIME.block_on(pods.list(&ListParams::default().labels(SELECTOR))).unwrap().items
}

/// The replica that the Lease names. For a while it goes on naming one that was killed, which does not count.
pub fn leader() -> Pod {
    let leases = Api::<Lease>::namespaced(CLIENT.clone(), NAMESPACE);
    wait::until("an operator to lead", PATIENCE, || {
        let holder = RUNTIME.block_on(leases.get(NAME)).ok()?.spec?.holder_identity?;
        pods().into_iter().find(|pod| holder.starts_with(&pod.name_any()) && pod.metadata.deletion_timestamp.is_none())
    })
}

/// `kill -9` for the leader. Its Lease has to run out before another replica leads.
pub fn kill_leader() {
    let pod = leader();
    nodes::signal(&pod, "operator", "SIGKILL");
    // A new pod, since the kubelet would restart this one later with each kill.
    kubectl(&["delete", "pod", "--namespace", NAMESPACE, &pod.name_any(), "--wait=false"]);
}

/// Starts the operator again when dropped.
pub struct Stopped(());

/// Stops all replicas in good order.
pub fn stop() -> Stopped {
    scale("0");
    let stopped = Stopped(());
    wait::until("the operator to stop", PATIENCE, || pods().is_empty().then_some(()));
    stopped
}

impl Drop for Stopped {
    fn drop(&mut self) {
        scale("2");
        until_available();
    }
}

pub fn until_available() {
    kubectl(&["rollout", "status", "deployment", NAME, "--namespace", NAMESPACE, "--timeout", "90s"]);
}

fn scale(replicas: &str) {
    kubectl(&["scale", "deployment", NAME, "--namespace", NAMESPACE, "--replicas", replicas]);
}

pub fn log() -> String {
    let args = ["logs", "--namespace", NAMESPACE, "--selector", SELECTOR, "--tail", "-1", "--ignore-errors"];
    try_kubectl(&args, "").unwrap_or_else(|error| error)
}
