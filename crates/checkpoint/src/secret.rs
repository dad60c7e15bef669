//! Reads a Secret that is mounted as a folder, with one file for each key.

use std::{fs, io, path::PathBuf};

use streamjob_api::protocol::Site;

/// Nothing is cached, so a corrected or rotated Secret is seen at once.
pub struct SecretFolder {
    name: String,
    dir: PathBuf,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot read {key} of the Secret {secret}: {cause}")]
pub struct SecretError {
    secret: String,
    key: String,
    cause: io::Error,
}

impl SecretError {
    /// Whether the Secret has no such key.
    pub fn is_missing(&self) -> bool {
        self.cause.kind() == io::ErrorKind::NotFound
    }
}

impl SecretFolder {
    /// None if the worker was given no folder for this Secret.
    pub fn find(site: &Site, name: &str) -> Option<Self> {
        Some(Self { name: name.into(), dir: site.secrets.get(name)?.clone() })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Leaves out the kubelet's own entries, whose names start with two dots.
    pub fn keys(&self) -> impl Iterator<Item = String> {
        let files = fs::read_dir(&self.dir).into_iter().flatten().flatten();
        files.map(|file| file.file_name().to_string_lossy().into_owned()).filter(|name| !name.starts_with(".."))
    }

    pub fn bytes(&self, key: &str) -> Result<Vec<u8>, SecretError> {
        fs::read(self.dir.join(key)).map_err(|cause| self.error(key, cause))
    }

    /// The value exactly as it is stored, with any line end.
    pub fn text(&self, key: &str) -> Result<String, SecretError> {
        fs::read_to_string(self.dir.join(key)).map_err(|cause| self.error(key, cause))
    }

    fn error(&self, key: &str, cause: io::Error) -> SecretError {
        SecretError { secret: self.name.clone(), key: key.into(), cause }
    }
}
