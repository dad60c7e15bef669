//! The list of jobs. A watch keeps it, but a watch goes on after a permission is taken away, and is silent when the
//! network is. So each read first asks the API server for one job's metadata.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use kube::{
    Api,
    api::{DynamicObject, ListParams},
};
use parking_lot::Mutex;

use super::watch::Watch;
use crate::cli::{
    error::Error,
    kubectl::Cluster,
    ui::{backend::Listing, error::ApiError},
};

const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
/// Each refusal is a line in the cluster's audit log, so it is not asked for at each poll.
const RETRY_ALL_NAMESPACES: Duration = Duration::from_secs(60);

pub struct JobList {
    cluster: Cluster,
    one_namespace: bool,
    /// When the caller was last refused the other namespaces, and allowed this one.
    narrowed_at: Mutex<Option<Instant>>,
    /// With whether it covers all namespaces.
    watch: Mutex<Option<(bool, Arc<Watch>)>>,
}

impl JobList {
    pub fn new(cluster: Cluster, one_namespace: bool) -> Self {
        Self { cluster, one_namespace, narrowed_at: Mutex::default(), watch: Mutex::default() }
    }

    pub async fn read(&self) -> Result<Listing, ApiError> {
        let everywhere = self.may_list_everywhere().await.inspect_err(|_| {
            // The watch may have missed changes meanwhile.
            *self.watch.lock() = None;
            *self.narrowed_at.lock() = None;
        })?;
        let is_watched = self.watch.lock().as_ref().is_none_or(|(_, watch)| !watch.has_ended());
        let jobs = self.watch(everywhere).jobs().await?;
        Ok(Listing { jobs, only_namespace: (!everywhere).then(|| self.cluster.namespace.clone()), is_watched })
    }

    /// `false` if the caller may list its own namespace alone, or has asked for no more.
    async fn may_list_everywhere(&self) -> Result<bool, Error> {
        let is_narrowed = self.narrowed_at.lock().is_some_and(|time| time.elapsed() < RETRY_ALL_NAMESPACES);
        if self.one_namespace || is_narrowed {
            return self.probe(false).await.map(|()| false);
        }
        match self.probe(true).await {
            Err(Error::Forbidden(_)) => self.probe(false).await?,
            result => return result.map(|()| true),
        }
        *self.narrowed_at.lock() = Some(Instant::now());
        Ok(false)
    }

    async fn probe(&self, everywhere: bool) -> Result<(), Error> {
        let (jobs, one) = (self.api(everywhere), ListParams::default().limit(1));
        match tokio::time::timeout(PROBE_TIMEOUT, jobs.list_metadata(&one)).await {
            Ok(answer) => answer.map(drop).map_err(|error| self.cluster.explain("list StreamJobs", &error)),
            Err(_) => Err(self.cluster.no_answer("list StreamJobs", &format!("waited for {PROBE_TIMEOUT:?}"))),
        }
    }

    fn watch(&self, everywhere: bool) -> Arc<Watch> {
        let mut watch = self.watch.lock();
        watch.take_if(|(covers_all, watch)| *covers_all != everywhere || watch.has_ended());
        let start = || (everywhere, Arc::new(Watch::start(self.cluster.clone(), self.api(everywhere))));
        watch.get_or_insert_with(start).1.clone()
    }

    fn api(&self, everywhere: bool) -> Api<DynamicObject> {
        if everywhere { self.cluster.all_jobs() } else { self.cluster.jobs() }
    }
}
