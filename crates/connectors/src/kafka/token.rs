//! A token for SASL OAUTHBEARER, whoever issued it.

use std::time::Duration;

use streamjob_api::Timestamp;

#[derive(Clone)]
pub struct Token {
    pub value: String,
    pub issued: Timestamp,
    pub lifetime: Duration,
}

impl Token {
    pub fn age(&self) -> Duration {
        Timestamp::now().duration_since(self.issued).unsigned_abs()
    }
}

/// The innermost cause of an HTTP error. The outer ones hold timings, and may hold parts of the request.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default().chars().take(300).collect()
}
