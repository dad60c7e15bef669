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

/// Reads a script under its own name, and prints its notes.
pub fn open(path: &Path) -> Result<Imported, Error> {
    read(path, None).inspect(|imported| print_notes(path, &imported.notes))
}

pub fn refuse(path: &Path, remark: &Remark) -> Error {
    let excerpt = remark.excerpt.as_ref().map(|(before, after)| caret::between((before, after)));
    Error::Input(format!("{} {remark}{}", input::name(path), excerpt.unwrap_or_default()))
}

pub fn print_notes(path: &Path, notes: &[Remark]) {
    notes.iter().for_each(|note| print_stderr(&format!("note: {} {note}", path.display())));
}

/// A script's Secrets as folders that only this user can read. They are deleted when this is dropped.
pub struct SecretFolders(Vec<(String, TempDir)>);

impl SecretFolders {
    pub fn write(secrets: &Secrets) -> Result<Self, Error> {
        let folders = secrets.0.iter().map(|(name, values)| {
            let private = fs::Permissions::from_mode(0o700);
            let folder = tempfile::Builder::new().prefix("streamjob-secret-").permissions(private).tempdir()?;
            values.iter().try_for_each(|(key, value)| fs::write(folder.path().join(key), value))?;
            Ok((name.clone(), folder))
        });
        let folders: std::io::Result<_> = folders.collect();
        folders.map(Self).map_err(|error| Error::Other(format!("cannot write the Secrets: {error}")))
    }

    /// These and then the user's `own`, so that of two with one name the user's counts.
    pub fn and(&self, own: impl IntoIterator<Item = (String, PathBuf)>) -> impl Iterator<Item = (String, PathBuf)> {
        self.0.iter().map(|(name, folder)| (name.clone(), folder.path().into())).chain(own)
    }
}
