//! Tables and files that are asked for rows by key.

use serde_json::{Value, json};
use streamjob::pipeline::connector::{format::json_lines, probe_source};
use streamjob_connectors::{Connectors, LookupOptions, LookupTable, Registry};

use super::harness::{Harness, assert_has, batch, finish, ids_of, schema};
use crate::support::{postgres::Postgres, wait};

struct Table {
    table: Box<dyn LookupTable>,
    key: String,
    errors: Vec<String>,
}

impl Table {
    /// `source` lacks its name. The table has the column `id`, and then those of the `key`.
    fn open(harness: &Harness, mut source: Value, key: &str) -> Self {
        source["name"] = json!("table");
        let schema = schema(&format!("id INT, {key}"));
        let columns = schema.fields().len();
        let options = LookupOptions {
            schema,
            needed: Vec::from_iter((0..columns).map(|it| it == 0)),
            key: (1..columns).collect(),
        };
        let table = finish(Registry.open_lookup(&serde_json::from_value(source).unwrap(), options, &harness.context()));
        Self { table: table.unwrap(), key: key.into(), errors: Vec::new() }
    }

    fn ids(&mut self, keys: impl IntoIterator<Item = Value>) -> Vec<u64> {
        let keys = batch(&self.key, keys);
        let found = finish(self.table.get(keys.project(&Vec::from_iter(0..keys.num_columns() - 2)).unwrap())).unwrap();
        self.errors.extend(found.bad.iter().map(|record| format!("{}: {}", record.position, record.error)));
        let mut lines = Vec::new();
        json_lines(&found.rows, &mut lines).unwrap();
        let mut ids =
            ids_of(&Vec::from_iter(serde_json::Deserializer::from_slice(&lines).into_iter().map(Result::unwrap)));
        ids.sort();
        ids
    }

    /// For a key of the one column `k`.
    fn of(&mut self, keys: Value) -> Vec<u64> {
        self.ids(keys.as_array().unwrap().iter().map(|key| json!({"k": key})))
    }
}

fn of_postgres(database: &Postgres, lookup: Value) -> Value {
    json!({"lookup": lookup, "postgres": {"url": database.url(), "secretName": "keys", "table": "t"}})
}

#[test]
fn a_key_of_any_type_finds_its_rows_and_one_that_the_column_cannot_hold_finds_none() {
    let Some(database) = Postgres::start() else { return };
    database.sql("CREATE TYPE mood AS ENUM ('good', 'bad')");
    let harness = Harness::with_secret(database.secret());
    let uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
    // The column's type and value, the declared type, the key that is equal, and keys that are not.
    for (sql_type, value, declared, key, others) in [
        ("smallint", "7", "BIGINT", json!(7), json!([8, 1_i64 << 40])),
        ("int", "50", "DECIMAL", json!(50), json!([5, 50.5])),
        ("int", "7", "TEXT", json!("7"), json!(["07", "seven"])),
        ("varchar(8)", r#"a"\{,} "#, "TEXT", json!("a\"\\{,} "), json!(["NULL", "", "a\0b", "much too long for it"])),
        ("char(5)", "ab", "TEXT", json!("ab"), json!(["ab ", "a"])),
        ("uuid", uuid, "TEXT", json!(uuid), json!(["nope", uuid.to_uppercase(), ""])),
        ("mood", "bad", "TEXT", json!("bad"), json!(["good", "ugly"])),
        ("numeric", "1.5", "DECIMAL", json!(1.50), json!([1.51])),
        ("real", "0.1", "DOUBLE", json!(0.1), json!([0.2, 1e300])),
        ("float8", "0", "DOUBLE", json!(-0.0), json!([1])),
        ("bool", "true", "BOOLEAN", json!(true), json!([false])),
        ("date", "2024-02-29", "DATE", json!("2024-02-29"), json!(["2024-03-01", "0000-01-01"])),
        (
            "timestamptz",
            "2024-03-01 11:00:00.5+01",
            "TIMESTAMP",
            json!("2024-03-01T10:00:00.5Z"),
            json!(["2024-03-01T10:00:00Z"]),
        ),
        ("bytea", "\\x00ff", "BYTEA", json!("AP8="), json!(["AA=="])),
    ] {
        database.sql(&format!(
            "DROP TABLE IF EXISTS t; CREATE TABLE t (id int, k {sql_type}); INSERT INTO t VALUES (1, '{value}'), (2, '{value}'), (3, NULL)"
        ));
        let mut table =
            Table::open(&harness, of_postgres(&database, json!({"cacheTtl": "0s"})), &format!("k {declared}"));
        assert_eq!(table.of(others.clone()), [0; 0], "{sql_type}");
        assert_eq!(table.of(others.as_array().unwrap().iter().cloned().chain([key]).collect()), [1, 2], "{sql_type}");
    }
}

#[test]
fn a_batch_of_keys_is_one_query_and_the_cache_answers_during_an_outage() {
    let Some(database) = Postgres::start() else { return };
    database.sql(
        "CREATE TABLE stored AS SELECT n AS id, n / 100 AS a, (n % 100)::text AS b FROM generate_series(0, 9999) AS n;
         CREATE SEQUENCE queries;
         CREATE VIEW t AS SELECT * FROM stored WHERE (SELECT nextval('queries')) > 0",
    );
    let harness = Harness::with_secret(database.secret());
    let mut table = Table::open(&harness, of_postgres(&database, json!({"cacheTtl": "1h"})), "b TEXT, a INT");
    let keys = |ids: Vec<u64>| ids.into_iter().map(|id| json!({"a": id / 100, "b": (id % 100).to_string()}));
    let thirds = || (0..12_000).step_by(3);
    assert_eq!(table.ids(keys(thirds().collect())), Vec::from_iter(thirds().filter(|id| *id < 10_000)));
    assert_eq!(database.sql("SELECT last_value FROM queries"), "1");

    database.stop();
    assert_eq!(table.ids(keys(vec![3, 11_997])), [3]);
    assert_eq!(harness.through_outage(|| table.ids(keys(vec![3, 4])), "source table", || database.resume()), [3, 4]);
}

#[test]
fn a_missing_table_is_waited_for_and_a_row_that_does_not_fit_is_a_bad_record() {
    let Some(database) = Postgres::start() else { return };
    let harness = Harness::with_secret(database.secret());
    let mut table = Table::open(&harness, of_postgres(&database, json!({})), "k INT");
    let create = || drop(database.sql("CREATE TABLE t (id text, k int); INSERT INTO t VALUES ('1', 1), ('two', 2)"));
    assert_eq!(harness.through_outage(|| table.of(json!([1, 2])), "there is no table t", create), [1]);
    assert_has(table.errors.concat(), "t key 2: column `id`: \"two\" is not an INT");
}

#[test]
fn a_probe_waits_for_the_declared_columns() {
    let Some(database) = Postgres::start() else { return };
    database.sql("CREATE TABLE t (id int)");
    let (harness, mut source) = (Harness::with_secret(database.secret()), of_postgres(&database, json!({})));
    source["name"] = json!("table");
    let (source, schema) = (serde_json::from_value(source).unwrap(), schema("id INT, k INT"));
    let probe = || finish(probe_source(&source, &schema, &harness.context()));
    assert_eq!(
        harness.through_outage(probe, "no column `k`", || drop(database.sql("ALTER TABLE t ADD k int"))),
        Ok(())
    );
}

#[test]
fn every_worker_has_all_files_and_reads_them_again_only_with_a_ttl() {
    let harness = Harness { worker: 2, parallelism: 3, ..Harness::new() };
    (1..=6).for_each(|id| harness.project.write(&format!("in/{id}.csv"), format!("id,k\n{id},k{}\n", id % 2)));
    harness.project.write("in/more.jsonl", "{\"id\": 7}\n{\"id\": \"eight\", \"k\": \"k0\"}\n");
    let [mut once, mut again] = [json!({}), json!({"cacheTtl": "50ms"})]
        .map(|lookup| Table::open(&harness, json!({"lookup": lookup, "file": {"path": "in"}}), "k TEXT"));
    assert_eq!([once.of(json!(["k0", "", "x"])), again.of(json!(["k1"]))], [[2, 4, 6], [1, 3, 5]]);

    harness.project.write("in/1.csv", "id,k\n9,k0\n");
    wait::until("the new row", wait::PATIENCE, || (again.of(json!(["k0"])) == [2, 4, 6, 9]).then_some(()));
    assert_eq!(once.of(json!(["k0"])), [2, 4, 6]);
    assert_eq!(again.errors, ["more.jsonl line 2: column `id`: \"eight\" is not an INT"]);
}

#[test]
fn files_beyond_the_limit_are_refused_with_the_way_out() {
    let harness = Harness::new();
    harness.project.write("in/0.txt", format!("{}\n", "x".repeat(1 << 20)).repeat(8));
    for copy in 1..=32 {
        std::fs::hard_link(harness.project.path("in/0.txt"), harness.project.path(&format!("in/{copy}.txt"))).unwrap();
    }
    let source =
        serde_json::from_value(json!({"name": "big", "lookup": {}, "file": {"path": "in", "format": "Raw"}})).unwrap();
    let options = LookupOptions { schema: schema("k TEXT"), needed: vec![true], key: vec![0] };
    let mut table = finish(Registry.open_lookup(&source, options, &harness.context())).unwrap();
    let failure = finish(table.get(batch("k TEXT", [json!({"k": "x"})]).project(&[0]).unwrap())).err().unwrap();
    assert_has(failure.message, "source `big`: the rows of a lookup file take more than the limit of 256 MiB");
}
