//! A proxy that freezes a connection at a chosen request, so that a worker can be killed exactly there.

use std::{
    collections::VecDeque,
    io::{Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
};

use crate::support::wait;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    /// The server never gets the request.
    Before,
    /// The server carries it out, and the reply never comes.
    After,
}

#[derive(Default)]
struct State {
    /// The requests to wait for, in order, each as the strings that it contains. The last one freezes its connection.
    requests: VecDeque<Vec<&'static str>>,
    moment: Option<Moment>,
    has_frozen: bool,
    /// Kept open, as a lost node's would be, until the test ends.
    frozen: Vec<TcpStream>,
    closed: bool,
}

pub struct FreezingProxy {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
}

impl FreezingProxy {
    pub fn start(ip: &str, target: SocketAddr) -> Self {
        let listener = TcpListener::bind((ip, 0)).unwrap();
        let proxy = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        let state = proxy.state.clone();
        thread::spawn(move || {
            for client in listener.incoming().map_while(Result::ok).take_while(|_| !state.lock().unwrap().closed) {
                if let Ok(server) = TcpStream::connect(target) {
                    relay(client, server, state.clone());
                }
            }
        });
        proxy
    }

    /// Lets all but the last of `requests` pass, in this order, and freezes at the last.
    pub fn set(&self, requests: &[&[&'static str]], moment: Moment) {
        let mut state = self.state.lock().unwrap();
        (state.requests, state.moment, state.has_frozen) =
            (requests.iter().map(|parts| parts.to_vec()).collect(), Some(moment), false);
    }

    #[track_caller]
    pub fn until_frozen(&self, what: &str) {
        wait::until(what, wait::PATIENCE, || self.state.lock().unwrap().has_frozen.then_some(()));
    }
}

impl Drop for FreezingProxy {
    fn drop(&mut self) {
        self.state.lock().unwrap().closed = true;
        TcpStream::connect(self.address).ok();
    }
}

fn relay(client: TcpStream, server: TcpStream, state: Arc<Mutex<State>>) {
    let drops_reply = Arc::new(AtomicBool::new(false));
    let (mut requests, mut to_server) = (client.try_clone().unwrap(), server.try_clone().unwrap());
    let (mut replies, mut to_client) = (server, client);
    to_server.set_nodelay(true).and(to_client.set_nodelay(true)).unwrap();
    let (request_state, sets_drops_reply) = (state.clone(), drops_reply.clone());
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(count @ 1..) = requests.read(&mut buffer) {
            let mut state = request_state.lock().unwrap();
            let holds = |part: &&str| memchr::memmem::find(&buffer[..count], part.as_bytes()).is_some();
            if state.requests.pop_front_if(|parts| parts.iter().all(holds)).is_some() && state.requests.is_empty() {
                state.frozen.extend([&requests, &to_server].map(|socket| socket.try_clone().unwrap()));
                sets_drops_reply.store(true, SeqCst);
                if state.moment == Some(Moment::Before) {
                    state.has_frozen = true;
                    return;
                }
            }
            drop(state);
            to_server.write_all(&buffer[..count]).ok();
        }
        to_server.shutdown(Shutdown::Both).ok();
    });
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(count @ 1..) = replies.read(&mut buffer) {
            if drops_reply.swap(false, SeqCst) {
                let mut state = state.lock().unwrap();
                state.has_frozen |= state.moment == Some(Moment::After) && state.requests.is_empty();
                return;
            }
            to_client.write_all(&buffer[..count]).ok();
        }
        to_client.shutdown(Shutdown::Both).ok();
    });
}
