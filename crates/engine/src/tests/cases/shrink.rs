//! Makes a random query that fails as small as it can be while it fails in the same way: first its SQL, then its rows.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    case::Case,
    check::{CaseFailure, Kind, Seeds, check},
    oracle::{Oracle, Python},
    table::objects,
};

/// For the SQL, and again for the rows.
const TIME: Duration = Duration::from_secs(30);
/// A failure may depend on how threads interleave, so each candidate gets several runs.
const RUNS: u64 = 3;

/// What the generator makes.
#[derive(Deserialize)]
pub struct Query {
    pub case: Case,
    pub constructs: Vec<String>,
    /// What the generator needs in order to make smaller ones.
    tree: Value,
}

pub struct Shrinker<'a> {
    pub python: &'a Python,
    /// Those of the last failure.
    pub seeds: Seeds,
    pub failure: CaseFailure,
}

impl Shrinker<'_> {
    pub async fn shrink(mut self, query: Query) -> (Case, CaseFailure) {
        let mut case = self.shrink_sql(query).await;
        case.rows = self.failure.input.iter().map(|(name, rows)| (name.clone(), objects(rows))).collect();
        (self.shrink_rows(case).await, self.failure)
    }

    async fn shrink_sql(&mut self, mut query: Query) -> Case {
        let began = Instant::now();
        'smaller: loop {
            for smaller in self.python.call::<Vec<Query>>("smaller", json!({"tree": query.tree})).unwrap() {
                if began.elapsed() < TIME && self.still_fails(&smaller.case).await {
                    query = smaller;
                    continue 'smaller;
                }
            }
            return query.case;
        }
    }

    /// Leaves out ever shorter runs of each table's rows.
    async fn shrink_rows(&mut self, mut case: Case) -> Case {
        let (began, mut length) = (Instant::now(), case.rows.values().map(Vec::len).max().unwrap_or_default());
        while length > 0 {
            for name in case.rows.keys().cloned().collect::<Vec<_>>() {
                let mut start = 0;
                while start < case.rows[&name].len() && began.elapsed() < TIME {
                    let mut smaller = case.clone();
                    let rows = smaller.rows.get_mut(&name).unwrap();
                    rows.drain(start..rows.len().min(start + length));
                    match self.still_fails(&smaller).await {
                        true => case = smaller,
                        false => start += length,
                    }
                }
            }
            length /= 2;
        }
        case
    }

    async fn still_fails(&mut self, case: &Case) -> bool {
        let is_planning = matches!(self.failure.kind, Kind::Refused | Kind::NotAppending);
        for other in 0..if is_planning { 1 } else { RUNS } {
            let seeds = Seeds { run: self.seeds.run + other, ..self.seeds };
            if let Err(failure) = check(case, seeds, Oracle::DuckDb(self.python)).await
                && failure.kind == self.failure.kind
            {
                (self.seeds, self.failure) = (seeds, failure);
                return true;
            }
        }
        false
    }
}
