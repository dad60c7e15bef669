//! What the controller keeps in `status.internal`.
//!
//! A new release reads what the last one wrote, so fields are only ever added, with defaults.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use streamjob_api::{Hold, Phase, Restore, Spec, Status, Timestamp, compact};
use xxhash_rust::xxh3::xxh3_64;

use super::{Capabilities, RestartBudget, Role, Slot};
use crate::autoscaler::History;

/// All that decides what an attempt's workers are. A new revision takes a new attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    /// Without the fields that restart nothing, and with its storage filled in.
    pub spec: Spec,
    pub image: String,
    /// A hash of the spec as written, without `parallelism`. The operator's defaults and image stay out of it, so
    /// that upgrading the operator restarts no job.
    pub(super) digest: String,
    pub(super) restarted_at: Option<String>,
}

impl Revision {
    pub(super) fn new(spec: &Spec, image: &str, restarted_at: Option<String>) -> Self {
        let spec = Spec {
            suspend: None,
            restart_strategy: None,
            rollback: None,
            standby: None,
            autoscaling: None,
            ..spec.clone()
        };
        let mut written = compact(&Spec { parallelism: 1, ..spec.clone() });
        written.sort_all_objects();
        Self { spec, image: image.into(), digest: digest(&written.to_string()), restarted_at }
    }

    /// The revision that a job runs, or last ran.
    pub fn applied(status: &Status) -> Option<Self> {
        InternalStatus::of(status).applied
    }

    pub(super) fn capabilities(&self) -> Capabilities {
        Capabilities::of(&self.spec)
    }

    /// Whether `other` differs at most in its parallelism and by a requested restart.
    pub(super) fn does_same_work(&self, other: &Self) -> bool {
        self.digest == other.digest && self.image == other.image
    }

    /// A hash of what goes into a pod that restarts in place, apart from what its supervisor is told for each attempt.
    /// A requested restart is part of it, since it is how users get new pods.
    pub(super) fn pod_digest(&self) -> String {
        let spec = &self.spec;
        let mut parts = serde_json::json!([
            self.image,
            self.restarted_at,
            spec.restarts_in_place(),
            spec.pod_template,
            compact(&spec.program),
            spec.secret_names(),
            spec.cache_volume_size(),
        ]);
        parts.sort_all_objects();
        digest(&parts.to_string())
    }

    /// The slots of the workers of one attempt.
    pub(super) fn slots(&self, attempt: u32) -> Vec<Slot> {
        let id = self.id();
        let slot = |index| Slot { revision: id.clone(), attempt, role: Role::Worker(index) };
        (0..self.capabilities().workers).map(slot).collect()
    }

    /// The slot of the pod that checks this revision before it is applied.
    pub(super) fn check_slot(&self) -> Slot {
        Slot { revision: self.id(), attempt: 0, role: Role::Check }
    }

    pub(crate) fn restarted_at(&self) -> Option<&str> {
        self.restarted_at.as_deref()
    }

    pub(super) fn restore_token(&self) -> Option<&String> {
        self.spec.restore.as_ref().map(|restore| &restore.token)
    }

    /// When the spec last changed and why that edit is not applied, if its check has refused it.
    pub fn refused(status: &Status) -> Option<(Timestamp, Hold)> {
        let edit = InternalStatus::of(status).edit?;
        Some((edit.since, edit.refusal.filter(|refusal| refusal.reason != "RolledBack")?))
    }

    pub fn id(&self) -> String {
        digest(&serde_json::json!([self.digest, self.spec.parallelism, self.restarted_at]).to_string())
    }
}

fn digest(text: &str) -> String {
    format!("{:016x}", xxh3_64(text.as_bytes()))
}

impl RestartBudget {
    /// What a job's strategy remembers.
    pub fn of(status: &Status) -> Self {
        InternalStatus::of(status).budget
    }
}

/// Whether this release can read `status.internal`, which a later one may have written.
pub fn is_readable(status: &Status) -> bool {
    status.internal.as_ref().is_none_or(|internal| InternalStatus::deserialize(internal).is_ok())
}

/// Whether `restore` is the last under which an attempt has run.
pub fn has_restored(status: &Status, restore: &Restore) -> bool {
    InternalStatus::of(status).spent_restore.as_ref() == Some(&restore.token)
}

/// The status from which a job goes on after its driver and all its workers have ended: with a
/// fresh budget, and with nothing to roll back to.
pub fn interrupted(status: Status) -> Status {
    let InternalStatus { applied, spent_restore, given_up, autoscaler, .. } = InternalStatus::of(&status);
    if status.phase == Phase::Completed {
        return status;
    }
    Status {
        phase: Phase::Suspended,
        attempt: status.attempt,
        last_checkpoint: status.last_checkpoint,
        autoscaling: status.autoscaling,
        internal: Some(compact(&InternalStatus { applied, spent_restore, given_up, autoscaler, ..Default::default() })),
        ..Status::default()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct InternalStatus {
    pub applied: Option<Revision>,
    /// The applied revision has committed a checkpoint, and so is known to work.
    pub proven: bool,
    /// The revision to roll back to, until the applied one has committed a checkpoint.
    pub fallback: Option<Fallback>,
    pub edit: Option<Edit>,
    pub budget: RestartBudget,
    pub attempt: Attempt,
    pub streak: Option<Streak>,
    /// Like `streak`, for attempts that were disrupted or lost a worker before it began, which spends no restart.
    pub churn: Option<Streak>,
    /// The last attempt whose workers the checkpoint log does not fence.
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
    /// How many records the job had read when an edit last restarted it from `Completed`.
    pub revived_at: Option<u64>,
    pub held_since: Option<Timestamp>,
    pub autoscaler: Option<History>,
    pub written_at: Option<Timestamp>,
}

impl InternalStatus {
    pub fn of(status: &Status) -> Self {
        status.internal.as_ref().and_then(|internal| Self::deserialize(internal).ok()).unwrap_or_default()
    }

    /// Whether `revision` has a restore token under which no attempt is known to have run.
    pub fn has_new_restore(&self, revision: &Revision) -> bool {
        revision.restore_token().is_some_and(|token| self.spent_restore.as_ref() != Some(token))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Fallback {
    pub revision: Revision,
    pub budget: RestartBudget,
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
    /// The attempt that it served, which the label of a pod that restarts in place may not show yet.
    #[serde(default)]
    pub attempt: Option<u32>,
    pub since: Timestamp,
    /// As it was before this failure.
    pub budget: RestartBudget,
}

/// A revision that the spec asks for and that is not applied.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Edit {
    pub id: String,
    pub digest: String,
    pub since: Timestamp,
    /// It came while the job could not start, so it is applied without a check.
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
    /// The [`Revision::pod_digest`] of these pods.
    pub pod_digest: Option<String>,
    /// The UIDs of those that have served an earlier attempt.
    pub reused: BTreeSet<String>,
    /// The UIDs of standbys that were made for an earlier attempt, and now wait for the next.
    pub standbys: BTreeSet<String>,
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
    /// When the attempt first looked dead.
    #[serde(rename = "troubledSince")]
    pub suspected_since: Option<Timestamp>,
    pub stopping_since: Option<Timestamp>,
    /// Since when the replacements of silent workers have answered.
    pub replaced_since: Option<Timestamp>,
    /// The UIDs of spares that were to be deleted. That request may still be on its way.
    pub dropped_spares: BTreeSet<String>,
}

/// This many failures with no checkpoint between them mean that restarting does not help.
pub(super) const CRASH_LOOP: u32 = 3;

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
