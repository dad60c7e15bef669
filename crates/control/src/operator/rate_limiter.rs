//! Limits the requests of all jobs to the API server. Otherwise a thousand jobs that are applied or fail together
//! would overload it, and their progress writes alone would slow every recovery.

use std::{pin::pin, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, sleep, timeout},
};

const DECISIONS_AT_ONCE: usize = 8;
const MAX_PERMIT_TIME: Duration = Duration::from_secs(1);
const BETWEEN_PROGRESS_WRITES: Duration = Duration::from_millis(50);
/// A restart is several decisions, with short gaps between them.
const ONE_RESTART: Duration = Duration::from_millis(200);
/// The workers that a queue of decisions has started have yet to restore.
const AFTER_QUEUE: Duration = Duration::from_secs(2);
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);
const LONGEST_DEFERRAL: Duration = Duration::from_secs(10);

pub type Permit = OwnedSemaphorePermit;

/// Decisions and progress writes have separate queues, so that no recovery waits behind progress writes. Each is
/// first come, first served.
pub struct RateLimiter {
    decisions: Arc<Semaphore>,
    next_progress: Mutex<Instant>,
}

impl Default for RateLimiter {
    fn default() -> Self {
        Self { decisions: Arc::new(Semaphore::new(DECISIONS_AT_ONCE)), next_progress: Mutex::new(Instant::now()) }
    }
}

impl RateLimiter {
    pub async fn acquire_decision(&self) -> Option<Permit> {
        self.decisions.clone().acquire_owned().await.ok()
    }

    /// Waits while decisions are queueing, but not for ever. What no recovery depends on then does not slow a crowd's.
    pub async fn until_no_queue(&self) {
        let room = async {
            let mut end = Instant::now() + ONE_RESTART;
            while Instant::now() < end {
                if self.decisions.available_permits() == 0 {
                    end = Instant::now() + AFTER_QUEUE;
                }
                sleep(BETWEEN_LOOKS).await;
            }
        };
        timeout(LONGEST_DEFERRAL, room).await.ok();
    }

    /// Reserves a time for a progress write. It does not wait, since the job must go on noticing failures until
    /// then.
    pub fn reserve_progress_write(&self) -> Instant {
        let mut next = self.next_progress.lock();
        let reserved = Instant::now().max(*next);
        *next = reserved + BETWEEN_PROGRESS_WRITES;
        reserved
    }
}

/// Runs `work`, and releases the permit early if that is slow, so that a hanging webhook in one namespace does not
/// delay other namespaces' recoveries.
pub async fn run_with_permit<T>(permit: Option<Permit>, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    if let Some(_held) = permit
        && let Ok(done) = timeout(MAX_PERMIT_TIME, &mut work).await
    {
        return done;
    }
    work.await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn jobs_that_hang_lose_their_permits_and_still_finish() {
        let (rate_limiter, began) = (RateLimiter::default(), Instant::now());
        let mut slow = Vec::new();
        for _ in 0..DECISIONS_AT_ONCE {
            slow.push(tokio::spawn(run_with_permit(
                rate_limiter.acquire_decision().await,
                tokio::time::sleep(30 * MAX_PERMIT_TIME),
            )));
        }
        assert!(rate_limiter.acquire_decision().await.is_some());
        assert_eq!(began.elapsed(), MAX_PERMIT_TIME);
        futures::future::try_join_all(slow).await.unwrap();
        assert_eq!(began.elapsed(), 30 * MAX_PERMIT_TIME);
    }

    #[tokio::test(start_paused = true)]
    async fn other_requests_wait_for_queued_decisions_but_not_for_ever() {
        let (rate_limiter, began) = (RateLimiter::default(), Instant::now());
        rate_limiter.until_no_queue().await;
        assert_eq!(began.elapsed(), ONE_RESTART);
        let _permits =
            futures::future::join_all([(); DECISIONS_AT_ONCE].map(|()| rate_limiter.acquire_decision())).await;
        rate_limiter.until_no_queue().await;
        assert_eq!(began.elapsed(), ONE_RESTART + LONGEST_DEFERRAL);
    }

    #[tokio::test(start_paused = true)]
    async fn progress_is_spaced_out_and_a_quiet_time_saves_nothing_up() {
        let rate_limiter = RateLimiter::default();
        for _ in 0..2 {
            tokio::time::sleep(Duration::from_secs(60)).await;
            let waits = [(); 3].map(|()| (rate_limiter.reserve_progress_write() - Instant::now()).as_millis());
            assert_eq!(waits, [0, 50, 100]);
        }
    }
}
