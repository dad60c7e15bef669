//! Keeps the rows that share a sink's key, so that the key is deleted only when the last of them is.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use streamjob_api::Failure;
use streamjob_batch::{Batch, Change};
use streamjob_sql::SinkChanges;
use streamjob_state::{
    Key,
    codec::{Cursor, DecodeError, put_bytes},
};
use streamjob_worker::{clock::now, crashed};

use crate::operator::contract::{Context, Delivery, Distribution, Operator};
use crate::operator::rows::{Encoded, for_sink};

pub struct Materialize {
    pub key: Vec<usize>,
    pub plan: Arc<SinkChanges>,
    /// The rows since the last progress. They are applied together, since the two halves of a change to a primary key
    /// come from different workers.
    pub received: Vec<Batch>,
}

/// The rows of a key's value, oldest first.
pub fn read_list(value: &[u8]) -> Result<Vec<&[u8]>, DecodeError> {
    let mut rest = Cursor(value);
    std::iter::from_fn(|| (!rest.is_empty()).then(|| rest.bytes())).collect()
}

#[async_trait(?Send)]
impl Operator for Materialize {
    fn inputs(&self) -> Vec<Distribution> {
        vec![Distribution::ByKey(self.key.clone())]
    }

    fn delivery(&self) -> Delivery {
        Delivery::ByEpoch
    }

    fn tables(&self) -> Vec<String> {
        self.plan.state.iter().map(|state| state.name.clone()).collect()
    }

    async fn process(&mut self, _: usize, batch: Batch, _: &mut Context) -> Result<(), Failure> {
        self.received.push(batch);
        Ok(())
    }

    async fn on_progress(&mut self, context: &mut Context) -> Result<(), Failure> {
        let Some(batch) = Batch::concat(std::mem::take(&mut self.received)).map_err(crashed)? else { return Ok(()) };
        let keys = Encoded::new(&batch, &self.key)?;
        let rows = Encoded::new(&batch, &Vec::from_iter(0..self.plan.schema.fields().len()))?;
        let mut by_key: HashMap<&[u8], Vec<usize>> = HashMap::new();
        (0..batch.len()).for_each(|row| by_key.entry(keys.get(row)).or_default().push(row));
        let mut firsts = (0..batch.len()).filter(|&row| by_key[keys.get(row)][0] == row).peekable();
        while firsts.peek().is_some() {
            context.flush().await;
            let mut table = context.table(0).await;
            let operands = firsts.by_ref().take(table.batch_keys()).map(|row| (Key::new(keys.get(row)), &[][..]));
            let operands: Vec<_> = operands.collect();
            let (mut changed, mut changes, mut causes) = (Encoded::default(), Vec::new(), Vec::new());
            let merge = &mut |key: Key, old: Option<&[u8]>, _: &[u8], new: &mut Vec<u8>| {
                let (mut list, own) = (read_list(old.unwrap_or_default())?, &by_key[key.bytes]);
                let (before, last) = (list.last().copied(), own[own.len() - 1]);
                for &row in own {
                    if batch.weight(row) > 0 {
                        list.push(rows.get(row));
                    } else if let Some(found) = list.iter().position(|kept| *kept == rows.get(row)) {
                        list.remove(found);
                    }
                }
                list.iter().for_each(|row| put_bytes(new, row));
                // A sink that was added to a running job has not seen the row that is deleted.
                if list.is_empty() || list.last().copied() != before {
                    changed.push(list.last().copied().unwrap_or(rows.get(last)));
                    changes.push(if list.is_empty() { Change::Delete } else { Change::Upsert } as i8);
                    causes.push(last as u32);
                }
                Ok(())
            };
            table.merge_many(&operands, now(), merge).await?;
            drop(table);
            context.emit(for_sink(changed.decode(&self.plan.schema, &batch, causes)?, changes, None).map_err(crashed)?);
        }
        Ok(())
    }
}
