//! What the watches have seen. It wakes each job's task, which reads the API server again before it decides
//! anything.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{
    kubelets::Kubelets,
    observe::ObservedPod,
    resource::{CachedJob, Name},
};

/// A job, and the pods that are labelled with its name.
#[derive(Default)]
pub struct Entry {
    pub stored: Option<CachedJob>,
    /// By UID.
    pub pods: HashMap<String, ObservedPod>,
    pub wake: Arc<Notify>,
}

#[derive(Default)]
pub struct Cache {
    pub kubelets: Kubelets,
    pub entries: Mutex<HashMap<Name, Entry>>,
    /// The Savepoints that are not finished, by UID.
    pub savepoints: Mutex<HashMap<String, Name>>,
    /// Notified when a job or a Savepoint is added or removed.
    pub membership: Notify,
    /// How many watches there are, and how many of them have finished their first listing.
    pub watches: AtomicUsize,
    pub listed: AtomicUsize,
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

    /// Changes an entry, and wakes the tasks that depend on it.
    pub fn change(&self, name: &Name, change: impl FnOnce(&mut Entry)) {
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
