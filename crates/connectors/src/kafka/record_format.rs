//! How a sink writes the keys or the values of its messages, and the schema that it registers for them.

use arrow::{array::RecordBatch, datatypes::Schema};
use streamjob_api::{Failure, Hold, Invalid, KafkaEncoding, SchemaRegistry};
use streamjob_batch::nullable;
use streamjob_worker::{outage::wait_out, workload::Context};

use super::value_format::ValueFormat;
use crate::schema_registry::{self, Client, SchemaText};

pub struct RecordFormat {
    format: ValueFormat,
    /// With the subject.
    registered: Option<(SchemaRegistry, String, SchemaText)>,
    /// What comes before each record, once the schema is registered.
    frame: Vec<u8>,
}

impl RecordFormat {
    /// A schema that is made from `columns` is called `name`. `subject` is the default one.
    pub fn new(
        encoding: KafkaEncoding,
        columns: &Schema,
        name: &str,
        subject: String,
        field: &str,
    ) -> Result<Self, Invalid> {
        let format = ValueFormat::for_writing(encoding, columns, name, field)?;
        let unfit = |failure: Failure| Invalid::new(format!("{field}.format"), failure.message);
        format.codec().encode(&RecordBatch::new_empty(nullable(columns))).map_err(unfit)?;
        let registered = encoding.registry.and_then(|registry| {
            Some((registry.clone(), registry.subject.clone().unwrap_or(subject), format.schema_text(columns, name)?))
        });
        Ok(Self { format, registered, frame: Vec::new() })
    }

    /// Waits until the registry says whether it would take the schema, changing nothing.
    pub async fn probe(&self, sink: &str, context: &Context) -> Result<(), Failure> {
        let Some((registry, subject, schema)) = &self.registered else { return Ok(()) };
        let (who, client) = (format!("sink {sink}"), Client::new(registry, context));
        let ask = || schema_registry::check(&client, subject, schema);
        let answer = wait_out(&*context.host, &who, Hold::SINK_UNAVAILABLE, ask).await;
        Ok(answer.map_err(|problem| Invalid::new(who, problem))?)
    }

    /// Waits until the schema is registered.
    pub async fn register(&mut self, sink: &str, context: &Context) -> Result<(), Failure> {
        let Some((registry, subject, schema)) = &self.registered else { return Ok(()) };
        let (who, client) = (format!("sink {sink}"), Client::new(registry, context));
        let ask = || schema_registry::register(&client, subject, schema);
        let answer = wait_out(&*context.host, &who, Hold::SINK_UNAVAILABLE, ask).await;
        let indexes = if let ValueFormat::Protobuf(message) = &self.format { Some(message.indexes()) } else { None };
        self.frame = schema_registry::frame(answer.map_err(|problem| Invalid::new(who, problem))?, indexes.as_deref());
        Ok(())
    }

    /// Adds each row's record to `records`, or why the format cannot hold it. A format refuses a whole batch for one
    /// row, so a refused batch is halved until that row is alone.
    pub fn encode(&self, rows: &RecordBatch, records: &mut Vec<Result<Vec<u8>, String>>) {
        let (len, half) = (rows.num_rows(), rows.num_rows() / 2);
        match self.format.codec().encode(rows) {
            Ok(all) => records.extend(all.into_iter().map(|body| Ok([&self.frame[..], &body].concat()))),
            Err(failure) if len <= 1 => records.extend((len == 1).then_some(Err(failure.message))),
            Err(_) => {
                self.encode(&rows.slice(0, half), records);
                self.encode(&rows.slice(half, len - half), records);
            }
        }
    }
}
