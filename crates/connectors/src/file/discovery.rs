//! Finds the columns of a file source that has no `schema`: those of its first file by name, and of its folders.

use arrow::datatypes::Schema;
use streamjob_api::{Envelope, Failure, FileSource, Hold, InputFormat, Reason, Source};
use streamjob_worker::{crashed, outage::wait_out, workload::Context};
use tokio::sync::oneshot;

use super::{
    avro::read_header,
    input::{Access, Interrupt},
    listing::File,
    name::format_of,
    parquet::read_metadata,
    partition_columns,
    place::{list, locate},
    records::REFILL_BYTES,
};
use crate::{
    Reader,
    format::{parquet, protobuf_message},
    reader_thread::{SourceOutput, ThreadReader},
};

pub async fn columns(spec: &FileSource, source: &Source, context: &Context) -> Result<Schema, Failure> {
    let who = format!("source {}", source.name);
    let location = locate(spec, context)?;
    if spec.format == Some(InputFormat::Protobuf) {
        let columns = protobuf_message(spec.protobuf.as_ref()).and_then(|message| message.columns());
        let columns = columns.map_err(|problem| Failure::new(Reason::InvalidSpec, format!("{who}: {problem}")))?;
        return Ok(partition_columns::discover(&columns, &list(&location, spec, &who, context, false).await));
    }
    let first = || async {
        let files = list(&location, spec, &who, context, false).await;
        let first = files.iter().find(|file| file.size > 0).cloned().map(|first| (first, files));
        first.ok_or_else(|| format!("{} has no file yet to take the columns from. Add one, or set schema.", spec.path))
    };
    loop {
        let (file, files) =
            wait_out(&*context.host, &format!("{who}, for its columns"), Hold::SOURCE_UNAVAILABLE, first).await;
        let format = format_of(&file.name, spec, source.envelope)?;
        let (host, who, envelope) = (context.host.clone(), who.clone(), source.envelope);
        let (sender, found) = oneshot::channel();
        let mut thread = ThreadReader::spawn(move |output: &SourceOutput| {
            let access = Access { host, output: output.clone(), who, block_bytes: REFILL_BYTES };
            let columns = match columns_of(&access, &file, format, envelope) {
                Err(Interrupt::Stop(stop)) => return Err(stop),
                columns => columns.ok(),
            };
            sender.send(columns).ok();
            Ok(())
        })?;
        thread.next().await?;
        // Otherwise the file was replaced meanwhile.
        if let Some(columns) = found.await.map_err(crashed)? {
            return Ok(partition_columns::discover(&columns, &files));
        }
    }
}

fn columns_of(
    access: &Access,
    file: &File,
    format: InputFormat,
    envelope: Option<Envelope>,
) -> Result<Schema, Interrupt> {
    let columns = match format {
        InputFormat::Parquet => parquet::columns(&read_metadata(access, file)?.0),
        InputFormat::Avro if let (Some(header), _) = read_header(access, file)? => {
            header.schema().columns(envelope == Some(Envelope::Debezium))
        }
        _ => Err("it does not hold the types of its columns. Set schema".into()),
    };
    Ok(columns
        .map_err(|problem| Failure::new(Reason::InvalidSpec, format!("{}: {}: {problem}", access.who, file.name)))?)
}
