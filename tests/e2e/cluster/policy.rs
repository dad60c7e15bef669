//! The example's S3 policy is enough, as MinIO enforces it.

use std::process::Command;

use super::*;
use crate::support::{
    bucket::{ACCESS_KEY, BUCKET, SECRET_KEY},
    cluster::{Counter, Namespace, s3_address},
    output, repository,
};

/// Puts temporary keys that `policy` limits into the Secret `s3`.
fn limit_keys(ns: &Namespace, policy: &str) {
    let reply = output(
        Command::new("curl")
            .args(["--silent", "--fail-with-body", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:sts"])
            .args(["--user", &format!("{ACCESS_KEY}:{SECRET_KEY}"), "--data", "Action=AssumeRole&Version=2011-06-15"])
            .args(["--data-urlencode", &format!("Policy={policy}"), &format!("http://{}/", s3_address())]),
    );
    let element = |name: &str| reply.split_once(&format!("<{name}>")).unwrap().1.split_once('<').unwrap().0;
    ns.secret(
        "s3",
        json!({
            "AWS_ACCESS_KEY_ID": element("AccessKeyId"),
            "AWS_SECRET_ACCESS_KEY": element("SecretAccessKey"),
            "AWS_SESSION_TOKEN": element("SessionToken"),
        }),
    );
}

#[test]
fn the_least_policy_lets_a_job_work_and_keeps_it_from_other_checkpoints() {
    let Some(ns) = Namespace::new("policy") else { return };
    let policy = std::fs::read_to_string(repository("examples/workload-identity/policy.json")).unwrap();
    let policy = policy
        .replace("/checkpoints/orders/", &format!("/default/{}/", ns.name))
        .replace("/in/", &format!("/{}/", ns.key("*/in")))
        .replace("/out/", &format!("/{}/", ns.key("count")))
        .replace("my-bucket", BUCKET);
    limit_keys(&ns, &policy);
    let counter = Counter::new(&ns, "count");
    let job =
        ns.job("count", counter.spec(json!({"parallelism": 1, "checkpointing": {"retain": 1, "retainFor": "1s"}})));
    let mut storage = ns.storage(&format!("http://{}", s3_address()));
    storage["url"] = json!(ns.bucket.url("elsewhere"));
    let changes = json!({"parallelism": 1, "checkpointing": {"storage": storage}});
    let outsider = ns.job("outsider", Counter::new(&ns, "outsider").spec(changes));

    counter.assert_exact();
    job.until("old checkpoints to be collected", |_| {
        let entries = job.log_entries();
        entries.last().is_some_and(|last| last["number"].as_u64() > Some(entries.len() as u64))
    });
    assert_says(&outsider.until_reason(&["StorageUnavailable"]), &["AccessDenied"]);
    assert_unharmed(&job);
}
