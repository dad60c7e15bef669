//! The search and the collection, on files that Flink 2.3 wrote, and the reading of its answers.

mod collection;
mod monitor;
mod search;

use std::{fs, path::PathBuf};

use streamjob_api::{
    Failure, Storage,
    protocol::{JobId, SavepointTask, Site},
};
use streamjob_checkpoint::Error;
use tempfile::TempDir;

use super::{
    Search, StartRequest,
    run::{self, Record},
    search::Start,
    snapshot::Place,
};

/// Checkpoints 6 and 7 are incremental. The savepoint is 8.
const GOLDEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/data/golden/flink-2.3");
const SAVEPOINT: &str = "savepoint-000000-0a4cfeb28a9f";

struct Prefix {
    folder: TempDir,
    search: Search,
    task: SavepointTask,
}

impl Prefix {
    fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("a b").tempdir().unwrap();
        let url = url::Url::from_directory_path(folder.path()).unwrap().into();
        let job = JobId { namespace: "team".into(), name: "job".into(), uid: "uid".into() };
        let (storage, site) = (Storage { url, ..Storage::default() }, Site::default());
        let search = Search::new(&storage, &job, &site).unwrap();
        Self { folder, search, task: SavepointTask { job, storage, name: "kept".into(), site, flink: true } }
    }

    /// Begins a run as an attempt would, in which Flink then writes `snapshots`.
    async fn run(&self, request: &StartRequest, snapshots: &[&str]) -> Place {
        let start = self.search.start(request).await.unwrap();
        // The id under which the golden files were written, for the first run.
        let run = self.search.prefix.child(&run::job_id(start.number, 0x0123456789abcdef));
        Record::write(&start.record, &run).await.unwrap();
        for name in snapshots {
            copy(name, &run.local().unwrap());
        }
        run
    }

    async fn start(&self, request: &StartRequest) -> Result<Start, Failure> {
        self.search.start(request).await.map_err(|error| match error {
            Error::Fatal(failure) => failure,
            other => panic!("{other}"),
        })
    }

    /// The number of the run that holds the snapshot to start from, and that snapshot's id.
    async fn origin(&self, request: &StartRequest) -> Option<(Option<u32>, u64)> {
        let from = self.start(request).await.unwrap().from?;
        Some((run::number(from.place.url.rsplit('/').nth(1).unwrap()), from.summary.id))
    }

    async fn failure(&self, request: &StartRequest) -> Failure {
        self.start(request).await.err().unwrap()
    }
}

fn copy(name: &str, into: &std::path::Path) {
    fs::create_dir_all(into.join(name)).unwrap();
    for file in fs::read_dir(PathBuf::from(GOLDEN).join(name)).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), into.join(name).join(file.file_name())).unwrap();
    }
}

fn path(run: &Place, below: &str) -> PathBuf {
    run.local().unwrap().join(below)
}

fn plain() -> StartRequest {
    StartRequest::default()
}

fn restoring(restore: serde_json::Value) -> StartRequest {
    StartRequest { restore: Some(serde_json::from_value(restore).unwrap()), ..StartRequest::default() }
}
