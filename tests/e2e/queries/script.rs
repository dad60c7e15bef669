//! Flink SQL scripts, read from the repository and run as one job.

use std::fs;

use crate::support::{repository, run::Project};

pub fn read(path: &str) -> String {
    fs::read_to_string(repository(path)).unwrap()
}

/// No statement in these scripts has a semicolon at the end of an inner line.
pub fn statements(script: &str) -> Vec<String> {
    let lines = script.lines().filter(|line| !line.starts_with("--"));
    let text: String = lines.map(|line| format!("{line}\n")).collect();
    text.split_terminator(";\n").map(|statement| statement.trim().to_owned()).collect()
}

/// Writes `job.sql` for two workers, with all inserts in one statement set.
pub fn write(project: &Project, statements: &[String]) {
    let part = |inserts: bool| {
        let chosen = statements.iter().filter(|statement| statement.starts_with("INSERT") == inserts);
        chosen.map(|statement| format!("{statement};\n")).collect::<String>()
    };
    let settings = "SET 'parallelism.default' = '2';\nSET 'execution.checkpointing.interval' = '500ms';";
    project.write("job.sql", format!("{settings}\n{}EXECUTE STATEMENT SET BEGIN\n{}END;\n", part(false), part(true)));
}

/// Makes `job.yaml` of `job.sql`, as `streamjob import` does.
pub fn import(project: &Project) {
    let imported = project.command(&["import", "job.sql"]);
    assert!(imported.status.success(), "{}", String::from_utf8_lossy(&imported.stderr));
    project.write("job.yaml", imported.stdout);
}
