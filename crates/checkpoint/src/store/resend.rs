//! Sends a request a second time, at once, if the server ended its connection in place of an answer.
//!
//! A pooled connection can be closed just as a request goes out on it. MinIO makes that likely: it closes one without
//! notice after each create that it refuses, and every claim provokes such a refusal. After a reset, `object_store`
//! repeats neither a create nor a bulk delete, and it waits before it repeats anything else.
//!
//! The first request may have taken effect, so a create can be refused because of itself. The log allows for that.
//! Any other write puts the same bytes in the same place, though the bucket may then notify its consumers twice.

use async_trait::async_trait;
use object_store::{
    ClientOptions,
    client::{HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService},
};

/// Wraps a connector, and then each of its clients.
#[derive(Debug)]
pub(super) struct Resend<T>(pub T);

impl<T: HttpConnector> HttpConnector for Resend<T> {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Resend(self.0.connect(options)?)))
    }
}

#[async_trait]
impl HttpService for Resend<HttpClient> {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        match self.0.execute(request.clone()).await {
            Err(error) if matches!(error.kind(), HttpErrorKind::Request | HttpErrorKind::Interrupted) => {
                self.0.execute(request).await
            }
            outcome => outcome,
        }
    }
}
