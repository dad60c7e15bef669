//! Splits a function's input and its timers into calls.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use streamjob_api::{Companion, Failure};
use streamjob_batch::Batch;
use streamjob_sql::FunctionCall;
use streamjob_worker::{clock::now, workload};

use super::{
    calls::Calls,
    endpoint::Endpoint,
    poison::{POISON_ERROR, PoisonRecords, Standing},
    record::{Clock, Record},
    timers,
};
use crate::{
    errors::Stage,
    operator::contract::{Context, Delivery, Distribution, Operator},
};

const CALL_RECORDS: usize = 500;
const CALL_BYTES: usize = 1 << 20;
/// Timers go by the wall clock, which may be set while one is waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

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

    /// Returns the timers that `records` set before `due_before`, if they are timers themselves.
    async fn call_all(
        &mut self,
        mut records: &[Record<'_>],
        due_before: i64,
        context: &mut Context,
    ) -> Result<Vec<Record<'static>>, Failure> {
        let mut due = Vec::new();
        while !records.is_empty() {
            let call;
            // The table knows how large its keys' states are.
            let most = if self.plan.key.is_empty() { usize::MAX } else { context.table(0).await.batch_keys() };
            (call, records) = records.split_at(self.call_length(records).min(most));
            if self.poison.standing(&call[0]) == Standing::Poison && context.errors.policy().allows_skips() {
                context
                    .errors
                    .skip(Stage::Processing, &context.step, &[call[0].bad(&context.step, POISON_ERROR)])
                    .await?;
                continue;
            }
            context.flush().await;
            let outcome =
                Calls::new(&self.plan, &mut self.endpoint, &mut self.poison, call, due_before, context).run().await;
            let (rows, timers) = outcome.map_err(|failure| Failure { note: self.poison.note(), ..failure })?;
            context.emit(rows);
            due.extend(timers);
        }
        Ok(due)
    }

    /// Fires the timers before `watermark`, and those that they set before it.
    async fn fire(&mut self, clock: Clock, watermark: i64, context: &mut Context) -> Result<(), Failure> {
        while let Some(mut due) = timers::take(clock, watermark, context).await? {
            while !due.is_empty() {
                due = self.call_all(&due, watermark, context).await?;
            }
        }
        Ok(())
    }
}

#[async_trait(?Send)]
impl Operator for Function {
    fn inputs(&self) -> Vec<Distribution> {
        vec![if self.plan.key.is_empty() { Distribution::Local } else { Distribution::ByKey(self.plan.key.clone()) }]
    }

    fn delivery(&self) -> Delivery {
        if self.plan.key.is_empty() { Delivery::ByEpoch } else { Delivery::ByEventTime }
    }

    fn tables(&self) -> Vec<String> {
        self.plan.state.tables().filter(|_| !self.plan.key.is_empty()).cloned().collect()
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
        self.call_all(&records, i64::MIN, context).await?;
        if self.plan.key.is_empty() {
            return Ok(());
        }
        self.fire(Clock::EventTime, context.watermark, context).await?;
        // The last checkpoint of a job that stops or has ended must bring no new output.
        if context.watermark < i64::MAX {
            let micros = || now().cast_signed() * 1000;
            if !context.at_barrier {
                self.fire(Clock::ProcessingTime, micros(), context).await?;
            }
            let next = context.table(Clock::ProcessingTime.table()).await.next_timer();
            if let Some(next) = next {
                let wait = Duration::from_micros(next.saturating_sub(micros()).max(0).cast_unsigned());
                context.request_progress(Instant::now() + wait.min(LONGEST_WAIT));
            }
        }
        Ok(())
    }
}
