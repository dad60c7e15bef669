//! What the controller keeps in `status.internal`.
//!
//! A new release reads what the last one wrote, so fields are only ever added, with defaults.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use streamjob_api::{Hold, Phase, Spec, Status, Timestamp, compact};
use xxhash_rust::xxh3::xxh3_64;

use super::Budget;

/// All that decides what an attempt's workers are. A new revision takes a new attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    /// Without the fields that restart nothing, and with its storage filled in.
    pub spec: Spec,
    pub image: String,
    /// Of the spec as written, but for `parallelism`. The operator's defaults and image stay out of
    /// it, so that upgrading the operator restarts no job.
    pub(super) digest: String,
    pub(super) restarted_at: Option<String>,
}

impl Revision {
    pub(super) fn new(spec: &Spec, image: &str, restarted_at: Option<String>) -> Self {
        let spec = Spec { suspend: None, restart_strategy: None, rollback: None, standby: None, ..spec.clone() };
        let mut written = compact(&Spec { parallelism: 1, ..spec.clone() });
        written.sort_all_objects();
        Self { spec, image: image.into(), digest: digest(&written.to_string()), restarted_at }
    }

    /// The revision that a job runs, or last ran.
    pub fn applied(status: &Status) -> Option<Self> {
        Memory::of(status).applied
    }

    pub(super) fn restore_token(&self) -> Option<&String> {
        self.spec.restore.as_ref().map(|restore| &restore.token)
    }

    pub fn id(&self) -> String {
        digest(&serde_json::json!([self.digest, self.spec.parallelism, self.restarted_at]).to_string())
    }
}

fn digest(text: &str) -> String {
    format!("{:016x}", xxh3_64(text.as_bytes()))
}

impl Budget {
    /// What a job's strategy remembers.
    pub fn of(status: &Status) -> Self {
        Memory::of(status).budget
    }
}

/// Whether this release understands the controller's memory in `status`, which a later one may
/// have written.
pub fn is_readable(status: &Status) -> bool {
    status.internal.as_ref().is_none_or(|internal| Memory::deserialize(internal).is_ok())
}

/// The status from which a job goes on after its driver and all its workers have ended: with a
/// fresh budget, and with nothing to roll back to.
pub fn interrupted(status: Status) -> Status {
    let Memory { applied, spent_restore, given_up, .. } = Memory::of(&status);
    if status.phase == Phase::Completed {
        return status;
    }
    Status {
        phase: Phase::Suspended,
        attempt: status.attempt,
        last_checkpoint: status.last_checkpoint,
        internal: Some(compact(&Memory { applied, spent_restore, given_up, ..Memory::default() })),
        ..Status::default()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Memory {
    pub applied: Option<Revision>,
    /// The applied revision has committed a checkpoint.
    pub proven: bool,
    /// What to go back to while the applied revision is not proven.
    pub fallback: Option<Fallback>,
    pub edit: Option<Edit>,
    pub budget: Budget,
    pub attempt: Attempt,
    pub streak: Option<Streak>,
    /// Like `streak`, for the attempts whose end was no failure.
    pub churn: Option<Streak>,
    /// The last attempt that ran with nothing to fence it.
    pub last_unfenced: u32,
    pub end: Option<End>,
    /// Nodes that went silent, and when.
    pub avoid: BTreeMap<String, Timestamp>,
    /// What the last failure left for the next attempt, as JSON text, which keeps its nulls.
    pub note: Option<String>,
    /// The last restore token under which an attempt has run.
    pub spent_restore: Option<String>,
    pub unexplained: Option<Unexplained>,
    pub given_up: Option<GivenUp>,
    /// How many records the job had read when an edit last revived it from `Completed`.
    pub revived_at: Option<u64>,
    pub held_since: Option<Timestamp>,
    pub written_at: Option<Timestamp>,
}

impl Memory {
    pub fn of(status: &Status) -> Self {
        status.internal.as_ref().and_then(|internal| Self::deserialize(internal).ok()).unwrap_or_default()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Fallback {
    pub revision: Revision,
    pub budget: Budget,
}

/// What the restore with this token has given up under `allowDataLoss`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct GivenUp {
    pub token: String,
    pub what: BTreeSet<String>,
}

/// A worker whose attempt was replaced before the kubelet told how it ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Unexplained {
    pub uid: String,
    pub since: Timestamp,
    /// As it was before this failure.
    pub budget: Budget,
}

/// A revision that the spec asks for and that is not applied.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Edit {
    pub id: String,
    pub digest: String,
    pub since: Timestamp,
    /// It came while the job could not start, and so had nothing to protect.
    pub urgent: bool,
    /// The same spec was refused before, and a requested restart has it checked again.
    pub again: bool,
    pub checked: bool,
    /// Why it will not be applied.
    pub refusal: Option<Hold>,
}

/// The current attempt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Attempt {
    /// Why there is this attempt, in words.
    pub why: Option<Hold>,
    pub not_before: Option<Timestamp>,
    /// A worker that is listed here and cannot be found is lost, and is never created again.
    pub uids: BTreeMap<u32, String>,
    /// Programs that exited 0 of their own accord, whose pods may since have gone.
    pub done: BTreeSet<u32>,
    /// When programs were first seen to have exited 0.
    pub exited: BTreeMap<u32, Timestamp>,
    /// How many attempts in a row before this one ended with a pod that its node had not acknowledged.
    pub unclaimed_before: u32,
    /// Work may have begun.
    pub ordered: bool,
    pub running_since: Option<Timestamp>,
    /// The restarts inside Flink that are counted.
    pub inner_restarts: u32,
    /// The first sign of death.
    pub troubled_since: Option<Timestamp>,
    pub stopping_since: Option<Timestamp>,
    /// Since when the replacements of silent workers have answered.
    pub replaced_since: Option<Timestamp>,
    /// The UIDs of spares that were to be deleted. That request may still be on its way.
    pub dropped_spares: BTreeSet<String>,
}

/// Failures with no checkpoint between them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Streak {
    pub failures: u32,
    pub first_cause: String,
}

impl Streak {
    pub fn extend(streak: &mut Option<Self>, cause: &str, failures: u32) {
        streak.get_or_insert_with(|| Self { failures: 0, first_cause: cause.into() }).failures += failures;
    }
}

/// How the job came to be completed or failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct End {
    pub why: Hold,
    pub time: Timestamp,
    pub generation: i64,
    /// The UID of the worker whose log tells why it failed.
    pub culprit: Option<String>,
}
