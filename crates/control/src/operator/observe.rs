//! What a pod says about its worker.

mod disruption;
mod sidecars;
#[cfg(test)]
mod tests;

use std::net::SocketAddr;

use k8s_openapi::api::core::v1::{ContainerStateTerminated, ContainerStatus, Pod, PodCondition};
use kube::ResourceExt;
use streamjob_api::{
    Duration, Hold, Phase, Status, Timestamp,
    protocol::{CONTROL_PORT, Report, Stage},
};
use tokio::time::Instant;

use super::{
    kubelets::Kubelets,
    pod::{ATTEMPT_LABEL, MAIN, REVISION_LABEL, ROLE_LABEL, SIDECAR, WORKER_LABEL},
};
use crate::recovery::{Exit, Process, Role, Slot, Worker};

/// A pod that is still being set up after this long gets a condition that says so.
pub const SLOW_START: Duration = Duration::from_secs(30);

/// A pod, reduced to what plans need.
#[derive(Clone, Debug)]
pub struct ObservedPod {
    pub name: String,
    owner: Option<String>,
    pub(super) worker: Worker,
    created: Timestamp,
    /// The hold to report if it is slow to start and Kubernetes gives no reason.
    slow_start_hold: Option<Hold>,
    /// The last exit of a function that is crash-looping.
    crash_loop: Option<Exit>,
    /// The container of the function that its worker's failure names.
    pub(super) failed_function: Option<String>,
    pub gone_at: Option<Instant>,
}

impl ObservedPod {
    /// `None` for a pod that we did not label.
    pub fn of(pod: &Pod) -> Option<Self> {
        let label = |name| pod.labels().get(name);
        let role = match label(ROLE_LABEL)?.as_str() {
            "worker" => Role::Worker(label(WORKER_LABEL)?.parse().ok()?),
            "taskmanager" => Role::TaskManager(label(WORKER_LABEL)?.parse().ok()?),
            "check" => Role::Check,
            _ => return None,
        };
        let slot =
            Slot { revision: label(REVISION_LABEL)?.clone(), attempt: label(ATTEMPT_LABEL)?.parse().ok()?, role };
        let view = PodView(pod);
        let (process, report) = view.process(role == Role::Check);
        let ip = pod.status.as_ref().and_then(|status| status.pod_ip.as_ref()?.parse().ok());
        let serves = view.ours().is_some_and(|ours| {
            ours.state.as_ref().is_some_and(|state| state.running.is_some()) && ended(ours).is_none()
        });
        let has_port = view
            .containers()
            .flat_map(|container| container.ports.iter().flatten())
            .any(|port| port.name.as_deref() == Some("control"));
        let slow_start_hold = (process == Process::Waiting(None) && !serves).then(|| view.slow_start());
        let failed_function = view.failed_function(report.as_ref()).map(|container| container.name.clone());
        let worker = Worker {
            node: pod.spec.as_ref().and_then(|spec| spec.node_name.clone()),
            process,
            lingers: !matches!(view.phase(), "Succeeded" | "Failed"),
            deleting: pod.metadata.deletion_timestamp.is_some(),
            disruption: view.disruption().or_else(|| view.rejection(role)),
            address: ip.filter(|_| serves && has_port).map(|ip| SocketAddr::new(ip, CONTROL_PORT)),
            report,
            ..Worker::new(slot, pod.uid()?)
        };
        let owner = pod.owner_references().first().map(|owner| owner.uid.clone());
        Some(Self {
            name: pod.name_any(),
            owner,
            worker,
            created: pod.creation_timestamp()?.0,
            slow_start_hold,
            crash_loop: view.crash_loop(),
            failed_function,
            gone_at: None,
        })
    }

    pub fn mark_gone(&mut self) {
        self.gone_at.get_or_insert_with(Instant::now);
    }

    /// The worker, as the job with this UID must see it.
    pub fn worker(&self, job_uid: &str, kubelets: &Kubelets, now: Timestamp) -> Worker {
        let mut worker = Worker { gone: self.gone_at.is_some(), ..self.worker.clone() };
        kubelets.extend_wait(&mut worker);
        if self.owner.as_deref() != Some(job_uid) {
            worker.slot.revision.clear();
            worker.address = None;
        }
        if self.slow_start_hold.is_some() && SLOW_START.after(self.created) <= now {
            worker.process = Process::Waiting(self.slow_start_hold.clone());
        }
        worker
    }

    /// Treats a worker as exited if its function cannot start. The worker's container may never be started, and so
    /// cannot report that itself. A worker that is running, or has not been polled yet, reports its own failed
    /// calls.
    pub fn end_if_crash_looping(&self, worker: &mut Worker, status: &Status, now: Timestamp) {
        // Not during the restart delay, in which pods already start, since a failure would cut it short. And not
        // once the job has failed: it keeps the pod that failed, in which the kubelet would go on restarting the
        // function.
        let is_due = worker.slot.role == Role::Check
            || status.phase != Phase::Failed && status.next_restart_time.is_none_or(|time| time <= now);
        let is_starting = match &worker.report {
            Some(report) => report.stage < Stage::Running && report.ending.is_none(),
            None => worker.address.is_none(),
        };
        if let Some(exit) = self.crash_loop.as_ref().filter(|_| is_due && is_starting && !worker.has_stopped()) {
            worker.process = Process::Exited(exit.clone());
        }
    }
}

pub struct PodView<'a>(pub &'a Pod);

impl<'a> PodView<'a> {
    fn phase(&self) -> &str {
        self.0.status.as_ref().and_then(|status| status.phase.as_deref()).unwrap_or_default()
    }

    fn containers(&self) -> impl Iterator<Item = &'a k8s_openapi::api::core::v1::Container> {
        self.0.spec.iter().flat_map(|spec| spec.init_containers.iter().flatten().chain(&spec.containers))
    }

    fn statuses(&self) -> impl Iterator<Item = &'a ContainerStatus> {
        self.0
            .status
            .iter()
            .flat_map(|status| status.init_container_statuses.iter().chain(&status.container_statuses).flatten())
    }

    fn named(&self, name: &str) -> Option<&'a ContainerStatus> {
        self.statuses().find(|status| status.name == name)
    }

    /// The container in which our process runs, if it runs in any.
    fn ours(&self) -> Option<&'a ContainerStatus> {
        self.named(SIDECAR).or_else(|| self.named(MAIN))
    }

    fn condition(&self, kind: &str) -> Option<&'a PodCondition> {
        self.0.status.as_ref()?.conditions.as_ref()?.iter().find(|condition| condition.type_ == kind)
    }

    /// The pod's state is that of its `worker` container, unless our sidecar has ended first. In a `check` pod only
    /// our container counts, once every image is pulled.
    pub fn process(&self, check: bool) -> (Process, Option<Report>) {
        let our_end = self.ours().and_then(ended);
        let report = our_end.and_then(|end| serde_json::from_str::<Report>(end.message.as_ref()?).ok());
        let report = report.filter(|report| report.ending.is_some());
        let main = if check { self.ours() } else { self.named(MAIN) };
        let status = self.0.status.clone().unwrap_or_default();
        let main_end = main.and_then(ended).filter(|end| end.exit_code != 0 || our_end.is_none());
        let process = if let Some(end) = main_end.or(our_end) {
            let is_report = report.is_some() && our_end == Some(end);
            let message = end.message.clone().filter(|_| !is_report).unwrap_or_default();
            // The runtime's message tells why it could not start; any other is the end of the log.
            let (explanation, log_tail) = match never_ran(end) {
                true => (Some(message), String::new()),
                false => (None, self.function_log_tail(report.as_ref()).unwrap_or(message)),
            };
            // Our sidecar's exit code 0 says nothing about how the program ended.
            let code =
                Some(end.exit_code).filter(|code| *code != 0 || main_end.is_some() || self.named(SIDECAR).is_none());
            Process::Exited(Exit {
                code,
                out_of_memory: self.out_of_memory(),
                explanation: status.message.or(explanation),
                log_tail,
            })
        } else if self.phase() == "Failed" {
            let failed =
                self.statuses().find_map(|status| Some((status, ended(status).filter(|end| end.exit_code != 0)?)));
            let container =
                failed.map(|(status, end)| format!("container {} exited with code {}", status.name, end.exit_code));
            let platform =
                status.message.map(|message| format!("{} {message}", status.reason.unwrap_or_default()).trim().into());
            Process::Exited(Exit {
                out_of_memory: self.out_of_memory(),
                explanation: platform.or(container),
                ..Exit::default()
            })
        } else if let Some(hold) = self.hold() {
            Process::Waiting(Some(hold))
        } else if main.is_some_and(|main| !is_waiting(main)) && !(check && self.statuses().any(is_waiting)) {
            Process::Running
        } else {
            let bound = self
                .condition("PodScheduled")
                .filter(|scheduled| scheduled.status == "True" && status.start_time.is_none());
            bound
                .and_then(|bound| bound.last_transition_time.as_ref())
                .map_or(Process::Waiting(None), |time| Process::Unclaimed(time.0))
        };
        (process, report)
    }

    fn out_of_memory(&self) -> Option<String> {
        let killed = self.statuses().find(|status| {
            ended(status).is_some_and(|end| end.reason.as_deref() == Some("OOMKilled") && end.exit_code != 0)
        })?;
        let container = self.containers().find(|container| container.name == killed.name);
        let limit = container.and_then(|container| container.resources.as_ref()?.limits.as_ref()?.get("memory"));
        let limit = limit.map_or("no limit; its node ran out of memory".into(), |limit| format!("limit {}", limit.0));
        Some(if killed.name == MAIN { limit } else { format!("container {}, {limit}", killed.name) })
    }

    fn hold(&self) -> Option<Hold> {
        if let Some(unplaced) = self.condition("PodScheduled").filter(|scheduled| scheduled.status == "False") {
            let reason = unplaced.reason.as_deref().unwrap_or("Unschedulable");
            return Some(Hold::new(reason, unplaced.message.as_deref().unwrap_or("the pod is not scheduled")));
        }
        self.statuses().filter(|status| is_waiting(status)).find_map(|status| {
            let waiting = status.state.as_ref()?.waiting.as_ref()?;
            let reason = waiting
                .reason
                .as_deref()
                .filter(|reason| !matches!(*reason, "ContainerCreating" | "PodInitializing"))?;
            let message = waiting.message.as_deref().unwrap_or(reason);
            Some(Hold::new(reason, format!("container {} (image {}): {message}", status.name, status.image)))
        })
    }

    fn slow_start(&self) -> Hold {
        let volumes = self.0.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
        let needs = volumes.filter_map(|volume| {
            let secret = volume
                .secret
                .as_ref()
                .filter(|secret| secret.optional != Some(true))
                .and_then(|it| it.secret_name.as_ref());
            (secret.map(|name| format!(", or wait for the Secret {name}")))
                .or(volume.config_map.as_ref().map(|map| format!(", or wait for the ConfigMap {}", map.name)))
                .or(volume
                    .persistent_volume_claim
                    .as_ref()
                    .map(|it| format!(", or wait for the claim {}", it.claim_name)))
        });
        let guess = || format!("It may still be pulling an image{}", needs.collect::<String>());
        let message = format!(
            "the pod has not started after {SLOW_START}. {}. See: kubectl describe pod -n {} {}",
            self.blocking_container().unwrap_or_else(guess),
            self.0.namespace().unwrap_or_default(),
            self.0.name_any()
        );
        Hold::new("ContainerCreating", message)
    }
}

/// How a container ended, also if the kubelet has started it again, as it does with sidecars.
fn ended(status: &ContainerStatus) -> Option<&ContainerStateTerminated> {
    [&status.last_state, &status.state].into_iter().find_map(|state| state.as_ref()?.terminated.as_ref())
}

fn never_ran(end: &ContainerStateTerminated) -> bool {
    matches!(end.reason.as_deref(), Some("StartError" | "ContainerCannotRun" | "ContainerStatusUnknown"))
}

fn is_waiting(status: &ContainerStatus) -> bool {
    let waiting = status.state.as_ref().and_then(|state| state.waiting.as_ref());
    // A command that cannot start is about to show as an exit.
    waiting.is_some_and(|waiting| waiting.reason.as_deref() != Some("RunContainerError"))
}
