use std::{collections::BTreeMap, convert::Infallible};

use streamjob_api::Duration;

use super::{chain::MAX_FILES, shards::shard, value::Value, *};

type Files = BTreeMap<String, Vec<u8>>;

fn set(store: &mut Store, key: &[u8], value: &[u8], now: u64) {
    let Ok(()) = store.update(Key::new(key).into(), now, &mut Vec::new(), |_, out| {
        out.extend_from_slice(value);
        Ok::<_, Infallible>(())
    });
}

/// Takes a checkpoint, keeps only the files that it names, and returns the bytes that it wrote.
fn checkpoint(chain: &mut Chain, store: &mut Store, files: &mut Files, id: usize) -> usize {
    let name = format!("{id:04}");
    let written = chain.extend(&name, store).map(|bytes| (name, bytes));
    let bytes = written.as_ref().map_or(0, |(_, bytes)| bytes.len());
    files.extend(written);
    files.retain(|name, _| chain.files().contains(name));
    bytes
}

fn restore(files: &Files, mut store: Store, now: u64) -> (Chain, Store) {
    let mut chain = Chain::default();
    files.iter().for_each(|(name, bytes)| chain.restore(name, bytes, &mut store, now).unwrap());
    (chain, store)
}

fn contents(store: &Store) -> BTreeMap<Vec<u8>, Vec<u8>> {
    let entries = store.shards.iter().flat_map(|shard| shard.values()).flat_map(ArenaMap::entries);
    entries.map(|entry| (entry.key.to_vec(), entry.value.unwrap().to_vec())).collect()
}

#[test]
fn every_shard_has_one_owner_at_every_parallelism() {
    for workers in 1..=32 {
        for shard in 0..SHARDS {
            let owners: Vec<_> = (0..workers).filter(|&worker| owned(worker, workers).contains(&shard)).collect();
            assert_eq!(owners, [owner((shard as u64) << 32, workers)]);
        }
    }
}

#[test]
fn a_keys_bytes_and_shard_never_change() {
    let mut key = Vec::new();
    [Value::Bytes(b"UA"), Value::Null, Value::Int(-2), Value::Float(-0.0)]
        .into_iter()
        .for_each(|value| value.write(&mut key));
    assert_eq!(key, b"\x04\x02UA\x00\x01\xfe\xff\xff\xff\xff\xff\xff\xff\x03\0\0\0\0\0\0\0\0");
    assert_eq!(shard(hash(&key)), 53);
}

#[test]
fn a_base_and_a_delta_of_version_1_always_read_the_same() {
    let window = [0; 8];
    let base = [b"SJKEYS\0\x01", &[5, 1, 20][..], &window, &[11], b"\x01a\x01x\x00", b"\x01b\x01y\xe8\x07"].concat();
    let delta = [b"SJKEYS\0\x01", &[5, 0, 19][..], &window, &[10], b"\x01a\x00\x00", b"\x01c\x02zz\x00"].concat();
    let files = Files::from([("1".into(), base), ("2".into(), delta)]);
    let (_, store) = restore(&files, Store::new(0..SHARDS, Some(Duration::from_secs(1))), 1500);
    let entries: Vec<_> = store.shards[5][&NO_TIME].entries().collect();
    let entry = |key: &'static [u8], value: &'static [u8], written_at| Entry { key, value: Some(value), written_at };
    assert_eq!(entries, [entry(b"b", b"y", 1000), entry(b"c", b"zz", 1500)]);
}

#[test]
fn any_history_of_writes_removals_and_restarts_restores_exactly() {
    let mut random = fastrand::Rng::with_seed(7);
    let (mut store, mut chain) = (Store::new(0..SHARDS, None), Chain::default());
    let (mut model, mut files) = (BTreeMap::new(), Files::new());
    for id in 0..100 {
        for _ in 0..if id % 40 == 0 { 2000 } else { random.usize(..30) } {
            let (key, value) = (random.u16(..1500).to_le_bytes(), vec![random.u8(..); random.usize(..4) * 70]);
            set(&mut store, &key, &value, 0);
            model.insert(key.to_vec(), value);
        }
        model.retain(|_, value| !value.is_empty());
        checkpoint(&mut chain, &mut store, &mut files, id);
        assert!(files.len() <= MAX_FILES);
        if id % 9 == 0 {
            let shares = (0..3).flat_map(|worker| contents(&restore(&files, Store::new(owned(worker, 3), None), 0).1));
            assert!(shares.collect::<BTreeMap<_, _>>() == model, "checkpoint {id}, on three workers");
            (chain, store) = restore(&files, Store::new(0..SHARDS, None), 0);
        }
        assert!(contents(&store) == model, "checkpoint {id}");
    }
}

#[test]
fn with_a_hundredth_of_the_keys_changing_a_checkpoint_writes_under_a_twentieth() {
    let (mut store, mut chain, mut files) = (Store::new(0..SHARDS, None), Chain::default(), Files::new());
    (0..10_000_u32).for_each(|key| set(&mut store, &key.to_le_bytes(), &[0; 40], 0));
    let whole = checkpoint(&mut chain, &mut store, &mut files, 0);
    let mut written = 0;
    for id in 1..=64_u32 {
        (0..100).for_each(|key| set(&mut store, &(key * 100 + id).to_le_bytes(), &[1; 40], 0));
        written += checkpoint(&mut chain, &mut store, &mut files, id as usize);
    }
    assert!(written / 64 < whole / 20, "{written} bytes in 64 checkpoints, of {whole}");
    assert!(files.values().map(Vec::len).sum::<usize>() < 2 * whole);
    assert_eq!(checkpoint(&mut chain, &mut store, &mut files, 65), 0);
}

#[test]
fn a_key_expires_its_ttl_after_its_last_record_also_across_a_restart() {
    let empty = || Store::new(0..SHARDS, Some(Duration::from_secs(10)));
    let (mut store, mut files) = (empty(), Files::new());
    set(&mut store, b"old", b"1", 1000);
    set(&mut store, b"used", b"1", 1000);
    set(&mut store, b"used", b"1", 9000);
    checkpoint(&mut Chain::default(), &mut store, &mut files, 0);
    let (_, mut store) = restore(&files, empty(), 10_000);
    assert_eq!([11_000, 11_001].map(|now| store.get(Key::new(b"old"), now).is_some()), [true, false]);
    store.expire(11_001);
    assert_eq!(contents(&store).into_keys().collect::<Vec<_>>(), [b"used"]);
}

#[test]
fn keys_that_expire_between_checkpoints_are_freed_at_once_and_stay_gone() {
    let (mut store, mut chain) = (Store::new(0..SHARDS, Some(Duration::from_secs(1))), Chain::default());
    let mut files = Files::new();
    // So many that the second checkpoint is a delta.
    (0..2000_u32).for_each(|key| set(&mut store, &key.to_be_bytes(), &[1; 100], 1_000_000));
    set(&mut store, b"saved", b"1", 1000);
    checkpoint(&mut chain, &mut store, &mut files, 0);
    let before = store.bytes();
    set(&mut store, b"saved", b"longer", 1000);
    for second in 1..100_u64 {
        (0..50).for_each(|key| set(&mut store, &(second * 50 + key).to_le_bytes(), &[0; 100], second * 1000));
        store.expire(second * 1000);
        assert!(store.bytes() < before + 3 * 50 * 125, "after {second} s");
    }
    checkpoint(&mut chain, &mut store, &mut files, 1);
    assert_eq!(files.len(), 2);
    // Without the ttl, a restore would show any key whose removal was not recorded.
    assert!(contents(&restore(&files, Store::new(0..SHARDS, None), 0).1) == contents(&store));
}

#[test]
fn a_closed_window_is_freed_and_no_restore_brings_it_back() {
    let (mut store, mut chain, mut files) = (Store::new(0..SHARDS, None), Chain::default(), Files::new());
    for window in [10, 20] {
        store
            .update(Key::at(window, b"k").into(), 0, &mut Vec::new(), |_, out| std::io::Write::write_all(out, b"1"))
            .unwrap();
    }
    checkpoint(&mut chain, &mut store, &mut files, 0);
    let mut restored = Store::new(0..SHARDS, None);
    restored.open_from = 20;
    let closed = restore(&files, restored, 0).1.close_before(i64::MAX, 25);
    assert_eq!(closed.iter().map(|(start, _)| *start).collect::<Vec<_>>(), [20]);

    assert_eq!((store.close_before(i64::MAX, 25).len(), store.bytes(), store.open_from), (2, 0, 21));
    checkpoint(&mut chain, &mut store, &mut files, 1);
    assert!(files.is_empty());
}

#[test]
fn a_file_that_is_cut_short_or_of_another_version_is_refused() {
    let mut store = Store::new(0..SHARDS, None);
    set(&mut store, b"k", b"v", 0);
    let mut file = Chain::default().extend("f", &mut store).unwrap();
    assert!(Chain::default().restore("f", &file[..file.len() - 1], &mut store, 0).is_err());
    file[7] += 1;
    assert!(Chain::default().restore("f", &file, &mut store, 0).is_err());
}

#[test]
fn a_scan_finds_a_partitions_keys_in_order_on_the_worker_that_owns_it_after_a_restore() {
    let key = |bytes: &'static [u8]| Key { partition_length: 1, ..Key::new(bytes) };
    let mut table = MemoryTable::from(Store::new(0..SHARDS, None));
    for bytes in [&b"a23"[..], b"a3", b"a21", b"b2", b"a22"] {
        table.put(key(bytes), &bytes[1..], 0);
    }
    table.delete(key(b"a22"), 0);
    let files = Files::from([("1".into(), table.snapshot("1").new_file.unwrap())]);
    let table = MemoryTable::from(restore(&files, Store::new(owned(owner(hash(b"a"), 32), 32), None), 0).1);
    assert_eq!(table.scan(key(b"a2"), 0), [(b"a21".into(), b"21".into()), (b"a23".into(), b"23".into())]);
    assert_eq!(table.get_many(&[key(b"a22"), key(b"a3")], 0), [None, Some(b"3".into())]);
}

#[test]
fn operands_merge_in_order_and_timers_fire_once_by_their_time() {
    let mut table = MemoryTable::from(Store::new(0..SHARDS, None));
    let operands: Vec<_> = (0..200_u8).map(|number| (30 - 10 * i64::from(number % 3), [number])).collect();
    let mut operands = operands.iter().map(|(time, operand)| (Key::at(*time, b"k"), &operand[..]));
    let merged = table.merge_many(&mut operands, 0, &mut |_, old, operand, new| {
        new.extend([old.unwrap_or_default(), operand].concat());
        Ok(())
    });
    assert_eq!(merged, Ok(()));
    let mut fire = |watermark| -> Vec<_> {
        table.take_timers(watermark, 0).iter().map(|(time, _, value)| (time, value.to_vec())).collect()
    };
    assert_eq!(fire(30), [(10, (2..200).step_by(3).collect()), (20, (1..200).step_by(3).collect())]);
    assert_eq!(fire(30), []);
    assert_eq!(table.fired_before(), 30);
}
