//! The Kafka to PostgreSQL example does what it says.

use serde_json::json;

use crate::support::{kafka::Kafka, postgres::Postgres, run::Project, wait};

#[test]
fn kafka_to_postgres_stores_paid_orders_their_revenue_and_the_bad_record() {
    let Some((database, kafka)) = Postgres::start().zip(Kafka::start(2)) else { return };
    let project = Project::example("kafka-to-postgres/job.yaml");
    database.sql(&project.read("tables.sql"));
    kafka.send_all(project.read("orders.jsonl").lines());
    let manifest = project
        .read("job.yaml")
        .replace("kafka:9092", &kafka.brokers)
        .replace("topic: orders", &format!("topic: {}", kafka.topic));
    project.write("job.yaml", manifest.replace("postgres://app@postgres:5432/shop", &database.url()));

    let mut run = project.start(&["--secret", &format!("shop-db={}", database.secret().display())]);
    let all = "SELECT (SELECT count(*) FROM paid_orders), (SELECT sum(orders) FROM revenue), (SELECT count(*) FROM dead_letters)";
    wait::until("the rows", wait::PATIENCE, || (database.sql(all) == "4|4|1").then_some(()));
    run.stop();
    assert_eq!(
        database.rows("SELECT * FROM revenue ORDER BY country"),
        [json!({"country": "DE", "orders": 3, "total": 74.49}), json!({"country": "FR", "orders": 1, "total": 120.0})]
    );
    assert_eq!(database.sql("SELECT error FROM dead_letters"), "column `amount`: \"12,5\" is not a DECIMAL(12, 2)");
}
