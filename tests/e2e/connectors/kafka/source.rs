//! A topic is read from its saved offsets, and what is missing from it is never passed over in silence.

use rdkafka::{
    message::{Header, OwnedHeaders},
    producer::{FutureRecord, Producer},
};
use serde_json::{Value, json};
use streamjob::{
    api::{NoticeKind, Reason},
    pipeline::connector::Positions,
};

use super::{open, send, sorted, spec, values};
use crate::{
    connectors::harness::{Harness, Seen, assert_has, ids_of},
    support::{
        kafka::Kafka,
        run::Project,
        wait::{self, PATIENCE},
    },
};

fn offsets(seen: &Seen) -> Vec<Value> {
    seen.positions.values().map(|position| position["offset"].clone()).collect()
}

#[test]
fn messages_become_rows_tombstones_or_bad_records() {
    let Some(kafka) = Kafka::start(2) else { return };
    let millis = 4_000_000_000_000;
    kafka.send(1, "gone", None, millis);
    kafka.send(1, "bad", Some(b"\0\xff"), millis);
    kafka.send(1, "empty", Some(b""), millis);
    kafka.send(1, "k", Some(br#"{"ID": "7", "part": 99}"#), millis);
    let columns = json!({"columns": {"partition": "part", "offset": "n", "key": "k", "timestamp": "AT"}});
    let mut input = Harness::new().source(
        spec(&kafka, columns),
        "id INT, part INT, n BIGINT, k TEXT, at TIMESTAMP",
        &Positions::new(),
    );
    let seen = input.until_rows(1);
    assert_eq!(seen.rows, [json!({"id": 7, "part": 1, "n": 3, "k": "k", "at": "2096-10-02T07:06:40Z"})]);
    assert_eq!((seen.tombstones, seen.lag, &*seen.bad[0].raw), (1, Some(0), &b"\0\xff"[..]));
    assert_has(&seen.bad[1].error, "the record is empty");
    assert_eq!(seen.bad[0].position, format!("{} partition 1 offset 1", kafka.topic));
}

#[test]
fn the_last_header_of_a_name_becomes_a_column_and_a_missing_one_is_null() {
    let Some(kafka) = Kafka::start(1) else { return };
    let messages: [&[(_, Option<&[u8]>)]; 4] = [
        &[("tries", Some(b"1")), ("Trace-Id", Some(b"\xff\0")), ("tries", Some(b"2"))],
        &[("tries", Some(b"many"))],
        &[("tries", None), ("trace-id", Some(b"other case"))],
        &[],
    ];
    for headers in messages {
        let headers = headers.iter().fold(OwnedHeaders::new(), |all, &(key, value)| all.insert(Header { key, value }));
        kafka.send_record(FutureRecord::to(&kafka.topic).payload(&br#"{"n": 9}"#[..]).headers(headers));
    }
    let columns = json!({"columns": {"headers": {"tries": "n", "Trace-Id": "trace"}}});
    let mut input = Harness::new().source(spec(&kafka, columns), "n INT, trace BYTEA", &Positions::new());
    let (seen, empty) = (input.until_rows(3), json!({"n": null, "trace": null}));
    assert_eq!(seen.rows, [json!({"n": 2, "trace": "/wA="}), empty.clone(), empty]);
    assert_has(&seen.errors()[0], "offset 1: column `n`: \"many\" is not");
}

#[test]
fn offsets_survive_rescaling_and_are_committed_to_the_group() {
    let Some(kafka) = Kafka::start(3) else { return };
    let (harness, group) = (Harness::new(), format!("{}-readers", kafka.topic));
    send(&kafka, 0..30);
    let mut saved = Positions::new();
    for (worker, rows) in [(0, 20), (1, 10)] {
        let mut input = open(
            &Harness { worker, parallelism: 2, ..harness.clone() },
            &kafka,
            json!({"groupId": group}),
            &Positions::new(),
        );
        saved.extend(input.until_rows(rows).positions.clone());
        input.reader.on_commit().unwrap()(&input.seen.positions);
        wait::until("the commit", PATIENCE, || kafka.committed(&group)[worker as usize]);
    }
    assert_eq!(kafka.committed(&group), [Some(10); 3]);
    send(&kafka, 30..36);
    let resumed = open(&harness, &kafka, json!({"startFrom": "Latest"}), &saved);
    let from_group = open(&harness, &kafka, json!({"startFrom": "Group", "groupId": group}), &Positions::new());
    for mut input in [resumed, from_group] {
        assert_eq!(sorted(&input.until_rows(6).rows), Vec::from_iter(30..36));
    }
}

#[test]
fn latest_is_pinned_before_anything_is_read() {
    let Some(kafka) = Kafka::start(2) else { return };
    send(&kafka, 0..4);
    let project = Project::new(&format!(
        "checkpointing: {{interval: 1h}}\nrestartStrategy: {{type: FixedDelay, delay: 10ms}}\npipeline:\n  \
         sources: [{{name: a, schema: id INT, kafka: {{brokers: '{}', topic: {}, startFrom: Latest}}}}]\n  \
         sinks: [{{name: b, file: {{path: out}}, delivery: AtLeastOnce}}]",
        kafka.brokers, kafka.topic
    ));
    project.start(&[]).until_checkpointed(1);
    send(&kafka, 4..6);
    let _run = project.start(&[]);
    wait::until("the rows", PATIENCE, || (sorted(&project.published("out")).ends_with(&[4, 5])).then_some(()));
    assert!(sorted(&project.published("out"))[0] == 4);
}

#[test]
fn a_time_starts_at_the_first_record_since_then_or_else_at_the_end() {
    let Some(kafka) = Kafka::start(2) else { return };
    for (partition, id, millis) in [(0, 0, 19_999), (1, 1, 2000), (0, 2, 20_000), (0, 3, 1000)] {
        kafka.send(partition, "", Some(json!({"id": id}).to_string().as_bytes()), 4_000_000_000_000 + millis);
    }
    let mut input = open(&Harness::new(), &kafka, json!({"startFrom": "2096-10-02T07:07:00Z"}), &Positions::new());
    assert!(input.reader.needs_pinning());
    assert_eq!(offsets(input.until(|seen| seen.announced).unwrap()), [1, 1]);
    assert_eq!(ids_of(&input.until_rows(2).rows), [2, 3]);
}

#[test]
fn only_committed_transactions_are_read_and_their_control_records_leave_no_lag() {
    let Some(kafka) = Kafka::start(1) else { return };
    kafka.begin(values(0..2)).commit_transaction(PATIENCE).unwrap();
    kafka.begin(values(90..93)).abort_transaction(PATIENCE).unwrap();
    let unfinished = kafka.begin(values(2..3));
    send(&kafka, 3..4);
    let mut input = open(&Harness::new(), &kafka, json!({}), &Positions::new());
    let seen = input.until(|seen| offsets(seen) == [7] && seen.lag == Some(0)).unwrap();
    assert_eq!(ids_of(&seen.rows), [0, 1]);

    let saved = seen.positions.clone();
    unfinished.commit_transaction(PATIENCE).unwrap();
    kafka.begin(values(93..95)).abort_transaction(PATIENCE).unwrap();
    let mut resumed = open(&Harness::new(), &kafka, json!({}), &saved);
    let seen = resumed.until(|seen| offsets(seen) == [13] && seen.lag == Some(0)).unwrap();
    assert_eq!(ids_of(&seen.rows), [2, 3]);

    // All that expires now was passed, so nothing is lost.
    kafka.expire(0, 13);
    send(&kafka, 4..5);
    assert_eq!(ids_of(&open(&Harness::new(), &kafka, json!({}), &seen.positions).until_rows(1).rows), [4]);
}

#[test]
fn a_saved_offset_that_compaction_has_removed_is_no_loss() {
    let settings = [("cleanup.policy", "compact"), ("segment.ms", "1000"), ("min.cleanable.dirty.ratio", "0")];
    let Some(kafka) = Kafka::with_settings(1, &settings) else { return };
    // The times are far enough apart for each message to start a segment.
    let put = |key: &str, id: i64| kafka.send(0, key, Some(json!({"id": id}).to_string().as_bytes()), 1 + id * 5000);
    put("a", 0);
    let saved = open(&Harness::new(), &kafka, json!({}), &Positions::new()).until_rows(1).positions.clone();
    ["b", "b", "c", "b", "c", "d"].into_iter().zip(1..).for_each(|(key, id)| put(key, id));
    wait::until("compaction", PATIENCE, || (ids_of(&kafka.rows()) == [0, 4, 5, 6]).then_some(()));
    let mut input = open(&Harness::new(), &kafka, json!({}), &saved);
    assert_eq!((ids_of(&input.until_rows(3).rows), input.seen.lag), (vec![4, 5, 6], Some(0)));
}

#[test]
fn every_codec_is_read_as_the_broker_writes_it() {
    for codec in ["gzip", "snappy", "lz4", "zstd"] {
        let Some(kafka) = Kafka::with_settings(1, &[("compression.type", codec)]) else { return };
        send(&kafka, 0..5000);
        let mut input = open(&Harness::new(), &kafka, json!({}), &Positions::new());
        assert_eq!(ids_of(&input.until_rows(5000).rows), Vec::from_iter(0..5000), "{codec}");
    }
}

#[test]
fn retention_that_passes_the_saved_offset_is_data_lost_until_that_is_allowed() {
    let Some(kafka) = Kafka::with_settings(1, &[("retention.ms", "3600000"), ("segment.ms", "1000")]) else { return };
    let harness = Harness::new();
    let saved =
        open(&harness, &kafka, json!({}), &Positions::new()).until(|seen| seen.announced).unwrap().positions.clone();
    values(0..2).for_each(|value| kafka.send(0, "", Some(value.as_bytes()), 1));
    send(&kafka, 2..4);
    wait::until("retention", PATIENCE, || (kafka.stable_offsets().0 == 2).then_some(()));
    let failure = open(&harness, &kafka, json!({}), &saved).all().unwrap_err();
    assert_eq!(failure.reason, Reason::DataLost);
    assert_has(&failure, &format!("{} partition 0: offsets 0 to 1 expired", kafka.topic));
    assert_has(&failure, "allowDataLoss: true");
    assert_eq!(ids_of(&open(&harness.allowing_data_loss(), &kafka, json!({}), &saved).until_rows(2).rows), [2, 3]);
}

#[test]
fn records_that_expire_during_an_outage_are_data_lost_even_after_a_restore_that_allowed_it() {
    let Some(kafka) = Kafka::behind_proxy("127.0.0.1", 1) else { return };
    send(&kafka, 0..2);
    let mut input = open(&Harness::new().allowing_data_loss(), &kafka, json!({}), &Positions::new());
    input.until_rows(2);
    kafka.proxy().refuse();
    send(&kafka, 2..7);
    kafka.expire(0, 5);
    kafka.proxy().forward();
    assert_has(input.all().unwrap_err(), "offsets 2 to 4 expired");
}

#[test]
fn a_topic_made_anew_is_data_lost_even_if_it_has_grown_past_the_saved_offset() {
    let Some(mut kafka) = Kafka::start(1) else { return };
    let harness = Harness::new();
    send(&kafka, 0..2);
    let mut running = open(&harness, &kafka, json!({}), &Positions::new());
    let saved = running.until_rows(2).positions.clone();
    kafka.recreate();
    send(&kafka, 10..15);
    for input in [running, open(&harness, &kafka, json!({}), &saved)] {
        let failure = input.all().unwrap_err();
        assert_eq!(failure.reason, Reason::DataLost);
        assert_has(&failure, "the topic was made anew (its id ");
    }
    let mut input = open(&harness.allowing_data_loss(), &kafka, json!({}), &saved);
    assert_eq!(ids_of(&input.until_rows(5).rows), Vec::from_iter(10..15));
    send(&kafka, 15..16);
    assert_eq!(ids_of(&open(&harness, &kafka, json!({}), &input.seen.positions).until_rows(1).rows), [15]);
}

#[test]
fn a_mirror_at_other_brokers_is_read_on_from_the_saved_offset_with_a_warning() {
    let Some(mut kafka) = Kafka::behind_proxy("127.0.0.1", 1) else { return };
    let harness = Harness::new();
    send(&kafka, 0..2);
    let saved = open(&harness, &kafka, json!({}), &Positions::new()).until_rows(2).positions.clone();
    let moved = json!({"brokers": kafka.sibling("", 1).brokers});
    open(&harness, &kafka, moved.clone(), &saved).until(|seen| seen.announced).unwrap();
    assert_eq!(harness.notices(NoticeKind::RowsMayBeMissed), "");
    kafka.recreate();
    send(&kafka, 0..3);
    assert_eq!(ids_of(&open(&harness, &kafka, moved, &saved).until_rows(1).rows), [2]);
    assert_has(harness.notices(NoticeKind::RowsMayBeMissed), "a mirror that keeps offsets");
}

#[test]
fn new_partitions_are_read_from_their_beginning() {
    let Some(mut kafka) = Kafka::start(1) else { return };
    let harness = Harness { worker: 1, parallelism: 2, ..Harness::new() };
    let mut input = open(&harness, &kafka, json!({"startFrom": "Latest"}), &Positions::new());
    assert!(input.until(|seen| seen.announced).unwrap().positions.is_empty());
    kafka.grow(2);
    send(&kafka, 0..4);
    assert_eq!(ids_of(&input.until_rows(2).rows), [1, 3]);
}

#[test]
fn an_outage_is_reported_although_a_commit_to_the_group_is_unanswered() {
    let Some(kafka) = Kafka::behind_proxy("127.0.0.1", 1) else { return };
    let harness = Harness::new();
    send(&kafka, 0..1);
    // This is how long librdkafka keeps such a commit, and with it the consumer.
    let mut input = open(&harness, &kafka, json!({"properties": {"session.timeout.ms": "250000"}}), &Positions::new());
    input.until_rows(1);
    kafka.proxy().refuse();
    input.reader.on_commit().unwrap()(&input.seen.positions);
    harness.until_hold("Connection refused");
    kafka.proxy().forward();
    send(&kafka, 1..2);
    assert_eq!(ids_of(&input.until_rows(2).rows), [0, 1]);
    harness.until_no_hold();
}
