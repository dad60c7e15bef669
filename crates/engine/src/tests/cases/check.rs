//! Runs a case once, with crashes and rescales, and compares its result with the batch answer.

use std::{fmt, panic::AssertUnwindSafe, time::Duration};

use fastrand::Rng;
use futures::FutureExt;
use serde_json::{Value, json};
use streamjob_api::{Invalid, Pipeline};
use streamjob_sql::Plan;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{
    case::{Case, SINK},
    oracle::{Input, Oracle},
    result,
};
use crate::tests::job::Job;

const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Refused,
    NotAppending,
    NoBatchAnswer,
    JobFailed,
    Stuck,
    WrongChange,
    WrongTable,
}

pub struct CaseFailure {
    pub kind: Kind,
    pub message: String,
    /// Empty if the case was not planned.
    pub input: Input,
}

impl fmt::Display for CaseFailure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:?}: {}", self.kind, self.message)
    }
}

/// `rows` seeds the input, and `run` all else: the sink, batches, workers and crashes.
#[derive(Clone, Copy)]
pub struct Seeds {
    pub rows: u64,
    pub run: u64,
}

/// Returns how many rows the answer has.
pub async fn check(case: &Case, seeds: Seeds, oracle: Oracle<'_>) -> Result<usize, CaseFailure> {
    let mut input = Input::new();
    let outcome = AssertUnwindSafe(run(case, seeds, oracle, &mut input)).catch_unwind().await;
    let outcome = outcome.unwrap_or_else(|_| Err((Kind::JobFailed, "it panicked, as printed above".into())));
    outcome.map_err(|(kind, message)| CaseFailure { kind, message, input })
}

async fn run(case: &Case, seeds: Seeds, oracle: Oracle<'_>, input: &mut Input) -> Result<usize, (Kind, String)> {
    let mut random = Rng::with_seed(xxh3_64_with_seed(b"run", seeds.run));
    let (pipeline, plan) = plan(case, &mut random).map_err(|invalid| (Kind::Refused, invalid.to_string()))?;
    let sink = plan.sinks[0].1.clone();
    let key = sink.shape.updating_key.as_ref();
    let key: Option<Vec<_>> = key.map(|key| key.iter().map(|name| sink.shape.schema.index_of(name).unwrap()).collect());
    if case.appends && (key.is_some() || sink.spec.key().is_some()) {
        return Err((Kind::NotAppending, "the planner says that its rows can change".into()));
    }

    let sources = plan.sources.iter().map(|source| {
        let (name, read) = (&source.spec.name, streamjob_batch::plain(&source.schema));
        // A table's rows depend on no other's, so they stay the same while a query is shrunk.
        let mut own_random = Rng::with_seed(xxh3_64_with_seed(name.as_bytes(), seeds.rows));
        let rows = case.tables[name].rows(&read, case.rows.get(name).map(Vec::as_slice), &mut own_random);
        let partitions = case.tables[name].partitions(&rows, &read, &mut random);
        input.insert(name.clone(), rows);
        (name.clone(), partitions)
    });
    let sources = sources.collect();
    let expected = oracle.answer(case, input).await.map_err(|error| (Kind::NoBatchAnswer, error))?;

    let mut job = Job::planned(pipeline, plan, sources, &mut random);
    let ended = tokio::time::timeout(PATIENCE, job.run_with_crashes(&mut random)).await;
    let ended = ended.map_err(|_| (Kind::Stuck, format!("it did not end in {PATIENCE:?}")))?;
    ended.map_err(|halt| (Kind::JobFailed, halt.to_string()))?;

    let published = job.memory.sinks[SINK].published.borrow();
    let (ours, expected) = match key.as_deref() {
        Some(key) if sink.spec.key().is_some() => {
            let ours = result::upserted(&published, key);
            let expected = result::one_for_each_key(expected, &ours, key);
            (ours, expected)
        }
        Some(key) if sink.spec.envelope.is_none() => (result::upserted(&published, key), expected),
        key => (result::replayed(&published, key).map_err(|error| (Kind::WrongChange, error))?, expected),
    };
    let described = if sink.spec.envelope.is_some() { "an envelope".into() } else { format!("the key {key:?}") };
    result::compare(&ours, &expected)
        .map_err(|error| (Kind::WrongTable, format!("{error}; the sink has {described}")))?;
    Ok(expected.len())
}

/// Plans the case for a sink with an envelope, or for one that upserts by the key that the planner finds. If a result
/// can delete and has no key, that sink gets some of its columns as one, which rows may share.
fn plan(case: &Case, random: &mut Rng) -> Result<(Pipeline, Plan), Invalid> {
    let planned = |sink: Value| {
        let pipeline = case.pipeline(sink);
        Plan::new(&pipeline).map(|plan| (pipeline, plan))
    };
    let with_envelope = || planned(json!({"envelope": "Debezium", "stdout": {}}));
    let upserting = |key: Option<Vec<&String>>| planned(json!({"kafka": {"brokers": "b:1", "topic": "t", "key": key}}));
    if !case.appends && random.u8(..3) > 0 {
        return with_envelope();
    }
    match upserting(None) {
        Err(invalid) if invalid.field.ends_with(".kafka.key") => {
            let schema = with_envelope()?.1.sinks.remove(0).1.shape.schema;
            let mut names: Vec<_> = schema.fields().iter().map(|field| field.name()).collect();
            random.shuffle(&mut names);
            names.truncate(random.usize(1..=2 * names.len()));
            upserting(Some(names))
        }
        planned => planned,
    }
}
