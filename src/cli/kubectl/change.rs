//! What the verbs that edit a job share: one patch, then a wait for what comes of it.

use std::ops::ControlFlow;

use kube::api::{Patch, PatchParams};
use serde_json::Value;
use streamjob_api::Phase;

use super::{
    cluster::Cluster,
    job::{Job, Target},
    wait::Wait,
};
use crate::cli::{error::Error, output::print};

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    pub target: Target,
    #[command(flatten)]
    wait: Wait,
}

/// What a change waits for.
#[derive(Clone, Copy, Debug)]
pub enum Goal {
    Stopped,
    Started,
    /// A later attempt runs, with all that the spec asks for.
    Replaced,
}

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Open,
    Reached,
    Missed,
}

impl Goal {
    /// `patched` is the job as the patch left it. A status is written on condition that the job is
    /// unchanged, so any later one has seen the patch.
    pub fn judge(self, patched: &Job, job: &Job) -> Outcome {
        let (phase, later) = (job.status.phase, job.status.attempt > patched.status.attempt);
        let works = matches!(phase, Phase::Running | Phase::Completed);
        let reached = match self {
            Self::Stopped => matches!(phase, Phase::Suspended | Phase::Completed),
            Self::Started => works,
            Self::Replaced => works && later && job.holds("Ready"),
        };
        // A stall that began before the patch does not count, since the change is often meant to end it.
        let stalled_since = |job: &Job| {
            job.status.condition("Stalled").filter(|it| it.status == "True").map(|it| it.last_transition_time.clone())
        };
        let stalled = stalled_since(job).is_some_and(|since| Some(since) != stalled_since(patched));
        let missed = match self {
            Self::Stopped => !job.is_suspended(),
            Self::Started => job.is_suspended() || stalled || phase == Phase::Failed,
            Self::Replaced => job.is_suspended() || stalled || phase == Phase::Failed && later,
        };
        match job.is_observed() {
            true if reached => Outcome::Reached,
            true if missed => Outcome::Missed,
            _ => Outcome::Open,
        }
    }
}

/// Patches the job `name`, and returns it as the patch left it.
pub async fn send(cluster: &Cluster, name: &str, verb: &str, patch: Value, dry_run: bool) -> Result<Job, Error> {
    let parameters = PatchParams { field_manager: Some("kubectl-streamjob".into()), dry_run, ..PatchParams::default() };
    let patched = cluster.jobs().patch(name, &parameters, &Patch::Merge(patch)).await;
    Job::read(patched.map_err(|error| cluster.explain(&format!("{verb} StreamJob {name}"), &error))?)
}

impl Arguments {
    pub async fn patch(&self, cluster: &Cluster, verb: &str, patch: Value) -> Result<Job, Error> {
        send(cluster, &self.target.job, verb, patch, false).await
    }

    /// Waits for `goal`, unless asked not to, and prints where the job then stands.
    pub async fn wait_for(&self, cluster: &Cluster, verb: &str, patched: &Job, goal: Goal) -> Result<(), Error> {
        let name = &patched.name;
        if self.wait.no_wait {
            return self.report(patched, &format!("asked to {verb}"));
        }
        let poll = async || {
            let job = Job::get(cluster, name).await?;
            match goal.judge(patched, &job) {
                Outcome::Reached => Ok(ControlFlow::Break(job)),
                Outcome::Open => Ok(ControlFlow::Continue(job.message().into())),
                Outcome::Missed => Err(Error::Other(format!(
                    "{name} did not {verb}: {}\nSee: kubectl streamjob status {name} {}",
                    job.message(),
                    cluster.options
                ))),
            }
        };
        let job = self.wait.until(&format!("{name} to {verb}"), poll).await?;
        self.report(&job, job.message())
    }

    pub fn report(&self, job: &Job, message: &str) -> Result<(), Error> {
        print(&self.target.output.choose(&job.json(), &format!("{}: {message}\n", job.name)))
    }
}
