//! One run, from planning to the end of its input.

use std::sync::Arc;

use arrow::datatypes::Fields;
use streamjob_api::{Duration, Failure, Invalid, protocol::Site};
use streamjob_sql::Plan;
use streamjob_state::Limits;
use streamjob_worker::{
    StateLimits, crashed,
    workload::{Barrier, Halt, Workload},
};
use tokio::{sync::mpsc, task::JoinSet};

use super::{
    Event, Output, Progress, Selection, collect::Collecting, context_with, host::EmbeddedHost,
    read_only::followed_table,
};
use crate::{
    dataflow::Transport,
    workload::{Environment, RunningPipeline},
};

const PROGRESS_INTERVAL: std::time::Duration = std::time::Duration::from_millis(200);
/// Small, so that the first rows come soon and little is read for a caller that wants few.
const EPOCH_BYTES: usize = 1 << 20;

/// It ends when it is dropped.
pub struct Run {
    /// One for each sink of the selection. Their order may be changed until the run starts.
    pub outputs: Vec<Output>,
    selection: Selection,
    plan: Plan,
    events: Option<mpsc::Receiver<Result<Event, Failure>>>,
    host: Arc<EmbeddedHost>,
    task: JoinSet<()>,
}

impl Run {
    /// Every source must have its columns and its key.
    pub fn plan(selection: Selection) -> Result<Self, Invalid> {
        let plan = Plan::new(&selection.pipeline).map_err(|invalid| selection.in_whole(invalid))?;
        Ok(Self {
            outputs: Output::all(&plan),
            selection,
            plan,
            events: None,
            host: Arc::default(),
            task: JoinSet::new(),
        })
    }

    /// The columns that a source reads, and that are not computed.
    pub fn columns_read(&self, source: &str) -> Fields {
        let plans = self.plan.sources.iter().chain(&self.plan.lookup_tables).filter(|it| it.spec.name == source);
        plans.flat_map(|plan| &plan.schema.fields()[..streamjob_batch::own_columns(&plan.schema)]).cloned().collect()
    }

    /// The sources whose table is read once, in place of its changes.
    pub fn read_once(&self) -> impl Iterator<Item = &str> {
        let sources = self.selection.pipeline.sources.iter();
        sources.filter(|source| followed_table(source).is_some()).map(|source| source.name.as_str())
    }

    /// An outage is waited out for `wait`.
    pub fn start(&mut self, site: Site, wait: Duration) {
        let ((events, receiver), host) = (mpsc::channel(2), self.host.clone());
        let connectors = Collecting { outputs: self.outputs.clone(), events: events.clone() };
        let (pipeline, plan) = (self.selection.pipeline.clone(), self.plan.clone());
        self.events = Some(receiver);
        self.task.spawn(async move {
            let context = context_with(&pipeline, site, host.clone());
            let StateLimits { memory, disk, folder, .. } = StateLimits::of(&context.order);
            let environment = Environment {
                connectors: &connectors,
                transport: Some(Transport::Alone),
                epoch_bytes: EPOCH_BYTES,
                state_limits: Limits { memory, disk, folder, is_own_folder: false },
            };
            let run = async {
                let running = RunningPipeline::start(&pipeline, plan, context, environment).await?;
                report_progress(running, &host, &events).await
            };
            let failure = tokio::select! {
                result = run => match result {
                    Ok(()) => return,
                    Err(Halt::Failed(failure)) => failure,
                    Err(other) => crashed(other),
                },
                outage = host.outage(wait) => outage,
            };
            events.send(Err(failure)).await.ok();
        });
    }

    /// What the run is waiting for, if a source cannot be read.
    pub fn outage(&self) -> Option<String> {
        self.host.hold_message()
    }

    /// It may be cancelled. The run waits while this is not called.
    pub async fn next(&mut self) -> Result<Event, Failure> {
        let event = async { self.events.as_mut()?.recv().await };
        event.await.unwrap_or_else(|| Err(crashed("the query is not running")))
    }
}

/// Takes the place of the checkpoint coordinator. Nothing is stored.
async fn report_progress(
    mut running: RunningPipeline,
    host: &EmbeddedHost,
    events: &mpsc::Sender<Result<Event, Failure>>,
) -> Result<(), Halt> {
    let drained = running.drained();
    for barrier in (1..).map(|id| Barrier { id, last: false }) {
        tokio::time::timeout(PROGRESS_INTERVAL, drained.notified()).await.ok();
        let part = running.snapshot(barrier).await?;
        running.publish(barrier).await?;
        let progress = Progress { records: part.records, warnings: host.warnings(), has_ended: part.finished };
        if events.send(Ok(Event::Progress(progress))).await.is_err() || part.finished {
            break;
        }
    }
    Ok(())
}
