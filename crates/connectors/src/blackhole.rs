//! The sink that discards its rows.

use arrow::array::RecordBatch;
use async_trait::async_trait;
use streamjob_api::{BlackholeSink, Failure, Sink};
use streamjob_batch::Shape;
use streamjob_worker::workload::{Barrier, Context};

use crate::{
    BadRecord, SharedPolicy, SinkWriter, Staged,
    connector::{Connector, SinkFactory, SinkParts},
};

pub struct Blackhole;

impl Connector for Blackhole {
    fn sink<'a>(&self, sink: &'a Sink) -> Option<&'a dyn SinkFactory> {
        Some(sink.blackhole.as_ref()?)
    }
}

#[async_trait]
impl SinkFactory for BlackholeSink {
    async fn probe(&self, _sink: &Sink, _shape: &Shape, _context: &Context) -> Result<(), Failure> {
        Ok(())
    }

    async fn open(&self, _: &Sink, _: &Shape, _: &Context, _: SharedPolicy) -> Result<SinkParts, Failure> {
        Ok(SinkParts { writer: Box::new(Blackhole), committer: None })
    }
}

#[async_trait]
impl SinkWriter for Blackhole {
    async fn write(&mut self, _rows: RecordBatch) -> Result<Vec<BadRecord>, Failure> {
        Ok(Vec::new())
    }

    async fn stage(&mut self, _barrier: Barrier) -> Result<Option<Staged>, Failure> {
        Ok(None)
    }
}
