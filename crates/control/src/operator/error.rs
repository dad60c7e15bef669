//! The operator's errors, and the answers of the API server that count as success.

use streamjob_api::Invalid;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Config(#[from] Invalid),
    #[error("the Kubernetes API: {0}")]
    Kube(#[from] kube::Error),
    #[error("a worker: {0}")]
    Worker(#[from] reqwest::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("the Secret {0} holds no key; delete it, and the operator makes a new one")]
    NoKey(String),
    #[error("lost the Lease {0}")]
    LeaseLost(String),
}

/// Whether the API server answered with one of these HTTP codes.
pub fn has_code(error: &kube::Error, codes: &[u16]) -> bool {
    matches!(error, kube::Error::Api(status) if codes.contains(&status.code))
}

/// Success, also if the API server answered with one of these codes.
pub fn tolerate<T>(result: kube::Result<T>, codes: &[u16]) -> kube::Result<()> {
    result.map(drop).or_else(|error| if has_code(&error, codes) { Ok(()) } else { Err(error) })
}
