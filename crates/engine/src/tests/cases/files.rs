//! Runs the cases in `tests/sql`.

use std::{collections::BTreeMap, sync::OnceLock};

use parking_lot::Mutex;
use serde::Deserialize;

use super::{
    case::Case,
    check::{Seeds, check},
    oracle::{Oracle, Python},
    runner::{in_parallel, seeds, sql_folder},
    table::Table,
};

const USUAL_SEEDS: u64 = 6;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CaseFile {
    #[serde(default)]
    oracle: OracleName,
    seeds: Option<u64>,
    #[serde(default)]
    tables: BTreeMap<String, Table>,
    cases: Vec<Case>,
}

#[derive(Clone, Copy, Default, Deserialize)]
enum OracleName {
    #[default]
    DataFusion,
    DuckDB,
}

fn cases() -> Vec<(OracleName, u64, Case)> {
    let paths = std::fs::read_dir(sql_folder()).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.filter(|path| path.is_file()).map(|path| {
        serde_saphyr::from_str::<CaseFile>(&std::fs::read_to_string(&path).unwrap())
            .unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    });
    let cases = files.flat_map(|CaseFile { oracle, seeds, tables, cases }| {
        cases.into_iter().map(move |case| (oracle, seeds.unwrap_or(USUAL_SEEDS), case.with_tables(&tables)))
    });
    cases.collect()
}

#[test]
fn every_sql_case_gives_the_batch_answer_however_it_is_batched_spread_and_restored() {
    let (wanted, mut cases) = (std::env::var("STREAMJOB_CASE").unwrap_or_default(), cases());
    cases.retain(|(.., case)| case.name.contains(&wanted));
    assert!(!cases.is_empty(), "no case is named like `{wanted}`");

    let (python, failures) = (OnceLock::new(), Mutex::new(Vec::new()));
    in_parallel(cases.iter(), async |(oracle, usual_seeds, case)| {
        let oracle = match oracle {
            OracleName::DataFusion => Oracle::DataFusion,
            OracleName::DuckDB => match python.get_or_init(|| Python::start("the SQL cases that need DuckDB")) {
                Some(python) => Oracle::DuckDb(python),
                None => return,
            },
        };
        let mut rows = 0;
        for seed in seeds(*usual_seeds) {
            let own = xxhash_rust::xxh3::xxh3_64_with_seed(case.name.as_bytes(), seed);
            match check(case, Seeds { rows: own, run: own }, oracle).await {
                Ok(count) => rows += count,
                Err(failure) => {
                    return failures
                        .lock()
                        .push(format!("STREAMJOB_CASE='{}' STREAMJOB_SEED={seed}\n  {failure}", case.name));
                }
            }
        }
        // The point of listed rows may be that nothing comes of them.
        if rows == 0 && case.rows.is_empty() {
            failures.lock().push(format!("`{}` never has a row, so it shows nothing", case.name));
        }
    });
    let failures = failures.into_inner();
    assert!(failures.is_empty(), "{} of {} cases fail:\n{}", failures.len(), cases.len(), failures.join("\n"));
}
