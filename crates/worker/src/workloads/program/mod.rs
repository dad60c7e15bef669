//! A checkpointed `program`: the user's own process, whose state is a folder of numbered files.

mod folders;
mod monitor;
mod running;

use std::sync::Arc;

use async_trait::async_trait;
use folders::Folders;
pub(crate) use monitor::STOP_TIME;
use running::Running;
use serde_json::json;
use streamjob_api::{Failure, Hold, Reason};
use streamjob_checkpoint::{Checkpoint, Part, StateFile};
use tokio::sync::Notify;

use crate::{
    state::WorkerState,
    workload::{Barrier, Context, Halt, Launcher, Workload},
};

pub(crate) struct Programs(pub Arc<WorkerState>);

/// What identifies a part as a program's, in this format.
fn meta() -> serde_json::Value {
    json!({"program": 1})
}

/// The files of all workers in the restored checkpoint.
fn restored_files(context: &Context) -> Result<Vec<&StateFile>, Failure> {
    match &context.restored {
        Some(restored) if restored.parts.iter().all(|part| part.meta == meta()) => {
            Ok(restored.parts.iter().flat_map(|part| &part.files).collect())
        }
        Some(restored) if !restored.allow_data_loss => {
            let message = format!(
                "checkpoint {} was not written by a program. Undo the edit, or drop the state: set spec.restore to \
                 {{token: <new text>, from: Empty}}.",
                restored.id
            );
            Err(Failure::new(Reason::IncompatibleState, message))
        }
        Some(restored) => {
            context
                .host
                .give_up(format!("the state of checkpoint {}, which no program wrote, was dropped", restored.id));
            Ok(Vec::new())
        }
        None => Ok(Vec::new()),
    }
}

/// The warning for a checkpoint in which no worker has a file.
pub(crate) fn without_state(checkpoint: &Checkpoint) -> Option<Hold> {
    let message = "the program has written no state, so a restart would start it empty. It must keep files that are \
                   named by a number in $STREAMJOB_STATE_DIR.";
    checkpoint.parts.iter().all(|part| part.files.is_empty()).then(|| Hold::new("NoState", message))
}

#[async_trait]
impl Launcher for Programs {
    async fn start(&self, context: Context) -> Result<Box<dyn Workload>, Halt> {
        let folders = Folders::restore(&context, restored_files(&context)?).await?;
        let drained = Arc::new(Notify::new());
        let running = match context.order.site.local || context.order.spec.restarts_in_place() {
            true => Running::spawn(&context, &folders, drained.clone())?,
            false => Running::beside(self.0.clone(), &context.order.site.scratch_dir).await,
        };
        Ok(Box::new(Program { folders, running, drained }))
    }

    async fn check(&self, context: Context) -> Result<(), Failure> {
        restored_files(&context).map(drop)
    }
}

struct Program {
    folders: Folders,
    running: Running,
    drained: Arc<Notify>,
}

#[async_trait]
impl Workload for Program {
    async fn snapshot(&mut self, barrier: Barrier) -> Result<Part, Halt> {
        if barrier.last {
            self.running.stop().await?;
        }
        // Asked before the files are read, or its last writes could miss the last checkpoint.
        let finished = self.running.has_finished();
        Ok(Part { files: self.folders.save().await?, meta: meta(), finished, ..Part::default() })
    }

    async fn publish(&mut self, _: Barrier) -> Result<(), Halt> {
        Ok(self.folders.publish().await?)
    }

    fn drained(&self) -> Arc<Notify> {
        self.drained.clone()
    }
}
