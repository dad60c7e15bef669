//! An operator with its context: the order of its calls, without a dataflow.

use std::collections::BTreeMap;

use streamjob_api::Failure;
use streamjob_batch::Batch;
use streamjob_worker::crashed;

use super::contract::{Context, Operator, SharedTable};
use crate::errors::ErrorHandler;

/// How far an operator's input has come.
#[derive(Clone, Copy)]
pub struct EventTime {
    pub watermark: i64,
    /// The latest time that has moved the watermark of any partition of its sources.
    pub latest: i64,
}

impl EventTime {
    pub const NONE: Self = Self { watermark: i64::MIN, latest: i64::MIN };
}

pub struct Instance {
    pub operator: Box<dyn Operator>,
    context: Context,
}

impl Instance {
    /// `tables` are all of the plan's, by name.
    pub fn new(
        operator: Box<dyn Operator>,
        step: &str,
        errors: &ErrorHandler,
        tables: &BTreeMap<String, SharedTable>,
    ) -> Result<Self, Failure> {
        let find = |name| tables.get(&name).cloned().ok_or_else(|| crashed(format_args!("no table is named `{name}`")));
        let context = Context {
            step: step.to_owned(),
            errors: errors.clone(),
            watermark: i64::MIN,
            at_barrier: false,
            tables: operator.tables().into_iter().map(find).collect::<Result<_, _>>()?,
            output: Vec::new(),
            wants_progress: false,
        };
        Ok(Self { operator, context })
    }

    /// `watermark` is that of the epochs before the batch's own.
    pub async fn process(&mut self, input: usize, batch: Batch, watermark: i64) -> Result<(), Failure> {
        (self.context.watermark, self.context.at_barrier) = (watermark, false);
        self.operator.process(input, batch, &mut self.context).await
    }

    /// Fires the timers that are due, and tells the operator that more epochs are complete. Returns
    /// whether it wants to be told again soon.
    pub async fn advance(&mut self, time: EventTime, at_barrier: bool) -> Result<bool, Failure> {
        (self.context.watermark, self.context.at_barrier) = (time.watermark, at_barrier);
        if let Some(table) = self.operator.timer_table() {
            let due =
                self.context.table(table).take_timers(self.operator.output_watermark()(time.watermark), time.latest);
            self.operator.on_timers(due, &mut self.context).await?;
        }
        self.operator.on_progress(&mut self.context).await?;
        Ok(std::mem::take(&mut self.context.wants_progress))
    }

    pub fn take_output(&mut self) -> Vec<Batch> {
        std::mem::take(&mut self.context.output)
    }
}
