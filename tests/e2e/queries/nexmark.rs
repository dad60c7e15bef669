//! The Nexmark queries give the answers in `tests/queries/nexmark.json`, on two workers of which one is killed.

use std::{collections::BTreeMap, fs};

use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::{
    events,
    script::{self, read, statements},
    table::{Row, final_table, published},
};
use crate::support::run::Project;

/// As in `tests/queries/record`.
const EVENTS: usize = 8000;
const EVENTS_PER_SECOND: usize = 50;

#[test]
fn every_nexmark_query_gives_flinks_answer_through_a_kill() {
    let scripts = (0..=23).map(|number| statements(&read(&format!("benches/nexmark/q{number}.sql"))));
    assert_recorded_answers(scripts.flatten().collect());
}

#[test]
fn other_spellings_of_the_nexmark_queries_give_the_same_answers() {
    let with_its_sink = |insert: String| {
        let (name, query) = names(&insert);
        let script = statements(&read(&format!("benches/nexmark/{query}.sql")));
        let sink = &script[script.len() - 2];
        [sink.replace(query, name).replace("'json'", "'debezium-json'"), insert]
    };
    let inserts = statements(&read("tests/queries/spellings.sql"));
    assert_recorded_answers(inserts.into_iter().flat_map(with_its_sink).collect());
}

/// The table that an insert writes, such as `q3_comma_join`, and the query whose answer it has.
fn names(insert: &str) -> (&str, &str) {
    let name = insert.split_whitespace().nth(2).unwrap();
    (name, name.split('_').next().unwrap())
}

fn assert_recorded_answers(queries: Vec<String>) {
    let project = Project::new("");
    events::write(project.dir(), EVENTS, EVENTS_PER_SECOND).unwrap();
    script::write(&project, &[statements(&read("benches/nexmark/tables.sql")), queries.clone()].concat());
    script::import(&project);
    run_through_a_kill(&project);

    let recorded: Value = serde_json::from_str(&read("tests/queries/nexmark.json")).unwrap();
    let inserts = queries.iter().filter(|statement| statement.starts_with("INSERT"));
    let wrong = inserts.map(|insert| names(insert)).filter_map(|(name, query)| {
        let output = published(&project.path(&format!("out/{name}")));
        let ours = summary(&final_table(&if query == "q12" { totals_by_bidder(&output) } else { output }));
        (ours != recorded[query]).then(|| format!("{name} gives {ours}\n  and not {}\n", recorded[query]))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

/// The events become a folder of two files. It is watched at first, so that the job cannot end before the kill.
fn run_through_a_kill(project: &Project) {
    let (events, manifest) = (project.read("events.jsonl"), project.read("job.yaml"));
    let lines: Vec<_> = events.split_inclusive('\n').collect();
    let (first, second) = lines.split_at(EVENTS / 2);
    fs::remove_file(project.path("events.jsonl")).unwrap();
    project.write("events.jsonl/1.jsonl", first.concat());
    let mut watching: Value = serde_saphyr::from_str(&manifest).unwrap();
    let sources = watching["spec"]["pipeline"]["sources"].as_array_mut().unwrap();
    sources.iter_mut().find(|source| source["name"] == "events").unwrap()["file"]["watch"] = json!(true);
    project.write("job.yaml", watching.to_string());

    let mut run = project.start(&[]);
    run.until("a checkpoint with state", |status| status["records"]["read"].as_u64() > Some(0));
    run.kill_worker(1);
    run.until("the next attempt", |status| status["attempt"] == 2 && status["phase"] == "Running");
    assert_eq!(run.stop()["restarts"], 1);

    project.write("events.jsonl/2.jsonl", second.concat());
    project.write("job.yaml", manifest);
    assert_eq!(project.run(&[], 0).status()["records"]["read"], EVENTS);
}

/// Which window of processing time a bid falls in depends on the clock.
fn totals_by_bidder(windows: &[Row]) -> Vec<Row> {
    let mut totals = BTreeMap::<_, u64>::new();
    for window in windows {
        *totals.entry(window["bidder"].as_u64()).or_default() += window["bids"].as_u64().unwrap();
    }
    let row = |(bidder, bids)| serde_json::from_value(json!({"bidder": bidder, "bids": bids})).unwrap();
    totals.into_iter().map(row).collect()
}

fn summary(table: &[String]) -> Value {
    let hash = digest(&SHA256, table.join("\n").as_bytes());
    let hash: String = hash.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    let first: Vec<Value> = table.iter().take(2).map(|row| serde_json::from_str(row).unwrap()).collect();
    json!({"count": table.len(), "sha256": hash, "first": first})
}
