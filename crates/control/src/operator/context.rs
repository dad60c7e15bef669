//! What every task of the operator shares.

use std::sync::Arc;

use kube::Client;

use super::{Config, cache::Cache, metrics::Metrics, rate_limiter::RateLimiter, token::Key};
use crate::recovery::Settings;

pub struct Context {
    pub config: Config,
    pub settings: Settings,
    pub kube: Client,
    pub http: reqwest::Client,
    pub key: Key,
    pub cache: Arc<Cache>,
    pub metrics: Arc<Metrics>,
    pub rate_limiter: RateLimiter,
}
