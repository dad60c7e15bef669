//! Letting the load choose the number of workers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Duration, Invalid, require};

/// Lets the load choose the number of workers of a pipeline.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "self.min != 0", "message": "min must be 1 or more, since it takes a worker to notice new records. To stop the job, set suspend"},
    {"rule": "self.min <= self.max", "message": "min must not be more than max"},
]))]
pub struct Autoscaling {
    /// The fewest workers, 1 at least.
    // The range lets 0 through, so that the rule above can say why it is refused.
    #[schemars(range(min = 0, max = 32))]
    pub min: u32,
    /// The most workers, 32 at most.
    #[schemars(range(min = 1, max = 32))]
    pub max: u32,
    /// Workers are added so that a backlog is cleared within this time, 10s at least. Default: 5m.
    pub catch_up_time: Option<Duration>,
    /// Workers are removed once fewer would have been enough for this long, 10s at least. Default: 10m.
    pub scale_down_delay: Option<Duration>,
}

impl Autoscaling {
    pub fn catch_up_time(&self) -> Duration {
        self.catch_up_time.unwrap_or(Duration::from_secs(300))
    }

    pub fn scale_down_delay(&self) -> Duration {
        self.scale_down_delay.unwrap_or(Duration::from_secs(600))
    }

    /// The number from `min` to `max` that is nearest to `workers`.
    pub fn bound(&self, workers: u32) -> u32 {
        workers.min(self.max).max(self.min)
    }

    pub(super) fn validate(&self) -> Result<(), Invalid> {
        let field = |name: &str| format!("spec.autoscaling.{name}");
        require(
            self.min != 0,
            field("min"),
            "must be 1 or more, since it takes a worker to notice new records. To stop the job, set suspend",
        )?;
        require((1..=32).contains(&self.max), field("max"), "must be from 1 to 32")?;
        require(self.min <= self.max, field("min"), "must not be more than max")?;
        let least = Duration::from_secs(10);
        require(self.catch_up_time() >= least, field("catchUpTime"), "must be 10s or more")?;
        require(self.scale_down_delay() >= least, field("scaleDownDelay"), "must be 10s or more")
    }
}

/// What the autoscaler has chosen.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct AutoscalingStatus {
    /// The number of workers that it asks for, in place of `spec.parallelism`.
    pub parallelism: u32,
    /// The kind of its last decision, which is also the reason of that decision's event.
    pub reason: String,
    /// That decision and its cause, with the figures of the time when it was made.
    pub message: String,
}
