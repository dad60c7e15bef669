//! Runs one worker after another, until the pod is deleted or the job has ended.

use std::{
    collections::VecDeque,
    fs,
    io::{self, Write},
    path::Path,
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use streamjob_api::{
    AttemptMarker, Failure, Reason,
    protocol::{Assignment, Ending, Report, StartOrder, SupervisorReport, env},
};
use tokio::{
    runtime,
    signal::unix::{Signal, SignalKind, signal},
    sync::{Notify, mpsc, oneshot, watch},
    time::{self, Instant, Interval, MissedTickBehavior, timeout},
};

use super::{
    child::Child,
    link::{ToSupervisor, ToWorker},
    out_of_memory,
    routes::{Request, Routes},
};
use crate::{
    crashed,
    failure::failed,
    server::{
        exit,
        lifecycle::{LINGER, announce, bind},
        settings::{Settings, needed},
    },
};

/// How long a worker may say nothing before its start order has set the limit.
const IDLE_SILENCE: Duration = Duration::from_secs(60);
/// Silence is counted in this many ticks, so that a pause of the whole container uses up only one.
const TICKS: u32 = 10;
const KILLED: u8 = 137;

/// Runs the supervisor of a pod, which is configured like a worker. It takes no thread but for its worker's log.
pub fn supervise() -> ExitCode {
    let runtime = runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_supervise);
    runtime.and_then(|runtime| runtime.block_on(run())).unwrap_or_else(|failure| exit::finish(&failed(failure)))
}

fn cannot_supervise(error: impl std::fmt::Display) -> Failure {
    crashed(format!("cannot supervise a worker: {error}"))
}

async fn run() -> Result<ExitCode, Failure> {
    let settings = Settings::from_env()?;
    let first = Assignment { attempt: settings.identity.attempt, parallelism: needed(env::PARALLELISM)? };
    // In a shared process namespace this is not process 1, which would inherit the worker's orphans.
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_child_subreaper(true).map_err(cannot_supervise)?;
    let ((sender, requests), (report, mut reports)) = (mpsc::unbounded_channel(), watch::channel(Report::default()));
    let orders = Orders::new(requests).map_err(cannot_supervise)?;
    let routes = Routes { identity: settings.identity, reports: reports.clone(), requests: sender };
    if let Some(address) = settings.admin_listen {
        tokio::spawn(axum::serve(bind(address).await?, routes.admin()).into_future());
    }
    let listener = bind(settings.listen).await?;
    announce(settings.address_file.as_deref(), &listener)?;
    let (delivered, closing) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
    let control = axum::serve(listener, routes.control(delivered.clone()));
    let control = control.with_graceful_shutdown(closing.clone().notified_owned());
    let control = tokio::spawn(async move {
        // There is nothing to report before the first worker has.
        reports.wait_for(|report| report.supervisor.is_some()).await.ok();
        control.await
    });

    let mut supervisor = Supervisor { report, orders, exiting: false };
    if let Ran::OutOfMemory = supervisor.run(first).await.map_err(cannot_supervise)? {
        // As under cgroup v2, where the kernel kills the whole container. The kubelet then names the cause.
        return Ok(ExitCode::from(KILLED));
    }
    let mut last = supervisor.report.borrow().clone();
    let exit_code = last.supervisor.as_mut().and_then(|supervisor| {
        supervisor.log_tail.clear();
        supervisor.exit_code
    });
    // Without a report, the kubelet keeps the end of the log.
    if last.ending.is_some() {
        exit::write_report(&last);
    }
    timeout(LINGER, delivered.notified()).await.ok();
    closing.notify_one();
    timeout(LINGER, control).await.ok();
    Ok(exit_code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from))
}

/// Requests to the ports, and signals.
struct Orders {
    requests: mpsc::UnboundedReceiver<Request>,
    terminate: Signal,
    interrupt: Signal,
}

impl Orders {
    fn new(requests: mpsc::UnboundedReceiver<Request>) -> io::Result<Self> {
        Ok(Self { requests, terminate: signal(SignalKind::terminate())?, interrupt: signal(SignalKind::interrupt())? })
    }

    /// `None` stands for a signal to terminate.
    async fn next(&mut self) -> Option<Request> {
        tokio::select! {
            request = self.requests.recv() => request,
            _ = self.terminate.recv() => None,
            _ = self.interrupt.recv() => None,
        }
    }
}

struct Supervisor {
    report: watch::Sender<Report>,
    orders: Orders,
    exiting: bool,
}

enum Ran {
    ToTheEnd,
    OutOfMemory,
}

/// What is known of the current attempt's worker.
#[derive(Default)]
struct Worker {
    attempt: u32,
    report: Report,
    order: Option<Box<StartOrder>>,
    /// Who waits for its metrics, oldest first.
    scrapes: VecDeque<oneshot::Sender<String>>,
}

impl Supervisor {
    async fn run(&mut self, mut assignment: Assignment) -> io::Result<Ran> {
        loop {
            let (attempt, kills) = (assignment.attempt, out_of_memory::kills());
            let (mut child, mut worker) = (Child::spawn(assignment)?, Worker { attempt, ..Worker::default() });
            let mut next = self.watch(&mut child, &mut worker).await?;
            let (exit_code, mut log_tail) = child.finish().await?;
            let Worker { report, order, .. } = worker;
            let was_cut_off = report.ending.is_none() || exit_code == i32::from(KILLED);
            if next.is_none() {
                if matches!(report.ending, None | Some(Ending::Failed(_))) && out_of_memory::kills() != kills {
                    return Ok(Ran::OutOfMemory);
                }
                // A pipeline's own report says all that its log does.
                if report.ending.is_some() && order.as_ref().is_none_or(|order| order.spec.program.is_none()) {
                    log_tail.clear();
                }
                self.publish(
                    report,
                    SupervisorReport { attempt, exit_code: Some(exit_code), log_tail, exiting: false },
                );
                next = self.wait_for_assignment(attempt).await;
            }
            let Some(next) = next else { return Ok(Ran::ToTheEnd) };
            order.iter().try_for_each(|order| empty(&order.site.scratch_dir))?;
            mark_log(AttemptMarker { attempt: next.attempt, previous: attempt }, was_cut_off);
            assignment = next;
        }
    }

    /// Passes orders and reports on until the worker has exited or fallen silent, or the pod is given to a later
    /// attempt, which is then returned.
    async fn watch(&mut self, child: &mut Child, worker: &mut Worker) -> io::Result<Option<Assignment>> {
        let (mut ticks, mut silent_ticks) = (ticker(IDLE_SILENCE), 0);
        loop {
            tokio::select! {
                biased;
                message = child.link.receive() => {
                    let Some(message) = message else { return Ok(None) };
                    silent_ticks = 0;
                    self.pass_on(message, worker);
                }
                request = self.orders.next() => match request {
                    Some(Request::Start(order)) if order.attempt == worker.attempt && worker.order.is_none() => {
                        (ticks, silent_ticks) = (ticker(order.silence.std()), 0);
                        worker.order = Some(order.clone());
                        child.link.send(&ToWorker::Start(order));
                    }
                    Some(Request::Stop { attempt, order }) if attempt == worker.attempt => {
                        child.link.send(&ToWorker::Stop(order));
                    }
                    Some(Request::Assign(next)) if next.attempt > worker.attempt && !self.exiting => {
                        return Ok(Some(next));
                    }
                    Some(Request::Exit { attempt }) if attempt >= worker.attempt => self.begin_exit(),
                    Some(Request::Scrape(reply)) => {
                        worker.scrapes.push_back(reply);
                        child.link.send(&ToWorker::Scrape);
                    }
                    Some(_) => {}
                    None => {
                        self.begin_exit();
                        child.terminate();
                    }
                },
                _ = child.exits.recv() => { child.reap()?; }
                _ = ticks.tick() => silent_ticks += 1,
            }
            if silent_ticks > TICKS {
                let silence = worker.order.as_ref().map(|order| format!(" for {}", order.silence));
                let message = format!("its process said nothing{}, and was killed", silence.unwrap_or_default());
                worker.report.ending.get_or_insert(Ending::Failed(Failure::new(Reason::Unresponsive, message)));
                return Ok(None);
            }
        }
    }

    fn pass_on(&self, message: ToSupervisor, worker: &mut Worker) {
        match message {
            ToSupervisor::Metrics(page) => _ = worker.scrapes.pop_front().map(|reply| reply.send(page)),
            ToSupervisor::Report(report) => {
                worker.report = *report;
                // An ending waits for the exit, so that the operator learns of both at once.
                if worker.report.ending.is_none() {
                    let about = SupervisorReport { attempt: worker.attempt, ..SupervisorReport::default() };
                    self.publish(worker.report.clone(), about);
                }
            }
        }
    }

    /// `None` if the supervisor is to exit instead.
    async fn wait_for_assignment(&mut self, ended: u32) -> Option<Assignment> {
        while !self.exiting {
            match self.orders.next().await {
                Some(Request::Assign(next)) if next.attempt > ended => return Some(next),
                Some(Request::Exit { attempt }) if attempt >= ended => self.begin_exit(),
                Some(_) => {}
                None => self.begin_exit(),
            }
        }
        None
    }

    fn begin_exit(&mut self) {
        self.exiting = true;
        let report = self.report.borrow().clone();
        if let Some(about) = report.supervisor.clone() {
            self.publish(report, about);
        }
    }

    /// Versions go on growing from one worker to the next, so that a long poll sees each change.
    fn publish(&self, report: Report, about: SupervisorReport) {
        self.report.send_if_modified(|published| {
            let supervisor = Some(SupervisorReport { exiting: self.exiting, ..about });
            let new = Report { version: published.version, supervisor, ..report };
            let is_changed = new != *published;
            *published = Report { version: new.version + u64::from(is_changed), ..new };
            is_changed
        });
    }
}

fn ticker(silence: Duration) -> Interval {
    let period = (silence / TICKS).max(Duration::from_millis(1));
    let mut ticks = time::interval_at(Instant::now() + period, period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticks
}

/// The folder itself stays, since it is a mount.
fn empty(folder: &Path) -> io::Result<()> {
    fs::read_dir(folder)?.try_for_each(|entry| {
        let entry = entry?;
        if entry.file_type()?.is_dir() { fs::remove_dir_all(entry.path()) } else { fs::remove_file(entry.path()) }
    })
}

/// It goes to standard output, in order with the rows that workers print there. A worker that `was_cut_off` may have
/// left half a line.
fn mark_log(marker: AttemptMarker, was_cut_off: bool) {
    let as_json = std::env::var(env::LOG_FORMAT).is_ok_and(|format| format == "json");
    writeln!(io::stdout(), "{}{}", if was_cut_off { "\n" } else { "" }, marker.line(as_json)).ok();
}
