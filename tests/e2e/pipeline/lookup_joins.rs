//! A stream that is enriched from PostgreSQL or from files.

use serde_json::{Value, json};

use super::{has_read, sorted, spec};
use crate::support::{
    postgres::Postgres,
    run::{Project, condition},
};

const ENRICHED: &str = "SELECT t.id, c.name FROM t LEFT JOIN customers FOR SYSTEM_TIME AS OF PROCTIME() c
    ON c.shop = t.shop AND c.number = t.customer";
const TABLES: &str = "
    CREATE TABLE customers (shop text, number int, name text, PRIMARY KEY (shop, number));
    INSERT INTO customers SELECT 's' || n % 2, n, 'c' || n FROM generate_series(1, 9000) AS n;
    CREATE TABLE t AS SELECT n AS id, 's' || n % 3 AS shop, nullif(9010 - n % 50, 8990) AS customer FROM generate_series(1, 300) AS n";

fn job(mut customers: Value, watch: bool, workers: u32) -> String {
    customers["name"] = json!("customers");
    let sources = json!([{"file": {"watch": watch}}, customers]);
    spec(
        "id INT, shop TEXT, customer BIGINT",
        ENRICHED,
        json!({"parallelism": workers, "pipeline": {"sources": sources}}),
    )
}

fn table(database: &Postgres) -> Value {
    json!({"url": database.url(), "secretName": "db", "table": "customers"})
}

fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

#[test]
fn a_table_that_is_looked_up_scanned_or_followed_and_a_file_all_give_the_answer_of_postgres() {
    let Some(database) = Postgres::start() else { return };
    database.sql(TABLES);
    database.administer("ALTER ROLE app REPLICATION");
    let secret = format!("db={}", database.secret().display());
    let expected = sorted(database.rows(&ENRICHED.replace("FOR SYSTEM_TIME AS OF PROCTIME()", "")));
    let mut changes = table(&database);
    changes["changes"] = json!(true);
    for customers in [
        json!({"lookup": {"cacheKeys": 10}, "postgres": table(&database)}),
        json!({"lookup": {}, "schema": "shop TEXT, number INT, name TEXT", "file": {"path": "customers.jsonl"}}),
        json!({"postgres": table(&database)}),
        json!({"postgres": changes}),
    ] {
        let project = Project::new(&job(customers.clone(), false, 2));
        project.write("customers.jsonl", lines(&database.rows("TABLE customers")));
        for (file, rows) in database.rows("TABLE t").chunks(100).enumerate() {
            project.write(&format!("in/{file}.jsonl"), lines(rows));
        }
        let mut run = project.start(&["--secret", &secret]);
        run.until("all rows", |_| project.published("out").len() >= 300);
        assert_eq!(sorted(project.published("out")), expected, "{customers}");
    }
}

#[test]
fn an_outage_is_waited_out_and_a_restore_keeps_the_columns_that_were_discovered() {
    let Some(database) = Postgres::start() else { return };
    database.sql(TABLES);
    let arguments = ["--secret", &format!("db={}", database.secret().display()), "--wait", "10m"];
    let customers = json!({"lookup": {"cacheTtl": "0s"}, "postgres": table(&database)});
    let project = Project::new(&job(customers.clone(), true, 1));
    let order = |id: u32| project.write(&format!("in/{id}.csv"), format!("id,shop,customer\n{id},s1,1\n"));
    order(1);
    let mut run = project.start(&arguments);
    run.until("the first order", has_read(1));
    database.sql("UPDATE customers SET name = 'new' WHERE number = 1");
    database.stop();
    order(2);
    run.until("the outage", |status| condition(status, "Ready")["reason"] == "SourceUnavailable");
    database.resume();
    run.until("the second order", has_read(2));
    assert_eq!(run.stop()["restarts"], 0);

    database.sql("ALTER TABLE customers ALTER name TYPE int USING 7");
    project.set_spec(&job(customers, true, 2));
    order(3);
    project.start(&arguments).until("the third order", |_| project.published("out").len() == 3);
    let names = [(1, "c1"), (2, "new"), (3, "7")].map(|(id, name)| json!({"id": id, "name": name}));
    assert_eq!(project.published("out"), names);
}
