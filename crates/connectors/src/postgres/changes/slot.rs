//! The replication slot, which makes the server keep the WAL from the last checkpoint on.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{names::Names, position::Progress};
use crate::postgres::{
    error::PostgresError::{self, Lost, Missing, Outage},
    session::Session,
};

/// How long a connection that was told to end may take to release its slot.
const RELEASE_TIME: Duration = Duration::from_secs(2);

pub struct Slot {
    /// Whether the server has removed WAL that it needs.
    pub is_invalid: bool,
    confirmed: u64,
    /// The connection that uses it, in words.
    user: Option<String>,
}

impl Slot {
    pub async fn find(session: &Session, name: &str) -> Result<Option<Self>, PostgresError> {
        const SLOT: &str = "
            SELECT coalesce(plugin = 'pgoutput' AND database = current_database(), false), coalesce(wal_status = 'lost', false),
                   coalesce(confirmed_flush_lsn - '0/0', 0)::bigint,
                   'process ' || active_pid || coalesce((SELECT ' (' || application_name || ')' FROM pg_stat_activity WHERE pid = active_pid), '')
            FROM pg_replication_slots WHERE slot_name = $1";
        let Some(row) = session.query(SLOT, &[name]).await?.pop() else { return Ok(None) };
        if !row.try_get::<_, bool>(0)? {
            return Err(Missing(format!(
                "replication slot {name} is for another database or plugin. Set another `slot`, or run `{}`.",
                drop_sql(name)
            )));
        }
        let confirmed = row.try_get::<_, i64>(2)?.cast_unsigned();
        Ok(Some(Self { is_invalid: row.try_get(1)?, confirmed, user: row.try_get(3)? }))
    }

    /// Ends this source's replication connections, those of earlier attempts too, and waits until its slot is free.
    pub async fn take(session: &Session, names: &Names) -> Result<Option<Self>, PostgresError> {
        const END: &str = r#"
            SELECT pg_terminate_backend(pid) FROM pg_stat_activity
            WHERE starts_with(application_name, $1) AND application_name <= $2 COLLATE "C" AND usename = session_user"#;
        session.query(END, &[&names.family, &names.connection]).await?;
        let began = Instant::now();
        loop {
            match Self::find(session, &names.slot).await? {
                Some(Self { user: Some(user), .. }) if began.elapsed() > RELEASE_TIME => {
                    let slot = &names.slot;
                    return Err(Outage(format!(
                        "{user} is using replication slot {slot}. Give each job its own `slot`."
                    )));
                }
                Some(Self { user: Some(_), .. }) => sleep(Duration::from_millis(10)).await,
                slot => return Ok(slot),
            }
        }
    }

    /// Checks that the slot of `progress` still has every change from there on. The server would not say that it
    /// lacks some: it starts at the slot's own position if that is later.
    pub async fn check(session: &Session, progress: &Progress) -> Result<(), PostgresError> {
        let problem = match Self::find(session, &progress.slot).await? {
            None => "is gone: it was dropped, or the database has failed over to a server without it",
            Some(slot) if slot.is_invalid => "was invalidated, as when it holds more WAL than max_slot_wal_keep_size",
            Some(slot) if slot.confirmed > progress.lsn => {
                "has moved past this checkpoint: it is not the newest, or something else has read the slot"
            }
            Some(_) if end_of_wal(session).await? < progress.lsn => "is on a server that has gone back in time",
            Some(_) => return Ok(()),
        };
        Err(Lost(format!("replication slot {} {problem}", progress.slot)))
    }

    /// Makes `progress` refer to this job's own slot. It names another if it comes from another job's savepoint, or if
    /// `slot` was edited. That one is copied and never moved.
    pub async fn adopt(session: &Session, names: &Names, progress: &mut Progress) -> Result<(), PostgresError> {
        if Self::take(session, names).await?.is_none() && progress.slot != names.slot {
            Self::check(session, progress).await?;
            let (old, new) = (&progress.slot, &names.slot);
            session
                .query("SELECT FROM pg_copy_logical_replication_slot($1::name, $2::name, false)", &[old, new])
                .await?;
            tracing::warn!("replication slot {new} is a copy of {old}. If nothing reads that, run {}", drop_sql(old));
        }
        progress.slot.clone_from(&names.slot);
        Self::check(session, progress).await
    }
}

pub fn drop_sql(slot: &str) -> String {
    format!("SELECT pg_drop_replication_slot('{slot}');")
}

pub async fn end_of_wal(session: &Session) -> Result<u64, PostgresError> {
    let end = session.query_one("SELECT (pg_current_wal_insert_lsn() - '0/0')::bigint", &[]).await?;
    Ok(end.try_get::<_, i64>(0)?.cast_unsigned())
}

/// How far a stream can get without any further write.
pub async fn end_of_flushed_wal(session: &Session) -> Result<u64, PostgresError> {
    let end = session.query_one("SELECT (pg_current_wal_flush_lsn() - '0/0')::bigint", &[]).await?;
    Ok(end.try_get::<_, i64>(0)?.cast_unsigned())
}

/// Checks that the server can decode its WAL.
pub async fn check_server(session: &Session) -> Result<(), PostgresError> {
    let server = session.query_one("SELECT pg_is_in_recovery(), current_setting('wal_level')", &[]).await?;
    match (server.try_get::<_, bool>(0)?, server.try_get::<_, &str>(1)?) {
        (true, _) => {
            Err(Missing("the server is a standby, and changes are read from the primary. Correct `url`.".into()))
        }
        (false, "logical") => Ok(()),
        (false, level) => Err(Missing(format!(
            "wal_level is {level}. Run `ALTER SYSTEM SET wal_level = logical;` and restart the server."
        ))),
    }
}
