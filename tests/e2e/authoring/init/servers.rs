//! Buckets, topics and tables.

use serde_json::json;

use super::{Job, project, refusal};
use crate::support::{
    kafka::{Kafka, Registry},
    minio::Minio,
    postgres::Postgres,
};

#[test]
fn a_bucket_prefix_is_sampled_with_its_secret() {
    let Some(minio) = Minio::start() else { return };
    minio.put("orders/day=2026-03-01/a.jsonl", "{\"id\": 1, \"ts\": 1772359200}\n");
    let (project, secret) = (project(), format!("s3={}", minio.secret().display()));
    let access = ["--endpoint", &minio.endpoint(), "--region", "us-east-1", "--secret", &secret];
    let job = Job::init(&project, &[&[&*minio.url("orders/")], &access[..]].concat());
    let row = json!({"id": 1, "ts": 1_772_359_200, "day": "2026-03-01", "event_time": "2026-03-01T10:00:00Z"});
    assert_eq!(job.run(&["--secret", &secret]), [row]);
    let error = refusal(&project, &[&[&*minio.url("other/"), "--wait", "100ms"], &access[..]].concat());
    assert!(error.contains("there is no file or folder s3://"), "{error}");
}

fn address(kafka: &Kafka) -> String {
    format!("kafka://{}/{}", kafka.brokers, kafka.topic)
}

#[test]
fn a_topic_is_sampled_partition_by_partition_and_no_offset_is_committed() {
    let Some(kafka) = Kafka::start(2) else { return };
    let project = project();
    assert!(refusal(&project, &[&address(&kafka)]).contains("no message to take the columns from"));

    // The two partitions are an hour apart, and the first is three seconds out of order.
    let times = ["10:00:05", "11:00:00", "10:00:02", "11:00:01"];
    kafka.send_all(times.map(|time| json!({"at": format!("2026-03-01T{time}Z"), "tags": ["a"]}).to_string()));
    kafka.send(0, "gone", None, 1);
    let job = Job::init(&project, &[&address(&kafka)]);
    assert_eq!(job.schema(), "at TIMESTAMP, tags ARRAY<TEXT>");
    assert_eq!(job.source["eventTime"], json!({"column": "at", "lateness": "5s", "idleAfter": "1m"}));
    let group = format!("streamjob.default.preview.{}", job.source["name"].as_str().unwrap());
    assert_eq!(kafka.committed(&group), [None, None]);
    assert_eq!(job.stream(4).len(), 4);
}

#[test]
fn a_topic_of_other_values_is_csv_or_raw() {
    let Some(kafka) = Kafka::start(1) else { return };
    let (project, raw) = (project(), kafka.sibling("raw", 1).created(&[]));
    kafka.send_all(["1|a", "2|b"]);
    assert_eq!(Job::init(&project, &[&address(&kafka)]).stream(2)[1], json!({"column_1": 2, "column_2": "b"}));
    raw.send_all([[0xff, 1]]);
    assert_eq!(Job::init(&project, &[&address(&raw)]).stream(1), [json!({"value": "/wE="})]);
}

#[test]
fn a_registry_gives_a_topic_its_format_and_columns() {
    let (Some(kafka), Some(registry)) = (Kafka::start(1), Registry::start()) else { return };
    let (project, refunds) = (project(), kafka.sibling("refunds", 1).created(&[]));
    let schema = json!({"type": "record", "name": "Click", "fields": [{"name": "ms", "type": "long"}]});
    let subject = |kafka: &Kafka| format!("{}-value", kafka.topic);
    let messages = registry.serialize([
        json!({"format": "Avro", "subject": subject(&kafka), "schema": schema, "value": {"ms": 1_772_359_200_500_i64}}),
        json!({"format": "Protobuf", "subject": subject(&refunds), "schema": "Refund", "value": {"id": 7}}),
    ]);
    kafka.send_all(&messages[..1]);
    refunds.send_all(&messages[1..]);

    assert!(refusal(&project, &[&address(&kafka)]).contains("Pass --registry URL"));
    let job = Job::init(&project, &[&address(&kafka), "--registry", &registry.url]);
    assert_eq!(job.stream(1)[0]["event_time"], "2026-03-01T10:00:00.500Z");
    let job = Job::init(&project, &[&address(&refunds), "--registry", &registry.url, "--message", "shop.Refund"]);
    assert_eq!((&job.source["kafka"]["format"], &job.stream(1)[0]["id"]), (&json!("Protobuf"), &json!(7)));
}

#[test]
fn a_table_gives_its_columns_and_gets_no_slot() {
    let Some(postgres) = Postgres::start() else { return };
    postgres.sql(
        r#"CREATE TABLE orders (id int PRIMARY KEY, "Total Due" numeric(8, 2), shipped timestamptz, placed_at timestamptz);
           CREATE TABLE fresh (id int, created_at timestamptz);
           INSERT INTO orders VALUES (1, 2.5, NULL, '2026-03-02 00:00Z'), (2, 4, now(), '2026-03-01 00:00Z')"#,
    );
    let (project, secret) = (project(), format!("db={}", postgres.secret().display()));
    let job = Job::init(&project, &[&postgres.url(), "--table", "public.orders", "--secret", &secret]);
    assert_eq!(job.schema(), r#"id INT, "Total Due" DECIMAL(8, 2), shipped TIMESTAMP, placed_at TIMESTAMP"#);
    assert_eq!(job.source["eventTime"], json!({"column": "placed_at", "lateness": "0s"}));
    assert_eq!(postgres.rows("SELECT slot_name FROM pg_replication_slots").len(), 0);
    assert_eq!(Vec::from_iter(job.run(&["--secret", &secret]).iter().map(|row| row["id"].clone())), [2, 1]);

    let job = Job::init(&project, &[&format!("{}/fresh", postgres.url()), "--secret", &secret]);
    assert!(job.notes.contains("No record came") && job.source["name"] == "fresh", "{}", job.notes);
    let error = refusal(&project, &[&postgres.url(), "--table", "nothing", "--secret", &secret, "--wait", "100ms"]);
    assert!(error.contains("nothing"), "{error}");
}

#[test]
fn a_password_in_a_url_is_refused_and_never_shown() {
    let project = project();
    for arguments in [
        &["postgres://app:hunter2@127.0.0.1:1/shop/orders"][..],
        // With a slash in the password, a parser takes the user for the host.
        &["postgres://127.0.0.1:1/hunter2@127.0.0.1:1/shop", "--table", "orders"],
        &["postgres://app@127.0.0.1:1/shop/orders?password=hunter2"],
        &["kafka://127.0.0.1:1/orders", "--registry", "http://app:hunter2@127.0.0.1:1"],
        &["kafka://127.0.0.1:1/orders", "--property", "sasl.password=hunter2"],
        &["s3://bucket/a", "--endpoint", "http://key:hunter2@127.0.0.1:1"],
    ] {
        let error = refusal(&project, &[arguments, &["--wait", "100ms"]].concat());
        assert!(!error.contains("hunter2") && error.to_lowercase().contains("secret"), "{arguments:?}: {error}");
    }
}
