//! Warns when windows lose most of their rows, or cannot close. Neither shows as an error.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use streamjob_api::NoticeKind;
use streamjob_sql::{Plan, SourcePlan};
use streamjob_worker::workload::Context;

use crate::{
    errors::Arrivals,
    source::Sources,
    watermark::{Activity, WatermarkTracker, is_a_window_behind},
};

/// How long a silent partition may hold windows back before a notice says so.
const PATIENCE: Duration = Duration::from_secs(10);
/// Late rows are counted over the last one to two of these in which rows came.
const PERIOD: Duration = Duration::from_secs(20);
const MOST_NAMED: usize = 5;

#[derive(Default)]
pub struct Monitor {
    lateness: BTreeMap<String, Lateness>,
    /// By source: its watermark across all workers, and since when it has stood there.
    standing: BTreeMap<usize, (i64, Instant)>,
}

/// A step's totals at the start of the period before this one, and of this one.
struct Lateness {
    starts: [Arrivals; 2],
    since: Instant,
}

impl Monitor {
    pub fn check_lateness(&mut self, totals: BTreeMap<String, Arrivals>, context: &Context) {
        for (step, total) in totals {
            let new = || Lateness { starts: Default::default(), since: Instant::now() };
            let Lateness { starts, since } = self.lateness.entry(step.clone()).or_insert_with(new);
            let (rows, late) = (total.rows - starts[0].rows, total.late - starts[0].late);
            if since.elapsed() >= PERIOD && total.rows > starts[1].rows {
                (*starts, *since) = ([starts[1], total], Instant::now());
            }
            // Between a quarter and a half the notice stays as it is, so that the condition does not flap.
            if late > 1 && late * 2 > rows {
                let message = format!(
                    "step `{step}`: {late} of the last {rows} rows on worker {} were late. If a time from the future \
                     closed their windows, set or lower eventTime.maxAhead. If they come out of order, raise eventTime.lateness",
                    context.worker
                );
                context.host.notice(NoticeKind::MostRowsLate, &step, Some(message));
            } else if late * 4 < rows {
                context.host.notice(NoticeKind::MostRowsLate, &step, None);
            }
        }
    }

    pub fn check_watermarks(&mut self, plan: &Plan, sources: &Sources, tracker: &WatermarkTracker, context: &Context) {
        // An outage has a condition of its own, and silences partitions that do have records.
        if context.host.is_holding() {
            return;
        }
        for (index, (source, input)) in plan.sources.iter().zip(&sources.inputs).enumerate() {
            // A source that is made to wait looks silent too.
            if !sources.may_read(index) {
                self.standing.remove(&index);
                context.host.notice(NoticeKind::WatermarkHeld, &input.name, None);
                continue;
            }
            let (status, leader) = (tracker.source(index), tracker.leader(index));
            let standing = self.standing.entry(index).or_insert((status.watermark(), Instant::now()));
            if standing.0 != status.watermark() {
                *standing = (status.watermark(), Instant::now());
            }
            // A watched folder whose files have all been read has no partition to name.
            let waits_for_files = status.slowest.is_none()
                && status.activity == Activity::Active
                && standing.1.elapsed() >= PATIENCE
                && is_a_window_behind(status.watermark(), leader, source.window_period);
            let cause = match input.holding_back(leader, PATIENCE).as_slice() {
                [] => (waits_for_files && context.worker == 0).then(|| "it has no new file".to_owned()),
                partitions => Some(describe(source, partitions)),
            };
            let way_out = match source.spec.event_time.as_ref().and_then(|time| time.idle_after) {
                Some(idle_after) => format!("They go on once eventTime.idleAfter ({idle_after}) has passed"),
                None => "To go on without it, set eventTime.idleAfter".into(),
            };
            let message = cause.map(|cause| format!("source `{}` holds windows open: {cause}. {way_out}", input.name));
            context.host.notice(NoticeKind::WatermarkHeld, &input.name, message);
        }
    }
}

fn describe(source: &SourcePlan, partitions: &[(&str, bool)]) -> String {
    let named = partitions.iter().take(MOST_NAMED).map(|(name, is_empty)| {
        let name = if source.spec.kafka.is_some() { name.replace('/', " partition ") } else { name.to_string() };
        format!("{name} has had no {}", if *is_empty { "record" } else { "new record" })
    });
    let more = partitions.len().checked_sub(MOST_NAMED + 1).map(|more| format!("nor have {} more", more + 1));
    named.chain(more).collect::<Vec<_>>().join(", ")
}
