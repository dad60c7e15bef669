//! Runs one test.

use std::path::Path;

use streamjob_api::{Duration, Failure, OnError, Pipeline, Records};
use streamjob_engine::embedded::{Event, Run, Selection, Table};

use super::{
    compare::Expected,
    file::{Test, require_declared},
    given,
    typos::find,
};
use crate::cli::{error::Error, manifest, result::text::count, site::OpenJob};

/// What a name under `expect` stands for. The order is that of a run's outputs.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Target<'a> {
    Sink(usize),
    Table(&'a str),
    DeadLetters,
}

/// Why the test failed, if it did. An error means that the test or the manifest is not valid.
pub async fn run(
    test: &Test,
    title: &str,
    (manifest, job): (&Path, &OpenJob),
    timeout: Duration,
) -> Result<Option<String>, Error> {
    let refuse = |problem: String| Error::Input(format!("{title}: {problem}"));
    let targets = test.expect.iter().map(|(name, rows)| Ok((target(&job.pipeline, name)?, name, rows)));
    let mut targets = targets.collect::<Result<Vec<_>, _>>().map_err(refuse)?;
    targets.sort_by(|a, b| a.0.cmp(&b.0));
    if let Some(pair) = targets.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        return Err(refuse(format!("expect: `{}` is named twice", pair[1].1)));
    }
    let (mut sinks, mut tables, mut dead_letters) = (Vec::new(), Vec::new(), false);
    for (target, ..) in &targets {
        match target {
            Target::Sink(index) => sinks.push(*index),
            Target::Table(name) => tables.push(*name),
            Target::DeadLetters => dead_letters = true,
        }
    }
    let refuse_manifest = |invalid| manifest::refuse(manifest, &invalid);
    let mut selection = Selection::new(&job.pipeline, &sinks, &tables, dead_letters).map_err(refuse_manifest)?;
    require_declared(&selection.pipeline).map_err(refuse)?;

    let mut rows = vec![None; job.pipeline.sources.len()];
    for (name, given) in &test.given {
        let index = given::source_index(&job.pipeline, name).map_err(|problem| refuse(format!("given: {problem}")))?;
        if rows[index].replace(given.as_slice()).is_some() {
            return Err(refuse(format!("given: `{name}` is named twice")));
        }
    }
    let folder = tempfile::tempdir().map_err(Error::other)?;
    selection.pipeline.sources.iter_mut().for_each(|source| given::replace(source, folder.path()));
    let sources = selection.pipeline.sources.clone();
    let mut run = Run::plan(selection).map_err(refuse_manifest)?;
    for (source, file) in sources.iter().filter_map(|source| Some((source, source.file.as_ref()?))) {
        let rows = rows[given::source_index(&job.pipeline, &source.name).map_err(refuse)?].unwrap_or_default();
        let lines = given::lines(source, &run.columns_read(&source.name), rows).map_err(refuse)?;
        std::fs::write(&file.path, lines).map_err(Error::other)?;
    }
    let expected = targets.iter().zip(&run.outputs).map(|((_, name, rows), output)| Expected::new(name, output, rows));
    let expected = expected.collect::<Result<Vec<_>, _>>().map_err(refuse)?;

    run.start(job.site.clone(), timeout);
    let (tables, records) = match tokio::time::timeout(timeout.std(), collect(&mut run)).await {
        Ok(Ok(result)) => result,
        Ok(Err(failure)) => return Ok(Some(failure.message.replace(&format!("{}/", folder.path().display()), ""))),
        Err(_) => return Ok(Some(format!("it did not end within {timeout}, which --timeout sets"))),
    };
    let mut report: String = expected.iter().zip(&tables).filter_map(|(it, table)| it.difference(table)).collect();
    for (number, why) in [(records.late, "came too late for a window"), (records.skipped, "could not be used")] {
        if number > 0 && !report.is_empty() {
            report += &format!("note: {} {why}\n", count(number, "given row"));
        }
    }
    Ok(Some(report).filter(|report| !report.is_empty()))
}

/// A sink comes before a step of the same name.
fn target<'a>(pipeline: &'a Pipeline, name: &str) -> Result<Target<'a>, String> {
    let dead_letter = pipeline.on_error.as_ref().and_then(OnError::named_dead_letter);
    let sinks = pipeline.sinks.iter().chain(&dead_letter).map(|sink| sink.name.as_str());
    let steps = pipeline.steps.iter().map(|step| step.name.as_str());
    let tables = Vec::from_iter(steps.chain(pipeline.sources.iter().map(|source| source.name.as_str())));
    let names = Vec::from_iter(sinks.chain(tables.iter().copied()));
    let index = find(&names, name, "sink, step or source").map_err(|problem| format!("expect: {problem}"))?;
    Ok(match index.checked_sub(names.len() - tables.len()) {
        Some(table) => Target::Table(tables[table]),
        None if index < pipeline.sinks.len() => Target::Sink(index),
        None => Target::DeadLetters,
    })
}

async fn collect(run: &mut Run) -> Result<(Vec<Table>, Records), Failure> {
    let mut tables = Vec::from_iter(run.outputs.iter().map(Table::new));
    loop {
        match run.next().await? {
            Event::Changes(output, changes) => changes.into_iter().for_each(|change| tables[output].apply(change)),
            Event::Progress(progress) if progress.has_ended => return Ok((tables, progress.records)),
            Event::Progress(_) => {}
        }
    }
}
