//! Decodes a message's value, or a key that has a format, with or without a registry's framing.

use streamjob_api::{Invalid, KafkaEncoding, KafkaFormat};

use super::value_format::ValueFormat;
use crate::{
    format::{MessageDecoder, MessageOptions, Rows},
    schema_registry::{DecodeError, Decoders, WriterSchemas, unframe},
};

pub struct ValueDecoder {
    format: KafkaFormat,
    /// For values that are not framed. JSON has it with a registry too.
    plain: Option<Box<dyn MessageDecoder>>,
    framed: Option<Decoders>,
}

impl ValueDecoder {
    pub fn new(encoding: KafkaEncoding, options: MessageOptions, rows: &Rows, field: &str) -> Result<Self, Invalid> {
        let plain = ValueFormat::of_manifest(encoding, field)?.map(|format| format.codec().decoder(rows, &options));
        let plain = plain.transpose().map_err(|problem| Invalid::new(format!("{field}.format"), problem))?;
        let framed = encoding.registry.map(|_| Decoders::new(Some(encoding.format), options));
        Ok(Self { format: encoding.format, plain, framed })
    }

    pub fn decode(&mut self, value: &[u8], schemas: &WriterSchemas, rows: &mut Rows) -> Result<bool, DecodeError> {
        let may_be_framed = matches!(self.format, KafkaFormat::Avro | KafkaFormat::Protobuf);
        let problem = match (unframe(value), &mut self.framed, &mut self.plain) {
            (Some(framed), Some(decoders), _) => return decoders.decode(framed, schemas, rows),
            (_, _, None) => "the value does not start with a zero byte and a schema's id. If it was written without a \
                             registry, set avroSchema or protobuf instead"
                .into(),
            // JSON needs no schema, and never starts with a zero byte itself.
            (Some((_, body)), None, Some(json)) if self.format == KafkaFormat::Json => {
                if body.trim_ascii_start().starts_with(b"{") {
                    return Ok(json.decode(body, rows).map(|()| json.has_row())?);
                }
                "not JSON: the value starts with a zero byte, as a schema registry's framing does. For Avro or \
                 Protobuf, set format and registry"
                    .into()
            }
            (framed, _, Some(plain)) => match plain.decode(value, rows) {
                Ok(()) => return Ok(plain.has_row()),
                Err(problem) if may_be_framed && framed.is_some_and(|(id, _)| (1..1 << 24).contains(&id)) => {
                    format!(
                        "{problem}. The value starts as a schema registry's framing does; if it is that, set registry"
                    )
                }
                Err(problem) => problem,
            },
        };
        Err(DecodeError::BadRecord(problem))
    }
}
