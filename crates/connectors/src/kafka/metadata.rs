//! Asks the brokers about topics.

use std::{
    ffi::{CStr, CString},
    slice,
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use rdkafka::{bindings::*, client::Client, error::RDKafkaErrorCode, metadata::MetadataTopic};
use regex::Regex;

use super::{
    client::{BROKER_TIMEOUT, Events},
    error::{Outage, describe},
};

#[derive(Debug)]
pub struct Topic {
    pub name: String,
    /// A topic that is made anew has another. Brokers before 2.8 give none.
    pub id: Option<String>,
    /// Whether the brokers say that we may read it. Some brokers never say so, so this is used only to
    /// explain a denied fetch.
    pub is_readable: bool,
    /// Each partition's number, and the broker that leads it.
    pub partitions: Vec<(i32, Option<i32>)>,
}

pub fn topic(client: &Client<Events>, name: &str) -> Result<Topic, Outage> {
    fetch(client, Some(name), |_| true)?.pop().ok_or_else(|| Outage::NoTopic(name.into()))
}

/// Kafka's own topics, whose names start with `__`, are left out.
pub fn matching(client: &Client<Events>, pattern: &Regex) -> Result<Vec<Topic>, Outage> {
    fetch(client, None, |name| pattern.is_match(name) && !name.starts_with("__"))
}

/// The replication factor for a marker topic, which must survive whatever the output topic `name` survives:
/// as many replicas as that has, and at least three where there are enough brokers. The brokers' own
/// default is one.
pub fn marker_replication_factor(client: &Client<Events>, name: &str) -> Result<i32, Outage> {
    let metadata = client.fetch_metadata(Some(name), BROKER_TIMEOUT)?;
    let partitions = metadata.topics().iter().flat_map(MetadataTopic::partitions);
    Ok(partitions.map(|it| it.replicas().len()).fold(metadata.brokers().len().clamp(1, 3), usize::max) as i32)
}

fn fetch(client: &Client<Events>, name: Option<&str>, wanted: impl Fn(&str) -> bool) -> Result<Vec<Topic>, Outage> {
    let metadata = client.fetch_metadata(name, BROKER_TIMEOUT).map_err(|error| Outage::Unreachable(describe(error)))?;
    let topics = metadata.topics().iter().filter(|topic| wanted(topic.name())).map(read);
    let mut topics = topics.collect::<Result<Vec<_>, _>>()?;
    if !topics.is_empty() {
        add_descriptions(client, metadata.orig_broker_id(), &mut topics)?;
    }
    Ok(topics)
}

fn read(topic: &MetadataTopic) -> Result<Topic, Outage> {
    let name = topic.name().to_owned();
    check(&name, topic.error())?;
    let partitions = topic.partitions().iter().map(|it| (it.id(), Some(it.leader()).filter(|leader| *leader >= 0)));
    Ok(Topic { name, id: None, is_readable: true, partitions: partitions.collect() })
}

fn check(topic: &str, error: Option<rd_kafka_resp_err_t>) -> Result<(), Outage> {
    match error.map(RDKafkaErrorCode::from) {
        None => Ok(()),
        Some(RDKafkaErrorCode::UnknownTopicOrPartition) => Err(Outage::NoTopic(topic.into())),
        Some(RDKafkaErrorCode::TopicAuthorizationFailed) => Err(Outage::denied("Describe", &format!("Topic {topic}"))),
        Some(code) => Err(Outage::Other(format!("{topic}: {code}"))),
    }
}

/// An object of librdkafka's, and the function that frees it.
struct Owned<T>(*mut T, unsafe extern "C" fn(*mut T));

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: the pointer came from librdkafka, and is freed only here.
            unsafe { self.1(self.0) }
        }
    }
}

/// The `rdkafka` crate has no call for a topic's id. `broker` is one that has just answered, or -1.
fn add_descriptions(client: &Client<Events>, broker: i32, topics: &mut [Topic]) -> Result<(), Outage> {
    let names = topics.iter().map(|topic| CString::new(topic.name.as_str())).collect::<Result<Vec<_>, _>>();
    let names = names.map_err(|error| Outage::Other(error.to_string()))?;
    let mut names: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    let (native, mut problem) = (client.native_ptr(), [0; 256]);
    // SAFETY: the client and the names outlive the calls, and the descriptions are read before their event is freed.
    unsafe {
        let request = rd_kafka_TopicCollection_of_topic_names(names.as_mut_ptr(), names.len());
        let request = Owned(request, rd_kafka_TopicCollection_destroy);
        let options = rd_kafka_AdminOptions_new(native, rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS);
        let options = Owned(options, rd_kafka_AdminOptions_destroy);
        let millis = BROKER_TIMEOUT.as_millis() as i32;
        rd_kafka_AdminOptions_set_request_timeout(options.0, millis, problem.as_mut_ptr(), problem.len());
        drop(Owned(rd_kafka_AdminOptions_set_include_authorized_operations(options.0, 1), rd_kafka_error_destroy));
        if broker >= 0 {
            rd_kafka_AdminOptions_set_broker(options.0, broker, problem.as_mut_ptr(), problem.len());
        }
        let queue = Owned(rd_kafka_queue_new(native), rd_kafka_queue_destroy);
        rd_kafka_DescribeTopics(native, request.0, options.0, queue.0);
        // The request's own timeout ends the wait.
        let event = Owned(rd_kafka_queue_poll(queue.0, -1), rd_kafka_event_destroy);
        if event.0.is_null() {
            return Err(Outage::Unreachable("the request for topic ids was interrupted".into()));
        }
        if rd_kafka_event_error(event.0) != rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR {
            return Err(Outage::Unreachable(
                CStr::from_ptr(rd_kafka_event_error_string(event.0)).to_string_lossy().into(),
            ));
        }
        let mut count = 0;
        let found = rd_kafka_DescribeTopics_result_topics(rd_kafka_event_DescribeTopics_result(event.0), &mut count);
        // They come in the order of the request.
        for (topic, found) in topics.iter_mut().zip(items(found, count)) {
            let error = rd_kafka_TopicDescription_error(*found);
            check(&topic.name, (!error.is_null()).then(|| rd_kafka_error_code(error)))?;
            let id = rd_kafka_TopicDescription_topic_id(*found);
            let id = [rd_kafka_Uuid_most_significant_bits(id), rd_kafka_Uuid_least_significant_bits(id)];
            // As Kafka's own tools print it.
            topic.id = (id != [0, 0]).then(|| BASE64_URL_SAFE_NO_PAD.encode(id.map(i64::to_be_bytes).concat()));
            let allowed = rd_kafka_TopicDescription_authorized_operations(*found, &mut count);
            topic.is_readable = items(allowed, count).contains(&rd_kafka_AclOperation_t::RD_KAFKA_ACL_OPERATION_READ);
        }
    }
    Ok(())
}

/// # Safety
///
/// Unless it is null, `first` points to `count` items that outlive the slice.
unsafe fn items<'a, T>(first: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    if first.is_null() { &[] } else { unsafe { slice::from_raw_parts(first, count) } }
}
