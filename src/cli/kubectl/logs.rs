//! `logs`: every container of every worker as one stream.

use std::collections::VecDeque;

use futures::{TryStreamExt, future::join_all};
use kube::api::LogParams;
use streamjob_api::{Phase, Timestamp, compact, has_function_log};
use streamjob_control::{operator::MAIN, recovery::Revision};

use super::{
    cluster::Cluster,
    job::{Job, Target},
    log::{Line, Log},
    worker::Worker,
};
use crate::cli::{
    error::Error,
    output::{print_more, print_stderr},
};

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    pub target: Target,
    /// Keep printing, through restarts, until the job stops
    #[arg(short, long)]
    follow: bool,
    /// Print the log of the worker that caused the latest failure
    #[arg(long, conflicts_with_all = ["follow", "worker"])]
    failed: bool,
    /// Only this worker
    #[arg(long, value_name = "INDEX")]
    worker: Option<u32>,
    /// Start with this many of each container's last lines
    #[arg(long, value_name = "LINES")]
    pub tail: Option<u32>,
}

pub async fn logs(arguments: Arguments) -> Result<(), Error> {
    let (cluster, job) = arguments.target.open().await?;
    let mut workers = Worker::list(&cluster, &job).await?;
    if arguments.failed {
        return arguments.print_failure(&cluster, &job, workers).await;
    }
    let chosen = job.status.autoscaling.as_ref().map(|it| u64::from(it.parallelism.max(1)));
    let parallelism = chosen.or(job.spec["parallelism"].as_u64()).unwrap_or(1);
    if let Some(index) = arguments.worker.filter(|index| u64::from(*index) >= parallelism)
        && workers.iter().all(|worker| worker.index != index)
    {
        return Err(Error::Input(format!("{} has no worker {index}; its last is {}", job.name, parallelism - 1)));
    }
    if arguments.follow {
        return arguments.follow(&cluster, job, workers).await;
    }
    workers.retain(|worker| arguments.wants(worker));
    if workers.is_empty() {
        let (name, options) = (&job.name, &cluster.options);
        let failed =
            job.status.failures.last().map(|_| format!("\nSee: kubectl streamjob logs {name} --failed {options}"));
        let advice = failed.unwrap_or_default();
        return Err(Error::Other(format!("{name} has no worker with a log: {}{advice}", job.message())));
    }
    arguments.print_in_order(&cluster, &workers).await
}

impl Arguments {
    pub fn wants(&self, worker: &Worker) -> bool {
        !worker.containers.is_empty() && self.worker.is_none_or(|index| index == worker.index)
    }

    pub fn print(&self, line: &Line) -> Result<(), Error> {
        print_more("", &if self.target.output.is_json() { format!("{}\n", compact(line)) } else { format!("{line}\n") })
    }

    /// Merges by time, holding one line of each log. A lost node does not hide the other workers.
    async fn print_in_order(&self, cluster: &Cluster, workers: &[Worker]) -> Result<(), Error> {
        let parameters = LogParams { tail_lines: self.tail.map(i64::from), ..LogParams::default() };
        let logs = workers.iter().flat_map(|worker| Log::all_of(worker).map(|(log, _)| (log, worker.attempt)));
        let opened = join_all(logs.map(async |(log, attempt)| {
            let mut lines = log.open(cluster, attempt, parameters.clone()).await?;
            Ok(lines.try_next().await?.map(|first| (first, lines)))
        }));
        let (mut heads, mut missed) = (Vec::new(), Vec::new());
        let mut keep = |head: Result<_, Error>| {
            head.unwrap_or_else(|error| {
                missed.push(error.to_string());
                None
            })
        };
        heads.extend(opened.await.into_iter().filter_map(&mut keep));
        while let Some(earliest) = (0..heads.len()).min_by_key(|&index| heads[index].0.time) {
            let (line, mut lines) = heads.swap_remove(earliest);
            // `--failed` asks for one attempt, and the pod may have served others before.
            if !self.failed || workers.iter().any(|worker| worker.attempt == line.log.attempt) {
                self.print(&line)?;
            }
            heads.extend(keep(lines.try_next().await.map(|next| next.map(|next| (next, lines)))));
        }
        missed.dedup();
        if missed.is_empty() { Ok(()) } else { Err(Error::Other(missed.join("\n"))) }
    }

    async fn print_failure(&self, cluster: &Cluster, job: &Job, mut workers: Vec<Worker>) -> Result<(), Error> {
        let failure = job.status.failures.last();
        let refusal = Revision::refused(&job.status).filter(|(time, _)| failure.is_none_or(|it| it.time < *time));
        if let Some((time, refusal)) = refusal {
            print_stderr(&format!("the edit is refused, {}: {}", refusal.reason, summary(&refusal.message)));
            return self.print_kept(&refusal.message, time, 0, 0);
        }
        let Some(failure) = failure else {
            print_stderr(&format!("{} has had no failure", job.name));
            return Ok(());
        };
        print_stderr(&format!("attempt {} {}: {}", failure.attempt, failure.reason, summary(&failure.message)));
        let served = |it: &Worker| (it.first_attempt..=it.attempt).contains(&failure.attempt);
        workers.retain(|it| served(it) && Some(it.index) == failure.worker && self.wants(it));
        if let Some(worker) = workers.iter().find(|worker| worker.attempt > failure.attempt) {
            match self.lines_of_earlier_attempt(cluster, worker, failure.attempt).await {
                Ok(lines) if !lines.is_empty() => return lines.iter().try_for_each(|line| self.print(line)),
                Ok(_) => {}
                Err(error) => print_stderr(&error.to_string()),
            }
            workers.clear();
        }
        // In any other phase, the pod is about to be deleted or to go on.
        if job.status.phase == Phase::Failed && !workers.is_empty() && !has_function_log(&failure.message) {
            match self.print_in_order(cluster, &workers).await {
                Err(Error::Other(cause)) => print_stderr(&cause),
                result => return result,
            }
        }
        self.print_kept(&failure.message, failure.time, failure.attempt, failure.worker.unwrap_or(0))
    }

    /// What is left of an attempt in the log of a pod that has since restarted in place.
    async fn lines_of_earlier_attempt(
        &self,
        cluster: &Cluster,
        worker: &Worker,
        attempt: u32,
    ) -> Result<VecDeque<Line>, Error> {
        let mut kept = VecDeque::new();
        for (log, _) in Log::all_of(worker).filter(|(log, _)| log.container.as_deref() == Some(MAIN)) {
            let mut lines = log.open(cluster, worker.attempt, LogParams::default()).await?;
            while let Some(line) = lines.try_next().await?.filter(|line| line.log.attempt <= attempt) {
                kept.extend(Some(line).filter(|line| line.log.attempt == attempt));
                kept.drain(..self.tail.map_or(0, |tail| kept.len().saturating_sub(tail as usize)));
            }
        }
        Ok(kept)
    }

    /// Prints the end of a log, which a message in status has below its summary.
    fn print_kept(&self, message: &str, time: Timestamp, attempt: u32, worker: u32) -> Result<(), Error> {
        let lines: Vec<_> = message.lines().skip(1).collect();
        print_stderr(if lines.is_empty() { "nothing of its log was kept" } else { "only the end of its log was kept" });
        let log = Log { attempt, worker, pod: None, container: None };
        let skipped = self.tail.map_or(0, |tail| lines.len().saturating_sub(tail as usize));
        let line = |text: &&str| Line { time, log: log.clone(), text: (*text).into() };
        lines[skipped..].iter().try_for_each(|text| self.print(&line(text)))
    }
}

fn summary(message: &str) -> &str {
    message.lines().next().unwrap_or_default()
}
