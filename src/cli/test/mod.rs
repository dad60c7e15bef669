//! `streamjob test`: rows in and expected rows out.

mod case;
mod compare;
mod file;
mod given;
mod typos;
mod yaml;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use streamjob_api::Duration;

use self::file::TestFile;
use super::{
    error::Error,
    output::{print, print_stderr},
    result::text::count,
    site::Access,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Manifests, their NAME.test.yaml files, or folders in which to find those
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// Run only the tests whose name holds this text
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
    /// A test that takes longer fails
    #[arg(long, value_name = "DURATION", default_value = "1m")]
    timeout: Duration,
    /// A folder that stands in for a Secret of a function, with a file for each key
    #[arg(long = "secret", value_name = "NAME=DIR", value_parser = super::run::secret)]
    secrets: Vec<(String, PathBuf)>,
}

#[derive(Default)]
struct Counts {
    passed: u64,
    failed: u64,
    refused: u64,
}

pub async fn test(arguments: Arguments) -> Result<ExitCode, Error> {
    let files = arguments.paths.iter().map(|path| file::find(path)).collect::<Result<Vec<_>, _>>()?;
    let mut counts = Counts::default();
    for (tests, manifest) in files.concat() {
        if let Err(error) = run_file(&tests, &manifest, &arguments, &mut counts).await {
            print_stderr(&format!("error: {error}"));
            counts.refused += 1;
        }
    }
    let Counts { passed, failed, refused } = counts;
    if let (0, Some(text)) = (passed + failed + refused, &arguments.only) {
        return Err(Error::Input(format!("no test has `{text}` in its name")));
    }
    let not_run = if refused > 0 { format!(", {} could not be run", count(refused, "file")) } else { String::new() };
    print(&format!("{passed} passed, {failed} failed{not_run}\n"))?;
    Ok(ExitCode::from(if refused > 0 { 2 } else { u8::from(failed > 0) }))
}

async fn run_file(path: &Path, manifest: &Path, arguments: &Arguments, counts: &mut Counts) -> Result<(), Error> {
    let access = Access { secrets: arguments.secrets.clone(), wait: arguments.timeout };
    let (file, mut job) = (TestFile::read(path)?, access.open(manifest)?);
    file.declare_sources(&mut job.pipeline).map_err(|problem| super::input::refuse(path, problem))?;
    for test in file.tests.iter().filter(|test| arguments.only.iter().all(|text| test.name.contains(text))) {
        let title = format!("{}: {}", path.display(), test.name);
        match case::run(test, &title, (manifest, &job), arguments.timeout).await? {
            None => {
                counts.passed += 1;
                print(&format!("ok      {title}\n"))?;
            }
            Some(report) => {
                counts.failed += 1;
                let report: String = report.lines().map(|line| format!("  {line}\n")).collect();
                print(&format!("FAILED  {title}\n{report}"))?;
            }
        }
    }
    Ok(())
}
