//! Asks an OAuth server for a token, with the client credentials grant of RFC 6749.

use std::time::Duration;

use reqwest::{Client, header::CONTENT_TYPE, redirect::Policy};
use serde_json::Value;
use streamjob_api::Timestamp;
use url::form_urlencoded::{Serializer, byte_serialize};

use crate::{http::root_cause, secret::Credentials, token::Token};

const TIMEOUT: Duration = Duration::from_secs(10);
/// `expires_in` is optional.
const ASSUMED_SECONDS: u64 = 300;
const LONGEST_SECONDS: u64 = 24 * 3600;

pub struct Grant {
    pub url: String,
    pub scope: Option<String>,
    pub audience: Option<String>,
    /// Whether the client's id and secret go in the form, as Iceberg's clients send them, and not in a header.
    pub is_client_in_form: bool,
}

pub async fn request_token(spec: &Grant, credentials: &Credentials) -> Result<Token, String> {
    request(spec, credentials).await.map_err(|cause| format!("no token from {}: {cause}", spec.url))
}

async fn request(spec: &Grant, credentials: &Credentials) -> Result<Token, String> {
    let (id, secret) = (credentials.client_id.as_ref(), credentials.client_secret.as_ref());
    let (id, secret) = id.zip(secret).ok_or("the Secret must have clientId and clientSecret")?;
    let [in_form_id, in_form_secret] = [id, secret].map(|text| spec.is_client_in_form.then(|| text.clone()));
    let optional = [
        ("client_id", &in_form_id),
        ("client_secret", &in_form_secret),
        ("scope", &spec.scope),
        ("audience", &spec.audience),
    ];
    let form = Serializer::new(String::new())
        .append_pair("grant_type", "client_credentials")
        .extend_pairs(optional.into_iter().filter_map(|(name, value)| Some((name, value.as_ref()?))))
        .finish();

    let client = Client::builder().tls_backend_preconfigured(credentials.tls_beside_system_roots()?);
    let client = client.redirect(Policy::none()).timeout(TIMEOUT).build().map_err(|error| root_cause(&error))?;

    let issued = Timestamp::now();
    let [id, secret] = [id, secret].map(|text| byte_serialize(text.as_bytes()).collect::<String>());
    let request = client.post(&spec.url);
    let request = if spec.is_client_in_form { request } else { request.basic_auth(id, Some(secret)) };
    let request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form);
    let response = request.send().await.map_err(|error| root_cause(&error))?;
    let status = response.status();
    let answer: Value = response.json().await.unwrap_or_default();
    let Some(value) = answer["access_token"].as_str().filter(|_| status.is_success()) else {
        // Not `error_description`, in which some servers repeat the request.
        let code: String = answer["error"].as_str().unwrap_or("no access_token").chars().take(60).collect();
        return Err(format!("it answered {status}, {code}"));
    };
    // Some servers give the number as a string.
    let seconds = answer["expires_in"].as_u64().or_else(|| answer["expires_in"].as_str()?.parse().ok());
    let lifetime = Duration::from_secs(seconds.unwrap_or(ASSUMED_SECONDS).min(LONGEST_SECONDS));
    Ok(Token { value: value.into(), issued, lifetime })
}
