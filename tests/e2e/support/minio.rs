//! A MinIO server of the test's own, which ends with the test.

use std::{
    fs::{self, File},
    net::{SocketAddr, TcpStream},
    ops::Deref,
    path::{Path, PathBuf},
    process::{Child, Command},
};

use tempfile::TempDir;

use super::{
    bucket::{ACCESS_KEY, BUCKET, Bucket, SECRET_KEY},
    port::Port,
    wait,
};

/// Dereferences to its one [`Bucket`].
pub struct Minio {
    server: Child,
    port: Port,
    folder: TempDir,
    ca: Option<String>,
    bucket: Bucket,
}

impl Minio {
    /// Plain HTTP on loopback. `None`, after a [`super::skip`], where MinIO is not installed.
    pub fn start() -> Option<Self> {
        Self::start_on("127.0.0.1", false)
    }

    /// HTTPS on loopback, under a CA that nobody else trusts.
    pub fn start_tls() -> Option<Self> {
        Self::start_on("127.0.0.1", true)
    }

    /// HTTPS on loopback, with the `public.crt` and `private.key` that `write` puts in a folder.
    pub fn start_with_certificate(write: impl FnOnce(&Path)) -> Option<Self> {
        Self::launch("127.0.0.1", |folder| {
            write(folder);
            fs::read_to_string(folder.join("public.crt")).ok()
        })
    }

    pub fn start_on(ip: &str, tls: bool) -> Option<Self> {
        Self::launch(ip, |folder| tls.then(|| issue_certificate(folder, ip)))
    }

    /// `certify` returns the CA, if it has written a certificate.
    fn launch(ip: &str, certify: impl FnOnce(&Path) -> Option<String>) -> Option<Self> {
        let program = super::program("minio", "put `minio` on PATH, or use tests/run")?;
        let folder = tempfile::tempdir().unwrap();
        let [data, certs, secret] = ["data", "certs", "secret"].map(|name| folder.path().join(name));
        for path in [&data.join(BUCKET), &certs, &secret] {
            fs::create_dir_all(path).unwrap();
        }
        fs::write(secret.join("AWS_ACCESS_KEY_ID"), ACCESS_KEY).unwrap();
        fs::write(secret.join("AWS_SECRET_ACCESS_KEY"), SECRET_KEY).unwrap();
        let ca = certify(&certs);
        if let Some(ca) = &ca {
            fs::write(secret.join("ca.crt"), ca).unwrap();
        }
        let port = Port::reserve(&format!("{ip}:0"));
        let log = File::create(folder.path().join("log")).unwrap();
        let server = Command::new(program)
            .args(["server", "--address", &port.address.to_string(), "--certs-dir"])
            .args([&certs, &data])
            .envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off"), ("MINIO_CI_CD", "on")])
            .envs([("MINIO_ROOT_USER", ACCESS_KEY), ("MINIO_ROOT_PASSWORD", SECRET_KEY)])
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap();
        let bucket = Bucket::open(&endpoint(port.address, ca.is_some()), ca.as_deref());
        let minio = Self { server, port, folder, ca, bucket };
        // It listens before it serves, and prints its version once it does both.
        let log = || fs::read_to_string(minio.folder.path().join("log")).unwrap();
        let ready = || TcpStream::connect(minio.address()).ok().filter(|_| log().contains("Version:"));
        assert!(wait::at_most(wait::PATIENCE, ready).is_some(), "MinIO did not start:\n{}", log());
        Some(minio)
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address
    }

    pub fn endpoint(&self) -> String {
        endpoint(self.address(), self.ca.is_some())
    }

    /// The private CA's certificate, as PEM.
    pub fn ca(&self) -> Option<&str> {
        self.ca.as_deref()
    }

    /// A folder like a mounted Secret: the keys and, with TLS, `ca.crt`. A test may change it.
    pub fn secret(&self) -> PathBuf {
        self.folder.path().join("secret")
    }
}

impl Deref for Minio {
    type Target = Bucket;

    fn deref(&self) -> &Bucket {
        &self.bucket
    }
}

impl Drop for Minio {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

fn endpoint(address: SocketAddr, tls: bool) -> String {
    format!("{}://{address}", if tls { "https" } else { "http" })
}

/// Writes `public.crt` and `private.key` for `ip` into `folder`, and returns their new CA as PEM.
pub fn issue_certificate(folder: &Path, ip: &str) -> String {
    let request = |args: &str| {
        let common = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        super::output(Command::new("openssl").args(common.split(' ')).args(args.split(' ')).current_dir(folder));
    };
    request("-subj /CN=test-ca -keyout ca.key -out ca.crt");
    request(&format!(
        "-subj /CN=server -CA ca.crt -CAkey ca.key -keyout private.key -out public.crt \
         -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:{ip},DNS:localhost"
    ));
    fs::read_to_string(folder.join("ca.crt")).unwrap()
}

#[test]
fn the_test_server_stores_objects_over_tls() {
    let Some(minio) = Minio::start_tls() else { return };
    minio.put("out/1.jsonl", "{\"n\":1}\n");
    minio.put("out/_2.jsonl", "{\"n\":2}\n");
    assert_eq!(minio.published("out"), [serde_json::json!({"n": 1})]);
    minio.delete("out/1.jsonl");
    assert_eq!((minio.get("out/1.jsonl"), minio.list("out")), (None, vec!["out/_2.jsonl".to_owned()]));
}
