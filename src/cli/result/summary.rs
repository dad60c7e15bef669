//! The line below a table, which says how much of the result it is.

use streamjob_api::Duration;
use streamjob_engine::embedded::Progress;

use super::text::count;

#[derive(Clone, Copy)]
pub enum Ending {
    Input,
    RowLimit,
    TimeLimit(Duration),
    Interrupted,
}

pub struct Summary<'a> {
    pub shown: usize,
    pub total: usize,
    pub shows_last: bool,
    pub progress: &'a Progress,
}

impl Summary<'_> {
    pub fn while_running(&self) -> String {
        format!("{} so far; Ctrl-C stops{}", self.counts(), self.warnings())
    }

    pub fn at(&self, ending: Ending) -> String {
        let stopped = match ending {
            Ending::Input => return self.counts() + &self.warnings(),
            Ending::RowLimit => return format!("the first {}{}", count(self.shown as u64, "row"), self.warnings()),
            Ending::TimeLimit(limit) => format!("after {limit}"),
            Ending::Interrupted => "by Ctrl-C".into(),
        };
        let hint = match (self.total, self.progress.records.read) {
            (0, 1..) => "\nnote: if the result has windows, each comes once the event time has passed its end",
            _ => "",
        };
        format!("{} so far; stopped {stopped}, before the input ended{hint}{}", self.counts(), self.warnings())
    }

    fn counts(&self) -> String {
        let mut rows = count(self.total as u64, "row");
        if self.shown < self.total {
            rows = format!("the {} {} of {rows}", if self.shows_last { "last" } else { "first" }, self.shown);
        }
        let records = self.progress.records;
        let left_out = [(records.skipped, "skipped"), (records.late, "late")].into_iter().filter(|(n, _)| *n > 0);
        let left_out = Vec::from_iter(left_out.map(|(number, why)| format!("{} {why}", count(number, ""))));
        let left_out = if left_out.is_empty() { String::new() } else { format!(" ({})", left_out.join(", ")) };
        format!("{rows}, from {}{left_out}", count(records.read, "record"))
    }

    fn warnings(&self) -> String {
        self.progress.warnings.iter().map(|warning| format!("\nwarning: {warning}")).collect()
    }
}
