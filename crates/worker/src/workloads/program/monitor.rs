//! Tells a program that finished from one that the kubelet stopped by mistake.
//!
//! While the sidecar is frozen or starved, the program's liveness probe times out, and the kubelet
//! sends SIGTERM. A program that exits 0 on that would pass for finished, and complete the job.

use std::time::{Duration, Instant};

use streamjob_api as api;
use streamjob_api::{Failure, Reason};

/// How long the last snapshot waits for the program to exit.
pub(crate) const STOP_TIME: api::Duration = api::Duration::from_secs(15);
/// A gap between two observations that is long enough for one probe to have timed out.
const PAUSE: Duration = Duration::from_secs(5);

pub(crate) struct ExitMonitor {
    observed: Instant,
    /// An exit before this time may be the result of a pause.
    doubt_until: Instant,
    /// The program may not have started yet, but it has not been seen to be gone.
    was_alive: bool,
    outcome: Result<(), Failure>,
}

impl ExitMonitor {
    pub fn new(now: Instant) -> Self {
        Self { observed: now, doubt_until: now, was_alive: true, outcome: Ok(()) }
    }

    /// Call it about once a second. Fails if the program exited during a pause or soon after.
    pub fn observe(&mut self, now: Instant, alive: bool) -> Result<(), Failure> {
        if now - std::mem::replace(&mut self.observed, now) > PAUSE {
            self.doubt_until = now + STOP_TIME.std();
        }
        if std::mem::replace(&mut self.was_alive, alive) && !alive && now < self.doubt_until {
            let message = "the `streamjob` container was paused or starved, so the kubelet stopped the program";
            self.outcome = Err(Failure::new(Reason::Unresponsive, message));
        }
        self.outcome.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Observes at these seconds, with the program alive before `gone`.
    fn is_trusted(seconds: impl IntoIterator<Item = u64>, gone: u64) -> bool {
        let start = Instant::now();
        let mut monitor = ExitMonitor::new(start);
        seconds.into_iter().all(|second| monitor.observe(start + Duration::from_secs(second), second < gone).is_ok())
    }

    #[test]
    fn only_an_exit_during_or_just_after_a_pause_is_doubted() {
        let paused = || (1..10).chain(30..90);
        assert!(is_trusted(1..90, 20));
        assert_eq!([5, 20, 35, 60].map(|gone| is_trusted(paused(), gone)), [true, false, false, true]);
    }
}
