//! Splits a function's input into calls.

use std::sync::Arc;

use async_trait::async_trait;
use streamjob_api::{Companion, Failure};
use streamjob_batch::Batch;
use streamjob_sql::FunctionCall;
use streamjob_worker::workload;

use super::{
    calls::Calls,
    endpoint::Endpoint,
    poison::{POISON_ERROR, PoisonRecords, Standing},
    record::Record,
};
use crate::{
    errors::Stage,
    operator::contract::{Context, Delivery, Distribution, Operator},
};

const CALL_RECORDS: usize = 500;
const CALL_BYTES: usize = 1 << 20;

pub struct Function {
    plan: Arc<FunctionCall>,
    endpoint: Endpoint,
    poison: PoisonRecords,
    /// The input since the last progress. Calls are filled from all of it.
    received: Vec<Batch>,
}

impl Function {
    /// Returns once the function listens.
    pub async fn start(
        plan: Arc<FunctionCall>,
        companion: &Companion,
        context: &workload::Context,
    ) -> Result<Self, Failure> {
        let endpoint = Endpoint::start(companion, plan.spec.timeout(), context).await?;
        let poison = PoisonRecords::new(&companion.step, &plan.spec, context.order.note.as_ref());
        Ok(Self { plan, endpoint, poison, received: Vec::new() })
    }

    /// How many of `records` go in one call. A suspect goes alone, so that a crash identifies it.
    fn call_length(&self, records: &[Record]) -> usize {
        let mut bytes = 0;
        let fits = |record: &&Record| {
            bytes += record.json.len();
            bytes <= CALL_BYTES && self.poison.standing(record) == Standing::Clear
        };
        records.iter().take(CALL_RECORDS).take_while(fits).count().max(1)
    }

    async fn call(&mut self, records: &[Record<'_>], context: &mut Context) -> Result<(), Failure> {
        if self.poison.standing(&records[0]) == Standing::Poison && context.errors.policy().allows_skips() {
            let record = records[0].bad(&context.step, POISON_ERROR);
            return context.errors.skip(Stage::Processing, &context.step, &[record]).await;
        }
        let rows = Calls::new(&self.plan, &mut self.endpoint, &mut self.poison, records, context).run().await?;
        context.emit(rows);
        Ok(())
    }
}

#[async_trait(?Send)]
impl Operator for Function {
    fn inputs(&self) -> Vec<Distribution> {
        vec![if self.plan.key.is_empty() { Distribution::Local } else { Distribution::ByKey(self.plan.key.clone()) }]
    }

    fn delivery(&self) -> Delivery {
        Delivery::ByEpoch
    }

    fn tables(&self) -> Vec<String> {
        Vec::from_iter((!self.plan.key.is_empty()).then(|| self.plan.state.name.clone()))
    }

    async fn process(&mut self, _: usize, batch: Batch, _: &mut Context) -> Result<(), Failure> {
        self.received.push(batch);
        Ok(())
    }

    async fn on_progress(&mut self, context: &mut Context) -> Result<(), Failure> {
        let (batches, mut records) = (std::mem::take(&mut self.received), Vec::new());
        for batch in &batches {
            records.extend(Record::read_all(batch, &self.plan.key)?);
        }
        let mut rest = records.as_slice();
        while !rest.is_empty() {
            let (records, later) = rest.split_at(self.call_length(rest));
            self.call(records, context).await.map_err(|failure| Failure { note: self.poison.note(), ..failure })?;
            rest = later;
        }
        Ok(())
    }
}
