//! The options with which a command reaches a job's sources from this machine.

use std::path::{Path, PathBuf};

use streamjob_api::{Duration, protocol::Site};

use super::error::Error;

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
}
