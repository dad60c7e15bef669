//! TLS as libpq does it: the server is verified if `sslmode` asks for it or there is a `ca.crt`.

use std::sync::Arc;

use rustls::{
    Error, InconsistentKeys,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
};
use streamjob_checkpoint::{tls, tls::Trust};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::secret::Credentials;

pub fn connector(credentials: &Credentials, verify: bool) -> Result<MakeRustlsConnect, String> {
    let trust = match &credentials.ca {
        Some(pem) => Some(Trust { own: certificates(pem, "ca.crt")?, system: false }),
        None => verify.then(|| Trust { own: Vec::new(), system: true }),
    };
    let builder = tls::client(trust).map_err(|error| error.to_string())?;
    let config = match (&credentials.certificate, &credentials.key) {
        (Some(chain), Some(key)) => {
            let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(|_| "the Secret's tls.key is not PEM")?;
            let identity = identity(certificates(chain, "tls.crt")?, &key)
                .map_err(|error| format!("the Secret's tls.crt and tls.key cannot be used: {error}"))?;
            builder.with_client_cert_resolver(Arc::new(identity))
        }
        (None, None) => builder.with_no_client_auth(),
        _ => return Err("the Secret has only one of tls.crt and tls.key".into()),
    };
    Ok(MakeRustlsConnect::new(config))
}

/// rustls would compare the two keys itself, but cannot read a version 1 certificate.
fn identity(chain: Vec<CertificateDer<'static>>, key: &PrivateKeyDer) -> Result<SingleCertAndKey, Error> {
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
