//! The REST catalog of `tests/iceberg/Catalog.java`, which all tests share and which ends with them.

use std::{
    fs::{self, File},
    net::{SocketAddr, TcpStream},
    process::{Child, Command, Stdio},
    sync::OnceLock,
};

use crate::support::{output, port::Port, program, repository, wait};

/// `None`, after a skip, where Iceberg's library is not installed.
pub fn catalog() -> Option<SocketAddr> {
    static SHARED: OnceLock<Option<(Port, Child)>> = OnceLock::new();
    SHARED.get_or_init(start).as_ref().map(|(port, _)| port.address)
}

fn start() -> Option<(Port, Child)> {
    // The shell kills the server when its input closes, and so when the tests end.
    const SCRIPT: &str = r#""$@" & read -r _; kill -9 $!; wait; rm -rf "$PWD""#;
    let java = program("iceberg-java", "tests/run installs Iceberg's library, with Java 17 and Maven")?;
    let (folder, port) = (tempfile::tempdir().unwrap().keep(), Port::reserve("127.0.0.1:0"));
    let sources = ["Catalog", "Reader"].map(|name| repository(&format!("tests/iceberg/{name}.java")));
    output(Command::new(java.with_file_name("iceberg-javac")).arg("-d").arg(&folder).args(sources));
    let log = File::create(folder.join("log")).unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", SCRIPT, "sh"]).arg(java).args(["-Xmx512m", "Catalog", &port.address.port().to_string()]);
    shell.arg(folder.join("tables")).current_dir(&folder);
    let shell = shell.stdin(Stdio::piped()).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
    let is_up = wait::at_most(wait::PATIENCE, || TcpStream::connect(port.address).ok()).is_some();
    assert!(is_up, "the catalog did not start:\n{}", fs::read_to_string(folder.join("log")).unwrap());
    Some((port, shell))
}
