//! A pipeline as a graph of operations that are known to be correct on a stream.
//!
//! DataFusion parses, types and evaluates the SQL. Its optimizer and its operators are not used:
//! they assume input that ends, and their state has no stable format.

mod catalog;
mod checked;
mod compatibility;
mod expr;
mod fingerprint;
mod functions;
mod grouping;
mod lower;
mod probe;
mod refusal;
#[cfg(test)]
mod tests;
pub mod types;
mod typing;
mod window;

use std::sync::Arc;

pub use checked::goes_by_text;
pub use compatibility::{Layout, compare};
use datafusion::{
    arrow::datatypes::{DataType, Field, Schema, SchemaRef},
    physical_expr::PhysicalExpr,
};
pub use expr::explain;
pub use fingerprint::Definitions;
pub use grouping::{Aggregate, Fold, Grouping};
use streamjob_api as api;
use streamjob_api::{Duration, Failure, Invalid, OnError, Pipeline, require};
use streamjob_batch::Shape;
pub use window::{Clock, Window};

use self::{
    catalog::{Catalog, Typing},
    fingerprint::Branch,
};

/// A long chain of operators is a deep tree, which takes recursion even to refuse and drop.
const STACK_BYTES: usize = 128 << 20;

/// An index into [`Plan::nodes`].
pub type NodeId = usize;

#[derive(Debug, Default)]
pub struct Plan {
    pub sources: Vec<SourcePlan>,
    /// Every node comes after those that it reads.
    pub nodes: Vec<Node>,
    pub sinks: Vec<(NodeId, SinkPlan)>,
    pub dead_letter: Option<SinkPlan>,
}

#[derive(Debug)]
pub struct SourcePlan {
    pub spec: api::Source,
    pub schema: SchemaRef,
    /// The columns that something reads.
    pub needed: Vec<bool>,
    pub time_column: Option<usize>,
    /// Every window over this source ends at a multiple of this many microseconds. 0 without windows.
    pub grid: i64,
}

#[derive(Clone, Debug)]
pub struct SinkPlan {
    pub spec: api::Sink,
    pub shape: Shape,
}

#[derive(Debug)]
pub struct Node {
    /// The step or source that it is part of.
    pub step: String,
    /// Whether its rows are that step's result.
    pub is_result: bool,
    pub op: Op,
}

#[derive(Clone, Debug)]
pub enum Op {
    Source(usize),
    Map(NodeId, Map),
    Union(Vec<NodeId>),
    Group(NodeId, Arc<Grouping>),
    Function(NodeId, Arc<Call>),
}

/// An operation that looks at one row at a time.
#[derive(Clone, Debug)]
pub enum Map {
    Filter(Arc<dyn PhysicalExpr>),
    /// The schema ends in the position columns, which have no expression.
    Project(Vec<Arc<dyn PhysicalExpr>>, SchemaRef),
}

/// A function step.
#[derive(Debug)]
pub struct Call {
    pub spec: api::Function,
    pub key: Vec<usize>,
    pub key_types: Vec<DataType>,
    pub output: SchemaRef,
    pub state: StateSpec,
}

/// What a node keeps in checkpoints.
#[derive(Clone, Debug)]
pub struct StateSpec {
    /// The step's name in lower case. A step's second GROUP BY adds `#2`, and so on.
    pub name: String,
    /// Says what the bytes mean. State saved under another fingerprint cannot be used.
    pub fingerprint: String,
    /// Says how the values that the fingerprint names are computed.
    pub definitions: Definitions,
    pub ttl: Option<Duration>,
}

/// A stream of rows that SQL can read.
#[derive(Clone, Debug)]
struct Relation {
    node: NodeId,
    schema: SchemaRef,
    /// If a key's later row replaces its earlier one: the key's columns.
    updating_key: Option<Vec<usize>>,
    /// The column that a watermark speaks of, and where that watermark comes from.
    time: Option<(usize, Clock)>,
    /// The source whose columns these are, unchanged.
    source: Option<usize>,
    branches: Vec<Branch>,
    /// Empty but for the result of a step.
    literals: typing::Literals,
}

impl Node {
    pub fn state(&self) -> Option<&StateSpec> {
        match &self.op {
            Op::Group(_, grouping) => Some(&grouping.state),
            Op::Function(_, call) if !call.key.is_empty() => Some(&call.state),
            _ => None,
        }
    }
}

impl Plan {
    /// Plans a pipeline that has passed its validation.
    pub fn new(pipeline: &Pipeline) -> Result<Self, Invalid> {
        Self::try_new(pipeline).map_err(|failure| Invalid::new("spec.pipeline", failure.message))?
    }

    /// The outer error is the machine's fault, not the pipeline's, so another try may help.
    pub fn try_new(pipeline: &Pipeline) -> Result<Result<Self, Invalid>, Failure> {
        Self::on_own_thread(pipeline, Typing::Exact)
    }

    /// The plan under which state without definitions was saved. It is never run.
    pub fn as_first_released(pipeline: &Pipeline) -> Result<Result<Self, Invalid>, Failure> {
        Self::on_own_thread(pipeline, Typing::DataFusion)
    }

    fn on_own_thread(pipeline: &Pipeline, typing: Typing) -> Result<Result<Self, Invalid>, Failure> {
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().name("planner".into()).stack_size(STACK_BYTES);
            let planner = thread.spawn_scoped(scope, || Self::build(pipeline, typing));
            let planner = planner
                .map_err(|error| Failure::new(api::Reason::Crashed, format!("cannot create a thread: {error}")))?;
            Ok(planner.join().unwrap_or_else(|_| Err(Invalid::new("spec.pipeline", "the SQL planner panicked on it"))))
        })
    }

    fn build(pipeline: &Pipeline, typing: Typing) -> Result<Self, Invalid> {
        let mut plan = Self::default();
        let mut catalog = Catalog::new(typing);
        for (index, source) in pipeline.sources.iter().enumerate() {
            let relation = plan.add_source(source, &catalog, &format!("spec.pipeline.sources[{index}]"))?;
            catalog.add(&source.name, relation);
        }
        for (index, step) in pipeline.steps.iter().enumerate() {
            let field = format!("spec.pipeline.steps[{index}]");
            let first = plan.nodes.len();
            let relation = match &step.function {
                Some(function) => {
                    let field = format!("{field}.function");
                    let input = catalog.named(pipeline.input(function.from.as_deref(), index, &field)?, &field)?;
                    plan.add_function(step, function, input, &catalog, &field)?
                }
                None => lower::step(&mut plan, &catalog, step)
                    .map_err(|error| Invalid::new(format!("{field}.sql"), explain(&error)))?,
            };
            require(
                step.state_ttl.is_none()
                    || plan.nodes[first..].iter().any(|node| node.state().is_some_and(|state| state.ttl.is_some())),
                format!("{field}.stateTtl"),
                "applies only to a GROUP BY without a window, or a function with keyBy; remove it",
            )?;
            plan.nodes[relation.node].is_result = true;
            catalog.add(&step.name, relation);
        }
        for (field, sink) in pipeline.all_sinks().take(pipeline.sinks.len()) {
            let input = catalog.named(pipeline.input(sink.from.as_deref(), pipeline.steps.len(), &field)?, &field)?;
            plan.need_all(input);
            let names =
                |key: &Vec<usize>| key.iter().map(|&column| input.schema.field(column).name().clone()).collect();
            let shape = Shape { schema: input.schema.clone(), updating_key: input.updating_key.as_ref().map(names) };
            plan.sinks.push((input.node, SinkPlan { spec: sink.clone(), shape }));
        }
        if let Some(spec) = pipeline.on_error.as_ref().and_then(OnError::named_dead_letter) {
            let shape = Shape { schema: dead_letter_schema(), updating_key: None };
            plan.dead_letter = Some(SinkPlan { spec, shape });
            // A dead letter must hold the whole row, not only what the SQL looked at.
            plan.sources.iter_mut().for_each(|source| source.needed.fill(true));
        }
        Ok(plan)
    }

    /// Every sink, with the one for dead letters last.
    pub fn all_sinks(&self) -> impl Iterator<Item = &SinkPlan> {
        self.sinks.iter().map(|(_, sink)| sink).chain(&self.dead_letter)
    }

    /// The nodes that keep state.
    pub fn states(&self) -> impl Iterator<Item = (NodeId, &StateSpec)> {
        self.nodes.iter().enumerate().filter_map(|(id, node)| Some((id, node.state()?)))
    }

    fn push(&mut self, step: &str, op: Op) -> NodeId {
        self.nodes.push(Node { step: step.to_owned(), is_result: false, op });
        self.nodes.len() - 1
    }

    fn need_all(&mut self, relation: &Relation) {
        if let Some(source) = relation.source {
            self.sources[source].needed.fill(true);
        }
    }

    fn add_source(&mut self, spec: &api::Source, catalog: &Catalog, field: &str) -> Result<Relation, Invalid> {
        let schema = types::parse_schema(&spec.schema, catalog, field)?;
        let time_column = spec.event_time.as_ref().map(|time| {
            let field = format!("{field}.eventTime.column");
            let column = types::find_column(&schema, &time.column, &field)?;
            let is_time = schema.field(column).data_type() == &types::timestamp();
            require(is_time, field, format!("`{}` must be a TIMESTAMP in the schema", time.column)).map(|()| column)
        });
        let time_column = time_column.transpose()?;
        let index = self.sources.len();
        // NOT NULL is a rule that the user wants checked, whatever the SQL reads.
        let columns = schema.fields().iter().enumerate();
        let needed = columns.map(|(column, field)| Some(column) == time_column || !field.is_nullable()).collect();
        self.sources.push(SourcePlan { spec: spec.clone(), schema: schema.clone(), needed, time_column, grid: 0 });
        let node = self.push(&spec.name, Op::Source(index));
        self.nodes[node].is_result = true;
        let time = time_column.map(|column| (column, Clock::of_source(index)));
        let (branches, schema) = (vec![Branch::of(&spec.name, &schema)], streamjob_batch::nullable(&schema));
        Ok(Relation { node, schema, updating_key: None, time, source: Some(index), branches, literals: Vec::new() })
    }

    fn add_function(
        &mut self,
        step: &api::Step,
        spec: &api::Function,
        input: &Relation,
        catalog: &Catalog,
        field: &str,
    ) -> Result<Relation, Invalid> {
        require(input.updating_key.is_none(), format!("{field}.from"), refusal::after_updates("a function"))?;
        self.need_all(input);
        let output = types::parse_schema(&spec.schema, catalog, field)?;
        let key = spec.key_by().iter().map(|name| types::find_column(&input.schema, name, &format!("{field}.keyBy")));
        let key = key.collect::<Result<Vec<_>, _>>()?;
        let described = key.iter().map(|&column| input.schema.field(column));
        let described: Vec<_> =
            described.map(|column| format!("{} {}", column.name(), types::name(column.data_type()))).collect();
        let fingerprint = format!("function by ({})", described.join(", "));
        let definitions = fingerprint::definitions(&input.branches, &[], &key);
        let state = StateSpec { name: step.name.to_ascii_lowercase(), fingerprint, definitions, ttl: step.state_ttl };
        let time = input.time.clone().and_then(|(column, clock)| {
            let (column, kept) = output.column_with_name(input.schema.field(column).name())?;
            (kept.data_type() == &types::timestamp()).then_some((column, clock))
        });
        let schema = streamjob_batch::nullable(&output);
        let key_types = key.iter().map(|&column| input.schema.field(column).data_type().clone()).collect();
        let call = Call { spec: spec.clone(), key, key_types, output, state };
        let node = self.push(&step.name, Op::Function(input.node, Arc::new(call)));
        let branches = vec![Branch::of(&step.name, &schema)];
        Ok(Relation { node, schema, updating_key: None, time, source: None, branches, literals: Vec::new() })
    }
}

/// The columns of the rows that a dead-letter sink is given.
pub fn dead_letter_schema() -> SchemaRef {
    let text = ["stage", "origin", "position", "error", "record"].map(|name| Field::new(name, DataType::Utf8, true));
    Arc::new(Schema::new([&text[..], &[Field::new("raw", DataType::Binary, true)]].concat()))
}
