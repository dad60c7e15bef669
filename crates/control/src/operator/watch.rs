//! The watches on jobs, pods and Savepoints that fill the cache.

use std::{
    collections::HashMap,
    fmt::Debug,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use futures::StreamExt;
use k8s_openapi::{NamespaceResourceScope, api::core::v1::Pod};
use kube::{
    Api, Resource, ResourceExt,
    runtime::{
        WatchStreamExt,
        watcher::{self, Event, watcher},
    },
};
use serde::de::DeserializeOwned;
use streamjob_api::{Savepoint, Timestamp};
use tokio::time::{Instant, sleep};

use super::{
    JOB_LABEL,
    cache::Cache,
    context::Context,
    observe::ObservedPod,
    resource::{self, CachedJob, Name},
    savepoint,
};

/// How long a deleted pod's last state is kept, since it may explain a failure.
const REMEMBER_PODS: Duration = Duration::from_secs(120);

/// Starts the watches that fill the cache.
pub fn start(context: &Arc<Context>) {
    let named = context.config.watch_namespaces.iter().map(|namespace| Some(namespace.as_str()));
    for namespace in named.chain(context.config.watch_namespaces.is_empty().then_some(None)) {
        follow(context, resource::api(&context.kube, namespace), "", Name::of, |cache, name, uid, object| {
            cache.change(name, |entry| match object {
                Some(object) => entry.stored = CachedJob::of(object),
                None => drop(entry.stored.take_if(|stored| stored.uid == uid)),
            });
        });
        let job_of =
            |pod: &Pod| Name { name: pod.labels().get(JOB_LABEL).cloned().unwrap_or_default(), ..Name::of(pod) };
        follow(context, scoped(context, namespace), JOB_LABEL, job_of, |cache, name, uid, pod| {
            cache.change(name, |entry| match pod {
                Some(pod) => {
                    let Some(observed) = ObservedPod::of(pod) else { return };
                    if let Some(before) = entry.pods.get(uid) {
                        cache.kubelets.record(&before.worker, &observed.worker, Timestamp::now());
                    }
                    entry.pods.insert(uid.into(), observed);
                }
                None => entry.pods.get_mut(uid).into_iter().for_each(ObservedPod::mark_gone),
            });
        });
        follow(context, scoped::<Savepoint>(context, namespace), "", Name::of, |cache, name, uid, object| {
            match object.filter(|object| !savepoint::is_finished(object)) {
                Some(_) => cache.savepoints.lock().insert(uid.into(), name.clone()),
                None => cache.savepoints.lock().remove(uid),
            };
            cache.membership.notify_one();
        });
    }
    let cache = context.cache.clone();
    tokio::spawn(async move {
        loop {
            sleep(REMEMBER_PODS / 4).await;
            cache.kubelets.forget_old(Timestamp::now());
            cache.entries.lock().retain(|_, entry| {
                entry
                    .pods
                    .retain(|_, observed| observed.gone_at.is_none_or(|time| Instant::now() < time + REMEMBER_PODS));
                entry.stored.is_some() || !entry.pods.is_empty() || Arc::strong_count(&entry.wake) > 1
            });
        }
    });
}

fn scoped<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(
    context: &Context,
    namespace: Option<&str>,
) -> Api<K> {
    namespace
        .map_or_else(|| Api::all(context.kube.clone()), |namespace| Api::namespaced(context.kube.clone(), namespace))
}

/// Calls `on` with each object's name, UID and state, and with no state once it is gone.
fn follow<K>(
    context: &Context,
    api: Api<K>,
    labels: &str,
    name_of: fn(&K) -> Name,
    on: fn(&Cache, &Name, &str, Option<&K>),
) where
    K: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let cache = context.cache.clone();
    cache.watches.fetch_add(1, Ordering::SeqCst);
    let mut events = watcher(api, watcher::Config::default().labels(labels).page_size(100)).default_backoff().boxed();
    tokio::spawn(async move {
        // Objects may vanish while a watch is broken, which only the next listing shows.
        let (mut known, mut unconfirmed) = (HashMap::new(), HashMap::<String, Name>::new());
        let mut first_listing = true;
        while let Some(event) = events.next().await {
            let deleted = matches!(event, Ok(Event::Delete(_)));
            match event {
                Ok(Event::Init) => unconfirmed.extend(known.drain()),
                Ok(Event::InitApply(object) | Event::Apply(object) | Event::Delete(object)) => {
                    let (name, uid) = (name_of(&object), object.uid().unwrap_or_default());
                    on(&cache, &name, &uid, Some(&object));
                    unconfirmed.remove(&uid);
                    if deleted {
                        on(&cache, &name, &uid, None);
                        known.remove(&uid);
                    } else {
                        known.insert(uid, name);
                    }
                }
                Ok(Event::InitDone) => {
                    unconfirmed.drain().for_each(|(uid, name)| on(&cache, &name, &uid, None));
                    cache.listed.fetch_add(usize::from(std::mem::take(&mut first_listing)), Ordering::SeqCst);
                    cache.membership.notify_one();
                }
                Err(error) => tracing::warn!(%error, "a watch failed, and will be tried again"),
            }
        }
    });
}
