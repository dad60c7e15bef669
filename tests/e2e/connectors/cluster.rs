//! Connectors in pods, and their rules in the API server.

use serde_json::{Value, json};

use super::{
    exactly_once::{Driver, FaultTest},
    harness::assert_has,
    manifests::{self, REFUSED_BY_THE_SERVER},
};
use crate::support::{
    cluster::{self, Job, Namespace},
    postgres,
};

impl Driver for Job<'_> {
    fn until(&mut self, what: &str, test: &dyn Fn(&Value) -> bool) -> Value {
        json!(Job::until(self, what, |status| test(&json!(status))))
    }

    fn kill(&mut self, worker: u32) {
        self.signal_worker(worker, "KILL");
    }

    fn set_password(&mut self, password: &str) {
        self.namespace.secret("db", json!({"password": password}));
    }
}

#[test]
fn every_row_arrives_once_in_every_sink_under_kills_and_outages() {
    let Some(namespace) = Namespace::with_nodes("kafka-to-postgres") else { return };
    let test = FaultTest::new(&cluster::host(), cluster::s3_address(), &namespace.bucket, namespace.key("job"));
    let Some(mut test) = test else { return };
    namespace.secret("db", json!({"password": postgres::PASSWORD}));
    test.run(&mut namespace.job("events", test.spec()));
}

#[test]
fn the_api_server_refuses_a_wrong_source_or_sink_in_plain_words() {
    let Some(namespace) = Namespace::new("connector-rules") else { return };
    for (part, wrong, _, message) in &manifests::refusals()[..REFUSED_BY_THE_SERVER] {
        assert_has(namespace.try_job("wrong", manifests::spec(part, wrong)).err().unwrap(), message);
    }
}
