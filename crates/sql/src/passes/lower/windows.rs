//! Lowers the windows that a SELECT list or a GROUP BY calls for, as columns of its input.

use std::sync::Arc;

use datafusion::{
    arrow::datatypes::DataType,
    common::{
        Result, plan_err,
        tree_node::{Transformed, TreeNode, TreeNodeRecursion},
    },
    functions::expr_fn::to_local_time,
    logical_expr::{Expr, ExprSchemable, cast, lit},
};
use streamjob_api::Dialect;

use super::{
    builder::{Builder, Relation, cast_to, with_columns},
    inspect::{all_columns, column_at, unchanged},
    keyed::{Layout, Operation, Outcome, Side},
    rows::retracting,
    time::{CLOCK_PERIOD, no_watermark, watermarked},
    window_call::{Spec, WindowCall},
};
use crate::{
    functions::scalar::Function,
    keyed::KeyedKind,
    plan::{AssignWindows, Op},
    stream::{Properties, Stream},
    types,
    usage::Reads,
    window::{Closing, MILLISECOND, Windows},
};

const NAMES: [&str; 3] = ["window_start", "window_end", "window_time"];

/// The one window that `exprs` call for, if any.
pub fn call_in(exprs: &[Expr]) -> Result<Option<WindowCall<'_>>> {
    let mut calls = Vec::new();
    for expr in exprs {
        expr.apply(|expr| {
            calls.extend(WindowCall::of(expr));
            Ok(TreeNodeRecursion::Continue)
        })?;
    }
    if calls.iter().any(|call| (call.kind, call.arguments) != (calls[0].kind, calls[0].arguments)) {
        return plan_err!("a GROUP BY can have one window; write a step for each");
    }
    Ok(calls.first().copied())
}

/// `input` with the three columns of the windows of `call` at its end, and `exprs` reading those in place of calls.
/// `keys` are the other items of a GROUP BY, which each have their own sessions.
pub fn assign(
    builder: &mut Builder,
    input: &Relation,
    call: WindowCall,
    exprs: &[Expr],
    keys: &[Expr],
) -> Result<(Relation, Vec<Expr>)> {
    let input = retracting(builder, input)?;
    let windowed = match call.parse(&input.columns, builder.catalog)? {
        (time, Spec::Fixed(windows)) => fixed(builder, &input, time, windows)?,
        (time, Spec::Session { gap, partition, zone }) => {
            let sessions = sessions(builder, &input, time, gap, [partition, keys].concat())?;
            if zone.is_some() { in_local_time(builder, &sessions, &time.get_type(&input.columns)?)? } else { sessions }
        }
    };
    let exprs = exprs.iter().map(|expr| {
        let replaced = expr.clone().transform_down(|expr| {
            let Some(call) = WindowCall::of(&expr) else { return Ok(Transformed::no(expr)) };
            let column = column_at(&windowed.columns, windowed.width() - NAMES.len() + call.column);
            cast_to(&column, &expr.get_type(&input.columns)?, &windowed.columns).map(Transformed::yes)
        });
        Ok(replaced?.data)
    });
    let exprs = exprs.collect::<Result<_>>()?;
    Ok((windowed, exprs))
}

/// What stands for the three columns in lineages.
fn definitions(words: &str, of: &[Expr]) -> [Expr; 3] {
    let arguments = [&[lit(words)], of].concat();
    NAMES.map(|name| Function::new(name, types::timestamp(), |arrays| Ok(arrays[0].clone())).call(arguments.clone()))
}

fn fixed(builder: &mut Builder, input: &Relation, time: &Expr, windows: Windows) -> Result<Relation> {
    let Windows { window, offset, .. } = windows;
    if [window.slide, window.size, offset].iter().any(|length| length % MILLISECOND != 0) {
        return plan_err!("these windows take lengths and offsets in whole milliseconds");
    }
    // An old row may change, so its window stays open. Flink closes it, and drops such changes as late.
    let closes = input.properties().appends() || builder.catalog.dialect == Dialect::Flink;
    let is_time = |column: &usize| input.columns.field(*column).data_type() == &types::timestamp();
    let timed = match closes {
        true => watermarked(builder, input, time, windows.common_period(0))?,
        false => unchanged(time, &input.columns).filter(is_time).map(|column| (input.clone(), column)),
    };
    let Some((input, time_column)) = timed else { return no_watermark(input, time) };

    let (columns, _) = with_columns(&input.columns, NAMES.map(|name| (name, types::timestamp())))?;
    let (start, mut properties) = (input.width(), input.properties().clone());
    if window.slide != window.size {
        properties = Properties::new(properties.changelog, Vec::new()).with_times(&properties);
    }
    properties.event_times.extend(closes.then_some(start + 2));
    let closings = [Closing::FromStart(windows), Closing::FromEnd(windows), Closing::After(MILLISECOND - 1)];
    properties.windows = (start..).zip(closings).filter(|_| closes).collect();

    let zone = windows.zone.map(|zone| format!(" in {zone}")).unwrap_or_default();
    let kind = if windows.is_cumulative { "growing by" } else { "every" };
    let words = format!("{}us {kind} {}us from {offset}us{zone}", window.size, window.slide);
    let time = column_at(&input.columns, time_column);
    let defined = [all_columns(&input.columns), definitions(&words, std::slice::from_ref(&time)).into()].concat();
    let schema = streamjob_batch::nullable(columns.as_arrow());
    let op = Op::AssignWindows(input.stream.node, AssignWindows { windows, time_column, schema: schema.clone() });
    let stream = Stream {
        node: builder.push(op, Reads::of([&time], &input.columns).handing_on(start)),
        schema,
        properties,
        lineages: input.stream.lineages.iter().map(|lineage| lineage.project(&defined, &input.columns)).collect(),
    };
    Ok(Relation { stream, columns })
}

fn sessions(builder: &mut Builder, input: &Relation, time: &Expr, gap: i64, key: Vec<Expr>) -> Result<Relation> {
    let Some((input, column)) = watermarked(builder, input, time, CLOCK_PERIOD)? else {
        return no_watermark(input, time);
    };
    let (words, time) = (format!("sessions with a gap of {gap}us"), column_at(&input.columns, column));
    let defined = definitions(&words, &[vec![time.clone()], key.clone()].concat());
    let side = Side { arguments: vec![time], ..Side::new(&input, key, None) };
    let layout = Layout::new(builder, vec![side], vec![types::timestamp(); NAMES.len()])?;
    let (end, (columns, _)) =
        (input.width() + 1, with_columns(&input.columns, NAMES.map(|it| (it, types::timestamp())))?);
    let properties = Properties {
        event_times: vec![end + 1],
        windows: vec![(end, Closing::After(-MILLISECOND)), (end + 1, Closing::After(0))],
        ..Properties::new(Default::default(), Vec::new())
    };
    let outcome = Outcome::extending(&input, &layout, &defined, columns, properties);
    layout.finish(builder, Operation::new(KeyedKind::Session { gap }, words, false), outcome)
}

/// Shows the start and the end of sessions as the clocks of the zone of `time_type` do.
fn in_local_time(builder: &mut Builder, sessions: &Relation, time_type: &DataType) -> Result<Relation> {
    let (mut exprs, end) = (all_columns(&sessions.columns), sessions.width() - 2);
    for expr in &mut exprs[end - 1..=end] {
        *expr = to_local_time(vec![cast(expr.clone(), time_type.clone())]);
    }
    let mut local = builder.map_to(sessions, &exprs, Arc::clone(&sessions.columns))?;
    if let DataType::Timestamp(_, Some(zone)) = time_type {
        local.stream.properties.windows.push((end, Closing::FromLocalSessionEnd(zone.parse()?)));
    }
    Ok(local)
}
