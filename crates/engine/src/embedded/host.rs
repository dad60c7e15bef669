//! What stands in for the worker.

use std::{collections::BTreeMap, net::TcpStream, time::Instant};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use streamjob_api::{Duration, Failure, Hold, NoticeKind, Reason};
use streamjob_checkpoint::StateFile;
use streamjob_worker::{
    crashed,
    workload::{Halt, Host},
};

const OUTAGE_CHECK_INTERVAL: std::time::Duration = std::time::Duration::from_millis(100);

#[derive(Default)]
pub struct EmbeddedHost {
    /// By who waits, with the time since when.
    holds: Mutex<BTreeMap<String, (Hold, Instant)>>,
    notices: Mutex<BTreeMap<(NoticeKind, String), String>>,
}

impl EmbeddedHost {
    /// Returns once an outage has lasted for `wait`.
    pub async fn outage(&self, wait: Duration) -> Failure {
        loop {
            tokio::time::sleep(OUTAGE_CHECK_INTERVAL).await;
            if let Some((hold, _)) = self.holds.lock().values().find(|(_, since)| since.elapsed() >= wait.std()) {
                let message =
                    format!("{}; gave up after {wait}, which --wait sets", hold.message.trim_end_matches('.'));
                return Failure::new(Reason::Unresponsive, message);
            }
        }
    }

    pub fn hold_message(&self) -> Option<String> {
        self.holds.lock().values().next().map(|(hold, _)| hold.message.clone())
    }

    /// A sentence for each outage and each notice.
    pub fn warnings(&self) -> Vec<String> {
        let holds = Vec::from_iter(self.holds.lock().values().map(|(hold, _)| hold.message.clone()));
        holds.into_iter().chain(self.notices.lock().values().cloned()).collect()
    }
}

#[async_trait]
impl Host for EmbeddedHost {
    async fn write_state(&self, name: &str, _: Bytes) -> Result<StateFile, Failure> {
        Err(crashed(format_args!("cannot store {name}, since this run takes no checkpoints")))
    }

    async fn read_state(&self, file: &StateFile) -> Result<Bytes, Failure> {
        Err(crashed(format_args!("cannot read {}, since this run takes no checkpoints", file.name)))
    }

    async fn connect(&self, _: &str) -> Result<Vec<Option<TcpStream>>, Halt> {
        Ok(vec![None])
    }

    fn hold(&self, who: &str, hold: Option<Hold>) {
        let mut holds = self.holds.lock();
        let since = holds.remove(who).map_or_else(Instant::now, |(_, since)| since);
        holds.extend(hold.map(|hold| (who.to_owned(), (hold, since))));
    }

    fn is_holding(&self) -> bool {
        !self.holds.lock().is_empty()
    }

    fn warn(&self, _: Option<Hold>) {}

    fn notice(&self, kind: NoticeKind, subject: &str, message: Option<String>) {
        let key = (kind, subject.to_owned());
        match message {
            Some(message) => self.notices.lock().insert(key, message),
            None => self.notices.lock().remove(&key),
        };
    }

    /// The next snapshot returns the same cause.
    fn halt(&self, _: Halt) {}

    fn register(&self, _: Box<dyn Collector>) {}
}
