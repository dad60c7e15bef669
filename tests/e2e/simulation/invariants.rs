//! The invariants, checked from outside at each write: to status, to the log and to the sink.

use std::collections::{BTreeMap, BTreeSet};

use streamjob::{
    api::{Phase, Reason, RestoreFrom, Status, protocol::StartOrder},
    checkpoint::Start,
    recovery::Revision,
};

use super::{
    coverage::Seen,
    pod::PodId,
    server::{ProcessId, Server},
    sink::Positions,
    workload::meta,
    world::World,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invariant {
    /// No attempt commits once a later one has claimed the log.
    OneCommitter,
    /// An attempt resumes from the newest commit, whose files are all there.
    NothingLost,
    /// No file of a retained checkpoint is deleted.
    RetainedFilesStay,
    /// No input or output of a running compaction is deleted, unless its attempt is fenced.
    CompactionFilesStay,
    /// Every record is published once, in order.
    ExactlyOnce,
    /// A failure is counted at most once, and a count is never taken back.
    CountedOnce,
    /// A failure has a fault behind it, and an error in reaching the API, the bucket or a healthy
    /// worker is none.
    NoInventedFailure,
    /// A worker that was killed beside its supervisor is not recorded as unresponsive.
    KillsAreSeen,
    /// A killed worker, an edit that leaves the pods as they are, and a rescale replace no pod that has a supervisor.
    PodsStay,
    /// No work begins before the restart delay is over.
    DelayKept,
    /// No worker of an attempt is started twice.
    OneSetOfWorkers,
    /// Without a fault, only a change by the user starts an attempt, and at most one.
    OneRedeploy,
    /// A restore token resets the state exactly once, and nothing else ever does.
    OneReset,
    /// Once faults stop, the job gets to where its spec asks, or says what its owner must do.
    Converges,
    /// A steady job has its status written once in a while, and a completed one never.
    StopsWriting,
}

/// What has happened so far, as far as the invariants need it.
#[derive(Default)]
pub struct History {
    /// Status writes that were let through, even if they changed nothing.
    pub writes: u64,
    /// The attempts, by job, that had a fault. Checks are attempt 0.
    faulted: BTreeSet<(u32, u32)>,
    /// Something has happened that may make a worker or a supervisor silent, or take a pod away.
    pods_disturbed: bool,
    /// When each attempt of each job may begin.
    deadlines: BTreeMap<(u32, u32), u64>,
    /// The user's changes that have not cost an attempt yet.
    unspent_changes: u32,
    /// The restarts that the user asked for and that have not been made yet.
    unspent_restarts: u32,
    /// Nothing has changed since a new revision was last applied.
    deployed: bool,
    /// Who was told that their claim, or their commit, had this number.
    claims: BTreeMap<u64, ProcessId>,
    commits: BTreeMap<u64, (ProcessId, String)>,
    /// The lineage of the log's newest entry.
    pub lineage: Option<String>,
    /// The restore tokens that were acted on.
    pub resets: BTreeSet<String>,
    /// The lineages that must begin with empty state.
    empty: BTreeSet<String>,
    newest_owner: u32,
    /// The job from which a worker of a deleted job of the same name took the log back.
    pub taken_back_from: Option<u32>,
}

impl History {
    pub fn job_created(&mut self) {
        (self.unspent_changes, self.unspent_restarts, self.deployed) = (1, 0, false);
    }

    pub fn changed(&mut self) {
        (self.unspent_changes, self.deployed) = (self.unspent_changes + 1, false);
    }

    pub fn restart_requested(&mut self) {
        self.unspent_restarts += 1;
    }

    /// False if there is none to spend.
    fn spend_restart(&mut self) -> bool {
        self.unspent_restarts.checked_sub(1).map(|left| self.unspent_restarts = left).is_some()
    }

    pub fn had_fault(&self, job: u32, attempt: u32) -> bool {
        self.faulted.contains(&(job, attempt))
    }

    pub fn has_claimed(&self, id: ProcessId) -> bool {
        self.claims.values().any(|claimant| *claimant == id)
    }
}

impl World {
    pub fn record_fault(&mut self, id: PodId, fault: Seen) {
        let (pod, process) = (&self.pods[id], &self.processes[self.pods[id].process]);
        self.history.faulted.insert((pod.owner, process.attempt));
        // An idle pod with a supervisor may already be meant for a later attempt.
        if pod.has_supervisor && process.order.is_none() {
            self.history.faulted.insert((pod.owner, process.attempt + 1));
        }
        let is_kill = matches!(fault, Seen::WorkerCrashed | Seen::WorkerCrashedBetweenWrites);
        self.history.pods_disturbed |= !(is_kill && pod.has_supervisor);
    }

    /// Whether the only faults of pods so far were kills that a supervisor saw, and operators could ask it.
    fn has_only_seen_kills(&self) -> bool {
        !self.history.pods_disturbed && !self.seen.contains(&Seen::OperatorPartitioned)
    }

    /// Compares the pod of a worker that takes `order` with that of the same worker in the attempt before.
    pub fn check_pod(&mut self, id: ProcessId, order: &StartOrder) {
        let (process, pod) = (&self.processes[id], &self.pods[self.processes[id].pod]);
        let is_before = |other: &&Server| {
            let place = &self.pods[other.pod];
            (place.owner, place.shown.slot.role, other.attempt + 1) == (pod.owner, pod.shown.slot.role, order.attempt)
        };
        let Some((old, before)) = self.processes.iter().filter(is_before).find_map(|it| Some((it, it.order.as_ref()?)))
        else {
            return;
        };
        let is_kept = old.pod == process.pod;
        let kept_standby = !is_kept && self.pods[process.pod].created_for.attempt < order.attempt;
        let seen = [
            (is_kept && before.spec.checkpointing != order.spec.checkpointing, Seen::EditedInPlace),
            (kept_standby, Seen::StandbyKept),
            (self.manifest.has_old_image, Seen::OldImageRestarted),
        ];
        // A new operator may decide before it has heard from every pod.
        let excuses = [Seen::BadEdit, Seen::RestartRequested, Seen::Suspended, Seen::GaveUp, Seen::OperatorCrashed];
        let must_stay = self.pods[old.pod].has_supervisor
            && self.has_only_seen_kills()
            && self.api.job.as_ref().is_some_and(|job| job.status.failures.len() < 3)
            && !excuses.iter().any(|seen| self.seen.contains(seen))
            && self.faults.operators.len() == 1
            && self.manifest.spec.pod_template.is_none();
        self.seen.extend(seen.into_iter().filter_map(|(happened, seen)| happened.then_some(seen)));
        self.require(Invariant::PodsStay, is_kept || !must_stay, format_args!("process {id} has a new pod"));
    }

    pub fn check_status(&mut self, old: &Status, new: &Status) {
        let (job, attempt) = (self.api.uid, old.attempt);
        // A record whose cause is corrected later is still the same failure.
        let known = old.failures.last().map(|last| (last.attempt, last.time));
        let failure = new.failures.last().filter(|last| Some((last.attempt, last.time)) != known);
        let counted = failure.is_some_and(|failure| failure.reason != Reason::Disrupted);
        let once = new.attempt >= attempt
            && (old.restarts..=old.restarts + u32::from(counted)).contains(&new.restarts)
            && new.failures.len() >= old.failures.len()
            && new.failures.is_sorted_by(|a, b| a.attempt < b.attempt)
            && failure.is_none_or(|failure| failure.attempt == attempt);
        let counts = |status: &Status| (status.attempt, status.restarts, status.failures.len());
        let (before, after) = (counts(old), counts(new));
        self.require(
            Invariant::CountedOnce,
            once,
            format_args!("attempt, restarts and failures went from {before:?} to {after:?}"),
        );
        self.history.deadlines.extend(new.next_restart_time.map(|time| ((job, new.attempt), World::millis(time))));
        for (seen, happened) in [
            (Seen::Restarted, new.restarts > old.restarts),
            // A waiting edit revives the job in the same write.
            (Seen::GaveUp, new.phase == Phase::Failed || failure.is_some() && new.phase == Phase::Pending),
            (Seen::Suspended, new.phase == Phase::Suspended),
        ] {
            self.seen.extend(happened.then_some(seen));
        }
        if let Some(failure) = failure {
            let revision = Revision::applied(old).unwrap();
            let flawed = self.manifest.flaw_of(&revision.spec).is_some();
            let explained = self.history.taken_back_from == Some(job)
                || match failure.reason {
                    Reason::IncompatibleState => flawed,
                    // The checkpoint that it names may have been collected since.
                    Reason::InvalidSpec => revision.spec.restore.is_some_and(|restore| restore.checkpoint.is_some()),
                    reason => !reason.is_fatal() && (flawed || self.history.had_fault(job, attempt)),
                };
            self.require(Invariant::NoInventedFailure, explained, format_args!("{failure:?}"));
            let is_misnamed = failure.reason == Reason::Unresponsive && self.has_only_seen_kills();
            self.require(Invariant::KillsAreSeen, !is_misnamed, format_args!("{failure:?}"));
        }
        if new.attempt > attempt {
            self.check_new_attempt(old, new, failure.is_some());
        }
    }

    fn check_new_attempt(&mut self, old: &Status, new: &Status, failed: bool) {
        let (job, applied) = (self.api.uid, Revision::applied(new).unwrap());
        let same = Revision::applied(old).is_some_and(|old| old.id() == applied.id());
        if failed && !same && applied.spec != self.manifest.wanted() {
            let flaw = self.manifest.flaw_of(&applied.spec);
            self.require(Invariant::Converges, flaw.is_none(), format_args!("rolled back to a spec that never worked"));
            return self.saw(Seen::RolledBack);
        }
        // A failed job that is asked to restart first runs the spec that it had, and then tries the edit again.
        let keeps_spec = Revision::applied(old).is_some_and(|old| old.spec == applied.spec);
        let asked = !same && keeps_spec && self.history.spend_restart();
        if old.phase == Phase::Failed && !same && keeps_spec && applied.spec != self.manifest.wanted() {
            return self.require(Invariant::OneRedeploy, asked, format_args!("nobody asked for a restart"));
        }
        // So does one that is rescaled while its spec holds a refused edit. The rescale pays for that second attempt.
        if old.phase == Phase::Failed && same && applied.spec != self.manifest.wanted() {
            let changed = self.history.unspent_changes > 0;
            return self.require(Invariant::OneRedeploy, changed, format_args!("nothing revives the job"));
        }
        // Replacing workers that never had an order interrupts nothing.
        let idle = !(self.processes.iter())
            .any(|it| (self.pods[it.pod].owner, it.attempt) == (job, old.attempt) && it.order.is_some());
        if !same {
            self.seen.extend((old.attempt > 0).then_some(Seen::Redeployed));
            let again = std::mem::replace(&mut self.history.deployed, true);
            self.require(Invariant::OneRedeploy, !again, format_args!("one edit is deployed a second time"));
        } else if failed || idle {
            return;
        }
        let paid = self.history.unspent_changes.checked_sub(1);
        self.require(Invariant::OneRedeploy, paid.is_some(), format_args!("nothing calls for attempt {}", new.attempt));
        self.history.unspent_changes = paid.unwrap_or_default();
    }

    /// An entry now ends the log, whether or not its writer ever learns of that.
    pub fn check_entry(&mut self, id: ProcessId, entry: &[u8]) {
        let (owner, order) = (self.owner_of(id), self.processes[id].order.clone().unwrap());
        let early = self.history.deadlines.get(&(owner, order.attempt)).is_some_and(|deadline| *deadline > self.now);
        self.require(Invariant::DelayKept, !early, format_args!("attempt {} has claimed early", order.attempt));
        if owner < self.history.newest_owner {
            self.trace(format_args!("a deleted job takes the log back"));
            self.history.taken_back_from = Some(self.history.newest_owner);
        }
        self.history.newest_owner = self.history.newest_owner.max(owner);

        let (_, rest) = str::from_utf8(entry).unwrap().split_once(r#""lineage":""#).unwrap();
        let (lineage, _) = rest.split_once('"').unwrap();
        let before = self.history.lineage.replace(lineage.into());
        if before.as_deref() != Some(lineage) {
            let restore = order.spec.restore.as_ref();
            let asked = restore.map_or(before.is_none(), |restore| self.history.resets.insert(restore.token.clone()));
            self.require(Invariant::OneReset, asked, format_args!("process {id} resets the state under {restore:?}"));
            if restore.is_none_or(|restore| restore.from == RestoreFrom::Empty) {
                self.history.empty.insert(lineage.into());
            }
            self.seen.extend(before.map(|_| Seen::Reset));
        }
    }

    pub fn check_claim(&mut self, id: ProcessId, start: &Start) {
        let (claim, from) = (start.claim, start.checkpoint.as_ref().map(|checkpoint| checkpoint.id));
        self.trace(format_args!("process {id} holds claim {claim}, and resumes from {from:?} in {}", start.lineage));
        let taken = self.history.claims.insert(claim, id).is_some();
        let mut commits = self.history.commits.range(claim..);
        let overrun = commits.any(|(number, _)| *number == claim || !self.is_claimed_for(*number));
        self.require(Invariant::OneCommitter, !taken && !overrun, format_args!("claim {claim} fences nobody"));

        let mut earlier = self.history.commits.range(..claim);
        let newest = earlier.rfind(|(_, (_, lineage))| *lineage == start.lineage).map(|(number, _)| *number);
        self.require(Invariant::NothingLost, from >= newest, format_args!("resumed from {from:?}, not {newest:?}"));

        let token = self.processes[id].order.as_ref().and_then(|order| Some(order.spec.restore.clone()?.token));
        let ignored = token.filter(|token| !self.history.resets.contains(token));
        self.require(Invariant::OneReset, ignored.is_none(), format_args!("restore {ignored:?} is ignored"));
        if !self.sink.published.contains_key(&start.lineage) {
            let kept = from.is_some() == self.history.empty.contains(&start.lineage);
            self.require(Invariant::OneReset, !kept, format_args!("the restore starts from {from:?}"));
            let mut positions = Positions::default();
            let parts = start.checkpoint.iter().flat_map(|checkpoint| &checkpoint.parts);
            parts.flat_map(|part| meta(part).positions).for_each(|(shard, position)| positions[shard] = position);
            self.sink.published.insert(start.lineage.clone(), positions);
        }
    }

    /// Whether the commit with this number was made by the holder of the last claim up to it.
    fn is_claimed_for(&self, number: u64) -> bool {
        let holder = self.history.claims.range(..=number).next_back();
        holder.is_some_and(|(_, holder)| *holder == self.history.commits[&number].0)
    }

    pub fn check_commit(&mut self, id: ProcessId, start: &Start, number: u64) {
        let taken = self.history.commits.insert(number, (id, start.lineage.clone())).is_some();
        let alone = !taken && self.is_claimed_for(number);
        self.require(
            Invariant::OneCommitter,
            alone,
            format_args!("process {id} commits {number} after another's claim"),
        );
    }

    /// A fenced attempt may well find its files collected.
    pub fn check_collection(&mut self, start: &Start, lost: Option<&str>) {
        let fenced = self.history.claims.keys().any(|claim| *claim > start.claim);
        self.require(Invariant::NothingLost, lost.is_none() || fenced, format_args!("{lost:?} was collected"));
    }
}

#[test]
fn a_requested_restart_pays_for_one_restart_and_an_edit_for_none() {
    let mut history = History::default();
    history.changed();
    assert!(!history.spend_restart());
    history.restart_requested();
    assert_eq!([history.spend_restart(), history.spend_restart()], [true, false]);
}
