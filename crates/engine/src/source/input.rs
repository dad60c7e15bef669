//! Reads a source ahead of the dataflow, and keeps the positions up to which the dataflow has taken it.

use std::{
    collections::{BTreeMap, BTreeSet},
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use arrow::array::TimestampMicrosecondArray;
use streamjob_api::{Extent, Failure, NoticeKind};
use streamjob_batch::Batch;
use streamjob_connectors::{
    Backlog, Chunk, CommitListener, Connectors, Positions, Read, ReadOptions, Reader, Stopwatch,
};
use streamjob_sql::SourcePlan;
use streamjob_worker::{
    clock::now,
    crashed,
    workload::{Context, Host},
};
use tokio::sync::mpsc;

use super::{
    event_time::{EventTimes, has_records},
    silence::{self, Silence},
};
use crate::{
    checkpoint::SavedSource,
    failure::FailureSignal,
    load::{Meter, ReaderMeter},
    waker::DataflowWaker,
    watermark::{Activity, WatermarkStatus},
};

const QUEUED_CHUNKS: usize = 2;
/// Positions beyond these are counted in the log, not listed.
const MAX_LOGGED: usize = 16;

struct Event {
    /// What the reader returned, if anything.
    read: Option<Read>,
    /// How long it has been waited for in all. Time spent held back by a slow sink or an outage is left out, since it
    /// says nothing about a partition being idle.
    read_time: Duration,
    /// What it had left before `read`. An epoch may end in the middle of a chunk, and must not count all of it as read.
    backlog: Backlog,
    /// Likewise before `read`.
    extent: Option<Extent>,
    has_outage: bool,
    at: Instant,
}

pub struct Input {
    pub name: String,
    /// Nothing is taken from the source until a checkpoint holds its first positions.
    pub needs_pinning: bool,
    /// Whether this worker's share of the first snapshot has been taken, by this attempt or an earlier one.
    pub has_snapshot: bool,
    backlog: Backlog,
    silence: Option<Silence>,
    origin: Option<String>,
    start_from: Option<String>,
    events: mpsc::Receiver<Event>,
    positions: Positions,
    lags: BTreeMap<String, u64>,
    meter: Arc<Meter>,
    /// Those that have not ended. `None` for files, which workers can split among them.
    open_partitions: Option<BTreeSet<String>>,
    times: Option<EventTimes>,
    ended: bool,
}

impl Input {
    /// Returns once the partitions are assigned: a checkpoint before that would lose their positions.
    pub async fn open(
        plan: &SourcePlan,
        saved: SavedSource,
        meter: Arc<Meter>,
        connectors: &dyn Connectors,
        context: &Context,
        failure_signal: &Arc<FailureSignal>,
        waker: &DataflowWaker,
    ) -> Result<(Self, Option<CommitListener>), Failure> {
        let name = plan.spec.name.clone();
        let (schema, needed, positions) = (plan.schema.clone(), plan.needed.clone(), saved.positions.clone());
        let options = ReadOptions { schema, needed, positions, is_keyed: plan.needs_order };
        let mut reader = connectors.open_source(&plan.spec, options, context).await?;
        let Read::Assigned(assigned) = reader.next().await? else {
            return Err(crashed(format_args!("source `{name}` began without its partitions")));
        };
        let listed: Vec<_> = assigned.iter().take(MAX_LOGGED).map(|(name, at)| format!("{name} at {at}")).collect();
        tracing::info!("source `{name}` reads {} partitions here, from [{}]", assigned.len(), listed.join(", "));

        let start_from = saved.start_from.clone().filter(|_| !saved.positions.is_empty());
        if let Some(first) = start_from.as_ref().filter(|_| context.worker == 0) {
            context.host.notice(NoticeKind::NoEffect, &name, plan.spec.ignored_start(first));
        }

        let time = plan.spec.event_time.as_ref();
        let advance_after = time.and_then(|time| time.advance_after);
        // Records that were read before `advanceAfter` was set count as having just come.
        let last_record = saved.last_record_at.or(saved.latest_event_time.map(|_| now().cast_signed() * 1000));
        let stopwatch = reader.stopwatch().unwrap_or_default();
        meter.reader.get_or_init(|| ReaderMeter { stopwatch: stopwatch.clone(), lag: reader.lag_meter() });
        let (sender, events) = mpsc::channel(QUEUED_CHUNKS);
        let mut input = Self {
            name,
            needs_pinning: reader.needs_pinning() && context.order.spec.checkpointing.is_some(),
            has_snapshot: saved.has_snapshot,
            backlog: Backlog::Snapshot,
            silence: advance_after.map(|after| Silence::new(after.std(), last_record)),
            origin: plan.spec.origin(),
            start_from: start_from.or_else(|| plan.spec.start_from().map(Into::into)),
            events,
            positions: Positions::new(),
            lags: BTreeMap::new(),
            meter,
            open_partitions: plan.spec.file.is_none().then(BTreeSet::new),
            times: EventTimes::new(plan, saved),
            ended: false,
        };
        input.measure(&Read::Assigned(assigned.clone()));
        *input.meter.extent.lock() = reader.extent();
        input.assign(assigned);
        // A run on a laptop must not move the consumer group of the job that is deployed.
        let listener = reader.on_commit().filter(|_| !context.order.site.local || plan.spec.kafka.is_none());
        let idle_after = time.and_then(|time| time.idle_after);
        let idle_check =
            idle_after.map_or(Duration::MAX, |idle_after| (idle_after.std() / 4).max(Duration::from_millis(10)));
        let idle_check = advance_after.map_or(idle_check, |_| idle_check.min(silence::TICK));
        failure_signal.spawn(read_ahead(reader, stopwatch, sender, idle_check, waker.clone(), context.host.clone()));
        Ok((input, listener))
    }

    fn assign(&mut self, partitions: Positions) {
        self.times.iter_mut().for_each(|times| partitions.keys().for_each(|partition| times.assign(partition)));
        self.positions.extend(partitions);
    }

    /// Tells the meter of an event that the dataflow takes.
    fn measure(&mut self, read: &Read) {
        let Self { meter, open_partitions, .. } = self;
        meter.reader.get().and_then(|reader| reader.lag.as_ref()).inspect(|lag| lag.note_taken(read));
        match (read, open_partitions.as_mut()) {
            (Read::Chunk(chunk), _) => {
                meter.rows_in.inc_by((chunk.rows.num_rows() + chunk.bad.len()) as u64 + chunk.tombstones);
                return;
            }
            (Read::Assigned(partitions), Some(open)) => open.extend(partitions.keys().cloned()),
            (Read::PartitionEnded(partition), Some(open)) => _ = open.remove(partition),
            (Read::Ended, Some(open)) => open.clear(),
            (_, None) => {}
        }
        *meter.partitions.lock() = open_partitions.as_ref().map(|open| open.len() as u32);
    }

    /// The next chunk that is at hand. It counts as taken: all of it must enter the dataflow before the next snapshot.
    pub fn poll(&mut self) -> Option<Chunk> {
        loop {
            let Event { read, read_time, backlog, extent, has_outage, at } = self.events.try_recv().ok()?;
            self.times.iter_mut().for_each(|times| times.read_time = read_time);
            self.silence.iter_mut().for_each(|silence| silence.note(backlog == Backlog::Empty && !has_outage, at));
            self.backlog = backlog;
            let has_ended = matches!(read, Some(Read::Ended));
            *self.meter.extent.lock() = match extent {
                // The rest of the job may go on, and a source without an extent would keep it from having one.
                _ if has_ended => Some(extent.map_or_else(Extent::default, |it| Extent { done: it.total, ..it })),
                extent => extent,
            };
            self.has_snapshot |= backlog > Backlog::Snapshot;
            read.iter().for_each(|read| self.measure(read));
            match read {
                None => {}
                Some(Read::Assigned(partitions)) => self.assign(partitions),
                Some(Read::Ended) => {
                    self.times.iter_mut().for_each(EventTimes::end_all);
                    (self.ended, self.has_snapshot) = (true, true);
                }
                Some(Read::PartitionEnded(partition)) => {
                    self.times.iter_mut().for_each(|times| times.end(&partition));
                    self.lags.entry(partition).and_modify(|lag| *lag = 0);
                }
                Some(Read::Chunk(chunk)) => {
                    self.positions.insert(chunk.partition.clone(), chunk.position.clone());
                    self.lags.extend(chunk.lag.map(|lag| (chunk.partition.clone(), lag)));
                    self.times.iter_mut().for_each(|times| times.note_chunk(&chunk));
                    if let Some(silence) = self.silence.as_mut().filter(|_| has_records(&chunk)) {
                        silence.note_record(now().cast_signed() * 1000);
                    }
                    return Some(chunk);
                }
            }
        }
    }

    pub fn event_times(&self, rows: &Batch) -> Option<TimestampMicrosecondArray> {
        self.times.as_ref().map(|times| times.of(rows))
    }

    /// See [`EventTimes::observe`].
    pub fn observe(&mut self, partition: &str, rows: &Batch, times: &TimestampMicrosecondArray) -> Option<usize> {
        self.times.as_mut()?.observe(partition, rows, times)
    }

    pub fn status(&self) -> WatermarkStatus {
        let status = self.times.as_ref().map(EventTimes::status).unwrap_or_default();
        if self.ended { WatermarkStatus { slowest: None, activity: Activity::Ended, ..status } } else { status }
    }

    /// Whether the slowest partitions, which are at `watermark`, have records to read.
    pub fn has_input_at(&self, watermark: i64) -> bool {
        let has_input =
            |partition: &str| self.lags.get(partition).map_or(self.backlog < Backlog::Empty, |lag| *lag > 0);
        self.times.as_ref().is_some_and(|times| times.can_move(watermark, has_input))
    }

    /// See [`EventTimes::disorder`].
    pub fn disorder(&self) -> i64 {
        self.times.as_ref().map_or(0, |times| times.disorder)
    }

    /// When it had its last record, by the clock, if it has ended or has been caught up and silent for `advanceAfter`.
    pub fn silent_since(&self) -> Option<i64> {
        let silence = self.silence.as_ref().filter(|silence| self.ended || silence.has_lasted(Instant::now()))?;
        Some(silence.last_record.unwrap_or(i64::MIN))
    }

    /// Moves the event time of all partitions on to `time`.
    pub fn advance_to(&mut self, time: i64) {
        self.times.iter_mut().filter(|_| !self.ended).for_each(|times| times.advanced_to = times.advanced_to.max(time));
    }

    /// See [`EventTimes::holding_back`].
    pub fn holding_back(&self, leader: i64, patience: Duration) -> Vec<(&str, bool)> {
        self.times.iter().filter(|_| !self.ended).flat_map(|times| times.holding_back(leader, patience)).collect()
    }

    pub fn lag(&self) -> Option<u64> {
        self.lags.values().copied().reduce(|a, b| a + b)
    }

    pub fn save(&self) -> SavedSource {
        let times = self.times.as_ref().map(EventTimes::save).unwrap_or_default();
        let (origin, start_from) = (self.origin.clone(), self.start_from.clone());
        let (has_snapshot, last_record_at) = (self.has_snapshot, self.silence.as_ref().and_then(|it| it.last_record));
        SavedSource { origin, start_from, positions: self.positions.clone(), has_snapshot, last_record_at, ..times }
    }
}

async fn read_ahead(
    mut reader: Box<dyn Reader>,
    stopwatch: Stopwatch,
    events: mpsc::Sender<Event>,
    idle_check: Duration,
    waker: DataflowWaker,
    host: Arc<dyn Host>,
) -> Result<(), Failure> {
    let (mut read_time, mut reported) = (Duration::ZERO, Backlog::Snapshot);
    loop {
        let (backlog, extent) = (reader.backlog(), reader.extent());
        // A reader's `next` must not be cancelled, so one call is kept across the checks for idleness.
        let mut next = pin!(stopwatch.time(reader.next()));
        loop {
            let (began, patience) = (Instant::now(), if backlog == reported { idle_check } else { Duration::ZERO });
            let read = tokio::time::timeout(patience, &mut next).await.ok().transpose()?;
            let has_outage = host.is_holding();
            if !has_outage {
                read_time += began.elapsed();
            }
            let (has_read, ended) = (read.is_some(), matches!(read, Some(Read::Ended)));
            let blocked = stopwatch.blocked();
            let sent = events.send(Event { read, read_time, backlog, extent, has_outage, at: Instant::now() }).await;
            drop(blocked);
            reported = backlog;
            waker.wake();
            if ended || sent.is_err() {
                return Ok(());
            }
            if has_read {
                break;
            }
        }
    }
}
