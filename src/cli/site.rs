//! The options with which a command reaches a job's sources from this machine.

use std::path::{Path, PathBuf};

use kube::ResourceExt;
use streamjob_api::{Duration, Invalid, Pipeline, Source, is_bucket, protocol::Site};
use streamjob_control::local::require_secrets;
use streamjob_engine::{
    Pipelines,
    embedded::{self, Run, Selection},
};

use super::{
    error::Error,
    input, manifest, result,
    script::{self, SecretFolders},
};

#[derive(clap::Args)]
pub struct Access {
    /// A folder that stands in for a Secret, with a file for each key
    #[arg(long = "secret", value_name = "NAME=DIR", value_parser = super::run::secret)]
    pub secrets: Vec<(String, PathBuf)>,
    /// Give up on a source that does not answer after this long
    #[arg(long, value_name = "DURATION", default_value = "10s")]
    pub wait: Duration,
}

impl Access {
    /// Relative paths start at `base_dir`.
    pub fn site(&self, base_dir: &Path) -> Result<Site, Error> {
        let base_dir = std::path::absolute(Path::new(".").join(base_dir)).map_err(Error::other)?;
        Ok(Site { base_dir, secrets: self.secrets.iter().cloned().collect(), local: true, ..Site::default() })
    }

    /// Reads a manifest or a script.
    pub fn open(&self, path: &Path) -> Result<OpenJob, Error> {
        let mut site = self.site(path.parent().unwrap_or(path))?;
        let (job, folders) = match input::is_script(path) {
            true => {
                let imported = script::open(path)?;
                let folders = SecretFolders::write(&imported.secrets)?;
                site.secrets = folders.and(site.secrets).collect();
                (imported.job, Some(folders))
            }
            false => (manifest::read_one(path)?, None),
        };
        let name = job.name_any();
        let pipeline =
            job.spec.pipeline.ok_or_else(|| input::refuse(path, "only a job with spec.pipeline has steps"))?;
        Ok(OpenJob { name, pipeline, site, _secrets: folders })
    }

    /// `pipeline` with the columns and keys that its sources leave out. No other source is reached.
    pub async fn complete(&self, pipeline: &Pipeline, site: &Site) -> Result<Pipeline, Error> {
        let incomplete = Pipelines::incomplete_sources(pipeline).map_err(Error::other)?;
        let reached = pipeline.sources.iter().filter(|source| incomplete.contains(&source.name.as_str()));
        require_secrets(reached.filter_map(Source::secret_name), &site.secrets).map_err(Error::Input)?;
        embedded::complete(pipeline, site.clone(), self.wait).await.map_err(result::failed)
    }

    /// Finds the columns and keys that the sources leave out, and plans the selection.
    pub async fn plan(
        &self,
        mut selection: Selection,
        site: &Site,
        refuse: impl Fn(Invalid) -> Error,
    ) -> Result<Run, Error> {
        // A connector would wait for a missing one, as it does in a cluster.
        require_secrets(selection.pipeline.secret_names(), &site.secrets).map_err(Error::Input)?;
        let files = selection.pipeline.sources.iter().filter_map(|source| Some((&source.name, source.file.as_ref()?)));
        for (name, file) in files.filter(|(_, file)| file.watch != Some(true) && !is_bucket(&file.path)) {
            // A job would wait for it to appear.
            let missing = |error| Error::Input(format!("source `{name}`: {}: {error}", file.path));
            site.base_dir.join(&file.path).metadata().map_err(missing)?;
        }
        selection.pipeline = self.complete(&selection.pipeline, site).await?;
        Run::plan(selection).map_err(refuse)
    }
}

/// A pipeline, with where its paths start and its Secrets are.
pub struct OpenJob {
    pub name: String,
    pub pipeline: Pipeline,
    pub site: Site,
    _secrets: Option<SecretFolders>,
}

impl OpenJob {
    pub fn new(pipeline: Pipeline, site: Site) -> Self {
        Self { name: String::new(), pipeline, site, _secrets: None }
    }
}
