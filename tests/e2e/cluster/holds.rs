//! What keeps a job from starting is named, spends no restart, and ends with its fix.

use super::*;
use crate::support::{
    cluster::{Counter, Namespace, host, merged},
    minio::Minio,
};

fn one_worker(counter: &Counter, changes: Value) -> Value {
    counter.spec(merged(json!({"parallelism": 1}), changes))
}

#[test]
fn a_wrong_image_and_an_unschedulable_pod_are_named_and_an_edit_fixes_them() {
    let Some(ns) = Namespace::new("pending") else { return };
    let cases = [
        ("image", json!({"image": "localhost/typo:1"}), &["ErrImagePull", "ImagePullBackOff"][..], "localhost/typo:1"),
        ("room", json!({"resources": {"requests": {"cpu": "1000"}}}), &["Unschedulable"], "Insufficient cpu"),
    ];
    let started = cases.map(|(name, container, reasons, text)| {
        let counter = Counter::new(&ns, name);
        let job = ns.job(name, one_worker(&counter, json!({"podTemplate": worker_container(container)})));
        (counter, job, reasons, text)
    });
    for (_, job, reasons, text) in &started {
        assert_says(&job.until_reason(reasons), &[text, "no restart is spent"]);
        job.patch(json!({"podTemplate": null}));
    }
    for (counter, job, ..) in &started {
        counter.assert_exact();
        assert_unharmed(job);
    }
}

#[test]
fn a_quota_a_missing_secret_and_wrong_keys_are_named_in_turn_and_the_job_goes_on_unaided() {
    let Some(ns) = Namespace::new("quota") else { return };
    ns.kubectl(&["create", "quota", "few-pods", "--hard", "pods=1"]);
    ns.kubectl(&["wait", "--for", "jsonpath={.status.hard.pods}=1", "quota/few-pods"]);
    let counter = Counter::new(&ns, "count");
    let endpoint = ns.file("")["endpoint"].as_str().unwrap().to_owned();
    let storage = merged(ns.storage(&endpoint), json!({"secretName": "vault"}));
    let job = ns.job("count", counter.spec(json!({"checkpointing": {"storage": storage}})));

    assert_says(&job.until_reason(&["QuotaExceeded"]), &["few-pods"]);
    ns.kubectl(&["delete", "quota", "few-pods"]);
    assert_says(&job.until_reason(&["SecretMissing"]), &["vault"]);
    ns.s3_secret("vault", json!({"AWS_SECRET_ACCESS_KEY": "hunter2-wrong"}));
    assert_says(&job.until_reason(&["StorageUnavailable"]), &["s3://checkpoints/default", "SignatureDoesNotMatch"]);
    assert!(!(json!(job.status()).to_string() + &job.log(1, 0)).contains("hunter2"));
    ns.s3_secret("vault", json!({}));

    counter.assert_exact();
    assert_eq!(assert_unharmed(&job).attempt, 1);
}

#[test]
fn a_private_ca_is_refused_until_the_secret_has_it() {
    let Some(ns) = Namespace::new("private-ca") else { return };
    let Some(minio) = Minio::start_on(&host(), true) else { return };
    let counter = Counter::new(&ns, "count");
    ns.s3_secret("vault", json!({}));
    let storage = merged(ns.storage(&minio.endpoint()), json!({"secretName": "vault"}));
    let job = ns.job("count", one_worker(&counter, json!({"checkpointing": {"storage": storage}})));

    assert_says(&job.until_reason(&["StorageUnavailable"]), &["certificate", "ca.crt"]);
    ns.s3_secret("vault", json!({"ca.crt": minio.ca()}));
    counter.assert_exact();
    assert_eq!(assert_unharmed(&job).attempt, 1);
    assert!(!minio.list(&job.checkpoint_prefix()).is_empty());
}
