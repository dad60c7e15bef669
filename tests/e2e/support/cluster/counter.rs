//! A stateful job that never ends, whose input the test feeds and whose output it can check exactly.

use std::{cell::Cell, collections::BTreeMap};

use serde_json::{Value, json};

use super::{Namespace, merged};
use crate::support::wait::{self, PATIENCE};

const KEYS: u64 = 10;

/// Reads rows `{id, k}` from `events`, and publishes them and their count `{k, n}`.
pub struct Counter<'a> {
    namespace: &'a Namespace,
    name: String,
    fed: Cell<u64>,
}

impl<'a> Counter<'a> {
    /// Feeds a first file.
    pub fn new(namespace: &'a Namespace, name: &str) -> Self {
        let counter = Self { namespace, name: name.to_owned(), fed: Cell::new(0) };
        counter.feed();
        counter
    }

    /// Two workers that checkpoint each second to the operator's storage, after `changes`.
    pub fn spec(&self, changes: Value) -> Value {
        let file = |folder| self.namespace.file(&format!("{}/{folder}", self.name));
        let input = merged(file("in"), json!({"format": "Json", "watch": true}));
        let pipeline = json!({
            "sources": [{"name": "events", "schema": "id BIGINT NOT NULL, k BIGINT NOT NULL", "file": input}],
            "steps": [{"name": "counts", "sql": "SELECT k, count(*) AS n FROM events GROUP BY k"}],
            "sinks": [
                {"name": "copy", "from": "events", "file": file("rows")},
                {"name": "totals", "from": "counts", "file": file("counts")},
            ],
        });
        merged(json!({"parallelism": 2, "checkpointing": {"interval": "1s"}, "pipeline": pipeline}), changes)
    }

    /// Adds a file of 100 rows to the input.
    pub fn feed(&self) {
        self.feed_rows(100);
    }

    /// `rows` must be a multiple of ten.
    pub fn feed_rows(&self, rows: u64) {
        let first = self.fed.replace(self.fed.get() + rows);
        let rows: String =
            (first..self.fed.get()).map(|id| format!("{}\n", json!({"id": id, "k": id % KEYS}))).collect();
        self.namespace.bucket.put(&self.key(&format!("in/{first:06}.jsonl")), rows);
    }

    /// The ids that are published, in order, with any repeats.
    pub fn ids(&self) -> Vec<u64> {
        let mut ids: Vec<_> = self.published("rows").iter().map(|row| row["id"].as_u64().unwrap()).collect();
        ids.sort();
        ids
    }

    /// Each key's published counts, in commit order.
    pub fn counts(&self) -> BTreeMap<u64, Vec<u64>> {
        let mut counts = BTreeMap::<_, Vec<_>>::new();
        for row in self.published("counts") {
            counts.entry(row["k"].as_u64().unwrap()).or_default().push(row["n"].as_u64().unwrap());
        }
        counts
    }

    /// Waits until all input is published. Each row must be there once, and each count must only
    /// have grown, to the right total.
    #[track_caller]
    pub fn assert_exact(&self) {
        let (fed, total) = (self.fed.get(), self.fed.get() / KEYS);
        let what = format!("{} to publish {fed} rows", self.name);
        let ids = wait::until(&what, PATIENCE, || Some(self.ids()).filter(|ids| ids.len() as u64 >= fed));
        assert_eq!(ids, Vec::from_iter(0..fed), "rows were lost or doubled");
        let counts = wait::until(&format!("{what} as counts"), PATIENCE, || {
            let counts = self.counts();
            (0..KEYS).all(|key| counts.get(&key).and_then(|all| all.last()) >= Some(&total)).then_some(counts)
        });
        let is_right = |all: &Vec<u64>| all.is_sorted_by(|a, b| a < b) && all.last() == Some(&total);
        assert!(counts.values().all(is_right), "each count should grow to {total}: {counts:?}");
    }

    /// Shows that the job works now, and has kept its state.
    #[track_caller]
    pub fn assert_carries_on(&self) {
        self.feed();
        self.assert_exact();
    }

    fn published(&self, folder: &str) -> Vec<Value> {
        self.namespace.bucket.published(&self.key(folder))
    }

    fn key(&self, path: &str) -> String {
        self.namespace.key(&format!("{}/{path}", self.name))
    }
}
