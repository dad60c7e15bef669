//! The `StreamJob` resource.

use std::collections::BTreeSet;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Autoscaling, Checkpointing, Flink, Invalid, Pipeline, Program, RestartStrategy, Restore, StartFrom, Status,
    Storage, require,
};

/// A new value of this annotation asks for a restart.
pub const RESTARTED_AT: &str = "streamjob.dev/restarted-at";

/// What to run, where to checkpoint it, and how to answer a failure.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "streamjob.dev",
    version = "v1alpha1",
    kind = "StreamJob",
    shortname = "sj",
    namespaced,
    status = "Status",
    derive = "PartialEq",
    doc = "A streaming job that is kept running, checkpointed, and resumed after a failure."
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "[has(self.pipeline), has(self.program), has(self.flink)].exists_one(set, set)", "message": "set exactly one of pipeline, program and flink"},
    {"rule": "!has(self.standby) || !self.standby || has(self.pipeline) || has(self.program) && has(self.checkpointing)", "message": "standby needs a pipeline, or a program with checkpointing"},
    {"rule": "!has(self.pipeline) || self.parallelism <= 32", "message": "parallelism must be from 1 to 32 for a pipeline"},
    {"rule": "!has(self.program) || has(self.program.image)", "message": "program.image is needed in a cluster"},
    {"rule": "!has(self.program) || !has(self.program.restartInPlace) || !self.program.restartInPlace || has(self.checkpointing) && has(self.program.command)", "message": "program.restartInPlace needs checkpointing and program.command"},
    {"rule": "!has(self.restore) || has(self.checkpointing)", "message": "restore needs checkpointing"},
    {"rule": "!has(self.autoscaling) || has(self.pipeline) && has(self.checkpointing)", "message": "autoscaling needs a pipeline with checkpointing"},
]))]
pub struct Spec {
    /// The number of workers: at most 32 for a pipeline, else 256.
    #[serde(default = "one")]
    #[schemars(range(min = 1, max = 256))]
    pub parallelism: u32,
    /// Lets the load choose the number of workers of a pipeline. `parallelism` is then the number to start with.
    pub autoscaling: Option<Autoscaling>,
    /// Saves state regularly, so that a restart resumes. Absent: off.
    pub checkpointing: Option<Checkpointing>,
    /// Whether and when the job runs again after a failure. Absent: the operator's default, else
    /// ExponentialDelay with checkpointing and None without.
    pub restart_strategy: Option<RestartStrategy>,
    /// Stops the job after a last checkpoint, until this is false again.
    pub suspend: Option<bool>,
    /// Replaces the job's state, once for each new token.
    pub restore: Option<Restore>,
    /// Whether an edit that keeps failing before its first checkpoint is replaced by the last spec
    /// that worked. Default: true.
    pub rollback: Option<bool>,
    /// Keeps the next attempt's workers ready and idle, so that a restart need not wait for pods.
    pub standby: Option<bool>,
    /// Merged over the pods that the operator builds. The main container is named `worker`.
    #[serde(default)]
    #[schemars(schema_with = "super::any_object")]
    pub pod_template: Option<serde_json::Value>,
    /// Sources, steps and sinks.
    pub pipeline: Option<Pipeline>,
    /// Your own container as each worker.
    pub program: Option<Program>,
    /// An Apache Flink job.
    pub flink: Option<Flink>,
}

fn one() -> u32 {
    1
}

impl Spec {
    pub fn storage(&self) -> Option<&Storage> {
        self.checkpointing.as_ref()?.storage.as_ref()
    }

    /// Whether a process of ours runs in each worker. Only a program without checkpointing has none.
    pub fn takes_orders(&self) -> bool {
        self.program.is_none() || self.checkpointing.is_some()
    }

    /// Whether the checkpoint log keeps an old attempt from doing harm beside a new one.
    pub fn is_fenced(&self) -> bool {
        self.checkpointing.is_some() && self.flink.is_none()
    }

    /// Whether a pod's first process is our supervisor, so that the pod can serve one attempt after another. A
    /// function must start afresh with each attempt, which only a new pod brings about.
    pub fn restarts_in_place(&self) -> bool {
        self.pipeline.as_ref().is_some_and(|pipeline| pipeline.companions().is_empty())
            || self.program.as_ref().is_some_and(|program| program.restart_in_place == Some(true))
    }

    /// The workers of an attempt. Flink has one, its JobManager.
    pub fn workers(&self) -> u32 {
        if self.flink.is_some() { 1 } else { self.parallelism }
    }

    /// The Secrets that our process needs as files.
    pub fn secret_names(&self) -> BTreeSet<&str> {
        let storage = self.storage().and_then(|storage| storage.secret_name.as_deref());
        self.pipeline.iter().flat_map(Pipeline::secret_names).chain(storage).collect()
    }

    /// Checks all that needs neither a SQL planner nor I/O.
    pub fn validate(&self) -> Result<(), Invalid> {
        let kinds = [self.pipeline.is_some(), self.program.is_some(), self.flink.is_some()];
        require(
            kinds.iter().filter(|set| **set).count() == 1,
            "spec",
            "set exactly one of pipeline, program and flink",
        )?;
        let can_idle = self.takes_orders() && self.flink.is_none();
        require(
            self.standby != Some(true) || can_idle,
            "spec.standby",
            "standby needs a pipeline, or a program with checkpointing",
        )?;
        let (most, kind) = if self.pipeline.is_some() { (32, "pipeline") } else { (256, "program or a Flink job") };
        require(
            (1..=most).contains(&self.parallelism),
            "spec.parallelism",
            format!("must be from 1 to {most} for a {kind}"),
        )?;
        require(self.restore.is_none() || self.checkpointing.is_some(), "spec.restore", "restore needs checkpointing")?;
        require(
            self.autoscaling.is_none() || self.pipeline.is_some() && self.checkpointing.is_some(),
            "spec.autoscaling",
            "autoscaling needs a pipeline with checkpointing",
        )?;
        self.autoscaling.iter().try_for_each(Autoscaling::validate)?;
        self.checkpointing.iter().try_for_each(Checkpointing::validate)?;
        self.restart_strategy.iter().try_for_each(|strategy| strategy.resolve().map(drop))?;
        self.restore.iter().try_for_each(Restore::validate)?;
        self.program.iter().try_for_each(Program::validate)?;
        if let Some(program) = self.program.as_ref().filter(|_| self.restarts_in_place()) {
            let has_command = program.command.as_ref().is_some_and(|command| !command.is_empty());
            require(
                self.checkpointing.is_some() && has_command,
                "spec.program.restartInPlace",
                "program.restartInPlace needs checkpointing and program.command",
            )?;
        }
        // Without a storage of its own the job takes the operator's, which may well be a bucket.
        let in_bucket = self.checkpointing.is_some() && self.storage().is_none_or(|it| it.url.starts_with("s3://"));
        self.flink.iter().try_for_each(|flink| flink.validate(in_bucket))?;
        if let Some(storage) = self.storage().filter(|_| self.flink.is_some()) {
            storage.validate_for_flink("spec.checkpointing.storage.url")?;
        }
        self.pipeline.iter().try_for_each(Pipeline::validate)?;
        let mut topics = self.pipeline.iter().flat_map(|it| &it.sources).filter_map(|source| source.kafka.as_ref());
        let resumes_from_group = topics.any(|topic| topic.start() == Some(StartFrom::Group));
        self.pipeline.iter().flat_map(Pipeline::all_sinks).try_for_each(|(field, sink)| {
            require(
                self.checkpointing.is_some() || !resumes_from_group || !sink.delays_rows(),
                &field,
                "needs spec.checkpointing: its rows wait in memory, and after a crash `startFrom: Group` would skip them",
            )?;
            require(
                self.checkpointing.is_some() || sink.kafka.is_none() || !sink.asks_exactly_once(),
                format!("{field}.delivery"),
                "ExactlyOnce into Kafka needs spec.checkpointing",
            )
        })
    }
}
