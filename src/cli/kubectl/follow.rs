//! `logs --follow`: through restarts and broken connections, with no line printed twice.

use std::{cell::RefCell, collections::HashMap, iter::repeat};

use futures::{FutureExt, StreamExt, TryStreamExt, stream::FuturesUnordered};
use kube::api::LogParams;
use streamjob_api::Phase;

use super::{
    cluster::Cluster,
    job::Job,
    log::{Cursor, Log},
    logs::Arguments,
    wait::{PERIOD, retry_outages},
    worker::Worker,
};
use crate::cli::{error::Error, output::print_stderr};

impl Arguments {
    /// Opens each container's log as it starts, and again from where its connection broke.
    pub async fn follow(&self, cluster: &Cluster, mut job: Job, mut workers: Vec<Worker>) -> Result<(), Error> {
        let all_progress = RefCell::new(HashMap::<Log, Progress>::new());
        let mut readers = FuturesUnordered::new();
        let mut tail = self.tail;
        loop {
            let wanted = workers.iter().filter(|worker| self.wants(worker));
            for ((log, ended), attempt) in wanted.flat_map(|worker| Log::all_of(worker).zip(repeat(worker.attempt))) {
                let mut all = all_progress.borrow_mut();
                let progress = all.entry(log.clone()).or_insert(Progress { tail, ..Progress::default() });
                if !progress.taken {
                    progress.taken = true;
                    readers.push(self.relay(cluster, log, attempt, ended, &all_progress));
                }
            }
            tail = None;
            let stopped = matches!(job.status.phase, Phase::Completed | Phase::Failed | Phase::Suspended);
            let is_last_poll = stopped && job.is_observed();
            let next_poll = async {
                tokio::time::sleep(PERIOD / 2).await;
                let poll = async || {
                    let job = Job::get(cluster, &self.target.job).await?;
                    Ok((Worker::list(cluster, &job).await?, job))
                };
                retry_outages(poll).await
            };
            let mut next_poll = next_poll.boxed_local();
            (workers, job) = loop {
                tokio::select! {
                    Some(result) = readers.next() => result?,
                    seen = &mut next_poll => break seen?,
                }
            };
            if is_last_poll && readers.is_empty() {
                print_stderr(&format!("{}: {}", job.name, job.message()));
                return Ok(());
            }
        }
    }

    /// Prints what is new in `log`, for as long as one connection lasts.
    async fn relay(
        &self,
        cluster: &Cluster,
        log: Log,
        attempt: u32,
        ended: bool,
        all_progress: &AllProgress,
    ) -> Result<(), Error> {
        let mut progress = all_progress.borrow().get(&log).cloned().unwrap_or_default();
        let read = async {
            let since_time = progress.cursor.rewind();
            let tail_lines = progress.tail.filter(|_| since_time.is_none()).map(i64::from);
            let mut lines = log
                .open(cluster, attempt, LogParams { follow: true, since_time, tail_lines, ..LogParams::default() })
                .await?;
            while let Some(line) = lines.try_next().await? {
                if progress.cursor.advance(line.time) {
                    self.print(&line)?;
                }
            }
            Ok(())
        };
        match read.await {
            Ok(()) => progress.taken = ended,
            Err(Error::Outage(cause)) => {
                if !std::mem::replace(&mut progress.has_warned, true) {
                    print_stderr(&cause);
                }
                progress.taken = false;
            }
            Err(error) => return Err(error),
        }
        all_progress.borrow_mut().insert(log, progress);
        Ok(())
    }
}

type AllProgress = RefCell<HashMap<Log, Progress>>;

/// How far a followed log has been printed.
#[derive(Clone, Default)]
struct Progress {
    /// It is being read, or has been to its end.
    taken: bool,
    tail: Option<u32>,
    cursor: Cursor,
    has_warned: bool,
}
