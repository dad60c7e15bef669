//! A row as a message.

use arrow::{
    array::{Array, AsArray, RecordBatch},
    compute::cast,
    datatypes::{DataType, TimestampMicrosecondType},
};
use rdkafka::message::{Header, OwnedHeaders};
use serde::{Deserialize, Serialize};
use streamjob_api::{Failure, Invalid, KafkaSink, require};
use streamjob_batch::Shape;
use streamjob_worker::crashed;

use super::{
    text_column::{HEADER_MAP, is_header_map, texts},
    values::{encoded_keys, encoded_values},
};
use crate::{
    format::{self, MessageFormat},
    sink_spec::{find_column, key_columns},
};

pub struct Message {
    pub key: Option<Vec<u8>>,
    /// `None` in a tombstone.
    pub value: Option<Vec<u8>>,
    pub headers: Option<OwnedHeaders>,
    /// In milliseconds since 1970.
    pub timestamp: Option<i64>,
    /// The size of the key, value and headers, without the protocol's framing.
    pub bytes: usize,
}

impl Message {
    pub fn new(key: Option<Vec<u8>>, value: Option<Vec<u8>>) -> Self {
        Self { bytes: key.iter().chain(&value).map(Vec::len).sum(), key, value, headers: None, timestamp: None }
    }

    fn add_header(&mut self, name: &str, value: Option<&[u8]>) {
        self.headers = Some(self.headers.take().unwrap_or_default().insert(Header { key: name, value }));
        self.bytes += name.len() + value.map_or(0, <[u8]>::len);
    }
}

/// Which columns, by index, make a message's key and headers. It is part of the checkpoint format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Encoder {
    key: Vec<usize>,
    headers: Vec<(String, usize)>,
    timestamp: Option<usize>,
    header_map: Option<usize>,
}

impl Encoder {
    pub fn new(spec: &KafkaSink, shape: &Shape, field: &str) -> Result<Self, Invalid> {
        // Without a key, the versions of one result would overtake each other in different partitions.
        let key = spec.key.as_deref().or(shape.updating_key.as_deref()).unwrap_or_default();
        let headers = spec.headers.iter().flatten().map(|(header, column)| {
            Ok((header.clone(), find_column(column, shape, &format!("{field}.headers[{header}]"))?))
        });
        let typed = |name: &Option<String>, role: &str, fits: fn(&DataType) -> bool, wanted: &str| {
            let (Some(name), field) = (name, format!("{field}.{role}")) else { return Ok(None) };
            let column = find_column(name, shape, &field)?;
            let problem = format!("column `{name}` must be {wanted}");
            require(fits(shape.schema.field(column).data_type()), field, problem).map(|()| Some(column))
        };
        Ok(Self {
            key: key_columns(key, shape, field)?,
            headers: headers.collect::<Result<_, Invalid>>()?,
            timestamp: typed(&spec.timestamp, "timestamp", |it| matches!(it, DataType::Timestamp(..)), "TIMESTAMP")?,
            header_map: typed(&spec.header_map, "headerMap", is_header_map, HEADER_MAP)?,
        })
    }

    pub fn has_key(&self) -> bool {
        !self.key.is_empty()
    }

    /// A value is its row as JSON, unless `rows` hold their encoded values.
    pub fn encode(&self, rows: &RecordBatch) -> Result<Vec<Message>, Failure> {
        let keys = match self.key[..] {
            _ if let Some(keys) = encoded_keys(rows) => keys.iter().map(|key| key.map(Vec::from)).collect(),
            [] => vec![None; rows.num_rows()],
            [column] => texts(rows, column)?,
            _ => format::Json.encode(&rows.project(&self.key).map_err(crashed)?)?.into_iter().map(Some).collect(),
        };
        let values: Vec<_> = match encoded_values(rows) {
            Some(values) => values.iter().map(|value| value.map(Vec::from)).collect(),
            None => format::Json.encode(&format::payload(rows)?)?.into_iter().map(Some).collect(),
        };
        let mut messages: Vec<_> = keys.into_iter().zip(values).map(|(key, value)| Message::new(key, value)).collect();
        for (name, column) in &self.headers {
            for (message, text) in messages.iter_mut().zip(texts(rows, *column)?) {
                text.inspect(|text| message.add_header(name, Some(text)));
            }
        }
        if let Some(maps) = self.header_map.map(|column| rows.column(column).as_map()) {
            let values = cast(maps.values(), &DataType::Binary).map_err(crashed)?;
            let (names, values) = (maps.keys().as_string::<i32>(), values.as_binary::<i32>());
            for (row, message) in messages.iter_mut().enumerate().filter(|(row, _)| maps.is_valid(*row)) {
                for at in maps.value_offsets()[row] as usize..maps.value_offsets()[row + 1] as usize {
                    message.add_header(names.value(at), values.is_valid(at).then(|| values.value(at)));
                }
            }
        }
        if let Some(times) = self.timestamp.map(|column| rows.column(column).as_primitive::<TimestampMicrosecondType>())
        {
            for (message, micros) in messages.iter_mut().zip(times) {
                message.timestamp = micros.map(|micros| micros.div_euclid(1000));
            }
        }
        Ok(messages)
    }
}
