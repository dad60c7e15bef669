//! Attempts of one job, whose workers are threads. The test plays the checkpoint coordinator.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use arrow::{array::RecordBatch, datatypes::SchemaRef};
use fastrand::Rng;
use futures::future::try_join_all;
use serde_json::json;
use streamjob_api::{
    Pipeline, Timestamp,
    protocol::{JobId, Site, StartOrder},
};
use streamjob_checkpoint::Part;
use streamjob_sql::Plan;
use streamjob_state::Limits;
use streamjob_worker::workload::{Barrier, Context, Halt, Restored, Workload};
use timely::communication::{Hooks, allocator::ProcessBuilder};

use super::{
    connectors::{Memory, in_proportion},
    host::MemoryHost,
    input,
};
use crate::{
    dataflow::{EPOCH_BYTES, Transport},
    workload::{Environment, RunningPipeline},
};

pub const PARTITIONS: usize = 3;

pub struct Job {
    pub memory: Memory,
    pub workers: Vec<RunningPipeline>,
    pub epoch_bytes: usize,
    pub state_limits: Limits,
    pipeline: Pipeline,
    plan: Plan,
    host: Arc<MemoryHost>,
    attempts: u64,
    committed: Option<Restored>,
}

/// Fails a test that would otherwise hang.
pub async fn in_time<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(120), work).await.expect("the pipeline is stuck")
}

impl Job {
    /// Each partition of each source gets `rows` rows, none of which has arrived yet.
    pub fn new(pipeline: Pipeline, rows: usize, random: &mut Rng) -> Self {
        Self::with_input(pipeline, rows, random, |schema, _, random| input::partition(schema, rows, random))
    }

    /// `partition` makes the `rows` rows of a source's partition, given its columns and its number.
    pub fn with_input(
        pipeline: Pipeline,
        rows: usize,
        random: &mut Rng,
        mut partition: impl FnMut(&SchemaRef, usize, &mut Rng) -> RecordBatch,
    ) -> Self {
        let plan = Plan::new(&pipeline).unwrap();
        let sources = plan.sources.iter().map(|source| {
            let schema = streamjob_batch::plain(&source.schema);
            (source.spec.name.clone(), (0..PARTITIONS).map(|number| partition(&schema, number, random)).collect())
        });
        let sources = sources.collect();
        let mut job = Self::planned(pipeline, plan, sources, random);
        job.memory.most_rows_in_chunk = rows;
        job
    }

    /// `sources` holds the partitions of each source of `plan`.
    pub fn planned(
        pipeline: Pipeline,
        plan: Plan,
        sources: BTreeMap<String, Vec<RecordBatch>>,
        random: &mut Rng,
    ) -> Self {
        let sinks = plan.all_sinks().map(|sink| (sink.spec.name.clone(), Arc::default())).collect();
        let memory =
            Memory { sources, arrived: Default::default(), most_rows_in_chunk: 1, seed: random.u64(..), sinks };
        let (workers, host) = Default::default();
        let state_limits = Limits { memory: 1 << 30, disk: 0, folder: std::env::temp_dir(), is_own_folder: false };
        Self {
            memory,
            workers,
            epoch_bytes: EPOCH_BYTES,
            state_limits,
            pipeline,
            plan,
            host,
            attempts: 0,
            committed: None,
        }
    }

    /// Ends the attempt that runs, as a crash would, and starts one from the newest commit.
    pub async fn start(&mut self, workers: usize) {
        self.try_start(workers).await.unwrap();
    }

    async fn try_start(&mut self, workers: usize) -> Result<(), Halt> {
        self.workers.clear();
        self.attempts += 1;
        let spec = json!({"parallelism": workers, "checkpointing": {}, "pipeline": self.pipeline});
        let order = Arc::new(StartOrder {
            job: JobId { namespace: String::new(), name: String::new(), uid: String::new() },
            attempt: self.attempts as u32,
            spec: serde_json::from_value(spec).unwrap(),
            peers: Vec::new(),
            not_before: Timestamp::UNIX_EPOCH,
            last_checkpoint: None,
            savepoint_url: None,
            restore_spent: false,
            note: None,
            strategy: String::new(),
            restart_strategy: None,
            silence: Default::default(),
            site: Site::default(),
            check_only: false,
        });
        let threads = ProcessBuilder::new_typed_vector(workers, Hooks::default().refill, None);
        let started = threads.into_iter().zip(0..).map(|(thread, worker)| {
            let (order, restored, host) = (order.clone(), self.committed.clone(), self.host.clone());
            let context = Context { order, worker, lineage: "a".into(), claim: self.attempts, restored, host };
            let transport = Some(Transport::Threads(thread));
            let environment = Environment {
                connectors: &self.memory,
                transport,
                epoch_bytes: self.epoch_bytes,
                state_limits: self.state_limits.clone(),
            };
            RunningPipeline::start(&self.pipeline, self.plan.clone(), context, environment)
        });
        self.workers = try_join_all(started).await?;
        Ok(())
    }

    pub fn barrier(&self) -> Barrier {
        Barrier { id: self.committed.as_ref().map_or(1, |last| last.id + 1), last: false }
    }

    pub async fn snapshot(&mut self) -> Vec<Part> {
        self.try_snapshot().await.unwrap()
    }

    async fn try_snapshot(&mut self) -> Result<Vec<Part>, Halt> {
        let barrier = self.barrier();
        try_join_all(self.workers.iter_mut().map(|worker| worker.snapshot(barrier))).await
    }

    pub fn commit(&mut self, parts: Vec<Part>) -> Barrier {
        let barrier = self.barrier();
        self.committed = Some(Restored { id: barrier.id, parts, allow_data_loss: false });
        barrier
    }

    /// Whether `parts` hold every row that has arrived, and no more.
    pub fn has_caught_up(&self, parts: &[Part]) -> bool {
        let (arrived, longest) = (*self.memory.arrived.borrow(), self.memory.longest());
        let partitions = self.memory.sources.values().flatten();
        let arrived: usize = partitions.map(|rows| in_proportion(rows.num_rows(), arrived, longest)).sum();
        let read: u64 = parts.iter().map(|part| part.records.read).sum();
        assert!(read <= arrived as u64, "{read} rows were read, of {arrived}");
        read == arrived as u64
    }

    /// Runs the job to its end. `random` chooses how the input arrives and is batched, how many workers
    /// each attempt has, and where up to three of them crash: before a commit, or while publishing.
    pub async fn run_with_crashes(&mut self, random: &mut Rng) -> Result<(), Halt> {
        let rows = self.memory.longest();
        let mut crashes = random.usize(..=3);
        loop {
            self.memory.most_rows_in_chunk = rows.div_ceil([1, 5, 40][random.usize(..3)]);
            self.epoch_bytes = [0, 20_000, EPOCH_BYTES][random.usize(..3)];
            // With the least memory, nearly every key lies in a file.
            self.state_limits.memory = [rows as u64 * 20, rows as u64 * 200, 1 << 30][random.usize(..3)];
            self.try_start(random.usize(1..=4)).await?;
            loop {
                let parts = self.try_snapshot().await?;
                let (is_finished, caught_up) = (parts.iter().all(|part| part.finished), self.has_caught_up(&parts));
                if caught_up {
                    self.memory.arrived.send_modify(|arrived| *arrived = rows.min(*arrived + random.usize(1..=rows)));
                }
                let crashes_now = caught_up && crashes > 0 && random.bool();
                if crashes_now && random.bool() {
                    break;
                }
                let barrier = self.commit(parts);
                let publishing = if crashes_now { random.usize(..=self.workers.len()) } else { self.workers.len() };
                try_join_all(self.workers[..publishing].iter_mut().map(|worker| worker.publish(barrier))).await?;
                if crashes_now {
                    break;
                } else if is_finished {
                    assert!(caught_up, "the job finished before its input did");
                    return Ok(());
                }
            }
            crashes -= 1;
        }
    }
}
