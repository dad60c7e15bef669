//! A model of a worker's process around its work: orders, heartbeats and endings.

use std::sync::Arc;

use streamjob::{
    api::protocol::{BYSTANDER_EXIT, Ending, Report, Stage, StartOrder},
    recovery::Role,
};
use streamjob_worker::{capabilities, coordinator::ending_after_peer};

use super::{
    invariants::Invariant,
    pod::{Life, PodId, SILENCE},
    world::World,
};

/// A process's index in the world, which is also its data port.
pub type ProcessId = usize;

/// The process of one worker of one attempt.
pub struct Server {
    pub pod: PodId,
    pub attempt: u32,
    pub life: Life,
    pub report: Report,
    pub order: Option<Arc<StartOrder>>,
    pub stopping: bool,
    pub signalled: bool,
    /// Set once its supervisor has seen it exit.
    pub exit_code: Option<i32>,
    /// From when and until when it alone is frozen, and not its supervisor.
    pub frozen: (u64, u64),
}

impl Server {
    pub fn peers(&self) -> Vec<ProcessId> {
        self.order.iter().flat_map(|order| &order.peers).map(|peer| peer.data.port().into()).collect()
    }
}

impl World {
    pub fn spawn(&mut self, pod: PodId, attempt: u32, life: Life) -> ProcessId {
        let id = self.processes.len();
        let report = Report { data_port: id as u16, ..Report::default() };
        let (order, stopping, signalled, exit_code, frozen) = Default::default();
        self.processes.push(Server { pod, attempt, life, report, order, stopping, signalled, exit_code, frozen });
        id
    }

    pub fn owner_of(&self, id: ProcessId) -> u32 {
        self.pods[self.processes[id].pod].owner
    }

    fn role_of(&self, id: ProcessId) -> Role {
        self.pods[self.processes[id].pod].shown.slot.role
    }

    pub fn frozen_until(&self, id: ProcessId) -> u64 {
        self.processes[id].frozen.1.max(self.pods[self.processes[id].pod].frozen_until)
    }

    fn silent_since(&self, id: ProcessId) -> Option<u64> {
        let Server { pod, life, frozen: (from, until), .. } = self.processes[id];
        let own = (life == Life::Alive && until > self.now).then_some(from);
        self.pods[pod].silent_since(self.now).into_iter().chain(own).min()
    }

    pub fn when_awake(&mut self, id: ProcessId, act: impl FnOnce(&mut World) + Send + 'static) {
        match self.frozen_until(id) {
            until if until > self.now => self.at(until + 1, move |world| world.when_awake(id, act)),
            _ => act(self),
        }
    }

    pub fn update(&mut self, id: ProcessId, change: impl FnOnce(&mut Report)) {
        let process = &mut self.processes[id];
        if process.life == Life::Alive {
            change(&mut process.report);
            self.notify();
        }
    }

    pub fn start(&mut self, id: ProcessId, order: &StartOrder) {
        let process = &self.processes[id];
        if process.life != Life::Alive || process.order.is_some() || process.attempt != order.attempt {
            return;
        }
        let place = |id| (self.owner_of(id), self.processes[id].attempt, self.role_of(id));
        let (role, own) = (self.role_of(id), place(id));
        let twin = (0..self.processes.len()).any(|other| self.processes[other].order.is_some() && place(other) == own);
        self.require(
            Invariant::OneSetOfWorkers,
            !twin || role == Role::Check,
            format_args!("{own:?} is started twice"),
        );
        self.trace(format_args!("process {id} in pod {} has its order", self.processes[id].pod));
        self.check_pod(id, order);
        self.processes[id].order = Some(Arc::new(order.clone()));
        self.update(id, |report| report.stage = Stage::Starting);
        if matches!(role, Role::Worker(0) | Role::Check) {
            self.launches.push(id);
        }
        self.after(0..50, World::heartbeats);
    }

    pub fn stop(&mut self, id: ProcessId) {
        if !std::mem::replace(&mut self.processes[id].stopping, true) {
            if self.processes[id].report.stage != Stage::Running {
                self.end(id, Ending::Stopped);
            }
            self.after(0..50, World::heartbeats);
            self.notify();
        }
    }

    pub fn end(&mut self, id: ProcessId, ending: Ending) {
        self.when_awake(id, move |world| {
            let ending = match ending {
                Ending::Stopped | Ending::Bystander { .. } if world.processes[id].signalled => Ending::Terminated,
                ending => ending,
            };
            let code = match ending {
                Ending::Failed(_) => 1,
                Ending::Bystander { .. } => BYSTANDER_EXIT,
                _ => 0,
            };
            world.update(id, |report| report.ending = Some(ending));
            world.exit(id, code);
        });
    }

    pub fn exit(&mut self, id: ProcessId, code: i32) {
        let Server { pod, life: Life::Alive, .. } = self.processes[id] else { return };
        self.trace(format_args!("process {id} exits with {code}: {:?}", self.processes[id].report.ending));
        if self.pods[pod].has_supervisor { self.exit_supervised(id, code) } else { self.end_container(pod, code, None) }
    }

    /// Every worker at work reads the heartbeats of its neighbours.
    pub fn heartbeats(&mut self) {
        for id in 0..self.processes.len() {
            let process = &self.processes[id];
            let (Role::Worker(me), Some(order)) = (self.role_of(id), &process.order) else { continue };
            if process.life == Life::Alive && self.frozen_until(id) <= self.now {
                let peers = process.peers();
                for peer in capabilities(&order.spec).neighbours(order.spec.workers(), me) {
                    self.listen((id, me), (peers[peer as usize], peer));
                }
            }
        }
    }

    /// Each of the two is a process and its worker's index.
    fn listen(&mut self, (id, index): (ProcessId, u32), (peer, peer_index): (ProcessId, u32)) {
        let other = &self.processes[peer];
        let lost = Ending::Bystander { lost: peer_index, message: format!("worker {peer_index} is lost") };
        let ending = match (self.silent_since(peer).or(self.silent_since(id)), &other.report.ending) {
            (Some(since), _) if since + SILENCE > self.now => return,
            (Some(_), _) => lost,
            (_, Some(ending)) => ending_after_peer(index, peer_index, ending.clone()),
            _ if other.life == Life::Over => lost,
            _ if other.stopping => return self.stop(id),
            _ => return,
        };
        self.end(id, ending);
    }
}
