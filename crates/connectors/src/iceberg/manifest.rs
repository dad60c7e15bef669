//! The Avro file that lists data files or delete files. The sink writes its own, and merges only those.

use serde_json::{Value as Json, json};
use streamjob_api::Failure;
use streamjob_worker::crashed;

use super::{
    data_file::{ColumnMetrics, DataFile, FileGroup, FileKind},
    manifest_list::{FieldSummary, ManifestFile, optional_field, record, required_field},
    schema::Primitive,
    value::{self, Value},
};
use crate::format::avro::{
    container::{FileWriter, Header, records},
    input::Input,
    output::{array, bytes, long, optional},
};

const EXISTING: i64 = 0;
const ADDED: i64 = 1;
const EQUALITY_DELETES: i64 = 2;

/// Writes the manifests for one kind of file.
pub struct Manifests<'a> {
    kind: &'a FileKind,
    schema: String,
}

/// A manifest's content, and its entry in a list. That still lacks its path and its snapshot's sequence number.
pub type Manifest = (Vec<u8>, ManifestFile);

impl<'a> Manifests<'a> {
    pub fn new(kind: &'a FileKind) -> Self {
        Self { kind, schema: schema(kind).to_string() }
    }

    /// How their names end. Where other writers count their manifests, this has a large number that stands for the Avro
    /// schema, so that entries can be copied between two manifests with the same suffix.
    pub fn suffix(&self) -> String {
        format!("-m{}.avro", xxhash_rust::xxh3::xxh3_64(self.schema.as_bytes()) >> 1 | 1 << 62)
    }

    pub fn can_merge(&self, manifest: &ManifestFile) -> bool {
        (manifest.content, manifest.partition_spec_id) == (self.kind.is_deletes().into(), self.kind.spec.spec_id)
            && manifest.manifest_path.ends_with(&self.suffix())
    }

    /// A tool that moves a table rewrites its manifests with another Avro schema, and keeps their names.
    pub fn is_as_written(&self, content: &[u8]) -> bool {
        Header::read(content).ok().flatten().is_some_and(|(header, _)| header.schema().text() == self.schema)
    }

    /// The files inherit the sequence number of the snapshot, so the manifest stays good if a commit is tried again.
    pub fn of_added(&self, FileGroup { files, .. }: &FileGroup, snapshot: i64) -> Result<Manifest, Failure> {
        let mut manifest = self.writer();
        for file in files {
            let entry = &mut Vec::new();
            write_history(ADDED, [Some(snapshot), None, None], entry);
            self.write_file(file, entry);
            manifest.add(entry).map_err(crashed)?;
        }
        let values = |field: usize| files.iter().map(move |file| file.partition[field].as_ref());
        let listed = ManifestFile {
            added_files_count: files.len() as i64,
            added_rows_count: files.iter().map(|file| file.rows).sum(),
            partitions: self.summarize(|field| Some(values(field).collect())),
            ..ManifestFile::default()
        };
        self.finish(manifest, listed, snapshot)
    }

    /// One manifest for the files of several, each of which [`Self::can_merge`] and [`Self::is_as_written`].
    pub fn merged(&self, parts: &[(ManifestFile, bytes::Bytes)], snapshot: i64) -> Result<Manifest, Failure> {
        let mut manifest = self.writer();
        for (listed, content) in parts {
            let damaged = |problem: String| crashed(format!("{}: {problem}", listed.manifest_path));
            for old in records(content).map_err(damaged)? {
                let (history, file) = read_history(&old).map_err(damaged)?;
                let entry = &mut Vec::new();
                write_history(EXISTING, history.map(|number| number.or(Some(listed.sequence_number))), entry);
                entry.extend(file);
                manifest.add(entry).map_err(crashed)?;
            }
        }
        let all = || parts.iter().map(|(listed, _)| listed);
        let values = |field: usize| {
            let summaries: Option<Vec<_>> = all().map(|listed| listed.partitions.as_ref()?.get(field)).collect();
            let values = summaries?.into_iter().flat_map(|summary| {
                let bounds = summary.lower_bound.iter().chain(&summary.upper_bound).map(Some);
                bounds.chain(summary.contains_null.then_some(None))
            });
            Some(values.collect())
        };
        let listed = ManifestFile {
            existing_files_count: all().map(|it| it.added_files_count + it.existing_files_count).sum(),
            existing_rows_count: all().map(|it| it.added_rows_count + it.existing_rows_count).sum(),
            min_sequence_number: all().map(|it| it.min_sequence_number).min().unwrap_or_default(),
            partitions: self.summarize(values),
            ..ManifestFile::default()
        };
        self.finish(manifest, listed, snapshot)
    }

    fn writer(&self) -> FileWriter {
        let FileKind { schema, spec, .. } = self.kind;
        let metadata = [
            ("schema", json!(schema).to_string()),
            ("schema-id", schema.schema_id.to_string()),
            ("partition-spec", json!(spec.fields).to_string()),
            ("partition-spec-id", spec.spec_id.to_string()),
            ("format-version", "2".into()),
            ("content", if self.kind.is_deletes() { "deletes" } else { "data" }.into()),
        ];
        FileWriter::new(&self.schema, &metadata)
    }

    fn finish(&self, manifest: FileWriter, listed: ManifestFile, snapshot: i64) -> Result<Manifest, Failure> {
        let content = manifest.finish().map_err(crashed)?;
        let listed = ManifestFile {
            manifest_length: content.len() as i64,
            partition_spec_id: self.kind.spec.spec_id,
            content: self.kind.is_deletes().into(),
            added_snapshot_id: snapshot,
            ..listed
        };
        Ok((content, listed))
    }

    /// `None` if a field has values without bounds, since a summary without bounds would say that all are null.
    fn summarize<'v>(&self, values: impl Fn(usize) -> Option<Vec<Option<&'v Value>>>) -> Option<Vec<FieldSummary>> {
        let summaries = self.kind.partition_types.iter().enumerate().map(|(field, kind)| {
            let values = values(field)?;
            let bounds = match values.iter().any(Option::is_some) {
                true => Some(value::bounds(values.iter().copied().flatten(), *kind)?),
                false => None,
            };
            let (lower_bound, upper_bound) = bounds.unzip();
            Some(FieldSummary {
                contains_null: values.contains(&None),
                contains_nan: Some(false),
                lower_bound,
                upper_bound,
            })
        });
        summaries.collect()
    }

    fn write_file(&self, file: &DataFile, out: &mut Vec<u8>) {
        long(if self.kind.is_deletes() { EQUALITY_DELETES } else { 0 }, out);
        bytes(file.url.as_bytes(), out);
        bytes(b"PARQUET", out);
        for (value, kind) in file.partition.iter().zip(&self.kind.partition_types) {
            optional(value.as_ref(), out, |Value(value), out| write_value(value, *kind, out));
        }
        long(file.rows, out);
        long(file.bytes, out);
        write_metric(file, |column| Some(column.bytes), long, out);
        write_metric(file, |_| Some(file.rows), long, out);
        write_metric(file, |column| column.nulls, long, out);
        write_metric(file, |column| column.nans, long, out);
        write_metric(file, |column| Some(&*column.bounds.as_ref()?.0.0), bytes, out);
        write_metric(file, |column| Some(&*column.bounds.as_ref()?.1.0), bytes, out);
        let ids = Some(&self.kind.equality_ids).filter(|ids| !ids.is_empty());
        optional(ids, out, |ids, out| array(ids, out, |id, out| long((*id).into(), out)));
    }
}

/// The start of an entry: its status, and then its snapshot and its two sequence numbers.
fn write_history(status: i64, history: [Option<i64>; 3], out: &mut Vec<u8>) {
    long(status, out);
    history.into_iter().for_each(|number| optional(number, out, long));
}

/// Also returns the rest of the entry.
fn read_history(entry: &[u8]) -> Result<([Option<i64>; 3], &[u8]), String> {
    let (mut input, mut history) = (Input::new(entry), [None; 3]);
    input.long()?;
    for number in &mut history {
        *number = (input.long()? == 1).then(|| input.long()).transpose()?;
    }
    Ok((history, input.rest()))
}

fn write_metric<'f, T: Copy>(
    file: &'f DataFile,
    metric: impl Fn(&'f ColumnMetrics) -> Option<T>,
    write: impl Fn(T, &mut Vec<u8>),
    out: &mut Vec<u8>,
) {
    let known: Vec<_> = file.columns.iter().filter_map(|column| Some((column.id, metric(column)?))).collect();
    optional(Some(&known), out, |known, out| {
        array(known, out, |(id, value), out| {
            long((*id).into(), out);
            write(*value, out);
        });
    });
}

fn write_value(value: &[u8], kind: Primitive, out: &mut Vec<u8>) {
    match kind {
        Primitive::Decimal(precision, _) => {
            out.extend(&value::integer(value, kind).to_be_bytes()[16 - decimal_bytes(precision)..]);
        }
        Primitive::String | Primitive::Binary => bytes(value, out),
        _ if value::is_integer(kind) => long(value::integer(value, kind) as i64, out),
        _ => out.extend(value),
    }
}

/// The fewest that hold this many digits and a sign.
fn decimal_bytes(precision: u8) -> usize {
    (1..16).find(|bytes| 1 << (8 * bytes - 1) >= 10_u128.saturating_pow(precision.into())).unwrap_or(16)
}

fn avro_type(kind: Primitive, field_id: i32) -> Json {
    let name = format!("fixed_{field_id}");
    match kind {
        Primitive::Date => json!({"type": "int", "logicalType": "date"}),
        Primitive::Time => json!({"type": "long", "logicalType": "time-micros"}),
        Primitive::Timestamp | Primitive::Timestamptz => {
            json!({"type": "long", "logicalType": "timestamp-micros", "adjust-to-utc": kind == Primitive::Timestamptz})
        }
        Primitive::Decimal(precision, scale) => json!({
            "type": "fixed", "name": name, "size": decimal_bytes(precision),
            "logicalType": "decimal", "precision": precision, "scale": scale,
        }),
        Primitive::Uuid => json!({"type": "fixed", "name": name, "size": 16, "logicalType": "uuid"}),
        Primitive::Fixed(size) => json!({"type": "fixed", "name": name, "size": size}),
        Primitive::Binary => json!("bytes"),
        same_name => json!(same_name),
    }
}

/// Readers go by field ids, but Avro refuses most characters in a name.
fn avro_name(name: &str) -> String {
    let letters = name.chars().enumerate().map(|(at, letter)| match letter {
        '0'..='9' if at == 0 => format!("_{letter}"),
        'a'..='z' | 'A'..='Z' | '0'..='9' | '_' => letter.into(),
        _ => format!("_x{:X}", u32::from(letter)),
    });
    letters.collect()
}

fn schema(kind: &FileKind) -> Json {
    let partition = kind.spec.fields.iter().zip(&kind.partition_types);
    let partition =
        partition.map(|(it, kind)| optional_field(it.field_id, &avro_name(&it.name), avro_type(*kind, it.field_id)));
    let by_column = |id, name, key: i32, value: i32, kind: &str| {
        let entry = vec![required_field(key, "key", json!("int")), required_field(value, "value", json!(kind))];
        let items = record(&format!("k{key}_v{value}"), entry);
        optional_field(id, name, json!({"type": "array", "logicalType": "map", "items": items}))
    };
    let file = vec![
        required_field(134, "content", json!("int")),
        required_field(100, "file_path", json!("string")),
        required_field(101, "file_format", json!("string")),
        required_field(102, "partition", record("r102", partition.collect())),
        required_field(103, "record_count", json!("long")),
        required_field(104, "file_size_in_bytes", json!("long")),
        by_column(108, "column_sizes", 117, 118, "long"),
        by_column(109, "value_counts", 119, 120, "long"),
        by_column(110, "null_value_counts", 121, 122, "long"),
        by_column(137, "nan_value_counts", 138, 139, "long"),
        by_column(125, "lower_bounds", 126, 127, "bytes"),
        by_column(128, "upper_bounds", 129, 130, "bytes"),
        optional_field(135, "equality_ids", json!({"type": "array", "items": "int", "element-id": 136})),
    ];
    let entry = vec![
        required_field(0, "status", json!("int")),
        optional_field(1, "snapshot_id", json!("long")),
        optional_field(3, "sequence_number", json!("long")),
        optional_field(4, "file_sequence_number", json!("long")),
        required_field(2, "data_file", record("r2", file)),
    ];
    record("manifest_entry", entry)
}
