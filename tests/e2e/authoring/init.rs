//! `init`. Each manifest that it prints is checked, and most are run.

mod files;
mod servers;

use serde_json::Value;

use crate::support::{run::Project, wait};

fn project() -> Project {
    Project::new("")
}

/// What `init` said on standard error. It must fail, and print no manifest.
#[track_caller]
fn refusal(project: &Project, arguments: &[&str]) -> String {
    let output = project.command(&[&["init"], arguments].concat());
    assert!(!output.status.success() && output.stdout.is_empty(), "{arguments:?}: {output:?}");
    String::from_utf8(output.stderr).unwrap()
}

/// A manifest from `init`, which is the project's `job.yaml`.
struct Job<'a> {
    project: &'a Project,
    source: Value,
    notes: String,
}

impl<'a> Job<'a> {
    #[track_caller]
    fn init(project: &'a Project, arguments: &[&str]) -> Self {
        let output = project.command(&[&["init"], arguments].concat());
        let notes = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{notes}");
        std::fs::remove_dir_all(project.path(".streamjob")).ok();
        project.write("job.yaml", output.stdout);
        let checked = project.command(&["check", "job.yaml"]);
        assert!(checked.status.success(), "{checked:?}");
        let mut manifest: Value = serde_saphyr::from_str(&project.read("job.yaml")).unwrap();
        Self { project, source: manifest["spec"]["pipeline"]["sources"][0].take(), notes }
    }

    /// On one line.
    fn schema(&self) -> String {
        self.source["schema"].as_str().unwrap().trim_end().replace(",\n", ", ")
    }

    #[track_caller]
    fn run(&self, arguments: &[&str]) -> Vec<Value> {
        rows(&self.project.run(arguments, 0).stdout())
    }

    /// For a source that never ends: its rows, once there are `count` of them.
    #[track_caller]
    fn stream(&self, count: usize) -> Vec<Value> {
        let mut run = self.project.start(&[]);
        wait::until("the rows", wait::PATIENCE, || (run.stdout().matches('\n').count() >= count).then_some(()));
        run.stop();
        rows(&run.stdout())
    }
}

fn rows(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
