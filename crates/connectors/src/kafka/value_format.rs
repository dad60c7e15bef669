//! The format of a topic's values, as far as the manifest alone gives it.

use arrow::datatypes::Schema;
use streamjob_api::{Invalid, KafkaEncoding, KafkaFormat};

use crate::{
    format::{self, MessageFormat, avro, protobuf},
    schema_registry::{SchemaText, SchemaType, json_schema_of},
};

pub enum ValueFormat {
    Json,
    Avro(avro::Schema),
    Protobuf(protobuf::Message),
    Csv(format::Csv),
    Raw,
    /// JSON or CSV.
    Flink(format::FlinkText),
}

impl ValueFormat {
    /// `None` for Avro and Protobuf without a schema in the manifest.
    pub fn of_manifest(encoding: KafkaEncoding, field: &str) -> Result<Option<Self>, Invalid> {
        let avro = encoding.avro_schema.map(|text| avro::Schema::parse(text, &[]));
        let protobuf =
            encoding.protobuf.map(|it| protobuf::File::parse(&it.schema, &[])?.message(it.message.as_deref()));
        let invalid = |name: &str, problem: String| Invalid::new(format!("{field}.{name}"), problem);
        let delimiter = encoding.delimiter_byte().unwrap_or(b',');
        Ok(match encoding.format {
            text @ (KafkaFormat::Json | KafkaFormat::Csv) if let Some(options) = encoding.flink.cloned() => {
                let delimiter = (text == KafkaFormat::Csv).then_some(delimiter);
                Some(Self::Flink(format::FlinkText { options, delimiter, has_header: false }))
            }
            KafkaFormat::Json => Some(Self::Json),
            KafkaFormat::Avro => avro.transpose().map_err(|problem| invalid("avroSchema", problem))?.map(Self::Avro),
            KafkaFormat::Protobuf => {
                protobuf.transpose().map_err(|problem| invalid("protobuf", problem))?.map(Self::Protobuf)
            }
            KafkaFormat::Csv => Some(Self::Csv(format::Csv { delimiter })),
            KafkaFormat::Raw => Some(Self::Raw),
        })
    }

    /// The format in which a sink writes `columns`. A schema that is made from them is called `name`.
    pub fn for_writing(encoding: KafkaEncoding, columns: &Schema, name: &str, field: &str) -> Result<Self, Invalid> {
        let format = match Self::of_manifest(encoding, field)? {
            Some(Self::Protobuf(message)) => message.check_writable(columns).map(|()| Self::Protobuf(message)),
            Some(format) => Ok(format),
            None if encoding.format == KafkaFormat::Avro => avro::Schema::of_columns(columns, name).map(Self::Avro),
            None => protobuf::Message::of_columns(columns, name).map(Self::Protobuf),
        };
        format.map_err(|problem| Invalid::new(format!("{field}.format"), problem))
    }

    pub fn codec(&self) -> &dyn MessageFormat {
        match self {
            Self::Json => &format::Json,
            Self::Avro(schema) => schema,
            Self::Protobuf(message) => message,
            Self::Csv(csv) => csv,
            Self::Raw => &format::Raw,
            Self::Flink(text) => text,
        }
    }

    /// `None` for a format without a schema.
    pub fn columns(&self, is_debezium: bool) -> Option<Result<Schema, String>> {
        match self {
            Self::Avro(schema) => Some(schema.columns(is_debezium)),
            Self::Protobuf(message) => Some(message.columns()),
            Self::Json | Self::Csv(_) | Self::Raw | Self::Flink(_) => None,
        }
    }

    /// What a sink registers. `None` for a format that registries do not know.
    pub fn schema_text(&self, columns: &Schema, name: &str) -> Option<SchemaText> {
        let (schema_type, text) = match self {
            // CSV has no registry.
            Self::Json | Self::Flink(_) => (SchemaType::Json, json_schema_of(columns, name)),
            Self::Avro(schema) => (SchemaType::Avro, schema.text().into()),
            Self::Protobuf(message) => (SchemaType::Protobuf, message.text().into()),
            Self::Csv(_) | Self::Raw => return None,
        };
        Some(SchemaText { schema_type, text })
    }
}
