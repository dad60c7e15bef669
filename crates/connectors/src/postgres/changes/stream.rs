//! Turns a slot's stream into records.

use std::{collections::BTreeMap, time::Duration};

use bytes::Bytes;
use streamjob_batch::Change;
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{Instant, timeout_at},
};

use super::{
    heartbeat,
    output::Output,
    pgoutput::{Cell, Message, is_old, take_tuple},
    position::{Progress, lsn_text},
    relation::{self, Scope},
    toast,
    wire::{Incoming, Wire, malformed},
};
use crate::postgres::{error::PostgresError, session::Session, table::quote};

/// How long a read that has changes waits for more.
const LINGER: Duration = Duration::from_millis(10);
/// After this long without an answer, the ordinary session asks why.
const SILENCE: Duration = Duration::from_secs(1);

pub struct Stream {
    incoming: Incoming,
    /// When the server last sent anything.
    heard: Instant,
    /// Whether that is long ago, as while it decodes a large transaction. The next read then lasts until it answers.
    pub is_unanswered: bool,
    /// For the table or each partition: where its columns go in a row.
    relations: BTreeMap<u32, Vec<Option<usize>>>,
    transaction: Option<Transaction>,
    old: Vec<Cell>,
    new: Vec<Cell>,
    _heartbeat: JoinSet<()>,
}

struct Transaction {
    xid: u32,
    /// How many changes of the table it has sent.
    changes: u64,
    is_visible: bool,
}

impl Stream {
    /// `committed` is the LSN of the newest committed checkpoint, or 0.
    pub async fn start(
        session: &Session,
        mut wire: Wire,
        publication: &str,
        progress: &Progress,
        committed: watch::Receiver<u64>,
    ) -> Result<Self, PostgresError> {
        let (slot, lsn, names) =
            (quote(&progress.slot), lsn_text(progress.lsn), quote(publication).replace('\'', "''"));
        let start =
            format!("START_REPLICATION SLOT {slot} LOGICAL {lsn} (proto_version '1', publication_names '{names}')");
        wire.send_query(&start).await?;
        while wire.incoming.next(session).await?.0 != b'W' {}
        let mut heartbeat = JoinSet::new();
        heartbeat.spawn(heartbeat::run(wire.outgoing, committed, session.closed()));
        Ok(Self {
            incoming: wire.incoming,
            heard: Instant::now(),
            is_unanswered: false,
            relations: BTreeMap::new(),
            transaction: None,
            old: Vec::new(),
            new: Vec::new(),
            _heartbeat: heartbeat,
        })
    }

    /// Adds changes until `output` is full, no more come for a moment, or the scope's end is reached.
    pub async fn read(&mut self, scope: &mut Scope<'_>, output: &mut Output) -> Result<(), PostgresError> {
        let mut deadline = Instant::now() + heartbeat::INTERVAL;
        self.old.resize(scope.table.columns.len(), Cell::Null);
        self.new.resize(scope.table.columns.len(), Cell::Null);
        while !output.is_full() && output.progress.lsn < scope.end {
            match self.incoming.buffered()? {
                Some((b'd', body)) => self.apply(Message::parse(body)?, scope, output).await?,
                Some((b'c' | b'C', _)) => return Err(PostgresError::Outage("the server is shutting down".into())),
                Some(_) => {}
                None => {
                    let now = Instant::now();
                    if !output.is_empty() {
                        deadline = deadline.min(now + LINGER);
                    }
                    if now >= deadline {
                        break;
                    } else if output.is_empty() && self.is_unanswered {
                        self.incoming.fill_watched(scope.session).await?;
                    } else if timeout_at(deadline, self.incoming.fill()).await.ok().transpose()?.is_none() {
                        self.is_unanswered = self.heard.elapsed() > SILENCE;
                        break;
                    }
                    (self.heard, self.is_unanswered) = (Instant::now(), false);
                }
            }
        }
        Ok(())
    }

    async fn apply(
        &mut self,
        message: Message,
        scope: &mut Scope<'_>,
        output: &mut Output,
    ) -> Result<(), PostgresError> {
        let progress = &mut output.progress;
        let mut reach = |lsn: u64| {
            if lsn > progress.lsn {
                (progress.lsn, progress.skip) = (lsn.min(scope.end), 0);
            }
        };
        match message {
            Message::Keepalive(lsn) if self.transaction.is_none() => reach(lsn),
            Message::Begin { commit, xid } => {
                reach(commit);
                self.transaction = Some(Transaction { xid, changes: 0, is_visible: false });
            }
            Message::Commit { end } => {
                reach(end);
                self.transaction = None;
            }
            Message::Relation(id, columns) => {
                let xid = self.transaction.as_ref().ok_or_else(malformed)?.xid;
                if Box::pin(relation::is_leaf(id, xid, scope, progress)).await? {
                    self.relations.insert(id, relation::places(&columns, scope, progress)?);
                }
            }
            Message::Change { relation, is_delete, tuples } => {
                if self.relations.contains_key(&relation) && self.is_unread(progress) {
                    if scope.table.is_partitioned {
                        progress.filled.insert(relation);
                    }
                    self.change(relation, is_delete, tuples, scope, output).await?;
                }
            }
            Message::Truncate(ids) => {
                let is_new = ids.iter().any(|id| self.relations.contains_key(id)) && self.is_unread(progress);
                if is_new && relation::removes_all(&ids, scope, progress)? {
                    output.push(Change::Truncate, &[], &[]);
                }
            }
            Message::Keepalive(_) | Message::Other => {}
        }
        Ok(())
    }

    /// Counts a change. The server sends a transaction from its start, also if a checkpoint holds a part of it.
    fn is_unread(&mut self, progress: &mut Progress) -> bool {
        let Some(Transaction { changes, .. }) = &mut self.transaction else { return false };
        *changes += 1;
        let is_unread = *changes > progress.skip;
        progress.skip = progress.skip.max(*changes);
        is_unread
    }

    async fn change(
        &mut self,
        relation: u32,
        is_delete: bool,
        mut tuples: Bytes,
        scope: &Scope<'_>,
        output: &mut Output,
    ) -> Result<(), PostgresError> {
        let (places, columns, has_old) = (&self.relations[&relation], &scope.table.columns, is_old(&tuples));
        if has_old {
            take_tuple(&mut tuples, places, &mut self.old)?;
        }
        if is_delete {
            output.push(Change::Delete, columns, &self.old);
            return Ok(());
        }

        take_tuple(&mut tuples, places, &mut self.new)?;
        let mut has_new_key = false;
        for ((column, old), new) in columns.iter().zip(&self.old).zip(&mut self.new).filter(|_| has_old) {
            if *new == Cell::Unchanged && *old != Cell::Null {
                new.clone_from(old);
            }
            has_new_key |= column.is_key && old != new;
        }
        if has_new_key {
            output.push(Change::Delete, columns, &self.old);
            if let Some(transaction) = self.transaction.as_mut().filter(|_| self.new.contains(&Cell::Unchanged)) {
                if !std::mem::replace(&mut transaction.is_visible, true) {
                    Box::pin(toast::wait_until_visible(scope.session, transaction.xid)).await?;
                }
                Box::pin(toast::fill(scope.session, scope.table, &mut self.new)).await?;
            }
        }
        output.push(Change::Upsert, columns, &self.new);
        Ok(())
    }
}
