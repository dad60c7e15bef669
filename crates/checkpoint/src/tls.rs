//! Which TLS servers are trusted.
//!
//! rustls follows the rules of the web, and so refuses two things that psql and curl accept: a
//! self-signed certificate that is its own CA, and an X.509 version 1 certificate.

use std::{net::IpAddr, sync::Arc};

use rustls::{
    CertificateError, ClientConfig, ConfigBuilder, DigitallySignedStruct, Error, OtherError, RootCertStore,
    SignatureScheme,
    client::{
        WantsClientCert,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, WebPkiSupportedAlgorithms, aws_lc_rs},
    pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime},
    server::ParsedCertificate,
};
use x509_cert::{
    Certificate, TbsCertificate, Version,
    der::{Decode, Encode, asn1::ObjectIdentifier},
    ext::pkix::{BasicConstraints, ExtendedKeyUsage, SubjectAltName, name::GeneralName},
};

const COMMON_NAME: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.4.3");
const SERVER_AUTH: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.5.5.7.3.1");

pub struct Trust {
    /// The certificates of a Secret's `ca.crt`.
    pub own: Vec<CertificateDer<'static>>,
    /// Whether the system's CAs count too.
    pub system: bool,
}

/// Without `trust`, the client encrypts and does not ask who answers.
pub fn client(trust: Option<Trust>) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>, Error> {
    let provider = aws_lc_rs::default_provider();
    let trusted = trust.map(|Trust { own, system }| {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(own.iter().cloned());
        if system {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        Trusted { own, roots }
    });
    let verifier = Verifier { trusted, algorithms: provider.signature_verification_algorithms };
    let builder = ClientConfig::builder_with_provider(Arc::new(provider)).with_safe_default_protocol_versions()?;
    Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)))
}

/// The key of a certificate of any version.
pub fn public_key(certificate: &CertificateDer) -> Result<SubjectPublicKeyInfoDer<'static>, Error> {
    Ok(parse(certificate)?.subject_public_key_info.to_der().map_err(bad_encoding)?.into())
}

#[derive(Debug)]
struct Trusted {
    own: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
}

#[derive(Debug)]
struct Verifier {
    trusted: Option<Trusted>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(Trusted { own, roots }) = &self.trusted else { return Ok(ServerCertVerified::assertion()) };
        let by_chain = ParsedCertificate::try_from(certificate).and_then(|parsed| {
            verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, self.algorithms.all)?;
            verify_server_name(&parsed, name)
        });
        if let Err(error) = by_chain {
            let Ok(fields) = parse(certificate) else { return Err(error) };
            if fields.issuer != fields.subject {
                return Err(way_out(&fields).unwrap_or(error));
            }
            if !own.iter().any(|trusted| trusted.as_ref() == certificate.as_ref()) {
                return Err(refusal("it is self-signed; to trust it, put it in the Secret as ca.crt"));
            }
            verify_self_signed(&fields, name, now)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if ParsedCertificate::try_from(certificate).is_ok() {
            return crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms);
        }
        // For TLS 1.2, rustls has no check against a bare key.
        let key = parse(certificate)?.subject_public_key_info;
        let (kind, key) = (key.algorithm.to_der().map_err(bad_encoding)?, key.subject_public_key.raw_bytes());
        let of_scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signature.scheme);
        let mut algorithms = of_scheme.flat_map(|(_, algorithms)| algorithms.iter());
        let algorithm = algorithms.find(|algorithm| kind.ends_with(&algorithm.public_key_alg_id()));
        match algorithm.map(|algorithm| algorithm.verify_signature(key, message, signature.signature())) {
            Some(Ok(())) => Ok(HandshakeSignatureValid::assertion()),
            _ => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if ParsedCertificate::try_from(certificate).is_ok() {
            return crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms);
        }
        crypto::verify_tls13_signature_with_raw_key(message, &public_key(certificate)?, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// Trust in the certificate itself takes the place of a chain. Its dates, purpose and names still count.
fn verify_self_signed(fields: &TbsCertificate, server: &ServerName, now: UnixTime) -> Result<(), Error> {
    let [not_before, not_after] = [fields.validity.not_before, fields.validity.not_after]
        .map(|time| UnixTime::since_unix_epoch(time.to_unix_duration()));
    if now < not_before {
        return Err(CertificateError::NotValidYetContext { time: now, not_before }.into());
    }
    if now > not_after {
        return Err(CertificateError::ExpiredContext { time: now, not_after }.into());
    }
    let purposes = fields.get::<ExtendedKeyUsage>().map_err(bad_encoding)?;
    if purposes.is_some_and(|(_, purposes)| !purposes.0.contains(&SERVER_AUTH)) {
        return Err(CertificateError::InvalidPurpose.into());
    }
    let (host, is_address) = (server.to_str(), matches!(server, ServerName::IpAddress(_)));
    let matches = |name: &String| match name.strip_prefix("*.").zip(host.split_once('.')) {
        Some((domain, (_, parent))) => !is_address && domain.eq_ignore_ascii_case(parent),
        None => name.eq_ignore_ascii_case(&host),
    };
    let presented = names(fields, is_address)?;
    if !presented.iter().any(matches) {
        return Err(CertificateError::NotValidForNameContext { expected: server.to_owned(), presented }.into());
    }
    Ok(())
}

/// As in libpq, the common name counts only if no alternative name is of the kind that is looked for.
fn names(fields: &TbsCertificate, is_address: bool) -> Result<Vec<String>, Error> {
    let alternatives = fields.get::<SubjectAltName>().map_err(bad_encoding)?;
    let (mut hosts, mut addresses) = (Vec::new(), Vec::new());
    for name in alternatives.into_iter().flat_map(|(_, names)| names.0) {
        match name {
            GeneralName::DnsName(host) => hosts.push(host.to_string()),
            GeneralName::IpAddress(octets) => {
                let v4 = <[u8; 4]>::try_from(octets.as_bytes()).map(IpAddr::from);
                let address = v4.or_else(|_| <[u8; 16]>::try_from(octets.as_bytes()).map(IpAddr::from));
                addresses.push(address.map_err(bad_encoding)?.to_string());
            }
            _ => {}
        }
    }
    let of_its_kind = if is_address { &addresses } else { &hosts };
    if of_its_kind.is_empty() {
        let common = fields.subject.0.iter().flat_map(|part| part.0.iter()).find(|part| part.oid == COMMON_NAME);
        hosts.extend(common.map(|name| String::from_utf8_lossy(name.value.value()).into_owned()));
    }
    Ok([hosts, addresses].concat())
}

/// What to do about a certificate that a CA has issued in a form that cannot be verified.
fn way_out(fields: &TbsCertificate) -> Option<Error> {
    if fields.version != Version::V3 {
        return Some(refusal("it is older than X.509 version 3; issue it again with a subjectAltName"));
    }
    let (_, constraints) = fields.get::<BasicConstraints>().ok()??;
    constraints.ca.then(|| refusal("it is marked as a CA; issue it again with basicConstraints=CA:FALSE"))
}

fn parse(certificate: &CertificateDer) -> Result<TbsCertificate, Error> {
    Ok(Certificate::from_der(certificate).map_err(bad_encoding)?.tbs_certificate)
}

fn bad_encoding<E>(_: E) -> Error {
    CertificateError::BadEncoding.into()
}

// Not a `CertificateError`, which would print this text in its debug form.
fn refusal(problem: &str) -> Error {
    Error::Other(OtherError(Arc::new(std::io::Error::other(format!("invalid peer certificate: {problem}")))))
}
