//! The second half of a GROUP BY with a window. Each accumulator is a timer at its window's start,
//! and is emitted once, when that timer fires.

use std::{iter::successors, rc::Rc, sync::Arc};

use async_trait::async_trait;
use streamjob_api::Failure;
use streamjob_batch::Batch;
use streamjob_sql::{GroupBy, Window};
use streamjob_state::{DueTimers, Key};
use streamjob_worker::crashed;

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
        let mut operands = rows.flat_map(|((key, partial), (first, last))| {
            let starts = successors(Some(last), move |start| start.checked_sub(slide));
            starts.take_while(move |start| *start >= first).map(move |start| (Key::at(start, key), partial))
        });
        let aggregates = &self.plan.aggregates;
        let mut table = context.table(0);
        table
            .merge_many(&mut operands, 0, &mut |_, old, partial, new| accumulator::merge(aggregates, old, partial, new))
            .map_err(crashed)
    }

    async fn on_timers(&mut self, due: DueTimers, context: &mut Context) -> Result<(), Failure> {
        let mut results = Results::default();
        due.iter().for_each(|(start, key, accumulator)| results.push(start, key, accumulator));
        drop(due);
        results.emit(&self.plan, context).await
    }
}
