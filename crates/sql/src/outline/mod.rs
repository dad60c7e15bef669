//! What the planner knows of each source, step and sink, for people to read.

mod operation;
mod part;
mod state;

pub(crate) use part::Part;
pub use part::Role;
use serde::Serialize;
pub use state::{Bound, State};
use streamjob_api::Dialect;

use crate::{
    catalog::Catalog,
    graph::Graph,
    plan::NodeId,
    stream::{ChangelogMode, Stream},
    types,
};

/// How rows relate to earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Emits {
    /// Every row is final.
    Appends,
    /// A row replaces the earlier one with its key.
    Updates,
    /// A row can also be deleted.
    Retracts,
}

#[derive(Clone, Debug, Serialize)]
pub struct Column {
    pub name: String,
    /// As the pipeline's dialect names it.
    #[serde(rename = "type")]
    pub type_name: String,
}

/// A source, a step or a sink.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outline {
    pub role: Role,
    pub name: String,
    /// What it does to its rows, in order.
    pub operations: Vec<String>,
    pub emits: Emits,
    pub columns: Vec<Column>,
    /// The columns in which no two rows agree. An empty key means that there is just one row.
    pub key: Option<Vec<String>>,
    pub event_time: Vec<String>,
    pub state: Vec<State>,
}

impl Graph {
    /// Notes that the nodes from `first` on make up `name`, which emits or writes `stream`.
    pub(crate) fn end_part(&mut self, role: Role, name: &str, first: NodeId, stream: &Stream) {
        self.parts.push(Part { role, name: name.into(), nodes: first..self.plan.nodes.len(), stream: stream.clone() });
    }
}

/// Sources, steps and sinks, each in the manifest's order.
pub(crate) fn of(graph: &Graph, catalog: &Catalog) -> Vec<Outline> {
    graph.parts.iter().map(|part| outline(graph, catalog, part)).collect()
}

fn outline(graph: &Graph, catalog: &Catalog, Part { role, name, nodes, stream }: &Part) -> Outline {
    let properties = &stream.properties;
    let mut operations: Vec<_> = nodes.clone().filter_map(|node| operation::describe(&graph.plan, node)).collect();
    operations.dedup();
    if *role == Role::Step && graph.views.contains_key(&name.to_ascii_lowercase()) {
        operations.push("rank, as a part of each step that reads it".into());
    }
    let sink = graph.plan.sinks.iter().find(|(_, sink)| *role == Role::Sink && sink.spec.name == *name);
    let own_key = properties.keys.first().map(|key| stream.column_names(key));
    Outline {
        role: *role,
        name: name.clone(),
        operations,
        emits: match properties.changelog {
            ChangelogMode::AppendOnly => Emits::Appends,
            ChangelogMode::Updating => Emits::Updates,
            ChangelogMode::Retracting => Emits::Retracts,
        },
        columns: if *role == Role::Sink { Vec::new() } else { columns(catalog, name, stream) },
        key: match sink {
            Some((_, sink)) => sink.spec.key().map(Vec::from).or_else(|| sink.shape.updating_key.clone()),
            None => own_key,
        },
        event_time: stream.column_names(&properties.event_times),
        state: nodes.clone().filter_map(|node| state::describe(graph, node)).collect(),
    }
}

fn columns(catalog: &Catalog, name: &str, stream: &Stream) -> Vec<Column> {
    match catalog.flink_columns(name).ok().filter(|_| catalog.dialect == Dialect::Flink) {
        Some(columns) => columns.into_iter().map(|(name, kind)| Column { name, type_name: kind.to_string() }).collect(),
        None => {
            let fields = stream.schema.fields().iter();
            fields.map(|it| Column { name: it.name().clone(), type_name: types::name(it.data_type()) }).collect()
        }
    }
}
