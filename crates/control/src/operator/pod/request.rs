//! Asking the API server for a pod.

use k8s_openapi::api::core::v1::Pod;
use kube::{Client, Resource, api::PostParams, core::Request};
use serde_json::Value;
use streamjob_api::Hold;

use crate::operator::error::tolerate;

/// Creates the pod unless it exists. A field that the API server does not know is refused, so that a typo in
/// `podTemplate` is not ignored.
pub async fn create(client: &Client, namespace: &str, manifest: &Value) -> kube::Result<()> {
    let request =
        Request::new(Pod::url_path(&(), Some(namespace))).create(&PostParams::default(), manifest.to_string().into());
    let mut request = request.map_err(kube::Error::BuildRequest)?;
    let strict = format!("{}?fieldValidation=Strict", request.uri().path()).parse();
    *request.uri_mut() = strict.map_err(|error: axum::http::uri::InvalidUri| kube::Error::HttpError(error.into()))?;
    tolerate(client.request_text(request).await, &[409])
}

/// Why the API server will not have a pod, if that is what `error` says.
pub fn refusal(error: &kube::Error) -> Option<Hold> {
    let kube::Error::Api(status) = error else { return None };
    let reason = match status.code {
        403 if status.message.contains("quota") => "QuotaExceeded",
        400 | 422 => "InvalidPod",
        403 | 500 => "FailedCreate",
        _ => return None,
    };
    let message = &status.message[..status.message.floor_char_boundary(1500)];
    Some(Hold::new(reason, format!("cannot create a pod: {message}")))
}
