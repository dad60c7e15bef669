//! How much memory and disk a pipeline's worker may use for state.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Invalid, Size, require};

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
