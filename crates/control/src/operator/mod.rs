//! Carries out plans with pods.

mod admin;
mod cache;
mod config;
mod context;
mod dispatch;
mod error;
mod job;
mod kubelets;
mod lease;
mod metrics;
mod observe;
mod pod;
mod rate_limiter;
mod resource;
mod savepoint;
mod token;
mod watch;

use std::sync::Arc;

pub use config::Config;
pub use error::Error;
use kube::Client;
pub use pod::{ATTEMPT_LABEL, JOB_LABEL, MAIN, ROLE_LABEL, WORKER_LABEL, check_for_cluster};
use tokio::signal::unix::{SignalKind, signal};

use self::{context::Context, rate_limiter::RateLimiter};

/// Runs until SIGTERM, or until another replica has taken the Lease.
pub async fn run(config: Config) -> Result<(), Error> {
    let settings = config.settings()?;
    let mut terminate = signal(SignalKind::terminate())?;
    let kube = Client::try_default().await?;
    let (cache, metrics) = (Arc::new(cache::Cache::default()), Arc::new(metrics::Metrics::default()));
    admin::serve(config.listen, cache.clone(), metrics.clone()).await?;
    let key = token::Key::load(&kube, &config).await?;
    let context = Arc::new(Context {
        config,
        settings,
        kube,
        http: crate::worker_client::http_client()?,
        key,
        cache,
        metrics,
        rate_limiter: RateLimiter::default(),
    });
    // A replica watches before it leads. Only a pod's last state shows that it was evicted, and the pod may be gone
    // by the time this replica takes over.
    watch::start(&context);
    let lease = lease::Election::new(&context.kube, &context.config);
    let lead = async {
        lease.acquire().await;
        tracing::info!("leading");
        context.metrics.lead();
        tokio::select! {
            () = lease.renew() => {}
            () = dispatch::run(&context) => {}
        }
    };
    tokio::select! {
        () = lead => Err(Error::LeaseLost(context.config.lease.clone())),
        _ = terminate.recv() => {
            lease.release().await;
            Ok(())
        }
    }
}
