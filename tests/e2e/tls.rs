//! Certificates that psql and curl accept, and those that nobody should.

use std::{fs, net::TcpListener, sync::Arc};

use object_store::ObjectStoreExt;
use rustls::{
    ServerConfig, ServerConnection,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
    version::{TLS12, TLS13},
};
use streamjob::api::{Storage, protocol::Site};

use crate::support::{
    bucket::{ACCESS_KEY, BUCKET, SECRET_KEY},
    certificate::{Identity, RSA},
    minio::Minio,
};
#[cfg(feature = "pipeline")]
use crate::support::{certificate::EC, output};

/// What `openssl req -x509` puts in a certificate unless it is told otherwise, and the server's address.
const OWN_CA: &str = "basicConstraints=critical,CA:TRUE\nsubjectAltName=IP:127.0.0.1";

/// Writes an object to the S3 server at `endpoint`, with this `ca.crt`.
fn put(endpoint: &str, ca: &str) -> Result<(), String> {
    let secret = tempfile::tempdir().unwrap();
    for (name, text) in [("AWS_ACCESS_KEY_ID", ACCESS_KEY), ("AWS_SECRET_ACCESS_KEY", SECRET_KEY), ("ca.crt", ca)] {
        fs::write(secret.path().join(name), text).unwrap();
    }
    let (url, endpoint) = (format!("s3://{BUCKET}"), Some(endpoint.into()));
    let storage = Storage { url, endpoint, secret_name: Some("s3".into()), ..Storage::default() };
    let site = Site { secrets: [("s3".into(), secret.path().into())].into(), ..Site::default() };
    let store = streamjob::checkpoint::store::open(&storage, &site).unwrap();
    let put = tokio::runtime::Runtime::new().unwrap().block_on(store.put(&"object".into(), "text".into()));
    put.map(drop).map_err(|error| error.to_string())
}

#[test]
fn a_bucket_with_a_self_signed_certificate_is_trusted_once_that_is_the_ca_crt() {
    let (own, other) = (Identity::new(RSA, "s3", OWN_CA, 2, None), Identity::self_signed("s3", OWN_CA));
    let Some(minio) = Minio::start_with_certificate(|folder| own.install(folder)) else { return };
    for ca in ["", &other.certificate] {
        let refusal = put(&minio.endpoint(), ca).unwrap_err();
        assert!(refusal.contains("self-signed") && refusal.contains("ca.crt"), "{refusal}");
    }
    put(&minio.endpoint(), &(other.certificate + &own.certificate)).unwrap();
}

#[test]
fn a_server_that_shows_the_trusted_certificate_without_its_key_is_refused() {
    for (extensions, version) in [(OWN_CA, &TLS12), (OWN_CA, &TLS13), ("", &TLS12), ("", &TLS13)] {
        let [trusted, other] = [(); 2].map(|()| Identity::self_signed("127.0.0.1", extensions));
        let key = aws_lc_rs::sign::any_supported_type(&PrivateKeyDer::from_pem_slice(other.key.as_bytes()).unwrap());
        let chain = vec![CertificateDer::from_pem_slice(trusted.certificate.as_bytes()).unwrap()];
        let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
            .with_protocol_versions(&[version])
            .unwrap()
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(CertifiedKey::new(chain, key.unwrap()))));
        let (listener, config) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(config));
        let endpoint = format!("https://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for mut socket in listener.incoming().flatten() {
                ServerConnection::new(config.clone()).unwrap().complete_io(&mut socket).ok();
            }
        });
        let refusal = put(&endpoint, &trusted.certificate).unwrap_err();
        assert!(refusal.contains("BadSignature"), "{extensions:?} over {version:?}: {refusal}");
    }
}

#[cfg(feature = "pipeline")]
mod postgres {
    use serde_json::json;

    use super::*;
    use crate::support::{postgres::Postgres, run::Project};

    fn start() -> Option<Postgres> {
        let database = Postgres::start_on("127.0.0.1", true)?;
        database.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
        Some(database)
    }

    fn serve(database: &Postgres, identity: &Identity, protocol: &str) {
        output(
            database.psql("admin").args(["-c", &format!("ALTER SYSTEM SET ssl_max_protocol_version = '{protocol}'")]),
        );
        database.stop();
        identity.install(database.secret().parent().unwrap());
        database.resume();
    }

    /// Runs a job that reads the table, and gives the reason if it is held.
    fn read(database: &Postgres, mode: &str, ca: Option<&Identity>) -> Result<(), String> {
        let file = database.secret().join("ca.crt");
        fs::remove_file(&file).ok();
        ca.inspect(|ca| fs::write(&file, &ca.certificate).unwrap());
        let url = format!("{}?sslmode={mode}", database.url());
        let table = json!({"url": url, "secretName": "db", "table": "t", "cursorColumn": "id"});
        let source = json!({"name": "t", "schema": "id INT", "postgres": table});
        let project = Project::new(
            &json!({"pipeline": {"sources": [source], "sinks": [{"name": "out", "stdout": {}}]}}).to_string(),
        );
        let mut run = project.start(&["--secret", &format!("db={}", database.secret().display())]);
        let status = run.until("an end or a hold", |status| {
            status["phase"] == "Completed" || status["conditions"][0]["reason"] == "SourceUnavailable"
        });
        if status["phase"] != "Completed" {
            return Err(status["conditions"][0]["message"].to_string());
        }
        assert_eq!(run.stdout(), "{\"id\":1}\n");
        Ok(())
    }

    #[track_caller]
    fn assert_refused(outcome: Result<(), String>, words: &str) {
        assert!(outcome.as_ref().is_err_and(|refusal| refusal.contains(words)), "no {words:?} in {outcome:?}");
    }

    #[test]
    fn a_self_signed_ca_crt_is_trusted_for_its_own_names_dates_and_purpose() {
        let Some(database) = start() else { return };
        let (ca, wrong_name) = ("basicConstraints=CA:TRUE", Some("not valid for name"));
        for (name, extensions, days, refusal) in [
            ("db", OWN_CA, 2, None),
            ("127.0.0.1", ca, 2, None),
            ("127.0.0.1", "", 2, None),
            ("db", ca, 2, wrong_name),
            ("*.0.0.1", ca, 2, wrong_name),
            ("127.0.0.1", &format!("{ca}\nsubjectAltName=IP:127.0.0.2"), 2, wrong_name),
            ("db", OWN_CA, -1, Some("expired")),
            ("db", &format!("{OWN_CA}\nextendedKeyUsage=clientAuth"), 2, Some("InvalidPurpose")),
        ] {
            let own = Identity::new(EC, name, extensions, days, None);
            serve(&database, &own, "TLSv1.3");
            let outcome = read(&database, "verify-full", Some(&own));
            match refusal {
                Some(words) => assert_refused(outcome, words),
                None => assert_eq!(outcome, Ok(()), "{name} {extensions}"),
            }
        }
        let [own, other] = [(); 2].map(|()| Identity::self_signed("db", OWN_CA));
        serve(&database, &own, "TLSv1.3");
        assert_refused(read(&database, "require", Some(&other)), "it is self-signed");
        assert_refused(read(&database, "verify-full", None), "it is self-signed");
    }

    #[test]
    fn a_version_1_certificate_serves_where_nothing_is_verified() {
        let Some(database) = start() else { return };
        let ca = Identity::self_signed("ca", "basicConstraints=CA:TRUE");
        for (key, protocol, mode) in [
            (RSA, "TLSv1.3", "prefer"),
            (RSA, "TLSv1.2", "require"),
            (EC, "TLSv1.3", "require"),
            (EC, "TLSv1.2", "prefer"),
        ] {
            serve(&database, &Identity::new(key, "127.0.0.1", "", 2, Some(&ca)), protocol);
            assert_eq!(read(&database, mode, None), Ok(()), "{key} {protocol}");
        }
        assert_refused(read(&database, "verify-full", Some(&ca)), "issue it again with a subjectAltName");
    }

    #[test]
    fn a_version_1_client_certificate_logs_in_with_its_own_key() {
        let Some(database) = start() else { return };
        let ca = Identity::self_signed("ca", "basicConstraints=CA:TRUE");
        let (client, secret) = (Identity::new(RSA, "app", "", 2, Some(&ca)), database.secret());
        let root = secret.parent().unwrap();
        fs::write(root.join("clients.crt"), &ca.certificate).unwrap();
        fs::write(root.join("data/pg_hba.conf"), "local all all trust\nhostssl all all all cert\n").unwrap();
        output(database.psql("admin").args(["-c", "ALTER SYSTEM SET ssl_ca_file = '../clients.crt'"]));
        serve(&database, &Identity::self_signed("db", OWN_CA), "TLSv1.3");
        fs::write(secret.join("tls.crt"), &client.certificate).unwrap();
        fs::write(secret.join("tls.key"), &ca.key).unwrap();
        assert_refused(read(&database, "require", None), "tls.crt and tls.key cannot be used");
        fs::write(secret.join("tls.key"), &client.key).unwrap();
        assert_eq!(read(&database, "require", None), Ok(()));
    }
}
