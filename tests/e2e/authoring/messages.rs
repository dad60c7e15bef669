//! What is said of typical mistakes in SQL. The cases are in `tests/mistakes/sql.yaml`.

use std::fs;

use serde::Deserialize;
use serde_json::json;
use streamjob_api::Position;

use crate::support::repository;

const SCHEMA: &str = "id BIGINT, name STRING, amount DECIMAL(9, 2), ts TIMESTAMP, device ROW<os STRING, v INT>, \
    tags ARRAY<STRING>, items ARRAY<ROW<price INT>>";
/// What DataFusion, Arrow and the parser print of their own data, with a | between the items.
const DUMPS: &str = "Utf8|Int64|Int32|Float64|Decimal128|Date32|Timestamp(|Struct|List(| { |Some(|None|Ident|Span|\
    [\"|error: |Error(|DataFusion|Candidate|Line: |_flink|_trace|__sql_|LITERAL";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    sql: String,
    says: String,
    flink: Option<String>,
    only: Option<String>,
}

fn fault(case: &Case, dialect: &str) -> Option<String> {
    let sql = case.sql.replace('¦', "");
    let pipeline = json!({
        "dialect": dialect,
        "sources": [{"name": "orders", "schema": SCHEMA, "eventTime": {"column": "ts"}, "file": {"path": "o.json"}}],
        "steps": [{"name": "s", "sql": sql}],
        "sinks": [{"name": "out", "blackhole": {}}],
    });
    let Err(invalid) = streamjob_engine::check(&serde_json::from_value(pipeline).unwrap()) else {
        return Some(format!("{dialect} takes {sql}"));
    };
    let marked = case.sql.split_once('¦').map(|(before, _)| Position {
        line: before.split('\n').count(),
        column: before.rsplit('\n').next().unwrap().chars().count() + 1,
    });
    let (position, problem) = Position::split(&invalid.problem);
    let says = case.flink.as_ref().filter(|_| dialect == "Flink").unwrap_or(&case.says);
    let has_dump = DUMPS.split('|').any(|dump| problem.contains(dump) && !sql.contains(dump));
    (position != marked || !problem.contains(says) || has_dump).then(|| format!("{dialect}: {}: {invalid}", case.sql))
}

#[test]
fn each_mistake_is_pointed_at_and_explained_in_the_words_of_sql() {
    let text = fs::read_to_string(repository("tests/mistakes/sql.yaml")).unwrap();
    let cases: Vec<Case> = serde_saphyr::from_str(&text).unwrap();
    let mut faults = Vec::new();
    for dialect in ["DataFusion", "Flink"] {
        let cases = cases.iter().filter(|case| case.only.as_ref().is_none_or(|only| only == dialect));
        faults.extend(cases.filter_map(|case| fault(case, dialect)));
    }
    assert!(!cases.is_empty() && faults.is_empty(), "{}", faults.join("\n"));
}
