//! Which columns of a sink's rows go into folder names, and which into files.

use arrow::array::RecordBatch;
use streamjob_api::{Duration, Failure, FileSink, FlinkFormat, Invalid, Sink, Timestamp, require};
use streamjob_batch::{Shape, find_name};
use streamjob_worker::crashed;

use super::success::TimeSpan;
use crate::{
    file::hive::{Values, can_name_a_folder},
    format,
    row_buffer::Partitioned,
    sink_spec::{column_list, find_column},
};

pub struct Layout {
    pub sink: String,
    pub spec: FileSink,
    /// The columns of the sink's rows, which waiting rows of another attempt must share.
    pub columns: String,
    /// Whether the order of the files tells which of a key's rows is its last.
    pub is_ordered: bool,
    /// The columns of a file, without rows.
    pub no_rows: RecordBatch,
    in_folders: Vec<usize>,
    /// Among the columns of [`format::payload`].
    in_files: Vec<usize>,
    time_span: Option<TimeSpan>,
}

/// Rows by folder, each with the event time at which it ends if it is to get a `_SUCCESS`.
pub struct Split {
    pub rows: Partitioned,
    pub ends: Vec<(String, i64)>,
}

impl Layout {
    /// `field` is the sink's path in the manifest.
    pub fn new(sink: &Sink, spec: &FileSink, shape: &Shape, field: &str) -> Result<Self, Invalid> {
        let (payload, list) = (format::payload_schema(sink, shape), format!("{field}.file.partitionBy"));
        let mut in_folders = Vec::new();
        for name in spec.partition_by.iter().flat_map(|names| names.iter()) {
            let computed = || {
                Invalid::new(
                    &list,
                    format!("`{name}` is not a column; compute it in SQL, as in CAST(seen AS DATE) AS day"),
                )
            };
            let column =
                find_column(name, shape, &list).map_err(|it| if name.contains('(') { computed() } else { it })?;
            let found = shape.schema.field(column);
            let is_key = shape.updating_key.as_ref().is_none_or(|key| key.contains(found.name()));
            let problem = if in_folders.contains(&column) {
                "is listed twice"
            } else if !can_name_a_folder(found.data_type()) {
                "cannot name a folder; choose text, a whole number, a DECIMAL, a BOOLEAN, a date or a time"
            } else if name.starts_with(['_', '.']) {
                "would make folders that readers leave out as hidden; rename it in SQL"
            } else if !is_key && sink.envelope.is_none() {
                "is not in the GROUP BY, so a key's rows would be in several folders; choose a column that is"
            } else {
                in_folders.push(column);
                continue;
            };
            return Err(Invalid::new(list, format!("`{name}` {problem}")));
        }
        // A field of the message that was left unset would be read as its default, and not from the folder.
        let message = format::protobuf_message(spec.protobuf.as_ref()).and_then(|message| message.columns());
        let is_in_message = |column: usize| {
            let names = message.iter().flat_map(|message| message.fields()).map(|field| field.name().as_str());
            find_name(names, payload.field(column).name()).is_some()
        };
        let is_written =
            |&column: &usize| sink.envelope.is_some() || !in_folders.contains(&column) || is_in_message(column);
        let in_files: Vec<_> = (0..payload.fields().len()).filter(is_written).collect();
        require(!in_files.is_empty(), &list, "leaves no column for the files; select one more")?;
        let folder_columns: Vec<_> = in_folders.iter().map(|&column| shape.schema.field(column)).collect();
        let by_watermark = spec.success_file.as_ref().filter(|spec| spec.after.is_none());
        let time_span = by_watermark.map(|spec| TimeSpan::new(spec, &folder_columns, field));
        let written = payload.project(&in_files).map_err(|error| Invalid::new(field, error.to_string()))?;
        Ok(Self {
            sink: sink.name.clone(),
            spec: spec.clone(),
            columns: format!("{}; {}", column_list(&shape.schema), column_list(&written)),
            is_ordered: shape.updating_key.is_some() || sink.envelope.is_some(),
            no_rows: RecordBatch::new_empty(written.into()),
            in_folders,
            in_files,
            time_span: time_span.transpose()?,
        })
    }

    /// Set if folders get their `_SUCCESS` by the clock, which then stands in for the watermark.
    pub fn marks_after(&self) -> Option<Duration> {
        self.spec.success_file.as_ref()?.after
    }

    /// `rows` are as the sink is given them. An error may be a `BadRecord`.
    pub fn split(&self, rows: &RecordBatch) -> Result<Split, Failure> {
        let written = format::payload(rows)?.project(&self.in_files).map_err(crashed)?;
        if self.in_folders.is_empty() {
            return Ok(Split { rows: Partitioned::whole(written, String::new()), ends: Vec::new() });
        }
        let in_folders = rows.project(&self.in_folders).map_err(crashed)?;
        let (values, mut ends) = (Values::new(&in_folders)?, Vec::new());
        let rows = Partitioned::by(&written, in_folders.columns(), |row| {
            let folders = values.folders(row, self.spec.flink_format.as_ref().map(FlinkFormat::null_folder))?;
            if let Some(time_span) = &self.time_span {
                ends.push((folders.clone(), time_span.end(&values, row)?));
            } else if let Some(after) = self.marks_after() {
                ends.push((folders.clone(), after.after(Timestamp::now()).as_microsecond()));
            }
            Ok(folders)
        })?;
        Ok(Split { rows, ends })
    }
}
