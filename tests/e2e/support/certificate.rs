//! Certificates, made by `openssl`.

use std::{fs, path::Path, process::Command};

use super::output;

pub const RSA: &str = "rsa:2048";
pub const EC: &str = "ec -pkeyopt ec_paramgen_curve:P-256";

/// A certificate and its key, as PEM.
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

impl Identity {
    /// Self-signed unless there is an `issuer`, and of version 1 if there are no `extensions`.
    pub fn new(key: &str, name: &str, extensions: &str, days: i32, issuer: Option<&Self>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let openssl = |line: &str| output(Command::new("openssl").args(line.split_whitespace()).current_dir(&folder));
        fs::write(path("extensions"), extensions).unwrap();
        issuer.inspect(|issuer| fs::write(path("ca"), issuer.certificate.clone() + &issuer.key).unwrap());
        let signer = if issuer.is_some() { "-CA ca" } else { "-key key" };
        let request = format!("-newkey {key} -nodes -subj /CN={name} -keyout key");
        // From release 3.2 on, OpenSSL writes version 1 only when asked.
        let help = Command::new("openssl").args(["req", "-help"]).output().unwrap();
        let asks = String::from_utf8_lossy(&[help.stdout, help.stderr].concat()).contains("-x509v1");
        let certificate = if extensions.is_empty() && asks {
            let signer = if issuer.is_some() { signer } else { "" };
            openssl(&format!("req -x509v1 -config extensions {request} {signer} -days {days}"))
        } else {
            openssl(&format!("req -new {request} -out request"));
            let extensions = if extensions.is_empty() { "" } else { "-extfile extensions" };
            openssl(&format!("x509 -req -in request {signer} -days {days} {extensions}"))
        };
        fs::write(path("certificate"), &certificate).unwrap();
        assert_eq!(openssl("x509 -in certificate -text").contains("Version: 1 "), extensions.is_empty());
        Self { certificate, key: fs::read_to_string(path("key")).unwrap() }
    }

    pub fn self_signed(name: &str, extensions: &str) -> Self {
        Self::new(EC, name, extensions, 2, None)
    }

    /// A certificate that this one has signed.
    pub fn issue(&self, name: &str, extensions: &str) -> Self {
        Self::new(EC, name, extensions, 2, Some(self))
    }

    /// Writes it under the names that the test servers read.
    pub fn install(&self, folder: &Path) {
        fs::write(folder.join("public.crt"), &self.certificate).unwrap();
        fs::write(folder.join("private.key"), &self.key).unwrap();
    }
}
