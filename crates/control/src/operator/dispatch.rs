//! Starts and stops the task of each job and Savepoint.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::{task::JoinHandle, time::sleep};

use super::{cache::Entry, context::Context, job, resource::Name, savepoint};

struct Task(JoinHandle<()>);

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Keeps one task running for each job and each unfinished Savepoint, for as long as it is polled.
pub async fn run(context: &Arc<Context>) {
    let (cache, mut tasks) = (&context.cache, HashMap::<String, Task>::new());
    loop {
        if cache.is_filled() {
            let uid_of = |(name, entry): (&Name, &Entry)| Some((entry.stored.as_ref()?.uid.clone(), name.clone()));
            let jobs: HashMap<_, _> = cache.entries.lock().iter().filter_map(uid_of).collect();
            let savepoints = cache.savepoints.lock().clone();
            // A task that panicked is started again.
            tasks.retain(|uid, task| (jobs.contains_key(uid) || savepoints.contains_key(uid)) && !task.0.is_finished());
            for (uid, name) in jobs {
                tasks.entry(uid.clone()).or_insert_with(|| Task(tokio::spawn(job::run(context.clone(), name, uid))));
            }
            for (uid, name) in savepoints {
                tasks.entry(uid).or_insert_with(|| Task(tokio::spawn(savepoint::run(context.clone(), name))));
            }
        }
        tokio::select! {
            () = cache.membership.notified() => {}
            () = sleep(Duration::from_secs(10)) => {}
        }
    }
}
