//! Column lineage: how each column is computed from the columns of a source, through subqueries and
//! earlier steps, with the casts on the way. Checkpoints hold these definitions, so they never change.

use datafusion::{
    arrow::datatypes::{DataType, Schema, TimeUnit},
    common::DFSchema,
    logical_expr::{Expr, ExprSchemable, Operator},
};

use crate::{
    expr::describe::{describe, display_with},
    functions::window,
    plan::Definitions,
    types,
};

/// A longer definition is replaced by its hash. Otherwise each step that reads a column twice would double its length.
const MAX_DEFINITION_BYTES: usize = 1000;

/// The definitions of a stream's columns, for the rows that come from one source along one path.
#[derive(Clone, Debug)]
pub struct Lineage {
    source: String,
    /// The definition of each column.
    columns: Vec<String>,
    /// The definition of each condition that the rows have passed.
    filters: Vec<String>,
}

impl Lineage {
    /// Starts a lineage at a source, or at a function step, since the planner cannot see into a function's code.
    pub fn new(source: &str, schema: &Schema) -> Self {
        let columns = schema.fields().iter().map(|column| column.name().clone()).collect();
        Self { source: source.to_ascii_lowercase(), columns, filters: Vec::new() }
    }

    /// The lineage of the columns `exprs`. `schema` names the columns of this lineage, which they read.
    pub fn project<'a>(&self, exprs: impl IntoIterator<Item = &'a Expr>, schema: &DFSchema) -> Self {
        let columns = exprs.into_iter().map(|expr| abridged(self.define(expr, schema)));
        Self { source: self.source.clone(), columns: columns.collect(), filters: self.filters.clone() }
    }

    /// The lineages of rows that have the columns of both sides. Each tells of the other side's sources too.
    pub fn joined(left: &[Self], right: &[Self]) -> Vec<Self> {
        let summed = |side: &[Self]| {
            let of_all = |text: &dyn Fn(&Self) -> String| {
                abridged(side.iter().map(|it| format!("{}.{}", it.source, text(it))).collect::<Vec<_>>().join(" | "))
            };
            let width = side.first().map_or(0, |it| it.columns.len());
            let columns: Vec<_> = (0..width).map(|column| of_all(&|it| it.columns[column].clone())).collect();
            (columns, of_all(&|it| format!("({})", it.filters.join(" and "))))
        };
        let (of_left, of_right) = (summed(left), summed(right));
        let sources: std::collections::BTreeSet<_> = left.iter().chain(right).map(|it| &it.source).collect();
        let (columns, filters) = ([of_left.0, of_right.0].concat(), vec![of_left.1, of_right.1]);
        sources
            .into_iter()
            .map(|source| Self { source: source.clone(), columns: columns.clone(), filters: filters.clone() })
            .collect()
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    /// The lineage of the rows that pass `condition`.
    pub fn filter(&self, condition: &Expr, schema: &DFSchema) -> Self {
        Self { filters: [&self.filters[..], &self.project([condition], schema).columns].concat(), ..self.clone() }
    }

    /// The lineage once the columns `arrays` hold their elements.
    pub fn unnest(&self, arrays: &[usize]) -> Self {
        let mut lineage = self.clone();
        arrays.iter().for_each(|&array| lineage.columns[array] = format!("unnest({})", self.columns[array]));
        lineage
    }

    fn define(&self, expr: &Expr, schema: &DFSchema) -> String {
        let define = |expr: &Expr| self.define(expr, schema);
        let list = |exprs: &[Expr]| exprs.iter().map(define).collect::<Vec<_>>().join(", ");
        let type_of = |expr: &Expr| expr.get_type(schema).unwrap_or(DataType::Null);
        match expr {
            Expr::Alias(alias) => define(&alias.expr),
            Expr::Column(column) => {
                let index = schema.maybe_index_of_column(column);
                index.and_then(|index| self.columns.get(index)).unwrap_or(&column.name).clone()
            }
            Expr::Literal(..) => describe(expr),
            Expr::Cast(cast) => match (type_of(&cast.expr), cast.field.data_type()) {
                (from, to) if preserves_value(&from, to) => define(&cast.expr),
                (from, to) if to.is_string() => format!("CAST({} {} AS TEXT)", define(&cast.expr), unsized_name(&from)),
                (_, to) => format!("CAST({} AS {})", define(&cast.expr), unsized_name(to)),
            },
            Expr::BinaryExpr(binary) => {
                let op = match binary.op {
                    Operator::Divide => format!("/ {}", unsized_name(&type_of(expr))),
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
                let distinct = if call.params.distinct { "DISTINCT " } else { "" };
                let order = call
                    .params
                    .order_by
                    .iter()
                    .map(|by| format!(" by {} {} {}", define(&by.expr), by.asc, by.nulls_first));
                let order: String = order.collect();
                format!("{}({distinct}{argument}{order}){}", call.func.name(), filter.unwrap_or_default())
            }
            other => format!("({})", display_with(other, define)),
        }
    }
}

pub fn abridged(definition: String) -> String {
    match definition {
        long if long.len() > MAX_DEFINITION_BYTES => format!("#{:x}", xxhash_rust::xxh3::xxh3_128(long.as_bytes())),
        short => short,
    }
}

/// The definitions of a state whose aggregates and keys are in these columns of `lineages`.
pub fn definitions(lineages: &[Lineage], aggregates: &[usize], keys: &[usize]) -> Definitions {
    let mut definitions = Definitions::new();
    for Lineage { source, columns, .. } in lineages {
        let list = |indices: &[usize]| indices.iter().map(|&index| &*columns[index]).collect::<Vec<_>>().join(", ");
        let definition = format!("{} by ({})", list(aggregates), list(keys));
        definitions.entry(source.clone()).or_default().push(definition.trim_start().to_owned());
    }
    definitions
}

/// Like [`definitions`], with the filters too, for state that is right only for as long as the same rows come.
pub fn definitions_with_filters(lineages: &[Lineage], columns: &[usize], keys: &[usize]) -> Definitions {
    let each = lineages.iter().map(|lineage| {
        let filters = Some(lineage.filters.join(" and ")).filter(|filters| !filters.is_empty());
        let own = definitions(std::slice::from_ref(lineage), columns, keys).into_values().flatten();
        own.chain(filters).collect::<Vec<_>>().join(" where ")
    });
    // As one text, so that no input of a UNION ALL can be added or removed.
    let all = each.collect::<Vec<_>>().join("; ");
    lineages.iter().map(|lineage| (lineage.source.clone(), vec![all.clone()])).collect()
}

/// Whether a cast either fails or leaves the value as it is.
pub fn preserves_value(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    match (from, to) {
        (Null, _) | (Float32, Float64) => true,
        (Decimal128(_, from) | Decimal256(_, from), Decimal128(_, to) | Decimal256(_, to)) => from <= to,
        (Timestamp(_, from), Timestamp(TimeUnit::Microsecond | TimeUnit::Nanosecond, to)) => from == to,
        _ if from.is_integer() => to.is_integer() || to.is_decimal() || *to == Float64,
        _ => from == to || (from.is_string() && to.is_string()),
    }
}

/// A type's name without its width or precision, since widening a type changes no value.
fn unsized_name(data_type: &DataType) -> String {
    match data_type {
        DataType::Decimal128(_, scale) | DataType::Decimal256(_, scale) => format!("DECIMAL(*, {scale})"),
        integer if integer.is_integer() => "INTEGER".into(),
        other => types::name(other),
    }
}
