//! Finds a source's partitions and their ends. It runs beside the reader, which a broker that does
//! not answer would otherwise keep from the other brokers' partitions.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    ops::Range,
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use rdkafka::Offset;
use regex::Regex;
use streamjob_api::{KafkaSource, Timestamp};
use streamjob_worker::workload::Context;

use super::{
    client::{AnyClient, Consumer},
    error::Outage,
    lag::TopicLag,
    metadata::{self, Topic},
    offsets::{self, PartitionId},
};

const INTERVAL: Duration = Duration::from_secs(2);
/// A pattern needs the list of all topics, which is long in a large cluster.
const PATTERN_INTERVAL: Duration = Duration::from_secs(5);

/// The topics that a source reads.
#[derive(Clone)]
pub enum Subscription {
    Topics(Vec<String>),
    /// As it was written, and as it matches.
    Pattern(String, Regex),
}

impl Subscription {
    pub fn new(spec: &KafkaSource) -> Self {
        match spec.topic_pattern.clone().zip(spec.pattern()) {
            Some((text, pattern)) => Self::Pattern(text, pattern),
            None => Self::Topics(spec.named_topics().to_vec()),
        }
    }

    pub fn topics(&self, consumer: &Consumer) -> Result<Vec<Topic>, Outage> {
        match self {
            Self::Topics(names) => names.iter().map(|name| metadata::topic(consumer.base(), name)).collect(),
            Self::Pattern(_, pattern) => metadata::matching(consumer.base(), pattern),
        }
    }
}

impl fmt::Display for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Topics(names) if names.len() == 1 => write!(f, "topic {}", names[0]),
            Self::Topics(names) => write!(f, "topics {}", names.join(", ")),
            Self::Pattern(text, _) => write!(f, "topics matching {text}"),
        }
    }
}

/// What the brokers said of the topics, and of one worker's partitions in them.
pub struct Listing {
    pub began: Timestamp,
    pub topics: BTreeMap<String, Topic>,
    /// The offsets that each partition holds. `None` if it has no leader, or that does not answer.
    pub partitions: BTreeMap<PartitionId, Option<Range<i64>>>,
}

#[derive(Clone)]
pub struct Monitor {
    pub subscription: Subscription,
    pub lag: Arc<TopicLag>,
    worker: u64,
    workers: u64,
}

impl Monitor {
    pub fn new(subscription: Subscription, context: &Context) -> Self {
        let (worker, workers) = (context.worker.into(), context.order.spec.parallelism.into());
        Self { subscription, lag: Arc::default(), worker, workers }
    }

    /// Each topic starts at another worker, or topics of one partition would all go to the first.
    pub fn owns(&self, (topic, number): &PartitionId) -> bool {
        let first = match &self.subscription {
            Subscription::Topics(names) => names.iter().position(|name| name == topic).unwrap_or(0) as u64,
            Subscription::Pattern(..) => xxhash_rust::xxh3::xxh3_64(topic.as_bytes()) >> 32,
        };
        (first + u64::from(number.unsigned_abs())) % self.workers == self.worker
    }

    pub fn list(&self, consumer: &Consumer) -> Result<Listing, Outage> {
        let (began, topics) = (Timestamp::now(), self.subscription.topics(consumer)?);
        let own = topics
            .iter()
            .flat_map(|topic| topic.partitions.iter().map(|(number, leader)| ((topic.name.clone(), *number), *leader)));
        let own: Vec<_> = own.filter(|(id, _)| self.owns(id)).collect();
        let mut partitions: BTreeMap<_, _> = own.iter().map(|(id, _)| (id.clone(), None)).collect();
        // Each leader is asked apart, since a request to several fails as a whole.
        let leaders: BTreeSet<i32> = own.iter().filter_map(|(_, leader)| *leader).collect();
        thread::scope(|scope| {
            let requests = leaders.into_iter().filter_map(|leader| {
                let led: Vec<_> =
                    own.iter().filter(|(_, its)| *its == Some(leader)).map(|(id, _)| id.clone()).collect();
                thread::Builder::new().spawn_scoped(scope, move || ranges(consumer, &led)).ok()
            });
            for request in requests.collect::<Vec<_>>() {
                partitions.extend(request.join().ok().flatten().unwrap_or_default());
            }
        });
        self.lag.note_listing(&partitions);
        Ok(Listing { began, topics: topics.into_iter().map(|topic| (topic.name.clone(), topic)).collect(), partitions })
    }

    /// Lists again and again, until the receiver is dropped. While the last listing has not been taken, later ones
    /// only keep the lag fresh.
    pub fn watch(&self, consumer: &Arc<Consumer>) -> Result<mpsc::Receiver<Result<Listing, Outage>>, Outage> {
        let (sender, listings) = mpsc::sync_channel(1);
        let (monitor, consumer) = (self.clone(), Arc::downgrade(consumer));
        let interval = if matches!(self.subscription, Subscription::Pattern(..)) { PATTERN_INTERVAL } else { INTERVAL };
        let run = move || loop {
            thread::sleep(interval);
            let listing = consumer.upgrade().map(|consumer| monitor.list(&consumer));
            if listing
                .is_none_or(|listing| matches!(sender.try_send(listing), Err(mpsc::TrySendError::Disconnected(_))))
            {
                return;
            }
        };
        let spawned = thread::Builder::new().name("kafka-monitor".into()).spawn(run);
        spawned.map(|_| listings).map_err(|error| Outage::Other(error.to_string()))
    }
}

fn ranges(consumer: &Consumer, partitions: &[PartitionId]) -> Option<Vec<(PartitionId, Option<Range<i64>>)>> {
    let first = offsets::at_time(consumer, partitions, Offset::Beginning).ok()?;
    let ends = offsets::at_time(consumer, partitions, Offset::End).ok()?;
    Some(ends.into_iter().map(|(id, end)| (id.clone(), first.get(&id).map(|first| *first..end))).collect())
}
