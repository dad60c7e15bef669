//! What a sink has left in its folder, as files and as DuckDB reads it.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use parquet::file::reader::{FileReader, SerializedFileReader};
use serde_json::{Value, json};

use crate::support::{self, minio::Minio, run::Project, wait};

/// The job's input and output as DuckDB's tables.
pub const INPUT: &str = "read_json('in/*.jsonl')";
pub const OUTPUT: &str = "read_parquet('out/**/*.parquet', hive_partitioning = true, union_by_name = true)";

pub struct DuckDb(PathBuf);

impl DuckDb {
    /// `None` skips the test.
    pub fn find() -> Option<Self> {
        support::program("formats-python", "run tests/run").map(Self)
    }

    /// The rows of each query, which runs in the project's folder.
    #[track_caller]
    pub fn rows<const N: usize>(&self, project: &Project, queries: [&str; N]) -> [Value; N] {
        let mut command = Command::new(&self.0);
        command.arg(support::repository("tests/duckdb_rows.py")).args(queries).current_dir(project.dir());
        let printed = support::output(command.env("TZ", "UTC"));
        Vec::from_iter(printed.lines().map(|rows| serde_json::from_str(rows).unwrap())).try_into().unwrap()
    }

    /// Both queries give the same rows, each as often, and not none.
    #[track_caller]
    pub fn assert_same(&self, project: &Project, found: &str, wanted: &str) {
        let beyond = |all, but| format!("SELECT CAST(r AS TEXT) AS r FROM (({all}) EXCEPT ALL ({but})) r LIMIT 10");
        let any = format!("SELECT count(*) > 0 AS any FROM ({wanted})");
        let [extra, missing, any] = self.rows(project, [&beyond(found, wanted), &beyond(wanted, found), &any]);
        assert!(extra == json!([]) && missing == json!([]), "extra rows: {extra}\nmissing rows: {missing}");
        assert_eq!(any, json!([{"any": true}]));
    }

    /// `out` has each row of `in` once, and nothing is left staged.
    #[track_caller]
    pub fn assert_exact(&self, project: &Project) {
        self.assert_same(project, &format!("SELECT id, k FROM {OUTPUT}"), &format!("SELECT id, k FROM {INPUT}"));
        assert_eq!(ending_in(project, "out", ".staged"), [""; 0]);
    }
}

/// The paths of all files below a folder, from there and in order.
pub fn files(folder: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            found.extend(files(&entry.path()).iter().map(|below| format!("{name}/{below}")));
        } else {
            found.push(name);
        }
    }
    found.sort();
    found
}

pub fn ending_in(project: &Project, folder: &str, suffix: &str) -> Vec<String> {
    files(&project.path(folder)).into_iter().filter(|path| path.ends_with(suffix)).collect()
}

/// The published Parquet files in `out`.
pub fn published(project: &Project) -> Vec<String> {
    ending_in(project, "out", ".parquet")
}

pub fn folders_of(paths: &[String]) -> BTreeSet<&str> {
    paths.iter().map(|path| path.rsplit_once('/').map_or("", |(folder, _)| folder)).collect()
}

/// The workers that wrote these files.
pub fn workers_of(paths: &[String]) -> BTreeSet<&str> {
    paths.iter().map(|path| path.rsplit('-').nth(1).unwrap()).collect()
}

/// How many rows the published files in `out` have, by their footers.
pub fn row_count(project: &Project) -> u64 {
    let rows = |path: &String| {
        let file = SerializedFileReader::new(File::open(project.path("out").join(path)).unwrap()).unwrap();
        file.metadata().file_metadata().num_rows().cast_unsigned()
    };
    published(project).iter().map(rows).sum()
}

#[track_caller]
pub fn until_published(project: &Project, rows: u64) {
    wait::until(&format!("{rows} published rows"), wait::PATIENCE, || (row_count(project) >= rows).then_some(()));
}

/// Makes `out` a copy of what is below `prefix` in the bucket, since DuckDB would need an extension to read that.
pub fn download(minio: &Minio, prefix: &str, project: &Project) {
    fs::remove_dir_all(project.path("out")).ok();
    for key in minio.list(prefix) {
        // A staged file may go meanwhile.
        if let Some(content) = minio.get(&key) {
            project.write(&format!("out{}", &key[prefix.len()..]), content);
        }
    }
}

/// Waits until `out` in the bucket has this many rows, and leaves a copy of it in the project.
#[track_caller]
pub fn until_in_bucket(minio: &Minio, project: &Project, rows: u64) {
    wait::until(&format!("{rows} rows in the bucket"), wait::PATIENCE, || {
        download(minio, "out", project);
        (row_count(project) >= rows).then_some(())
    });
}
