//! Heartbeats. Each worker listens to its peers', and so learns of their holds, their wish to stop
//! and how they ended, or that they fell silent.
//!
//! A heartbeat connection carries data one way only. So it is never reset with a last word unread,
//! and a worker that wakes from a freeze learns that it was the one who was lost.

use std::{io, time::Duration};

use futures::future::join_all;
use serde::{Deserialize, Serialize};
use streamjob_api::{
    Failure, Reason,
    protocol::{Ending, StartOrder, StopOrder},
};

use super::{
    board::Board,
    crashed,
    peers::{Channel, Peers},
    watchdog::within,
    wire::Wire,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Pulse {
    /// The worker is waiting out an outage.
    pub held: bool,
    pub stop: Option<StopOrder>,
    /// How often its workload has asked for an early round.
    pub drained: u64,
    /// How often its workload has said that it waits only for other workers.
    pub awaited: u64,
    /// How many state files it has read.
    pub progress: u64,
    pub ending: Option<Ending>,
}

/// Sends heartbeats until one has told the ending. It starts before the start order, so a driver
/// that pauses between two workers' orders harms neither.
pub(super) async fn beat(board: &Board, mut wire: Wire, period: Duration) -> io::Result<()> {
    let mut pulses = board.pulse.subscribe();
    loop {
        let pulse = pulses.borrow_and_update().clone();
        wire.send(&pulse).await?;
        if pulse.ending.is_some() {
            return Ok(());
        }
        tokio::time::timeout(period, pulses.changed()).await.ok();
    }
}

/// The workers that this one listens to. A pipeline's all talk to each other; a program's, of which
/// there may be hundreds, only to worker 0.
fn neighbours(order: &StartOrder, me: u32) -> impl Iterator<Item = u32> {
    let all = if order.spec.pipeline.is_some() || me == 0 { order.spec.workers() } else { 1 };
    (0..all).filter(move |peer| *peer != me)
}

/// Connects to every neighbour's heartbeats, or says how this worker ends for lack of one.
pub(super) async fn meet(board: &Board, peers: &Peers, order: &StartOrder) -> Result<Vec<(u32, Wire)>, Ending> {
    let channel = &Channel::Pulse((order.silence.std() / 5).min(Duration::from_millis(500)));
    let calls = neighbours(order, board.identity.worker).map(async |peer| {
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
pub(super) async fn listen(board: &Board, order: &StartOrder, neighbours: Vec<(u32, Wire)>) {
    let listeners = neighbours.into_iter().map(async |(peer, wire)| board.end(follow(board, order, peer, wire).await));
    tokio::join!(join_all(listeners), async { board.end(unexplained(board, order).await) });
}

async fn follow(board: &Board, order: &StartOrder, peer: u32, mut wire: Wire) -> Ending {
    let lost = |what: &str| Ending::Bystander { lost: peer, message: format!("worker {peer} {what}") };
    let mut before = Pulse::default();
    loop {
        let pulse: Pulse = match within(order.silence.std(), wire.receive()).await {
            Some(Ok(pulse)) => pulse,
            Some(Err(_)) => return lost("went away"),
            None => return lost(&format!("said nothing for {}", order.silence)),
        };
        match pulse.ending {
            Some(Ending::Completed) => return Ending::Completed,
            Some(Ending::Failed(failure)) => return lost(&format!("failed ({})", failure.reason)),
            Some(Ending::Bystander { lost, message }) if lost == board.identity.worker => {
                return Ending::Failed(Failure::new(Reason::Unresponsive, message));
            }
            Some(bystander @ Ending::Bystander { .. }) => return bystander,
            Some(_) => return Ending::Stopped,
            None => {}
        }
        board.watchdog.set_held(peer, pulse.held);
        if let (Some(stop), None) = (pulse.stop, before.stop) {
            board.stop(stop);
        }
        if pulse.drained != before.drained {
            board.hurry.notify_one();
        }
        if pulse.awaited != before.awaited {
            board.watchdog.vouch(peer);
        }
        if pulse.progress != before.progress {
            board.watchdog.renew(peer);
        }
        before = pulse;
    }
}

/// The ending of a worker that lost a connection while all its peers kept beating.
async fn unexplained(board: &Board, order: &StartOrder) -> Ending {
    board.peer_lost.subscribe().wait_for(|lost| *lost).await.ok();
    if order.spec.parallelism > 1 {
        within(order.silence.std() * 3 / 2, std::future::pending::<()>()).await;
    }
    let broke = || crashed("a connection to another worker broke, though all of them still answer");
    Ending::Failed(board.aftermath.get().cloned().unwrap_or_else(broke))
}
