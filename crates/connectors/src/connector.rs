//! What a connector implements.

use std::any::Any;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use streamjob_api::{Failure, Invalid, Sink, Source, compact};
use streamjob_batch::Shape;
use streamjob_checkpoint::StateFile;
use streamjob_worker::workload::Context;

pub use crate::contract::ReadOptions;
use crate::{
    BadRecord, Discovered, LookupOptions, LookupTable, Reader, SharedPolicy, SinkWriter, Staged, data_loss::Loss,
};

/// One kind of external system. Its API types, such as `KafkaSource`, are its factories.
pub trait Connector: Sync {
    /// The factory for `source`, if it is of this kind.
    fn source<'a>(&self, _source: &'a Source) -> Option<&'a dyn SourceFactory> {
        None
    }

    /// The factory for `sink`, if it is of this kind.
    fn sink<'a>(&self, _sink: &'a Sink) -> Option<&'a dyn SinkFactory> {
        None
    }

    /// Every version of [`StagedOutput`] that its writers have ever put into a checkpoint.
    fn staged_versions(&self) -> Vec<StagedVersion> {
        Vec::new()
    }
}

#[async_trait]
pub trait SourceFactory: Sync {
    /// Checks that the source can produce `schema`. No I/O. `field` is the source's path in the manifest.
    fn validate(&self, _source: &Source, _schema: &SchemaRef, _field: &str) -> Result<(), Invalid> {
        Ok(())
    }

    /// Whether [`Self::discover`] can find its columns, so that `schema` may be left out. No I/O.
    fn has_schema(&self, _source: &Source) -> bool {
        false
    }

    /// Waits until it finds the columns and the key that the registry, the file or the table has, changing nothing.
    async fn discover(&self, source: &Source, _context: &Context) -> Result<Discovered, Failure> {
        Err(Invalid::new(&source.name, "needs a schema").into())
    }

    /// Waits until the source can be read, changing nothing.
    async fn probe(&self, source: &Source, schema: &SchemaRef, context: &Context) -> Result<(), Failure>;

    /// Opens this worker's reader, which connects when it is first read.
    fn open(&self, source: &Source, options: ReadOptions, context: &Context) -> Result<Box<dyn Reader>, Failure>;

    /// Opens it as a lookup table, which connects when it is first asked.
    fn open_lookup(&self, source: &Source, _: LookupOptions, _: &Context) -> Result<Box<dyn LookupTable>, Failure> {
        Err(Invalid::new(&source.name, "cannot be looked up").into())
    }
}

#[async_trait]
pub trait SinkFactory: Sync {
    /// Checks that the sink can take rows of this shape. No I/O. `field` is the sink's path in the manifest.
    fn validate(&self, _sink: &Sink, _shape: &Shape, _field: &str) -> Result<(), Invalid> {
        Ok(())
    }

    /// Whether the spec names a key, so that a key's later row replaces its earlier one.
    fn is_keyed(&self) -> bool {
        false
    }

    /// Waits until the sink can be written, changing nothing.
    async fn probe(&self, sink: &Sink, shape: &Shape, context: &Context) -> Result<(), Failure>;

    /// Opens this worker's writer and committer.
    async fn open(
        &self,
        sink: &Sink,
        shape: &Shape,
        context: &Context,
        policy: SharedPolicy,
    ) -> Result<SinkParts, Failure>;
}

/// A sink as its connector opens it. The two parts are called as [`OpenSink`](crate::OpenSink) says, so a
/// `write` must not wait for a `publish`, and their outages need different hold keys if they can overlap.
pub struct SinkParts {
    /// It is never given an empty batch.
    pub writer: Box<dyn SinkWriter>,
    /// Without one, restored output is published by [`StagedOutput::publish`].
    pub committer: Option<Box<dyn Committer>>,
}

/// Publishes over an open sink's own connection.
#[async_trait]
pub trait Committer: Send {
    /// Like [`SinkCommitter::publish`](crate::SinkCommitter::publish). `None` if `output` was staged for another
    /// destination.
    async fn publish(
        &mut self,
        output: &dyn StagedOutput,
        files: &[StateFile],
        loss: Loss,
    ) -> Result<Option<Vec<BadRecord>>, Failure>;

    /// See [`SinkCommitter::sweep`](crate::SinkCommitter::sweep).
    async fn sweep(&mut self) {}
}

/// What [`Staged::meta`] holds. It names its own destination, since the sink that staged it may have
/// changed or gone by the time it is published.
#[async_trait]
pub trait StagedOutput: Any + Send + Sync {
    /// Its key in [`Staged::meta`]. Both are part of the checkpoint format, so a change is a new type and tag.
    fn tag() -> &'static str
    where
        Self: Sized;

    fn to_staged(&self, files: Vec<StateFile>) -> Staged
    where
        Self: Sized + Serialize,
    {
        Staged { meta: compact(&serde_json::json!({ Self::tag(): self })), files }
    }

    /// The destination in words, for messages.
    fn destination(&self) -> String;

    /// The Secret that opened the destination when the output was staged.
    fn secret_name(&self) -> Option<&str>;

    /// If `sink` writes to the same folder, database or brokers: the Secret that it names, if any.
    fn secret_of<'a>(&self, sink: &'a Sink, context: &Context) -> Option<Option<&'a str>>;

    /// Publishes over a connection of its own, which the Secret `secret` opens.
    async fn publish(
        &self,
        files: &[StateFile],
        secret: Option<String>,
        loss: Loss,
        context: &Context,
        policy: &SharedPolicy,
    ) -> Result<Vec<BadRecord>, Failure>;
}

impl dyn StagedOutput {
    pub fn downcast<T: StagedOutput>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }
}

/// How one type of [`StagedOutput`] is read from a checkpoint.
pub struct StagedVersion {
    pub tag: &'static str,
    pub parse: fn(&Value) -> serde_json::Result<Box<dyn StagedOutput>>,
}

impl StagedVersion {
    pub fn of<T: StagedOutput + DeserializeOwned>() -> Self {
        Self { tag: T::tag(), parse: |json| Ok(Box::new(T::deserialize(json)?)) }
    }
}
