//! The conditions: what happened, what comes next, and what a person must do.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use streamjob_api::{Duration, Hold, Phase, protocol::MemoryUse};

use super::{
    Contact, Revision, Slot,
    actions::OLD_WORKERS,
    plan::{Pending, Planner},
    rollback::CRASH_LOOP,
};

/// A hold that lasts this long is unlikely to end by itself.
const PATIENCE: Duration = Duration::from_secs(60);
const OVERDUE: &str = "CheckpointOverdue";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Health {
    Ready,
    Reconciling,
    Stalled,
}

impl Planner<'_> {
    pub fn explain(&mut self) {
        let (health, now) = self.situation();
        let phase = self.status.phase;
        let quiet = Hold::new(&now.reason, "");
        self.set("Ready", Some(health == Health::Ready), &now);
        for (kind, holds) in [
            ("Reconciling", health == Health::Reconciling),
            ("Stalled", health == Health::Stalled),
            ("Complete", phase == Phase::Completed),
            ("Failed", phase == Phase::Failed),
        ] {
            self.set(kind, Some(holds), if holds { &now } else { &quiet });
        }
        let (healthy, why) = self.checkpoint_health();
        self.set("CheckpointHealthy", healthy, &why);
        self.explain_memory();
        self.explain_notices();
        self.point_to_notices();
        self.drop_stale_lag();
    }

    /// People read `Ready` first, and often nothing else.
    fn point_to_notices(&mut self) {
        let notices: Vec<_> = self.status.notices().map(|notice| notice.type_.clone()).collect();
        let ready = self.status.conditions.iter_mut().find(|it| it.type_ == "Ready" && it.reason == "Running");
        if let Some(ready) = ready.filter(|_| !notices.is_empty()) {
            ready.message += &format!("; see the condition {}", notices.join(" and "));
        }
    }

    /// Lag is measured at checkpoints. While there are none it grows unseen, so an old 0 would mislead.
    fn drop_stale_lag(&mut self) {
        let is_known = match self.status.phase {
            Phase::Completed => true,
            Phase::Running if self.hold.is_none() => true,
            Phase::Failed | Phase::Suspended => false,
            _ => self.status.lag != Some(0),
        };
        self.status.lag.take_if(|_| !is_known);
    }

    /// The condition appears with the first sign of pressure, since only workers of ours can tell.
    fn explain_memory(&mut self) {
        const KIND: &str = "MemoryPressure";
        let workers = self.current().into_iter().filter(|_| self.active().is_some());
        let near = workers.filter_map(|(index, worker)| Some((index, worker.report.as_ref()?.memory?)));
        let before = self.job.status.condition(KIND).map(|condition| condition.status == "True");
        if let Some((index, MemoryUse { peak_mib, limit_mib })) = near.max_by_key(|(_, memory)| memory.peak_mib) {
            let message = format!(
                "worker {index} has used up to {peak_mib}Mi of its limit of {limit_mib}Mi, at which it is killed. \
                 Raise the limit in podTemplate or raise parallelism; stateTtl bounds the state of a step"
            );
            let why = Hold::new("NearLimit", message);
            if before != Some(true) {
                self.tell(true, &why);
            }
            self.set(KIND, Some(true), &why);
        } else if before.is_some() && (self.memory.attempt.running_since.is_some() || self.active().is_none()) {
            self.set(KIND, Some(false), &Hold::new("WithinLimit", ""));
        }
    }

    pub fn set(&mut self, kind: &str, holds: Option<bool>, why: &Hold) {
        let status = holds.map_or("Unknown", |holds| if holds { "True" } else { "False" });
        let unchanged = self.job.status.condition(kind).filter(|old| old.status == status);
        let condition = Condition {
            type_: kind.into(),
            status: status.into(),
            reason: why.reason.clone(),
            message: why.message.clone(),
            observed_generation: Some(self.job.generation),
            last_transition_time: unchanged.map_or(Time(self.now), |old| old.last_transition_time.clone()),
        };
        match self.status.conditions.iter_mut().find(|old| old.type_ == kind) {
            Some(old) => *old = condition,
            None => self.status.conditions.push(condition),
        }
    }

    fn situation(&mut self) -> (Health, Hold) {
        let (mut health, mut now) = self.attempt_situation();
        let mut hold = self.hold.clone();
        let mut add = |more: Health, what: Hold| {
            if health == Health::Ready {
                now = Hold::new(
                    what.reason,
                    format!("{}. Meanwhile {}", what.message.trim_end_matches('.'), now.message),
                );
            } else {
                now.message = format!("{}. Also, {}", now.message.trim_end_matches('.'), what.message);
            }
            health = if health == Health::Stalled { health } else { more };
        };
        match &self.pending {
            Some(Pending::Refused(why)) if self.memory.applied.is_some() => {
                add(Health::Stalled, Hold::new(&why.reason, format!("the edit is not applied: {}", why.message)));
            }
            Some(Pending::Checking(revision)) => {
                let checker = self.occupant(&Slot::check(revision));
                let held = checker.map_or(self.job.refusal.as_ref(), |checker| checker.hold());
                let what =
                    held.map(|why| Hold::new(&why.reason, format!("the edit is not applied yet: {}", why.message)));
                hold = hold.or(what.clone());
                add(Health::Reconciling, what.unwrap_or_else(|| Hold::new("CheckingEdit", "checking the edit")));
            }
            Some(Pending::Settling) => {
                add(Health::Reconciling, Hold::new("ApplyingEdit", "the edit is about to be applied"))
            }
            _ => {}
        }
        let was_held = self.memory.held_since.is_some();
        self.memory.held_since = hold.as_ref().map(|_| self.memory.held_since.unwrap_or(self.now));
        if let Some(hold) = hold.filter(|hold| !was_held && hold.reason != OLD_WORKERS) {
            self.tell(true, &hold);
        }
        if self.memory.held_since.is_some_and(|since| self.due(since, PATIENCE)) {
            health = Health::Stalled;
        }
        (health, now)
    }

    fn attempt_situation(&self) -> (Health, Hold) {
        let Some(revision) = self.active() else {
            return match (self.status.phase, &self.memory.end) {
                (Phase::Completed, Some(end)) => (Health::Ready, end.why.clone()),
                (Phase::Failed, Some(end)) => (Health::Stalled, end.why.clone()),
                _ => (Health::Ready, Hold::new("Suspended", self.suspended_message())),
            };
        };
        let attempt = &self.memory.attempt;
        let why = attempt.why.clone().unwrap_or_else(|| Hold::new("Starting", "starting"));
        let (health, now) = match &self.hold {
            _ if attempt.stopping_since.is_some() => {
                (Health::Reconciling, Hold::new("Stopping", "the workers are finishing their last round"))
            }
            Some(hold) if hold.reason == OLD_WORKERS => {
                (Health::Reconciling, Hold::new(why.reason, format!("{}; {}", why.message, hold.message)))
            }
            Some(hold) if hold.reason == Hold::FLINK_RESTARTING => (Health::Reconciling, hold.clone()),
            Some(hold) => {
                let message = format!("{}; still trying, and no restart is spent", hold.message.trim_end_matches('.'));
                (Health::Reconciling, Hold::new(&hold.reason, message))
            }
            None if attempt.running_since.is_none() => (Health::Reconciling, why),
            None => (Health::Ready, Hold::new("Running", self.running_message(&revision))),
        };
        let churn = self.memory.churn.as_ref().filter(|churn| churn.failures >= 2 * CRASH_LOOP);
        match self.memory.streak.as_ref().filter(|streak| streak.failures >= CRASH_LOOP).or(churn) {
            Some(streak) => {
                let message = format!(
                    "{} failures without a new checkpoint, and the first cause was: {}. Now: {}",
                    streak.failures,
                    streak.first_cause.trim_end_matches('.'),
                    now.message
                );
                (Health::Stalled, Hold::new("CrashLooping", message))
            }
            None => (health, now),
        }
    }

    pub fn running_message(&self, revision: &Revision) -> String {
        let (attempt, workers) = (self.status.attempt, revision.spec.parallelism);
        let origin = match self.status.restored_from {
            Some(from) => format!(", resumed from checkpoint {}", from.id),
            None if attempt > 1 => ", with no checkpoint to resume from: state starts empty".into(),
            None => String::new(),
        };
        let unit = if revision.spec.flink.is_some() { "slot" } else { "worker" };
        format!("attempt {attempt} is running on {workers} {unit}{}{origin}", if workers == 1 { "" } else { "s" })
    }

    pub fn suspended_message(&self) -> String {
        let at = self.status.last_checkpoint.map(|checkpoint| format!(" at checkpoint {}", checkpoint.id));
        format!("suspended{}", at.unwrap_or_default())
    }

    fn checkpoint_health(&mut self) -> (Option<bool>, Hold) {
        let spec = self.memory.applied.as_ref().map(|applied| &applied.spec).or(self.job.spec.as_ref().ok());
        let Some(interval) = spec.and_then(|spec| spec.checkpointing.as_ref()).map(|it| it.interval()) else {
            let message = "checkpointing is off: after a restart state starts empty, and output may repeat";
            return (Some(false), Hold::new("CheckpointingOff", message));
        };
        let active = self.active().is_some();
        let outage = self.hold.clone().filter(|hold| hold.reason.starts_with("Storage"));
        let warning = self.current().into_iter().find_map(|(_, worker)| worker.live_report()?.warning.clone());
        if let Some(why) = outage.or(warning.filter(|_| active)) {
            return (Some(false), why);
        }
        if let Some(end) =
            self.memory.end.as_ref().filter(|end| matches!(&*end.why.reason, "CheckpointDamaged" | "Fenced"))
        {
            return (Some(false), end.why.clone());
        }
        let last = self.status.last_checkpoint;
        let allowed = Duration::from_millis(interval.millis().saturating_mul(2).saturating_add(PATIENCE.millis()));
        // A new leader knows only the checkpoint in status, which may be old, so the last verdict stands.
        let unheard = self.current().iter().any(|(index, worker)| *index == 0 && worker.contact == Contact::Unknown);
        let was_overdue = self.job.status.condition("CheckpointHealthy").is_some_and(|it| it.reason == OVERDUE);
        let running_since = self.memory.attempt.running_since.filter(|_| active && (!unheard || was_overdue));
        if running_since.is_some_and(|since| self.due(last.map_or(since, |last| last.time.max(since)), allowed)) {
            return (Some(false), Hold::new(OVERDUE, format!("no checkpoint was committed for {allowed}")));
        }
        match last {
            Some(last) => (Some(true), Hold::new("Committed", format!("checkpoint {} is the newest", last.id))),
            None => (None, Hold::new("NoCheckpointYet", "no checkpoint has been seen yet")),
        }
    }
}
