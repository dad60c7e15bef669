//! The user's native sidecars, functions among them. The kubelet restarts these whatever the pod's
//! policy, so their ends never show in the pod's phase.

use k8s_openapi::api::core::v1::{ContainerStateTerminated, ContainerStatus};
use streamjob_api::{
    Duration,
    containers::function_container,
    function_start_failure,
    protocol::{Ending, Report, env},
};

use super::{MAIN, PodView, ended, never_ran};
use crate::recovery::Exit;

/// A function's end explains a failure of its worker that follows within this time.
const RECENT: Duration = Duration::from_secs(90);

impl<'a> PodView<'a> {
    /// The exit of a function that is down after its second start. It gets four starts, which take half a minute,
    /// if the pod has another container that it may need and that may be slow to start, such as a database proxy.
    pub(super) fn crash_loop(&self) -> Option<Exit> {
        let (functions, others): (Vec<_>, Vec<_>) = self.statuses().partition(|status| self.is_function(&status.name));
        let is_over = |status: &ContainerStatus| status.state.as_ref().is_some_and(|state| state.terminated.is_some());
        let tries = if others.iter().all(|status| status.name == MAIN || is_over(status)) { 2 } else { 4 };
        functions.into_iter().find_map(|status| {
            let end = ended(status).filter(|_| !is_running(status) && status.restart_count + 1 >= tries)?;
            Some(Exit {
                code: None,
                out_of_memory: self.out_of_memory(),
                explanation: Some(function_start_failure(&status.name, &describe(end))),
                log_tail: end.message.clone().unwrap_or_default(),
            })
        })
    }

    fn is_function(&self, name: &str) -> bool {
        let mut variables = self.containers().filter(|it| it.name == name).flat_map(|it| it.env.iter().flatten());
        variables.any(|variable| variable.name == env::FUNCTION_PORT)
    }

    /// The container of the function that the worker's last report blames.
    pub(super) fn failed_function(&self, report: Option<&Report>) -> Option<&'a ContainerStatus> {
        let Some(Ending::Failed(failure)) = &report?.ending else { return None };
        self.named(&function_container(failure.function()?))
    }

    /// The end of that function's log, if it has exited. A function that still runs has left no termination
    /// message.
    pub(super) fn function_log_tail(&self, report: Option<&Report>) -> Option<String> {
        let (end, failed_at) = (ended(self.failed_function(report)?)?, ended(self.ours()?)?.finished_at.as_ref()?.0);
        end.message.clone().filter(|_| end.finished_at.as_ref().is_some_and(|time| RECENT.after(time.0) >= failed_at))
    }

    /// What to say of an init container that the pod's other containers wait for.
    pub(super) fn blocking_container(&self) -> Option<String> {
        let mut statuses = self.0.status.as_ref()?.init_container_statuses.iter().flatten();
        statuses.find_map(|status| {
            let container = self.containers().find(|container| container.name == status.name)?;
            let is_sidecar = container.restart_policy.as_deref() == Some("Always");
            let what = match ended(status) {
                _ if is_sidecar && status.started == Some(true) => return None,
                Some(end) if is_sidecar => describe(end),
                None if is_running(status) && is_sidecar => "has not passed its startup probe".into(),
                None if is_running(status) => "is still running".into(),
                _ => return None,
            };
            Some(format!("Its init container {} {what}", status.name))
        })
    }
}

fn is_running(status: &ContainerStatus) -> bool {
    status.state.as_ref().is_some_and(|state| state.running.is_some())
}

fn describe(end: &ContainerStateTerminated) -> String {
    if never_ran(end) { "could not be run".into() } else { format!("exited with code {}", end.exit_code) }
}
