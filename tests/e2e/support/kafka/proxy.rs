//! Stands between a client and the shared broker, so that one test can break it for itself alone.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    ops::Deref,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use memchr::memmem;

use crate::support::{proxy::Proxy, wait};

/// A request's kind, by its number in the protocol.
#[derive(Clone, Copy, Debug)]
pub enum Api {
    Produce = 0,
    Fetch = 1,
    InitProducerId = 22,
    AddPartitionsToTxn = 24,
    EndTxn = 26,
    SaslAuthenticate = 36,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The broker does not get the request until [`KafkaProxy::release`].
    HoldRequest,
    /// The broker carries it out, and the reply waits.
    HoldReply,
    /// The broker carries it out, and from then on refuses connections.
    CutAtReply,
    /// The broker carries it out, and that connection closes in place of the reply.
    LoseReply,
}

#[derive(Default)]
struct State {
    /// The request's kind, and a text that it holds.
    pending: Option<(Api, String, Fault)>,
    affected_request: Option<Vec<u8>>,
    /// Counts the releases.
    released: usize,
    is_cut: bool,
    closed: bool,
    requests: Vec<i16>,
}

/// Dereferences to a [`Proxy`], for outages. The broker's answers name this address in place of its own.
pub struct KafkaProxy {
    front: Proxy,
    relay: SocketAddr,
    state: Arc<Mutex<State>>,
}

impl KafkaProxy {
    pub fn start(broker: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = listener.local_addr().unwrap();
        let proxy = Self { front: Proxy::start(&format!("{}:0", broker.ip()), relay), relay, state: Arc::default() };
        let advertised = |port: u16| [broker.ip().to_string().as_bytes(), &u32::from(port).to_be_bytes()].concat();
        let (addresses, state) = ([broker.port(), proxy.address().port()].map(advertised), proxy.state.clone());
        thread::spawn(move || {
            for client in listener.incoming().map_while(Result::ok).take_while(|_| !state.lock().unwrap().closed) {
                let (state, addresses) = (state.clone(), addresses.clone());
                thread::spawn(move || serve(client, broker, &addresses, &state));
            }
        });
        proxy
    }

    /// Injects `fault` once, into the next such request that holds `text`.
    pub fn inject(&self, api: Api, text: &str, fault: Fault) {
        let mut state = self.state.lock().unwrap();
        (state.pending, state.affected_request) = (Some((api, text.into(), fault)), None);
    }

    /// Waits until the fault has been injected, and returns the request.
    #[track_caller]
    pub fn until_injected(&self, what: &str) -> Vec<u8> {
        wait::until(what, wait::PATIENCE, || self.state.lock().unwrap().affected_request.clone())
    }

    /// Lets what is held go on, and ends a cut.
    pub fn release(&self) {
        let mut state = self.state.lock().unwrap();
        (state.released, state.is_cut) = (state.released + 1, false);
    }

    pub fn count(&self, api: Api) -> usize {
        self.state.lock().unwrap().requests.iter().filter(|key| **key == api as i16).count()
    }
}

impl Deref for KafkaProxy {
    type Target = Proxy;

    fn deref(&self) -> &Proxy {
        &self.front
    }
}

impl Drop for KafkaProxy {
    fn drop(&mut self) {
        self.state.lock().unwrap().closed = true;
        TcpStream::connect(self.relay).ok();
    }
}

/// With its length in front.
fn read_frame(socket: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    socket.read_exact(&mut length)?;
    let mut frame = [&length[..], &vec![0; u32::from_be_bytes(length) as usize]].concat();
    socket.read_exact(&mut frame[4..]).map(|()| frame)
}

/// One request at a time, as a broker serves a connection.
fn serve(
    mut client: TcpStream,
    broker: SocketAddr,
    [own, ours]: &[Vec<u8>; 2],
    state: &Mutex<State>,
) -> io::Result<()> {
    let mut server = TcpStream::connect(broker)?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    loop {
        let request = read_frame(&mut client)?;
        let key = i16::from_be_bytes([request[4], request[5]]);
        let fault = {
            let mut state = state.lock().unwrap();
            if state.is_cut {
                return Ok(());
            }
            state.requests.push(key);
            let is_it = |(api, text, _): &mut (Api, String, Fault)| {
                *api as i16 == key && memmem::find(&request, text.as_bytes()).is_some()
            };
            state.pending.take_if(is_it).map(|(.., fault)| fault)
        };
        let record_injection = || {
            let mut state = state.lock().unwrap();
            (state.affected_request, state.is_cut) = (Some(request.clone()), fault == Some(Fault::CutAtReply));
            state.released
        };
        let hold = || {
            let released = record_injection();
            while state.lock().map(|state| state.released == released && !state.closed).unwrap() {
                thread::sleep(Duration::from_millis(20));
            }
        };
        if fault == Some(Fault::HoldRequest) {
            hold();
        }
        server.write_all(&request)?;
        let mut reply = read_frame(&mut server)?;
        while let Some(at) = memmem::find(&reply, own) {
            reply[at..at + own.len()].copy_from_slice(ours);
        }
        match fault {
            Some(Fault::HoldReply) => hold(),
            Some(Fault::CutAtReply | Fault::LoseReply) => {
                record_injection();
                return client.shutdown(Shutdown::Both);
            }
            Some(Fault::HoldRequest) | None => {}
        }
        client.write_all(&reply)?;
    }
}
