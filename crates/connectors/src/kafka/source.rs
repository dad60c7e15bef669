//! The Kafka source. Each partition belongs to one worker, and its offset lives in the checkpoint.
//!
//! After any outage the consumer is made anew, which reads the Secret again and checks that the
//! brokers still have every offset.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use streamjob_api::{Failure, Hold, Invalid, KafkaSource, Source, StartFrom, Timestamp};
use streamjob_worker::{outage::wait_out, workload::Context};

use super::{
    client::{Access, Consumer, check_properties},
    decoder::{MessageColumns, MessageDecoder},
    error::{Error, Outage},
    group::Group,
    monitor::{Monitor, Subscription},
    offsets::Position,
    reader::PartitionReader,
};
use crate::{
    CommitListener, Positions, Read, Reader, crashed,
    feed::{Fed, Feed, Stop},
    format::Rows,
};

const PAUSE: Duration = Duration::from_millis(500);

const DEFAULTS: [(&str, &str); 7] = [
    ("enable.auto.commit", "false"),
    // Any other answer to an expired offset skips records without a word.
    ("auto.offset.reset", "error"),
    ("enable.partition.eof", "true"),
    ("isolation.level", "read_committed"),
    ("queued.max.messages.kbytes", "16384"),
    ("fetch.queue.backoff.ms", "10"),
    // Requests for offsets wait behind a fetch on the same connection.
    ("fetch.wait.max.ms", "250"),
];

pub fn check_source(spec: &KafkaSource, schema: &SchemaRef, field: &str) -> Result<(), Invalid> {
    check_properties(spec.properties.as_ref(), field)?;
    MessageColumns::find(spec, schema, field).map(drop)
}

/// Waits until the brokers answer and have the topics.
pub async fn probe_source(source: &Source, spec: &KafkaSource, context: &Context) -> Result<(), Failure> {
    let (access, subscription) = (Access::for_source(spec, context), Subscription::new(spec));
    let look = || {
        let (access, subscription) = (access.clone(), subscription.clone());
        let look = move || {
            let found = access.connect(&DEFAULTS, &[]).and_then(|consumer: Arc<Consumer>| {
                let topics = subscription.topics(&consumer).map_err(|outage| consumer.diagnose(outage))?;
                if topics.is_empty() { Err(Outage::NoMatch) } else { Ok(()) }
            });
            found.map_err(|outage| access.explain(&subscription.to_string(), &outage))
        };
        async { tokio::task::spawn_blocking(look).await.map_err(|error| error.to_string())? }
    };
    wait_out(&*context.host, &format!("source {}", source.name), Hold::SOURCE_UNAVAILABLE, look).await;
    Ok(())
}

pub fn open_source(
    source: &Source,
    spec: &KafkaSource,
    schema: SchemaRef,
    needed: &[bool],
    positions: Positions,
    context: &Context,
) -> Result<Box<dyn Reader>, Failure> {
    let who = format!("source {}", source.name);
    let saved = Position::all(&positions);
    // Partitions and topics that were added since the offsets were saved are read from their beginning.
    let start = if saved.is_empty() {
        spec.start().ok_or_else(|| crashed("startFrom was not validated"))?
    } else {
        StartFrom::Earliest
    };
    let (group, monitor) = (Group::new(source, spec, context), Monitor::new(Subscription::new(spec), context));
    let mut reader = PartitionReader {
        decoder: MessageDecoder::new(&Rows::new(&schema, needed, None)?, MessageColumns::find(spec, &schema, &who)?),
        who,
        access: Access::for_source(spec, context),
        group: group.clone(),
        monitor: monitor.clone(),
        schema,
        needed: needed.to_vec(),
        start: Some(start),
        partitions: BTreeMap::new(),
        cause: None,
    };
    saved.into_iter().filter(|(id, _)| monitor.owns(id)).try_for_each(|(id, position)| reader.add(id, position))?;
    let fed = Fed::spawn(move |feed| run(reader, feed))?;
    Ok(Box::new(TopicReader { fed, group, pin: start != StartFrom::Earliest }))
}

fn run(mut reader: PartitionReader, feed: &Feed) -> Result<(), Stop> {
    let began = Timestamp::now();
    loop {
        let outage = match reader.access.connect(&DEFAULTS, &[("group.id", &reader.group.id)]) {
            Err(outage) => outage,
            Ok(consumer) => {
                reader.group.use_consumer(&consumer);
                match reader.consume(&consumer, feed) {
                    Err(Error::Outage(outage)) => consumer.diagnose(outage),
                    Err(Error::Fatal(stop)) => {
                        reader.hold(None);
                        return Err(stop);
                    }
                }
            }
        };
        // Or a new topic's first records would be read only if they came after the next try.
        if reader.start == Some(StartFrom::Latest) && matches!(outage, Outage::NoTopic(_) | Outage::NoMatch) {
            reader.start = Some(StartFrom::Time(began));
        }
        reader.hold(Some(&outage));
        feed.sleep(PAUSE)?;
    }
}

struct TopicReader {
    fed: Fed,
    group: Arc<Group>,
    pin: bool,
}

#[async_trait]
impl Reader for TopicReader {
    async fn next(&mut self) -> Result<Read, Failure> {
        self.fed.next().await
    }

    fn needs_pinning(&self) -> bool {
        self.pin
    }

    fn on_commit(&self) -> Option<CommitListener> {
        self.group.committer()
    }
}
