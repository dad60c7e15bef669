//! `streamjob explain`.

mod node;
mod tree;

use std::path::PathBuf;

use serde::Serialize;
use streamjob_api::{Pipeline, Source};
use streamjob_engine::{
    Pipelines,
    outline::{Outline, Role},
};

use self::node::Node;
use super::{
    error::Error,
    input, label, manifest,
    output::{Output, print},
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

pub async fn explain(Arguments { file, output, access }: Arguments) -> Result<(), Error> {
    let job = access.open(&file)?;
    let pipeline = access.complete(&job.pipeline, &job.site).await?;
    let refuse = |invalid| manifest::refuse(&file, &invalid);
    let outlines = Pipelines::outline(&pipeline).map_err(refuse)?;
    let explanation = Explanation { job: job.name, nodes: nodes(&pipeline, outlines) };
    print(&output.choose(&explanation, &tree::draw(&explanation.nodes, input::is_script(&file))))
}

fn nodes(pipeline: &Pipeline, outlines: Vec<Outline>) -> Vec<Node> {
    let sources = pipeline.sources.iter().map(|source| (Some(read_by(source)), Vec::new()));
    let steps = Pipelines::step_inputs(pipeline).into_iter().map(|inputs| (None, inputs));
    let sinks = pipeline.sinks.iter().map(|sink| {
        let from = pipeline.input(sink.from.as_deref(), pipeline.steps.len(), "");
        (Some(label::of_sink(sink, " ")), Vec::from_iter(from.map(String::from)))
    });
    let parts = outlines.into_iter().zip(sources.chain(steps).chain(sinks));
    parts.map(|(outline, (connector, inputs))| Node { outline, connector, inputs }).collect()
}

fn read_by(source: &Source) -> String {
    let place = label::of_source(source, " ");
    if source.lookup.is_some() { format!("{place}, as a lookup table") } else { place }
}

impl Node {
    fn is_sink(&self) -> bool {
        self.outline.role == Role::Sink
    }
}
