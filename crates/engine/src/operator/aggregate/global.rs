//! The second half of a GROUP BY without a window, which emits a key's row whenever it changes.

use std::sync::Arc;

use async_trait::async_trait;
use streamjob_api::Failure;
use streamjob_batch::Batch;
use streamjob_sql::GroupBy;
use streamjob_state::{Key, NO_TIME};
use streamjob_worker::{clock::now, crashed};

use super::{
    accumulator,
    partials::{self, Partials},
    results::Results,
};
use crate::operator::contract::{Context, Delivery, Distribution, Operator};

pub struct GlobalAggregate {
    plan: Arc<GroupBy>,
    /// The partials since the last progress. They are merged first, so that a key emits one row for all.
    received: Vec<Batch>,
}

impl GlobalAggregate {
    pub fn new(plan: Arc<GroupBy>) -> Self {
        Self { plan, received: Vec::new() }
    }

    /// Merges `partials`, which have no key twice, into the table, and emits the rows that changed.
    async fn update<'a>(
        &self,
        partials: impl Iterator<Item = (&'a [u8], &'a [u8])>,
        context: &mut Context,
    ) -> Result<(), Failure> {
        let mut operands = partials.map(|(key, partial)| (Key::new(key), partial)).peekable();
        while operands.peek().is_some() {
            context.flush().await;
            let (mut table, mut changed) = (context.table(0).await, Results::default());
            let batch: Vec<_> = operands.by_ref().take(table.batch_keys()).collect();
            let merge = &mut |key: Key, old: Option<&[u8]>, partial: &[u8], new: &mut Vec<u8>| {
                accumulator::merge(&self.plan.aggregates, old, partial, new)?;
                if old != Some(new) || self.plan.repeats_rows {
                    changed.push(NO_TIME, key.bytes, new);
                }
                Ok(())
            };
            table.merge_many(&batch, now(), merge).await?;
            drop(table);
            changed.emit(&self.plan, context).await?;
        }
        Ok(())
    }
}

#[async_trait(?Send)]
impl Operator for GlobalAggregate {
    fn inputs(&self) -> Vec<Distribution> {
        vec![Distribution::ByEncodedKey(partials::KEY)]
    }

    fn delivery(&self) -> Delivery {
        Delivery::ByEpoch
    }

    fn tables(&self) -> Vec<String> {
        vec![self.plan.state.name.clone()]
    }

    async fn process(&mut self, _: usize, batch: Batch, _: &mut Context) -> Result<(), Failure> {
        self.received.push(batch);
        Ok(())
    }

    async fn on_progress(&mut self, context: &mut Context) -> Result<(), Failure> {
        match std::mem::take(&mut self.received).as_slice() {
            [] => Ok(()),
            [only] => self.update(partials::read(only), context).await,
            several => {
                let mut merged = Partials::new(&self.plan, several.iter().map(Batch::len).max().unwrap_or_default());
                merged.merge(several.iter().flat_map(partials::read)).map_err(crashed)?;
                self.update(merged.iter(), context).await
            }
        }
    }
}
