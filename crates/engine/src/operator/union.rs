//! UNION ALL.

use async_trait::async_trait;
use streamjob_api::Failure;
use streamjob_batch::Batch;

use super::contract::{Context, Delivery, Distribution, Operator};

pub struct Union {
    pub inputs: usize,
}

#[async_trait(?Send)]
impl Operator for Union {
    fn inputs(&self) -> Vec<Distribution> {
        vec![Distribution::Local; self.inputs]
    }

    fn delivery(&self) -> Delivery {
        Delivery::OnArrival
    }

    async fn process(&mut self, _: usize, batch: Batch, context: &mut Context) -> Result<(), Failure> {
        context.emit(batch);
        Ok(())
    }
}
