//! `_SUCCESS` says that the watermark has passed a folder, and that its rows are there.

use std::{collections::BTreeSet, ops::Range};

use serde_json::{Value, json};

use super::{
    job::{Job, crash, feed_rows, start_with_bucket, until_read},
    output::{
        DuckDb, INPUT, OUTPUT, download, ending_in, folders_of, published, row_count, until_in_bucket, workers_of,
    },
};
use crate::{
    connectors::{
        freezing_proxy::{FreezingProxy, Moment},
        harness::assert_has,
    },
    support::{kafka::Kafka, minio::Minio, run::Project, wait},
};

fn job(file: Value, columns: &str) -> Job {
    Job::waiting()
        .schema("id INT, k TEXT, seen TIMESTAMP")
        // Workers find the files of one feed at different moments, in any order of their times.
        .source(json!({"eventTime": {"column": "seen", "lateness": "10m"}}))
        .sql(&format!("SELECT id, {columns} FROM t"))
        .sink(json!({"file": file}))
}

fn hourly() -> Job {
    let file = json!({"partitionBy": ["day", "hour"], "successFile": {"start": "$day ${hour}:00:00", "length": "1h"}});
    job(file, "CAST(seen AS DATE) AS day, CAST(extract(hour FROM seen) AS INT) AS hour")
}

/// Rows of this time on 1 March.
fn feed(project: &Project, ids: Range<u64>, time: &str) {
    let row = |id| json!({"id": id, "seen": format!("2026-03-01T{time}Z")});
    feed_rows(project, &format!("{:06}", ids.start), ids.map(row));
}

fn marked(project: &Project) -> BTreeSet<String> {
    folders_of(&ending_in(project, "out", "/_SUCCESS")).into_iter().map(Into::into).collect()
}

fn hours(hours: &[u32]) -> BTreeSet<String> {
    hours.iter().map(|hour| format!("day=2026-03-01/hour={hour}")).collect()
}

#[track_caller]
fn until_marked(project: &Project) -> BTreeSet<String> {
    wait::until("a _SUCCESS", wait::PATIENCE, || Some(marked(project)).filter(|folders| !folders.is_empty()))
}

#[track_caller]
fn assert_rows_are_in_their_hours(duckdb: &DuckDb, project: &Project) {
    let input = format!("SELECT id, CAST(seen AS DATE), hour(seen) FROM {INPUT}");
    duckdb.assert_same(project, &format!("SELECT id, day, hour FROM {OUTPUT}"), &input);
}

#[test]
fn an_hour_is_marked_when_the_watermark_passes_it_and_still_takes_a_late_row() {
    let Some(duckdb) = DuckDb::find() else { return };
    let project = hourly().project();
    feed(&project, 0..40, "09:30:00");
    let mut run = project.start(&[]);
    until_read(&mut run, 40);
    // The watermark is a second short of the hour's end, for several checkpoints.
    for sent in [40, 50, 60] {
        feed(&project, sent..sent + 10, "10:09:59");
        until_read(&mut run, sent + 10);
    }
    assert_eq!(ending_in(&project, "out", ""), [""; 0]);

    run.kill_worker(1);
    feed(&project, 70..80, "10:10:00");
    assert_eq!(until_marked(&project), hours(&[9]));
    let paths = published(&project);
    assert_eq!((row_count(&project), workers_of(&paths).len(), folders_of(&paths).len()), (40, 2, 1));
    assert_eq!(project.path("out/day=2026-03-01/hour=9/_SUCCESS").metadata().unwrap().len(), 0);

    feed(&project, 80..81, "09:59:00");
    until_read(&mut run, 81);
    feed(&project, 81..82, "10:10:00");
    until_read(&mut run, 82);
    assert_eq!(row_count(&project), 40, "a late row waits like any other");
    run.stop();
    assert_eq!(marked(&project), hours(&[9]), "a stop rolls the open hour, but does not end it");
    assert_rows_are_in_their_hours(&duckdb, &project);

    // The open hour has no waiting rows now, and is remembered all the same.
    feed(&project, 82..90, "11:00:00");
    project.set_spec(&hourly().workers(3).finite().spec());
    project.run(&[], 0);
    assert_eq!(marked(&project), hours(&[9, 10, 11]));
    assert_rows_are_in_their_hours(&duckdb, &project);
}

#[test]
fn an_hour_is_not_marked_while_one_worker_has_yet_to_publish_and_is_after_that_worker_is_killed() {
    let Some((duckdb, minio)) = DuckDb::find().zip(Minio::start()) else { return };
    let proxy = FreezingProxy::start("127.0.0.1", minio.address());
    let job = hourly().in_bucket(&minio, &format!("http://{}", proxy.address));
    let project = job.project();
    feed(&project, 0..40, "09:30:00");
    let mut run = start_with_bucket(&project, &minio, &[]);
    until_read(&mut run, 40);
    proxy.set(&[&["x-amz-copy-source", "-lake-01-"]], Moment::Before);
    feed(&project, 40..80, "10:30:00");
    proxy.until_frozen("the second worker's file");
    until_in_bucket(&minio, &project, 1);
    wait::until("the first worker to finish", wait::PATIENCE, || {
        (!minio.list("out").iter().any(|key| key.contains("-lake-00-") && key.ends_with(".staged"))).then_some(())
    });
    crash(run, 2);
    download(&minio, "out", &project);
    assert_eq!((marked(&project), workers_of(&published(&project))), (hours(&[]), ["00"].into()));

    // A lone worker takes over, and is killed as it asks for the marker. By then every row must be there.
    project.set_spec(&job.workers(1).spec());
    proxy.set(&[&["PUT ", "_SUCCESS"]], Moment::Before);
    let mut run = start_with_bucket(&project, &minio, &[]);
    proxy.until_frozen("the marker");
    download(&minio, "out", &project);
    assert_eq!((row_count(&project), marked(&project)), (40, hours(&[])));
    run.kill_worker(0);
    wait::until("the marker", wait::PATIENCE, || minio.get("out/day=2026-03-01/hour=9/_SUCCESS"));
    until_read(&mut run, 80);
    run.stop();
    download(&minio, "out", &project);
    assert_eq!(marked(&project), hours(&[9]));
    assert_rows_are_in_their_hours(&duckdb, &project);
}

#[test]
fn hours_are_marked_without_checkpointing_and_at_least_once_too() {
    let Some(duckdb) = DuckDb::find() else { return };
    let at_least_once = hourly().sink(json!({"delivery": "AtLeastOnce", "file": {"rollAfter": null}}));
    for job in [hourly().with(json!({"checkpointing": null})), at_least_once] {
        let project = job.project();
        feed(&project, 0..40, "09:30:00");
        feed(&project, 40..80, "10:30:00");
        let mut run = project.start(&[]);
        assert_eq!(until_marked(&project), hours(&[9]));
        duckdb.assert_same(&project, &format!("SELECT id FROM {OUTPUT} WHERE hour = 9"), "FROM range(40)");
        run.stop();

        let project = job.finite().project();
        feed(&project, 0..40, "09:30:00");
        project.run(&[], 0);
        assert_eq!(marked(&project), hours(&[9]));
    }
}

#[test]
fn a_day_in_a_zone_ends_at_its_midnight_and_one_of_null_at_the_end_of_the_input_and_nonsense_is_a_bad_record() {
    let file = json!({"successFile": {"start": "$k", "timeZone": "Europe/Berlin"}});
    let job = job(file, "k").workers(1).skipping();
    let project = job.project();
    // The watermark is midnight in Berlin, at the end of a day of 23 hours.
    let row = |day: Option<&str>| format!("{}\n", json!({"id": 1, "k": day, "seen": "2026-03-29T22:10:00Z"}));
    project.write("in/a.jsonl", [Some("2026-03-29"), Some("2026-03-30"), None, Some("soon")].map(row).concat());
    let mut run = project.start(&[]);
    until_marked(&project);
    run.stop();
    assert_eq!(marked(&project), ["k=2026-03-29".to_owned()].into());

    project.set_spec(&job.finite().spec());
    project.run(&[], 0);
    assert_eq!(
        marked(&project),
        ["k=2026-03-29", "k=2026-03-30", "k=__HIVE_DEFAULT_PARTITION__"].map(String::from).into()
    );
    let letters = project.published("dead");
    assert_eq!((letters.len(), &letters[0]["position"]), (1, &json!("a.jsonl line 4")));
    assert_has(&letters[0]["error"], "soon");
}

#[test]
fn an_empty_partition_that_holds_the_marks_back_is_named() {
    let Some(kafka) = Kafka::start(2) else { return };
    kafka.send_all([json!({"id": 1, "seen": "2026-03-01T09:30:00Z"}).to_string()]);
    let project =
        hourly().source(json!({"file": null, "kafka": {"brokers": kafka.brokers, "topic": kafka.topic}})).project();
    project
        .start(&[])
        .until("the partition to be named", |status| status.to_string().contains("partition 1 has had no record"));
}
