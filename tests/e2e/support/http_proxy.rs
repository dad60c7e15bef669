//! An HTTP proxy that holds a chosen request, or lets the test answer in the server's place.

use std::{
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex, Weak, mpsc},
    thread,
};

use super::{
    http::{Reply, Request},
    wait,
};

pub struct HttpProxy {
    address: SocketAddr,
    state: Option<Arc<State>>,
}

type Handler = dyn Fn(&Request, SocketAddr) -> Option<Reply> + Send + Sync;

struct State {
    server: SocketAddr,
    handler: Mutex<Arc<Handler>>,
    traps: Mutex<Vec<Trap>>,
}

/// Whether a request is held before the server has it, or after the server has answered.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    Before,
    After,
}

struct Trap {
    moment: Moment,
    test: Box<dyn FnMut(&Request) -> bool + Send>,
    caught: mpsc::Sender<Held>,
}

/// A request that is yet to come.
pub struct Hold(mpsc::Receiver<Held>);

/// Dropping it closes the client's connection, which loses the request or its reply.
pub struct Held {
    request: Request,
    reply: Option<Reply>,
    client: TcpStream,
    server: SocketAddr,
}

impl HttpProxy {
    pub fn start(server: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(State { server, handler: Mutex::new(Arc::new(forward)), traps: Mutex::default() });
        let (address, weak) = (listener.local_addr().unwrap(), Arc::downgrade(&state));
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(state) = Weak::upgrade(&weak) else { return };
                thread::spawn(move || state.serve(client));
            }
        });
        Self { address, state: Some(state) }
    }

    /// `http://` and the address.
    pub fn endpoint(&self) -> String {
        format!("http://{}", self.address)
    }

    /// From now on `handler` answers, given the server's address. Without a reply, the connection is closed.
    pub fn answer(&self, handler: impl Fn(&Request, SocketAddr) -> Option<Reply> + Send + Sync + 'static) {
        *self.state.as_ref().unwrap().handler.lock().unwrap() = Arc::new(handler);
    }

    /// Holds the next request that passes `test`. Others go on meanwhile.
    pub fn hold(&self, moment: Moment, test: impl FnMut(&Request) -> bool + Send + 'static) -> Hold {
        let (caught, hold) = mpsc::channel();
        self.state.as_ref().unwrap().traps.lock().unwrap().push(Trap { moment, test: Box::new(test), caught });
        Hold(hold)
    }
}

impl Drop for HttpProxy {
    fn drop(&mut self) {
        self.state = None;
        // Wakes the listener's thread, which then ends.
        TcpStream::connect(self.address).ok();
    }
}

/// The handler that a proxy starts with.
pub fn forward(request: &Request, server: SocketAddr) -> Option<Reply> {
    request.send(server).ok()
}

impl State {
    fn serve(&self, client: TcpStream) -> Option<()> {
        let request = Request::read(&client).ok()?;
        let trap = self.traps.lock().unwrap().extract_if(.., |trap| (trap.test)(&request)).next();
        let handler = self.handler.lock().unwrap().clone();
        let Some(trap) = trap else { return handler(&request, self.server)?.write(&client).ok() };
        let reply = (trap.moment == Moment::After).then(|| handler(&request, self.server)).flatten();
        trap.caught.send(Held { request, reply, client, server: self.server }).ok()
    }
}

impl Hold {
    #[track_caller]
    pub fn wait(self, what: &str) -> Held {
        wait::until(what, wait::PATIENCE, || self.0.try_recv().ok())
    }
}

impl Held {
    /// Lets it go on, even if the client is gone, and returns the server's status.
    pub fn release(self) -> u16 {
        let reply = self.reply.unwrap_or_else(|| self.request.send(self.server).unwrap());
        reply.write(&self.client).ok();
        reply.status
    }

    /// Gives the client this reply in place of the server's.
    pub fn answer(self, reply: &Reply) {
        reply.write(&self.client).unwrap();
    }
}
