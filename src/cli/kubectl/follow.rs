//! `logs --follow`: through restarts and broken connections, with no line printed twice.

use std::{cell::RefCell, collections::HashMap};

use futures::{FutureExt, StreamExt, TryStreamExt, stream::FuturesUnordered};
use kube::api::LogParams;
use streamjob_api::{Phase, Timestamp};

use super::{
    cluster::Cluster,
    job::Job,
    log::Log,
    logs::Arguments,
    wait::{PERIOD, through_outages},
    worker::Worker,
};
use crate::cli::{Error, output::remark};

impl Arguments {
    /// Takes up each container as it starts, and again where its connection broke.
    pub async fn follow(&self, cluster: &Cluster, mut job: Job, mut workers: Vec<Worker>) -> Result<(), Error> {
        let places = RefCell::new(HashMap::<Log, Place>::new());
        let mut readers = FuturesUnordered::new();
        let mut tail = self.tail;
        loop {
            for (log, ended) in workers.iter().filter(|worker| self.wants(worker)).flat_map(Log::all_of) {
                let mut all = places.borrow_mut();
                let place = all.entry(log.clone()).or_insert(Place { tail, ..Place::default() });
                if !place.taken {
                    place.taken = true;
                    readers.push(self.relay(cluster, log, ended, &places));
                }
            }
            tail = None;
            let stopped = matches!(job.status.phase, Phase::Completed | Phase::Failed | Phase::Suspended);
            let last_round = stopped && job.is_observed();
            let next_look = async {
                tokio::time::sleep(PERIOD / 2).await;
                let look = async || {
                    let job = Job::get(cluster, &self.target.job).await?;
                    Ok((Worker::list(cluster, &job).await?, job))
                };
                through_outages(look).await
            };
            let mut next_look = next_look.boxed_local();
            (workers, job) = loop {
                tokio::select! {
                    Some(result) = readers.next() => result?,
                    seen = &mut next_look => break seen?,
                }
            };
            if last_round && readers.is_empty() {
                remark(&format!("{}: {}", job.name, job.message()));
                return Ok(());
            }
        }
    }

    /// Prints what is new in `log`, for as long as one connection lasts.
    async fn relay(&self, cluster: &Cluster, log: Log, ended: bool, places: &Places) -> Result<(), Error> {
        let mut place = places.borrow().get(&log).cloned().unwrap_or_default();
        let read = async {
            let (since_time, mut repeats) = (place.last, place.at_last);
            let tail_lines = place.tail.filter(|_| since_time.is_none()).map(i64::from);
            let mut lines =
                log.open(cluster, LogParams { follow: true, since_time, tail_lines, ..LogParams::default() }).await?;
            while let Some(line) = lines.try_next().await? {
                // The server cuts `since_time` to whole seconds, and lines may share a time.
                if Some(line.time) == since_time && repeats > 0 {
                    repeats -= 1;
                } else if Some(line.time) >= since_time {
                    self.print(&line)?;
                    place.advance(line.time);
                }
            }
            Ok(())
        };
        match read.await {
            Ok(()) => place.taken = ended,
            Err(Error::Outage(cause)) => {
                if !std::mem::replace(&mut place.complained, true) {
                    remark(&cause);
                }
                place.taken = false;
            }
            Err(error) => return Err(error),
        }
        places.borrow_mut().insert(log, place);
        Ok(())
    }
}

type Places = RefCell<HashMap<Log, Place>>;

/// How far a followed log has been printed.
#[derive(Clone, Default)]
struct Place {
    /// It is being read, or has been to its end.
    taken: bool,
    tail: Option<u32>,
    last: Option<Timestamp>,
    /// How many of the printed lines have the time `last`.
    at_last: usize,
    complained: bool,
}

impl Place {
    fn advance(&mut self, time: Timestamp) {
        if Some(time) > self.last {
            (self.last, self.at_last) = (Some(time), 0);
        }
        self.at_last += usize::from(Some(time) == self.last);
    }
}
