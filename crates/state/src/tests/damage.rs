//! A bad disk slows a table. A bad store stops it.

use super::*;

const KEYS: u32 = 3000;

async fn saved() -> Checkpoint {
    let mut worker = Worker::empty(LARGE, 0);
    worker.fill(0..KEYS, 1, 0).await;
    worker.checkpoint().await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_copy_that_is_altered_cut_short_or_gone_is_fetched_again() {
    let checkpoint = saved().await;
    let damages: [fn(&mut Vec<u8>); 3] =
        [|bytes| bytes.iter_mut().step_by(1000).for_each(|byte| *byte ^= 4), |bytes| bytes.truncate(5000), Vec::clear];
    for damage in damages {
        let mut worker = checkpoint.alone(SMALL_MEMORY, LARGE);
        worker.until(0, |worker| worker.storage.disk_bytes() > 0 && !worker.storage.is_prefetching()).await;
        let copy = worker.copies().remove(0);
        let whole = std::fs::read(&copy).unwrap();
        let mut bytes = whole.clone();
        damage(&mut bytes);
        if bytes.is_empty() { std::fs::remove_dir_all(copy.parent().unwrap()) } else { std::fs::write(&copy, bytes) }
            .unwrap();
        assert_eq!(worker.read(0..KEYS, 0).await.unwrap(), [Some(1); KEYS as usize]);
        worker.until(0, |_| std::fs::read(&copy).is_ok_and(|bytes| bytes == whole)).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_disk_that_cannot_be_written_costs_no_key() {
    let mut worker = Worker::empty(SMALL_MEMORY, LARGE);
    std::fs::remove_dir(worker.folder.path()).unwrap();
    std::fs::write(worker.folder.path(), "not a folder").unwrap();
    worker.fill(0..KEYS, 1, 0).await;
    assert_eq!(worker.read(0..KEYS, 0).await.unwrap(), [Some(1); KEYS as usize]);
    std::fs::remove_file(worker.folder.path()).unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_changed_byte_anywhere_in_the_store_is_damage_and_never_a_wrong_or_missing_value() {
    let intact = saved().await;
    let (name, (whole, checksum)) = intact.files.first_key_value().unwrap();
    let last_partition_and_index = (whole.len() - 1500..whole.len()).step_by(100);
    for at in (8..whole.len()).step_by(whole.len() / 10).chain(last_partition_and_index) {
        let (mut checkpoint, mut bytes) = (intact.clone(), whole.to_vec());
        bytes[at] ^= 1;
        checkpoint.files.insert(name.clone(), (bytes.into(), *checksum));
        let failure = checkpoint.alone(SMALL_MEMORY, 0).read(0..KEYS, 0).await.unwrap_err();
        assert_eq!(failure.reason, Reason::CheckpointDamaged, "at byte {at}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn without_checkpointing_state_spills_to_the_disk_until_that_is_full() {
    let folder = tempfile::tempdir().unwrap();
    let limits = Limits { memory: SMALL_MEMORY, disk: 2 << 20, folder: folder.path().into(), is_own_folder: false };
    let storage = Storage::new(None, limits, String::new());
    let table = Table::open(&storage, 0..SHARDS, None, SavedTable::default(), 0);
    let mut worker = Worker { table, storage, bucket: Arc::default(), folder };
    worker.fill(0..KEYS, 1, 0).await;
    assert_eq!(worker.read(0..KEYS, 0).await.unwrap(), [Some(1); KEYS as usize]);
    assert!(worker.storage.disk_bytes() > 0);
    for key in KEYS..10 * KEYS {
        if let Err(failure) = worker.table.put(Key::new(&key.to_le_bytes()), &[1; 100], 0).await {
            return assert!(failure.message.contains("spec.pipeline.state.disk"), "{failure}");
        }
    }
    panic!("3 MiB fitted in 2");
}
