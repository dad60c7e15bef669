//! A savepoint: a log of one entry with its own copy of every file, outside the job's prefix.

use streamjob_api::{Reason, Storage, Timestamp, protocol::JobId};

use super::{
    Checkpoint, Log,
    copy::Copied,
    entry::{Entry, History},
    error::{Damage, Error, Result, fatal},
    layout::{self, Object},
    pause::Pause,
    scan::MOST_SCANS,
    store,
};

/// Where the savepoint `name` of `job` lives. No job's name starts with an underscore.
pub fn savepoint_storage(storage: &Storage, job: &JobId, name: &str) -> Storage {
    store::below(storage, &format!("{}/_savepoints/{}/{name}", job.namespace, job.name))
}

impl Log {
    /// Copies the newest checkpoint to `target`, unless that already holds one, and returns it. Each call starts
    /// from the first file, so large state needs a `SavepointCopy`.
    pub async fn save(&self, target: &Log, name: &str, now: Timestamp) -> Result<Checkpoint> {
        let mut copy = SavepointCopy::new(self.clone(), target.clone(), name, move || now);
        let saved = copy.run().await;
        copy.pause.end().await;
        saved
    }
}

/// Takes a savepoint in as many tries as outages make necessary. Each goes on where the last one stopped.
pub struct SavepointCopy {
    log: Log,
    target: Log,
    pause: Pause,
    /// The checkpoint that is being copied, with the log's head when it was chosen. A copy that turned to the
    /// newest after each outage might never catch up with the job.
    chosen: Option<(Entry, Checkpoint)>,
    copied: Copied,
}

impl SavepointCopy {
    pub fn new(log: Log, target: Log, name: &str, clock: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        let pause = Pause::new(log.clone(), name, Box::new(clock));
        Self { log, target, pause, chosen: None, copied: Copied::new() }
    }

    pub fn url(&self) -> &str {
        self.target.url()
    }

    /// How many files the next try need not copy or verify again.
    pub fn files_done(&self) -> usize {
        self.copied.len() + self.log.files_searched()
    }

    /// One try. Returns the checkpoint that the savepoint holds. After an outage the job's collection stays paused.
    pub async fn run(&mut self) -> Result<Checkpoint> {
        let saved = self.copy_newest().await;
        if saved.is_ok() {
            // The savepoint is whole even if this fails.
            remove_leftovers(&self.target).await.ok();
        }
        if !matches!(saved, Err(Error::Outage(_))) {
            self.pause.end().await;
        }
        saved
    }

    async fn copy_newest(&mut self) -> Result<Checkpoint> {
        let scan = self.target.scan().await?;
        if let Some(checkpoint) = scan.head.and_then(|head| head.checkpoint) {
            return Ok(checkpoint);
        }
        self.copied.retain(|path, _| scan.objects.contains_key(path));
        self.pause.renew().await?;
        let mut damage: Option<Damage> = None;
        for _ in 0..MOST_SCANS {
            let (head, checkpoint) = match self.chosen.take() {
                Some(chosen) => chosen,
                None => self.newest().await?,
            };
            self.chosen = Some((head.clone(), checkpoint.clone()));
            // Only a file that the newest checkpoint has stopped naming can have been collected.
            if let Some(damage) = damage.filter(|damage| checkpoint.files().contains_key(&*damage.object)) {
                return Err(self.log.damaged(&damage).await);
            }
            let files: Vec<_> = checkpoint.files().into_iter().map(|(path, file)| (file, path.into())).collect();
            damage = self.log.copy(&files, &self.target, &mut self.copied, Some(&mut self.pause)).await?.err();
            if damage.is_none() {
                // Another copier that finished meanwhile has removed the files that only this one needs.
                return match self.target.scan().await?.head.and_then(|head| head.checkpoint) {
                    Some(theirs) => Ok(theirs),
                    None => seal(&self.target, &head, checkpoint).await,
                };
            }
            self.chosen = None;
        }
        Err(self.log.contended())
    }

    async fn newest(&self) -> Result<(Entry, Checkpoint)> {
        let log = &self.log;
        for _ in 0..MOST_SCANS {
            let scan = log.scan().await?;
            match (log.current(&scan).await?, &scan.head) {
                (Ok(Some(checkpoint)), Some(head)) => return Ok((head.clone(), checkpoint)),
                (Ok(_), _) => {
                    let message = format!("{} has no checkpoint. Take the savepoint once the job has one.", log.url());
                    return Err(fatal(Reason::InvalidSpec, message));
                }
                (Err(_), _) if log.has_moved(&scan).await? => {}
                (Err(damage), _) => return Err(log.damaged(&damage).await),
            }
        }
        Err(log.contended())
    }
}

/// Nothing collects in a savepoint, so this clears away what killed copiers and abandoned checkpoints have left.
async fn remove_leftovers(target: &Log) -> Result<()> {
    let objects = target.objects(None).await?;
    let scan = target.scan().await?;
    let head = scan.head.as_ref().filter(|head| head.number == scan.highest);
    let Some(named) = head.and_then(|head| head.checkpoint.as_ref()).map(Checkpoint::files) else { return Ok(()) };
    let mut unnamed = Vec::new();
    for path in scan.objects.keys() {
        if matches!(Object::at(path), Some(Object::State(_) | Object::Imported(_)))
            && !named.contains_key(path.as_ref())
        {
            unnamed.push(path.clone());
        }
    }
    let deleted = target.delete(unnamed).await;
    target.abort_uploads(&objects, |_| true).await.and(deleted)
}

/// Writes the entry that makes the copied files a savepoint.
async fn seal(target: &Log, head: &Entry, checkpoint: Checkpoint) -> Result<Checkpoint> {
    let Checkpoint { id, time, .. } = checkpoint;
    let history = History {
        lineage: head.history.lineage.clone(),
        resume: Some(id),
        reached: id,
        kept: vec![checkpoint.summary()],
        ..History::default()
    };
    let writer = head.writer.clone();
    let entry = Entry { number: id, time, writer, stopped: true, history, checkpoint: Some(checkpoint.clone()) };
    target.put(&layout::entry(id), entry.encode()).await?;
    Ok(checkpoint)
}
