//! Hands rows to a sink's task.

use async_trait::async_trait;
use streamjob_api::Failure;
use streamjob_batch::Batch;

use super::contract::{Context, Delivery, Distribution, Operator};
use crate::sink::SinkQueue;

pub struct ToSink(pub SinkQueue);

#[async_trait(?Send)]
impl Operator for ToSink {
    fn inputs(&self) -> Vec<Distribution> {
        vec![Distribution::Local]
    }

    fn delivery(&self) -> Delivery {
        Delivery::OnArrival
    }

    async fn process(&mut self, _: usize, batch: Batch, _: &mut Context) -> Result<(), Failure> {
        self.0.write(batch).await;
        Ok(())
    }
}
