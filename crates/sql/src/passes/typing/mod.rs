//! Chooses the types of operands where DataFusion's choice would give a wrong answer.
//!
//! This runs before DataFusion's analyzer, which then has no cast left to add there.
//! Columns keep the names that DataFusion gave them.

mod decimal;
mod operand;
mod scope;
mod time;

use std::sync::Arc;

use datafusion::{
    common::{
        Column, Result,
        tree_node::{Transformed, TreeNode},
    },
    logical_expr::{
        Expr, Join, JoinType, LogicalPlan, LogicalPlanBuilder, Projection, Union, builder::table_source,
        expr_rewriter::NamePreserver,
    },
    optimizer::analyzer::type_coercion::TypeCoercionRewriter,
};

use self::{
    operand::Purpose,
    scope::{Scope, unify},
};
use crate::{
    catalog::{Catalog, Typing},
    literal::{LiteralColumn, LiteralColumns},
};

/// Returns `plan` with its types chosen, and what is known of its columns.
pub fn run(plan: LogicalPlan, catalog: &Catalog) -> Result<(LogicalPlan, LiteralColumns)> {
    if catalog.typing == Typing::DataFusion {
        return Ok((plan, Vec::new()));
    }
    let original = plan.schema().clone();
    let (plan, mut literals) = visit(plan, catalog)?;
    for ((literal, original), retyped) in literals.iter_mut().zip(original.fields()).zip(plan.schema().fields()) {
        let (original, retyped) = (original.data_type(), retyped.data_type());
        if original.is_numeric() && retyped.is_decimal() && original != retyped {
            *literal = Some(LiteralColumn::Retyped(original.clone()));
        }
    }
    Ok((plan, literals))
}

fn visit(plan: LogicalPlan, catalog: &Catalog) -> Result<(LogicalPlan, LiteralColumns)> {
    let original: Vec<_> = plan.inputs().iter().map(|input| input.schema().clone()).collect();
    let mut scopes = Vec::new();
    let plan = plan.map_children(|input| {
        let (input, literals) = visit(input, catalog)?;
        scopes.push(Scope { columns: input.schema().clone(), original: original[scopes.len()].clone(), literals });
        Ok(Transformed::yes(input))
    });
    match (plan?.data, scopes.as_slice()) {
        (LogicalPlan::TableScan(scan), _) => {
            let table = catalog.table(&scan.table_name.to_string())?;
            let scan = LogicalPlanBuilder::scan(scan.table_name, table_source(&table.stream.schema), None)?;
            Ok((scan.build()?, table.literals.clone()))
        }
        (LogicalPlan::Union(union), _) => visit_union(union, &scopes),
        (LogicalPlan::Join(join), [left, right]) => visit_join(join, left, right),
        (plan, [scope]) => {
            let (names, mut literals) = (NamePreserver::new(&plan), Vec::new());
            let plan = plan.map_expressions(|expr| {
                let name = names.save(&expr);
                let operand = scope.operand(expr)?;
                literals.push(operand.literal_column());
                Ok(Transformed::yes(name.restore(operand.expr)))
            });
            let plan = plan?.data.recompute_schema()?;
            let makes_columns = matches!(plan, LogicalPlan::Projection(_) | LogicalPlan::Aggregate(_));
            Ok((plan, if makes_columns { literals } else { scope.literals.clone() }))
        }
        (plan, _) => Ok((plan, Vec::new())),
    }
}

fn visit_join(mut join: Join, left: &Scope, right: &Scope) -> Result<(LogicalPlan, LiteralColumns)> {
    let mut literals = left.literals.clone();
    literals.resize(left.columns.fields().len(), None);
    let scope = Scope {
        columns: Arc::new(left.columns.join(&right.columns)?),
        original: Arc::new(left.original.join(&right.original)?),
        literals: [literals, right.literals.clone()].concat(),
    };
    join.filter = join.filter.map(|condition| scope.operand(condition).map(|typed| typed.expr)).transpose()?;
    // A column of literals is no longer one where the join adds nulls to it.
    let known = match join.join_type {
        JoinType::Inner => scope.literals,
        JoinType::Left | JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark => left.literals.clone(),
        _ => Vec::new(),
    };
    Ok((LogicalPlan::Join(join).recompute_schema()?, known))
}

/// Gives each column of a UNION ALL one type in all its inputs.
fn visit_union(mut union: Union, scopes: &[Scope]) -> Result<(LogicalPlan, LiteralColumns)> {
    let (mut projections, mut literals) = (vec![Vec::new(); scopes.len()], Vec::new());
    for index in 0..union.schema.fields().len() {
        let columns: Vec<_> = scopes.iter().map(|scope| Column::from(scope.columns.qualified_field(index))).collect();
        let operands = scopes.iter().zip(&columns).map(|(scope, column)| scope.operand(column.clone().into()));
        let mut operands = operands.collect::<Result<Vec<_>>>()?;
        unify(&mut operands, &Vec::from_iter(0..scopes.len()), Purpose::Choose);
        literals.push(decimal::common_exact_type(&operands).map(LiteralColumn::ExactType));
        for ((projection, operand), column) in projections.iter_mut().zip(operands).zip(columns) {
            projection.push(match operand.expr {
                Expr::Column(_) => operand.expr,
                converted => converted.alias_qualified(column.relation, column.name),
            });
        }
    }
    for (input, exprs) in union.inputs.iter_mut().zip(projections) {
        if exprs.iter().any(|expr| expr.try_as_col().is_none()) {
            *input = Arc::new(LogicalPlan::Projection(Projection::try_new(exprs, input.clone())?));
        }
    }
    Ok((TypeCoercionRewriter::coerce_union(union)?, literals))
}
