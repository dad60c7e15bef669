//! Notices that this process was frozen, and so may have been replaced without knowing it.

use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

const TICK: Duration = Duration::from_millis(250);
/// Below the shortest silence after which a worker counts as lost.
const SHORTEST_PAUSE: Duration = Duration::from_millis(750);

pub(crate) struct Pauses(Mutex<Seen>);

struct Seen {
    /// Both clocks, since the monotonic one stands still while a machine is suspended.
    at: (Instant, SystemTime),
    pauses: u64,
}

impl Default for Pauses {
    fn default() -> Self {
        Self(Mutex::new(Seen { at: (Instant::now(), SystemTime::now()), pauses: 0 }))
    }
}

impl Pauses {
    /// How many pauses there have been. It reads the clocks itself, since its caller may wake before the ticker.
    pub fn count(&self) -> u64 {
        let mut seen = self.0.lock();
        let now = (Instant::now(), SystemTime::now());
        let gap = (now.0 - seen.at.0).max(now.1.duration_since(seen.at.1).unwrap_or_default());
        *seen = Seen { at: now, pauses: seen.pauses + u64::from(gap >= SHORTEST_PAUSE) };
        seen.pauses
    }

    /// Shows, for as long as it is polled, that the process runs.
    pub async fn tick(&self) {
        loop {
            self.count();
            tokio::time::sleep(TICK).await;
        }
    }
}
