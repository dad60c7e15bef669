//! Bytes that every later release must read the same.

use super::*;
use crate::value::Value;

fn row(values: &[Value]) -> Vec<u8> {
    let mut bytes = Vec::new();
    values.iter().for_each(|value| value.write(&mut bytes));
    bytes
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
    let key = row(&[Value::Bytes(b"UA"), Value::Null, Value::Int(-2), Value::Float(-0.0)]);
    assert_eq!(key, b"\x04\x02UA\x00\x01\xfe\xff\xff\xff\xff\xff\xff\xff\x03\0\0\0\0\0\0\0\0");
    assert_eq!((shard(hash(&key)), Key::new(&key).position().shard()), (53, 53));
}

#[tokio::test]
async fn bases_and_deltas_of_version_1_always_read_the_same() {
    let file = |kind: u8, window: i64, entries: &[u8]| {
        let length = entries.len() as u8;
        Bytes::from([b"SJKEYS\0\x01", &[5, kind, length + 9][..], &window.to_le_bytes(), &[length], entries].concat())
    };
    let oldest_first = [
        file(0, 10, b"\x01d\x01w\x00"),
        file(1, 10, b"\x01a\x01x\x00\x01b\x01y\xe8\x07"),
        file(0, 10, b"\x01a\x00\x00\x01c\x02zz\x00"),
        file(0, 9, b"\x01e\x01v\x00"),
    ];
    let worker = Worker::empty(LARGE, 0);
    let new_import = || Version1Import::new(&worker.storage, 0..SHARDS, Some(10), 1500);
    let mut import = new_import();
    for file in oldest_first.iter().rev() {
        import = import.add("file", file.clone()).await.unwrap();
    }
    let records = import.scan().next().await.unwrap().unwrap();
    let mut records: Vec<_> = records.iter().map(|it| (it.key.time, it.key.bytes, it.value, it.written_at)).collect();
    records.sort();
    assert_eq!(records, [(10, &b"b"[..], &b"y"[..], 1000), (10, b"c", b"zz", 1500)]);

    let whole = &oldest_first[1];
    for damaged in [whole.slice(..whole.len() - 1), [b"SJKEYS\0\x03", &whole[8..]].concat().into()] {
        assert_eq!(new_import().add("file", damaged).await.err().unwrap().reason, Reason::CheckpointDamaged);
    }
}

#[tokio::test]
async fn values_that_are_rearranged_twice_read_as_if_each_change_had_rewritten_them() {
    use ValueSource::*;
    let mut worker = Worker::empty(LARGE, 0);
    worker.table.put(Key::new(b"k"), &row(&[Value::Int(7), Value::Bytes(b"x")]), 0).await.unwrap();
    let mut checkpoint = worker.checkpoint().await;
    checkpoint.parts[0].rearrange(&[Zero, Saved(1)]);
    checkpoint = checkpoint.alone(LARGE, 0).checkpoint().await;
    checkpoint.parts[0].rearrange(&[Saved(1), Null, Saved(0)]);
    let expected = row(&[Value::Bytes(b"x"), Value::Null, Value::Int(0)]);
    assert_eq!(
        checkpoint.alone(LARGE, 0).table.get_many(&[Key::new(b"k")], 0).await.unwrap(),
        [Some(expected.clone())]
    );
    assert_eq!(checkpoint.contents().await.into_values().collect::<Vec<_>>(), [expected]);
}
