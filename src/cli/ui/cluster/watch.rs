//! One listing of the jobs and the changes since. It ends at its first error, and the next read starts another. So a
//! caller who may list but not watch gets a new listing each time.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::StreamExt;
use kube::{
    Api, ResourceExt,
    api::DynamicObject,
    runtime::watcher::{self, Event, watcher},
};
use tokio::{sync::watch, task::JoinHandle, time::timeout};

use crate::cli::{
    kubectl::{Cluster, Job},
    ui::{error::ApiError, summary::Summary},
};

/// The watch is renewed this often, which bounds how long a connection can be dead unnoticed.
const RENEW_SECONDS: u32 = 20;
/// For each page of the listing.
const PAGE_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Default)]
struct State {
    /// By UID.
    jobs: HashMap<String, Arc<Summary>>,
    /// Absent until the listing has ended.
    listed: Option<Result<(), ApiError>>,
}

pub struct Watch {
    state: watch::Receiver<State>,
    task: JoinHandle<()>,
}

impl Watch {
    pub fn start(cluster: Cluster, jobs: Api<DynamicObject>) -> Self {
        let (sender, state) = watch::channel(State::default());
        let task = tokio::spawn(async move {
            let error = follow(&cluster, jobs, &sender).await;
            sender.send_modify(|state| _ = state.listed.get_or_insert(Err(error)));
        });
        Self { state, task }
    }

    pub fn has_ended(&self) -> bool {
        self.task.is_finished()
    }

    pub async fn jobs(&self) -> Result<Vec<Arc<Summary>>, ApiError> {
        let mut state = self.state.clone();
        let state = state.wait_for(|state| state.listed.is_some()).await.map_err(ApiError::other)?;
        state.listed.clone().transpose()?;
        Ok(state.jobs.values().cloned().collect())
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn follow(cluster: &Cluster, jobs: Api<DynamicObject>, state: &watch::Sender<State>) -> ApiError {
    const WHAT: &str = "list StreamJobs";
    let mut events = watcher(jobs, watcher::Config::default().timeout(RENEW_SECONDS).page_size(200)).boxed();
    loop {
        let is_listed = state.borrow().listed.is_some();
        let event = match timeout(if is_listed { Duration::MAX } else { PAGE_TIMEOUT }, events.next()).await {
            Ok(Some(Ok(event))) => event,
            Ok(Some(Err(watcher::Error::InitialListFailed(error)))) => return cluster.explain(WHAT, &error).into(),
            Ok(Some(Err(error))) => return ApiError::other(format!("cannot {WHAT}: {error}")),
            Ok(None) | Err(_) => return cluster.no_answer(WHAT, "the listing broke off").into(),
        };
        match event {
            Event::Init => {}
            Event::InitDone => state.send_modify(|state| state.listed = Some(Ok(()))),
            Event::InitApply(object) | Event::Apply(object) => {
                let (uid, summary) = (object.uid().unwrap_or_default(), Arc::new(summarize(object)));
                state.send_modify(|state| drop(state.jobs.insert(uid, summary)));
            }
            Event::Delete(object) => {
                state.send_modify(|state| drop(state.jobs.remove(&object.uid().unwrap_or_default())))
            }
        }
    }
}

fn summarize(object: DynamicObject) -> Summary {
    let (namespace, name) = (object.namespace().unwrap_or_default(), object.name_any());
    Job::read(object)
        .map_or_else(|error| Summary::unreadable(namespace, name, error.to_string()), |job| Summary::of(&job))
}
