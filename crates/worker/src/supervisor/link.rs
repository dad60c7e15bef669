//! The socket between a supervisor and its worker, which is the worker's standard input: one JSON value a line.

use std::{io, marker::PhantomData, os::unix::net};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use streamjob_api::{
    compact,
    protocol::{Report, StartOrder, StopOrder},
};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    net::{UnixStream, unix::OwnedReadHalf},
    sync::mpsc,
    task::JoinHandle,
};

/// Set for a worker that has a supervisor.
pub const SUPERVISED: &str = "STREAMJOB_SUPERVISED";

#[derive(Serialize, Deserialize)]
pub enum ToWorker {
    Start(Box<StartOrder>),
    Stop(StopOrder),
    Scrape,
}

#[derive(Serialize, Deserialize)]
pub enum ToSupervisor {
    /// Sent with each change, and also as a heartbeat.
    Report(Box<Report>),
    /// The answer to a scrape.
    Metrics(String),
}

pub struct Link<Out, In> {
    lines: Lines<BufReader<OwnedReadHalf>>,
    queue: mpsc::UnboundedSender<String>,
    writer: JoinHandle<()>,
    messages: PhantomData<fn(Out) -> In>,
}

impl<Out: Serialize, In: DeserializeOwned> Link<Out, In> {
    pub fn new(socket: net::UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let (reader, mut writer) = UnixStream::from_std(socket)?.into_split();
        let (queue, mut queued) = mpsc::unbounded_channel::<String>();
        let writer = tokio::spawn(async move {
            while let Some(line) = queued.recv().await
                && writer.write_all(line.as_bytes()).await.is_ok()
            {}
            // The socket stays open until the process exits, so that its end tells of the exit.
            writer.forget();
        });
        Ok(Self { lines: BufReader::new(reader).lines(), queue, writer, messages: PhantomData })
    }

    /// Never waits, since the other process may be frozen.
    pub fn send(&self, message: &Out) {
        self.queue.send(format!("{}\n", compact(message))).ok();
    }

    /// `None` once the other process has exited. Cancelling it loses no message.
    pub async fn receive(&mut self) -> Option<In> {
        serde_json::from_str(&self.lines.next_line().await.ok()??).ok()
    }

    /// Waits until all that was sent is written.
    pub async fn flush(self) {
        drop(self.queue);
        self.writer.await.ok();
    }
}
