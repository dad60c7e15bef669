//! How much memory and disk a pipeline's worker may use for state.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Invalid, Size, Spec, containers::MAIN, require};

const SMALLEST: Size = Size::from_mib(1);

/// What each worker may use for state. State beyond both is read from the checkpoint store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct StateSettings {
    /// Memory for recent writes and cached state, such as 512Mi. Default: half of the container's
    /// memory limit after 128Mi are taken off, or 2Gi without a limit.
    pub memory: Option<Size>,
    /// The size of the disk cache, which in a pod is an emptyDir. Default: 10Gi, or half of the
    /// pod's ephemeral-storage limit if that is less.
    pub disk: Option<Size>,
}

impl StateSettings {
    pub const DEFAULT_DISK: Size = Size::from_mib(10 << 10);

    pub(super) fn validate(&self) -> Result<(), Invalid> {
        [("memory", self.memory), ("disk", self.disk)].into_iter().try_for_each(|(name, size)| {
            let holds = size.is_none_or(|size| size >= SMALLEST);
            require(holds, format!("spec.pipeline.state.{name}"), format!("must be at least {SMALLEST}"))
        })
    }
}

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
