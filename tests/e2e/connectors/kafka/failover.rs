//! One of three brokers dies.

use serde_json::json;
use streamjob::pipeline::connector::Positions;

use super::{exactly_once, open, send, sorted, spec, values};
use crate::{
    connectors::harness::{Harness, ids, ids_of},
    support::{
        kafka::{Brokers, Kafka},
        run::Project,
        wait,
    },
};

#[test]
fn a_leaders_death_loses_and_doubles_nothing_and_a_partition_without_one_stops_no_other() {
    let Some(brokers) = Brokers::start("127.0.0.1", 3) else { return };
    let replicated: &[&[i32]] = &[&[2, 3, 1], &[3, 1, 2], &[1, 2, 3]];
    let [from, to, echo] = [(); 3].map(|()| Kafka::placed(&brokers, replicated, &[]));
    let (mut source, mut sink) = (spec(&from, json!({})), exactly_once(&to, json!({})));
    (source["name"], source["schema"], sink["name"]) = (json!("in"), json!("id INT"), json!("out"));
    let pipeline = json!({"sources": [source], "sinks": [sink]});
    let job = json!({"parallelism": 2, "checkpointing": {"interval": "200ms"}, "pipeline": pipeline});
    let project = Project::new(&job.to_string());
    let mut run = project.start(&[]);
    let until_all_rows = |count: u64| {
        let enough = || Some(sorted(&to.rows())).filter(|ids| ids.len() as u64 >= count);
        assert_eq!(wait::until("the rows", wait::PATIENCE, enough), Vec::from_iter(0..count));
    };
    send(&from, 0..300);
    until_all_rows(300);
    assert_eq!(to.sibling("-markers", 1).replicas(), 3);
    let mut at_least_once = Harness::new().sink(spec(&echo, json!({})), "id INT");

    // Its first partition has no replica on another broker.
    let (fragile, harness) = (Kafka::placed(&brokers, &[&[2], &[1]], &[("min.insync.replicas", "1")]), Harness::new());
    send(&fragile, 0..2);
    let mut running = open(&harness, &fragile, json!({}), &Positions::new());
    let saved = running.until_rows(2).positions.clone();

    send(&from, 300..600);
    brokers.kill(2);
    values(2..4).for_each(|value| fragile.send(1, "", Some(value.as_bytes()), 1));
    assert_eq!(ids_of(&running.until_rows(4).rows[2..]), [2, 3]);
    harness.until_hold("partition 0 has no leader");
    at_least_once.write(ids(0..3000));
    send(&from, 600..900);
    until_all_rows(900);
    let mut resumed = open(&harness.next_attempt(), &fragile, json!({}), &saved);
    let mut fresh = open(&Harness::new(), &fragile, json!({}), &Positions::new());
    assert_eq!(ids_of(&resumed.until_rows(2).rows), [2, 3]);
    assert_eq!(ids_of(&fresh.until_rows(3).rows), [1, 2, 3]);
    assert_eq!(fresh.seen.positions.len(), 2, "the partition without a leader must hold windows open");

    brokers.resume(2);
    fragile.send(0, "", Some(br#"{"id": 4}"#), 1);
    assert_eq!(sorted(&resumed.until_rows(3).rows), [2, 3, 4]);
    for input in [&mut running, &mut fresh] {
        assert_eq!(sorted(&input.until_rows(5).rows), [0, 1, 2, 3, 4]);
    }
    harness.until_no_hold();
    send(&from, 900..930);
    until_all_rows(930);
    assert_eq!(run.stop()["attempt"], 1);
    let mut echoed = sorted(&echo.rows());
    echoed.dedup();
    assert_eq!(echoed, Vec::from_iter(0..3000));
}
