//! One source on one worker: a task that reads ahead, and how far the dataflow has taken it.

mod jumps;
mod times;

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use datafusion::arrow::array::RecordBatch;
use streamjob_api::{Failure, NoticeKind};
use streamjob_connectors as connector;
use streamjob_connectors::{Chunk, CommitListener, Positions, Read, Reader};
use streamjob_sql::SourcePlan;
use streamjob_worker::{
    crashed,
    workload::{Context, Host},
};
use times::Times;
use tokio::sync::mpsc;

use super::{
    alarm::Alarm,
    checkpoint::SavedSource,
    flow::{Activity, Mark, Waker},
};

const QUEUED_CHUNKS: usize = 2;
/// Positions beyond these are counted in the log, not listed.
const MAX_LOGGED: usize = 16;

/// What a reader said, if anything, and how long it has been listened to in all. Time spent held
/// back by a slow sink or an outage is left out, since it says nothing about a partition being idle.
struct Event(Option<Read>, Duration);

pub struct Input {
    pub name: String,
    pub needs_pinning: bool,
    origin: Option<String>,
    start_from: Option<String>,
    events: mpsc::Receiver<Event>,
    positions: Positions,
    lags: BTreeMap<String, u64>,
    times: Option<Times>,
    ended: bool,
}

impl Input {
    /// Returns once the partitions are assigned: a checkpoint before that would lose their positions.
    pub async fn open(
        plan: &SourcePlan,
        saved: SavedSource,
        context: &Context,
        alarm: &Arc<Alarm>,
        waker: &Waker,
    ) -> Result<(Self, Option<CommitListener>), Failure> {
        let name = plan.spec.name.clone();
        let mut reader =
            connector::open_source(&plan.spec, plan.schema.clone(), &plan.needed, saved.positions.clone(), context)
                .await?;
        let Read::Assigned(assigned) = reader.next().await? else {
            return Err(crashed(format_args!("source `{name}` began without its partitions")));
        };
        let listed: Vec<_> = assigned.iter().take(MAX_LOGGED).map(|(name, at)| format!("{name} at {at}")).collect();
        tracing::info!("source `{name}` reads {} partitions here, from [{}]", assigned.len(), listed.join(", "));

        let start_from = saved.start_from.clone().filter(|_| !saved.positions.is_empty());
        if let Some(first) = start_from.as_ref().filter(|_| context.worker == 0) {
            context.host.notice(NoticeKind::NoEffect, &name, plan.spec.ignored_start(first));
        }

        let (sender, events) = mpsc::channel(QUEUED_CHUNKS);
        let mut input = Self {
            name,
            needs_pinning: reader.needs_pinning() && context.order.spec.checkpointing.is_some(),
            origin: plan.spec.origin(),
            start_from: start_from.or_else(|| plan.spec.start_from().map(Into::into)),
            events,
            positions: Positions::new(),
            lags: BTreeMap::new(),
            times: Times::new(plan, saved),
            ended: false,
        };
        input.assign(assigned);
        // A run on a laptop must not move the consumer group of the job that is deployed.
        let listener = reader.on_commit().filter(|_| !context.order.site.local);
        let idle_after = plan.spec.event_time.as_ref().and_then(|time| time.idle_after);
        let pulse =
            idle_after.map_or(Duration::MAX, |idle_after| (idle_after.std() / 4).max(Duration::from_millis(10)));
        alarm.spawn(read_ahead(reader, sender, pulse, waker.clone(), context.host.clone()));
        Ok((input, listener))
    }

    fn assign(&mut self, partitions: Positions) {
        self.times.iter_mut().for_each(|times| partitions.keys().for_each(|partition| times.assign(partition)));
        self.positions.extend(partitions);
    }

    /// The next chunk that is at hand. It counts as taken: all of it must enter the dataflow before the next cut.
    pub fn poll(&mut self) -> Option<Chunk> {
        loop {
            let Event(read, listened) = self.events.try_recv().ok()?;
            self.times.iter_mut().for_each(|times| times.listened = listened);
            match read {
                None => {}
                Some(Read::Assigned(partitions)) => self.assign(partitions),
                Some(Read::Ended) => {
                    self.times.iter_mut().for_each(Times::end_all);
                    self.ended = true;
                }
                Some(Read::PartitionEnded(partition)) => {
                    self.times.iter_mut().for_each(|times| times.end(&partition));
                    self.lags.entry(partition).and_modify(|lag| *lag = 0);
                }
                Some(Read::Chunk(chunk)) => {
                    self.positions.insert(chunk.partition.clone(), chunk.position.clone());
                    self.lags.extend(chunk.lag.map(|lag| (chunk.partition.clone(), lag)));
                    self.times.iter_mut().for_each(|times| times.hear(&chunk));
                    return Some(chunk);
                }
            }
        }
    }

    /// See [`Times::observe`].
    pub fn observe(&mut self, partition: &str, rows: &RecordBatch) -> Option<usize> {
        self.times.as_mut()?.observe(partition, rows)
    }

    pub fn mark(&self) -> Mark {
        let mark = self.times.as_ref().map(Times::mark).unwrap_or_default();
        if self.ended { Mark { slowest: None, activity: Activity::Ended, ..mark } } else { mark }
    }

    /// See [`Times::holding_back`].
    pub fn holding_back(&self, leader: i64, patience: Duration) -> Vec<(&str, bool)> {
        self.times.iter().filter(|_| !self.ended).flat_map(|times| times.holding_back(leader, patience)).collect()
    }

    pub fn lag(&self) -> Option<u64> {
        self.lags.values().copied().reduce(|a, b| a + b)
    }

    pub fn save(&self) -> SavedSource {
        let times = self.times.as_ref().map(Times::save).unwrap_or_default();
        let (origin, start_from) = (self.origin.clone(), self.start_from.clone());
        SavedSource { origin, start_from, positions: self.positions.clone(), ..times }
    }
}

async fn read_ahead(
    mut reader: Box<dyn Reader>,
    events: mpsc::Sender<Event>,
    pulse: Duration,
    waker: Waker,
    host: Arc<dyn Host>,
) -> Result<(), Failure> {
    let mut listened = Duration::ZERO;
    loop {
        // A reader's `next` must not be cancelled, so one call outlasts many pulses.
        let mut next = reader.next();
        loop {
            let began = Instant::now();
            let read = tokio::time::timeout(pulse, &mut next).await.ok().transpose()?;
            if !host.is_holding() {
                listened += began.elapsed();
            }
            let (heard, ended) = (read.is_some(), matches!(read, Some(Read::Ended)));
            let sent = events.send(Event(read, listened)).await;
            waker.wake();
            if ended || sent.is_err() {
                return Ok(());
            }
            if heard {
                break;
            }
        }
    }
}
