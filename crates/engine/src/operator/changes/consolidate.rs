//! Brings an epoch's changes of a key together, wherever they were made, and drops those that cancel out.

use arrow::array::UInt32Array;
use async_trait::async_trait;
use datafusion::common::HashMap;
use streamjob_api::Failure;
use streamjob_batch::Batch;
use streamjob_sql as sql;
use streamjob_worker::crashed;

use crate::operator::{
    contract::{Context, Delivery, Distribution, Operator},
    rows::Encoded,
};

pub struct Consolidate {
    pub plan: sql::Consolidate,
    pub received: Vec<Batch>,
}

#[async_trait(?Send)]
impl Operator for Consolidate {
    fn inputs(&self) -> Vec<Distribution> {
        vec![Distribution::ByKey(self.plan.exchange_key.clone())]
    }

    fn delivery(&self) -> Delivery {
        Delivery::EachEpoch
    }

    async fn process(&mut self, _: usize, batch: Batch, _: &mut Context) -> Result<(), Failure> {
        self.received.push(batch);
        Ok(())
    }

    async fn on_progress(&mut self, context: &mut Context) -> Result<(), Failure> {
        let Some(batch) = Batch::concat(std::mem::take(&mut self.received)).map_err(crashed)? else { return Ok(()) };
        let keys = Encoded::new(&batch, &self.plan.key)?;
        let rows = Encoded::new(&batch, &Vec::from_iter(0..batch.columns().num_columns()))?;
        // For each row and each key, where it first came.
        let (mut first_rows, mut first_keys, mut weights) = (HashMap::new(), HashMap::new(), vec![0_i64; batch.len()]);
        (0..batch.len())
            .for_each(|row| weights[*first_rows.entry(rows.get(row)).or_insert(row)] += i64::from(batch.weight(row)));
        let left = (0..batch.len()).filter(|&row| weights[row] > 0 || weights[row] < 0 && self.plan.keeps_retractions);
        let mut left: Vec<_> =
            left.map(|row| (*first_keys.entry(keys.get(row)).or_insert(row), weights[row] > 0, row)).collect();
        left.sort_unstable();
        let copies =
            left.into_iter().flat_map(|(.., row)| std::iter::repeat_n(row, weights[row].unsigned_abs() as usize));
        let (taken, signs): (Vec<_>, Vec<_>) = copies.map(|row| (row as u32, weights[row].signum() as i8)).unzip();
        let changes = batch.take(&UInt32Array::from(taken)).map_err(crashed)?;
        context.emit(if self.plan.keeps_retractions {
            changes.with_weights(signs.into())
        } else {
            changes.without_weights()
        });
        Ok(())
    }
}
