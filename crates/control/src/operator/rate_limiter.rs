//! How much of the API server the jobs may use. Without limits, a thousand jobs that are applied
//! or fail together would drown it, and their reports of progress alone would slow every recovery.

use std::{pin::pin, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, timeout},
};

const DECISIONS_AT_ONCE: usize = 8;
const LONGEST_TURN: Duration = Duration::from_secs(1);
const BETWEEN_PROGRESS_WRITES: Duration = Duration::from_millis(50);

pub type Turn = OwnedSemaphorePermit;

/// Two lanes, so that no recovery waits behind reports of progress. In each, first come is first served.
pub struct Turns {
    decisions: Arc<Semaphore>,
    next_progress: Mutex<Instant>,
}

impl Default for Turns {
    fn default() -> Self {
        Self { decisions: Arc::new(Semaphore::new(DECISIONS_AT_ONCE)), next_progress: Mutex::new(Instant::now()) }
    }
}

impl Turns {
    pub async fn for_decision(&self) -> Option<Turn> {
        self.decisions.clone().acquire_owned().await.ok()
    }

    /// Books a time and does not wait for it, since a job that stood in a queue would not notice a death.
    pub fn for_progress(&self) -> Instant {
        let mut next = self.next_progress.lock();
        let booked = Instant::now().max(*next);
        *next = booked + BETWEEN_PROGRESS_WRITES;
        booked
    }
}

/// Slow work goes on without its turn, so that one namespace's hanging webhook holds up no other's recovery.
pub async fn spend<T>(turn: Option<Turn>, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    if let Some(_held) = turn
        && let Ok(done) = timeout(LONGEST_TURN, &mut work).await
    {
        return done;
    }
    work.await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn jobs_that_hang_keep_the_next_waiting_for_one_turn_and_still_finish() {
        let (turns, began) = (Turns::default(), Instant::now());
        let mut slow = Vec::new();
        for _ in 0..DECISIONS_AT_ONCE {
            slow.push(tokio::spawn(spend(turns.for_decision().await, tokio::time::sleep(30 * LONGEST_TURN))));
        }
        assert!(turns.for_decision().await.is_some());
        assert_eq!(began.elapsed(), LONGEST_TURN);
        futures::future::try_join_all(slow).await.unwrap();
        assert_eq!(began.elapsed(), 30 * LONGEST_TURN);
    }

    #[tokio::test(start_paused = true)]
    async fn progress_is_spaced_out_and_a_quiet_time_saves_nothing_up() {
        let turns = Turns::default();
        for _ in 0..2 {
            tokio::time::sleep(Duration::from_secs(60)).await;
            let waits = [(); 3].map(|()| (turns.for_progress() - Instant::now()).as_millis());
            assert_eq!(waits, [0, 50, 100]);
        }
    }
}
