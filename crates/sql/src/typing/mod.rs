//! Chooses the types of operands where DataFusion's choice would give a wrong answer.
//!
//! This runs before DataFusion's analyzer, which then finds nothing left to decide in those places.
//! Columns keep the names that DataFusion gave them.

pub mod decimal;
pub mod time;

use std::sync::Arc;

use datafusion::{
    arrow::datatypes::{DataType, Field, Schema, SchemaRef},
    common::{
        Column, DFSchemaRef, Result,
        tree_node::{Transformed, TreeNode, TreeNodeRecursion},
    },
    functions::expr_fn::octet_length,
    logical_expr::{
        Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Operator, Projection, Union, builder::table_source, cast,
        expr_rewriter::NamePreserver,
    },
    optimizer::analyzer::type_coercion::TypeCoercionRewriter,
};

use super::catalog::Catalog;

/// What is known of a column that is made of literals.
#[derive(Clone, Debug)]
pub enum Literal {
    /// Text or an interval that is the same in every row.
    Constant(Expr),
    /// A DOUBLE that is the same in every row, as a DECIMAL.
    Number(Expr),
    /// A DOUBLE whose exact values are of this DECIMAL type.
    Numbers(DataType),
    /// A step's DECIMAL to which DataFusion had given this type. Later steps go on by the rules for literals.
    Decimal(DataType),
}

/// One entry for each column.
pub type Literals = Vec<Option<Literal>>;

/// An expression whose own operands have their final types.
#[derive(Clone)]
struct Operand {
    expr: Expr,
    data_type: DataType,
    /// For a DOUBLE that is one only because of literals: the same expression in DECIMAL.
    exact: Option<Box<Operand>>,
}

/// Why operands need a common type.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Compare,
    /// One of them becomes the result.
    Choose,
}

impl Operand {
    fn new(expr: Expr, data_type: DataType) -> Self {
        Self { expr, data_type, exact: None }
    }

    fn cast(&mut self, to: &DataType) {
        if self.data_type != *to {
            *self = Self::new(cast(std::mem::take(&mut self.expr), to.clone()), to.clone());
        }
    }

    fn literal(&self) -> Option<Literal> {
        let is_constant = |expr: &Expr| {
            let varies = expr.exists(|expr| Ok(matches!(expr, Expr::Column(_) | Expr::AggregateFunction(_))));
            varies.is_ok_and(|varies| !varies)
        };
        match &self.exact {
            Some(exact) if is_constant(&exact.expr) => Some(Literal::Number(exact.expr.clone())),
            Some(exact) => Some(Literal::Numbers(exact.data_type.clone())),
            None => ((self.data_type.is_string() || time::is_interval(&self.data_type)) && is_constant(&self.expr))
                .then(|| Literal::Constant(self.expr.clone().unalias())),
        }
    }
}

fn is_comparison(op: Operator) -> bool {
    use Operator::*;
    matches!(op, Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom)
}

/// `expr` with these children in the place of its own.
fn with_children(expr: Expr, children: impl IntoIterator<Item = Expr>) -> Result<Expr> {
    let mut children = children.into_iter();
    Ok(expr.map_children(|old| Ok(Transformed::yes(children.next().unwrap_or(old))))?.data)
}

/// `expr` with `change` applied to its children in `places`, which are in ascending order.
pub fn map_places(expr: Expr, places: &[usize], change: impl Fn(Expr) -> Result<Expr>) -> Result<Expr> {
    let mut all = 0..;
    let mapped = expr.map_children(|child| {
        let is_wanted = all.next().is_some_and(|place| places.binary_search(&place).is_ok());
        Ok(Transformed::yes(if is_wanted { change(child)? } else { child }))
    });
    Ok(mapped?.data)
}

/// The places of the children of `expr` that it compares with each other.
pub fn compared(expr: &Expr) -> Vec<usize> {
    match expr {
        Expr::BinaryExpr(binary) if is_comparison(binary.op) => vec![0, 1],
        Expr::Between(_) => vec![0, 1, 2],
        Expr::InList(list) => (0..=list.list.len()).collect(),
        Expr::Case(case) if case.expr.is_some() => {
            [0].into_iter().chain((0..case.when_then_expr.len()).map(|branch| 1 + 2 * branch)).collect()
        }
        _ => Vec::new(),
    }
}

/// The places of the children of `expr` of which one becomes its result.
fn chosen(expr: &Expr) -> Vec<usize> {
    match expr {
        Expr::Case(case) => {
            let (first, branches) = (usize::from(case.expr.is_some()), case.when_then_expr.len());
            let otherwise = case.else_expr.as_ref().map(|_| first + 2 * branches);
            (0..branches).map(|branch| first + 2 * branch + 1).chain(otherwise).collect()
        }
        Expr::ScalarFunction(call) => match call.name() {
            "coalesce" | "nvl" | "nullif" | "greatest" | "least" => (0..call.args.len()).collect(),
            "nvl2" => (1..call.args.len()).collect(),
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

fn fields(row: &Expr) -> Option<&[Expr]> {
    match row {
        Expr::ScalarFunction(call) if call.name() == "struct" => Some(&call.args),
        _ => None,
    }
}

fn unify(operands: &mut [Operand], places: &[usize], purpose: Purpose) {
    let operands = operands.iter_mut().enumerate().filter(|(place, _)| places.binary_search(place).is_ok());
    let mut operands: Vec<_> = operands.map(|(_, operand)| operand).collect();
    decimal::unify(&mut operands, purpose);
    time::unify(&mut operands);
}

/// Returns `plan` with its types chosen, and what is known of its columns.
pub fn apply(plan: LogicalPlan, catalog: &Catalog) -> Result<(LogicalPlan, Literals)> {
    let before = plan.schema().clone();
    let (plan, mut literals) = visit(plan, catalog)?;
    for ((literal, before), after) in literals.iter_mut().zip(before.fields()).zip(plan.schema().fields()) {
        let (before, after) = (before.data_type(), after.data_type());
        if before.is_numeric() && after.is_decimal() && before != after {
            *literal = Some(Literal::Decimal(before.clone()));
        }
    }
    Ok((plan, literals))
}

/// A step's columns with the types that DataFusion would have given them, as it does for a subquery.
pub fn before(schema: &Schema, literals: &Literals) -> SchemaRef {
    let fields = schema.fields().iter().enumerate().map(|(place, field)| match literals.get(place) {
        Some(Some(Literal::Decimal(before))) => Arc::new(Field::new(field.name(), before.clone(), true)),
        _ => field.clone(),
    });
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

fn visit(plan: LogicalPlan, catalog: &Catalog) -> Result<(LogicalPlan, Literals)> {
    let before: Vec<_> = plan.inputs().iter().map(|input| input.schema().clone()).collect();
    let mut scopes = Vec::new();
    let plan = plan.map_children(|input| {
        let (input, literals) = visit(input, catalog)?;
        scopes.push(Scope { columns: input.schema().clone(), before: before[scopes.len()].clone(), literals });
        Ok(Transformed::yes(input))
    });
    match (plan?.data, scopes.as_slice()) {
        (LogicalPlan::TableScan(scan), _) => {
            let table = catalog.table(&scan.table_name.to_string())?;
            let scan = LogicalPlanBuilder::scan(scan.table_name, table_source(&table.schema), None)?;
            Ok((scan.build()?, table.literals.clone()))
        }
        (LogicalPlan::Union(union), _) => unite(union, &scopes),
        (plan, [scope]) => {
            let (names, mut literals) = (NamePreserver::new(&plan), Vec::new());
            let plan = plan.map_expressions(|expr| {
                let name = names.save(&expr);
                let operand = scope.operand(expr)?;
                literals.push(operand.literal());
                Ok(Transformed::yes(name.restore(operand.expr)))
            });
            let plan = plan?.data.recompute_schema()?;
            let makes_columns = matches!(plan, LogicalPlan::Projection(_) | LogicalPlan::Aggregate(_));
            Ok((plan, if makes_columns { literals } else { scope.literals.clone() }))
        }
        (plan, _) => Ok((plan, Vec::new())),
    }
}

/// Gives each column of a UNION ALL one type in all branches.
fn unite(mut union: Union, scopes: &[Scope]) -> Result<(LogicalPlan, Literals)> {
    let (mut branches, mut literals) = (vec![Vec::new(); scopes.len()], Vec::new());
    for place in 0..union.schema.fields().len() {
        let columns: Vec<_> = scopes.iter().map(|scope| Column::from(scope.columns.qualified_field(place))).collect();
        let operands = scopes.iter().zip(&columns).map(|(scope, column)| scope.operand(column.clone().into()));
        let mut operands = operands.collect::<Result<Vec<_>>>()?;
        unify(&mut operands, &Vec::from_iter(0..scopes.len()), Purpose::Choose);
        literals.push(decimal::common_exact_type(&operands).map(Literal::Numbers));
        for ((branch, operand), column) in branches.iter_mut().zip(operands).zip(columns) {
            branch.push(match operand.expr {
                Expr::Column(_) => operand.expr,
                converted => converted.alias_qualified(column.relation, column.name),
            });
        }
    }
    for (input, exprs) in union.inputs.iter_mut().zip(branches) {
        if exprs.iter().any(|expr| expr.try_as_col().is_none()) {
            *input = Arc::new(LogicalPlan::Projection(Projection::try_new(exprs, input.clone())?));
        }
    }
    Ok((TypeCoercionRewriter::coerce_union(union)?, literals))
}

/// The columns that an expression can read.
struct Scope {
    columns: DFSchemaRef,
    /// The same columns with the types that DataFusion gave them.
    before: DFSchemaRef,
    literals: Literals,
}

impl Scope {
    fn operand(&self, expr: Expr) -> Result<Operand> {
        let before = expr.get_type(&self.before).unwrap_or(DataType::Null);
        let expr = self.unify_rows(time::keep_unit(expr, &self.before))?;
        let takes_constants = match &expr {
            Expr::BinaryExpr(binary) => !is_comparison(binary.op),
            other => matches!(other, Expr::ScalarFunction(_) | Expr::Like(_) | Expr::SimilarTo(_)),
        };
        let mut operands = Vec::new();
        let shell = expr.map_children(|child| {
            operands.push(self.operand(match self.literal(&child) {
                // Some arguments must be constants, and mistakes in constants are found before any row is read.
                Some(Literal::Constant(constant)) if takes_constants => constant.clone(),
                _ => child,
            })?);
            Ok(Transformed::yes(Expr::default()))
        });
        let shell = shell?.data;
        if let Some(number) = decimal::literal(&shell, &operands) {
            return Ok(number);
        }
        let exact = match (self.literal(&shell), decimal::exact_operands(&shell, &operands)) {
            (Some(Literal::Number(number)), _) => self.typed(number.clone()).ok(),
            (Some(Literal::Numbers(exact)), _) => self.typed(cast(shell.clone(), exact.clone())).ok(),
            (_, Some(operands)) => self.assemble(shell.clone(), operands, &before).ok(),
            _ => None,
        };
        let operand = self.assemble(shell, operands, &before)?;
        let exact = exact.filter(|exact| operand.data_type.is_floating() && exact.data_type.is_decimal());
        Ok(Operand { exact: exact.map(Box::new), ..operand })
    }

    /// Gives common types to the fields of the rows in `(sku, price) = ('a', 69.99)`.
    fn unify_rows(&self, expr: Expr) -> Result<Expr> {
        let (mut rows, places) = (Vec::new(), compared(&expr));
        expr.apply_children(|child| {
            rows.extend(fields(child).map(|fields| (child, fields)));
            Ok(TreeNodeRecursion::Continue)
        })?;
        let is_even = rows.iter().all(|(_, fields)| fields.len() == rows[0].1.len());
        if rows.is_empty() || rows.len() != places.len() || !is_even || matches!(expr, Expr::Case(_)) {
            return Ok(expr);
        }
        let mut unified = vec![Vec::new(); rows.len()];
        for field in 0..rows[0].1.len() {
            let operands = rows.iter().map(|(_, fields)| self.operand(fields[field].clone()));
            let mut operands = operands.collect::<Result<Vec<_>>>()?;
            unify(&mut operands, &places, Purpose::Compare);
            unified.iter_mut().zip(operands).for_each(|(row, operand)| row.push(operand.expr));
        }
        let rows = rows.into_iter().zip(unified).map(|((row, _), fields)| with_children(row.clone(), fields));
        let rows = rows.collect::<Result<Vec<_>>>()?;
        with_children(expr, rows)
    }

    /// Puts `operands` back into `shell`, to which DataFusion had given the type `before`.
    fn assemble(&self, shell: Expr, mut operands: Vec<Operand>, before: &DataType) -> Result<Operand> {
        unify(&mut operands, &compared(&shell), Purpose::Compare);
        unify(&mut operands, &chosen(&shell), Purpose::Choose);
        // DataFusion would count the characters that the bytes spell.
        if let (Expr::ScalarFunction(call), [bytes]) = (&shell, &*operands)
            && call.name() == "character_length"
            && bytes.data_type.is_binary()
        {
            return self.typed(octet_length(bytes.expr.clone()));
        }
        let rounded = decimal::prepare(&shell, &mut operands, before);
        let expr = match time::rewrite(&shell, &mut operands, &self.columns)? {
            Some(expr) => expr,
            None => with_children(shell, operands.into_iter().map(|operand| operand.expr))?,
        };
        self.typed(match rounded {
            Some(data_type) => cast(expr, data_type),
            None => expr,
        })
    }

    fn typed(&self, expr: Expr) -> Result<Operand> {
        let data_type = expr.get_type(&self.columns)?;
        Ok(Operand::new(expr, data_type))
    }

    fn literal(&self, expr: &Expr) -> Option<&Literal> {
        self.literals.get(self.columns.maybe_index_of_column(expr.try_as_col()?)?)?.as_ref()
    }
}
