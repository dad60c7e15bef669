//! The lake example, from Kafka to a bucket.

use std::process::Command;

use serde_json::{Value, json};

use super::{
    job::{start_with_bucket, until_read, until_running},
    output::{DuckDb, OUTPUT, download, ending_in, folders_of},
};
use crate::{
    pipeline::merged,
    support::{kafka::Kafka, minio::Minio, output, run::Project, wait},
};

const KILLS: usize = 20;

#[test]
fn the_lake_example_has_every_click_once_after_twenty_kills() {
    let Some(((duckdb, minio), kafka)) = DuckDb::find().zip(Minio::start()).zip(Kafka::start(2)) else { return };
    let project = Project::example("lake/job.yaml");
    let manifest = project.read("job.yaml").replace("http://minio:9000", &minio.endpoint());
    let manifest: Value = serde_saphyr::from_str(&manifest.replace("s3://lake/", &minio.url(""))).unwrap();
    let faster = json!({
        "checkpointing": {"interval": "100ms"},
        "restartStrategy": {"type": "FixedDelay", "attempts": KILLS, "delay": "10ms"},
        "pipeline": {
            "sources": [{"kafka": {"brokers": kafka.brokers, "topic": kafka.topic}}],
            "sinks": [{"file": {"rollAfter": "1s"}}],
        },
    });
    project.set_spec(&merged(manifest["spec"].clone(), faster));
    let clicks = output(Command::new("formats-python").arg(project.path("make_clicks.py")));
    project.write("clicks.jsonl", &clicks);
    let clicks = Vec::from_iter(clicks.lines());

    let mut run = start_with_bucket(&project, &minio, &["--use-storage"]);
    let mut sent = 0;
    for (slice, attempt) in clicks.chunks(clicks.len().div_ceil(KILLS)).zip(1..) {
        until_running(&mut run, attempt);
        let before = minio.list("clicks");
        kafka.send_all(slice);
        sent += slice.len() as u64;
        // The kills come in turn while rows are read, once they wait in a checkpoint, and when files roll.
        match attempt % 3 {
            0 => {}
            1 => drop(until_read(&mut run, sent)),
            _ => drop(wait::until("a roll", wait::PATIENCE, || {
                minio.list("clicks").into_iter().find(|key| !before.contains(key))
            })),
        }
        run.kill_worker(attempt % 2);
    }
    until_running(&mut run, KILLS as u32 + 1);
    until_read(&mut run, sent);
    let days = ["day=2026-03-01", "day=2026-03-02", "day=2026-03-03", "day=2026-03-04"];
    for day in days {
        wait::until(day, wait::PATIENCE, || minio.get(&format!("clicks/{day}/_SUCCESS")));
    }
    assert_eq!(run.stop()["restarts"], KILLS);

    download(&minio, "clicks", &project);
    duckdb.assert_same(
        &project,
        &format!("SELECT id, epoch_ms(seen), page, device, tags, day FROM {OUTPUT}"),
        "SELECT id, ms, page, device, tags, CAST(epoch_ms(ms) AS DATE) FROM 'clicks.jsonl'",
    );
    assert_eq!(folders_of(&ending_in(&project, "out", "_SUCCESS")), days.into());
    assert_eq!(ending_in(&project, "out", ".staged"), [""; 0]);
}
