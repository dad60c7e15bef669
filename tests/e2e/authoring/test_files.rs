//! `streamjob test`.

use super::query::printed;
use crate::support::{
    repository,
    run::{Project, streamjob},
};

/// Nothing listens at these addresses.
const SHOP: &str = "
pipeline:
  sources:
    - name: orders
      schema: id BIGINT NOT NULL, customer INT, zip TEXT, amount DECIMAL(30, 2), weight DOUBLE, tags ARRAY<TEXT>,
        items ARRAY<ROW<sku TEXT>>
      kafka: {brokers: '127.0.0.1:1', topic: orders}
    - name: customers
      postgres: {url: 'postgres://app@127.0.0.1:1/shop', secretName: db, table: customers, changes: true}
  steps:
    - {name: by_zip, sql: 'SELECT zip, count(*) AS n, sum(amount) AS total, sum(weight) AS weight FROM orders GROUP BY zip'}
    - {name: named, sql: 'SELECT o.id, c.name FROM orders o JOIN customers c ON c.id = o.customer'}
  sinks:
    - {name: latest, from: orders, postgres: {url: 'postgres://app@127.0.0.1:1/shop', table: latest, key: id}}
    - {name: feed, from: named, envelope: Debezium, kafka: {brokers: '127.0.0.1:1', topic: feed}}";

#[track_caller]
fn test(tests: &str, code: i32) -> String {
    let project = Project::new(SHOP);
    project.write("job.test.yaml", tests);
    let (out, err) = printed(project.command(&["test"]), code);
    out + &err
}

#[test]
fn the_examples_pass_their_tests() {
    let (out, _) = printed(streamjob().arg("test").arg(repository("examples")).output().unwrap(), 0);
    assert!(out.contains("a view that comes too late is a dead letter") && out.ends_with(" 0 failed\n"), "{out}");
}

#[test]
fn check_passes_over_the_tests_that_a_wildcard_brings_along() {
    let (out, err) = printed(Project::example("windows/job.yaml").command(&["check", "job.test.yaml", "job.yaml"]), 0);
    assert!(out.contains("is valid") && err.contains("job.test.yaml is left to `streamjob test`"), "{out}{err}");
}

#[test]
fn a_job_on_kafka_and_postgresql_is_tested_without_them() {
    let tests = "\u{feff}sources:
  customers: {schema: 'id INT, name TEXT', primaryKey: id}
tests:
  - name: values keep what was typed
    given:
      orders:
        - {id: 1, zip: 01234, amount: 1234567890123456789012.10, weight: 0.1}
        - {id: 2, zip: 01234, amount: 1, weight: 0.2}
        - {id: 3, zip: NO, tags: [1.10, yes]}
        - {id: 4, zip: 1234}
    expect:
      by_zip:
        - {zip: 'NO', n: 1}
        - {zip: '1234', n: 1}
        - {zip: '01234', n: 2, total: '1234567890123456789013.1', weight: 0.3}
      orders: [{tags: ['1.10', 'yes']}, {}, {}, {}]
  - name: a table keeps the last row of its key
    given: {orders: [{id: 1, zip: a}, {id: 1, zip: b}]}
    expect: {latest: [{id: 1, zip: b}], named: []}
  - name: updates and deletes reach a join
    given:
      orders: [{id: 1, customer: 7}, {id: 2, customer: 8}]
      customers: [{id: 7, name: old}, {id: 8, name: gone}, {id: 7, name: new}, {id: 8, $delete: true}]
    expect: {named: &rows [{id: 1, name: new}], feed: *rows}
";
    let report = test(&tests.replace('\n', "\r\n"), 0);
    assert!(report.ends_with("3 passed, 0 failed\n"), "{report}");
}

#[test]
fn a_difference_names_the_rows_and_the_columns() {
    let tests = "tests:
  - name: wrong
    given: {orders: [{id: 1, zip: a, amount: 5}, {id: 2, zip: b, amount: 6}, {id: 3, zip: c, amount: 7}]}
    expect:
      by_zip: [{zip: a, n: 1, total: 5}, {zip: b, n: 1, total: 6.01}, {zip: d, n: 2, total: 0}]
  - name: doubled
    given: {orders: [{id: 1}, {id: 1}]}
    expect: {orders: [{id: 1}]}
  - name: bad
    given: {orders: [{id: 1}, {id: two}]}
    expect: {orders: []}
  - {name: right, expect: {orders: []}}";
    let expected = r#"FAILED  job.test.yaml: wrong
  by_zip: expected 3 rows, got 3
    expected    {zip: "b", n: 1, total: 6.01}
    but got     {zip: "b", n: 1, total: 6.00}  # total
    missing     {zip: "d", n: 2, total: 0.00}
    unexpected  {zip: "c", n: 1, total: 7.00}
FAILED  job.test.yaml: doubled
  orders: expected 1 row, got 2
    unexpected  {id: 1}
FAILED  job.test.yaml: bad
  given.orders line 2: column `id`: "two" is not a BIGINT"#;
    let report = test(tests, 1);
    assert!(report.starts_with(expected) && report.ends_with("right\n1 passed, 3 failed\n"), "{report}");
}

#[test]
fn a_mistake_in_a_test_is_refused_and_does_not_pass() {
    for (tests, part) in [
        ("given: {order: []}, expect: {orders: []}", "given: no source is named `order`"),
        (
            "given: {orders: [{id: 1, zpi: a}]}, expect: {by_zip: []}",
            "given.orders row 1: no column that is read is named `zpi`",
        ),
        ("given: {orders: [{id: 1, $delete: true}]}, expect: {orders: []}", "goes with a source of changes"),
        ("expect: {by_zap: []}", "no sink, step or source is named `by_zap`"),
        ("expect: {by_zip: [{totl: 1}]}", "expect.by_zip row 1: no column is named `totl`"),
        ("expect: {by_zip: [{n: 1.5}]}", "column `n`"),
        ("expect: {orders: [{items: [{sk: a}]}]}", "`items`: no field is named `sk`; did you mean `sku`?"),
        ("expect: {orders: [{amount: 4.504}]}", "4.504 would be rounded"),
        ("expect: {orders: [{id: 1, ID: 2}]}", "is named twice"),
        ("expect: {named: []}", "source `customers` leaves its columns or its key to be found"),
        ("expect: {}", "expects nothing"),
        ("expected: {}", "unknown field `expected`"),
    ] {
        let report = test(&format!("tests: [{{name: t, {tests}}}]"), 2);
        assert!(report.contains(part) && report.contains("0 passed"), "{report}");
    }
    let project = Project::new(SHOP);
    for (arguments, part) in [(&["test"][..], "holds no tests"), (&["test", "job.yaml"], "write them in job.test.yaml")]
    {
        assert!(printed(project.command(arguments), 2).1.contains(part));
    }
}

#[test]
fn functions_lookups_and_scripts_are_tested_too() {
    for (example, manifest, tests) in [
        (
            "function/job.yaml",
            "job.yaml",
            "given: {payments: [{account: a, cents: 500}, {account: a, cents: -200}]}, \
             expect: {balances: [{balance: 500}, {balance: 300}]}",
        ),
        (
            "enrichment/job.yaml",
            "job.yaml",
            "given: {orders: [{sku: x, quantity: 3}], products: [{sku: x, price: 1.5}]}, expect: {report: [{total: 4.5}]}",
        ),
        (
            "flink-sql/job.sql",
            "job.sql",
            "given: {orders: [{country: de, amount: 2, placed: 2026-03-01 09:05:00}]}, \
             expect: {revenue: [{hour: 2026-03-01 09:00:00, total: 2}]}",
        ),
    ] {
        let project = Project::example(example);
        project.write("job.test.yaml", format!("tests: [{{name: t, {tests}}}]"));
        assert!(printed(project.command(&["test", manifest]), 0).0.ends_with("1 passed, 0 failed\n"));
    }
}
