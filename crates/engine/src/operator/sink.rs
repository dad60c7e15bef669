//! Hands rows to a sink's task.

use async_trait::async_trait;
use streamjob_api::Failure;
use streamjob_batch::Batch;

use super::contract::{Context, Delivery, Distribution, Operator};
use crate::sink::SinkQueue;

pub struct ToSink {
    pub queue: SinkQueue,
    /// The columns by which its rows are exchanged first, if any.
    pub key: Option<Vec<usize>>,
}

#[async_trait(?Send)]
impl Operator for ToSink {
    fn inputs(&self) -> Vec<Distribution> {
        vec![self.key.clone().map_or(Distribution::Local, Distribution::ByKey)]
    }

    fn delivery(&self) -> Delivery {
        if self.key.is_some() { Delivery::ByEpoch } else { Delivery::OnArrival }
    }

    async fn process(&mut self, _: usize, batch: Batch, _: &mut Context) -> Result<(), Failure> {
        self.queue.write(batch).await;
        Ok(())
    }
}
