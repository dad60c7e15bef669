//! Adds the nodes of one step to the graph: here those that look at one row at a time.

use std::sync::Arc;

use datafusion::{
    arrow::datatypes::{DataType, Field, Schema},
    common::{Column, DFSchema, DFSchemaRef, Result, ScalarValue},
    logical_expr::{Expr, ExprSchemable, cast, lit},
};
use streamjob_api::{Duration, Step};

use super::inspect::{all_columns, is_now, unchanged, widened};
use crate::{
    catalog::Catalog,
    error::unsupported_type,
    expr::{compile::compile, describe::describe},
    graph::Graph,
    passes::names::GENERATED,
    plan::{Map, NodeId, Op},
    stream::{Properties, Stream},
    types,
    usage::Reads,
};

/// A stream, with the names by which SQL knows its columns.
#[derive(Clone)]
pub struct Relation {
    pub stream: Stream,
    pub columns: DFSchemaRef,
}

impl Relation {
    pub fn properties(&self) -> &Properties {
        &self.stream.properties
    }

    pub fn width(&self) -> usize {
        self.columns.fields().len()
    }
}

pub struct Builder<'a> {
    pub graph: &'a mut Graph,
    pub catalog: &'a Catalog,
    pub step: &'a Step,
    /// The step's `stateTtl`, or else the pipeline's.
    pub ttl: Option<Duration>,
    /// How many nodes with state the step has so far.
    pub states: usize,
}

impl Builder<'_> {
    pub fn push(&mut self, op: Op, reads: Reads) -> NodeId {
        self.graph.push(&self.step.name, op, reads)
    }

    /// Checkpoints find a node's state by this name.
    pub fn next_state_name(&mut self) -> String {
        self.states += 1;
        let step = self.step.name.to_ascii_lowercase();
        if self.states == 1 { step } else { format!("{step}#{}", self.states) }
    }

    /// Computes `exprs`, which give `columns`.
    pub fn map(&mut self, input: &Relation, exprs: &[Expr], columns: DFSchemaRef) -> Result<Relation> {
        let from = &input.columns;
        let compiled = exprs.iter().map(|expr| compile(expr, from, self.catalog)).collect::<Result<_>>()?;
        let schema = streamjob_batch::nullable(columns.as_arrow());
        let op = Op::Map(input.stream.node, Map::Project(compiled, schema.clone()));
        let stream = Stream {
            node: self.push(op, Reads::of_projection(exprs, from)),
            schema,
            properties: projected(input.properties(), exprs, from),
            lineages: input.stream.lineages.iter().map(|lineage| lineage.project(exprs, from)).collect(),
        };
        Ok(Relation { stream, columns })
    }

    /// Like [`Self::map`], with casts to the types of `columns`.
    pub fn map_to(&mut self, input: &Relation, exprs: &[Expr], columns: DFSchemaRef) -> Result<Relation> {
        let casts = exprs.iter().zip(columns.fields()).map(|(expr, to)| cast_to(expr, to.data_type(), &input.columns));
        self.map(input, &casts.collect::<Result<Vec<_>>>()?, columns)
    }

    /// Computes `exprs` in the types that state can hold. The columns are named by their numbers.
    pub fn map_to_stored(&mut self, input: &Relation, exprs: &[Expr]) -> Result<Relation> {
        // DataFusion's names for computed columns hold aliases of tables, and may change with its version.
        let name = |(at, expr)| {
            Some(describe(expr))
                .filter(|it| types::is_word(it) && !it.starts_with(GENERATED))
                .unwrap_or(format!("${at}"))
        };
        let fields =
            exprs.iter().enumerate().map(|it| Ok(Field::new(name(it), stored_type(it.1, &input.columns)?, true)));
        let schema = Arc::new(Schema::new(fields.collect::<Result<Vec<_>>>()?));
        let mut stored = self.map_to(input, exprs, numbered(schema.fields().iter().map(|field| field.data_type()))?)?;
        // Messages and fingerprints name the columns as the SQL does.
        if let Op::Map(_, Map::Project(_, named)) = &mut self.graph.plan.nodes[stored.stream.node].op {
            *named = schema.clone();
        }
        stored.stream.schema = schema;
        Ok(stored)
    }

    /// Adds a column after the others, and returns it too.
    pub fn append(&mut self, input: &Relation, name: &str, expr: Expr) -> Result<(Relation, Expr)> {
        let (columns, added) = with_columns(&input.columns, [(name, expr.get_type(&input.columns)?)])?;
        Ok((self.map(input, &[all_columns(&input.columns), vec![expr]].concat(), columns)?, added[0].clone()))
    }
}

/// The properties of `exprs`, given those of the `columns` that they read.
pub fn projected(input: &Properties, exprs: &[Expr], columns: &DFSchema) -> Properties {
    let (same, wider): (Vec<_>, Vec<_>) = exprs.iter().map(|it| (unchanged(it, columns), widened(it, columns))).unzip();
    let mut properties = input.moved(
        |column| (0..exprs.len()).filter(|&at| same[at] == Some(column)).collect(),
        |column| [&same, &wider].into_iter().find_map(|found| found.iter().position(|it| *it == Some(column))),
    );
    properties.processing_times.extend((0..exprs.len()).filter(|&at| is_now(&exprs[at], columns)));
    properties
}

pub fn stored_type(expr: &Expr, columns: &DFSchema) -> Result<DataType> {
    let data_type = expr.get_type(columns)?;
    types::state_type(&data_type).ok_or_else(|| unsupported_type(&describe(expr), &data_type))
}

pub fn cast_to(expr: &Expr, to: &DataType, columns: &DFSchema) -> Result<Expr> {
    Ok(match expr.get_type(columns)? {
        from if from == *to => expr.clone(),
        _ if to.is_null() => lit(ScalarValue::Null),
        _ => cast(expr.clone().unalias(), to.clone()),
    })
}

/// Columns of these types, named by their numbers.
pub fn numbered<'a>(types: impl Iterator<Item = &'a DataType>) -> Result<DFSchemaRef> {
    let fields = types.enumerate().map(|(number, it)| Field::new(number.to_string(), it.clone(), true));
    Ok(Arc::new(DFSchema::try_from(Schema::new(fields.collect::<Vec<_>>()))?))
}

/// `columns` and then more, whose names are made to be new. Returns those too.
pub fn with_columns<'a>(
    columns: &DFSchema,
    more: impl IntoIterator<Item = (&'a str, DataType)>,
) -> Result<(DFSchemaRef, Vec<Expr>)> {
    let fields = more.into_iter().map(|(name, data_type)| {
        let mut name = format!("{GENERATED}{name}");
        while columns.has_column_with_unqualified_name(&name) {
            name.push('_');
        }
        Field::new(name, data_type, true)
    });
    let fields: Vec<_> = fields.collect();
    let added = fields.iter().map(|field| Expr::Column(Column::from_name(field.name()))).collect();
    Ok((Arc::new(columns.join(&DFSchema::try_from(Schema::new(fields))?)?), added))
}
