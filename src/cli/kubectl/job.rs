//! The job that a verb is about.

use kube::{ResourceExt, api::DynamicObject};
use serde_json::{Value, json};
use streamjob_api::{FailureRecord, Status, Timestamp, parse};
use streamjob_control::recovery::{Revision, has_restored};

use super::cluster::{Cluster, ConnectionOptions, name};
use crate::cli::{error::Error, output::Output};

#[derive(clap::Args)]
pub struct Target {
    /// The name of the StreamJob
    #[arg(value_parser = job_name)]
    pub job: String,
    #[command(flatten)]
    connection: ConnectionOptions,
    #[command(flatten)]
    pub output: Output,
}

/// Also as `kubectl get -o name` prints it.
fn job_name(text: &str) -> Result<String, &'static str> {
    let kinds = ["sj", "streamjob", "streamjobs", "streamjob.streamjob.dev", "streamjobs.streamjob.dev"];
    name(text.split_once('/').filter(|(kind, _)| kinds.contains(kind)).map_or(text, |(_, name)| name))
}

impl Target {
    pub async fn open(&self) -> Result<(Cluster, Job), Error> {
        let cluster = self.connection.connect().await?;
        let job = Job::get(&cluster, &self.job).await?;
        Ok((cluster, job))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Job {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub generation: i64,
    pub created: Option<Timestamp>,
    pub spec: Value,
    pub status: Status,
}

impl Job {
    pub async fn get(cluster: &Cluster, name: &str) -> Result<Self, Error> {
        let found = cluster.jobs().get(name).await;
        Self::read(found.map_err(|error| cluster.explain(&format!("read StreamJob {name}"), &error))?)
    }

    pub fn read(mut object: DynamicObject) -> Result<Self, Error> {
        let name = object.name_any();
        let status = parse::<Option<Status>>("status", &object.data["status"]).map_err(|invalid| {
            Error::Other(format!("cannot understand {name}: {invalid}. Use the plugin of the operator's release"))
        })?;
        Ok(Self {
            namespace: object.namespace().unwrap_or_default(),
            name,
            uid: object.uid().unwrap_or_default(),
            generation: object.metadata.generation.unwrap_or_default(),
            created: object.creation_timestamp().map(|time| time.0),
            spec: object.data["spec"].take(),
            status: status.unwrap_or_default(),
        })
    }

    /// Whether the status answers the spec as it now is.
    pub fn is_observed(&self) -> bool {
        self.status.observed_generation >= Some(self.generation)
    }

    /// Whether the next attempt carries out `spec.restore`.
    pub fn has_pending_restore(&self) -> bool {
        parse("", &self.spec["restore"]).is_ok_and(|restore| !has_restored(&self.status, &restore))
    }

    pub fn is_suspended(&self) -> bool {
        self.spec["suspend"] == true
    }

    pub fn holds(&self, condition: &str) -> bool {
        self.status.condition(condition).is_some_and(|condition| condition.status == "True")
    }

    /// What is going on, in the operator's words.
    pub fn message(&self) -> &str {
        let ready = self.status.condition("Ready").filter(|_| self.is_observed());
        ready.map_or("the operator has yet to answer the spec; if this lasts, check that it runs", |it| &it.message)
    }

    /// The number of workers in force. An edit that is not applied may ask for another.
    pub fn parallelism(&self) -> u64 {
        let applied = Revision::applied(&self.status).map(|revision| revision.spec.parallelism);
        let chosen = self.status.autoscaling.as_ref().map(|it| it.parallelism);
        applied.or(chosen).map(u64::from).or(self.spec["parallelism"].as_u64()).unwrap_or(1)
    }

    /// The first failure since the last checkpoint, since later ones are often its effects. If there is none, the
    /// latest failure.
    pub fn first_cause(&self) -> Option<&FailureRecord> {
        let failures = &self.status.failures;
        failures.iter().find(|failure| !self.has_checkpoint_after(failure)).or(failures.last())
    }

    pub fn has_checkpoint_after(&self, failure: &FailureRecord) -> bool {
        self.status.last_checkpoint.is_some_and(|last| last.time >= failure.time)
    }

    pub fn need_checkpointing(&self) -> Result<(), Error> {
        match self.spec["checkpointing"] {
            Value::Null => Err(Error::Refused(format!("{} has no checkpoints; set spec.checkpointing", self.name))),
            _ => Ok(()),
        }
    }

    /// For `-o json`.
    pub fn json(&self) -> Value {
        let status = Status { internal: None, ..self.status.clone() };
        json!({"namespace": self.namespace, "name": self.name, "generation": self.generation, "status": status})
    }
}
