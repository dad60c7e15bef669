//! A table or a view is read once, without a cursor column.

use serde_json::{Value, json};
use streamjob::pipeline::connector::Positions;

use super::harness::{Harness, ids_of};
use crate::support::postgres::Postgres;

fn spec(database: &Postgres, table: &str) -> Value {
    json!({"postgres": {"url": database.url(), "secretName": "keys", "table": table}})
}

#[test]
fn a_restore_after_each_page_repeats_and_misses_nothing_with_any_key_or_none() {
    let Some(database) = Postgres::start() else { return };
    database.sql(
        r#"CREATE TABLE keyed (id int, "It's" text, day date, PRIMARY KEY ("It's", day));
           INSERT INTO keyed SELECT n, 'a''\' || n % 7, date '2000-01-01' + n FROM generate_series(1, 100) AS n;
           CREATE TABLE repeats AS SELECT n % 3 AS id FROM generate_series(1, 100) AS n;
           CREATE VIEW shuffled AS SELECT id / 2 AS id FROM keyed ORDER BY random()"#,
    );
    let harness = Harness::with_secret(database.secret());
    for table in ["keyed", "repeats", "shuffled"] {
        let (mut positions, mut ids, mut restores) = (Positions::new(), Vec::new(), 0);
        loop {
            let mut input = harness.source(spec(&database, table), "id INT", &positions);
            let seen = input.until(|seen| seen.ended || !seen.rows.is_empty()).unwrap();
            ids.extend(ids_of(&seen.rows));
            (positions, restores) = (seen.positions.clone(), restores + 1);
            if seen.ended {
                break;
            }
        }
        ids.sort();
        assert_eq!(ids, ids_of(&database.rows(&format!("SELECT id FROM {table} ORDER BY id"))), "{table}");
        assert!(restores >= 3, "{table}");
    }
}

#[test]
fn a_lost_connection_goes_on_after_the_last_key_although_its_row_is_gone() {
    let Some(database) = Postgres::start() else { return };
    database.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(9999, 0, -1)");
    let harness = Harness::with_secret(database.secret());
    let mut input = harness.source(spec(&database, "t"), "id INT", &Positions::new());
    let read = input.until_rows(1).rows.len();
    database.sql(&format!("DELETE FROM t WHERE id < {read}"));
    database.stop();
    let seen = harness.through_outage(|| input.all().unwrap(), "source in", || database.resume());
    assert_eq!(ids_of(&seen.rows), Vec::from_iter(0..10_000));

    database.sql("INSERT INTO t VALUES (10000)");
    assert!(harness.source(spec(&database, "t"), "id INT", &seen.positions).all().unwrap().rows.is_empty());
}

#[test]
fn a_saved_position_always_reads_the_same() {
    let Some(database) = Postgres::start() else { return };
    database.sql("CREATE TABLE t AS SELECT n / 2 AS id FROM generate_series(2, 7) AS n");
    let hash = database.sql("SELECT sha256('(2)')");
    let order = json!({"time": null, "columns": ["id"], "isHashed": true});
    let position = json!({"order": order, "after": [hash], "repeats": 1, "rows": 1, "hasEnded": false});
    let harness = Harness::with_secret(database.secret());
    let seen = harness.source(spec(&database, "t"), "id INT", &[("t".into(), position)].into()).all().unwrap();
    let hashed = "SELECT id, sha256(('(' || id || ')')::bytea) AS hash FROM t";
    let rest = database.rows(&format!("SELECT id FROM ({hashed}) AS t WHERE hash >= '{hash}' ORDER BY hash OFFSET 1"));
    assert_eq!(seen.rows, rest);
}

#[test]
fn rows_come_in_the_order_of_their_event_time() {
    let Some(database) = Postgres::start() else { return };
    database.sql(
        "CREATE TABLE t (id int PRIMARY KEY, seen timestamptz);
         INSERT INTO t SELECT n, to_timestamp(nullif(40 - n, 0)) FROM generate_series(1, 40) AS n",
    );
    let (harness, mut spec) = (Harness::with_secret(database.secret()), spec(&database, "t"));
    spec["eventTime"] = json!({"column": "seen"});
    let mut first = harness.source(spec.clone(), "id INT, seen TIMESTAMP", &Positions::new());
    let rest = harness.source(spec, "id INT, seen TIMESTAMP", &first.until_rows(1).positions).all().unwrap();
    assert_eq!(ids_of(&[first.seen.rows, rest.rows].concat()), Vec::from_iter((1..=40).rev()));
}
