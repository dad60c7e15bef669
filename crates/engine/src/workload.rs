//! A pipeline as a worker's workload: how it starts, and what it does for a checkpoint.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use async_trait::async_trait;
use futures::future::try_join_all;
use streamjob_api::Pipeline;
use streamjob_checkpoint::Part;
use streamjob_connectors::{CommitListener, Connectors, Positions};
use streamjob_sql::Plan;
use streamjob_state::{Limits, Remote, SavedTable, Storage};
use streamjob_worker::workload::{Barrier, Context, Halt, Workload};
use tokio::{
    sync::{Notify, mpsc, oneshot},
    task::JoinSet,
};

use crate::{
    checkpoint::{DescriptionFile, RestoredCheckpoint, SavedOutput, StateFiles},
    dataflow::{self, Command, Setup, Snapshot, Transport},
    discovery::Discoveries,
    errors::{Counters, Counts, Policy, SkipBudget},
    failure::FailureSignal,
    load::{LoadMetrics, Meters, sample_regularly},
    operator::start_services,
    sink::{Sinks, StagedOutput},
    source::Input,
    waker::DataflowWaker,
};

/// What a test or an embedded run replaces, to run in one process.
pub struct Environment<'a> {
    pub connectors: &'a dyn Connectors,
    /// `None` asks the worker for sockets.
    pub transport: Option<Transport>,
    pub epoch_bytes: usize,
    pub state_limits: Limits,
}

pub struct RunningPipeline {
    context: Context,
    failure_signal: Arc<FailureSignal>,
    commands: mpsc::UnboundedSender<Command>,
    waker: DataflowWaker,
    pub(crate) sinks: Sinks,
    drained: Arc<Notify>,
    /// By the source's name in a checkpoint.
    listeners: Vec<(String, CommitListener)>,
    files: Arc<StateFiles>,
    storage: Arc<Storage>,
    description: Option<DescriptionFile>,
    /// Every checkpoint holds them.
    pub(crate) discoveries: Discoveries,
    unpublished: Unpublished,
    /// Ends when it is dropped.
    _sampler: JoinSet<()>,
}

/// What a snapshot leaves to be done once it is committed.
#[derive(Default)]
struct Unpublished {
    outputs: Vec<StagedOutput>,
    positions: BTreeMap<String, Positions>,
    needs_another_checkpoint: bool,
}

impl RunningPipeline {
    pub async fn start(
        pipeline: &Pipeline,
        plan: Plan,
        context: Context,
        Environment { connectors, transport, epoch_bytes, state_limits }: Environment<'_>,
    ) -> Result<Self, Halt> {
        let (failure_signal, waker) = (FailureSignal::new(context.host.clone()), DataflowWaker::default());
        let checkpoint = RestoredCheckpoint::open(&plan, &context).await?;
        checkpoint.changes.iter().filter(|_| context.worker == 0).for_each(|change| tracing::info!("{change}"));
        let restored_outputs = checkpoint.staged_outputs()?;
        let (of_job, inherited) = checkpoint.counts();
        let transport = match transport {
            Some(transport) => transport,
            None => Transport::Sockets(context.host.connect("dataflow").await?),
        };
        let on_error = pipeline.on_error.clone().unwrap_or_default();
        let budget =
            SkipBudget::open(&on_error, (of_job.records.skipped, of_job.recent), &context, &failure_signal).await?;
        let policy = Arc::new(Policy::new(on_error, budget));
        context.host.register(Box::new(policy.metrics.clone()));
        let counters = Arc::new(Counters::new(policy, inherited));
        let (meters, load_metrics) = (Arc::new(Meters::new(&plan)), LoadMetrics::default());
        context.host.register(Box::new(load_metrics.clone()));

        let sinks = async {
            let mut sinks = Sinks::open(&plan, connectors, counters, &meters, &context, &failure_signal).await?;
            sinks.publish_restored(restored_outputs, &context).await.map(|()| sinks)
        };
        let files = StateFiles::new(context.host.clone());
        let remote = context.order.spec.checkpointing.is_some().then(|| files.clone() as Arc<dyn Remote>);
        // With the lineage, names differ from those of another job's savepoint too.
        let prefix = format!("keys-{}-{}-{}", context.lineage, context.claim, context.worker);
        let storage = Storage::new(remote, state_limits, prefix);
        // One after another, since migrating a table takes memory.
        let tables = async {
            let mut tables = BTreeMap::new();
            for spec in plan.states().map(|(_, spec)| spec).collect::<Vec<_>>() {
                tables.extend(checkpoint.tables(spec, &storage, &files).await?);
            }
            Ok(tables)
        };
        let inputs = plan.sources.iter().zip(&meters.sources).map(|(source, meter)| {
            let saved = checkpoint.source(&source.spec);
            Input::open(source, saved, meter.clone(), connectors, &context, &failure_signal, &waker)
        });
        let inputs: Vec<_> = inputs.collect();
        let (sinks, tables, inputs, services) = tokio::try_join!(
            sinks,
            tables,
            try_join_all(inputs),
            start_services(pipeline, &plan, connectors, &context),
        )?;

        let (inputs, listeners): (Vec<_>, Vec<_>) = inputs.into_iter().unzip();
        let names = inputs.iter().map(|input| input.name.to_ascii_lowercase());
        let listeners = names.zip(listeners).filter_map(|(name, listener)| Some((name, listener?))).collect();
        let drained = Arc::new(Notify::new());
        if inputs.iter().any(|input| input.needs_pinning) {
            drained.notify_one();
        }
        let (commands, receiver) = mpsc::unbounded_channel();
        dataflow::spawn(Setup {
            tables,
            storage: storage.clone(),
            plan,
            context: context.clone(),
            transport,
            epoch_bytes,
            inputs,
            services,
            meters: meters.clone(),
            sinks: sinks.queues.clone(),
            errors: sinks.errors.clone(),
            failure_signal: failure_signal.clone(),
            waker: waker.clone(),
            drained: drained.clone(),
            commands: receiver,
        })?;
        let mut sampler = JoinSet::new();
        sampler.spawn(sample_regularly(meters, load_metrics, context.host.clone()));
        let (description, discoveries, unpublished) = Default::default();
        Ok(Self {
            context,
            failure_signal,
            commands,
            waker,
            sinks,
            drained,
            listeners,
            files,
            storage,
            description,
            discoveries,
            unpublished,
            _sampler: sampler,
        })
    }

    fn tell(&self, command: Command) {
        self.commands.send(command).ok();
        self.waker.wake();
    }
}

#[async_trait]
impl Workload for RunningPipeline {
    async fn snapshot(&mut self, barrier: Barrier) -> Result<Part, Halt> {
        let ((reply, snapshot), began) = (oneshot::channel(), Instant::now());
        self.tell(Command::Snapshot(barrier, reply));
        let Snapshot { mut saved, mut tables, counts, lag, has_ended, sinks } =
            self.failure_signal.unless_raised(async { snapshot.await.ok() }).await?;

        tracing::debug!(checkpoint = barrier.id, pause_seconds = began.elapsed().as_secs_f64(), "snapshot");
        for (state, name, table) in &mut tables {
            let table = table.upload().await?;
            saved.states.get_mut(state).map(|state| state.tables.insert(name.clone(), table));
        }
        let files = self
            .files
            .name(saved.states.values().flat_map(|state| state.tables.values()).flat_map(SavedTable::files))?;
        drop(tables);
        let sinks = self.failure_signal.unless_raised(async { try_join_all(sinks).await.ok() }).await?;
        let (staged, sink_counts): (Vec<_>, Vec<_>) = sinks.into_iter().map(|sink| (sink.staged, sink.counts)).unzip();
        let outputs = self.sinks.name_outputs(staged);
        let Counts { records, recent } = sink_counts.into_iter().chain([counts]).sum();

        // Publishing may reject rows, and their count and their dead letters need one more checkpoint.
        let finished = has_ended && outputs.iter().all(|output| output.is_dead_letter);
        let mut part = Part { records, lag, finished, ..Part::default() };
        if self.context.order.spec.checkpointing.is_some() {
            saved.lineage = self.context.lineage.clone();
            crate::discovery::save(&self.discoveries, &mut saved, &self.context);
            saved.outputs = outputs.iter().map(SavedOutput::from).collect();
            saved.recent_skips = recent;
            part.meta = saved.store(&mut self.description, barrier, &self.context).await?;
            let staged = outputs.iter().flat_map(|output| &output.staged.files);
            let description = self.description.iter().map(|description| &description.file);
            part.files = files.into_iter().chain(staged.chain(description).cloned()).collect();
        }
        if finished || barrier.last {
            self.sinks.errors.policy().flush_logs();
            self.failure_signal.let_peers_leave();
        }
        let positions = saved.sources.into_iter().map(|(name, source)| (name, source.positions)).collect();
        self.unpublished = Unpublished { outputs, positions, needs_another_checkpoint: has_ended };
        Ok(part)
    }

    async fn publish(&mut self, _: Barrier) -> Result<(), Halt> {
        let Unpublished { outputs, positions, needs_another_checkpoint } = std::mem::take(&mut self.unpublished);
        self.tell(Command::Pinned);
        self.storage.note_commit();
        let published = async { self.sinks.publish(&outputs).await.map_err(|it| self.failure_signal.raise(it)).ok() };
        self.failure_signal.unless_raised(published).await?;
        for (source, listener) in &self.listeners {
            positions.get(source).inspect(|positions| listener(positions));
        }
        if needs_another_checkpoint {
            self.drained.notify_one();
        }
        Ok(())
    }

    fn drained(&self) -> Arc<Notify> {
        self.drained.clone()
    }
}
