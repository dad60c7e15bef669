//! Lowers OVER: aggregates of the rows before each row, ranks without a bound, LAG and LEAD.

use datafusion::{
    arrow::datatypes::DataType,
    common::{DFSchemaRef, Result, ScalarValue, internal_err, plan_err},
    logical_expr::{
        Expr, ExprSchemable, SortExpr, WindowFrame, WindowFrameBound, WindowFrameUnits,
        expr::{AggregateFunctionParams, NullTreatment, WindowFunction},
        lit,
    },
};

use super::{
    builder::{Builder, Relation, cast_to, stored_type, with_columns},
    calls,
    inspect::{all_columns, column_at, micros, number, reads_clock},
    keyed::{Layout, Operation, Outcome, Side},
    rows,
    time::{CLOCK_PERIOD, is_processing_time, require_order, watermarked},
};
use crate::{
    error::refuse,
    keyed::{Frame, KeyedKind, Over, OverCall, Ranking},
    stream::{ChangelogMode, Properties},
};

/// LAG and LEAD keep this many rows of a key at most.
const MAX_OFFSET: f64 = 1e6;

pub fn call_of(expr: &Expr) -> Result<&WindowFunction> {
    match expr {
        Expr::Alias(alias) => call_of(&alias.expr),
        Expr::WindowFunction(call) => Ok(call),
        other => internal_err!("{other} has no OVER"),
    }
}

pub fn ranking(call: &WindowFunction) -> Option<Ranking> {
    match call.fun.name() {
        "row_number" => Some(Ranking::RowNumber),
        "rank" => Some(Ranking::Rank),
        "dense_rank" => Some(Ranking::DenseRank),
        _ => None,
    }
}

/// A retraction would not find the row that it is about.
pub fn refuse_clock(call: &WindowFunction, input: &Relation) -> Result<()> {
    if input.properties().retracts() && !input.properties().is_paired && reads_clock(&Expr::from(call.clone())) {
        return refuse("now() within OVER, on rows that change,", "select it as a column in a subquery first");
    }
    Ok(())
}

/// `input`, and then the values of `exprs`, which give the last of `columns`.
pub fn over(builder: &mut Builder, input: &Relation, exprs: &[Expr], columns: DFSchemaRef) -> Result<Relation> {
    let calls = exprs.iter().map(call_of).collect::<Result<Vec<_>>>()?;
    let (mut result, mut picked) = (rows::retracting(builder, input)?, all_columns(&input.columns));
    let is_alike = |a: &&WindowFunction, b: &&WindowFunction| {
        (&a.params.partition_by, &a.params.order_by) == (&b.params.partition_by, &b.params.order_by)
    };
    for calls in calls.chunk_by(is_alike) {
        result = in_order(builder, &result, &calls[0].params.partition_by, &calls[0].params.order_by, calls)?;
        picked.extend_from_slice(&all_columns(&result.columns)[result.width() - calls.len()..]);
    }
    builder.map_to(&result, &picked, columns)
}

/// Adds a column for each of `calls`, which all have this `partition` and this `order`.
pub fn in_order(
    builder: &mut Builder,
    input: &Relation,
    partition: &[Expr],
    order: &[SortExpr],
    calls: &[&WindowFunction],
) -> Result<Relation> {
    calls.iter().try_for_each(|call| refuse_clock(call, input))?;
    let first = order.first().filter(|first| first.asc && input.properties().appends());
    let by_arrival = first.is_some_and(|first| is_processing_time(input, &first.expr));
    let timed = first.map(|first| watermarked(builder, input, &first.expr, CLOCK_PERIOD)).transpose()?.flatten();
    let (mut order, (input, time)) =
        (order.to_vec(), timed.map_or((input.clone(), None), |(it, time)| (it, Some(time))));
    if let Some(time) = time {
        order[0].expr = column_at(&input.columns, time);
    }
    if let Some(first) = order.first_mut()
        && calls.iter().any(|call| has_range(&call.params.window_frame))
        && is_other_integer(&first.expr.get_type(&input.columns)?)
    {
        first.expr = cast_to(&first.expr, &DataType::Int64, &input.columns)?;
    }
    if by_arrival {
        require_order(builder, &input);
    }
    let mut side = Side::new(&input, partition.to_vec(), builder.ttl);
    let keys = side.sort_keys(&order);
    let compiled = calls.iter().map(|call| compile(builder, &mut side, call, by_arrival));
    let (compiled, types): (Vec<_>, Vec<_>) = compiled.collect::<Result<_>>()?;
    let leads = compiled.iter().any(|call| matches!(call, OverCall::Shift { offset: 1.., .. }));
    // A row that waits for the next one would be lost.
    side.ttl = side.ttl.filter(|_| !leads);

    let own = input.properties();
    let properties = match time {
        Some(time) => Properties {
            event_times: Vec::from_iter((!leads).then_some(time)),
            processing_times: own.processing_times.clone(),
            ..Properties::new(ChangelogMode::AppendOnly, own.keys.clone())
        },
        None => Properties {
            keeps_keys: own.keeps_keys && !own.keys.is_empty(),
            ..Properties::new(ChangelogMode::Retracting, own.keys.clone())
        },
    };
    let defined: Vec<_> = calls.iter().map(|call| Expr::from(WindowFunction::clone(call))).collect();
    let names: Vec<_> = (0..calls.len()).map(|number| format!("over{}", input.width() + number)).collect();
    let (columns, _) = with_columns(&input.columns, names.iter().map(String::as_str).zip(types.clone()))?;
    let layout = Layout::new(builder, vec![side], types)?;
    let outcome = Outcome::extending(&input, &layout, &defined, columns, properties);
    let listed = compiled.iter().map(words).collect::<Vec<_>>().join(", ");
    let words = format!("over{}{} [{listed}]", if time.is_some() { " time" } else { "" }, calls::order_words(&keys));
    let kind = KeyedKind::Over(Over { order: keys, is_in_time: time.is_some(), calls: compiled });
    layout.finish(builder, Operation::new(kind, words, false), outcome)
}

/// The call, and the type of its values.
fn compile(
    builder: &mut Builder,
    side: &mut Side,
    call: &WindowFunction,
    by_arrival: bool,
) -> Result<(OverCall, DataType)> {
    let (name, params, columns) = (call.fun.name(), &call.params, side.rows.columns.clone());
    if let Some(ranking) = ranking(call) {
        return Ok((OverCall::Rank(ranking), DataType::Int64));
    }
    let result = Expr::from(call.clone()).get_type(&columns)?;
    if let ("lag" | "lead", [value, rest @ ..]) = (name, params.args.as_slice()) {
        if params.null_treatment == Some(NullTreatment::IgnoreNulls) {
            return refuse(&format!("{name}() with IGNORE NULLS"), "use last_value() with IGNORE NULLS");
        }
        let offset = rest.first().map_or(Ok(Some(1.0)), |offset| number(offset, builder.catalog))?;
        let Some(offset) = offset.filter(|offset| offset.abs() <= MAX_OFFSET) else {
            return plan_err!("the offset of {name}() must be a constant of at most {MAX_OFFSET}");
        };
        let data_type = stored_type(value, &columns)?;
        let default = cast_to(rest.get(1).unwrap_or(&lit(ScalarValue::Null)), &data_type, &columns)?;
        let offset = offset as i64 * if name == "lag" { -1 } else { 1 };
        let (argument, default) = (side.argument(value.clone()), side.argument(default));
        return Ok((OverCall::Shift { argument, default, offset }, data_type));
    }
    let (args, filter, null_treatment) = (params.args.clone(), params.filter.clone(), params.null_treatment);
    let aggregate =
        AggregateFunctionParams { args, distinct: params.distinct, filter, order_by: Vec::new(), null_treatment };
    let aggregate = calls::compile(builder, side, name, &aggregate, &result)?;
    let mut frame = frame(call, side.rows)?;
    // Rows that are read at once still come one after another.
    frame.is_range &= !by_arrival || frame.preceding.is_some();
    let data_type = aggregate.result_type.clone();
    Ok((OverCall::Aggregate(aggregate, frame), data_type))
}

/// Whether `frame` reaches back by a difference in the value that rows are sorted by.
fn has_range(frame: &WindowFrame) -> bool {
    frame.units == WindowFrameUnits::Range && !frame.start_bound.is_unbounded()
}

/// Whole numbers that a RANGE takes as BIGINT. A rank is unsigned, and a rank minus 1 is a DECIMAL.
fn is_other_integer(data_type: &DataType) -> bool {
    data_type.is_unsigned_integer() || matches!(data_type, DataType::Decimal128(_, 0))
}

fn frame(call: &WindowFunction, input: &Relation) -> Result<Frame> {
    let (frame, order) = (&call.params.window_frame, &call.params.order_by);
    let is_zero = |value: &ScalarValue| *value == ScalarValue::UInt64(Some(0));
    let is_whole = frame.start_bound.is_unbounded() && frame.end_bound.is_unbounded();
    match &frame.end_bound {
        _ if frame.units == WindowFrameUnits::Groups => return refuse("a frame of GROUPS", "write ROWS or RANGE"),
        _ if is_whole && order.is_empty() => return Ok(Frame { is_range: true, preceding: None }),
        WindowFrameBound::CurrentRow => {}
        WindowFrameBound::Preceding(value) | WindowFrameBound::Following(value) if is_zero(value) => {}
        _ => return refuse("a frame that does not end at the CURRENT ROW", "use lag() or lead(), or a window"),
    }
    let is_range = frame.units == WindowFrameUnits::Range;
    let preceding = match &frame.start_bound {
        WindowFrameBound::Preceding(value) if value.is_null() => None,
        WindowFrameBound::Preceding(value) => {
            let by = order.first().map(|first| first.expr.get_type(&input.columns)).transpose()?;
            let length = match (by, value.cast_to(&DataType::Int64)) {
                (Some(DataType::Timestamp(..)), _) if is_range => micros(value),
                (by, Ok(ScalarValue::Int64(count)))
                    if !is_range || by.as_ref().is_some_and(|by| by.is_signed_integer() || is_other_integer(by)) =>
                {
                    count
                }
                _ => None,
            };
            let Some(length) = length else {
                return refuse("this RANGE", "sort by a TIMESTAMP and reach back days or less, or sort by an integer");
            };
            Some(length)
        }
        _ => Some(0),
    };
    Ok(Frame { is_range, preceding })
}

/// All that the state of `call` depends on.
fn words(call: &OverCall) -> String {
    match call {
        OverCall::Rank(_) => "rank".into(),
        OverCall::Shift { argument, default, offset } => format!("${argument} at {offset} or ${default}"),
        OverCall::Aggregate(call, Frame { is_range, preceding }) => {
            let back = preceding.map_or("all".into(), |length| length.to_string());
            format!("{} over {} {back}", calls::words(call), if *is_range { "range" } else { "rows" })
        }
    }
}
