//! The file sink with `partitionBy`, `rollAfter` or `rollSize`.
//!
//! Rows wait in a [`RowBuffer`](crate::row_buffer::RowBuffer) until their file rolls. A roll encodes and stages the
//! file. The next checkpoint names it in place of those rows, and once that is committed the file is published as any
//! other is.

mod committer;
mod layout;
mod roll;
mod staged;
mod success;
mod writer;

use std::sync::Arc;

pub use layout::Layout;
pub use staged::RolledFiles;
use streamjob_api::{Failure, FileSink, Sink};
use streamjob_batch::Shape;
use streamjob_worker::workload::Context;

use super::folder::Folder;
use crate::{SharedPolicy, connector::SinkParts};

pub fn open(
    sink: &Sink,
    spec: &FileSink,
    shape: &Shape,
    folder: Folder,
    context: &Context,
    policy: SharedPolicy,
) -> Result<SinkParts, Failure> {
    let (layout, restored) = (Arc::new(Layout::new(sink, spec, shape, &sink.name)?), Arc::default());
    let committer = committer::RollingCommitter {
        folder: folder.with_hold_key("its committer"),
        layout: layout.clone(),
        restored: Arc::clone(&restored),
        context: context.clone(),
    };
    let writer = writer::RollingWriter::new(sink, layout, folder, restored, context, policy)?;
    Ok(SinkParts { writer: Box::new(writer), committer: Some(Box::new(committer)) })
}
