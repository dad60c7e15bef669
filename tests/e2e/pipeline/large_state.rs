//! State that does not fit in the memory which the job gives it.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};

use super::{assert_failure, has_read, latest, merged, spec};
use crate::support::{run::Project, wait};

const KEYS: u64 = 6000;
/// With this, the state takes some 3 MB.
const TOTALS: &str =
    "SELECT k, n, length(pad) AS pad FROM (SELECT k, count(*) AS n, max(repeat('x', 500)) AS pad FROM t GROUP BY k)";

fn job(sql: &str, parallelism: u32, watch: bool, changes: Value) -> String {
    let pipeline = json!({"state": {"memory": "1Mi"}, "sources": [{"file": {"watch": watch}}]});
    let small =
        json!({"parallelism": parallelism, "checkpointing": {"retain": 1, "retainFor": "0s"}, "pipeline": pipeline});
    merged(serde_json::from_str(&spec("k INT, seen TIMESTAMP", sql, small)).unwrap(), changes)
}

/// Every `step`th key, once.
fn feed(project: &Project, step: usize) {
    let rows = (0..KEYS).step_by(step).map(|key| format!("{key},2025-01-01T00:00:{:02}Z\n", key % 60));
    project.write(&format!("in/{step}.csv"), "k,seen\n".to_owned() + &rows.collect::<String>());
}

/// Each key is counted once for each of `steps` that divides it.
fn counts(steps: &[u64]) -> Value {
    let count = |key: u64| steps.iter().filter(|step| key.is_multiple_of(**step)).count();
    latest((0..KEYS).map(|key| json!({"k": key, "n": count(key), "pad": 500})).collect(), "k")
}

fn files(folder: PathBuf) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    entries.flat_map(|path| if path.is_dir() { files(path) } else { vec![path] }).collect()
}

fn state_bytes(project: &Project) -> u64 {
    files(project.log_dir().join("state")).iter().flat_map(fs::metadata).map(|file| file.len()).sum()
}

#[test]
fn counts_stay_right_through_a_kill_a_damaged_cache_and_rescales() {
    let project = Project::new(&job(TOTALS, 2, true, json!({})));
    feed(&project, 1);
    let mut run = project.start(&[]);
    run.until("every key", has_read(KEYS));
    let mut copies = files(project.path(".streamjob/runs/default/test"));
    copies.retain(|path| path.to_str().unwrap().contains("/cache/"));
    assert!(copies.len() > 10, "{copies:?}");
    copies.iter().for_each(|copy| _ = fs::OpenOptions::new().write(true).open(copy).map(|file| file.set_len(100)));
    feed(&project, 2);
    assert_eq!(run.until("every second key", has_read(KEYS + KEYS / 2))["attempt"], 1);
    feed(&project, 3);
    run.kill_worker(1);
    run.until("every third key", has_read(KEYS + KEYS / 2 + KEYS / 3));
    run.stop();

    for (step, parallelism, disk) in [(4, 3, "1Mi"), (5, 1, "1Gi")] {
        feed(&project, step);
        project.set_spec(&job(TOTALS, parallelism, false, json!({"pipeline": {"state": {"disk": disk}}})));
        project.run(&[], 0);
    }
    let mut rows = project.published("out");
    rows.sort_by_key(|row| row["n"].as_u64());
    assert!(latest(rows, "k") == counts(&[1, 2, 3, 4, 5]));
}

#[test]
fn a_window_larger_than_memory_is_emitted_whole_after_a_rescale_and_then_leaves_the_store() {
    let sql = TOTALS.replace("BY k", "BY k, tumble(seen, INTERVAL '1 hour')");
    let event_time = || json!({"pipeline": {"sources": [{"eventTime": {"column": "seen"}}]}});
    let project = Project::new(&job(&sql, 2, true, event_time()));
    feed(&project, 1);
    let mut run = project.start(&[]);
    run.until("every key", has_read(KEYS));
    run.stop();
    assert!(state_bytes(&project) > KEYS * 500);

    project.set_spec(&job(&sql, 3, true, event_time()));
    feed(&project, 2);
    let mut run = project.start(&[]);
    run.until("every second key", has_read(KEYS + KEYS / 2));
    project.write("in/later.csv", "k,seen\n0,2025-01-01T02:00:00Z\n");
    run.until("the window", |status| status["records"]["written"] == KEYS);
    wait::until("collection", wait::PATIENCE, || (state_bytes(&project) < 10_000).then_some(()));
    run.stop();
    let rows = project.published("out");
    assert!(rows.len() as u64 == KEYS && latest(rows, "k") == counts(&[1, 2]));
}

#[test]
fn expired_state_leaves_the_store_while_the_job_is_idle() {
    let project = Project::new(&job(TOTALS, 1, true, json!({"pipeline": {"steps": [{"stateTtl": "1s"}]}})));
    feed(&project, 1);
    let mut run = project.start(&[]);
    run.until("every key", has_read(KEYS));
    wait::until("expiry", wait::PATIENCE, || (state_bytes(&project) == 0).then_some(()));
    run.stop();
}

#[test]
fn a_missing_file_stops_the_job_before_it_starts_and_an_altered_block_when_it_is_read() {
    let project = Project::new(&job(TOTALS, 1, false, json!({})));
    feed(&project, 1);
    let id = project.run(&[], 0).status()["lastCheckpoint"]["id"].to_string();
    let listed = project.command(&["inspect", project.log_dir().to_str().unwrap(), "--checkpoint", &id, "-o", "json"]);
    let listed: Value = serde_json::from_slice(&listed.stdout).unwrap();
    let named = listed["parts"][0]["files"].as_array().unwrap().iter().map(|file| file["path"].as_str().unwrap());
    let named: Vec<_> = named.filter(|path| path.contains("keys")).map(|path| project.log_dir().join(path)).collect();
    let whole: Vec<_> = named.iter().map(|path| fs::read(path).unwrap()).collect();
    let published = project.published("out").len();
    feed(&project, 2);

    // A job that has completed or failed runs again only once it is edited.
    let edit = |interval| project.set_spec(&job(TOTALS, 1, false, json!({"checkpointing": {"interval": interval}})));
    edit("101ms");
    named.iter().for_each(|path| fs::remove_file(path).unwrap());
    let run = project.run(&[], 1);
    assert_failure(&run.status(), "CheckpointDamaged", &["is missing"]);
    assert!(!run.stderr().contains("resumes from"));
    edit("102ms");
    for (path, mut bytes) in named.iter().zip(whole.clone()) {
        bytes.iter_mut().skip(100).step_by(1000).for_each(|byte| *byte ^= 1);
        fs::write(path, bytes).unwrap();
    }
    assert_failure(&project.run(&[], 1).status(), "CheckpointDamaged", &["does not match its checksum"]);
    assert_eq!(project.published("out").len(), published);

    edit("103ms");
    named.iter().zip(whole).for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
    project.run(&[], 0);
    let mut rows = project.published("out");
    rows.sort_by_key(|row| row["n"].as_u64());
    assert!(latest(rows, "k") == counts(&[1, 2]));
}

#[test]
fn without_checkpointing_state_spills_to_the_disk_and_a_full_one_fails_by_name() {
    let unsaved = |disk| {
        let changes =
            json!({"checkpointing": null, "restartStrategy": {"attempts": 0}, "pipeline": {"state": {"disk": disk}}});
        let project = Project::new(&job(TOTALS, 1, false, changes));
        [1, 2].into_iter().for_each(|step| feed(&project, step));
        project
    };
    let project = unsaved("100Mi");
    project.run(&[], 0);
    let mut rows = project.published("out");
    rows.sort_by_key(|row| row["n"].as_u64());
    assert!(latest(rows, "k") == counts(&[1, 2]));
    assert_failure(
        &unsaved("1Mi").run(&[], 1).status(),
        "Crashed",
        &["does not fit on the disk", "spec.pipeline.state.disk"],
    );
}
