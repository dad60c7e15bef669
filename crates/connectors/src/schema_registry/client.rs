//! Requests to a registry. An error of any of them is an outage.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use reqwest::{RequestBuilder, StatusCode, header, redirect::Policy};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use streamjob_api::SchemaRegistry;
use streamjob_worker::workload::Context;
use url::Url;

use crate::{
    http::{receive, root_cause},
    secret::Credentials,
};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 16 << 20;
const MAX_MESSAGE_CHARS: usize = 1000;
const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
/// The registry's codes for a subject, a version and a schema that it does not have.
const NOT_FOUND: [u32; 3] = [40401, 40402, 40403];

/// The registry's own "no", which asking again would not change.
#[derive(Debug, Default, Deserialize)]
pub struct Refusal {
    error_code: u32,
    #[serde(default)]
    pub message: String,
}

impl Refusal {
    pub fn is_not_found(&self) -> bool {
        NOT_FOUND.contains(&self.error_code)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the schema registry at {url}: {cause}")]
pub struct Unavailable {
    url: String,
    cause: String,
}

pub type Answer<T> = Result<Result<T, Refusal>, Unavailable>;

#[derive(Clone)]
pub struct Client {
    spec: SchemaRegistry,
    context: Context,
    /// It is made anew when the Secret has changed.
    http: Arc<Mutex<Option<(Credentials, reqwest::Client)>>>,
}

impl Client {
    pub fn new(spec: &SchemaRegistry, context: &Context) -> Self {
        Self { spec: spec.clone(), context: context.clone(), http: Arc::default() }
    }

    pub(super) fn unavailable(&self, cause: String) -> Unavailable {
        Unavailable { url: self.spec.url.clone(), cause }
    }

    /// A POST if there is a `body`, and otherwise a GET.
    pub(super) async fn ask<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: Option<&str>,
        body: Option<&Value>,
    ) -> Answer<T> {
        let answer = async {
            let (status, bytes) = receive(self.request(path, query, body)?.send(), MAX_ANSWER_BYTES).await?;
            interpret(status, &bytes, body.is_some())
        };
        answer.await.map_err(|cause| self.unavailable(cause))
    }

    fn request(&self, path: &[&str], query: Option<&str>, body: Option<&Value>) -> Result<RequestBuilder, String> {
        let mut url = Url::parse(&self.spec.url).map_err(|error| error.to_string())?;
        url.path_segments_mut().map_err(|()| "that is no HTTP address")?.pop_if_empty().extend(path);
        url.set_query(query);
        let credentials = Credentials::read_for_registry(self.spec.secret_name.as_deref(), &self.context.order.site)?;
        let http = self.http(&credentials)?;
        let request = match body {
            Some(body) => http.post(url).header(header::CONTENT_TYPE, MEDIA_TYPE).body(body.to_string()),
            None => http.get(url),
        };
        let request = request.header(header::ACCEPT, format!("{MEDIA_TYPE}, application/json"));
        match (credentials.token, credentials.username, credentials.password) {
            (None, None, None) => Ok(request),
            (Some(token), None, None) => Ok(request.bearer_auth(token)),
            (None, Some(username), password) => Ok(request.basic_auth(username, password)),
            _ => Err("its Secret must have either username and password, or token".into()),
        }
    }

    fn http(&self, credentials: &Credentials) -> Result<reqwest::Client, String> {
        let mut cached = self.http.lock();
        if let Some((_, http)) = cached.as_ref().filter(|(old, _)| old == credentials) {
            return Ok(http.clone());
        }
        let http = reqwest::Client::builder().tls_backend_preconfigured(credentials.tls(true)?);
        let http = http.redirect(Policy::none()).timeout(TIMEOUT).build().map_err(|error| root_cause(&error))?;
        *cached = Some((credentials.clone(), http.clone()));
        Ok(http)
    }
}

fn interpret<T: DeserializeOwned>(
    status: StatusCode,
    bytes: &[u8],
    is_post: bool,
) -> Result<Result<T, Refusal>, String> {
    if status.is_success() {
        return serde_json::from_slice(bytes)
            .map(Ok)
            .map_err(|_| "its answer is not a registry's. Check the url".into());
    }
    let mut refusal: Refusal = serde_json::from_slice(bytes).unwrap_or_default();
    refusal.message = refusal.message.chars().take(MAX_MESSAGE_CHARS).collect();
    match status.as_u16() {
        // A proxy or a wrong path gives 404 too, which must not make bad records of good ones.
        404 if refusal.is_not_found() => Ok(Err(refusal)),
        409 | 422 if is_post && refusal.error_code != 0 => Ok(Err(refusal)),
        // Not its words, in which some servers repeat the credentials.
        401 | 403 => Err(format!("it answers {status}. Check registry.secretName, and what that login may do")),
        300..500 if refusal.message.is_empty() => Err(format!("it answers {status}. Check the url")),
        _ => Err(format!("it answers {status}. {}", refusal.message).trim_end_matches(['.', ' ']).into()),
    }
}
