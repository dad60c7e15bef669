//! Seeded changes to a table, through WHERE and SELECT, into each kind of sink. The expected rows are DataFusion's
//! answer for the table as it ends up.

use std::{collections::BTreeMap, sync::Arc};

use arrow::{
    array::{ArrayRef, Int8Array, Int32Array, ListArray, RecordBatch, StringArray},
    datatypes::{Int32Type, SchemaRef},
};
use datafusion::prelude::SessionContext;
use fastrand::Rng;
use serde_json::{Value, json};
use streamjob_batch::{BEFORE, CHANGE, Change};
use streamjob_connectors::format::json_lines;

use super::job::{Job, in_time};

const SEEDS: u64 = 12;
const NOTE: i32 = 2;

/// `id`, `n` and `note`.
type Row = (i32, Option<i32>, Option<String>);

fn columns<'a>(rows: impl Iterator<Item = &'a Row> + Clone) -> Vec<ArrayRef> {
    vec![
        Arc::new(rows.clone().map(|row| row.0).collect::<Int32Array>()),
        Arc::new(rows.clone().map(|row| row.1).collect::<Int32Array>()),
        Arc::new(rows.map(|row| row.2.as_deref()).collect::<StringArray>()),
    ]
}

/// `count` changes to the keys of one partition, which are applied to `table` too. Some repeat the one before.
/// With `truncates`, only the first partition changes anything, since a truncate has no order across partitions.
fn changes(
    (schema, partition): (&SchemaRef, usize),
    count: usize,
    truncates: bool,
    table: &mut BTreeMap<i32, Row>,
    random: &mut Rng,
) -> RecordBatch {
    let mut all: Vec<(Row, Change, bool)> = Vec::new();
    while all.len() < count {
        let id = partition as i32 * 1000 + random.i32(0..count as i32 / 4 + 2);
        let note = random.bool().then(|| random.alphabetic().to_string().repeat(random.usize(..40)));
        let row = (id, (random.u8(..8) > 0).then(|| random.i32(0..10)), note);
        let (row, change, keeps_note) = match random.u8(..40) {
            _ if truncates && partition > 0 => (row, Change::Delete, false),
            0 if truncates => (row, Change::Truncate, false),
            0..8 => ((id, None, None), Change::Delete, false),
            8..16 => ((id, row.1, None), Change::Upsert, true),
            16..20 if !all.is_empty() => all[all.len() - 1].clone(),
            _ => (row, Change::Upsert, false),
        };
        match change {
            Change::Truncate => table.clear(),
            Change::Delete => drop(table.remove(&row.0)),
            Change::Upsert if keeps_note => table.get_mut(&row.0).into_iter().for_each(|kept| kept.1 = row.1),
            Change::Upsert => drop(table.insert(row.0, row.clone())),
        }
        all.push((row, change, keeps_note));
    }
    let mut arrays = columns(all.iter().map(|(row, ..)| row));
    arrays.push(Arc::new(all.iter().map(|(_, change, _)| *change as i8).collect::<Int8Array>()));
    let unchanged = all.iter().map(|(.., keeps_note)| keeps_note.then_some([Some(NOTE)]));
    arrays.push(Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(unchanged)));
    RecordBatch::try_new(schema.clone(), arrays).unwrap()
}

fn objects(batches: &[RecordBatch]) -> Vec<Value> {
    let mut lines = Vec::new();
    batches.iter().for_each(|batch| json_lines(batch, &mut lines).unwrap());
    serde_json::Deserializer::from_slice(&lines).into_iter().map(Result::unwrap).collect()
}

/// A change that a sink was given: the row, whether it deletes, and its `before`.
type Given = (Value, bool, Value);

/// What `sink` was given for `sql`, and the rows that it should end up with.
async fn run(sql: &str, mut sink: Value, seed: u64) -> (Vec<Given>, Vec<Value>) {
    println!("seed {seed}: {sql}");
    let (mut random, mut table) = (Rng::with_seed(seed), BTreeMap::new());
    sink["name"] = "out".into();
    let source = json!({
        "name": "t", "schema": "id INT, n INT, note TEXT", "envelope": "Upsert", "primaryKey": "id", "file": {"path": "t"},
    });
    let pipeline = json!({"sources": [source], "steps": [{"name": "result", "sql": sql}], "sinks": [sink]});
    let rows = random.usize(1..300);
    let mut job =
        Job::with_input(serde_json::from_value(pipeline).unwrap(), rows, &mut random, |schema, number, random| {
            changes((schema, number), rows, seed.is_multiple_of(3), &mut table, random)
        });
    in_time(job.run_with_crashes(&mut random)).await.unwrap();

    let session = SessionContext::new();
    let last = RecordBatch::try_from_iter(["id", "n", "note"].into_iter().zip(columns(table.values())));
    session.register_batch("t", last.unwrap()).unwrap();
    let expected = objects(&session.sql(sql).await.unwrap().collect().await.unwrap());
    (given(&job.memory.sinks["out"].published.borrow()), expected)
}

fn given(published: &[RecordBatch]) -> Vec<Given> {
    let split = |mut row: Value| {
        let [change, before] =
            [CHANGE, BEFORE].map(|name| row.as_object_mut().unwrap().remove(name).unwrap_or_default());
        (row, change == Change::Delete as i8, before)
    };
    objects(published).into_iter().map(split).collect()
}

fn upsert_sink(key: Option<&str>) -> Value {
    json!({"kafka": {"brokers": "b:1", "topic": "t", "key": key}})
}

/// The table that a destination holds after `changes`, by the column `key`.
fn upserted(changes: Vec<Given>, key: &str) -> BTreeMap<String, Value> {
    let mut table = BTreeMap::new();
    for (row, is_delete, _) in changes {
        match is_delete {
            true => table.remove(&row[key].to_string()),
            false => table.insert(row[key].to_string(), row),
        };
    }
    table
}

/// The rows that are left once every `after` is added and every `before` removed, which must be there by then.
fn replayed(changes: Vec<Given>) -> Vec<String> {
    let mut rows = Vec::new();
    for (row, is_delete, before) in changes {
        if !before.is_null() {
            rows.swap_remove(rows.iter().position(|row| *row == before).expect("a row is removed that is not there"));
        }
        rows.extend((!is_delete).then_some(row));
    }
    sorted(rows)
}

fn sorted(rows: impl IntoIterator<Item = Value>) -> Vec<String> {
    let mut rows: Vec<_> = rows.into_iter().map(|row| row.to_string()).collect();
    rows.sort();
    rows
}

#[tokio::test]
async fn a_sink_keyed_by_the_primary_key_ends_up_with_the_table() {
    for seed in 0..SEEDS {
        let (changes, expected) =
            run("SELECT note, id AS k, n + 1 AS m FROM t WHERE n > 2", upsert_sink(None), seed).await;
        assert_eq!(sorted(upserted(changes, "k").into_values()), sorted(expected));
    }
}

#[tokio::test]
async fn a_key_that_rows_share_is_deleted_only_with_the_last_of_them() {
    for seed in 0..SEEDS {
        let (changes, expected) =
            run("SELECT id % 7 AS k, note FROM t WHERE n < 4", upsert_sink(Some("k")), seed).await;
        let table = upserted(changes, "k");
        let keys: std::collections::BTreeSet<_> = expected.iter().map(|row| row["k"].to_string()).collect();
        assert!(table.keys().eq(&keys), "{table:?} has other keys than {keys:?}");
        assert!(table.values().all(|row| expected.contains(row)), "{table:?} has a row that is gone");
    }
}

#[tokio::test]
async fn an_envelope_gives_the_table_with_or_without_its_key() {
    for seed in 0..SEEDS {
        let sql = ["SELECT * FROM t WHERE n <> 5", "SELECT n, note FROM t"][seed as usize % 2];
        let (changes, expected) = run(sql, json!({"envelope": "Debezium", "stdout": {}}), seed).await;
        assert_eq!(replayed(changes), sorted(expected));
    }
}

#[tokio::test]
async fn an_envelope_gives_the_old_row_of_a_group() {
    for seed in 0..SEEDS / 2 {
        let (mut random, sql) = (Rng::with_seed(seed), "SELECT k, count(*) AS n FROM t GROUP BY k");
        let pipeline = json!({
            "sources": [{"name": "t", "schema": "k TEXT", "file": {"path": "t"}}],
            "steps": [{"name": "result", "sql": sql}],
            "sinks": [{"name": "out", "envelope": "Debezium", "stdout": {}}],
        });
        let mut job = Job::new(serde_json::from_value(pipeline).unwrap(), 200, &mut random);
        in_time(job.run_with_crashes(&mut random)).await.unwrap();

        let session = SessionContext::new();
        let all = session.read_batches(job.memory.sources["t"].clone()).unwrap();
        session.register_table("t", all.into_view()).unwrap();
        let expected = objects(&session.sql(sql).await.unwrap().collect().await.unwrap());
        assert_eq!(replayed(given(&job.memory.sinks["out"].published.borrow())), sorted(expected));
    }
}
