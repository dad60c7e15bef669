//! Finds a source's columns, then reads its first records with them to be sure of them and to find its event time.

use datafusion::arrow::{
    array::AsArray,
    datatypes::{DataType, Field, Schema},
};
use streamjob_api::{
    Duration, EventTime, Failure, Invalid, KafkaFormat, Pipeline, Reason, Sink, Source, Spec, protocol::Site,
};
use streamjob_connectors::{
    self as connectors, Chunk,
    sample::{self, Guessed},
};
use streamjob_engine::embedded;
use streamjob_worker::workload::Context;

use super::{event_time, read::first_chunks};
use crate::cli::error::Error;

/// Listing a large bucket is no outage, and has no other limit.
const MAX_TIME_BEYOND_WAIT: std::time::Duration = std::time::Duration::from_secs(60);

pub struct Sampled {
    /// With its `schema` and `eventTime`.
    pub source: Source,
    /// Those that are read.
    pub columns: Schema,
    /// The definition of the event time's column, if it is computed.
    pub computed: Option<String>,
    pub records: usize,
    pub bad_records: usize,
    /// Sentences for the user.
    pub notes: Vec<String>,
}

/// `time_column` is the one that the user has chosen for the event time.
pub async fn sample(source: Source, time_column: Option<&str>, site: &Site, wait: Duration) -> Result<Sampled, Error> {
    validate(&source)?;
    let (context, outage) = embedded::context_and_outage(&Pipeline::default(), site.clone(), wait);
    let limit = wait.std().saturating_add(MAX_TIME_BEYOND_WAIT);
    let too_slow =
        format!("source {}: no sample after {}. Name a smaller part of it", source.name, Duration::from(limit));
    tokio::select! {
        sampled = take(source, time_column, &context) => sampled,
        outage = outage => Err(Error::Outage(outage.message)),
        () = tokio::time::sleep(limit) => Err(Error::Outage(too_slow)),
    }
}

/// Refuses what a manifest could not have, before anything is reached.
fn validate(source: &Source) -> Result<(), Error> {
    let sinks = vec![Sink { name: "out".into(), stdout: Some(Default::default()), ..Sink::default() }];
    let pipeline = Pipeline { sources: vec![source.clone()], sinks, ..Pipeline::default() };
    let valid = Spec { parallelism: 1, pipeline: Some(pipeline), ..Spec::default() }.validate();
    let valid = valid.and_then(|()| match source.kafka {
        Some(_) => connectors::check_source(&as_bytes(source), &bytes_schema().into(), "spec.pipeline.sources[0]"),
        None => Ok(()),
    });
    valid.map_err(|Invalid { field, problem, .. }| {
        Error::Input(format!("{}: {problem}", field.trim_start_matches("spec.pipeline.sources[0].")))
    })
}

async fn take(mut source: Source, time_column: Option<&str>, context: &Context) -> Result<Sampled, Error> {
    let (columns, mut notes) = find_columns(&mut source, context).await.map_err(explain)?;
    let chunks = first_chunks(&source, &columns, context).await.map_err(explain)?;
    let rows: usize = chunks.iter().map(|chunk| chunk.rows.num_rows()).sum();
    let bad: Vec<_> = chunks.iter().flat_map(|chunk| &chunk.bad).collect();
    let records = rows + bad.len();
    if let Some(first) = bad.first() {
        let (count, first) = (bad.len(), format!("{}: {}", first.position, first.error));
        let problem = format!("{count} of the first {records} records cannot be read. The first is {first}.");
        if count > rows {
            return Err(Error::Input(problem));
        }
        notes.push(format!("{problem} Fix them, or set pipeline.onError.skipLimit."));
    } else if rows == 0 {
        notes.push(
            "No record came, so the columns are as the source declares them, and the lateness is unknown.".into(),
        );
    }

    let time = event_time::choose(&columns, &chunks, time_column).map_err(Error::Input)?;
    let mut computed = None;
    if let Some(time) = time {
        if time.nulls > 0 {
            notes.push(format!("The event time is null in {} of the first {rows} rows.", time.nulls));
        }
        // A table is read in the order of its event time, if that is one of its own columns.
        let is_sorted = source.postgres.is_some() && time.computed.is_none();
        source.event_time = Some(EventTime {
            column: time.column,
            lateness: Some(if is_sorted { Duration::ZERO } else { time.lateness }),
            idle_after: source.kafka.as_ref().map(|_| Duration::from_secs(60)),
            ..EventTime::default()
        });
        computed = time.computed;
    }
    source.schema =
        [streamjob_sql::to_sql(&columns)].into_iter().chain(computed.clone()).collect::<Vec<_>>().join(", ");
    Ok(Sampled { source, columns, computed, records, bad_records: bad.len(), notes })
}

fn explain(failure: Failure) -> Error {
    match failure.reason {
        Reason::InvalidSpec | Reason::BadRecord => Error::Input(failure.message),
        _ => Error::Other(failure.message),
    }
}

/// Also fills in the format. Returns the columns, and notes about them.
async fn find_columns(source: &mut Source, context: &Context) -> Result<(Schema, Vec<String>), Failure> {
    let Guessed { schema, notes } = match (&mut source.file, &source.kafka) {
        (Some(file), _) => sample::files(file, &format!("source {}", source.name), context).await?,
        (_, Some(kafka)) if kafka.registry.is_none() => guess_topic(source, context).await?,
        (_, Some(kafka)) if kafka.format.is_none() => ask_registry(source, context).await?,
        _ => Guessed::default(),
    };
    match schema {
        Some(schema) => Ok((schema, notes)),
        None => Ok((connectors::discover(source, context).await?.schema, notes)),
    }
}

fn bytes_schema() -> Schema {
    Schema::new(vec![Field::new("value", DataType::Binary, true)])
}

/// The topic of `source`, with each value as it is.
fn as_bytes(source: &Source) -> Source {
    let mut raw = source.clone();
    if let Some(kafka) = &mut raw.kafka {
        (kafka.format, kafka.delimiter, kafka.registry) = (Some(KafkaFormat::Raw), None, None);
    }
    raw
}

async fn guess_topic(source: &mut Source, context: &Context) -> Result<Guessed, Failure> {
    let chunks = first_chunks(&as_bytes(source), &bytes_schema(), context).await?;
    fn values(chunk: &Chunk) -> impl Iterator<Item = &[u8]> {
        chunk.rows.column(0).as_binary_opt::<i32>().into_iter().flatten().flatten()
    }
    let values: Vec<_> = chunks.iter().flat_map(values).collect();
    let Some(kafka) = &mut source.kafka else { return Ok(Guessed::default()) };
    let guessed = match values.is_empty() {
        true => Err("there is no message to take the columns from. Send some, or pass --registry URL".into()),
        false => sample::messages(&values, kafka),
    };
    guessed.map_err(|problem| Failure::new(Reason::InvalidSpec, format!("topic {}: {problem}.", kafka.topic)))
}

/// Tries each format, since discovery refuses a subject whose schema is of another one.
async fn ask_registry(source: &mut Source, context: &Context) -> Result<Guessed, Failure> {
    for format in [KafkaFormat::Avro, KafkaFormat::Protobuf] {
        source.kafka.iter_mut().for_each(|kafka| kafka.format = Some(format));
        match connectors::discover(source, context).await {
            Err(failure) if failure.message.contains("but the source's format is") => {}
            found => return Ok(Guessed { schema: Some(found?.schema), notes: Vec::new() }),
        }
    }
    source.kafka.iter_mut().for_each(|kafka| kafka.format = Some(KafkaFormat::Json));
    Ok(Guessed::default())
}
