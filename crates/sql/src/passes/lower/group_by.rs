//! Lowers the GROUP BY that each worker can fold its own rows for: count, sum, min, max and avg over rows that append.

use std::sync::Arc;

use datafusion::{
    arrow::datatypes::DataType,
    common::{DFSchemaRef, Result, internal_err, plan_err},
    logical_expr::{Expr, expr, lit, when},
};
use streamjob_api::Duration;

use super::builder::{Builder, Relation};
use crate::{
    catalog::Catalog,
    error::unsupported_type,
    expr::{check::check_scalar, compile::compile_as, describe::describe, read_time},
    plan::{Aggregate, AggregateFunction, GroupBy, GroupWindow, Key, Op, Replacements, StateSpec},
    state::{fingerprint, lineage},
    stream::{ChangelogMode, Properties, Stream},
    types,
    usage::Reads,
};

#[derive(Clone)]
pub struct Grouping {
    pub keys: Vec<Expr>,
    pub aggregates: Vec<Expr>,
    /// Those of the result: the keys, and then the aggregates.
    pub columns: DFSchemaRef,
    pub ttl: Option<Duration>,
}

impl Grouping {
    /// Whether [`lower`] can compute it.
    pub fn is_simple(&self, input: &Relation) -> bool {
        input.properties().appends() && self.aggregates.iter().all(|expr| simple_call(expr).is_some())
    }
}

fn simple_call(expr: &Expr) -> Option<(expr::AggregateFunction, AggregateFunction)> {
    let Expr::AggregateFunction(call) = expr.clone().unalias_nested().data else { return None };
    let kind = AggregateFunction::named(call.func.name())?;
    (!call.params.distinct && call.params.args.len() <= 1).then_some((call, kind))
}

/// With a `window`, each group is emitted once, and the expression of the window's column only defines it.
/// Without one, a group is emitted again whenever it changes.
pub fn lower(
    builder: &mut Builder,
    input: &Relation,
    grouping: &Grouping,
    window: Option<GroupWindow>,
) -> Result<Relation> {
    let (columns, catalog) = (&input.columns, builder.catalog);
    let exprs = || grouping.keys.iter().chain(&grouping.aggregates);
    let (mut keys, mut aggregates) = (Vec::new(), Vec::new());
    for (column, expr) in
        exprs().enumerate().filter(|(column, _)| window.as_ref().is_none_or(|it| it.column != *column))
    {
        if column >= grouping.keys.len() {
            aggregates.push(aggregate(expr, column, grouping.columns.field(column).data_type(), columns, catalog)?);
        } else if grouping.keys[..column].contains(expr) {
            return plan_err!("`{}` is in GROUP BY twice; remove one", describe(expr));
        } else {
            let (at_read_time, with_time) = read_time::substitute(expr.clone(), columns)?;
            check_scalar(&at_read_time, &with_time)?;
            let (value, data_type) = compile_as(types::state_type, expr, columns, catalog)?;
            keys.push(Key { name: describe(expr), value, data_type, column });
        }
    }
    aggregates.sort_by(|a, b| a.name.cmp(&b.name));
    keys.sort_by(|a, b| a.name.cmp(&b.name));

    let lineages: Vec<_> = input.stream.lineages.iter().map(|lineage| lineage.project(exprs(), columns)).collect();
    let aggregate_columns: Vec<_> = aggregates.iter().map(|aggregate| aggregate.column).collect();
    let key_columns: Vec<_> =
        window.iter().map(|window| window.column).chain(keys.iter().map(|key| key.column)).collect();
    let state = StateSpec {
        name: builder.next_state_name(),
        fingerprint: fingerprint::of_group_by(&input.stream.schema, &aggregates, window.as_ref(), &keys),
        definitions: lineage::definitions(&lineages, &aggregate_columns, &key_columns),
        ttl: grouping.ttl.filter(|_| window.is_none()),
        ..StateSpec::default()
    };
    let replacements = Replacements {
        keep: builder.step.keep_state.clone().unwrap_or_default(),
        reset: builder.step.reset_state.clone().unwrap_or_default(),
    };
    let schema = streamjob_batch::nullable(grouping.columns.as_arrow());
    let changelog = if window.is_some() { ChangelogMode::AppendOnly } else { ChangelogMode::Updating };
    let group_by =
        GroupBy { state, keys, window, aggregates, schema: schema.clone(), replacements, repeats_rows: false };
    let node = builder.push(Op::GroupBy(input.stream.node, Arc::new(group_by)), Reads::of(exprs(), columns));
    let properties = Properties::new(changelog, vec![(0..grouping.keys.len()).collect()]);
    Ok(Relation { stream: Stream { node, schema, properties, lineages }, columns: grouping.columns.clone() })
}

fn aggregate(
    expr: &Expr,
    column: usize,
    result: &DataType,
    columns: &DFSchemaRef,
    catalog: &Catalog,
) -> Result<Aggregate> {
    let Some((call, kind)) = simple_call(expr) else { return internal_err!("{expr} is not a simple aggregate") };
    let function = call.func.name();
    let (mut value, argument) = match call.params.args.as_slice() {
        [] => (lit(true), "*".to_owned()),
        [Expr::Literal(value, _)] if kind == AggregateFunction::Count && !value.is_null() => {
            (lit(true), "*".to_owned())
        }
        [value, ..] => (value.clone(), describe(value)),
    };
    let mut name = format!("{function}({argument})");
    if let Some(filter) = call.params.filter {
        name = format!("{name} where {}", describe(&filter));
        value = when(*filter, value).end()?;
    }
    let (value, input_type) = compile_as(types::state_type, &value, columns, catalog)?;
    let result_type = types::state_type(result).ok_or_else(|| unsupported_type(&name, result))?;
    Ok(Aggregate { name, function: kind, value, input_type, result_type, column })
}
