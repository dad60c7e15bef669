//! The PostgreSQL sink. Rows wait in the checkpoint's own files and not in an open transaction, so
//! a stock server will do, and a row that the table refuses is still there after the job has failed.

use arrow::array::RecordBatch;
use async_trait::async_trait;
use bytes::Bytes;
use futures::FutureExt;
use streamjob_api::{Failure, Invalid, PostgresSink, Sink, require};
use streamjob_batch::Shape;
use streamjob_checkpoint::StateFile;
use streamjob_worker::workload::{Barrier, Context};

use super::{
    connection::Database,
    error::PostgresError,
    fence::Fence,
    load::{self, Loader, Retries, Target},
    marker::{Markers, Owner},
    piece::Piece,
    publish::{Publication, StagedRows},
    server::parse_url,
    session::Session,
    table::TableName,
};
use crate::{
    BadRecord, SharedPolicy, Staged,
    handover::{Descriptor, Loss, Output},
    is_exactly_once, key_columns,
    staging::RowFiles,
};

pub fn check_sink(spec: &PostgresSink, shape: &Shape, field: &str) -> Result<(), Invalid> {
    parse_url(&spec.url, field)?;
    let key = key_columns(spec.key.as_deref().unwrap_or_default(), shape, field)?;
    let Some(group) = &shape.updating_key else { return Ok(()) };
    let way_out = match group.is_empty() {
        true => "select a constant column, and set key to it".into(),
        false => format!("set key: [{}]", group.join(", ")),
    };
    let field = format!("{field}.key");
    require(
        !key.is_empty(),
        &field,
        format!(
            "the rows are updates from a GROUP BY without a window, and appending would keep every version; {way_out}"
        ),
    )?;
    require(
        key_columns(group, shape, &field)?.iter().all(|column| key.contains(column)),
        &field,
        format!("it lacks a column of the GROUP BY, so groups would overwrite each other; {way_out}"),
    )
}

/// Finds the table, and goes through a whole write of no rows, which it rolls back.
async fn reach(
    sink: &Sink,
    spec: &PostgresSink,
    shape: &Shape,
    context: &Context,
) -> Result<(Database, Target), Failure> {
    let who = format!("sink {}", sink.name);
    let columns: Vec<String> = shape.schema.fields().iter().map(|field| field.name().clone()).collect();
    let key = key_columns(spec.key.as_deref().unwrap_or_default(), shape, &who)?;
    let key: Vec<String> = key.into_iter().map(|index| columns[index].clone()).collect();
    let contended = !key.is_empty() && shape.updating_key.is_none() && context.order.spec.parallelism > 1;
    let table = TableName { schema: String::new(), name: String::new() };
    let owner = is_exactly_once(sink, context).then(|| Owner { sink: String::new(), ..owner(sink, context) });
    let mut state = (Target { table, columns, key, contended }, spec.table.clone(), owner);
    let mut database = Database::for_sink(&spec.url, spec.secret_name.clone(), who, context)?;
    database
        .patiently(&mut state, |session, (target, table, owner)| {
            rehearse(session, target, table, owner.as_ref()).boxed()
        })
        .await?;
    Ok((database, state.0))
}

async fn rehearse(
    session: &Session,
    target: &mut Target,
    table: &str,
    owner: Option<&Owner>,
) -> Result<(), PostgresError> {
    load::begin(session).await?;
    target.table = TableName::find(session, table).await?;
    if let Some(owner) = owner {
        let markers = Markers::beside(&target.table);
        markers.create(session).await?;
        markers.advance(session, owner, 0, &[]).await?;
    }
    Loader::new(session, target, &[]).await?.send(Bytes::new()).await?;
    session.roll_back().await
}

fn owner(sink: &Sink, context: &Context) -> Owner {
    Owner { lineage: context.lineage.clone(), sink: sink.name.clone(), worker: context.worker as i32 }
}

pub async fn probe_sink(sink: &Sink, spec: &PostgresSink, shape: &Shape, context: &Context) -> Result<(), Failure> {
    reach(sink, spec, shape, context).await.map(drop)
}

pub async fn open_sink(
    sink: &Sink,
    spec: &PostgresSink,
    shape: &Shape,
    context: &Context,
    policy: SharedPolicy,
) -> Result<Box<dyn Output>, Failure> {
    let (mut database, target) = reach(sink, spec, shape, context).await?;
    let mut fence = (!target.key.is_empty()).then(|| Fence::new(&target.table, context));
    if let Some(fence) = &mut fence
        && let Some(cause) = database.patiently(fence, |session, fence| fence.raise(session).boxed()).await?
    {
        tracing::warn!("sink {}: the database cannot shut out a worker that has been replaced: {cause}", sink.name);
    }
    let PostgresSink { url, secret_name, .. } = spec.clone();
    Ok(Box::new(TableSink {
        database,
        fence,
        last: StagedRows { url, secret_name, target, owner: owner(sink, context), checkpoint: 0, previous: 0 },
        exactly_once: is_exactly_once(sink, context),
        context: context.clone(),
        policy,
        rows: RowFiles::new(&sink.name, context),
    }))
}

struct TableSink {
    database: Database,
    /// Only for an upsert.
    fence: Option<Fence>,
    /// What was staged last. Before that, its checkpoint is 0.
    last: StagedRows,
    exactly_once: bool,
    context: Context,
    policy: SharedPolicy,
    rows: RowFiles,
}

/// One batch that is written at once, with no marker: a lost reply makes it arrive twice.
struct Direct<'a> {
    rows: RecordBatch,
    id: String,
    place: &'a StagedRows,
    fence: Option<&'a Fence>,
    context: &'a Context,
    policy: &'a SharedPolicy,
    retries: Retries,
}

impl Direct<'_> {
    async fn run(&mut self, session: &Session) -> Result<Vec<BadRecord>, PostgresError> {
        loop {
            let outcome = self.transact(session).await;
            if let Some(skipped) = self.retries.settle(outcome, session, self.policy).await? {
                return Ok(skipped);
            }
        }
    }

    async fn transact(&self, session: &Session) -> Result<Vec<BadRecord>, PostgresError> {
        self.context.host.confirm_claim().await?;
        load::begin(session).await?;
        if let Some(fence) = self.fence {
            fence.enter(session).await?;
        }
        let loader = Loader::new(session, &self.place.target, &[]).await?;
        let piece = Piece::new(vec![self.rows.clone()], &loader.spellings)?;
        loader.take_turn().await?;
        let skipped = loader.load(&piece, &self.place.owner.sink, &self.id, self.policy, &self.retries).await?;
        if let Some(fence) = self.fence {
            fence.check(session).await?;
        }
        // Again, now that the rows are locked: a pause after this cannot put them behind a successor's.
        self.context.host.confirm_claim().await?;
        session.commit().await?;
        Ok(skipped.into_iter().map(|(_, record)| record).collect())
    }
}

#[async_trait]
impl Output for TableSink {
    async fn write(&mut self, rows: RecordBatch) -> Result<Vec<BadRecord>, Failure> {
        if !self.exactly_once {
            let id = self.rows.next_name();
            let Self { database, fence, last, context, policy, .. } = self;
            let (fence, retries) = (fence.as_ref(), Retries::default());
            let mut direct = Direct { rows, id, place: last, fence, context, policy, retries };
            return database.patiently(&mut direct, |session, direct| direct.run(session).boxed()).await;
        }
        self.rows.write(&rows).await?;
        Ok(Vec::new())
    }

    async fn stage(&mut self, round: Barrier) -> Result<Option<Staged>, Failure> {
        let files = self.rows.finish().await?;
        if files.is_empty() {
            return Ok(None);
        }
        (self.last.previous, self.last.checkpoint) = (self.last.checkpoint, round.id);
        Ok(Some(Descriptor::PostgresV1(self.last.clone()).staged(files)))
    }

    async fn publish(
        &mut self,
        what: &Descriptor,
        files: &[StateFile],
        loss: Loss,
    ) -> Result<Option<Vec<BadRecord>>, Failure> {
        let Descriptor::PostgresV1(rows) = what else { return Ok(None) };
        // Another URL is the same database, moved, if it has this output's marker.
        if rows.url != self.last.url {
            let moved = self
                .database
                .patiently(&mut &*rows, |session, rows| {
                    async {
                        match Markers::beside(&rows.target.table).has(session, &rows.owner).await {
                            Err(error) if error.is_mismatch() => Ok(false),
                            found => found,
                        }
                    }
                    .boxed()
                })
                .await?;
            if !moved {
                return Ok(None);
            }
        }
        let Self { database, fence, context, policy, .. } = self;
        Publication { rows, files, loss, fence: fence.as_ref(), context, policy }.run(database).await.map(Some)
    }
}
