//! The autoscaler with real workers and Apache Kafka. Its rules and simulated days are tested in `crates/control`.
#![cfg(feature = "pipeline")]

mod cluster;
mod local;

use std::{
    sync::mpsc::{RecvTimeoutError, channel},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::support::kafka::Kafka;

const PARTITIONS: i32 = 3;
/// So that a key's records are all in one partition, and come in order.
const KEYS: u64 = 100 * PARTITIONS as u64;
/// One worker manages 500.
const RECORDS_PER_SECOND: f64 = 650.0;

/// A job whose workers each run a slow function, with the shortest waits that the autoscaler allows.
fn spec(kafka: &Kafka, sink: Value) -> Value {
    let function = json!({
        "command": ["python3", "-c", include_str!("slow_counter.py")],
        "keyBy": ["k"],
        "schema": "id BIGINT, n BIGINT",
    });
    json!({
        "parallelism": 1,
        "autoscaling": {"min": 1, "max": 3, "catchUpTime": "30s", "scaleDownDelay": "10s"},
        "checkpointing": {"interval": "2s"},
        "pipeline": {
            "sources": [{"name": "in", "schema": "id BIGINT, k BIGINT", "kafka": {"brokers": kafka.brokers, "topic": kafka.topic}}],
            "steps": [{"name": "counter", "function": function}],
            "sinks": [{"name": "out", "file": sink}],
        },
    })
}

/// Sends more than one worker can process for as long as `meanwhile` runs, and returns the number of records.
fn overload(kafka: &Kafka, meanwhile: impl FnOnce()) -> u64 {
    let (running, ended) = channel::<()>();
    thread::scope(|scope| {
        let sender = scope.spawn(move || {
            let (start, mut sent) = (Instant::now(), 0);
            while ended.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
                let due = (start.elapsed().as_secs_f64() * RECORDS_PER_SECOND) as u64;
                let due = due.next_multiple_of(PARTITIONS as u64);
                kafka.send_all((sent..due).map(|id| json!({"id": id, "k": id % KEYS}).to_string()));
                sent = due;
            }
            sent
        });
        // It is dropped by a panic too.
        let running = running;
        meanwhile();
        drop(running);
        sender.join().unwrap()
    })
}

/// Each record came out once, and no key's count was lost in a rescale.
#[track_caller]
fn assert_exact(mut rows: Vec<Value>, sent: u64) {
    rows.sort_by_key(|row| row["id"].as_u64());
    let wrong = (0..).zip(&rows).find(|(id, row)| **row != json!({"id": id, "n": id / KEYS + 1}));
    assert_eq!((wrong, rows.len() as u64), (None, sent));
}
