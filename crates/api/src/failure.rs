//! Why an attempt ends, and why one waits.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::function_failure::named_function;

/// Why an attempt ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Reason {
    Crashed,
    OOMKilled,
    Unresponsive,
    PodDeleted,
    Disrupted,
    InvalidSpec,
    BadRecord,
    SkipLimitExceeded,
    CheckpointDamaged,
    IncompatibleState,
    DataLost,
    Fenced,
}

impl Reason {
    /// Whether trying again cannot help, so that the job fails without asking its strategy.
    pub fn is_fatal(self) -> bool {
        !matches!(self, Self::Crashed | Self::OOMKilled | Self::Unresponsive | Self::PodDeleted | Self::Disrupted)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// A worker's own account of what ended it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
#[error("{reason}: {message}")]
pub struct Failure {
    pub reason: Reason,
    /// Names the thing, the cause and, if the reason is fatal, the way out. Never holds a secret.
    pub message: String,
    /// Up to 1 KiB for the next attempt, which finds it in its start order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<serde_json::Value>,
}

impl Failure {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), note: None }
    }

    /// The step whose function failed, if the message names one. That function's log may tell more.
    pub fn function(&self) -> Option<&str> {
        let at_work = matches!(self.reason, Reason::Crashed | Reason::Unresponsive | Reason::BadRecord);
        named_function(&self.message).filter(|_| at_work)
    }
}

impl From<super::Invalid> for Failure {
    fn from(invalid: super::Invalid) -> Self {
        Self::new(Reason::InvalidSpec, invalid.to_string())
    }
}

/// Something that is waited out and is no failure: an outage, a missing image, no room.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    /// One of the constants below, or Kubernetes' own word.
    pub reason: String,
    pub message: String,
}

impl Hold {
    pub const STORAGE_UNAVAILABLE: &str = "StorageUnavailable";
    pub const STORAGE_IN_USE: &str = "StorageInUse";
    pub const SOURCE_UNAVAILABLE: &str = "SourceUnavailable";
    pub const SINK_UNAVAILABLE: &str = "SinkUnavailable";
    pub const FLINK_RESTARTING: &str = "FlinkRestarting";

    pub fn new(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self { reason: reason.into(), message: message.into() }
    }
}
