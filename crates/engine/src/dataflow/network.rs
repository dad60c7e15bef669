//! Timely's exchange over sockets that the worker opened.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpStream},
    sync::Arc,
    time::Instant,
};

use streamjob_api::Failure;
use streamjob_worker::crashed;
use timely::{
    WorkerConfig,
    communication::{
        Allocator, Hooks,
        allocator::{
            ProcessBuilder, Thread,
            zero_copy::{initialize::initialize_networking_from_sockets, stream::Stream},
        },
    },
    worker::Worker,
};

use crate::failure::FailureSignal;

/// How a worker reaches its peers.
pub enum Transport {
    /// One to each other worker, by index.
    Sockets(Vec<Option<TcpStream>>),
    /// There are no peers, and the process goes on after the dataflow.
    Alone,
    /// The peers are threads of this process.
    #[cfg(test)]
    Threads(ProcessBuilder),
}

/// Builds this thread's Timely worker.
pub fn join(transport: Transport, index: usize, failure_signal: &Arc<FailureSignal>) -> Result<Worker, Failure> {
    let allocator = match transport {
        Transport::Sockets(sockets) if sockets.len() == 1 => Allocator::Thread(Thread::default()),
        Transport::Sockets(sockets) => over_sockets(sockets, index, failure_signal)?,
        Transport::Alone => Allocator::Thread(Thread::default()),
        #[cfg(test)]
        Transport::Threads(builder) => Allocator::Process(builder.build()),
    };
    // A worker without a clock never parks.
    Ok(Worker::new(WorkerConfig::default(), allocator, Some(Instant::now())))
}

fn over_sockets(
    sockets: Vec<Option<TcpStream>>,
    index: usize,
    failure_signal: &Arc<FailureSignal>,
) -> Result<Allocator, Failure> {
    sockets.iter().flatten().try_for_each(|socket| socket.set_nodelay(true)).map_err(crashed)?;
    let link = |socket| Link { socket, failure_signal: failure_signal.clone() };
    let links = sockets.into_iter().map(|socket| socket.map(link)).collect();
    let hooks = Hooks::default();
    let local = ProcessBuilder::new_typed_vector(1, hooks.refill.clone(), None);
    let (mut builders, threads) = initialize_networking_from_sockets(local, links, index, 1, hooks)
        .map_err(|error| crashed(format_args!("cannot start the threads that talk to peers: {error}")))?;
    // Dropping this would wait for every peer to hang up. The threads end with the process.
    std::mem::forget(threads);
    Ok(Allocator::Tcp(builders.remove(0).build()))
}

/// A socket that never fails. Timely would answer an error with panics on every thread, so the
/// loss is reported from here, and the thread that found it sleeps until the process ends.
struct Link {
    socket: TcpStream,
    failure_signal: Arc<FailureSignal>,
}

impl Link {
    fn transfer(&mut self, mut call: impl FnMut(&mut TcpStream) -> io::Result<usize>) -> io::Result<usize> {
        loop {
            match call(&mut self.socket) {
                Ok(bytes @ 1..) => return Ok(bytes),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                _ => break,
            }
        }
        self.failure_signal.lose_peer();
        loop {
            std::thread::park();
        }
    }
}

impl Read for Link {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.transfer(|socket| socket.read(buffer))
    }
}

impl Write for Link {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.transfer(|socket| socket.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for Link {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(Self { socket: self.socket.try_clone()?, failure_signal: self.failure_signal.clone() })
    }

    fn set_nonblocking(&self, nonblocking: bool) -> io::Result<()> {
        self.socket.set_nonblocking(nonblocking)
    }

    fn shutdown(&self, _: Shutdown) -> io::Result<()> {
        Ok(())
    }
}
