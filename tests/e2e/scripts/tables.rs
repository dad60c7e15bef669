//! Scripts that read and write the tables of PostgreSQL and of Iceberg.

use serde_json::json;

use super::project::{import, run, with_script};
use crate::support::{
    iceberg::Table,
    postgres::{PASSWORD, Postgres, USER},
};

fn login() -> String {
    format!("'username' = '{USER}', 'password' = '{}'", PASSWORD.replace('\'', "''"))
}

fn jdbc(database: &Postgres, table: &str) -> String {
    let url = format!("jdbc:postgresql://{}/postgres", database.address());
    format!("WITH ('connector' = 'jdbc', 'url' = '{url}', 'table-name' = '{table}', {})", login())
}

#[test]
fn jdbc_is_scanned_looked_up_and_upserted_with_the_scripts_password() {
    let Some(database) = Postgres::start() else { return };
    database.sql(
        "CREATE TABLE orders (id int PRIMARY KEY, buyer int, amount numeric(8, 2));
         CREATE TABLE users (id int PRIMARY KEY, country text);
         CREATE TABLE revenue (country text PRIMARY KEY, total numeric(10, 2));
         INSERT INTO orders VALUES (1, 1, 2.50), (2, 2, 4), (3, 1, 10), (4, 9, 1);
         INSERT INTO users VALUES (1, 'de'), (2, 'fr');
         INSERT INTO revenue VALUES ('de', 0)",
    );
    run(&with_script(&format!(
        "CREATE TABLE orders (id INT, buyer INT, amount DECIMAL(8, 2), seen AS PROCTIME()) {};
         CREATE TABLE `Users` (id INT, country STRING) {};
         CREATE TABLE users (country STRING, total DECIMAL(10, 2), PRIMARY KEY (country) NOT ENFORCED) {};
         INSERT INTO users SELECT Users.country, SUM(amount)
         FROM orders JOIN Users /*+ OPTIONS('lookup.cache' = 'PARTIAL', 'lookup.partial-cache.max-rows' = '9') */
           FOR SYSTEM_TIME AS OF orders.seen ON buyer = Users.id
         GROUP BY Users.country",
        jdbc(&database, "orders"),
        jdbc(&database, "users"),
        jdbc(&database, "public.revenue"),
    )));
    assert_eq!(database.sql("SELECT * FROM revenue ORDER BY 1"), "de|12.50\nfr|4.00");
}

#[test]
fn an_imported_job_mirrors_the_changes_of_a_table() {
    let Some(database) = Postgres::start() else { return };
    database.administer("ALTER ROLE app REPLICATION");
    database.sql(
        "CREATE TABLE users (id int PRIMARY KEY, name text); CREATE TABLE copy (id int PRIMARY KEY, name text);
         INSERT INTO users VALUES (1, 'Ada'), (2, 'Bo')",
    );
    let project = with_script(&format!(
        "SET 'execution.checkpointing.interval' = '100 ms';
         CREATE TABLE users (id INT, name STRING, origin STRING METADATA FROM 'table_name' VIRTUAL) WITH (
           'connector' = 'postgres-cdc', 'hostname' = '127.0.0.1', 'port' = '{}', {}, 'database-name' = 'postgres',
           'schema-name' = 'public', 'table-name' = 'users', 'slot.name' = 'flink', 'decoding.plugin.name' = 'pgoutput');
         CREATE TABLE copy (id INT PRIMARY KEY NOT ENFORCED, name STRING) {};
         INSERT INTO copy SELECT id, origin || '/' || name FROM users",
        database.address().port(),
        login(),
        jdbc(&database, "copy"),
    ));
    let arguments = import(&project);
    let mut job = project.start(&Vec::from_iter(arguments.iter().map(String::as_str)));
    job.until("the snapshot", |_| database.sql("SELECT * FROM copy ORDER BY 1") == "1|users/Ada\n2|users/Bo");
    database.sql("DELETE FROM users WHERE id = 1; UPDATE users SET name = 'Cy'");
    job.until("the changes", |_| database.sql("SELECT * FROM copy") == "2|users/Cy");
}

#[test]
fn a_table_of_an_iceberg_catalog_is_created_and_upserted() {
    let Some(table) = Table::new() else { return };
    let (space, name) = table.name.split_once('.').unwrap();
    run(&with_script(&format!(
        "CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-type' = 'rest', 'uri' = 'http://{}', 'token' = 'any',
           's3.endpoint' = 'http://127.0.0.1:1', 's3.access-key-id' = 'none', 's3.secret-access-key' = 'none');
         USE CATALOG lake;
         CREATE DATABASE IF NOT EXISTS {space};
         USE {space};
         CREATE TABLE IF NOT EXISTS {name} (id INT, total BIGINT, PRIMARY KEY (id) NOT ENFORCED)
           WITH ('format-version' = '2', 'write.upsert.enabled' = 'true');
         INSERT INTO {name} SELECT k, SUM(n) FROM (VALUES (1, 2), (2, 5), (1, 4)) AS v (k, n) GROUP BY k",
        table.catalog
    )));
    assert_eq!(table.java_rows(), [json!({"id": 1, "total": 6}), json!({"id": 2, "total": 5})]);
}
