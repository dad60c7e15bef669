//! The steps of a run: observe the processes, plan, and carry the plan out.

use std::{io, os::fd::AsFd, sync::Arc, time::Duration};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use streamjob_api::{self as api, Phase, Timestamp, protocol::Site};
use tokio::{sync::Notify, time::Instant};

use super::{
    Error, Options, Snapshot, console::Console, folder::Folder, process::Processes, progress::Progress,
    random::random_name, requests::Replaced, savepoints::Savepoints,
};
use crate::{
    recovery::{Action, Job, SavepointState, Settings, Worker, plan},
    worker_client::{Triggers, WorkerClient, http_client},
};

/// How long processes get to end by themselves once the job has.
const EXIT_WAIT: Duration = Duration::from_secs(10);

pub struct Run<'a> {
    options: &'a Options,
    settings: Settings,
    pub job: Job,
    pub folder: Folder,
    pub console: Console,
    pub savepoints: Savepoints,
    pub replaced: Option<Replaced>,
    /// The run goes on after its job has ended.
    pub page_address: Option<String>,
    /// The run ends as soon as its job has stopped.
    pub is_leaving: bool,
    processes: Processes,
    workers: Vec<Worker>,
    client: WorkerClient,
    progress: Progress,
    /// The delay of `--kill-worker-after` and when the job first ran, until the worker is killed.
    planned_kill: Option<(api::Duration, Option<Instant>)>,
    held_since: Option<Instant>,
    /// Since when the job has been completed, failed or suspended, and in which of those phases.
    ended: Option<(Instant, Phase)>,
    /// The attempt with which an earlier run had completed the job, until the user is told.
    completed_with: Option<u32>,
}

impl<'a> Run<'a> {
    pub fn new(
        mut job: Job,
        folder: Folder,
        options: &'a Options,
        console: Console,
        wake: Arc<Notify>,
    ) -> Result<Self, Error> {
        let token = random_name()?;
        let site = Site {
            base_dir: options.base_dir.clone(),
            secrets: options.secrets.clone(),
            local: true,
            ..Site::default()
        };
        let scratch = folder.scratch()?;
        let savepoints = Savepoints::open(folder.savepoints_file(), &scratch, site.clone())?;
        let named = job.spec.as_ref().ok().and_then(|spec| spec.restore.as_ref()?.savepoint.as_deref());
        let url = named.and_then(|name| if name.contains('/') { Some(name) } else { savepoints.find(name)?.url() });
        let url = options.savepoint.as_deref().or(url);
        job.savepoint = url.map_or(SavepointState::Absent, |url| SavepointState::Ready(url.into()));
        Ok(Self {
            settings: Settings {
                default_strategy: None,
                default_storage: None,
                image: String::new(),
                silence: options.silence,
                progress_interval: api::Duration::ZERO,
            },
            processes: Processes::new(site, scratch, token.clone(), wake.clone(), console.clone()),
            workers: Vec::new(),
            client: WorkerClient::new(http_client()?, token, Triggers { decision: wake.clone(), progress: wake }),
            progress: Progress::default(),
            planned_kill: options.kill_worker_after.map(|after| (after, None)),
            held_since: None,
            ended: None,
            completed_with: (job.status.phase == Phase::Completed).then_some(job.status.attempt),
            replaced: None,
            page_address: None,
            is_leaving: job.suspend,
            console,
            savepoints,
            options,
            job,
            folder,
        })
    }

    /// Takes one step, and tells how long the next may wait, unless the run is over.
    pub async fn step(&mut self) -> Result<Option<Duration>, Error> {
        let mut workers = self.processes.observe();
        self.client.add_poll_results(&mut workers);
        // As with `run … | head -1`. Workers would fail on their next line, and be restarted for ever.
        let is_unread =
            is_closed(io::stderr()) || self.job.spec.as_ref().is_ok_and(may_print) && is_closed(io::stdout());
        if is_unread && !self.is_leaving {
            self.console.line("the output was closed, so the job stops".into());
            self.interrupt()?;
        }
        let plan = plan(&self.job, &workers, &self.settings, Timestamp::now());
        if plan.status != self.job.status {
            self.job.status = plan.status;
            self.folder.save(&self.job)?;
        }
        plan.events.iter().for_each(|event| self.console.event(event));
        self.progress.show(&self.job.status, &self.console);
        for action in plan.actions {
            self.carry_out(action).await;
        }
        self.kill_if_due();
        self.limit_outage(&workers)?;
        self.follow_restore()?;
        self.savepoints.step(&self.job, &self.console)?;
        self.workers = workers;
        self.show();
        if self.has_ended() {
            return Ok(self.goes_on_after_end().then_some(Duration::from_millis(100)));
        }
        self.ended = None;
        // A starting worker writes its address to a file, which triggers nothing, so poll faster meanwhile.
        let starting = self.processes.any_is_starting();
        let period = Duration::from_millis(if starting { 10 } else { 250 });
        Ok(Some(plan.wake.map_or(period, |time| period.min(api::Duration::between(Timestamp::now(), time).std()))))
    }

    pub fn show(&self) {
        let with_id = |worker: &Worker| (worker.clone(), self.processes.process_id(&worker.uid));
        let workers = self.workers.iter().map(with_id);
        let savepoints = &self.savepoints.all;
        self.console.show(|| Snapshot {
            job: self.job.clone(),
            workers: workers.collect(),
            savepoints: savepoints.clone(),
        });
    }

    /// The first signal stops the job at a last checkpoint, and the second ends the run at once.
    pub fn interrupt(&mut self) -> Result<(), Error> {
        if std::mem::replace(&mut self.is_leaving, true) {
            return Err(Error::Interrupted);
        }
        // A job that has failed must stay so, for the exit code.
        self.job.suspend |= !(self.page_address.is_some() && self.has_ended());
        Ok(())
    }

    fn has_ended(&self) -> bool {
        matches!(self.job.status.phase, Phase::Completed | Phase::Failed | Phase::Suspended)
    }

    fn goes_on_after_end(&mut self) -> bool {
        let (phase, stays) = (self.job.status.phase, self.page_address.is_some() && !self.is_leaving);
        let (since, before) = *self.ended.get_or_insert((Instant::now(), Phase::Running));
        self.ended = Some((since, phase));
        if stays && before != phase {
            self.tell_if_already_completed();
            let address = self.page_address.as_deref().unwrap_or_default();
            self.console
                .line(format!("the web page stays up at {address} and can start the job again. Ctrl-C ends it."));
        }
        let may_wait = since.elapsed() < EXIT_WAIT && !self.workers.iter().all(Worker::has_stopped);
        stays || may_wait || self.savepoints.is_busy()
    }

    pub fn tell_if_already_completed(&mut self) {
        if self.completed_with.take() == Some(self.job.status.attempt) {
            let name = &self.job.id.name;
            self.console.line(format!(
                "{name} is already completed. To read new input, edit its spec. To run it afresh, remove its output, \
                 which would be written again, and then remove {}, pass a new --state-dir, or restore it from Empty.",
                self.options.state_dir.display()
            ));
        }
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

/// Whether the job may write to standard output.
pub fn may_print(spec: &api::Spec) -> bool {
    spec.pipeline.as_ref().is_none_or(|pipeline| pipeline.all_sinks().any(|(_, sink)| sink.stdout.is_some()))
}

fn is_closed(output: impl AsFd) -> bool {
    // With no event asked for, only an error or a hang-up makes it ready.
    poll(&mut [PollFd::new(output.as_fd(), PollFlags::empty())], PollTimeout::ZERO) == Ok(1)
}
