//! A source or sink that cannot work is refused before anything runs, by its field.

use serde_json::{Value, json};

use super::harness::assert_has;
use crate::support::run::Project;

/// How many of the first [`refusals`] the CRD's own rules catch.
pub const REFUSED_BY_THE_SERVER: usize = 8;

/// Whether it is a source or a sink, what it says, the field that is named, and a part of the message.
pub fn refusals() -> Vec<(&'static str, Value, &'static str, &'static str)> {
    let kafka = |name: &str, value: Value| json!({"kafka": {"brokers": "127.0.0.1:1", "topic": "t", name: value}});
    let several = |name: &str, value: Value| json!({"kafka": {"brokers": "127.0.0.1:1", name: value}});
    let file = |mut options: Value| {
        options["path"] = json!("a");
        json!({"file": options})
    };
    let table =
        |name: &str, value: Value| json!({"postgres": {"url": "postgres://127.0.0.1:1/d", "table": "t", name: value}});
    vec![
        ("sources", json!({}), "", "set exactly one of file, kafka, postgres and datagen"),
        ("sources", json!({"file": {"path": "a", "secretName": "s3"}}), ".file", "go with an s3:// path"),
        (
            "sources",
            json!({"file": {"path": "a", "format": "Json", "delimiter": ";"}}),
            ".file.delimiter",
            "goes with format: Csv",
        ),
        (
            "sources",
            kafka("startFrom", json!("yesterday")),
            ".kafka.startFrom",
            "must be Earliest, Latest, Group or a time",
        ),
        ("sinks", json!({"stdout": {}, "file": {"path": "a"}}), "", "set exactly one of file, postgres"),
        (
            "sinks",
            json!({"stdout": {}, "delivery": "ExactlyOnce"}),
            ".delivery",
            "only file, postgres, kafka and iceberg can be ExactlyOnce",
        ),
        (
            "sinks",
            table("url", json!("postgres://me:hunter2@127.0.0.1/d")),
            ".postgres.url",
            "the password goes in the Secret",
        ),
        ("sinks", table("url", json!("jdbc:postgresql://127.0.0.1/d")), ".postgres.url", "must be postgres://"),
        ("sources", json!({"file": {"path": "ftp://a/b"}}), ".file.path", "s3://bucket/prefix"),
        ("sources", file(json!({"format": "Json", "header": false})), ".file.header", "goes with format: Csv"),
        ("sources", file(json!({"format": "Parquet", "nullValue": "NA"})), ".file.nullValue", "Csv, Json or Raw"),
        ("sources", file(json!({"format": "Protobuf"})), ".file.protobuf", "is needed"),
        ("sources", file(json!({"format": "Protobuf", "protobuf": {"schema": "message {"}})), ".file.protobuf", ""),
        ("sources", file(json!({"format": "Raw"})), ".schema", "one TEXT or BYTEA column, but `id` has another type"),
        (
            "sources",
            json!({"envelope": "Debezium", "primaryKey": "id", "file": {"path": "a", "format": "Csv"}}),
            ".envelope",
            "Json or Avro",
        ),
        ("sinks", file(json!({"delimiter": ";"})), ".file.delimiter", "goes with format: Csv"),
        ("sinks", file(json!({"format": "Raw"})), ".file.format", "one TEXT or BYTEA column, but there are 2"),
        ("sinks", json!({"envelope": "Debezium", "file": {"path": "a", "format": "Csv"}}), ".envelope", "Json or Avro"),
        ("sources", json!({"file": {"path": "a", "delimiter": "||"}}), ".file.delimiter", "one ASCII character"),
        ("sources", kafka("brokers", json!([])), ".kafka.brokers", "a list of names"),
        ("sources", kafka("columns", json!({"timestamp": "id"})), ".kafka.columns.timestamp", "must be TIMESTAMP"),
        (
            "sources",
            kafka("properties", json!({"sasl.password": "hunter2"})),
            ".kafka.properties[sasl.password]",
            "go in the Secret",
        ),
        (
            "sources",
            kafka("properties", json!({"auto.offset.reset": "latest"})),
            ".kafka.properties[auto.offset.reset]",
            "startFrom",
        ),
        (
            "sinks",
            kafka("properties", json!({"ssl.truststore.password": "hunter2"})),
            ".kafka.properties[ssl.truststore.password]",
            "librdkafka's",
        ),
        ("sources", kafka("topicPattern", json!("t.*")), ".kafka", "exactly one of topic, topics and topicPattern"),
        ("sources", kafka("topic", json!("a,b")), ".kafka.topic", "for several, set topics or topicPattern"),
        ("sources", several("topics", json!("a, b, a")), ".kafka.topics[2]", "a is listed twice"),
        ("sources", several("topicPattern", json!("a)|(b")), ".kafka.topicPattern", "must be a regular expression"),
        ("sources", kafka("columns", json!({"topic": "id"})), ".kafka.columns.topic", "must be TEXT"),
        ("sources", kafka("columns", json!({"headers": {"h": "x"}})), ".kafka.columns.headers[h]", "no column `x`"),
        ("sinks", kafka("headers", json!({"h": "x"})), ".kafka.headers[h]", "no column `x`; choose from id, n"),
        ("sinks", kafka("markerTopic", json!("m")), ".kafka.markerTopic", "goes with delivery: ExactlyOnce"),
        (
            "sinks",
            json!({"kafka": {"brokers": "127.0.0.1:1", "topic": "t"}, "delivery": "ExactlyOnce"}),
            ".delivery",
            "needs spec.checkpointing",
        ),
        ("sinks", kafka("oauth", json!({"tokenUrl": "http://127.0.0.1:1"})), ".kafka.secretName", "clientId"),
        (
            "sinks",
            kafka("oauth", json!({"tokenUrl": "http://me:hunter2@127.0.0.1:1"})),
            ".kafka.oauth.tokenUrl",
            "go in the Secret",
        ),
        (
            "sinks",
            kafka("properties", json!({"sasl.oauthbearer.client.secret": "hunter2"})),
            ".kafka.properties[sasl.oauthbearer.client.secret]",
            "set oauth instead",
        ),
        ("sinks", kafka("mskIam", json!({"region": "example.com/"})), ".kafka.mskIam.region", "such as eu-west-1"),
        ("sinks", table("url", json!("postgres://127.0.0.1/d?sslrootcert=a")), ".postgres.url", "unknown option"),
        ("sources", table("watch", json!(true)), ".postgres.cursorColumn", "by which `watch` finds the new rows"),
        ("sources", json!({"lookup": {}, "datagen": {}}), ".lookup", "goes with postgres or file"),
        (
            "sources",
            json!({"lookup": {}, "file": {"path": "a", "watch": true}}),
            ".file.watch",
            "has no use with `lookup`",
        ),
        (
            "sources",
            json!({"lookup": {"cacheKeys": 5}, "file": {"path": "a"}}),
            ".lookup.cacheKeys",
            "goes with postgres",
        ),
        ("sinks", json!({"blackhole": {}, "envelope": "Debezium"}), ".blackhole", "writes nothing"),
        ("sinks", table("key", json!("nope")), ".postgres.key", "no column `nope`; choose from id, n"),
        ("sinks", table("key", json!("n")), ".postgres.key", "groups would overwrite each other"),
        ("sinks", table("secretName", json!("db")), ".postgres.key", "set key: [id]"),
    ]
}

/// A job that would be right but for its one source or sink.
pub fn spec(part: &str, wrong: &Value) -> Value {
    let mut pipeline = json!({
        "sources": [{"file": {"path": "in.csv"}}],
        "steps": [{"name": "counts", "sql": "SELECT id, count(*) AS n FROM a GROUP BY id"}],
        "sinks": [{"stdout": {}}],
    });
    pipeline[part][0] = wrong.clone();
    if part == "sources" && wrong["envelope"].is_string() {
        (pipeline["steps"], pipeline["sinks"][0]["envelope"]) = (json!([]), json!("Debezium"));
    }
    (pipeline["sources"][0]["name"], pipeline["sources"][0]["schema"]) = (json!("a"), json!("id INT"));
    pipeline["sinks"][0]["name"] = json!("b");
    json!({"pipeline": pipeline})
}

#[test]
fn check_names_the_field_and_the_fix_and_never_a_password() {
    for (part, wrong, field, message) in refusals() {
        let output = Project::new(&spec(part, &wrong).to_string()).command(&["check", "job.yaml"]);
        let printed = String::from_utf8_lossy(&output.stderr);
        assert_has(&printed, &format!("spec.pipeline.{part}[0]{field}: "));
        assert_has(&printed, message);
        assert!(output.status.code() == Some(2) && !printed.contains("hunter2"), "{printed}");
    }
}

#[test]
fn a_pattern_that_matches_what_the_job_writes_is_refused_and_so_is_reading_its_markers() {
    let mut job = spec("sources", &json!({"kafka": {"brokers": "127.0.0.1:1", "topicPattern": "orders.*"}}));
    job["pipeline"]["sinks"][0] = json!({"name": "b", "kafka": {"brokers": "127.0.0.1:1", "topic": "orders-paid"}});
    let output = Project::new(&job.to_string()).command(&["check", "job.yaml"]);
    assert_has(String::from_utf8_lossy(&output.stderr), "topicPattern: matches orders-paid, which the job writes");

    job["pipeline"]["sources"][0]["kafka"] = json!({"brokers": "127.0.0.1:1", "topic": "streamjob-markers"});
    (job["pipeline"]["sinks"][0]["delivery"], job["checkpointing"]) = (json!("ExactlyOnce"), json!({}));
    let output = Project::new(&job.to_string()).command(&["check", "job.yaml"]);
    assert_has(String::from_utf8_lossy(&output.stderr), "which is a sink's markerTopic");
}
