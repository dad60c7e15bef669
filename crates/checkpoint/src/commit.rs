//! Appends checkpoints, for as long as nobody else has claimed the log.

use streamjob_api::{CheckpointSummary, Checkpointing, Reason, Timestamp};

use super::{
    Checkpoint, Log,
    collect::Collector,
    entry::{Entry, History},
    error::{Error, Result},
    fence::fenced,
    layout,
    log::Listing,
    retention::retain,
};

/// The attempt that made the newest claim, as far as it knows.
pub struct Committer {
    log: Log,
    settings: Checkpointing,
    /// Our newest entry.
    head: Entry,
    collector: Collector,
    stopping: bool,
}

impl Committer {
    pub(super) fn new(log: Log, settings: Checkpointing, claim: Entry) -> Self {
        Self { collector: Collector::new(log.clone(), &claim), log, settings, head: claim, stopping: false }
    }

    /// The id that the next checkpoint must have.
    pub fn next_id(&self) -> u64 {
        self.head.number + 1
    }

    /// The retained checkpoints, oldest first.
    pub fn kept(&self) -> &[CheckpointSummary] {
        &self.head.history.kept
    }

    /// From now on retention drops no checkpoint: the stop may be for a restore that names one.
    pub fn begin_stop(&mut self) {
        self.stopping = true;
    }

    /// Commits `checkpoint`, whose files are all written. Only after `Ok` may its output be
    /// published. `last` tells other resources that they need not wait for this one to go quiet.
    ///
    /// After an outage the checkpoint may or may not be in the log: try again with the same one.
    pub async fn commit(&mut self, checkpoint: &Checkpoint, last: bool) -> Result<()> {
        let (number, time) = (self.next_id(), checkpoint.time);
        assert_eq!(checkpoint.id, number, "a checkpoint's id is the number of its entry");
        let mut history =
            History { resume: Some(number), reached: number, allow_data_loss: false, ..self.head.history.clone() };
        history.kept.push(checkpoint.summary());
        if !self.stopping {
            retain(&mut history.kept, &self.settings, time);
        }
        let writer = self.head.writer.clone();
        let entry = Entry { number, time, writer, stopped: last, history, checkpoint: Some(checkpoint.clone()) };
        let listing = self.append(&entry).await?;
        self.log.touch(&layout::marker(number)).await?;
        self.collector.committed(&entry, listing);
        self.head = entry;
        Ok(())
    }

    async fn append(&self, entry: &Entry) -> Result<Listing> {
        let path = layout::entry(entry.number);
        let mut unreadable = None;
        if !self.log.create(&path, entry.encode()).await? {
            // It may be our own write, whose reply was lost.
            match self.log.entry(entry.number).await? {
                Ok(found) if found.writer == entry.writer => {}
                Ok(found) => return Err(fenced(&self.log, &entry.writer.uid, Some(&found.writer))),
                Err(damage) => unreadable = Some(damage),
            }
        }
        // Collection reopens old numbers, so having created the entry proves nothing by itself.
        let listing = self.log.list().await?;
        if listing.highest() > entry.number {
            let winner = self.log.entry(listing.highest()).await?.ok();
            return Err(fenced(&self.log, &entry.writer.uid, winner.as_ref().map(|winner| &winner.writer)));
        }
        if listing.highest() < entry.number {
            // S3 also refuses a create while another is in flight, which may yet fail.
            return Err(Error::Outage(format!("{}/{path} is neither free nor written", self.log.url())));
        }
        if let Some(damage) = unreadable {
            // That write may have landed between the read and the listing.
            return Err(match self.log.entry(entry.number).await? {
                Ok(_) => Error::Outage(format!("{}/{damage}", self.log.url())),
                Err(damage) => self.log.damaged(&damage).await,
            });
        }
        if !listing.entries.contains(&self.head.number) {
            let cause = format!(
                "{}/{} vanished while the job ran: something else deletes objects there. Stop that, put the objects \
                 back and restart the job.",
                self.log.url(),
                layout::entry(self.head.number)
            );
            return Err(self.log.needs_restore(Reason::DataLost, cause).await);
        }
        Ok(listing)
    }

    /// Deletes what no retained checkpoint needs. What an outage leaves goes the next time.
    pub async fn collect(&mut self, now: Timestamp) -> Result<()> {
        self.collector.collect(&self.head, now).await
    }

    /// A file of the newest checkpoint that collection found missing or cut short.
    pub fn lost_file(&self) -> Option<&str> {
        self.collector.lost_file()
    }
}
