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
pub(super) const RACES: usize = 20;

pub(super) struct Survey {
    /// The highest entry that is there, whole or not; 0 if none is.
    pub highest: u64,
    /// The highest entry that other objects show to have been written.
    pub witnessed: u64,
    /// The newest entry that is whole.
    pub head: Option<Entry>,
    /// Why `head` is not the end of the log.
    pub damage: Option<Damage>,
    objects: BTreeSet<Path>,
}

impl Survey {
    pub fn kept(&self) -> &[CheckpointSummary] {
        self.head.as_ref().map_or(&[], |head| &head.history.kept)
    }

    pub fn has_restored(&self, token: &str) -> bool {
        self.objects.contains(&layout::restore_mark(token))
            || self.head.as_ref().is_some_and(|head| head.history.restores.iter().any(|spent| spent == token))
    }
}

impl Log {
    pub(super) async fn survey(&self) -> Result<Survey> {
        for _ in 0..RACES {
            // Witnesses first: they are written after their entry, so a live writer is never
            // mistaken for a loss.
            let objects: BTreeSet<_> = self.objects(None).await?.into_iter().map(|object| object.location).collect();
            let witnesses = objects.iter().filter_map(|path| match Object::at(path)? {
                Object::Mark(number) | Object::State(number) => Some(number),
                _ => None,
            });
            let witnessed = witnesses.max().unwrap_or(0);
            let listing = self.list().await?;
            let highest = listing.highest();
            let damage = (witnessed > highest).then(|| Damage::new(layout::entry(witnessed), "is missing"));
            let mut survey = Survey { highest, witnessed, head: None, damage, objects };
            for &number in listing.entries.iter().rev() {
                match self.entry(number).await? {
                    Ok(entry) => {
                        survey.head = Some(entry);
                        break;
                    }
                    Err(damage) => drop(survey.damage.get_or_insert(damage)),
                }
            }
            if survey.damage.is_none() || !self.has_moved(&survey).await? {
                return Ok(survey);
            }
        }
        Err(self.restless())
    }

    /// Whether somebody has appended since. If so, what seems to be missing may just be collected.
    pub(super) async fn has_moved(&self, survey: &Survey) -> Result<bool> {
        Ok(self.list().await?.highest() != survey.highest)
    }

    pub(super) fn restless(&self) -> Error {
        Error::Outage(format!("{}: another attempt keeps writing to the log", self.url()))
    }

    /// The checkpoint that the log says to resume from, unverified.
    pub(super) async fn current(&self, survey: &Survey) -> Result<Intact<Option<Checkpoint>>> {
        Ok(match (&survey.damage, &survey.head) {
            (Some(damage), _) => Err(damage.clone()),
            (None, Some(Entry { checkpoint: Some(checkpoint), .. })) => Ok(Some(checkpoint.clone())),
            (None, head) => match head.as_ref().and_then(|head| head.history.resume) {
                Some(id) => self.checkpoint(id).await?.map(Some),
                None => Ok(None),
            },
        })
    }

    pub(super) async fn damaged(&self, damage: &Damage) -> Error {
        self.dead_end(Reason::CheckpointDamaged, format!("{}/{damage}. Put the object back.", self.url())).await
    }

    /// A failure that only a restore gets past, with the restore that would work.
    pub(super) async fn dead_end(&self, reason: Reason, cause: String) -> Error {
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
        for kept in self.survey().await?.kept().iter().rev() {
            if let Ok(checkpoint) = self.checkpoint(kept.id).await?
                && self.verify(&checkpoint, &mut verified).await?.is_ok()
            {
                return Ok(Some(kept.id));
            }
        }
        Ok(None)
    }
}
