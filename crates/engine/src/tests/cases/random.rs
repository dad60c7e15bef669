//! Runs the seeded queries of `tests/sql/oracle`, and prints each one that fails as a case.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use serde_json::json;

use super::{
    check::{Kind, Seeds, check},
    oracle::{Oracle, Python},
    runner::{in_parallel, seeds},
    shrink::{Query, Shrinker},
};

/// So many queries hold every construct.
const USUAL_SEEDS: u64 = 300;
/// How many failures are shrunk, unless `STREAMJOB_SHRINK` says otherwise.
const USUAL_SHRINKS: usize = 5;
const PROGRESS_EVERY: usize = 5000;

#[derive(Default)]
struct Tally {
    queries: usize,
    /// Those that gave the batch answer, and it was not empty.
    with_rows: usize,
}

#[derive(Default)]
struct Report {
    all: Tally,
    constructs: BTreeMap<String, Tally>,
    failed_seeds: Vec<u64>,
}

impl Report {
    fn count(&mut self, constructs: &[String], has_rows: bool) {
        let tallies = self.constructs.iter_mut().filter(|(name, _)| constructs.contains(name));
        for tally in tallies.map(|(_, tally)| tally).chain([&mut self.all]) {
            tally.queries += 1;
            tally.with_rows += usize::from(has_rows);
        }
        if self.all.queries.is_multiple_of(PROGRESS_EVERY) {
            println!("{} queries have run, and {} failed", self.all.queries, self.failed_seeds.len());
        }
    }

    fn print(&self) {
        println!("queries  with rows  construct");
        for (name, tally) in self.constructs.iter().map(|(name, it)| (name.as_str(), it)).chain([("any", &self.all)]) {
            println!("{:7}  {:9}  {name}", tally.queries, tally.with_rows);
        }
    }
}

#[test]
fn random_queries_give_the_batch_answer_through_restores_and_rescales() {
    let Some(python) = Python::start("the random queries") else { return };
    let shrinks = std::env::var("STREAMJOB_SHRINK").map_or(USUAL_SHRINKS, |count| count.parse().unwrap());
    let constructs = python.call::<Vec<String>>("constructs", json!({})).unwrap();
    let constructs = constructs.into_iter().map(|name| (name, Tally::default())).collect();
    let report = Mutex::new(Report { constructs, ..Report::default() });

    in_parallel(seeds(USUAL_SEEDS), async |seed| {
        let query: Query = python.call("query", json!({"seed": seed})).unwrap();
        let seeds = Seeds { rows: seed, run: seed };
        let outcome = check(&query.case, seeds, Oracle::DuckDb(&python)).await;
        report.lock().count(&query.constructs, outcome.as_ref().is_ok_and(|rows| *rows > 0));
        let Err(failure) = outcome else { return };
        let failures = {
            let failed_seeds = &mut report.lock().failed_seeds;
            failed_seeds.push(seed);
            failed_seeds.len()
        };
        let (case, failure) = match failures <= shrinks && failure.kind != Kind::Stuck {
            true => Shrinker { python: &python, seeds, failure }.shrink(query).await,
            false => (query.case, failure),
        };
        println!("STREAMJOB_SEED={seed} {failure}\n{}", case.to_yaml());
    });

    let report = report.into_inner();
    report.print();
    assert!(report.failed_seeds.is_empty(), "{} seeds fail: {:?}", report.failed_seeds.len(), report.failed_seeds);
    if report.all.queries as u64 >= USUAL_SEEDS {
        let unseen = report.constructs.iter().filter(|(_, tally)| tally.with_rows == 0).map(|(name, _)| name);
        assert_eq!(unseen.collect::<Vec<_>>(), Vec::<&String>::new(), "no query with a row has these constructs");
        assert!(report.all.with_rows * 2 > report.all.queries, "most answers are empty, and so show little");
    }
}
