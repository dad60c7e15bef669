//! Encodes the rows of several folders into staged files, and publishes those.

use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use streamjob_api::Failure;
use streamjob_worker::workload::Context;

use crate::{
    file::{
        folder::{Folder, REQUESTS_AT_ONCE},
        output_name::file_name,
    },
    format::FileOutputFormat,
    row_buffer::Rows,
    upload::{Memory, UploadError},
};

pub struct Roll<'a> {
    pub folder: &'a Folder,
    pub format: &'a dyn FileOutputFormat,
    pub stem: &'a str,
    /// Once a file has this size, the rest of its folder's rows go into another.
    pub max_bytes: u64,
    pub context: &'a Context,
}

impl Roll<'_> {
    /// Returns the folder of each file, and their size in all. The files are numbered from `first`: one for each of
    /// `partitions` in their order, and then any further ones.
    pub async fn stage(&self, first: usize, partitions: Vec<(String, Rows)>) -> Result<(Vec<String>, u64), Failure> {
        let at_once = Memory::of(self.context).files_at_once(partitions.iter().map(|(_, rows)| rows));
        let folders = Mutex::new(partitions.iter().map(|(partition, _)| partition.clone()).collect::<Vec<_>>());
        let name = |index: usize| file_name(self.stem, (first + index) as u32, self.format.extension());
        let (name, all_folders) = (&name, &folders);
        let staged = stream::iter(partitions.into_iter().enumerate()).map(|(index, (partition, rows))| async move {
            // Another try cuts the rows at the same places, and uses the same names.
            let names = Mutex::new(vec![name(index)]);
            let name_of = |file: usize| {
                let (mut names, mut folders) = (names.lock(), all_folders.lock());
                if file == names.len() {
                    names.push(name(folders.len()));
                    folders.push(partition.clone());
                }
                names[file].clone()
            };
            self.folder.with_hold_key(&name(index)).retry_upload(|| self.try_stage(&rows, &name_of)).await
        });
        let bytes = staged.buffer_unordered(at_once).boxed().try_fold(0, |all, bytes| async move { Ok(all + bytes) });
        let bytes = bytes.await?;
        Ok((folders.into_inner(), bytes))
    }

    async fn try_stage(&self, rows: &Rows, name_of: &(impl Fn(usize) -> String + Sync)) -> Result<u64, UploadError> {
        let (mut batches, mut files, mut bytes) = (rows.oldest_first(), 0, 0);
        while let Some(first) = batches.try_next().await? {
            let encoder = self.format.encoder(&first)?;
            let mut rest = stream::iter([Ok(first)]).chain(&mut batches).boxed();
            bytes +=
                self.folder.try_stage_rows(&name_of(files), encoder, &mut rest, self.max_bytes, self.context).await?;
            files += 1;
        }
        Ok(bytes)
    }
}

/// `folders` are those of the files that are numbered from `first`.
pub async fn publish_files(folder: &Folder, stem: &str, extension: &str, first: usize, folders: &[String]) {
    let files = stream::iter(folders.iter().cloned().zip(first as u32..));
    let published = files.for_each_concurrent(REQUESTS_AT_ONCE, |(partition, number)| async move {
        let name = file_name(stem, number, extension);
        folder.with_hold_key(&format!("publishing {name}")).publish_file(&partition, &name).await;
    });
    published.await;
}
