//! Runs a keyed operation: groups the rows that came by key, opens and saves the keys' maps, and keeps their timers.

use std::{rc::Rc, sync::Arc};

use async_trait::async_trait;
use datafusion::common::HashMap;
use streamjob_api::Failure;
use streamjob_batch::Batch;
use streamjob_sql::{JoinTiming, Keyed, KeyedKind, StateSpec};
use streamjob_state::{Expiry, Key, SortedMap, codec::DecodeError};
use streamjob_worker::clock::now;

use super::{
    logic::{Change, Group, Logic},
    output::{Output, Received},
};
use crate::operator::{
    contract::{Context, Delivery, Distribution, Operator, WatermarkMap, WatermarkSource},
    rows::Encoded,
};

/// The most keys whose maps are open at once.
const OPEN_KEYS: usize = 1024;

/// A key, and each input's changes to it.
type Work<'a> = (&'a [u8], [&'a [Change<'a>]; 2]);

pub struct KeyedOperator<L> {
    logic: L,
    plan: Arc<Keyed>,
    tables: Vec<String>,
    /// Since the last progress.
    received: Vec<Received>,
}

impl<L: Logic> KeyedOperator<L> {
    pub fn new(logic: L, plan: Arc<Keyed>, state: &StateSpec) -> Self {
        Self { logic, plan, tables: state.tables().cloned().collect(), received: Vec::new() }
    }

    fn timers(&self) -> Option<usize> {
        self.plan.has_timers().then(|| self.plan.kind.maps())
    }

    /// The time at which the window of `key` closes, if it has one.
    fn closing_time(&self, key: &[u8]) -> Result<Option<i64>, DecodeError> {
        self.plan.closes.then(|| key.last_chunk().copied().map(i64::from_le_bytes).ok_or(DecodeError)).transpose()
    }

    async fn open(&self, map: usize, keys: &[&[u8]], context: &Context) -> Result<Vec<SortedMap>, Failure> {
        if map >= self.plan.kind.maps() {
            return Ok(keys.iter().map(|_| SortedMap::in_memory()).collect());
        }
        let expiry = match self.plan.kind {
            KeyedKind::Join(_) | KeyedKind::ThresholdJoin { .. } | KeyedKind::BestRow { .. } => Expiry::Entries,
            _ => Expiry::Map,
        };
        SortedMap::open(context.shared_table(map), keys, self.plan.ttl(map).map_or(Expiry::Never, expiry), now()).await
    }

    async fn run(&mut self, mut work: &[Work<'_>], out: &mut Output<'_>) -> Result<(), Failure> {
        while !work.is_empty() {
            let count = out.context.table(0).await.batch_keys().min(OPEN_KEYS).min(work.len());
            let keys: Vec<_> = work[..count].iter().map(|(key, _)| *key).collect();
            let (first, second) =
                futures::try_join!(self.open(0, &keys, out.context), self.open(1, &keys, out.context))?;
            let groups = work.iter().zip(first.into_iter().zip(second)).map(|(&(key, changes), maps)| {
                let closing = self.closing_time(key)?;
                let is_closing = closing.is_some_and(|time| time < out.context.watermark);
                Ok(Group { key, changes, maps: maps.into(), is_closing, timer: closing.filter(|_| !is_closing) })
            });
            let mut groups = groups.collect::<Result<Vec<_>, DecodeError>>()?;
            self.logic.prepare(&mut groups, out).await?;
            for mut group in groups {
                out.cause = group.changes[0].last().map(|change| change.cause);
                self.logic.apply(&mut group, out).await?;
                for map in &mut group.maps[..self.plan.kind.maps()] {
                    if group.is_closing {
                        map.clear().await?;
                    }
                    map.save().await?;
                }
                // A timer that is no longer wanted stays, and finds nothing to do.
                if let Some((time, table)) = group.timer.zip(self.timers()) {
                    out.context.table(table).await.put(Key::at(time, group.key), &[1], 0).await?;
                }
            }
            work = &work[count..];
        }
        Ok(())
    }

    async fn apply_received(&mut self, received: &[Received], out: &mut Output<'_>) -> Result<(), Failure> {
        let key = Vec::from_iter(0..self.plan.key_columns);
        let encoded = received.iter().map(|Received { input, batch, .. }| {
            let kept = self.plan.inputs[*input].is_kept.iter().zip(key.len()..).filter(|(is_kept, _)| **is_kept);
            Ok((Encoded::new(batch, &key)?, Encoded::new(batch, &kept.map(|(_, column)| column).collect::<Vec<_>>())?))
        });
        let encoded = encoded.collect::<Result<Vec<_>, Failure>>()?;
        // An earlier attempt may have closed more than this attempt's watermark has yet.
        let closed = match self.timers() {
            Some(table) => out.context.table(table).await.fired_before(),
            None => i64::MIN,
        };
        let (mut keys, mut numbers, mut changes) = (Vec::new(), HashMap::new(), Vec::new());
        for (Received { input, batch, first, watermark }, (own_keys, rows)) in received.iter().zip(&encoded) {
            for row in 0..batch.len() {
                let (key, cause, watermark) = (own_keys.get(row), first + row as u32, closed.max(*watermark));
                if self.closing_time(key)?.is_some_and(|time| time < watermark) {
                    out.late(cause);
                    continue;
                }
                let number = *numbers.entry(key).or_insert_with(|| {
                    keys.push(key);
                    keys.len() - 1
                });
                changes.push((
                    2 * number + input,
                    Change { row: rows.get(row), weight: batch.weight(row).into(), cause, watermark },
                ));
            }
        }
        changes.sort_by_key(|(place, _)| *place);
        let (places, changes): (Vec<_>, Vec<_>) = changes.into_iter().unzip();
        let (mut work, mut rest): (Vec<Work>, _) =
            (keys.into_iter().map(|key| (key, [&[][..]; 2])).collect(), &changes[..]);
        for run in places.chunk_by(|a, b| a == b) {
            (work[run[0] / 2].1[run[0] % 2], rest) = rest.split_at(run.len());
        }
        self.run(&work, out).await
    }
}

#[async_trait(?Send)]
impl<L: Logic> Operator for KeyedOperator<L> {
    fn inputs(&self) -> Vec<Distribution> {
        vec![Distribution::ByKey((0..self.plan.key_columns).collect()); self.plan.inputs.len()]
    }

    fn delivery(&self) -> Delivery {
        if self.plan.has_timers() { Delivery::ByEventTime } else { Delivery::EachEpoch }
    }

    fn tables(&self) -> Vec<String> {
        self.tables.clone()
    }

    fn watermark_source(&self) -> WatermarkSource {
        match &self.plan.kind {
            KeyedKind::Join(join) if join.timing == JoinTiming::Present => WatermarkSource::FirstInput,
            _ => WatermarkSource::Inputs,
        }
    }

    fn output_watermark(&self) -> WatermarkMap {
        let delay = self.logic.delay();
        Rc::new(move |watermark| if watermark == i64::MAX { watermark } else { watermark.saturating_sub(delay) })
    }

    async fn process(&mut self, input: usize, batch: Batch, context: &mut Context) -> Result<(), Failure> {
        let first = self.received.last().map_or(0, |last| last.first + last.batch.len() as u32);
        self.received.push(Received { input, batch, first, watermark: context.watermark });
        Ok(())
    }

    /// A row whose time has come by now goes out without ever being in a table.
    async fn on_progress(&mut self, context: &mut Context) -> Result<(), Failure> {
        let (plan, received) = (self.plan.clone(), std::mem::take(&mut self.received));
        let (watermark, latest) = (context.watermark, context.latest_event_time);
        let mut out = Output::new(&plan, &received, context)?;
        self.apply_received(&received, &mut out).await?;
        while let Some(table) = self.timers() {
            let Some(due) = out.context.table(table).await.take_timers(watermark, latest).await? else { break };
            let mut work: Vec<Work> = due.iter().map(|timer| (timer.key.bytes, [&[][..]; 2])).collect();
            work.sort_unstable_by_key(|(key, _)| *key);
            work.dedup_by_key(|(key, _)| *key);
            self.run(&work, &mut out).await?;
        }
        if let Some(table) = self.timers().filter(|_| watermark == i64::MAX) {
            out.context.table(table).await.mark_fired(latest);
        }
        out.finish().await
    }
}
