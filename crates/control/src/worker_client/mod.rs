//! A driver's line to the workers of one job: a long poll on each, and orders.

mod line;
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

use self::line::Line;
use crate::recovery::{Contact, Worker};

/// How long an answer may take, beyond what a long poll waits by design.
const ANSWER_WAIT: Duration = Duration::from_millis(1250);
const RETRY_PAUSE: Duration = Duration::from_millis(50);
/// Silence is told in steps of this many milliseconds, so that not every try wakes the driver.
const SILENCE_STEP: u64 = 250;
/// With any other error, the worker's host is there and has turned the connection away.
const UNREACHABLE: [ErrorKind; 3] = [ErrorKind::TimedOut, ErrorKind::HostUnreachable, ErrorKind::NetworkUnreachable];

/// An HTTP client for orders, which are too rare to keep a connection for. Workers speak no TLS.
pub fn client() -> reqwest::Result<reqwest::Client> {
    let builder = reqwest::Client::builder().no_proxy().tls_certs_only([]).pool_max_idle_per_host(0);
    builder.redirect(reqwest::redirect::Policy::none()).build()
}

/// What wakes the driver.
#[derive(Clone, Default)]
pub struct Bells {
    /// Rung for whatever a decision may follow from.
    pub news: Arc<Notify>,
    /// Rung when a worker has only moved on, as a steady job does all the time.
    pub progress: Arc<Notify>,
}

pub struct Contacts {
    client: reqwest::Client,
    token: String,
    bells: Bells,
    polls: HashMap<String, Poll>,
}

#[derive(Clone, Default, PartialEq)]
struct Heard {
    contact: Contact,
    report: Option<Report>,
    /// It was given its token under another key than ours.
    foreign: bool,
}

impl Heard {
    /// All but its progress. An attempt's first checkpoint is more than that: it proves the spec.
    fn essence(&self) -> impl PartialEq + use<> {
        let report = self.report.clone().map(|mut report| {
            let proven = report.has_own_checkpoint();
            // A message may hold running counts.
            report.notices.iter_mut().for_each(|notice| notice.message.clear());
            (
                proven,
                Report { version: 0, last_checkpoint: None, checkpoints: None, records: None, lag: None, ..report },
            )
        });
        (self.contact, self.foreign, report)
    }
}

struct Poll {
    address: SocketAddr,
    heard: watch::Receiver<Heard>,
    task: JoinHandle<()>,
}

impl Drop for Poll {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Contacts {
    pub fn new(client: reqwest::Client, token: String, bells: Bells) -> Self {
        Self { client, token, bells, polls: HashMap::new() }
    }

    /// Polls exactly these workers from now on, and adds to each what has been heard of it.
    pub fn inform(&mut self, workers: &mut [Worker]) {
        self.polls.retain(|uid, _| workers.iter().any(|worker| worker.uid == *uid));
        for worker in workers {
            // The address of a process that has ended may be another's by now.
            let over = worker.gone || worker.has_stopped() && worker.address.is_none();
            if let Some(address) = worker.address.filter(|_| !over && !self.polls.contains_key(&worker.uid)) {
                let (tell, heard) = watch::channel(Default::default());
                let task = tokio::spawn(poll(Line::new(address, self.token.clone()), tell, self.bells.clone()));
                self.polls.insert(worker.uid.clone(), Poll { address, heard, task });
            }
            let Some(poll) = self.polls.get(&worker.uid) else { continue };
            let Heard { contact, report, foreign } = poll.heard.borrow().clone();
            if foreign {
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

    /// Sends an order to the worker with this UID. `verb` is `start` or `stop`.
    pub async fn order(&self, uid: &str, verb: &str, order: &impl Serialize) -> reqwest::Result<()> {
        let Some(poll) = self.polls.get(uid) else { return Ok(()) };
        let request = self.client.post(format!("http://{}/{verb}", poll.address)).bearer_auth(&self.token);
        request.json(&compact(order)).timeout(ANSWER_WAIT).send().await?.error_for_status().map(drop)
    }
}

async fn poll(mut line: Line, tell: watch::Sender<Heard>, bells: Bells) {
    let (mut after, mut silent_for, mut closed) = (None, Duration::ZERO, false);
    while tell.borrow().report.as_ref().is_none_or(|report| report.ending.is_none()) {
        let (path, patience) = match after {
            Some(version) => (format!("/report?after={version}"), POLL_WAIT.std() + ANSWER_WAIT),
            None => ("/report".into(), ANSWER_WAIT),
        };
        let (began, pause) = (Instant::now(), (silent_for / 10).clamp(RETRY_PAUSE, ANSWER_WAIT / 2));
        let answer = timeout(patience, line.get(&path)).await.unwrap_or_else(|late| Err(late.into()));
        let report = match &answer {
            Ok((200, body)) => serde_json::from_slice::<Report>(body).ok(),
            _ => None,
        };
        after = report.as_ref().map(|report| report.version);
        let contact = if report.is_some() {
            (silent_for, closed) = (Duration::ZERO, false);
            Contact::Answers
        } else {
            // If we were paused ourselves, more time has passed than we have listened for.
            silent_for += began.elapsed().min(patience) + pause;
            let steps = silent_for.as_millis() as u64 / SILENCE_STEP;
            let silent_for = streamjob_api::Duration::from_millis(steps * SILENCE_STEP);
            let error = answer.as_ref().err().map(|error| error.kind());
            // A busy kubelet may take a dead worker's network away long before it tells of the exit.
            closed |= error == Some(ErrorKind::ConnectionRefused) && tell.borrow().report.is_some();
            Contact::Fails { silent_for, refused: closed || !error.is_some_and(|kind| UNREACHABLE.contains(&kind)) }
        };
        let report = report.or_else(|| tell.borrow().report.clone());
        let heard = Heard { contact, report, foreign: matches!(answer, Ok((401, _))) };
        let before = tell.send_replace(heard);
        if before != *tell.borrow() {
            let is_news = before.essence() != tell.borrow().essence();
            if is_news { &bells.news } else { &bells.progress }.notify_one();
        }
        if after.is_none() {
            sleep(pause).await;
        }
    }
}
