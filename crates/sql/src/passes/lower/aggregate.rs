//! Lowers GROUP BY and DISTINCT, and chooses the operation that computes them.

use datafusion::{
    arrow::datatypes::DataType,
    common::{DFSchemaRef, Result, internal_err},
    logical_expr::{Expr, expr::AggregateFunction},
};
use streamjob_api::{Dialect, Duration};

use super::{
    builder::{Builder, Relation, projected, with_columns},
    calls, constant,
    group_by::{self, Grouping},
    inspect::{all_columns, column_at, plain, unchanged},
    keyed::{Layout, Operation, Outcome, Side, closing_time, window_in},
    rows,
    time::event_time,
    window_call::{Spec, WindowCall},
    windows,
};
use crate::{
    keyed::KeyedKind,
    plan::{GroupWindow, Op},
    stream::{ChangelogMode, Properties},
    types,
    usage::Reads,
    window::{Closing, Window},
};

/// `columns` are those of the result: the keys, and then the aggregates.
pub fn aggregate(
    builder: &mut Builder,
    input: &Relation,
    (keys, aggregates): (&[Expr], &[Expr]),
    columns: DFSchemaRef,
    ttl: Option<Duration>,
) -> Result<Relation> {
    let input = rows::retracting(builder, input)?;
    let (input, mut keys) = rows::with_steady_clock(builder, &input, &[keys, aggregates].concat())?;
    let aggregates = keys.split_off(keys.len() - aggregates.len());
    let grouping = Grouping { keys, aggregates, columns, ttl };
    let Some(call) = windows::call_in(&grouping.keys)? else { return without_call(builder, input, grouping) };

    let is_call = |key: &Expr| WindowCall::of(plain(key, &input.columns)).is_some();
    let start = grouping.keys.iter().position(is_call).filter(|_| call.is_short);
    let (time, spec) = call.parse(&input.columns, builder.catalog)?;
    let fixed = if let Spec::Fixed(windows) = spec { start.map(|start| (start, windows)) } else { None };
    let mut result = match (fixed, event_time(&input, time)) {
        // This folds a row once however many windows it is in, and its state is that of every release.
        (Some((column, windows)), Some(time_column))
            if windows.offset == 0 && windows.zone.is_none() && grouping.is_simple(&input) =>
        {
            let window = GroupWindow { window: windows.window, time_column, column };
            group_by::lower(builder, &input, &grouping, Some(window))?
        }
        _ => {
            let others: Vec<_> = grouping.keys.iter().filter(|key| !is_call(key)).cloned().collect();
            let (windowed, keys) = windows::assign(builder, &input, call, &grouping.keys, &others)?;
            let end = window_in(&[column_at(&windowed.columns, windowed.width() - 2)], &windowed);
            let mut result = grouped(builder, &windowed, &Grouping { keys, ..grouping.clone() }, end)?;
            let Some((_, windows)) = fixed.filter(|_| end.is_some()) else { return Ok(result) };
            let reads = Reads::default().handing_on(result.width());
            result.stream.node = builder.push(Op::TimeFromStart(result.stream.node, windows), reads);
            result
        }
    };
    let (properties, start) = (&mut result.stream.properties, Vec::from_iter(start));
    (properties.windows, properties.event_times) = (start.iter().map(|it| (*it, Closing::AtStart)).collect(), start);
    Ok(result)
}

fn without_call(builder: &mut Builder, mut input: Relation, mut grouping: Grouping) -> Result<Relation> {
    if grouping.keys.is_empty() && builder.catalog.dialect == Dialect::Flink {
        let is_real;
        (input, is_real) = constant::with_last_row(builder, &input)?;
        for aggregate in &mut grouping.aggregates {
            let mut call = call_of(aggregate)?;
            let filter = call.params.filter.take().map_or(is_real.clone(), |own| is_real.clone().and(*own));
            call.params.filter = Some(Box::new(filter));
            *aggregate = Expr::AggregateFunction(call);
        }
    }
    // Such a GROUP BY of what `tumble` or `hop` gave has always updated, and running jobs have its state.
    let window = window_in(&grouping.keys, &input)
        .filter(|by| !(matches!(by.1, Closing::AtStart) && grouping.is_simple(&input)));
    grouped(builder, &input, &grouping, window)
}

fn call_of(expr: &Expr) -> Result<AggregateFunction> {
    match expr.clone().unalias_nested().data {
        Expr::AggregateFunction(call) => Ok(call),
        other => internal_err!("{other} is not an aggregate"),
    }
}

/// With a `window`, each group goes out once, when that closes.
fn grouped(
    builder: &mut Builder,
    input: &Relation,
    grouping: &Grouping,
    window: Option<(usize, Closing)>,
) -> Result<Relation> {
    let Grouping { keys, aggregates, columns, ttl } = grouping;
    let key = vec![Vec::from_iter(0..keys.len())];
    let properties = match window {
        Some(by) => Properties { keys: key, ..projected(&input.properties().once_closed(by), keys, &input.columns) },
        None if input.properties().appends() => Properties::new(ChangelogMode::Updating, key),
        None => {
            let groups: Vec<_> = keys.iter().map(|key| unchanged(key, &input.columns)).collect();
            Properties {
                keeps_keys: input.properties().keeps_groups(&groups),
                ..Properties::new(ChangelogMode::Retracting, key)
            }
        }
    };
    if grouping.is_simple(input) {
        let Some((column, closing)) = window else { return group_by::lower(builder, input, grouping, None) };
        // Groups with one closing time are those of a window of one microsecond over that time.
        let (timed, time) =
            builder.append(input, "closing", closing_time(column_at(&input.columns, column), vec![closing]))?;
        let (with_time, _) = with_columns(columns, [("closing", types::timestamp())])?;
        let window =
            GroupWindow { window: Window::INSTANT, time_column: input.width(), column: columns.fields().len() };
        let grouping =
            Grouping { aggregates: [aggregates.clone(), vec![time]].concat(), columns: with_time, ..grouping.clone() };
        let mut result = group_by::lower(builder, &timed, &grouping, Some(window))?;
        result.stream.properties = properties;
        return builder.map(&result, &all_columns(columns), columns.clone());
    }
    let mut side = Side { hands_on: false, ..Side::new(input, keys.clone(), *ttl) };
    window.into_iter().for_each(|by| side.close_by(by));
    let calls = aggregates.iter().zip(&columns.fields()[keys.len()..]).map(|(expr, field)| {
        let call = call_of(expr)?;
        calls::compile(builder, &mut side, call.func.name(), &call.params, field.data_type())
    });
    let calls = calls.collect::<Result<Vec<_>>>()?;
    let layout = Layout::new(builder, vec![side], calls.iter().map(|call| call.result_type.clone()).collect())?;
    let defined = || keys.iter().chain(aggregates);
    let outcome = Outcome {
        exprs: [&layout.key()[..keys.len()], &layout.results()].concat(),
        columns: columns.clone(),
        properties,
        lineages: input.stream.lineages.iter().map(|lineage| lineage.project(defined(), &input.columns)).collect(),
    };
    let words = format!("aggregates [{}]", calls.iter().map(calls::words).collect::<Vec<_>>().join(", "));
    layout.finish(builder, Operation::new(KeyedKind::Aggregate(calls), words, window.is_some()), outcome)
}

pub fn distinct(builder: &mut Builder, input: &Relation) -> Result<Relation> {
    let (input, ttl) = (rows::retracting(builder, input)?, builder.ttl);
    let key = all_columns(&input.columns);
    let window = window_in(&key, &input);
    if !input.properties().appends() || window.is_some() {
        return grouped(
            builder,
            &input,
            &Grouping { keys: key, aggregates: Vec::new(), columns: input.columns.clone(), ttl },
            window,
        );
    }
    let layout = Layout::new(builder, vec![Side::new(&input, key, ttl)], vec![DataType::Int64])?;
    let properties = Properties::new(ChangelogMode::AppendOnly, vec![input.stream.all_columns()]);
    let outcome = Outcome {
        exprs: layout.rows(0),
        columns: input.columns.clone(),
        properties: properties.with_times(input.properties()),
        lineages: input.stream.lineages.clone(),
    };
    layout.finish(builder, Operation::new(KeyedKind::FirstRows(1), "distinct", false), outcome)
}
