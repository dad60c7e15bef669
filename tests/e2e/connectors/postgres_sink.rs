//! Rows reach a real PostgreSQL once, or are accounted for.

use std::fs;

use serde_json::{Value, json};
use streamjob::api::{NoticeKind, Reason};

use super::harness::{Harness, Output, assert_has, batch, ids};
use crate::support::{
    postgres::{self, Postgres},
    proxy::Proxy,
};

pub fn start(tables: &str) -> Option<(Postgres, Harness)> {
    let database = Postgres::start()?;
    database.sql(tables);
    let harness = Harness::with_secret(database.secret());
    Some((database, harness))
}

pub fn spec(url: &str, table: &str) -> Value {
    json!({"postgres": {"url": url, "secretName": "keys", "table": table}})
}

pub fn upsert(url: &str, table: &str) -> Value {
    json!({"postgres": {"url": url, "secretName": "keys", "table": table, "key": "id"}})
}

pub fn open(harness: &Harness, url: &str) -> Output {
    harness.sink(spec(url, "t"), "id INT")
}

pub fn contents(database: &Postgres) -> String {
    database.sql("SELECT string_agg(id::text, ' ' ORDER BY id) FROM t")
}

#[test]
fn the_usual_types_and_hostile_names_and_values_arrive_as_they_are() {
    let Some((database, harness)) = start(
        r#"CREATE SCHEMA "a b"; CREATE TYPE mood AS ENUM ('ok');
           CREATE TABLE "a b"."it's ""t""; --" (serial serial, "x""); DROP" text, "Id" bigint PRIMARY KEY, price numeric,
             ratio real, uuid uuid, doc jsonb, at timestamptz, plain timestamp, day date, mood mood, yes bool, raw bytea)"#,
    ) else {
        return;
    };
    let columns = "id INT, x\"); DROP TEXT, price DECIMAL, ratio DOUBLE, uuid TEXT, doc TEXT, at TIMESTAMP, \
                   plain TIMESTAMP, day DATE, mood TEXT, yes BOOLEAN, raw BYTEA";
    let row = json!({
        "id": 1, "x\"); DROP": "'); \\N\t\\.\r\n\\.\né", "price": -0.05, "ratio": 1.5, "doc": {"a": ["\n"]}, "mood": "ok",
        "uuid": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "at": "2024-03-01T10:00:00.000001+00:00",
        "plain": "2024-03-01T10:00:00", "day": "2024-03-01", "yes": true, "raw": "AP8=",
    });
    for (key, table) in [(Value::Null, "a b.it's \"t\"; --"), (json!("ID"), r#""a b"."it's ""t""; --""#)] {
        let mut spec = spec(&database.url(), table);
        spec["postgres"]["key"] = key.clone();
        let harness = if key.is_null() { harness.clone() } else { harness.next_attempt() };
        harness
            .sink(spec, columns)
            .commit(harness.claim + 1, batch(columns, [row.clone(), json!({"id": 2, "x\"); DROP": ""})]));
        let found = database.rows(r#"SELECT *, "Id" AS id FROM "a b"."it's ""t""; --" ORDER BY "Id""#);
        for (name, value) in row.as_object().unwrap() {
            assert_eq!(found[0][name], if name == "raw" { json!("\\x00ff") } else { value.clone() }, "{name}");
        }
        assert_eq!((found.len(), &found[1]["x\"); DROP"], &found[1]["price"]), (2, &json!(""), &Value::Null));
    }
}

#[test]
fn an_upsert_keeps_each_keys_last_row_and_waits_for_its_index() {
    let Some((database, harness)) = start("CREATE TABLE t (id int, name varchar(3))") else { return };
    let (mut spec, columns) = (spec(&database.url(), "t"), "id INT, name TEXT");
    spec["postgres"]["key"] = json!(["id"]);
    let index = || drop(database.sql("CREATE UNIQUE INDEX ON t (id)"));
    let mut sink = harness.through_outage(|| harness.sink(spec, columns), "no unique index on (id)", index);
    let rows = |rows: &[(u32, &str)]| batch(columns, rows.iter().map(|(id, name)| json!({"id": id, "name": name})));
    sink.commit(2, rows(&[(1, "z"), (2, "b"), (1, "a")]));
    *harness.host.skip_limit.lock().unwrap() = 2;
    let skipped = sink.commit(3, rows(&[(2, "x"), (1, "long"), (2, "c"), (3, "\0")]));
    assert_eq!(database.sql("SELECT * FROM t ORDER BY id"), "1|a\n2|c");
    assert_has(&skipped[0].error, "column `name`: value too long");
    assert_eq!(skipped[1].position, "in line 4");
}

#[test]
fn a_null_key_is_a_bad_record_unless_the_index_treats_nulls_as_equal() {
    let Some((database, harness)) =
        start("CREATE TABLE t (id int UNIQUE); CREATE TABLE u (id int UNIQUE NULLS NOT DISTINCT)")
    else {
        return;
    };
    let open = |harness: &Harness, table| {
        let mut spec = spec(&database.url(), table);
        spec["postgres"]["key"] = json!("id");
        harness.sink(spec, "id INT")
    };
    let mut safe = open(&harness, "u");
    for checkpoint in [2, 3] {
        safe.commit(checkpoint, batch("id INT", [json!({})]));
    }
    assert_eq!(database.sql("SELECT count(*) FROM u"), "1");
    let mut unsafe_for_nulls = open(&harness.next_attempt(), "t");
    let staged = unsafe_for_nulls.stage(12, batch("id INT", [json!({})]));
    assert_has(unsafe_for_nulls.publish(&staged).unwrap_err(), "column `id`: a key can be null only if");
}

#[test]
fn refused_rows_are_found_in_few_statements_and_are_the_same_when_published_again() {
    let Some((database, harness)) = start(
        "CREATE TABLE t (id int CHECK (id <> 15), UNIQUE (id) DEFERRABLE INITIALLY DEFERRED); INSERT INTO t VALUES (3000);
         CREATE SEQUENCE statements;
         CREATE FUNCTION count_it() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM nextval(''statements''); RETURN NULL; END';
         CREATE TRIGGER count_it BEFORE INSERT ON t EXECUTE FUNCTION count_it()",
    ) else {
        return;
    };
    let mut sink = open(&harness, &database.url());
    sink.write(ids(0..2048));
    let staged = sink.stage(2, ids(2048..4096));
    *harness.host.skip_limit.lock().unwrap() = 1;
    assert_has(sink.publish(&staged).unwrap_err(), "in line 953: duplicate key");
    assert_eq!(contents(&database), "3000");

    *harness.host.skip_limit.lock().unwrap() = 2;
    database.sql("SELECT setval('statements', 1, false)");
    let skipped = sink.publish(&staged).unwrap();
    let statements: u32 = database.sql("SELECT last_value FROM statements").parse().unwrap();
    assert!(statements <= 1 + 2 * 2 * 12, "{statements}");
    assert_eq!(skipped.iter().map(|record| &*record.raw).collect::<Vec<_>>(), [&b"{\"id\":15}"[..], b"{\"id\":3000}"]);
    let another = Harness { worker: 1, lineage: "b1", ..harness.next_attempt() };
    assert_eq!(open(&another, &database.url()).publish(&staged).unwrap(), skipped);
    assert_eq!((database.sql("SELECT count(*) FROM t"), harness.host.skips.lock().unwrap().len()), ("4095".into(), 2));
}

#[test]
fn a_transient_error_is_retried_before_its_row_is_skipped() {
    let Some((database, harness)) = start(
        "CREATE TABLE t (id int); CREATE SEQUENCE tries;
         CREATE FUNCTION balk() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
           IF NEW.id = 3 OR NEW.id = 1 AND nextval('tries') <= 2 THEN RAISE 'busy' USING ERRCODE = '40001'; END IF;
           RETURN NEW; END $$;
         CREATE TRIGGER balk BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION balk()",
    ) else {
        return;
    };
    (*harness.host.retry_limit.lock().unwrap(), *harness.host.skip_limit.lock().unwrap()) = (2, 1);
    let mut sink = open(&harness, &database.url());
    assert_eq!((sink.commit(2, ids(0..2)).len(), *harness.host.retries.lock().unwrap()), (0, 2));
    assert_eq!((sink.commit(3, ids(2..5)).len(), *harness.host.retries.lock().unwrap()), (1, 4));
    assert_eq!(contents(&database), "0 1 2 4");
}

#[test]
fn a_lost_commit_reply_repeats_no_row_and_forgets_no_skip() {
    let Some((database, harness)) = start("CREATE TABLE t (id int CHECK (id <> 1))") else { return };
    let proxy = Proxy::start("127.0.0.1:0", database.address());
    let mut sink = open(&harness, &postgres::url_at(proxy.address()));
    *harness.host.skip_limit.lock().unwrap() = 1;
    proxy.drop_reply_after("COMMIT\0");
    let skipped = sink.commit(2, ids(0..3));
    assert_eq!((proxy.dropped_replies(), skipped.len(), &*contents(&database)), (1, 1, "0 2"));
}

#[test]
fn staged_rows_reach_their_own_table_once_after_the_sink_was_edited() {
    let Some((database, harness)) = start("CREATE TABLE t (id int); CREATE TABLE u (id int)") else { return };
    let proxy = Proxy::start("127.0.0.1:0", database.address());
    let mut old = open(&harness, &postgres::url_at(proxy.address()));
    let (first, second) = (old.stage(2, ids(0..1)), old.stage(3, ids(1..2)));
    let edited = harness.next_attempt();
    edited.sink(json!({"file": {"path": "out"}}), "id INT").publish(&first).unwrap();
    // The database is no longer at its old address, and the job writes to another table.
    proxy.refuse();
    let mut moved = edited.sink(spec(&database.url(), "u"), "id INT");
    [&first, &second, &second, &first].iter().for_each(|staged| assert_eq!(moved.publish(staged), Ok(vec![])));
    assert_eq!((&*contents(&database), &*database.sql("SELECT count(*) FROM u")), ("0 1", "0"));
}

#[test]
fn a_database_that_lost_published_rows_is_data_lost() {
    let Some((database, harness)) = start("CREATE TABLE t (id int)") else { return };
    let mut sink = open(&harness, &database.url());
    sink.commit(2, ids(0..1));
    database.sql("TRUNCATE t, streamjob_markers_v1");
    let staged = sink.stage(3, ids(1..2));
    assert_eq!(sink.publish(&staged).unwrap_err().reason, Reason::DataLost);
    open(&harness.allowing_data_loss(), &database.url()).publish(&staged).unwrap();
    assert_eq!(contents(&database), "1");
    assert_has(harness.notices(NoticeKind::DataGivenUp), "checkpoint 2 was published to t, but its marker is at 0");
}

#[test]
fn at_least_once_rows_arrive_before_the_checkpoint_and_a_missing_table_is_waited_for() {
    let Some((database, harness)) = start("SELECT") else { return };
    let mut spec = spec(&database.url(), "T");
    spec["delivery"] = json!("AtLeastOnce");
    let create = || drop(database.sql("CREATE TABLE t (id int CHECK (id <> 1))"));
    let mut sink = harness.through_outage(|| harness.sink(spec, "id INT"), "there is no table T", create);
    *harness.host.skip_limit.lock().unwrap() = 1;
    assert_eq!((sink.write(ids(0..3)).len(), &*contents(&database), sink.barrier(2)), (1, "0 2", None));
    assert_eq!(database.sql("SELECT to_regclass('streamjob_markers_v1')"), "");
}

#[test]
fn tls_verifies_the_server_when_asked_to() {
    let Some(database) = Postgres::start_on("127.0.0.1", true) else { return };
    database.sql("CREATE TABLE t (id int)");
    let (harness, ca) = (Harness::with_secret(database.secret()), database.secret().join("ca.crt"));
    let right = fs::read(&ca).unwrap();
    let trust = || fs::write(&ca, &right).unwrap();
    fs::write(&ca, crate::support::minio::issue_certificate(harness.project.dir(), "127.0.0.1")).unwrap();
    harness.through_outage(|| open(&harness, &database.url()), "invalid peer certificate", trust).commit(2, ids(0..1));
    fs::remove_file(&ca).unwrap();
    open(&harness.next_attempt(), &format!("{}?sslmode=require", database.url())).commit(12, ids(1..2));
    harness.through_outage(
        || open(&harness, &format!("{}?sslmode=verify-full", database.url())),
        "invalid peer certificate",
        trust,
    );
    assert_eq!(contents(&database), "0 1");
}

#[test]
fn finding_refused_rows_of_an_upsert_never_scans_the_rows_of_earlier_steps() {
    // Each step notes how many rows the temporary table has room for, which is what a scan goes through.
    let Some((database, harness)) = start(
        "CREATE TABLE t (id int PRIMARY KEY CHECK (id % 100 <> 0)); CREATE SEQUENCE scanned;
         CREATE FUNCTION measure() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
           PERFORM setval('scanned', nextval('scanned') + pg_relation_size('pg_temp.streamjob_rows') / 44);
           RETURN NULL; END $$;
         CREATE TRIGGER measure BEFORE INSERT ON t EXECUTE FUNCTION measure()",
    ) else {
        return;
    };
    *harness.host.skip_limit.lock().unwrap() = 40;
    assert_eq!(harness.sink(upsert(&database.url(), "t"), "id INT").commit(2, ids(0..4000)).len(), 40);
    assert_eq!(database.sql("SELECT count(*) FROM t"), "3960");
    let scanned: u32 = database.sql("SELECT last_value FROM scanned").parse().unwrap();
    assert!(scanned < 50 * 4000, "{scanned}");
}

#[test]
fn values_that_their_type_refuses_do_not_make_an_upsert_write_a_key_again_and_again() {
    let Some((database, harness)) = start(
        "CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n >= 0)); CREATE SEQUENCE writes;
         CREATE FUNCTION count_it() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM nextval(''writes''); RETURN NEW; END';
         CREATE TRIGGER count_it BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION count_it()",
    ) else {
        return;
    };
    *harness.host.skip_limit.lock().unwrap() = 12;
    let columns = "id INT, n TEXT";
    let mut sink = harness.sink(upsert(&database.url(), "t"), columns);
    let rows = (0..1000).map(|n| json!({"id": n % 2, "n": if n % 100 == 99 { "x".into() } else { n.to_string() }}));
    assert_eq!(sink.commit(2, batch(columns, rows)).len(), 10);
    assert_eq!(database.sql("SELECT id, n, last_value FROM t, writes ORDER BY id"), "0|998|2\n1|997|2");
    // With a constraint's refusal among them, each bad row still costs one skip.
    let rows = [(0, "1"), (0, "-1"), (1, "2"), (1, "x")].map(|(id, n)| json!({"id": id, "n": n}));
    assert_eq!(sink.commit(3, batch(columns, rows)).len(), 2);
    assert_eq!(database.sql("SELECT * FROM t ORDER BY id"), "0|1\n1|2");
}

#[test]
fn an_upsert_writes_once_after_it_has_found_the_rows_that_constraints_refuse() {
    let Some((database, harness)) = start(
        "CREATE TABLE known (n int PRIMARY KEY); INSERT INTO known SELECT generate_series(-1, 1000);
         CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n >= 0) REFERENCES known)",
    ) else {
        return;
    };
    *harness.host.skip_limit.lock().unwrap() = 4;
    let columns = "id INT, n INT";
    let rows =
        (0..400).map(|n| json!({"id": n / 100, "n": if n % 100 < 99 { n } else { [-1, 5000][n as usize / 200] }}));
    assert_eq!(harness.sink(upsert(&database.url(), "t"), columns).commit(2, batch(columns, rows)).len(), 4);
    let written = "SELECT array_agg(n ORDER BY id), count(DISTINCT xmin::text) FROM t";
    assert_eq!(database.sql(written), "{98,198,298,398}|1");
}

#[test]
fn an_upsert_does_not_blame_a_row_that_needs_an_earlier_one() {
    for (rule, rows) in
        [("UNIQUE", [(1, 4), (0, 9), (2, 2), (3, 1)]), ("REFERENCES t", [(2, 2), (0, 1), (1, 2), (3, 1)])]
    {
        let tables =
            format!("CREATE TABLE t (id int PRIMARY KEY CHECK (id > 0), n int {rule}); INSERT INTO t VALUES (1, 1)");
        let Some((database, harness)) = start(&tables) else { return };
        *harness.host.skip_limit.lock().unwrap() = 1;
        let columns = "id INT, n INT";
        let rows = batch(columns, rows.map(|(id, n)| json!({"id": id, "n": n})));
        assert_eq!(harness.sink(upsert(&database.url(), "t"), columns).commit(2, rows).len(), 1);
        assert_eq!(database.sql("SELECT count(*) FROM t"), "3");
    }
}
