//! Finds the time that an operation goes by.

use datafusion::{
    common::{Result, plan_err},
    logical_expr::Expr,
};

use super::{
    builder::{Builder, Relation},
    inspect::{is_now, unchanged},
};
use crate::{
    expr::describe::describe,
    plan::Op,
    stream::{Properties, Stream},
    usage::Reads,
    window::{MILLISECOND, Window},
};

/// How often the clock moves the watermark for what does not end at fixed times.
pub const CLOCK_PERIOD: i64 = 100 * MILLISECOND;

/// The column of `input` that `time` is, if that is an event time.
pub fn event_time(input: &Relation, time: &Expr) -> Option<usize> {
    unchanged(time, &input.columns).filter(|column| input.properties().event_times.contains(column))
}

pub fn is_processing_time(input: &Relation, time: &Expr) -> bool {
    let is_column = unchanged(time, &input.columns).is_some_and(|it| input.properties().processing_times.contains(&it));
    event_time(input, time).is_none() && (is_column || is_now(time, &input.columns))
}

/// `input` with a watermark for `time`, and the column that holds it. `None` if it is neither an event time nor the
/// processing time of rows that only append. The clock must move the watermark at multiples of `period`.
pub fn watermarked(
    builder: &mut Builder,
    input: &Relation,
    time: &Expr,
    period: i64,
) -> Result<Option<(Relation, usize)>> {
    if !is_processing_time(input, time) || !input.properties().appends() {
        return Ok(event_time(input, time).map(|column| (input.clone(), column)));
    }
    let (Relation { stream, columns }, column) = match unchanged(time, &input.columns) {
        Some(column) => (input.clone(), column),
        None => (builder.append(input, "time", time.clone())?.0, input.width()),
    };
    let clock = builder.graph.plan.clock_period.get_or_insert(0);
    *clock = Window { slide: period, size: period }.common_period(*clock);
    let node =
        builder.push(Op::ProcessingTime(stream.node, column), Reads::default().handing_on(columns.fields().len()));
    let properties = Properties { event_times: vec![column], windows: Vec::new(), ..stream.properties };
    Ok(Some((Relation { stream: Stream { node, properties, ..stream }, columns }, column)))
}

/// The error for a window over `time`, which has no watermark.
pub fn no_watermark<T>(input: &Relation, time: &Expr) -> Result<T> {
    let given = describe(time);
    match input.properties().event_times.first() {
        _ if is_processing_time(input, time) => {
            plan_err!("a window in processing time cannot take rows that change; use the event time")
        }
        Some(&column) => {
            plan_err!(
                "a window must be over the event time, which is `{}`, not `{given}`",
                input.stream.column_name(column)
            )
        }
        None if unchanged(time, &input.columns).is_none() => plan_err!(
            "a window must be over the event time; add `seen AS {given}` to the source's schema, set `eventTime: \
             {{column: seen}}`, and write `seen` here"
        ),
        None => plan_err!(
            "a window needs to know how time advances; set `eventTime: {{column: {given}}}` on the source, and pass that \
             column on unchanged"
        ),
    }
}

/// Has the sources of `input` keep each key's records in the order in which they were written.
pub fn require_order(builder: &mut Builder, input: &Relation) {
    for source in builder.graph.sources(input.stream.node) {
        builder.graph.plan.sources[source].needs_order = true;
    }
}
