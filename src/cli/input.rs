//! Reading the file that a command is given.

use std::{fs::File, io::Read, path::Path, sync::OnceLock};

use serde_json::Value;

use super::error::Error;

/// The API server stores nothing much larger.
const MAX_BYTES: u64 = 1 << 20;

pub fn refuse(path: &Path, problem: impl std::fmt::Display) -> Error {
    Error::Input(format!("{}: {problem}", name(path)))
}

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// What messages call `path`.
pub fn name(path: &Path) -> String {
    if is_stdin(path) { "standard input".into() } else { path.display().to_string() }
}

#[cfg(feature = "pipeline")]
pub fn is_script(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("sql"))
}

pub fn text(path: &Path) -> Result<String, Error> {
    /// It can be read only once.
    static STDIN: OnceLock<Result<Vec<u8>, String>> = OnceLock::new();
    let bytes = match is_stdin(path) {
        true => STDIN.get_or_init(|| start_of(Ok(std::io::stdin()))).clone(),
        false => start_of(File::open(path)),
    };
    let bytes = bytes.map_err(|error| refuse(path, error))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(refuse(path, "a manifest may have at most 1 MiB"));
    }
    String::from_utf8(bytes).map_err(|_| refuse(path, "not UTF-8; save it as UTF-8"))
}

fn start_of(file: std::io::Result<impl Read>) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    file.and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)).map_err(|error| error.to_string())?;
    Ok(bytes)
}

/// Those of `text`, which is the YAML or JSON in `path`.
pub fn documents(path: &Path, text: &str) -> Result<Vec<Value>, Error> {
    // No snippet in the error: the lines around it may be a Secret's.
    let options = serde_saphyr::options! { with_snippet: false };
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| refuse(path, error))
}

pub const TEST_SUFFIXES: [&str; 2] = [".test.yaml", ".test.yml"];

/// For a file of tests, the path of its manifest without the extension.
pub fn test_stem(path: &Path) -> Option<&str> {
    TEST_SUFFIXES.iter().find_map(|suffix| path.to_str()?.strip_suffix(suffix))
}
