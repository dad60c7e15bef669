//! Listens to the peers' heartbeats, and so learns of their holds, their stop orders and how they
//! ended, or that they fell silent.
//!
//! A heartbeat connection carries data one way only, so TCP never resets it while the last heartbeat
//! is unread. A worker that wakes from a freeze can therefore still read that it was the one lost.

use std::time::Duration;

use futures::future::join_all;
use streamjob_api::protocol::{Ending, StartOrder};

use super::{Channel, Peers, Wire, within};
use crate::{
    coordinator::ending_after_peer,
    crashed,
    state::{Heartbeat, WorkerState},
};

pub(crate) const LONGEST_PERIOD: Duration = Duration::from_millis(500);

/// How often a worker shows its peers and its supervisor that it lives.
pub(crate) fn heartbeat_period(order: &StartOrder) -> Duration {
    LONGEST_PERIOD.min(order.silence.std() / 5)
}

/// Connects to every neighbour's heartbeats, or says how this worker ends for lack of one.
pub(crate) async fn connect(
    peers: &Peers,
    order: &StartOrder,
    neighbours: Vec<u32>,
) -> Result<Vec<(u32, Wire)>, Ending> {
    let channel = &Channel::Heartbeat(heartbeat_period(order));
    let calls = neighbours.into_iter().map(async |peer| {
        let address = order.peers[peer as usize].data;
        let problem = match within(order.silence.std(), peers.call(channel, peer, address)).await {
            Some(Ok(socket)) => return Ok((peer, Wire::new(socket))),
            Some(Err(error)) => error.to_string(),
            None => format!("no answer in {}", order.silence),
        };
        Err(Ending::Bystander { lost: peer, message: format!("cannot reach worker {peer} at {address}: {problem}") })
    });
    futures::future::try_join_all(calls).await
}

/// Ends this worker when a neighbour ends or falls silent.
pub(crate) async fn listen(state: &WorkerState, order: &StartOrder, neighbours: Vec<(u32, Wire)>) {
    let listeners =
        neighbours.into_iter().map(async |(peer, wire)| state.end(listen_to(state, order, peer, wire).await));
    tokio::join!(join_all(listeners), async { state.end(unexplained(state, order).await) });
}

async fn listen_to(state: &WorkerState, order: &StartOrder, peer: u32, mut wire: Wire) -> Ending {
    let lost = |what: &str| Ending::Bystander { lost: peer, message: format!("worker {peer} {what}") };
    let mut before = Heartbeat::default();
    loop {
        let heartbeat: Heartbeat = match within(order.silence.std(), wire.receive()).await {
            Some(Ok(heartbeat)) => heartbeat,
            Some(Err(_)) => return lost("went away"),
            None => return lost(&format!("said nothing for {}", order.silence)),
        };
        if let Some(ending) = heartbeat.ending {
            return ending_after_peer(state.identity.worker, peer, ending);
        }
        state.watchdog.set_held(peer, heartbeat.held);
        if let (Some(stop), None) = (heartbeat.stop, before.stop) {
            state.stop(stop);
        }
        if heartbeat.drained != before.drained {
            state.trigger.notify_one();
        }
        if heartbeat.awaited != before.awaited {
            state.watchdog.awaits_peers(peer);
        }
        if heartbeat.progress != before.progress {
            state.watchdog.renew(peer);
        }
        before = heartbeat;
    }
}

/// The ending of a worker that lost a connection while all its peers kept sending heartbeats.
async fn unexplained(state: &WorkerState, order: &StartOrder) -> Ending {
    state.peer_lost.subscribe().wait_for(|lost| *lost).await.ok();
    if order.spec.parallelism > 1 {
        within(order.silence.std() * 3 / 2, std::future::pending::<()>()).await;
    }
    let broke = || crashed("a connection to another worker broke, though all of them still answer");
    Ending::Failed(state.failure_after_loss.get().cloned().unwrap_or_else(broke))
}
