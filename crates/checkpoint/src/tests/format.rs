//! The bytes and names that every later release must still read. The files under `golden` are
//! never changed: a new format gets new ones.

use std::path::{Path, PathBuf};

use streamjob_api::Records;

use super::*;
use crate::entry::{Entry, Unreadable, seal};

fn golden(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/data/golden/log-v1").join(name)
}

/// The objects of a golden folder.
async fn load(name: &str) -> Bucket {
    let bucket = Bucket::new();
    for folder in std::fs::read_dir(golden(name)).unwrap() {
        for file in std::fs::read_dir(folder.unwrap().path()).unwrap() {
            let path = file.unwrap().path();
            bucket.put(path.strip_prefix(golden(name)).unwrap().to_str().unwrap(), std::fs::read(&path).unwrap()).await;
        }
    }
    bucket
}

#[tokio::test]
async fn this_release_writes_the_golden_log_and_savepoint() {
    let (job, savepoint) = (Bucket::with_history().await, Bucket::new());
    let again = Request { uid: "again".into(), ..restoring(1, "back", RestoreFrom::Checkpoint, Some(3)) };
    let mut running = job.claim_at(&mut Claimant::new(job.log.clone(), again), at(60)).await.unwrap();
    let mut checkpoint = running.checkpoint(vec![running.write("text", "d").await.unwrap()]);
    let records = Records { read: 7, written: 5, skipped: 2, ..Records::default() };
    checkpoint.parts.push(Part { meta: serde_json::json!({"offset": 7}), records, lag: Some(1), ..Part::default() });
    checkpoint.duration = Duration::from_millis(1250);
    running.committer.commit(&checkpoint, true).await.unwrap();
    running.committer.collect(at(60)).await.unwrap();
    job.log.save(&savepoint.log, "s", at(60)).await.unwrap();
    for (name, written) in [("job", job), ("savepoint", savepoint)] {
        let golden = load(name).await;
        assert_eq!(written.names("").await, golden.names("").await);
        for object in golden.names("").await {
            assert_eq!(str::from_utf8(&written.get(&object).await), str::from_utf8(&golden.get(&object).await));
        }
    }
}

#[tokio::test]
async fn the_golden_log_and_savepoint_restore() {
    let spent = Request { uid: "third".into(), ..restoring(1, "back", RestoreFrom::Empty, None) };
    let resumed = load("job").await.claim(spent).await.unwrap();
    assert_eq!(resumed.restored().await, Ok(Some("d".into())));
    assert_eq!(resumed.start.checkpoint.unwrap().records().read, 7);
    let savepoint = Some(load("savepoint").await.log);
    let request = Request { savepoint, ..restoring(1, "x", RestoreFrom::Savepoint, None) };
    assert_eq!(Bucket::new().restored(request).await, Ok(Some("d".into())));
}

#[test]
fn any_flipped_bit_or_truncation_is_damage() {
    let whole = std::fs::read(golden("job/log/0000000006")).unwrap();
    assert!(Entry::decode(&whole).is_ok());
    for bit in 0..whole.len() * 8 {
        let mut flipped = whole.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        assert_eq!(Entry::decode(&flipped), Err(Unreadable::Damaged), "bit {bit}");
        assert_eq!(Entry::decode(&whole[..bit / 8]), Err(Unreadable::Damaged));
    }
}

#[tokio::test]
async fn an_entry_of_a_later_format_is_not_called_damage() {
    let bucket = Bucket::with_history().await;
    bucket.put("log/0000000005", seal(" 2\nwho knows")).await;
    assert!(failure(bucket.claim(request("job", 2)).await, Reason::IncompatibleState).contains("format 2"));
}
