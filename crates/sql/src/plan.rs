//! The planner's result: a graph of operations from sources to sinks, which the engine runs.

use std::{collections::BTreeMap, sync::Arc};

use datafusion::{
    arrow::datatypes::{DataType, SchemaRef},
    physical_expr::PhysicalExpr,
};
use streamjob_api::{self as api, Duration};
use streamjob_batch::Shape;

use crate::{expr::read_time::uses_read_time, window::Window};

/// What the name of a sink's state starts with, since a sink may be named like a step.
pub(crate) const SINK_STATE: &str = "sink:";

/// An index into [`Plan::nodes`].
pub type NodeId = usize;

#[derive(Debug, Default)]
pub struct Plan {
    pub sources: Vec<SourcePlan>,
    /// Every node comes after its inputs.
    pub nodes: Vec<Node>,
    /// Each sink, with the node whose rows it writes.
    pub sinks: Vec<(NodeId, SinkPlan)>,
    pub dead_letter: Option<SinkPlan>,
}

impl Plan {
    /// Every sink, with the one for dead letters last.
    pub fn all_sinks(&self) -> impl Iterator<Item = &SinkPlan> {
        self.sinks.iter().map(|(_, sink)| sink).chain(&self.dead_letter)
    }

    /// Whether any expression calls `now()`, so that rows must carry the time at which they were read.
    pub fn uses_read_time(&self) -> bool {
        self.nodes.iter().any(|node| match &node.op {
            Op::Map(_, Map::Filter(predicate)) => uses_read_time(predicate),
            Op::Map(_, Map::Project(exprs, _)) => exprs.iter().any(uses_read_time),
            Op::GroupBy(_, group_by) => {
                let keys = group_by.keys.iter().map(|key| &key.value);
                keys.chain(group_by.aggregates.iter().map(|aggregate| &aggregate.value)).any(uses_read_time)
            }
            _ => false,
        })
    }

    /// The nodes that have state.
    pub fn states(&self) -> impl Iterator<Item = (NodeId, &StateSpec)> {
        self.nodes.iter().enumerate().filter_map(|(id, node)| Some((id, node.state()?)))
    }
}

#[derive(Debug)]
pub struct SourcePlan {
    pub spec: api::Source,
    /// The columns that its connector reads, as they are declared.
    pub schema: SchemaRef,
    /// For each column, whether it must be decoded.
    pub needed: Vec<bool>,
    pub time_column: Option<TimeColumn>,
    /// Every window over this source ends at a multiple of this many microseconds. 0 without windows.
    pub window_period: i64,
}

/// Where a source's event time comes from.
#[derive(Clone, Debug)]
pub enum TimeColumn {
    /// Holds the index of a column that is read.
    Read(usize),
    Computed(Arc<dyn PhysicalExpr>),
}

#[derive(Clone, Debug)]
pub struct SinkPlan {
    pub spec: api::Sink,
    pub shape: Shape,
    /// For a sink that needs all rows of a key on one worker: the key's columns.
    pub exchange_key: Option<Vec<usize>>,
}

#[derive(Debug)]
pub struct Node {
    /// The step or source that the node is part of.
    pub step: String,
    /// Whether the node's rows are that step's result.
    pub is_result: bool,
    pub op: Op,
}

impl Node {
    pub fn state(&self) -> Option<&StateSpec> {
        match &self.op {
            Op::GroupBy(_, group_by) => Some(&group_by.state),
            Op::Function(_, call) if !call.key.is_empty() => Some(&call.state),
            Op::Normalize(_, normalize) => Some(&normalize.state),
            Op::SinkChanges(_, changes) => changes.state.as_ref(),
            _ => None,
        }
    }
}

/// What a node does, and which nodes it reads.
#[derive(Clone, Debug)]
pub enum Op {
    /// Holds an index into [`Plan::sources`].
    Source(usize),
    Map(NodeId, Map),
    Union(Vec<NodeId>),
    GroupBy(NodeId, Arc<GroupBy>),
    Function(NodeId, Arc<FunctionCall>),
    Unnest(NodeId, Unnest),
    Normalize(NodeId, Arc<Normalize>),
    SinkChanges(NodeId, Arc<SinkChanges>),
}

impl Op {
    pub fn inputs(&self) -> &[NodeId] {
        match self {
            Self::Source(_) => &[],
            Self::Map(input, _)
            | Self::GroupBy(input, _)
            | Self::Function(input, _)
            | Self::Unnest(input, _)
            | Self::Normalize(input, _)
            | Self::SinkChanges(input, _) => std::slice::from_ref(input),
            Self::Union(inputs) => inputs,
        }
    }

    /// Empty unless it is a GROUP BY.
    pub fn aggregates(&self) -> &[Aggregate] {
        match self {
            Self::GroupBy(_, group_by) => &group_by.aggregates,
            _ => &[],
        }
    }
}

/// An operation that looks at one row at a time.
#[derive(Clone, Debug)]
pub enum Map {
    Filter(Arc<dyn PhysicalExpr>),
    Project(Vec<Arc<dyn PhysicalExpr>>, SchemaRef),
}

/// Makes a row of each element of some array columns, which stand side by side until the longest ends.
#[derive(Clone, Debug)]
pub struct Unnest {
    pub arrays: Vec<usize>,
    /// Whether a row whose arrays are null, or are empty, gives one row with nulls and not none.
    pub keeps_null: bool,
    pub keeps_empty: bool,
    /// For each column. One that is not read becomes null, since it would be copied for every element.
    pub is_read: Vec<bool>,
    pub schema: SchemaRef,
}

/// Keeps each key's last row, and so turns upserts and deletes into retractions and inserts.
#[derive(Debug)]
pub struct Normalize {
    pub key: Vec<usize>,
    pub schema: SchemaRef,
    /// Whether its input is a source's, with the columns for changes. Otherwise every row is an upsert.
    pub is_source: bool,
    pub state: StateSpec,
}

/// Turns retractions and inserts into the changes that a sink takes, which [`streamjob_batch::Change`] describes.
#[derive(Debug)]
pub struct SinkChanges {
    pub mode: SinkMode,
    /// That of its input.
    pub schema: SchemaRef,
    /// Only [`SinkMode::SharedKey`] puts anything in it.
    pub state: Option<StateSpec>,
}

#[derive(Debug)]
pub enum SinkMode {
    /// Each change has its old row too. Without a `key`, an update is a delete and an insert.
    Envelope { key: Option<Vec<usize>> },
    /// No two rows have the same `key` at once.
    UniqueKey { key: Vec<usize> },
    /// Several rows may have one `key`. The state holds them all, and the sink gets the newest.
    SharedKey { key: Vec<usize> },
}

/// A function step.
#[derive(Debug)]
pub struct FunctionCall {
    pub spec: api::Function,
    /// The indices of the `keyBy` columns in the input. Empty for a function without state.
    pub key: Vec<usize>,
    pub key_types: Vec<DataType>,
    /// Whether its input has an event time, and so a watermark that can fire timers.
    pub has_event_time: bool,
    pub output: SchemaRef,
    pub state: StateSpec,
}

/// A GROUP BY.
#[derive(Debug)]
pub struct GroupBy {
    pub state: StateSpec,
    /// The items of GROUP BY other than the window, sorted by name.
    pub keys: Vec<Key>,
    pub window: Option<GroupWindow>,
    /// Sorted by name, so that reordering the SELECT list does not change the saved state.
    pub aggregates: Vec<Aggregate>,
    /// The result's columns.
    pub schema: SchemaRef,
    pub replacements: Replacements,
}

/// A step's `keepState` and `resetState`.
#[derive(Clone, Debug, Default)]
pub struct Replacements {
    pub keep: Vec<api::Replacement>,
    pub reset: Vec<api::Replacement>,
}

#[derive(Debug)]
pub struct Key {
    pub name: String,
    pub value: Arc<dyn PhysicalExpr>,
    pub data_type: DataType,
    /// Its index in the result.
    pub column: usize,
}

/// The `tumble` or `hop` of a GROUP BY.
#[derive(Debug)]
pub struct GroupWindow {
    pub window: Window,
    /// The index of the event time in the input.
    pub time_column: usize,
    /// The index of the window's start in the result.
    pub column: usize,
}

#[derive(Debug)]
pub struct Aggregate {
    pub name: String,
    pub function: AggregateFunction,
    /// The argument. It is null for a row that the aggregate skips, such as one that fails its FILTER.
    pub value: Arc<dyn PhysicalExpr>,
    pub input_type: DataType,
    pub result_type: DataType,
    /// Its index in the result.
    pub column: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AggregateFunction {
    Count,
    Sum,
    Avg,
    Min,
    Max,
}

impl AggregateFunction {
    /// The function that SQL calls `name`.
    pub(crate) fn named(name: &str) -> Option<Self> {
        match name {
            "count" => Some(Self::Count),
            "sum" => Some(Self::Sum),
            "avg" => Some(Self::Avg),
            "min" => Some(Self::Min),
            "max" => Some(Self::Max),
            _ => None,
        }
    }
}

/// The state that a node saves in checkpoints.
#[derive(Clone, Debug)]
pub struct StateSpec {
    /// The step's name in lower case. A step's second GROUP BY adds `#2`, and so on.
    pub name: String,
    /// Names the saved keys and aggregates, with their types.
    pub fingerprint: String,
    /// Says how the values that the fingerprint names are computed.
    pub definitions: Definitions,
    pub ttl: Option<Duration>,
    /// The names of further tables, which are kept or dropped with this state. Only a function has any.
    pub timer_tables: Vec<String>,
}

impl StateSpec {
    /// The names of its tables. The first is its own.
    pub fn tables(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.name).chain(&self.timer_tables)
    }
}

/// How a state's aggregates and keys are computed from the columns of each source, by the source's name.
/// A source has several definitions if its rows reach the state through several inputs of a UNION ALL.
pub type Definitions = BTreeMap<String, Vec<String>>;
