//! Keeps a job from collecting while a savepoint is copied.
//!
//! The job lists the log after each commit and before it collects. So it either sees a pause, or deletes
//! nothing that a checkpoint which is read after the pause was written still needs.

use object_store::path::Path;
use streamjob_api::{Duration, Timestamp};

use super::{Log, error::Result, layout};

/// How long a copy may keep the job from collecting, should the copier die.
const LENGTH: Duration = Duration::from_secs(30 * 60);
const RENEW_AFTER: Duration = Duration::from_secs(5 * 60);

pub(super) type Clock = Box<dyn Fn() -> Timestamp + Send + Sync>;

pub(super) struct Pause {
    log: Log,
    savepoint: String,
    clock: Clock,
    renew_at: Timestamp,
    /// Includes those whose write failed, since only the reply may have been lost.
    written: Vec<Path>,
}

impl Pause {
    pub fn new(log: Log, savepoint: &str, clock: Clock) -> Self {
        Self { log, savepoint: savepoint.into(), clock, renew_at: Timestamp::MIN, written: Vec::new() }
    }

    /// Begins the pause, or extends it if that is due.
    pub async fn renew(&mut self) -> Result<()> {
        let now = (self.clock)();
        if now >= self.renew_at {
            let path = layout::pause(LENGTH.after(now), &self.savepoint);
            self.written.push(path.clone());
            self.log.touch(&path).await?;
            self.renew_at = RENEW_AFTER.after(now);
        }
        Ok(())
    }

    pub async fn end(&mut self) {
        self.renew_at = Timestamp::MIN;
        // The pause ends by itself if this fails.
        self.log.delete(std::mem::take(&mut self.written)).await.ok();
    }
}
