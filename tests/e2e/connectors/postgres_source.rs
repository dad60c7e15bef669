//! A table is read in cursor order, and resumed.

use serde_json::json;
use streamjob::pipeline::connector::Positions;

use super::harness::{Harness, assert_has, ids_of};
use crate::support::{
    postgres::{self, Postgres},
    proxy::Proxy,
    run::Project,
    wait,
};

#[test]
fn rows_that_share_a_cursor_are_never_parted_by_a_position() {
    let Some(database) = Postgres::start() else { return };
    database.sql(
        r#"CREATE TABLE "it's" (id int, "At" timestamptz);
           INSERT INTO "it's" SELECT n, to_timestamp(n / 1000) FROM generate_series(5999, 0, -1) AS n UNION ALL VALUES (6000, NULL::timestamptz)"#,
    );
    let harness = Harness::with_secret(database.secret());
    let spec =
        json!({"postgres": {"url": database.url(), "secretName": "keys", "table": "it's", "cursorColumn": "at"}});
    let mut first = harness.source(spec.clone(), "id INT", &Positions::new());
    let fill = || drop(database.sql(r#"UPDATE "it's" SET "At" = now() WHERE id = 6000"#));
    let saved = harness.through_outage(|| first.until_rows(1).positions.clone(), "whose `At` is null", fill);
    assert_eq!(first.seen.rows.len(), 5000);
    let mut ids = ids_of(&[first.seen.rows, harness.source(spec, "id INT", &saved).all().unwrap().rows].concat());
    ids.sort();
    assert_eq!(ids, Vec::from_iter(0..=6000));
}

#[test]
fn the_usual_types_are_read_and_a_value_that_does_not_fit_is_a_bad_record() {
    let Some(database) = Postgres::start() else { return };
    database.sql(
        r#"CREATE TABLE t (id bigint, price numeric, at timestamptz, day date, yes bool, doc jsonb, raw bytea);
           INSERT INTO t VALUES (10, 1.5, '2024-03-01 10:00Z', '2024-03-01', true, '{"a": 1}', '\x00ff');
           INSERT INTO t (id, price) VALUES (9, NULL), (11, 'NaN')"#,
    );
    let spec = json!({"postgres": {"url": database.url(), "secretName": "keys", "table": "t", "cursorColumn": "id"}});
    let columns = "id INT, price DECIMAL, at TIMESTAMP, day DATE, yes BOOLEAN, doc TEXT, raw BYTEA";
    let seen = Harness::with_secret(database.secret()).source(spec, columns, &Positions::new()).all().unwrap();
    let row = json!({
        "id": 10, "price": 1.5, "at": "2024-03-01T10:00:00Z", "day": "2024-03-01", "yes": true, "doc": "{\"a\": 1}", "raw": "AP8=",
    });
    assert_eq!((&seen.rows[1], &seen.places[..]), (&row, &["t id 9".to_owned(), "t id 10".into()][..]));
    assert_has(seen.errors().concat(), "t id 11: column `price`: \"NaN\" is not a DECIMAL");
}

#[test]
fn a_crash_partway_repeats_rows_only_without_checkpointing_and_status_warned_of_it() {
    let Some(database) = Postgres::start() else { return };
    let secret = format!("db={}", database.secret().display());
    for (checkpointing, arrived) in [("checkpointing: {interval: 100ms}", "1000|1000"), ("", "1600|1000")] {
        database.sql("DROP TABLE IF EXISTS a, b; CREATE TABLE a AS SELECT generate_series(1, 600) AS id; CREATE TABLE b (id int)");
        let place = format!("url: '{}', secretName: db", database.url());
        let project = Project::new(&format!(
            "{checkpointing}\nparallelism: 2\nrestartStrategy: {{type: FixedDelay, delay: 10ms}}\npipeline:\n  \
             sources: [{{name: a, schema: id INT, postgres: {{{place}, table: a, cursorColumn: id, watch: true}}}}]\n  \
             sinks: [{{name: b, postgres: {{{place}, table: b}}}}]"
        ));
        let mut run = project.start(&["--secret", &secret]);
        let until_row = |id: u32| {
            let query = format!("SELECT count(*) FROM b WHERE id = {id}");
            wait::until("the rows", wait::PATIENCE, || (database.sql(&query) != "0").then_some(()));
        };
        until_row(600);
        let status = run.until("the job to run", |status| status["phase"] == "Running");
        assert_eq!(status["conditions"].to_string().contains("output may repeat"), checkpointing.is_empty());
        run.kill_worker(0);
        run.until("a restart", |status| status["attempt"] == 2 && status["phase"] == "Running");
        database.sql("INSERT INTO a SELECT generate_series(601, 1000)");
        until_row(1000);
        run.stop();
        assert_eq!(database.sql("SELECT count(*), count(DISTINCT id) FROM b"), arrived);
    }
}

#[test]
fn wide_rows_are_sent_once_also_after_narrow_ones_and_with_ties() {
    let Some(database) = Postgres::start() else { return };
    database.sql(
        "CREATE TABLE t AS SELECT n AS id, n / 7 AS place, repeat('x', CASE WHEN n < 5000 THEN 1 ELSE 100000 END) AS body
         FROM generate_series(0, 5399) AS n",
    );
    let proxy = Proxy::start("127.0.0.1:0", database.address());
    let url = postgres::url_at(proxy.address());
    let spec = json!({"postgres": {"url": url, "secretName": "keys", "table": "t", "cursorColumn": "place"}});
    let seen =
        Harness::with_secret(database.secret()).source(spec, "id INT, body TEXT", &Positions::new()).all().unwrap();
    let mut ids = ids_of(&seen.rows);
    ids.sort();
    assert_eq!(ids, Vec::from_iter(0..5400));
    assert!((40_000_000..41_000_000).contains(&proxy.reply_bytes()), "{}", proxy.reply_bytes());
}
