//! Scripts that read and write Kafka.

use rdkafka::{
    Message,
    message::{Header, Headers, OwnedHeaders},
    producer::FutureRecord,
};
use serde_json::json;

use super::project::{import, run, with_script};
use crate::support::kafka::{Brokers, Kafka, Listener, PASSWORD, Registry};

const WHOLE: &str = "'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset'";

fn place(kafka: &Kafka) -> String {
    format!("'topic' = '{}', 'properties.bootstrap.servers' = '{}'", kafka.topic, kafka.brokers)
}

fn texts(kafka: &Kafka) -> Vec<String> {
    let text = |bytes: Option<&[u8]>| bytes.map_or("none".into(), |bytes| String::from_utf8_lossy(bytes).into_owned());
    kafka.messages().iter().map(|message| format!("{} {}", text(message.key()), text(message.payload()))).collect()
}

#[test]
fn keys_and_metadata_are_read_and_written_with_a_login_from_the_script() {
    let Some(orders) = Kafka::start(1) else { return };
    let copies = orders.sibling("-copy", 1).created(&[]);
    let headers = OwnedHeaders::new().insert(Header { key: "trace", value: Some("t1") });
    let record = FutureRecord::to(&orders.topic).key(r#"{"id":7}"#).payload(&br#"{"id":"a","n":1.50}"#[..]);
    orders.send_record(record.headers(headers).timestamp(1_772_359_200_123));
    orders.send_all(["not JSON"]);
    let project = with_script(&format!(
        r#"SET 'execution.checkpointing.interval' = '200 ms';
        SET 'table.local-time-zone' = 'Europe/Berlin';
        CREATE TABLE orders (
          k_id INT, id STRING, n DECIMAL(5, 2), sent TIMESTAMP(3) METADATA FROM 'timestamp',
          headers MAP<STRING, BYTES> METADATA, `offset` BIGINT METADATA VIRTUAL
        ) WITH (
          'connector' = 'kafka', 'topic' = '{}', 'properties.bootstrap.servers' = '{}', {WHOLE},
          'properties.security.protocol' = 'SASL_PLAINTEXT', 'properties.sasl.mechanism' = 'SCRAM-SHA-256',
          'properties.sasl.jaas.config' = 'ScramLoginModule required username="app" password="{PASSWORD}";',
          'key.format' = 'json', 'key.fields' = 'k_id', 'key.fields-prefix' = 'k_',
          'value.format' = 'json', 'value.fields-include' = 'EXCEPT_KEY', 'value.json.ignore-parse-errors' = 'true');
        CREATE TABLE copies WITH ('topic' = '{}', 'sink.delivery-guarantee' = 'exactly-once') LIKE orders;
        INSERT INTO copies SELECT k_id + 1, id, n, sent, headers FROM orders;
        SELECT k_id, CAST(sent AS STRING) AS sent, `offset` FROM orders;"#,
        orders.topic,
        Brokers::shared("127.0.0.1").unwrap().address(Listener::Sasl),
        copies.topic,
    ));
    assert_eq!(run(&project), [r#"{"k_id":7,"sent":"2026-03-01 11:00:00.123","offset":0}"#]);
    assert_eq!(texts(&copies), [r#"{"id":8} {"id":"a","n":1.5}"#]);
    let message = copies.messages().remove(0);
    let Header { key, value } = message.headers().unwrap().get(0);
    assert_eq!((key, value, message.timestamp().to_millis()), ("trace", Some(&b"t1"[..]), Some(1_772_359_200_123)));
}

#[test]
fn upsert_kafka_follows_updates_and_tombstones_in_csv() {
    let Some(users) = Kafka::start(1) else { return };
    let adults = users.sibling("-adults", 1).created(&[]);
    for (key, value) in [("1", Some("Ada L.,36")), ("2", Some("Bo,20")), ("1", Some("Ada L.,17")), ("2", None)] {
        users.send_keyed(Some(key.as_bytes()), value.map(str::as_bytes));
    }
    let project = with_script(&format!(
        "CREATE TABLE users (id INT, name STRING, age INT, PRIMARY KEY (id) NOT ENFORCED) WITH (
           'connector' = 'upsert-kafka', {}, 'scan.bounded.mode' = 'latest-offset',
           'key.format' = 'csv', 'value.format' = 'csv', 'value.fields-include' = 'EXCEPT_KEY');
         CREATE TABLE adults WITH (
           'connector' = 'upsert-kafka', {}, 'key.format' = 'json', 'value.format' = 'csv') LIKE users (EXCLUDING OPTIONS);
         INSERT INTO adults SELECT * FROM users WHERE age >= 18;",
        place(&users),
        place(&adults)
    ));
    run(&project);
    let wanted = [r#"{"id":1} 1,"Ada L.",36"#, r#"{"id":2} 2,Bo,20"#, r#"{"id":1} none"#, r#"{"id":2} none"#];
    assert_eq!(texts(&adults), wanted);
}

#[test]
fn a_key_has_options_of_its_own_and_a_comment_is_no_row() {
    let Some(kafka) = Kafka::start(1) else { return };
    for (key, value) in [(r#"{"id":1}"#, "a"), ("not JSON", "b"), (r#"{"id":"x"}"#, "c"), (r#"{"id":4}"#, "# d")] {
        kafka.send_keyed(Some(key.as_bytes()), Some(value.as_bytes()));
    }
    let project = with_script(&format!(
        "CREATE TABLE users (id INT, name STRING) WITH (
           'connector' = 'kafka', {}, {WHOLE}, 'key.fields' = 'id', 'value.fields-include' = 'EXCEPT_KEY',
           'key.format' = 'json', 'key.json.ignore-parse-errors' = 'true',
           'value.format' = 'csv', 'value.csv.allow-comments' = 'true');
         SELECT * FROM users",
        place(&kafka)
    ));
    assert_eq!(run(&project), [r#"{"id":1,"name":"a"}"#, r#"{"id":null,"name":"c"}"#]);
}

#[test]
fn the_metadata_of_debezium_events_is_read_through_connects_wrapper() {
    let Some(kafka) = Kafka::start(1) else { return };
    let event = json!({"op": "c", "after": {"id": 1}, "ts_ms": 2500, "source": {"ts_ms": 1500, "table": "users"}});
    kafka.send_all([json!({"schema": null, "payload": event}).to_string()]);
    let project = with_script(&format!(
        "CREATE TABLE users (
           id INT PRIMARY KEY NOT ENFORCED, origin STRING METADATA FROM 'value.source.table' VIRTUAL,
           changed TIMESTAMP(3) METADATA FROM 'value.source.timestamp' VIRTUAL
         ) WITH ('connector' = 'kafka', {}, {WHOLE}, 'value.format' = 'debezium-json');
         CREATE TABLE screen (id INT, origin STRING, changed TIMESTAMP(3)) WITH ('connector' = 'print');
         INSERT INTO screen SELECT * FROM users",
        place(&kafka)
    ));
    assert_eq!(run(&project), ["+I[1, users, 1970-01-01T00:00:01.500]"]);
}

#[test]
fn avro_has_flinks_schema_with_and_without_a_registry() {
    let Some((framed, registry)) = Kafka::start(1).zip(Registry::start()) else { return };
    let plain = framed.sibling("-plain", 1).created(&[]);
    let tables = format!(
        "CREATE TABLE framed (k_id INT NOT NULL, name STRING, ts TIMESTAMP(3)) WITH (
           'connector' = 'kafka', {}, {WHOLE}, 'key.fields' = 'k_id', 'key.fields-prefix' = 'k_',
           'key.format' = 'avro-confluent', 'key.avro-confluent.url' = '{url}', 'value.fields-include' = 'EXCEPT_KEY',
           'value.format' = 'avro-confluent', 'value.avro-confluent.url' = '{url}');
         CREATE TABLE plain WITH ('connector' = 'kafka', {}, {WHOLE}, 'format' = 'avro') LIKE framed (EXCLUDING OPTIONS);
         CREATE VIEW one AS SELECT * FROM (VALUES (3, 'a', TIMESTAMP '1970-01-01 00:00:00.002'));",
        place(&framed),
        place(&plain),
        url = registry.url
    );
    run(&with_script(&format!("{tables} INSERT INTO framed SELECT * FROM one; INSERT INTO plain SELECT * FROM one")));
    // A NOT NULL column has no union, and in a union null comes first. Numbers are doubled.
    assert_eq!(plain.messages()[0].payload().unwrap(), [6, 2, 2, b'a', 2, 4]);
    let message = framed.messages().remove(0);
    let key = json!({"format": "Avro", "subject": format!("{}-key", framed.topic), "bytes": message.key()});
    assert_eq!(registry.deserialize([key]), [json!({"id": 3})]);
    assert_eq!(&message.payload().unwrap()[5..], [2, 2, b'a', 2, 4]);

    let both = "SELECT k_id, name, CAST(ts AS STRING) AS ts FROM (SELECT * FROM framed UNION ALL SELECT * FROM plain)";
    assert_eq!(
        run(&with_script(&format!("{tables} {both}"))),
        [r#"{"k_id":3,"name":"a","ts":"1970-01-01 00:00:00.002"}"#; 2]
    );
}

#[test]
fn a_group_without_offsets_starts_at_the_end_if_the_legacy_options_say_so() {
    let Some(kafka) = Kafka::start(1) else { return };
    kafka.send_all([r#"{"id":1}"#]);
    let project = with_script(&format!(
        "SET execution.checkpointing.interval=100ms;
         CREATE TABLE t (id INT) WITH (
           'connector.type' = 'kafka', 'connector.version' = 'universal', 'connector.topic' = '{0}',
           'connector.properties.0.key' = 'bootstrap.servers', 'connector.properties.0.value' = '{1}',
           'connector.properties.group.id' = '{0}', 'connector.properties.auto.offset.reset' = 'latest',
           'update-mode' = 'append', 'format.type' = 'json', 'format.derive-schema' = 'true');
         SELECT * FROM t",
        kafka.topic, kafka.brokers
    ));
    import(&project);
    let mut job = project.start(&[]);
    job.until_checkpointed(1);
    kafka.send_all([r#"{"id":2}"#]);
    job.until("the row", |_| !project.read("run.out").is_empty());
    assert_eq!(job.stdout(), "{\"id\":2}\n");
}
