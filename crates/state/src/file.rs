//! A state file: for some shards all their entries (a base), for others those that changed (a delta).

use std::sync::Mutex;

use crate::{
    codec::{Cursor, DecodeError, put_bytes, put_varint},
    map::Entry,
    shards::{SHARDS, hash},
    store::{Shard, Store},
};

const MAGIC: [u8; 8] = *b"SJKEYS\0\x01";
/// A file is read by one more thread for each this many bytes, up to the number of cores.
const THREAD_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Delta = 0,
    Base = 1,
}

pub fn begin() -> Vec<u8> {
    MAGIC.to_vec()
}

/// Appends a shard's section, unless it is a delta with nothing to say.
pub fn put_section(out: &mut Vec<u8>, number: usize, shard: &Shard, kind: Kind) {
    let (mut body, mut entries) = (Vec::new(), Vec::new());
    for (window, map) in shard {
        let put = |entry: Entry| {
            put_bytes(&mut entries, entry.key);
            put_bytes(&mut entries, entry.value.unwrap_or_default());
            put_varint(&mut entries, entry.written_at);
        };
        match kind {
            Kind::Base => map.entries().for_each(put),
            Kind::Delta => map.changes().for_each(put),
        }
        if !entries.is_empty() {
            body.extend_from_slice(&window.to_le_bytes());
            put_bytes(&mut body, &entries);
            entries.clear();
        }
    }
    if kind == Kind::Base || !body.is_empty() {
        out.extend_from_slice(&[number as u8, kind as u8]);
        put_bytes(out, &body);
    }
}

/// Applies the sections of the shards that `store` owns, and returns those that it found a base of.
pub fn apply(file: &[u8], store: &mut Store, now: u64) -> Result<Vec<usize>, DecodeError> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(file.len().div_ceil(THREAD_BYTES));
    let mut file = Cursor(file.strip_prefix(&MAGIC).ok_or(DecodeError)?);
    let (mut bodies, mut bases) = ([Cursor(&[]); SHARDS], Vec::new());
    while !file.is_empty() {
        let (number, kind, body) = (usize::from(file.byte()?), file.byte()?, Cursor(file.bytes()?));
        if kind > Kind::Base as u8 {
            return Err(DecodeError);
        }
        bodies[number] = body;
        if kind == Kind::Base as u8 && store.owned.contains(&number) {
            store.shards[number].clear();
            bases.push(number);
        }
    }
    let (open_from, now) = (store.open_from, store.ttl.map(|_| now));
    let waiting = Mutex::new(store.shards[store.owned.clone()].iter_mut().zip(&bodies[store.owned.clone()]));
    let next = || waiting.lock().ok()?.next();
    let work = || std::iter::from_fn(next).try_for_each(|(shard, body)| fill(shard, *body, open_from, now));
    std::thread::scope(|scope| {
        // If a thread cannot be started, the others do its work.
        let helpers: Vec<_> =
            (1..threads).flat_map(|_| std::thread::Builder::new().spawn_scoped(scope, work)).collect();
        helpers.into_iter().fold(work(), |all, helper| all.and(helper.join().unwrap_or(Err(DecodeError))))
    })?;
    Ok(bases)
}

/// `now` is for state that expires: a key from before `stateTtl` was set starts its lifetime then.
fn fill(shard: &mut Shard, mut body: Cursor, open_from: i64, now: Option<u64>) -> Result<(), DecodeError> {
    while !body.is_empty() {
        let (window, mut entries) = (body.i64()?, Cursor(body.bytes()?));
        if window < open_from {
            continue;
        }
        let map = shard.entry(window).or_default();
        while !entries.is_empty() {
            let (key, value, written_at) = (entries.bytes()?, entries.bytes()?, entries.varint()?);
            let written_at = now.map_or(0, |now| if written_at == 0 { now } else { written_at });
            let hash = hash(key);
            let entry = Entry { key, value: (!value.is_empty()).then_some(value), written_at };
            map.put(map.find(key, hash).0, hash, entry);
        }
        map.clear_changes();
    }
    Ok(())
}
