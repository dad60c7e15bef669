//! `streamjob check`.

use std::path::{Path, PathBuf};

use kube::ResourceExt;
use streamjob_api::{Checkpointing, Spec, StrategyInForce};
use streamjob_control::operator::check_for_cluster;
#[cfg(feature = "pipeline")]
use streamjob_engine::outline::{Outline, Role};

use super::{
    error::Error,
    input, manifest,
    output::{print, print_stderr},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Manifests, scripts of Flink SQL, or - for a manifest on standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Also check that FILE can resume from the checkpoints of this earlier manifest
    #[arg(long, value_name = "OLD")]
    against: Option<PathBuf>,
}

/// What becomes of the earlier job's state, with the line that says so.
enum Outcome {
    StartsEmpty(&'static str),
    /// Sources go on from their saved positions.
    Resumes(&'static str),
}

pub fn check(Arguments { files, against }: &Arguments) -> Result<(), Error> {
    if files.iter().chain(against).filter(|path| input::is_stdin(path)).count() > 1 {
        return Err(Error::Input("standard input can be read only once; give - once".into()));
    } else if let [file] = &files[..] {
        return check_file(file, against.as_deref());
    }
    // As `*.yaml` brings them along.
    let (tests, files): (Vec<_>, Vec<_>) = files.iter().partition(|file| input::test_stem(file).is_some());
    tests.iter().for_each(|file| print_stderr(&format!("note: {} is left to `streamjob test`", file.display())));
    let mut refused = Vec::new();
    for (at, file) in files.iter().enumerate() {
        print(&format!("{}==> {} <==\n", if at > 0 { "\n" } else { "" }, input::name(file)))?;
        match check_file(file, against.as_deref()) {
            Err(Error::Input(problem)) => {
                print_stderr(&format!("error: {problem}"));
                refused.push(input::name(file));
            }
            other => other?,
        }
    }
    match refused.len() {
        0 => Ok(()),
        count => Err(Error::Input(format!("{count} of {} files did not pass: {}", files.len(), refused.join(", ")))),
    }
}

/// As in a `schema`.
#[cfg(feature = "pipeline")]
pub fn column_list(outline: &Outline) -> String {
    outline.columns.iter().map(|it| format!("{} {}", it.name, it.type_name)).collect::<Vec<_>>().join(", ")
}

fn check_file(file: &Path, against: Option<&Path>) -> Result<(), Error> {
    let jobs = manifest::read(file)?;
    let earlier = against.map(|path| manifest::read_earlier(path, &jobs)).transpose()?;
    for job in jobs {
        let (name, spec) = (job.name_any(), &job.spec);
        let refuse = |problem: String| input::refuse(file, problem);
        let strategy = StrategyInForce::choose(spec.restart_strategy.as_ref(), None, spec.checkpointing.is_some());
        print(&format!(
            "{name} is valid\nrestart strategy: {}\n",
            strategy.map_err(|invalid| refuse(invalid.to_string()))?
        ))?;
        let unchecked = incomplete_sources(spec).map_err(refuse)?;
        #[cfg(feature = "pipeline")]
        if let Some(pipeline) = spec.pipeline.as_ref().filter(|_| unchecked.is_empty()) {
            let outlines = streamjob_engine::Pipelines::outline(pipeline).map_err(|it| refuse(it.to_string()))?;
            for outline in outlines.iter().filter(|outline| outline.role != Role::Sink) {
                print(&format!("{} {}: {}\n", outline.role, outline.name, column_list(outline)))?;
            }
        }
        if let Err(invalid) = check_for_cluster(spec) {
            print(&format!("it runs only on this machine, since a cluster would refuse it: {invalid}\n"))?;
        }
        spec.unmatched_containers().iter().try_for_each(|message| print(&format!("warning: {message}\n")))?;
        if let Some(source) = unchecked.first() {
            print(&format!(
                "note: its steps and sinks are checked when it starts, since source `{source}` leaves its columns or its key to be found\n"
            ))?;
        }
        #[cfg(feature = "pipeline")]
        for warning in spec.pipeline.iter().flat_map(streamjob_engine::Pipelines::warnings) {
            let is_script = input::is_script(file);
            let warning = if is_script { streamjob_engine::script::with_script_terms(&warning) } else { warning };
            print(&format!("warning: {warning}\n"))?;
        }
        if let Some(earlier) = &earlier {
            // A renamed job finds the old one's state through a savepoint.
            let old = earlier.iter().find(|old| old.name_any() == name || earlier.len() == 1);
            let old = old.ok_or_else(|| refuse(format!("the earlier manifest has no job {name}")))?;
            let moved = old.namespace().zip(job.namespace()).is_some_and(|(old, new)| old != new);
            let same_job = old.name_any() == name && !moved;
            let outcome = match spec.restore.as_ref().filter(|restore| restore.savepoint.is_some()) {
                None if !same_job => Outcome::StartsEmpty(
                    "state starts empty, since checkpoints go by name; restore from a Savepoint to keep it",
                ),
                _ => compare(&old.spec, spec).map_err(refuse)?,
            };
            let (Outcome::StartsEmpty(line) | Outcome::Resumes(line)) = outcome;
            print(&format!("{line}\n"))?;
            if matches!(outcome, Outcome::Resumes(_)) {
                #[cfg(feature = "pipeline")]
                if let Some((old, new)) = old.spec.pipeline.as_ref().zip(spec.pipeline.as_ref()) {
                    let changes = streamjob_engine::Pipelines::state_changes(old, new);
                    let changes = changes.map_err(|invalid| refuse(invalid.to_string()))?;
                    changes.iter().try_for_each(|change| print(&format!("note: {change}\n")))?;
                }
                source_warnings(&old.spec, spec).try_for_each(|message| print(&format!("warning: {message}\n")))?;
            }
        }
    }
    Ok(())
}

/// The sources that must be reached before the SQL can be checked.
fn incomplete_sources(spec: &Spec) -> Result<Vec<&str>, String> {
    match &spec.pipeline {
        #[cfg(feature = "pipeline")]
        Some(pipeline) => {
            streamjob_engine::Pipelines::incomplete_sources(pipeline).map_err(|invalid| invalid.to_string())
        }
        _ => Ok(Vec::new()),
    }
}

fn source_warnings<'a>(old: &'a Spec, new: &'a Spec) -> impl Iterator<Item = String> {
    let sources = |spec: &'a Spec| spec.pipeline.iter().flat_map(|pipeline| &pipeline.sources);
    sources(new).filter_map(move |new| {
        let old = sources(old).find(|old| {
            old.name.eq_ignore_ascii_case(&new.name)
                && streamjob_api::Source::is_same_origin(old.origin().as_deref(), new.origin().as_deref())
        })?;
        match old.file.as_ref().zip(new.file.as_ref()) {
            Some((before, now)) => (Path::new(&before.path) != Path::new(&now.path)).then(|| {
                format!("source `{}` has a new path, so a file whose name below it has changed is read again", new.name)
            }),
            None => new.ignored_start(old.start_from()?),
        }
    })
}

/// What becomes of the state of `old` under `new`, or why `new` would be refused.
fn compare(old: &Spec, new: &Spec) -> Result<Outcome, String> {
    let token = |spec: &Spec| spec.restore.as_ref().map(|restore| restore.token.clone());
    let restore = new.restore.as_ref().filter(|_| token(old) != token(new));
    match (&old.checkpointing, &new.checkpointing) {
        (None, _) => return Ok(Outcome::StartsEmpty("state starts empty, since the earlier job has no checkpointing")),
        (_, None) => return Err(format!("spec.checkpointing: {}", Checkpointing::REMOVED)),
        _ => {}
    }
    if restore.is_some_and(|restore| restore.from == streamjob_api::RestoreFrom::Empty) {
        return Ok(Outcome::StartsEmpty("state starts empty, as spec.restore asks"));
    }
    let moved = old.storage().zip(new.storage()).is_some_and(|(old, new)| old.url != new.url);
    if moved && restore.is_none_or(|restore| restore.savepoint.is_none()) {
        return Err("DataLost: spec.checkpointing.storage.url changed; restore from a Savepoint to move a job".into());
    }
    let fits = match (&old.pipeline, &new.pipeline) {
        #[cfg(feature = "pipeline")]
        (Some(old), Some(new)) => streamjob_engine::compare(old, new).map_err(|failure| failure.to_string()),
        (None, None) if old.flink.is_some() && new.flink.is_some() => {
            return Ok(Outcome::Resumes("state is kept, if Flink finds that it fits"));
        }
        (None, None) if old.flink.is_none() && new.flink.is_none() => Ok(()),
        _ => {
            return Err(
                "IncompatibleState: one kind of workload cannot use the state of another; restore from Empty".into()
            );
        }
    };
    if fits.is_err() && restore.is_some_and(|restore| restore.allow_data_loss == Some(true)) {
        return Ok(Outcome::Resumes("state that no longer fits is dropped, as spec.restore allows"));
    }
    let is_unchecked = !incomplete_sources(old)?.is_empty() || !incomplete_sources(new)?.is_empty();
    fits.map(|()| {
        Outcome::Resumes(if is_unchecked {
            "state is kept, if it fits the columns that are found"
        } else {
            "state is kept"
        })
    })
}
