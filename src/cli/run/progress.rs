//! The line of progress that `streamjob run` draws on a terminal.

use std::{
    fs::File,
    io,
    os::{fd::AsFd, unix::fs::FileTypeExt},
};

use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use streamjob_api::{Extent, OperatorKind, Phase, Spec, Status, WorkerLoad};
use streamjob_control::{
    local::{self, Observer, Snapshot, Terminal},
    recovery::Role,
};

/// Below this many columns the percentage stands alone.
const BAR_COLUMNS: usize = 60;

pub struct ProgressLine(ProgressBar);

impl ProgressLine {
    /// `None` unless standard error is a terminal that can redraw a line, and nothing else writes to it.
    pub fn new(spec: &Spec) -> Option<Self> {
        // A program may ask whether its output is a terminal, so it keeps the terminal to itself. And whatever reads
        // rows from a pipe, such as `jq`, would write into the line.
        let is_shared = spec.pipeline.is_none() || local::may_print(spec) && is_piped();
        let bar = ProgressBar::new(100).with_style(style("{wide_msg}")).with_finish(ProgressFinish::AndClear);
        (!is_shared && !bar.is_hidden()).then_some(Self(bar))
    }

    /// Workers' logs that come later are still printed.
    pub fn clear(&self) {
        self.0.finish_and_clear();
    }
}

impl Terminal for ProgressLine {
    fn write_above(&self, write: &mut dyn FnMut()) {
        self.0.suspend(write);
    }
}

impl Observer for ProgressLine {
    fn snapshot(&self, snapshot: &Snapshot) {
        let (percent, columns) = (percent(snapshot), usize::from(console::Term::stderr().size().1));
        let (template, taken) = match percent {
            Some(_) if columns >= BAR_COLUMNS => ("[{bar:16}] {pos:>3}%  {wide_msg}", 25),
            Some(_) => ("{pos:>3}%  {wide_msg}", 6),
            None => ("{wide_msg}", 0),
        };
        self.0.set_style(style(template));
        self.0.update(|state| state.set_pos(percent.unwrap_or(0)));
        self.0.set_message(words(&snapshot.job.status, columns.saturating_sub(taken)));
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ")
}

fn is_piped() -> bool {
    let metadata = io::stdout().as_fd().try_clone_to_owned().and_then(|output| File::from(output).metadata());
    metadata.is_ok_and(|it| it.file_type().is_fifo() || it.file_type().is_socket())
}

/// As many figures as fit in `columns`, the most telling first. One that was cut off would read as a smaller number.
fn words(status: &Status, columns: usize) -> String {
    let rate = status.load.as_ref().map(|load| {
        let sources = load.operators.iter().filter(|it| it.kind == OperatorKind::Source);
        match sources.map(|it| it.rows_in).fold(0.0, |sum, rate| sum + rate) {
            rate if rate >= 10.0 => format!("{} rows/s", HumanCount(rate as u64)),
            rate => format!("{} rows/s", (rate * 100.0).round() / 100.0),
        }
    });
    let parts = [
        rate.or_else(|| Some(status.phase.to_string())),
        status.lag.map(|lag| format!("lag {}", HumanCount(lag))),
        status.last_checkpoint.map(|checkpoint| format!("checkpoint {}", checkpoint.id)),
        status.records.map(|it| format!("{} read", HumanCount(it.read))),
        status.records.map(|it| format!("{} written", HumanCount(it.written))),
        status.records.filter(|it| it.skipped > 0).map(|it| format!("{} skipped", HumanCount(it.skipped))),
        status.records.filter(|it| it.late > 0).map(|it| format!("{} late", HumanCount(it.late))),
    ];
    let mut parts = Vec::from_iter(parts.into_iter().flatten());
    while parts.join("  ").len() > columns {
        parts.pop();
    }
    parts.join("  ")
}

/// How far the source is that has the most left, if every source can tell on every worker.
fn percent(Snapshot { job, workers, .. }: &Snapshot) -> Option<u64> {
    let status = Some(&job.status).filter(|status| status.phase == Phase::Running && status.load.is_some())?;
    let workers = workers.iter().map(|(worker, _)| worker);
    let current = workers.filter(|it| it.slot.attempt == status.attempt && matches!(it.slot.role, Role::Worker(_)));
    let loads: Vec<&WorkerLoad> = current.map(|it| it.live_report()?.load.as_ref()).collect::<Option<_>>()?;
    let sources = loads.first()?.operators.iter().take_while(|it| it.kind == OperatorKind::Source).count();
    let extent = |source| loads.iter().map(|load| load.operators.get::<usize>(source)?.extent).sum::<Option<Extent>>();
    let extents: Vec<_> = (0..sources).map(extent).collect::<Option<_>>()?;
    extents.iter().filter_map(|it| it.done.saturating_mul(100).checked_div(it.total)).min()
}
