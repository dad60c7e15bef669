//! A rolling file sink against a model: seeded writes, checkpoints and crashes, with memory so small that rows spill.

use std::{collections::BTreeMap, fs};

use serde_json::{Value, json};
use streamjob::{pipeline::connector::Staged, worker::workload::Round};

use super::harness::{Harness, Output, batch, finish};

const COLUMNS: &str = "id INT, part INT, padding TEXT";

fn open(harness: &Harness) -> Output {
    harness
        .sink(json!({"file": {"path": "out", "partitionBy": ["part"], "rollAfter": "1h", "rollSize": "1Mi"}}), COLUMNS)
}

/// The ids in each folder, in the order of its files and their lines.
fn published(harness: &Harness) -> BTreeMap<String, Vec<u64>> {
    let entries = fs::read_dir(harness.project.path("out")).unwrap();
    let folders = entries.map(|it| it.unwrap().file_name().into_string().unwrap()).filter(|it| it.starts_with("part="));
    let ids = |rows: Vec<Value>| rows.iter().map(|row| row["id"].as_u64().unwrap()).collect();
    folders.map(|folder| (folder.clone(), ids(harness.project.published(&format!("out/{folder}"))))).collect()
}

/// Deletes every state file that `staged` does not name, as collection and a crash together may.
fn collect(harness: &Harness, staged: &Option<Staged>) {
    let is_named = |name: &String| staged.iter().flat_map(|staged| &staged.files).any(|file| file.name == *name);
    harness.host.state.lock().unwrap().retain(|name, _| is_named(name));
}

#[test]
fn each_committed_row_is_published_once_and_in_order_through_spills_rolls_and_crashes() {
    let (mut rolls, mut spills) = (0, 0);
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let pipeline = json!({"sources": [], "sinks": [], "state": {"memory": "4Mi"}});
        let mut harness = Harness { pipeline, ..Harness::new() };
        let (mut sink, mut last, mut checkpoint) = (open(&harness), None, 1);
        let (mut written, mut committed, mut next_id) = (Vec::new(), 0, 0);
        // Some seeds write little and never crash, so that the log grows long.
        let (most_rows, crash_odds) = if seed % 3 == 0 { (3, u32::MAX) } else { (300, 12) };
        for _ in 0..120 {
            let rows: Vec<(u64, u32)> = (next_id..next_id + random.u64(1..=most_rows))
                .map(|id| (id, if random.bool() { 0 } else { random.u32(..20) }))
                .collect();
            next_id += rows.len() as u64;
            let objects = rows.iter().map(|(id, part)| json!({"id": id, "part": part, "padding": "x".repeat(500)}));
            assert_eq!(sink.write(batch(COLUMNS, objects)), []);
            written.extend(rows);
            let (checkpoints, crashes) = (random.bool(), random.u32(..crash_odds) == 0);
            if checkpoints {
                checkpoint += 1;
                let staged = sink.barrier(checkpoint);
                // A crash may come before the commit, between it and publishing, or after that.
                if !crashes || random.bool() {
                    (last, committed) = (staged, written.len());
                    collect(&harness, &last);
                    let meta = last.as_ref().map_or(&Value::Null, |last| &last.meta["filesV2"]);
                    rolls += meta["rolled"].as_array().map_or(0, Vec::len);
                    spills += meta["waiting"]["spilled"].as_array().map_or(0, Vec::len);
                    assert!(meta["waiting"]["log"].as_array().map_or(0, Vec::len) <= 32, "seed {seed}");
                    last.iter().filter(|_| !crashes || random.bool()).for_each(|it| drop(sink.publish(it).unwrap()));
                }
            }
            if crashes {
                written.truncate(committed);
                collect(&harness, &last);
                checkpoint += 1;
                harness = Harness { claim: checkpoint, ..harness };
                sink = open(&harness);
                last.iter().for_each(|staged| drop(sink.publish(staged).unwrap()));
            }
        }
        let staged = finish(sink.0.stage(Round { id: checkpoint + 1, last: true })).unwrap().0;
        sink.publish(&staged.unwrap()).unwrap();
        let mut expected: BTreeMap<_, Vec<_>> = BTreeMap::new();
        written.into_iter().for_each(|(id, part)| expected.entry(format!("part={part}")).or_default().push(id));
        assert!(published(&harness) == expected, "seed {seed}");
    }
    assert!(rolls > 3 && spills > 3, "{rolls} rolls and {spills} spilled files");
}
