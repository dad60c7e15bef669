//! What a batch engine cannot tell of joins, ranks, OVER and windows: bad records, late rows, expiry and local days.

use serde_json::{Value, json};

use super::{column, has_read, sorted, spec};
use crate::support::run::Project;

const SCHEMA: &str = "k TEXT, n BIGINT, ts TIMESTAMP";

/// Rows of the key `a`, each with its number and its minutes and seconds.
fn csv(rows: &[(i64, &str)]) -> String {
    rows.iter().fold("k,n,ts\n".into(), |text, (n, time)| format!("{text}a,{n},2025-01-01T00:{time}Z\n"))
}

/// Runs `sql` over each of `files` in turn, into Debezium events. `ts` is the event time.
fn stream(sql: &str, mut pipeline: Value, files: &[&[(i64, &str)]]) -> (Vec<Value>, Value) {
    pipeline["sources"] = json!([{"eventTime": {"column": "ts"}, "file": {"watch": true}}]);
    pipeline["sinks"] = json!([{"envelope": "Debezium"}]);
    let (project, mut read) = (Project::new(&spec(SCHEMA, sql, json!({"pipeline": pipeline}))), 0);
    project.write("in/.keep", "");
    let mut run = project.start(&[]);
    for (number, rows) in files.iter().enumerate() {
        project.write(&format!("in/{number}.csv"), csv(rows));
        read += rows.len() as u64;
        run.until("the file", has_read(read));
    }
    run.stop();
    (project.published("out"), run.status()["records"].clone())
}

/// The values of `name` in the table that `events` add up to. None of them may delete a row that is not there.
#[track_caller]
fn table(events: &[Value], name: &str) -> Value {
    let mut rows = Vec::new();
    for event in events {
        if !event["before"].is_null() {
            rows.remove(rows.iter().position(|row| *row == event["before"]).expect("a stray delete"));
        }
        rows.extend(Some(event["after"].clone()).filter(|row| !row.is_null()));
    }
    sorted(rows.iter().map(|row| row[name].clone()).collect())
}

#[test]
fn a_pair_whose_condition_fails_is_skipped_and_never_deleted() {
    let last = "(SELECT k, n FROM t QUALIFY row_number() OVER (PARTITION BY k ORDER BY ts DESC) = 1)";
    let sql =
        format!("SELECT r.n FROM {last} l LEFT JOIN (SELECT k, n FROM t WHERE n = 6) r ON l.k = r.k AND r.n / l.n > 0");
    let files: [&[_]; 3] = [&[(6, "00:00")], &[(0, "00:01")], &[(2, "00:02")]];
    let (events, records) = stream(&sql, json!({"onError": {"skipLimit": 2}}), &files);
    assert_eq!(table(&events, "n"), json!([6]));
    assert!(events.iter().any(|event| event["after"] == json!({"n": null})), "{events:?}");
    assert_eq!(records["skipped"], 2);
}

#[test]
fn a_sum_that_overflows_is_skipped_and_comes_back_once_it_fits() {
    let files: [&[_]; 3] = [&[(i64::MAX, "00:00")], &[(1, "00:01")], &[(-5, "00:02")]];
    let sql = "SELECT sum(n) AS total FROM (SELECT n, count(*) FROM t GROUP BY n)";
    let (events, records) = stream(sql, json!({"onError": {"skipLimit": 1}}), &files);
    assert_eq!((column(&events, "op"), &records["skipped"]), (json!(["c", "d", "c"]), &json!(1)));
    assert_eq!(table(&events, "total"), json!([i64::MAX - 4]));
}

#[test]
fn a_retraction_has_the_time_that_its_insert_had() {
    let sql =
        "SELECT total, now() AS seen FROM (SELECT sum(c) AS total FROM (SELECT k, count(*) AS c FROM t GROUP BY k))";
    let (events, _) = stream(sql, json!({}), &[&[(1, "00:00")], &[(1, "00:01")]]);
    assert_eq!(table(&events, "total"), json!([2]));
}

#[test]
fn a_late_row_is_counted_and_left_out_unless_its_session_is_still_open() {
    let files: [&[_]; 3] =
        [&[(1, "00:50"), (2, "01:05")], &[(4, "00:40"), (8, "00:00")], &[(0, "09:00"), (0, "09:01")]];
    let window = "TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE))";
    for (sql, totals, late) in [
        ("SELECT sum(n) OVER (ORDER BY ts) AS total FROM t".to_owned(), json!([1, 3, 3]), 2),
        ("SELECT sum(n) AS total FROM t GROUP BY session(ts, INTERVAL '20 seconds')".to_owned(), json!([7]), 1),
        (format!("SELECT sum(DISTINCT n) AS total FROM {window} GROUP BY window_end"), json!([1, 2]), 2),
    ] {
        let (events, records) = stream(&sql, json!({}), &files);
        assert_eq!((table(&events, "total"), &records["late"]), (totals, &json!(late)), "{sql}");
    }
}

#[test]
fn an_interval_join_keeps_a_row_while_the_watermark_is_at_its_last_moment() {
    let sql = "SELECT a.n * 10 + b.n AS v FROM t a JOIN t b \
        ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '5' SECOND AND a.n = 1 AND b.n > 1";
    let files: [&[_]; 4] = [&[(1, "00:10")], &[(0, "00:15")], &[(2, "00:15")], &[(4, "00:15"), (3, "00:16")]];
    let (events, records) = stream(sql, json!({}), &files);
    assert_eq!((table(&events, "v"), &records["late"]), (json!([12, 14]), &json!(0)));
}

#[test]
fn what_has_outlived_its_ttl_neither_matches_nor_counts() {
    for (sql, kept, expired) in [
        ("SELECT a.n * 10 + b.n AS v FROM t a JOIN t b ON a.k = b.k AND a.n < b.n", json!([12]), json!([])),
        ("SELECT length(k) AS v FROM (SELECT DISTINCT k FROM t)", json!([1]), json!([1, 1])),
        ("SELECT count(DISTINCT n) AS v FROM t GROUP BY k", json!([2]), json!([1, 1])),
        ("SELECT n AS v FROM t ORDER BY n LIMIT 1", json!([1]), json!([2])),
    ] {
        for (ttl, expected) in [("1h", kept), ("10ms", expired)] {
            let (events, _) = stream(sql, json!({"stateTtl": ttl}), &[&[(1, "00:00")], &[(2, "00:01")]]);
            assert_eq!(table(&events, "v"), expected, "{sql} under {ttl}");
        }
    }
}

#[test]
fn a_match_is_not_deleted_because_what_it_was_compared_with_has_expired() {
    let sql = "SELECT /*+ STATE_TTL('a' = '1h', 'b' = '10ms') */ a.n FROM t a \
        LEFT SEMI JOIN (SELECT max(n) AS n FROM t WHERE n < 2) b ON a.n > b.n";
    let (events, _) = stream(sql, json!({}), &[&[(1, "00:00"), (5, "00:00")], &[(6, "00:01")]]);
    assert_eq!(table(&events, "n"), json!([5, 6]));
}

#[test]
fn a_local_day_runs_from_midnight_to_midnight_also_when_the_clocks_change() {
    // In Berlin, 30 March 2025 had 23 hours and 26 October 25.
    let times =
        ["03-29T22:59:59", "03-29T23:00:00", "03-30T21:59:59", "03-30T22:00:00", "10-25T22:00:00", "10-26T22:59:59"];
    for (window, days, counts) in [
        ("'Europe/Berlin'", ["03-28T23", "03-29T23", "03-30T22", "10-25T22"], [1, 2, 1, 2]),
        ("INTERVAL '-2 hours'", ["03-29T22", "03-30T22", "10-25T22", "10-26T22"], [3, 1, 1, 1]),
    ] {
        let sql = format!("SELECT tumble(ts, INTERVAL '1 day', {window}) AS day, count(*) AS n FROM t GROUP BY day");
        let project = Project::new(&spec(
            "ts TIMESTAMP",
            &sql,
            json!({"pipeline": {"sources": [{"eventTime": {"column": "ts"}}]}}),
        ));
        project.write("in/a.csv", times.iter().fold("ts\n".to_owned(), |text, time| format!("{text}2025-{time}Z\n")));
        project.run(&[], 0);
        let expected = days.iter().zip(counts).map(|(day, n)| json!({"day": format!("2025-{day}:00:00Z"), "n": n}));
        assert_eq!(sorted(project.published("out")), sorted(expected.collect()));
    }
}

#[test]
fn approximate_aggregates_are_near_the_exact_ones() {
    let sql =
        "SELECT approx_distinct(n) AS values, approx_percentile_cont(0.9) WITHIN GROUP (ORDER BY n) AS high FROM t";
    let project = Project::new(&spec("n BIGINT", sql, json!({})));
    project.write("in/a.csv", (0..60_000).fold("n\n".to_owned(), |text, n| text + &format!("{n}\n")));
    project.run(&[], 0);
    let last = project.published("out").into_iter().max_by_key(|row| row["high"].as_f64().unwrap() as i64).unwrap();
    for (name, exact, error) in [("values", 60_000.0, 0.03), ("high", 54_000.0, 0.004)] {
        assert!((last[name].as_f64().unwrap() / exact - 1.0).abs() < error, "{last}");
    }
}

#[test]
fn check_warns_of_a_join_that_keeps_every_row() {
    let project = Project::new(&spec(SCHEMA, "SELECT a.n FROM t a JOIN t b ON a.k = b.k", json!({})));
    let printed = String::from_utf8(project.command(&["check", "job.yaml"]).stdout).unwrap();
    assert!(printed.contains("warning: step `result` keeps every row of its join"), "{printed}");
}
