//! A driver's client for the workers of one job: a long poll on each for its report, and start and stop orders.

mod connection;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, io::ErrorKind, net::SocketAddr, sync::Arc, time::Duration};

use serde::Serialize;
use streamjob_api::{
    compact,
    protocol::{POLL_WAIT, Report},
};
use tokio::{
    sync::{Notify, watch},
    task::JoinHandle,
    time::{Instant, sleep, timeout},
};

use self::connection::Connection;
use crate::recovery::{Contact, Worker};

/// How long an answer may take, beyond what a long poll waits by design.
const RESPONSE_TIMEOUT: Duration = Duration::from_millis(1250);
const RETRY_PAUSE: Duration = Duration::from_millis(50);
/// The time without an answer is rounded down to a multiple of this many milliseconds, so that not every try wakes
/// the driver.
const SILENCE_STEP: u64 = 250;
/// The errors that mean that the host cannot be reached. With any other, it is there and has refused the
/// connection.
const UNREACHABLE: [ErrorKind; 3] = [ErrorKind::TimedOut, ErrorKind::HostUnreachable, ErrorKind::NetworkUnreachable];

/// An HTTP client for orders, which are too rare to keep a connection for. Workers speak no TLS.
pub fn http_client() -> reqwest::Result<reqwest::Client> {
    let builder = reqwest::Client::builder().no_proxy().tls_certs_only([]).pool_max_idle_per_host(0);
    builder.redirect(reqwest::redirect::Policy::none()).build()
}

/// What wakes the driver.
#[derive(Clone, Default)]
pub struct Triggers {
    /// Notified of any change that may lead to a decision.
    pub decision: Arc<Notify>,
    /// Notified when only counts or checkpoints have advanced, as they do all the time in a steady job.
    pub progress: Arc<Notify>,
}

pub struct WorkerClient {
    http: reqwest::Client,
    token: String,
    triggers: Triggers,
    polls: HashMap<String, Poll>,
}

#[derive(Clone, Default, PartialEq)]
struct PollState {
    contact: Contact,
    report: Option<Report>,
    /// The worker refuses our token, since its own was derived from an earlier key.
    token_rejected: bool,
}

impl PollState {
    /// The state without its progress. An attempt's first checkpoint is kept in it, since that ends the chance of a
    /// rollback.
    fn without_progress(&self) -> impl PartialEq + use<> {
        let report = self.report.clone().map(|mut report| {
            let has_own_checkpoint = report.has_own_checkpoint();
            // A message may hold running counts.
            report.notices.iter_mut().for_each(|notice| notice.message.clear());
            (
                has_own_checkpoint,
                Report {
                    version: 0,
                    last_checkpoint: None,
                    checkpoints: None,
                    records: None,
                    lag: None,
                    load: None,
                    retained_wal_bytes: None,
                    ..report
                },
            )
        });
        (self.contact, self.token_rejected, report)
    }
}

struct Poll {
    address: SocketAddr,
    state: watch::Receiver<PollState>,
    task: JoinHandle<()>,
}

impl Drop for Poll {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl WorkerClient {
    pub fn new(http: reqwest::Client, token: String, triggers: Triggers) -> Self {
        Self { http, token, triggers, polls: HashMap::new() }
    }

    /// Polls exactly these workers from now on, and adds to each the result of its latest poll.
    pub fn add_poll_results(&mut self, workers: &mut [Worker]) {
        self.polls.retain(|uid, _| workers.iter().any(|worker| worker.uid == *uid));
        for worker in workers {
            // The address of a process that has ended may be another's by now.
            let over = worker.gone || worker.has_stopped() && worker.address.is_none();
            if let Some(address) = worker.address.filter(|_| !over && !self.polls.contains_key(&worker.uid)) {
                let (sender, state) = watch::channel(Default::default());
                let task =
                    tokio::spawn(poll(Connection::new(address, self.token.clone()), sender, self.triggers.clone()));
                self.polls.insert(worker.uid.clone(), Poll { address, state, task });
            }
            let Some(poll) = self.polls.get(&worker.uid) else { continue };
            let PollState { contact, report, token_rejected } = poll.state.borrow().clone();
            if token_rejected {
                worker.disruption.get_or_insert_with(|| "the operator has a new key to workers' tokens".into());
            }
            if over {
                poll.task.abort();
            } else {
                worker.contact = contact;
            }
            worker.report = worker.report.take().or(report);
        }
    }

    /// Sends an order to the worker with this UID. `verb` is the route, such as `start`.
    pub async fn order(&self, uid: &str, verb: &str, order: &impl Serialize) -> reqwest::Result<()> {
        let Some(poll) = self.polls.get(uid) else { return Ok(()) };
        let request = self.http.post(format!("http://{}/{verb}", poll.address)).bearer_auth(&self.token);
        request.json(&compact(order)).timeout(RESPONSE_TIMEOUT).send().await?.error_for_status().map(drop)
    }
}

async fn poll(mut connection: Connection, sender: watch::Sender<PollState>, triggers: Triggers) {
    let (mut after, mut silent_for, mut closed) = (None, Duration::ZERO, false);
    while sender.borrow().report.as_ref().is_none_or(|report| !report.is_last()) {
        let (path, limit) = match after {
            Some(version) => (format!("/report?after={version}"), POLL_WAIT.std() + RESPONSE_TIMEOUT),
            None => ("/report".into(), RESPONSE_TIMEOUT),
        };
        let (began, pause) = (Instant::now(), (silent_for / 10).clamp(RETRY_PAUSE, RESPONSE_TIMEOUT / 2));
        let answer = timeout(limit, connection.get(&path)).await.unwrap_or_else(|late| Err(late.into()));
        let report = match &answer {
            Ok((200, body)) => serde_json::from_slice::<Report>(body).ok(),
            _ => None,
        };
        after = report.as_ref().map(|report| report.version);
        let contact = if report.is_some() {
            (silent_for, closed) = (Duration::ZERO, false);
            Contact::Answers
        } else {
            // If this process was paused, more time has passed than was spent waiting for an answer.
            silent_for += began.elapsed().min(limit) + pause;
            let steps = silent_for.as_millis() as u64 / SILENCE_STEP;
            let silent_for = streamjob_api::Duration::from_millis(steps * SILENCE_STEP);
            let error = answer.as_ref().err().map(|error| error.kind());
            // A busy kubelet may remove a dead worker's network long before it reports the exit. Polls then time
            // out, so remember that the port was closed.
            closed |= error == Some(ErrorKind::ConnectionRefused) && sender.borrow().report.is_some();
            Contact::Fails { silent_for, refused: closed || !error.is_some_and(|kind| UNREACHABLE.contains(&kind)) }
        };
        let report = report.or_else(|| sender.borrow().report.clone());
        let state = PollState { contact, report, token_rejected: matches!(answer, Ok((401, _))) };
        let before = sender.send_replace(state);
        if before != *sender.borrow() {
            let needs_decision = before.without_progress() != sender.borrow().without_progress();
            if needs_decision { &triggers.decision } else { &triggers.progress }.notify_one();
        }
        if after.is_none() {
            sleep(pause).await;
        }
    }
}
