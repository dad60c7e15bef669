//! Runs a source on a thread of its own, since decoding and blocking calls would hold up the runtime's other tasks.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use streamjob_api::{Extent, Failure};
use streamjob_worker::crashed;
use tokio::{runtime::Handle, sync::mpsc};

use crate::{Backlog, Positions, Read, Reader, Stopwatch};

/// How many events may wait, which is what bounds a source's memory.
const BUFFERED_EVENTS: usize = 2;

/// Why a source's thread stops before the source has ended.
#[derive(Debug)]
pub enum Stop {
    Failed(Failure),
    /// The reader was dropped.
    Dropped,
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// An event, with how far the source is after it.
type Event = Result<(Read, Backlog, Option<Extent>), Failure>;

/// Where a source's thread sends the events that its [`ThreadReader`] returns.
#[derive(Clone)]
pub struct SourceOutput {
    events: Arc<mpsc::Sender<Event>>,
    backlog: Arc<Mutex<Backlog>>,
    extent: Arc<Mutex<Option<Extent>>>,
    runtime: Handle,
    /// The thread is busy unless it sends, waits or sleeps.
    pub stopwatch: Stopwatch,
}

impl SourceOutput {
    /// Blocks while the dataflow is behind.
    pub fn send(&self, event: Read) -> Result<(), Stop> {
        let (backlog, extent, _paused) = (*self.backlog.lock(), *self.extent.lock(), self.stopwatch.pause());
        self.events.blocking_send(Ok((event, backlog, extent))).map_err(|_| Stop::Dropped)
    }

    /// Says how much of the input is read once the next event is.
    pub fn set_extent(&self, extent: Option<Extent>) {
        *self.extent.lock() = extent;
    }

    /// Says what is left after the events so far. Until the first call, that is the snapshot.
    pub fn set_backlog(&self, backlog: Backlog) -> Result<(), Stop> {
        let before = std::mem::replace(&mut *self.backlog.lock(), backlog);
        if before == backlog { Ok(()) } else { self.send(Read::Assigned(Positions::new())) }
    }

    pub fn backlog(&self) -> Backlog {
        *self.backlog.lock()
    }

    /// Blocks on `work`, unless the reader is dropped first.
    pub fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T, Stop> {
        let _paused = self.stopwatch.pause();
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                () = self.events.closed() => Err(Stop::Dropped),
                value = work => Ok(value),
            }
        })
    }

    /// Does not use the runtime's timer, which panics if the worker ends meanwhile.
    pub fn sleep(&self, time: Duration) -> Result<(), Stop> {
        let _paused = self.stopwatch.pause();
        std::thread::sleep(time);
        if self.events.is_closed() { Err(Stop::Dropped) } else { Ok(()) }
    }
}

pub struct ThreadReader {
    events: mpsc::Receiver<Event>,
    backlog: Backlog,
    extent: Option<Extent>,
    stopwatch: Stopwatch,
}

impl ThreadReader {
    /// Runs `read` on a new thread. The source ends when it returns.
    pub fn spawn(read: impl FnOnce(&SourceOutput) -> Result<(), Stop> + Send + 'static) -> Result<Self, Failure> {
        let (sender, events) = mpsc::channel(BUFFERED_EVENTS);
        let (stopwatch, runtime) = (Stopwatch::default(), Handle::current());
        let (backlog, extent) = Default::default();
        let output = SourceOutput { events: Arc::new(sender), backlog, extent, runtime, stopwatch: stopwatch.clone() };
        let run = move || {
            let busy = output.stopwatch.busy();
            let last = match read(&output) {
                Ok(()) => Ok((Read::Ended, Backlog::Empty, *output.extent.lock())),
                Err(Stop::Failed(failure)) => Err(failure),
                Err(Stop::Dropped) => return,
            };
            drop(busy);
            output.events.blocking_send(last).ok();
        };
        std::thread::Builder::new().name("source".into()).spawn(run).map_err(crashed)?;
        Ok(Self { events, backlog: Backlog::Snapshot, extent: None, stopwatch })
    }
}

#[async_trait]
impl Reader for ThreadReader {
    async fn next(&mut self) -> Result<Read, Failure> {
        let (read, backlog, extent) =
            self.events.recv().await.ok_or_else(|| crashed("a source stopped without saying why"))??;
        (self.backlog, self.extent) = (backlog, extent);
        Ok(read)
    }

    fn backlog(&self) -> Backlog {
        self.backlog
    }

    fn extent(&self) -> Option<Extent> {
        self.extent
    }

    fn stopwatch(&self) -> Option<Stopwatch> {
        Some(self.stopwatch.clone())
    }
}
