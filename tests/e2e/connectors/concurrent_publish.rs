//! A sink's writer goes on while its committer publishes or sweeps.

use serde_json::json;
use streamjob::worker::workload::Round as Barrier;
use streamjob_connectors::OpenSink;

use super::{
    harness::{Harness, finish, ids, ids_of},
    postgres_sink::{spec, start},
};

fn barrier(id: u64) -> Barrier {
    Barrier { id, last: false }
}

#[test]
fn a_writer_takes_rows_while_its_committer_waits_for_a_table_lock() {
    let Some((database, harness)) = start("CREATE TABLE t (id int)") else { return };
    let OpenSink { mut writer, mut committer } = harness.writer_and_committer(spec(&database.url(), "t"), "id INT");
    finish(writer.write(ids(0..10))).unwrap();
    let first = finish(writer.stage(barrier(2))).unwrap().unwrap();

    let mut holder = database.begin("LOCK t");
    let write_and_unlock = || {
        // Enough rows to fill a state file, so that the writer has to store one.
        finish(writer.write(ids(10..150_000))).unwrap();
        assert_eq!(harness.host.state.lock().unwrap().len(), 2);
        harness.until_hold("waits for a lock");
        holder.run("COMMIT");
    };
    harness.through_outage(|| finish(committer.publish(&first)).unwrap(), "waits for a lock", write_and_unlock);
    let counts = || database.sql("SELECT count(*) || ' ' || count(DISTINCT id) FROM t");
    assert_eq!(counts(), "10 10");

    let second = finish(writer.stage(barrier(3))).unwrap().unwrap();
    finish(committer.publish(&second)).unwrap();
    assert_eq!(counts(), "150000 150000");
}

#[test]
fn a_sweep_leaves_the_files_that_this_attempt_has_staged() {
    let harness = Harness::new();
    let OpenSink { mut writer, mut committer } =
        harness.writer_and_committer(json!({"file": {"path": "out"}}), "id INT");
    finish(writer.write(ids(0..2))).unwrap();
    let staged = finish(writer.stage(barrier(2))).unwrap().unwrap();
    finish(committer.sweep());
    finish(committer.publish(&staged)).unwrap();
    assert_eq!(ids_of(&harness.project.published("out")), [0, 1]);
}
