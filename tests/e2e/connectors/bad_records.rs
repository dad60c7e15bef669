//! One bad record neither stops a job for good nor vanishes.

use serde_json::{Value, json};

use super::harness::{assert_has, ids_of};
use crate::support::{kafka::Kafka, postgres::Postgres, run::Project, wait};

/// Thirty records on their way from Kafka to the table `t`, with dead letters in `dead`.
struct Job {
    database: Postgres,
    kafka: Kafka,
    project: Project,
    secret: String,
}

const UNPARSABLE: &[u8] = b"{\"id\": \0\xff";

impl Job {
    fn new(unparsable: &[u64], check: &str) -> Option<Self> {
        let (database, kafka) = (Postgres::start()?, Kafka::start(1)?);
        database.sql(&format!(
            "CREATE TABLE t (id int CHECK ({check}));
             CREATE TABLE dead (stage text, origin text, position text, error text, record text, raw bytea)"
        ));
        kafka.send_all((1..=30).map(|id| match unparsable.contains(&id) {
            true => UNPARSABLE.to_vec(),
            false => json!({"id": id}).to_string().into(),
        }));
        let secret = format!("db={}", database.secret().display());
        Some(Self { database, kafka, project: Project::new(""), secret })
    }

    fn set(&self, skip_limit: Option<u32>) {
        let table = |table| json!({"url": self.database.url(), "secretName": "db", "table": table});
        let kafka = json!({"brokers": self.kafka.brokers, "topic": self.kafka.topic});
        let mut spec = json!({"parallelism": 2, "checkpointing": {"interval": "100ms"}, "pipeline": {
            "sources": [{"name": "events", "schema": "id INT", "kafka": kafka}],
            "sinks": [{"name": "table", "postgres": table("t")}],
        }});
        if let Some(limit) = skip_limit {
            spec["pipeline"]["onError"] = json!({"skipLimit": limit, "deadLetter": {"postgres": table("dead")}});
        }
        self.project.set_spec(&spec.to_string());
    }

    /// The failure that the job ends with, without a restart.
    fn fail(&self, skip_limit: Option<u32>) -> Value {
        self.set(skip_limit);
        let status = self.project.run(&["--secret", &self.secret], 1).status();
        assert_eq!((&status["phase"], status["restarts"].as_u64().unwrap_or(0)), (&json!("Failed"), 0));
        status["failures"].as_array().unwrap().last().unwrap().clone()
    }

    /// Runs until all but the `missing` have arrived, and returns the dead letters.
    fn pass(&self, missing: &[u64]) -> Vec<Value> {
        self.set(Some(missing.len() as u32));
        let mut run = self.project.start(&["--secret", &self.secret]);
        let count = "SELECT (SELECT count(*) FROM t) + (SELECT count(*) FROM dead) >= 30";
        wait::until("every record", wait::PATIENCE, || (self.database.sql(count) == "t").then_some(()));
        assert_eq!(run.stop()["records"]["skipped"], missing.len());
        let arrived = ids_of(&self.database.rows("SELECT id FROM t ORDER BY id"));
        assert_eq!(arrived, Vec::from_iter((1..=30).filter(|id| !missing.contains(id))));
        let letters = self.database.rows("SELECT * FROM dead");
        assert_eq!(letters.len(), missing.len());
        letters
    }
}

#[test]
fn an_unparsable_record_fails_the_job_by_name_and_one_skip_gets_past_it() {
    let Some(job) = Job::new(&[7], "true") else { return };
    let (failure, position) = (job.fail(None), format!("{} partition 0 offset 6", job.kafka.topic));
    assert_eq!(failure["reason"], "BadRecord");
    assert_has(&failure["message"], &position);
    let letter = &job.pass(&[7])[0];
    assert_eq!((&letter["position"], &letter["raw"]), (&json!(position), &json!("\\x7b226964223a2000ff")));
}

#[test]
fn a_row_that_violates_a_constraint_is_skipped_even_once_it_is_staged() {
    let Some(job) = Job::new(&[], "id <> 15") else { return };
    let failure = job.fail(None);
    assert_eq!(failure["reason"], "BadRecord");
    assert_has(&failure["message"], "partition 0 offset 14");
    let letter = &job.pass(&[15])[0];
    assert_eq!(letter["record"], "{\"id\":15}");
    assert_has(&letter["error"], "violates check constraint");
}

#[test]
fn three_bad_records_fail_a_limit_of_two_and_pass_a_limit_of_three() {
    let Some(job) = Job::new(&[7, 20], "id <> 15") else { return };
    assert_eq!(job.fail(Some(2))["reason"], "SkipLimitExceeded");
    job.pass(&[7, 15, 20]);
}

#[test]
fn a_corrected_file_is_read_on_from_where_the_job_failed() {
    let project = Project::new(
        "checkpointing: {interval: 50ms}\npipeline:\n  \
         sources: [{name: a, schema: 'id INT, amount DOUBLE', file: {path: orders.csv, rowsPerSecond: 100}}]\n  \
         sinks: [{name: b, file: {path: out}}]",
    );
    let good: String = (0..60).map(|id| format!("{id},1\n")).collect();
    project.write("orders.csv", format!("id,amount\n{good}60,\"12,5\"\n"));
    assert_has(project.run(&[], 1).stderr(), "orders.csv line 62: column `amount`: \"12,5\" is not a DOUBLE");
    project.write("orders.csv", format!("id,amount\n{good}60,12.5\n"));
    project.run(&[], 0);
    assert_eq!(ids_of(&project.published("out")), Vec::from_iter(0..=60));
}
