//! What each source, step and sink has done since the attempt began.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use streamjob_api::{Extent, OperatorKind};
use streamjob_connectors::{LagMeter, Stopwatch};
use streamjob_sql::{NodeId, Op, Plan};

#[derive(Default)]
pub struct Meter {
    pub kind: OperatorKind,
    pub name: String,
    pub rows_in: Counter,
    pub rows_out: Counter,
    /// The rows that it was given because this worker owns their keys.
    pub keyed_rows: Counter,
    /// Times its operators, with their waits for a function, a lookup or state.
    pub operators: Stopwatch,
    /// Times a sink's writer and committer.
    pub writer: Stopwatch,
    /// Set for a source, once it is open.
    pub reader: OnceLock<ReaderMeter>,
    /// The partitions that a source reads here, if their number limits the workers that can read it.
    pub partitions: Mutex<Option<u32>>,
    /// How far the dataflow has taken a source that ends.
    pub extent: Mutex<Option<Extent>>,
    /// In microseconds.
    pub watermark: Mutex<Option<i64>>,
}

pub struct ReaderMeter {
    pub stopwatch: Stopwatch,
    pub lag: Option<Arc<dyn LagMeter>>,
}

/// All meters of a worker.
pub struct Meters {
    /// In the plan's order.
    pub sources: Vec<Arc<Meter>>,
    steps: Vec<Arc<Meter>>,
    /// In the plan's order, with the one for dead letters last.
    pub sinks: Vec<Arc<Meter>>,
    /// For each node, the meter of what it is a part of.
    nodes: Vec<Arc<Meter>>,
    /// Busy while the dataflow's thread is not parked.
    pub thread: Stopwatch,
    /// Blocked while any sink's queue is full, which holds up all steps.
    pub backpressure: Stopwatch,
}

impl Meters {
    pub fn new(plan: &Plan) -> Self {
        let new = |kind, name: &str| Arc::new(Meter { kind, name: name.to_owned(), ..Meter::default() });
        let sources: Vec<_> = plan.sources.iter().map(|source| new(OperatorKind::Source, &source.spec.name)).collect();
        let sinks: Vec<_> = plan.all_sinks().map(|sink| new(OperatorKind::Sink, &sink.spec.name)).collect();
        // A sink may be named like a step. Its nodes come after the results of all steps.
        let last_result = plan.nodes.iter().rposition(|node| node.is_result).unwrap_or_default();
        let (mut steps, mut nodes) = (Vec::new(), Vec::new());
        for (id, node) in plan.nodes.iter().enumerate() {
            let sinks = sinks.iter().filter(|_| id > last_result);
            let known = match node.op {
                Op::Source(source) => sources.get(source),
                _ => sinks.chain(&sources).chain(&steps).find(|meter| meter.name == node.step),
            };
            nodes.push(known.cloned().unwrap_or_else(|| {
                let step = new(OperatorKind::Step, &node.step);
                steps.push(step.clone());
                step
            }));
        }
        Self { sources, steps, sinks, nodes, thread: Stopwatch::default(), backpressure: Stopwatch::default() }
    }

    pub fn of_node(&self, node: NodeId) -> &Arc<Meter> {
        &self.nodes[node]
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Meter>> {
        self.sources.iter().chain(&self.steps).chain(&self.sinks)
    }
}
