//! Files in a folder or a bucket, as a source and as a sink.

use std::path::{Component, Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    BucketService, Duration, FlinkFormat, Invalid, Names, Protobuf, Size, Storage, flink_format::FormatUse, require,
};

/// Files in a folder or a bucket.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "self.path.matches('^(s3|gs|az)://') || !(has(self.endpoint) || has(self.region) || has(self.secretName))",
        "message": "endpoint, region and secretName go with an s3:// path, or a gs:// or az:// one",
    },
    {"rule": "!has(self.delimiter) || !has(self.format) || self.format == 'Csv'", "message": "delimiter goes with format: Csv"},
]))]
pub struct FileSource {
    /// A file, a folder, or an `s3://`, `gs://` or `az://` prefix. Below it, names that start with `_` or `.` are left out.
    #[schemars(length(min = 1, max = 1024))]
    pub path: String,
    /// `Csv`, `Json` (one object a line, or one array), `Raw` (each line as it is), `Parquet`, `Avro` or `Protobuf`.
    /// Default: by each file's extension. A name that ends in `.gz` or `.zst` is unpacked.
    pub format: Option<InputFormat>,
    /// The character between CSV fields. Default: a comma, or a tab for `.tsv` without flinkFormat.
    #[schemars(length(min = 1, max = 2))]
    pub delimiter: Option<String>,
    /// Whether the first line of a CSV file names its columns. If not, fields are the schema's columns in their order.
    /// Default: true.
    pub header: Option<bool>,
    /// The type of the messages in `Protobuf` files, each of which follows its length as a varint.
    pub protobuf: Option<Protobuf>,
    /// Text that stands for null, such as `NA`. An empty CSV field is always null.
    pub null_value: Option<String>,
    /// Reads values and folders as Apache Flink does. Write `flinkFormat: {}` for its defaults.
    pub flink_format: Option<FlinkFormat>,
    /// Paces the whole source, for replays. Default: as fast as the job goes.
    #[schemars(range(min = 1))]
    pub rows_per_second: Option<u32>,
    /// Keeps looking for new files, so that the source never ends. Default: false.
    pub watch: Option<bool>,
    /// The address of an S3-compatible server (path style), an emulator or a private endpoint, such as
    /// `http://minio:9000`.
    pub endpoint: Option<String>,
    /// The region of an `s3://` bucket. Default: us-east-1.
    pub region: Option<String>,
    /// A Secret with the bucket's keys, as in `checkpointing.storage`. Default: the pod's identity.
    pub secret_name: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum InputFormat {
    Csv,
    Json,
    Raw,
    Parquet,
    Avro,
    Protobuf,
}

/// Files whose names sort in commit order. A name that starts with `_` is not published yet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self.path.matches('^(s3|gs|az)://') || !(has(self.endpoint) || has(self.region) || has(self.secretName))",
    "message": "endpoint, region and secretName go with an s3:// path, or a gs:// or az:// one",
}]))]
pub struct FileSink {
    /// A folder, or an `s3://`, `gs://` or `az://` prefix. In a cluster, a folder must be on a volume that all workers
    /// share and that outlives them.
    #[schemars(length(min = 1, max = 1024))]
    pub path: String,
    /// `Json` (one object a line), `Parquet`, `Csv`, `Raw` (one column, a line for each row), `Avro` or `Protobuf`.
    /// Default: Json.
    pub format: Option<OutputFormat>,
    /// The character between CSV fields. Default: a comma.
    #[schemars(length(min = 1, max = 2))]
    pub delimiter: Option<String>,
    /// Whether each CSV file starts with the names of the columns. Default: true.
    pub header: Option<bool>,
    /// The type of the messages in `Protobuf` files, each of which follows its length as a varint.
    pub protobuf: Option<Protobuf>,
    /// Writes values and folders as Apache Flink does. Write `flinkFormat: {}` for its defaults.
    pub flink_format: Option<FlinkFormat>,
    /// The columns whose values name the folders, as in `day=2026-03-01/`. They are left out of the files.
    pub partition_by: Option<Names>,
    /// How long rows may wait, across checkpoints, for more rows of their file. Default: 15m with `rollSize`, and
    /// otherwise until the next checkpoint.
    pub roll_after: Option<Duration>,
    /// The size at which a file is finished before `rollAfter` has passed. Default: 128Mi.
    pub roll_size: Option<Size>,
    /// For Parquet. Default: Zstd with `partitionBy`, `rollAfter` or `rollSize`, and otherwise Snappy.
    pub compression: Option<ParquetCompression>,
    /// Puts an empty `_SUCCESS` in each folder of `partitionBy` once the watermark has passed it. Write
    /// `successFile: {}` if the folders are days.
    pub success_file: Option<SuccessFile>,
    /// The address of an S3-compatible server (path style), an emulator or a private endpoint, such as
    /// `http://minio:9000`.
    pub endpoint: Option<String>,
    /// The region of an `s3://` bucket. Default: us-east-1.
    pub region: Option<String>,
    /// A Secret with the bucket's keys, as in `checkpointing.storage`. Default: the pod's identity.
    pub secret_name: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OutputFormat {
    #[default]
    Json,
    Parquet,
    Csv,
    Raw,
    Avro,
    Protobuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ParquetCompression {
    Zstd,
    Snappy,
    Uncompressed,
}

/// The span of event time that a partition stands for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "`{}`, or start, length and timeZone")]
pub struct SuccessFile {
    /// When it starts: a date or a timestamp in which `$name` or `${name}` stands for a column of `partitionBy`, such
    /// as `$day $hour:00:00`. Default: the only DATE or TIMESTAMP among those columns.
    pub start: Option<String>,
    /// How long it lasts. Default: 1d, if `start` is a date.
    pub length: Option<Duration>,
    /// The zone whose clock `start` and `length` go by, such as `Europe/Berlin`. Default: UTC.
    pub time_zone: Option<String>,
    /// Goes by the clock in place of the watermark: a folder is marked once this long has passed since a worker first
    /// had a row for it. It takes none of the other fields.
    pub after: Option<Duration>,
}

pub fn is_bucket(path: &str) -> bool {
    BucketService::of(path).is_some()
}

impl FileSource {
    /// Where the files are. Its `url` is the path as written.
    pub fn storage(&self) -> Storage {
        let Self { path, endpoint, region, secret_name, .. } = self.clone();
        Storage { url: path, endpoint, region, secret_name }
    }

    /// The folder of `sink` as seen from this source's path, if it lies there and is not left out as hidden.
    pub fn path_to(&self, sink: &FileSink, resolve: impl Fn(&str) -> PathBuf) -> Option<PathBuf> {
        let place = |path: &str| normalized(&if is_bucket(path) { path.into() } else { resolve(path) });
        let server = |endpoint: &Option<String>| endpoint.as_deref().map(|it| it.trim_end_matches('/').to_owned());
        let same_store =
            is_bucket(&self.path) == is_bucket(&sink.path) && server(&self.endpoint) == server(&sink.endpoint);
        let is_visible = |part: Component| matches!(part, Component::Normal(name) if !name.to_string_lossy().starts_with(['_', '.']));
        let below = place(&sink.path).strip_prefix(place(&self.path)).ok()?.to_owned();
        (same_store && below.components().all(is_visible)).then_some(below)
    }

    /// The delimiter, if it is set and usable.
    pub fn delimiter_byte(&self) -> Option<u8> {
        delimiter_byte(self.delimiter.as_ref()?)
    }

    pub(super) fn validate(&self, field: &str) -> Result<(), Invalid> {
        validate_place(&self.storage(), field)?;
        require(self.rows_per_second != Some(0), format!("{field}.rowsPerSecond"), "must be 1 or more")?;
        let may_be_csv = matches!(self.format, None | Some(InputFormat::Csv));
        validate_csv(may_be_csv, self.delimiter.as_deref(), self.header, field)?;
        let is_json = matches!(self.format, None | Some(InputFormat::Json));
        let used = FormatUse { is_source: true, is_file: true, is_json, is_csv: may_be_csv };
        self.flink_format.iter().try_for_each(|flink| flink.validate(used, field))?;
        let has_types = matches!(self.format, Some(InputFormat::Parquet | InputFormat::Avro | InputFormat::Protobuf));
        require(self.null_value.is_none() || !has_types, format!("{field}.nullValue"), "goes with Csv, Json or Raw")?;
        validate_protobuf(self.format == Some(InputFormat::Protobuf), self.protobuf.as_ref(), field)
    }
}

impl FileSink {
    /// Where the files go. Its `url` is the path as written.
    pub fn storage(&self) -> Storage {
        let Self { path, endpoint, region, secret_name, .. } = self.clone();
        Storage { url: path, endpoint, region, secret_name }
    }

    /// The delimiter, if it is set and usable.
    pub fn delimiter_byte(&self) -> Option<u8> {
        delimiter_byte(self.delimiter.as_ref()?)
    }

    /// Whether a file may hold rows of several checkpoints.
    pub fn spans_checkpoints(&self) -> bool {
        self.roll_after.is_some() || self.roll_size.is_some()
    }

    /// Whether rows are collected first, and encoded when their file rolls.
    pub fn rolls(&self) -> bool {
        self.spans_checkpoints() || self.partition_by.is_some()
    }

    pub fn roll_after(&self) -> Duration {
        self.roll_after.unwrap_or(Duration::from_secs(if self.roll_size.is_some() { 15 * 60 } else { 0 }))
    }

    pub fn roll_size(&self) -> Size {
        self.roll_size.unwrap_or(Size::from_mib(128))
    }

    pub fn compression(&self) -> ParquetCompression {
        self.compression.unwrap_or(if self.rolls() { ParquetCompression::Zstd } else { ParquetCompression::Snappy })
    }

    pub(super) fn validate(&self, field: &str) -> Result<(), Invalid> {
        validate_place(&self.storage(), field)?;
        // Publishing copies a file, and S3 copies at most 5Gi.
        let sizes = Size::from_mib(1)..=Size::from_mib(2 << 10);
        require(sizes.contains(&self.roll_size()), format!("{field}.rollSize"), "must be from 1Mi to 2Gi")?;
        require(
            self.compression.is_none() || self.format == Some(OutputFormat::Parquet),
            format!("{field}.compression"),
            "compression goes with format: Parquet",
        )?;
        require(
            self.success_file.is_none() || self.partition_by.is_some(),
            format!("{field}.successFile"),
            "successFile goes with partitionBy",
        )?;
        let by_clock = |marks: &SuccessFile| SuccessFile { after: marks.after, ..Default::default() };
        require(
            self.success_file.as_ref().is_none_or(|marks| marks.after.is_none() || *marks == by_clock(marks)),
            format!("{field}.successFile.after"),
            "goes by the clock, and start, length and timeZone by the watermark; remove one or the other",
        )?;
        let [is_json, is_csv] = [OutputFormat::Json, OutputFormat::Csv].map(|it| self.format.unwrap_or_default() == it);
        let used = FormatUse { is_source: false, is_file: true, is_json, is_csv };
        self.flink_format.iter().try_for_each(|flink| flink.validate(used, field))?;
        validate_csv(is_csv, self.delimiter.as_deref(), self.header, field)?;
        validate_protobuf(self.format == Some(OutputFormat::Protobuf), self.protobuf.as_ref(), field)
    }
}

/// YAML leaves `\t` as two characters unless it is in double quotes.
pub(super) fn delimiter_byte(delimiter: &str) -> Option<u8> {
    match delimiter.as_bytes() {
        b"\\t" => Some(b'\t'),
        [byte] if !b"\"\r\n".contains(byte) => Some(*byte),
        _ => None,
    }
}

fn validate_csv(is_csv: bool, delimiter: Option<&str>, header: Option<bool>, field: &str) -> Result<(), Invalid> {
    require(is_csv || header.is_none(), format!("{field}.header"), "header goes with format: Csv")?;
    let (Some(delimiter), field) = (delimiter, format!("{field}.delimiter")) else { return Ok(()) };
    require(is_csv, &field, "delimiter goes with format: Csv")?;
    require(
        delimiter_byte(delimiter).is_some(),
        field,
        r#"must be one ASCII character, such as ";" or "\t", and no quote or line break"#,
    )
}

fn validate_protobuf(is_protobuf: bool, protobuf: Option<&Protobuf>, field: &str) -> Result<(), Invalid> {
    let field = format!("{field}.protobuf");
    require(is_protobuf || protobuf.is_none(), &field, "protobuf goes with format: Protobuf")?;
    require(!is_protobuf || protobuf.is_some(), field, "is needed, since a Protobuf file does not hold its schema")
}

/// `path` without `.`, and with each `..` applied that can be.
fn normalized(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    plain
}

fn validate_place(place: &Storage, field: &str) -> Result<(), Invalid> {
    let path = format!("{field}.path");
    if is_bucket(&place.url) {
        return place.validate(field).map_err(|invalid| match invalid.field.ends_with(".url") {
            true => Invalid::new(
                path,
                "must be s3://bucket/prefix, gs://bucket/prefix or az://container/prefix; keys go in the Secret",
            ),
            false => invalid,
        });
    }
    require(
        !place.url.is_empty() && !place.url.contains("://"),
        path,
        "must be a plain path or s3://bucket/prefix, gs://bucket/prefix or az://container/prefix",
    )?;
    require(
        place.endpoint.is_none() && place.region.is_none() && place.secret_name.is_none(),
        field,
        "endpoint, region and secretName go with an s3:// path, or a gs:// or az:// one",
    )
}
