//! The data port: named channels between the workers of one attempt.
//!
//! A connection opens with a greeting that holds the token and says who calls whom. One byte
//! accepts it. Anything else is dropped, and nobody hears of it.

use std::{collections::HashMap, io, net::SocketAddr, sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::{Notify, mpsc},
};

use super::{board::Board, pulse, watchdog::within, wire::Wire};

const LONGEST_GREETING: u16 = 2048;
const GREETING_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Channel {
    /// The called worker sends heartbeats, at least this often.
    Pulse(Duration),
    Rounds,
    Workload(String),
}

#[derive(Serialize, Deserialize)]
struct Greeting {
    token: String,
    attempt: u32,
    from: u32,
    to: u32,
    channel: Channel,
}

pub(super) struct Peers {
    board: Arc<Board>,
    /// Calls that nobody has asked for yet. They belong to no runtime, as another takes them.
    calls: Mutex<HashMap<(Channel, u32), std::net::TcpStream>>,
    called: Notify,
}

impl Peers {
    pub fn new(board: Arc<Board>) -> Self {
        Self { board, calls: Mutex::default(), called: Notify::new() }
    }

    /// Takes calls for ever. A clone of `beating` lives until its peer has been told the ending.
    pub async fn listen(self: Arc<Self>, listener: TcpListener, beating: mpsc::WeakSender<()>) {
        loop {
            let Ok((socket, _)) = listener.accept().await else {
                // Out of file descriptors, most likely; that passes.
                tokio::time::sleep(RETRY_PAUSE).await;
                continue;
            };
            let (peers, beating) = (self.clone(), beating.clone());
            tokio::spawn(self.board.clone().guard(async move { drop(peers.admit(socket, beating).await) }));
        }
    }

    async fn admit(&self, mut socket: TcpStream, beating: mpsc::WeakSender<()>) -> io::Result<()> {
        let greeting = within(GREETING_TIMEOUT, read_greeting(&mut socket)).await.ok_or(io::ErrorKind::TimedOut)??;
        let me = &self.board.identity;
        // A pod of a later attempt may have been given the address of an earlier one.
        if !me.accepts(greeting.token.as_bytes()) || (greeting.attempt, greeting.to) != (me.attempt, me.worker) {
            return Ok(());
        }
        let _beating = beating.upgrade();
        socket.set_nodelay(true)?;
        socket.write_u8(1).await?;
        if let Channel::Pulse(period) = greeting.channel {
            return pulse::beat(&self.board, Wire::new(socket), period).await;
        }
        self.calls.lock().insert((greeting.channel, greeting.from), socket.into_std()?);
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
        let me = self.board.identity.clone();
        let greeting = Greeting { token: me.token, attempt: me.attempt, from: me.worker, to, channel: channel.clone() };
        let greeting = serde_json::to_vec(&greeting)?;
        let length = u16::try_from(greeting.len()).map_err(io::Error::other)?;
        let greeting = [&length.to_be_bytes()[..], &greeting].concat();
        loop {
            match greet(address, &greeting).await {
                Err(error) if error.kind() != io::ErrorKind::ConnectionRefused => tokio::time::sleep(RETRY_PAUSE).await,
                outcome => return outcome,
            }
        }
    }
}

async fn greet(address: SocketAddr, greeting: &[u8]) -> io::Result<TcpStream> {
    let mut socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    socket.write_all(greeting).await?;
    socket.read_u8().await?;
    Ok(socket)
}

async fn read_greeting(socket: &mut TcpStream) -> io::Result<Greeting> {
    let length = socket.read_u16().await?;
    if length > LONGEST_GREETING {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut greeting = vec![0; length.into()];
    socket.read_exact(&mut greeting).await?;
    Ok(serde_json::from_slice(&greeting)?)
}
