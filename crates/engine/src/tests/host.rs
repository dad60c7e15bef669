//! The worker, as a pipeline sees it.

use std::{collections::BTreeMap, net::TcpStream};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use streamjob_api::{Failure, Hold};
use streamjob_checkpoint::StateFile;
use streamjob_worker::workload::{Halt, Host};

#[derive(Default)]
pub struct MemoryHost {
    pub halts: Mutex<Vec<Halt>>,
    pub discarded: Mutex<Vec<String>>,
    files: Mutex<BTreeMap<String, Bytes>>,
}

#[async_trait]
impl Host for MemoryHost {
    async fn write_state(&self, name: &str, bytes: Bytes) -> Result<StateFile, Failure> {
        let mut files = self.files.lock();
        let file =
            StateFile { name: name.into(), path: files.len().to_string(), bytes: bytes.len() as u64, checksum: 0 };
        files.insert(file.path.clone(), bytes);
        Ok(file)
    }

    async fn read_state(&self, file: &StateFile) -> Result<Bytes, Failure> {
        Ok(self.files.lock()[&file.path].clone())
    }

    async fn discard_state(&self, file: &StateFile) {
        self.files.lock().insert(file.path.clone(), Bytes::new());
        self.discarded.lock().push(file.name.clone());
    }

    async fn connect(&self, _: &str) -> Result<Vec<Option<TcpStream>>, Halt> {
        unreachable!("the workers are threads")
    }

    fn hold(&self, _: &str, _: Option<Hold>) {}

    fn warn(&self, _: Option<Hold>) {}

    fn halt(&self, halt: Halt) {
        self.halts.lock().push(halt);
    }

    fn register(&self, _: Box<dyn Collector>) {}
}
