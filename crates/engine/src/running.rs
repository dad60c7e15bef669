//! A pipeline at work: how it starts, and what it does in a round.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use async_trait::async_trait;
use futures::future::try_join_all;
use streamjob_api::Pipeline;
use streamjob_checkpoint::{Part, StateFile};
use streamjob_connectors::{CommitListener, Positions};
use streamjob_sql::Plan;
use streamjob_worker::workload::{Barrier, Context, Halt, Workload};
use tokio::sync::{Notify, mpsc, oneshot};

use super::{
    alarm::Alarm,
    checkpoint::{Checkpoint, SavedOutput},
    flow,
    flow::{Command, Cut, Setup, Waker},
    function::Function,
    input::Input,
    output::{Outputs, Pending},
    policy::{Counts, Policy, Tally},
    step::Referee,
};

pub struct Running {
    context: Context,
    alarm: Arc<Alarm>,
    commands: mpsc::UnboundedSender<Command>,
    waker: Waker,
    outputs: Outputs,
    drained: Arc<Notify>,
    /// By the source's name in a checkpoint.
    listeners: Vec<(String, CommitListener)>,
    /// The state files of the last snapshot.
    files: Vec<StateFile>,
    unpublished: Unpublished,
}

/// What a snapshot leaves to be done once it is committed.
#[derive(Default)]
struct Unpublished {
    pending: Vec<Pending>,
    positions: BTreeMap<String, Positions>,
    needs_another_round: bool,
}

impl Running {
    pub async fn start(pipeline: &Pipeline, plan: Plan, context: Context) -> Result<Self, Halt> {
        let (alarm, waker, drained) = (Alarm::new(context.host.clone()), Waker::default(), Arc::new(Notify::new()));
        let checkpoint = Checkpoint::open(&plan, &context).await?;
        let pending = checkpoint.pending()?;
        let (spent, inherited) = checkpoint.counts();
        let sockets = context.host.connect("dataflow").await?;
        let on_error = pipeline.on_error.clone().unwrap_or_default();
        let policy = Arc::new(Policy::open(on_error, &spent, &context, &alarm).await?);
        context.host.register(Box::new(policy.metrics.clone()));

        let states = plan.states().map(async |(node, spec)| Ok((node, checkpoint.state(spec).await?)));
        let states: Vec<_> = states.collect();
        let inputs = plan
            .sources
            .iter()
            .map(|source| Input::open(source, checkpoint.source(&source.spec), &context, &alarm, &waker));
        let inputs: Vec<_> = inputs.collect();
        let (outputs, states, inputs, functions) = tokio::try_join!(
            Outputs::open(&plan, pending, Tally::new(policy.clone(), inherited), &context, &alarm),
            try_join_all(states),
            try_join_all(inputs),
            Function::start_all(pipeline, &plan, &context),
        )?;

        let (states, files): (_, Vec<_>) =
            states.into_iter().map(|(node, (state, files))| ((node, state), files)).unzip();
        let (inputs, listeners): (Vec<_>, Vec<_>) = inputs.into_iter().unzip();
        let names = inputs.iter().map(|input| input.name.to_ascii_lowercase());
        let listeners = names.zip(listeners).filter_map(|(name, listener)| Some((name, listener?))).collect();
        if inputs.iter().any(|input| input.needs_pinning) {
            drained.notify_one();
        }
        let (sender, commands) = mpsc::unbounded_channel();
        let tally = Tally::new(policy, Counts::default());
        flow::spawn(Setup {
            plan,
            context: context.clone(),
            sockets,
            inputs,
            states,
            functions,
            referee: Referee { tally, outputs: outputs.clone(), runtime: tokio::runtime::Handle::current() },
            alarm: alarm.clone(),
            waker: waker.clone(),
            drained: drained.clone(),
            commands,
        })?;
        let (files, unpublished) = (files.concat(), Unpublished::default());
        Ok(Self { context, alarm, commands: sender, waker, outputs, drained, listeners, files, unpublished })
    }

    fn tell(&self, command: Command) {
        self.commands.send(command).ok();
        self.waker.wake();
    }
}

#[async_trait]
impl Workload for Running {
    async fn snapshot(&mut self, round: Barrier) -> Result<Part, Halt> {
        let ((reply, cut), began) = (oneshot::channel(), Instant::now());
        self.tell(Command::Cut(round, reply));
        let Cut { mut saved, files, counts, lag, has_ended, staging } =
            self.alarm.unless_raised(async { cut.await.ok() }).await?;

        let state_bytes: usize = files.iter().map(|(_, bytes)| bytes.len()).sum();
        tracing::debug!(round = round.id, pause_seconds = began.elapsed().as_secs_f64(), state_bytes, "cut");
        let host = &self.context.host;
        let written = files.into_iter().map(|(name, bytes)| async move { host.write_state(&name, bytes.into()).await });
        self.files.extend(try_join_all(written).await?);
        self.files.retain(|file| saved.states.values().any(|state| state.files.contains(&file.name)));
        let staging = self.alarm.unless_raised(async { staging.await.ok() }).await?;
        let Counts { records, recent } = [counts, staging.counts].into_iter().sum();

        // Publishing may reject rows, and their count and their letters need one more checkpoint.
        let finished = has_ended && staging.pending.iter().all(|pending| pending.is_dead_letter);
        let mut part = Part { records, lag, finished, ..Part::default() };
        if self.context.order.spec.checkpointing.is_some() {
            saved.lineage = self.context.lineage.clone();
            saved.outputs = staging.pending.iter().map(SavedOutput::from).collect();
            saved.recent_skips = recent;
            let (meta, file) = saved.store(round, &self.context).await?;
            let staged = staging.pending.iter().flat_map(|pending| &pending.staged.files);
            part.files = self.files.iter().chain(staged).cloned().chain(file).collect();
            part.meta = meta;
        }
        if finished || round.last {
            self.alarm.let_peers_leave();
        }
        let positions = saved.sources.into_iter().map(|(name, source)| (name, source.positions)).collect();
        self.unpublished = Unpublished { pending: staging.pending, positions, needs_another_round: has_ended };
        Ok(part)
    }

    async fn publish(&mut self, _: Barrier) -> Result<(), Halt> {
        let Unpublished { pending, positions, needs_another_round } = std::mem::take(&mut self.unpublished);
        self.tell(Command::Pinned);
        self.alarm.unless_raised(self.outputs.publish(pending)).await?;
        for (source, listener) in &self.listeners {
            positions.get(source).inspect(|positions| listener(positions));
        }
        if needs_another_round {
            self.drained.notify_one();
        }
        Ok(())
    }

    fn drained(&self) -> Arc<Notify> {
        self.drained.clone()
    }
}
