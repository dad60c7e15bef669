//! Reading the file that a command is given.

use std::{fs::File, io::Read, path::Path};

use serde_json::Value;

use super::error::Error;

/// The API server stores nothing much larger.
const MAX_BYTES: u64 = 1 << 20;

pub fn refuse(path: &Path, problem: impl std::fmt::Display) -> Error {
    Error::Input(format!("{}: {problem}", path.display()))
}

#[cfg(feature = "pipeline")]
pub fn is_script(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("sql"))
}

pub fn text(path: &Path) -> Result<String, Error> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| refuse(path, error))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(refuse(path, "a manifest may have at most 1 MiB"));
    }
    String::from_utf8(bytes).map_err(|_| refuse(path, "not UTF-8; save it as UTF-8"))
}

/// Those of `text`, which is the YAML or JSON in `path`.
pub fn documents(path: &Path, text: &str) -> Result<Vec<Value>, Error> {
    // No snippet in the error: the lines around it may be a Secret's.
    let options = serde_saphyr::options! { with_snippet: false };
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| refuse(path, error))
}
