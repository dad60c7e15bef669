//! Carries out plans with pods.

mod admin;
mod cache;
mod config;
mod job;
mod kubelets;
mod lease;
mod metrics;
mod observe;
mod pod;
mod resource;
mod savepoint;
mod token;

use std::sync::Arc;

pub use config::Config;
use kube::Client;
pub use pod::{ATTEMPT_LABEL, JOB_LABEL, MAIN, ROLE_LABEL, WORKER_LABEL, check_for_cluster};
use streamjob_api::Invalid;
use tokio::signal::unix::{SignalKind, signal};

use crate::recovery::Settings;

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

/// What every task of the operator shares.
struct Shared {
    config: Config,
    settings: Settings,
    kube: Client,
    http: reqwest::Client,
    key: token::Key,
    cache: Arc<cache::Cache>,
    metrics: Arc<metrics::Metrics>,
    turns: job::Turns,
}

/// Runs until SIGTERM, or until another replica has taken the Lease.
pub async fn run(config: Config) -> Result<(), Error> {
    let settings = config.settings()?;
    let mut terminate = signal(SignalKind::terminate())?;
    let kube = Client::try_default().await?;
    let (cache, metrics) = (Arc::new(cache::Cache::default()), Arc::new(metrics::Metrics::default()));
    admin::serve(config.listen, cache.clone(), metrics.clone()).await?;
    let key = token::Key::load(&kube, &config).await?;
    let shared = Arc::new(Shared {
        config,
        settings,
        kube,
        http: crate::contact::client()?,
        key,
        cache,
        metrics,
        turns: job::Turns::default(),
    });
    // A replica watches before it leads: only a pod's last state tells that it was evicted.
    cache::watch(&shared);
    let lease = lease::Election::new(&shared.kube, &shared.config);
    let lead = async {
        lease.win().await;
        tracing::info!("leading");
        shared.metrics.lead();
        tokio::select! {
            () = lease.keep() => {}
            () = cache::dispatch(&shared) => {}
        }
    };
    tokio::select! {
        () = lead => Err(Error::LeaseLost(shared.config.lease.clone())),
        _ = terminate.recv() => {
            lease.release().await;
            Ok(())
        }
    }
}

/// Whether the API server answered with one of these HTTP codes.
fn has_code(error: &kube::Error, codes: &[u16]) -> bool {
    matches!(error, kube::Error::Api(status) if codes.contains(&status.code))
}

/// Success, also if the API server answered with one of these codes.
fn tolerate<T>(result: kube::Result<T>, codes: &[u16]) -> kube::Result<()> {
    result.map(drop).or_else(|error| if has_code(&error, codes) { Ok(()) } else { Err(error) })
}
