//! The state files that this worker's tables use, and which of them its parts must name.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use streamjob_api::Failure;
use streamjob_checkpoint::StateFile;
use streamjob_state::Remote;
use streamjob_worker::{crashed, workload::Host};
use tokio::runtime::Handle;

struct InUse {
    file: StateFile,
    /// A part has named it, so collection deletes it once parts no longer do.
    is_named: bool,
}

pub struct StateFiles {
    host: Arc<dyn Host>,
    runtime: Handle,
    files: Mutex<BTreeMap<String, InUse>>,
}

impl StateFiles {
    pub fn new(host: Arc<dyn Host>) -> Arc<Self> {
        Arc::new(Self { host, runtime: Handle::current(), files: Mutex::default() })
    }

    /// Takes over a file of the restored checkpoint.
    pub fn adopt(&self, file: &StateFile) {
        self.files.lock().insert(file.name.clone(), InUse { file: file.clone(), is_named: true });
    }

    /// The files of a part whose tables need `needed`. A file that was named before stays so for as long as a
    /// compaction or a scan still reads it. Otherwise it could be collected under them.
    pub fn name<'a>(&self, needed: impl Iterator<Item = &'a str>) -> Result<Vec<StateFile>, Failure> {
        let mut files = self.files.lock();
        for name in needed {
            files.get_mut(name).ok_or_else(|| unknown(name))?.is_named = true;
        }
        Ok(files.values().filter(|used| used.is_named).map(|used| used.file.clone()).collect())
    }

    fn file(&self, name: &str) -> Result<StateFile, Failure> {
        self.files.lock().get(name).map(|used| used.file.clone()).ok_or_else(|| unknown(name))
    }
}

fn unknown(name: &str) -> Failure {
    crashed(format_args!("the state file {name} is not in use"))
}

#[async_trait]
impl Remote for StateFiles {
    async fn write(&self, name: &str, bytes: Bytes) -> Result<(), Failure> {
        let file = self.host.write_state(name, bytes).await?;
        self.files.lock().insert(name.into(), InUse { file, is_named: false });
        Ok(())
    }

    async fn read(&self, name: &str) -> Result<Bytes, Failure> {
        self.host.read_state(&self.file(name)?).await
    }

    async fn read_range(&self, name: &str, range: Range<u64>) -> Result<Bytes, Failure> {
        self.host.read_state_range(&self.file(name)?, range).await
    }

    fn release(&self, name: &str) {
        // Collection does not know of a file that came and went between two checkpoints.
        if let Some(InUse { file, is_named: false }) = self.files.lock().remove(name) {
            let host = self.host.clone();
            self.runtime.spawn(async move { host.discard_state(&file).await });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::MemoryHost;

    #[tokio::test]
    async fn a_file_stays_named_until_it_is_released_and_one_that_was_never_named_is_discarded() {
        let host = Arc::new(MemoryHost::default());
        let files = StateFiles::new(host.clone());
        for name in ["input", "output", "unused"] {
            files.write(name, Bytes::new()).await.unwrap();
        }
        let named = |needed: &[&str]| -> Vec<_> {
            files.name(needed.iter().copied()).unwrap().into_iter().map(|file| file.name).collect()
        };
        assert_eq!(named(&["input"]), ["input"]);
        assert_eq!(named(&["output"]), ["input", "output"]);
        ["input", "unused"].into_iter().for_each(|name| files.release(name));
        assert_eq!(named(&["output"]), ["output"]);
        tokio::task::yield_now().await;
        assert_eq!(*host.discarded.lock(), ["unused"]);
    }
}
