//! Staged output goes where it was staged for, whoever is handed it.
//!
//! The writer that publishes may belong to another worker, attempt, lineage or job than the one
//! that staged, and its sink may since point elsewhere or be of another kind. So a [`Descriptor`]
//! names its own destination, and it is the destination that knows whether it was published.

use std::time::Duration;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use streamjob_api as api;
use streamjob_api::{Failure, Reason, Sink};
use streamjob_checkpoint::StateFile;
use streamjob_worker::workload::{Barrier, Context};
use tokio::time::Instant;

use super::{BadRecord, CARRY_ON, SharedPolicy, Staged, Writer, allows_data_loss, file, kafka, postgres};

/// How long a destination must be found gone or unfit before its output is given up.
const LAST_CHANCE: Duration = Duration::from_secs(10);

/// When staged output may be given up. A slow publish or a refused row is never a reason.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    Never,
    /// If its table or topic is gone or cannot take it. The spec still names the server, so that is waited for.
    IfUnfit,
    /// Also if its server cannot be reached, or is read-only.
    IfGone,
}

/// Times an unbroken run of errors for which output may be given up.
#[derive(Default)]
pub struct LastChance(Option<Instant>);

impl LastChance {
    /// Call this after each try that failed, with whether its error `counts`.
    pub fn is_over(&mut self, counts: bool) -> bool {
        self.0 = counts.then(|| self.0.unwrap_or_else(Instant::now));
        self.0.is_some_and(|since| since.elapsed() >= LAST_CHANCE)
    }
}

/// What [`Staged::meta`] holds. It is part of the checkpoint format: a change is a new variant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Descriptor {
    FilesV1(file::StagedFiles),
    PostgresV1(postgres::StagedRows),
    KafkaV1(Box<kafka::StagedMessages>),
}

impl Descriptor {
    pub fn staged(&self, files: Vec<StateFile>) -> Staged {
        Staged { meta: api::compact(self), files }
    }

    fn read(staged: &Staged) -> Result<Self, Failure> {
        Self::deserialize(&staged.meta).map_err(|error| {
            let message = format!(
                "the checkpoint holds output that this release cannot read ({error}). Run the release that wrote it."
            );
            Failure::new(Reason::IncompatibleState, message)
        })
    }

    /// The destination in words, and the Secret that opens it.
    fn destination(&self) -> (String, Option<&str>) {
        match self {
            Self::FilesV1(files) => (files.storage.url.clone(), files.storage.secret_name.as_deref()),
            Self::PostgresV1(rows) => (rows.destination(), rows.secret_name.as_deref()),
            Self::KafkaV1(messages) => (messages.destination(), messages.spec.secret_name.as_deref()),
        }
    }

    /// The Secret, if any, of a sink that writes to the same folder, database or brokers.
    fn secret_of<'a>(&self, sink: &'a Sink, context: &Context) -> Option<Option<&'a str>> {
        match (self, sink) {
            (Self::FilesV1(files), Sink { file: Some(spec), .. }) if files.are_for(spec, context) => {
                Some(spec.secret_name.as_deref())
            }
            (Self::PostgresV1(rows), Sink { postgres: Some(spec), .. }) if rows.url == spec.url => {
                Some(spec.secret_name.as_deref())
            }
            (Self::KafkaV1(messages), Sink { kafka: Some(spec), .. }) if messages.spec.brokers == spec.brokers => {
                Some(spec.secret_name.as_deref())
            }
            _ => None,
        }
    }
}

/// What each kind of sink does its own way. The methods are those of [`Writer`].
#[async_trait]
pub trait Output: Send {
    async fn write(&mut self, rows: RecordBatch) -> Result<Vec<BadRecord>, Failure>;

    async fn stage(&mut self, round: Barrier) -> Result<Option<Staged>, Failure>;

    /// `None` if the output was staged for another destination.
    async fn publish(
        &mut self,
        _what: &Descriptor,
        _files: &[StateFile],
        _loss: Loss,
    ) -> Result<Option<Vec<BadRecord>>, Failure> {
        Ok(None)
    }

    async fn sweep(&mut self) {}
}

pub struct Handover {
    output: Box<dyn Output>,
    context: Context,
    policy: SharedPolicy,
    /// `allowDataLoss` covers the restored checkpoint, which is published before anything is staged.
    allows_loss: bool,
}

impl Handover {
    pub fn new(output: Box<dyn Output>, context: &Context, policy: SharedPolicy) -> Self {
        Self { output, context: context.clone(), policy, allows_loss: allows_data_loss(context) }
    }
}

#[async_trait]
impl Writer for Handover {
    async fn write(&mut self, rows: RecordBatch) -> Result<Vec<BadRecord>, Failure> {
        if rows.num_rows() == 0 { Ok(Vec::new()) } else { self.output.write(rows).await }
    }

    async fn stage(&mut self, round: Barrier) -> Result<(Option<Staged>, Vec<BadRecord>), Failure> {
        self.allows_loss = false;
        Ok((self.output.stage(round).await?, Vec::new()))
    }

    async fn publish(&mut self, staged: &Staged) -> Result<Vec<BadRecord>, Failure> {
        let loss = if self.allows_loss { Loss::IfUnfit } else { Loss::Never };
        match self.output.publish(&Descriptor::read(staged)?, &staged.files, loss).await? {
            Some(skipped) => Ok(skipped),
            None => publish_elsewhere(staged, self.allows_loss, &self.context, &self.policy).await,
        }
    }

    async fn sweep(&mut self) {
        self.output.sweep().await;
    }
}

/// Publishes what the restored checkpoint staged for a sink that the spec no longer has.
pub async fn publish_without_sink(
    staged: &Staged,
    context: &Context,
    policy: SharedPolicy,
) -> Result<Vec<BadRecord>, Failure> {
    publish_elsewhere(staged, allows_data_loss(context), context, &policy).await
}

async fn publish_elsewhere(
    staged: &Staged,
    allows_loss: bool,
    context: &Context,
    policy: &SharedPolicy,
) -> Result<Vec<BadRecord>, Failure> {
    let descriptor = Descriptor::read(staged)?;
    let (destination, secret) = descriptor.destination();
    // A sink that was renamed still shows that the destination is in use, and how to open it now.
    let mut sinks = context.order.spec.pipeline.iter().flat_map(|pipeline| pipeline.all_sinks());
    let current = sinks.find_map(|(_, sink)| descriptor.secret_of(sink, context));
    let loss = match (allows_loss, current) {
        (false, _) => Loss::Never,
        (true, Some(_)) => Loss::IfUnfit,
        (true, None) => Loss::IfGone,
    };
    let is_missing = |name: &&str| !context.order.site.secrets.contains_key(*name);
    let secret = match (secret.filter(is_missing), current) {
        (None, _) => secret,
        (Some(_), Some(current)) => current,
        (Some(secret), None) if allows_loss => {
            context.host.give_up(format!(
                "gave up the output that was staged for {destination}, unless it was published before: no sink \
                 names its Secret {secret}"
            ));
            return Ok(Vec::new());
        }
        (Some(secret), None) => {
            let message = format!(
                "the checkpoint holds output for {destination}, which needs the Secret {secret}. Keep a sink that \
                 names this Secret until the next checkpoint or, to give that output up, set {CARRY_ON}."
            );
            return Err(Failure::new(Reason::IncompatibleState, message));
        }
    };
    let secret = secret.map(String::from);
    match &descriptor {
        Descriptor::FilesV1(files) => file::publish_elsewhere(files, secret, loss, context).await.map(|()| Vec::new()),
        Descriptor::PostgresV1(rows) => {
            postgres::publish_elsewhere(rows, &staged.files, secret, loss, context, policy).await
        }
        Descriptor::KafkaV1(messages) => {
            kafka::publish_elsewhere(messages, &staged.files, secret, loss, context, policy).await
        }
    }
}
