//! Finds out what state a log is in, and what to tell a person if it is a bad one.

use std::collections::BTreeSet;

use object_store::path::Path;
use streamjob_api::{CheckpointSummary, Reason};

use super::{
    Checkpoint, Log,
    entry::Entry,
    error::{Damage, Error, Intact, Result, fatal},
    layout::{self, Object},
    state::Verified,
};

/// How often a reader starts over because the log moved under it, before it calls that an outage.
pub(super) const MOST_SCANS: usize = 20;

pub(super) struct Scan {
    /// The highest entry that is there, whole or not; 0 if none is.
    pub highest: u64,
    /// The highest entry that a marker or a state file shows to have been written.
    pub highest_marked: u64,
    /// The newest entry that is whole.
    pub head: Option<Entry>,
    /// Why `head` is not the end of the log.
    pub damage: Option<Damage>,
    objects: BTreeSet<Path>,
}

impl Scan {
    pub fn kept(&self) -> &[CheckpointSummary] {
        self.head.as_ref().map_or(&[], |head| &head.history.kept)
    }

    pub fn has_restored(&self, token: &str) -> bool {
        self.objects.contains(&layout::restore_marker(token))
            || self.head.as_ref().is_some_and(|head| head.history.restores.iter().any(|spent| spent == token))
    }
}

impl Log {
    pub(super) async fn scan(&self) -> Result<Scan> {
        for _ in 0..MOST_SCANS {
            // List markers and state files before the entries. They are written after their entry, so in
            // this order an entry that is being appended is never taken for a lost one.
            let objects: BTreeSet<_> = self.objects(None).await?.into_iter().map(|object| object.location).collect();
            let marked = objects.iter().filter_map(|path| match Object::at(path)? {
                Object::Marker(number) | Object::State(number) => Some(number),
                _ => None,
            });
            let highest_marked = marked.max().unwrap_or(0);
            let listing = self.list().await?;
            let highest = listing.highest();
            let damage = (highest_marked > highest).then(|| Damage::new(layout::entry(highest_marked), "is missing"));
            let mut scan = Scan { highest, highest_marked, head: None, damage, objects };
            for &number in listing.entries.iter().rev() {
                match self.entry(number).await? {
                    Ok(entry) => {
                        scan.head = Some(entry);
                        break;
                    }
                    Err(damage) => drop(scan.damage.get_or_insert(damage)),
                }
            }
            if scan.damage.is_none() || !self.has_moved(&scan).await? {
                return Ok(scan);
            }
        }
        Err(self.contended())
    }

    /// Whether somebody has appended since. If so, what seems to be missing may just be collected.
    pub(super) async fn has_moved(&self, scan: &Scan) -> Result<bool> {
        Ok(self.list().await?.highest() != scan.highest)
    }

    pub(super) fn contended(&self) -> Error {
        Error::Outage(format!("{}: another attempt keeps writing to the log", self.url()))
    }

    /// The checkpoint that the log says to resume from, unverified.
    pub(super) async fn current(&self, scan: &Scan) -> Result<Intact<Option<Checkpoint>>> {
        Ok(match (&scan.damage, &scan.head) {
            (Some(damage), _) => Err(damage.clone()),
            (None, Some(Entry { checkpoint: Some(checkpoint), .. })) => Ok(Some(checkpoint.clone())),
            (None, head) => match head.as_ref().and_then(|head| head.history.resume) {
                Some(id) => self.checkpoint(id).await?.map(Some),
                None => Ok(None),
            },
        })
    }

    pub(super) async fn damaged(&self, damage: &Damage) -> Error {
        self.needs_restore(Reason::CheckpointDamaged, format!("{}/{damage}. Put the object back.", self.url())).await
    }

    /// A failure that only a restore gets past, with the restore that would work.
    pub(super) async fn needs_restore(&self, reason: Reason, cause: String) -> Error {
        let way_out = match self.newest_intact().await {
            Ok(Some(id)) => format!(
                "Or go back to checkpoint {id}, the newest intact one, which repeats the output since then: \
                 set spec.restore to {{token: <new text>, from: Checkpoint, checkpoint: {id}}}."
            ),
            Ok(None) => "Or, as no checkpoint there is intact, set spec.restore to {token: <new text>, from: Empty} \
                         or {token: <new text>, from: Savepoint, savepoint: <name>}."
                .into(),
            Err(error) => return error,
        };
        fatal(reason, format!("{cause} {way_out}"))
    }

    async fn newest_intact(&self) -> Result<Option<u64>> {
        let mut verified = Verified::new();
        for kept in self.scan().await?.kept().iter().rev() {
            if let Ok(checkpoint) = self.checkpoint(kept.id).await?
                && self.verify(&checkpoint, &mut verified).await?.is_ok()
            {
                return Ok(Some(kept.id));
            }
        }
        Ok(None)
    }
}
