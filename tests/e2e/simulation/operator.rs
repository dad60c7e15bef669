//! An operator, in the order of `streamjob::operator`: plan from the cache; if that decides
//! anything, read the job and then the pods live and plan again; write under the guard; reassign pods; act.
//!
//! There is no election. Two operators both believe that they lead.

use std::{collections::BTreeMap, sync::Arc};

use streamjob::{
    api::{Duration, protocol::Report},
    recovery::{Action, Contact, Job, Plan, PodOrder, Settings, Worker, plan, pod_orders},
};

use super::{
    coverage::Seen,
    pod::{Life, POLL_RETRY, POLL_TIMEOUT, PodId, SILENCE},
    world::{Sim, World},
};

pub const PROGRESS_INTERVAL: u64 = 10_000;
/// How long a deleted pod's last state is kept.
const REMEMBER_PODS: u64 = 120_000;

enum Stop {
    Crash,
    Retry,
}

pub async fn run(sim: Sim, number: usize) {
    let mut operator = Operator::new(&sim, number);
    // The second one learns that it has lost the lease once the faults are over.
    while let Some(notifications) =
        sim.with(|world| (number == 0 || world.is_fault_period()).then_some(world.notifications))
    {
        match operator.step().await {
            Ok(wake) => sim.until(wake, |world| world.notifications != notifications).await,
            Err(Stop::Retry) => sim.sleep(0..1000).await,
            Err(Stop::Crash) => {
                sim.with(|world| world.fault_end(6000..6001));
                sim.sleep(100..6000).await;
                operator = Operator::new(&sim, number);
            }
        }
        sim.sleep(20..400).await;
    }
}

/// All that a plan depends on.
#[derive(PartialEq)]
struct View {
    version: u64,
    workers: Vec<Worker>,
}

struct Operator {
    sim: Sim,
    number: usize,
    settings: Settings,
    born: u64,
    /// The job, its UID and its version.
    job: Option<(Arc<Job>, u32, u64)>,
    pods: BTreeMap<PodId, Worker>,
    /// Since when each worker is polled, and what it last said.
    polls: BTreeMap<PodId, (u64, Option<Report>)>,
    /// A view that called for nothing, and until when. Planning is most of a seed's cost.
    idle: Option<(View, Option<u64>)>,
    /// Status is written, and nothing has been done about it yet.
    just_wrote: bool,
}

impl Operator {
    fn new(sim: &Sim, number: usize) -> Self {
        let settings = Settings {
            default_strategy: None,
            default_storage: None,
            image: "streamjob".into(),
            silence: Duration::from_millis(SILENCE),
            progress_interval: Duration::from_millis(PROGRESS_INTERVAL),
        };
        let (sim, born, (pods, polls)) = (sim.clone(), sim.with(|world| world.now), Default::default());
        Self { sim, number, settings, born, job: None, pods, polls, idle: None, just_wrote: false }
    }

    /// Tells when to take the next step even if nothing happens.
    async fn step(&mut self) -> Result<Option<u64>, Stop> {
        let (sim, number) = (self.sim.clone(), self.number);
        let stale_until = sim.with(|world| {
            let stale_until = Some(world.faults.operators[number].stale_until).filter(|until| *until > world.now);
            if stale_until.is_none() {
                self.job = read_job(world);
                self.read_pods(world);
            } else if self.job.as_ref().is_some_and(|(.., version)| *version != world.api.version) {
                world.seen.insert(Seen::StaleCache);
            }
            stale_until
        });
        let sooner = |wake: Option<u64>| wake.into_iter().chain(stale_until).min();
        let Some((mut job, uid, mut version)) = self.job.clone() else { return Ok(stale_until) };
        let (mut view, now) = sim.with(|world| (self.view(world, uid, version), world.time()));
        let pending = |wake: &Option<u64>| wake.is_none_or(|wake| wake > World::millis(now));
        if let Some((_, wake)) = self.idle.as_ref().filter(|(idle, wake)| *idle == view && pending(wake)) {
            return Ok(sooner(*wake));
        }
        let mut planned = plan(&job, &view.workers, &self.settings, now);
        if planned.decisive {
            let live = self.request(|world| read_job(world)).await?.filter(|(_, live, _)| *live == uid);
            let Some(live) = live else { return Ok(stale_until) };
            (job, _, version) = live;
            self.request(|_| ()).await?;
            let (live, later) = sim.with(|world| {
                self.read_pods(world);
                (self.view(world, uid, version), world.time())
            });
            if (&live, later) != (&view, now) {
                planned = plan(&job, &live.workers, &self.settings, later);
                view = live;
            }
        }
        let Plan { status, decisive, actions, wake, .. } = planned;
        let wake = wake.map(World::millis);
        let (orders, attempt) = (pod_orders(&status, &view.workers), status.attempt);
        let writes = decisive || status != job.status;
        if !writes && orders.is_empty() {
            self.idle = Some((view, wake));
            return Ok(sooner(wake));
        }
        if writes && !self.request(move |world| world.write_status(number, uid, version, &status)).await? {
            return Err(Stop::Retry);
        }
        let retry = (!orders.is_empty()).then(|| sim.with(|world| world.now + 1000));
        self.just_wrote = writes;
        let acted = async {
            self.reassign(orders).await?;
            self.act(actions, uid, attempt).await
        }
        .await;
        self.just_wrote = false;
        acted.map(|()| sooner(wake.into_iter().chain(retry).min()))
    }

    fn read_pods(&mut self, world: &World) {
        for (id, pod) in world.pods.iter().enumerate() {
            if pod.removed_at.is_none_or(|time| time >= self.born && time + REMEMBER_PODS > world.now) {
                let worker = Worker { gone: pod.removed_at.is_some(), ..pod.shown.clone() };
                self.pods.insert(id, worker);
            } else {
                self.pods.remove(&id);
            }
        }
    }

    fn view(&mut self, world: &mut World, uid: u32, version: u64) -> View {
        let mut workers = Vec::new();
        for (id, mut worker) in self.pods.clone() {
            if world.pods[id].owner == uid {
                self.poll(world, id, &mut worker);
            } else {
                worker.slot.revision.clear();
                worker.address = None;
            }
            workers.push(worker);
        }
        workers.sort_by(|a, b| a.slot.cmp(&b.slot));
        View { version, workers }
    }

    fn silent_since(&self, world: &World, id: PodId) -> Option<u64> {
        let (from, until) = world.faults.operators[self.number].partitioned;
        // Once the path is back, each poll finds out with its own next try.
        let until = until.saturating_sub(id as u64 % 2 * POLL_RETRY);
        world.pods[id].silent_since(world.now).into_iter().chain((until > world.now).then_some(from)).min()
    }

    /// Adds what has been heard of a worker.
    fn poll(&mut self, world: &mut World, id: PodId, worker: &mut Worker) {
        let (now, silent_since) = (world.now, self.silent_since(world, id));
        let polled = !worker.gone && worker.address.is_some();
        if polled && !self.polls.contains_key(&id) {
            self.polls.insert(id, (now, None));
            if silent_since.is_some() || world.pods[id].life == Life::Over {
                world.silence_begins();
            }
        }
        let report = world.report_of(id);
        let (Some((began, heard)), pod) = (self.polls.get_mut(&id), &world.pods[id]) else { return };
        if polled {
            // A pod's last report answers the polls that are open.
            let last_report = report.is_last() && heard.is_some();
            if silent_since.is_none() && (pod.life == Life::Alive || last_report) {
                *heard = Some(report);
            }
            let fails = |since: u64, refused| {
                let silent_for = if since.max(*began) + SILENCE <= now { SILENCE } else { POLL_TIMEOUT };
                Contact::Fails { silent_for: Duration::from_millis(silent_for), refused }
            };
            worker.contact = match silent_since {
                _ if heard.as_ref().is_some_and(Report::is_last) => Contact::Answers,
                Some(since) if since.max(*began) + POLL_TIMEOUT <= now => fails(since, false),
                Some(_) if heard.is_none() => Contact::Unknown,
                None if pod.life == Life::Over => fails(pod.over_at, true),
                _ => Contact::Answers,
            };
        }
        worker.report = worker.report.take().or_else(|| heard.clone());
    }

    async fn reassign(&self, mut orders: Vec<PodOrder>) -> Result<(), Stop> {
        self.sim.with(|world| world.random.shuffle(&mut orders));
        for order in orders {
            let sent = match order {
                PodOrder::Label { uid, slot } => {
                    self.request(move |world| world.label_pod(uid.parse().unwrap(), &slot)).await
                }
                PodOrder::Assign { uid, assignment } => {
                    self.order(&uid, move |world, id| world.assign(id, assignment.attempt)).await
                }
                PodOrder::Exit { uid, attempt } => {
                    self.order(&uid, move |world, id| world.order_exit(id, attempt)).await
                }
            };
            if let Err(Stop::Crash) = sent {
                return sent;
            }
        }
        Ok(())
    }

    async fn act(&self, mut actions: Vec<Action>, owner: u32, attempt: u32) -> Result<(), Stop> {
        self.sim.with(|world| world.random.shuffle(&mut actions));
        for action in actions {
            match action {
                Action::Create { slots, revision, .. } => {
                    let revision = Arc::new(revision);
                    for slot in slots {
                        let revision = revision.clone();
                        self.request(move |world| world.create_pod(owner, &slot, &revision)).await?;
                    }
                }
                Action::Delete { uid, at_once } => {
                    self.request(move |world| world.delete_pod(uid.parse().unwrap(), at_once)).await?;
                }
                Action::Start { uid, order } => {
                    self.order(&uid, move |world, id| world.order_start(id, *order.clone())).await?
                }
                Action::Stop { uid, .. } => self.order(&uid, move |world, id| world.order_stop(id, attempt)).await?,
            }
        }
        Ok(())
    }

    async fn order(&self, uid: &str, act: impl Fn(&mut World, PodId) + Send + 'static) -> Result<(), Stop> {
        let id = uid.parse().unwrap();
        if self.sim.with(|world| self.silent_since(world, id).is_some()) {
            return Err(Stop::Retry);
        }
        self.request(move |world| act(world, id)).await
    }

    /// Sends a request, before which the operator may pause or crash.
    async fn request<T>(&self, act: impl Fn(&mut World) -> T + Send + 'static) -> Result<T, Stop> {
        let faults = [
            Seen::ApiRefused,
            Seen::ApiReplyLost,
            Seen::ApiRequestRepeated,
            Seen::ApiRequestLandedLate,
            Seen::OperatorPaused,
            Seen::OperatorCrashed,
        ];
        let fault = self.sim.with(|world| {
            let fault = world.api_fault().then(|| world.random.choice(faults).unwrap())?;
            world.trace(format_args!("operator {} has a fault", self.number));
            world.saw(fault);
            Some(fault)
        });
        if fault == Some(Seen::OperatorPaused) {
            let end = self.sim.with(|world| world.fault_end(10..10_000));
            self.sim.until(Some(end), |_| false).await;
        }
        self.sim.with(|world| {
            match fault {
                None | Some(Seen::OperatorPaused) => return Ok(act(world)),
                Some(Seen::ApiRequestRepeated) => {
                    act(world);
                    return Ok(act(world));
                }
                Some(Seen::OperatorCrashed) => {
                    world.seen.extend(self.just_wrote.then_some(Seen::OperatorCrashedAfterStatusWrite));
                    return Err(Stop::Crash);
                }
                Some(Seen::ApiReplyLost) => drop(act(world)),
                Some(Seen::ApiRequestLandedLate) => {
                    let end = world.fault_end(1..10_000);
                    world.at(end, move |world| drop(act(world)));
                }
                Some(_) => {}
            }
            Err(Stop::Retry)
        })
    }
}

fn read_job(world: &World) -> Option<(Arc<Job>, u32, u64)> {
    Some((world.api.job.clone()?, world.api.uid, world.api.version))
}
