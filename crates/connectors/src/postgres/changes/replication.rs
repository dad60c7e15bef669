//! Takes a source from its position to its next chunk: through the snapshot, and then along the stream.

use std::{sync::Arc, time::Duration};

use streamjob_batch::Change;
use streamjob_worker::workload::Host;
use tokio::{sync::watch, time::Instant};

use super::{
    login,
    names::Names,
    output::Output,
    position::{Position, Progress},
    publication::Publication,
    relation::Scope,
    slot::{Slot, check_server, drop_sql},
    snapshot::{NewSlot, Snapshot},
    stream::Stream,
    table::{Request, SourceTable},
    wire::Wire,
};
use crate::{
    Chunk,
    postgres::{error::PostgresError, session::Session, table::quote},
};

/// How often the catalog is checked for what the stream does not show, such as a dropped table.
const CHECK_INTERVAL: Duration = Duration::from_secs(5);

pub struct Replication {
    pub request: Request,
    pub names: Names,
    pub host: Arc<dyn Host>,
    /// Whether the job has checkpoints. If not, its slot is a temporary one.
    pub is_durable: bool,
    /// After the last chunk that was returned.
    pub position: Position,
    pub committed: watch::Sender<u64>,
    /// Dropped after any error, and opened again from `position`.
    pub connections: Option<Connections>,
}

pub struct Connections {
    session: u64,
    table: SourceTable,
    publication: String,
    checked: Instant,
    /// With both, the stream is catching up with the snapshot.
    snapshot: Option<Snapshot>,
    stream: Option<Stream>,
}

impl Replication {
    /// Changes nothing.
    pub async fn probe(&mut self, session: &Session) -> Result<(), PostgresError> {
        self.inspect(session, None).await?;
        Slot::find(session, &self.names.slot).await?;
        login::open(session, "streamjob check").await.map(drop)
    }

    /// `None` if there is no news.
    pub async fn next(&mut self, session: &Session) -> Result<Option<Chunk>, PostgresError> {
        let connections = self.connections.take().filter(|it| it.session == session.number);
        let (mut connections, mut output) = match (connections, &self.position) {
            (Some(connections), Position::At(progress)) => {
                (connections, Output::new(&self.request, Progress::clone(progress))?)
            }
            _ => self.open(session).await?,
        };
        self.read(session, &mut connections, &mut output).await?;
        let (chunk, position) = output.finish()?;
        self.connections = Some(connections);
        Ok((std::mem::replace(&mut self.position, position) != self.position).then_some(chunk))
    }

    /// See [`Stream::is_unanswered`].
    pub fn is_unanswered(&self) -> bool {
        self.connections.as_ref().and_then(|it| it.stream.as_ref()).is_some_and(|stream| stream.is_unanswered)
    }

    async fn inspect(
        &self,
        session: &Session,
        saved: Option<&Progress>,
    ) -> Result<(SourceTable, Publication), PostgresError> {
        check_server(session).await?;
        let mut is_last_try = false;
        loop {
            let table = SourceTable::describe(session, &self.request, saved).await?;
            match Publication::find(session, &self.request, &table, saved).await {
                // A partition that is dropped between the two seems to be missing from the publication.
                Err(PostgresError::Lost(_)) if !is_last_try => is_last_try = true,
                publication => return Ok((table, publication?)),
            }
        }
    }

    async fn open(&self, session: &Session) -> Result<(Connections, Output), PostgresError> {
        // A worker that has been replaced must not take the slot from its successor.
        self.host.verify_claim().await?;
        let saved = match &self.position {
            Position::At(progress) if self.is_durable => Some(&**progress),
            _ => None,
        };
        let (mut table, mut publication) = self.inspect(session, saved).await?;
        let (output, snapshot) = match saved.cloned() {
            Some(mut progress) => {
                Slot::adopt(session, &self.names, &mut progress).await?;
                table.track_partitions(&mut progress);
                let snapshot = match progress.is_snapshot_done {
                    true => None,
                    false => Some(Snapshot::take(session, self.connect(session).await?, NewSlot::None).await?),
                };
                (Output::new(&self.request, progress)?, snapshot)
            }
            None => {
                let slot = Slot::take(session, &self.names).await?;
                let wire = self.connect(session).await?;
                // The stream can be decoded only from a point at which the publication existed.
                if let Some(set_up) = &publication.set_up {
                    session.run(set_up).await?;
                    publication = Publication::find(session, &self.request, &table, None).await?;
                }
                let snapshot = self.first_snapshot(session, wire, slot).await?;
                // The snapshot may have waited long, and has any partition that was created meanwhile.
                table = SourceTable::describe(session, &self.request, None).await?;
                (self.first_output(&table, &publication, &snapshot)?, Some(snapshot))
            }
        };
        let (session, publication, checked) = (session.number, publication.name, Instant::now());
        Ok((Connections { session, table, publication, checked, snapshot, stream: None }, output))
    }

    /// `slot` is left from an attempt that committed no position, or whose position was given up.
    async fn first_snapshot(
        &self,
        session: &Session,
        mut wire: Wire,
        slot: Option<Slot>,
    ) -> Result<Snapshot, PostgresError> {
        let name = &self.names.slot;
        let slot = match slot {
            _ if !self.is_durable => return Snapshot::take(session, wire, NewSlot::Temporary(name)).await,
            None => NewSlot::Permanent(name),
            Some(slot) if slot.is_invalid => {
                wire.query(session, &format!("DROP_REPLICATION_SLOT {}", quote(name))).await?;
                NewSlot::Permanent(name)
            }
            Some(_) => NewSlot::None,
        };
        tracing::info!("replication slot {name} keeps WAL for this job. Once the job is gone, run {}", drop_sql(name));
        Snapshot::take(session, wire, slot).await
    }

    fn first_output(
        &self,
        table: &SourceTable,
        publication: &Publication,
        snapshot: &Snapshot,
    ) -> Result<Output, PostgresError> {
        let partitions = table.leaves.iter().filter(|_| table.is_partitioned);
        let progress = Progress {
            slot: self.names.slot.clone(),
            lsn: snapshot.lsn,
            table: table.id,
            publication: publication.ids,
            columns: table.column_types(),
            filled: partitions.clone().map(|leaf| leaf.id).collect(),
            partitions: partitions.map(|leaf| (leaf.id, leaf.name.clone())).collect(),
            ..Progress::default()
        };
        let mut output = Output::new(&self.request, progress)?;
        if self.position != Position::New {
            output.push(Change::Truncate, &[], &[]);
        }
        Ok(output)
    }

    async fn connect(&self, session: &Session) -> Result<Wire, PostgresError> {
        login::open(session, &self.names.connection).await
    }

    async fn read(
        &self,
        session: &Session,
        connections: &mut Connections,
        output: &mut Output,
    ) -> Result<(), PostgresError> {
        let Connections { table, publication, checked, snapshot, stream, .. } = connections;
        let end = snapshot.as_ref().map_or(u64::MAX, |snapshot| snapshot.lsn);
        if let Some(reading) = snapshot.as_mut().filter(|_| output.progress.lsn >= end) {
            // The session must not lock the table meanwhile: it could queue behind DDL that waits for the snapshot.
            *stream = None;
            reading.read(session, table, output).await?;
            if let Some(Snapshot { wire, .. }) = snapshot.take_if(|_| output.progress.is_snapshot_done) {
                tracing::info!("the snapshot of table {} is read", self.request.spec.table);
                // A temporary slot can be read only over the connection that created it.
                if !self.is_durable {
                    *stream = Some(self.start(session, wire, publication, &output.progress).await?);
                }
            }
            return Ok(());
        }
        if checked.elapsed() >= CHECK_INTERVAL {
            (*table, _) = self.inspect(session, Some(&output.progress)).await?;
            table.track_partitions(&mut output.progress);
            *checked = Instant::now();
        }
        let stream = match stream {
            Some(stream) => stream,
            none => {
                // The connection that caught up with the snapshot may not have ended yet.
                if snapshot.is_none() {
                    Slot::take(session, &self.names).await?;
                }
                Slot::check(session, &output.progress).await?;
                none.insert(self.start(session, self.connect(session).await?, publication, &output.progress).await?)
            }
        };
        stream.read(&mut Scope { session, request: &self.request, table, end }, output).await
    }

    async fn start(
        &self,
        session: &Session,
        wire: Wire,
        publication: &str,
        progress: &Progress,
    ) -> Result<Stream, PostgresError> {
        // A position that is further on was given up, and may be from another server.
        self.committed.send_if_modified(|lsn| *lsn > progress.lsn && std::mem::take(lsn) > 0);
        let stream = Stream::start(session, wire, publication, progress, self.committed.subscribe()).await?;
        // Only now can nothing else move the slot.
        Slot::check(session, progress).await?;
        Ok(stream)
    }
}
