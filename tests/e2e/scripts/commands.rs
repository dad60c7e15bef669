//! What `check` and `import` do with a script, beyond its translation.

use std::{fs, os::unix::fs::PermissionsExt};

use super::project::{command, with_script};

const SCRIPT: &str = "SET 'execution.checkpointing.interval' = '1 s';
CREATE TABLE t (k STRING, n INT) WITH ('connector' = 'datagen');
CREATE TABLE totals (k STRING, total INT, PRIMARY KEY (k) NOT ENFORCED) WITH (
  'connector' = 'jdbc', 'url' = 'jdbc:postgresql://127.0.0.1:1/shop', 'table-name' = 'totals', 'password' = 'hunter2');
-- Sums; by key
INSERT INTO totals SELECT k, SUM(n) /* so far */
FROM t GROUP BY k;
";

#[test]
fn a_script_gives_the_same_job_however_it_was_saved() {
    let manifest = |script: &str| command(&with_script(script), &["import", "job.sql"], 0).0;
    let saved = format!("\u{feff}{}", SCRIPT.replace('\n', "\r\n").trim_end().trim_end_matches(';'));
    assert_eq!(manifest(&saved), manifest(SCRIPT));
    assert_eq!(manifest(&SCRIPT.replace('\n', "\r")), manifest(SCRIPT));
    assert_eq!(manifest(&format!("{SCRIPT};\n-- the end")), manifest(SCRIPT));
}

#[test]
fn state_is_kept_through_an_edit_that_adds_statements_before_the_others() {
    let project = with_script(SCRIPT);
    let more = "CREATE VIEW big AS SELECT * FROM t WHERE n > 9; SELECT * FROM big;\n-- Sums";
    project.write("more.sql", SCRIPT.replace("-- Sums; by key", more));
    assert!(command(&project, &["check", "more.sql", "--against", "job.sql"], 0).0.contains("state is kept\n"));
    project.write("other.sql", SCRIPT.replace("SELECT k,", "SELECT UPPER(k),").replace("BY k", "BY UPPER(k)"));
    assert!(command(&project, &["check", "other.sql", "--against", "job.sql"], 2).1.contains("IncompatibleState"));
}

#[test]
fn check_and_run_name_the_line_of_a_mistake() {
    let project = with_script(&SCRIPT.replace("GROUP BY k", "GROUP BY kk"));
    for verb in ["check", "run"] {
        let (_, log) = command(&project, &[verb, "job.sql"], 2);
        assert!(
            log.starts_with("error: job.sql line 7, column 17: INSERT INTO `totals`: ") && log.contains("kk"),
            "{log}"
        );
    }
}

#[test]
fn secrets_are_written_only_to_a_new_file_that_others_cannot_read() {
    let project = with_script(SCRIPT);
    let (manifest, log) = command(&project, &["import", "job.sql", "--name", "shop"], 0);
    assert!(manifest.contains("secretName: shop-totals") && log.contains("the Secret shop-totals (password)"), "{log}");
    assert!(!(manifest + &log).contains("hunter2"));
    command(&project, &["import", "job.sql", "--secrets", "secrets.yaml"], 0);
    assert_eq!(fs::metadata(project.path("secrets.yaml")).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(command(&project, &["import", "job.sql", "--secrets", "job.sql"], 2).1.contains("name a new file"));
    assert_eq!(project.read("job.sql"), SCRIPT);
}
