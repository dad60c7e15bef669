//! A mistake in the SQL is refused before any row is read. Only an error that depends on the row is a bad record.

use serde_json::json;

use super::{json_lines, project, refusal};

const SCHEMA: &str = "s TEXT, n BIGINT, u INT UNSIGNED, d DECIMAL(12, 2), ts TIMESTAMP";

#[test]
fn an_expression_that_would_fail_on_every_row_is_refused_by_name() {
    let exprs = [
        ("date_trunc('dya', ts)", "'dya' is not a unit"),
        ("date_trunc(s, ts)", "date_trunc"),
        ("date_trunc('d' || 'ya', ts)", "dya"),
        ("date_part('yaer', ts)", "yaer"),
        ("extract(month FROM CAST(ts AS TIME))", "Month"),
        ("date_bin(INTERVAL '0 seconds', ts)", "stride"),
        ("date_bin(INTERVAL '1 month 1 day', ts)", "stride"),
        ("ts AT TIME ZONE 'Europe/Berln'", "Europe/Berln"),
        ("from_unixtime(n, 'Mars')", "Mars"),
        ("make_date(n, 2, 30)", "make_date"),
        ("ts > 'yesterday'", "yesterday"),
        ("regexp_replace(s, '(', '')", "regexp_replace"),
        ("regexp_like(s, 'a', 'q')", "regexp_like"),
        ("regexp_count(s, '[')", "regexp_count"),
        ("regexp_count(s, '[', n)", "regexp_count"),
        ("to_timestamp_nanos(s, '%Q')", "'%Q'"),
        ("regexp_instr(s, 'a', 0)", "regexp_instr"),
        ("s ~ '(?<=a)b'", "look-"),
        ("s SIMILAR TO '('", "unclosed"),
        ("encode(s, 'base32')", "base32"),
        ("decode(s, 'base32')", "base32"),
        ("split_part(s, ',', 0)", "split_part"),
        ("substr(s, 1, -1)", "substr"),
        ("n / 0", "zero"),
        ("d % 0.0", "zero"),
        ("n + 9223372036854775807 * 2", "verflow"),
        ("to_char(ts, '%Q')", "'%Q'"),
        ("to_char(ts, 'YYYY RM')", "`RM`"),
        ("to_char(ts, 'yyyy-MM-dd HH:mm:ss')", "the minute is `MI`"),
        ("to_char(ts, 'EEE')", "no part of a time"),
        ("to_char(ts - ts, 'HH24:MI')", "an interval"),
        ("date_format(ts, 'YYYY-MM-DD')", "`YYYY`"),
        ("date_format(ts, 'yyyy-mm-dd')", "the month is `MM`"),
        ("date_format(ts, 'yyyy-MM-dd HH:MM:ss')", "the minute is `mm`"),
        ("date_format(ts, 'yyyy-MM-DD')", "that of the month is `dd`"),
        ("to_char(d, '999.00')", "to_char() does not take (DECIMAL(12, 2), TEXT)"),
        ("date_format(ts, 'yyyy-MM-ddTHH')", "`T`"),
        ("date_format(ts, '%Y-%m-%d %H:%i')", "%i"),
        ("date_format(n, 'yyyy')", "not BIGINT"),
        ("to_timestamp(s, 'HH:mm')", "give the year"),
        ("to_timestamp(s, '%Y %Z %m')", "%Z"),
        ("to_timestamp(n, 'yyyyMMdd')", "CAST the number"),
        ("to_date(s, 'YYYY-Q')", "'YYYY-Q'"),
        ("to_time(s, 'HH:mm')", "%H:%M:%S"),
        ("CASE WHEN n > 5 THEN date_trunc('dya', ts) END", "dya"),
        ("coalesce(s, upper(regexp_replace(s, '(', '')))", "regexp_replace"),
    ];
    let queries = [
        ("SELECT s FROM t WHERE n > 0 AND s ~ '('", "unclosed"),
        ("SELECT count(*) AS n FROM t GROUP BY date_trunc('dya', ts)", "dya"),
        ("SELECT max(date_part('yaer', ts)) AS v FROM t", "yaer"),
        ("SELECT count(*) FILTER (WHERE s ~ '(') AS v FROM t", "unclosed"),
        ("SELECT regexp_like(s, p) AS v FROM (SELECT s, '(' AS p FROM t)", "unclosed"),
    ];
    let exprs = exprs.map(|(expr, problem)| (format!("SELECT {expr} AS v FROM t"), problem));
    for (sql, problem) in exprs.into_iter().chain(queries.map(|(sql, problem)| (sql.to_owned(), problem))) {
        let refusal = refusal(&project(SCHEMA, std::slice::from_ref(&sql), json!(0))).unwrap_or_default();
        assert!(refusal.contains("steps[0].sql") && refusal.contains(problem), "{sql}: {refusal}");
    }
}

#[test]
fn a_job_with_a_mistake_does_not_start_and_skips_nothing() {
    let project = project(SCHEMA, &["SELECT date_trunc('dya', ts) AS v FROM t".into()], json!("Unlimited"));
    project.write("in.jsonl", json_lines(&[json!({"ts": "2025-03-01T10:00:00Z"})]));
    let output = project.command(&["run", "job.yaml"]);
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && said.contains("'dya' is not a unit") && !said.contains("skipped"), "{said}");
}

#[test]
fn an_error_that_depends_on_the_row_skips_only_that_row() {
    let good = json!({"n": 1, "u": 4_000_000_000_u32, "d": 1});
    for (expr, good_text, bad) in [
        ("regexp_like('a', s)", "a", json!({"s": "("})),
        ("regexp_replace('a', s, '')", "a", json!({"s": "("})),
        ("regexp_count('a', s)", "a", json!({"s": "("})),
        ("'a' ~ s", "a", json!({"s": "("})),
        ("to_char(DATE '2025-03-01', s)", "YYYY", json!({"s": "RM"})),
        ("to_timestamp(s, 'dd MMM yyyy')", "01 Mar 2025", json!({"s": "31 Feb 2025"})),
        ("CAST(to_time(s, '%Hh%M') AS TEXT)", "10h30", json!({"s": "25h00"})),
        ("decode(s, 'hex')", "ff", json!({"s": "f"})),
        ("CAST(s AS INTERVAL) > INTERVAL '1 day'", "25 hours", json!({"s": "a while"})),
        ("u - CAST(3000000000 AS INT UNSIGNED)", "", json!({"u": 1})),
        ("d / (n * 1.0)", "", json!({"d": 1, "n": 0})),
        ("lpad(s, n)", "a", json!({"s": "a", "n": 1_000_000_000_000_i64})),
        ("make_date(2025, n, 31)", "", json!({"n": 2})),
        ("CASE WHEN n < 0 THEN 1 / 0 ELSE n END", "", json!({"n": -1})),
    ] {
        let project = project(SCHEMA, &[format!("SELECT {expr} AS v FROM t")], json!(1));
        let mut good = good.clone();
        good["s"] = good_text.into();
        project.write("in.jsonl", json_lines(&[good.clone(), bad, good]));
        let records = &project.run(&[], 0).status()["records"];
        assert_eq!([&records["written"], &records["skipped"]], [2, 1], "{expr}");
    }
}
