//! The starts of a source's first files, from which its format and columns are guessed.

use std::time::Instant;

use arrow::datatypes::Schema;
use streamjob_api::{Failure, FileSource};
use streamjob_worker::{crashed, workload::Context};
use tokio::sync::oneshot;

use super::{
    input::{Access, Input, Interrupt},
    listing::File,
    name::{extension, format_of},
    partition_columns,
    place::{list, locate},
};
use crate::{
    Reader,
    format::input_format,
    reader_thread::{SourceOutput, ThreadReader},
    sample::{MAX_BYTES, MAX_FILES, MAX_TIME},
};

const BLOCK_BYTES: u64 = 1 << 20;

pub struct Head {
    pub name: String,
    pub extension: String,
    /// Unpacked.
    pub bytes: Vec<u8>,
    /// Whether the file ends there.
    pub is_whole: bool,
}

/// A source's files that are not empty, in the order in which it reads them.
pub struct Listing(Vec<File>);

impl Listing {
    pub async fn new(spec: &FileSource, who: &str, context: &Context) -> Result<Self, Failure> {
        let files = list(&locate(spec, context)?, spec, who, context, false).await;
        Ok(Self(files.into_iter().filter(|file| file.size > 0).collect()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The formats that `spec` or the names give, each once. If one name gives a format, all must.
    pub fn formats(&self, spec: &FileSource) -> Result<Vec<streamjob_api::InputFormat>, Failure> {
        let mut formats = Vec::new();
        if self.0.iter().any(|file| input_format(spec.format, &extension(&file.name)).is_ok()) {
            for file in &self.0 {
                let format = format_of(&file.name, spec, None)?;
                formats.extend((!formats.contains(&format)).then_some(format));
            }
        }
        Ok(formats)
    }

    /// The files' `own` columns, and then those that their folders name.
    pub fn with_folders(&self, own: &Schema) -> Schema {
        partition_columns::discover(own, &self.0)
    }

    /// As much as the limits of a sample allow.
    pub async fn heads(&self, who: &str, context: &Context) -> Result<Vec<Head>, Failure> {
        let files: Vec<File> = self.0.iter().take(MAX_FILES).cloned().collect();
        let (host, who) = (context.host.clone(), who.to_owned());
        let (sender, found) = oneshot::channel();
        let mut thread = ThreadReader::spawn(move |output: &SourceOutput| {
            let access = Access { host, output: output.clone(), who, block_bytes: BLOCK_BYTES };
            let (mut heads, mut left, mut start) = (Vec::new(), MAX_BYTES, None);
            for file in &files {
                match read(&access, file, &mut left, &mut start) {
                    Ok(head) if head.is_whole => heads.push(head),
                    Ok(head) => {
                        heads.push(head);
                        break;
                    }
                    Err(Interrupt::Replaced) => {}
                    Err(Interrupt::Stop(stop)) => return Err(stop),
                }
            }
            sender.send(heads).ok();
            Ok(())
        })?;
        thread.next().await?;
        found.await.map_err(crashed)
    }
}

/// Takes what it reads from the bytes that are `left`. The time counts from the first block, at `start`.
fn read(access: &Access, file: &File, left: &mut u64, start: &mut Option<Instant>) -> Result<Head, Interrupt> {
    let mut input = Input::open(access, file, 0)?;
    let (mut bytes, mut is_whole) = (Vec::new(), false);
    while !is_whole && *left > 0 && start.is_none_or(|start| start.elapsed() < MAX_TIME) {
        let count = input.visit(BLOCK_BYTES, |block| bytes.extend_from_slice(block))?;
        start.get_or_insert_with(Instant::now);
        *left = left.saturating_sub(count);
        is_whole = count < BLOCK_BYTES;
    }
    Ok(Head { name: file.name.clone(), extension: extension(&file.name), bytes, is_whole })
}
