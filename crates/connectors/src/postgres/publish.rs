//! Writes what a checkpoint staged into its table, in one transaction with the marker.

use std::{cmp::Ordering, sync::Arc};

use async_trait::async_trait;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use streamjob_api::{Failure, Sink};
use streamjob_checkpoint::StateFile;
use streamjob_worker::{
    crashed,
    workload::{Context, Host},
};
use tokio::sync::Mutex;
use tokio_postgres::error::SqlState;

use super::{
    connection::Database,
    copy_batch::{CopyBatch, CopyColumn},
    error::PostgresError,
    fence::Fence,
    load::{self, Loader, Retries, Target},
    marker::{Markers, Owner, Rejection},
    session::Session,
    table::Table,
};
use crate::{
    BadRecord, SharedPolicy,
    connector::{Committer, StagedOutput},
    data_loss::{GracePeriod, Loss, data_lost},
    stopwatch::compute,
};

/// The rows that one worker staged for one checkpoint, in state files. Part of the checkpoint format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StagedRows {
    pub url: String,
    pub secret_name: Option<String>,
    pub target: Target,
    pub owner: Owner,
    pub checkpoint: u64,
    /// The checkpoint that this owner published before, as far as the attempt knows; else 0.
    pub previous: u64,
}

#[async_trait]
impl StagedOutput for StagedRows {
    fn tag() -> &'static str {
        "postgresV1"
    }

    fn destination(&self) -> String {
        format!("table {} at {}", self.target.table.name, self.url)
    }

    fn secret_name(&self) -> Option<&str> {
        self.secret_name.as_deref()
    }

    fn secret_of<'a>(&self, sink: &'a Sink, _context: &Context) -> Option<Option<&'a str>> {
        sink.postgres.as_ref().filter(|spec| spec.url == self.url).map(|spec| spec.secret_name.as_deref())
    }

    async fn publish(
        &self,
        files: &[StateFile],
        secret: Option<String>,
        loss: Loss,
        context: &Context,
        policy: &SharedPolicy,
    ) -> Result<Vec<BadRecord>, Failure> {
        let who = format!("the earlier sink {} at {}", self.owner.sink, self.url);
        let mut database = Database::for_sink(&self.url, secret, who, context)?;
        Publication { rows: self, files, loss, fence: None, context, policy }.run(&mut database).await
    }
}

/// Rows that may delete their keys, which a release that knows only [`StagedRows`] would upsert. Part of the
/// checkpoint format.
#[derive(Serialize, Deserialize)]
#[serde(from = "StagedRows")]
pub struct StagedChanges(pub StagedRows);

impl From<StagedRows> for StagedChanges {
    fn from(mut rows: StagedRows) -> Self {
        rows.target.can_delete = true;
        Self(rows)
    }
}

#[async_trait]
impl StagedOutput for StagedChanges {
    fn tag() -> &'static str {
        "postgresV2"
    }

    fn destination(&self) -> String {
        self.0.destination()
    }

    fn secret_name(&self) -> Option<&str> {
        self.0.secret_name()
    }

    fn secret_of<'a>(&self, sink: &'a Sink, context: &Context) -> Option<Option<&'a str>> {
        self.0.secret_of(sink, context)
    }

    async fn publish(
        &self,
        files: &[StateFile],
        secret: Option<String>,
        loss: Loss,
        context: &Context,
        policy: &SharedPolicy,
    ) -> Result<Vec<BadRecord>, Failure> {
        self.0.publish(files, secret, loss, context, policy).await
    }
}

pub struct TableCommitter {
    pub url: String,
    /// Shared only with a writer that writes at once. That stages nothing, so then all there is to
    /// publish is the restored checkpoint's output, before the first write.
    pub database: Arc<Mutex<Database>>,
    /// Only for an upsert.
    pub fence: Option<Arc<Fence>>,
    pub context: Context,
    pub policy: SharedPolicy,
}

#[async_trait]
impl Committer for TableCommitter {
    async fn publish(
        &mut self,
        output: &dyn StagedOutput,
        files: &[StateFile],
        loss: Loss,
    ) -> Result<Option<Vec<BadRecord>>, Failure> {
        let changes = output.downcast::<StagedChanges>().map(|changes| &changes.0);
        let Some(mut rows) = changes.or(output.downcast::<StagedRows>()) else { return Ok(None) };
        let Self { url, database, fence, context, policy } = self;
        let mut database = database.lock().await;
        // Another URL is the same database, moved, if it has this output's marker.
        if rows.url != *url && !database.retry(&mut rows, |session, rows| has_marker(session, rows).boxed()).await? {
            return Ok(None);
        }
        Publication { rows, files, loss, fence: fence.as_deref(), context, policy }.run(&mut database).await.map(Some)
    }
}

async fn has_marker(session: &Session, rows: &StagedRows) -> Result<bool, PostgresError> {
    match Markers::beside(&rows.target.table).has(session, &rows.owner).await {
        Err(error) if error.is_mismatch() => Ok(false),
        found => found,
    }
}

struct Publication<'a> {
    rows: &'a StagedRows,
    files: &'a [StateFile],
    loss: Loss,
    /// The fence of the sink that publishes, if it upserts.
    fence: Option<&'a Fence>,
    context: &'a Context,
    policy: &'a SharedPolicy,
}

impl Publication<'_> {
    async fn run(&self, database: &mut Database) -> Result<Vec<BadRecord>, Failure> {
        let mut grace_period = GracePeriod::default();
        let mut state = (self, Retries::default());
        let published = database.retry_until(
            &mut state,
            |session, (publication, retries)| publication.transact_with_retries(session, retries).boxed(),
            |error| grace_period.is_over(self.may_give_up_on(error)),
        );
        match published.await {
            Err(error) if self.may_give_up_on(&error) => {
                let mut count = 0;
                for file in self.files {
                    count += read(self.context.host.clone(), file.clone(), Vec::new()).await?.len();
                }
                self.give_up(&format!("the {count} rows"), &format!(", unless they were published before: {error}"));
                Ok(Vec::new())
            }
            published => published.map_err(|error| database.failure(error)),
        }
    }

    fn may_give_up_on(&self, error: &PostgresError) -> bool {
        // A pooler accepts a connection though its server is gone, and a retired server is often left read-only.
        let is_gone = matches!(error, PostgresError::Unreachable(_))
            || error.class() == Some("08")
            || error.is(&SqlState::READ_ONLY_SQL_TRANSACTION);
        self.loss == Loss::IfUnreachable && is_gone || self.loss != Loss::Never && error.is_mismatch()
    }

    fn give_up(&self, what: &str, why: &str) {
        let (StagedRows { owner, checkpoint, .. }, destination) = (self.rows, self.rows.destination());
        let worker = owner.worker;
        self.context.host.give_up(format!(
            "gave up {what} that worker {worker} staged in checkpoint {checkpoint} for {destination}{why}"
        ));
    }

    async fn transact_with_retries(
        &self,
        session: &Session,
        retries: &mut Retries,
    ) -> Result<Vec<BadRecord>, PostgresError> {
        loop {
            let outcome = self.transact(session, retries).await;
            if let Some(skipped) = retries.retry_if_transient(outcome, session, self.policy).await? {
                return Ok(skipped);
            }
        }
    }

    async fn transact(&self, session: &Session, retries: &Retries) -> Result<Vec<BadRecord>, PostgresError> {
        let StagedRows { target, owner, checkpoint, previous, .. } = self.rows;
        let markers = Markers::beside(&target.table);
        markers.create(session).await?;
        load::begin(session).await?;
        let rank = format!("{} {:010}", self.context.lineage, self.context.claim);
        let (marked, rejected) = markers.lock(session, owner, &rank).await?;
        match marked.cmp(checkpoint) {
            Ordering::Less => {}
            order => {
                // Already published. COMMIT, and not ROLLBACK, so as to wait for a synchronous replica: the
                // first commit may have been interrupted while it waited.
                session.commit().await?;
                // A later checkpoint commits only after this one's skipped rows were accounted for.
                return Ok(if order.is_eq() { self.read_rejected(rejected).await? } else { Vec::new() });
            }
        }
        if marked < *previous {
            let what = format!(
                "sink {}: checkpoint {previous} was published to {}, but its marker is at {marked}, so the database has \
                 lost rows or the marker was deleted",
                owner.sink, target.table.name
            );
            if self.loss == Loss::Never {
                return Err(data_lost(&what, "Restore an earlier checkpoint or, to go on from here").into());
            }
            self.context.host.give_up(what);
        }
        let left_out = self.lost_columns(session).await?;
        let loader = Loader::new(session, target, &left_out).await?;
        loader.lock_if_contended().await?;
        let (mut skipped, mut rejected) = (Vec::new(), Vec::new());
        // The next batch is fetched and encoded while the server works on this one.
        let (host, columns) = (self.context.host.clone(), loader.columns.clone());
        let fetch = move |file| tokio::spawn(read(host.clone(), file, columns.clone()));
        let mut batches = stream::iter(self.files.to_vec()).map(fetch).buffered(2).map_err(crashed).enumerate();
        while let Some((file, batch)) = batches.next().await {
            let id = format!("{}/{checkpoint}/{}/{file}", owner.lineage, owner.worker);
            for (row, record) in loader.load(&batch??, &owner.sink, &id, self.policy, retries).await? {
                rejected.push(Rejection { file, row, error: record.error.clone() });
                skipped.push(record);
            }
        }
        markers.advance(session, owner, *checkpoint, &rejected).await?;
        // A restore of an earlier checkpoint starts a new lineage with new markers, so only the fence stops
        // the attempt before it.
        if let Some(fence) = self.fence {
            fence.check(session).await?;
        }
        for column in left_out {
            self.give_up(&format!("column `{column}` of the rows"), ", which no longer has it");
        }
        session.commit().await?;
        Ok(skipped)
    }

    /// The columns that the table no longer has, if they may be given up to keep the others.
    async fn lost_columns(&self, session: &Session) -> Result<Vec<String>, PostgresError> {
        if self.loss == Loss::Never {
            return Ok(Vec::new());
        }
        let Target { table, columns, .. } = &self.rows.target;
        let table = Table::describe(session, table).await?;
        let lost: Vec<String> = columns.iter().filter(|name| table.column(name).is_err()).cloned().collect();
        Ok(if lost.len() < columns.len() { lost } else { Vec::new() })
    }

    /// The records that were skipped when these rows were first published.
    async fn read_rejected(&self, rejected: Vec<Rejection>) -> Result<Vec<BadRecord>, Failure> {
        let mut skipped = Vec::new();
        for same_file in rejected.chunk_by(|a, b| a.file == b.file) {
            let file = self
                .files
                .get(same_file[0].file)
                .ok_or_else(|| crashed("a marker names a file that was never staged"))?;
            let batch = read(self.context.host.clone(), file.clone(), Vec::new()).await?;
            for Rejection { row, error, .. } in same_file {
                skipped.push(batch.bad_row(*row, &self.rows.owner.sink, error.clone())?);
            }
        }
        Ok(skipped)
    }
}

async fn read(host: Arc<dyn Host>, file: StateFile, columns: Vec<CopyColumn>) -> Result<CopyBatch, Failure> {
    let bytes = host.read_state(&file).await?;
    compute(move || CopyBatch::from_ipc(&bytes, &columns)).await?
}
