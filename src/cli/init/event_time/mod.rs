//! Chooses the column that most likely holds a record's time: one with a telling name, whose values nearly grow.

mod candidate;

use std::collections::HashMap;

use datafusion::arrow::datatypes::Schema;
use streamjob_api::Duration;
use streamjob_connectors::Chunk;

use self::candidate::{Candidate, candidates};
use super::sql::folded;

/// A lateness is one of these, in seconds, or else whole days.
const ROUND_SECONDS: [u64; 15] = [0, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 43_200];
const SECONDS_PER_DAY: u64 = 86_400;
/// Order counts for more than two ranks of a name.
const WEIGHT_OF_ORDER: f64 = 2.5;

pub struct Choice {
    pub column: String,
    /// `name AS expression`, unless the column is one of the source's own.
    pub computed: Option<String>,
    /// Enough for every sampled row.
    pub lateness: Duration,
    pub nulls: usize,
}

/// An error says why the `wanted` column cannot be it.
pub fn choose(columns: &Schema, chunks: &[Chunk], wanted: Option<&str>) -> Result<Option<Choice>, String> {
    let all = candidates(columns, chunks, wanted.is_some());
    let nulls = |candidate: &Candidate| candidate.times.iter().flatten().filter(|time| time.is_none()).count();
    let best = match wanted {
        Some(wanted) => {
            let names: Vec<_> = all.iter().map(|candidate| candidate.name.as_str()).collect();
            let others =
                if names.is_empty() { "no column does".into() } else { format!("these do: {}", names.join(", ")) };
            let index = streamjob_batch::find_name(names.into_iter(), wanted);
            Some(&all[index.ok_or_else(|| format!("--event-time: no column `{wanted}` holds times; {others}"))?])
        }
        // A window refuses a row without a time. Of equals, the first wins.
        None => {
            let usable = all.iter().rev().filter(|candidate| nulls(candidate) == 0);
            let scored = usable.map(|it| (it, it.rank + WEIGHT_OF_ORDER * Disorder::of(it, chunks).order));
            scored.filter(|(_, score)| *score > 0.0).max_by(|one, other| one.1.total_cmp(&other.1)).map(|(it, _)| it)
        }
    };
    Ok(best.map(|best| {
        let is_free = |name: &String| columns.fields().iter().all(|field| !field.name().eq_ignore_ascii_case(name));
        let free = (0..).map(|number| format!("event_time{}", "_".repeat(number))).find(is_free).unwrap_or_default();
        Choice {
            computed: best.expression.as_ref().map(|expression| format!("{free} AS {expression}")),
            column: if best.expression.is_some() { free } else { folded(&best.name, columns.fields()) },
            lateness: round_up(Disorder::of(best, chunks).most_behind),
            nulls: nulls(best),
        }
    }))
}

/// How far rows are behind the newest before them in their partition.
struct Disorder {
    /// In microseconds.
    most_behind: u64,
    /// From 0 for times in random order to 1 for sorted ones.
    order: f64,
}

impl Disorder {
    fn of(candidate: &Candidate, chunks: &[Chunk]) -> Self {
        let (mut newest, mut most_behind, mut sum, mut count) = (HashMap::new(), 0_u64, 0_f64, 0_f64);
        for (chunk, times) in chunks.iter().zip(&candidate.times) {
            let newest = newest.entry(&chunk.partition).or_insert(i64::MIN);
            for time in times.iter().flatten() {
                *newest = i64::max(*newest, *time);
                let behind = i64::abs_diff(*newest, *time);
                (most_behind, sum, count) = (most_behind.max(behind), sum + behind as f64, count + 1.0);
            }
        }
        let times = || candidate.times.iter().flatten().flatten();
        let span = times().max().zip(times().min()).map_or(0, |(last, first)| last.abs_diff(*first));
        // In random order, the average row is behind by half of the span.
        let order = if span == 0 { 0.5 } else { (1.0 - 4.0 * sum / count / span as f64).max(0.0) };
        Self { most_behind, order }
    }
}

fn round_up(micros: u64) -> Duration {
    let seconds = micros.div_ceil(1_000_000);
    let round = ROUND_SECONDS.into_iter().find(|round| *round >= seconds);
    Duration::from_secs(round.unwrap_or(seconds.next_multiple_of(SECONDS_PER_DAY)))
}
