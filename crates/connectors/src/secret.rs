//! The credentials for a database, a broker, a registry or a catalog, as the Secret's files have them now.

use std::sync::Arc;

use rustls::{
    ClientConfig, InconsistentKeys,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
};
use streamjob_api::protocol::Site;
use streamjob_checkpoint::{SecretFolder, tls, tls::Trust};

#[derive(Clone, Default, PartialEq)]
pub struct Credentials {
    pub username: Option<String>,
    pub password: Option<String>,
    /// For an OAuth server.
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    /// A bearer token.
    pub token: Option<String>,
    /// For a catalog's SigV4.
    pub aws_key_id: Option<String>,
    pub aws_secret_key: Option<String>,
    pub aws_token: Option<String>,
    /// PEM, as are the client's certificate and key.
    pub ca: Option<String>,
    pub certificate: Option<String>,
    pub key: Option<String>,
}

impl Credentials {
    /// The caller waits an error out as an outage. Its text never includes a file's content.
    pub fn read(secret: Option<&str>, site: &Site) -> Result<Self, String> {
        let Some(secret) = secret else { return Ok(Self::default()) };
        let found = Self { token: None, ..Self::read_all(secret, site)? };
        if found == Self::default() {
            return Err(format!(
                "the Secret {secret} has none of username, password, ca.crt, tls.crt and tls.key, nor clientId and \
                 clientSecret for Kafka's oauth"
            ));
        }
        Ok(found)
    }

    /// Like [`Self::read`], for a schema registry.
    pub fn read_for_registry(secret: Option<&str>, site: &Site) -> Result<Self, String> {
        let Some(secret) = secret else { return Ok(Self::default()) };
        let found = Self { client_id: None, client_secret: None, ..Self::read_all(secret, site)? };
        if found == Self::default() {
            return Err(format!(
                "the Secret {secret} has none of username, password, token, ca.crt, tls.crt and tls.key"
            ));
        }
        Ok(found)
    }

    /// Like [`Self::read`], for an Iceberg catalog. Its Secret may also be for the table's bucket alone.
    pub fn read_for_catalog(secret: Option<&str>, site: &Site) -> Result<Self, String> {
        let Some(secret) = secret else { return Ok(Self::default()) };
        let folder = find(secret, site)?;
        let found = Self {
            username: None,
            password: None,
            aws_key_id: read_key(&folder, "AWS_ACCESS_KEY_ID")?,
            aws_secret_key: read_key(&folder, "AWS_SECRET_ACCESS_KEY")?,
            aws_token: read_key(&folder, "AWS_SESSION_TOKEN")?.filter(|token| !token.is_empty()),
            ..Self::read_all(secret, site)?
        };
        if found == Self::default() && !folder.keys().any(|key| key.starts_with("GOOGLE_")) {
            return Err(format!(
                "the Secret {secret} has none of token, clientId, clientSecret, ca.crt, tls.crt and tls.key, nor a \
                 bucket's keys"
            ));
        }
        Ok(found)
    }

    fn read_all(secret: &str, site: &Site) -> Result<Self, String> {
        let folder = find(secret, site)?;
        let read = |key| read_key(&folder, key);
        Ok(Self {
            username: read("username")?,
            password: read("password")?,
            client_id: read("clientId")?,
            client_secret: read("clientSecret")?,
            token: read("token")?,
            ca: read("ca.crt")?,
            certificate: read("tls.crt")?,
            key: read("tls.key")?,
            ..Self::default()
        })
    }

    /// The server is verified against `ca.crt` if there is one, and otherwise against the system's roots if `verify`.
    pub fn tls(&self, verify: bool) -> Result<ClientConfig, String> {
        let trust = match &self.ca {
            Some(pem) => Some(Trust { own: certificates(pem, "ca.crt")?, system: false }),
            None => verify.then(|| Trust { own: Vec::new(), system: true }),
        };
        self.tls_with(trust)
    }

    /// For a Secret whose `ca.crt` may be meant for another server.
    pub fn tls_beside_system_roots(&self) -> Result<ClientConfig, String> {
        let own = self.ca.as_ref().filter(|pem| !pem.is_empty()).map(|pem| certificates(pem, "ca.crt")).transpose()?;
        self.tls_with(Some(Trust { own: own.unwrap_or_default(), system: true }))
    }

    fn tls_with(&self, trust: Option<Trust>) -> Result<ClientConfig, String> {
        let builder = tls::client(trust).map_err(|error| error.to_string())?;
        match (&self.certificate, &self.key) {
            (Some(chain), Some(key)) => {
                let key =
                    PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(|_| "the Secret's tls.key is not PEM")?;
                let identity = identity(certificates(chain, "tls.crt")?, &key)
                    .map_err(|error| format!("the Secret's tls.crt and tls.key cannot be used: {error}"))?;
                Ok(builder.with_client_cert_resolver(Arc::new(identity)))
            }
            (None, None) => Ok(builder.with_no_client_auth()),
            _ => Err("the Secret has only one of tls.crt and tls.key".into()),
        }
    }
}

fn find(secret: &str, site: &Site) -> Result<SecretFolder, String> {
    SecretFolder::find(site, secret).ok_or_else(|| format!("the Secret {secret} is missing"))
}

fn read_key(folder: &SecretFolder, key: &str) -> Result<Option<String>, String> {
    match folder.text(key) {
        // Editors and `echo` add a byte order mark or a line end, which is no part of a password.
        Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned())),
        Err(error) if error.is_missing() => Ok(None),
        Err(error) => Err(error.to_string()),
    }
}

/// rustls would compare the two keys itself, but cannot read a version 1 certificate.
fn identity(chain: Vec<CertificateDer<'static>>, key: &PrivateKeyDer) -> Result<SingleCertAndKey, rustls::Error> {
    let (key, certified) = (aws_lc_rs::sign::any_supported_type(key)?, tls::public_key(&chain[0]).ok());
    if key.public_key().zip(certified).is_some_and(|(own, certified)| own.as_ref() != certified.as_ref()) {
        return Err(InconsistentKeys::KeyMismatch.into());
    }
    Ok(CertifiedKey::new(chain, key).into())
}

fn certificates(pem: &str, key: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    all.ok().filter(|all| !all.is_empty()).ok_or_else(|| format!("the Secret's {key} is not PEM"))
}
