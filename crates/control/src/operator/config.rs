//! The operator's settings, which the chart passes as environment variables.

use std::net::SocketAddr;

use serde::de::DeserializeOwned;
use streamjob_api::{Duration, Invalid, RestartStrategy, Storage, parse, require};

use crate::recovery::Settings;

#[derive(Clone, Debug, clap::Args)]
pub struct Config {
    /// The image of worker pods
    #[arg(long, env = "STREAMJOB_WORKER_IMAGE")]
    pub worker_image: String,
    /// Its pull policy
    #[arg(long, env = "STREAMJOB_WORKER_PULL_POLICY", default_value = "IfNotPresent")]
    pub worker_pull_policy: String,
    /// Pull Secrets for worker pods, in each job's namespace
    #[arg(long, env = "STREAMJOB_WORKER_PULL_SECRETS", value_delimiter = ',')]
    pub worker_pull_secrets: Vec<String>,
    /// The restart strategy of jobs that have none, as JSON
    #[arg(long, env = "STREAMJOB_DEFAULT_RESTART_STRATEGY")]
    pub default_restart_strategy: Option<String>,
    /// The checkpoint storage of jobs that have none, as JSON
    #[arg(long, env = "STREAMJOB_DEFAULT_STORAGE")]
    pub default_storage: Option<String>,
    /// The namespaces to serve [default: all]
    #[arg(long, env = "STREAMJOB_WATCH_NAMESPACES", value_delimiter = ',')]
    pub watch_namespaces: Vec<String>,
    /// A worker that says nothing for this long is unresponsive
    #[arg(long, env = "STREAMJOB_SILENCE", default_value = "5s")]
    pub silence: Duration,
    /// The name of the Lease, and of the Secret that holds the key to workers' tokens
    #[arg(long, env = "STREAMJOB_LEASE", default_value = "streamjob")]
    pub lease: String,
    /// The namespace of that Lease and Secret
    #[arg(long, env = "POD_NAMESPACE")]
    pub namespace: String,
    /// This replica's name in the Lease
    #[arg(long, env = "POD_NAME")]
    pub identity: String,
    /// Where probes and metrics are served
    #[arg(long, env = "STREAMJOB_OPERATOR_LISTEN", default_value = "[::]:9090")]
    pub listen: SocketAddr,
}

impl Config {
    pub(super) fn settings(&self) -> Result<Settings, Invalid> {
        require(self.silence >= Duration::from_secs(1), "silence", "must be 1s or more")?;
        let strategy: Option<RestartStrategy> =
            json("defaults.restartStrategy", self.default_restart_strategy.as_deref())?;
        let default_strategy = strategy.map(|strategy| strategy.resolve()).transpose();
        let default_strategy = default_strategy
            .map_err(|invalid| Invalid::new(invalid.field.replace("spec.", "defaults."), invalid.problem))?;
        let default_storage: Option<Storage> = json("defaults.storage", self.default_storage.as_deref())?;
        default_storage.iter().try_for_each(|storage| storage.validate("defaults.storage"))?;
        Ok(Settings {
            default_strategy: default_strategy.flatten(),
            default_storage,
            image: self.worker_image.clone(),
            silence: self.silence,
            progress_interval: Duration::from_secs(10),
        })
    }
}

fn json<T: DeserializeOwned>(field: &str, text: Option<&str>) -> Result<Option<T>, Invalid> {
    let read =
        |text| parse(field, &serde_json::from_str(text).map_err(|error| Invalid::new(field, error.to_string()))?);
    text.map(read).transpose()
}
