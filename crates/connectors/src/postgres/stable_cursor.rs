//! How far a table can be read without passing a row that has yet to commit.
//!
//! Transactions do not commit in the order of their cursor values. But any that can still commit a value
//! below the highest visible one is open already. So that value is noted as a candidate, and it becomes the
//! stable cursor once the transactions that were open at the time have ended. Kafka's last stable offset is
//! the same idea.

use std::{collections::BTreeMap, time::Duration};

use tokio::time::Instant;

use super::{
    error::PostgresError,
    session::Session,
    table::{Table, TableColumn},
};

/// The `application_name` of a source's transactions, which write nothing.
pub const READER: &str = "streamjob source";
/// How long to wait after noting a candidate before listing the open transactions. It covers times that are
/// rounded to seconds, or taken just before their transaction begins.
const GRACE: Duration = Duration::from_secs(1);

/// Which open transactions may yet commit a low value.
enum Scope {
    /// Those that hold a write lock on one of `relations`, an `oid[]`, or on any table if it is empty.
    /// With `all_open`, also those that have yet to write, since `now()` is the time of their start.
    Locks { relations: String, all_open: bool },
    /// All that have written anything, which is as much as a standby knows of its primary.
    TransactionIds,
}

/// The transactions that a candidate waits for.
enum Blockers {
    /// By virtual transaction ID, each with its process. A prepared one has its real ID, and none.
    Named(BTreeMap<String, Option<i32>>),
    /// All with an ID below `next`, of which `oldest` is the first that may be open.
    Before { oldest: i64, next: i64 },
}

struct Candidate {
    cursor: String,
    noted: Instant,
    /// None until they have been listed.
    blockers: Option<Blockers>,
}

pub struct StableCursor {
    scope: Scope,
    candidate: Option<Candidate>,
    /// Why rows can still be missed, and how to fix that.
    pub warning: Option<String>,
}

impl StableCursor {
    pub async fn new(
        session: &Session,
        table: &Table,
        cursor: &TableColumn,
        watch: bool,
    ) -> Result<Self, PostgresError> {
        // `nextval` locks its sequence until the transaction ends. An identity column's sequence
        // depends on the column, and a default depends on its sequence.
        const FACTS: &str = "
            WITH RECURSIVE tables AS (
                SELECT $1::regclass::oid AS oid UNION SELECT inhrelid FROM pg_inherits JOIN tables ON inhparent = oid
            ), sequences AS (
                SELECT seqrelid, seqcache FROM pg_sequence, pg_attribute, LATERAL (
                    SELECT objid FROM pg_depend
                    WHERE (classid, refobjid, refobjsubid, deptype) = ('pg_class'::regclass, attrelid, attnum, 'i')
                    UNION SELECT refobjid FROM pg_depend JOIN pg_attrdef ON pg_attrdef.oid = objid
                    WHERE (classid, adrelid, adnum) = ('pg_attrdef'::regclass, attrelid, attnum)) AS used
                WHERE attrelid = $1::regclass AND attname = $2 AND seqrelid = objid
            )
            SELECT ARRAY(SELECT oid FROM tables UNION SELECT seqrelid FROM sequences)::text,
                   EXISTS (SELECT FROM sequences),
                   (SELECT min(seqrelid::regclass::text) FROM sequences WHERE seqcache > 1),
                   pg_is_in_recovery(),
                   has_table_privilege('pg_locks', 'SELECT') AND has_table_privilege('pg_stat_activity', 'SELECT')";
        let facts = session.query_one(FACTS, &[&table.name.sql(), &cursor.name]).await?;
        let (has_sequence, cached): (bool, Option<String>) = (facts.try_get(1)?, facts.try_get(2)?);
        let (is_standby, sees_locks): (bool, bool) = (facts.try_get(3)?, facts.try_get(4)?);
        let relations = if table.is_stored { facts.try_get(0)? } else { "{}".into() };
        let scope = match sees_locks && !is_standby {
            true => Scope::Locks { relations, all_open: watch && !has_sequence },
            false => Scope::TransactionIds,
        };
        let unseen = "a transaction that has taken its cursor value but has yet to write";
        let warning = match cached {
            Some(sequence) => Some(format!(
                "the sequence {sequence} gives each session its values in advance. Run ALTER SEQUENCE {sequence} CACHE 1"
            )),
            None if cursor.base_type == "date" => {
                Some(format!("`{}` is a date, and each day is read once. Choose another cursorColumn", cursor.name))
            }
            None if is_standby => Some(format!("a standby does not show {unseen}. Read from the primary")),
            None if !sees_locks => {
                Some(format!("only pg_locks and pg_stat_activity show {unseen}. Grant SELECT on them"))
            }
            None => None,
        };
        Ok(Self { scope, candidate: None, warning: warning.filter(|_| watch) })
    }

    pub fn has_candidate(&self) -> bool {
        self.candidate.is_some()
    }

    /// Makes `cursor`, which a statement has just found in the table, the candidate.
    pub fn propose(&mut self, cursor: String) {
        self.candidate = Some(Candidate { cursor, noted: Instant::now(), blockers: None });
    }

    /// Takes the candidate, if no transaction can commit at or below it any more.
    pub async fn advance(&mut self, session: &Session) -> Result<Option<String>, PostgresError> {
        let needs_grace = !matches!(self.scope, Scope::Locks { all_open: false, .. });
        let candidate = self.candidate.as_mut().filter(|candidate| !needs_grace || candidate.noted.elapsed() >= GRACE);
        let Some(candidate) = candidate else { return Ok(None) };
        let open = self.scope.open(session).await?;
        let blockers = match candidate.blockers.take() {
            Some(earlier) => earlier.among(open),
            None => open,
        };
        let is_clear = candidate.blockers.insert(blockers).first().is_none();
        Ok(self.candidate.take_if(|_| is_clear).map(|candidate| candidate.cursor))
    }

    /// A transaction that has kept the candidate waiting for `duration`, in words.
    pub fn held_by(&self, duration: Duration) -> Option<String> {
        self.candidate.as_ref().filter(|candidate| candidate.noted.elapsed() >= duration)?.blockers.as_ref()?.first()
    }
}

impl Scope {
    async fn open(&self, session: &Session) -> Result<Blockers, PostgresError> {
        // Any role may see these columns for every session. Autovacuum has no user, and takes
        // a writer's lock on indexes only.
        const LOCKS: &str = "
            WITH locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE pid IS DISTINCT FROM pg_backend_pid()),
            here AS (SELECT oid FROM pg_database WHERE datname = current_database()),
            writers AS (
                SELECT virtualtransaction, pid FROM locks
                WHERE locktype = 'relation' AND mode = 'RowExclusiveLock' AND database = (TABLE here)
                  AND (relation = ANY ($1::oid[])
                       OR $1 = '{}' AND NOT EXISTS (SELECT FROM pg_index WHERE indexrelid = relation)))
            SELECT virtualtransaction, pid FROM writers WHERE pid IS NOT NULL
            UNION SELECT transactionid::text, NULL FROM locks
            WHERE locktype = 'transactionid' AND pid IS NULL
              AND virtualtransaction IN (SELECT virtualtransaction FROM writers WHERE pid IS NULL)
            UNION SELECT virtualtransaction, pid FROM locks JOIN pg_stat_activity USING (pid)
            WHERE $2::boolean AND locktype = 'virtualxid' AND datid = (TABLE here) AND usesysid IS NOT NULL
              AND application_name NOT IN ($3, 'pg_dump')";
        // A snapshot ends after the newest transaction that has ended, and `age` tells how many began since.
        const IDS: &str = "
            SELECT pg_snapshot_xmin(now)::text::bigint, after + age((after % 4294967296)::text::xid)
            FROM pg_current_snapshot() AS now, LATERAL (SELECT pg_snapshot_xmax(now)::text::bigint AS after) AS ends";
        let Self::Locks { relations, all_open } = self else {
            let row = session.query_one(IDS, &[]).await?;
            return Ok(Blockers::Before { oldest: row.try_get(0)?, next: row.try_get(1)? });
        };
        let mut named = BTreeMap::new();
        for row in session.query(LOCKS, &[relations, &all_open.to_string(), READER]).await? {
            named.insert(row.try_get(0)?, row.try_get(1)?);
        }
        Ok(Blockers::Named(named))
    }
}

impl Blockers {
    /// Those that are still `open`.
    fn among(self, open: Self) -> Self {
        match (self, open) {
            (Self::Named(earlier), Self::Named(mut open)) => {
                // One that is gone from its process may have been prepared, and then has another name.
                let may_be_prepared = earlier.iter().any(|(id, process)| process.is_some() && !open.contains_key(id));
                open.retain(|id, process| earlier.contains_key(id) || process.is_none() && may_be_prepared);
                Self::Named(open)
            }
            (Self::Before { next, .. }, Self::Before { oldest, .. }) => Self::Before { oldest, next },
            (_, open) => open,
        }
    }

    fn first(&self) -> Option<String> {
        match self {
            Self::Named(named) => named.iter().next().map(|(id, process)| match process {
                Some(process) => format!("the open transaction of process {process} (see pg_stat_activity)"),
                None => format!("the prepared transaction {id} (see pg_prepared_xacts)"),
            }),
            Self::Before { oldest, next } => {
                (oldest < next).then(|| format!("the open transaction {} on the primary", oldest % (1 << 32)))
            }
        }
    }
}
