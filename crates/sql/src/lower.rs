//! Turns a step's SQL into nodes.

use std::sync::Arc;

use datafusion::{
    arrow::datatypes::{Field, Schema},
    common::{Column, DFSchema, DFSchemaRef, Result, internal_err, plan_datafusion_err, plan_err},
    logical_expr::{self, Expr, LogicalPlan},
    optimizer::Analyzer,
    sql::{
        planner::SqlToRel,
        sqlparser::{ast::Statement, dialect::GenericDialect, parser::Parser},
    },
};
use streamjob_api::Step;

use super::{
    Grouping, Map, Op, Plan, Relation,
    catalog::{Catalog, Typing},
    expr::{compile, compile_as},
    refusal::{self, after_updates},
    types, typing,
};

/// Adds the nodes of `step` to `plan`, and returns its result.
pub(super) fn step(plan: &mut Plan, catalog: &Catalog, step: &Step) -> Result<Relation> {
    let statements = Parser::parse_sql(&GenericDialect, step.sql.as_deref().unwrap_or_default())?;
    let Ok([mut statement @ Statement::Query(_)]) = <[_; 1]>::try_from(statements) else {
        return plan_err!("must be one SELECT statement");
    };
    refusal::check_syntax(&statement)?;
    let is_exact = catalog.typing == Typing::Exact;
    if is_exact {
        typing::decimal::protect_long_numbers(&mut statement)?;
    }
    let logical = SqlToRel::new(catalog).sql_statement_to_plan(statement)?;
    refusal::check_plan(&logical)?;
    let (logical, literals) = if is_exact { typing::apply(logical, catalog)? } else { (logical, Vec::new()) };
    let logical = Analyzer::new().execute_and_check(logical, &catalog.options, |_, _| {})?;
    let mut lowering = Lowering { plan, catalog, step, groupings: 0 };
    let result = lowering.lower(&logical)?;
    Ok(Relation { literals, ..lowering.finish(&result, logical.schema())? })
}

struct Lowering<'a> {
    plan: &'a mut Plan,
    catalog: &'a Catalog,
    step: &'a Step,
    groupings: usize,
}

impl Lowering<'_> {
    fn lower(&mut self, logical: &LogicalPlan) -> Result<Relation> {
        match logical {
            LogicalPlan::TableScan(scan) => self.catalog.table(&scan.table_name.to_string()).cloned(),
            LogicalPlan::SubqueryAlias(alias) => self.lower(&alias.input),
            LogicalPlan::Filter(filter) => self.filter(filter),
            LogicalPlan::Projection(projection) => self.project(projection),
            LogicalPlan::Union(union) => self.union(union),
            LogicalPlan::Aggregate(aggregate) => self.group(aggregate),
            other => internal_err!("{} was not refused", other.display()),
        }
    }

    /// Notes the columns of `input` that `exprs` read.
    fn need<'a>(&mut self, input: &Relation, columns: &DFSchema, exprs: impl IntoIterator<Item = &'a Expr>) {
        if let Some(source) = input.source {
            let read = exprs.into_iter().flat_map(Expr::column_refs);
            for column in read.filter_map(|column| columns.maybe_index_of_column(column)) {
                self.plan.sources[source].needed[column] = true;
            }
        }
    }

    fn filter(&mut self, filter: &logical_expr::Filter) -> Result<Relation> {
        let input = self.lower(&filter.input)?;
        if input.updating_key.is_some() {
            let is_having = matches!(*filter.input, LogicalPlan::Aggregate(_));
            return plan_err!("{}", after_updates(if is_having { "HAVING" } else { "WHERE" }));
        }
        self.need(&input, filter.input.schema(), [&filter.predicate]);
        let predicate = compile(&filter.predicate, filter.input.schema(), self.catalog)?;
        Ok(Relation { node: self.plan.push(&self.step.name, Op::Map(input.node, Map::Filter(predicate))), ..input })
    }

    fn project(&mut self, projection: &logical_expr::Projection) -> Result<Relation> {
        let input = self.lower(&projection.input)?;
        let columns = projection.input.schema();
        self.need(&input, columns, &projection.expr);
        let exprs = projection.expr.iter().map(|expr| compile(expr, columns, self.catalog)).collect::<Result<_>>()?;
        let copied = |expr: &Expr| columns.maybe_index_of_column(expr.clone().unalias_nested().data.try_as_col()?);
        let kept = |column: usize| projection.expr.iter().position(|expr| copied(expr) == Some(column));
        let keep_key = |&column: &usize| {
            kept(column).ok_or_else(|| {
                plan_datafusion_err!(
                    "the key `{}` of a GROUP BY without a window must be selected unchanged, since it says which \
                     earlier row a new one replaces",
                    input.schema.field(column).name()
                )
            })
        };
        let schema = streamjob_batch::nullable(projection.schema.as_arrow());
        Ok(Relation {
            updating_key: input.updating_key.as_ref().map(|key| key.iter().map(keep_key).collect()).transpose()?,
            time: input.time.clone().and_then(|(column, clock)| Some((kept(column)?, clock))),
            node: self
                .plan
                .push(&self.step.name, Op::Map(input.node, Map::Project(exprs, streamjob_batch::positioned(&schema)))),
            schema,
            source: None,
            branches: input.branches.iter().map(|branch| branch.through(&projection.expr, columns)).collect(),
            literals: Vec::new(),
        })
    }

    fn union(&mut self, union: &logical_expr::Union) -> Result<Relation> {
        let inputs = union.inputs.iter().map(|input| self.lower(input)).collect::<Result<Vec<_>>>()?;
        if inputs.iter().any(|input| input.updating_key.is_some()) {
            return plan_err!("{}", after_updates("UNION ALL"));
        }
        inputs.iter().for_each(|input| self.plan.need_all(input));
        let time = inputs.iter().map(|input| input.time.clone()).reduce(|all, next| {
            let ((column, mut clock), (other_column, other)) = (all?, next?);
            clock.sources.extend(other.sources);
            (column == other_column && clock.through == other.through).then_some((column, clock))
        });
        Ok(Relation {
            node: self.plan.push(&self.step.name, Op::Union(inputs.iter().map(|input| input.node).collect())),
            schema: streamjob_batch::nullable(union.schema.as_arrow()),
            updating_key: None,
            time: time.flatten(),
            source: None,
            branches: inputs.into_iter().flat_map(|input| input.branches).collect(),
            literals: Vec::new(),
        })
    }

    fn group(&mut self, aggregate: &logical_expr::Aggregate) -> Result<Relation> {
        let input = self.lower(&aggregate.input)?;
        if input.updating_key.is_some() {
            return plan_err!("{}", after_updates("another GROUP BY or aggregate"));
        }
        let (columns, exprs) = (aggregate.input.schema(), aggregate.group_expr.iter().chain(&aggregate.aggr_expr));
        self.need(&input, columns, exprs.clone());
        let branches: Vec<_> = input.branches.iter().map(|branch| branch.through(exprs.clone(), columns)).collect();
        self.groupings += 1;
        let name = match self.groupings {
            1 => self.step.name.to_ascii_lowercase(),
            later => format!("{}#{later}", self.step.name.to_ascii_lowercase()),
        };
        let grouping = Grouping::new(aggregate, &input, &branches, name, self.step.state_ttl, self.catalog)?;
        let time = grouping.window.as_ref().map(|windowing| {
            let mut clock = windowing.clock.clone();
            for &source in &clock.sources {
                let grid = &mut self.plan.sources[source].grid;
                *grid = windowing.window.refine(*grid);
            }
            clock.through.push(windowing.window);
            (windowing.column, clock)
        });
        Ok(Relation {
            node: self.plan.push(&self.step.name, Op::Group(input.node, Arc::new(grouping))),
            schema: streamjob_batch::nullable(aggregate.schema.as_arrow()),
            updating_key: time.is_none().then(|| (0..aggregate.group_expr.len()).collect()),
            time,
            source: None,
            branches,
            literals: Vec::new(),
        })
    }

    /// Gives the result the types that later steps and sinks know.
    fn finish(&mut self, result: &Relation, columns: &DFSchemaRef) -> Result<Relation> {
        self.plan.need_all(result);
        let (mut exprs, mut fields) = (Vec::new(), Vec::new());
        for (table, column) in columns.iter() {
            let (expr, data_type) =
                compile_as(types::stored, &Expr::Column(Column::from((table, column))), columns, self.catalog)?;
            exprs.push(expr);
            fields.push(Field::new(column.name(), data_type, true));
        }
        let schema = Arc::new(Schema::new(fields));
        types::check_names(&schema).map_err(|problem| plan_datafusion_err!("{problem}"))?;
        let node = self
            .plan
            .push(&self.step.name, Op::Map(result.node, Map::Project(exprs, streamjob_batch::positioned(&schema))));
        Ok(Relation { node, schema, source: None, ..result.clone() })
    }
}
