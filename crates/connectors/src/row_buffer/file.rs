//! A file of waiting rows: blocks, each an Arrow IPC stream of one batch, and then their index as JSON. This is part of
//! the checkpoint format.

use std::{fs::File, io::Write, ops::Range, os::unix::fs::FileExt, sync::Arc};

use arrow::{array::RecordBatch, ipc::writer::StreamWriter};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use streamjob_api::{Failure, Reason};
use streamjob_checkpoint::StateFile;
use streamjob_worker::{
    StateLimits, crashed,
    workload::{Context, Host},
};
use xxhash_rust::xxh3::xxh3_64;

use crate::row_files::read_rows;

/// Bytes of a file that can be read and verified by themselves.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Extent {
    offset: u64,
    pub bytes: u64,
    checksum: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Block {
    pub extent: Extent,
    /// Which of its rows belong to which partition. Any other rows have rolled.
    pub partitions: Vec<(String, Range<usize>)>,
}

#[derive(Default)]
pub struct FileBuilder {
    content: Vec<u8>,
    blocks: Vec<Block>,
}

impl FileBuilder {
    pub fn len(&self) -> usize {
        self.content.len()
    }

    pub fn add(&mut self, rows: &RecordBatch, partitions: Vec<(String, Range<usize>)>) -> Result<(), Failure> {
        let offset = self.len();
        let mut writer = StreamWriter::try_new(&mut self.content, rows.schema_ref()).map_err(crashed)?;
        writer.write(rows).and_then(|()| writer.finish()).map_err(crashed)?;
        self.blocks.push(Block { extent: self.extent_from(offset), partitions });
        Ok(())
    }

    fn extent_from(&self, offset: usize) -> Extent {
        let bytes = &self.content[offset..];
        Extent { offset: offset as u64, bytes: bytes.len() as u64, checksum: xxh3_64(bytes) }
    }

    /// Without checkpointing the file is a temporary one, and has no `name`.
    pub async fn store(mut self, name: &str, context: &Context) -> Result<(Arc<BlockFile>, Vec<Block>), Failure> {
        let offset = self.len();
        serde_json::to_writer(&mut self.content, &self.blocks).map_err(crashed)?;
        let index = self.extent_from(offset);
        let place = if context.order.spec.checkpointing.is_some() {
            Place::State(context.host.write_state(name, self.content.into()).await?, context.host.clone())
        } else {
            let (folder, content) = (StateLimits::of(&context.order).folder, self.content);
            let write = move || {
                let file = tempfile::tempfile_in(&folder).and_then(|mut file| file.write_all(&content).map(|()| file));
                file.map_err(|error| crashed(format!("cannot keep a sink's rows in {}: {error}", folder.display())))
            };
            Place::Temporary(tokio::task::spawn_blocking(write).await.map_err(crashed)??)
        };
        Ok((Arc::new(BlockFile { place, index }), self.blocks))
    }
}

pub struct BlockFile {
    place: Place,
    pub index: Extent,
}

enum Place {
    State(StateFile, Arc<dyn Host>),
    Temporary(File),
}

impl BlockFile {
    pub fn restored(file: StateFile, index: Extent, context: &Context) -> Arc<Self> {
        Arc::new(Self { place: Place::State(file, context.host.clone()), index })
    }

    pub fn state_file(&self) -> Option<&StateFile> {
        if let Place::State(file, _) = &self.place { Some(file) } else { None }
    }

    async fn read(&self, Extent { offset, bytes, checksum }: Extent) -> Result<Bytes, Failure> {
        match &self.place {
            Place::State(file, host) => {
                let content = host.read_state_range(file, offset..offset + bytes).await?;
                if xxh3_64(&content) == checksum { Ok(content) } else { Err(damaged(file)) }
            }
            Place::Temporary(file) => {
                let mut content = vec![0; bytes as usize];
                file.read_exact_at(&mut content, offset).map_err(crashed)?;
                Ok(content.into())
            }
        }
    }

    pub async fn blocks(&self) -> Result<Vec<Block>, Failure> {
        serde_json::from_slice(&self.read(self.index).await?).map_err(crashed)
    }

    pub async fn rows(&self, block: Extent) -> Result<RecordBatch, Failure> {
        decode(&self.read(block).await?)
    }
}

/// Every block of a state file with its rows, in one request.
pub async fn read_whole(
    file: &StateFile,
    index: Extent,
    host: &dyn Host,
) -> Result<Vec<(Block, RecordBatch)>, Failure> {
    let content = host.read_state(file).await?;
    let part =
        |it: Extent| content.get(it.offset as usize..(it.offset + it.bytes) as usize).ok_or_else(|| damaged(file));
    let blocks: Vec<Block> = serde_json::from_slice(part(index)?).map_err(crashed)?;
    blocks.into_iter().map(|block| decode(part(block.extent)?).map(|rows| (block, rows))).collect()
}

fn decode(block: &[u8]) -> Result<RecordBatch, Failure> {
    read_rows(block)?.pop().ok_or_else(|| crashed("a block of waiting rows is empty"))
}

fn damaged(file: &StateFile) -> Failure {
    let message = format!(
        "the state file {} is damaged. Put it back, or restore an earlier checkpoint with `spec.restore`.",
        file.path
    );
    Failure::new(Reason::CheckpointDamaged, message)
}
