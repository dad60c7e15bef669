//! Entries that leave a table by their time.

use fastrand::Rng;

use super::*;

async fn fire(table: &mut Table, watermark: i64, latest: i64) -> Vec<((i64, Vec<u8>), Vec<u8>)> {
    let mut fired = Vec::new();
    while let Some(due) = table.take_timers(watermark, latest).await.unwrap() {
        fired.extend(due.iter().map(|timer| ((timer.key.time, timer.key.bytes.to_vec()), timer.value.to_vec())));
    }
    assert!(fired.is_sorted_by_key(|((time, _), _)| *time));
    fired.sort();
    fired
}

#[tokio::test(flavor = "multi_thread")]
async fn each_timer_fires_once_and_in_order_though_workers_have_clocks_of_their_own() {
    for seed in 0..std::env::var("STREAMJOB_SEEDS").map_or(3, |seeds| seeds.parse().unwrap()) {
        println!("seed {seed}");
        let (mut random, mut checkpoint, mut model, mut now) =
            (Rng::with_seed(seed), Checkpoint::default(), Contents::new(), -20);
        for _ in 0..6 {
            let (count, memory) = (random.usize(1..=3), [SMALL_MEMORY / 2, LARGE][random.usize(..2)]);
            let workers = (0..count).map(|worker| checkpoint.restore(owned(worker, count), memory, LARGE, None, 0));
            let mut workers: Vec<_> = workers.collect();
            for _ in 0..20 {
                for _ in 0..150 {
                    let (time, key) = (now + random.i64(0..30), random.u8(..).to_le_bytes());
                    let value = vec![random.u8(..); random.usize(..3) * 50];
                    workers[owner(hash(&key), count)].table.put(Key::at(time, &key), &value, 0).await.unwrap();
                    model.insert((time, key.to_vec()), value);
                }
                model.retain(|_, value| !value.is_empty());
                let chosen = random.usize(..count);
                now += random.i64(1..3);
                let due = model.extract_if(.., |(time, key), _| *time < now && owner(hash(key), count) == chosen);
                assert!(fire(&mut workers[chosen].table, now, 0).await == due.collect::<Vec<_>>());
                workers[chosen].table.maintain(0).unwrap();
                if random.bool() {
                    Checkpoint::of(&mut workers).await;
                }
            }
            checkpoint = Checkpoint::of(&mut workers).await;
            assert!(checkpoint.contents().await == model);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn closed_windows_leave_the_store_and_the_end_of_input_closes_none_beyond_the_latest_event() {
    for memory in [SMALL_MEMORY, LARGE] {
        let mut worker = Worker::empty(memory, LARGE);
        for (window, key) in [10, 20, 9000].into_iter().flat_map(|window| (0..1000_u32).map(move |key| (window, key))) {
            worker.table.put(Key::at(window, &key.to_le_bytes()), &[1; 100], 0).await.unwrap();
        }
        worker.checkpoint().await;
        assert_eq!(worker.table.next_timer(), Some(10));
        assert_eq!((fire(&mut worker.table, 20, 25).await.len(), worker.table.fired_before()), (1000, 20));
        assert_eq!(fire(&mut worker.table, 20, 25).await, []);

        let mut worker = worker.checkpoint().await.alone(memory, LARGE);
        assert_eq!((fire(&mut worker.table, i64::MAX, 25).await.len(), worker.table.fired_before()), (2000, 21));
        let checkpoint = worker.checkpoint().await;
        assert_eq!((checkpoint.files.len(), checkpoint.alone(memory, 0).table.fired_before()), (0, 21));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn timers_that_are_not_due_cost_no_read_and_are_not_loaded_beyond_the_budget() {
    let mut worker = Worker::empty(LARGE, 0);
    for time in [10].into_iter().chain(1000..6000) {
        worker.table.put(Key::at(time, &time.to_le_bytes()), b"x", 0).await.unwrap();
    }
    // By the size of its files it would fit.
    let mut worker = worker.checkpoint().await.alone(1 << 20, 0);
    worker.until(0, |worker| worker.table.memory() > 0).await;
    worker.until(0, |worker| worker.table.memory() == 0 || worker.table.is_in_memory()).await;
    assert!(!worker.table.is_in_memory());

    assert_eq!((fire(&mut worker.table, 20, 0).await.len(), worker.table.next_timer()), (1, Some(1000)));
    worker.bucket.ranges_read.store(0, Ordering::SeqCst);
    assert_eq!(fire(&mut worker.table, 1000, 0).await, []);
    assert_eq!(worker.bucket.ranges_read.load(Ordering::SeqCst), 0);
}
