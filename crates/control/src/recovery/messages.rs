//! Phrases that both events and conditions use.

use streamjob_api::protocol::Stage;

use super::{Revision, draft::Draft, observed::Input};

/// Which checkpoint the next attempt starts from, as the end of a sentence.
pub fn origin(input: &Input, draft: &Draft, revision: &Revision) -> String {
    match (draft.status.last_checkpoint, &revision.spec.checkpointing) {
        (Some(checkpoint), Some(_)) => {
            let still_committing =
                draft.workers(input).iter().any(|(index, worker)| *index == 0 && worker.is_at(Stage::Running));
            format!(
                "from checkpoint {}{}",
                checkpoint.id,
                if still_committing && revision.capabilities().may_commit_after_failure {
                    " or a later one"
                } else {
                    ""
                }
            )
        }
        (None, Some(_)) => "from the newest checkpoint; none is known, and without one state starts empty".into(),
        (_, None) => "without a checkpoint: state starts empty, and output may repeat".into(),
    }
}

pub fn running_message(draft: &Draft, revision: &Revision) -> String {
    let (attempt, workers) = (draft.status.attempt, revision.spec.parallelism);
    let origin = match draft.status.restored_from {
        Some(from) => format!(", resumed from checkpoint {}", from.id),
        None if attempt > 1 => ", with no checkpoint to resume from: state starts empty".into(),
        None => String::new(),
    };
    let unit = revision.capabilities().parallelism_unit;
    format!("attempt {attempt} is running on {workers} {unit}{}{origin}", if workers == 1 { "" } else { "s" })
}

pub fn suspended_message(draft: &Draft) -> String {
    let at = draft.status.last_checkpoint.map(|checkpoint| format!(" at checkpoint {}", checkpoint.id));
    format!("suspended{}", at.unwrap_or_default())
}
