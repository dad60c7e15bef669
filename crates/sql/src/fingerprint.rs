//! Says what saved state means. Checkpoints hold these texts, so they never change.
//!
//! A fingerprint names keys and aggregates as the step's SQL does. A definition follows each of them
//! back to the columns of a source, through subqueries and earlier steps, with the casts on the way.

use std::collections::BTreeMap;

use datafusion::{
    arrow::datatypes::{DataType, Schema, TimeUnit},
    common::{
        Column, DFSchema,
        tree_node::{Transformed, TreeNode},
    },
    logical_expr::{Expr, ExprSchemable, Operator},
};

use super::{types, window};

/// Steps that each read a column twice would otherwise double its definition.
const MAX_DEFINITION_BYTES: usize = 1000;

/// By the name of the source: a definition for each way in which its rows reach the state.
pub type Definitions = BTreeMap<String, Vec<String>>;

/// One way in which rows reach a relation. A UNION ALL has several.
#[derive(Clone, Debug)]
pub struct Branch {
    source: String,
    /// The definition of each column.
    pub columns: Vec<String>,
}

impl Branch {
    /// The rows of a source, or of a function, whose code is not looked into.
    pub fn of(source: &str, schema: &Schema) -> Self {
        let columns = schema.fields().iter().map(|column| column.name().clone()).collect();
        Self { source: source.to_ascii_lowercase(), columns }
    }

    /// The branch whose columns are `exprs` over the columns of this one, which `schema` names.
    pub fn through<'a>(&self, exprs: impl IntoIterator<Item = &'a Expr>, schema: &DFSchema) -> Self {
        let columns = exprs.into_iter().map(|expr| match self.define(expr, schema) {
            long if long.len() > MAX_DEFINITION_BYTES => format!("#{:x}", xxhash_rust::xxh3::xxh3_128(long.as_bytes())),
            short => short,
        });
        Self { source: self.source.clone(), columns: columns.collect() }
    }

    fn define(&self, expr: &Expr, schema: &DFSchema) -> String {
        let define = |expr: &Expr| self.define(expr, schema);
        let list = |exprs: &[Expr]| exprs.iter().map(define).collect::<Vec<_>>().join(", ");
        let type_of = |expr: &Expr| expr.get_type(schema).unwrap_or(DataType::Null);
        match expr {
            Expr::Alias(alias) => define(&alias.expr),
            Expr::Column(column) => {
                let place = schema.maybe_index_of_column(column);
                place.and_then(|place| self.columns.get(place)).unwrap_or(&column.name).clone()
            }
            Expr::Literal(..) => describe(expr),
            Expr::Cast(cast) => match (type_of(&cast.expr), cast.field.data_type()) {
                (from, to) if keeps_value(&from, to) => define(&cast.expr),
                (from, to) if to.is_string() => format!("CAST({} {} AS TEXT)", define(&cast.expr), kind(&from)),
                (_, to) => format!("CAST({} AS {})", define(&cast.expr), kind(to)),
            },
            Expr::BinaryExpr(binary) => {
                let op = match binary.op {
                    Operator::Divide => format!("/ {}", kind(&type_of(expr))),
                    Operator::BitwiseShiftLeft => format!("<< {}", types::name(&type_of(expr))),
                    other => other.to_string(),
                };
                format!("({} {op} {})", define(&binary.left), define(&binary.right))
            }
            Expr::ScalarFunction(call) if window::is_window(call.name()) => {
                format!("window({})", call.args.first().map(define).unwrap_or_default())
            }
            Expr::ScalarFunction(call) => format!("{}({})", call.name(), list(&call.args)),
            Expr::AggregateFunction(call) => {
                let argument = match (call.func.name(), call.params.args.as_slice()) {
                    ("count", []) => "*".to_owned(),
                    ("count", [Expr::Literal(value, _)]) if !value.is_null() => "*".to_owned(),
                    (_, arguments) => list(arguments),
                };
                let filter = call.params.filter.as_ref().map(|filter| format!(" where {}", define(filter)));
                format!("{}({argument}){}", call.func.name(), filter.unwrap_or_default())
            }
            other => format!("({})", flatten(other, define)),
        }
    }
}

/// The definitions of a state whose aggregates and keys are in these columns of `branches`.
pub fn definitions(branches: &[Branch], aggregates: &[usize], keys: &[usize]) -> Definitions {
    let mut definitions = Definitions::new();
    for Branch { source, columns } in branches {
        let list = |places: &[usize]| places.iter().map(|&place| &*columns[place]).collect::<Vec<_>>().join(", ");
        let definition = format!("{} by ({})", list(aggregates), list(keys));
        definitions.entry(source.clone()).or_default().push(definition.trim_start().to_owned());
    }
    definitions
}

/// Whether a cast either fails or leaves the value as it is.
fn keeps_value(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    match (from, to) {
        (Null, _) | (Float32, Float64) => true,
        (Decimal128(_, from) | Decimal256(_, from), Decimal128(_, to) | Decimal256(_, to)) => from <= to,
        (Timestamp(_, from), Timestamp(TimeUnit::Microsecond | TimeUnit::Nanosecond, to)) => from == to,
        _ if from.is_integer() => to.is_integer() || to.is_decimal() || *to == Float64,
        _ => from == to || (from.is_string() && to.is_string()),
    }
}

/// A type's name without its size, which changes no value.
fn kind(data_type: &DataType) -> String {
    match data_type {
        DataType::Decimal128(_, scale) | DataType::Decimal256(_, scale) => format!("DECIMAL(*, {scale})"),
        integer if integer.is_integer() => "INTEGER".into(),
        other => types::name(other),
    }
}

/// `expr` as a fingerprint or a message names it. Table names are left out, so that a step may be
/// put in front, and so are casts, which DataFusion adds as it sees fit.
pub fn describe(expr: &Expr) -> String {
    let operand = |expr: &Expr| match bare(expr) {
        Expr::BinaryExpr(_) => format!("({})", describe(expr)),
        _ => describe(expr),
    };
    match bare(expr) {
        Expr::Column(column) => column.name.clone(),
        Expr::Literal(value, _) if value.try_as_str().is_some() => format!("'{value}'"),
        Expr::Literal(value, _) => value.to_string(),
        Expr::BinaryExpr(binary) => format!("{} {} {}", operand(&binary.left), binary.op, operand(&binary.right)),
        Expr::ScalarFunction(call) => {
            format!("{}({})", call.name(), call.args.iter().map(describe).collect::<Vec<_>>().join(", "))
        }
        other => flatten(other, operand),
    }
}

/// `expr` as DataFusion writes it, with its children as `name` does.
fn flatten(expr: &Expr, name: impl Fn(&Expr) -> String) -> String {
    let named = |child: Expr| Ok(Transformed::yes(Expr::Column(Column::from_name(name(&child)))));
    expr.clone().map_children(named).map_or_else(|_| expr.to_string(), |flat| flat.data.to_string())
}

fn bare(expr: &Expr) -> &Expr {
    match expr {
        Expr::Alias(alias) => bare(&alias.expr),
        Expr::Cast(cast) => bare(&cast.expr),
        other => other,
    }
}
