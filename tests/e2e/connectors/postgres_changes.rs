//! A table's snapshot and changes are read, and resumed.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use serde_json::{Value, json};
use streamjob::{
    api::{NoticeKind, Source},
    pipeline::connector::{self, Positions},
};
use streamjob_batch::{CHANGE, PRIMARY_KEY, UNCHANGED, source_change_fields};
use streamjob_connectors::Backlog;

use super::harness::{Harness, Input, Seen, assert_has, finish, ids_of, schema};
use crate::support::{postgres::Postgres, wait};

pub fn start(tables: &str) -> Option<(Postgres, Harness)> {
    let (database, harness) = super::postgres_sink::start(tables)?;
    database.administer("ALTER ROLE app REPLICATION");
    Some((database, Harness { is_local: false, ..harness }))
}

/// The changes of table `t`, with `more` fields.
pub fn source(database: &Postgres, more: Value) -> Source {
    let mut spec = json!({"url": database.url(), "secretName": "keys", "table": "t", "changes": true});
    spec.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    serde_json::from_value(json!({"name": "in", "postgres": spec})).unwrap()
}

/// `id INT`, which is the key, and `note TEXT`.
pub fn columns() -> SchemaRef {
    let own = schema("id INT NOT NULL, note TEXT");
    let key = Field::clone(own.field(0)).with_metadata([(PRIMARY_KEY, "")]);
    let fields = [Arc::new(key), own.fields()[1].clone()].into_iter().chain(source_change_fields());
    Arc::new(Schema::new(Vec::from_iter(fields)))
}

pub fn open(harness: &Harness, source: &Source, positions: &Positions) -> Input {
    let reader = finish(connector::open_source(source, columns(), &[true; 4], positions.clone(), &harness.context()));
    Input { reader: reader.unwrap(), seen: Seen::default() }
}

/// The next `count` changes: `+1:note` upserts, `+1:…` leaves the note as it is, and `-1` deletes. A long note is cut.
pub fn next(input: &mut Input, count: usize) -> String {
    input.until_rows(count);
    let show = |row: Value| match row[CHANGE].as_i64().unwrap() {
        0 if row[UNCHANGED] == json!([1]) => format!("+{}:…", row["id"]),
        0 => format!("+{}:{:.3}", row["id"], row["note"].as_str().unwrap_or("∅")),
        1 => format!("-{}", row["id"]),
        _ => "truncate".into(),
    };
    Vec::from_iter(input.seen.rows.drain(..).map(show)).join(" ")
}

pub fn until_true(database: &Postgres, query: &str) {
    wait::until(query, wait::PATIENCE, || (database.sql(query) == "t").then_some(()));
}

#[test]
fn every_kind_of_change_follows_the_snapshot_over_tls() {
    let Some(database) = Postgres::start_on("127.0.0.1", true) else { return };
    database.administer("ALTER ROLE app REPLICATION");
    database.sql(
        "CREATE TABLE t (n int, note text, id int PRIMARY KEY); ALTER TABLE t ALTER note SET STORAGE EXTERNAL;
         INSERT INTO t VALUES (0, repeat('big', 2000), 2), (0, 'a', 1)",
    );
    let source = source(&database, json!({"url": database.url() + "?channel_binding=require"}));
    let mut input = open(&Harness::with_secret(database.secret()), &source, &Positions::new());
    assert_eq!(next(&mut input, 2), "+1:a +2:big");
    for (statements, changes) in [
        (
            "INSERT INTO t VALUES (0, '', 3); UPDATE t SET note = NULL WHERE id = 1; DELETE FROM t WHERE id = 3",
            "+3: +1:∅ -3",
        ),
        ("UPDATE t SET n = 1 WHERE id = 2", "+2:…"),
        ("UPDATE t SET id = 4 WHERE id = 2", "-2 +4:big"),
        ("UPDATE t SET id = 5 WHERE id = 4; UPDATE t SET id = 6 WHERE id = 5", "-4 +5:… -5 +6:big"),
        ("ALTER TABLE t ADD more int DEFAULT 7, DROP n, ALTER id TYPE bigint; INSERT INTO t VALUES ('b', 7)", "+7:b"),
        ("ALTER TABLE t REPLICA IDENTITY FULL; UPDATE t SET more = 8 WHERE id = 6", "+6:big"),
        ("SAVEPOINT s; DELETE FROM t; ROLLBACK TO s; TRUNCATE t; INSERT INTO t VALUES ('c', 1)", "truncate +1:c"),
    ] {
        database.sql(&format!("BEGIN; {statements}; COMMIT"));
        assert_eq!(next(&mut input, changes.split(' ').count()), changes, "{statements}");
    }
    database.sql("INSERT INTO t VALUES ('d', 3000000000)");
    assert_has(
        input.until(|seen| !seen.bad.is_empty()).unwrap().errors().concat(),
        "column `id`: \"3000000000\" is out",
    );
    // The server would wait for ever for a reader that stays connected and confirms nothing.
    database.shut_down();
    database.resume();
    database.sql("INSERT INTO t VALUES ('e', 2)");
    assert_eq!(next(&mut input, 1), "+2:e");
}

#[test]
fn a_snapshot_and_a_transaction_resume_in_their_middle() {
    let tables = "CREATE TABLE t (id int PRIMARY KEY, note text); INSERT INTO t SELECT generate_series(1, 4100)";
    let Some((database, harness)) = start(tables) else { return };
    let source = source(&database, json!({}));
    let mut first = open(&harness, &source, &Positions::new());
    assert_eq!(ids_of(&first.until_rows(1).rows), Vec::from_iter(1..=4096));
    database.sql(
        "UPDATE t SET note = 'a' WHERE id = 1; UPDATE t SET note = 'b' WHERE id = 4098; DELETE FROM t WHERE id > 4098",
    );

    // The first reader lives on, as a worker that was cut off would.
    let harness = harness.next_attempt();
    let mut second = open(&harness, &source, &first.seen.positions);
    assert_eq!(next(&mut second, 6), "+1:a +4098:b -4099 -4100 +4097:∅ +4098:b");
    // COPY puts many rows into one WAL record.
    let rows: String = (10_000..20_000).map(|id| format!("{id}\n")).collect();
    harness.project.write("rows", rows);
    database.sql(&format!("\\copy t (id) FROM '{}'", harness.project.path("rows").display()));
    let mut ids = ids_of(&second.until_rows(1).rows);
    assert!(ids.len() <= 4096);
    database.sql("INSERT INTO t VALUES (20000)");
    second.reader.on_commit().unwrap()(&second.seen.positions);

    let mut third = open(&harness.next_attempt(), &source, &second.seen.positions);
    ids.extend(ids_of(&third.until(|seen| seen.rows.last().is_some_and(|row| row["id"] == 20_000)).unwrap().rows));
    assert!(ids.into_iter().eq(10_000..=20_000));
}

#[test]
fn a_stream_is_not_caught_up_while_the_server_does_not_answer() {
    let Some((database, harness)) = start("CREATE TABLE t (id int PRIMARY KEY, note text)") else { return };
    let mut input = open(&harness, &source(&database, json!({})), &Positions::new());
    let mut read_until = |backlog: Backlog| {
        finish(async {
            while input.reader.backlog() != backlog {
                input.reader.next().await.unwrap();
            }
        });
    };
    let sender = || database.sql("SELECT active_pid FROM pg_replication_slots");
    read_until(Backlog::Empty);
    // After a change, the stream has surely started.
    database.sql("INSERT INTO t VALUES (1)");
    read_until(Backlog::Newer);
    read_until(Backlog::Empty);

    let (before, frozen) = (sender(), database.freeze_replication());
    read_until(Backlog::Newer);
    drop(frozen);
    read_until(Backlog::Empty);
    assert_eq!(sender(), before, "the reader told of it only after it had connected again");
}

#[test]
fn the_slot_moves_only_after_a_commit_and_also_while_the_table_is_quiet() {
    let Some((database, harness)) = start("CREATE TABLE t (id int PRIMARY KEY, note text); INSERT INTO t VALUES (1)")
    else {
        return;
    };
    database.administer("ALTER ROLE app SET wal_sender_timeout = '2s'");
    let mut input = open(&harness, &source(&database, json!({"slot": "mine"})), &Positions::new());
    next(&mut input, 1);
    let confirmed = || database.sql("SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name = 'mine'");
    let before = confirmed();
    database.sql("INSERT INTO t VALUES (2)");
    next(&mut input, 1);
    // Nothing reads meanwhile, and the connection outlasts the server's timeout.
    until_true(&database, "SELECT now() - backend_start > '3s' FROM pg_stat_replication");
    assert_eq!(confirmed(), before);

    database.administer("CREATE DATABASE other");
    let end: u64 = database.sql("SELECT pg_current_wal_flush_lsn() - '0/0'").parse().unwrap();
    input.until(|seen| seen.positions.get("t").is_some_and(|it| it["at"]["lsn"].as_u64() >= Some(end))).unwrap();
    assert_eq!((confirmed(), input.seen.rows.len()), (before, 0));
    input.reader.on_commit().unwrap()(&input.seen.positions);
    until_true(&database, &format!("SELECT confirmed_flush_lsn - '0/0' >= {end} FROM pg_replication_slots"));
}

#[test]
fn another_job_and_a_local_run_copy_the_slot_of_their_checkpoint_and_never_move_it() {
    let Some((database, harness)) = start("CREATE TABLE t (id int PRIMARY KEY, note text); INSERT INTO t VALUES (1)")
    else {
        return;
    };
    let source = source(&database, json!({"slot": "mine"}));
    let mut deployed = open(&harness, &source, &Positions::new());
    next(&mut deployed, 1);
    let saved = deployed.seen.positions.clone();
    database.sql("INSERT INTO t VALUES (2)");
    next(&mut deployed, 1);
    let state =
        || database.sql("SELECT confirmed_flush_lsn, active_pid FROM pg_replication_slots WHERE slot_name = 'mine'");
    let before = state();

    let mut local = open(&Harness { is_local: true, uid: "2", ..harness.next_attempt() }, &source, &saved);
    assert_eq!(next(&mut local, 1), "+2:∅");
    local.reader.on_commit().unwrap()(&local.seen.positions);
    until_true(&database, "SELECT count(DISTINCT confirmed_flush_lsn) = 2 FROM pg_replication_slots");
    assert_eq!(state(), before);

    let mut other = open(&harness, &Source { name: "other".into(), ..source }, &Positions::new());
    harness.through_outage(|| next(&mut other, 2), "is using replication slot mine", || drop(deployed));
}

#[test]
fn a_partitioned_table_is_read_whole_and_a_partition_that_goes_is_named() {
    let Some((database, harness)) = start(
        "CREATE TABLE t (id int PRIMARY KEY, note text) PARTITION BY RANGE (id); CREATE TABLE other (id int);
         CREATE TABLE a PARTITION OF t FOR VALUES FROM (0) TO (10); CREATE TABLE b (note text, id int NOT NULL);
         ALTER TABLE t ATTACH PARTITION b FOR VALUES FROM (10) TO (20); INSERT INTO t VALUES (11, 'b'), (1, 'a');
         CREATE PUBLICATION \"it's\" FOR TABLE t, other",
    ) else {
        return;
    };
    let source = source(&database, json!({"publication": "it's"}));
    let mut input = open(&harness, &source, &Positions::new());
    assert_eq!(next(&mut input, 2), "+1:a +11:b");
    database.sql("INSERT INTO other VALUES (9); TRUNCATE other; UPDATE t SET id = 12 WHERE id = 1");
    assert_eq!(next(&mut input, 2), "-1 +12:a");
    database.sql(
        "CREATE TABLE c PARTITION OF t FOR VALUES FROM (20) TO (30); INSERT INTO t VALUES (21, 'c'); TRUNCATE t;
         CREATE TABLE later PARTITION OF t DEFAULT",
    );
    assert_eq!((&*next(&mut input, 2), &*harness.notices(NoticeKind::RowsMayBeMissed)), ("+21:c truncate", ""));

    database.sql("DROP TABLE a; INSERT INTO t VALUES (13); TRUNCATE later; INSERT INTO t VALUES (22)");
    let mut input = open(&harness.next_attempt(), &source, &input.seen.positions);
    assert_eq!(next(&mut input, 2), "+13:∅ +22:∅");
    assert_has(harness.notices(NoticeKind::RowsMayBeMissed), "partition a was dropped or detached");
    database.sql("TRUNCATE b");
    assert_has(input.until(|_| false).unwrap_err(), "DataLost: source `in`: partition b of table t was truncated");
}
