use std::fs;

use serde_json::json;
use streamjob_api::{Flink, Reason};

use super::*;
use crate::workloads::flink::options;

#[tokio::test]
async fn the_newest_snapshot_is_found_across_job_ids() {
    let prefix = Prefix::new();
    assert_eq!(prefix.origin(&plain()).await, None);
    prefix.run(&plain(), &["chk-6"]).await;
    prefix.run(&plain(), &[]).await;
    prefix.run(&plain(), &[]).await;
    assert_eq!(prefix.origin(&plain()).await, Some((Some(1), 6)));
    prefix.run(&plain(), &["chk-7", SAVEPOINT]).await;
    assert_eq!(prefix.origin(&plain()).await, Some((Some(4), 8)));
}

#[tokio::test]
async fn a_checkpoint_without_metadata_is_passed_over() {
    let prefix = Prefix::new();
    let run = prefix.run(&plain(), &["chk-6", "chk-7"]).await;
    fs::rename(path(&run, "chk-7/_metadata"), path(&run, "chk-7/._metadata.inprogress.1")).unwrap();
    assert_eq!(prefix.origin(&plain()).await, Some((Some(1), 6)));
}

#[tokio::test]
async fn metadata_cut_at_any_place_fails_the_job_and_names_the_way_out() {
    for name in ["chk-7", SAVEPOINT] {
        let prefix = Prefix::new();
        let file = path(&prefix.run(&plain(), &["chk-6", name]).await, name).join("_metadata");
        let whole = fs::read(&file).unwrap();
        for length in (0..20).chain((20..whole.len()).step_by(199)).chain(whole.len() - 20..whole.len()) {
            fs::write(&file, &whole[..length]).unwrap();
            let Failure { reason, message, .. } = prefix.failure(&plain()).await;
            assert_eq!(reason, Reason::CheckpointDamaged);
            assert!(message.contains(&format!("{name}/_metadata")) && message.contains("checkpoint: 6"), "{message}");
        }
        let way_out = restoring(json!({"token": "a", "from": "Checkpoint"}));
        assert_eq!(prefix.origin(&way_out).await, Some((Some(1), 6)));
    }
}

#[tokio::test]
async fn lost_checkpoints_are_never_an_empty_or_an_older_start() {
    let prefix = Prefix::new();
    let seen = |id| StartRequest { last_checkpoint: Some(id), ..plain() };
    assert_eq!(prefix.failure(&seen(6)).await.reason, Reason::DataLost);
    let first = prefix.run(&plain(), &["chk-6"]).await;
    assert_eq!(prefix.origin(&seen(6)).await, Some((Some(1), 6)));
    assert_eq!(prefix.failure(&seen(7)).await.reason, Reason::DataLost);

    let second = prefix.run(&plain(), &[]).await;
    second.write(run::CHECKPOINTED, Vec::new()).await.unwrap();
    assert_eq!(prefix.failure(&plain()).await.reason, Reason::DataLost);
    fs::remove_file(path(&second, run::CHECKPOINTED)).unwrap();
    fs::remove_dir_all(first.local().unwrap()).unwrap();
    assert_eq!(prefix.failure(&plain()).await.reason, Reason::DataLost);
}

#[tokio::test]
async fn a_damaged_record_fails_the_job_until_a_restore() {
    let prefix = Prefix::new();
    let record = path(&prefix.run(&plain(), &["chk-6"]).await, run::RECORD);
    fs::write(&record, "{").unwrap();
    assert_eq!(prefix.failure(&plain()).await.reason, Reason::CheckpointDamaged);
    fs::remove_file(&record).unwrap();
    assert_eq!(prefix.failure(&plain()).await.reason, Reason::CheckpointDamaged);
    prefix.run(&restoring(json!({"token": "a", "from": "Checkpoint"})), &[]).await;
    assert_eq!(prefix.origin(&plain()).await, Some((Some(1), 6)));
}

#[tokio::test]
async fn a_token_acts_once_though_ids_start_again_and_status_lags() {
    let prefix = Prefix::new();
    prefix.run(&plain(), &["chk-7"]).await;
    let request = StartRequest { last_checkpoint: Some(7), ..restoring(json!({"token": "a", "from": "Empty"})) };
    prefix.run(&request, &[]).await;
    assert_eq!(prefix.origin(&request).await, None);
    prefix.run(&request, &["chk-6"]).await;
    assert_eq!(prefix.origin(&request).await, Some((Some(3), 6)));

    let spent = StartRequest { restore_spent: true, ..restoring(json!({"token": "a", "from": "Empty"})) };
    assert_eq!(Prefix::new().failure(&spent).await.reason, Reason::DataLost);
}

#[tokio::test]
async fn a_finished_job_runs_again_only_for_a_new_token() {
    let prefix = Prefix::new();
    prefix.run(&plain(), &[]).await.write(run::FINISHED, Vec::new()).await.unwrap();
    assert!(prefix.start(&plain()).await.unwrap().finished);
    assert!(!prefix.start(&restoring(json!({"token": "a", "from": "Empty"}))).await.unwrap().finished);
}

#[tokio::test]
async fn a_savepoint_from_elsewhere_serves_until_the_first_checkpoint() {
    let prefix = Prefix::new();
    copy(SAVEPOINT, prefix.folder.path());
    let folder = prefix.folder.path().join(SAVEPOINT).display().to_string();
    let request = |url: String| StartRequest {
        savepoint_url: Some(url),
        ..restoring(json!({"token": "a", "from": "Savepoint", "savepoint": "s", "allowDataLoss": true}))
    };
    assert_eq!(prefix.failure(&request(format!("file://{folder}-typo"))).await.reason, Reason::InvalidSpec);
    for url in [format!("file:{folder}"), format!("file://{folder}/"), format!("file://{folder}/_metadata")] {
        assert_eq!(prefix.origin(&request(url)).await, Some((None, 8)));
    }
    prefix.run(&request(format!("file:{folder}")), &[]).await;
    let start = prefix.start(&plain()).await.unwrap();
    assert_eq!(
        options::checkpointing(&Flink::default(), &prefix.search.prefix, &start)[2..],
        ["--fromSavepoint", &format!("file://{folder}"), "--allowNonRestoredState"]
    );
}

#[tokio::test]
async fn checkpoints_of_a_flink_without_us_are_taken_over() {
    let prefix = Prefix::new();
    copy("chk-7", &path(&prefix.search.prefix, "d159346e50ae0c6c4f7d281a02cf90f2"));
    assert_eq!(prefix.origin(&plain()).await, Some((None, 7)));
}

#[tokio::test]
async fn the_first_format_of_a_record_is_read_and_written() {
    let golden = fs::read_to_string(format!("{GOLDEN}/run.json")).unwrap();
    let prefix = Prefix::new();
    let run = prefix.run(&plain(), &[]).await;
    run.write(run::RECORD, golden.clone().into()).await.unwrap();
    let record = Record::read(&run).await.unwrap();
    assert_eq!((record.superseded, &record.tokens[..]), (Some(41), &["moved-in".to_owned()][..]));
    record.write(&run).await.unwrap();
    let json = |bytes: &[u8]| serde_json::from_slice::<serde_json::Value>(bytes).unwrap();
    assert_eq!(json(&run.read(run::RECORD).await.unwrap()), json(golden.as_bytes()));
}
