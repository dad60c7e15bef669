//! The reader of a table's changes, as the engine sees it.

use std::time::Instant;

use async_trait::async_trait;
use futures::FutureExt;
use serde::Deserialize;
use streamjob_api::{Failure, NoticeKind, PostgresSource, Source};
use streamjob_worker::{crashed, workload::Context};
use tokio::{sync::watch, task::JoinSet};

use super::{
    catch_up::CatchUp,
    monitor::report_retained_wal,
    names::Names,
    position::{Position, Progress},
    replication::Replication,
    slot::{end_of_flushed_wal, end_of_wal},
    table::Request,
};
use crate::{
    Backlog, Chunk, CommitListener, Positions, Read, Reader,
    connector::ReadOptions,
    data_loss::{ALLOW_DATA_LOSS, allows_data_loss, data_lost},
    format::Rows,
    postgres::{connection::Database, error::PostgresError},
};

pub struct ChangeReader {
    name: String,
    context: Context,
    database: Database,
    replication: Replication,
    /// The monitor's, until the first read starts it.
    spare: Option<Database>,
    monitor: JoinSet<()>,
    may_lose: MayLose,
    /// Whether the last read found no change, and none can lie in the WAL.
    is_caught_up: bool,
    catch_up: CatchUp,
}

/// `allowDataLoss` covers only what was lost before this attempt: up to the end of the WAL at its start.
#[derive(Clone, Copy)]
enum MayLose {
    Nothing,
    Unknown,
    Until(u64),
}

impl ChangeReader {
    pub fn new(
        source: &Source,
        spec: &PostgresSource,
        options: ReadOptions,
        context: &Context,
    ) -> Result<Self, Failure> {
        let database = |who: String| Database::for_source(&spec.url, spec.secret_name.clone(), who, context);
        let saved = options.positions.get(&spec.table).map(Position::deserialize).transpose().map_err(crashed)?;
        let replication = Replication {
            request: Request { spec: spec.clone(), schema: options.schema, needed: options.needed },
            names: Names::new(&source.name, spec, context),
            host: context.host.clone(),
            is_durable: context.order.spec.checkpointing.is_some(),
            position: saved.unwrap_or(Position::New),
            committed: watch::Sender::new(0),
            connections: None,
        };
        Ok(Self {
            name: source.name.clone(),
            context: context.clone(),
            database: database(format!("source {}", source.name))?.on_primary(),
            replication,
            spare: Some(database(format!("the slot of source {}", source.name))?.on_primary()),
            monitor: JoinSet::new(),
            is_caught_up: false,
            catch_up: CatchUp::default(),
            may_lose: if allows_data_loss(context) { MayLose::Unknown } else { MayLose::Nothing },
        })
    }

    pub async fn probe(mut self) -> Result<(), Failure> {
        self.database.retry(&mut self.replication, |session, replication| replication.probe(session).boxed()).await
    }

    fn progress(&self) -> Option<&Progress> {
        let Position::At(progress) = &self.replication.position else { return None };
        Some(progress)
    }

    /// Starts over if that is allowed. The empty chunk lets the next checkpoint remember it.
    fn give_up(&mut self, what: &str) -> Result<Chunk, Failure> {
        let what = format!("source `{}`: {what}", self.name);
        let lsn = self.progress().map_or(u64::MAX, |progress| progress.lsn);
        if !matches!(self.may_lose, MayLose::Until(end) if lsn <= end) {
            let fix = "To start with empty state, empty the sinks and restore `from: Empty`. To delete the source's rows and \
                read the table again";
            return Err(data_lost(&what, fix));
        }
        self.context.host.give_up(format!("{what}. Its rows were deleted, and the table was read again"));
        (self.may_lose, self.replication.position) = (MayLose::Nothing, Position::Lost);
        let Request { spec, schema, needed } = &self.replication.request;
        Rows::new(schema, needed, None)?.chunk(&spec.table, &spec.table, serde_json::json!(Position::Lost))
    }
}

#[async_trait]
impl Reader for ChangeReader {
    async fn next(&mut self) -> Result<Read, Failure> {
        if let Some(database) = self.spare.take() {
            let Replication { request, names, position, .. } = &self.replication;
            self.monitor.spawn(report_retained_wal(database, names.slot.clone(), self.context.clone()));
            return Ok(Read::Assigned([(request.spec.table.clone(), serde_json::json!(position))].into()));
        }
        if matches!(self.may_lose, MayLose::Unknown) {
            let end = self.database.retry(&mut (), |session, _| end_of_wal(session).boxed()).await?;
            self.may_lose = MayLose::Until(end.max(self.progress().map_or(0, |progress| progress.lsn)));
        }
        loop {
            let read = self.database.retry_until(
                &mut self.replication,
                |session, replication| replication.next(session).boxed(),
                |error| matches!(error, PostgresError::Lost(_)),
            );
            let chunk = match read.await {
                Ok(chunk) => chunk,
                Err(PostgresError::Lost(what)) => Some(self.give_up(&what)?),
                Err(error) => return Err(self.database.failure(error)),
            };
            let warning = self.progress().and_then(|progress| progress.warning.as_ref()).map(|warning| {
                let name = &self.name;
                format!("source `{name}` may differ from its table: {warning}. To read it again, drop the slot and set {ALLOW_DATA_LOSS}.")
            });
            self.context.host.notice(NoticeKind::RowsMayBeMissed, &self.name, warning);
            let was_caught_up = self.is_caught_up;
            let now = Instant::now();
            if chunk.as_ref().is_some_and(|chunk| chunk.rows.num_rows() + chunk.bad.len() > 0) {
                self.catch_up = CatchUp::default();
            } else if self.catch_up.needs_goal(now) {
                let end = self.database.retry(&mut (), |session, _| end_of_flushed_wal(session).boxed()).await?;
                self.catch_up.set_goal(end, now);
            }
            let lsn = self.progress().map_or(0, |progress| progress.lsn);
            self.is_caught_up = self.catch_up.is_caught_up(lsn, Instant::now()) && !self.replication.is_unanswered();
            match chunk {
                Some(chunk) => return Ok(Read::Chunk(chunk)),
                None if self.is_caught_up != was_caught_up => return Ok(Read::Assigned(Positions::new())),
                None => {}
            }
        }
    }

    fn backlog(&self) -> Backlog {
        match self.progress().is_some_and(|progress| progress.is_snapshot_done) {
            false => Backlog::Snapshot,
            true if self.is_caught_up => Backlog::Empty,
            true => Backlog::Newer,
        }
    }

    fn on_commit(&self) -> Option<CommitListener> {
        let committed = self.replication.committed.clone();
        Some(Box::new(move |positions| {
            if let Some(Ok(Position::At(progress))) = positions.values().next().map(Position::deserialize) {
                committed.send_replace(progress.lsn);
            }
        }))
    }
}
