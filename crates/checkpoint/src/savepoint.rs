//! A savepoint: a log of one entry with its own copy of every file, outside the job's prefix.

use streamjob_api::{Duration, Reason, Storage, Timestamp, protocol::JobId};

use super::{
    Checkpoint, Log,
    entry::{Entry, History},
    error::{Result, fatal},
    layout,
    scan::MOST_SCANS,
    store,
};

/// How long a copy may keep the job from collecting, should the copier die.
const PAUSE: Duration = Duration::from_secs(30 * 60);

/// Where the savepoint `name` of `job` lives. No job's name starts with an underscore.
pub fn savepoint_storage(storage: &Storage, job: &JobId, name: &str) -> Storage {
    store::below(storage, &format!("{}/_savepoints/{}/{name}", job.namespace, job.name))
}

impl Log {
    /// Copies the newest checkpoint to `target`, unless that already holds one, and returns it.
    pub async fn save(&self, target: &Log, name: &str, now: Timestamp) -> Result<Checkpoint> {
        if let Some(checkpoint) = target.scan().await?.head.and_then(|head| head.checkpoint) {
            return Ok(checkpoint);
        }
        // The job lists the log after each commit and before it collects. So it either sees this, or
        // deletes nothing that the checkpoint we are about to read still needs.
        let pause = layout::pause(PAUSE.after(now), name);
        self.touch(&pause).await?;
        let saved = self.copy_newest(target).await;
        // Nothing collects in a savepoint, so clear away what a copier that was killed has left.
        if saved.is_ok()
            && let Ok(objects) = target.objects(None).await
        {
            target.abort_uploads(&objects, |_| true).await.ok();
        }
        // The pause ends by itself if this fails.
        self.delete(vec![pause]).await.ok();
        saved
    }

    async fn copy_newest(&self, target: &Log) -> Result<Checkpoint> {
        for _ in 0..MOST_SCANS {
            let scan = self.scan().await?;
            let damage = match (self.current(&scan).await?, &scan.head) {
                (Err(damage), _) => damage,
                (Ok(Some(checkpoint)), Some(head)) => {
                    let files = checkpoint.files().into_iter().map(|(path, file)| (file, path.into()));
                    match self.copy(&files.collect::<Vec<_>>(), target).await? {
                        Ok(()) => return seal(target, head, checkpoint).await,
                        Err(damage) => damage,
                    }
                }
                (Ok(_), _) => {
                    let message = format!("{} has no checkpoint. Take the savepoint once the job has one.", self.url());
                    return Err(fatal(Reason::InvalidSpec, message));
                }
            };
            if !self.has_moved(&scan).await? {
                return Err(self.damaged(&damage).await);
            }
        }
        Err(self.contended())
    }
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
