//! The real plan, checkpoint protocol and log in a seeded world that keeps failing them.
//!
//! A seed is one job's life: a period of faults and edits, after which the job must converge and
//! complete. Operators, pods, workloads, bucket and sink are models on a fake clock, and every write
//! is checked against the [`invariants`]. `STREAMJOB_SEED=7` replays one seed and prints its trace;
//! `STREAMJOB_SEEDS=100000` tries more.

mod api;
mod compaction;
mod convergence;
mod coverage;
mod faults;
mod invariants;
mod needed;
mod operator;
mod pod;
mod process;
mod server;
mod sink;
mod store;
mod supervisor;
mod user;
mod worker;
mod workload;
mod world;

use std::{env, panic::catch_unwind, thread};

use coverage::Coverage;
use invariants::Invariant;
use world::{Outcome, RemovedGuard};

const SEEDS: u64 = 2000;

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number, not {text:?}")))
}

fn run(seed: u64, removed: Option<RemovedGuard>) -> Outcome {
    catch_unwind(|| world::run(seed, removed, false)).unwrap_or_else(|_| panic!("replay with STREAMJOB_SEED={seed}"))
}

#[test]
fn every_seed_keeps_every_invariant() {
    if let Some(seed) = setting("STREAMJOB_SEED") {
        return assert_eq!(world::run(seed, None, true).violation, None);
    }
    let seeds = setting("STREAMJOB_SEEDS").unwrap_or(SEEDS);
    let cores = thread::available_parallelism().unwrap().get();
    let share = |core| (core as u64..seeds).step_by(cores).map(|seed| (seed, run(seed, None))).collect::<Vec<_>>();
    let outcomes: Vec<_> = thread::scope(|scope| {
        let threads: Vec<_> = (0..cores).map(|core| scope.spawn(move || share(core))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });

    let coverage: Coverage = outcomes.iter().map(|(_, outcome)| &outcome.seen).collect();
    println!("of {seeds} seeds, this many saw each:\n{coverage}");
    let broken: Vec<_> = (outcomes.iter())
        .filter_map(|(seed, outcome)| Some(format!("STREAMJOB_SEED={seed} {:?}", outcome.violation.as_ref()?)))
        .collect();
    assert!(
        broken.is_empty(),
        "{} seeds broke an invariant:\n{}",
        broken.len(),
        broken[..broken.len().min(30)].join("\n")
    );
    if seeds >= SEEDS {
        assert_eq!(coverage.rare(), [], "too few seeds saw these for a pass to mean anything");
    }
}

#[test]
fn a_seed_runs_the_same_way_twice() {
    for seed in 0..10 {
        assert_eq!(run(seed, None), run(seed, None), "seed {seed}");
    }
    assert_ne!(run(0, None), run(1, None));
}

/// Finds a seed that breaks `invariant` with `removed` taken away, and only then.
fn assert_caught(removed: RemovedGuard, invariant: Invariant) {
    let breaks = |seed: &u64| run(*seed, Some(removed)).violation.is_some_and(|(broken, _)| broken == invariant);
    let seed = (0..SEEDS).find(breaks).unwrap_or_else(|| panic!("no seed breaks {invariant:?} with {removed:?}"));
    println!("seed {seed} breaks {invariant:?} with {removed:?}");
    assert_eq!(run(seed, None).violation, None, "seed {seed} fails with every guard in place");
}

#[test]
fn without_the_fence_two_attempts_commit() {
    assert_caught(RemovedGuard::NoFence, Invariant::OneCommitter);
}

#[test]
fn without_create_only_writes_two_attempts_commit() {
    assert_caught(RemovedGuard::Overwrites, Invariant::OneCommitter);
}

#[test]
fn without_the_listing_after_a_create_a_collected_number_is_committed_again() {
    assert_caught(RemovedGuard::HidesHigherEntries, Invariant::OneCommitter);
}

#[test]
fn a_part_that_stops_naming_what_a_compaction_reads_gets_it_collected() {
    assert_caught(RemovedGuard::ForgetsInputs, Invariant::CompactionFilesStay);
}

#[test]
fn discarding_a_file_that_was_named_damages_a_retained_checkpoint() {
    assert_caught(RemovedGuard::DiscardsNamedFiles, Invariant::RetainedFilesStay);
}

#[test]
fn without_the_resource_version_guard_failures_are_miscounted() {
    assert_caught(RemovedGuard::NoGuard, Invariant::CountedOnce);
}

#[test]
fn a_supervisor_that_takes_an_earlier_attempts_stop_order_invents_a_failure() {
    assert_caught(RemovedGuard::ObeysLateOrders, Invariant::NoInventedFailure);
}
