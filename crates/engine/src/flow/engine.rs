//! The loop that feeds the dataflow, ends its epochs and cuts it for checkpoints.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    net::TcpStream,
    panic::{AssertUnwindSafe, catch_unwind},
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};

use datafusion::arrow::array::RecordBatch;
use streamjob_api::Failure;
use streamjob_connectors::Chunk;
use streamjob_sql::{NodeId, Plan};
use streamjob_worker::{
    crashed,
    workload::{Barrier, Context},
};
use timely::{dataflow::InputHandleVec, worker::Worker};
use tokio::sync::{Notify, mpsc, oneshot};

use super::{
    Keyed, Mark, Time, Waker,
    graph::Graph,
    monitor::Monitor,
    network, next_round,
    operators::Gate,
    timeline::{Tick, Timeline},
};
use crate::{
    alarm::Alarm,
    checkpoint::{Saved, SavedState},
    function::Function,
    input::Input,
    output::Staging,
    policy::{Counts, Stage, now},
    step::Referee,
};

/// A longer epoch folds more rows before the exchange, and delays them for longer.
const EPOCH_AGE: Duration = Duration::from_millis(50);
const EPOCH_BYTES: usize = 8 << 20;
/// With the size of an epoch, this bounds what is in flight.
const OPEN_EPOCHS: Time = 3;
/// How often a worker whose cut waits says that it is not the one that is stuck.
const CUT_PULSE: Duration = Duration::from_millis(200);
/// How often a worker frees expired state and looks at its windows.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(1);
/// Deeply nested SQL is evaluated by recursion.
const STACK_BYTES: usize = 32 << 20;

pub struct Setup {
    pub plan: Plan,
    pub context: Context,
    pub sockets: Vec<Option<TcpStream>>,
    pub inputs: Vec<Input>,
    pub states: BTreeMap<NodeId, Keyed>,
    pub functions: BTreeMap<NodeId, Function>,
    pub referee: Referee,
    pub alarm: Arc<Alarm>,
    pub waker: Waker,
    pub drained: Arc<Notify>,
    pub commands: mpsc::UnboundedReceiver<Command>,
}

pub enum Command {
    Cut(Barrier, oneshot::Sender<Cut>),
    /// A checkpoint holds the sources' first positions.
    Pinned,
}

/// This worker's dataflow at the end of a round.
pub struct Cut {
    /// Its sources and states.
    pub saved: Saved,
    /// The state files that `saved` names for the first time.
    pub files: Vec<(String, Vec<u8>)>,
    pub counts: Counts,
    pub lag: Option<u64>,
    /// Every source has ended on every worker, and every window is out.
    pub has_ended: bool,
    pub staging: oneshot::Receiver<Staging>,
}

/// Runs the dataflow until its commands end or the alarm is raised.
pub fn spawn(setup: Setup) -> Result<(), Failure> {
    let thread = std::thread::Builder::new().name("dataflow".into()).stack_size(STACK_BYTES);
    let spawned = thread.spawn(move || {
        let alarm = setup.alarm.clone();
        setup.waker.0.get_or_init(std::thread::current);
        let mut engine = None;
        alarm.report(catch_unwind(AssertUnwindSafe(|| engine.insert(Engine::new(setup)?).run())));
        // Closing the inputs would tell the peers that all epochs are complete.
        std::mem::forget(engine);
    });
    spawned.map(drop).map_err(|error| crashed(format_args!("cannot start the dataflow's thread: {error}")))
}

struct Engine {
    plan: Plan,
    context: Context,
    worker: Worker,
    graph: Graph,
    inputs: Vec<Input>,
    alarm: Arc<Alarm>,
    drained: Option<Arc<Notify>>,
    commands: mpsc::UnboundedReceiver<Command>,
    /// The open epoch, when it was first fed, and how much.
    time: Time,
    fed: Option<(Instant, usize)>,
    epoch_bytes: usize,
    /// The marks of the last tick.
    told: Vec<Mark>,
    /// While a cut drains, nothing is read, so the sources and the counts stand at the cut.
    cutting: Option<(Barrier, oneshot::Sender<Cut>)>,
    stopped: bool,
    monitor: Monitor,
    last_upkeep: Instant,
}

impl Engine {
    fn new(setup: Setup) -> Result<Self, Failure> {
        let Setup { plan, context, sockets, inputs, states, functions, referee, alarm, drained, commands, .. } = setup;
        let mut worker = network::join(sockets, context.worker as usize, &alarm)?;
        // A function may be slow, and a checkpoint waits for all that is in flight.
        let epoch_bytes = if functions.is_empty() { EPOCH_BYTES } else { 0 };
        let mut graph = Graph {
            sources: inputs.iter().map(|_| InputHandleVec::new()).collect(),
            ticks: InputHandleVec::new(),
            probe: Default::default(),
            gate: Gate::new(alarm.clone()),
            timeline: Rc::new(RefCell::new(Timeline::new(worker.peers(), inputs.len()))),
            referee: Rc::new(referee),
            states: states.into_iter().map(|(node, state)| (node, Rc::new(RefCell::new(state)))).collect(),
        };
        worker.dataflow(|scope| graph.build(scope, &plan, functions));
        let (drained, told) = (Some(drained), Vec::new());
        Ok(Self {
            plan,
            context,
            worker,
            graph,
            inputs,
            alarm,
            drained,
            commands,
            time: 0,
            fed: None,
            epoch_bytes,
            told,
            cutting: None,
            stopped: false,
            monitor: Monitor::default(),
            last_upkeep: Instant::now(),
        })
    }

    fn run(&mut self) -> Result<(), Failure> {
        self.worker.step();
        while !self.alarm.is_raised() {
            match self.commands.try_recv() {
                Ok(Command::Cut(round, reply)) => {
                    self.end_epoch(next_round(self.time));
                    self.cutting = Some((round, reply));
                    continue;
                }
                Ok(Command::Pinned) => {
                    self.inputs.iter_mut().for_each(|input| input.needs_pinning = false);
                    continue;
                }
                Err(mpsc::error::TryRecvError::Empty) => {}
                Err(mpsc::error::TryRecvError::Disconnected) => break,
            }
            let done = self.graph.probe.with_frontier(|frontier| frontier.first().copied().unwrap_or_default());
            self.graph.timeline.borrow_mut().forget(done);
            if let Some((round, reply)) = self.cutting.take_if(|_| done == self.time) {
                self.upkeep();
                reply.send(self.cut(round)).ok();
                self.graph.gate.open_next_round();
                self.stopped = round.last;
            } else if self.last_upkeep.elapsed() >= UPKEEP_INTERVAL {
                self.upkeep();
            }
            let wait = match self.cutting {
                Some(_) => {
                    self.context.host.awaits_peers();
                    Some(CUT_PULSE)
                }
                None if self.stopped => None,
                None => self.advance(done)?,
            };
            if let Some(drained) = self.drained.take_if(|_| self.graph.timeline.borrow().has_ended()) {
                drained.notify_one();
            }
            self.worker.step_or_park(wait.or(Some(UPKEEP_INTERVAL)));
        }
        Ok(())
    }

    /// What must not wait for a cut, since during a storage outage there is none.
    fn upkeep(&mut self) {
        let Graph { referee, timeline, states, .. } = &self.graph;
        for (node, spec) in self.plan.states() {
            let store = &mut states[&node].borrow_mut().store;
            store.expire(now());
            referee.tally.policy.metrics.set_state_bytes(&spec.name, store.bytes());
        }
        self.monitor.check_lateness(referee.tally.arrivals(), &self.context);
        self.monitor.check_watermarks(&self.plan, &self.inputs, &timeline.borrow(), &self.context);
        self.last_upkeep = Instant::now();
    }

    /// Feeds what is at hand, ends the epoch if it is due, and returns how long the thread may park.
    fn advance(&mut self, done: Time) -> Result<Option<Duration>, Failure> {
        let mut was_fed = false;
        for source in 0..self.inputs.len() {
            let may_read = self.time < done + OPEN_EPOCHS && !self.inputs[source].needs_pinning;
            if let Some(chunk) = may_read.then(|| self.inputs[source].poll()).flatten() {
                self.feed(source, chunk)?;
                was_fed = true;
            }
        }
        let has_news = || !self.inputs.iter().map(Input::mark).eq(self.told.iter().copied());
        if self.fed.is_none() && (self.graph.gate.wants_epoch.take() || has_news()) {
            self.fed = Some((Instant::now(), 0));
        }
        // A peer in the next round waits for no epoch of this one, and our own cut is on its way.
        let ahead = Some(self.graph.timeline.borrow().ahead).filter(|&ahead| ahead < next_round(self.time));
        let is_due = self.fed.is_some_and(|(since, bytes)| since.elapsed() >= EPOCH_AGE || bytes >= self.epoch_bytes);
        let next = (self.time + Time::from(is_due)).max(ahead.unwrap_or_default());
        if next > self.time {
            self.end_epoch(next);
        }
        Ok(if was_fed {
            Some(Duration::ZERO)
        } else {
            self.fed.map(|(since, _)| EPOCH_AGE.saturating_sub(since.elapsed()))
        })
    }

    fn feed(&mut self, source: usize, chunk: Chunk) -> Result<(), Failure> {
        let Chunk { partition, mut rows, bad, tombstones, .. } = chunk;
        self.graph.referee.skip(Stage::Reading, &self.inputs[source].name, &bad)?;
        self.graph.referee.tally.count(|records| {
            records.read += (rows.num_rows() + bad.len()) as u64;
            records.tombstones += tombstones;
        });
        while let Some(straggler) = self.inputs[source].observe(&partition, &rows) {
            self.send(source, rows.slice(0, straggler));
            self.end_epoch(self.time + 1);
            rows = rows.slice(straggler, rows.num_rows() - straggler);
        }
        self.send(source, rows);
        Ok(())
    }

    fn send(&mut self, source: usize, rows: RecordBatch) {
        if rows.num_rows() > 0 {
            self.fed.get_or_insert_with(|| (Instant::now(), 0)).1 += rows.get_array_memory_size();
            self.graph.sources[source].send_batch(&mut vec![rows]);
        }
    }

    fn end_epoch(&mut self, next: Time) {
        let marks: Vec<_> = self.inputs.iter().map(Input::mark).collect();
        if self.fed.take().is_some() || marks != self.told {
            for to in 0..self.worker.peers() as u64 {
                self.graph.ticks.send(Tick { from: self.worker.index(), to, time: self.time, marks: marks.clone() });
            }
            self.told = marks;
        }
        self.graph.ticks.advance_to(next);
        self.graph.sources.iter_mut().for_each(|source| source.advance_to(next));
        self.time = next;
    }

    fn cut(&self, round: Barrier) -> Cut {
        let Graph { referee, timeline, states, .. } = &self.graph;
        let (metrics, timeline) = (&referee.tally.policy.metrics, timeline.borrow());
        let (mut saved, mut files) = (Saved::default(), Vec::new());
        for (source, input) in self.inputs.iter().enumerate() {
            saved.sources.insert(input.name.to_ascii_lowercase(), input.save());
            input.lag().inspect(|lag| metrics.set_lag(&input.name, *lag));
            let watermark =
                Some(timeline.source(source).watermark()).filter(|time| ![i64::MIN, i64::MAX].contains(time));
            watermark.inspect(|watermark| metrics.set_watermark(&input.name, *watermark));
        }
        for (node, spec) in self.plan.states() {
            let Keyed { store, chain } = &mut *states[&node].borrow_mut();
            if self.context.order.spec.checkpointing.is_some() {
                let name = format!("keys-{node}-{}-{}-{}", self.context.worker, self.context.claim, round.id);
                files.extend(chain.extend(&name, store).map(|bytes| (name, bytes)));
            } else {
                store.settle();
            }
            metrics.set_state_bytes(&spec.name, store.bytes());
            let open_from = (store.open_from > i64::MIN).then_some(store.open_from);
            let state = SavedState::new(spec, chain.files(), open_from);
            saved.states.insert(spec.name.clone(), state);
        }
        Cut {
            saved,
            files,
            counts: referee.tally.counts(),
            lag: self.inputs.iter().filter_map(Input::lag).reduce(|a, b| a + b),
            has_ended: timeline.has_ended(),
            staging: referee.outputs.stage(round),
        }
    }
}
