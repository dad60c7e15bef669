//! Copies this executable to a volume, with all that it needs to run in a program's image, which may have another C
//! library or none.

use std::{collections::BTreeSet, fs, io, path::Path};

/// With this variable, `streamjob worker` only fills [`FOLDER`].
pub const INSTALL: &str = "STREAMJOB_INSTALL";
pub const FOLDER: &str = "/var/run/streamjob/bin";
pub(crate) const CERTIFICATES: &str = "/var/run/streamjob/bin/ca-certificates.crt";
pub(crate) const CERTIFICATES_VARIABLE: &str = "SSL_CERT_FILE";
/// Runs `streamjob worker` from the copy.
pub const COMMAND: [&str; 5] = [LOADER, "--library-path", FOLDER, EXECUTABLE, "worker"];

const LOADER: &str = "/var/run/streamjob/bin/ld.so";
const EXECUTABLE: &str = "/var/run/streamjob/bin/streamjob";

pub(crate) fn install() -> io::Result<()> {
    fs::copy("/proc/self/exe", EXECUTABLE)?;
    fs::copy("/etc/ssl/certs/ca-certificates.crt", CERTIFICATES)?;
    let maps = fs::read_to_string("/proc/self/maps")?;
    let mapped: BTreeSet<_> = maps.lines().filter_map(|line| Some(&line[line.find('/')?..])).collect();
    for library in mapped {
        match soname(library) {
            Some(name) if name.starts_with("ld-") => fs::copy(library, LOADER)?,
            Some(name) => fs::copy(library, Path::new(FOLDER).join(name))?,
            None => continue,
        };
    }
    Ok(())
}

/// The name by which the loader looks for a library, which has only the first number of its version.
fn soname(path: &str) -> Option<String> {
    let (stem, version) = path.rsplit('/').next()?.split_once(".so.")?;
    Some(format!("{stem}.so.{}", version.split('.').next()?))
}
