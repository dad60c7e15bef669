//! Keeps a worker that has been replaced from upserting old values over its successor's.
//!
//! An attempt raises the fence before its first write. A transaction looks at the fence after its
//! writes and before its COMMIT. If the fence has not been raised by then, the successor has yet to
//! write, and its writes to the same keys wait for this transaction's row locks. So they come last.

use streamjob_api::{Failure, Reason};
use streamjob_worker::workload::Context;

use super::{
    error::PostgresError,
    load,
    marker::{Markers, SessionName},
    session::Session,
    table::TableName,
};

pub struct Fence {
    markers: Markers,
    /// The fence's rows in the marker table, each a name and this attempt's number under it. There are two:
    /// the job's UID survives a restore, and its lineage survives deleting the job and applying it again.
    rows: Vec<(String, String)>,
    name: SessionName,
    /// False where the role may not use the marker table.
    is_raised: bool,
}

impl Fence {
    pub fn new(table: &TableName, context: &Context) -> Self {
        let (uid, attempt) = (&context.order.job.uid, context.order.attempt);
        let mut rows = vec![(uid.clone(), attempt.to_string())];
        if context.order.spec.checkpointing.is_some() {
            rows.push((context.lineage.clone(), context.claim.to_string()));
        }
        let name = SessionName::new(uid, &format!("{attempt:010}"));
        Self { markers: Markers::beside(table), rows, name, is_raised: false }
    }

    /// Shuts earlier attempts out. Returns the reason if the role lacks the rights for that.
    pub async fn raise(&mut self, session: &Session) -> Result<Option<PostgresError>, PostgresError> {
        match self.write(session).await {
            Err(error) if error.is_mismatch() => session.roll_back().await.map(|()| Some(error)),
            written => written.map(|()| self.is_raised = true).map(|()| None),
        }
    }

    async fn write(&self, session: &Session) -> Result<(), PostgresError> {
        // A frozen worker's open transaction would hold up this attempt's writes.
        match self.name.end_sessions(session, "<").await {
            Err(error) if error.is_mismatch() => {}
            ended => ended?,
        }
        self.markers.create(session).await?;
        load::begin(session).await?;
        self.enter(session).await?;
        let raise = format!(
            "INSERT INTO {} AS fence (lineage, sink, worker, checkpoint) VALUES ($1, '', -1, $2::bigint) \
             ON CONFLICT (lineage, sink, worker) DO UPDATE SET checkpoint = greatest(fence.checkpoint, $2::bigint)",
            self.markers.table
        );
        for (name, number) in &self.rows {
            session.query(&raise, &[name, number]).await?;
        }
        session.commit().await
    }

    /// Marks the open transaction as this attempt's, so that a later attempt can end it.
    pub async fn enter(&self, session: &Session) -> Result<(), PostgresError> {
        self.name.announce(session).await
    }

    /// Fails if a later attempt has raised the fence. Call it last before COMMIT.
    pub async fn check(&self, session: &Session) -> Result<(), PostgresError> {
        if !self.is_raised || !self.markers.exist(session).await? {
            return Ok(());
        }
        let table = &self.markers.table;
        let later =
            format!("SELECT FROM {table} WHERE (lineage, sink, worker) = ($1, '', -1) AND checkpoint > $2::bigint");
        for (name, number) in &self.rows {
            if session.has_rows(&later, &[name, number]).await? {
                let message = format!(
                    "a later attempt of this job has begun to write, so this one writes no more. If there is none, \
                     delete the row of {table} whose lineage is '{name}' and whose worker is -1."
                );
                return Err(Failure::new(Reason::Fenced, message).into());
            }
        }
        Ok(())
    }
}
