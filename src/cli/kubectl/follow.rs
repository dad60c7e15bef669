//! `logs --follow`: through restarts and broken connections, with no line printed twice.

use std::{cell::RefCell, collections::HashMap, iter::repeat};

use futures::{FutureExt, StreamExt, TryStreamExt, stream::FuturesUnordered};
use kube::api::LogParams;
use streamjob_api::{Phase, Timestamp};

use super::{
    cluster::Cluster,
    job::Job,
    log::Log,
    logs::Arguments,
    wait::{PERIOD, retry_outages},
    worker::Worker,
};
use crate::cli::{error::Error, output::print_stderr};

impl Arguments {
    /// Opens each container's log as it starts, and again from where its connection broke.
    pub async fn follow(&self, cluster: &Cluster, mut job: Job, mut workers: Vec<Worker>) -> Result<(), Error> {
        let cursors = RefCell::new(HashMap::<Log, Cursor>::new());
        let mut readers = FuturesUnordered::new();
        let mut tail = self.tail;
        loop {
            let wanted = workers.iter().filter(|worker| self.wants(worker));
            for ((log, ended), attempt) in wanted.flat_map(|worker| Log::all_of(worker).zip(repeat(worker.attempt))) {
                let mut all = cursors.borrow_mut();
                let cursor = all.entry(log.clone()).or_insert(Cursor { tail, ..Cursor::default() });
                if !cursor.taken {
                    cursor.taken = true;
                    readers.push(self.relay(cluster, log, attempt, ended, &cursors));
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
        cursors: &Cursors,
    ) -> Result<(), Error> {
        let mut cursor = cursors.borrow().get(&log).cloned().unwrap_or_default();
        let read = async {
            let (since_time, mut repeats) = (cursor.last, cursor.at_last);
            let tail_lines = cursor.tail.filter(|_| since_time.is_none()).map(i64::from);
            let mut lines = log
                .open(cluster, attempt, LogParams { follow: true, since_time, tail_lines, ..LogParams::default() })
                .await?;
            while let Some(line) = lines.try_next().await? {
                // The server rounds `since_time` down to whole seconds, and lines may share a time.
                if Some(line.time) == since_time && repeats > 0 {
                    repeats -= 1;
                } else if Some(line.time) >= since_time {
                    self.print(&line)?;
                    cursor.advance(line.time);
                }
            }
            Ok(())
        };
        match read.await {
            Ok(()) => cursor.taken = ended,
            Err(Error::Outage(cause)) => {
                if !std::mem::replace(&mut cursor.has_warned, true) {
                    print_stderr(&cause);
                }
                cursor.taken = false;
            }
            Err(error) => return Err(error),
        }
        cursors.borrow_mut().insert(log, cursor);
        Ok(())
    }
}

type Cursors = RefCell<HashMap<Log, Cursor>>;

/// How far a followed log has been printed.
#[derive(Clone, Default)]
struct Cursor {
    /// It is being read, or has been to its end.
    taken: bool,
    tail: Option<u32>,
    last: Option<Timestamp>,
    /// How many of the printed lines have the time `last`.
    at_last: usize,
    has_warned: bool,
}

impl Cursor {
    fn advance(&mut self, time: Timestamp) {
        if Some(time) > self.last {
            (self.last, self.at_last) = (Some(time), 0);
        }
        self.at_last += usize::from(Some(time) == self.last);
    }
}
