//! Lowers the logical plan of a SQL step, with one method for each relational operator.

use std::sync::Arc;

use datafusion::{
    arrow::datatypes::{Field, Schema},
    common::{Column, DFSchema, DFSchemaRef, Result, internal_err, plan_datafusion_err},
    logical_expr::{self, Expr, LogicalPlan},
};
use streamjob_api::Step;

use super::group_by;
use crate::{
    catalog::Catalog,
    expr::compile::{compile, compile_as},
    graph::Graph,
    plan::{Map, NodeId, Op},
    schema,
    stream::{ChangelogMode, EventTime, Properties, Stream},
    types,
};

/// Adds the nodes of `logical` to `graph`, and returns the step's result.
pub fn query(graph: &mut Graph, catalog: &Catalog, step: &Step, logical: &LogicalPlan) -> Result<Stream> {
    let mut lowering = Lowering { graph, catalog, step, states: 0 };
    let result = lowering.lower(logical)?;
    lowering.cast_to_output_types(result, logical.schema())
}

struct Lowering<'a> {
    graph: &'a mut Graph,
    catalog: &'a Catalog,
    step: &'a Step,
    /// How many nodes with state the step has so far.
    states: usize,
}

impl Lowering<'_> {
    fn lower(&mut self, logical: &LogicalPlan) -> Result<Stream> {
        match logical {
            LogicalPlan::TableScan(scan) => Ok(self.catalog.table(&scan.table_name.to_string())?.stream.clone()),
            LogicalPlan::SubqueryAlias(alias) => self.lower(&alias.input),
            LogicalPlan::Filter(filter) => self.filter(filter),
            LogicalPlan::Projection(projection) => self.project(projection),
            LogicalPlan::Union(union) => self.union(union),
            LogicalPlan::Aggregate(aggregate) => self.group_by(aggregate),
            other => internal_err!("{} was not refused", other.display()),
        }
    }

    fn filter(&mut self, filter: &logical_expr::Filter) -> Result<Stream> {
        let input = self.lower(&filter.input)?;
        let is_having = matches!(*filter.input, LogicalPlan::Aggregate(_));
        require_append_only(&input, if is_having { "HAVING" } else { "WHERE" })?;
        let columns = filter.input.schema();
        let op = Op::Map(input.node, Map::Filter(compile(&filter.predicate, columns, self.catalog)?));
        Ok(Stream { node: self.push(op, columns_read([&filter.predicate], columns)), ..input })
    }

    fn project(&mut self, projection: &logical_expr::Projection) -> Result<Stream> {
        let input = self.lower(&projection.input)?;
        let columns = projection.input.schema();
        let exprs = projection.expr.iter().map(|expr| compile(expr, columns, self.catalog)).collect::<Result<_>>()?;
        let schema = streamjob_batch::nullable(projection.schema.as_arrow());
        let op = Op::Map(input.node, Map::Project(exprs, schema.clone()));
        Ok(Stream {
            node: self.push(op, columns_read(&projection.expr, columns)),
            schema,
            properties: projection_properties(projection, &input)?,
            lineages: input.lineages.iter().map(|lineage| lineage.project(&projection.expr, columns)).collect(),
        })
    }

    fn union(&mut self, union: &logical_expr::Union) -> Result<Stream> {
        let inputs = union.inputs.iter().map(|input| self.lower(input)).collect::<Result<Vec<_>>>()?;
        inputs.iter().try_for_each(|input| require_append_only(input, "UNION ALL"))?;
        let op = Op::Union(inputs.iter().map(|input| input.node).collect());
        Ok(Stream {
            node: self.push(op, (0..union.schema.fields().len()).collect()),
            schema: streamjob_batch::nullable(union.schema.as_arrow()),
            properties: Properties::append_only(common_event_time(&inputs)),
            lineages: inputs.into_iter().flat_map(|input| input.lineages).collect(),
        })
    }

    fn group_by(&mut self, aggregate: &logical_expr::Aggregate) -> Result<Stream> {
        let input = self.lower(&aggregate.input)?;
        require_append_only(&input, "another GROUP BY or aggregate")?;
        let (columns, exprs) = (aggregate.input.schema(), aggregate.group_expr.iter().chain(&aggregate.aggr_expr));
        let lineages: Vec<_> = input.lineages.iter().map(|lineage| lineage.project(exprs.clone(), columns)).collect();
        let name = self.next_state_name();
        let group_by = group_by::compile(aggregate, &input, &lineages, name, self.step, self.catalog)?;
        let (schema, properties) = (group_by.schema.clone(), group_by::properties(&group_by, &input));
        Ok(Stream {
            node: self.push(Op::GroupBy(input.node, Arc::new(group_by)), columns_read(exprs, columns)),
            schema,
            properties,
            lineages,
        })
    }

    /// Ends the step with a projection to the types that later steps and sinks support.
    fn cast_to_output_types(&mut self, result: Stream, columns: &DFSchemaRef) -> Result<Stream> {
        let (mut exprs, mut fields) = (Vec::new(), Vec::new());
        for (table, column) in columns.iter() {
            let (expr, data_type) =
                compile_as(types::output_type, &Expr::Column(Column::from((table, column))), columns, self.catalog)?;
            exprs.push(expr);
            fields.push(Field::new(column.name(), data_type, true));
        }
        let schema = Arc::new(Schema::new(fields));
        schema::check_names(&schema).map_err(|problem| plan_datafusion_err!("{problem}"))?;
        let op = Op::Map(result.node, Map::Project(exprs, schema.clone()));
        Ok(Stream { node: self.push(op, result.all_columns()), schema, ..result })
    }

    fn push(&mut self, op: Op, columns_read: Vec<usize>) -> NodeId {
        self.graph.push(&self.step.name, op, columns_read)
    }

    /// Checkpoints find a node's state by this name.
    fn next_state_name(&mut self) -> String {
        self.states += 1;
        let step = self.step.name.to_ascii_lowercase();
        if self.states == 1 { step } else { format!("{step}#{}", self.states) }
    }
}

fn require_append_only(input: &Stream, operation: &str) -> Result<()> {
    input.properties.require_append_only(operation).map_err(|problem| plan_datafusion_err!("{problem}"))
}

/// The indices of those `columns` that `exprs` refer to.
fn columns_read<'a>(exprs: impl IntoIterator<Item = &'a Expr>, columns: &DFSchema) -> Vec<usize> {
    exprs.into_iter().flat_map(Expr::column_refs).filter_map(|column| columns.maybe_index_of_column(column)).collect()
}

/// A projection must select an updating stream's key unchanged. It has an event time if it selects that unchanged.
fn projection_properties(projection: &logical_expr::Projection, input: &Stream) -> Result<Properties> {
    let input_index =
        |expr: &Expr| projection.input.schema().maybe_index_of_column(expr.clone().unalias_nested().data.try_as_col()?);
    let output_index = |column: usize| projection.expr.iter().position(|expr| input_index(expr) == Some(column));
    let key_column = |&column: &usize| {
        output_index(column).ok_or_else(|| {
            plan_datafusion_err!(
                "the key `{}` of a GROUP BY without a window must be selected unchanged, since it says which \
                 earlier row a new one replaces",
                input.column_name(column)
            )
        })
    };
    let changelog = match &input.properties.changelog {
        ChangelogMode::AppendOnly => ChangelogMode::AppendOnly,
        ChangelogMode::Updating { key } => {
            ChangelogMode::Updating { key: key.iter().map(key_column).collect::<Result<_>>()? }
        }
    };
    let event_time = input.properties.event_time.clone();
    let event_time = event_time.and_then(|time| Some(EventTime { column: output_index(time.column)?, ..time }));
    Ok(Properties { changelog, event_time })
}

/// A UNION ALL has an event time if all its inputs have theirs in the same column, and after the same windows.
fn common_event_time(inputs: &[Stream]) -> Option<EventTime> {
    let (first, others) = inputs.split_first()?;
    let common = first.properties.event_time.clone();
    common.filter(|common| others.iter().all(|input| input.properties.event_time.as_ref() == Some(common)))
}
