//! A Kubernetes API server of the test's own, with its etcd, on loopback. It has no nodes and no
//! controllers, so nothing that is created in it runs.

use std::{
    fs::{self, File},
    io::{Seek, Write},
    path::{Path, PathBuf},
    process::{Child, Command},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{minio::issue_certificate, port::Port, program, wait};

const HOW: &str = "use tests/run, which installs it";
const ADMIN: &str = "admin";

/// A process that ends with the test.
pub struct Daemon(Child);

impl Daemon {
    pub fn start(command: &mut Command, log: &Path) -> Self {
        let log = File::create(log).unwrap();
        Self(command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct ApiServer {
    _daemons: [Daemon; 2],
    port: Port,
    folder: TempDir,
}

impl ApiServer {
    /// `version` is such as `1.29`. `None`, after a [`super::skip`], where it is not installed.
    pub fn start(version: &str) -> Option<Self> {
        let (api_server, etcd) = (program(&format!("kube-apiserver-{version}"), HOW)?, program("etcd", HOW)?);
        program("kubectl", HOW)?;
        let (folder, port) = (tempfile::tempdir().unwrap(), Port::reserve("127.0.0.1:0"));
        let root = folder.path();
        issue_certificate(root, "127.0.0.1");
        fs::write(root.join("tokens.csv"), format!("{ADMIN},admin,admin,system:masters\n")).unwrap();
        let rule = json!({"level": "RequestResponse", "verbs": ["create"], "resources": [{"resources": ["pods"]}]});
        let policy = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule]});
        fs::write(root.join("audit.json"), policy.to_string()).unwrap();

        let start = |program: &Path, log: &str, arguments: &str| {
            let mut command = Command::new(program);
            Daemon::start(command.env_clear().current_dir(root).args(arguments.split_whitespace()), &root.join(log))
        };
        // etcd wants a host and a port even in the name of a Unix socket.
        let etcd = start(
            &etcd,
            "etcd.log",
            "--listen-client-urls unix://etcd:1 --advertise-client-urls unix://etcd:1 --listen-peer-urls unix://etcd:2",
        );
        let arguments = format!(
            "--etcd-servers unix://etcd:1 --bind-address 127.0.0.1 --secure-port {} --permit-address-sharing
             --advertise-address 127.0.0.1 --endpoint-reconciler-type none --service-cluster-ip-range 10.79.0.0/24
             --tls-cert-file public.crt --tls-private-key-file private.key --token-auth-file tokens.csv
             --authorization-mode RBAC --service-account-issuer https://kubernetes.default.svc
             --service-account-key-file public.crt --service-account-signing-key-file private.key
             --disable-admission-plugins ServiceAccount --audit-policy-file audit.json --audit-log-path audit.log",
            port.address.port()
        );
        let server = Self { _daemons: [start(&api_server, "api.log", &arguments), etcd], port, folder };
        server.kubeconfig("admin", ADMIN);
        let is_ready = || server.kubectl(&["get", "--raw", "/readyz"], "").ok();
        let log = || fs::read_to_string(server.path("api.log")).unwrap();
        assert!(wait::at_most(wait::PATIENCE, is_ready).is_some(), "the API server did not start:\n{}", log());
        Some(server)
    }

    /// A file in a folder that goes away with the server.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a kubeconfig for the holder of `token`.
    pub fn kubeconfig(&self, name: &str, token: &str) -> PathBuf {
        let server = format!("https://{}", self.port.address);
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": {"server": server, "certificate-authority": self.path("ca.crt")}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        });
        fs::write(self.path(name), config.to_string()).unwrap();
        self.path(name)
    }

    /// kubectl or Helm as the administrator. It knows this server and no other.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("KUBECONFIG", self.path("admin")).env("HOME", self.folder.path());
        command
    }

    /// Runs kubectl with `input`. Gives its standard output or, if it fails or warns, its standard error.
    pub fn kubectl(&self, arguments: &[&str], input: &str) -> Result<String, String> {
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind()).unwrap();
        let output = self.command("kubectl").args(arguments).stdin(stdin).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        if output.status.success() && !stderr.contains("Warning") { Ok(stdout) } else { Err(stderr) }
    }

    /// Each pod that was created so far, as it was asked for and as it was stored.
    pub fn created_pods(&self) -> Vec<(Value, Value)> {
        let log = fs::read_to_string(self.path("audit.log")).unwrap();
        let events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let created = events.filter(|event| event["responseStatus"]["code"] == 201);
        created.map(|mut event| (event["requestObject"].take(), event["responseObject"].take())).collect()
    }
}
