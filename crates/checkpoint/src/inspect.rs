//! Lists and verifies the checkpoints of a job or a savepoint, from the store alone.

use std::sync::Arc;

use object_store::ObjectStore;
use serde::Serialize;
use streamjob_api::{CheckpointSummary, Duration, Records, Timestamp};

use super::{Checkpoint, Log, Part, error::Result, verified::Verified};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Inspection {
    /// The resource that wrote last. Absent if there is no intact entry.
    pub uid: Option<String>,
    pub attempt: Option<u32>,
    pub lineage: Option<String>,
    /// The last writer stopped cleanly.
    pub stopped: bool,
    /// The checkpoint that the next attempt starts from. Absent if it starts empty, or cannot start.
    pub resumes_from: Option<u64>,
    /// The restore tokens that were acted on.
    pub restores: Vec<String>,
    /// What keeps the next attempt from starting.
    pub damage: Option<String>,
    /// The retained checkpoints, oldest first.
    pub checkpoints: Vec<Inspected>,
}

/// A retained checkpoint. If its entry is damaged, the fields from `workers` to `finished` are zero.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Inspected {
    pub id: u64,
    pub time: Timestamp,
    pub bytes: u64,
    pub duration: Duration,
    pub workers: usize,
    pub files: usize,
    pub records: Records,
    /// The job had read all its input.
    pub finished: bool,
    /// The first object that is not as it was written. Absent: every byte was read and is right.
    pub damage: Option<String>,
    #[serde(skip)]
    pub parts: Vec<Part>,
}

impl Log {
    /// The retained checkpoint `id`, or else the one to resume from. Its files are not verified.
    pub async fn retained(&self, id: Option<u64>) -> Result<Option<Checkpoint>> {
        let scan = self.scan().await?;
        let found = match id {
            Some(id) if scan.kept().iter().any(|kept| kept.id == id) => self.checkpoint(id).await?.map(Some),
            Some(_) => Ok(None),
            None => self.current(&scan).await?,
        };
        match found {
            Ok(checkpoint) => Ok(checkpoint),
            Err(damage) => Err(self.damaged(&damage).await),
        }
    }
}

/// Reads all that is retained in `store`, which starts at a job's prefix or a savepoint.
pub async fn inspect(store: Arc<dyn ObjectStore>) -> Result<Inspection> {
    let log = Log::new(store, "the store");
    let scan = log.scan().await?;
    let mut verified = Verified::new();
    let mut checkpoints = Vec::new();
    // Newest first, since a running job collects the others soonest.
    for kept in scan.kept().iter().rev() {
        let CheckpointSummary { id, time, bytes, duration } = *kept;
        let known = Inspected { id, time, bytes, duration, ..Inspected::default() };
        checkpoints.push(match log.checkpoint(kept.id).await? {
            Err(damage) => Inspected { damage: Some(damage.to_string()), ..known },
            Ok(checkpoint) => Inspected {
                workers: checkpoint.parts.len(),
                files: checkpoint.files().len(),
                records: checkpoint.records(),
                finished: checkpoint.parts.iter().all(|part| part.finished),
                damage: log.verify(&checkpoint, &mut verified).await?.err().map(|damage| damage.to_string()),
                parts: checkpoint.parts,
                ..known
            },
        });
    }
    checkpoints.reverse();
    if checkpoints.iter().any(|checkpoint| checkpoint.damage.is_some()) {
        // What a running job has collected in the meantime is not damaged.
        let later = log.scan().await?;
        checkpoints.retain(|found| found.damage.is_none() || later.kept().iter().any(|kept| kept.id == found.id));
    }
    let damage = scan.damage.as_ref().map(ToString::to_string);
    let Some(head) = scan.head else { return Ok(Inspection { damage, ..Inspection::default() }) };
    let resumed = checkpoints.iter().find(|checkpoint| Some(checkpoint.id) == head.history.resume);
    let damage = damage.or_else(|| resumed?.damage.clone());
    Ok(Inspection {
        uid: Some(head.writer.uid),
        attempt: Some(head.writer.attempt),
        lineage: Some(head.history.lineage),
        stopped: head.stopped,
        resumes_from: head.history.resume.filter(|_| damage.is_none()),
        restores: head.history.restores,
        damage,
        checkpoints,
    })
}
