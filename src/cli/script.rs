//! Reading a script of Flink SQL in place of a manifest.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use streamjob_engine::script::{self, Imported, JobName, Remark, Secrets};
use tempfile::TempDir;

use super::{caret, error::Error, input, output::print_stderr};

/// The valid job that a script makes. Unless it sets `pipeline.name`, that is called `name`, or else after the file.
pub fn read(path: &Path, name: Option<JobName>) -> Result<Imported, Error> {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let imported = script::import(&input::text(path)?, name.unwrap_or(JobName::ByDefault(&stem)));
    let imported = imported.map_err(|remark| refuse(path, &remark))?;
    let checked = imported.job.spec.pipeline.iter().try_for_each(streamjob_engine::check);
    checked.map_err(|invalid| refuse(path, &imported.locate(&invalid)))?;
    Ok(imported)
}

pub fn refuse(path: &Path, remark: &Remark) -> Error {
    let excerpt = remark.excerpt.as_ref().map(|(before, after)| caret::between((before, after)));
    Error::Input(format!("{} {remark}{}", input::name(path), excerpt.unwrap_or_default()))
}

pub fn print_notes(path: &Path, notes: &[Remark]) {
    notes.iter().for_each(|note| print_stderr(&format!("note: {} {note}", path.display())));
}

/// A script's Secrets as folders that only this user can read. They are deleted when this is dropped.
pub struct SecretFolders {
    _root: Option<TempDir>,
    /// The user's own come last, so that of two with one name theirs counts.
    pub by_name: Vec<(String, PathBuf)>,
}

impl SecretFolders {
    pub fn write(secrets: &Secrets, own: &[(String, PathBuf)]) -> Result<Self, Error> {
        let mut folders = match secrets.0.is_empty() {
            true => Self { _root: None, by_name: Vec::new() },
            false => {
                Self::create(secrets).map_err(|error| Error::Other(format!("cannot write the Secrets: {error}")))?
            }
        };
        folders.by_name.extend_from_slice(own);
        Ok(folders)
    }

    fn create(secrets: &Secrets) -> std::io::Result<Self> {
        let private = fs::Permissions::from_mode(0o700);
        let root = tempfile::Builder::new().prefix("streamjob-secrets-").permissions(private).tempdir()?;
        let mut by_name = Vec::new();
        for (name, values) in &secrets.0 {
            let folder = root.path().join(name);
            fs::create_dir(&folder)?;
            values.iter().try_for_each(|(key, value)| fs::write(folder.join(key), value))?;
            by_name.push((name.clone(), folder));
        }
        Ok(Self { _root: Some(root), by_name })
    }
}
