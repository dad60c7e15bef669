//! Makes one change of a retraction and the insert that follows it, for a sink whose keys need no state.

use arrow::{
    array::{StructArray, UInt32Array},
    compute::take,
};
use async_trait::async_trait;
use streamjob_api::Failure;
use streamjob_batch::{Batch, Change};
use streamjob_worker::crashed;

use crate::operator::contract::{Context, Delivery, Distribution, Operator};
use crate::operator::rows::{Encoded, for_sink};

pub struct Pair {
    /// The two rows of an update agree in these columns. Without any, no rows are paired.
    pub key: Option<Vec<usize>>,
    pub has_before: bool,
}

#[async_trait(?Send)]
impl Operator for Pair {
    /// All changes of a key are on one worker already.
    fn inputs(&self) -> Vec<Distribution> {
        vec![Distribution::Local]
    }

    fn delivery(&self) -> Delivery {
        Delivery::OnArrival
    }

    async fn process(&mut self, _: usize, batch: Batch, context: &mut Context) -> Result<(), Failure> {
        let keys = self.key.as_ref().map(|key| Encoded::new(&batch, key)).transpose()?;
        let is_replaced = |row: usize| {
            let is_update = batch.weight(row) < 0 && row + 1 < batch.len() && batch.weight(row + 1) > 0;
            is_update && keys.as_ref().is_some_and(|keys| keys.get(row) == keys.get(row + 1))
        };
        let (mut rows, mut changes, mut before, mut replaced) = (Vec::new(), Vec::new(), Vec::new(), None);
        for row in 0..batch.len() {
            if is_replaced(row) {
                replaced = Some(row as u32);
                continue;
            }
            let is_delete = batch.weight(row) < 0;
            rows.push(row as u32);
            changes.push(if is_delete { Change::Delete } else { Change::Upsert } as i8);
            before.push(if is_delete { Some(row as u32) } else { replaced.take() });
        }
        let before = self.has_before.then(|| {
            let (schema, columns, _) = batch.columns().clone().into_parts();
            let fields = streamjob_batch::nullable(&schema).fields().clone();
            take(&StructArray::try_new(fields, columns, None)?, &UInt32Array::from(before), None)
        });
        let changes = before.transpose().and_then(|before| for_sink(batch.take(&rows.into())?, changes, before));
        context.emit(changes.map_err(crashed)?);
        Ok(())
    }
}
