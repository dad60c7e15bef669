//! Large state files in a real bucket: parts, ranges, and what a killed worker leaves.

use std::process::Command;

use futures::future::select;
use streamjob::{
    api::{Duration, Reason, Storage, Timestamp, protocol::Site},
    checkpoint::{Author, Checkpoint, Claimant, Committer, Error, Log, Part, Request, StateFile},
};

use crate::support::{
    bucket::{ACCESS_KEY, BUCKET, SECRET_KEY},
    minio::Minio,
    output,
};

/// The log as a new process opens it.
fn open(minio: &Minio, prefix: &str) -> Log {
    open_at(minio, minio.endpoint(), prefix)
}

pub fn open_at(minio: &Minio, endpoint: String, prefix: &str) -> Log {
    let (url, endpoint) = (minio.url(prefix), Some(endpoint));
    let storage = Storage { url, endpoint, secret_name: Some("s3".into()), ..Storage::default() };
    Log::open(&storage, &Site { secrets: [("s3".into(), minio.secret())].into(), ..Site::default() }).unwrap()
}

pub async fn claim(log: &Log, attempt: u32) -> (Committer, Author) {
    let request = Request { uid: "job".into(), attempt, token: attempt.into(), ..Request::default() };
    let (committer, start) = Claimant::new(log.clone(), request).claim(Timestamp::now()).await.unwrap();
    (committer, Author { claim: start.claim, worker: 0, serial: 0 })
}

pub async fn commit(committer: &mut Committer, file: &StateFile) {
    let (id, time, parts) =
        (committer.next_id(), Timestamp::now(), vec![Part { files: vec![file.clone()], ..Part::default() }]);
    committer.commit(&Checkpoint { id, time, duration: Duration::ZERO, parts }, false).await.unwrap();
    committer.collect(time).await.unwrap();
}

fn curl(minio: &Minio, method: &str, path: &str) -> String {
    output(
        Command::new("curl")
            .args(["--silent", "--fail-with-body", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3"])
            .args(["--user", &format!("{ACCESS_KEY}:{SECRET_KEY}"), "--request", method])
            .arg(format!("{}/{BUCKET}{path}", minio.endpoint())),
    )
}

/// The unfinished uploads, by the server's own account.
fn unfinished(minio: &Minio) -> usize {
    curl(minio, "GET", "?uploads=").matches("<UploadId>").count()
}

#[test]
fn a_killed_workers_upload_is_aborted_by_the_next_attempt_whose_own_goes_up_in_parts() {
    let Some(minio) = Minio::start() else { return };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let large = bytes::Bytes::from((0..5_u32 << 20).flat_map(u32::to_le_bytes).collect::<Vec<_>>());

    let killed = open(&minio, "job");
    let (_, author) = runtime.block_on(claim(&killed, 1));
    // Polled a step at a time, the upload cannot finish between the listing and the drop.
    let mut write = Box::pin(killed.write_state(author, "large", large.clone()));
    crate::support::wait::until("the upload's record", crate::support::wait::PATIENCE, || {
        runtime.block_on(select(&mut write, std::future::ready(())));
        minio.list("job/uploads").pop()
    });
    drop(write);
    assert_eq!(unfinished(&minio), 1);

    let log = open(&minio, "job");
    let (mut committer, author) = runtime.block_on(claim(&log, 2));
    let file = runtime.block_on(log.write_state(author, "large", large.clone())).unwrap();
    assert!(curl(&minio, "GET", "?list-type=2&prefix=job%2Fstate").contains("-3&"), "an ETag counts the parts");
    let (record, id) = minio.list("job/uploads").pop().map(|key| (key.clone(), minio.get(&key).unwrap())).unwrap();
    runtime.block_on(commit(&mut committer, &file));
    assert_eq!((unfinished(&minio), minio.list("job/uploads")), (0, vec![]));

    // The record of an upload that is no more, as after a kill just before the record's deletion.
    minio.put(&record, id);
    runtime.block_on(async { commit(&mut claim(&log, 3).await.0, &file).await });
    assert_eq!(minio.list("job/uploads"), [""; 0]);

    let savepoint = open(&minio, "savepoint");
    runtime.block_on(log.save(&savepoint, "s", Timestamp::now())).unwrap();
    let range = |log: &Log| runtime.block_on(log.read_state_range(&file, 9_000_000..9_000_100));
    assert_eq!(range(&log), Ok(large.slice(9_000_000..9_000_100)));
    minio.put(&format!("job/{}", file.path), "cut short");
    assert!(matches!(range(&log), Err(Error::Fatal(failure)) if failure.reason == Reason::CheckpointDamaged));

    minio.list("job").iter().for_each(|key| minio.delete(key));
    assert!(runtime.block_on(savepoint.read_state(&file)).unwrap() == large);
}
