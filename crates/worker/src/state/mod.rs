//! All that a worker knows about itself. Any thread writes to it, and the report, the heartbeats
//! and the metrics are read from it.

mod heartbeat;
mod identity;
mod notices;
mod pauses;
mod watchdog;

use std::{
    collections::BTreeMap,
    panic::AssertUnwindSafe,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

use futures::FutureExt;
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use streamjob_api::{
    Failure, Hold, NoticeKind,
    protocol::{Ending, Report, Stage, StartOrder, StopOrder},
};
use tokio::sync::{Notify, watch};
use tracing::{info, warn};

pub(crate) use self::{heartbeat::Heartbeat, identity::Identity};
use self::{notices::Notices, pauses::Pauses, watchdog::Watchdog};
use crate::{crashed, workload::Halt};

pub(crate) struct WorkerState {
    pub identity: Identity,
    pub order: watch::Sender<Option<Arc<StartOrder>>>,
    pub report: watch::Sender<Report>,
    pub heartbeat: watch::Sender<Heartbeat>,
    /// Notified when the next checkpoint should start at once, before its interval is over.
    pub trigger: Notify,
    pub watchdog: Watchdog,
    pub pauses: Pauses,
    pub metrics: Mutex<Registry>,
    /// Whether the kubelet should have the pod's program running.
    pub wanted: AtomicBool,
    /// A connection broke, and the heartbeats have yet to show which worker caused that.
    pub peer_lost: watch::Sender<bool>,
    /// A failure that followed the broken connection, and so is most likely only its effect.
    pub failure_after_loss: OnceLock<Failure>,
    /// This worker got SIGTERM.
    signalled: AtomicBool,
    /// By who is waiting. `None` pauses the watchdog but is not reported.
    holds: Mutex<BTreeMap<String, Option<Hold>>>,
    warnings: Mutex<BTreeMap<&'static str, Hold>>,
    notices: Mutex<Notices>,
    /// By replication slot.
    retained_wal: Mutex<BTreeMap<String, Option<u64>>>,
}

impl WorkerState {
    pub fn new(identity: Identity) -> Self {
        Self {
            identity,
            order: watch::Sender::default(),
            report: watch::Sender::default(),
            heartbeat: watch::Sender::default(),
            trigger: Notify::new(),
            watchdog: Watchdog::default(),
            pauses: Pauses::default(),
            metrics: Mutex::default(),
            wanted: AtomicBool::new(false),
            peer_lost: watch::Sender::default(),
            failure_after_loss: OnceLock::new(),
            signalled: AtomicBool::new(false),
            holds: Mutex::default(),
            warnings: Mutex::default(),
            notices: Mutex::default(),
            retained_wal: Mutex::default(),
        }
    }

    /// Changes the report, unless it is the last one. True if it is different now.
    pub fn update(&self, change: impl FnOnce(&mut Report)) -> bool {
        self.report.send_if_modified(|report| {
            let before = report.clone();
            if report.ending.is_none() {
                change(report);
            }
            let changed = *report != before;
            report.version += u64::from(changed);
            changed
        })
    }

    /// Changes what the heartbeats say, and sends one at once.
    pub fn send_heartbeat(&self, change: impl FnOnce(&mut Heartbeat)) {
        self.heartbeat.send_if_modified(|heartbeat| {
            let before = heartbeat.clone();
            change(heartbeat);
            *heartbeat != before
        });
    }

    /// Changes what the next heartbeat says, without sending one early.
    pub fn amend_heartbeat(&self, change: impl FnOnce(&mut Heartbeat)) {
        self.heartbeat.send_if_modified(|heartbeat| {
            change(heartbeat);
            false
        });
    }

    pub fn hold(&self, who: &str, hold: Option<Hold>) {
        self.change_holds(|holds| match hold {
            Some(hold) => drop(holds.insert(who.into(), Some(hold))),
            None => drop(holds.remove(who)),
        });
    }

    /// Stops the watchdog's clock like a hold, until `who`'s hold is cleared, but reports nothing.
    pub fn hold_silently(&self, who: &str) {
        self.change_holds(|holds| _ = holds.entry(who.into()).or_default());
    }

    fn change_holds(&self, change: impl FnOnce(&mut BTreeMap<String, Option<Hold>>)) {
        let mut holds = self.holds.lock();
        change(&mut holds);
        self.send_heartbeat(|heartbeat| heartbeat.held = !holds.is_empty());
        let first = holds.values().flatten().next().cloned();
        if self.update(|report| report.hold.clone_from(&first)) {
            drop(holds);
            match first {
                Some(Hold { reason, message }) => warn!("waiting ({reason}): {message}"),
                None => info!("the wait is over"),
            }
        }
    }

    pub fn warn(&self, who: &'static str, warning: Option<Hold>) {
        let mut warnings = self.warnings.lock();
        let before = match &warning {
            Some(warning) => warnings.insert(who, warning.clone()),
            None => warnings.remove(who),
        };
        self.update(|report| report.warning = warnings.values().next().cloned());
        if let Some(warning) = warning.filter(|warning| before.as_ref() != Some(warning)) {
            warn!("{}", warning.message);
        }
    }

    pub fn notice(&self, kind: NoticeKind, subject: &str, message: Option<String>) {
        let mut notices = self.notices.lock();
        let is_new = notices.set(kind, subject, message.clone());
        // Sources clear their notices at every poll, and there is seldom one to clear.
        if message.is_some() || !is_new {
            self.update(|report| report.notices = notices.for_report());
        }
        if let Some(message) = message.filter(|_| is_new) {
            warn!("{kind}: {message}");
        }
    }

    pub fn retained_wal(&self, slot: &str, bytes: Option<u64>) {
        let mut slots = self.retained_wal.lock();
        slots.insert(slot.into(), bytes);
        self.update(|report| report.retained_wal_bytes = slots.values().copied().max().flatten());
    }

    /// Starts the work. The first order counts.
    pub fn start(&self, order: StartOrder) {
        if self.order.borrow().is_none() {
            self.update(|report| report.stage = Stage::Starting);
            self.order.send_replace(Some(Arc::new(order)));
        }
    }

    /// Asks the whole attempt for a last checkpoint. The first order counts.
    pub fn stop(&self, order: StopOrder) {
        self.send_heartbeat(|heartbeat| _ = heartbeat.stop.get_or_insert(order));
        self.trigger.notify_one();
        // Before the work runs there is nothing to save, and the start may wait for ever.
        if !order.finished && self.report.borrow().stage != Stage::Running {
            self.end(Ending::Stopped);
        }
    }

    pub fn stop_order(&self) -> Option<StopOrder> {
        self.heartbeat.borrow().stop
    }

    /// Answers SIGTERM.
    pub fn terminate(&self) {
        self.signalled.store(true, Ordering::SeqCst);
        self.stop(StopOrder::default());
    }

    pub fn halt(&self, halt: Halt) {
        match halt {
            Halt::PeerLost => drop(self.peer_lost.send_replace(true)),
            Halt::Failed(failure) if *self.peer_lost.borrow() => drop(self.failure_after_loss.set(failure)),
            Halt::Failed(failure) => self.end(Ending::Failed(failure)),
        }
    }

    /// Ends the worker. Only the first call has an effect.
    pub fn end(&self, ending: Ending) {
        let ending = match ending {
            Ending::Stopped | Ending::Bystander { .. } if self.signalled.load(Ordering::SeqCst) => Ending::Terminated,
            ending => ending,
        };
        if self.update(|report| report.ending = Some(ending.clone())) {
            self.send_heartbeat(|heartbeat| heartbeat.ending = Some(ending));
        }
    }

    pub async fn ended(&self) {
        self.heartbeat.subscribe().wait_for(|heartbeat| heartbeat.ending.is_some()).await.ok();
    }

    /// Waits for the start order.
    pub async fn ordered(&self) -> Arc<StartOrder> {
        let mut orders = self.order.subscribe();
        loop {
            if let Some(order) = orders.borrow_and_update().clone() {
                return order;
            }
            orders.changed().await.ok();
        }
    }

    /// Runs `task`, and ends the worker if it panics.
    pub async fn catch_panic(self: Arc<Self>, task: impl Future<Output = ()>) {
        if let Err(panic) = AssertUnwindSafe(task).catch_unwind().await {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            self.halt(crashed(format!("the worker panicked: {}", text.unwrap_or("no message"))).into());
        }
    }
}
