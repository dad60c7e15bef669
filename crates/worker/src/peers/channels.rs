//! The data port: named channels between the workers of one attempt.
//!
//! A connection opens with a handshake that holds the token and says who calls whom. One byte
//! accepts it. Any other connection is closed, and is not reported.

use std::{collections::HashMap, io, net::SocketAddr, sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::{Notify, mpsc},
};

use super::{Wire, within};
use crate::state::WorkerState;

const LONGEST_HANDSHAKE: u16 = 2048;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Channel {
    /// The called worker sends heartbeats, at least this often.
    #[serde(rename = "Pulse")]
    Heartbeat(Duration),
    /// Worker 0 sends the commands of the checkpoint protocol, and the calling worker answers.
    #[serde(rename = "Rounds")]
    Coordinator,
    Workload(String),
}

#[derive(Serialize, Deserialize)]
struct Handshake {
    token: String,
    attempt: u32,
    from: u32,
    to: u32,
    channel: Channel,
}

pub(crate) struct Peers {
    state: Arc<WorkerState>,
    /// Calls that nobody has asked for yet. They are `std` sockets, since another runtime takes them.
    calls: Mutex<HashMap<(Channel, u32), std::net::TcpStream>>,
    called: Notify,
}

impl Peers {
    pub fn new(state: Arc<WorkerState>) -> Self {
        Self { state, calls: Mutex::default(), called: Notify::new() }
    }

    /// Takes calls for ever. A clone of `sending` lives until its peer has been sent the ending.
    pub async fn listen(self: Arc<Self>, listener: TcpListener, sending: mpsc::WeakSender<()>) {
        loop {
            let Ok((socket, _)) = listener.accept().await else {
                // Out of file descriptors, most likely; that passes.
                tokio::time::sleep(RETRY_PAUSE).await;
                continue;
            };
            let (peers, sending) = (self.clone(), sending.clone());
            tokio::spawn(self.state.clone().catch_panic(async move { drop(peers.admit(socket, sending).await) }));
        }
    }

    async fn admit(&self, mut socket: TcpStream, sending: mpsc::WeakSender<()>) -> io::Result<()> {
        let handshake =
            within(HANDSHAKE_TIMEOUT, read_handshake(&mut socket)).await.ok_or(io::ErrorKind::TimedOut)??;
        let me = &self.state.identity;
        // A pod of a later attempt may have been given the address of an earlier one.
        if !me.accepts(handshake.token.as_bytes()) || (handshake.attempt, handshake.to) != (me.attempt, me.worker) {
            return Ok(());
        }
        let _sending = sending.upgrade();
        socket.set_nodelay(true)?;
        socket.write_u8(1).await?;
        if let Channel::Heartbeat(period) = handshake.channel {
            return send_heartbeats(&self.state, Wire::new(socket), period).await;
        }
        self.calls.lock().insert((handshake.channel, handshake.from), socket.into_std()?);
        self.called.notify_waiters();
        Ok(())
    }

    /// Waits for worker `from` to call on `channel`.
    pub async fn answer(&self, channel: &Channel, from: u32) -> io::Result<TcpStream> {
        loop {
            let called = self.called.notified();
            if let Some(socket) = self.calls.lock().remove(&(channel.clone(), from)) {
                return TcpStream::from_std(socket);
            }
            called.await;
        }
    }

    /// Calls worker `to`. It keeps trying, since a new pod's network may need a moment, unless the
    /// port is closed: it was open before the start order, so that worker is gone.
    pub async fn call(&self, channel: &Channel, to: u32, address: SocketAddr) -> io::Result<TcpStream> {
        let me = self.state.identity.clone();
        let handshake =
            Handshake { token: me.token, attempt: me.attempt, from: me.worker, to, channel: channel.clone() };
        let handshake = serde_json::to_vec(&handshake)?;
        let length = u16::try_from(handshake.len()).map_err(io::Error::other)?;
        let handshake = [&length.to_be_bytes()[..], &handshake].concat();
        loop {
            match open(address, &handshake).await {
                Err(error) if error.kind() != io::ErrorKind::ConnectionRefused => tokio::time::sleep(RETRY_PAUSE).await,
                outcome => return outcome,
            }
        }
    }
}

async fn open(address: SocketAddr, handshake: &[u8]) -> io::Result<TcpStream> {
    let mut socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    socket.write_all(handshake).await?;
    socket.read_u8().await?;
    Ok(socket)
}

async fn read_handshake(socket: &mut TcpStream) -> io::Result<Handshake> {
    let length = socket.read_u16().await?;
    if length > LONGEST_HANDSHAKE {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut handshake = vec![0; length.into()];
    socket.read_exact(&mut handshake).await?;
    Ok(serde_json::from_slice(&handshake)?)
}

/// Sends heartbeats until one has carried the ending. It starts before the start order, so a driver
/// that pauses between two workers' orders harms neither.
async fn send_heartbeats(state: &WorkerState, mut wire: Wire, period: Duration) -> io::Result<()> {
    let mut heartbeats = state.heartbeat.subscribe();
    loop {
        let heartbeat = heartbeats.borrow_and_update().clone();
        wire.send(&heartbeat).await?;
        if heartbeat.ending.is_some() {
            return Ok(());
        }
        tokio::time::timeout(period, heartbeats.changed()).await.ok();
    }
}
