//! The search and the collection in a real bucket, on checkpoints that Flink 2.3 wrote.

use std::fs;

use streamjob::{
    api::{
        Checkpointing, Duration, Reason, Storage, Timestamp,
        protocol::{JobId, Site},
    },
    checkpoint::Error,
    worker::flink::{Search, Wish, collect},
};

use crate::support::{minio::Minio, proxy::Proxy, repository};

const FIRST: &str = "00000000000000010123456789abcdef";
const SECOND: &str = "0000000000000002fedcba9876543210";

#[test]
fn the_newest_checkpoint_in_a_bucket_is_found_and_an_outage_is_never_an_empty_start() {
    let Some(minio) = Minio::start() else { return };
    let golden = repository("tests/data/golden/flink-2.3");
    let upload = |run: &str, folders: &[&str]| {
        minio.put(&format!("all/team/job/{run}/run.json"), fs::read(golden.join("run.json")).unwrap());
        for folder in folders {
            for file in fs::read_dir(golden.join(folder)).unwrap().map(Result::unwrap) {
                let key = format!("all/team/job/{run}/{folder}/{}", file.file_name().display());
                minio.put(&key, fs::read(file.path()).unwrap());
            }
        }
    };
    upload(FIRST, &["chk-6", "shared"]);
    upload(SECOND, &["chk-7", "shared"]);
    minio.put(&format!("all/team/job/{SECOND}/chk-8/half-written"), "state");

    let proxy = Proxy::start("127.0.0.1:0", minio.address());
    let storage = Storage {
        url: minio.url("all"),
        endpoint: Some(proxy.endpoint()),
        region: None,
        secret_name: Some("s3".into()),
    };
    let site = Site { secrets: [("s3".into(), minio.secret())].into(), ..Site::default() };
    let job = JobId { namespace: "team".into(), name: "job".into(), uid: "uid".into() };
    let search = Search::new(&storage, &job, &site).unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let origin = || runtime.block_on(search.start(&Wish::default())).map(|start| start.from.unwrap().place.for_flink());

    let newest = format!("all/team/job/{SECOND}/chk-7");
    assert_eq!(origin(), Ok(minio.url(&newest)));
    proxy.refuse();
    assert!(matches!(origin(), Err(Error::Outage(_))));
    proxy.forward();

    let metadata = minio.get(&format!("{newest}/_metadata")).unwrap();
    for length in [0, metadata.len() / 2] {
        minio.put(&format!("{newest}/_metadata"), &metadata[..length]);
        assert!(matches!(origin(), Err(Error::Fatal(failure)) if failure.reason == Reason::CheckpointDamaged));
    }
    minio.put(&format!("{newest}/_metadata"), metadata);

    let kept = minio.list(&format!("all/team/job/{SECOND}"));
    let settings = Checkpointing { retain: Some(1), retain_for: Some(Duration::ZERO), ..Checkpointing::default() };
    runtime.block_on(collect(&search.prefix, &search.prefix.child(SECOND), &settings, Timestamp::now())).unwrap();
    assert_eq!(minio.list("all"), kept);
}
