//! The job's one budget of skips. Worker 0 keeps it, and the others ask with a byte for each skip.
//!
//! The budget itself is not saved. Each worker checkpoints the skips that it made before its
//! snapshot, and the next attempt's budget starts from their sum.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use streamjob_api::{Duration, OnError, SkipLimit};
use streamjob_worker::{
    clock::now,
    crashed,
    workload::{Context, Halt},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::failure::FailureSignal;

/// The number of skips by the time at which they were made, for `skipWindow`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecentSkips(BTreeMap<u64, u64>);

impl RecentSkips {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Times are rounded up to a hundredth of the window, which bounds what a checkpoint holds.
    pub fn add(&mut self, count: u64, now: u64, window: Duration) {
        self.within(now, window);
        *self.0.entry(now.next_multiple_of(window.millis().div_ceil(100))).or_default() += count;
    }

    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(time, count)| *self.0.entry(time).or_default() += count);
    }

    /// Forgets the skips from before the window, and counts the others.
    pub fn within(&mut self, now: u64, window: Duration) -> u64 {
        self.0.retain(|time, _| time.saturating_add(window.millis()) > now);
        self.0.values().sum()
    }
}

pub enum SkipBudget {
    Local(Arc<Mutex<Budget>>),
    Remote(tokio::sync::Mutex<TcpStream>, Arc<FailureSignal>),
}

pub struct Budget {
    limit: u64,
    window: Option<Duration>,
    total: u64,
    recent: RecentSkips,
}

impl Budget {
    fn take(&mut self, now: u64) -> bool {
        let granted = self.window.map_or(self.total, |window| self.recent.within(now, window)) < self.limit;
        if granted {
            self.total += 1;
            self.window.inspect(|window| self.recent.add(1, now, *window));
        }
        granted
    }
}

fn take(budget: &Mutex<Budget>) -> bool {
    budget.lock().take(now())
}

impl SkipBudget {
    /// `None` if the limit is 0 or there is none. `total` and `recent` are the whole job's skips up
    /// to the restored checkpoint.
    pub async fn open(
        spec: &OnError,
        (total, recent): (u64, RecentSkips),
        context: &Context,
        failure_signal: &Arc<FailureSignal>,
    ) -> Result<Option<Self>, Halt> {
        let SkipLimit::AtMost(limit @ 1..) = spec.skip_limit() else { return Ok(None) };
        let sockets = context.host.connect("skips").await?.into_iter().flatten().map(|socket| {
            socket.set_nonblocking(true)?;
            socket.set_nodelay(true)?;
            TcpStream::from_std(socket)
        });
        let mut sockets = sockets.collect::<Result<Vec<_>, _>>().map_err(crashed)?;
        if context.worker > 0 {
            return Ok(Some(Self::Remote(sockets.swap_remove(0).into(), failure_signal.clone())));
        }
        let budget = Budget { limit, window: spec.skip_window, total, recent };
        let budget = Arc::new(Mutex::new(budget));
        for mut socket in sockets {
            let budget = budget.clone();
            tokio::spawn(async move {
                while socket.read_u8().await.is_ok() && socket.write_u8(take(&budget).into()).await.is_ok() {}
            });
        }
        Ok(Some(Self::Local(budget)))
    }

    pub async fn take(&self) -> bool {
        match self {
            Self::Local(budget) => take(budget),
            Self::Remote(socket, failure_signal) => {
                let mut socket = socket.lock().await;
                if let (Ok(()), Ok(granted)) = (socket.write_u8(0).await, socket.read_u8().await) {
                    return granted == 1;
                }
                // Taking a lost connection for a refusal would fail the job for good.
                failure_signal.raise(Halt::PeerLost);
                std::future::pending().await
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_counts_the_skips_of_earlier_attempts() {
        let mut budget = Budget { limit: 3, window: None, total: 2, recent: RecentSkips::default() };
        assert_eq!([0, 0, u64::MAX].map(|now| budget.take(now)), [true, false, false]);
    }

    #[test]
    fn a_window_gives_each_skip_back_once_it_has_passed() {
        let window = Some(Duration::from_secs(10));
        let mut budget = Budget { limit: 2, window, total: 99, recent: RecentSkips::default() };
        let answers = [1000, 5000, 10_999, 11_000, 11_001, 15_000].map(|now| budget.take(now));
        assert_eq!(answers, [true, true, false, true, false, true]);
    }
}
