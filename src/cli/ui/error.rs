//! The body of every answer that is not a success.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde::Serialize;

use crate::cli::error::Error;

#[derive(Clone, Debug, Serialize)]
pub struct ApiError {
    #[serde(skip)]
    status: StatusCode,
    kind: &'static str,
    pub message: String,
}

impl ApiError {
    fn new(status: StatusCode, kind: &'static str, message: impl ToString) -> Self {
        Self { status, kind, message: message.to_string() }
    }

    pub fn forbidden(message: impl ToString) -> Self {
        Self::new(StatusCode::FORBIDDEN, "forbidden", message)
    }

    pub fn not_found(message: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, "notFound", message)
    }

    pub fn unreachable(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_GATEWAY, "unreachable", message)
    }

    /// The action does not apply to the job as it is.
    pub fn refused(message: impl ToString) -> Self {
        Self::new(StatusCode::CONFLICT, "refused", message)
    }

    /// The request itself is at fault.
    pub fn malformed(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "other", message)
    }

    pub fn other(message: impl ToString) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "other", message)
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        match error {
            Error::Forbidden(_) => Self::forbidden(error),
            Error::NotFound(_) => Self::not_found(error),
            Error::Outage(_) => Self::unreachable(error),
            Error::Refused(_) => Self::refused(error),
            Error::Input(_) => Self::malformed(error),
            _ => Self::other(error),
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}
