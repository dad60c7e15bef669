//! Whatever is written reads back, wherever it lies.

use fastrand::Rng;

use super::*;

const KEYS: u16 = 3000;

/// Ten keys share each partition, which is their first two bytes.
fn key_bytes(number: u16) -> [u8; 3] {
    let [low, high] = (number / 10).to_le_bytes();
    [low, high, (number % 10) as u8]
}

fn key(bytes: &[u8]) -> Key<'_> {
    Key { partition_length: 2, ..Key::new(bytes) }
}

async fn some_work(workers: &mut [Worker], model: &mut Contents, random: &mut Rng) {
    let (count, chosen) = (workers.len(), random.usize(..workers.len()));
    let keys = (0..random.usize(1..400)).map(|_| key_bytes(random.u16(..KEYS)));
    let keys: Vec<_> = keys.filter(|bytes| owner(hash(&bytes[..2]), count) == chosen).collect();
    let table = &mut workers[chosen].table;
    let value = |model: &Contents, bytes: &[u8]| model.get(&(NO_TIME, bytes.to_vec())).cloned();
    match random.u8(..5) {
        0 => {
            let found = table.get_many(&keys.iter().map(|bytes| key(bytes)).collect::<Vec<_>>(), 0).await.unwrap();
            assert_eq!(found, keys.iter().map(|bytes| value(model, bytes)).collect::<Vec<_>>());
        }
        1 => {
            for bytes in &keys {
                let value = vec![random.u8(..); [0, 0, 30, 150, 900][random.usize(..5)]];
                table.put(key(bytes), &value, 0).await.unwrap();
                model.insert((NO_TIME, bytes.to_vec()), value);
            }
        }
        _ => {
            // A value grows by its operands, and is removed once it is long.
            let appended = |old: Option<&[u8]>, operand: &[u8]| match [old.unwrap_or_default(), operand].concat() {
                long if long.len() > 200 => Vec::new(),
                short => short,
            };
            let operand = [random.u8(..); 40];
            let operands: Vec<_> = keys.iter().map(|bytes| (key(bytes), &operand[..])).collect();
            let merge = &mut |_: Key, old: Option<&[u8]>, operand: &[u8], new: &mut Vec<u8>| {
                *new = appended(old, operand);
                Ok(())
            };
            table.merge_many(&operands, 0, merge).await.unwrap();
            for bytes in &keys {
                model.insert((NO_TIME, bytes.to_vec()), appended(value(model, bytes).as_deref(), &operand));
            }
        }
    }
    model.retain(|_, value| !value.is_empty());
    if random.bool() {
        table.maintain(0).unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn any_history_of_writes_crashes_and_rescales_reads_as_a_map_would() {
    for seed in 0..std::env::var("STREAMJOB_SEEDS").map_or(3, |seeds| seeds.parse().unwrap()) {
        println!("seed {seed}");
        let (mut random, mut committed, mut model) = (Rng::with_seed(seed), Checkpoint::default(), Contents::new());
        for _ in 0..6 {
            let (count, memory) = (random.usize(1..=3), [SMALL_MEMORY / 4, SMALL_MEMORY, LARGE][random.usize(..3)]);
            let disk = [0, 100 << 10, LARGE][random.usize(..3)];
            let workers = (0..count).map(|worker| committed.restore(owned(worker, count), memory, disk, None, 0));
            let (mut workers, mut running) = (workers.collect::<Vec<_>>(), model.clone());
            for _ in 0..60 {
                some_work(&mut workers, &mut running, &mut random).await;
                assert!(workers.iter().all(|worker| worker.storage.disk_bytes() <= disk));
                if random.u8(..4) == 0 {
                    (committed, model) = (Checkpoint::of(&mut workers).await, running.clone());
                }
            }
            assert!(committed.contents().await == model);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_table_ten_times_the_budget_keeps_within_it() {
    let mut worker = Worker::empty(SMALL_MEMORY, LARGE);
    for start in (0..20_000).step_by(100) {
        worker.fill(start..start + 100, 1, 0).await;
        assert!(worker.table.memory() < SMALL_MEMORY as usize, "after {start} keys");
    }
    assert_eq!(worker.read(19_000..21_000, 0).await.unwrap(), [[Some(1); 1000], [None; 1000]].concat());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_table_is_written_to_while_its_snapshot_uploads_and_the_snapshot_stays_as_it_was() {
    let mut worker = Worker::empty(LARGE, LARGE);
    worker.fill(0..1000, 1, 0).await;
    let bucket = worker.bucket.clone();
    let outage = bucket.writing.write().await;
    let mut snapshot = worker.table.snapshot();
    worker.fill(500..1500, 2, 0).await;
    assert_eq!(worker.read(499..501, 0).await.unwrap(), [Some(1), Some(2)]);
    drop(outage);
    let checkpoint = Checkpoint { parts: vec![snapshot.upload().await.unwrap()], files: bucket.files.lock().clone() };
    assert_eq!(checkpoint.alone(LARGE, 0).read(999..1001, 0).await.unwrap(), [Some(1), None]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restore_reads_only_what_is_asked_for_and_then_fetches_the_rest_ahead() {
    let mut worker = Worker::empty(LARGE, 0);
    worker.fill(0..20_000, 1, 0).await;
    let checkpoint = worker.checkpoint().await;
    let mut worker = checkpoint.alone(LARGE, LARGE);
    assert_eq!(worker.read(7..8, 0).await.unwrap(), [Some(1)]);
    assert!(worker.bucket.bytes_read.load(Ordering::SeqCst) < 20_000);

    worker.table.delete(Key::new(&8_u32.to_le_bytes()), 0).await.unwrap();
    worker.fill(9..10, 2, 0).await;
    worker.until(0, |worker| worker.table.memory() > 2_000_000 && worker.table.is_in_memory()).await;
    assert_eq!(worker.checkpoint().await.alone(LARGE, 0).read(7..10, 0).await.unwrap(), [Some(1), None, Some(2)]);
    worker.bucket.files.lock().clear();
    worker.copies().iter().for_each(|copy| std::fs::remove_file(copy).unwrap());
    assert_eq!(worker.read(7..11, 0).await.unwrap(), [Some(1), None, Some(2), Some(1)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn with_a_hundredth_of_the_keys_changing_a_checkpoint_writes_under_a_twentieth() {
    let (mut worker, mut random) = (Worker::empty(LARGE, LARGE), Rng::with_seed(1));
    worker.fill(0..5000, 0, 0).await;
    worker.checkpoint().await;
    let whole = worker.bucket.bytes_written.swap(0, Ordering::SeqCst);
    for round in 1..=250 {
        worker.fill((0..50).map(|_| random.u32(..5000)), round, 0).await;
        worker.checkpoint().await;
        worker.until(0, |worker| !worker.table.is_compacting()).await;
        assert!(worker.bucket.bytes() < whole * 5 / 2);
    }
    let written = worker.bucket.bytes_written.swap(0, Ordering::SeqCst);
    assert!(written / 250 < whole / 20, "{written} bytes in 250 checkpoints, of {whole}");
    worker.checkpoint().await;
    assert_eq!(worker.bucket.bytes_written.load(Ordering::SeqCst), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_partition_may_span_many_blocks_and_files() {
    let mut worker = Worker::empty(4 << 20, 0);
    let keys: Vec<_> = (0..6000_u32).map(|number| number.to_be_bytes()).collect();
    for bytes in keys.iter().step_by(2) {
        worker.table.put(key(bytes), &[bytes[3]; 200], 0).await.unwrap();
    }
    let mut worker = worker.checkpoint().await.alone(SMALL_MEMORY, 0);
    let found = worker.table.get_many(&keys.iter().map(|bytes| key(bytes)).collect::<Vec<_>>(), 0).await.unwrap();
    assert!(found.into_iter().eq(keys.iter().map(|bytes| (bytes[3] % 2 == 0).then(|| vec![bytes[3]; 200]))));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_scan_without_a_copy_on_the_disk_reads_in_long_requests() {
    let mut worker = Worker::empty(LARGE, 0);
    worker.fill(0..20_000, 1, 0).await;
    let worker = worker.checkpoint().await.alone(LARGE, 0);
    let (mut scan, mut count) = (worker.table.scan_all(0), 0);
    while let Some(records) = scan.next().await.unwrap() {
        count += records.len();
    }
    assert!(count == 20_000 && worker.bucket.ranges_read.load(Ordering::SeqCst) < 10);
}
