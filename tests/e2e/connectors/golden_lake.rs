//! What the partitioned file sink and the Iceberg sink first wrote into checkpoints. These files never change.

use std::fs;

use serde_json::{Value, json};
use streamjob::{pipeline::connector::Staged, worker::workload::Round};

use super::harness::{Harness, Output, finish, ids_of};
use crate::support::{iceberg::Table, repository};

const COLUMNS: &str = "id INT, k INT";

fn golden(name: &str) -> Vec<u8> {
    fs::read(repository("tests/data/golden/lake-v1").join(name)).unwrap()
}

/// Gives `harness` the state files of `name`, in which each of `places` replaces its name in capitals.
fn staged(name: &str, harness: &Harness, places: &[(&str, &str)]) -> Staged {
    let text = String::from_utf8(golden(name)).unwrap();
    let staged: Staged =
        serde_json::from_str(&places.iter().fold(text, |text, (from, to)| text.replace(from, to))).unwrap();
    let files = staged.files.iter().map(|file| (file.path.clone(), golden(&file.name).into()));
    harness.host.state.lock().unwrap().extend(files);
    staged
}

fn stop(sink: &mut Output) {
    let last = finish(sink.0.stage(Round { id: 101, last: true })).unwrap().0;
    sink.publish(&last.unwrap()).unwrap();
}

#[test]
fn old_rolled_files_and_waiting_rows_still_open() {
    let harness = Harness { claim: 100, ..Harness::new() };
    let staged = staged("files.json", &harness, &[("PLACE", harness.project.dir().to_str().unwrap())]);
    harness.project.write("out/_a1-0000000001-0000000002-out-00-000000.jsonl.staged", "{\"id\":101}\n");
    let mut sink = harness.sink(json!({"file": {"path": "out", "partitionBy": "k", "rollAfter": "1h"}}), COLUMNS);
    sink.publish(&staged).unwrap();
    stop(&mut sink);
    let ids = |folder| ids_of(&harness.project.published(folder));
    assert_eq!([ids("out/k=0"), ids("out/k=1"), ids("out/k=2")], [vec![0, 2, 4], vec![1, 3, 5], vec![101]]);
}

#[test]
fn old_files_and_waiting_rows_for_a_table_still_open_and_its_old_marker_still_counts() {
    let Some(table) = Table::new() else { return };
    table.create("('id', pa.int32()), ('k', pa.int32())", json!({}));
    let (harness, catalog) = (Harness { claim: 100, ..Harness::new() }, format!("http://{}", table.catalog));
    harness.project.write("data.parquet", golden("data.parquet"));
    let (metadata, folder) = (table.metadata(), harness.project.dir().to_str().unwrap());
    let places = [
        ("CATALOG", &*catalog),
        ("TABLE", &table.name),
        ("UUID", metadata["table-uuid"].as_str().unwrap()),
        ("PLACE", folder),
    ];
    let mut sink = harness.sink(json!({"iceberg": {"catalog": catalog, "table": table.name}}), COLUMNS);
    let files = staged("iceberg-files.json", &harness, &places);
    let marker = |checkpoint| {
        format!(
            r#"table.transaction().set_properties({{'streamjob.a1.out': '{{"checkpoint":{checkpoint},"time":1}}'}}).commit_transaction()"#
        )
    };
    for (checkpoint, snapshots) in [(2, 0), (1, 1)] {
        table.python(&marker(checkpoint));
        sink.publish(&files).unwrap();
        assert_eq!(table.snapshots().len(), snapshots);
    }
    sink.publish(&staged("iceberg-waiting.json", &harness, &places)).unwrap();
    stop(&mut sink);
    assert_eq!(table.python_rows(), (0..4).map(|id| json!({"id": id, "k": id % 2})).collect::<Vec<Value>>());
}
