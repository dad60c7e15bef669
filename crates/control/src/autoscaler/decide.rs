//! One look at the job: whether it is time to act, and what the job's owner gets to read.

use streamjob_api::{AutoscalingStatus, Duration, Timestamp};

use super::{
    demand::Demand,
    history::{Backoff, History, Increase, Trend, TrendKind},
    limit::{Limit, limit, outside_limit},
    observation::{Observation, Shortage, State},
    reason::Reason,
};

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;
/// How long an increase that did not help, a failed rescale and an announced obstacle are remembered.
const MEMORY: Duration = Duration::from_secs(HOUR);
/// The longest wait before workers that could not start are asked for again.
const LONGEST_SHORTAGE_WAIT: Duration = Duration::from_secs(30 * MINUTE);
/// The first and the longest wait after a rollback. They are long, since each try interrupts the job.
const ROLLBACK_WAITS: (Duration, Duration) = (Duration::from_secs(HOUR), Duration::from_secs(24 * HOUR));

#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub status: AutoscalingStatus,
    pub history: History,
    /// The reason and the message of `status` are to be published as an event.
    pub is_event: bool,
    pub is_warning: bool,
    /// When to look again even if nothing changes.
    pub wake: Option<Timestamp>,
}

/// Takes one look at a job. `status` and `history` are those of the last decision, if there was one.
pub fn decide(job: &Observation, status: Option<&AutoscalingStatus>, history: &History) -> Decision {
    let decision = Decision {
        status: status.cloned().unwrap_or_default(),
        history: history.clone(),
        is_event: false,
        is_warning: false,
        wake: None,
    };
    let mut look = Look { job, decision };
    look.forget_what_is_old();
    look.follow_spec();
    if !look.decision.is_event {
        look.follow_state();
    }
    look.decision
}

struct Look<'a> {
    job: &'a Observation<'a>,
    decision: Decision,
}

impl Look<'_> {
    /// How long a new attempt warms up, how long an overload must last, and how long added workers get to start.
    /// It stays well under the minute after which a job that waits for workers counts as stalled.
    fn patience(&self) -> Duration {
        Duration::from_millis((self.job.settings.catch_up_time().millis() / 10).clamp(5_000, 30_000))
    }

    fn forget_what_is_old(&mut self) {
        let is_old = |time| MEMORY.after(time) <= self.job.now;
        let history = &mut self.decision.history;
        history.backoff.take_if(|backoff| is_old(backoff.until));
        history.announced.retain(|_, time| !is_old(*time));
    }

    fn follow_spec(&mut self) {
        let Observation { settings, spec_parallelism, .. } = *self.job;
        let chosen = self.decision.status.parallelism;
        let seen = self.decision.history.spec_parallelism.replace(spec_parallelism);
        let is_set = chosen == 0 || seen.is_some_and(|seen| seen != spec_parallelism);
        let wanted = if is_set { spec_parallelism } else { chosen };
        let bounded = settings.bound(wanted);
        let why = match (is_set, bounded == wanted) {
            (false, true) => return,
            (true, true) => "as spec.parallelism says".into(),
            (true, false) => format!("the nearest to spec.parallelism, which is {wanted}"),
            (false, false) => format!("in place of {chosen}"),
        };
        self.decision.history = History { spec_parallelism: Some(spec_parallelism), ..History::default() };
        let (min, max) = (settings.min, settings.max);
        let message = format!("{}, {why}; from here the load chooses from {min} to {max}", count(bounded));
        self.choose(bounded, Reason::SetBySpec, message);
    }

    fn follow_state(&mut self) {
        // A trend goes on only if this look shows it again.
        let trend = self.decision.history.trend.take();
        match &self.job.state {
            State::NotRunning | State::Rescaling { shortage: None, .. } => {}
            State::Ended => self.drop_request(),
            // An edit may change what a row costs, so rates from before it prove nothing.
            State::Edited => self.decision.history.increase = None,
            State::Rescaling { since, shortage: Some(shortage) } => self.withdraw(*since, shortage),
            State::RolledBack(cause) => self.accept_rollback(cause),
            State::Outage(cause) => {
                let since = self.extend(trend, TrendKind::Outage, |_| 0).since;
                if self.has_elapsed(since, self.patience()) {
                    self.explain(Reason::LimitedByOutage, format!("not adding workers during an outage: {cause}"));
                }
            }
            State::Running { since, .. } if !self.has_elapsed(*since, self.patience()) => {}
            State::Running { loads: None, .. } => {
                let message = "the workers report no load, as those of an older release do, so their number stays. \
                               Request a restart, which gives them the operator's image";
                self.explain(Reason::LoadUnknown, message.into());
            }
            State::Running { loads: Some(loads), .. } => {
                self.follow_load(&Demand::new(loads, self.job.settings), trend)
            }
        }
    }

    fn follow_load(&mut self, demand: &Demand, trend: Option<Trend>) {
        // Workers that wait for a slow service look busy at any number, so only a backlog is worth another try.
        self.decision.history.increase.take_if(|last| demand.is_behind() && MEMORY.after(last.time) <= self.job.now);
        if demand.needs_more() {
            return match limit(demand, self.decision.history.increase) {
                Some(limit) => self.stay(demand, limit, trend),
                None => self.scale_up(demand, trend),
            };
        }
        if let Some(limit) = outside_limit(demand).filter(|_| demand.is_falling_behind()) {
            return self.stay(demand, limit, trend);
        }
        if demand.is_behind() {
            return;
        }
        if self.names_obstacle() {
            self.say(Reason::KeepingUp, format!("the job keeps up with {}", count(demand.workers())));
        }
        if let Some(fewer) = demand.fewer() {
            self.decision.history.increase = None;
            self.scale_down(demand, fewer, trend);
        }
    }

    /// A limit has a trend of its own, so that one look which misses it adds no workers.
    fn stay(&mut self, demand: &Demand, (reason, why): Limit, trend: Option<Trend>) {
        let since = self.extend(trend, TrendKind::Limited, |_| 0).since;
        if self.has_elapsed(since, self.patience()) && !self.is_backing_off(true) {
            self.explain(reason, format!("not adding workers, although {}: {why}", demand.describe()));
        }
    }

    /// A rescale that is still to come would start the job again, which only its owner may do.
    fn drop_request(&mut self) {
        let (status, running) = (&self.decision.status, self.job.workers);
        let message = format!("staying at {}, since the job has ended", count(running));
        if status.parallelism != running && status.reason != Reason::SetBySpec.to_string() {
            self.choose(running, Reason::JobEnded, message);
        } else if self.names_obstacle() {
            self.say(Reason::JobEnded, message);
        }
    }

    fn names_obstacle(&self) -> bool {
        Reason::OBSTACLES.iter().any(|reason| reason.to_string() == self.decision.status.reason)
    }

    fn scale_up(&mut self, demand: &Demand, trend: Option<Trend>) {
        let (from, more) = (demand.workers(), demand.more());
        let since = self.extend(trend, TrendKind::More, |_| more).since;
        if !self.has_elapsed(since, self.patience()) || self.is_backing_off(true) {
            return;
        }
        // The lower of two looks, so that one odd measurement does not set the size.
        let to =
            trend.map(|trend| trend.workers).filter(|before| *before > from).map_or(more, |before| before.min(more));
        let (capacity, partitions) = (demand.capacity() as u64, demand.partitions);
        self.decision.history.increase = Some(Increase { from, capacity, partitions, time: self.job.now });
        self.choose(to, Reason::ScalingUp, format!("from {from} to {}: {}", count(to), demand.describe()));
    }

    fn scale_down(&mut self, demand: &Demand, fewer: u32, trend: Option<Trend>) {
        let Trend { since, workers: most, .. } = self.extend(trend, TrendKind::Fewer, |most| most.max(fewer));
        let delay = self.job.settings.scale_down_delay();
        let (from, to) = (demand.workers(), self.job.settings.bound(most));
        if self.has_elapsed(since, delay) && !self.is_backing_off(false) && to < from {
            let message = format!(
                "from {from} to {}, which would have been enough for {delay}: {}",
                count(to),
                demand.describe()
            );
            self.choose(to, Reason::ScalingDown, message);
        }
    }

    /// Settles for the workers that there is room for. Those that `min` asks for are never given up.
    fn withdraw(&mut self, since: Timestamp, Shortage { room, cause }: &Shortage) {
        let (asked, running) = (self.decision.status.parallelism, self.job.workers);
        let partitions = self.decision.history.increase.map(|increase| increase.partitions).unwrap_or_default();
        let fits = partitions.even(running + 1..=*room).rfind(|workers| *workers < asked);
        let to = self.job.settings.bound(fits.unwrap_or(running));
        if to >= asked || !self.has_elapsed(since, self.patience()) {
            return;
        }
        // Long enough for a cluster to add the node that the waiting workers have made it order.
        let wait = self.back_off(true, (Duration::from_millis(4 * self.patience().millis()), LONGEST_SHORTAGE_WAIT));
        let (verb, cause) = (if to == running { "staying at" } else { "settling for" }, cause.trim_end_matches('.'));
        let message =
            format!("{verb} {}, since {asked} cannot start: {cause}. The next try is in {wait} or later", count(to));
        self.choose(to, Reason::WorkersCannotStart, message);
    }

    /// Asks for the number that the job has gone back to, unless `min` or `max` forbids it.
    fn accept_rollback(&mut self, cause: &str) {
        let (asked, running) = (self.decision.status.parallelism, self.job.workers);
        if self.job.settings.bound(running) != running {
            return;
        }
        let (wait, cause) = (self.back_off(asked > running, ROLLBACK_WAITS), cause.trim_end_matches('.'));
        let message =
            format!("staying at {}, since with {asked} {cause}. The next try is in {wait} or later", count(running));
        self.choose(running, Reason::RescaleRolledBack, message);
    }

    /// Records a failed rescale, and returns the wait, which doubles with each failure in a row.
    fn back_off(&mut self, upward: bool, (first, longest): (Duration, Duration)) -> Duration {
        let history = &mut self.decision.history;
        let before = history.backoff.filter(|backoff| backoff.upward == upward).map_or(0, |backoff| backoff.failures);
        let wait = Duration::from_millis(first.millis() << before.min(16)).min(longest);
        history.backoff = Some(Backoff { upward, until: wait.after(self.job.now), failures: before + 1 });
        wait
    }

    fn is_backing_off(&mut self, upward: bool) -> bool {
        let backoff = self.decision.history.backoff.filter(|backoff| backoff.upward == upward);
        backoff.is_some_and(|backoff| !self.has_elapsed(backoff.until, Duration::ZERO))
    }

    /// Continues `trend` if it is of this kind, and else begins one. `workers` is given the trend's number so far.
    fn extend(&mut self, trend: Option<Trend>, kind: TrendKind, workers: impl Fn(u32) -> u32) -> Trend {
        let trend = trend.filter(|trend| trend.kind == kind).unwrap_or(Trend { kind, since: self.job.now, workers: 0 });
        *self.decision.history.trend.insert(Trend { workers: workers(trend.workers), ..trend })
    }

    /// Whether `wait` has passed since `start`. If not, asks for a look when it has.
    fn has_elapsed(&mut self, start: Timestamp, wait: Duration) -> bool {
        let time = wait.after(start);
        if time > self.job.now {
            self.decision.wake = Some(time);
        }
        time <= self.job.now
    }

    fn choose(&mut self, workers: u32, reason: Reason, message: String) {
        self.decision.status.parallelism = workers;
        self.decision.history.trend = None;
        self.decision.is_event = true;
        self.say(reason, message);
    }

    /// Says why no workers are added. The first message stays, and a reason that comes and goes is one event.
    fn explain(&mut self, reason: Reason, message: String) {
        let name = reason.to_string();
        if self.decision.status.reason != name {
            let announced = &mut self.decision.history.announced;
            self.decision.is_event = !announced.contains_key(&name);
            announced.entry(name).or_insert(self.job.now);
            self.say(reason, message);
        }
    }

    fn say(&mut self, reason: Reason, message: String) {
        (self.decision.status.reason, self.decision.status.message) = (reason.to_string(), message);
        self.decision.is_warning = reason.is_warning();
    }
}

fn count(workers: u32) -> String {
    format!("{workers} worker{}", if workers == 1 { "" } else { "s" })
}
