//! Shows the result of an embedded run: as a table that is redrawn on a terminal, and else once at the end.

mod live;
mod summary;
pub mod text;

use streamjob_api::{Duration, Failure, Reason, protocol::Site};
use streamjob_engine::embedded::{Change, Event, Output, Progress, Run, Table};

pub use self::summary::Ending;
use self::{live::LiveTable, summary::Summary};
use super::{
    error::Error,
    output::{print_more, print_stderr},
};

/// The table is held in memory.
const MAX_ROWS: usize = 1_000_000;
const ROWS_ON_A_TERMINAL: usize = 40;

pub struct View {
    pub is_json: bool,
    /// Stops after this long.
    pub time_limit: Option<Duration>,
    /// Shows the first rows only, and stops once no others can take their place.
    pub row_limit: Option<usize>,
}

/// Runs until the input ends, `view` has enough, or Ctrl-C. `run` has one output.
pub async fn show(mut run: Run, site: Site, wait: Duration, view: &View) -> Result<Ending, Error> {
    for source in run.read_once() {
        print_stderr(&format!("note: source `{source}` is read once, since its changes would need a replication slot"));
    }
    let mut shown = Shown::new(run.outputs[0].clone(), view);
    run.start(site, wait);
    let time_limit = view.time_limit.map_or(std::time::Duration::MAX, |limit| limit.std());
    let ending = tokio::select! {
        ending = shown.follow(&mut run) => ending,
        () = tokio::time::sleep(time_limit) => Ok(Ending::TimeLimit(view.time_limit.unwrap_or_default())),
        _ = tokio::signal::ctrl_c() => Ok(Ending::Interrupted),
    };
    let outage = run.outage();
    drop(run);
    shown.live.iter_mut().try_for_each(LiveTable::clear)?;
    match (shown.finish(ending?)?, outage) {
        // Otherwise a source that cannot be read would pass for one with no rows.
        (Ending::TimeLimit(_) | Ending::Interrupted, Some(outage)) => Err(Error::Other(outage)),
        (ending, _) => Ok(ending),
    }
}

pub fn failed(failure: Failure) -> Error {
    match failure.reason {
        Reason::InvalidSpec => Error::Input(failure.message),
        _ => Error::Other(failure.message),
    }
}

struct Shown<'a> {
    view: &'a View,
    output: Output,
    table: Table,
    /// The rows of a result that appends, including those that `table` does not keep.
    appended: usize,
    progress: Progress,
    live: Option<LiveTable>,
}

impl<'a> Shown<'a> {
    fn new(output: Output, view: &'a View) -> Self {
        let live = LiveTable::on_terminal().filter(|_| !view.is_json);
        Self { view, table: Table::new(&output), output, appended: 0, progress: Progress::default(), live }
    }

    /// Whether each row is final, and comes after all that came before it.
    fn is_in_order(&self) -> bool {
        self.output.appends && self.output.order.is_empty()
    }

    /// A stream that may never end shows its newest rows.
    fn shows_last(&self) -> bool {
        self.live.is_some() && self.is_in_order() && self.view.row_limit.is_none()
    }

    fn most_shown(&self) -> usize {
        self.view.row_limit.unwrap_or(if self.live.is_some() { ROWS_ON_A_TERMINAL } else { usize::MAX })
    }

    async fn follow(&mut self, run: &mut Run) -> Result<Ending, Error> {
        loop {
            match run.next().await.map_err(failed)? {
                Event::Changes(_, changes) => self.apply(changes)?,
                Event::Progress(progress) => {
                    self.progress = progress;
                    if self.progress.has_ended {
                        return Ok(Ending::Input);
                    }
                    self.draw()?;
                }
            }
            if self.is_in_order() && self.view.row_limit.is_some_and(|limit| self.appended >= limit) {
                return Ok(Ending::RowLimit);
            }
        }
    }

    fn apply(&mut self, changes: Vec<Change>) -> Result<(), Error> {
        let wanted = self.most_shown().saturating_sub(self.appended);
        self.appended += changes.len();
        if self.view.is_json && self.is_in_order() {
            let rows = changes.iter().take(wanted).filter_map(|change| change.after.as_ref());
            return print_more("", &text::json_lines(&self.output, rows));
        }
        changes.into_iter().for_each(|change| self.table.apply(change));
        self.table.keep(self.most_shown(), self.shows_last());
        if self.table.rows().len() <= MAX_ROWS {
            return Ok(());
        }
        let advice = if self.is_in_order() { ", or print its rows as they come with -o json" } else { "" };
        Err(Error::Other(format!(
            "the result has more than {} rows, which is all that a table holds; narrow it with WHERE or LIMIT{advice}",
            text::count(MAX_ROWS as u64, "")
        )))
    }

    /// At most `count` rows as text, and what to say about them.
    fn visible(&self, count: usize) -> (Vec<&streamjob_engine::embedded::Row>, Summary<'_>) {
        let skipped = if self.shows_last() { self.table.rows().len().saturating_sub(count) } else { 0 };
        let rows = Vec::from_iter(self.table.rows().skip(skipped).take(count));
        let total = if self.output.appends { self.appended } else { self.table.rows().len() };
        let summary =
            Summary { shown: total.min(count), total, shows_last: self.shows_last(), progress: &self.progress };
        (rows, summary)
    }

    fn draw(&mut self) -> Result<(), Error> {
        let Some((width, height)) = self.live.as_ref().map(LiveTable::size) else { return Ok(()) };
        let room = height.saturating_sub(text::BORDER_LINES + self.progress.warnings.len() + 2);
        let (rows, summary) = self.visible(room.min(self.most_shown()));
        let frame = text::table(&self.output, rows, text::Fit::Cut(width)) + &summary.while_running();
        self.live.iter_mut().try_for_each(|live| live.draw(&frame))
    }

    fn finish(&self, ending: Ending) -> Result<Ending, Error> {
        let (rows, summary) = self.visible(self.most_shown());
        let fit = self.live.as_ref().map_or(text::Fit::Whole, |live| text::Fit::Wrap(live.size().0));
        let text =
            if self.view.is_json { text::json_lines(&self.output, rows) } else { text::table(&self.output, rows, fit) };
        print_more("", &text)?;
        print_stderr(&summary.at(ending));
        Ok(ending)
    }
}
