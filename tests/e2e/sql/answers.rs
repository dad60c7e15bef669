//! Results that cannot be compared with those of PostgreSQL, and so are written out here.

use serde_json::{Value, json};

use super::{json_lines, project};
use crate::support::run::Project;

/// The rows that `SELECT list FROM t` makes of `rows`.
fn select(schema: &str, rows: &[Value], list: &str) -> Vec<Value> {
    printed(&project(schema, &[format!("SELECT {list} FROM t")], json!(0)), rows)
}

fn printed(project: &Project, rows: &[Value]) -> Vec<Value> {
    project.write("in.jsonl", json_lines(rows));
    project.run(&[], 0).stdout().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The expected text is what `DateTimeFormatter` of OpenJDK 17 writes and reads.
#[test]
fn java_patterns_are_written_and_read_as_in_java() {
    let cases = [
        ("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "2025-03-01T00:05:09.120Z", "0001-12-31T13:00:00.000Z"),
        ("d/M/yy h:mm a", "1/3/25 12:05 AM", "31/12/01 1:00 PM"),
        ("EEE, dd MMM yyyy HH:mm:ss Z", "Sat, 01 Mar 2025 00:05:09 +0000", "Mon, 31 Dec 0001 13:00:00 +0000"),
        ("EEEE MMMM D 'o''clock' k K QQ", "Saturday March 60 o'clock 24 0 01", "Monday December 365 o'clock 13 1 04"),
        ("y uuuu SSSSSSSSS S x xx X z", "2025 2025 120000000 1 +00 +0000 Z UTC", "1 0001 000000000 0 +00 +0000 Z UTC"),
    ];
    let list = "date_format(TIMESTAMP '2025-03-01 00:05:09.12', p) AS a, date_format(DATE '0001-12-31' + INTERVAL '13 hours', p) AS b";
    assert_eq!(
        select("p TEXT", &cases.map(|(p, ..)| json!({"p": p})), list),
        cases.map(|(_, a, b)| json!({"a": a, "b": b}))
    );

    let cases = [
        ("1/3/75 12:05 AM", "d/M/yy h:mm a", "2075-03-01T00:05:00Z"),
        ("Sat, 01 Mar 2025 00:05:09 -0330", "EEE, dd MMM yyyy HH:mm:ss Z", "2025-03-01T03:35:09Z"),
    ];
    let rows = cases.map(|(s, p, _)| json!({"s": s, "p": p}));
    assert_eq!(select("s TEXT, p TEXT", &rows, "to_timestamp(s, p) AS v"), cases.map(|(.., v)| json!({"v": v})));
}

#[test]
fn a_literal_is_a_double_until_it_meets_a_decimal() {
    for (expr, data_type) in [
        ("1.1", "Float64"),
        ("n * 1.1", "Float64"),
        ("n / 2.0", "Float64"),
        ("coalesce(n, 0.10000000000000000000001)", "Float64"),
        ("f * 1.1 * d", "Float64"),
        ("d * 1e40", "Float64"),
        ("d * 1.1", "Decimal128(15, 3)"),
        ("d / 1.1", "Decimal128(27, 16)"),
        ("d / n", "Decimal128(16, 6)"),
    ] {
        let rows = select("n INT, f DOUBLE, d DECIMAL(12, 2)", &[json!({})], &format!("arrow_typeof({expr}) AS v"));
        assert_eq!(rows, [json!({"v": data_type})], "{expr}");
    }
}

#[test]
fn a_literal_from_an_earlier_step_is_exact_too() {
    let queries = ["SELECT price, 1.1 AS rate FROM t", "SELECT price * rate AS v FROM q0"];
    let rows =
        printed(&project("price DECIMAL(12, 2)", &queries.map(str::to_owned), json!(0)), &[json!({"price": 129.99})]);
    assert!(rows.contains(&json!({"v": 142.989})), "{rows:?}");
}

#[test]
fn quotients_of_an_earlier_step_leave_room_for_their_product() {
    let queries = ["SELECT price / 2.0 AS half FROM t", "SELECT * FROM q0", "SELECT half * half * half AS v FROM q1"];
    let rows =
        printed(&project("price DECIMAL(12, 2)", &queries.map(str::to_owned), json!(0)), &[json!({"price": 20_000})]);
    assert!(rows.contains(&json!({"v": 1e12})), "{rows:?}");
}

/// These names and numbers are those of the first release.
#[test]
fn columns_keep_their_names_and_times_their_units() {
    let list = "d * 1.1, d + 0.10000000000000000001, date_format(ts, '%Y'), date_trunc('day', ts), \
        CAST(to_timestamp_millis(n) AS BIGINT) AS ms, CAST(to_timestamp(n) - to_timestamp(0) AS BIGINT) AS ns";
    let row = json!({"d": 1, "n": 7, "ts": "2025-03-01T10:00:00Z"});
    let expected = json!({
        "t.d * Float64(1.1)": 1.1,
        "t.d + Float64(0.1)": 1.1,
        "date_format(t.ts,Utf8(\"%Y\"))": "2025",
        "date_trunc(Utf8(\"day\"),t.ts)": "2025-03-01T00:00:00Z",
        "ms": 7,
        "ns": 7_000_000_000_i64,
    });
    assert_eq!(select("d DECIMAL(12, 2), n BIGINT, ts TIMESTAMP", &[row], list), [expected]);
}

#[test]
fn columns_may_differ_only_by_case() {
    let rows = select("t BIGINT, \"T\" BIGINT", &[json!({"T": 2, "t": 1})], "*, t * 10 + \"T\" AS both");
    assert_eq!(rows, [json!({"t": 1, "T": 2, "both": 12})]);
}
