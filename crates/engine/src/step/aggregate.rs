//! A GROUP BY in two halves. Each worker folds its own rows into a [`Partial`], and sends every key
//! to its owner, which merges it into its [`Totals`].

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use datafusion::{
    arrow::{
        array::{Array, AsArray, RecordBatch},
        datatypes::TimestampMicrosecondType,
    },
    common::exec_err,
};
use streamjob_api::Failure;
use streamjob_sql::Grouping;
use streamjob_state as state;
use streamjob_state::{
    Entry, NO_WINDOW, Store, Table,
    codec::{Cursor, DecodeError, put_bytes},
    value::Column,
};
use streamjob_worker::crashed;

use super::{Referee, accumulator, evaluate, results::Results};

/// With a window, a partial key begins with the starts of its first and last open window. So a
/// row that is in many windows is still folded and sent only once.
const SPAN: usize = 16;
/// How many keys are looked for at once.
const RUN: usize = 64;
/// When a [`Partial`] is held beyond its epoch, and for how long at most.
const HOLD_FROM_ROWS: usize = 4096;
const HOLD_BYTES: usize = 16 << 20;
const HOLD_TIME: Duration = Duration::from_millis(500);
const HOLD_QUIET: Duration = Duration::from_millis(100);

/// A grouping, with what it needs to report a bad row.
#[derive(Clone)]
pub struct Group {
    pub step: String,
    pub plan: Arc<Grouping>,
}

/// The accumulators of the rows of a few epochs.
pub struct Partial {
    group: Group,
    table: Table,
    scratch: Vec<u8>,
    rows: usize,
    since: Instant,
    last_fed: Instant,
}

impl Partial {
    /// With room for `keys`, since an index that grows hashes every key again.
    pub fn new(group: &Group, keys: usize) -> Self {
        let (table, now) = (Table::with_capacity(keys), Instant::now());
        Self { group: group.clone(), table, scratch: Vec::new(), rows: 0, since: now, last_fed: now }
    }

    pub fn keys(&self) -> usize {
        self.table.len()
    }

    /// Whether rows come so fast, and keys repeat so often, that folding on saves much work downstream.
    pub fn is_worth_holding(&self) -> bool {
        let folds = self.rows >= HOLD_FROM_ROWS && self.rows * 10 > self.table.len() * 11;
        let is_fresh = self.since.elapsed() < HOLD_TIME && self.last_fed.elapsed() < HOLD_QUIET;
        folds && is_fresh && self.table.bytes() < HOLD_BYTES
    }

    /// Folds in `rows`, but for the windows that start before `open_from`.
    pub fn fold(&mut self, rows: RecordBatch, open_from: i64, referee: &Referee) -> Result<(), Failure> {
        let Group { step, plan } = &self.group.clone();
        self.rows += rows.num_rows();
        let (mut key, mut value, mut parcel) = (Vec::new(), Vec::new(), Vec::new());
        for (rows, columns) in referee.sift(step, rows, |rows| Ok((rows.clone(), arguments(plan, rows)?)))? {
            let (keys, arguments) = columns.split_at(plan.keys.len());
            let times = plan.window.as_ref().map(|windowing| {
                (windowing.window, rows.column(windowing.time_column).as_primitive::<TimestampMicrosecondType>())
            });
            let mut late = Vec::new();
            for row in 0..rows.num_rows() {
                key.clear();
                if let Some((window, times)) = times {
                    let (first, last) = (window.first_start(times.value(row)), window.last_start(times.value(row)));
                    late.extend((first < open_from).then_some(row));
                    if last < open_from {
                        continue;
                    }
                    key.extend_from_slice(&first.max(open_from).to_le_bytes());
                    key.extend_from_slice(&last.to_le_bytes());
                }
                keys.iter().for_each(|column| column.get(row).write(&mut key));
                value.clear();
                accumulator::start(&plan.aggregates, arguments, row, &mut value);
                put_bytes(&mut parcel, &key);
                put_bytes(&mut parcel, &value);
            }
            self.absorb(&parcel)?;
            parcel.clear();
            if times.is_some() {
                referee.tally.arrived(step, rows.num_rows(), late.len());
            }
            referee.late(step, &rows, &late)?;
        }
        self.last_fed = Instant::now();
        Ok(())
    }

    fn absorb(&mut self, parcel: &[u8]) -> Result<(), Failure> {
        each_run(parcel, 0, |run| {
            run.iter().for_each(|item| self.table.warm(item.hash));
            for &Item { key, value, hash } in run {
                let (slot, old) = self.table.find(key, hash);
                self.scratch.clear();
                accumulator::merge(
                    &self.group.plan.aggregates,
                    old.and_then(|old| old.value),
                    value,
                    &mut self.scratch,
                )?;
                self.table.put(slot, hash, Entry { key, value: Some(&self.scratch), touched: 0 });
            }
            Ok(())
        })
    }

    /// What to send to each of `workers`.
    pub fn split(self, workers: usize) -> Vec<Vec<u8>> {
        let span = self.group.plan.window.as_ref().map_or(0, |_| SPAN);
        let mut parcels: Vec<_> = (0..workers).map(|_| Vec::with_capacity(self.table.bytes() / workers)).collect();
        for entry in self.table.entries() {
            let parcel = &mut parcels[state::owner(state::hash(&entry.key[span..]), workers)];
            put_bytes(parcel, entry.key);
            put_bytes(parcel, entry.value.unwrap_or_default());
        }
        parcels
    }
}

/// The key columns, and then each aggregate's argument.
fn arguments(plan: &Grouping, rows: &RecordBatch) -> datafusion::common::Result<Vec<Column>> {
    if let Some(time) = plan.window.as_ref().map(|windowing| windowing.time_column)
        && rows.column(time).null_count() > 0
    {
        return exec_err!("the event time `{}` is NULL, so the row has no window", rows.schema().field(time).name());
    }
    let exprs = plan.keys.iter().map(|key| &key.value).chain(plan.aggregates.iter().map(|aggregate| &aggregate.value));
    exprs.map(|expr| Ok(Column::new(&evaluate(&**expr, rows)?)?)).collect()
}

/// A key and its accumulator in a parcel.
struct Item<'a> {
    key: &'a [u8],
    value: &'a [u8],
    hash: u64,
}

fn count(parcel: &[u8]) -> usize {
    let mut parcel = Cursor(parcel);
    std::iter::from_fn(|| parcel.bytes().ok()).count() / 2
}

/// Visits a parcel a few items at a time. The hash leaves out the first `span` bytes of the key.
fn each_run(
    parcel: &[u8],
    span: usize,
    mut visit: impl FnMut(&[Item]) -> Result<(), DecodeError>,
) -> Result<(), Failure> {
    let (mut parcel, mut run) = (Cursor(parcel), Vec::with_capacity(RUN));
    let mut read = || {
        while !parcel.is_empty() {
            let (key, value) = (parcel.bytes()?, parcel.bytes()?);
            run.push(Item { key, value, hash: state::hash(key.get(span..).ok_or(DecodeError)?) });
            if run.len() == RUN || parcel.is_empty() {
                visit(&run)?;
                run.clear();
            }
        }
        Ok::<_, DecodeError>(())
    };
    read().map_err(crashed)
}

/// The starts of the windows that a partial key is in.
fn windows(key: &[u8], slide: i64) -> Result<impl Iterator<Item = i64>, DecodeError> {
    let mut key = Cursor(key);
    let (first, last) = (key.i64()?, key.i64()?);
    Ok(std::iter::successors(Some(last), move |start| start.checked_sub(slide))
        .take_while(move |start| *start >= first))
}

/// The keys that this worker owns.
pub struct Totals<'a> {
    pub group: &'a Group,
    pub store: &'a mut Store,
    pub referee: &'a Referee,
}

impl Totals<'_> {
    /// Without a window: merges `parcels`, and returns one row for each key that changed.
    pub fn update(self, mut parcels: Vec<Vec<u8>>, now: u64) -> Result<Vec<RecordBatch>, Failure> {
        if parcels.len() > 1 {
            let mut merged = Partial::new(self.group, parcels.iter().map(|parcel| count(parcel)).max().unwrap_or(0));
            parcels.iter().try_for_each(|parcel| merged.absorb(parcel))?;
            parcels = merged.split(1);
        }
        let (mut results, mut total) = (Results::default(), Vec::new());
        each_run(&parcels.pop().unwrap_or_default(), 0, |run| {
            run.iter().for_each(|item| self.store.warm(NO_WINDOW, item.hash));
            for &Item { key, value, .. } in run {
                let merge =
                    |old: Option<&[u8]>, out: &mut _| accumulator::merge(&self.group.plan.aggregates, old, value, out);
                if self.store.update((NO_WINDOW, key), now, &mut total, merge)? {
                    results.push(NO_WINDOW, key, &total);
                }
            }
            Ok(())
        })?;
        results.finish(self.group, self.referee)
    }

    /// With a window: merges `parcels`, and returns the rows of the windows that start before `open_from`.
    /// For `latest`, see [`Store::close_before`].
    pub fn advance(
        self,
        parcels: &[Vec<u8>],
        slide: i64,
        open_from: i64,
        latest: i64,
    ) -> Result<Vec<RecordBatch>, Failure> {
        let mut total = Vec::new();
        let mut add = |run: &[Item]| {
            for item in run {
                windows(item.key, slide)?.for_each(|start| self.store.warm(start, item.hash));
            }
            for &Item { key, value, .. } in run {
                let merge =
                    |old: Option<&[u8]>, out: &mut _| accumulator::merge(&self.group.plan.aggregates, old, value, out);
                windows(key, slide)?
                    .try_for_each(|start| self.store.update((start, &key[SPAN..]), 0, &mut total, merge).map(drop))?;
            }
            Ok(())
        };
        parcels.iter().try_for_each(|parcel| each_run(parcel, SPAN, &mut add))?;
        let mut results = Results::default();
        for (start, table) in self.store.close_before(open_from, latest) {
            table.entries().for_each(|entry| results.push(start, entry.key, entry.value.unwrap_or_default()));
        }
        results.finish(self.group, self.referee)
    }
}
