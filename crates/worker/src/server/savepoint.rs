//! A worker that only copies a job's newest checkpoint to a savepoint.

use std::time::Duration;

use streamjob_api::{
    Failure,
    protocol::{Report, SavepointTask, env},
};
use streamjob_checkpoint::Error;
use tokio::time::{Instant, sleep};
use tracing::warn;

use crate::{crashed, workloads::Saver};

/// The task serves no report, so its exit is the only way to tell of an outage.
const LONGEST_OUTAGE: Duration = Duration::from_secs(30);

pub(crate) async fn run(task: &str) -> Result<Report, Failure> {
    let task: SavepointTask =
        serde_json::from_str(task).map_err(|error| crashed(format!("{}: {error}", env::SAVEPOINT_TASK)))?;
    let (mut saver, mut clock) = (Saver::new(&task)?, OutageClock::default());
    loop {
        match saver.save().await {
            Ok(report) => return Ok(report),
            Err(Error::Fatal(failure)) => return Err(failure),
            Err(outage) if clock.stalled_for(saver.files_done(), Instant::now()) > LONGEST_OUTAGE => {
                return Err(crashed(outage.to_string()));
            }
            Err(outage) => warn!("waiting: {outage}"),
        }
        sleep(Duration::from_secs(2)).await;
    }
}

/// Measures how long tries have failed without getting any further.
#[derive(Default)]
struct OutageClock {
    files_done: usize,
    since: Option<Instant>,
}

impl OutageClock {
    fn stalled_for(&mut self, files_done: usize, now: Instant) -> Duration {
        if files_done > self.files_done {
            *self = Self { files_done, since: None };
        }
        now - *self.since.get_or_insert(now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_try_that_gets_further_resets_the_outage_clock() {
        let (mut clock, start) = (OutageClock::default(), Instant::now());
        for (second, files_done, stalled) in [(0, 0, 0), (20, 0, 20), (600, 5, 0), (610, 4, 10), (640, 5, 40)] {
            let now = start + Duration::from_secs(second);
            assert_eq!(clock.stalled_for(files_done, now).as_secs(), stalled, "at {second}");
        }
    }
}
