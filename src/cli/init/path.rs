//! A source's path as its manifest must have it, since a relative one starts at the manifest's folder.

use std::path::{Component, Path, PathBuf};

use streamjob_api::is_bucket;

use crate::cli::error::Error;

/// `path` as seen from the YAML file that standard output goes to. If there is none, it stays as it was given.
pub fn from_manifest(path: &str) -> Result<String, Error> {
    let is_yaml = |file: &PathBuf| file.extension().is_some_and(|extension| extension == "yaml" || extension == "yml");
    let manifest = Path::new("/dev/stdout").canonicalize().ok().filter(|file| is_yaml(file) && !is_bucket(path));
    let Some((manifest, source)) = manifest.zip(Path::new(path).canonicalize().ok()) else { return Ok(path.into()) };
    let is_hidden = |part: Component| part.as_os_str().to_string_lossy().starts_with(['_', '.']);
    if manifest.strip_prefix(&source).is_ok_and(|below| !below.components().any(is_hidden)) {
        return Err(Error::Input(format!(
            "{} is inside {path}, so the job would read it as data. Save it elsewhere, or start its name with `_`",
            manifest.display()
        )));
    }
    let (folder, here) = (manifest.parent().unwrap_or(&manifest), Path::new(".").canonicalize().map_err(Error::other)?);
    if folder == here || Path::new(path).is_absolute() {
        return Ok(path.into());
    }
    let shared = folder.components().zip(here.components()).take_while(|(one, other)| one == other).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    let way: PathBuf = if shared > 1 { up.chain(here.components().skip(shared)).collect() } else { here };
    let whole: PathBuf = way.join(path).components().collect();
    whole.into_os_string().into_string().map_err(|_| Error::Input(format!("{path}: its folder's name is not UTF-8")))
}
