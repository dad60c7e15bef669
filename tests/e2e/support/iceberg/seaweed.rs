//! A SeaweedFS server of the test's own: S3, and a REST catalog for its table bucket.

use std::{
    fs::{self, File},
    net::{SocketAddr, TcpStream},
    process::{Child, Command},
};

use serde_json::json;
use tempfile::TempDir;

use crate::support::{
    bucket::{ACCESS_KEY, SECRET_KEY},
    http::Request,
    output,
    port::Port,
    program, wait,
};

const LISTENERS: [&str; 9] = [
    "s3.port",
    "s3.port.iceberg",
    "master.port",
    "master.port.grpc",
    "s3.port.grpc",
    "volume.port",
    "volume.port.grpc",
    "filer.port",
    "filer.port.grpc",
];

pub struct Seaweed {
    server: Child,
    ports: [Port; LISTENERS.len()],
    folder: TempDir,
}

impl Seaweed {
    /// `None`, after a skip, where SeaweedFS is not installed.
    pub fn start() -> Option<Self> {
        let weed = program("weed", "put SeaweedFS on PATH, or use tests/run")?;
        let (folder, ports) = (tempfile::tempdir().unwrap(), LISTENERS.map(|_| Port::reserve("127.0.0.1:0")));
        let keys = json!([{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]);
        let users = json!({"identities": [{"name": "admin", "credentials": keys, "actions": ["Admin"]}]});
        fs::write(folder.path().join("users.json"), users.to_string()).unwrap();
        let options = "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none \
                       -master.volumeSizeLimitMB=64 -volume.max=32 -filer -filer.localSocket=filer.sock \
                       -s3 -s3.config=users.json -s3.localSocket=s3.sock";
        let listeners = LISTENERS.iter().zip(&ports).map(|(name, port)| format!("-{name}={}", port.address.port()));
        let log = File::create(folder.path().join("log")).unwrap();
        let mut server = Command::new(&weed);
        server.args(options.split(' ')).args(listeners).env_clear().current_dir(&folder);
        let server = server.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let seaweed = Self { server, ports, folder };

        let path = |name| seaweed.folder.path().join(name);
        let is_up = || TcpStream::connect(seaweed.catalog()).and(TcpStream::connect(seaweed.s3())).ok();
        let log = || fs::read_to_string(path("log")).unwrap();
        assert!(wait::at_most(wait::PATIENCE, is_up).is_some(), "SeaweedFS did not start:\n{}", log());
        // The catalog's requests go to the bucket of this name unless they have a prefix.
        fs::write(path("commands"), "s3tables.bucket -create -name warehouse -account 000000000000\n").unwrap();
        let master = format!("-master={}.{}", seaweed.ports[2].address, seaweed.ports[3].address.port());
        let mut shell = Command::new(weed);
        shell.args(["shell", &master]).env_clear().env("TMPDIR", seaweed.folder.path());
        output(shell.stdin(File::open(path("commands")).unwrap()));
        // Once the first write has made a volume, the master refuses further ones until it has warmed up.
        let assign = || Request::new("GET", "/dir/assign?collection=warehouse", "").send(seaweed.ports[2].address).ok();
        for _ in 0..2 {
            let assigned = wait::at_most(wait::PATIENCE, || assign().filter(|reply| reply.status == 200));
            assert!(assigned.is_some(), "SeaweedFS takes no writes:\n{}", log());
        }
        Some(seaweed)
    }

    pub fn s3(&self) -> SocketAddr {
        self.ports[0].address
    }

    pub fn catalog(&self) -> SocketAddr {
        self.ports[1].address
    }
}

impl Drop for Seaweed {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
        // No option moves these sockets.
        for (name, port) in LISTENERS.iter().zip(&self.ports) {
            let Some(part) = name.strip_suffix(".port.grpc") else { continue };
            fs::remove_file(format!("/tmp/seaweedfs-{part}-grpc-{}.sock", port.address.port())).ok();
        }
    }
}
