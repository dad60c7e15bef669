//! The marker says how far one worker's output of one lineage has been published. It moves in the
//! transaction that writes the rows, so the two cannot disagree, whatever reply gets lost.

use serde::{Deserialize, Serialize};
use streamjob_worker::crashed;
use tokio_postgres::error::SqlState;

use super::{error::PostgresError, session::Session, table::TableName};

/// The table, in the schema of the sink's own. A change of its form is a new name.
const TABLE: &str = "streamjob_markers_v1";

/// Whose marker it is. Part of the checkpoint format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Owner {
    pub lineage: String,
    pub sink: String,
    pub worker: i32,
}

/// A row of the marker's checkpoint that was skipped: `row` of the staged file `file`, both from 0.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    pub file: usize,
    pub row: usize,
    pub error: String,
}

/// A transaction's `application_name`, by which a later attempt finds it. The server may not notice
/// for hours that its worker froze, or that its connection broke.
pub struct SessionName {
    prefix: String,
    name: String,
}

impl SessionName {
    /// Among the sessions of `group`, `rank` sorts higher for a later attempt.
    pub fn new(group: &str, rank: &str) -> Self {
        let prefix = format!("streamjob {:012x} ", xxhash_rust::xxh3::xxh3_64(group.as_bytes()) >> 16);
        Self { name: format!("{prefix}{rank}"), prefix }
    }

    pub async fn announce(&self, session: &Session) -> Result<(), PostgresError> {
        session.query("SELECT set_config('application_name', $1, true)", &[&self.name]).await.map(drop)
    }

    /// Ends the group's other sessions whose rank compares to this one's by `operator`.
    pub async fn end_sessions(&self, session: &Session, operator: &'static str) -> Result<(), PostgresError> {
        let end = format!(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity \
             WHERE usename = current_user AND starts_with(application_name, $1) \
             AND application_name COLLATE \"C\" {operator} $2 AND pid <> pg_backend_pid()"
        );
        session.query(&end, &[&self.prefix, &self.name]).await.map(drop)
    }
}

pub struct Markers {
    /// As SQL.
    pub table: String,
}

impl Markers {
    pub fn beside(table: &TableName) -> Self {
        Self { table: TableName { schema: table.schema.clone(), name: TABLE.into() }.sql() }
    }

    pub async fn exist(&self, session: &Session) -> Result<bool, PostgresError> {
        session.has_rows("SELECT WHERE to_regclass($1) IS NOT NULL", &[&self.table]).await
    }

    /// Needs the right to create only if the table is not there.
    pub async fn create(&self, session: &Session) -> Result<(), PostgresError> {
        if self.exist(session).await? {
            return Ok(());
        }
        // Without the lock, IF NOT EXISTS fails for all but one of the workers that start together.
        let create = format!(
            "SELECT pg_advisory_xact_lock(hashtext('{TABLE}')); \
             CREATE TABLE IF NOT EXISTS {} (lineage text, sink text, worker integer, checkpoint bigint NOT NULL, \
             rejected jsonb NOT NULL DEFAULT '[]', PRIMARY KEY (lineage, sink, worker))",
            self.table
        );
        // Class P0 is an event trigger that forbids it.
        session.run(&create).await.map_err(|error| match error.is_mismatch() || error.class() == Some("P0") {
            true => PostgresError::Missing(format!("cannot create the table {TABLE}: {error}")),
            false => error,
        })
    }

    pub async fn has(&self, session: &Session, owner: &Owner) -> Result<bool, PostgresError> {
        let find = format!("SELECT FROM {} WHERE (lineage, sink, worker) = ($1, $2, $3::integer)", self.table);
        let Owner { lineage, sink, worker } = owner;
        Ok(self.exist(session).await? && session.has_rows(&find, &[lineage, sink, &worker.to_string()]).await?)
    }

    /// Locks the marker until the transaction ends. Returns its checkpoint, 0 if it is new, and the
    /// rows that were skipped then. `rank` is higher for a later attempt.
    pub async fn lock(
        &self,
        session: &Session,
        owner: &Owner,
        rank: &str,
    ) -> Result<(u64, Vec<Rejection>), PostgresError> {
        let Owner { lineage, sink, worker } = owner;
        let name = SessionName::new(&format!("{lineage}/{sink}/{worker}"), rank);
        name.announce(session).await?;
        session.run("SET LOCAL lock_timeout = '2s'").await?;
        let lock = format!(
            "INSERT INTO {} AS marker (lineage, sink, worker, checkpoint) VALUES ($1, $2, $3::integer, 0) \
             ON CONFLICT (lineage, sink, worker) DO UPDATE SET checkpoint = marker.checkpoint \
             RETURNING checkpoint, rejected::text",
            self.table
        );
        let marker = match session.query_one(&lock, &[lineage, sink, &worker.to_string()]).await {
            Err(error) if error.is(&SqlState::LOCK_NOT_AVAILABLE) => {
                session.roll_back().await?;
                name.end_sessions(session, "<=").await?;
                return Err(PostgresError::Outage("an earlier session still holds the sink's marker".into()));
            }
            marker => marker?,
        };
        session.run("SET LOCAL lock_timeout TO DEFAULT").await?;
        let rejected =
            serde_json::from_str(marker.try_get(1)?).map_err(|error| crashed(format!("{TABLE}: {error}")))?;
        Ok((marker.try_get::<_, i64>(0)? as u64, rejected))
    }

    /// Moves a marker that this transaction has locked.
    pub async fn advance(
        &self,
        session: &Session,
        owner: &Owner,
        checkpoint: u64,
        rejected: &[Rejection],
    ) -> Result<(), PostgresError> {
        let advance = format!(
            "UPDATE {} SET checkpoint = $4::bigint, rejected = $5::jsonb \
             WHERE (lineage, sink, worker) = ($1, $2, $3::integer)",
            self.table
        );
        let (Owner { lineage, sink, worker }, rejected) = (owner, serde_json::json!(rejected).to_string());
        let (worker, checkpoint) = (worker.to_string(), checkpoint.to_string());
        session.query(&advance, &[lineage, sink, &worker, &checkpoint, &rejected]).await.map(drop)
    }
}
