//! Adds a keyed operation to the graph, between the projections to and from the columns that it works on.

use std::sync::Arc;

use datafusion::{
    arrow::{
        array::{ArrayRef, AsArray},
        datatypes::{DataType, TimestampMicrosecondType},
    },
    common::{
        DFSchemaRef, Result,
        tree_node::{Transformed, TreeNode},
    },
    logical_expr::{Expr, SortExpr},
};
use streamjob_api::Duration;

use super::{
    builder::{Builder, Relation, cast_to, numbered},
    inspect::{all_columns, column_at, unchanged},
};
use crate::{
    functions::scalar::Function,
    graph::KeyedDraft,
    keyed::{Keyed, KeyedInput, KeyedKind, SortKey},
    plan::{Op, StateSpec},
    state::lineage::Lineage,
    stream::{Properties, Stream},
    types,
    usage::Reads,
    window::Closing,
};

/// One input of a keyed operation.
pub struct Side<'a> {
    pub rows: &'a Relation,
    pub key: Vec<Expr>,
    pub arguments: Vec<Expr>,
    /// Whether the operation has a use for the columns of `rows`.
    pub hands_on: bool,
    pub ttl: Option<Duration>,
}

impl<'a> Side<'a> {
    pub fn new(rows: &'a Relation, key: Vec<Expr>, ttl: Option<Duration>) -> Self {
        Self { rows, key, arguments: Vec::new(), hands_on: true, ttl }
    }

    /// The number of the argument `expr`, which is added unless it is there.
    pub fn argument(&mut self, expr: Expr) -> usize {
        self.arguments.iter().position(|known| *known == expr).unwrap_or_else(|| {
            self.arguments.push(expr);
            self.arguments.len() - 1
        })
    }

    pub fn sort_keys(&mut self, order: &[SortExpr]) -> Vec<SortKey> {
        let key = |it: &SortExpr| SortKey {
            argument: self.argument(it.expr.clone()),
            descending: !it.asc,
            nulls_first: it.nulls_first,
        };
        order.iter().map(key).collect()
    }

    /// Makes each key end with its window, which the column `by` tells.
    pub fn close_by(&mut self, by: (usize, Closing)) {
        self.key.push(closing_time(column_at(&self.rows.columns, by.0), vec![by.1]));
        self.ttl = None;
    }
}

/// The column among `key` that tells best when a row's window closes.
pub fn window_in(key: &[Expr], input: &Relation) -> Option<(usize, Closing)> {
    let is_in_key = |column| key.iter().any(|expr| unchanged(expr, &input.columns) == Some(column));
    input
        .properties()
        .windows
        .iter()
        .copied()
        .filter(|(column, _)| is_in_key(*column))
        .min_by_key(|it| !it.1.is_exact())
}

/// The latest time that any of `closings` gives for `column`.
pub fn closing_time(column: Expr, closings: Vec<Closing>) -> Expr {
    let body = move |arguments: &[ArrayRef], _: &DataType| {
        let latest = |value| closings.iter().fold(i64::MIN, |latest, closing| closing.time(value).max(latest));
        let times =
            arguments[0].as_primitive::<TimestampMicrosecondType>().unary::<_, TimestampMicrosecondType>(latest);
        Ok(Arc::new(times.with_timezone(types::UTC)) as ArrayRef)
    };
    Function::returning("closing_time", types::timestamp(), body).call(vec![column])
}

/// The columns of a keyed operation's result.
pub struct Layout {
    inputs: Vec<(Stream, KeyedInput)>,
    key_columns: usize,
    /// For each input: where its own columns start here, and their names and types.
    handed_on: Vec<(usize, DFSchemaRef)>,
    results: usize,
    pub columns: DFSchemaRef,
}

impl Layout {
    /// Adds the projections before the operation, which computes values of the types `results`.
    pub fn new(builder: &mut Builder, sides: Vec<Side>, results: Vec<DataType>) -> Result<Self> {
        let (key_columns, mut inputs, mut handed_on, mut types) = (sides[0].key.len(), vec![], vec![], vec![]);
        for Side { rows, key, arguments, hands_on, ttl } in sides {
            let own = if hands_on { all_columns(&rows.columns) } else { Vec::new() };
            let stored = builder.map_to_stored(rows, &[key, arguments.clone(), own.clone()].concat())?.stream;
            let fields = stored.schema.fields().iter().skip(if inputs.is_empty() { 0 } else { key_columns });
            types.extend(fields.map(|field| field.data_type().clone()));
            handed_on.push((types.len() - own.len(), rows.columns.clone()));
            let (arguments, retracts) = (arguments.len(), rows.properties().retracts());
            inputs.push((stored, KeyedInput { arguments, is_kept: vec![true; arguments + own.len()], retracts, ttl }));
        }
        Ok(Self {
            inputs,
            key_columns,
            handed_on,
            results: types.len(),
            columns: numbered(types.iter().chain(&results))?,
        })
    }

    pub fn key(&self) -> Vec<Expr> {
        all_columns(&self.columns)[..self.key_columns].to_vec()
    }

    /// The columns that `input` hands on.
    pub fn rows(&self, input: usize) -> Vec<Expr> {
        let (start, columns) = &self.handed_on[input];
        all_columns(&self.columns)[*start..start + columns.fields().len()].to_vec()
    }

    pub fn results(&self) -> Vec<Expr> {
        all_columns(&self.columns)[self.results..].to_vec()
    }

    /// `expr`, which reads the inputs' columns, over these.
    pub fn translate(&self, expr: Expr) -> Result<Expr> {
        let translated = expr.transform_up(|expr| {
            let found = self.handed_on.iter().find_map(|(start, columns)| {
                let index = columns.maybe_index_of_column(expr.try_as_col()?)?;
                Some(cast_to(&column_at(&self.columns, start + index), columns.field(index).data_type(), &self.columns))
            });
            found.map_or(Ok(Transformed::no(expr)), |column| column.map(Transformed::yes))
        });
        Ok(translated?.data)
    }

    /// Adds the operation, and the projection after it.
    pub fn finish(self, builder: &mut Builder, operation: Operation, result: Outcome) -> Result<Relation> {
        let Operation { kind, words, closes, condition } = operation;
        let (streams, inputs): (Vec<_>, Vec<_>) = self.inputs.into_iter().unzip();
        let schema = streamjob_batch::nullable(self.columns.as_arrow());
        let (key_columns, retracts) = (self.key_columns, result.properties.retracts());
        let keyed = Keyed { kind, inputs, key_columns, closes, retracts, schema: schema.clone() };
        let state = StateSpec { name: builder.next_state_name(), ..StateSpec::default() };
        let op = Op::Keyed(streams.iter().map(|input| input.node).collect(), Arc::new(keyed), state);
        let node = builder.push(op, Reads::of(&condition, &self.columns));
        builder.graph.keyed.insert(node, KeyedDraft { operation: words, inputs: streams });

        let stream = Stream { node, schema, properties: Properties::default(), lineages: Vec::new() };
        let mut picked = builder.map_to(&Relation { stream, columns: self.columns }, &result.exprs, result.columns)?;
        (picked.stream.properties, picked.stream.lineages) = (result.properties, result.lineages);
        Ok(picked)
    }
}

pub struct Operation {
    pub kind: KeyedKind,
    /// For its fingerprint.
    pub words: String,
    pub closes: bool,
    /// What it evaluates over the layout's columns.
    pub condition: Option<Expr>,
}

impl Operation {
    pub fn new(kind: KeyedKind, words: impl Into<String>, closes: bool) -> Self {
        Self { kind, words: words.into(), closes, condition: None }
    }
}

/// What SQL sees of a keyed operation.
pub struct Outcome {
    /// Over the layout's columns.
    pub exprs: Vec<Expr>,
    pub columns: DFSchemaRef,
    pub properties: Properties,
    pub lineages: Vec<Lineage>,
}

impl Outcome {
    /// The rows of `input`, followed by the operation's results, which `definitions` stand for in lineages.
    pub fn extending(
        input: &Relation,
        layout: &Layout,
        definitions: &[Expr],
        columns: DFSchemaRef,
        properties: Properties,
    ) -> Self {
        let defined = [&all_columns(&input.columns), definitions].concat();
        let lineages = input.stream.lineages.iter().map(|it| it.project(&defined, &input.columns)).collect();
        Self { exprs: [layout.rows(0), layout.results()].concat(), columns, properties, lineages }
    }
}
