//! The part of `streamjob inspect` that reads a pipeline's state.

use streamjob_api::{Failure, Reason};
use streamjob_checkpoint::{Log, Part};
use streamjob_engine::SavedStates;

use super::{
    error::Error,
    output::{print_more, size, table},
};

/// Each step's size, as JSON and as text. `None` if no step has state, or the checkpoint is a program's.
pub async fn sizes(log: &Log, parts: &[Part]) -> Result<Option<(serde_json::Value, String)>, Error> {
    let sizes = match SavedStates::open(log, parts).await.and_then(|states| states.sizes()) {
        Ok(sizes) if !sizes.is_empty() => sizes,
        Err(failure) if failure.reason != Reason::IncompatibleState => return Err(explain(failure)),
        _ => return Ok(None),
    };
    let header = ["STEP", "SIZE", "FILES", "HOLDS"].map(String::from);
    let rows = sizes.iter().map(|it| [it.step.clone(), size(it.bytes), it.files.to_string(), it.fingerprint.clone()]);
    Ok(Some((serde_json::json!(sizes), table([header].into_iter().chain(rows)))))
}

pub async fn print_entries(log: &Log, parts: &[Part], step: &str, key: Option<&str>) -> Result<(), Error> {
    let states = SavedStates::open(log, parts).await.map_err(|failure| match failure.reason {
        Reason::IncompatibleState => {
            Error::Input("--step needs a pipeline's checkpoint, of this release or an earlier one".into())
        }
        _ => explain(failure),
    })?;
    let mut printed = Ok(());
    let print = |lines: &[u8]| {
        printed = print_more("", &String::from_utf8_lossy(lines));
        printed.is_ok()
    };
    states.entries(step, key, print).await.map_err(explain)?;
    printed
}

fn explain(Failure { reason, message, .. }: Failure) -> Error {
    match reason {
        Reason::InvalidSpec => Error::Input(message),
        Reason::CheckpointDamaged => Error::Other(format!(
            "{message} If the job is running, it may just have collected this checkpoint: try again."
        )),
        _ => Error::Other(message),
    }
}
