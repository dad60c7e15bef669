//! The operators that give rows their windows or their processing time, and that hold a watermark back for windows.

use std::{rc::Rc, sync::Arc};

use arrow::{
    array::{Array, ArrayRef, AsArray, TimestampMicrosecondArray},
    datatypes::TimestampMicrosecondType,
};
use async_trait::async_trait;
use datafusion::common::exec_err;
use streamjob_api::Failure;
use streamjob_batch::Batch;
use streamjob_sql::{self as sql, MILLISECOND, Windows, types::UTC};
use streamjob_worker::crashed;

use super::{
    contract::{Context, Delivery, Distribution, Operator, WatermarkMap, WatermarkSource},
    evaluate::present,
};

const PIECE_ROWS: usize = 8192;

/// A row for each window that a row is in, with that window's columns.
pub struct AssignWindows(pub sql::AssignWindows);

impl AssignWindows {
    fn emit(
        &self,
        batch: &Batch,
        rows: Vec<u32>,
        windows: [Vec<i64>; 3],
        context: &mut Context,
    ) -> Result<(), Failure> {
        let is_whole = rows.iter().copied().eq(0..batch.len() as u32);
        let taken = if is_whole { batch.clone() } else { batch.take(&rows.into()).map_err(crashed)? };
        let windows =
            windows.map(|times| Arc::new(TimestampMicrosecondArray::from(times).with_timezone(UTC)) as ArrayRef);
        let columns = [taken.columns().columns(), &windows].concat();
        context.emit(taken.with_columns(self.0.schema.clone(), columns).map_err(crashed)?);
        Ok(())
    }
}

#[async_trait(?Send)]
impl Operator for AssignWindows {
    fn inputs(&self) -> Vec<Distribution> {
        vec![Distribution::Local]
    }

    /// Where windows overlap, the result may be far larger than the input, and must go on in pieces.
    fn delivery(&self) -> Delivery {
        if self.0.windows.window.slide == self.0.windows.window.size {
            Delivery::OnArrival
        } else {
            Delivery::EachEpoch
        }
    }

    /// A window's time is a millisecond before its end.
    fn output_watermark(&self) -> WatermarkMap {
        Rc::new(|watermark| {
            if watermark == i64::MAX { watermark } else { watermark.saturating_sub(watermark.rem_euclid(MILLISECOND)) }
        })
    }

    async fn process(&mut self, _: usize, batch: Batch, context: &mut Context) -> Result<(), Failure> {
        let sql::AssignWindows { windows, time_column, schema } = &self.0;
        let timed = context.errors.evaluate_skipping(&context.step, batch, |rows| {
            match rows.columns().column(*time_column).null_count() {
                0 => Ok(rows.clone()),
                _ => exec_err!(
                    "the event time `{}` is NULL, so the row has no window",
                    schema.field(*time_column).name()
                ),
            }
        });
        let Some(batch) = Batch::concat(timed.await?).map_err(crashed)? else { return Ok(()) };
        let most = if self.delivery() == Delivery::OnArrival { usize::MAX } else { PIECE_ROWS };
        let (mut rows, mut columns) = (Vec::new(), <[Vec<i64>; 3]>::default());
        let times = batch.columns().column(*time_column).as_primitive::<TimestampMicrosecondType>();
        for (row, &time) in times.values().iter().enumerate() {
            // Where clocks skip an hour, two windows may end at the same moment.
            let mut last = None;
            for window in
                windows.holding(time).map(|it| windows.columns(it)).filter(|it| last.replace(*it) != Some(*it))
            {
                rows.push(row as u32);
                columns.iter_mut().zip(window).for_each(|(column, time)| column.push(time));
            }
            if rows.len() >= most {
                self.emit(&batch, std::mem::take(&mut rows), std::mem::take(&mut columns), context)?;
                context.flush().await;
            }
        }
        self.emit(&batch, rows, columns, context)
    }
}

/// Sets this column to the present time.
pub struct ProcessingTime(pub usize);

#[async_trait(?Send)]
impl Operator for ProcessingTime {
    fn inputs(&self) -> Vec<Distribution> {
        vec![Distribution::Local]
    }

    fn delivery(&self) -> Delivery {
        Delivery::ByEventTime
    }

    fn watermark_source(&self) -> WatermarkSource {
        WatermarkSource::Clock
    }

    async fn process(&mut self, _: usize, batch: Batch, context: &mut Context) -> Result<(), Failure> {
        // A clock that is set back must not make rows late.
        let floor = Some(context.watermark).filter(|watermark| *watermark < i64::MAX).unwrap_or_default();
        let (schema, mut columns, rows) = batch.columns().clone().into_parts();
        let times = present(rows).unary::<_, TimestampMicrosecondType>(|now| now.max(floor));
        columns[self.0] = Arc::new(times.with_data_type(schema.field(self.0).data_type().clone()));
        context.emit(batch.with_columns(schema, columns).map_err(crashed)?);
        Ok(())
    }
}

/// Passes on the start of the first open window as its watermark.
pub struct TimeFromStart(pub Windows);

#[async_trait(?Send)]
impl Operator for TimeFromStart {
    fn inputs(&self) -> Vec<Distribution> {
        vec![Distribution::Local]
    }

    fn delivery(&self) -> Delivery {
        Delivery::OnArrival
    }

    fn output_watermark(&self) -> WatermarkMap {
        let windows = self.0;
        Rc::new(move |watermark| windows.first_open(watermark))
    }

    async fn process(&mut self, _: usize, batch: Batch, context: &mut Context) -> Result<(), Failure> {
        context.emit(batch);
        Ok(())
    }
}
