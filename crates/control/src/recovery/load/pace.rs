//! How fast a job reads, compared with how fast its input comes.

use streamjob_api::{OperatorKind, OperatorLoad, WorkerLoad};

/// Records that have waited for less are merely on their way.
const BEHIND_SECONDS: f64 = 2.0;
/// Workers learn of a record up to 2 s late. So this many show a backlog too, if they are over a second's reading.
const BEHIND_RECORDS: f64 = 1000.0;
/// A lag that changes by less than this share of the arrivals stands still.
const STEADY: f64 = 0.02;
/// A source that is busy or blocked for this share of the time would read more if it could.
const SATURATED: f64 = 0.8;

/// All sources on all workers together. Rates are per second.
pub struct Pace {
    pub rows: f64,
    pub lag: Option<u64>,
    pub lag_seconds: Option<f64>,
    /// Whether every source can tell its lag.
    pub knows_all_lag: bool,
    /// Whether a source that cannot tell it reads as fast as the job lets it.
    pub is_limited: bool,
    arrivals: f64,
    growth: f64,
}

impl Pace {
    pub fn of(loads: &[&WorkerLoad]) -> Self {
        let sources = || loads.iter().flat_map(|load| &load.operators).filter(|it| it.kind == OperatorKind::Source);
        let sum = |of: fn(&OperatorLoad) -> Option<f64>| sources().filter_map(of).sum();
        Self {
            rows: sum(|it| Some(it.rows_in)),
            lag: sources().filter_map(|it| it.lag).reduce(u64::saturating_add),
            lag_seconds: sources().filter_map(|it| it.lag_seconds).reduce(f64::max),
            knows_all_lag: sources().all(|it| it.lag.is_some()),
            is_limited: sources().any(|it| it.lag.is_none() && it.busy + it.blocked >= SATURATED),
            arrivals: sum(|it| it.arrivals),
            growth: sum(|it| it.lag_growth),
        }
    }

    pub fn is_behind(&self) -> bool {
        self.lag_seconds >= Some(BEHIND_SECONDS)
            || self.lag.is_some_and(|lag| lag as f64 > self.rows.max(BEHIND_RECORDS))
    }

    pub fn rate(&self) -> String {
        format!("{} rows/s", rounded(self.rows))
    }

    /// What becomes of the backlog, if there is one.
    pub fn backlog(&self) -> Option<String> {
        let (lag, change) = (self.lag.filter(|_| self.is_behind())?, rounded(self.growth.abs()));
        Some(if self.growth.abs() <= STEADY * self.arrivals {
            format!("behind by {} {}", rounded(lag as f64), if lag == 1 { "row" } else { "rows" })
        } else if self.growth > 0.0 {
            format!("falling behind by {change} rows/s")
        } else {
            format!("catching up by {change} rows/s")
        })
    }
}

/// The rest is noise.
pub fn two_digits(number: f64) -> f64 {
    format!("{number:.1e}").parse().unwrap_or(number)
}

/// To two digits: `0.25`, `37`, `2,100`.
fn rounded(number: f64) -> String {
    let number = two_digits(number.abs());
    let mut text = number.to_string();
    if number >= 1000.0 {
        (1..text.len()).rev().skip(2).step_by(3).for_each(|index| text.insert(index, ','));
    }
    text
}
