//! Kafka, a filter, and three sinks with no key to hide a repeat, under every fault in turn.

use std::{fs, net::SocketAddr};

use serde_json::{Value, json};

use super::{
    freezing_proxy::{FreezingProxy, Moment},
    harness::ids_of,
};
use crate::support::{
    bucket::Bucket,
    kafka::{Api, Fault, Kafka},
    minio::Minio,
    postgres::{self, Postgres},
    proxy::Proxy,
    run::{Project, Run, condition},
    wait,
};

/// The job, wherever it runs.
pub trait Driver {
    /// Waits for a status that passes `test`, and returns it.
    fn until(&mut self, what: &str, test: &dyn Fn(&Value) -> bool) -> Value;
    fn kill(&mut self, worker: u32);
    /// Changes the password in the Secret `db`.
    fn set_password(&mut self, password: &str);
}

pub struct FaultTest<'a> {
    pub database: Postgres,
    kafka: Kafka,
    topic: Kafka,
    bucket: &'a Bucket,
    prefix: String,
    to_bucket: FreezingProxy,
    to_database: FreezingProxy,
    lossy: Proxy,
    sent: u64,
}

impl<'a> FaultTest<'a> {
    /// The servers listen on `ip`. The job's files go below `prefix` in the `bucket` at `s3`.
    pub fn new(ip: &str, s3: SocketAddr, bucket: &'a Bucket, prefix: String) -> Option<Self> {
        let database = Postgres::start()?;
        database.sql("CREATE TABLE t (id int)");
        let lossy = Proxy::start("127.0.0.1:0", database.address());
        let (to_bucket, to_database) = (FreezingProxy::start(ip, s3), FreezingProxy::start(ip, lossy.address()));
        let (kafka, topic) = (Kafka::behind_proxy(ip, 3)?, Kafka::behind_proxy(ip, 2)?);
        Some(Self { database, kafka, topic, bucket, prefix, to_bucket, to_database, lossy, sent: 0 })
    }

    pub fn spec(&self) -> Value {
        let endpoint = format!("http://{}", self.to_bucket.address);
        let url = |path: &str| self.bucket.url(&format!("{}/{path}", self.prefix));
        json!({
            "parallelism": 2,
            "restartStrategy": {"type": "FixedDelay", "attempts": 100, "delay": "10ms"},
            "checkpointing": {"interval": "200ms", "storage": {"url": url("state"), "endpoint": endpoint, "secretName": "s3"}},
            "pipeline": {
                "sources": [{"name": "events", "schema": "id INT", "kafka": {"brokers": self.kafka.brokers, "topic": self.kafka.topic}}],
                "steps": [{"name": "kept", "sql": "SELECT id FROM events WHERE id % 5 <> 0"}],
                "sinks": [
                    {"name": "table", "postgres": {"url": postgres::url_at(self.to_database.address), "secretName": "db", "table": "t"}},
                    {"name": "topic", "delivery": "ExactlyOnce", "kafka": {"brokers": self.topic.brokers, "topic": self.topic.topic}},
                    {"name": "files", "file": {"path": url("out"), "endpoint": endpoint, "secretName": "s3"}},
                ],
            },
        })
    }

    fn send_more(&mut self) {
        self.kafka.send_all((self.sent..self.sent + 30).map(|id| json!({"id": id}).to_string()));
        self.sent += 30;
    }

    /// Waits until all sinks have as many rows as they should, which must be the right ones.
    #[track_caller]
    fn until_all_rows(&self, after: &str) {
        let wanted = Vec::from_iter((0..self.sent).filter(|id| id % 5 != 0));
        let table = || self.database.rows("SELECT id FROM t");
        let files = || self.bucket.published(&format!("{}/out", self.prefix));
        for rows in [&table as &dyn Fn() -> Vec<Value>, &files, &|| self.topic.rows()] {
            let enough = || Some(ids_of(&rows())).filter(|ids| ids.len() >= wanted.len());
            let mut ids = wait::until(&format!("every row after {after}"), wait::PATIENCE, enough);
            ids.sort();
            assert_eq!(ids, wanted, "after {after}");
        }
    }

    pub fn run(&mut self, job: &mut dyn Driver) {
        const STAGE: &[&str] = &["PUT ", ".staged HTTP"];
        const COMMIT: &[&str] = &["PUT ", "/log/0"];
        const COPY: &[&str] = &["PUT ", "x-amz-copy-source"];
        const MARK: &[&str] = &["SET checkpoint = $4"];
        let steps: [(&str, bool, &[&[&str]], Moment); 9] = [
            ("staging a file", true, &[STAGE], Moment::After),
            ("staging rows", true, &[&["PUT ", "-rows_"]], Moment::Before),
            ("the commit's eve", true, &[STAGE, COMMIT], Moment::Before),
            ("the commit", true, &[STAGE, COMMIT], Moment::After),
            ("publishing a file", true, &[COPY], Moment::Before),
            ("half of a rename", true, &[COPY], Moment::After),
            ("COPY", false, &[&["SAVEPOINT batch"], &["RELEASE batch"]], Moment::Before),
            ("moving the marker", false, &[&["RELEASE batch"], MARK], Moment::After),
            ("COMMIT", false, &[&["RELEASE batch"], &["COMMIT\0"]], Moment::After),
        ];
        running(job, 1);
        for ((step, in_bucket, requests, moment), attempt) in steps.into_iter().zip(1..) {
            if in_bucket { &self.to_bucket } else { &self.to_database }.set(requests, moment);
            self.send_more();
            if in_bucket { &self.to_bucket } else { &self.to_database }.until_frozen(step);
            job.kill(attempt % 2);
            running(job, attempt + 1);
            self.until_all_rows(&format!("a kill at {step}"));
        }
        let attempt = self.kills_in_transactions(job, 10);
        self.outages(job);
        assert_eq!(running(job, attempt)["restarts"], attempt - 1, "an outage is no failure");
    }

    /// Takes the number of the attempt that is running, and returns that of the one that runs after the faults.
    fn kills_in_transactions(&mut self, job: &mut dyn Driver, mut attempt: u32) -> u32 {
        let (row, marker) = ("{\"id\":", "\"checkpoint\":");
        // Kills a worker at each of these requests in turn. A second kill comes while the next attempt recovers.
        let steps: [&[(Api, &str, Fault)]; 6] = [
            &[(Api::AddPartitionsToTxn, "", Fault::HoldReply)],
            &[(Api::Produce, row, Fault::HoldRequest)],
            &[(Api::Produce, row, Fault::HoldReply)],
            &[(Api::Produce, marker, Fault::HoldReply), (Api::InitProducerId, "", Fault::HoldReply)],
            &[(Api::EndTxn, "", Fault::HoldRequest)],
            &[(Api::EndTxn, "", Fault::HoldReply), (Api::Fetch, "", Fault::HoldReply)],
        ];
        for requests in steps {
            let state =
                |test: &Self, (api, text, fault): (Api, &str, Fault)| test.topic.proxy().inject(api, text, fault);
            state(self, requests[0]);
            self.send_more();
            for next in 1..=requests.len() {
                self.topic.proxy().until_injected(&format!("{requests:?}"));
                job.until(&format!("attempt {attempt}"), &|status| status["attempt"] == attempt);
                requests.get(next).inspect(|request| state(self, **request));
                job.kill(attempt % 2);
                attempt += 1;
            }
            running(job, attempt);
            self.until_all_rows(&format!("kills at {requests:?}"));
            // A request of the dead worker reaches the broker late.
            self.topic.proxy().release();
        }
        attempt
    }

    fn outages(&mut self, job: &mut dyn Driver) {
        let held = |job: &mut dyn Driver, reason: &str, text: &str| {
            job.until(text, &|status| {
                let ready = condition(status, "Ready");
                ready["reason"] == reason && ready["message"].to_string().contains(text)
            })
        };
        self.lossy.drop_reply_after("COMMIT\0");
        self.send_more();
        self.until_all_rows("a lost COMMIT reply");
        wait::until("the reply to be lost", wait::PATIENCE, || (self.lossy.dropped_replies() == 1).then_some(()));

        self.topic.proxy().inject(Api::EndTxn, "", Fault::LoseReply);
        self.send_more();
        self.topic.proxy().until_injected("a commit");
        self.until_all_rows("a lost reply to a transaction's commit");

        self.database.stop();
        self.send_more();
        held(job, "SinkUnavailable", "sink table");
        self.database.resume();
        self.until_all_rows("a restart of the database");

        self.kafka.proxy().refuse();
        held(job, "SourceUnavailable", "Connection refused");
        self.kafka.proxy().forward();
        self.send_more();
        self.until_all_rows("an outage of the broker");

        self.database.sql(
            "ALTER ROLE app PASSWORD 'second-secret';
             SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE usename = 'app' AND pid <> pg_backend_pid()",
        );
        self.send_more();
        let status = held(job, "SinkUnavailable", "password authentication failed");
        assert!(!status.to_string().contains(postgres::PASSWORD));
        job.set_password("second-secret\n");
        self.until_all_rows("a new password");

        self.send_more();
        self.until_all_rows("it all");
        let unpublished =
            || self.bucket.list(&format!("{}/out", self.prefix)).into_iter().any(|key| key.contains("/_"));
        wait::until("the staged files to go", wait::PATIENCE, || (!unpublished()).then_some(()));
    }
}

fn running(job: &mut dyn Driver, attempt: u32) -> Value {
    job.until(&format!("attempt {attempt}"), &|status| status["attempt"] == attempt && status["phase"] == "Running")
}

struct Local<'a>(Run<'a>, std::path::PathBuf);

impl Driver for Local<'_> {
    fn until(&mut self, what: &str, test: &dyn Fn(&Value) -> bool) -> Value {
        self.0.until(what, test)
    }

    fn kill(&mut self, worker: u32) {
        self.0.kill_worker(worker);
    }

    fn set_password(&mut self, password: &str) {
        fs::write(self.1.join("password"), password).unwrap();
    }
}

#[test]
fn every_row_arrives_once_in_every_sink_under_kills_and_outages() {
    let Some(minio) = Minio::start() else { return };
    let Some(mut test) = FaultTest::new("127.0.0.1", minio.address(), &minio, "job".into()) else { return };
    let project = Project::new(&test.spec().to_string());
    let [s3, db] = [("s3", minio.secret()), ("db", test.database.secret())]
        .map(|(name, folder)| format!("{name}={}", folder.display()));
    let run = project.start(&["--use-storage", "--secret", &s3, "--secret", &db]);
    let mut job = Local(run, test.database.secret());
    test.run(&mut job);
    job.0.stop();
    assert!(!job.0.stderr().contains(postgres::PASSWORD) && !job.0.stderr().contains("second-secret"));
}
