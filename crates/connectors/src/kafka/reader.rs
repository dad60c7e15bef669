//! Reads one worker's partitions of a source.

use std::{collections::BTreeMap, convert::Infallible, mem::take, sync::Arc, time::Duration};

use arrow::datatypes::SchemaRef;
use rdkafka::{
    Message, Offset,
    consumer::Consumer as _,
    error::{KafkaError, RDKafkaErrorCode},
};
use streamjob_api::{Failure, Hold, NoticeKind, StartFrom};

use super::{
    access::Access,
    client::Consumer,
    decoder::RowDecoder,
    error::{Error, Outage, is_reconnecting},
    group::{Group, is_denied},
    monitor::{Listing, Monitor},
    offsets::{self, Offsets, PartitionId, Position},
    partition::Partition,
};
use crate::{
    Positions, Read,
    data_loss::{allows_data_loss, data_lost},
    format::Rows,
    reader_thread::{SourceOutput, Stop},
};

const IDLE_WAIT: Duration = Duration::from_millis(200);
/// The most that is polled before chunks are sent to the dataflow.
const MAX_POLL_RECORDS: usize = 8192;
const MAX_POLL_BYTES: usize = 2 << 20;

pub struct PartitionReader {
    pub who: String,
    pub access: Access,
    pub group: Arc<Group>,
    pub monitor: Monitor,
    pub schema: SchemaRef,
    pub needed: Vec<bool>,
    pub decoder: RowDecoder,
    /// Where partitions without a position start. `None` after the first announcement, since partitions
    /// that appear later are read from their beginning.
    pub start: Option<StartFrom>,
    /// Also those of topics that are no longer read, so that none is read twice if it comes back.
    pub partitions: BTreeMap<PartitionId, Partition>,
    /// Why a connection failed while a leader has been silent. librdkafka does not repeat it.
    pub cause: Option<String>,
}

impl PartitionReader {
    pub fn add(&mut self, id: PartitionId, position: Position) -> Result<(), Failure> {
        let (rows, allows_loss) =
            (Rows::new(&self.schema, &self.needed, None)?, allows_data_loss(&self.access.context));
        self.partitions.insert(id.clone(), Partition::new(&id, position, rows, allows_loss));
        Ok(())
    }

    /// Sets or clears the job's hold.
    pub fn hold(&self, outage: Option<&Outage>) {
        let cause = outage.map(|outage| self.access.explain(&self.monitor.subscription.to_string(), outage));
        let hold = cause.map(|cause| Hold::new(Hold::SOURCE_UNAVAILABLE, format!("{}: {cause}", self.who)));
        self.access.context.host.hold(&self.who, hold);
    }

    /// Reads with a new `consumer` for as long as nothing goes wrong.
    pub fn consume(&mut self, consumer: &Arc<Consumer>, output: &SourceOutput) -> Result<Infallible, Error<Stop>> {
        self.partitions.values_mut().for_each(|partition| partition.is_assigned = false);
        let mut listing = self.monitor.list(consumer)?;
        self.apply_listing(&listing, consumer, output)?;
        let listings = self.monitor.watch(consumer)?;
        // The hold stays until a fetch has worked, or a refusal of each first fetch would make it flicker.
        let mut has_fetched = false;
        loop {
            let polled = self.poll(consumer, &listing);
            for partition in self.partitions.values_mut() {
                partition.chunk()?.into_iter().try_for_each(|chunk| output.send(Read::Chunk(chunk)))?;
            }
            output.sleep(Duration::ZERO)?;
            has_fetched |= polled? || listing.partitions.is_empty();
            if let Ok(next) = listings.try_recv() {
                listing = next?;
                self.apply_listing(&listing, consumer, output)?;
            }
            if has_fetched && unavailable(&listing, None).is_none() {
                self.hold(None);
            }
        }
    }

    /// Brings the partitions, the dataflow and `consumer` in line with `listing`.
    fn apply_listing(
        &mut self,
        listing: &Listing,
        consumer: &Consumer,
        output: &SourceOutput,
    ) -> Result<(), Error<Stop>> {
        // The last connection error is kept only while some leader does not answer. After that it would not
        // explain the next outage.
        let cause = consumer.events().take_cause().or(self.cause.take());
        if let Some(outage) = unavailable(listing, cause.as_deref()) {
            self.cause = cause;
            // A start that depends on the moment must be known for all partitions at once. And a
            // leader may be refusing a password that has since been changed.
            let must_wait = self.start.is_some_and(|start| start != StartFrom::Earliest || listing.topics.is_empty());
            if must_wait || self.access.credentials()? != consumer.credentials {
                return Err(outage.into());
            }
            self.hold(Some(&outage));
        }
        let brokers_hash = crc32fast::hash(self.access.brokers.join(",").as_bytes());
        self.accept_mirrors(listing, brokers_hash);
        self.refuse_losses(listing)?;
        let starts = self.starts(listing, consumer)?;
        let mut fetched = Vec::new();
        for (id, held) in &listing.partitions {
            if !self.partitions.contains_key(id) {
                self.add(id.clone(), Position::default())?;
            }
            let (Some(partition), Some(held)) = (self.partitions.get_mut(id), held) else { continue };
            partition.end = held.end;
            if !std::mem::replace(&mut partition.is_assigned, true) {
                // The earliest offset is saved as a number too, so that it is reported as data loss if
                // records expire before any is read.
                let offset = *partition.position.offset.get_or_insert(*starts.get(id).unwrap_or(&held.start));
                let topic_id = listing.topics.get(&id.0).and_then(|topic| topic.id.clone());
                partition.position.topic_id = topic_id.or(partition.position.topic_id.take());
                partition.position.brokers_hash = Some(brokers_hash);
                partition.allows_loss = false;
                fetched.push((id, Offset::Offset(offset)));
            }
        }
        self.announce(listing, output)?;
        if !fetched.is_empty() {
            consumer.incremental_assign(&offsets::list(fetched)?)?;
        }
        Ok(())
    }

    /// After an edit of `brokers`, a topic with another id is taken for a mirror that keeps offsets.
    fn accept_mirrors(&mut self, listing: &Listing, brokers_hash: u32) {
        for ((name, _), Partition { position, .. }) in &mut self.partitions {
            let Some(id) = listing.topics.get(name).and_then(|topic| topic.id.as_ref()) else { continue };
            let has_moved = position.brokers_hash.is_some_and(|hash| hash != brokers_hash);
            if has_moved && position.topic_id.take_if(|old| old != id).is_some() {
                let subject = format!("{}: {name}", self.who);
                let message = format!(
                    "{subject} has another id at the new brokers. It is read on from the saved offsets, which is \
                     right only for a mirror that keeps offsets"
                );
                self.access.context.host.notice(NoticeKind::RowsMayBeMissed, &subject, Some(message));
            }
        }
    }

    /// Makes sure that the brokers still have every offset that is to be read next.
    fn refuse_losses(&mut self, listing: &Listing) -> Result<(), Error<Stop>> {
        for (id @ (name, number), partition) in &mut self.partitions {
            let Some(topic) = listing.topics.get(name) else {
                // A new consumer will go on without it.
                if partition.is_assigned {
                    return Err(Outage::Other(format!("{name} is gone")).into());
                } else {
                    continue;
                }
            };
            let Some(problem) = partition.loss(topic.id.as_deref(), listing.partitions.get(id)) else { continue };
            let what = format!("{}: {name} partition {number}: {problem}", self.who);
            if !partition.allows_loss {
                return Err(
                    data_lost(&what, "To keep the state and go on from the earliest offset that is there").into()
                );
            }
            self.access.context.host.give_up(format!("{what}, and reading went on from the earliest offset"));
            partition.position = Position::default();
        }
        Ok(())
    }

    /// The offsets that `startFrom` gives, where they are not the earliest.
    fn starts(&self, listing: &Listing, consumer: &Consumer) -> Result<Offsets, Outage> {
        let ids: Vec<_> = listing.partitions.keys().cloned().collect();
        let ends = listing.partitions.iter().filter_map(|(id, held)| Some((id.clone(), held.as_ref()?.end)));
        Ok(match self.start.filter(|_| !ids.is_empty()) {
            None | Some(StartFrom::Earliest) => Offsets::new(),
            Some(StartFrom::Latest) => ends.collect(),
            Some(StartFrom::Group) => self.group.committed(consumer, &ids)?,
            // The ends were asked for first, so a record that arrives between the two requests is not passed over.
            Some(StartFrom::Time(time)) => {
                ends.chain(offsets::at_time(consumer, &ids, Offset::Offset(time.as_millisecond().max(0)))?).collect()
            }
        })
    }

    /// Tells the dataflow of partitions that have come or gone. One that is gone holds no window open.
    fn announce(&mut self, listing: &Listing, output: &SourceOutput) -> Result<(), Stop> {
        let (mut added, mut gone) = (Positions::new(), Vec::new());
        for (id, partition) in &mut self.partitions {
            let is_open = partition.is_assigned || listing.partitions.contains_key(id);
            let was_open = partition.is_open.replace(is_open);
            if was_open == Some(is_open) {
                continue;
            }
            if was_open != Some(true) {
                added.insert(partition.name.clone(), serde_json::json!(partition.position));
            }
            gone.extend((!is_open).then(|| partition.name.clone()));
            let missed = (!is_open && partition.lag() > 0).then(|| {
                let ((topic, number), who, lag) = (id, &self.who, partition.lag());
                format!(
                    "{who}: {topic} was deleted, or hidden by an ACL, with {lag} offsets of partition {number} unread"
                )
            });
            self.access.context.host.notice(
                NoticeKind::RowsMayBeMissed,
                &format!("{} {}", self.who, partition.name),
                missed,
            );
        }
        if self.start.take().is_some() || !added.is_empty() {
            output.send(Read::Assigned(added))?;
        }
        gone.into_iter().try_for_each(|name| output.send(Read::PartitionEnded(name)))
    }

    /// Waits a little for a message, and takes those that are ready behind it. Returns whether a fetch worked.
    fn poll(&mut self, consumer: &Consumer, listing: &Listing) -> Result<bool, Outage> {
        use RDKafkaErrorCode::TopicAuthorizationFailed;
        let (mut wait, mut bytes, mut has_fetched, mut has_ended) = (IDLE_WAIT, 0, false, false);
        let mut id = PartitionId::default();
        for _ in 0..MAX_POLL_RECORDS {
            match consumer.poll(take(&mut wait)) {
                None => break,
                Some(Ok(message)) => {
                    message.topic().clone_into(&mut id.0);
                    id.1 = message.partition();
                    let Some(partition) = self.partitions.get_mut(&id) else { continue };
                    match message.payload() {
                        Some(value) => self.decoder.add(&message, value, &partition.place, &mut partition.rows),
                        None => partition.tombstones += 1,
                    }
                    partition.position.offset = Some(message.offset() + 1);
                    (bytes, has_fetched) = (bytes + message.payload_len(), true);
                }
                Some(Err(KafkaError::PartitionEOF(_))) => has_ended = true,
                // If reconnecting fails, the next listing shows it.
                Some(Err(error)) if is_reconnecting(&error) => {}
                Some(Err(error)) if is_denied(&error) => self.group.report_denial(),
                Some(Err(KafkaError::MessageConsumption(TopicAuthorizationFailed))) => return Err(unreadable(listing)),
                Some(Err(error)) => return Err(error.into()),
            }
            if bytes > MAX_POLL_BYTES {
                break;
            }
        }
        // Transaction markers and aborted records take offsets too. A position left before them would
        // show as lag for ever, and would expire although no record was missed.
        if has_ended {
            for (id, reached) in offsets::read(consumer.position()?)? {
                let position = self.partitions.get_mut(&id).and_then(|partition| partition.position.offset.as_mut());
                position.into_iter().for_each(|offset| *offset = reached.max(*offset));
            }
        }
        Ok(has_fetched || has_ended)
    }
}

/// What the source should read and cannot, although brokers answer.
fn unavailable(listing: &Listing, cause: Option<&str>) -> Option<Outage> {
    if listing.topics.is_empty() {
        return Some(Outage::NoMatch);
    }
    let mut silent = listing.partitions.iter().filter(|(_, held)| held.is_none());
    let ((topic, number), _) = silent.next()?;
    let more = Some(silent.count()).filter(|more| *more > 0).map(|more| format!(", nor have {more} more"));
    let [more, cause] = [more, cause.map(|cause| format!(": {cause}"))].map(Option::unwrap_or_default);
    Some(Outage::Other(format!("{topic} partition {number} has no leader that answers{more}{cause}")))
}

/// The outage for a fetch that an ACL denied. The error does not name its topic, so the listing has to.
fn unreadable(listing: &Listing) -> Outage {
    let are_all_readable = listing.topics.values().all(|topic| topic.is_readable);
    let topics = listing.topics.values().filter(|topic| are_all_readable || !topic.is_readable);
    Outage::denied("Read", &format!("Topic {}", topics.map(|topic| &*topic.name).collect::<Vec<_>>().join(", ")))
}
