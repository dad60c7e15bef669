//! The Kafka source. Each partition belongs to one worker, and its offset lives in the checkpoint.
//!
//! After any outage the consumer is made anew, which reads the Secret again and checks that the
//! brokers still have every offset.

use std::{collections::BTreeMap, sync::Arc};

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use streamjob_api::{Extent, Failure, Hold, Invalid, KafkaSource, Source, StartFrom, StopAt, Timestamp};
use streamjob_worker::{crashed, outage::wait_out, workload::Context};

use super::{
    access::{Access, check_properties},
    client::{CONSUMER_DEFAULTS, Consumer},
    decoder::{RowDecoder, new_rows},
    discovery,
    error::{Error, Outage},
    group::Group,
    lag::{Origin, TopicLag},
    monitor::{Monitor, Subscription},
    offsets::Position,
    reader::{PAUSE, PartitionReader},
    stop::Stops,
};
use crate::{
    CommitListener, Discovered, LagMeter, Read, Reader, Stopwatch,
    connector::{ReadOptions, SourceFactory},
    reader_thread::{SourceOutput, Stop, ThreadReader},
    schema_registry::Client,
};

#[async_trait]
impl SourceFactory for KafkaSource {
    fn validate(&self, source: &Source, schema: &SchemaRef, field: &str) -> Result<(), Invalid> {
        let field = format!("{field}.kafka");
        check_properties(self.properties.as_ref(), &field)?;
        let mut rows = new_rows(self, schema, &vec![true; schema.fields().len()])?;
        RowDecoder::new(source, self, &mut rows, &field).map(drop)
    }

    fn has_schema(&self, _source: &Source) -> bool {
        discovery::has_schema(self)
    }

    async fn discover(&self, source: &Source, context: &Context) -> Result<Discovered, Failure> {
        discovery::discover(source, self, context).await
    }

    /// Waits until the brokers answer and have the topics, and the registry answers.
    async fn probe(&self, source: &Source, _schema: &SchemaRef, context: &Context) -> Result<(), Failure> {
        let (access, subscription) = (Access::for_source(self, context), Subscription::new(self));
        let check = || {
            let (access, subscription) = (access.clone(), subscription.clone());
            let check = move || {
                let found = access.connect(&CONSUMER_DEFAULTS, &[]).and_then(|consumer: Arc<Consumer>| {
                    let topics = subscription.topics(&consumer).map_err(|outage| consumer.diagnose(outage))?;
                    if topics.is_empty() { Err(Outage::NoMatch) } else { Ok(()) }
                });
                found.map_err(|outage| access.explain(&subscription.to_string(), &outage))
            };
            async { tokio::task::spawn_blocking(check).await.map_err(|error| error.to_string())? }
        };
        let who = format!("source {}", source.name);
        wait_out(&*context.host, &who, Hold::SOURCE_UNAVAILABLE, check).await;
        if let Some(registry) = &self.registry {
            let (client, subject) = (Client::new(registry, context), discovery::subject(self));
            let check = || client.probe(subject.as_deref());
            wait_out(&*context.host, &who, Hold::SOURCE_UNAVAILABLE, check).await;
        }
        Ok(())
    }

    fn open(&self, source: &Source, options: ReadOptions, context: &Context) -> Result<Box<dyn Reader>, Failure> {
        let ReadOptions { schema, needed, positions, .. } = options;
        let who = format!("source {}", source.name);
        let mut saved = Position::all(&positions);
        let stops = Stops::new(self, &mut saved);
        // Partitions and topics that were added since the offsets were saved are read from their beginning.
        let start = if saved.is_empty() {
            self.start().ok_or_else(|| crashed("startFrom was not validated"))?
        } else {
            StartFrom::Earliest
        };
        // No checkpoint says where reading began. And a stop by time is not known until a message reaches it.
        let origin = match self.start() {
            Some(StartFrom::Earliest) => Some(Origin::Earliest),
            _ => saved.is_empty().then_some(Origin::ThisAttempt),
        };
        let origin = origin.filter(|_| self.stop() == Some(StopAt::Latest));
        let (group, monitor) = (Group::new(source, self, context), Monitor::new(Subscription::new(self), context));
        let pin = start != StartFrom::Earliest || stops.as_ref().is_some_and(Stops::needs_pinning);
        let key_registry = self.key_format.as_ref().and_then(|key| key.registry.as_ref());
        let mut reader = PartitionReader {
            decoder: RowDecoder::new(source, self, &mut new_rows(self, &schema, &needed)?, &who)?,
            registry: self.registry.as_ref().or(key_registry).map(|registry| Client::new(registry, context)),
            spec: self.clone(),
            stops,
            who,
            access: Access::for_source(self, context),
            group: group.clone(),
            monitor: monitor.clone(),
            schema,
            needed,
            start: Some(start),
            partitions: BTreeMap::new(),
            cause: None,
        };
        saved.into_iter().filter(|(id, _)| monitor.owns(id)).try_for_each(|(id, position)| reader.add(id, position))?;
        let thread = ThreadReader::spawn(move |output| run(reader, output))?;
        Ok(Box::new(TopicReader { thread, group, lag: monitor.lag, origin, pin }))
    }
}

fn run(mut reader: PartitionReader, output: &SourceOutput) -> Result<(), Stop> {
    // Most calls here wait for the brokers, so only taking and sending messages counts as busy.
    let (began, _paused) = (Timestamp::now(), output.stopwatch.pause());
    loop {
        let outage = match reader.access.connect(&CONSUMER_DEFAULTS, &[("group.id", &reader.group.id)]) {
            Err(outage) => outage,
            Ok(consumer) => {
                reader.group.use_consumer(&consumer);
                match reader.consume(&consumer, output) {
                    Ok(()) => {
                        reader.hold(None);
                        reader.group.keep_consumer(consumer);
                        return Ok(());
                    }
                    Err(Error::Outage(outage)) => consumer.diagnose(outage),
                    Err(Error::Fatal(stop)) => {
                        reader.hold(None);
                        return Err(stop);
                    }
                }
            }
        };
        // `Latest` becomes the time at which reading began. Otherwise the records that a new topic gets
        // before the next try would be skipped.
        if reader.start == Some(StartFrom::Latest) && matches!(outage, Outage::NoTopic(_) | Outage::NoMatch) {
            reader.start = Some(StartFrom::Time(began));
        }
        reader.hold(Some(&outage));
        output.sleep(PAUSE)?;
    }
}

struct TopicReader {
    thread: ThreadReader,
    group: Arc<Group>,
    lag: Arc<TopicLag>,
    /// Set if the source can tell its extent.
    origin: Option<Origin>,
    pin: bool,
}

#[async_trait]
impl Reader for TopicReader {
    async fn next(&mut self) -> Result<Read, Failure> {
        self.thread.next().await
    }

    fn backlog(&self) -> crate::Backlog {
        self.thread.backlog()
    }

    fn extent(&self) -> Option<Extent> {
        self.lag.extent(self.origin?)
    }

    fn needs_pinning(&self) -> bool {
        self.pin
    }

    fn on_commit(&self) -> Option<CommitListener> {
        self.group.committer()
    }

    fn stopwatch(&self) -> Option<Stopwatch> {
        self.thread.stopwatch()
    }

    fn lag_meter(&self) -> Option<Arc<dyn LagMeter>> {
        Some(self.lag.clone())
    }
}
