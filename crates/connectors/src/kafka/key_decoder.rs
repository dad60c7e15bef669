//! The primary key's columns from a message's key, under `envelope: Upsert`.

use std::collections::BTreeMap;

use serde_json::{Value, json, value::RawValue};
use streamjob_batch::{find_name, spelling};

use super::text_column::TextColumn;
use crate::{
    format::{self, MessageDecoder, MessageFormat, MessageOptions, Rows},
    schema_registry::{DecodeError, Decoders, SchemaType, WriterSchemas, unframe},
};

pub struct KeyDecoder {
    /// If the primary key has one column, the message's key may be just its value.
    only_column: Option<(String, TextColumn)>,
    json: Box<dyn MessageDecoder>,
    framed: Option<Decoders>,
}

impl KeyDecoder {
    pub fn new(columns: &[usize], has_registry: bool, rows: &Rows) -> Result<Self, String> {
        let fields = rows.record().fields();
        let only_column = columns.first().filter(|_| columns.len() == 1);
        let only_column = only_column.map(|index| (spelling(&fields[*index]).into(), TextColumn::new(rows, *index)));
        let set_elsewhere = (0..fields.len()).filter(|index| !columns.contains(index)).collect();
        let options = MessageOptions { set_elsewhere, is_debezium: false };
        let json = format::Json.decoder(rows, &options)?;
        Ok(Self { only_column, json, framed: has_registry.then(|| Decoders::new(None, options)) })
    }

    pub fn decode(&mut self, key: &[u8], schemas: &WriterSchemas, rows: &mut Rows) -> Result<(), DecodeError> {
        // Bytes may look like anything else, so they are always taken as they are.
        if let Some((_, column)) = self.only_column.as_ref().filter(|(_, column)| column.is_binary) {
            return Ok(column.set(key, rows)?);
        }
        let framed = unframe(key);
        if let Some((decoders, framed)) = self.framed.as_mut().zip(framed)
            && schemas.schema_type(framed.0)? != SchemaType::Json
        {
            return decoders.decode(framed, schemas, rows).map(drop);
        }
        let body = framed.map_or(key, |(_, body)| body);
        let Some((name, column)) = &self.only_column else { return Ok(self.json.decode(body, rows)?) };
        if let Some(object) = as_object(body, name) {
            return Ok(self.json.decode(&object, rows)?);
        }
        // A JSON serializer puts quotes around text.
        if framed.is_none() && serde_json::from_slice::<String>(key).is_err() {
            return Ok(column.set(key, rows)?);
        }
        let value = serde_json::from_slice(body).map_err(|_| "it is neither text nor JSON; set registry".to_owned())?;
        Ok(self.json.decode(member(name, value).as_bytes(), rows)?)
    }
}

/// The JSON object whose one member is `value`.
fn member(name: &str, value: &RawValue) -> String {
    format!("{{{}:{}}}", json!(name), value.get())
}

/// `key` as an object for the JSON decoder, if it has a member `column` or is in Kafka Connect's wrapper.
fn as_object(key: &[u8], column: &str) -> Option<Vec<u8>> {
    key.trim_ascii_start().first().filter(|first| **first == b'{')?;
    let members: BTreeMap<String, &RawValue> = serde_json::from_slice(key).ok()?;
    let Some((schema, payload)) = members.get("schema").zip(members.get("payload")).filter(|_| members.len() == 2)
    else {
        return find_name(members.keys().map(String::as_str), column).map(|_| key.to_vec());
    };
    if payload.get().starts_with('{') {
        return Some(key.to_vec());
    }
    // The wrapper holds a single value, which becomes the one field of a struct.
    let mut field: serde_json::Map<String, Value> = serde_json::from_str(schema.get()).unwrap_or_default();
    field.insert("field".into(), json!(column));
    let schema = json!({"type": "struct", "fields": [field]});
    Some(format!(r#"{{"schema":{schema},"payload":{}}}"#, member(column, payload)).into())
}
