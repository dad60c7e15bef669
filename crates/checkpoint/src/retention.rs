//! Which checkpoints are kept.

use streamjob_api::{CheckpointSummary, Checkpointing, Duration, Timestamp};

/// Thins `kept`, which is oldest first, to the newest few and the first of each recent hour.
pub(super) fn retain(kept: &mut Vec<CheckpointSummary>, settings: &Checkpointing, now: Timestamp) {
    let mut older = kept.len().saturating_sub(settings.retain().max(1) as usize);
    let mut last_hour = None;
    kept.retain(|checkpoint| {
        if older == 0 {
            return true;
        }
        older -= 1;
        let hour = Some(checkpoint.time.as_second().div_euclid(3600));
        let first_of_hour = std::mem::replace(&mut last_hour, hour) != hour;
        first_of_hour && Duration::between(checkpoint.time, now) < settings.retain_for()
    });
}
