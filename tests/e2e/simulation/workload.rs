//! A model workload: it reads numbers into shards, and stages them for the sink.

use serde::Deserialize;
use serde_json::json;
use streamjob::{
    api::{
        Reason, RestoredFrom,
        protocol::{Report, Stage},
    },
    checkpoint::{Author, Part, Start, StateFile},
};
use streamjob_worker::workload::Barrier;

use super::{
    process::Process,
    sink::{Batch, SHARDS},
    user::Flaw,
};

struct Shard {
    number: usize,
    position: u64,
    /// Named again by each checkpoint for as long as the position stands still.
    file: Option<StateFile>,
}

pub struct Workload {
    process: Process,
    worker: u32,
    claim: u64,
    lineage: String,
    shards: Vec<Shard>,
    staged: Vec<Batch>,
    /// A last barrier has passed, so nothing more is read.
    stopped: bool,
}

impl Workload {
    /// Restores the shards of worker `index`, and publishes its share of what the checkpoint staged.
    pub async fn launch(process: &Process, start: &Start, index: usize, workers: usize) -> Self {
        process.fail_on(Flaw::Incompatible, Reason::IncompatibleState).await;
        let parts = start.checkpoint.as_ref().map_or(&[][..], |checkpoint| &checkpoint.parts);
        let mut shards = Vec::new();
        for number in (index..SHARDS).step_by(workers) {
            let file = parts.iter().flat_map(|part| &part.files).find(|file| file.name == number.to_string());
            let mut position = 0;
            if let Some(file) = file {
                let bytes = process.retry(async || process.log.read_state(file).await).await;
                position = u64::from_le_bytes(bytes[..].try_into().unwrap());
            }
            shards.push(Shard { number, position, file: file.cloned() });
        }
        let staged = parts.iter().skip(index).step_by(workers).flat_map(|part| meta(part).1).collect();
        let (worker, claim, lineage) = (index as u32, start.claim, start.lineage.clone());
        let mut workload = Self { process: process.clone(), worker, claim, lineage, shards, staged, stopped: false };
        workload.publish().await;
        let restored_from = start.checkpoint.as_ref().map(|from| RestoredFrom { id: from.id, time: from.time });
        let running = |report: &mut Report| (report.restored_from, report.stage) = (restored_from, Stage::Running);
        process.act(|world| world.update(process.id, running)).await;
        workload
    }

    /// Reads a random amount, so that an attempt which repeats a checkpoint stages other batches.
    pub async fn snapshot(&mut self, barrier: Barrier) -> Part {
        let (process, claim) = (&self.process, self.claim);
        let reads = !std::mem::replace(&mut self.stopped, barrier.last);
        let end = process.act(|world| world.sink.end).await;
        for shard in self.shards.iter_mut().filter(|_| reads) {
            let more = process.act(|world| world.random.u64(..4).saturating_sub(1)).await;
            let (from, to) = (shard.position, end.unwrap_or(shard.position + more));
            if to > from {
                let author = Author { claim, worker: self.worker, serial: barrier.id };
                let name = shard.number.to_string();
                let write = async || process.log.write_state(author, &name, to.to_le_bytes().to_vec().into()).await;
                (shard.position, shard.file) = (to, Some(process.retry(write).await));
                let (lineage, checkpoint) = (self.lineage.clone(), barrier.id);
                self.staged.push(Batch { lineage, claim, checkpoint, shard: shard.number, records: (from, to) });
            }
        }
        let positions: Vec<_> = self.shards.iter().map(|shard| (shard.number, shard.position)).collect();
        let files = self.shards.iter().filter_map(|shard| shard.file.clone()).collect();
        Part { files, meta: json!((positions, &self.staged)), finished: reads && end.is_some(), ..Part::default() }
    }

    pub async fn publish(&mut self) {
        let Process { sim, id, .. } = &self.process;
        for batch in std::mem::take(&mut self.staged) {
            sim.fault_point(*id).await;
            sim.with(|world| world.publish(&batch, self.claim));
        }
    }
}

/// The position of each of a part's shards, which only the invariants read, and what the part staged.
pub fn meta(part: &Part) -> (Vec<(usize, u64)>, Vec<Batch>) {
    Deserialize::deserialize(&part.meta).unwrap()
}
