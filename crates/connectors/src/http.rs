//! What the clients of registries, catalogs and token servers have in common.

use reqwest::{Response, StatusCode};

/// Reads an answer of at most `max_bytes`.
pub async fn receive(
    sent: impl Future<Output = reqwest::Result<Response>>,
    max_bytes: usize,
) -> Result<(StatusCode, Vec<u8>), String> {
    let (mut response, mut bytes) = (sent.await.map_err(|error| root_cause(&error))?, Vec::new());
    while let Some(chunk) = response.chunk().await.map_err(|error| root_cause(&error))? {
        bytes.extend(chunk);
        if bytes.len() > max_bytes {
            return Err(format!("its answer is longer than the limit of {} MiB", max_bytes >> 20));
        }
    }
    Ok((response.status(), bytes))
}

/// The innermost cause of an HTTP error. The outer ones hold timings, and may hold parts of the request.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default().chars().take(300).collect()
}
