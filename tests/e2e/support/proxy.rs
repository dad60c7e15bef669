//! A TCP proxy that fails on command, to stand between a worker and a real server.

use std::{
    net::SocketAddr,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    runtime::{Builder, Runtime},
    task::{JoinHandle, JoinSet},
};

use super::port::Port;

pub struct Proxy {
    runtime: Runtime,
    port: Port,
    target: SocketAddr,
    faults: Arc<Faults>,
    /// Owns the listener and every connection.
    server: Mutex<Option<JoinHandle<()>>>,
}

#[derive(Default)]
struct Faults {
    blackhole: AtomicBool,
    trigger: Mutex<Option<(Vec<u8>, Fault)>>,
    dropped: AtomicUsize,
    resets: AtomicUsize,
    reply_bytes: AtomicUsize,
}

#[derive(Clone, Copy)]
enum Fault {
    DropReply,
    Reset,
}

impl Proxy {
    /// Forwards from `listen`, such as `127.0.0.1:0`, to `target`.
    pub fn start(listen: &str, target: SocketAddr) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let port = Port::reserve(listen);
        let proxy = Self { runtime, port, target, faults: Arc::default(), server: Mutex::default() };
        proxy.forward();
        proxy
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address
    }

    /// `http://` and the address.
    pub fn endpoint(&self) -> String {
        format!("http://{}", self.address())
    }

    /// Ends an outage. Connections that went through a blackhole have lost bytes, and are closed.
    pub fn forward(&self) {
        if self.faults.blackhole.load(SeqCst) {
            self.refuse();
        }
        self.faults.blackhole.store(false, SeqCst);
        self.listen();
    }

    /// Closes every connection and refuses new ones.
    pub fn refuse(&self) {
        if let Some(server) = self.server.lock().unwrap().take() {
            server.abort();
            self.runtime.block_on(server).unwrap_err();
        }
    }

    /// Accepts connections and keeps them open, but passes nothing on in either direction.
    pub fn blackhole(&self) {
        self.faults.blackhole.store(true, SeqCst);
        self.listen();
    }

    /// Once: the next request that holds `bytes` reaches the server, and its connection is closed
    /// in place of the reply.
    pub fn drop_reply_after(&self, bytes: impl AsRef<[u8]>) {
        *self.faults.trigger.lock().unwrap() = Some((bytes.as_ref().to_vec(), Fault::DropReply));
    }

    /// Once: the next request that holds `bytes` goes no further, and its connection is reset.
    pub fn reset_at(&self, bytes: impl AsRef<[u8]>) {
        *self.faults.trigger.lock().unwrap() = Some((bytes.as_ref().to_vec(), Fault::Reset));
    }

    pub fn resets(&self) -> usize {
        self.faults.resets.load(SeqCst)
    }

    pub fn dropped_replies(&self) -> usize {
        self.faults.dropped.load(SeqCst)
    }

    /// All that the server has sent.
    pub fn reply_bytes(&self) -> usize {
        self.faults.reply_bytes.load(SeqCst)
    }

    fn listen(&self) {
        self.server.lock().unwrap().get_or_insert_with(|| {
            let listener = self.runtime.block_on(TcpListener::bind(self.address())).unwrap();
            let (target, faults) = (self.target, self.faults.clone());
            self.runtime.spawn(async move {
                let mut connections = JoinSet::new();
                loop {
                    let (client, _) = listener.accept().await.unwrap();
                    connections.spawn(relay(client, target, faults.clone()));
                    while connections.try_join_next().is_some() {}
                }
            })
        });
    }
}

async fn relay(mut client: TcpStream, target: SocketAddr, faults: Arc<Faults>) -> std::io::Result<()> {
    let mut server = TcpStream::connect(target).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut request, mut reply) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    let (mut seen, mut doomed) = (Vec::new(), false);
    loop {
        tokio::select! {
            count = client.read(&mut request) => {
                let bytes = &request[..count?];
                if bytes.is_empty() {
                    return Ok(());
                }
                if !faults.blackhole.load(SeqCst) {
                    match faults.triggered(&mut seen, bytes) {
                        Some(Fault::DropReply) => doomed = true,
                        Some(Fault::Reset) => {
                            faults.resets.fetch_add(1, SeqCst);
                            return client.set_zero_linger();
                        }
                        None => {}
                    }
                    server.write_all(bytes).await?;
                }
            }
            count = server.read(&mut reply) => {
                let bytes = &reply[..count?];
                faults.reply_bytes.fetch_add(bytes.len(), SeqCst);
                if faults.blackhole.load(SeqCst) {
                    // The server's goodbye is lost as well.
                    return tokio::io::copy(&mut client, &mut tokio::io::sink()).await.map(drop);
                }
                if bytes.is_empty() {
                    return Ok(());
                }
                if doomed {
                    faults.dropped.fetch_add(1, SeqCst);
                    return Ok(());
                }
                client.write_all(bytes).await?;
            }
        }
    }
}

impl Faults {
    /// `seen` carries the end of earlier reads, since the trigger may straddle two.
    fn triggered(&self, seen: &mut Vec<u8>, bytes: &[u8]) -> Option<Fault> {
        let mut trigger = self.trigger.lock().unwrap();
        let (wanted, _) = trigger.as_ref()?;
        seen.extend_from_slice(bytes);
        let found = memchr::memmem::find(seen, wanted).is_some();
        seen.drain(..seen.len().saturating_sub(wanted.len() - 1));
        trigger.take_if(|_| found).map(|(_, fault)| fault)
    }
}

#[test]
fn the_proxy_loses_a_reply_but_not_its_request_and_comes_back_after_refusing() {
    let Some(minio) = super::minio::Minio::start() else { return };
    let proxy = Proxy::start("127.0.0.1:0", minio.address());
    proxy.refuse();
    let refusal = std::net::TcpStream::connect(proxy.address()).unwrap_err();
    assert_eq!(refusal.kind(), std::io::ErrorKind::ConnectionRefused);
    proxy.forward();
    proxy.drop_reply_after("PUT /checkpoints/a");
    super::bucket::Bucket::open(&proxy.endpoint(), None).put("a", "1");
    assert_eq!((proxy.dropped_replies(), minio.get("a")), (1, Some(b"1".to_vec())));
}
