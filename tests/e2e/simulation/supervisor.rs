//! A model of a worker's supervisor: orders, heartbeats and endings.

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

impl World {
    pub fn when_awake(&mut self, id: PodId, act: impl FnOnce(&mut World) + Send + 'static) {
        match self.pods[id].frozen_until {
            until if until > self.now => self.at(until + 1, move |world| world.when_awake(id, act)),
            _ => act(self),
        }
    }

    pub fn update(&mut self, id: PodId, change: impl FnOnce(&mut Report)) {
        let pod = &mut self.pods[id];
        if pod.life == Life::Alive {
            change(&mut pod.report);
            self.notify();
        }
    }

    pub fn start(&mut self, id: PodId, order: &StartOrder) {
        let pod = &self.pods[id];
        if pod.life != Life::Alive || pod.order.is_some() {
            return;
        }
        let (owner, slot) = (pod.owner, pod.shown.slot.clone());
        let twin = self.pods.iter().any(|other| {
            let same_place = (other.shown.slot.attempt, other.shown.slot.role) == (slot.attempt, slot.role);
            other.owner == owner && same_place && other.order.is_some() && slot.role != Role::Check
        });
        self.require(Invariant::OneSetOfWorkers, !twin, format_args!("{slot:?} is started a second time"));
        self.trace(format_args!("pod {id} has its order"));
        self.pods[id].order = Some(Arc::new(order.clone()));
        self.update(id, |report| report.stage = Stage::Starting);
        if matches!(slot.role, Role::Worker(0) | Role::Check) {
            self.launches.push(id);
        }
        self.after(0..50, World::heartbeats);
    }

    pub fn stop(&mut self, id: PodId) {
        if !std::mem::replace(&mut self.pods[id].stopping, true) {
            if self.pods[id].report.stage != Stage::Running {
                self.end(id, Ending::Stopped);
            }
            self.after(0..50, World::heartbeats);
            self.notify();
        }
    }

    pub fn end(&mut self, id: PodId, ending: Ending) {
        self.when_awake(id, move |world| {
            let ending = match ending {
                Ending::Stopped | Ending::Bystander { .. } if world.pods[id].signalled => Ending::Terminated,
                ending => ending,
            };
            let code = match ending {
                Ending::Failed(_) => 1,
                Ending::Bystander { .. } => BYSTANDER_EXIT,
                _ => 0,
            };
            world.update(id, |report| report.ending = Some(ending));
            world.exit(id, code, None);
        });
    }

    /// Every worker at work reads the heartbeats of its neighbours.
    pub fn heartbeats(&mut self) {
        for id in 0..self.pods.len() {
            let pod = &self.pods[id];
            let (Role::Worker(me), Some(order)) = (pod.shown.slot.role, &pod.order) else { continue };
            if pod.life == Life::Alive && pod.frozen_until <= self.now {
                let peers = pod.peers();
                for peer in capabilities(&order.spec).neighbours(order.spec.workers(), me) {
                    self.listen((id, me), (peers[peer as usize], peer));
                }
            }
        }
    }

    /// Each of the two is a pod and its worker's index.
    fn listen(&mut self, (id, index): (PodId, u32), (peer, peer_index): (PodId, u32)) {
        let (me, other) = (&self.pods[id], &self.pods[peer]);
        let lost = Ending::Bystander { lost: peer_index, message: format!("worker {peer_index} is lost") };
        let ending = match (other.silent_since(self.now).or(me.silent_since(self.now)), &other.report.ending) {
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
