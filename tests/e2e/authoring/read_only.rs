//! `sql` and `preview` leave Kafka and PostgreSQL as they were.

use serde_json::json;

use super::query::{printed, rows};
use crate::support::{kafka::Kafka, postgres::Postgres, run::Project};

#[test]
fn a_topic_is_read_with_no_commit_to_its_group_and_no_message_to_the_sink() {
    let Some(kafka) = Kafka::start(2) else { return };
    let out = kafka.sibling("out", 1).created(&[]);
    kafka.send_all((0..50).map(|id| json!({"id": id}).to_string()));
    let source = json!({"brokers": kafka.brokers, "topic": kafka.topic, "groupId": kafka.topic});
    let mut spec = json!({"checkpointing": {"interval": "100ms"}, "pipeline": {
        "sources": [{"name": "t", "schema": "id INT", "kafka": source}],
        "sinks": [{"name": "out", "kafka": {"brokers": kafka.brokers, "topic": out.topic}}],
    }});
    let project = Project::new(&spec.to_string());

    // The topic has no end, so each of these ends by its own limit.
    assert_eq!(rows(&project, &["preview", "job.yaml", "-n", "3", "--for", "5m"]).len(), 3);
    assert_eq!(rows(&project, &["sql", "-f", "job.yaml", "SELECT id FROM t LIMIT 50"]).len(), 50);
    let (_, err) = printed(project.command(&["sql", "-f", "job.yaml", "--for", "1s", "SELECT count(*) FROM t"]), 0);
    assert!(err.contains("stopped after 1s, before the input ended"), "{err}");

    spec["pipeline"]["sources"][0]["kafka"]["stopAt"] = json!("Latest");
    project.set_spec(&spec.to_string());
    assert_eq!(rows(&project, &["sql", "-f", "job.yaml", "SELECT sum(id) AS s FROM t"]), [json!({"s": 1225})]);
    assert_eq!((kafka.committed(&kafka.topic), out.messages().len()), (vec![None, None], 0));
    assert!(!project.path(".streamjob").exists());
}

#[test]
fn a_tables_changes_are_previewed_with_no_slot_no_publication_and_no_row_in_the_sink() {
    let Some(database) = Postgres::start() else { return };
    database.administer("ALTER ROLE app REPLICATION");
    database.sql(
        "CREATE TABLE t (id INT PRIMARY KEY, kind TEXT); CREATE TABLE copy (LIKE t INCLUDING ALL);
         INSERT INTO t SELECT n, 'k' || n % 3 FROM generate_series(1, 100) n",
    );
    let table = |name: &str| json!({"url": database.url(), "secretName": "db", "table": name});
    let mut source = json!({"name": "t", "postgres": table("t")});
    source["postgres"]["changes"] = json!(true);
    let pipeline = json!({"sources": [source], "sinks": [{"name": "copy", "postgres": table("copy")}]});
    let project = Project::new(&json!({"checkpointing": {}, "pipeline": pipeline}).to_string());
    let secret = format!("db={}", database.secret().display());

    let previewed = rows(&project, &["preview", "job.yaml", "--secret", &secret, "--for", "5m"]);
    assert_eq!(previewed, database.rows("SELECT * FROM t ORDER BY id LIMIT 10"));
    let query = "SELECT kind, count(*) AS n FROM t GROUP BY kind ORDER BY kind";
    assert_eq!(rows(&project, &["sql", "-f", "job.yaml", "--secret", &secret, query]), database.rows(query));
    let left = "SELECT (SELECT count(*) FROM pg_replication_slots) AS slots, (SELECT count(*) FROM pg_publication) \
                AS publications, (SELECT count(*) FROM copy) AS copied";
    assert_eq!(database.rows(left), [json!({"slots": 0, "publications": 0, "copied": 0})]);
}
