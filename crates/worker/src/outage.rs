//! An outage is no failure: it is waited out, and the report says why.

use std::{convert::Infallible, fmt::Display, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use streamjob_api::Hold;

use super::workload::Host;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const BACKOFF: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).with_max_delay(LONGEST_PAUSE).without_max_times();

/// Tries `op` until it works. From its first error until then, or until this future is dropped,
/// `who` holds with `reason` and the error's text. Waits that overlap need different `who`s.
pub async fn wait_out<T, E: Display, F: Future<Output = Result<T, E>>>(
    host: &dyn Host,
    who: &str,
    reason: &str,
    op: impl FnMut() -> F,
) -> T {
    let hold = |error| Ok::<_, Infallible>(Hold::new(reason, format!("{who}: {error}")));
    let Ok(value) = retry(host, who, op, hold).await;
    value
}

/// Like [`wait_out`], but `classify` gives the hold for an error that is an outage, and passes on any other.
pub async fn retry<T, E, Fatal, F: Future<Output = Result<T, E>>>(
    host: &dyn Host,
    who: &str,
    mut op: impl FnMut() -> F,
    classify: impl Fn(E) -> Result<Hold, Fatal>,
) -> Result<T, Fatal> {
    let mut waiting = Waiting::new(host, who);
    loop {
        let hold = match op().await {
            Ok(value) => return Ok(value),
            Err(error) => classify(error)?,
        };
        waiting.pause(hold).await;
    }
}

/// The pauses between tries, which double from 100 ms up to 2 s. Dropping it clears the hold.
pub struct Waiting<'a> {
    host: &'a dyn Host,
    who: &'a str,
    /// None until the first pause, and so while there is no hold to clear.
    pauses: Option<<ExponentialBuilder as BackoffBuilder>::Backoff>,
}

impl<'a> Waiting<'a> {
    pub fn new(host: &'a dyn Host, who: &'a str) -> Self {
        Self { host, who, pauses: None }
    }

    /// Holds, and sleeps until the next try is due.
    pub async fn pause(&mut self, hold: Hold) {
        self.host.hold(self.who, Some(hold));
        let pause = self.pauses.get_or_insert_with(|| BACKOFF.build()).next().unwrap_or(LONGEST_PAUSE);
        tokio::time::sleep(pause).await;
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if self.pauses.is_some() {
            self.host.hold(self.who, None);
        }
    }
}
