//! What both kinds of sink make of rows, and the sink that is at least once.

use std::collections::BTreeSet;

use rdkafka::{Message, message::Headers};
use serde_json::{Value, json};
use streamjob::pipeline::connector::BadRecord;

use super::{exactly_once, sorted, spec};
use crate::{
    connectors::harness::{Harness, assert_has, batch, ids, ids_of},
    support::kafka::{Api, Kafka},
};

const COLUMNS: &str = "id INT, name TEXT";
const BOTH: [fn(&Kafka, Value) -> Value; 2] = [spec, exactly_once];

/// Writes `rows` to the end, with either kind of sink, and returns those that were skipped.
fn write(sink: Value, rows: impl IntoIterator<Item = Value>) -> Vec<BadRecord> {
    let harness = Harness::new();
    *harness.host.skip_limit.lock().unwrap() = 100;
    let mut sink = harness.sink(sink, COLUMNS);
    let skipped = sink.write(batch(COLUMNS, rows));
    sink.barrier(2).map_or(skipped, |staged| sink.publish(&staged).unwrap())
}

fn positions(skipped: &[BadRecord]) -> Vec<&str> {
    skipped.iter().map(|record| &*record.position).collect()
}

#[test]
fn columns_become_the_key_and_headers() {
    for sink in BOTH {
        let Some(kafka) = Kafka::start(4) else { return };
        let more = json!({"key": "name", "headers": {"row-id": "ID", "who": "name"}});
        write(sink(&kafka, more), [json!({"id": 1, "name": "foobar"}), json!({"id": 3})]);
        write(spec(&kafka, json!({"key": ["id", "name"]})), [json!({"id": 4})]);
        let (messages, text) = (kafka.messages(), |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned());
        let found = messages.iter().map(|message| {
            let headers = message.headers().into_iter().flat_map(Headers::iter);
            let headers: Vec<_> = headers.map(|it| format!("{}={}", it.key, text(it.value.unwrap()))).collect();
            json!([message.payload().map(text), message.key().map(text), headers])
        });
        let (mut found, last) = (Vec::from_iter(found), r#"{"id":4,"name":null}"#);
        found.sort_by_key(ToString::to_string);
        let wanted = [
            json!([r#"{"id":1,"name":"foobar"}"#, "foobar", ["row-id=1", "who=foobar"]]),
            json!([r#"{"id":3,"name":null}"#, null, ["row-id=3"]]),
            json!([last, last, []]),
        ];
        assert_eq!(found, wanted);
        // Java's murmur2 of "foobar" is -790332482, which is 2 modulo 4 once its sign is masked off.
        assert_eq!(messages.iter().find(|message| message.key() == Some(b"foobar")).unwrap().partition(), 2);
    }
}

#[test]
fn it_is_the_topics_limit_that_decides_which_row_is_too_large() {
    // The default limit is 1,048,588 bytes, of which a batch of one message takes 72.
    for (settings, fits) in [(&[][..], 1_048_516), (&[("max.message.bytes", "3000000")], 2_999_000)] {
        for sink in BOTH {
            let Some(kafka) = Kafka::with_settings(1, settings) else { return };
            let row = |(bytes, id): (usize, u32)| json!({"id": id, "name": "x".repeat(bytes - 18)});
            let skipped = write(sink(&kafka, json!({})), [20, fits, fits + 1000, 20].into_iter().zip(1..).map(row));
            assert_eq!((ids_of(&kafka.rows()), positions(&skipped)), (vec![1, 2, 4], vec!["in line 3"]));
            assert_has(&skipped[0].error, "too large");
        }
    }
}

#[test]
fn a_topic_with_a_small_limit_gets_smaller_batches_and_not_single_messages() {
    for (sink, is_exact) in BOTH.into_iter().zip([false, true]) {
        let Some(kafka) = Kafka::with_settings(1, &[("max.message.bytes", "20000")]) else { return };
        let kafka = kafka.proxied();
        let row = |id| json!({"id": id, "name": "x".repeat(if id % 3000 == 7 { 25_000 } else { 20 })});
        let skipped = write(sink(&kafka, json!({})), (0..6000).map(row));
        assert_eq!(positions(&skipped), ["in line 8", "in line 3008"]);
        let mut arrived = sorted(&kafka.rows());
        if !is_exact {
            arrived.dedup();
        }
        assert_eq!(arrived, Vec::from_iter((0..6000).filter(|id| id % 3000 != 7)));
        assert!(kafka.proxy().count(Api::Produce) < 600, "{} requests", kafka.proxy().count(Api::Produce));
    }
}

#[test]
fn only_the_rows_without_a_key_are_bad_records_in_a_compacted_topic() {
    for (sink, is_exact) in BOTH.into_iter().zip([false, true]) {
        let Some(kafka) = Kafka::with_settings(1, &[("cleanup.policy", "compact")]) else { return };
        let kafka = kafka.proxied();
        let row = |id: u64| json!({"id": id, "name": (id % 1000 != 999).then(|| id.to_string())});
        let skipped = write(sink(&kafka, json!({"key": "name"})), (0..2000).map(row));
        assert_eq!(positions(&skipped), ["in line 1000", "in line 2000"]);
        // A batch behind a refused one can arrive, and is then sent again. The last copies must be in order.
        let (mut newest_first, mut seen) = (ids_of(&kafka.rows()), BTreeSet::new());
        newest_first.reverse();
        newest_first.retain(|id| is_exact || seen.insert(*id));
        assert_eq!(newest_first, Vec::from_iter((0..2000).rev().filter(|id| id % 1000 != 999)));
        assert!(kafka.proxy().count(Api::Produce) < 200, "{} requests", kafka.proxy().count(Api::Produce));
    }
}

#[test]
fn the_broker_accepts_every_codec() {
    // The broker has to unpack each batch to store it so.
    let Some(kafka) = Kafka::with_settings(1, &[("compression.type", "uncompressed"), ("max.message.bytes", "9000")])
    else {
        return;
    };
    for (codec, id) in ["gzip", "snappy", "lz4", "zstd"].into_iter().zip(0..) {
        let sink = spec(&kafka, json!({"properties": {"compression.type": codec}}));
        assert_eq!(write(sink, [json!({"id": id, "name": "x".repeat(8000)})]), []);
    }
    assert_eq!(ids_of(&kafka.rows()), [0, 1, 2, 3]);
}

#[test]
fn the_sink_holds_through_an_outage_and_loses_nothing() {
    let Some(kafka) = Kafka::behind_proxy("127.0.0.1", 1) else { return };
    let harness = Harness::new();
    let mut sink = harness.sink(spec(&kafka, json!({"properties": {"message.timeout.ms": "2000"}})), "id INT");
    sink.write(ids(0..2));
    kafka.proxy().refuse();
    harness.through_outage(|| sink.write(ids(2..4)), "Connection refused", || kafka.proxy().forward());
    let arrived = ids_of(&kafka.rows());
    assert!(arrived.starts_with(&[0, 1]) && arrived.ends_with(&[2, 3]));
}
