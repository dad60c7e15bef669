//! Each missing ACL is named, and those that are named are enough.

use serde_json::{Value, json};
use streamjob::{
    api::NoticeKind,
    pipeline::connector::{self, Positions},
};

use super::{exactly_once, open, send, spec, with_secret};
use crate::{
    connectors::harness::{Harness, Input, assert_has, finish, ids, ids_of},
    support::{
        kafka::{Brokers, Kafka, Listener, PASSWORD},
        wait,
    },
};

fn log_in(user: &str) -> Option<(&'static Brokers, Harness, Value)> {
    let brokers = Brokers::shared("127.0.0.1")?;
    let (address, properties) = (brokers.address(Listener::Sasl), json!({"security.protocol": "SASL_PLAINTEXT"}));
    let more = json!({"brokers": address.to_string(), "secretName": "keys", "properties": properties});
    Some((brokers, with_secret(&[("username", user), ("password", PASSWORD)]), more))
}

#[test]
fn a_source_names_what_it_lacks_on_its_topics_and_reads_without_an_acl_on_its_group() {
    let Some((brokers, harness, mut more)) = log_in("reader") else { return };
    let first = Kafka::start(1).unwrap();
    let (second, group) = (first.sibling("-b", 1).created(&[]), format!("{}-group", first.topic));
    send(&second, 0..2);
    (more["topic"], more["topics"], more["groupId"]) = (Value::Null, json!([first.topic, second.topic]), json!(group));
    let harness = Harness { is_local: false, ..harness };
    let mut input = open(&harness, &first, more.clone(), &Positions::new());
    harness.until_hold(&format!("deny Describe on Topic {}.", first.topic));
    brokers.allow("reader", "Read", &format!("--topic {}", first.topic));
    brokers.allow("reader", "Describe", &format!("--topic {}", second.topic));
    input.until(|seen| seen.announced).unwrap();
    while_reading(&mut input, || {
        harness.until_hold(&format!("deny Read on Topic {}.", second.topic));
        brokers.allow("reader", "Read", &format!("--topic {}", second.topic));
    });
    assert_eq!(ids_of(&input.seen.rows), [0, 1]);
    harness.until_no_hold();

    let from_group = Harness { host: Default::default(), ..harness.clone() };
    more["startFrom"] = json!("Group");
    let mut waiting = open(&from_group, &first, more, &Positions::new());
    from_group.until_hold(&format!("deny Describe on Group {group}."));
    let notice = || harness.notices(NoticeKind::OffsetsNotCommitted);
    wait::until("the notice", wait::PATIENCE, || notice().contains(&format!("Read on Group {group}.")).then_some(()));
    brokers.allow("reader", "Read", &format!("--group {group}"));
    waiting.until(|seen| seen.announced).unwrap();
    input.reader.on_commit().unwrap()(&input.seen.positions);
    wait::until("the notice to go", wait::PATIENCE, || notice().is_empty().then_some(()));
    assert_eq!(second.committed(&group), [Some(2)]);
}

/// Runs `work` while the first two rows are waited for, since a source that nobody listens to stops.
fn while_reading(input: &mut Input, work: impl FnOnce()) {
    std::thread::scope(|scope| {
        scope.spawn(|| input.until_rows(2).rows.len());
        work();
    });
}

#[test]
fn a_sink_names_what_it_lacks_one_acl_after_the_other() {
    let Some((brokers, harness, more)) = log_in("writer") else { return };
    let (kafka, plain) = (Kafka::start(1).unwrap(), Kafka::start(1).unwrap());
    let grant = |operation: &str, kind: &str, name: &str| {
        harness.until_hold(&format!("deny {operation} on {kind} {name}"));
        let resource = match kind {
            "Topic" => format!("--topic {name}"),
            _ => format!("--transactional-id {name} --resource-pattern-type prefixed"),
        };
        brokers.allow("writer", operation, &resource);
    };
    let markers = format!("{}-markers", kafka.topic);
    std::thread::scope(|scope| {
        scope.spawn(|| harness.sink(spec(&plain, more.clone()), "id INT").write(ids(0..2)));
        ["Describe", "Write"].into_iter().for_each(|operation| grant(operation, "Topic", &plain.topic));
    });
    std::thread::scope(|scope| {
        scope.spawn(|| harness.sink(exactly_once(&kafka, more.clone()), "id INT").commit(2, ids(0..2)));
        grant("Describe", "Topic", &kafka.topic);
        ["Describe", "Create", "DescribeConfigs"].into_iter().for_each(|operation| grant(operation, "Topic", &markers));
        grant("Write", "TransactionalId", &format!("{}.", kafka.topic));
        grant("Read", "Topic", &markers);
        [&kafka.topic, &markers].into_iter().for_each(|topic| grant("Write", "Topic", topic));
    });
    harness.next_attempt().sink(exactly_once(&kafka, more.clone()), "id INT").commit(3, ids(2..4));
    assert_eq!((ids_of(&plain.rows()), ids_of(&kafka.rows())), (vec![0, 1], vec![0, 1, 2, 3]));
}

/// A topic and its marker topic. The user `barred` has all that a sink needs, except Write and Create on the second.
fn topics_for_barred(brokers: &Brokers) -> (Kafka, Kafka) {
    let kafka = Kafka::start(1).unwrap();
    let markers = kafka.sibling("-markers", 1).created(&[("cleanup.policy", "compact")]);
    brokers.allow("barred", "Write", &format!("--transactional-id {} --resource-pattern-type prefixed", kafka.topic));
    brokers.allow("barred", "Write", &format!("--topic {}", kafka.topic));
    brokers.allow("barred", "Read", &format!("--operation DescribeConfigs --topic {}", markers.topic));
    (kafka, markers)
}

#[test]
fn rows_whose_marker_is_denied_do_not_fill_the_topic_and_a_restore_can_give_them_up() {
    let Some((brokers, harness, more)) = log_in("barred") else { return };
    let (kafka, markers) = topics_for_barred(brokers);
    let staged = harness.sink(exactly_once(&kafka, more.clone()), "id INT").stage(2, ids(0..1000));
    harness.allowing_data_loss().sink(exactly_once(&kafka, more), "id INT").publish(&staged).unwrap();
    assert_has(harness.notices(NoticeKind::DataGivenUp), &format!("deny Write on Topic {}", markers.topic));
    let aborted = kafka.uncommitted().len();
    assert!(kafka.rows().is_empty() && (1000..1500).contains(&aborted), "{aborted}");
}

#[test]
fn a_restore_can_give_up_rows_whose_marker_topic_is_gone_and_may_not_be_created() {
    let Some((brokers, harness, more)) = log_in("barred") else { return };
    let (kafka, markers) = topics_for_barred(brokers);
    let staged = harness.sink(exactly_once(&kafka, more), "id INT").stage(2, ids(0..2));
    markers.delete();
    let restored = harness.allowing_data_loss();
    finish(connector::publish_without_sink(&staged, &restored.context(), restored.host.clone())).unwrap();
    assert_has(harness.notices(NoticeKind::DataGivenUp), &format!("deny Create on Topic {}", markers.topic));
    assert!(kafka.uncommitted().is_empty());
}
