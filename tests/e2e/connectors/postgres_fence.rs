//! A worker that has been replaced does not upsert old values over its successor's.

use datafusion::arrow::array::RecordBatch;
use serde_json::json;
use streamjob::api::Reason;

use super::{
    freezing_proxy::{FreezingProxy, Moment},
    harness::{Harness, Output, batch, finish},
    postgres_sink::{start, upsert},
};
use crate::support::postgres;

const TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY, n int)";
const COLUMNS: &str = "id INT, n INT";

fn open(harness: &Harness, url: &str) -> Output {
    let mut spec = upsert(url, "t");
    spec["delivery"] = json!("AtLeastOnce");
    harness.sink(spec, COLUMNS)
}

fn count(n: u32) -> RecordBatch {
    batch(COLUMNS, [json!({"id": 1, "n": n})])
}

#[test]
fn the_database_refuses_a_worker_after_a_restart_a_rescale_a_restore_or_a_new_resource() {
    let Some((database, mut harness)) = start(TABLE) else { return };
    let successors: [fn(&Harness) -> Harness; 4] = [
        Harness::next_attempt,
        |harness| Harness { worker: 1, parallelism: 2, ..harness.next_attempt() },
        |harness| Harness { lineage: "b1", ..harness.next_attempt() },
        |harness| Harness { uid: "2", attempt: 1, ..harness.next_attempt() },
    ];
    for successor in successors {
        let (mut old, before) = (open(&harness, &database.url()), harness.clone());
        old.write(count(1));
        harness = successor(&harness);
        let mut new = open(&harness, &database.url());
        new.write(count(3));
        for mut thawed in [old, open(&before, &database.url())] {
            assert_eq!(finish(thawed.0.write(count(2))).unwrap_err().reason, Reason::Fenced);
        }
        assert_eq!(database.sql("SELECT n FROM t"), "3");
        new.write(count(4));
    }
}

#[test]
fn neither_a_peer_nor_another_job_is_fenced() {
    let Some((database, harness)) = start(TABLE) else { return };
    let others =
        [Harness { worker: 1, ..harness.clone() }, Harness { uid: "2", lineage: "b1", ..harness.next_attempt() }];
    let sinks = [&harness, &others[0], &others[1]].map(|harness| open(harness, &database.url()));
    for (mut sink, n) in sinks.into_iter().zip(1..) {
        sink.write(count(n));
        assert_eq!(database.sql("SELECT n FROM t"), n.to_string());
    }
}

#[test]
fn dropping_the_marker_table_stops_no_write() {
    let Some((database, harness)) = start(TABLE) else { return };
    let mut sink = open(&harness, &database.url());
    database.sql("DROP TABLE streamjob_markers_v1");
    sink.write(count(1));
    assert_eq!(database.sql("SELECT n FROM t"), "1");
}

#[test]
fn output_staged_before_a_restore_is_not_published_over_what_came_after() {
    let Some((database, harness)) = start(TABLE) else { return };
    let mut old = harness.sink(upsert(&database.url(), "t"), COLUMNS);
    let staged = old.stage(2, count(1));
    Harness { lineage: "b1", ..harness.next_attempt() }
        .sink(upsert(&database.url(), "t"), COLUMNS)
        .commit(12, count(2));
    assert_eq!(old.publish(&staged).unwrap_err().reason, Reason::Fenced);
    assert_eq!(database.sql("SELECT n FROM t"), "2");
}

#[test]
fn a_transaction_that_froze_before_its_commit_is_ended_by_the_successor() {
    let Some((database, harness)) = start(TABLE) else { return };
    let proxy = FreezingProxy::start("127.0.0.1", database.address());
    let mut old = open(&harness, &postgres::url_at(proxy.address));
    proxy.set(&[&["COMMIT\0"]], Moment::Before);
    std::thread::scope(|scope| {
        let frozen = scope.spawn(|| finish(old.0.write(count(1))));
        proxy.until_frozen("the COMMIT");
        open(&harness.next_attempt(), &database.url()).write(count(2));
        assert_eq!(frozen.join().unwrap().unwrap_err().reason, Reason::Fenced);
    });
    assert_eq!(database.sql("SELECT n FROM t"), "2");
    assert!(database.log().contains("terminating connection due to administrator command"));
}

#[test]
fn a_role_that_may_not_make_the_marker_table_writes_while_the_log_confirms_its_claim() {
    let Some((database, harness)) = start(TABLE) else { return };
    database.administer("ALTER SCHEMA public OWNER TO admin");
    let mut sink = open(&harness, &database.url());
    sink.write(count(1));
    *harness.host.is_replaced.lock().unwrap() = true;
    assert_eq!(finish(sink.0.write(count(2))).unwrap_err().reason, Reason::Fenced);
    assert_eq!(database.sql("SELECT n, to_regclass('streamjob_markers_v1') FROM t"), "1|");
}
