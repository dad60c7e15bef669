//! A model of the supervisor, the first process of a pod that restarts in place.

use streamjob::api::{
    Failure, Reason,
    protocol::{Ending, Report, StartOrder, SupervisorReport},
};

use super::{
    coverage::Seen,
    pod::{Life, PodId, SILENCE},
    server::ProcessId,
    world::{RemovedGuard, World},
};

impl World {
    /// What a poll of the pod's control port is told.
    pub fn report_of(&self, id: PodId) -> Report {
        let (pod, process) = (&self.pods[id], &self.processes[self.pods[id].process]);
        if !pod.has_supervisor {
            return process.report.clone();
        }
        let (attempt, exit_code, exiting) = (process.attempt, process.exit_code, pod.exiting);
        Report {
            ending: process.report.ending.clone().filter(|_| exit_code.is_some()),
            supervisor: Some(SupervisorReport { attempt, exit_code, exiting, log_tail: String::new() }),
            ..process.report.clone()
        }
    }

    fn when_supervisor_is_awake(&mut self, id: PodId, act: impl FnOnce(&mut World) + Send + 'static) {
        match self.pods[id].frozen_until {
            _ if self.pods[id].life != Life::Alive => {}
            until if until > self.now => self.at(until + 1, move |world| world.when_supervisor_is_awake(id, act)),
            _ => act(self),
        }
    }

    pub fn order_start(&mut self, id: PodId, order: StartOrder) {
        let process = self.pods[id].process;
        self.kill_if_it_stays_frozen(process);
        self.when_awake(process, move |world| world.start(process, &order));
    }

    pub fn order_stop(&mut self, id: PodId, attempt: u32) {
        let process = self.pods[id].process;
        if self.processes[process].attempt == attempt || self.removed == Some(RemovedGuard::ObeysLateOrders) {
            self.when_awake(process, move |world| world.stop(process));
        }
    }

    pub fn assign(&mut self, id: PodId, attempt: u32) {
        self.when_supervisor_is_awake(id, move |world| {
            let old = &mut world.processes[world.pods[id].process];
            if attempt <= old.attempt || world.pods[id].exiting {
                return;
            }
            let (was_alive, had_order) =
                (std::mem::replace(&mut old.life, Life::Over) == Life::Alive, old.order.is_some());
            world.saw(if had_order { Seen::RestartedInPlace } else { Seen::IdlePodReassigned });
            world.seen.extend((was_alive && had_order).then_some(Seen::WorkerKilledForNextAttempt));
            world.pods[id].process = world.spawn(id, attempt, Life::Alive);
            world.trace(format_args!("pod {id} serves attempt {attempt} with process {}", world.pods[id].process));
            world.after(0..50, World::heartbeats);
            world.notify();
        });
    }

    pub fn order_exit(&mut self, id: PodId, attempt: u32) {
        if attempt >= self.processes[self.pods[id].process].attempt {
            self.begin_exit(id);
        }
    }

    pub fn begin_exit(&mut self, id: PodId) {
        self.pods[id].exiting = true;
        self.when_supervisor_is_awake(id, move |world| world.exit_if_done(id));
        self.notify();
    }

    fn exit_if_done(&mut self, id: PodId) {
        if let Some(code) = self.processes[self.pods[id].process].exit_code.filter(|_| self.pods[id].exiting) {
            self.end_container(id, code, None);
        }
    }

    /// On a crowded node, peers may notice the exit long before the supervisor does.
    pub fn exit_supervised(&mut self, id: ProcessId, code: i32) {
        self.processes[id].life = Life::Over;
        let (pod, is_slow) = (self.processes[id].pod, self.is_fault_period() && self.chance(0.1));
        let seen_at = if is_slow { self.fault_end(2000..6000) } else { self.now + self.random.u64(..30) };
        self.at(seen_at, move |world| {
            world.when_supervisor_is_awake(pod, move |world| {
                world.processes[id].exit_code = Some(code);
                world.exit_if_done(pod);
                world.notify();
            });
        });
        self.after(0..50, World::heartbeats);
        self.notify();
    }

    pub fn freeze_supervised(&mut self, id: ProcessId) {
        let (now, end) = (self.now, self.fault_end(2000..25_000));
        let (from, until) = self.processes[id].frozen;
        self.processes[id].frozen = (if until > now { from } else { now }, until.max(end));
        if self.processes[id].order.is_some() {
            self.kill_if_it_stays_frozen(id);
        }
        self.silence_lasts_until(end);
    }

    fn kill_if_it_stays_frozen(&mut self, id: ProcessId) {
        let (pod, deadline) = (self.processes[id].pod, self.now + SILENCE);
        if self.processes[id].frozen.1 <= deadline {
            return;
        }
        self.at(deadline, move |world| {
            world.when_supervisor_is_awake(pod, move |world| {
                if world.processes[id].life == Life::Alive && world.processes[id].frozen.1 > world.now {
                    world.saw(Seen::SilentWorkerKilled);
                    let silent = Failure::new(Reason::Unresponsive, "its process said nothing");
                    world.update(id, |report| report.ending = Some(Ending::Failed(silent)));
                    world.exit(id, 137);
                }
            });
        });
    }
}
