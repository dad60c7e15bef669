//! Plans operators and calls as Flink does, while DataFusion binds a statement.

use std::sync::Arc;

use datafusion::{
    arrow::datatypes::{DataType, Field},
    common::{Column, DFSchema, Result, TableReference, internal_err},
    logical_expr::{
        Expr, Operator, ScalarUDF, cast,
        planner::{ExprPlanner, PlannerResult, RawBinaryExpr, RawScalarExpr},
    },
    sql::sqlparser::ast::BinaryOperator,
};

use super::{
    aggregate, arithmetic,
    call::{Call, Operand},
    comparison,
    functions::{construct, dispatch},
    types::Type,
    zone::Zone,
};
use crate::functions::scalar::Function;

/// The function that stands for all of Flink's. Its first argument is the name of the one that is meant.
pub const PLACEHOLDER: &str = "_flink";

pub fn placeholder() -> Arc<ScalarUDF> {
    let function = Function::new(PLACEHOLDER, DataType::Null, |_| internal_err!("a call was not planned"));
    Arc::new(ScalarUDF::new_from_impl(function))
}

#[derive(Debug)]
pub struct Planner(pub Zone);

impl Planner {
    fn call(&self, name: &str, args: impl IntoIterator<Item = Expr>, schema: &DFSchema) -> Result<Call<'_>> {
        let args = args.into_iter().map(|argument| Operand::of(argument, schema)).collect::<Result<_>>()?;
        Ok(Call { name: name.to_owned(), args, zone: &self.0 })
    }
}

impl ExprPlanner for Planner {
    fn plan_binary_op(&self, binary: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        let op = match binary.op {
            BinaryOperator::And | BinaryOperator::Or => return Ok(PlannerResult::Original(binary)),
            BinaryOperator::Plus => Some(Operator::Plus),
            BinaryOperator::Minus => Some(Operator::Minus),
            BinaryOperator::Multiply => Some(Operator::Multiply),
            BinaryOperator::Divide => Some(Operator::Divide),
            BinaryOperator::Modulo => Some(Operator::Modulo),
            BinaryOperator::Eq => Some(Operator::Eq),
            BinaryOperator::NotEq => Some(Operator::NotEq),
            BinaryOperator::Lt => Some(Operator::Lt),
            BinaryOperator::LtEq => Some(Operator::LtEq),
            BinaryOperator::Gt => Some(Operator::Gt),
            BinaryOperator::GtEq => Some(Operator::GtEq),
            _ => None,
        };
        let call = self.call(&format!("`{}`", binary.op), [binary.left, binary.right], schema)?;
        let planned = match op {
            Some(op) if op.is_numerical_operators() => arithmetic::plan(&call, op)?,
            Some(op) => comparison::plan(&call, op)?,
            None => dispatch::plan(&call)?,
        };
        planned.labelled(schema).map(PlannerResult::Planned)
    }

    fn plan_scalar(&self, mut raw: RawScalarExpr, schema: &DFSchema) -> Result<PlannerResult<RawScalarExpr>> {
        if raw.func.name() != PLACEHOLDER {
            // A window reads the zone of its days from the type of its time.
            for argument in raw.args.iter_mut().filter(|_| !self.0.is_utc()) {
                if Operand::of(argument.clone(), schema).is_ok_and(|it| matches!(it.kind, Type::Instant(_))) {
                    *argument = cast(std::mem::take(argument), self.0.arrow());
                }
            }
            return Ok(PlannerResult::Original(raw));
        }
        let name = raw.args.first().and_then(|name| name.as_literal()?.try_as_str()?).unwrap_or_default().to_owned();
        let call = self.call(&name, raw.args.into_iter().skip(1), schema)?;
        let planned = match aggregate::is_aggregate(&name) {
            true => aggregate::plan(call.takes("_")?, schema)?,
            false => dispatch::plan(&call)?,
        };
        planned.labelled(schema).map(PlannerResult::Planned)
    }

    fn plan_compound_identifier(
        &self,
        field: &Field,
        table: Option<&TableReference>,
        names: &[String],
    ) -> Result<PlannerResult<Vec<Expr>>> {
        let column = Operand::new(Expr::Column(Column::new(table.cloned(), field.name())), Type::of(field));
        let schema =
            DFSchema::new_with_metadata(vec![(table.cloned(), Arc::new(field.clone()))], field.metadata().clone())?;
        names
            .iter()
            .try_fold(column, |row, name| construct::field(&row, name))?
            .labelled(&schema)
            .map(PlannerResult::Planned)
    }
}
