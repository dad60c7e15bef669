//! A run: one JobManager's folder under the job's prefix, named by its Flink job id.
//!
//! We choose the id, so that runs sort in the order in which they began. Beside what Flink writes,
//! the folder holds a record of where the run started, and two markers.

use serde::{Deserialize, Serialize};
use streamjob_api::{Failure, Reason};

use super::snapshot::{Place, Result};

pub const RECORD: &str = "run.json";
/// Flink has completed a checkpoint, so a run that has none has lost it.
pub const CHECKPOINTED: &str = "checkpointed";
/// The job has finished, whereupon Flink deletes its checkpoints.
pub const FINISHED: &str = "finished";

const VERSION: u32 = 1;

/// Written before the JobManager starts. It says all that later runs need to know of earlier ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// The snapshot that the run started from: a path below the job's prefix, or a URL.
    pub from: Option<String>,
    /// State in that snapshot that fits no operator is dropped.
    pub allow_data_loss: bool,
    /// The tokens of `spec.restore` that were acted on.
    pub tokens: Vec<String>,
    /// The checkpoint that a restore left behind, and that status may still name.
    pub superseded: Option<u64>,
    /// The JobManager's name in its namespace.
    pub host: String,
}

#[derive(Serialize, Deserialize)]
struct Versioned {
    version: u32,
    #[serde(flatten)]
    record: Record,
}

impl Record {
    pub async fn read(run: &Place) -> Result<Self> {
        let read = serde_json::from_slice::<Versioned>(&run.read(RECORD).await?).ok();
        let record = read.filter(|read| read.version == VERSION).map(|read| read.record);
        Ok(record.ok_or_else(|| damaged(run, "is damaged, or is from a later release"))?)
    }

    pub async fn write(&self, run: &Place) -> Result<()> {
        let versioned = Versioned { version: VERSION, record: self.clone() };
        run.write(RECORD, format!("{}\n", serde_json::json!(versioned)).into()).await
    }
}

pub fn damaged(run: &Place, problem: &str) -> Failure {
    let message = format!(
        "{}/{RECORD} {problem}. Put it back, or set spec.restore to {{token: <new text>, from: Checkpoint}}.",
        run.url
    );
    Failure::new(Reason::CheckpointDamaged, message)
}

/// The random half keeps the id apart from those of other jobs, as Flink's tools expect.
pub fn job_id(number: u32, random: u64) -> String {
    format!("{number:016x}{random:016x}")
}

/// The number of the run with this id. An id that Flink drew at random, or filled with zeros, has none.
pub fn number(job_id: &str) -> Option<u32> {
    let number = u32::from_str_radix(job_id.strip_prefix("00000000")?.get(..8)?, 16).ok();
    number.filter(|_| is_job_id(job_id) && !job_id.ends_with("0000000000000000"))
}

pub fn is_job_id(name: &str) -> bool {
    name.len() == 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The runs under `prefix`, newest first.
pub async fn all(prefix: &Place) -> Result<Vec<Place>> {
    let mut ids = prefix.list().await?.folders;
    ids.retain(|id| number(id).is_some());
    ids.sort();
    Ok(ids.iter().rev().map(|id| prefix.child(id)).collect())
}
