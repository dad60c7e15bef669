//! How an attempt becomes the only one that can commit, and learns where to start.

use bytes::Bytes;
use futures::{
    future::{OptionFuture, join},
    lock::Mutex,
};
use serde::{Deserialize, Serialize};
use streamjob_api::{Checkpointing, Duration, Reason, Restore, Timestamp};

use super::{
    Checkpoint, Committer, Log,
    copy::Copied,
    entry::{Entry, History, Writer},
    error::{Error, Result, fatal},
    fence::fenced,
    layout,
    scan::{MOST_SCANS, Scan},
    verified::Verified,
};

/// The least time without a commit after which another job counts as gone. Any less, and a short
/// delay of a live job would pass for its end.
const SHORTEST_QUIET: Duration = Duration::from_secs(3);
/// How many superseded resources are remembered.
const SUPERSEDED: usize = 100;

/// Who asks for the log, and what they know.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub uid: String,
    pub attempt: u32,
    /// Random, so that no other process has it.
    pub token: u64,
    pub settings: Checkpointing,
    /// The newest checkpoint that status has seen.
    pub last_checkpoint: Option<u64>,
    pub restore: Option<Restore>,
    /// Status has seen `restore` acted on, which a wiped log no longer shows.
    pub restore_spent: bool,
    /// The savepoint that `restore` names, if it is ready.
    pub savepoint: Option<Log>,
}

/// Where an attempt starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub claim: u64,
    pub lineage: String,
    /// None: it starts empty.
    pub checkpoint: Option<Checkpoint>,
    pub allow_data_loss: bool,
}

/// A claim that is decided but not written.
pub(super) struct Plan {
    pub number: u64,
    pub history: History,
    pub checkpoint: Option<Checkpoint>,
    /// The savepoint that holds the files of `checkpoint`.
    pub import: Option<Log>,
}

impl Plan {
    fn start(&self) -> Start {
        Start {
            claim: self.number,
            lineage: self.history.lineage.clone(),
            checkpoint: self.checkpoint.clone(),
            allow_data_loss: self.history.allow_data_loss,
        }
    }
}

/// An attempt that has not claimed the log yet.
pub struct Claimant {
    pub(super) log: Log,
    pub(super) request: Request,
    /// Another resource's newest entry, and when it was first seen.
    watching: Option<(u64, Timestamp)>,
    store_checked: bool,
    /// What earlier tries of a restore have read, which may be more than can be read between two outages.
    pub(super) verified: Mutex<Verified>,
    /// What earlier tries have imported from a savepoint.
    pub(super) imported: Copied,
}

impl Claimant {
    pub fn new(log: Log, request: Request) -> Self {
        Self { log, request, watching: None, store_checked: false, verified: Mutex::default(), imported: Copied::new() }
    }

    /// Whether a claim would act on the request's `restore`.
    pub async fn would_restore(&self) -> Result<bool> {
        let may_be_new = self.request.restore.is_some() && !self.request.restore_spent;
        Ok(may_be_new && self.new_restore(&self.log.scan().await?).is_some())
    }

    /// Where a claim would start, and the log that holds that checkpoint's files. Writes nothing,
    /// and does not ask whether another job is still writing.
    pub async fn preview(&self, now: Timestamp) -> Result<(Start, Log)> {
        for _ in 0..MOST_SCANS {
            if let Some(plan) = self.plan(&self.log.scan().await?, now).await? {
                self.verify_import(&plan).await?;
                return Ok((plan.start(), plan.import.unwrap_or_else(|| self.log.clone())));
            }
        }
        Err(self.log.contended())
    }

    /// Appends a claim, which fences every earlier attempt.
    pub async fn claim(&mut self, now: Timestamp) -> Result<(Committer, Start)> {
        for _ in 0..MOST_SCANS {
            let (log, objects) = (self.log.clone(), self.log.sizes().await?);
            // Where the probe exists, the check changes nothing, so it need not wait for the plan.
            let early_check = objects.contains_key(&layout::probe()).then(|| self.check_store());
            let (scan, checked) = join(log.scan_from(objects), OptionFuture::from(early_check)).await;
            let scan = scan?;
            scan.head.iter().try_for_each(|head| self.check_takeover(head, now))?;
            let Some(mut plan) = self.plan(&scan, now).await? else { continue };
            checked.transpose()?;
            self.check_store().await?;
            let checkpoint = self.import(&mut plan, &scan).await?;
            let start = plan.start();
            let Request { uid, attempt, token, settings, restore, .. } = self.request.clone();
            let (claim, interval) = (plan.number, settings.interval());
            let writer = Writer { uid, attempt, token: format!("{token:016x}"), claim, interval };
            let entry = Entry { number: claim, time: now, writer, stopped: false, history: plan.history, checkpoint };
            // If it was our own earlier try that took the number, the next pass claims on top of it.
            if !self.log.create(&layout::entry(claim), entry.encode()).await? {
                continue;
            }
            // A create also succeeds under a number that was collected, which only a listing shows. The
            // marker of such a number says nothing new, and is collected too.
            let (listing, marked) = join(self.log.list(), self.log.touch(&layout::marker(claim))).await;
            if listing?.highest() == claim {
                marked?;
                let spent = restore.map(|restore| layout::restore_marker(&restore.token));
                if let Some(marker) = spent.filter(|marker| !scan.objects.contains_key(marker)) {
                    self.log.touch(&marker).await?;
                }
                return Ok((Committer::new(self.log.clone(), settings, entry), start));
            }
        }
        Err(self.log.contended())
    }

    /// Fails unless this attempt may take the log over from the writer of `head`.
    fn check_takeover(&mut self, head: &Entry, now: Timestamp) -> Result<()> {
        let (ours, theirs) = (&self.request, &head.writer);
        if head.history.superseded.contains(&ours.uid) || (theirs.uid == ours.uid && theirs.attempt > ours.attempt) {
            return Err(fenced(&self.log, &ours.uid, Some(theirs)));
        }
        if theirs.uid == ours.uid || head.stopped {
            return Ok(());
        }
        let seen = self.watching.filter(|(number, _)| *number == head.number).map_or(now, |(_, seen)| seen);
        self.watching = Some((head.number, seen));
        let quiet = Duration::from_millis(theirs.interval.millis().saturating_mul(3)).max(SHORTEST_QUIET);
        // The writer's clock may be ahead of ours.
        if Duration::between(head.time.min(seen), now) >= quiet {
            return Ok(());
        }
        Err(Error::InUse(format!(
            "{} was last written by another job of this name (UID {}), which has not stopped cleanly. This one takes \
             over once that one has been quiet for {quiet}. If both are to run, give one another storage URL.",
            self.log.url(),
            theirs.uid
        )))
    }

    /// The fence is worth nothing on a store that ignores `If-None-Match`.
    async fn check_store(&mut self) -> Result<()> {
        let (probe, content) = (layout::probe(), Bytes::from_static(b"streamjob\n"));
        if !self.store_checked
            && self.log.create(&probe, content.clone()).await?
            && self.log.create(&probe, content).await?
        {
            let message = format!(
                "{} lets an object be created twice, so two attempts could both commit. Set \
                 spec.checkpointing.storage to a store that supports conditional writes (If-None-Match).",
                self.log.url()
            );
            return Err(fatal(Reason::InvalidSpec, message));
        }
        self.store_checked = true;
        Ok(())
    }

    fn new_restore(&self, scan: &Scan) -> Option<&Restore> {
        let restore = self.request.restore.as_ref();
        restore.filter(|restore| !self.request.restore_spent && !scan.has_restored(&restore.token))
    }

    /// None if the log moved while it was read.
    async fn plan(&self, scan: &Scan, now: Timestamp) -> Result<Option<Plan>> {
        let seen = self.request.last_checkpoint.unwrap_or(0);
        let mut history = scan.head.as_ref().map(|head| head.history.clone()).unwrap_or_default();
        if let Some(head) = scan.head.as_ref().filter(|head| head.writer.uid != self.request.uid) {
            history.superseded.push(head.writer.uid.clone());
            history.superseded.drain(..history.superseded.len().saturating_sub(SUPERSEDED));
        }
        let restore = self.new_restore(scan);
        if restore.is_some() || scan.head.is_none() {
            history.lineage = new_lineage(&history.lineage, now, self.request.token);
        }
        // After a loss, numbers go on from the highest that anybody remembers.
        let number = scan.highest.max(scan.highest_marked).max(seen) + 1;
        let mut plan = Plan { number, history, checkpoint: None, import: None };
        let outcome = match restore {
            Some(restore) => self.plan_restore(restore, scan, &mut plan).await?,
            None if scan.highest < seen || (scan.damage.is_none() && plan.history.reached < seen) => {
                if self.log.has_moved(scan).await? {
                    return Ok(None);
                }
                let cause = format!(
                    "{} does not reach checkpoint {seen}, which this job committed: it was wiped, or the URL changed. \
                     Put the objects or the URL back.",
                    self.log.url()
                );
                return Err(self.log.needs_restore(Reason::DataLost, cause).await);
            }
            None => self.log.resumable(scan).await?.map(|checkpoint| plan.checkpoint = checkpoint),
        };
        match outcome {
            Ok(()) => Ok(Some(plan)),
            Err(_) if self.log.has_moved(scan).await? => Ok(None),
            Err(damage) => Err(self.log.damaged(&damage).await),
        }
    }
}

/// A lineage that sorts after `previous`, even if the clock went backwards. `previous` may be empty.
pub fn new_lineage(previous: &str, now: Timestamp, random: u64) -> String {
    let after = previous.get(..11).and_then(|time| i64::from_str_radix(time, 16).ok()).map_or(0, |time| time + 1);
    format!("{:011x}{:05x}", now.as_millisecond().max(after), random & 0xf_ffff)
}
