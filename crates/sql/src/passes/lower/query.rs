//! Walks the logical plan of a SQL step, and has each relational operator lowered.

use std::sync::Arc;

use datafusion::{
    arrow::datatypes::{DataType, Field, Schema},
    common::{DFSchema, NullEquality, NullHandling, Result, internal_err, plan_datafusion_err, plan_err},
    logical_expr::{
        self, ColumnUnnestList, Distinct, Expr, LogicalPlan,
        utils::{conjunction, split_conjunction_owned},
    },
};
use streamjob_api::Duration;

use super::{
    aggregate,
    bound::{Bound, is_rank, rank_column, table_name},
    builder::{Builder, Relation},
    condition::conjuncts,
    constant,
    inspect::all_columns,
    join::{self, JoinSpec},
    lookup::lookup,
    over, pushdown, rank, rows,
    set_operation::set_operation,
    temporal,
    time::{event_time, is_processing_time},
    windows,
};
use crate::{
    error::{refuse, unsupported_type},
    passes::{check_plan::check_size, hints::Hints, names::GENERATED, unnest::FIRST_ARRAY},
    plan::Unnest,
    schema,
    stream::Stream,
    types,
    usage::{Path, Reads, Usage},
};

/// Adds the nodes of `logical` to the graph, and returns the step's result.
pub fn query(builder: Builder, hints: Hints, logical: &LogicalPlan) -> Result<Stream> {
    let mut lowering = Lowering { builder, hints };
    let result = lowering.lower(logical, None)?;
    let result = lowering.cast_to_output_types(&result)?;
    schema::check_names(&result.stream.schema).map_err(|problem| plan_datafusion_err!("{problem}"))?;
    lowering.hints.finish().map(|()| result.stream)
}

/// The table that `plan` is, under any aliases.
fn scanned(plan: &LogicalPlan) -> Option<String> {
    match plan {
        LogicalPlan::SubqueryAlias(alias) => scanned(&alias.input),
        LogicalPlan::TableScan(scan) => Some(table_name(scan)),
        _ => None,
    }
}

struct Lowering<'a> {
    builder: Builder<'a>,
    hints: Hints,
}

impl Lowering<'_> {
    /// With a `bound`, for whose column [`is_rank`] holds, it gives only the rows within that.
    fn lower(&mut self, plan: &LogicalPlan, bound: Option<Bound>) -> Result<Relation> {
        check_size(self.builder.graph.plan.nodes.len())?;
        let columns = plan.schema().clone();
        match plan {
            LogicalPlan::TableScan(scan) => Ok(Relation { stream: self.table(&table_name(scan), bound)?, columns }),
            LogicalPlan::SubqueryAlias(alias) => Ok(Relation { columns, ..self.lower(&alias.input, bound)? }),
            LogicalPlan::Filter(_) | LogicalPlan::Join(_) => self.filtered(plan, Vec::new(), bound),
            LogicalPlan::Projection(projection) => self.project(projection, bound),
            LogicalPlan::Union(union) => {
                let inputs = union.inputs.iter().map(|input| self.lower(input, None)).collect::<Result<Vec<_>>>()?;
                rows::union(&mut self.builder, &inputs, columns)
            }
            LogicalPlan::Aggregate(plan) => {
                let (input, ttl) = (self.lower(&plan.input, None)?, self.ttl(&plan.input));
                aggregate::aggregate(&mut self.builder, &input, (&plan.group_expr, &plan.aggr_expr), columns, ttl)
            }
            LogicalPlan::Distinct(Distinct::All(input)) => {
                let input = self.lower(input, None)?;
                aggregate::distinct(&mut self.builder, &input)
            }
            LogicalPlan::Window(window) => {
                let (input, builder) = (self.lower(&window.input, None)?, &mut self.builder);
                match bound {
                    Some(bound) => {
                        rank::top(builder, &input, over::call_of(&window.window_expr[0])?, bound.highest, columns)
                    }
                    None => over::over(builder, &input, &window.window_expr, columns),
                }
            }
            LogicalPlan::Sort(sort) => self.sort(sort),
            LogicalPlan::Unnest(unnest) => self.unnest(unnest),
            LogicalPlan::Values(values) => constant::values(&mut self.builder, &values.values, columns, None),
            LogicalPlan::EmptyRelation(empty) => {
                constant::values(&mut self.builder, &vec![Vec::new(); empty.produce_one_row.into()], columns, None)
            }
            other => internal_err!("{} was not refused", other.display()),
        }
    }

    fn table(&mut self, name: &str, bound: Option<Bound>) -> Result<Stream> {
        if self.builder.graph.lookups.contains_key(name) {
            return plan_err!(
                "`{name}` is a lookup table; write `JOIN {name} FOR SYSTEM_TIME AS OF PROCTIME() ON ...`"
            );
        }
        let Some(view) = self.builder.graph.views.get(name).cloned() else {
            return Ok(self.builder.catalog.table(name)?.stream.clone());
        };
        let rows = self.lower(&view, bound)?;
        Ok(self.cast_to_output_types(&rows)?.stream)
    }

    /// The time to live of the state for the rows of `plan`.
    fn ttl(&mut self, plan: &LogicalPlan) -> Option<Duration> {
        let (mut names, mut plan) = (Vec::new(), plan);
        while let LogicalPlan::Filter(filter) = plan {
            plan = &filter.input;
        }
        if let LogicalPlan::SubqueryAlias(alias) = plan {
            names.push(alias.alias.table().to_owned());
        }
        names.into_iter().chain(scanned(plan)).find_map(|name| self.hints.ttl(&name)).unwrap_or(self.builder.ttl)
    }

    /// The rows of `plan` that meet all `predicates`.
    fn filtered(
        &mut self,
        plan: &LogicalPlan,
        mut predicates: Vec<Expr>,
        mut bound: Option<Bound>,
    ) -> Result<Relation> {
        let mut result = match plan {
            LogicalPlan::Filter(filter) => {
                predicates.insert(0, filter.predicate.clone());
                return self.filtered(&filter.input, predicates, bound);
            }
            LogicalPlan::Join(join) if join.null_equality == NullEquality::NullEqualsNull => {
                self.set_operation(join)?
            }
            LogicalPlan::Join(join) if let Some(reordered) = pushdown::reordered(plan, &predicates)? => {
                let result = self.filtered(&reordered, predicates, None)?;
                return rows::select(&mut self.builder, result, &join.schema);
            }
            LogicalPlan::Join(join) => {
                let result;
                (result, predicates) = self.join(join, predicates)?;
                result
            }
            _ => {
                let mut conditions: Vec<_> = predicates.iter().cloned().flat_map(split_conjunction_owned).collect();
                let mut rest = Vec::new();
                for condition in conditions.drain(..) {
                    let found = Bound::of(&condition, plan.schema(), self.builder.catalog).ok().flatten();
                    let found = found.filter(|it| is_rank(plan, it.column, self.builder.graph));
                    bound = bound.into_iter().chain(found).min_by_key(|bound| bound.highest);
                    rest.extend((!found.is_some_and(|found| found.is_all)).then_some(condition));
                }
                if bound.is_some() {
                    predicates = Vec::from_iter(conjunction(rest));
                }
                self.lower(plan, bound)?
            }
        };
        for predicate in &predicates {
            result = rows::filter(&mut self.builder, &result, predicate)?;
        }
        Ok(result)
    }

    /// Also returns those of `predicates` that are still to be applied.
    fn join(&mut self, join: &logical_expr::Join, predicates: Vec<Expr>) -> Result<(Relation, Vec<Expr>)> {
        let table = scanned(&join.right).filter(|name| self.builder.graph.lookups.contains_key(name));
        let pushdown::Placed { kind, inputs, before, within, after, as_of, columns } =
            pushdown::place(join, predicates, table.is_some())?;
        let [on_left, on_right] = before.map(|predicates| Vec::from_iter(conjunction(predicates)));
        let spec = JoinSpec { kind, conditions: within, ttls: inputs.map(|input| self.ttl(input)), columns };
        let left = self.filtered(inputs[0], on_left, None)?;
        let joined = match (as_of, table) {
            (Some(time), Some(name)) => lookup(&mut self.builder, &left, &name, inputs[1].schema(), &spec, &time)?,
            (as_of, _) => {
                let (right, builder) = (self.filtered(inputs[1], on_right, None)?, &mut self.builder);
                match as_of {
                    Some(time) => temporal::as_of(builder, [&left, &right], &spec, &time)?,
                    None => join::join(builder, [&left, &right], &spec, false)?,
                }
            }
        };
        Ok((rows::select(&mut self.builder, joined, &join.schema)?, Vec::from_iter(conjunction(after))))
    }

    /// DataFusion plans INTERSECT and EXCEPT as joins in which nulls are equal. Without ALL, the left side is DISTINCT.
    fn set_operation(&mut self, join: &logical_expr::Join) -> Result<Relation> {
        let (left, is_all) = match &*join.left {
            LogicalPlan::Distinct(Distinct::All(rows)) => (&**rows, false),
            other => (other, true),
        };
        let (left, right) = (self.lower(left, None)?, self.lower(&join.right, None)?);
        let spec = JoinSpec {
            kind: pushdown::place(join, Vec::new(), false)?.kind,
            conditions: join.filter.clone().into_iter().flat_map(conjuncts).collect(),
            ttls: [self.builder.ttl; 2],
            columns: join.schema.clone(),
        };
        set_operation(&mut self.builder, [&left, &right], &spec, is_all)
    }

    fn project(&mut self, projection: &logical_expr::Projection, bound: Option<Bound>) -> Result<Relation> {
        let (from, columns) = (projection.input.schema(), projection.schema.clone());
        let bound = bound.and_then(|it| Some(Bound { column: rank_column(&projection.expr[it.column], from)?, ..it }));
        let (input, builder) = (self.lower(&projection.input, bound)?, &mut self.builder);
        if let Some(call) = windows::call_in(&projection.expr).ok().flatten().filter(|call| !call.is_short) {
            let (windowed, exprs) = windows::assign(builder, &input, call, &projection.expr, &[])?;
            return rows::project(builder, &windowed, &exprs, columns);
        }
        let result = rows::project(builder, &input, &projection.expr, columns)?;
        // A flat column is decoded, and so checked, once any SELECT names it.
        let is_generated = |columns: &DFSchema| {
            columns.fields().iter().any(|field| field.name() == FIRST_ARRAY || field.name().starts_with(GENERATED))
        };
        if !is_generated(from) && !is_generated(&projection.schema) {
            let reads = &mut builder.graph.reads[result.stream.node];
            let is_flat = |path: &&Path| from.fields().get(path.column).is_some_and(|it| !it.data_type().is_nested());
            reads
                .always
                .extend(reads.handed_on.iter().flatten().filter(is_flat).map(|path| (path.clone(), Usage::Checked)));
        }
        Ok(result)
    }

    /// An ORDER BY without LIMIT, at the end of a step.
    fn sort(&mut self, sort: &logical_expr::Sort) -> Result<Relation> {
        let input = self.lower(&sort.input, None)?;
        let first = &sort.expr[0];
        let is_time = event_time(&input, &first.expr).is_some() || is_processing_time(&input, &first.expr);
        if !is_time || !first.asc || !input.properties().appends() {
            return refuse(
                "ORDER BY without LIMIT",
                "only appended rows can be sorted, and only by their ascending event time",
            );
        }
        let sorted = over::in_order(&mut self.builder, &input, &[], &sort.expr, &[])?;
        rows::select(&mut self.builder, sorted, &input.columns)
    }

    fn unnest(&mut self, unnest: &logical_expr::Unnest) -> Result<Relation> {
        let input = self.lower(&unnest.input, None)?;
        if !unnest.struct_type_columns.is_empty() {
            return refuse("unnest() of a ROW", "select its fields, or write CROSS JOIN UNNEST(...)");
        }
        let is_plain = |(column, list): &(usize, ColumnUnnestList)| {
            list.depth == 1 && matches!(input.columns.field(*column).data_type(), DataType::List(_))
        };
        if !unnest.list_type_columns.iter().all(is_plain) || unnest.schema.fields().len() != input.width() {
            return refuse("unnest(unnest(...))", "write a CROSS JOIN UNNEST(...) for each level");
        }
        let plan = Unnest {
            arrays: unnest.list_type_columns.iter().map(|(column, _)| *column).collect(),
            keeps_null: unnest.options.null_handling != NullHandling::Drop,
            keeps_empty: unnest.options.null_handling == NullHandling::PreserveAndExpandEmpty,
            is_read: vec![true; input.width()],
            schema: streamjob_batch::nullable(unnest.schema.as_arrow()),
        };
        rows::unnest(&mut self.builder, &input, plan, unnest.schema.clone())
    }

    /// Ends a step with a projection to the types that later steps and sinks support.
    fn cast_to_output_types(&mut self, result: &Relation) -> Result<Relation> {
        let fields = result.columns.fields().iter().map(|field| {
            let data_type = types::output_type(field.data_type());
            Ok(Field::new(
                field.name(),
                data_type.ok_or_else(|| unsupported_type(field.name(), field.data_type()))?,
                true,
            ))
        });
        let schema = Arc::new(Schema::new(fields.collect::<Result<Vec<_>>>()?));
        let qualifiers = result.columns.iter().map(|(table, _)| table.cloned()).collect();
        let columns = Arc::new(DFSchema::from_field_specific_qualified_schema(qualifiers, &schema)?);
        let mut cast = self.builder.map_to(result, &all_columns(&result.columns), columns)?;
        let (own, reads) = (&result.stream, &mut self.builder.graph.reads[cast.stream.node]);
        *reads = Reads::default().handing_on(result.width());
        (cast.stream.properties, cast.stream.lineages) = (own.properties.clone(), own.lineages.clone());
        Ok(cast)
    }
}
