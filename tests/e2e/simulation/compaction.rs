//! A shard's files, and the compaction that merges them while checkpoints go on.
//!
//! Each file holds a number, and the shard's position is the sum of its live files.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    rc::Rc,
};

use streamjob::checkpoint::{Author, StateFile};
use streamjob_checkpoint::StateReader;

use super::{coverage::Seen, process::Process, world::RemovedGuard};

/// One worker's way to its state files.
pub struct Files {
    pub process: Process,
    pub claim: u64,
    worker: u32,
    reader: StateReader,
    serial: Cell<u64>,
}

impl Files {
    pub fn new(process: &Process, claim: u64, worker: u32) -> Self {
        let reader = StateReader::new(process.log.clone(), "job", Some(claim));
        Self { process: process.clone(), claim, worker, reader, serial: Cell::new(0) }
    }

    pub async fn read(&self, file: &StateFile) -> u64 {
        let bytes = self.process.retry(async || self.reader.read_range(file, 0..8).await).await;
        u64::from_le_bytes(bytes[..].try_into().unwrap())
    }

    pub async fn write(&self, shard: usize, number: u64) -> StateFile {
        let serial = self.serial.replace(self.serial.get() + 1);
        let (author, name) = (Author { claim: self.claim, worker: self.worker, serial }, shard.to_string());
        let log = &self.process.log;
        self.process.retry(async || log.write_state(author, &name, number.to_le_bytes().to_vec().into()).await).await
    }

    pub async fn discard(&self, files: Vec<StateFile>) {
        for file in files {
            if self.process.log.discard_state(self.claim, &file).await.is_ok() {
                self.process.act(|world| world.saw(Seen::UnnamedFileDiscarded)).await;
            }
        }
    }
}

#[derive(Default)]
pub struct ShardFiles {
    pub live: Vec<StateFile>,
    /// What a running compaction reads, live or not.
    pub inputs: Vec<StateFile>,
    /// The paths of live files that no part has named yet.
    pub unnamed: BTreeSet<String>,
}

impl ShardFiles {
    /// Has `file` stand for the whole shard. Returns the files that collection will never hear of.
    pub fn replace_with(&mut self, file: StateFile) -> Vec<StateFile> {
        let old = std::mem::replace(&mut self.live, vec![file]);
        old.into_iter().filter(|file| self.unnamed.remove(&file.path)).collect()
    }
}

/// Merges the `inputs` of shard `number` into two files, which takes a few checkpoints' time.
pub async fn compact(files: Rc<Files>, number: usize, shard: Rc<RefCell<ShardFiles>>) {
    let (process, claim, inputs) = (&files.process, files.claim, shard.borrow().inputs.clone());
    let need = async |file| process.act(|world| world.compaction_needs(claim, file)).await;
    for file in &inputs {
        need(file.clone()).await;
    }
    let (mut sum, mut outputs) = (0, Vec::new());
    for file in &inputs {
        process.sim.sleep(1..1500).await;
        sum += files.read(file).await;
    }
    for half in [sum / 2, sum - sum / 2] {
        let output = files.write(number, half).await;
        need(output.clone()).await;
        outputs.push(output);
        process.sim.sleep(1..1500).await;
    }
    process.act(|world| world.compaction_ended(claim, inputs.iter().chain(&outputs))).await;
    let removed = process.sim.with(|world| world.removed);
    let garbage = {
        let shard = &mut *shard.borrow_mut();
        shard.inputs.clear();
        if shard.live.starts_with(&inputs) {
            process.sim.with(|world| world.saw(Seen::Compacted));
            shard.unnamed.extend(outputs.iter().map(|file| file.path.clone()));
            shard.live.splice(..inputs.len(), outputs);
            if removed == Some(RemovedGuard::DiscardsNamedFiles) { inputs.clone() } else { Vec::new() }
        } else {
            process.sim.with(|world| world.saw(Seen::CompactionOutlivedItsInputs));
            outputs
        }
    };
    files.discard(garbage).await;
}
