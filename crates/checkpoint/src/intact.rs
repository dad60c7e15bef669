//! Finds the newest intact checkpoint, to tell a person which restore gets past a bad log.

use streamjob_api::Reason;

use super::{
    Log,
    error::{Damage, Error, Result, fatal},
    scan::{MOST_SCANS, Scan},
    verified::{Search, Verified},
};

enum Newest {
    Intact(u64),
    NoneIntact,
    /// A running job replaces its checkpoints faster than they can be verified.
    Unknown,
}

impl Log {
    pub(super) async fn damaged(&self, damage: &Damage) -> Error {
        // A file can go bad without a change in the listing.
        self.search.lock().await.verified.retain(|path, found| *path != damage.object || found.is_err());
        self.needs_restore(Reason::CheckpointDamaged, format!("{}/{damage}. Put the object back.", self.url())).await
    }

    /// A failure that only a restore gets past, with the restore that would work.
    pub(super) async fn needs_restore(&self, reason: Reason, cause: String) -> Error {
        let mut search = self.search.lock().await;
        let way_out = match self.newest_intact(&mut search).await {
            Ok(Newest::Intact(id)) => format!(
                "Or go back to checkpoint {id}, the newest intact one, which repeats the output since then: \
                 set spec.restore to {{token: <new text>, from: Checkpoint, checkpoint: {id}}}."
            ),
            Ok(Newest::NoneIntact) => {
                "Or, as no checkpoint there is intact, set spec.restore to {token: <new text>, from: Empty} \
                 or {token: <new text>, from: Savepoint, savepoint: <name>}."
                    .into()
            }
            Ok(Newest::Unknown) => format!(
                "Or suspend the job, which keeps replacing its checkpoints, find an intact one with \
                 `streamjob inspect {}`, and name it in spec.restore.",
                self.url()
            ),
            Err(error) => return error,
        };
        *search = Search::default();
        fatal(reason, format!("{cause} {way_out}"))
    }

    /// How many files a search that an outage interrupted has read.
    pub(super) fn files_searched(&self) -> usize {
        self.search.try_lock().map_or(0, |search| search.verified.len())
    }

    async fn newest_intact(&self, search: &mut Search) -> Result<Newest> {
        let mut found = None;
        for _ in 0..MOST_SCANS {
            search.forget_changed(self.objects(None).await?);
            let sizes = search.listed.iter().map(|(path, object)| (path.clone(), object.size)).collect();
            let scan = self.scan_from(sizes).await?;
            if let Some(id) = found.filter(|id| scan.kept().iter().any(|kept| kept.id == *id)) {
                return Ok(Newest::Intact(id));
            }
            found = self.first_intact(&scan, &mut search.verified).await?;
            // A running job may have collected the one that was found, or those that seemed damaged.
            if !self.has_moved(&scan).await? {
                return Ok(found.map_or(Newest::NoneIntact, Newest::Intact));
            }
        }
        Ok(Newest::Unknown)
    }

    async fn first_intact(&self, scan: &Scan, verified: &mut Verified) -> Result<Option<u64>> {
        for kept in scan.kept().iter().rev() {
            if let Ok(checkpoint) = self.checkpoint(kept.id).await?
                && self.check_sizes(&checkpoint, &scan.objects).await?.is_ok()
                && self.verify(&checkpoint, verified).await?.is_ok()
            {
                return Ok(Some(kept.id));
            }
        }
        Ok(None)
    }
}
