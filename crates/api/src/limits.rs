//! The limits that `podTemplate` sets, as far as state must keep within them.

use serde_json::Value;

use super::{Size, Spec, StateSettings, containers::MAIN};

impl Spec {
    pub fn state_settings(&self) -> StateSettings {
        self.pipeline.as_ref().and_then(|pipeline| pipeline.state).unwrap_or_default()
    }

    /// The size of a pod's cache volume. By default, half of the pod's limit is left for logs and scratch files.
    pub fn cache_volume_size(&self) -> Size {
        let half = self.ephemeral_storage_limit().map(|limit| Size::from_bytes(limit.bytes() / 2));
        let default = half.map_or(StateSettings::DEFAULT_DISK, |half| half.min(StateSettings::DEFAULT_DISK));
        self.state_settings().disk.unwrap_or(default)
    }

    /// The memory limit that `podTemplate` gives the container `worker`, or else the whole pod.
    pub fn memory_limit(&self) -> Option<Size> {
        let containers = self.template_containers("containers").chain(self.template_containers("initContainers"));
        let owners = containers.filter(|it| it["name"] == MAIN).chain(self.pod_template.iter().map(|it| &it["spec"]));
        owners.filter_map(|owner| limit(owner, "memory")).min()
    }

    /// The disk use at which the kubelet evicts the pod. It adds up the limits of the containers that
    /// run together, even if only some have one, and counts every emptyDir against the sum.
    pub fn ephemeral_storage_limit(&self) -> Option<Size> {
        // One without an image is a patch for a container of ours.
        let stays = |container: &&Value| container["restartPolicy"] == "Always" || container["image"].is_null();
        let (sidecars, first): (Vec<_>, Vec<_>) = self.template_containers("initContainers").partition(stays);
        let bytes = |container| limit(container, "ephemeral-storage").map(Size::bytes);
        let together = self.template_containers("containers").chain(sidecars).filter_map(bytes);
        first.into_iter().filter_map(bytes).chain(together.reduce(u64::saturating_add)).max().map(Size::from_bytes)
    }

    fn template_containers(&self, list: &str) -> impl Iterator<Item = &Value> {
        self.pod_template.as_ref().and_then(|template| template["spec"][list].as_array()).into_iter().flatten()
    }
}

fn limit(owner: &Value, resource: &str) -> Option<Size> {
    Size::of_quantity(&owner["resources"]["limits"][resource]).filter(|limit| limit.bytes() > 0)
}
