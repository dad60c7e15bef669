//! Every worker's side of the protocol, worker 0 included: it obeys commands, and ends when a peer does.

use serde::{Deserialize, Serialize};
use streamjob_api::{Failure, Reason, protocol::Ending};
use streamjob_checkpoint::Start;

use crate::{crashed, workload::Barrier};

/// What the coordinator sends to every worker. The answer is a part for a snapshot, else `null`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Command {
    Launch(Start),
    Snapshot { id: u64, last: bool },
    Publish { id: u64, last: bool },
}

/// What a worker must do before it answers a command. `W` is its running workload.
#[derive(Debug, PartialEq)]
pub enum Task<'a, W> {
    /// Restore, finish publishing what the checkpoint staged, and call [`Follower::launched`].
    Launch(Start),
    Snapshot(&'a mut W, Barrier),
    Publish(&'a mut W, Barrier),
}

pub struct Follower<W> {
    workload: Option<W>,
}

impl<W> Default for Follower<W> {
    fn default() -> Self {
        Self { workload: None }
    }
}

impl<W> Follower<W> {
    /// Fails unless the first command, and only the first, is a launch.
    pub fn handle(&mut self, command: Command) -> Result<Task<'_, W>, Failure> {
        match (command, &mut self.workload) {
            (Command::Launch(start), None) => Ok(Task::Launch(start)),
            (Command::Snapshot { id, last }, Some(workload)) => Ok(Task::Snapshot(workload, Barrier { id, last })),
            (Command::Publish { id, last }, Some(workload)) => Ok(Task::Publish(workload, Barrier { id, last })),
            _ => Err(crashed("worker 0 sent a command out of turn")),
        }
    }

    pub fn launched(&mut self, workload: W) {
        self.workload = Some(workload);
    }
}

/// How worker `me` ends when a heartbeat of `peer` carries `ending`.
///
/// No command ends a worker. It ends after worker 0 has, so none exits before all have published.
pub fn ending_after_peer(me: u32, peer: u32, ending: Ending) -> Ending {
    match ending {
        Ending::Failed(failure) => {
            Ending::Bystander { lost: peer, message: format!("worker {peer} failed ({})", failure.reason) }
        }
        Ending::Bystander { lost, message } if lost == me => {
            Ending::Failed(Failure::new(Reason::Unresponsive, message))
        }
        Ending::Completed | Ending::Bystander { .. } => ending,
        _ => Ending::Stopped,
    }
}
