//! The job's one budget of skips. Worker 0 keeps it, and the others ask with a byte for each skip.
//!
//! The ledger itself is not saved. Each worker checkpoints the skips that it made before the cut,
//! and the next attempt's ledger starts from their sum.

use std::sync::Arc;

use parking_lot::Mutex;
use streamjob_api::Duration;
use streamjob_worker::{
    crashed,
    workload::{Context, Halt},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::{Counts, RecentSkips, now};
use crate::alarm::Alarm;

pub enum Ledger {
    Here(Arc<Mutex<Budget>>),
    There(tokio::sync::Mutex<TcpStream>, Arc<Alarm>),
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

impl Ledger {
    pub async fn open(
        limit: u64,
        window: Option<Duration>,
        spent: &Counts,
        context: &Context,
        alarm: &Arc<Alarm>,
    ) -> Result<Self, Halt> {
        let sockets = context.host.connect("skips").await?.into_iter().flatten().map(|socket| {
            socket.set_nonblocking(true)?;
            socket.set_nodelay(true)?;
            TcpStream::from_std(socket)
        });
        let mut sockets = sockets.collect::<Result<Vec<_>, _>>().map_err(crashed)?;
        if context.worker > 0 {
            return Ok(Self::There(sockets.swap_remove(0).into(), alarm.clone()));
        }
        let budget = Budget { limit, window, total: spent.records.skipped, recent: spent.recent.clone() };
        let budget = Arc::new(Mutex::new(budget));
        for mut socket in sockets {
            let budget = budget.clone();
            tokio::spawn(async move {
                while socket.read_u8().await.is_ok() && socket.write_u8(take(&budget).into()).await.is_ok() {}
            });
        }
        Ok(Self::Here(budget))
    }

    pub async fn take(&self) -> bool {
        match self {
            Self::Here(budget) => take(budget),
            Self::There(socket, alarm) => {
                let mut socket = socket.lock().await;
                if let (Ok(()), Ok(granted)) = (socket.write_u8(0).await, socket.read_u8().await) {
                    return granted == 1;
                }
                // No answer is not a refusal, which would fail the job for good.
                alarm.raise(Halt::PeerLost);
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
