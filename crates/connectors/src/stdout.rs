//! The sink that prints.

use std::io::Write;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use nix::{
    errno::Errno,
    fcntl::{FcntlArg, fcntl},
    libc,
};
use streamjob_api::{Failure, Sink, StdoutSink, protocol::env};
use streamjob_batch::Shape;
use streamjob_worker::{
    crashed,
    workload::{Barrier, Context},
};

use crate::{
    BadRecord, SharedPolicy, SinkWriter, Staged,
    connector::{Connector, SinkFactory, SinkParts},
    format,
};

pub struct Stdout;

impl Connector for Stdout {
    fn sink<'a>(&self, sink: &'a Sink) -> Option<&'a dyn SinkFactory> {
        Some(sink.stdout.as_ref()?)
    }
}

#[async_trait]
impl SinkFactory for StdoutSink {
    async fn probe(&self, _sink: &Sink, _shape: &Shape, _context: &Context) -> Result<(), Failure> {
        Ok(())
    }

    async fn open(&self, _: &Sink, _: &Shape, _: &Context, _: SharedPolicy) -> Result<SinkParts, Failure> {
        let writer = StdoutWriter { sink: self.clone(), erases_line: std::env::var_os(env::ERASE_LINE).is_some() };
        Ok(SinkParts { writer: Box::new(writer), committer: None })
    }
}

struct StdoutWriter {
    sink: StdoutSink,
    erases_line: bool,
}

#[async_trait]
impl SinkWriter for StdoutWriter {
    async fn write(&mut self, rows: RecordBatch) -> Result<Vec<BadRecord>, Failure> {
        // In the same write as the rows, so that the line is not drawn again in between.
        let mut lines = if self.erases_line { b"\r\x1b[2K".into() } else { Vec::new() };
        match &self.sink.flink_prefix {
            Some(prefix) => lines.extend(format::print_lines(&rows, prefix)?.as_bytes()),
            None => format::json_lines(&format::payload(&rows)?, &mut lines)?,
        }
        let printed = tokio::task::spawn_blocking(move || print(&lines)).await.map_err(crashed)?;
        printed.map_err(|error| crashed(format!("cannot write to standard output: {error}")))?;
        Ok(Vec::new())
    }

    async fn stage(&mut self, _barrier: Barrier) -> Result<Option<Staged>, Failure> {
        Ok(None)
    }
}

fn print(lines: &[u8]) -> std::io::Result<()> {
    let mut out = std::io::stdout().lock();
    // Local workers share their output, and a pipe mixes writes of over 4 KiB.
    set_lock(libc::F_WRLCK.into());
    let written = out.write_all(lines).and_then(|()| out.flush());
    set_lock(libc::F_UNLCK.into());
    written
}

/// Uses an `fcntl` lock, since `flock` does not tell apart processes that inherited one descriptor. If the
/// output cannot be locked, it is written without the lock.
fn set_lock(kind: i64) {
    let whole = libc::flock { l_type: kind as _, l_whence: libc::SEEK_SET as _, l_start: 0, l_len: 0, l_pid: 0 };
    while fcntl(std::io::stdout(), FcntlArg::F_SETLKW(&whole)) == Err(Errno::EINTR) {}
}
