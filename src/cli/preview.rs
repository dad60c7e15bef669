//! `streamjob preview`.

use std::path::PathBuf;

use streamjob_api::Duration;
use streamjob_engine::embedded::Selection;

use super::{
    error::Error,
    manifest,
    output::Output,
    result::{self, View},
    site::Access,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The manifest, or a script of Flink SQL
    file: PathBuf,
    /// The step or source whose rows are shown [default: the last step]
    #[arg(long, value_name = "NAME")]
    step: Option<String>,
    /// How many rows are shown
    #[arg(short = 'n', long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    rows: u32,
    /// Stop reading after this long, and show what there is
    #[arg(long = "for", value_name = "DURATION", default_value = "10s")]
    time_limit: Duration,
    #[command(flatten)]
    access: Access,
    #[command(flatten)]
    output: Output,
}

pub async fn preview(arguments: Arguments) -> Result<(), Error> {
    let Arguments { file, step, rows, time_limit, access, output } = arguments;
    let mut job = access.open(&file)?;
    // A rate only makes a file look like a stream.
    job.pipeline.sources.iter_mut().flat_map(|source| &mut source.file).for_each(|file| file.rows_per_second = None);
    let name = job.pipeline.input(step.as_deref(), job.pipeline.steps.len(), "");
    let name = name.map_err(|invalid| Error::Input(format!("--step: {}", invalid.problem)))?;
    let refuse = |invalid| manifest::refuse(&file, &invalid);
    let selection = Selection::new(&job.pipeline, &[], &[name], false).map_err(refuse)?;
    let run = access.plan(selection, &job.site, refuse).await?;
    let view = View { is_json: output.is_json(), time_limit: Some(time_limit), row_limit: Some(rows as usize) };
    result::show(run, job.site.clone(), access.wait, &view).await.map(drop)
}
