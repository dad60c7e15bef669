//! Carries out plans with processes on this machine.

mod error;
mod folder;
mod options;
mod output;
mod process;
mod progress;
mod random;

use std::{io, os::fd::AsFd, sync::Arc, time::Duration};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use streamjob_api as api;
use streamjob_api::{Invalid, Phase, StreamJob, Timestamp, protocol::Site, require};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::Notify,
    time::{Instant, sleep},
};

pub use self::{error::Error, options::Options};
use self::{
    error::failed_to,
    folder::Folder,
    process::Processes,
    progress::{Progress, log_line},
    random::random_name,
};
use crate::{
    recovery::{Action, Job, SavepointState, Settings, Worker, plan},
    worker_client::{Triggers, WorkerClient, http_client},
};

/// How long processes get to end by themselves once the job has.
const EXIT_WAIT: Duration = Duration::from_secs(10);

/// Runs a valid job until it is completed, failed, or stopped by a signal, and tells which.
pub async fn run(resource: StreamJob, options: Options) -> Result<Phase, Error> {
    check(&resource, &options)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(failed_to("listen for signals"))?;
    let mut terminate = signal(SignalKind::terminate()).map_err(failed_to("listen for signals"))?;
    let (folder, job) = Folder::open(resource, &options)?;
    let was_completed = job.status.phase == Phase::Completed;
    let attempt = job.status.attempt;
    let wake = Arc::new(Notify::new());
    let mut run = Run::new(job, folder, &options, wake.clone())?;
    while let Some(pause) = run.step().await? {
        let signalled = tokio::select! {
            _ = interrupt.recv() => true,
            _ = terminate.recv() => true,
            () = wake.notified() => false,
            () = sleep(pause) => false,
        };
        if signalled && std::mem::replace(&mut run.job.suspend, true) {
            return Err(Error::Interrupted);
        }
    }
    if was_completed && run.job.status.attempt == attempt {
        let name = &run.job.id.name;
        log_line(format!(
            "{name} is already completed. To read new input, edit its spec. To run it afresh, remove its output, \
             which would be written again, and pass a new --state-dir or restore it from Empty."
        ));
    }
    Ok(run.job.status.phase)
}

/// What a manifest must meet to run on this machine, beyond `Spec::validate`.
fn check(resource: &StreamJob, options: &Options) -> Result<(), Invalid> {
    let spec = &resource.spec;
    require(spec.flink.is_none(), "spec.flink", "a Flink job runs only in a cluster; use kubectl apply")?;
    let problem = "`streamjob run` cannot run an image; set command too";
    require(spec.program.as_ref().is_none_or(|program| program.command.is_some()), "spec.program.command", problem)?;
    let has_storage = !options.use_storage || spec.checkpointing.is_none() || spec.storage().is_some();
    require(has_storage, "spec.checkpointing.storage", "set it, or leave out --use-storage")?;
    let storage = spec.storage().filter(|_| options.use_storage).and_then(|storage| storage.secret_name.as_deref());
    for name in spec.pipeline.iter().flat_map(|pipeline| pipeline.secret_names()).chain(storage) {
        let problem =
            format!("the Secret {name} is needed; pass --secret {name}=DIR, a folder with a file for each key");
        require(options.secrets.contains_key(name), "spec", problem)?;
    }
    Ok(())
}

struct Run<'a> {
    options: &'a Options,
    settings: Settings,
    job: Job,
    folder: Folder,
    processes: Processes,
    client: WorkerClient,
    progress: Progress,
    /// The delay of `--kill-worker-after` and when the job first ran, until the worker is killed.
    planned_kill: Option<(api::Duration, Option<Instant>)>,
    held_since: Option<Instant>,
    ended_at: Option<Instant>,
}

impl<'a> Run<'a> {
    fn new(mut job: Job, folder: Folder, options: &'a Options, wake: Arc<Notify>) -> Result<Self, Error> {
        let named = job.spec.as_ref().ok().and_then(|spec| spec.restore.as_ref()?.savepoint.clone());
        let url = options.savepoint.clone().or(named.filter(|name| name.contains('/')));
        job.savepoint = url.map_or(SavepointState::Absent, SavepointState::Ready);
        let token = random_name()?;
        let site = Site {
            base_dir: options.base_dir.clone(),
            secrets: options.secrets.clone(),
            local: true,
            ..Site::default()
        };
        Ok(Self {
            settings: Settings {
                default_strategy: None,
                default_storage: None,
                image: String::new(),
                silence: options.silence,
                progress_interval: api::Duration::ZERO,
            },
            processes: Processes::new(site, folder.scratch()?, token.clone(), wake.clone()),
            client: WorkerClient::new(http_client()?, token, Triggers { decision: wake.clone(), progress: wake }),
            progress: Progress::default(),
            planned_kill: options.kill_worker_after.map(|after| (after, None)),
            held_since: None,
            ended_at: None,
            options,
            job,
            folder,
        })
    }

    /// Takes one step, and tells how long the next may wait, unless the run is over.
    async fn step(&mut self) -> Result<Option<Duration>, Error> {
        let mut workers = self.processes.observe();
        self.client.add_poll_results(&mut workers);
        // As with `run … | head -1`. Workers would fail on their next line, and be restarted for ever.
        let is_unread =
            is_closed(io::stderr()) || self.job.spec.as_ref().is_ok_and(may_print) && is_closed(io::stdout());
        if is_unread && !self.job.suspend {
            log_line("the output was closed, so the job stops".into());
            self.job.suspend = true;
        }
        let plan = plan(&self.job, &workers, &self.settings, Timestamp::now());
        if plan.status != self.job.status {
            self.job.status = plan.status;
            self.folder.save(&self.job)?;
        }
        self.progress.show(&self.job.status, &plan.events);
        for action in plan.actions {
            self.carry_out(action).await;
        }
        self.kill_if_due();
        self.limit_outage(&workers)?;
        if matches!(self.job.status.phase, Phase::Completed | Phase::Failed | Phase::Suspended) {
            let may_wait = self.ended_at.get_or_insert_with(Instant::now).elapsed() < EXIT_WAIT;
            return Ok((may_wait && !workers.iter().all(Worker::has_stopped)).then_some(Duration::from_millis(100)));
        }
        // A starting worker writes its address to a file, which triggers nothing, so poll faster meanwhile.
        let starting = self.processes.any_is_starting();
        let period = Duration::from_millis(if starting { 10 } else { 250 });
        Ok(Some(plan.wake.map_or(period, |time| period.min(api::Duration::between(Timestamp::now(), time).std()))))
    }

    async fn carry_out(&mut self, action: Action) {
        let sent = match action {
            Action::Create { slots, revision, .. } => {
                return slots.into_iter().for_each(|slot| self.processes.create(slot, &revision.spec));
            }
            Action::Delete { uid, .. } => return self.processes.delete(&uid),
            Action::Start { uid, mut order } => {
                order.site = self.processes.site(&uid);
                self.client.order(&uid, "start", &order).await
            }
            Action::Stop { uid, order } => self.client.order(&uid, "stop", &order).await,
        };
        // The next plan repeats the order, or finds the worker dead.
        if let Err(error) = sent {
            tracing::debug!(%error, "an order did not arrive");
        }
    }

    fn kill_if_due(&mut self) {
        let Some((after, running_since)) = &mut self.planned_kill else { return };
        if self.job.status.phase == Phase::Running
            && running_since.get_or_insert_with(Instant::now).elapsed() >= after.std()
        {
            self.planned_kill = None;
            self.processes.kill_last_of(self.job.status.attempt);
        }
    }

    fn limit_outage(&mut self, workers: &[Worker]) -> Result<(), Error> {
        let hold = workers.iter().find_map(Worker::hold);
        self.held_since = hold.map(|_| self.held_since.unwrap_or_else(Instant::now));
        match hold.zip(self.held_since) {
            Some((hold, since)) if since.elapsed() >= self.options.wait.std() => {
                Err(Error::Outage { wait: self.options.wait, hold: hold.clone() })
            }
            _ => Ok(()),
        }
    }
}

fn may_print(spec: &api::Spec) -> bool {
    spec.pipeline.as_ref().is_none_or(|pipeline| pipeline.all_sinks().any(|(_, sink)| sink.stdout.is_some()))
}

fn is_closed(output: impl AsFd) -> bool {
    // With no event asked for, only an error or a hang-up makes it ready.
    poll(&mut [PollFd::new(output.as_fd(), PollFlags::empty())], PollTimeout::ZERO) == Ok(1)
}
