//! Chooses the seeds, and runs several cases at a time.

use std::{ops::Range, path::PathBuf};

use parking_lot::Mutex;

pub fn sql_folder() -> PathBuf {
    let package = std::env::var("CARGO_MANIFEST_DIR").unwrap_or_else(|_| env!("CARGO_MANIFEST_DIR").into());
    PathBuf::from(package).join("../../tests/sql")
}

/// The one in `STREAMJOB_SEED`, or those in `STREAMJOB_SEEDS`, which is a count or `FIRST..END`.
pub fn seeds(usual: u64) -> Range<u64> {
    let number = |text: &str| text.parse::<u64>().unwrap_or_else(|_| panic!("`{text}` is not a seed"));
    match (std::env::var("STREAMJOB_SEED"), std::env::var("STREAMJOB_SEEDS")) {
        (Ok(seed), _) => number(&seed)..number(&seed) + 1,
        (_, Ok(seeds)) => seeds.split_once("..").map_or_else(|| 0..number(&seeds), |it| number(it.0)..number(it.1)),
        _ => 0..usual,
    }
}

/// A job often waits for its workers' threads, so this has two threads for each core.
pub fn in_parallel<T>(items: impl Iterator<Item = T> + Send, work: impl AsyncFn(T) + Sync) {
    let items = Mutex::new(items);
    let next = || items.lock().next();
    std::thread::scope(|scope| {
        for _ in 0..2 * std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
                while let Some(item) = next() {
                    runtime.block_on(work(item));
                }
            });
        }
    });
}
