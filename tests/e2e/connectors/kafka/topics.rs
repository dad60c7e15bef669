//! Several topics as one source.

use serde_json::{Value, json};
use streamjob::pipeline::connector::Positions;

use super::{open, send, sorted, spec};
use crate::{
    connectors::harness::{Harness, ids_of},
    support::{kafka::Kafka, run::Project, wait},
};

#[test]
fn listed_topics_are_spread_over_the_workers_and_a_column_names_each_rows_topic() {
    let Some(first) = Kafka::start(1) else { return };
    let second = first.sibling("-b", 1).created(&[]);
    send(&first, 0..1);
    send(&second, 1..2);
    let more = json!({"topic": null, "topics": [first.topic, second.topic], "columns": {"topic": "origin"}});
    for (worker, kafka) in [(0, &first), (1, &second)] {
        let harness = Harness { worker, parallelism: 2, ..Harness::new() };
        let mut input = harness.source(spec(&first, more.clone()), "id INT, origin TEXT", &Positions::new());
        assert_eq!(input.until_rows(1).rows, [json!({"id": worker, "origin": kafka.topic})]);
        assert_eq!(Vec::from_iter(input.seen.positions.keys()), [&format!("{}/0", kafka.topic)]);
    }
}

#[test]
fn a_pattern_matches_whole_names_finds_new_topics_and_outlives_deleted_ones() {
    let Some(other) = Kafka::start(1) else { return };
    let (harness, pattern) = (Harness::new(), format!(r"{}-\d", other.topic));
    let more = json!({"topic": null, "topicPattern": pattern, "startFrom": "Latest"});
    send(&other.sibling("-1x", 1).created(&[]), 90..91);
    let mut input = open(&harness, &other, more.clone(), &Positions::new());
    harness.until_hold("no topic matches");
    let first = other.sibling("-1", 1).created(&[]);
    send(&first, 0..2);
    input.until(|seen| seen.announced).unwrap();
    let second = other.sibling("-2", 2).created(&[]);
    send(&second, 2..6);
    assert_eq!(sorted(&input.until_rows(6).rows), Vec::from_iter(0..6));

    first.delete();
    input.until(|seen| seen.ended_partitions == [format!("{}/0", first.topic)]).unwrap();
    let saved = input.seen.positions.clone();
    send(&second, 6..7);
    assert_eq!(input.until_rows(7).rows[6]["id"], 6);
    harness.until_no_hold();
    assert_eq!(ids_of(&open(&harness, &other, more, &saved).until_rows(1).rows), [6]);

    second.delete();
    input.until(|seen| seen.ended_partitions.len() == 3).unwrap();
    harness.until_hold("no topic matches");
    send(&other.sibling("-3", 1).created(&[]), 7..8);
    assert_eq!(input.until_rows(8).rows[7]["id"], 7);
    harness.until_no_hold();
}

#[test]
fn latest_misses_nothing_that_is_written_while_a_topic_is_waited_for() {
    let Some(first) = Kafka::start(1) else { return };
    let (harness, second) = (Harness::new(), first.sibling("-b", 1));
    send(&first, 90..91);
    let more = json!({"topic": null, "topics": [first.topic, second.topic], "startFrom": "Latest"});
    let mut input = open(&harness, &first, more, &Positions::new());
    harness.until_hold("no such topic");
    send(&first, 0..2);
    send(&second.created(&[]), 2..4);
    assert_eq!(sorted(&input.until_rows(4).rows), [0, 1, 2, 3]);
}

#[test]
fn edits_that_add_drop_and_bring_back_a_topic_read_each_record_once() {
    let Some(a) = Kafka::start(2) else { return };
    let (b, project) = (a.sibling("-b", 1).created(&[]), Project::new(""));
    let run = |topics: Value, parallelism: u32, read: usize| {
        let mut source = spec(&a, topics);
        (source["name"], source["schema"]) = (json!("in"), json!("id INT"));
        let pipeline = json!({"sources": [source], "sinks": [{"name": "out", "file": {"path": "out"}}]});
        let job = json!({"parallelism": parallelism, "checkpointing": {"interval": "100ms"}, "pipeline": pipeline});
        project.set_spec(&job.to_string());
        let mut run = project.start(&[]);
        wait::until("the rows", wait::PATIENCE, || (project.published("out").len() >= read).then_some(()));
        run.stop();
        assert_eq!(sorted(&project.published("out")), Vec::from_iter(0..read as u64));
    };
    send(&a, 0..2);
    send(&b, 2..4);
    run(json!({}), 1, 2);
    run(json!({"topic": null, "topics": format!("{}, {}", b.topic, a.topic)}), 2, 4);
    send(&b, 4..5);
    send(&a, 5..7);
    run(json!({"topic": b.topic}), 2, 5);
    run(json!({"topic": null, "topicPattern": format!("{}.*", a.topic)}), 1, 7);
}
