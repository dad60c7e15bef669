//! Whether Kubernetes is removing a pod for a reason that is not the pod's own fault.

use super::PodView;
use crate::recovery::Role;

impl PodView<'_> {
    pub(super) fn disruption(&self) -> Option<String> {
        let target = self.condition("DisruptionTarget").filter(|target| target.status == "True")?;
        let reason = target.reason.as_deref().unwrap_or("DisruptionTarget");
        unless_own_fault(reason, target.message.as_deref().unwrap_or_default())
    }

    /// A node that is under pressure or shutting down also turns new pods away, and sets no condition on them.
    pub(super) fn rejection(&self, role: Role) -> Option<String> {
        let status = self.0.status.as_ref().filter(|_| self.phase() == "Failed")?;
        // A rejected check pod counts as failed, or it would be created again at once, without end.
        let is_the_nodes = |reason: &&str| matches!(*reason, "Evicted" | "NodeShutdown" | "Terminated");
        let reason = status.reason.as_deref().filter(is_the_nodes).filter(|_| role != Role::Check)?;
        unless_own_fault(reason, status.message.as_deref().unwrap_or_default())
    }
}

/// Only the kubelet's message distinguishes an eviction for the pod's own usage from one for pressure on the node.
fn unless_own_fault(reason: &str, message: &str) -> Option<String> {
    let over_limit = ["exceeds the limit", "exceeds the total limit", "exceeded its local"];
    // Only memory counts here. Pods rarely request disk, so when a disk fills, the kubelet finds every pod to be
    // over its request.
    let over_memory_request = message
        .split(". ")
        .any(|sentence| sentence.contains("has larger consumption of memory") && !sentence.contains("request is 0,"));
    let own_fault = over_memory_request || over_limit.iter().any(|words| message.contains(words));
    (!own_fault).then(|| format!("{reason}: {}", message.trim_end()))
}
