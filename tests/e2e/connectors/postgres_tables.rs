//! Tables and columns that take rows in their own way: each works, or the job fails and says why.

use serde_json::json;
use streamjob::api::Reason;

use super::{
    harness::{Harness, assert_has, batch, ids},
    postgres_sink::{contents, spec, start, upsert},
};

#[test]
fn a_whole_double_or_decimal_fills_an_integer_column_and_a_fraction_is_a_bad_record() {
    let Some((database, harness)) = start(
        "CREATE DOMAIN amount AS bigint; CREATE DOMAIN price AS amount;
         CREATE TABLE t (id smallint PRIMARY KEY, big price, exact int, plain text, hour time)",
    ) else {
        return;
    };
    let columns = "id DOUBLE, big DOUBLE, exact DECIMAL, plain DOUBLE, hour TIMESTAMP";
    let rows = [
        json!({"id": 12.0, "big": 1e16, "exact": 100, "plain": 12.0, "hour": "2024-03-01T10:20:30Z"}),
        json!({"id": -0.0, "big": 4_611_686_018_427_387_904_u64, "exact": -7}),
        json!({"id": 1.5}),
        json!({"id": 2, "exact": 0.5}),
        json!({"id": 3, "big": "NaN"}),
        json!({"id": 4, "big": 1e19}),
    ];
    *harness.host.skip_limit.lock().unwrap() = 8;
    for (spec, checkpoint) in [(spec(&database.url(), "t"), 2), (upsert(&database.url(), "t"), 3)] {
        let skipped = Harness { claim: checkpoint, ..harness.clone() }
            .sink(spec, columns)
            .commit(checkpoint, batch(columns, rows.clone()));
        let stored = database.sql("WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone ORDER BY id");
        assert_eq!(stored, "0|4611686018427387904|-7||\n12|10000000000000000|100|12.0|10:20:30");
        assert_eq!(skipped.len(), 4);
        assert_has(&skipped[0].error, "column `id`: invalid input syntax for type smallint: \"1.5\"");
    }
}

#[test]
fn a_view_takes_appends_and_upserts_and_its_check_option_makes_bad_records() {
    let Some((database, harness)) =
        start("CREATE TABLE t (id int PRIMARY KEY); CREATE VIEW v AS SELECT * FROM t WHERE id <> 1 WITH CHECK OPTION")
    else {
        return;
    };
    *harness.host.skip_limit.lock().unwrap() = 2;
    assert_has(&harness.sink(spec(&database.url(), "v"), "id INT").commit(2, ids(0..3))[0].error, "check option");
    assert_eq!(harness.next_attempt().sink(upsert(&database.url(), "v"), "id INT").commit(3, ids(0..4)).len(), 1);
    assert_eq!(contents(&database), "0 2 3");
}

#[test]
fn a_row_that_a_security_policy_refuses_is_a_bad_record_and_a_missing_right_is_waited_for() {
    let Some((database, harness)) = start("SELECT") else { return };
    database.administer(
        "CREATE TABLE t (id int PRIMARY KEY); ALTER TABLE t ENABLE ROW LEVEL SECURITY;
         CREATE POLICY not_one ON t USING (id <> 1); GRANT INSERT ON t TO app",
    );
    *harness.host.skip_limit.lock().unwrap() = 2;
    assert_has(&harness.sink(spec(&database.url(), "t"), "id INT").commit(2, ids(0..3))[0].error, "row-level security");
    let grant = || database.administer("GRANT SELECT, UPDATE ON t TO app");
    let mut sink = harness.through_outage(
        || harness.next_attempt().sink(upsert(&database.url(), "t"), "id INT"),
        "permission denied",
        grant,
    );
    assert_eq!((sink.commit(3, ids(0..4)).len(), &*contents(&database)), (1, "0 2 3"));
}

#[test]
fn errors_of_class_21_and_a_triggers_own_codes_are_traced_to_their_rows() {
    let Some((database, harness)) = start(
        "CREATE TABLE t (id int PRIMARY KEY, n int);
         CREATE FUNCTION fold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
           IF NEW.id = 2 THEN NEW.n = (SELECT generate_series(1, 2)); END IF;
           IF NEW.id = 3 THEN RAISE 'not three' USING ERRCODE = 'U0001'; END IF;
           NEW.id = NEW.id % 10; RETURN NEW; END $$;
         CREATE TRIGGER fold BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION fold()",
    ) else {
        return;
    };
    *harness.host.skip_limit.lock().unwrap() = 2;
    // The trigger makes 11 and 1 the same key, which one statement cannot touch twice.
    let rows = batch("id INT, n INT", [11, 1, 2, 3].into_iter().zip(1..).map(|(id, n)| json!({"id": id, "n": n})));
    let skipped = harness.next_attempt().sink(upsert(&database.url(), "t"), "id INT, n INT").commit(2, rows);
    assert_eq!((&*database.sql("TABLE t"), &*skipped[1].error), ("1|2", "not three"));
    assert_has(&skipped[0].error, "more than one row returned");
}

#[test]
fn a_value_that_its_type_calls_a_syntax_error_is_a_bad_record() {
    let Some((database, harness)) = start("CREATE TABLE t (id int, words tsvector)") else { return };
    *harness.host.skip_limit.lock().unwrap() = 1;
    let columns = "id INT, words TEXT";
    let rows = batch(columns, [json!({"id": 1, "words": "'open"}), json!({"id": 2, "words": "fine"})]);
    let skipped = harness.sink(spec(&database.url(), "t"), columns).commit(2, rows);
    assert_has(&skipped[0].error, "column `words`: syntax error in tsvector");
    assert_eq!(contents(&database), "2");
}

#[test]
fn a_value_that_a_trigger_calls_unsupported_is_a_bad_record() {
    let Some((database, harness)) = start(
        "CREATE TABLE t (id int, x numeric);
         CREATE FUNCTION whole() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.id := NEW.x::int; RETURN NEW; END';
         CREATE TRIGGER whole BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION whole()",
    ) else {
        return;
    };
    *harness.host.skip_limit.lock().unwrap() = 1;
    let rows = batch("x TEXT", [json!({"x": "NaN"}), json!({"x": "2"})]);
    assert_has(&harness.sink(spec(&database.url(), "t"), "x TEXT").commit(2, rows)[0].error, "cannot convert NaN");
    assert_eq!(contents(&database), "2");
}

#[test]
fn an_identity_column_takes_values_in_an_append_and_as_the_key() {
    let Some((database, harness)) = start(
        "CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED)",
    ) else {
        return;
    };
    harness.sink(spec(&database.url(), "t"), "id INT").commit(2, ids(5..6));
    harness.next_attempt().sink(upsert(&database.url(), "t"), "id INT").commit(3, ids(5..7));
    assert_eq!(database.sql("SELECT * FROM t ORDER BY id"), "5|10\n6|12");
}

#[test]
fn a_table_that_can_never_take_the_rows_fails_the_job_and_says_why() {
    let Some((database, harness)) = start(
        "CREATE TABLE computed (id int PRIMARY KEY, n int GENERATED ALWAYS AS (id) STORED);
         CREATE TABLE counted (id int PRIMARY KEY, n int GENERATED ALWAYS AS IDENTITY);
         CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE, n int);
         CREATE VIEW seen AS TABLE computed; CREATE VIEW summed AS SELECT 1 AS id, count(*) AS n FROM counted;
         CREATE MATERIALIZED VIEW kept AS TABLE counted; CREATE VIEW routed AS TABLE summed;
         CREATE FUNCTION route() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
         CREATE TRIGGER route INSTEAD OF INSERT ON routed FOR EACH ROW EXECUTE FUNCTION route()",
    ) else {
        return;
    };
    let (url, columns) = (database.url(), "id INT, n INT");
    for (spec, why) in [
        (spec(&url, "computed"), "column `n` of computed is GENERATED ALWAYS, and takes no value"),
        (upsert(&url, "counted"), "column `n` of counted is GENERATED ALWAYS, so an upsert cannot change it"),
        (spec(&url, "seen"), "is a generated column"),
        (spec(&url, "summed"), "rows cannot be inserted into summed"),
        (spec(&url, "kept"), "rows cannot be inserted into kept"),
        (upsert(&url, "routed"), "routed has no index to upsert by"),
        (upsert(&url, "deferred"), "does not support deferrable"),
    ] {
        let published = harness.try_sink(spec, columns).and_then(|mut sink| {
            let staged = sink.stage(2, batch(columns, [json!({"id": 1, "n": 1})]));
            sink.publish(&staged)
        });
        let failure = published.unwrap_err();
        assert_eq!(failure.reason, Reason::InvalidSpec);
        assert_has(failure, why);
    }
    assert_eq!(
        harness.next_attempt().sink(spec(&url, "routed"), columns).commit(2, batch(columns, [json!({"id": 1})])),
        []
    );
}
