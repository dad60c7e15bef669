//! Writes data files and delete files, and describes them as a manifest does.

use std::sync::Arc;

use arrow::datatypes;
use futures::{StreamExt, TryStreamExt, stream};
use parquet::{
    basic::{Compression, Type as Physical},
    file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader},
};
use serde::{Deserialize, Serialize};
use streamjob_worker::{crashed, workload::Context};

use super::{
    convert::convert,
    error::Error,
    layout::Layout,
    metadata::{Metadata, PartitionSpec, Schema},
    parquet_schema::parquet_schema,
    schema::{Field, Primitive, arrow_fields, find_primitive},
    table::Table,
    value::{self, Value},
};
use crate::{
    format::parquet::Parquet,
    row_buffer::Rows,
    upload::{Memory, Uploaded, upload},
};

/// Iceberg's default for `write.target-file-size-bytes`.
const TARGET_FILE_BYTES: u64 = 512 << 20;

/// Files that can share a manifest. This and what it holds are part of the checkpoint format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileGroup {
    pub kind: FileKind,
    pub files: Vec<DataFile>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileKind {
    pub table_uuid: String,
    pub schema: Schema,
    pub spec: PartitionSpec,
    pub partition_types: Vec<Primitive>,
    /// The fields by which the files delete rows. Empty for data files.
    pub equality_ids: Vec<i32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DataFile {
    pub url: String,
    pub rows: i64,
    pub bytes: i64,
    pub partition: Vec<Option<Value>>,
    pub columns: Vec<ColumnMetrics>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColumnMetrics {
    pub id: i32,
    pub bytes: i64,
    pub nulls: Option<i64>,
    pub nans: Option<i64>,
    pub bounds: Option<(Value, Value)>,
}

impl FileKind {
    pub fn is_deletes(&self) -> bool {
        !self.equality_ids.is_empty()
    }
}

/// Adds `group` to the one of its kind among `groups`.
pub fn add_group(groups: &mut Vec<FileGroup>, group: FileGroup) {
    match groups.iter_mut().find(|other| other.kind == group.kind) {
        Some(other) => other.files.extend(group.files),
        None => groups.push(group),
    }
}

/// Writes `rows`, which share a partition of `layout`.
pub async fn write_files(table: &Table, layout: &Layout, rows: &Rows, context: &Context) -> Result<FileGroup, Error> {
    let fields = &layout.fields;
    let kind = FileKind {
        table_uuid: table.metadata.table_uuid.clone(),
        schema: table.schema.clone(),
        spec: layout.spec.clone(),
        partition_types: layout.partitioners.iter().map(|it| it.result).collect(),
        equality_ids: fields.iter().filter(|_| layout.is_deletes).map(|field| field.id).collect(),
    };
    let schema = Arc::new(datatypes::Schema::new(arrow_fields(fields)));
    let stored = parquet_schema(&schema, fields).map_err(crashed)?;
    let parquet =
        Parquet { compression: compression(&table.metadata), row_group_bytes: Memory::of(context).row_group() };
    let max_bytes = table.metadata.number("write.target-file-size-bytes").unwrap_or(TARGET_FILE_BYTES);
    // A file can end only where a row group does.
    let parquet = Parquet { row_group_bytes: parquet.row_group_bytes.min(max_bytes as usize), ..parquet };

    let (mut batches, mut files) = (rows.oldest_first(), Vec::new());
    while let Some(first) = batches.try_next().await? {
        let partition = layout.first_partition(&first)?;
        let url = format!("{}/{}.parquet", table.metadata.folder("data"), uuid());
        let ((store, path), written) = (table.storage.locate(&url)?, fields.clone());
        let encoder =
            parquet.encoder_with(schema.clone(), stored.clone(), Box::new(move |rows| convert(rows, &written)))?;
        let mut rest = stream::iter([Ok(first)]).chain(&mut batches).boxed();
        let Uploaded { bytes, tail } = upload(store, path, encoder, &mut rest, max_bytes, context).await?;
        let footer = ParquetMetaDataReader::new().parse_and_finish(&tail).map_err(crashed)?;
        let (rows, columns) = (footer.file_metadata().num_rows(), metrics(&footer, fields));
        files.push(DataFile { url, rows, bytes: bytes as i64, partition, columns });
    }
    Ok(FileGroup { kind, files })
}

/// A random one. Some catalogs' buckets take only names that look like those of Iceberg's Java library.
pub fn uuid() -> String {
    let mut bytes = [0; 16];
    if aws_lc_rs::rand::fill(&mut bytes).is_err() {
        bytes = fastrand::u128(..).to_be_bytes();
    }
    let hex = format!("{:032x}", u128::from_be_bytes(bytes));
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}

fn compression(metadata: &Metadata) -> Compression {
    match metadata.properties.get("write.parquet.compression-codec").map(|name| name.to_lowercase()).as_deref() {
        Some("snappy") => Compression::SNAPPY,
        Some("gzip") => Compression::GZIP(Default::default()),
        Some("uncompressed") => Compression::UNCOMPRESSED,
        _ => Compression::ZSTD(Default::default()),
    }
}

/// Readers take no metrics from what is in a list or a map.
fn metrics(footer: &ParquetMetaData, fields: &[Field]) -> Vec<ColumnMetrics> {
    let columns = footer.file_metadata().schema_descr().columns().iter().enumerate();
    let columns = columns.filter_map(|(index, column)| {
        let id = column.get_basic_info().id();
        let ((_, kind), chunks) = (find_primitive(fields, id)?, footer.row_groups().iter().map(|it| it.column(index)));
        let nulls = |chunk: &ColumnChunkMetaData| Some(chunk.statistics()?.null_count_opt()? as i64);
        let with_values = chunks.clone().filter(|chunk| nulls(chunk) != Some(chunk.num_values()));
        let ends: Option<Vec<_>> = with_values.clone().map(|chunk| ends(chunk, kind)).collect();
        let is_float = matches!(kind, Primitive::Float | Primitive::Double);
        let nans = with_values.map(|chunk| Some(chunk.statistics()?.nan_count_opt()? as i64)).sum::<Option<i64>>();
        // Bounds leave out NaN, and readers take a count that is missing for none.
        let ends = ends.filter(|_| !is_float || nans.is_some());
        Some(ColumnMetrics {
            id,
            bytes: chunks.clone().map(ColumnChunkMetaData::compressed_size).sum(),
            nulls: chunks.map(nulls).sum(),
            nans: nans.filter(|_| is_float),
            bounds: ends.and_then(|ends| value::bounds(ends.iter().flatten(), kind)),
        })
    });
    columns.collect()
}

/// Parquet has values in Iceberg's form, except for decimals. Its bounds of long text are shortened, and still bounds.
fn ends(chunk: &ColumnChunkMetaData, kind: Primitive) -> Option<[Value; 2]> {
    let statistics = chunk.statistics()?;
    let ends = [statistics.min_bytes_opt()?, statistics.max_bytes_opt()?];
    if !matches!(kind, Primitive::Decimal(..)) {
        return Some(ends.map(|bytes| Value(bytes.into())));
    }
    let stored = if chunk.column_type() == Physical::FIXED_LEN_BYTE_ARRAY { kind } else { Primitive::Long };
    Some(ends.map(|bytes| {
        let mut decimal = Vec::new();
        value::write_integer(value::integer(bytes, stored), kind, &mut decimal);
        Value(decimal)
    }))
}
