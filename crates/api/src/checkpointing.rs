//! How often state is saved, where, and from where it is restored.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Duration, Invalid, require};

/// Saves the job's state regularly, so that a restart resumes instead of starting empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Checkpointing {
    /// Time between checkpoints, 10ms at least. Default: 10s.
    pub interval: Option<Duration>,
    /// A worker that holds a checkpoint up for this long has stalled. Default: 10m.
    pub timeout: Option<Duration>,
    /// How many of the newest checkpoints are kept. Default: 3.
    #[schemars(range(min = 1, max = 1000))]
    pub retain: Option<u32>,
    /// Beyond the newest, one checkpoint an hour is kept for this long. Default: 24h.
    pub retain_for: Option<Duration>,
    /// Where checkpoints go. Default: the operator's.
    pub storage: Option<Storage>,
}

impl Checkpointing {
    pub const REMOVED: &str = "without it, state would start empty and all output would repeat. Put it back or, to start \
                               over, delete the job and apply it again (with `streamjob run`, pass a new --state-dir)";

    pub fn interval(&self) -> Duration {
        self.interval.unwrap_or(Duration::from_secs(10))
    }

    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(Duration::from_secs(600))
    }

    pub fn retain(&self) -> u32 {
        self.retain.unwrap_or(3)
    }

    pub fn retain_for(&self) -> Duration {
        self.retain_for.unwrap_or(Duration::from_secs(24 * 3600))
    }

    pub(super) fn validate(&self) -> Result<(), Invalid> {
        let field = |name: &str| format!("spec.checkpointing.{name}");
        require(self.interval().millis() >= 10, field("interval"), "must be 10ms or more")?;
        require(self.timeout().millis() > 0, field("timeout"), "must be more than 0s")?;
        require((1..=1000).contains(&self.retain()), field("retain"), "must be from 1 to 1000")?;
        self.storage.as_ref().map_or(Ok(()), |storage| storage.validate(&field("storage")))
    }
}

/// A place in an S3-compatible bucket, or a folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Storage {
    /// `s3://bucket/prefix`, or `file:///folder` on a volume that all workers share. The job's
    /// checkpoints are under `<url>/<namespace>/<name>/`.
    #[schemars(length(max = 1024), extend("x-kubernetes-validations" = [{
        "rule": "self.matches('^(s3://[^/]+|file:///)')",
        "message": "must be s3://bucket/prefix or file:///folder",
    }]))]
    pub url: String,
    /// The address of an S3-compatible server, such as `http://minio:9000`. Path style.
    pub endpoint: Option<String>,
    /// The bucket's region. Default: us-east-1.
    pub region: Option<String>,
    /// A Secret with `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and, optionally,
    /// `AWS_SESSION_TOKEN` and `ca.crt`. Default: the pod's identity.
    pub secret_name: Option<String>,
}

impl Storage {
    pub fn validate(&self, field: &str) -> Result<(), Invalid> {
        let plain = |url: &url::Url| url.username().is_empty() && url.password().is_none();
        let url = url::Url::parse(&self.url).ok().filter(plain);
        require(
            url.is_some_and(|url| url.scheme() == "s3" && url.has_host()) || self.url.starts_with("file:///"),
            format!("{field}.url"),
            "must be s3://bucket/prefix or file:///folder; keys go in the Secret",
        )?;
        require(
            self.endpoint.as_deref().is_none_or(|endpoint| {
                url::Url::parse(endpoint).is_ok_and(|url| matches!(url.scheme(), "http" | "https") && plain(&url))
            }),
            format!("{field}.endpoint"),
            "must be http://host:port or https://host:port; keys go in the Secret",
        )
    }
}

/// Replaces the job's state, once for each new token.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "self.from == 'Checkpoint' || !has(self.checkpoint)", "message": "checkpoint goes with from: Checkpoint"},
    {"rule": "(self.from == 'Savepoint') == has(self.savepoint)", "message": "from: Savepoint and savepoint go together"},
    {"rule": "self.from != 'Empty' || !has(self.allowDataLoss)", "message": "allowDataLoss does not go with from: Empty"},
]))]
pub struct Restore {
    /// Any text. A token that the job has acted on does nothing, so this can stay in the manifest.
    #[schemars(length(min = 1, max = 128))]
    pub token: String,
    /// `Checkpoint`, `Savepoint` or `Empty`.
    pub from: RestoreFrom,
    /// The id of the checkpoint. Default: the newest.
    pub checkpoint: Option<u64>,
    /// The name of a Savepoint in the job's namespace, or the URL of a savepoint.
    pub savepoint: Option<String>,
    /// Keeps the state but carries on past input that is gone, such as an expired Kafka offset or
    /// a changed file, and drops the state of steps that were changed or removed.
    pub allow_data_loss: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RestoreFrom {
    Checkpoint,
    Savepoint,
    Empty,
}

impl Restore {
    pub(super) fn validate(&self) -> Result<(), Invalid> {
        require(
            (1..=128).contains(&self.token.chars().count()),
            "spec.restore.token",
            "must have 1 to 128 characters",
        )?;
        require(
            self.from == RestoreFrom::Checkpoint || self.checkpoint.is_none(),
            "spec.restore",
            "checkpoint goes with from: Checkpoint",
        )?;
        require(
            (self.from == RestoreFrom::Savepoint) == self.savepoint.is_some(),
            "spec.restore",
            "from: Savepoint and savepoint go together",
        )?;
        require(
            self.from != RestoreFrom::Empty || self.allow_data_loss.is_none(),
            "spec.restore",
            "allowDataLoss does not go with from: Empty",
        )
    }
}
