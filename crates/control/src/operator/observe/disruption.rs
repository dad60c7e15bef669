//! Whether Kubernetes is taking a pod away, and for whose sake.

use super::View;
use crate::recovery::Role;

impl View<'_> {
    pub(super) fn disruption(&self) -> Option<String> {
        let target = self.condition("DisruptionTarget").filter(|target| target.status == "True")?;
        let reason = target.reason.as_deref().unwrap_or("DisruptionTarget");
        unless_own_fault(reason, target.message.as_deref().unwrap_or_default())
    }

    /// A node that is under pressure or shutting down also turns new pods away, and sets no condition on them.
    pub(super) fn rejection(&self, role: Role) -> Option<String> {
        let status = self.0.status.as_ref().filter(|_| self.phase() == "Failed")?;
        // A check that was turned away would be created again at once, and without end.
        let is_the_nodes = |reason: &&str| matches!(*reason, "Evicted" | "NodeShutdown" | "Terminated");
        let reason = status.reason.as_deref().filter(is_the_nodes).filter(|_| role != Role::Check)?;
        unless_own_fault(reason, status.message.as_deref().unwrap_or_default())
    }
}

/// Only the kubelet's words tell an eviction for the pod's own use from one for the node's.
fn unless_own_fault(reason: &str, message: &str) -> Option<String> {
    let over_limit = ["exceeds the limit", "exceeds the total limit", "exceeded its local"];
    // A request for disk is rare, so when a disk fills, the kubelet finds every pod to be over its own.
    let over_memory_request = message
        .split(". ")
        .any(|sentence| sentence.contains("has larger consumption of memory") && !sentence.contains("request is 0,"));
    let own_fault = over_memory_request || over_limit.iter().any(|words| message.contains(words));
    (!own_fault).then(|| format!("{reason}: {}", message.trim_end()))
}
