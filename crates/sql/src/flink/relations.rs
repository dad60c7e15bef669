//! Gives the columns of subqueries, set operations and VALUES Flink's names and types, before anything reads them.

use std::{collections::BTreeSet, sync::Arc};

use datafusion::{
    common::{DFSchema, Result, not_impl_err, plan_err},
    logical_expr::{
        Expr, LogicalPlan, LogicalPlanBuilder, Projection,
        planner::{PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning},
    },
    sql::sqlparser::ast::{SetExpr, SetOperator, SetQuantifier, TableFactor, Values},
};

use super::{
    call::{Call, Operand},
    common_type,
    syntax::names::{self, PLAIN},
    types::Type,
    zone::Zone,
};

#[derive(Debug)]
pub struct Relations(pub Zone);

impl RelationPlanner for Relations {
    fn plan_relation(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        let TableFactor::Derived { lateral, subquery, alias, sample } = relation else {
            return Ok(RelationPlanning::Original(Box::new(relation)));
        };
        if alias.as_ref().is_some_and(|alias| alias.name.value == PLAIN) {
            let plain = TableFactor::Derived { lateral, subquery, alias: None, sample };
            return Ok(RelationPlanning::Original(Box::new(plain)));
        }
        // `syntax` has put each set operation and VALUES in a subquery that has no other clause.
        let body = match *subquery.body {
            SetExpr::SetOperation { .. } | SetExpr::Values(_) => *subquery.body,
            _ => SetExpr::Query(subquery),
        };
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(self.plan(body, context)?, alias))))
    }
}

impl Relations {
    fn plan(&self, body: SetExpr, context: &mut dyn RelationPlannerContext) -> Result<LogicalPlan> {
        let (op, quantifier, left, right) = match body {
            SetExpr::SetOperation { op, set_quantifier, left, right } => (op, set_quantifier, left, right),
            SetExpr::Values(values) => return self.values(values, context),
            other => return with_names(context.plan(names::plain_subquery(other)?)?),
        };
        let (left, right) = (self.plan(*left, context)?, self.plan(*right, context)?);
        let (ours, theirs) = (left.schema().fields(), right.schema().fields());
        if ours.len() != theirs.len() {
            return plan_err!("the sides of {op} have {} and {} columns", ours.len(), theirs.len());
        }
        let columns = ours.iter().zip(theirs).map(|(ours, theirs)| {
            Ok((ours.name().clone(), common_type::of(&op.to_string(), [&Type::of(ours), &Type::of(theirs)])?))
        });
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let (left, right) = (self.with_types(left, &columns)?, self.with_types(right, &columns)?);
        let is_all = match quantifier {
            SetQuantifier::All => true,
            SetQuantifier::Distinct | SetQuantifier::None => false,
            other => return not_impl_err!("{op} {other} is not supported"),
        };
        match op {
            SetOperator::Union if is_all => LogicalPlanBuilder::from(left).union(right)?.build(),
            SetOperator::Union => LogicalPlanBuilder::from(left).union_distinct(right)?.build(),
            SetOperator::Intersect => LogicalPlanBuilder::intersect(left, right, is_all),
            SetOperator::Except | SetOperator::Minus => LogicalPlanBuilder::except(left, right, is_all),
        }
    }

    fn values(&self, values: Values, context: &mut dyn RelationPlannerContext) -> Result<LogicalPlan> {
        let (schema, mut rows) = (DFSchema::empty(), Vec::new());
        for row in values.rows {
            let cells = row.content.into_iter().map(|cell| Operand::of(context.sql_to_expr(cell, &schema)?, &schema));
            rows.push(cells.collect::<Result<Vec<_>>>()?);
        }
        let width = rows.first().map_or(0, Vec::len);
        if rows.iter().any(|row| row.len() != width) {
            return plan_err!("the rows of VALUES differ in length");
        }
        let column =
            |at: usize| Ok((format!("EXPR${at}"), common_type::of("VALUES", rows.iter().map(|it| &it[at].kind))?));
        let columns = (0..width).map(column).collect::<Result<Vec<_>>>()?;
        let cell = |(cell, (_, kind)): (&Operand, &(String, Type))| {
            // The cast hides any metadata, on which the rows would have to agree.
            let field = Arc::new(datafusion::arrow::datatypes::Field::new("cell", kind.arrow(), true));
            Ok(match self.call().cast(cell, kind)?.bare().clone() {
                literal @ Expr::Literal(..) => literal,
                other => Expr::Cast(datafusion::logical_expr::Cast::new_from_field(Box::new(other), field)),
            })
        };
        let rows = rows.iter().map(|row| row.iter().zip(&columns).map(cell).collect()).collect::<Result<_>>()?;
        let plan = LogicalPlanBuilder::values(rows)?.build()?;
        let exprs =
            plan.schema().columns().into_iter().zip(columns).map(|(column, (name, kind))| {
                Ok(Operand::new(column.into(), kind).labelled(plan.schema())?.alias(name))
            });
        Projection::try_new(exprs.collect::<Result<_>>()?, Arc::new(plan)).map(LogicalPlan::Projection)
    }

    fn with_types(&self, plan: LogicalPlan, columns: &[(String, Type)]) -> Result<LogicalPlan> {
        let schema = plan.schema().clone();
        let exprs = schema.columns().into_iter().zip(columns).map(|(column, (name, kind))| {
            let value = self.call().cast(&Operand::of(column.into(), &schema)?, kind)?;
            Ok(value.labelled(&schema)?.alias(name))
        });
        project(plan, exprs.collect::<Result<_>>()?)
    }

    fn call(&self) -> Call<'_> {
        Call { name: String::new(), args: Vec::new(), zone: &self.0 }
    }
}

/// Selects `exprs`, one for each column of `plan`, unless they change nothing.
fn project(plan: LogicalPlan, exprs: Vec<Expr>) -> Result<LogicalPlan> {
    let is_same = |expr: &Expr| match expr {
        Expr::Alias(alias) => alias.expr.try_as_col().is_some_and(|column| column.name == alias.name),
        _ => false,
    };
    if exprs.iter().all(is_same) {
        return Ok(plan);
    }
    Projection::try_new(exprs, Arc::new(plan)).map(LogicalPlan::Projection)
}

/// Settles the names that depend on what `*` stands for.
fn with_names(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut taken = BTreeSet::new();
    let exprs = plan.schema().columns().into_iter().enumerate().map(|(at, column)| {
        let name = names::settle(&column.name, at, &mut taken);
        Expr::Column(column).alias(name)
    });
    let exprs = exprs.collect();
    project(plan, exprs)
}

/// The result of a statement, with Flink's names and types.
pub fn finish(plan: LogicalPlan) -> Result<LogicalPlan> {
    let plan = with_names(plan)?;
    let schema = plan.schema().clone();
    let columns = schema.columns().into_iter().map(|column| {
        let value = Operand::of(column.clone().into(), &schema)?;
        Ok(value.labelled(&schema)?.alias(column.name))
    });
    project(plan, columns.collect::<Result<_>>()?)
}
