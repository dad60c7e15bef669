//! Runs a source on a thread of its own, since decoding would starve the runtime's heartbeats.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use streamjob_api::Failure;
use tokio::{runtime::Handle, sync::mpsc};

use super::{Read, Reader, crashed};

/// How many events may wait, which is what bounds a source's memory.
const AHEAD: usize = 2;

/// Why a source's thread stops early.
#[derive(Debug)]
pub enum Stop {
    Failed(Failure),
    /// Nobody reads any more.
    Dropped,
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// The thread's end of a [`Fed`] reader.
#[derive(Clone)]
pub struct Feed {
    events: Arc<mpsc::Sender<Result<Read, Failure>>>,
    runtime: Handle,
}

impl Feed {
    /// Blocks while the dataflow is behind.
    pub fn send(&self, event: Read) -> Result<(), Stop> {
        self.events.blocking_send(Ok(event)).map_err(|_| Stop::Dropped)
    }

    /// Blocks on `work`, unless the reader is dropped first.
    pub fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T, Stop> {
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
        std::thread::sleep(time);
        if self.events.is_closed() { Err(Stop::Dropped) } else { Ok(()) }
    }
}

pub struct Fed {
    events: mpsc::Receiver<Result<Read, Failure>>,
}

impl Fed {
    /// Starts `read`, whose return ends the source.
    pub fn spawn(read: impl FnOnce(&Feed) -> Result<(), Stop> + Send + 'static) -> Result<Self, Failure> {
        let (sender, events) = mpsc::channel(AHEAD);
        let feed = Feed { events: Arc::new(sender), runtime: Handle::current() };
        let run = move || {
            let last = match read(&feed) {
                Ok(()) => Ok(Read::Ended),
                Err(Stop::Failed(failure)) => Err(failure),
                Err(Stop::Dropped) => return,
            };
            feed.events.blocking_send(last).ok();
        };
        std::thread::Builder::new().name("source".into()).spawn(run).map_err(crashed)?;
        Ok(Self { events })
    }
}

#[async_trait]
impl Reader for Fed {
    async fn next(&mut self) -> Result<Read, Failure> {
        self.events.recv().await.unwrap_or_else(|| Err(crashed("a source stopped without saying why")))
    }
}
