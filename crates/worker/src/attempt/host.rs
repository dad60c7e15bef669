//! The worker as its workload sees it.

use std::{
    io,
    net::TcpStream,
    ops::Range,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use prometheus_client::collector::Collector;
use streamjob_api::{BucketService, Failure, Hold, NoticeKind, WorkerLoad};
use streamjob_checkpoint as checkpoint;
use streamjob_checkpoint::{Author, Log, StateFile, StateReader};

use super::Attempt;
use crate::{
    crashed,
    outage::Waiting,
    peers::Channel,
    state::WorkerState,
    workload::{Halt, Host},
};

/// A request to a bucket that takes longer than this may be the start of an outage.
const SLOW: Duration = Duration::from_millis(250);

pub(crate) struct WorkerHost {
    attempt: Attempt,
    log: Option<Log>,
    reader: Option<StateReader>,
    /// None before the claim and during a check, when nothing may be written.
    claim: Option<u64>,
    /// How often this process had been paused when the claim was last verified.
    confirmed: AtomicU64,
}

/// A number that is unique in this process, for the names of state files and of holds.
fn serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl WorkerHost {
    pub fn new(attempt: &Attempt, log: Option<Log>, claim: Option<u64>) -> Arc<Self> {
        let reader = log.clone().map(|log| StateReader::new(log, &attempt.order.job.uid, claim));
        Arc::new(Self { attempt: attempt.clone(), log, reader, claim, confirmed: AtomicU64::new(0) })
    }

    fn log(&self) -> Result<&Log, Failure> {
        self.log.as_ref().ok_or_else(|| crashed("state files need checkpointing"))
    }

    fn reader(&self) -> Result<&StateReader, Failure> {
        self.reader.as_ref().ok_or_else(|| crashed("state files need checkpointing"))
    }

    /// Tries an operation on the log until it works, or fails in a way that no retry can help.
    pub async fn retry<T, F>(&self, mut op: impl FnMut() -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, checkpoint::Error>>,
    {
        let who = format!("storage {}", serial());
        let _cleared = ClearHoldOnDrop(&self.attempt.state, &who);
        let mut waiting = Waiting::new(self, &who);
        // A server may close a connection at any time, which is not worth a hold.
        let mut may_retry_at_once = true;
        loop {
            let mut once = pin!(op());
            let outcome = match tokio::time::timeout(SLOW, &mut once).await {
                Ok(outcome) => outcome,
                Err(_) => {
                    may_retry_at_once = false;
                    // A request that a bucket never answers will time out and become a hold, so it is no
                    // stall. A request to a folder has no timeout, so the watchdog must keep counting.
                    if BucketService::of(self.log()?.url()).is_some() {
                        self.attempt.state.hold_silently(&who);
                    }
                    once.await
                }
            };
            let hold = match outcome {
                Ok(value) => return Ok(value),
                Err(checkpoint::Error::Fatal(failure)) => return Err(failure),
                Err(checkpoint::Error::Outage(_)) if std::mem::take(&mut may_retry_at_once) => continue,
                Err(checkpoint::Error::Outage(message)) => Hold::new(Hold::STORAGE_UNAVAILABLE, message),
                Err(checkpoint::Error::InUse(message)) => Hold::new(Hold::STORAGE_IN_USE, message),
            };
            waiting.pause(hold).await;
        }
    }

    /// Each pair shares one socket, which the later worker opens.
    async fn socket(&self, channel: &Channel, peer: u32) -> io::Result<Option<TcpStream>> {
        let Attempt { state, peers, order } = &self.attempt;
        let socket = match peer.cmp(&state.identity.worker) {
            std::cmp::Ordering::Equal => return Ok(None),
            std::cmp::Ordering::Less => peers.call(channel, peer, order.peers[peer as usize].data).await?,
            std::cmp::Ordering::Greater => peers.answer(channel, peer).await?,
        };
        let socket = socket.into_std()?;
        socket.set_nonblocking(false)?;
        Ok(Some(socket))
    }
}

struct ClearHoldOnDrop<'a>(&'a WorkerState, &'a str);

impl Drop for ClearHoldOnDrop<'_> {
    fn drop(&mut self) {
        self.0.hold(self.1, None);
    }
}

#[async_trait]
impl Host for WorkerHost {
    async fn write_state(&self, name: &str, bytes: Bytes) -> Result<StateFile, Failure> {
        let (log, claim) = (self.log()?, self.claim.ok_or_else(|| crashed("a check cannot write state"))?);
        let author = Author { claim, worker: self.attempt.state.identity.worker, serial: serial() };
        self.retry(|| log.write_state(author, name, bytes.clone())).await
    }

    async fn read_state(&self, file: &StateFile) -> Result<Bytes, Failure> {
        let reader = self.reader()?;
        self.retry(|| reader.read(file)).await.inspect(|_| self.progress())
    }

    async fn read_state_range(&self, file: &StateFile, range: Range<u64>) -> Result<Bytes, Failure> {
        let reader = self.reader()?;
        self.retry(|| reader.read_range(file, range.clone())).await.inspect(|_| self.progress())
    }

    async fn discard_state(&self, file: &StateFile) {
        if let Some((log, claim)) = self.log.as_ref().zip(self.claim) {
            log.discard_state(claim, file).await.ok();
        }
    }

    fn progress(&self) {
        self.attempt.progress();
    }

    async fn connect(&self, channel: &str) -> Result<Vec<Option<TcpStream>>, Halt> {
        if self.claim.is_none() {
            return Err(crashed("a check has no peers").into());
        }
        let channel = Channel::Workload(channel.into());
        let sockets = (0..self.attempt.order.spec.parallelism).map(|peer| self.socket(&channel, peer));
        futures::future::try_join_all(sockets).await.map_err(|_| Halt::PeerLost)
    }

    fn hold(&self, who: &str, hold: Option<Hold>) {
        self.attempt.state.hold(who, hold);
    }

    fn is_holding(&self) -> bool {
        self.attempt.state.report.borrow().hold.is_some()
    }

    fn awaits_peers(&self) {
        let state = &self.attempt.state;
        state.watchdog.awaits_peers(state.identity.worker);
        state.amend_heartbeat(|heartbeat| heartbeat.awaited += 1);
    }

    fn warn(&self, warning: Option<Hold>) {
        self.attempt.state.warn("own", warning);
    }

    async fn confirm_claim(&self) -> Result<(), Failure> {
        loop {
            let pauses = self.attempt.state.pauses.count();
            if pauses <= self.confirmed.load(Ordering::SeqCst) {
                return Ok(());
            }
            self.verify_claim().await?;
            self.confirmed.fetch_max(pauses, Ordering::SeqCst);
        }
    }

    async fn verify_claim(&self) -> Result<(), Failure> {
        // Without a log, the next attempt starts only once this one's workers are gone.
        let Some((log, claim)) = self.log.as_ref().zip(self.claim) else { return Ok(()) };
        self.retry(|| log.confirm_claim(&self.attempt.order.job.uid, claim)).await
    }

    fn notice(&self, kind: NoticeKind, subject: &str, message: Option<String>) {
        // A check changes nothing, so it has given nothing up.
        if self.claim.is_some() {
            self.attempt.state.notice(kind, subject, message);
        }
    }

    fn retained_wal(&self, slot: &str, bytes: Option<u64>) {
        self.attempt.state.retained_wal(slot, bytes);
    }

    fn report_load(&self, load: WorkerLoad) {
        self.attempt.state.update(|report| report.load = Some(load));
    }

    fn halt(&self, halt: Halt) {
        self.attempt.state.halt(halt);
    }

    fn register(&self, metrics: Box<dyn Collector>) {
        // A check before a restore would otherwise leave a second copy of each metric.
        if self.claim.is_some() {
            self.attempt.state.metrics.lock().register_collector(metrics);
        }
    }
}
