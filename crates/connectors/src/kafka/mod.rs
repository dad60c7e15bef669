//! Kafka topics. Calls to librdkafka block, so they run on threads of their own.

mod advice;
mod at_least_once;
mod batching;
mod client;
mod decoder;
mod encoder;
mod error;
mod exactly_once;
mod group;
mod marker;
mod metadata;
mod monitor;
mod msk;
mod oauth;
mod offsets;
mod partition;
mod producer;
mod publish;
mod reader;
mod sink;
mod source;
mod token;
mod transaction;

pub use publish::{StagedMessages, publish_elsewhere};
pub use sink::{check_sink, open_sink, probe_sink};
pub use source::{check_source, open_source, probe_source};
