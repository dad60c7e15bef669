//! Fills in the columns and keys that a manifest leaves to a registry, a file or a table.
//!
//! They are looked up once. From then on they come from the checkpoint, so a change there cannot alter the job.

use std::collections::BTreeMap;

use streamjob_api::{Failure, Invalid, Names, Pipeline, Source, require};
use streamjob_connectors as connectors;
use streamjob_sql as sql;
use streamjob_worker::{
    crashed,
    workload::{Context, Halt},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::checkpoint::{Discovered, Saved, SavedSource};

/// By the source's name in lower case.
pub type Discoveries = BTreeMap<String, Discovered>;

fn lacks_key(source: &Source) -> bool {
    source.has_changes() && source.primary_key.is_none()
}

/// The names of the sources that cannot be planned before they are reached. No I/O.
pub fn incomplete_sources(pipeline: &Pipeline) -> Result<Vec<&str>, Invalid> {
    let mut names = Vec::new();
    for (index, source) in pipeline.sources.iter().enumerate() {
        let lacks_columns = sql::lacks_columns(&source.schema);
        require(
            !lacks_columns || connectors::has_schema(source),
            format!("spec.pipeline.sources[{index}].schema"),
            "must list the columns to read, as in `carrier TEXT, dep_delay INT`. They can be left out only for \
             PostgreSQL, a schema registry, and where `format` is Avro, Protobuf or Parquet",
        )?;
        names.extend((lacks_columns || lacks_key(source)).then_some(source.name.as_str()));
    }
    Ok(names)
}

/// `pipeline` with what was discovered written into it.
pub fn completed(pipeline: &Pipeline, discoveries: &Discoveries) -> Pipeline {
    let mut pipeline = pipeline.clone();
    for source in &mut pipeline.sources {
        let Some(Discovered { columns, primary_key }) = discoveries.get(&source.name.to_ascii_lowercase()) else {
            continue;
        };
        if let Some(columns) = columns {
            source.schema = sql::with_columns(columns, &source.schema);
        }
        source.primary_key = primary_key.clone().map(Names).or(source.primary_key.take());
    }
    pipeline
}

/// Puts `discoveries` in a checkpoint's description, which has the sources that are read as streams.
pub fn save(discoveries: &Discoveries, saved: &mut Saved, context: &Context) {
    for source in context.order.spec.pipeline.iter().flat_map(|pipeline| &pipeline.sources) {
        let name = source.name.to_ascii_lowercase();
        let Some(discovered) = discoveries.get(&name).cloned() else { continue };
        let table = || SavedSource { origin: source.origin(), ..SavedSource::default() };
        let entry =
            saved.sources.get_mut(&name).unwrap_or_else(|| saved.lookup_tables.entry(name).or_insert_with(table));
        entry.discovered = Some(discovered);
    }
}

/// Finds what the sources leave out, in the restored checkpoint or else where they are read.
pub async fn discover(pipeline: &Pipeline, context: &Context) -> Result<Discoveries, Failure> {
    let (incomplete, mut discoveries) = (incomplete_sources(pipeline)?, Discoveries::new());
    let saved = match context.restored.iter().flat_map(|restored| &restored.parts).next() {
        Some(part) if !incomplete.is_empty() => Saved::read(part, |file| context.host.read_state(file)).await?,
        _ => Saved::default(),
    };
    for (index, source) in pipeline.sources.iter().enumerate().filter(|(_, it)| incomplete.contains(&it.name.as_str()))
    {
        let name = source.name.to_ascii_lowercase();
        let saved = saved.sources.get(&name).or(saved.lookup_tables.get(&name));
        let saved = saved.filter(|saved| Source::is_same_origin(saved.origin.as_deref(), source.origin().as_deref()));
        let Discovered { columns, primary_key } = saved.and_then(|saved| saved.discovered.clone()).unwrap_or_default();
        let (lacks_columns, lacks_key) = (sql::lacks_columns(&source.schema), lacks_key(source));
        let mut discovered =
            Discovered { columns: columns.filter(|_| lacks_columns), primary_key: primary_key.filter(|_| lacks_key) };
        if discovered.columns.is_some() != lacks_columns || discovered.primary_key.is_some() != lacks_key {
            let found = connectors::discover(source, context).await?;
            let field = format!("spec.pipeline.sources[{index}].primaryKey");
            require(
                !lacks_key || !found.primary_key.is_empty(),
                field,
                "is needed, since the table has no primary key",
            )?;
            discovered.columns = discovered.columns.or_else(|| lacks_columns.then(|| sql::to_sql(&found.schema)));
            discovered.primary_key = discovered.primary_key.or(lacks_key.then_some(found.primary_key));
        }
        if let Some(columns) = &discovered.columns {
            tracing::info!("source `{}` has the columns {columns}", source.name);
        }
        discoveries.insert(name, discovered);
    }
    Ok(discoveries)
}

/// Like [`discover`], for a whole attempt. Worker 0 answers for all, since the others could find something else a
/// moment later.
pub async fn agree(pipeline: &Pipeline, context: &Context) -> Result<Discoveries, Halt> {
    if incomplete_sources(pipeline).map_err(Failure::from)?.is_empty() {
        return Ok(Discoveries::new());
    }
    let peers = context.host.connect("discovery").await?.into_iter().flatten();
    let peers = peers.map(|peer| peer.set_nonblocking(true).and_then(|()| TcpStream::from_std(peer)));
    let mut peers = peers.collect::<Result<Vec<_>, _>>().map_err(crashed)?;
    if context.worker > 0 {
        let mut json = Vec::new();
        peers[0].read_to_end(&mut json).await.map_err(|_| Halt::PeerLost)?;
        return serde_json::from_slice(&json).map_err(|_| Halt::PeerLost);
    }
    let discoveries = discover(pipeline, context).await?;
    let json = serde_json::to_vec(&discoveries).map_err(crashed)?;
    for peer in &mut peers {
        peer.write_all(&json).await.map_err(|_| Halt::PeerLost)?;
    }
    Ok(discoveries)
}
