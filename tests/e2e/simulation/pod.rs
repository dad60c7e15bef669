//! A pod: what the API shows of it, and the container that it really is. The kubelet ties the two
//! together, after a delay.

use std::net::SocketAddr;

use streamjob::{
    api::{Hold, protocol::Ending},
    recovery::{Exit, Process, Revision, Role, Slot, Worker},
};

use super::{coverage::Seen, server::ProcessId, user::Flaw, world::World};

pub const SILENCE: u64 = 5000;
/// How long a poll of a silent worker takes to fail.
pub const POLL_TIMEOUT: u64 = 2250;
/// How long each further try takes.
pub const POLL_RETRY: u64 = 1000;
const LAST_CHECKPOINT: u64 = 20_000;
const GRACE: u64 = 30_000;

/// A pod's index in the world, which is also its UID and its port.
pub type PodId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Life {
    Pending,
    Alive,
    Over,
}

pub struct Pod {
    pub owner: u32,
    /// The slot that its name is made of, whatever becomes of its labels.
    pub created_for: Slot,
    /// What the API shows.
    pub shown: Worker,
    pub removed_at: Option<u64>,
    /// That of its first process.
    pub life: Life,
    pub over_at: u64,
    /// Its newest worker, which is its first process unless it `has_supervisor`.
    pub process: ProcessId,
    pub has_supervisor: bool,
    pub exiting: bool,
    pub frozen_until: u64,
    /// Neither peers, operators nor its kubelet's reports get through. It still reaches the bucket.
    partitioned_until: u64,
    silent_from: u64,
}

impl Pod {
    pub fn silent_since(&self, now: u64) -> Option<u64> {
        (self.partitioned_until > now || self.frozen_until > now && self.life == Life::Alive)
            .then_some(self.silent_from)
    }
}

impl World {
    pub fn create_pod(&mut self, owner: u32, slot: &Slot, revision: &Revision) {
        if self.pods.iter().any(|pod| pod.owner == owner && pod.created_for == *slot && pod.removed_at.is_none()) {
            return;
        }
        let id = self.pods.len();
        self.trace(format_args!("pod {id} is created for job {owner}, attempt {}, {:?}", slot.attempt, slot.role));
        let (node, process) = (Some(format!("node-{id}")), self.spawn(id, slot.attempt, Life::Pending));
        self.pods.push(Pod {
            owner,
            created_for: slot.clone(),
            shown: Worker { process: Process::Waiting(None), node, ..Worker::new(slot.clone(), id.to_string()) },
            removed_at: None,
            life: Life::Pending,
            over_at: 0,
            process,
            has_supervisor: revision.spec.restarts_in_place()
                && slot.role != Role::Check
                && !self.manifest.has_old_image,
            exiting: false,
            frozen_until: 0,
            partitioned_until: 0,
            silent_from: 0,
        });
        let has_wrong_image = self.manifest.flaw_of(&revision.spec) == Some(Flaw::WrongImage);
        self.kubelet(id, 600..700, move |world| {
            let pod = &mut world.pods[id];
            if has_wrong_image {
                pod.shown.process = Process::Waiting(Some(Hold::new("ImagePullBackOff", "no such image")));
            } else if pod.life == Life::Pending {
                (pod.life, pod.shown.process) = (Life::Alive, Process::Running);
                pod.shown.address = Some(SocketAddr::from(([127, 0, 0, 1], id as u16)));
                world.processes[process].life = Life::Alive;
            }
        });
        self.collect_if_orphan(id);
        self.notify();
    }

    pub fn label_pod(&mut self, id: PodId, slot: &Slot) {
        if self.pods[id].removed_at.is_none() {
            self.pods[id].shown.slot = slot.clone();
            self.notify();
        }
    }

    /// Runs `act` after `delay`, or once the pod's node is back.
    fn kubelet(&mut self, id: PodId, delay: std::ops::Range<u64>, act: impl FnOnce(&mut World) + Send + 'static) {
        self.after(delay, move |world| {
            world.at(world.pods[id].partitioned_until, |world| {
                act(world);
                world.notify();
            });
        });
    }

    pub fn collect_if_orphan(&mut self, id: PodId) {
        if self.api.job.is_none() || self.pods[id].owner != self.api.uid {
            self.after(50..2500, move |world| world.delete_pod(id, false));
        }
    }

    pub fn delete_pod(&mut self, id: PodId, at_once: bool) {
        let pod = &mut self.pods[id];
        if pod.removed_at.is_some() || std::mem::replace(&mut pod.shown.deleting, true) {
            return;
        }
        self.trace(format_args!("pod {id} is being deleted"));
        self.kubelet(id, 10..100, move |world| world.terminate(id, if at_once { 1000 } else { GRACE }));
        self.notify();
    }

    fn terminate(&mut self, id: PodId, grace: u64) {
        if self.pods[id].life != Life::Alive {
            self.pods[id].life = Life::Over;
            return self.kubelet(id, 0..1000, move |world| world.remove(id));
        }
        let process = self.pods[id].process;
        self.begin_exit(id);
        self.processes[process].signalled = true;
        self.when_awake(process, move |world| world.stop(process));
        self.at(self.now + LAST_CHECKPOINT, move |world| world.end(process, Ending::Terminated));
        self.at(self.now + grace, move |world| world.end_container(id, 137, None));
    }

    fn remove(&mut self, id: PodId) {
        self.pods[id].removed_at.get_or_insert(self.now);
    }

    /// The first process ends, and all others with it.
    pub fn end_container(&mut self, id: PodId, code: i32, out_of_memory: Option<String>) {
        if self.pods[id].life != Life::Alive {
            return;
        }
        let report = Some(self.report_of(id)).filter(|report| report.ending.is_some() && report.is_last());
        let pod = &mut self.pods[id];
        (pod.life, pod.over_at, self.processes[pod.process].life) = (Life::Over, self.now, Life::Over);
        self.trace(format_args!("pod {id} exits with {code}"));
        self.kubelet(id, 200..900, move |world| {
            let pod = &mut world.pods[id];
            if pod.removed_at.is_none() {
                let process = Process::Exited(Exit { code: Some(code), out_of_memory, ..Exit::default() });
                (pod.shown.process, pod.shown.report, pod.shown.address) = (process, report, None);
                if pod.shown.deleting {
                    world.kubelet(id, 0..200, move |world| world.remove(id));
                }
            }
        });
        self.after(0..50, World::heartbeats);
        self.notify();
    }

    pub fn inject(&mut self, id: PodId, fault: Seen) {
        self.trace(format_args!("pod {id} has a fault"));
        self.saw(fault);
        self.record_fault(id, fault);
        let process = self.pods[id].process;
        match fault {
            Seen::OutOfMemory => self.end_container(id, 137, Some("limit 256Mi".into())),
            Seen::ContainerKilled => self.end_container(id, 137, None),
            Seen::WorkerFrozen if self.pods[id].has_supervisor => self.freeze_supervised(process),
            Seen::WorkerFrozen | Seen::ContainerFrozen | Seen::NodePartitioned | Seen::NodePaused => {
                let length = if fault == Seen::NodePaused { 28_000..36_000 } else { 2000..25_000 };
                let (now, end) = (self.now, self.fault_end(length));
                let is_cut_off = matches!(fault, Seen::NodePartitioned | Seen::NodePaused);
                let pod = &mut self.pods[id];
                pod.silent_from = pod.silent_since(now).unwrap_or(now);
                pod.partitioned_until = pod.partitioned_until.max(if is_cut_off { end } else { 0 });
                pod.frozen_until = pod.frozen_until.max(if fault == Seen::NodePartitioned { 0 } else { end });
                self.silence_lasts_until(end);
            }
            Seen::PodDeleted => self.delete_pod(id, false),
            Seen::PodEvicted => {
                self.pods[id].shown.disruption = Some("EvictionByEvictionAPI".into());
                self.delete_pod(id, false);
            }
            Seen::PodForceDeleted => {
                self.remove(id);
                let end = self.fault_end(100..20_000);
                self.at(end, move |world| world.terminate(id, 2000));
                self.notify();
            }
            _ => self.exit(process, 139),
        }
    }

    pub fn silence_lasts_until(&mut self, end: u64) {
        self.silence_begins();
        self.at(end, World::notify);
        // Its work goes on for a moment before it reads what its peers said meanwhile.
        self.at(end + 300, World::heartbeats);
    }

    /// Sets the timers at which others notice a silence that begins now.
    pub fn silence_begins(&mut self) {
        self.at(self.now + POLL_TIMEOUT, World::notify);
        self.at(self.now + SILENCE, |world| {
            world.heartbeats();
            world.notify();
        });
    }
}
