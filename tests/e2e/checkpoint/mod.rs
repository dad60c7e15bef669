//! The log in a real bucket, and workers as real processes.

mod cache;
mod connections;
mod damage;
mod outage;
pub mod restore;
mod uploads;
mod workers;

use serde_json::{Value, json};

use crate::{
    program::shell,
    support::{
        minio::Minio,
        run::{Project, Run},
        wait,
    },
};

/// File 1 is written once. Each attempt prints both files as it found them, adds an `x` to file 0,
/// and says when that is committed.
const COUNTER: &str = r#"
found="$(cat "$state/0" "$state/1" 2>/dev/null | tr '\n' ' ')"
[ -e "$state/1" ] || save 1 "since-$STREAMJOB_ATTEMPT"
save 0 "$(cat "$state/0" 2>/dev/null)x"; safe 0; safe 1
echo "found [$found]"
idle
"#;

/// The counter, checkpointing to a prefix of its own in a bucket.
struct Job<'a> {
    minio: &'a Minio,
    project: Project,
    spec: Value,
    /// Of the job's objects.
    prefix: String,
}

impl<'a> Job<'a> {
    fn new(minio: &'a Minio, name: &str) -> Self {
        let storage = json!({"url": minio.url(name), "endpoint": minio.endpoint(), "secretName": "s3"});
        let spec = json!({
            "checkpointing": {"interval": "100ms", "retain": 1000, "storage": storage},
            "program": {"command": shell(COUNTER)},
        });
        Self { minio, project: Project::new(""), spec, prefix: format!("{name}/default/test") }
    }

    fn start(&self) -> Run<'_> {
        self.start_with(&[])
    }

    fn start_with(&self, arguments: &[&str]) -> Run<'_> {
        self.project.set_spec(&self.spec.to_string());
        let secret = format!("s3={}", self.minio.secret().display());
        self.project.start(&[&["--use-storage", "--secret", &secret], arguments].concat())
    }

    /// Runs one attempt until its state is committed. Returns what it found, and its last checkpoint.
    #[track_caller]
    fn run(&self) -> (String, u64) {
        let mut run = self.start();
        (found(&mut run, 1), run.stop()["lastCheckpoint"]["id"].as_u64().unwrap())
    }

    /// Runs into a fatal failure, before the program starts, and returns its message.
    #[track_caller]
    fn fails(&self, reason: &str) -> String {
        let mut run = self.start();
        let failure = run.finish(1)["failures"].as_array().unwrap().last().unwrap().clone();
        assert_eq!((failure["reason"].as_str(), run.stdout().as_str()), (Some(reason), ""), "{failure}");
        failure["message"].as_str().unwrap().into()
    }

    fn objects(&self, folder: &str) -> Vec<String> {
        self.minio.list(&format!("{}/{folder}", self.prefix))
    }

    fn delete(&self, folder: &str) {
        self.objects(folder).iter().for_each(|key| self.minio.delete(key));
    }

    /// As if the job were deleted, with its status, and applied again.
    fn forget(&self) {
        std::fs::remove_dir_all(self.project.path(".streamjob")).unwrap();
    }
}

/// What the `nth` counter of this run found.
#[track_caller]
fn found(run: &mut Run, nth: usize) -> String {
    wait::until("the counter", wait::PATIENCE, || {
        assert_ne!(run.status()["phase"], "Failed");
        Some(run.stdout().lines().nth(nth - 1)?.strip_prefix("found [")?.strip_suffix(']')?.trim().into())
    })
}
