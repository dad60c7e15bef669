//! From the start order to running work: wait, claim, restore, launch.

use std::{path::Path, sync::Arc};

use streamjob_api::{
    Duration, Failure, Hold, Reason, RestoredFrom, Storage, Timestamp,
    protocol::{Ending, Stage, StartOrder},
};
use streamjob_checkpoint::{Claimant, Committer, Log, Request, Start, new_lineage, store};
use tracing::info;

use super::{
    board::Board,
    crashed,
    host::WorkerHost,
    outage::Waiting,
    peers::Peers,
    program::Programs,
    random, rounds,
    workload::{Context, Halt, Launcher, Restored, Workload},
};

const SECRET_MISSING: &str = "SecretMissing";

/// This worker's part in an attempt.
#[derive(Clone)]
pub(super) struct Attempt {
    pub board: Arc<Board>,
    pub peers: Arc<Peers>,
    pub order: Arc<StartOrder>,
}

impl Attempt {
    pub async fn run(self, pipelines: Option<Arc<dyn Launcher>>) {
        match self.work(pipelines).await {
            Ok(ending) => self.board.end(ending),
            Err(halt) => self.board.halt(halt),
        }
    }

    async fn work(&self, pipelines: Option<Arc<dyn Launcher>>) -> Result<Ending, Halt> {
        // Tokio would queue file operations for a thread that never comes, and so hide the cause.
        let probe = std::thread::Builder::new().spawn(|| ());
        probe.map_err(|error| crashed(format!("cannot create a thread: {error}")))?.join().ok();
        self.wait_for_secrets().await;
        tokio::time::sleep(Duration::between(Timestamp::now(), self.order.not_before).std()).await;
        if let Some(job) = &self.order.spec.flink {
            return Ok(super::flink::work(self, job).await?);
        }
        let launcher: Arc<dyn Launcher> = match self.order.spec.program {
            Some(_) => Arc::new(Programs(self.board.clone())),
            None => pipelines.ok_or_else(|| {
                Failure::new(Reason::InvalidSpec, "this build of streamjob runs no pipelines. Use the full image.")
            })?,
        };
        if self.order.check_only {
            self.check(&*launcher).await?;
            Ok(Ending::Checked)
        } else if self.board.identity.worker == 0 {
            rounds::lead(self, &*launcher).await
        } else {
            match rounds::follow(self, &*launcher).await? {}
        }
    }

    /// A Secret that does not exist is mounted as an empty folder, which fills once it does.
    async fn wait_for_secrets(&self) {
        let has_keys = |dir: &Path| {
            let mut files = std::fs::read_dir(dir).into_iter().flatten().flatten();
            files.any(|file| !file.file_name().as_encoded_bytes().starts_with(b".."))
        };
        let host = WorkerHost::new(self, None, None);
        let mut waiting = Waiting::new(&*host, "secrets");
        while let Some((name, _)) = self.order.site.secrets.iter().find(|(_, dir)| !has_keys(dir)) {
            let remedy = match self.order.site.local {
                true => "put its keys in its folder".into(),
                false => format!("create it in the namespace {}", self.order.job.namespace),
            };
            waiting.pause(Hold::new(SECRET_MISSING, format!("Secret `{name}` is missing or empty; {remedy}"))).await;
        }
    }

    /// The job's log, if it checkpoints.
    pub fn log(&self) -> Result<Option<Log>, Failure> {
        let StartOrder { spec, job, site, .. } = &*self.order;
        if spec.checkpointing.is_some() && spec.storage().is_none() {
            return Err(Failure::new(Reason::InvalidSpec, "spec.checkpointing.storage: say where checkpoints go"));
        }
        spec.storage().map(|storage| Log::open(&store::of_job(storage, job), site)).transpose()
    }

    fn claimant(&self, log: &Log) -> Result<Claimant, Failure> {
        let order = &*self.order;
        // A savepoint is read with the job's own endpoint and keys, wherever it lies.
        let savepoint = order.savepoint_url.clone().zip(order.spec.storage());
        let savepoint = savepoint.map(|(url, storage)| Log::open(&Storage { url, ..storage.clone() }, &order.site));
        let request = Request {
            uid: order.job.uid.clone(),
            attempt: order.attempt,
            token: random()?,
            settings: order.spec.checkpointing.clone().unwrap_or_default(),
            last_checkpoint: order.last_checkpoint,
            restore: order.spec.restore.clone(),
            restore_spent: order.restore_spent,
            savepoint: savepoint.transpose()?,
        };
        Ok(Claimant::new(log.clone(), request))
    }

    fn without_log(&self) -> Result<Start, Failure> {
        let lineage = new_lineage("", Timestamp::now(), random()?);
        Ok(Start { claim: self.order.attempt.into(), lineage, checkpoint: None, allow_data_loss: false })
    }

    /// Finds what would keep the work from starting where a claim would put it. Changes nothing.
    async fn check(&self, launcher: &dyn Launcher) -> Result<(), Failure> {
        let order = Arc::new(StartOrder { check_only: true, peers: Vec::new(), ..(*self.order).clone() });
        let check = |start: &Start, files: Option<Log>| {
            launcher.check(Context { order: order.clone(), ..self.context(start, WorkerHost::new(self, files, None)) })
        };
        let Some(log) = self.log()? else { return check(&self.without_log()?, None).await };
        let (claimant, host) = (self.claimant(&log)?, WorkerHost::new(self, Some(log), None));
        let mut damaged: Option<(u64, Failure)> = None;
        loop {
            let (start, files) = host.patiently(|| claimant.preview(Timestamp::now())).await?;
            // The running attempt may have collected the files under us. It is damage only if the
            // log has not moved on.
            if let Some((_, failure)) = damaged.filter(|(claim, _)| *claim == start.claim) {
                return Err(failure);
            }
            match check(&start, Some(files)).await {
                Err(failure) if failure.reason == Reason::CheckpointDamaged => damaged = Some((start.claim, failure)),
                outcome => return outcome,
            }
        }
    }

    /// Claims the log for the whole attempt.
    pub async fn claim(&self, launcher: &dyn Launcher) -> Result<(Option<Committer>, Start), Failure> {
        let Some(log) = self.log()? else { return Ok((None, self.without_log()?)) };
        let (claimant, host) = (self.claimant(&log)?, WorkerHost::new(self, Some(log), None));
        // State that the work cannot use must not replace state that it can.
        if host.patiently(|| claimant.would_restore()).await? {
            self.check(launcher).await?;
            info!("acting on spec.restore");
        }
        let claimant = tokio::sync::Mutex::new(claimant);
        let (committer, start) =
            host.patiently(|| async { claimant.lock().await.claim(Timestamp::now()).await }).await?;
        Ok((Some(committer), start))
    }

    fn context(&self, start: &Start, host: Arc<WorkerHost>) -> Context {
        let restored = start.checkpoint.as_ref().map(|checkpoint| Restored {
            id: checkpoint.id,
            parts: checkpoint.parts.clone(),
            allow_data_loss: start.allow_data_loss,
        });
        let (order, worker) = (self.order.clone(), self.board.identity.worker);
        Context { order, worker, lineage: start.lineage.clone(), claim: start.claim, restored, host }
    }

    /// Starts the work. It is never dropped: that could block, or close sockets and so look like
    /// the cause of an ending that it only follows.
    pub async fn launch(&self, launcher: &dyn Launcher, start: &Start) -> Result<&'static mut dyn Workload, Halt> {
        let (board, order) = (self.board.clone(), &self.order);
        let origin = match &start.checkpoint {
            Some(checkpoint) => format!("resumes from checkpoint {} of {}", checkpoint.id, checkpoint.time),
            None if order.spec.checkpointing.is_some() => {
                "has no checkpoint to resume from, so state starts empty".into()
            }
            None => "has no checkpointing, so state starts empty".into(),
        };
        info!("attempt {} {origin}; restart strategy: {}", order.attempt, order.strategy);
        let restored_from = start.checkpoint.as_ref().map(|from| RestoredFrom { id: from.id, time: from.time });
        board.update(|report| report.restored_from = restored_from);

        let context = self.context(start, WorkerHost::new(self, self.log()?, Some(start.claim)));
        let workload = Box::leak(launcher.start(context).await?);
        board.update(|report| report.stage = Stage::Running);
        let drained = workload.drained();
        tokio::spawn(async move {
            loop {
                drained.notified().await;
                board.tell(|pulse| pulse.drained += 1);
                board.hurry.notify_one();
            }
        });
        Ok(workload)
    }
}
