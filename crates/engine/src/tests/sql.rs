//! Runs the cases in `tests/sql`, and compares each result with DataFusion's answer for the whole input.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use arrow::{
    array::RecordBatch,
    util::display::{ArrayFormatter, FormatOptions},
};
use datafusion::{
    datasource::MemTable,
    prelude::{SessionConfig, SessionContext},
};
use fastrand::Rng;
use serde::Deserialize;
use serde_json::{Value, json};
use streamjob_api::Pipeline;
use streamjob_sql::Plan;

use super::{
    input::{EVENT_TIME, LATENESS_SECONDS},
    job::{Job, in_time},
};

const USUAL_SEEDS: u64 = 6;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CaseFile {
    /// Schemas by name.
    tables: BTreeMap<String, String>,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    sql: String,
    /// The same question in DataFusion's SQL, if it cannot run `sql`.
    batch: Option<String>,
}

fn pipeline(tables: &BTreeMap<String, String>, sql: &str) -> Pipeline {
    let sources = tables.iter().map(|(name, schema)| {
        let has_time = schema.split(',').any(|column| column.split_whitespace().next() == Some(EVENT_TIME));
        let event_time = has_time.then(|| json!({"column": EVENT_TIME, "lateness": format!("{LATENESS_SECONDS}s")}));
        json!({"name": name, "schema": schema, "eventTime": event_time, "file": {"path": name}})
    });
    let (steps, sinks) = (json!([{"name": "result", "sql": sql}]), json!([{"name": "out", "stdout": {}}]));
    serde_json::from_value(json!({"sources": sources.collect::<Value>(), "steps": steps, "sinks": sinks})).unwrap()
}

/// Each row as text. With a `key`, only each key's last row.
fn sorted_rows(batches: &[RecordBatch], key: Option<&[String]>) -> Vec<Vec<String>> {
    let (options, mut rows) = (FormatOptions::new().with_null("NULL"), BTreeMap::new());
    for batch in batches {
        let columns = batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options).unwrap());
        let columns: Vec<_> = columns.collect();
        for row in 0..batch.num_rows() {
            let values: Vec<_> = columns.iter().map(|column| column.value(row).to_string()).collect();
            let identity = match key {
                Some(key) => key.iter().map(|name| values[batch.schema().index_of(name).unwrap()].clone()).collect(),
                None => vec![rows.len().to_string()],
            };
            rows.insert(identity, values);
        }
    }
    let mut rows: Vec<_> = rows.into_values().collect();
    rows.sort();
    rows
}

async fn batch_answer(tables: &BTreeMap<String, Vec<RecordBatch>>, sql: &str) -> Vec<RecordBatch> {
    let session = SessionContext::new_with_config(SessionConfig::new().with_target_partitions(1));
    for (name, partitions) in tables {
        let table = MemTable::try_new(partitions[0].schema(), vec![partitions.clone()]).unwrap();
        session.register_table(name, Arc::new(table)).unwrap();
    }
    session.sql(sql).await.unwrap().collect().await.unwrap()
}

/// Returns how many rows the answer has.
async fn check(file: &CaseFile, case: &Case, seed: u64) -> usize {
    // Shown only if the test fails, and then also if it is the engine that panics.
    println!("STREAMJOB_CASE='{}' STREAMJOB_SEED={seed}", case.name);
    let mut random = Rng::with_seed(xxhash_rust::xxh3::xxh3_64_with_seed(case.name.as_bytes(), seed));
    let pipeline = pipeline(&file.tables, &case.sql);
    let key = Plan::new(&pipeline).unwrap().sinks.remove(0).1.shape.updating_key;
    // With thousands of rows a GROUP BY holds its partial aggregates beyond their epoch.
    let rows = if random.u8(..12) == 0 { 3000 } else { random.usize(1..100) };
    let mut job = Job::new(pipeline, rows, &mut random);
    in_time(job.run_with_crashes(rows, &mut random)).await;

    let ours = sorted_rows(&job.memory.sinks["out"].published.borrow(), key.as_deref());
    let theirs = sorted_rows(&batch_answer(&job.memory.sources, case.batch.as_ref().unwrap_or(&case.sql)).await, None);
    if let Some(at) = (0..ours.len().max(theirs.len())).find(|&at| ours.get(at) != theirs.get(at)) {
        let [ours, theirs] = [ours, theirs].map(|rows| format!("{:?} of {} rows", rows.get(at), rows.len()));
        panic!("`{}`, seed {seed}: in sorted order, row {at} is {ours}, and DataFusion has {theirs}", case.name);
    }
    ours.len()
}

#[tokio::test]
async fn every_sql_case_gives_the_batch_answer_however_it_is_batched_spread_and_restored() {
    let number = |name| std::env::var(name).ok().map(|number| number.parse::<u64>().unwrap());
    let seeds = number("STREAMJOB_SEED").map_or(0..number("STREAMJOB_SEEDS").unwrap_or(USUAL_SEEDS), |it| it..it + 1);
    let (wanted, mut cases) = (std::env::var("STREAMJOB_CASE").unwrap_or_default(), 0);
    for entry in std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/sql")).unwrap() {
        let path = entry.unwrap().path();
        let file: CaseFile = serde_saphyr::from_str(&std::fs::read_to_string(&path).unwrap())
            .unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        for case in file.cases.iter().filter(|case| case.name.contains(&wanted)) {
            let mut rows = 0;
            for seed in seeds.clone() {
                rows += check(&file, case, seed).await;
            }
            assert!(rows > 0, "`{}` never has a row, so it shows nothing", case.name);
            cases += 1;
        }
    }
    assert!(cases > 0, "no case is named like `{wanted}`");
}
