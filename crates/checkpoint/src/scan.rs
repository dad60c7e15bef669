//! Finds out what state a log is in.

use futures::future::{OptionFuture, join};
use streamjob_api::CheckpointSummary;

use super::{
    Checkpoint, Log,
    entry::Entry,
    error::{Damage, Error, Intact, Result},
    layout::{self, Object},
    state::Sizes,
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
    /// Listed before `head` was read.
    pub objects: Sizes,
}

impl Scan {
    pub fn kept(&self) -> &[CheckpointSummary] {
        self.head.as_ref().map_or(&[], |head| &head.history.kept)
    }

    pub fn has_restored(&self, token: &str) -> bool {
        self.objects.contains_key(&layout::restore_marker(token))
            || self.head.as_ref().is_some_and(|head| head.history.restores.iter().any(|spent| spent == token))
    }
}

impl Log {
    pub(super) async fn scan(&self) -> Result<Scan> {
        self.scan_from(self.sizes().await?).await
    }

    /// The listing with which a scan begins.
    pub(super) async fn sizes(&self) -> Result<Sizes> {
        Ok(self.objects(None).await?.into_iter().map(|object| (object.location, object.size)).collect())
    }

    pub(super) async fn scan_from(&self, objects: Sizes) -> Result<Scan> {
        let mut first = Some(objects);
        for _ in 0..MOST_SCANS {
            // List markers and state files before the entries. They are written after their entry, so in
            // this order an entry that is being appended is never taken for a lost one.
            let objects = match first.take() {
                Some(objects) => objects,
                None => self.sizes().await?,
            };
            let (mut highest_marked, mut likely_head) = (0, None);
            for object in objects.keys().filter_map(Object::at) {
                match object {
                    Object::Marker(number) | Object::State(number) => highest_marked = highest_marked.max(number),
                    Object::Entry(number) => likely_head = likely_head.max(Some(number)),
                    _ => {}
                }
            }
            // Unless somebody is appending, the first listing has shown the head, so read it meanwhile.
            let (listing, early) = join(self.list(), OptionFuture::from(likely_head.map(|it| self.entry(it)))).await;
            let (listing, mut early) = (listing?, early.and_then(|entry| entry.ok()?.ok()));
            let highest = listing.highest();
            let damage = (highest_marked > highest).then(|| Damage::new(layout::entry(highest_marked), "is missing"));
            let mut scan = Scan { highest, highest_marked, head: None, damage, objects };
            for &number in listing.entries.iter().rev() {
                let entry = match early.take_if(|entry| entry.number == number) {
                    Some(entry) => Ok(entry),
                    None => self.entry(number).await?,
                };
                match entry {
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

    /// Like [`Log::current`], but every file is there with its size. A workload may read them much later.
    pub(super) async fn resumable(&self, scan: &Scan) -> Result<Intact<Option<Checkpoint>>> {
        match self.current(scan).await? {
            Ok(Some(checkpoint)) => Ok(self.check_sizes(&checkpoint, &scan.objects).await?.map(|()| Some(checkpoint))),
            other => Ok(other),
        }
    }
}
