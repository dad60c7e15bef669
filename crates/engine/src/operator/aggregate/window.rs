//! The second half of a GROUP BY with a window. Each accumulator is a timer at its window's start,
//! and is emitted once, when that timer fires.

use std::{iter::successors, rc::Rc, sync::Arc};

use async_trait::async_trait;
use streamjob_api::Failure;
use streamjob_batch::Batch;
use streamjob_sql::{GroupBy, Window};
use streamjob_state::{Key, Records};

use super::{accumulator, partials, results::Results};
use crate::operator::contract::{Context, Delivery, Distribution, Operator, WatermarkMap};

pub struct WindowAggregate {
    plan: Arc<GroupBy>,
    window: Window,
}

impl WindowAggregate {
    pub fn new(plan: Arc<GroupBy>, window: Window) -> Self {
        Self { plan, window }
    }
}

#[async_trait(?Send)]
impl Operator for WindowAggregate {
    fn inputs(&self) -> Vec<Distribution> {
        vec![Distribution::ByEncodedKey(partials::KEY)]
    }

    fn delivery(&self) -> Delivery {
        Delivery::ByEventTime
    }

    fn tables(&self) -> Vec<String> {
        vec![self.plan.state.name.clone()]
    }

    fn timer_table(&self) -> Option<usize> {
        Some(0)
    }

    /// A result's time is its window's start, so all are out up to the first window that is still open.
    fn output_watermark(&self) -> WatermarkMap {
        let window = self.window;
        Rc::new(move |watermark| window.first_start(watermark))
    }

    async fn process(&mut self, _: usize, batch: Batch, context: &mut Context) -> Result<(), Failure> {
        let (rows, slide) = (partials::read(&batch).zip(partials::read_windows(&batch)), self.window.slide);
        let operands = rows.flat_map(|((key, partial), (first, last))| {
            let starts = successors(Some(last), move |start| start.checked_sub(slide));
            starts.take_while(move |start| *start >= first).map(move |start| (Key::at(start, key), partial))
        });
        let (aggregates, mut operands, mut table) =
            (&self.plan.aggregates, operands.peekable(), context.table(0).await);
        while operands.peek().is_some() {
            let batch: Vec<_> = operands.by_ref().take(table.batch_keys()).collect();
            table
                .merge_many(&batch, 0, &mut |_, old, partial, new| accumulator::merge(aggregates, old, partial, new))
                .await?;
        }
        Ok(())
    }

    async fn on_timers(&mut self, due: Records, context: &mut Context) -> Result<(), Failure> {
        let mut results = Results::default();
        due.iter().for_each(|timer| results.push(timer.key.time, timer.key.bytes, timer.value));
        results.emit(&self.plan, context).await
    }
}
