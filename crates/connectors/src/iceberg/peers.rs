//! The connections between worker 0's writer of a sink and those of the other workers.

use std::{future::pending, pin::pin, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};
use streamjob_worker::{
    Wire,
    workload::{AWAITING_INTERVAL, Context, Halt, Host},
};
use tokio::{net::TcpStream, time::timeout};

/// A broken connection ends the attempt as a lost peer, and the call then never returns.
pub struct Peers {
    host: Arc<dyn Host>,
    /// On worker 0 to all others, and elsewhere to worker 0.
    wires: Vec<Wire>,
}

impl Peers {
    pub async fn connect(sink: &str, context: &Context) -> Self {
        let mut peers = Self { host: context.host.clone(), wires: Vec::new() };
        if context.order.spec.parallelism > 1 {
            let sockets = or_halt(context.host.connect(&format!("sink {sink}")).await, &*peers.host).await;
            for socket in sockets.into_iter().flatten().take(if context.worker == 0 { usize::MAX } else { 1 }) {
                let socket = socket
                    .set_nonblocking(true)
                    .and_then(|()| socket.set_nodelay(true))
                    .and_then(|()| TcpStream::from_std(socket));
                peers.wires.push(Wire::new(or_halt(socket.map_err(|_| Halt::PeerLost), &*peers.host).await));
            }
        }
        peers
    }

    pub async fn send(&mut self, message: &(impl Serialize + Sync)) {
        for wire in &mut self.wires {
            wait(wire.send(message), &*self.host).await;
        }
    }

    /// One message from each.
    pub async fn receive<T: DeserializeOwned + Send>(&mut self) -> Vec<T> {
        let mut messages = Vec::new();
        for wire in &mut self.wires {
            messages.push(wait(wire.receive(), &*self.host).await);
        }
        messages
    }
}

async fn wait<T>(exchange: impl Future<Output = std::io::Result<T>>, host: &dyn Host) -> T {
    let mut exchange = pin!(exchange);
    loop {
        match timeout(AWAITING_INTERVAL, &mut exchange).await {
            Ok(outcome) => return or_halt(outcome.map_err(|_| Halt::PeerLost), host).await,
            Err(_) => host.awaits_peers(),
        }
    }
}

async fn or_halt<T>(outcome: Result<T, Halt>, host: &dyn Host) -> T {
    match outcome {
        Ok(value) => value,
        Err(halt) => {
            host.halt(halt);
            pending().await
        }
    }
}
