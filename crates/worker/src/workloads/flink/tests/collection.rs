use streamjob_api::{Checkpointing, Duration, Timestamp, protocol::Ending};

use super::*;
use crate::workloads::flink::{collect, save};

/// The numbers of the runs that are left after collecting, `later` from now.
async fn left(prefix: &Prefix, current: &Place, retain: u32, later: Duration) -> Vec<u32> {
    let settings = Checkpointing { retain: Some(retain), ..Checkpointing::default() };
    collect(&prefix.search.prefix, current, &settings, later.after(Timestamp::now())).await.unwrap();
    run::all(&prefix.search.prefix).await.unwrap().iter().rev().map(|run| run::number(run.name()).unwrap()).collect()
}

const TWO_DAYS: Duration = Duration::from_secs(48 * 3600);

#[tokio::test]
async fn nothing_is_collected_before_the_run_has_a_checkpoint_of_its_own() {
    let prefix = Prefix::new();
    prefix.run(&plain(), &["chk-6", "shared"]).await;
    prefix.run(&plain(), &["chk-7", "shared"]).await;
    let back = restoring(serde_json::json!({"token": "a", "from": "Checkpoint", "checkpoint": 6}));
    let current = prefix.run(&back, &[]).await;
    assert_eq!(left(&prefix, &current, 1, TWO_DAYS).await, [1, 2, 3]);
    copy("chk-7", &current.local().unwrap());
    assert_eq!(left(&prefix, &current, 1, TWO_DAYS).await, [3]);
}

#[tokio::test]
async fn a_run_is_kept_whole_while_retention_wants_any_of_it() {
    let prefix = Prefix::new();
    let foreign = path(&prefix.search.prefix, "d159346e50ae0c6c4f7d281a02cf90f2");
    copy("chk-6", &foreign);
    let first = prefix.run(&plain(), &["chk-6", "chk-7", "shared"]).await;
    prefix.run(&plain(), &[]).await;
    let current = prefix.run(&plain(), &["chk-7"]).await;
    assert_eq!(left(&prefix, &current, 2, TWO_DAYS).await, [1, 3]);
    assert_eq!(left(&prefix, &current, 1, Duration::ZERO).await, [1, 3]);
    assert_eq!(first.child("shared").list().await.unwrap().files.len(), 9);
    assert_eq!(left(&prefix, &current, 1, TWO_DAYS).await, [3]);
    assert!(foreign.join("chk-6/_metadata").exists());
}

#[tokio::test]
async fn a_stopped_job_is_saved_by_a_copy_unless_its_checkpoint_is_incremental() {
    let prefix = Prefix::new();
    let run = prefix.run(&plain(), &["chk-7", "shared"]).await;
    assert!(save(&prefix.task).await.unwrap_err().to_string().contains("chk-7 is incremental"));

    copy(SAVEPOINT, &run.local().unwrap());
    let report = save(&prefix.task).await.unwrap();
    assert_eq!(report.last_checkpoint.unwrap().bytes, run.snapshots().await.unwrap()[1].summary.bytes);
    fs::remove_dir_all(run.local().unwrap()).unwrap();
    assert_eq!(save(&prefix.task).await.unwrap(), report);
    let Some(Ending::Saved { url }) = report.ending else { panic!("{report:?}") };
    let restore = restoring(serde_json::json!({"token": "a", "from": "Savepoint", "savepoint": "kept"}));
    assert_eq!(prefix.origin(&StartRequest { savepoint_url: Some(url), ..restore }).await, Some((None, 8)));
}
