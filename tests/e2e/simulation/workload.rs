//! A model workload: it reads numbers into shards, and stages them for the sink.

use std::{cell::RefCell, rc::Rc};

use futures::{executor::LocalSpawner, task::LocalSpawnExt};
use serde::{Deserialize, Serialize};
use serde_json::json;
use streamjob::{
    api::{
        Reason, RestoredFrom,
        protocol::{Report, Stage},
    },
    checkpoint::{Part, Start},
};
use streamjob_worker::workload::Barrier;

use super::{
    compaction::{Files, ShardFiles, compact},
    process::Process,
    sink::{Batch, SHARDS},
    user::Flaw,
    world::RemovedGuard,
};

struct Shard {
    number: usize,
    position: u64,
    files: Rc<RefCell<ShardFiles>>,
}

#[derive(Serialize, Deserialize)]
pub struct Meta {
    /// The position of each of the part's shards, which only the invariants read.
    pub positions: Vec<(usize, u64)>,
    staged: Vec<Batch>,
    /// The paths of the files that are named only because a compaction reads them.
    only_read: Vec<String>,
}

pub struct Workload {
    process: Process,
    files: Rc<Files>,
    spawner: LocalSpawner,
    claim: u64,
    lineage: String,
    shards: Vec<Shard>,
    staged: Vec<Batch>,
    /// A last barrier has passed, so nothing more is read.
    stopped: bool,
}

impl Workload {
    /// Restores the shards of worker `index`, and publishes its share of what the checkpoint staged.
    pub async fn launch(
        process: &Process,
        start: &Start,
        index: usize,
        workers: usize,
        spawner: &LocalSpawner,
    ) -> Self {
        process.fail_on(Flaw::Incompatible, Reason::IncompatibleState).await;
        let parts = start.checkpoint.as_ref().map_or(&[][..], |checkpoint| &checkpoint.parts);
        let files = Rc::new(Files::new(process, start.claim, index as u32));
        let only_read: Vec<_> = parts.iter().flat_map(|part| meta(part).only_read).collect();
        let mut shards = Vec::new();
        for number in (index..SHARDS).step_by(workers) {
            let named = parts.iter().flat_map(|part| &part.files).filter(|file| file.name == number.to_string());
            let live: Vec<_> = named.filter(|file| !only_read.contains(&file.path)).cloned().collect();
            let mut position = 0;
            for file in &live {
                position += files.read(file).await;
            }
            shards.push(Shard {
                number,
                position,
                files: Rc::new(ShardFiles { live, ..ShardFiles::default() }.into()),
            });
        }
        let staged = parts.iter().skip(index).step_by(workers).flat_map(|part| meta(part).staged).collect();
        let (claim, lineage, spawner) = (start.claim, start.lineage.clone(), spawner.clone());
        let mut workload =
            Self { process: process.clone(), files, spawner, claim, lineage, shards, staged, stopped: false };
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
                // Now and then the new file takes the place of all others, as when their keys have expired.
                if process.act(|world| world.chance(0.3)).await {
                    let file = self.files.write(shard.number, to).await;
                    let never_named = shard.files.borrow_mut().replace_with(file);
                    self.files.discard(never_named).await;
                } else {
                    let file = self.files.write(shard.number, to - from).await;
                    shard.files.borrow_mut().live.push(file);
                }
                shard.position = to;
                let (lineage, checkpoint) = (self.lineage.clone(), barrier.id);
                self.staged.push(Batch { lineage, claim, checkpoint, shard: shard.number, records: (from, to) });
            }
        }
        Part { finished: reads && end.is_some(), ..self.name_files() }
    }

    /// Makes the part, and starts a compaction in each shard that has too many files.
    fn name_files(&self) -> Part {
        let forgets = self.process.sim.with(|world| world.removed == Some(RemovedGuard::ForgetsInputs));
        let (mut files, mut only_read) = (Vec::new(), Vec::new());
        for shard in &self.shards {
            let ShardFiles { live, inputs, unnamed } = &mut *shard.files.borrow_mut();
            let replaced = inputs.iter().filter(|file| !live.contains(file) && !forgets);
            only_read.extend(replaced.clone().map(|file| file.path.clone()));
            files.extend(live.iter().chain(replaced).cloned());
            unnamed.clear();
            if inputs.is_empty() && live.len() > 2 {
                inputs.clone_from(live);
                self.spawner.spawn_local(compact(self.files.clone(), shard.number, shard.files.clone())).unwrap();
            }
        }
        let positions = self.shards.iter().map(|shard| (shard.number, shard.position)).collect();
        Part { files, meta: json!(Meta { positions, staged: self.staged.clone(), only_read }), ..Part::default() }
    }

    pub async fn publish(&mut self) {
        let Process { sim, id, .. } = &self.process;
        for batch in std::mem::take(&mut self.staged) {
            sim.fault_point(*id).await;
            sim.with(|world| world.publish(&batch, self.claim));
        }
    }
}

pub fn meta(part: &Part) -> Meta {
    Deserialize::deserialize(&part.meta).unwrap()
}
