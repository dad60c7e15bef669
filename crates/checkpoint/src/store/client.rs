//! What the clients of all services have in common.

use std::time::Duration;

use object_store::{ClientConfigKey, ObjectStore, RetryConfig, multipart::MultipartStore};
use streamjob_api::Storage;

use super::{connector::Connector, keys::EscapeKeys, resend::Resend, secret::Secret};

pub(super) trait Client: ObjectStore + MultipartStore {}

impl<T: ObjectStore + MultipartStore> Client for T {}

/// What a client is built from.
pub(super) struct Settings<'a> {
    pub bucket: &'a str,
    pub storage: &'a Storage,
    pub secret: Option<&'a Secret>,
    pub timeouts: &'a [(ClientConfigKey, &'a str)],
}

impl Settings<'_> {
    pub fn connector(&self) -> EscapeKeys<Resend<Connector>> {
        EscapeKeys(Resend(Connector(self.secret.map(|secret| secret.certificates.clone()).unwrap_or_default())))
    }

    /// The HTTP client's options. `asks_for_token` says that credentials come from a second server.
    pub fn options(&self, asks_for_token: bool) -> Vec<(ClientConfigKey, &str)> {
        let mut options = self.timeouts.to_vec();
        if let Some(endpoint) = &self.storage.endpoint {
            let plain = endpoint.starts_with("http://");
            if plain {
                options.push((ClientConfigKey::AllowHttp, "true"));
            }
            // Loading the system's roots is slow, and fails in an image that has none.
            if plain && !asks_for_token {
                options.push((ClientConfigKey::NoSystemCertificates, "true"));
            }
        }
        options
    }
}

/// One retry hides a single error of the server. Callers wait out the rest.
pub(super) fn retry() -> RetryConfig {
    RetryConfig { max_retries: 1, retry_timeout: Duration::from_secs(1), ..RetryConfig::default() }
}

pub(super) fn environment() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
}
