//! `explain`.

use serde_json::{Value, json};

use crate::support::{repository, run::Project};

fn project(steps: Value, more: Value) -> Project {
    let events = json!({"name": "t", "schema": "k TEXT, n INT, ts TIMESTAMP", "eventTime": {"column": "ts"}, "file": {"path": "t.csv"}});
    let mut pipeline = json!({"sources": [events], "steps": steps, "sinks": [{"name": "out", "blackhole": {}}]});
    for (field, value) in more.as_object().unwrap() {
        match field.as_str() {
            "source" => pipeline["sources"].as_array_mut().unwrap().push(value.clone()),
            _ => pipeline[field] = value.clone(),
        }
    }
    Project::new(&json!({"pipeline": pipeline}).to_string())
}

#[track_caller]
fn printed(project: &Project, arguments: &[&str]) -> String {
    let output = project.command(arguments);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn node(project: &Project, name: &str) -> Value {
    let all: Value = printed(project, &["explain", "job.yaml", "-o", "json"]).parse().unwrap();
    all["nodes"].as_array().unwrap().iter().find(|node| node["name"] == name).unwrap().clone()
}

#[test]
fn the_tree_goes_from_each_sink_to_the_sources_and_shows_a_step_once() {
    let steps = json!([
        {"name": "hourly", "sql": "SELECT tumble(ts, INTERVAL '1 hour') AS hour, k, sum(n) AS n FROM t WHERE n > 0 GROUP BY 1, 2"},
        {"name": "totals", "sql": "SELECT k, max(n) AS most FROM (SELECT k, n FROM hourly UNION ALL SELECT k, n FROM t) GROUP BY k"},
        {"name": "spare", "sql": "SELECT k FROM t"},
    ]);
    let postgres = json!({"url": "postgres://app@localhost/db", "table": "totals", "key": ["k"]});
    let sinks = json!([{"name": "totals", "from": "totals", "postgres": postgres}, {"name": "log", "from": "hourly", "stdout": {}}]);
    assert_eq!(
        printed(&project(steps, json!({"sinks": sinks})), &["explain", "job.yaml"]),
        "\
sink totals: postgres totals
│  takes       updates
│  key         k
└─ step totals: union, aggregate
   │  emits       updates
   │  columns     k TEXT, most BIGINT
   │  key         k
   │  state       every key of its GROUP BY; UNBOUNDED: set stateTtl, or group by a window too
   ├─ source t: file t.csv
   │     emits       appends
   │     columns     k TEXT, n INT, ts TIMESTAMP
   │     event time  ts
   └─ step hourly: filter, aggregate in tumbling windows of 1h
      │  emits       appends
      │  columns     hour TIMESTAMP, k TEXT, n BIGINT
      │  key         hour, k
      │  event time  hour
      │  state       the groups of each open window; bounded by the watermark
      └─ source t (see above)

sink log: stdout
│  takes       appends
└─ step hourly (see above)

read by no sink:
step spare: select
│  emits       appends
│  columns     k TEXT
│  state       none
└─ source t (see above)
"
    );
}

#[test]
fn each_state_has_its_bound_and_is_unbounded_just_where_check_warns() {
    let changes = json!({"name": "c", "schema": "k TEXT, n INT", "envelope": "Debezium", "primaryKey": "k", "file": {"path": "c.jsonl"}});
    let (count, join) = ("SELECT k, count(*) AS n FROM t GROUP BY k", "SELECT a.n FROM t a LEFT JOIN t b ON a.k = b.k");
    for (sql, ttl, emits, bound) in [
        (count, None, "updates", "unbounded"),
        (count, Some("1h"), "updates", "stateTtl"),
        ("SELECT count(*) AS n FROM t", None, "updates", "fixed"),
        ("SELECT count(DISTINCT k) AS n FROM t", None, "updates", "unbounded"),
        ("SELECT k, count(*) AS n FROM t GROUP BY k, session(ts, INTERVAL '1 minute')", None, "appends", "watermark"),
        ("SELECT count(DISTINCT k) AS n FROM t", Some("1h"), "updates", "unbounded"),
        ("SELECT count(DISTINCT k) OVER (ORDER BY ts) AS n FROM t", None, "appends", "unbounded"),
        ("SELECT k FROM t QUALIFY rank() OVER (ORDER BY n) <= 3", None, "retracts", "unbounded"),
        (join, None, "retracts", "unbounded"),
        (join, Some("1h"), "retracts", "stateTtl"),
        (&format!("{join} AND a.ts BETWEEN b.ts AND b.ts + INTERVAL '1' HOUR"), None, "appends", "watermark"),
        ("SELECT k FROM t ORDER BY n LIMIT 3", None, "retracts", "fixed"),
        ("SELECT n, count(*) AS keys FROM c GROUP BY n", None, "retracts", "table"),
    ] {
        let project = project(json!([{"name": "s", "sql": sql, "stateTtl": ttl}]), json!({"source": changes}));
        let step = node(&project, "s");
        let bounds: Vec<_> = step["state"].as_array().unwrap().iter().map(|state| &state["bound"]).collect();
        assert!(step["emits"] == emits && !bounds.is_empty() && bounds.iter().all(|it| *it == bound), "{sql}: {step}");
        assert_eq!(step["state"][0]["stateTtl"], json!(ttl.filter(|_| bound == "stateTtl")));
        assert_eq!(printed(&project, &["check", "job.yaml"]).contains("without bound"), bound == "unbounded", "{sql}");
    }
}

#[test]
fn a_rank_that_a_later_step_bounds_has_its_state_there() {
    let steps = json!([
        {"name": "ranked", "sql": "SELECT k, n, row_number() OVER (PARTITION BY k ORDER BY n) AS place FROM t"},
        {"name": "best", "sql": "SELECT k, n FROM ranked WHERE place <= 3"},
    ]);
    let project = project(steps, json!({}));
    let (ranked, best) = (node(&project, "ranked"), node(&project, "best"));
    assert_eq!((&ranked["state"], &best["inputs"]), (&json!([]), &json!(["ranked"])));
    assert!(best["operations"][0] == "top 3" && best["state"][0]["bound"] == "unbounded", "{best}");
}

#[test]
fn a_script_is_explained_in_its_own_terms() {
    let project = Project::new("");
    project.write(
        "job.sql",
        "CREATE TABLE t (k STRING) WITH ('connector' = 'datagen');\nSELECT k, COUNT(*) AS n FROM t GROUP BY k;",
    );
    let tree = printed(&project, &["explain", "job.sql"]);
    assert!(tree.contains("k STRING, n BIGINT") && tree.contains("SET 'table.exec.state.ttl'"), "{tree}");
}

#[test]
fn columns_that_are_left_out_are_discovered_and_nothing_is_written() {
    let source = json!({"name": "p", "file": {"path": "p.parquet"}});
    let with = |sql: &str| {
        let project = project(json!([{"name": "s", "sql": sql}]), json!({"source": source}));
        let column = std::sync::Arc::new(datafusion::arrow::array::Int64Array::from(vec![1]));
        let rows = datafusion::arrow::array::RecordBatch::try_from_iter([("amount", column as _)]).unwrap();
        let mut file = parquet::arrow::ArrowWriter::try_new(Vec::new(), rows.schema(), None).unwrap();
        file.write(&rows).unwrap();
        project.write("p.parquet", file.into_inner().unwrap());
        project
    };
    let project = with("SELECT amount FROM p");
    assert_eq!(node(&project, "s")["columns"], json!([{"name": "amount", "type": "BIGINT"}]));
    assert_eq!(project.dir().read_dir().unwrap().count(), 2);

    let output = with("SELECT amont FROM p").command(&["explain", "job.yaml"]);
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(2) && log.contains("`amount`?\n    SELECT amont FROM p\n           ^"),
        "{log}"
    );
}

#[test]
fn a_job_without_a_pipeline_is_refused() {
    let output = Project::new("").command(&["explain", repository("examples/flink/job.yaml").to_str().unwrap()]);
    assert!(output.status.code() == Some(2) && String::from_utf8_lossy(&output.stderr).contains("spec.pipeline"));
}
