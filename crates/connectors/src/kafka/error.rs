//! Why a request to the brokers failed.

use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use streamjob_api::Failure;
use streamjob_worker::crashed;

use crate::reader_thread::Stop;

/// An error that is waited out. Its text goes into the job's conditions.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Outage {
    /// No broker answers, or none lets us in.
    #[error("{0}")]
    Unreachable(String),
    #[error("there is no such topic as {0}. Create it, or correct its name")]
    NoTopic(String),
    #[error("no topic matches. The pattern is a regular expression such as orders-.*, and ACLs can hide topics")]
    NoMatch,
    /// An ACL is missing.
    #[error("{0}")]
    Denied(String),
    #[error("{0}")]
    Other(String),
}

impl Outage {
    /// `resource` is spelled as in an ACL: `Topic orders`.
    pub fn denied(operation: &str, resource: &str) -> Self {
        Self::Denied(format!("the brokers deny {operation} on {resource}. Add that ACL"))
    }
}

impl From<KafkaError> for Outage {
    fn from(error: KafkaError) -> Self {
        Self::Other(describe(error))
    }
}

/// An outage, or a reason to stop.
pub enum Error<Fatal = Failure> {
    Outage(Outage),
    Fatal(Fatal),
}

impl<Fatal> From<Outage> for Error<Fatal> {
    fn from(outage: Outage) -> Self {
        Self::Outage(outage)
    }
}

impl<Fatal> From<KafkaError> for Error<Fatal> {
    fn from(error: KafkaError) -> Self {
        Self::Outage(error.into())
    }
}

impl<Fatal: From<Failure>> From<Failure> for Error<Fatal> {
    fn from(failure: Failure) -> Self {
        Self::Fatal(failure.into())
    }
}

impl From<Stop> for Error<Stop> {
    fn from(stop: Stop) -> Self {
        Self::Fatal(stop)
    }
}

/// Whether a consumer says only that one broker's connection broke. librdkafka then reconnects.
pub fn is_reconnecting(error: &KafkaError) -> bool {
    use RDKafkaErrorCode::{AllBrokersDown, BrokerTransportFailure, Resolve};
    matches!(error, KafkaError::MessageConsumption(BrokerTransportFailure | AllBrokersDown | Resolve))
}

/// An error in words, without the setting's value that some carry.
pub fn describe(error: KafkaError) -> String {
    match error {
        KafkaError::ClientConfig(_, problem, _, _) => problem,
        KafkaError::Transaction(error) => without_timings(&error.string()).into(),
        error => error.to_string(),
    }
}

/// Removes librdkafka's timings from `reason`, since they would change the job's status with every try.
pub fn without_timings(reason: &str) -> &str {
    reason.split(" (after ").next().unwrap_or(reason)
}

/// Runs `work`, which blocks, off the runtime's threads.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, Error> + Send + 'static) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(crashed)?
}
