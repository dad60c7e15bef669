//! How an attempt learns that a later one has claimed the log.

use streamjob_api::Reason;

use super::{
    Log,
    entry::Writer,
    error::{Error, Result, fatal},
};

impl Log {
    /// Fails as `Fenced` if an attempt has claimed the log since `claim`, which a job of this `uid` made.
    pub async fn confirm_claim(&self, uid: &str, claim: u64) -> Result<()> {
        let highest = self.list().await?.highest();
        if highest <= claim {
            return Ok(());
        }
        match self.entry(highest).await? {
            Ok(head) if head.writer.claim == claim => Ok(()),
            Ok(head) => Err(fenced(self, uid, Some(&head.writer))),
            // Most likely it was collected after the listing.
            Err(damage) => Err(Error::Outage(format!("{}/{damage}", self.url()))),
        }
    }
}

/// The failure of an attempt of `uid` that has lost the log to `winner`.
pub(super) fn fenced(log: &Log, uid: &str, winner: Option<&Writer>) -> Error {
    let who = match winner {
        Some(winner) if winner.uid == uid => format!("attempt {} of this job", winner.attempt),
        Some(winner) => format!("another job of this name (UID {})", winner.uid),
        None => "another attempt".into(),
    };
    let message = format!(
        "{who} has taken over {}, so this attempt commits nothing. To take the checkpoints back, stop the other, \
         then delete this job and apply it again. To run both, give this one another storage URL and \
         `spec.restore: {{token: <new>, from: Empty}}`.",
        log.url()
    );
    fatal(Reason::Fenced, message)
}
