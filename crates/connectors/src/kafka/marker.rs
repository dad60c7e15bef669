//! A marker says how far the output of one transactional id has been published. It is written in the
//! transaction that writes the rows, so the two cannot disagree, whatever reply gets lost.
//!
//! Markers are in partition 0 of a compacted topic, keyed by the transactional id. A consumer
//! group's offsets could hold them too, but those expire.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::executor::block_on;
use rdkafka::{
    Message as _, Offset,
    admin::{AdminOptions, NewTopic, ResourceSpecifier, TopicReplication},
    consumer::Consumer as _,
    error::{KafkaError, RDKafkaErrorCode},
};
use serde::{Deserialize, Serialize};

use super::{
    access::Access,
    client::{Admin, AnyClient, BROKER_TIMEOUT, Consumer, Producer},
    error::{Outage, describe, is_reconnecting},
    group::is_denied,
    metadata, offsets,
};

pub const PARTITION: i32 = 0;
/// How many of the newest offsets are searched first. A job that was running has its marker among them.
const FIRST_SEARCH: i64 = 2048;

/// A marker's value, as JSON. It is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Marker {
    pub version: u32,
    pub checkpoint: u64,
    /// How many of that checkpoint's rows were published or rejected.
    pub rows: usize,
    /// Whether those are all.
    pub complete: bool,
    /// The numbers of the rejected rows, from 0, by the reason.
    pub rejected: BTreeMap<String, Vec<usize>>,
}

impl Marker {
    const VERSION: u32 = 1;

    pub fn new(checkpoint: u64) -> Self {
        Self { version: Self::VERSION, checkpoint, ..Self::default() }
    }

    fn parse(value: &[u8]) -> Option<Self> {
        serde_json::from_slice(value).ok().filter(|marker: &Self| marker.version == Self::VERSION)
    }
}

/// Makes sure that the marker `topic` for the topic `output` exists and is compacted, and returns its id.
/// A `dry_run` only asks whether it could be created.
pub fn prepare_topic(
    access: &Access,
    producer: &Producer,
    topic: &str,
    output: &str,
    dry_run: bool,
) -> Result<Option<String>, Outage> {
    let admin: Arc<Admin> = access.connect(&[], &[])?;
    let options = AdminOptions::new().request_timeout(Some(BROKER_TIMEOUT));
    let resource = format!("Topic {topic}");
    let mut found = metadata::topic(producer.base(), topic);
    if let Err(Outage::NoTopic(_)) = found {
        let replicas = metadata::marker_replication_factor(producer.base(), output)?;
        let new = NewTopic::new(topic, 1, TopicReplication::Fixed(replicas));
        // The newest segment is never compacted. Some hosted services allow none smaller than this.
        let new = new.set("cleanup.policy", "compact").set("segment.bytes", "52428800");
        let options = AdminOptions::new().request_timeout(Some(BROKER_TIMEOUT)).validate_only(dry_run);
        match block_on(admin.create_topics([&new], &options))?.pop().and_then(Result::err) {
            None if dry_run => return Ok(None),
            None | Some((_, RDKafkaErrorCode::TopicAlreadyExists)) => {}
            Some((_, code)) => {
                let fix = "or create the topic with cleanup.policy=compact";
                return Err(match code {
                    RDKafkaErrorCode::TopicAuthorizationFailed => {
                        Outage::Denied(format!("{}, {fix}", Outage::denied("Create", &resource)))
                    }
                    code => Outage::Other(format!("cannot create the topic {topic}: {code}. Correct that, {fix}")),
                });
            }
        }
        // The brokers learn of a new topic a moment after it was created.
        let deadline = Instant::now() + BROKER_TIMEOUT;
        while matches!(found, Err(Outage::NoTopic(_))) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(50));
            found = metadata::topic(producer.base(), topic);
        }
    }
    let id = match found {
        Ok(topic) => topic.id,
        Err(denial @ Outage::Denied(_)) => return Err(denial),
        // The output topic has just been found, so this must not count as an outage for which staged rows
        // may be given up.
        Err(outage) => return Err(Outage::Other(producer.diagnose(outage).to_string())),
    };
    let settings = block_on(admin.describe_configs([&ResourceSpecifier::Topic(topic)], &options))?.pop();
    let policy = settings.and_then(|settings| settings.ok()?.get("cleanup.policy")?.value.clone());
    match policy.as_deref() {
        Some("compact") => Ok(id),
        Some(policy) => Err(Outage::Other(format!(
            "the marker topic {topic} has cleanup.policy={policy}, so its markers would expire. Set it to compact"
        ))),
        // The `rdkafka` crate turns a refusal into an empty list.
        None => Err(Outage::denied("DescribeConfigs", &resource)),
    }
}

/// The last committed marker of `key`. `producer` has fenced all others that write it.
pub fn read(access: &Access, producer: &Producer, topic: &str, key: &str) -> Result<Option<Marker>, Outage> {
    // Up to the high watermark: a consumer's own end stops at any open transaction, which may hide our marker.
    let (first, end) = producer.base().fetch_watermarks(topic, PARTITION, BROKER_TIMEOUT)?;
    // librdkafka assigns partitions only with a group's name, though the group is not used.
    let fixed = [
        ("group.id", "streamjob-markers"),
        ("enable.auto.commit", "false"),
        ("auto.offset.reset", "error"),
        ("isolation.level", "read_committed"),
        ("fetch.wait.max.ms", "20"),
        ("enable.partition.eof", "true"),
    ];
    let mut span = FIRST_SEARCH;
    // Even an empty topic is read, or a missing ACL would show only when the job has to recover.
    loop {
        let from = (end - span).max(first);
        // A new one each time, since a consumer's position outlasts its assignment.
        let consumer: Arc<Consumer> = access.connect(&[], &fixed)?;
        if let Some(value) = search(&consumer, topic, key, from, end)? {
            let unreadable = || Outage::Other(format!("this release cannot read the marker {key} in {topic}"));
            return value.map(|value| Marker::parse(&value).ok_or_else(unreadable)).transpose();
        }
        if from == first {
            return Ok(None);
        }
        span = span.saturating_mul(16);
    }
}

/// The last value of `key` from `from` on, having read at least up to `end`. A tombstone is `Some(None)`.
fn search(consumer: &Consumer, topic: &str, key: &str, from: i64, end: i64) -> Result<Option<Option<Vec<u8>>>, Outage> {
    let partition = (topic.to_owned(), PARTITION);
    consumer.assign(&offsets::list([(&partition, Offset::Offset(from))])?)?;
    let (mut last, mut reached, mut has_fetched, mut progressed) = (None, from, false, Instant::now());
    while reached < end || !has_fetched {
        let (before, polled) = (reached, consumer.poll(Duration::from_millis(20)));
        has_fetched |= matches!(polled, Some(Ok(_) | Err(KafkaError::PartitionEOF(_))));
        match polled {
            Some(Ok(message)) => {
                if message.key() == Some(key.as_bytes()) {
                    last = Some(message.payload().map(Vec::from));
                }
                reached = message.offset() + 1;
            }
            // Control records and aborted ones move only the position.
            None | Some(Err(KafkaError::PartitionEOF(_))) => {
                reached = offsets::read(consumer.position()?)?.into_values().fold(reached, i64::max);
            }
            Some(Err(error)) if is_denied(&error) || is_reconnecting(&error) => {}
            Some(Err(KafkaError::MessageConsumption(RDKafkaErrorCode::TopicAuthorizationFailed))) => {
                return Err(Outage::denied("Read", &format!("Topic {topic}")));
            }
            Some(Err(error)) => return Err(Outage::Other(format!("cannot read {topic}: {}", describe(error)))),
        }
        if reached > before {
            progressed = Instant::now();
        } else if progressed.elapsed() > BROKER_TIMEOUT {
            return Err(Outage::Other(format!(
                "another producer's open transaction holds up the markers in {topic}, or their leader does not answer"
            )));
        }
    }
    Ok(last)
}
