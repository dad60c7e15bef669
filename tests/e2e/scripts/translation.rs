//! The cases in `tests/scripts/import`: what `streamjob import` makes of a file, or why it refuses it.

use std::{collections::BTreeMap, fs};

use serde::Deserialize;
use serde_json::Value;

use super::project::secrets;
use crate::support::{repository, run::Project};

/// Each script starts with these, on its first line.
const TABLES: &str = "CREATE TABLE t (id INT, k STRING, ts TIMESTAMP(3), now AS PROCTIME()) WITH ('connector' = \
                      'datagen'); CREATE TABLE void (id INT) WITH ('connector' = 'blackhole'); ";
/// The cases write this wherever something is secret.
const PASSWORD: &str = "hunter2";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    script: Option<String>,
    deployment: Option<String>,
    /// Values in the job by their paths, such as `spec/pipeline/sinks/0/name`. A null stands for none.
    #[serde(default)]
    job: BTreeMap<String, Value>,
    /// The same, below `spec/pipeline`.
    #[serde(default)]
    pipeline: BTreeMap<String, Value>,
    /// Parts of the notes.
    #[serde(default)]
    notes: Vec<String>,
    #[serde(default)]
    secrets: BTreeMap<String, BTreeMap<String, String>>,
    /// A part of the error.
    error: Option<String>,
}

fn faults(case: &Case) -> Vec<String> {
    let (project, file) = (Project::new(""), if case.script.is_some() { "job.sql" } else { "flink.yaml" });
    project.write(file, case.script.as_ref().map(|it| format!("{TABLES}{it}")).or(case.deployment.clone()).unwrap());
    let output = project.command(&["import", file, "--secrets", "secrets.yaml"]);
    let [manifest, log] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    let mut faults =
        Vec::from_iter((manifest.clone() + &log).contains(PASSWORD).then(|| "shows a password".to_owned()));
    if output.status.code() != Some(if case.error.is_some() { 2 } else { 0 }) {
        return vec![format!("ended with {}: {log}{manifest}", output.status)];
    }
    let missing = case.notes.iter().chain(&case.error).filter(|part| !log.contains(*part));
    faults.extend(missing.map(|part| format!("does not say {part:?}, but: {log}")));
    if case.error.is_some() {
        return faults;
    }
    let job: Value = serde_saphyr::from_str(&manifest).unwrap();
    for (root, wanted) in [(&job, &case.job), (&job["spec"]["pipeline"], &case.pipeline)] {
        for (path, wanted) in wanted {
            let found = root.pointer(&format!("/{path}")).unwrap_or(&Value::Null);
            faults.extend((found != wanted).then(|| format!("{path} is {found}, not {wanted}")));
        }
    }
    faults.extend((secrets(&project) != case.secrets).then(|| format!("has the Secrets {:?}", secrets(&project))));
    project.write("job.yaml", manifest);
    let checked = project.command(&["check", "job.yaml"]);
    faults.extend(
        (!checked.status.success()).then(|| format!("is not valid: {}", String::from_utf8_lossy(&checked.stderr))),
    );
    faults
}

#[test]
fn every_case_gives_its_job_or_its_error() {
    let mut all = Vec::new();
    for file in fs::read_dir(repository("tests/scripts/import")).unwrap() {
        let cases: Vec<Case> = serde_saphyr::from_str(&fs::read_to_string(file.unwrap().path()).unwrap()).unwrap();
        assert!(!cases.is_empty());
        all.extend(
            cases.iter().flat_map(|case| faults(case).into_iter().map(|fault| format!("{}: {fault}", case.name))),
        );
    }
    assert!(all.is_empty(), "{}", all.join("\n"));
}
