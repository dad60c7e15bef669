use serde_json::{Value, json};
use streamjob_api::{self as api, Pipeline};

use crate::{Plan, StateLayout};

const SCHEMA: &str = "k TEXT NOT NULL, n INT, seen TIMESTAMP, other TIMESTAMP";
const COUNT: &str = "SELECT k, count(*) AS n FROM t GROUP BY k";

fn compare(old: &Pipeline, new: &Pipeline) -> Result<(), api::Failure> {
    StateLayout::from(&Plan::new(old)?).check(&StateLayout::from(&Plan::new(new)?))
}

pub fn pipeline(schema: &str, steps: Value) -> Pipeline {
    let source = json!({"name": "t", "schema": schema, "eventTime": {"column": "Seen"}, "file": {"path": "t.csv"}});
    serde_json::from_value(json!({"sources": [source], "steps": steps, "sinks": [{"name": "out", "stdout": {}}]}))
        .unwrap()
}

/// For a result that can delete.
fn with_envelope(mut pipeline: Pipeline) -> Pipeline {
    pipeline.sinks[0].envelope = Some(api::SinkEnvelope::Debezium);
    pipeline
}

fn of_sql(sql: &str) -> Pipeline {
    pipeline(SCHEMA, json!([{"name": "s", "sql": sql}]))
}

#[track_caller]
pub fn assert_refused(pipeline: &Pipeline, field: &str, problem: &str) {
    let spec = api::Spec { parallelism: 1, pipeline: Some(pipeline.clone()), ..Default::default() };
    let invalid = spec.validate().and_then(|()| Plan::new(pipeline)).expect_err(problem);
    assert!(invalid.problem.contains(problem), "no {problem:?} in {invalid}");
    assert_eq!(invalid.field, format!("spec.pipeline.{field}"));
}

#[test]
fn a_bound_in_the_condition_of_a_lookup_join_makes_a_window_top_n() {
    let mut pipeline = of_sql(
        "SELECT l.k, d.name FROM (
            SELECT k, row_number() OVER (PARTITION BY window_start, window_end ORDER BY n DESC) AS place
            FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(seen), INTERVAL '1' DAY))) AS l
         JOIN names FOR SYSTEM_TIME AS OF PROCTIME() AS d ON l.k = d.k AND l.place <= 3",
    );
    let names = json!({"name": "names", "schema": "k TEXT, name TEXT", "lookup": {}, "file": {"path": "names.csv"}});
    pipeline.sources.push(serde_json::from_value(names).unwrap());
    // The sink takes no result that can delete.
    assert_eq!(Plan::new(&pipeline).err().map(|invalid| invalid.problem), None);
}

#[test]
fn sql_that_a_stream_cannot_run_is_refused_by_name() {
    let hop = |arguments: &str| format!("SELECT count(*) FROM t GROUP BY hop({arguments})");
    for (sql, problem) in [
        ("SELECT k FROM t ORDER BY k", "ORDER BY"),
        ("SELECT k FROM t ORDER BY k FETCH FIRST 1 ROWS WITH TIES", "TIES"),
        ("SELECT k FROM t LIMIT (SELECT max(n) FROM t)", "LIMIT"),
        ("SELECT corr(n, n) FROM t", "corr()"),
        ("SELECT ntile(2) OVER (ORDER BY seen) FROM t", "ntile()"),
        ("SELECT sum(n) OVER (ORDER BY seen ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) FROM t", "CURRENT ROW"),
        ("SELECT sum(n) OVER (ORDER BY seen RANGE INTERVAL '1 month' PRECEDING) FROM t", "this RANGE"),
        ("SELECT lag(n, n) OVER (ORDER BY seen) FROM t", "must be a constant"),
        ("SELECT lag(n) IGNORE NULLS OVER (ORDER BY seen) FROM t", "IGNORE NULLS"),
        ("SELECT a.k FROM t a LEFT JOIN t b ON a.n IN (SELECT n FROM t)", "subquery"),
        ("SELECT k FROM t a WHERE n IN (SELECT n FROM t WHERE k = a.k UNION SELECT 1)", "outer query's column"),
        ("SELECT * FROM t a NATURAL FULL JOIN t b", "NATURAL"),
        ("SELECT a.k FROM t a JOIN t FOR SYSTEM_TIME AS OF a.other AS b ON a.k = b.k", "which `other` is not"),
        ("SELECT a.k FROM t a FULL JOIN t FOR SYSTEM_TIME AS OF a.seen AS b ON a.k = b.k", "LEFT JOIN"),
        ("SELECT a.k FROM t a JOIN (SELECT k FROM t) FOR SYSTEM_TIME AS OF a.seen AS b ON a.k = b.k", "needs versions"),
        ("SELECT * FROM t MATCH_RECOGNIZE (ORDER BY seen PATTERN (a) DEFINE a AS n > 1)", "spec.flink"),
        ("SELECT /*+ STATE_TTL('u' = '1d') */ k FROM t GROUP BY k", "names `u`"),
        ("SELECT * FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(other), INTERVAL '1' DAY))", "which is `seen`"),
        ("SELECT * FROM TABLE(TUMBLE(TABLE t, INTERVAL '1' DAY))", "DESCRIPTOR"),
        ("SELECT * FROM TABLE(CUMULATE(TABLE t, DESCRIPTOR(seen), INTERVAL '7' HOUR, INTERVAL '1' DAY))", "multiple"),
        ("SELECT count(*) FROM t GROUP BY tumble(seen, INTERVAL '1 day', 'Mars/Olympus')", "not a time zone"),
        ("SELECT tumble_end(seen, INTERVAL '1 day') FROM t", "needs a GROUP BY"),
        ("SELECT k FROM t GROUP BY k WITH ROLLUP", "GROUP BY ... WITH"),
        ("SELECT k FROM (SELECT k FROM t) u TABLESAMPLE (10 PERCENT)", "TABLESAMPLE"),
        ("SELECT k FROM (t a FULL JOIN t b USING (k))", "USING"),
        ("SELECT /*+ STATE_TTL('t' = '1d') */ n FROM t JOIN (SELECT k FROM t GROUP BY k) g ON t.k = g.k", "read twice"),
        (&format!("{}SELECT n FROM t{}", "SELECT n FROM t WHERE n NOT IN (".repeat(12), ")".repeat(12)), "operations"),
        ("SELECT TOP 1 k FROM t", "TOP"),
        ("SELECT k FROM t TABLESAMPLE (10 PERCENT)", "TABLESAMPLE"),
        ("SELECT sum(random()) FROM t", "random()"),
        ("SELECT k, count(*) FROM t GROUP BY k, k", "twice"),
        ("SELECT k FROM t PREWHERE n > 1", "PREWHERE"),
        ("SELECT k FROM t START WITH n = 1 CONNECT BY n = 2", "CONNECT BY"),
        ("SELECT CAST(n AS TIMESTAMP) AS ts FROM t", "to_timestamp_seconds"),
        ("DELETE FROM t", "one SELECT"),
        ("SELECT k FROM t; SELECT k FROM t", "one SELECT"),
        ("", "one SELECT"),
        ("SELECT k FROM nowhere", "write one of: t"),
        ("SELECT typo FROM t", "line 1, column 8: there is no column `typo`"),
        ("SELECT k FROM t WHERE", "expected an expression"),
        ("SELECT seen - other AS took FROM t", "CAST it"),
        ("SELECT t.k, n AS k FROM t", "ambiguous"),
        ("SELECT tumble(seen, INTERVAL '1 hour') FROM t", "must be an item of GROUP BY"),
        ("SELECT count(*) FROM t GROUP BY tumble(other, INTERVAL '1 hour')", "which is `seen`"),
        ("SELECT count(*) FROM (SELECT other FROM t) GROUP BY tumble(other, INTERVAL '1 hour')", "eventTime"),
        ("SELECT count(*) FROM t GROUP BY tumble(seen, INTERVAL '1 month')", "months"),
        ("SELECT count(*) FROM t GROUP BY tumble(seen, INTERVAL '0 seconds')", "from 1 millisecond"),
        ("SELECT count(*) FROM t GROUP BY tumble(seen, 60)", "must be an INTERVAL"),
        (&hop("seen, INTERVAL '1 hour'"), "wrong number"),
        (&hop("seen, INTERVAL '1 hour', INTERVAL '1 minute'"), "the slide comes first"),
        (&hop("seen, INTERVAL '1 second', INTERVAL '1 day'"), "longer slide"),
        (&format!("SELECT n{} FROM t", " + n".repeat(10_000)), "split it"),
        (&format!("SELECT {}n{} FROM t", "(".repeat(10_000), ")".repeat(10_000)), "ecursion"),
    ] {
        assert_refused(&of_sql(sql), "steps[0].sql", problem);
    }
}

#[test]
fn a_bad_schema_says_what_to_write() {
    for (schema, problem) in [
        ("", "as in CREATE TABLE"),
        ("k", "as in CREATE TABLE"),
        ("k TEXT n INT", "as in CREATE TABLE"),
        ("k WORD", "The types are"),
        ("k INTERVAL", "The types are"),
        ("k INT DEFAULT 3", "DEFAULT 3 is not supported"),
        ("k INT, K TEXT", "two columns are named `k`"),
        ("__place TEXT", "reserved"),
    ] {
        assert_refused(&pipeline(schema, json!([])), "sources[0].schema", problem);
    }
    assert_refused(&pipeline("seen TEXT", json!([])), "sources[0].eventTime.column", "must be a TIMESTAMP");
    assert_refused(&pipeline("k TEXT", json!([])), "sources[0].eventTime.column", "write one of: k");
}

#[test]
fn a_bad_step_names_its_field() {
    let function =
        |more: (&str, Value)| json!({"name": "f", "function": {"command": ["f"], "schema": "n INT", more.0: more.1}});
    for (steps, field, problem) in [
        (json!([{"name": "s"}]), "steps[0]", "exactly one of sql and function"),
        (json!([{"name": "a b", "sql": COUNT}]), "steps[0].name", "must start with a letter"),
        (json!([{"name": "T", "sql": COUNT}]), "steps[0].name", "taken by spec.pipeline.sources[0]"),
        (json!([{"name": "s", "sql": "SELECT k FROM t", "stateTtl": "1h"}]), "steps[0].stateTtl", "applies only"),
        (json!([function(("from", json!("f")))]), "steps[0].function.from", "write one of: t"),
        (json!([function(("keyBy", json!(["x"])))]), "steps[0].function.keyBy", "no column `x`"),
        (
            json!([{"name": "s", "sql": COUNT}, function(("keyBy", json!("k")))]),
            "steps[1].function.from",
            "cannot follow",
        ),
    ] {
        assert_refused(&pipeline(SCHEMA, steps), field, problem);
    }
}

#[test]
fn only_the_columns_that_are_read_or_not_null_are_decoded() {
    let needed = |sql| Plan::new(&of_sql(sql)).unwrap().sources.remove(0).needed;
    assert_eq!(needed("SELECT count(*) FROM t WHERE n > 1"), [true, true, true, false]);
    assert_eq!(needed("SELECT count(*) FILTER (WHERE other IS NULL) FROM t"), [true, false, true, true]);
    assert_eq!(needed("SELECT * FROM t"), [true; 4]);
}

#[test]
fn a_column_that_the_sql_names_is_decoded_even_if_simplifying_drops_it() {
    let plan = Plan::new(&of_sql("SELECT k FROM t WHERE n > 1 OR true")).unwrap();
    assert_eq!(plan.sources[0].needed, [true, true, true, false]);
}

#[test]
fn a_source_has_the_longest_period_that_divides_the_ends_of_all_its_windows() {
    let period = |steps| Plan::new(&pipeline(SCHEMA, steps)).unwrap().sources[0].window_period;
    let step = |name: &str, by: &str| json!({"name": name, "sql": format!("SELECT {by} FROM t GROUP BY 1")});
    let tumble = step("a", "tumble(seen, INTERVAL '15 seconds')");
    let hop = step("b", "hop(seen, INTERVAL '20 seconds', INTERVAL '30 seconds')");
    assert_eq!(period(json!([step("a", "k")])), 0);
    assert_eq!(period(json!([tumble])), 15_000_000);
    assert_eq!(period(json!([hop])), 10_000_000);
    assert_eq!(period(json!([tumble, hop])), 5_000_000);
}

/// Checkpoints hold these texts. A change here makes every such checkpoint incompatible.
#[test]
fn fingerprints_never_change() {
    for (sql, fingerprint) in [
        (COUNT, "count(*) by (k TEXT)"),
        ("SELECT k FROM t GROUP BY k", "by (k TEXT)"),
        ("SELECT a.n FROM t a LEFT JOIN t b ON a.k = b.k", "left join of appends(n INT), appends() by (k TEXT)"),
        (
            "SELECT sum(n * (n + 1)), avg(n), max(k), count(n) FILTER (WHERE k = 'a') FROM t",
            "avg(n) DOUBLE, count(n) where k = 'a', max(k) TEXT, sum(n * (n + 1)) BIGINT by ()",
        ),
        (
            "SELECT min(other) FROM t GROUP BY hop(seen, INTERVAL '1 second', INTERVAL '1 minute'), lower(k)",
            "min(other) TIMESTAMP by (window(seen, 1000000us, 60000000us), lower(k) TEXT)",
        ),
        (
            "SELECT sum(CASE WHEN n BETWEEN 1 AND 2 OR k IN ('a', 'b') OR k LIKE 'c%' OR n IS NULL THEN 1 ELSE 0 END) FROM t",
            "sum(CASE WHEN (((n BETWEEN 1 AND 2 OR k IN (['a', 'b'])) OR k LIKE 'c%') OR n IS NULL) THEN 1 ELSE 0 END) BIGINT by ()",
        ),
    ] {
        let plan = Plan::new(&with_envelope(of_sql(sql))).unwrap();
        assert_eq!(plan.states().next().unwrap().1.fingerprint, fingerprint);
    }
}

/// Checkpoints hold these texts too.
#[test]
fn definitions_never_change() {
    for (sql, definition) in [
        (COUNT, "count(*) by (k)"),
        ("SELECT avg(n / 2), avg(CAST(n AS DOUBLE) / 3) FROM t", "avg((n / INTEGER 2)), avg((n / DOUBLE 3)) by ()"),
        (
            "SELECT max(v) FILTER (WHERE v LIKE '1%') FROM (SELECT seen, CAST(n AS TEXT) AS v, other::DATE AS d FROM t) \
             GROUP BY d, tumble(seen, INTERVAL '1 day')",
            "max(CAST(n INTEGER AS TEXT)) where (CAST(n INTEGER AS TEXT) LIKE '1%') by (window(seen), CAST(other AS DATE))",
        ),
        (
            "SELECT sum(CAST(n AS DECIMAL(9, 2)) * 1.1), date_format(date_trunc('day', seen), 'yyyy') FROM t GROUP BY 2",
            "sum((n * 1.1)) by (date_format(date_trunc('day', seen), 'yyyy'))",
        ),
    ] {
        let plan = Plan::new(&of_sql(sql)).unwrap();
        assert_eq!(json!(plan.states().next().unwrap().1.definitions), json!({"t": [definition]}));
    }
}

#[test]
fn a_cast_or_an_alias_keeps_state_only_if_it_keeps_the_values() {
    let sum = |from: &str| format!("SELECT sum(v) FROM ({from})");
    let [n, twice, length] = ["n", "n * 2", "length(k)"].map(|v| format!("SELECT {v} AS v FROM t"));
    let plain = |(old, new, keeps): (&str, &str, bool)| (format!("SELECT {old}"), format!("SELECT {new}"), keeps);
    let casts = [
        ("avg(n / n) FROM t", "avg(CAST(n AS DOUBLE) / n) FROM t", false),
        ("sum(n * 0.5) FROM t", "sum(CAST(CAST(n * 0.5 AS INT) AS DOUBLE)) FROM t", false),
        ("max(CAST(n AS TEXT)) FROM t", "max(CAST(CAST(n AS DOUBLE) AS TEXT)) FROM t", false),
        ("seen FROM t GROUP BY 1", "seen::DATE::TIMESTAMP FROM t GROUP BY 1", false),
        ("count(*) FILTER (WHERE n / 2 > 1) FROM t", "count(*) FILTER (WHERE n / 2.0 > 1) FROM t", false),
        ("sum(n * n) FROM t", "sum(CAST(n AS BIGINT) * n) FROM t", true),
        ("avg(n) FROM t", "avg(CAST(n AS DOUBLE)) FROM t", true),
    ];
    let aliases = [
        (sum(&n), sum(&length), false),
        (sum(&n), format!("WITH w AS ({twice}) SELECT sum(v) FROM w"), false),
        (sum(&n), sum(&format!("SELECT * FROM ({n} WHERE n > 0)")), true),
        (sum(&n), sum(&format!("{n} UNION ALL {length}")), true),
        (sum(&format!("{n} UNION ALL {length}")), sum(&format!("{length} UNION ALL {n}")), true),
        (sum(&format!("{n} UNION ALL {length}")), sum(&format!("{n} UNION ALL {n}")), false),
    ];
    for (old, new, keeps) in casts.map(plain).into_iter().chain(aliases) {
        assert_eq!(compare(&of_sql(&old), &of_sql(&new)).is_ok(), keeps, "{old} to {new}");
    }
    let function = json!({"name": "f", "function": {"command": ["f"], "schema": "n INT", "keyBy": ["v"]}});
    for later in [json!({"name": "s", "sql": "SELECT v FROM first GROUP BY v"}), function] {
        let after = |sql: &str| pipeline(SCHEMA, json!([{"name": "first", "sql": sql}, later]));
        assert!(compare(&after(&n), &after(&length)).unwrap_err().message.contains("now computes"));
        assert_eq!(compare(&after(&n), &after(&format!("{n} WHERE n > 0"))), Ok(()));
    }
}

#[test]
fn an_edit_keeps_state_unless_it_changes_what_the_state_means() {
    let old = of_sql("SELECT k, count(*) AS c, sum(n) AS s FROM t GROUP BY k");
    for (sql, keeps) in [
        ("SELECT sum(n) + 1 AS total, x.k, count(1) FROM t x WHERE n > 0 GROUP BY 2", true),
        ("SELECT k, count(*) AS c, max(n) AS s FROM t GROUP BY k", false),
        ("SELECT k, count(*) AS c, sum(n + 1) AS s FROM t GROUP BY k", false),
        ("SELECT k, count(*) AS c, sum(CAST(n AS DOUBLE)) AS s FROM t GROUP BY k", false),
        ("SELECT k, count(*) AS c FROM t GROUP BY k", true),
        ("SELECT k, count(*) AS c, sum(n) AS s FROM t GROUP BY k, tumble(seen, INTERVAL '1 day')", false),
        ("SELECT k FROM t", false),
    ] {
        assert_eq!(compare(&old, &of_sql(sql)).is_ok(), keeps, "{sql}");
    }
    let mut renamed = of_sql("SELECT k FROM u");
    renamed.sources[0].name = "u".into();
    assert!(compare(&of_sql("SELECT k FROM t"), &renamed).unwrap_err().message.contains("the source `t`"));
    assert_eq!(compare(&of_sql("SELECT k FROM t"), &old), Ok(()));
}

#[test]
fn state_that_nothing_frees_is_warned_of_unless_it_expires() {
    let window = "TABLE(TUMBLE(TABLE t, DESCRIPTOR(seen), INTERVAL '1' HOUR))";
    for (sql, grows) in [
        (COUNT, true),
        ("SELECT DISTINCT k FROM t", true),
        ("SELECT a.n FROM t a JOIN t b ON a.k = b.k", true),
        ("SELECT a.n FROM t a JOIN t b ON a.k = b.k AND a.seen >= b.seen", true),
        ("SELECT lag(n) OVER (PARTITION BY k ORDER BY seen) FROM t", true),
        ("SELECT k FROM t INTERSECT SELECT k FROM t", true),
        ("SELECT count(*), approx_distinct(k) FROM t", false),
        ("SELECT k FROM t LIMIT 3", false),
        (
            "SELECT a.n FROM t a LEFT JOIN t b ON a.k = b.k AND a.seen - b.seen BETWEEN INTERVAL '0' DAY AND INTERVAL '1' DAY",
            false,
        ),
        (&format!("SELECT a.n FROM {window} a FULL JOIN {window} b ON a.window_start = b.window_start"), false),
        (&format!("SELECT count(DISTINCT k) FROM {window} GROUP BY window_start, window_end"), false),
        ("SELECT sum(n) OVER (PARTITION BY k ORDER BY seen RANGE INTERVAL '1' HOUR PRECEDING) FROM t", false),
        ("SELECT k, count(*) FROM t GROUP BY k, session(seen, INTERVAL '1 minute')", false),
    ] {
        let mut pipeline = of_sql(sql);
        assert_eq!(Plan::new(&pipeline).expect(sql).warnings.len(), usize::from(grows), "{sql}");
        pipeline.state_ttl = Some(api::Duration::from_secs(60));
        assert_eq!(Plan::new(&pipeline).unwrap().warnings, [""; 0], "{sql}");
    }
    // Every row renews the only key, so nothing expires.
    let pipeline =
        Pipeline { state_ttl: Some(api::Duration::from_secs(60)), ..of_sql("SELECT count(DISTINCT k) FROM t") };
    assert_eq!(Plan::new(&pipeline).unwrap().warnings.len(), 1);
}

#[test]
fn a_hint_gives_each_side_of_a_join_its_own_time_to_live() {
    let sql = "SELECT /*+ BROADCAST(a), STATE_TTL('a' = '1d') */ a.n FROM t a JOIN t b ON a.k = b.k";
    let plan = Plan::new(&pipeline(SCHEMA, json!([{"name": "s", "sql": sql, "stateTtl": "1h"}]))).unwrap();
    let ttls = plan.nodes.iter().find_map(|node| match &node.op {
        crate::Op::Keyed(_, join, _) => Some([0, 1].map(|side| join.ttl(side).unwrap().to_string())),
        _ => None,
    });
    assert_eq!(ttls.unwrap(), ["24h", "1h"]);
}

#[test]
fn a_bound_in_a_later_step_makes_a_rank_a_top_n() {
    let ranked =
        json!({"name": "r", "sql": "SELECT k, n, row_number() OVER (PARTITION BY k ORDER BY n) AS place FROM t"});
    let steps = json!([ranked, {"name": "s", "sql": "SELECT k, n, place FROM r WHERE place <= 3"}]);
    let plan = Plan::new(&pipeline(SCHEMA, steps)).unwrap();
    assert_eq!(Vec::from_iter(plan.states().map(|(_, state)| &state.fingerprint[..5])), ["top 3"]);
}

#[test]
fn an_edit_keeps_the_rows_of_a_join_only_if_they_hold_all_that_it_needs() {
    let join = |select: &str, on: &str| of_sql(&format!("SELECT {select} FROM t a JOIN t b ON a.k = b.k {on}"));
    for (select, on, keeps) in [
        ("a.n + 1 AS m, b.n", "", true),
        ("a.n AS m, b.n", "AND a.n < b.n", true),
        ("a.n AS m, b.n, b.other", "", false),
        ("a.n AS m, b.n", "AND a.other = b.other", false),
    ] {
        assert_eq!(compare(&join("a.n AS m, b.n", ""), &join(select, on)).is_ok(), keeps, "{select} {on}");
    }
}

#[test]
fn new_state_cannot_follow_changes_whose_beginning_it_has_missed() {
    let count = json!({"name": "c", "sql": COUNT});
    let total = pipeline(SCHEMA, json!([count, {"name": "s", "sql": "SELECT sum(n) AS n FROM c"}]));
    assert!(compare(&pipeline(SCHEMA, json!([count])), &total).unwrap_err().message.contains("would miss the rows"));
    assert_eq!(compare(&pipeline(SCHEMA, json!([])), &total), Ok(()));
}

#[test]
fn a_group_by_of_the_start_that_tumble_gives_keeps_the_state_that_it_has_always_had() {
    let sql = "SELECT w, sum(n) FROM (SELECT tumble(seen, INTERVAL '1 day') AS w, k, count(*) AS n FROM t GROUP BY 1, 2) GROUP BY w";
    assert_eq!(
        Plan::new(&of_sql(sql)).unwrap().states().nth(1).unwrap().1.fingerprint,
        "sum(n) BIGINT by (w TIMESTAMP)"
    );
}

#[test]
fn a_sum_of_changes_cannot_lose_an_input_whose_rows_it_holds() {
    let sum = |from: &str| {
        let steps = json!([
            {"name": "c", "sql": COUNT},
            {"name": "d", "sql": "SELECT n FROM c WHERE n > 0"},
            {"name": "s", "sql": format!("SELECT sum(n) AS n FROM ({from})")},
        ]);
        with_envelope(pipeline(SCHEMA, steps))
    };
    let both = sum("SELECT n FROM d UNION ALL SELECT n + 1 FROM d");
    assert!(compare(&both, &sum("SELECT n FROM d")).unwrap_err().message.contains("now computes"));
}
