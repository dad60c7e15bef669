//! Each view in `tests/queries/semantics` has the table that Flink gave, and only appends if Flink's does.

use std::{collections::BTreeMap, fs};

use serde::Deserialize;

use super::{
    script::{self, read, statements},
    table::{Row, final_table, published},
};
use crate::support::{repository, run::Project};

#[derive(Deserialize)]
struct Answer {
    columns: String,
    appends: bool,
    rows: Vec<Row>,
}

#[test]
fn joins_and_subqueries_give_flinks_tables() {
    assert_recorded_answers("joins.sql");
}

#[test]
fn windows_give_flinks_tables() {
    assert_recorded_answers("windows.sql");
}

#[test]
fn windows_in_local_time_give_flinks_tables() {
    assert_recorded_answers("local_time.sql");
}

#[test]
fn ranks_and_aggregates_give_flinks_tables() {
    assert_recorded_answers("ranks.sql");
}

fn assert_recorded_answers(file: &str) {
    let project = Project::new("");
    for entry in fs::read_dir(repository("tests/queries/semantics")).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), project.dir().join(entry.file_name())).unwrap();
    }
    let recorded: BTreeMap<String, Answer> = serde_json::from_str(&read("tests/queries/semantics.json")).unwrap();
    let definitions = statements(&project.read(file));
    let views = definitions.iter().filter_map(|it| it.strip_prefix("CREATE VIEW ")?.split_whitespace().next());
    let cases: Vec<_> = views.map(|name| (name, &recorded[name])).collect();
    let sinks = cases.iter().flat_map(|(name, Answer { columns, appends, .. })| {
        // Plain JSON is refused for a result that can delete, and would show every version of one that updates.
        let format = if *appends { "json" } else { "debezium-json" };
        let options = format!("'connector' = 'filesystem', 'path' = 'out/{name}', 'format' = '{format}'");
        [
            format!("CREATE TABLE {name}_sink ({columns}) WITH ({options})"),
            format!("INSERT INTO {name}_sink SELECT * FROM {name}"),
        ]
    });
    script::write(&project, &definitions.iter().cloned().chain(sinks).collect::<Vec<_>>());

    let run = project.command(&["run", "job.sql", "--silence", "30s"]);
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
    let wrong = cases.iter().filter_map(|(name, answer)| {
        let [ours, flinks] =
            [&published(&project.path(&format!("out/{name}"))), &answer.rows].map(|it| final_table(it));
        (ours != flinks).then(|| format!("{name} gives {}\n  and not {}\n", ours.join(" "), flinks.join(" ")))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}
