//! Encodes the values of a sink's rows, and keys that have a format, before they are sent or staged.
//!
//! So a row that the format cannot hold is found while it can still be skipped, and what was staged is published
//! as the same bytes, whatever has become of the sink's spec and of the registry.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, AsArray, BooleanArray, LargeBinaryArray, LargeBinaryBuilder, RecordBatch},
    compute::filter_record_batch,
    datatypes::{Field, Schema, SchemaRef},
};
use streamjob_api::{Failure, Invalid, KafkaFormat, KafkaSink, Sink, require};
use streamjob_batch::Shape;
use streamjob_worker::{crashed, workload::Context};

use super::record_format::RecordFormat;
use crate::{
    BadRecord, SharedPolicy, format,
    sink_spec::{find_column, key_columns},
};

/// The last column, after the positions, which holds each message's value, or null for a tombstone. It is part of the
/// checkpoint format.
const VALUE: &str = "__value";
/// The column before it, for a sink with `keyFormat`.
const KEY: &str = "__key";

/// The values of `rows`, if they have been through [`ValueEncoder::encode`].
pub fn encoded_values(rows: &RecordBatch) -> Option<&LargeBinaryArray> {
    encoded(rows, 1, VALUE)
}

/// Their keys, if those have a format.
pub fn encoded_keys(rows: &RecordBatch) -> Option<&LargeBinaryArray> {
    encoded_values(rows).and(encoded(rows, 2, KEY))
}

fn encoded<'a>(rows: &'a RecordBatch, from_end: usize, name: &str) -> Option<&'a LargeBinaryArray> {
    let column = rows.num_columns().checked_sub(from_end).filter(|at| rows.schema_ref().field(*at).name() == name)?;
    rows.column(column).as_binary_opt()
}

/// What a sink writes as its values and its keys.
pub struct ValueSchema {
    value: RecordFormat,
    /// The columns of a row that are in its value, unless all are.
    in_value: Option<Vec<usize>>,
    key: Option<Key>,
    has_tombstones: bool,
}

struct Key {
    format: RecordFormat,
    columns: Vec<usize>,
    /// Those columns, under the names that they have in the key.
    schema: SchemaRef,
    /// Whether it is one value, which leaves the message without a key if it is null.
    is_raw: bool,
}

impl ValueSchema {
    /// `None` if each value is its row as plain JSON, which needs no encoding ahead.
    pub fn new(sink: &Sink, spec: &KafkaSink, shape: &Shape, field: &str) -> Result<Option<Self>, Invalid> {
        let (encoding, has_envelope) = (spec.encoding(), sink.envelope.is_some());
        let key = Key::new(spec, shape, field)?;
        let described = spec.timestamp.iter().chain(&spec.header_map).map(|name| find_column(name, shape, field));
        let mut left_out = described.collect::<Result<Vec<_>, _>>()?;
        if spec.key_format.as_ref().is_some_and(|key| key.in_value == Some(false)) {
            left_out.extend(key.iter().flat_map(|key| &key.columns));
        }
        let is_plain = encoding.format == KafkaFormat::Json && encoding.registry.is_none() && encoding.flink.is_none();
        if is_plain && key.is_none() && left_out.is_empty() && !has_envelope && !shape.can_delete() {
            return Ok(None);
        }
        let problem = "a Debezium event holds the whole row; remove timestamp, headerMap and keyFormat.inValue";
        require(!has_envelope || left_out.is_empty(), field, problem)?;
        let all = format::payload_schema(sink, shape);
        let in_value: Vec<_> = (0..all.fields().len()).filter(|column| !left_out.contains(column)).collect();
        require(!in_value.is_empty(), field, "no column is left for the value; select one more")?;
        let columns = all.project(&in_value).map_err(|error| Invalid::new(field, error.to_string()))?;
        // A registry compares names too, so the name must outlast a sink that is renamed.
        let name = if has_envelope { "Envelope" } else { "Row" };
        let value = RecordFormat::new(encoding, &columns, name, format!("{}-value", spec.topic), field)?;
        Ok(Some(Self {
            value,
            in_value: (!left_out.is_empty()).then_some(in_value),
            key,
            has_tombstones: !has_envelope,
        }))
    }

    /// Waits until the registry says whether it would take the schemas, changing nothing.
    pub async fn probe(&self, sink: &str, context: &Context) -> Result<(), Failure> {
        if let Some(key) = &self.key {
            key.format.probe(sink, context).await?;
        }
        self.value.probe(sink, context).await
    }

    /// Waits until the schemas are registered.
    pub async fn open(mut self, sink: &str, context: &Context, policy: SharedPolicy) -> Result<ValueEncoder, Failure> {
        if let Some(key) = &mut self.key {
            key.format.register(sink, context).await?;
        }
        self.value.register(sink, context).await?;
        let skip_prefix = format!("{}/{}/value", context.claim, context.worker);
        Ok(ValueEncoder { schema: self, sink: sink.into(), policy, skip_prefix, skipped: 0 })
    }
}

impl Key {
    fn new(sink: &KafkaSink, shape: &Shape, field: &str) -> Result<Option<Self>, Invalid> {
        let Some(spec) = &sink.key_format else { return Ok(None) };
        let columns = key_columns(sink.key.as_deref().unwrap_or_default(), shape, field)?;
        let fields = columns.iter().map(|column| shape.schema.field(*column));
        let fields = fields.map(|it| Field::new(spec.field_name(it.name()), it.data_type().clone(), true));
        let (schema, subject) = (Arc::new(Schema::new(fields.collect::<Vec<_>>())), format!("{}-key", sink.topic));
        let format = RecordFormat::new(spec.encoding(), &schema, "Key", subject, &format!("{field}.keyFormat"))?;
        Ok(Some(Self { format, columns, schema, is_raw: spec.format == Some(KafkaFormat::Raw) }))
    }
}

pub struct ValueEncoder {
    schema: ValueSchema,
    sink: String,
    policy: SharedPolicy,
    /// Together they name a row for the skip budget.
    skip_prefix: String,
    skipped: u64,
}

impl ValueEncoder {
    /// `rows` with their values as a last column, and the rows that were skipped since the format cannot hold them.
    pub async fn encode(&mut self, rows: &RecordBatch) -> Result<(RecordBatch, Vec<BadRecord>), Failure> {
        let ValueSchema { value, in_value, key, has_tombstones } = &self.schema;
        let (payload, mut bodies, mut key_bodies) = (format::payload(rows)?, Vec::new(), Vec::new());
        value.encode(
            &in_value.as_ref().map_or(Ok(payload.clone()), |it| payload.project(it)).map_err(crashed)?,
            &mut bodies,
        );
        if let Some(key) = key {
            let columns = key.columns.iter().map(|column| rows.column(*column).clone()).collect();
            key.format.encode(&RecordBatch::try_new(key.schema.clone(), columns).map_err(crashed)?, &mut key_bodies);
        }
        let deletes = format::deletes(rows).filter(|_| *has_tombstones);
        let (mut values, mut keys) = (LargeBinaryBuilder::new(), LargeBinaryBuilder::new());
        let (mut is_kept, mut skipped, mut key_bodies) =
            (vec![true; rows.num_rows()], Vec::new(), key_bodies.into_iter());
        for (row, body) in bodies.into_iter().enumerate() {
            let is_delete = deletes.as_ref().is_some_and(|deletes| deletes.value(row));
            let lacks_key = key.as_ref().is_some_and(|key| key.is_raw && rows.column(key.columns[0]).is_null(row));
            let (key, value) = match (key_bodies.next().transpose(), (!is_delete).then_some(body).transpose()) {
                (Ok(key), Ok(value)) => (key.filter(|_| !lacks_key), value),
                (Err(error), _) | (_, Err(error)) => {
                    let record = format::bad_row(rows, row, &self.sink, error)?;
                    self.skipped += 1;
                    self.policy.skip(format!("{}/{}", self.skip_prefix, self.skipped).into(), &record).await?;
                    skipped.push(record);
                    is_kept[row] = false;
                    (None, None)
                }
            };
            keys.append_option(key);
            values.append_option(value);
        }
        let (mut fields, mut columns) = (rows.schema_ref().fields().to_vec(), rows.columns().to_vec());
        for (name, column) in key.as_ref().map(|_| (KEY, keys.finish())).into_iter().chain([(VALUE, values.finish())]) {
            fields.push(Arc::new(Field::new(name, column.data_type().clone(), true)));
            columns.push(Arc::new(column) as ArrayRef);
        }
        let rows = RecordBatch::try_new(Arc::new(Schema::new(fields)), columns).map_err(crashed)?;
        Ok((filter_record_batch(&rows, &BooleanArray::from(is_kept)).map_err(crashed)?, skipped))
    }
}
