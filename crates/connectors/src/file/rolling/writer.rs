//! Decides when a folder's rows roll into a file.

use std::{
    mem::{replace, take},
    sync::Arc,
};

use arrow::array::RecordBatch;
use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use streamjob_api::{Delivery, Failure, Invalid, Sink, Timestamp};
use streamjob_worker::workload::{Barrier, Context};

use super::{
    committer::Restored,
    layout::{Layout, Split},
    roll::{Roll, publish_files},
    staged::RolledFiles,
    success::Unmarked,
};
use crate::{
    BadRecord, Progress, SharedPolicy, SinkWriter, Staged,
    bad_rows::BadRows,
    connector::StagedOutput,
    file::{
        folder::{Folder, REQUESTS_AT_ONCE},
        output_name::stem,
    },
    format::{self, FileOutputFormat},
    row_buffer::{RowBuffer, Rows},
    sink_spec::is_exactly_once,
    upload::Memory,
};

/// How many bytes of rows are encoded on trial, to learn how many a file of `rollSize` holds.
const SAMPLE_BYTES: usize = 4 << 20;

pub struct RollingWriter {
    layout: Arc<Layout>,
    format: Box<dyn FileOutputFormat>,
    folder: Folder,
    context: Context,
    bad_rows: BadRows,
    restored: Arc<Mutex<Restored>>,
    buffer: RowBuffer,
    unmarked: Unmarked,
    progress: Progress,
    /// That of the last barrier. A row for a folder that ends by then is late.
    watermark: i64,
    has_warned_of_late_rows: bool,
    /// Whether a file waits for its checkpoint's commit.
    exactly_once: bool,
    file_per_write: bool,
    /// A file's size for each byte of its rows, once that has been measured.
    ratio: Option<f64>,
    /// One past the last barrier's id, since files are named before their own barrier comes.
    checkpoint: u64,
    /// How many files have rolled since the last barrier, and the folders of those that are only staged.
    count: usize,
    rolled: Vec<String>,
}

impl RollingWriter {
    pub fn new(
        sink: &Sink,
        layout: Arc<Layout>,
        folder: Folder,
        restored: Arc<Mutex<Restored>>,
        context: &Context,
        policy: SharedPolicy,
    ) -> Result<Self, Failure> {
        let memory = Memory::of(context);
        let format =
            format::file_output(&layout.spec, memory.row_group().min(layout.spec.roll_size().bytes() as usize / 2));
        Ok(Self {
            format: format.map_err(|problem| Invalid::new(&sink.name, problem))?,
            layout,
            folder,
            context: context.clone(),
            bad_rows: BadRows::new(sink, policy, context),
            restored,
            buffer: RowBuffer::new(&sink.name, memory.waiting_rows(), context),
            unmarked: Unmarked::default(),
            progress: Progress::default(),
            watermark: i64::MIN,
            has_warned_of_late_rows: false,
            exactly_once: is_exactly_once(sink, context),
            file_per_write: sink.delivery == Some(Delivery::AtLeastOnce),
            ratio: None,
            checkpoint: context.restored.as_ref().map_or(0, |restored| restored.id) + 1,
            count: 0,
            rolled: Vec::new(),
        })
    }

    fn stem(&self) -> String {
        stem(&self.layout.sink, self.checkpoint, &self.context)
    }

    /// The writer does this, so that reading the rows does not hold up the start of the attempt.
    async fn restore(&mut self) -> Result<(), Failure> {
        let Restored { waiting, unmarked } = take(&mut *self.restored.lock());
        self.unmarked.merge(unmarked);
        for (rows, files) in waiting {
            self.buffer.restore(&rows, &files).await?;
        }
        Ok(())
    }

    async fn roll(&mut self, mut folders: Vec<String>) -> Result<(), Failure> {
        folders.retain(|folder| self.buffer.partitions().contains_key(folder));
        if folders.is_empty() {
            return Ok(());
        }
        let partitions: Vec<_> =
            folders.into_iter().map(|folder| (folder.clone(), self.buffer.take(&folder))).collect();
        let (stem, first, count) = (self.stem(), self.count, partitions.len());
        let row_bytes: usize = partitions.iter().map(|(_, rows)| rows.bytes).sum();
        // Only an estimate that is far off leaves a second file.
        let max_bytes = self.layout.spec.roll_size().bytes() / 4 * 5;
        let roll = Roll { folder: &self.folder, format: &*self.format, stem: &stem, max_bytes, context: &self.context };
        let (folders, file_bytes) = roll.stage(first, partitions).await?;
        self.buffer.release().await;
        // Small files would tell mostly the size of their footers.
        if row_bytes / count >= self.sample_bytes() {
            self.ratio = Some(file_bytes as f64 / row_bytes as f64);
        }
        self.count += folders.len();
        if self.exactly_once {
            self.rolled.extend(folders);
        } else {
            self.context.host.confirm_claim().await?;
            publish_files(&self.folder, &stem, self.format.extension(), first, &folders).await;
        }
        Ok(())
    }

    async fn roll_all(&mut self) -> Result<(), Failure> {
        self.roll(self.buffer.partitions().keys().cloned().collect()).await
    }

    fn warn_of_late_rows(&mut self, ends: &[(String, i64)]) {
        if let Some((folder, _)) = ends.iter().find(|(_, end)| *end <= self.watermark)
            && !replace(&mut self.has_warned_of_late_rows, true)
        {
            tracing::warn!(
                "sink {}: a row came for {folder} after the watermark had passed it, so it follows that folder's \
                 _SUCCESS. If that is common, check successFile's timeZone and length, and the source's lateness",
                self.layout.sink
            );
        }
    }

    fn sample_bytes(&self) -> usize {
        SAMPLE_BYTES.min(self.layout.spec.roll_size().bytes() as usize / 8)
    }

    /// Rolls those of `folders` whose file would have `rollSize`.
    async fn roll_full(&mut self, mut folders: Vec<String>) -> Result<(), Failure> {
        let rows = |folder: &String| self.buffer.partitions().get(folder);
        if self.ratio.is_none()
            && let Some(sample) = folders.iter().filter_map(rows).find(|rows| rows.bytes >= self.sample_bytes())
        {
            self.ratio = Some(measure(&*self.format, sample).await?);
        }
        let (ratio, size) = (self.ratio.unwrap_or_default(), self.layout.spec.roll_size().bytes() as f64);
        folders.retain(|folder| rows(folder).is_some_and(|rows| rows.bytes as f64 * ratio >= size));
        self.roll(folders).await
    }
}

/// Encodes the first of `rows`, and returns the file's size for each byte of them.
async fn measure(format: &dyn FileOutputFormat, rows: &Rows) -> Result<f64, Failure> {
    let (mut batches, mut encoder, mut bytes) = (rows.oldest_first(), None, 0);
    while let Some(batch) = batches.try_next().await?.filter(|_| bytes < SAMPLE_BYTES) {
        bytes += batch.num_rows() * rows.bytes.div_ceil(rows.count);
        match &mut encoder {
            Some(encoder) => encoder,
            none => none.insert(format.encoder(&batch)?),
        }
        .write(&batch)?;
    }
    Ok(encoder.map_or(Ok(Vec::new()), |encoder| encoder.finish())?.len() as f64 / bytes as f64)
}

#[async_trait]
impl SinkWriter for RollingWriter {
    async fn write(&mut self, rows: RecordBatch) -> Result<Vec<BadRecord>, Failure> {
        self.restore().await?;
        let (layout, format, mut splits) = (&self.layout, &self.format, Vec::new());
        let skipped = self.bad_rows.skip_refused(&rows, |rows| {
            let split = layout.split(rows)?;
            // A row that waited in a checkpoint could no longer be skipped or fixed.
            if format.may_refuse_rows() {
                format.encoder(&split.rows.rows)?.write(&split.rows.rows)?;
            }
            splits.push(split);
            Ok(())
        });
        let (skipped, mut folders) = (skipped.await?, Vec::new());
        for Split { rows, ends } in splits {
            folders.extend(rows.partitions.iter().map(|(folder, _)| folder.clone()));
            if self.layout.marks_after().is_some() {
                self.unmarked.add_new(ends);
            } else {
                self.warn_of_late_rows(&ends);
                self.unmarked.add(ends);
            }
            self.buffer.push(rows).await?;
        }
        folders.sort_unstable();
        folders.dedup();
        if self.file_per_write {
            self.roll_all().await?
        } else {
            self.roll_full(folders).await?
        }
        Ok(skipped)
    }

    fn advance(&mut self, progress: Progress) {
        self.progress = progress;
    }

    async fn stage(&mut self, barrier: Barrier) -> Result<Option<Staged>, Failure> {
        self.restore().await?;
        let Progress { watermark, has_ended } = self.progress;
        let watermark = self.layout.marks_after().map_or(watermark, |_| Timestamp::now().as_microsecond());
        let watermark = if has_ended { i64::MAX } else { watermark };
        let (complete, folder) = (self.unmarked.take_passed(), &self.folder);
        let marked = stream::iter(complete).for_each_concurrent(REQUESTS_AT_ONCE, |partition| async move {
            folder.with_hold_key(&partition).mark(&format!("{partition}_SUCCESS")).await;
        });
        marked.await;
        if barrier.last || has_ended || self.buffer.has_waited(self.layout.spec.roll_after()) {
            self.roll_all().await?;
        } else {
            self.roll(self.unmarked.ending_between(self.watermark, watermark)).await?;
        }
        self.unmarked.pass(watermark, |folder| self.buffer.partitions().contains_key(folder));
        self.watermark = watermark;
        let (waiting, files) = self.buffer.save().await?;
        let output = RolledFiles {
            storage: self.folder.storage.clone(),
            spec: self.layout.spec.clone(),
            columns: self.layout.columns.clone(),
            job: self.context.order.job.uid.clone(),
            workers: self.context.order.spec.parallelism,
            stem: self.stem(),
            extension: self.format.extension().into(),
            rolled: take(&mut self.rolled),
            waiting,
            unmarked: self.unmarked.clone(),
        };
        (self.checkpoint, self.count) = (barrier.id.max(self.checkpoint) + 1, 0);
        Ok((output.has_rows() || !output.unmarked.is_empty()).then(|| output.to_staged(files)))
    }
}
