//! A log that was tampered with never becomes an empty start.

use super::*;
use crate::support::{
    bucket::Bucket,
    cluster::{Counter, Namespace},
    wait::{self, PATIENCE},
};

/// Spoils the objects under one folder of the job's prefix.
type Damage = fn(&Bucket, &[String]);

fn truncate_newest(bucket: &Bucket, keys: &[String]) {
    let key = keys.last().unwrap();
    bucket.put(key, &bucket.get(key).unwrap()[..40]);
}

fn flip_a_bit(bucket: &Bucket, keys: &[String]) {
    for key in keys {
        let mut bytes = bucket.get(key).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        bucket.put(key, bytes);
    }
}

fn delete_all(bucket: &Bucket, keys: &[String]) {
    keys.iter().for_each(|key| bucket.delete(key));
}

#[test]
fn damaged_or_missing_objects_fail_the_job_and_it_resumes_once_they_are_back() {
    let Some(ns) = Namespace::new("damage") else { return };
    let cases: [(_, _, Damage, _, _); 4] = [
        ("truncated", "/log", truncate_newest, "CheckpointDamaged", ["log/", "intact"]),
        ("flipped", "/state", flip_a_bit, "CheckpointDamaged", ["state/", "checksum"]),
        ("missing", "/state", delete_all, "CheckpointDamaged", ["state/", "is missing"]),
        ("wiped", "", delete_all, "DataLost", ["s3://checkpoints/default", "restore"]),
    ];
    std::thread::scope(|scope| {
        for (name, folder, damage, reason, parts) in cases {
            let ns = &ns;
            scope.spawn(move || {
                let counter = Counter::new(ns, name);
                let job = ns.job(name, counter.spec(json!({"parallelism": 1})));
                counter.assert_exact();
                job.patch(json!({"suspend": true}));
                job.until_phase(Phase::Suspended);
                let keys = ns.bucket.list(&(job.checkpoint_prefix() + folder));
                let backup: Vec<_> = keys.iter().map(|key| (key, ns.bucket.get(key).unwrap())).collect();
                damage(&ns.bucket, &keys);

                job.patch(json!({"suspend": false}));
                let status = job.until_phase(Phase::Failed);
                assert_eq!((&*ready(&status).reason, status.restarts), (reason, 0), "{name}");
                assert_says(&ready(&status).message, &parts);

                backup.into_iter().for_each(|(key, bytes)| ns.bucket.put(key, bytes));
                job.restart();
                counter.assert_carries_on();
            });
        }
    });
}

#[test]
fn state_that_is_older_than_the_retention_survives_collection() {
    let Some(ns) = Namespace::with_nodes("retention") else { return };
    let counter = Counter::new(&ns, "count");
    let job = ns.job("count", counter.spec(json!({"checkpointing": {"retain": 1, "retainFor": "1s"}})));
    counter.assert_exact();
    let number = |entry: Option<&Value>| entry.map(|entry| entry["number"].as_u64().unwrap());
    let last_change = number(job.log_entries().last()).unwrap();
    let collected = || {
        (number(job.log_entries().iter().find(|entry| entry["checkpoint"].is_object()))? > last_change + 3)
            .then_some(())
    };
    wait::until("the checkpoints that wrote the state to be collected", PATIENCE, collected);

    let status = job.until_running_after(job.kill(0));
    assert!(status.restored_from.unwrap().id > last_change + 3);
    counter.assert_carries_on();
    assert_eq!(job.status().restarts, 1);
}
