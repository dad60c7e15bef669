//! Leader election. It only saves work: every write is conditional, so two leaders are safe.

use std::time::Duration;

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{
    Api, Client,
    api::{ObjectMeta, PostParams},
};
use streamjob_api::Timestamp;
use tokio::time::{Instant, sleep, timeout};

use super::Config;

const LEASE_DURATION: Duration = Duration::from_secs(10);
const PERIOD: Duration = Duration::from_secs(1);
const REQUEST_WAIT: Duration = Duration::from_secs(4);

pub struct Election {
    api: Api<Lease>,
    name: String,
    identity: String,
}

impl Election {
    pub fn new(client: &Client, config: &Config) -> Self {
        let api = Api::namespaced(client.clone(), &config.namespace);
        Self { api, name: config.lease.clone(), identity: config.identity.clone() }
    }

    /// Returns once this replica holds the Lease.
    pub async fn acquire(&self) {
        // Expiry is measured on our own clock, from when we last saw the Lease change.
        let mut seen = (None, Instant::now());
        loop {
            let expired = |lease: &Lease| {
                if seen.0 != lease.metadata.resource_version {
                    seen = (lease.metadata.resource_version.clone(), Instant::now());
                }
                seen.1.elapsed() >= LEASE_DURATION
            };
            if self.take(expired).await == Some(true) {
                return;
            }
            sleep(PERIOD).await;
        }
    }

    /// Renews the Lease, and returns once it is another's or could not be renewed for its whole duration.
    pub async fn renew(&self) {
        let mut renewed = Instant::now();
        loop {
            sleep(2 * PERIOD).await;
            match self.take(|_| false).await {
                Some(true) => renewed = Instant::now(),
                None if renewed.elapsed() < LEASE_DURATION => {}
                _ => return,
            }
        }
    }

    /// Lets another replica lead at once. If this fails, it does so when the Lease expires.
    pub async fn release(&self) {
        let release = async {
            let mut lease = self.api.get(&self.name).await?;
            if lease.spec.as_mut().and_then(|spec| spec.holder_identity.take()).as_ref() == Some(&self.identity) {
                self.api.replace(&self.name, &PostParams::default(), &lease).await?;
            }
            Ok::<_, kube::Error>(())
        };
        if let Ok(Err(error)) = timeout(REQUEST_WAIT, release).await {
            tracing::warn!(%error, "cannot release the Lease");
        }
    }

    /// Takes or renews the Lease if it is free, ours or `expired`. `None` if the request fails.
    async fn take(&self, mut expired: impl FnMut(&Lease) -> bool) -> Option<bool> {
        let take = async {
            let found = self.api.get_opt(&self.name).await?;
            let old = found.as_ref().and_then(|lease| lease.spec.clone()).unwrap_or_default();
            let ours = old.holder_identity.as_ref() == Some(&self.identity);
            if !ours && old.holder_identity.is_some() && !found.as_ref().is_some_and(&mut expired) {
                return Ok(false);
            }
            let now = MicroTime(Timestamp::now());
            let spec = Some(LeaseSpec {
                holder_identity: Some(self.identity.clone()),
                lease_duration_seconds: Some(LEASE_DURATION.as_secs() as i32),
                acquire_time: if ours { old.acquire_time } else { Some(now.clone()) },
                renew_time: Some(now),
                ..LeaseSpec::default()
            });
            let params = PostParams::default();
            match found {
                Some(lease) => self.api.replace(&self.name, &params, &Lease { spec, ..lease }).await?,
                None => {
                    let metadata = ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() };
                    self.api.create(&params, &Lease { metadata, spec }).await?
                }
            };
            Ok::<_, kube::Error>(true)
        };
        timeout(REQUEST_WAIT, take)
            .await
            .ok()?
            .inspect_err(|error| tracing::warn!(%error, "cannot take the Lease"))
            .ok()
    }
}
