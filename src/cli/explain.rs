//! `streamjob explain`.

mod tree;

use std::path::{Path, PathBuf};

use kube::ResourceExt;
use serde::Serialize;
use streamjob_api::{Pipeline, Sink, Source};
use streamjob_engine::{
    Pipelines, embedded,
    outline::{Outline, Role},
};

use super::{
    error::Error,
    input, manifest,
    output::{Output, print},
    script::{self, SecretFolders},
    site::Access,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The manifest, a script of Flink SQL, or - for a manifest on standard input
    file: PathBuf,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    access: Access,
}

#[derive(Serialize)]
struct Explanation {
    job: String,
    /// Sources, steps and sinks.
    nodes: Vec<Node>,
}

#[derive(Serialize)]
struct Node {
    #[serde(flatten)]
    outline: Outline,
    /// What a source reads or a sink writes.
    connector: Option<String>,
    /// The names of the sources and steps that it reads.
    inputs: Vec<String>,
}

pub async fn explain(Arguments { file, output, mut access }: Arguments) -> Result<(), Error> {
    let (job, _secrets) = if input::is_script(&file) {
        let imported = script::read(&file, None)?;
        script::print_notes(&file, &imported.notes);
        let folders = SecretFolders::write(&imported.secrets).map_err(Error::other)?;
        // Of two with one name, the user's own is the later, and counts.
        access.secrets.splice(..0, folders.by_name.clone());
        (imported.job, Some(folders))
    } else {
        (manifest::read_one(&file)?, None)
    };
    let Some(mut pipeline) = job.spec.pipeline.clone() else {
        return Err(input::refuse(&file, "only a job with spec.pipeline has steps to explain"));
    };
    let refuse = |invalid| manifest::refuse(&file, &invalid);
    if !Pipelines::incomplete_sources(&pipeline).map_err(refuse)?.is_empty() {
        let site = access.site(file.parent().unwrap_or(Path::new("")))?;
        pipeline = embedded::complete(&pipeline, site, access.wait).await.map_err(Error::other)?;
    }
    let outlines = Pipelines::outline(&pipeline).map_err(refuse)?;
    let explanation = Explanation { job: job.name_any(), nodes: nodes(&pipeline, outlines) };
    print(&output.choose(&explanation, &tree::draw(&explanation.nodes, input::is_script(&file))))
}

fn nodes(pipeline: &Pipeline, outlines: Vec<Outline>) -> Vec<Node> {
    let sources = pipeline.sources.iter().map(|source| (Some(read_by(source)), Vec::new()));
    let steps = Pipelines::step_inputs(pipeline).into_iter().map(|inputs| (None, inputs));
    let sinks = pipeline.sinks.iter().map(|sink| {
        let from = pipeline.input(sink.from.as_deref(), pipeline.steps.len(), "");
        (Some(written_by(sink)), Vec::from_iter(from.map(String::from)))
    });
    let parts = outlines.into_iter().zip(sources.chain(steps).chain(sinks));
    parts.map(|(outline, (connector, inputs))| Node { outline, connector, inputs }).collect()
}

/// It names no server, since an address may hold a password.
fn read_by(source: &Source) -> String {
    let place = match source {
        Source { file: Some(file), .. } => format!("file {}", file.path),
        Source { postgres: Some(postgres), .. } => format!("postgres {}", postgres.table),
        Source { kafka: Some(kafka), .. } => {
            let several = kafka.topics.as_ref().map(|topics| topics.join(", ")).or(kafka.topic_pattern.clone());
            format!("kafka {}", several.as_ref().unwrap_or(&kafka.topic))
        }
        _ => "datagen".into(),
    };
    if source.lookup.is_some() { format!("{place}, as a lookup table") } else { place }
}

fn written_by(sink: &Sink) -> String {
    match sink {
        Sink { file: Some(file), .. } => format!("file {}", file.path),
        Sink { postgres: Some(postgres), .. } => format!("postgres {}", postgres.table),
        Sink { kafka: Some(kafka), .. } => format!("kafka {}", kafka.topic),
        Sink { iceberg: Some(iceberg), .. } => format!("iceberg {}", iceberg.table),
        Sink { stdout: Some(_), .. } => "stdout".into(),
        _ => "blackhole".into(),
    }
}

impl Node {
    fn is_sink(&self) -> bool {
        self.outline.role == Role::Sink
    }
}
