//! The example, while its table changes and its workers are killed.

use std::thread;

use serde_json::json;

use crate::support::{
    bucket::{ACCESS_KEY, SECRET_KEY},
    iceberg::{Table, sorted},
    postgres::Postgres,
    run::Project,
    wait,
};

const KILLS: u64 = 20;

/// Rows are inserted, deleted, updated, and given another key, which moves them to another partition.
const WRITES: &str = "
    INSERT INTO products (id, name, price, tags, details)
    SELECT n, 'p' || n, n / 100.0, ARRAY['a b', NULL], jsonb_build_object('n', n) FROM generate_series(3, 2000) AS n;
    CREATE SEQUENCE ids START 2001;
    CREATE PROCEDURE churn() LANGUAGE plpgsql AS $$
    DECLARE chosen bigint;
    BEGIN
        FOR step IN 0..19 LOOP
            SELECT id INTO chosen FROM products ORDER BY random() LIMIT 1;
            CASE step % 4
                WHEN 0 THEN DELETE FROM products WHERE id = chosen;
                WHEN 1 THEN INSERT INTO products (id, name) VALUES (nextval('ids'), 'né');
                WHEN 2 THEN UPDATE products SET id = nextval('ids') WHERE id = chosen;
                ELSE UPDATE products SET stock = stock + 1, updated_at = now() WHERE id BETWEEN chosen AND chosen + 9;
            END CASE;
            IF step % 3 = 0 THEN COMMIT; END IF;
        END LOOP;
        PERFORM pg_sleep(0.1);
    END $$";

/// The values as the Java reader writes them.
const PRODUCTS: &str = r#"SELECT id, name, price::text, stock, tags, details::text, description,
    to_char(updated_at, 'YYYY-MM-DD"T"HH24:MI:SS.US+00:00') AS updated_at FROM products"#;

#[test]
fn the_iceberg_table_equals_the_postgres_table_after_twenty_kills() {
    let Some((table, database)) = Table::new().zip(Postgres::start()) else { return };
    let project = Project::example("iceberg/job.yaml");
    database.administer("ALTER ROLE app REPLICATION");
    database.sql(&(project.read("source.sql") + WRITES));
    let manifest = project
        .read("job.yaml")
        .replace("postgres://app@postgres:5432/shop", &database.url())
        .replace("http://catalog:8181", &format!("http://{}\n          endpoint: http://127.0.0.1:1", table.catalog))
        .replace("shop.products", &table.name)
        .replace("interval: 2s", "interval: 100ms")
        .replace("commitInterval: 1m", "commitInterval: 1s");
    project.write("job.yaml", manifest + "  restartStrategy: {type: FixedDelay, delay: 10ms, attempts: 100}\n");
    for (key, value) in [("token", "any"), ("AWS_ACCESS_KEY_ID", ACCESS_KEY), ("AWS_SECRET_ACCESS_KEY", SECRET_KEY)] {
        project.write(&format!("lake/{key}"), value);
    }
    let secret = format!("shop-db={}", database.secret().display());
    let mut run = project.start(&["--secret", &secret, "--secret", "lake=lake"]);
    thread::scope(|scope| {
        let killer = scope.spawn(|| {
            for attempt in 1..=KILLS {
                // The kills come in turn as soon as the attempt runs, after a checkpoint, and after a commit.
                run.until("the attempt", |status| status["attempt"] == attempt && status["phase"] == "Running");
                let commits = table.snapshots().len();
                match attempt % 3 {
                    1 => {}
                    2 => _ = run.until_checkpointed(attempt),
                    _ => _ = run.until("a commit", |_| table.snapshots().len() > commits),
                }
                run.kill_worker(attempt as u32 / 3 % 2);
            }
            run.until_checkpointed(KILLS + 1);
        });
        while !killer.is_finished() {
            database.sql("CALL churn()");
        }
    });

    let expected = sorted(json!(database.rows(PRODUCTS)));
    wait::at_most(wait::PATIENCE, || (table.java_rows() == expected).then_some(()));
    assert_eq!(run.stop()["restarts"], KILLS);
    let rows = table.java_rows();
    assert_eq!(rows.iter().zip(&expected).find(|(row, expected)| row != expected), None);
    assert_eq!(rows.len(), expected.len());
    table.check_files();
}
