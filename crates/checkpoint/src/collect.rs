//! Deletes what no retained checkpoint needs.
//!
//! A file of this attempt is garbage only once a checkpoint has named it and no retained one does,
//! so one that is being written, or waits for its checkpoint, is safe. Files of later claims are
//! never touched, so a fenced attempt cannot do harm either. Unfinished uploads are aborted only if
//! an earlier attempt began them.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::BoxFuture;
use object_store::{ObjectMeta, path::Path};
use streamjob_api::Timestamp;

use super::{
    Checkpoint, Log,
    entry::Entry,
    error::Result,
    layout::{self, Object},
    log::Listing,
    requests::together,
};

/// How many commits lie between two listings of the whole prefix.
const SWEEP_EVERY: u64 = 100;
/// Bounds memory where deletes always fail. The next attempt's sweep finds what is forgotten.
const MOST_GARBAGE: usize = 100_000;

pub(super) struct Collector {
    log: Log,
    /// The first and the last checkpoint that name each file.
    named: BTreeMap<String, (u64, u64)>,
    /// Retained checkpoints from before this attempt, whose files are not in `named` yet.
    unread: Vec<u64>,
    garbage: BTreeSet<Path>,
    /// The listing that showed the newest commit to be the end of the log.
    listing: Option<Listing>,
    next_sweep: u64,
    lost: BTreeSet<String>,
}

impl Collector {
    pub fn new(log: Log, claim: &Entry) -> Self {
        Self {
            log,
            named: BTreeMap::new(),
            unread: claim.history.kept.iter().map(|kept| kept.id).collect(),
            garbage: BTreeSet::new(),
            listing: None,
            next_sweep: 0,
            lost: BTreeSet::new(),
        }
    }

    pub fn committed(&mut self, entry: &Entry, listing: Listing) {
        entry.checkpoint.iter().for_each(|checkpoint| self.note(checkpoint));
        self.lost.retain(|path| self.named.get(path).is_some_and(|(_, last)| *last == entry.number));
        self.discard(layout::marker(entry.number - 1));
        self.listing = Some(listing);
    }

    pub fn lost_file(&self) -> Option<&str> {
        self.lost.first().map(String::as_str)
    }

    fn note(&mut self, checkpoint: &Checkpoint) {
        for path in checkpoint.files().into_keys() {
            let (first, last) = self.named.entry(path.into()).or_insert((checkpoint.id, checkpoint.id));
            (*first, *last) = (checkpoint.id.min(*first), checkpoint.id.max(*last));
        }
    }

    fn discard(&mut self, path: Path) {
        if self.garbage.len() < MOST_GARBAGE {
            self.garbage.insert(path);
        }
    }

    pub async fn collect(&mut self, head: &Entry, now: Timestamp) -> Result<()> {
        let Some(listing) = self.listing.take() else { return Ok(()) };
        if listing.pauses.iter().any(|(until, _)| *until > now) {
            return Ok(());
        }
        let kept: BTreeSet<u64> = head.history.kept.iter().map(|kept| kept.id).collect();
        self.read_inherited(&kept).await?;
        let unnamed = self.named.extract_if(.., |_, (first, last)| kept.range(*first..=*last).next().is_none());
        let mut garbage: Vec<Path> = unnamed.map(|(path, _)| path.into()).collect();
        // Our claim stays: a listing is no snapshot, and could miss every entry of a fast writer.
        let old = listing.entries.into_iter().filter(|number| !kept.contains(number) && *number != head.writer.claim);
        garbage.extend(old.map(layout::entry).chain(listing.pauses.into_iter().map(|(_, path)| path)));
        garbage.into_iter().for_each(|path| self.discard(path));
        let swept = if head.number >= self.next_sweep { Some(self.sweep(head).await?) } else { None };
        self.log.delete(self.garbage.iter().cloned().collect()).await?;
        self.garbage.clear();
        // Last, since it needs a permission that the rest does not.
        let Some(objects) = swept else { return Ok(()) };
        self.log.abort_uploads(&objects, |file| is_inherited(file, head)).await
    }

    async fn read_inherited(&mut self, kept: &BTreeSet<u64>) -> Result<()> {
        self.unread.retain(|id| kept.contains(id));
        while !self.unread.is_empty() {
            let rest = self.unread.len().saturating_sub(16);
            let mut reads: Vec<BoxFuture<'_, _>> = Vec::new();
            for id in &self.unread[rest..] {
                reads.push(Box::pin(self.log.checkpoint(*id)));
            }
            // A damaged checkpoint cannot be restored, so it needs no files.
            together(reads).await?.iter().flatten().for_each(|checkpoint| self.note(checkpoint));
            self.unread.truncate(rest);
        }
        Ok(())
    }

    /// Finds what earlier attempts left behind, and what is gone but should not be. Returns its listing.
    async fn sweep(&mut self, head: &Entry) -> Result<Vec<ObjectMeta>> {
        let mut unseen = head.checkpoint.as_ref().map(Checkpoint::files).unwrap_or_default();
        let objects = self.log.objects(None).await?;
        for object in &objects {
            let path = object.location.as_ref();
            if unseen.get(path).is_some_and(|file| file.bytes == object.size) {
                unseen.remove(path);
            }
            let old = match Object::at(&object.location) {
                Some(Object::Marker(number)) => number < head.number,
                _ => is_inherited(&object.location, head),
            };
            if old && !self.named.contains_key(path) {
                self.discard(object.location.clone());
            }
        }
        self.lost = unseen.into_keys().map(String::from).collect();
        self.next_sweep = head.number + SWEEP_EVERY;
        Ok(objects)
    }
}

/// Whether `file` is a state file that neither the writer of `head` nor a later attempt can still be writing.
fn is_inherited(file: &Path, head: &Entry) -> bool {
    match Object::at(file) {
        Some(Object::State(claim)) => claim < head.writer.claim,
        Some(Object::Imported(claim)) => claim <= head.writer.claim,
        _ => false,
    }
}
