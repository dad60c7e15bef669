//! Writes what a checkpoint staged into its topic, in one or more transactions that each also write the marker.
//!
//! No transaction stays open across a checkpoint, so one that times out loses nothing: its rows are still
//! in the checkpoint, and the marker shows that they have yet to be published.

use std::{cmp::Ordering, ops::Range, sync::Arc};

use arrow::{array::RecordBatch, compute::concat_batches};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use streamjob_api::{Failure, Hold, KafkaSink, Sink};
use streamjob_checkpoint::StateFile;
use streamjob_worker::{crashed, outage::Waiting, workload::Context};

use super::{
    access::Access,
    batching::{Batching, RefusalAction},
    encoder::{Encoder, Message},
    error::{Error, Outage, blocking},
    marker::Marker,
    transaction::{Route, Session},
};
use crate::{
    BadRecord, SharedPolicy,
    connector::StagedOutput,
    data_loss::{GracePeriod, Loss, data_lost},
    format,
    row_files::read_rows,
};

/// The rows that one worker staged for one checkpoint, in state files. Part of the checkpoint format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StagedMessages {
    pub sink: String,
    pub spec: KafkaSink,
    pub encoder: Encoder,
    /// Also the marker's key.
    pub transactional_id: String,
    /// Another id shows that the marker topic was recreated. The same id at other brokers shows that they
    /// are the same cluster.
    pub marker_topic_id: Option<String>,
    pub checkpoint: u64,
    /// The checkpoint that was published under this id before, as far as the attempt knows; else 0.
    pub previous: u64,
}

impl StagedMessages {
    pub fn route(&self) -> Route {
        let (topic, marker_topic) = (self.spec.topic.clone(), self.spec.marker_topic().to_owned());
        Route { topic, marker_topic, transactional_id: self.transactional_id.clone() }
    }
}

#[async_trait]
impl StagedOutput for StagedMessages {
    fn tag() -> &'static str {
        "kafkaV1"
    }

    fn destination(&self) -> String {
        format!("topic {} at {}", self.spec.topic, self.spec.brokers.join(","))
    }

    fn secret_name(&self) -> Option<&str> {
        self.spec.secret_name.as_deref()
    }

    fn secret_of<'a>(&self, sink: &'a Sink, _context: &Context) -> Option<Option<&'a str>> {
        sink.kafka.as_ref().filter(|spec| spec.brokers == self.spec.brokers).map(|spec| spec.secret_name.as_deref())
    }

    async fn publish(
        &self,
        files: &[StateFile],
        secret: Option<String>,
        loss: Loss,
        context: &Context,
        policy: &SharedPolicy,
    ) -> Result<Vec<BadRecord>, Failure> {
        let access = Access::for_sink(&KafkaSink { secret_name: secret, ..self.spec.clone() }, context);
        let mut publisher = Publisher::new(format!("the earlier sink {}", self.sink), access, self.route());
        publisher.publish(self, files, loss, policy).await
    }
}

/// Publishes under one transactional id.
pub struct Publisher {
    pub who: String,
    pub access: Access,
    pub route: Route,
    /// As the last session found it.
    pub marker_topic_id: Option<String>,
    batching: Batching,
    session: Option<Session>,
    /// The last committed marker, if the session has read it.
    marker: Option<Marker>,
}

impl Publisher {
    pub fn new(who: String, access: Access, route: Route) -> Self {
        let batching = Batching::new(&access);
        Self { who, access, route, marker_topic_id: None, batching, session: None, marker: None }
    }

    /// Fences earlier producers, which aborts a transaction that would hold up the topic's consumers.
    /// A `dry_run` creates no topic.
    pub async fn open(&mut self, dry_run: bool) -> Result<(), Failure> {
        let (host, who) = (self.access.context.host.clone(), self.who.clone());
        let mut waiting = Waiting::new(&*host, &who);
        loop {
            match self.session(dry_run).await {
                Ok(_) => return Ok(()),
                Err(Error::Fatal(failure)) => return Err(failure),
                Err(Error::Outage(outage)) => waiting.pause(self.hold(&outage)).await,
            }
        }
    }

    pub async fn publish(
        &mut self,
        staged: &StagedMessages,
        files: &[StateFile],
        loss: Loss,
        policy: &SharedPolicy,
    ) -> Result<Vec<BadRecord>, Failure> {
        let (host, who) = (self.access.context.host.clone(), self.who.clone());
        let (mut waiting, mut grace_period) = (Waiting::new(&*host, &who), GracePeriod::default());
        loop {
            let outage = match self.try_publish(staged, files, loss, policy).await {
                Ok(skipped) => return Ok(skipped),
                Err(Error::Fatal(failure)) => return Err(failure),
                Err(Error::Outage(outage)) => outage,
            };
            (self.session, self.marker) = (None, None);
            let may_give_up = match outage {
                Outage::NoTopic(_) | Outage::Denied(_) => loss != Loss::Never,
                Outage::Unreachable(_) => loss == Loss::IfUnreachable,
                Outage::NoMatch | Outage::Other(_) => false,
            };
            if grace_period.is_over(may_give_up) {
                let StagedMessages { transactional_id: id, checkpoint, .. } = staged;
                host.give_up(format!(
                    "gave up the rows that {id} staged in checkpoint {checkpoint} for {}, unless they were \
                     published before: {outage}",
                    staged.destination()
                ));
                return Ok(Vec::new());
            }
            waiting.pause(self.hold(&outage)).await;
        }
    }

    /// The last checkpoint that is known to be published in full; else 0.
    pub fn published(&self) -> u64 {
        self.marker.as_ref().filter(|marker| marker.complete).map_or(0, |marker| marker.checkpoint)
    }

    fn hold(&self, outage: &Outage) -> Hold {
        let cause = self.access.explain(&format!("topic {}", self.route.topic), outage);
        Hold::new(Hold::SINK_UNAVAILABLE, format!("{}: {cause}", self.who))
    }

    async fn session(&mut self, dry_run: bool) -> Result<Session, Error> {
        if let Some(session) = &self.session {
            return Ok(session.clone());
        }
        let (access, route, batch_bytes) = (self.access.clone(), self.route.clone(), self.batching.batch_bytes);
        let prepared = self.marker_topic_id.clone();
        let (session, marker_topic_id) = blocking(move || {
            let session = Session::connect(&access, &route, batch_bytes)?;
            let marker_topic_id = session.prepare_marker_topic(prepared, dry_run)?;
            // A worker that was replaced must not go on fencing its successor. One that gets past this
            // does no harm: the successor fences it in turn, and both go by the marker.
            access.runtime.block_on(access.context.host.verify_claim())?;
            session.fence()?;
            Ok((session, marker_topic_id))
        })
        .await?;
        self.marker_topic_id = marker_topic_id;
        Ok(self.session.insert(session).clone())
    }

    /// The last committed marker.
    async fn marker(&mut self) -> Result<Marker, Error> {
        if let Some(marker) = &self.marker {
            return Ok(marker.clone());
        }
        let session = self.session(false).await?;
        let marker = blocking(move || Ok(session.read_marker()?)).await?;
        Ok(self.marker.insert(marker.unwrap_or_default()).clone())
    }

    async fn try_publish(
        &mut self,
        staged: &StagedMessages,
        files: &[StateFile],
        loss: Loss,
        policy: &SharedPolicy,
    ) -> Result<Vec<BadRecord>, Error> {
        let mut marker = self.marker().await?;
        match marker.checkpoint.cmp(&staged.checkpoint) {
            // A later checkpoint commits only after this one's skipped rows were accounted for.
            Ordering::Greater => return Ok(Vec::new()),
            Ordering::Equal if marker.complete && marker.rejected.is_empty() => return Ok(Vec::new()),
            Ordering::Equal => {}
            Ordering::Less => {
                self.refuse_lost_marker(staged, &marker, loss)?;
                marker = Marker::new(staged.checkpoint);
            }
        }
        let (mut skipped, mut first) = (Vec::new(), 0);
        for (index, file) in files.iter().enumerate() {
            let (rows, messages) = self.read(staged, file).await?;
            let end = first + messages.len();
            while marker.rows < end {
                let from = marker.rows - first;
                let range = from..from + self.batching.take(&messages[from..]);
                let complete = index + 1 == files.len() && range.end == messages.len();
                let mut next = Marker { rows: first + range.end, complete, ..marker.clone() };
                match self.transact(&messages, range, &next).await? {
                    None => marker = next,
                    Some(RefusalAction::Resend | RefusalAction::Reconnect) => {}
                    Some(RefusalAction::Reject(error)) => {
                        let id = format!("{}/{}/{}", staged.transactional_id, staged.checkpoint, marker.rows);
                        policy.skip(id.into(), &format::bad_row(&rows, from, &staged.sink, error.clone())?).await?;
                        next.rejected.entry(error).or_default().push(marker.rows);
                        // Finding a rejected row is slow, so each is saved in the marker and the next
                        // attempt need not find it again.
                        self.transact(&messages, 0..0, &next).await?;
                        marker = next;
                    }
                }
            }
            // From the marker, so that they are the same whichever attempt rejected them.
            let rejected = marker.rejected.iter().flat_map(|(error, rows)| rows.iter().map(move |row| (*row, error)));
            let mut rejected: Vec<_> = rejected.filter(|(row, _)| (first..end).contains(row)).collect();
            rejected.sort();
            for (row, error) in rejected {
                skipped.push(format::bad_row(&rows, row - first, &staged.sink, error.clone())?);
            }
            first = end;
        }
        Ok(skipped)
    }

    /// Fails if `marker`, which is of an earlier checkpoint than `staged`, is behind what was published before.
    fn refuse_lost_marker(&self, staged: &StagedMessages, marker: &Marker, loss: Loss) -> Result<(), Failure> {
        let (topic, previous) = (&self.route.marker_topic, staged.previous);
        let problem = if staged.marker_topic_id.is_some() && staged.marker_topic_id != self.marker_topic_id {
            format!("the marker topic {topic} was made anew, so the staged rows may have been published already")
        } else if previous > 0 && (marker.checkpoint, marker.complete) < (previous, true) {
            format!(
                "checkpoint {previous} was published, but the marker in {topic} is at {}, so the brokers have lost \
                 messages or the marker was deleted",
                marker.checkpoint
            )
        } else {
            return Ok(());
        };
        let what = format!("{}: {}: {problem}", self.who, staged.destination());
        if loss == Loss::Never {
            return Err(data_lost(&what, "Restore an earlier checkpoint or, to publish them and go on from here"));
        }
        self.access.context.host.give_up(what);
        Ok(())
    }

    async fn read(&self, staged: &StagedMessages, file: &StateFile) -> Result<(RecordBatch, Arc<[Message]>), Error> {
        let (bytes, encoder) = (self.access.context.host.read_state(file).await?, staged.encoder.clone());
        blocking(move || {
            let batches = read_rows(&bytes)?;
            let schema = batches.first().ok_or_else(|| crashed("a staged file has no rows"))?.schema();
            let rows = concat_batches(&schema, &batches).map_err(crashed)?;
            let messages = encoder.encode(&rows)?.into();
            Ok((rows, messages))
        })
        .await
    }

    /// Commits `range` of `messages` with `marker`, or else says what to do about a refusal.
    async fn transact(
        &mut self,
        messages: &Arc<[Message]>,
        range: Range<usize>,
        marker: &Marker,
    ) -> Result<Option<RefusalAction>, Error> {
        let (session, sent) = (self.session(false).await?, &messages[range.clone()]);
        let undelivered = {
            let (session, messages, marker) = (session.clone(), messages.clone(), marker.clone());
            let outcome = blocking(move || session.transact(&messages[range], &marker)).await;
            outcome.inspect_err(|_| self.batching.failed(sent.len()))?
        };
        let Some((_, error)) = undelivered.first().cloned() else {
            self.batching.accepted(sent);
            self.marker = Some(marker.clone());
            self.access.context.host.progress();
            return Ok(None);
        };
        let Some(action) = self.batching.refused(sent, &undelivered, 0) else {
            self.batching.failed(sent.len());
            let topic = self.route.topic.clone();
            return blocking(move || Err(session.explain_undelivered(&topic, error).into())).await;
        };
        // After a refused batch, librdkafka's sequence numbers are ahead of the broker's, even past an abort.
        blocking(move || Ok(session.abort()?)).await?;
        self.session = None;
        if self.marker.take() != Some(self.marker().await?) {
            return Err(Outage::Other("another worker has published under the same transactional id".into()).into());
        }
        Ok(Some(action))
    }
}
