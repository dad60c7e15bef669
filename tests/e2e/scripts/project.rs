//! A script in a folder of its own.

use std::{collections::BTreeMap, fs, path::Path, process::Output};

use crate::support::run::Project;

pub fn with_script(script: &str) -> Project {
    let project = Project::new("");
    project.write("job.sql", script);
    project
}

/// What the command wrote to standard output and to standard error. It must end with `code`.
#[track_caller]
pub fn command(project: &Project, arguments: &[&str], code: i32) -> (String, String) {
    let Output { status, stdout, stderr } = project.command(arguments);
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(status.code(), Some(code), "{stderr}");
    (stdout, stderr)
}

/// Runs `job.sql` to its end, and returns the lines that it printed.
#[track_caller]
pub fn run(project: &Project) -> Vec<String> {
    command(project, &["run", "job.sql", "--silence", "30s"], 0).0.lines().map(String::from).collect()
}

/// Makes `job.yaml` of `job.sql`, and a folder of each Secret. Returns the arguments with which that job runs.
pub fn import(project: &Project) -> Vec<String> {
    project.write("job.yaml", command(project, &["import", "job.sql", "--secrets", "secrets.yaml"], 0).0);
    let mut arguments = Vec::new();
    for (name, values) in secrets(project) {
        values.iter().for_each(|(key, value)| project.write(&format!("{name}/{key}"), value));
        arguments.push(format!("--secret={name}={name}"));
    }
    arguments
}

/// Those in `secrets.yaml`, by name.
pub fn secrets(project: &Project) -> BTreeMap<String, BTreeMap<String, String>> {
    let secrets: Vec<serde_json::Value> = serde_saphyr::from_multiple(&project.read("secrets.yaml")).unwrap();
    let named = secrets.iter().map(|it| serde_json::json!([it["metadata"]["name"], it["stringData"]]));
    named.map(|pair| serde_json::from_value(pair).unwrap()).collect()
}

/// The sorted lines of the published files in each folder below `out`.
pub fn written(project: &Project) -> BTreeMap<String, Vec<String>> {
    fn add(project: &Project, folder: &Path, all: &mut BTreeMap<String, Vec<String>>) {
        for entry in fs::read_dir(project.dir().join(folder)).into_iter().flatten().map(Result::unwrap) {
            if entry.path().is_dir() {
                add(project, &folder.join(entry.file_name()), all);
            } else if !entry.file_name().to_string_lossy().starts_with('_') {
                let lines = all.entry(folder.display().to_string()).or_default();
                lines.extend(fs::read_to_string(entry.path()).unwrap().lines().map(String::from));
                lines.sort();
            }
        }
    }
    let mut all = BTreeMap::new();
    add(project, Path::new("out"), &mut all);
    all
}
