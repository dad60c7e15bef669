//! Emits fixed rows once in a job's life. Its table says that it has.

use arrow::array::RecordBatch;
use async_trait::async_trait;
use streamjob_api::Failure;
use streamjob_batch::Batch;
use streamjob_state::Key;
use streamjob_worker::crashed;

use super::contract::{Context, Delivery, Distribution, Operator};

pub struct Constant {
    pub rows: Option<RecordBatch>,
    /// Whether it has an input, at whose end the rows come.
    pub waits: bool,
    pub table: String,
}

#[async_trait(?Send)]
impl Operator for Constant {
    fn inputs(&self) -> Vec<Distribution> {
        vec![Distribution::Local; self.waits.into()]
    }

    fn delivery(&self) -> Delivery {
        Delivery::ByEventTime
    }

    fn tables(&self) -> Vec<String> {
        vec![self.table.clone()]
    }

    async fn process(&mut self, _: usize, _: Batch, _: &mut Context) -> Result<(), Failure> {
        Ok(())
    }

    async fn on_progress(&mut self, context: &mut Context) -> Result<(), Failure> {
        let Some(rows) = self.rows.take_if(|_| !self.waits || context.watermark == i64::MAX) else { return Ok(()) };
        let (mut table, key) = (context.table(0).await, Key::new(&[]));
        if table.owns(key) && table.get_many(&[key], 0).await? == [None] {
            table.put(key, &[1], 0).await?;
            drop(table);
            let (schema, columns, count) = rows.into_parts();
            context.emit(Batch::new(schema, columns, count).map_err(crashed)?);
        }
        Ok(())
    }
}
