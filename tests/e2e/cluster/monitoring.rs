//! The dashboard and the alerts, against what real pods export.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::*;
use crate::support::{
    cluster::{Counter, Namespace, host, kubectl, operator},
    kafka::Kafka,
    postgres::{PASSWORD, Postgres},
    repository,
};

fn scrape(pod: &Pod) -> String {
    let path = format!("/api/v1/namespaces/{}/pods/{}:9090/proxy/metrics", pod.namespace().unwrap(), pod.name_any());
    kubectl(&["get", "--raw", &path])
}

fn metric_names(text: &str) -> BTreeSet<&str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    words.filter(|word| word.starts_with("streamjob_")).collect()
}

#[test]
fn every_query_names_a_metric_that_has_samples() {
    let Some(ns) = Namespace::new("metrics") else { return };
    // Kafka, since a file source knows no lag.
    let Some(kafka) = Kafka::behind_proxy(&host(), 1) else { return };
    kafka.send_all([r#"{"k": 1, "at": "2024-01-01T00:00:00Z"}"#, "malformed"]);
    let topic = json!({"brokers": kafka.brokers, "topic": kafka.topic, "startFrom": "Earliest"});
    let source =
        json!({"name": "events", "schema": "k INT, at TIMESTAMP", "eventTime": {"column": "at"}, "kafka": topic});
    let pipeline = json!({"sources": [source], "onError": {"skipLimit": 1}});
    let job = ns.job("count", Counter::new(&ns, "count").spec(json!({"parallelism": 1, "pipeline": pipeline})));
    job.until("a skip and a lag", |status| {
        status.load.as_ref().is_some_and(|load| load.lag_seconds.is_some() && load.summary == "no rows are coming in")
            && status.records.is_some_and(|it| it.skipped == 1)
    });

    // Only a job with a replication slot holds back WAL.
    let Some(database) = Postgres::start_on(&host(), false) else { return };
    database.administer("ALTER ROLE app REPLICATION");
    database
        .sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1); CREATE TABLE copy (LIKE t INCLUDING ALL)");
    ns.secret("db", json!({"password": PASSWORD}));
    let pipeline = json!({
        "sources": [{"name": "t", "postgres": {"url": database.url(), "secretName": "db", "table": "t", "changes": true}}],
        "sinks": [{"name": "copy", "postgres": {"url": database.url(), "secretName": "db", "table": "copy"}}],
    });
    let mirror = ns.job("mirror", json!({"checkpointing": {"interval": "1s"}, "pipeline": pipeline}));
    mirror.until("the WAL and the copy", |status| {
        status.retained_wal_bytes.is_some() && database.sql("TABLE copy") == "1"
    });

    let pages = scrape(&operator::leader()) + &scrape(&job.pod(1, 0));
    assert_says(&pages, &[&format!(r#"{{namespace="{}",job_name="count",phase="Running"}} 1"#, ns.name)]);
    let samples = pages.lines().filter(|line| !line.starts_with('#'));
    // No job here has a bottleneck. The operator's own tests cover that series.
    let exported: BTreeSet<_> = samples.flat_map(metric_names).chain(["streamjob_job_bottleneck"]).collect();
    for file in ["charts/streamjob/files/dashboard.yaml", "charts/streamjob/files/alerts.yaml", "docs/monitoring.md"] {
        let text = std::fs::read_to_string(repository(file)).unwrap();
        let used = metric_names(&text);
        let is_exported = |name: &&str| exported.contains(name) || exported.contains(&*format!("{name}_bucket"));
        let unknown: Vec<_> = used.iter().filter(|name| !is_exported(name)).collect();
        assert!(!used.is_empty() && unknown.is_empty(), "{file} names {unknown:?}");
    }
}
