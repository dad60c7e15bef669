//! What the watches have seen. It wakes each job's task, and is never the ground of a decision.

use std::{
    collections::HashMap,
    fmt::Debug,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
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
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use streamjob_api::{Savepoint, Timestamp};
use tokio::{
    sync::Notify,
    task::JoinHandle,
    time::{Instant, sleep},
};

use super::{
    JOB_LABEL, Shared, job,
    kubelets::Kubelets,
    observe::Seen,
    resource::{self, Packed},
    savepoint,
};

/// How long a deleted pod's last state is kept as evidence.
const REMEMBER_PODS: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name {
    pub namespace: String,
    pub name: String,
}

impl Name {
    pub fn of(object: &impl Resource) -> Self {
        Self { namespace: object.namespace().unwrap_or_default(), name: object.name_any() }
    }
}

/// All that goes by one job's name.
#[derive(Default)]
pub struct Entry {
    pub stored: Option<Packed>,
    /// By UID.
    pub pods: HashMap<String, Seen>,
    pub wake: Arc<Notify>,
}

#[derive(Default)]
pub struct Cache {
    pub kubelets: Kubelets,
    entries: Mutex<HashMap<Name, Entry>>,
    /// The Savepoints that are not finished, by UID.
    savepoints: Mutex<HashMap<String, Name>>,
    /// A job or a Savepoint has come or gone.
    membership: Notify,
    watches: AtomicUsize,
    listed: AtomicUsize,
}

impl Cache {
    pub fn with<T>(&self, name: &Name, look: impl FnOnce(&mut Entry) -> T) -> T {
        look(self.entries.lock().entry(name.clone()).or_default())
    }

    /// Whether every watch has listed its objects.
    pub fn is_filled(&self) -> bool {
        let listed = self.listed.load(Ordering::SeqCst);
        listed > 0 && listed == self.watches.load(Ordering::SeqCst)
    }

    fn change(&self, name: &Name, change: impl FnOnce(&mut Entry)) {
        self.with(name, |entry| {
            let uid = |entry: &Entry| entry.stored.as_ref().map(|stored| stored.uid.clone());
            let before = uid(entry);
            change(entry);
            entry.wake.notify_one();
            if uid(entry) != before {
                self.membership.notify_one();
            }
        });
    }
}

/// Starts the watches that fill the cache.
pub(super) fn watch(shared: &Arc<Shared>) {
    let named = shared.config.watch_namespaces.iter().map(|namespace| Some(namespace.as_str()));
    for namespace in named.chain(shared.config.watch_namespaces.is_empty().then_some(None)) {
        follow(shared, resource::api(&shared.kube, namespace), "", Name::of, |cache, name, uid, object| {
            cache.change(name, |entry| match object {
                Some(object) => entry.stored = Packed::of(object),
                None => drop(entry.stored.take_if(|stored| stored.uid == uid)),
            });
        });
        let job_of =
            |pod: &Pod| Name { name: pod.labels().get(JOB_LABEL).cloned().unwrap_or_default(), ..Name::of(pod) };
        follow(shared, scoped(shared, namespace), JOB_LABEL, job_of, |cache, name, uid, pod| {
            cache.change(name, |entry| match pod {
                Some(pod) => {
                    let Some(seen) = Seen::of(pod) else { return };
                    if let Some(before) = entry.pods.get(uid) {
                        cache.kubelets.note(&before.worker, &seen.worker, Timestamp::now());
                    }
                    entry.pods.insert(uid.into(), seen);
                }
                None => entry.pods.get_mut(uid).into_iter().for_each(Seen::bury),
            });
        });
        follow(shared, scoped::<Savepoint>(shared, namespace), "", Name::of, |cache, name, uid, object| {
            match object.filter(|object| !savepoint::is_finished(object)) {
                Some(_) => cache.savepoints.lock().insert(uid.into(), name.clone()),
                None => cache.savepoints.lock().remove(uid),
            };
            cache.membership.notify_one();
        });
    }
    let cache = shared.cache.clone();
    tokio::spawn(async move {
        loop {
            sleep(REMEMBER_PODS / 4).await;
            cache.kubelets.forget_old(Timestamp::now());
            cache.entries.lock().retain(|_, entry| {
                entry.pods.retain(|_, seen| seen.gone_at.is_none_or(|time| Instant::now() < time + REMEMBER_PODS));
                entry.stored.is_some() || !entry.pods.is_empty() || Arc::strong_count(&entry.wake) > 1
            });
        }
    });
}

fn scoped<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(
    shared: &Shared,
    namespace: Option<&str>,
) -> Api<K> {
    namespace.map_or_else(|| Api::all(shared.kube.clone()), |namespace| Api::namespaced(shared.kube.clone(), namespace))
}

/// Calls `on` with each object's name, UID and state, and with no state once it is gone.
fn follow<K>(
    shared: &Shared,
    api: Api<K>,
    labels: &str,
    name_of: fn(&K) -> Name,
    on: fn(&Cache, &Name, &str, Option<&K>),
) where
    K: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let cache = shared.cache.clone();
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

struct Task(JoinHandle<()>);

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Keeps one task running for each job and each unfinished Savepoint, for as long as it is polled.
pub(super) async fn dispatch(shared: &Arc<Shared>) {
    let (cache, mut tasks) = (&shared.cache, HashMap::<String, Task>::new());
    loop {
        if cache.is_filled() {
            let uid_of = |(name, entry): (&Name, &Entry)| Some((entry.stored.as_ref()?.uid.clone(), name.clone()));
            let jobs: HashMap<_, _> = cache.entries.lock().iter().filter_map(uid_of).collect();
            let savepoints = cache.savepoints.lock().clone();
            // A task that panicked is started again.
            tasks.retain(|uid, task| (jobs.contains_key(uid) || savepoints.contains_key(uid)) && !task.0.is_finished());
            for (uid, name) in jobs {
                tasks.entry(uid.clone()).or_insert_with(|| Task(tokio::spawn(job::drive(shared.clone(), name, uid))));
            }
            for (uid, name) in savepoints {
                tasks.entry(uid).or_insert_with(|| Task(tokio::spawn(savepoint::drive(shared.clone(), name))));
            }
        }
        tokio::select! {
            () = cache.membership.notified() => {}
            () = sleep(Duration::from_secs(10)) => {}
        }
    }
}
