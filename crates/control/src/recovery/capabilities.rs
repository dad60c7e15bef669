//! What a workload does and needs, as far as recovery depends on it. No other file of this module looks at whether
//! a job is a pipeline, a program or Flink.

use streamjob_api::Spec;

#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    /// The number of workers in an attempt.
    pub workers: u32,
    /// How many TaskManagers serve the workers, if the workload has any. They are created once the attempt may
    /// begin, are replaced within it, and are what `status.workers` counts.
    pub task_managers: Option<u32>,
    /// What messages call one unit of `parallelism`.
    pub parallelism_unit: &'static str,
    /// Workers start idle, obey start and stop orders, and send reports. Otherwise they work from the moment that
    /// they are created, and only their exit is known.
    pub takes_orders: bool,
    /// The checkpoint log keeps an old attempt from committing, so a new one need not wait for it to stop.
    pub is_fenced: bool,
    /// Reports hold counts of records.
    pub counts_records: bool,
    /// The next attempt may start before the kubelet has reported how a vanished worker ended.
    pub can_restart_before_exit_is_known: bool,
    /// A worker has finished its work when its process exits with code 0.
    pub completes_by_exiting: bool,
    /// A worker that has only lost a peer exits like one that has crashed.
    pub crashes_on_lost_peer: bool,
    /// Worker 0 may commit another checkpoint after a worker has failed.
    pub may_commit_after_failure: bool,
    /// The workload restarts its own tasks, so failures add up while the attempt goes on.
    pub restarts_own_tasks: bool,
    /// The process that does the work and the sidecar that reports on it end separately, in either order.
    pub ends_apart_from_sidecar: bool,
    /// The workload deletes its checkpoints when it completes.
    pub deletes_checkpoints_on_completion: bool,
}

impl Capabilities {
    pub fn of(spec: &Spec) -> Self {
        let (pipeline, program, flink) = (spec.pipeline.is_some(), spec.program.is_some(), spec.flink.is_some());
        Self {
            workers: spec.workers(),
            task_managers: spec.flink.as_ref().map(|flink| flink.task_managers(spec.parallelism)),
            parallelism_unit: if flink { "slot" } else { "worker" },
            takes_orders: spec.takes_orders(),
            is_fenced: spec.is_fenced(),
            counts_records: pipeline,
            can_restart_before_exit_is_known: pipeline,
            completes_by_exiting: program,
            crashes_on_lost_peer: program,
            may_commit_after_failure: program,
            restarts_own_tasks: flink,
            ends_apart_from_sidecar: flink,
            deletes_checkpoints_on_completion: flink,
        }
    }
}
