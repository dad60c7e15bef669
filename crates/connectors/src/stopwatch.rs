//! Divides wall-clock time into busy, blocked and idle. Time whole batches with it, never single rows.

use std::{
    future::poll_fn,
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use streamjob_api::Failure;
use streamjob_worker::crashed;

tokio::task_local! {
    /// The stopwatch of the call that is being polled.
    static CURRENT: Stopwatch;
}

/// Time is busy while any busy span is open, else blocked while any blocked span is, and else idle.
#[derive(Clone, Default)]
pub struct Stopwatch(Arc<Mutex<State>>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Times {
    pub busy: Duration,
    pub blocked: Duration,
}

#[derive(Default)]
struct State {
    busy_spans: i32,
    blocked_spans: i32,
    /// `times` counts up to here.
    counted: Option<Instant>,
    times: Times,
}

impl State {
    fn change(&mut self, busy: i32, blocked: i32, now: Instant) {
        let passed = now - self.counted.replace(now).unwrap_or(now);
        if self.busy_spans > 0 {
            self.times.busy += passed;
        } else if self.blocked_spans > 0 {
            self.times.blocked += passed;
        }
        self.busy_spans += busy;
        self.blocked_spans += blocked;
    }
}

/// Lasts until it is dropped.
#[must_use]
pub struct Span {
    stopwatch: Stopwatch,
    busy: i32,
    blocked: i32,
}

impl Drop for Span {
    fn drop(&mut self) {
        self.stopwatch.0.lock().change(-self.busy, -self.blocked, Instant::now());
    }
}

impl Stopwatch {
    fn span(&self, busy: i32, blocked: i32) -> Span {
        self.0.lock().change(busy, blocked, Instant::now());
        Span { stopwatch: self.clone(), busy, blocked }
    }

    pub fn busy(&self) -> Span {
        self.span(1, 0)
    }

    pub fn blocked(&self) -> Span {
        self.span(0, 1)
    }

    /// Suspends one busy span, which the caller must have open.
    pub fn pause(&self) -> Span {
        self.span(-1, 0)
    }

    pub fn is_blocked(&self) -> bool {
        self.0.lock().blocked_spans > 0
    }

    /// The times so far, with those of open spans: a call that never returns must show too.
    pub fn read(&self) -> Times {
        let mut state = self.0.lock();
        state.change(0, 0, Instant::now());
        state.times
    }

    /// Runs `call`. It is busy while it computes, here or through [`compute`], and not while it waits.
    pub async fn time<T>(&self, call: impl Future<Output = T>) -> T {
        let mut call = pin!(CURRENT.scope(self.clone(), call));
        poll_fn(|context| {
            let _busy = self.busy();
            call.as_mut().poll(context)
        })
        .await
    }
}

/// Does `work` on another thread. The caller counts as busy meanwhile, and not as waiting for its destination.
pub async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Failure> {
    let _busy = CURRENT.try_with(Stopwatch::busy).ok();
    tokio::task::spawn_blocking(work).await.map_err(crashed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn busy_time_goes_before_blocked_time_and_overlaps_count_once() {
        let (mut state, start) = (State::default(), Instant::now());
        // At each second: the change in busy spans, and in blocked ones.
        for (second, busy, blocked) in [(0, 0, 1), (2, 1, 0), (3, 1, 0), (4, -1, 0), (5, -1, 0), (7, 0, -1), (9, 0, 0)]
        {
            state.change(busy, blocked, start + Duration::from_secs(second));
        }
        assert_eq!(state.times, Times { busy: Duration::from_secs(3), blocked: Duration::from_secs(4) });
    }

    #[tokio::test]
    async fn work_on_another_thread_keeps_its_caller_busy() {
        let (stopwatch, (release, released)) = (Stopwatch::default(), std::sync::mpsc::channel::<()>());
        let mut call = pin!(stopwatch.time(compute(move || released.recv())));
        assert!(futures::poll!(&mut call).is_pending());
        assert_eq!(stopwatch.0.lock().busy_spans, 1);
        release.send(()).unwrap();
        call.await.unwrap().unwrap();
        assert_eq!(stopwatch.0.lock().busy_spans, 0);
    }
}
