//! Takes the place of every sink, and passes its rows to the caller.

use arrow::{
    array::{Array, AsArray, RecordBatch},
    compute::SortOptions,
    datatypes::{Int8Type, SchemaRef},
    row::{RowConverter, SortField},
};
use async_trait::async_trait;
use streamjob_api::{Failure, Sink, Source};
use streamjob_batch::{BEFORE, CHANGE, Shape, find_name};
use streamjob_connectors::{
    BadRecord, Connectors, LookupOptions, LookupTable, OpenSink, ReadOptions, Reader, Registry, SharedPolicy,
    SinkCommitter, SinkWriter, Staged, format::columns_only,
};
use streamjob_sql::{Op, Plan, SinkPlan};
use streamjob_worker::{
    crashed,
    workload::{Barrier, Context},
};
use tokio::sync::mpsc;

use super::{
    cells::{self, Row},
    event::{Change, Event},
    read_only,
};

/// The table that a sink's rows make.
#[derive(Clone, Debug)]
pub struct Output {
    /// The sink's.
    pub name: String,
    pub schema: SchemaRef,
    /// No row is ever changed or removed.
    pub appends: bool,
    /// The columns that tell which row a change is about.
    pub key: Option<Vec<usize>>,
    /// The columns that each row's [`Change::sort_key`] is made of.
    pub order: Vec<(usize, SortOptions)>,
}

impl Output {
    /// One for each sink of `plan`, in its order. Each that has a key is sorted by it.
    pub(super) fn all(plan: &Plan) -> Vec<Self> {
        let output = |(index, SinkPlan { spec, shape, .. }): (usize, &SinkPlan)| {
            // A topic keeps every message, whatever its key.
            let key = spec.key().filter(|_| spec.kafka.is_none()).or(shape.updating_key.as_deref());
            let names = shape.schema.fields().iter().map(|field| field.name().as_str());
            let key = key.map(|key| Vec::from_iter(key.iter().filter_map(|name| find_name(names.clone(), name))));
            let has_changes = |(node, _): &(usize, _)| matches!(plan.nodes[*node].op, Op::SinkChanges(..));
            Self {
                name: spec.name.clone(),
                schema: shape.schema.clone(),
                appends: key.is_none() && !plan.sinks.get(index).is_some_and(has_changes),
                order: key.iter().flatten().map(|column| (*column, SortOptions::default())).collect(),
                key,
            }
        };
        plan.all_sinks().enumerate().map(output).collect()
    }

    pub fn column_names(&self) -> Vec<&str> {
        self.schema.fields().iter().map(|field| field.name().as_str()).collect()
    }
}

pub struct Collecting {
    pub outputs: Vec<Output>,
    pub events: mpsc::Sender<Result<Event, Failure>>,
}

#[async_trait]
impl Connectors for Collecting {
    async fn open_source(&self, source: &Source, how: ReadOptions, at: &Context) -> Result<Box<dyn Reader>, Failure> {
        read_only::open(source, how, at).await
    }

    async fn open_lookup(
        &self,
        source: &Source,
        options: LookupOptions,
        context: &Context,
    ) -> Result<Box<dyn LookupTable>, Failure> {
        Registry.open_lookup(source, options, context).await
    }

    async fn open_sink(&self, sink: &Sink, _: Shape, _: &Context, _: SharedPolicy) -> Result<OpenSink, Failure> {
        let output = self.outputs.iter().position(|output| output.name == sink.name);
        let output = output.ok_or_else(|| crashed(format_args!("sink `{}` is not in the plan", sink.name)))?;
        let collector = Collector { output, order: self.outputs[output].order.clone(), events: self.events.clone() };
        Ok(OpenSink { writer: Box::new(collector.clone()), committer: Box::new(collector) })
    }
}

#[derive(Clone)]
struct Collector {
    output: usize,
    order: Vec<(usize, SortOptions)>,
    events: mpsc::Sender<Result<Event, Failure>>,
}

impl Collector {
    fn changes(&self, batch: &RecordBatch) -> Result<Vec<Change>, Failure> {
        let rows = columns_only(batch)?;
        let kinds = batch.column_by_name(CHANGE).map(|column| column.as_primitive::<Int8Type>());
        let old = batch.column_by_name(BEFORE).map(|column| column.as_struct());
        let old_rows =
            old.map(|old| RecordBatch::try_new(streamjob_batch::nullable(rows.schema_ref()), old.columns().into()));
        let old_rows = old_rows.transpose().map_err(crashed)?.as_ref().map(cells::encode).transpose()?;

        let columns = Vec::from_iter(self.order.iter().map(|(column, _)| rows.column(*column).clone()));
        let fields = columns.iter().zip(&self.order);
        let fields = fields.map(|(column, (_, order))| SortField::new_with_options(column.data_type().clone(), *order));
        let sort_keys =
            RowConverter::new(fields.collect()).and_then(|it| it.convert_columns(&columns)).map_err(crashed)?;

        let change = |(at, row): (usize, Row)| {
            if kinds.is_some_and(|kinds| kinds.value(at) == streamjob_batch::Change::Delete as i8) {
                return Change { before: Some(row), after: None, sort_key: Vec::new() };
            }
            let before =
                old.zip(old_rows.as_ref()).filter(|(old, _)| old.is_valid(at)).map(|(_, rows)| rows[at].clone());
            let sort_key = if columns.is_empty() { Vec::new() } else { sort_keys.row(at).data().to_vec() };
            Change { before, after: Some(row), sort_key }
        };
        Ok(cells::encode(&rows)?.into_iter().enumerate().map(change).collect())
    }
}

#[async_trait]
impl SinkWriter for Collector {
    async fn write(&mut self, rows: RecordBatch) -> Result<Vec<BadRecord>, Failure> {
        if rows.num_rows() > 0 {
            // A caller that has seen enough has left.
            self.events.send(Ok(Event::Changes(self.output, self.changes(&rows)?))).await.ok();
        }
        Ok(Vec::new())
    }

    async fn stage(&mut self, _: Barrier) -> Result<Option<Staged>, Failure> {
        Ok(None)
    }
}

#[async_trait]
impl SinkCommitter for Collector {
    async fn publish(&mut self, _: &Staged) -> Result<Vec<BadRecord>, Failure> {
        Ok(Vec::new())
    }
}
