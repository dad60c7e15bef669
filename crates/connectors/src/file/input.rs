//! The bytes of one version of a file, decompressed. Outages are waited out.

use std::{
    io::{self, BufRead, Read},
    sync::Arc,
};

use bytes::{Buf, Bytes};
use flate2::bufread::MultiGzDecoder;
use streamjob_api::{Failure, Hold, Reason};
use streamjob_worker::{outage::wait_out, workload::Host};

use super::listing::File;
use crate::reader_thread::{SourceOutput, Stop};

/// Why reading a file stopped.
#[derive(Debug, thiserror::Error)]
#[error("reading was interrupted")]
pub enum Interrupt {
    /// It is no longer the version that was listed.
    Replaced,
    Stop(Stop),
}

impl<T: Into<Stop>> From<T> for Interrupt {
    fn from(stop: T) -> Self {
        Self::Stop(stop.into())
    }
}

/// All that it takes to read a source's files from its thread.
#[derive(Clone)]
pub struct Access {
    pub host: Arc<dyn Host>,
    pub output: SourceOutput,
    pub who: String,
    /// How much one request fetches.
    pub block_bytes: u64,
}

pub struct Input {
    name: String,
    bytes: Box<dyn BufRead>,
}

impl Input {
    /// Reads from `offset`, which counts decompressed bytes.
    pub fn open(access: &Access, file: &File, offset: u64) -> Result<Self, Interrupt> {
        let blocks = |offset| Blocks { access: access.clone(), file: file.clone(), offset, block: Bytes::new() };
        if !file.is_gzip() || file.size == 0 {
            return Ok(Self { name: file.name.clone(), bytes: Box::new(blocks(offset)) });
        }
        let bytes = io::BufReader::with_capacity(256 << 10, MultiGzDecoder::new(blocks(0)));
        let mut input = Self { name: file.name.clone(), bytes: Box::new(bytes) };
        input.visit(offset, |_| {})?;
        Ok(input)
    }

    /// Passes the next `count` bytes to `visitor`, block by block. Returns how many there were.
    pub fn visit(&mut self, count: u64, mut visitor: impl FnMut(&[u8])) -> Result<u64, Interrupt> {
        let mut seen = 0;
        while seen < count {
            let block = self.bytes.fill_buf().map_err(|error| {
                error.downcast::<Interrupt>().unwrap_or_else(|error| {
                    let message =
                        format!("{}: cannot be unpacked: {error}. Replace the file, or remove it.", self.name);
                    Failure::new(Reason::BadRecord, message).into()
                })
            })?;
            if block.is_empty() {
                break;
            }
            let len = (block.len() as u64).min(count - seen) as usize;
            visitor(&block[..len]);
            self.bytes.consume(len);
            seen += len as u64;
        }
        Ok(seen)
    }
}

/// Fetches each block with a request of its own, so that no connection stays open while the job is slow.
struct Blocks {
    access: Access,
    file: File,
    offset: u64,
    block: Bytes,
}

impl Blocks {
    fn fetch(&self) -> Result<Bytes, Interrupt> {
        let Access { host, output, who, block_bytes } = &self.access;
        let range = self.offset..self.file.size.min(self.offset + block_bytes);
        let get =
            || async { self.file.read(range.clone()).await.map_err(|error| format!("{}: {error}", self.file.name)) };
        let block = output.wait(wait_out(&**host, who, Hold::SOURCE_UNAVAILABLE, get))?;
        block.filter(|block| !block.is_empty()).ok_or(Interrupt::Replaced)
    }
}

impl BufRead for Blocks {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.block.is_empty() && self.offset < self.file.size {
            self.block = self.fetch().map_err(io::Error::other)?;
            self.offset += self.block.len() as u64;
        }
        Ok(&self.block)
    }

    fn consume(&mut self, count: usize) {
        self.block.advance(count);
    }
}

impl Read for Blocks {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(out)?;
        self.consume(count);
        Ok(count)
    }
}
