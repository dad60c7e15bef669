//! `allowDataLoss` gives up only the staged output that cannot be kept, and says what that was.

use std::fs;

use serde_json::json;
use streamjob::{
    api::{NoticeKind::DataGivenUp, Reason},
    pipeline::connector::publish_without_sink,
};

use super::{
    harness::{Harness, assert_has, batch, finish, ids, ids_of},
    postgres_sink::{contents, open, spec, start, upsert},
};
use crate::support::{
    postgres::{self, Postgres},
    proxy::Proxy,
    wait,
};

fn until_logged(database: &Postgres, text: &str, times: usize) {
    wait::until(text, wait::PATIENCE, || (database.log().matches(text).count() >= times).then_some(()));
}

#[test]
fn a_refused_row_is_a_bad_record_and_costs_no_other_row() {
    let Some((database, harness)) = start("CREATE TABLE t (id int CHECK (id <> 1), more int)") else { return };
    let staged = open(&harness, &database.url()).stage(2, ids(0..3));
    let mut wider = harness.allowing_data_loss().sink(spec(&database.url(), "t"), "id INT, more INT");
    let mut elsewhere = harness.allowing_data_loss().sink(json!({"file": {"path": "out"}}), "id INT");
    assert_eq!(wider.publish(&staged).unwrap_err().reason, Reason::BadRecord);
    assert_eq!(elsewhere.publish(&staged).unwrap_err().reason, Reason::BadRecord);
    *harness.host.skip_limit.lock().unwrap() = 1;
    assert_eq!(wider.publish(&staged).unwrap().len(), 1);
    assert_eq!((&*contents(&database), &*harness.notices(DataGivenUp)), ("0 2", ""));
}

#[test]
fn a_slow_publish_is_finished_at_the_first_try_after_a_rescale_or_the_sinks_removal() {
    let Some((database, harness)) = start(
        "CREATE TABLE t (id int PRIMARY KEY); CREATE SEQUENCE tries;
         CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM nextval(''tries''), pg_sleep(14); RETURN NEW; END';
         CREATE TRIGGER dawdle BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION dawdle()",
    ) else {
        return;
    };
    let first = harness.sink(upsert(&database.url(), "t"), "id INT").stage(2, ids(0..1));
    let second =
        Harness { worker: 1, ..harness.clone() }.sink(upsert(&database.url(), "t"), "id INT").stage(2, ids(1..2));
    let restored = Harness { parallelism: 2, ..harness.allowing_data_loss() };
    std::thread::scope(|scope| {
        scope.spawn(|| restored.sink(upsert(&database.url(), "t"), "id INT").publish(&first).unwrap());
        finish(publish_without_sink(&second, &restored.context(), harness.host.clone())).unwrap();
    });
    assert_eq!((&*contents(&database), &*harness.notices(DataGivenUp)), ("0 1", ""));
    assert_eq!(database.sql("SELECT last_value FROM tries"), "2");
}

#[test]
fn a_failover_after_the_restore_is_data_lost_again() {
    let Some((database, harness)) = start("CREATE TABLE t (id int)") else { return };
    let mut sink = open(&harness.allowing_data_loss(), &database.url());
    sink.commit(12, ids(0..1));
    database.sql("TRUNCATE t, streamjob_markers_v1");
    let staged = sink.stage(13, ids(1..2));
    assert_eq!(sink.publish(&staged).unwrap_err().reason, Reason::DataLost);
}

#[test]
fn a_dropped_column_is_given_up_and_its_rows_are_kept() {
    let Some((database, harness)) = start("CREATE TABLE t (note text, id int)") else { return };
    let columns = "note TEXT, id INT";
    let staged =
        harness.sink(spec(&database.url(), "t"), columns).stage(2, batch(columns, [json!({"note": "a", "id": 7})]));
    database.sql("ALTER TABLE t DROP note");
    open(&harness.allowing_data_loss(), &database.url()).publish(&staged).unwrap();
    assert_eq!(contents(&database), "7");
    assert_has(
        harness.notices(DataGivenUp),
        "column `note` of the rows that worker 0 staged in checkpoint 2 for table t",
    );
}

#[test]
fn output_for_a_table_server_folder_or_secret_that_is_gone_is_given_up_and_named() {
    let Some((database, harness)) = start("CREATE TABLE t (id int); CREATE TABLE old (id int)") else { return };
    let proxy = Proxy::start("127.0.0.1:0", database.address());
    let staged = [
        harness.sink(spec(&database.url(), "old"), "id INT").stage(2, ids(0..2)),
        open(&Harness { worker: 1, ..harness.clone() }, &postgres::url_at(proxy.address())).stage(2, ids(0..3)),
        harness.sink(json!({"file": {"path": "out"}}), "id INT").stage(2, ids(0..1)),
    ];
    database.sql("DROP TABLE old");
    proxy.refuse();
    fs::remove_dir_all(harness.project.path("out")).unwrap();
    harness.project.write("out", "no folder");
    let restored = harness.allowing_data_loss();
    std::thread::scope(|scope| {
        for staged in &staged {
            scope.spawn(|| open(&restored, &database.url()).publish(staged).unwrap());
        }
    });
    let without_secret = Harness { secrets: [].into(), ..restored };
    finish(publish_without_sink(&staged[0], &without_secret.context(), harness.host.clone())).unwrap();
    for what in [
        "the 2 rows that worker 0 staged in checkpoint 2 for table old",
        "the 3 rows that worker 1 staged in checkpoint 2 for table t",
        "1 of the files a1-",
        "no sink names its Secret keys",
    ] {
        assert_has(harness.notices(DataGivenUp), what);
    }
    assert_eq!(contents(&database), "");
}

#[test]
fn output_for_a_server_that_was_left_read_only_or_is_gone_behind_its_pooler_is_given_up() {
    let Some((retired, harness)) = start("CREATE TABLE t (id int)") else { return };
    let Some((gone, _)) = start("CREATE TABLE t (id int)") else { return };
    let Some(pooler) = gone.pooler() else { return };
    let staged = [(retired.url(), 0), (pooler.url(), 1)]
        .map(|(url, worker)| open(&Harness { worker, ..harness.clone() }, &url).stage(2, ids(0..2)));
    retired.administer("ALTER DATABASE postgres SET default_transaction_read_only = on");
    gone.stop();
    let restored = harness.allowing_data_loss().context();
    std::thread::scope(|scope| {
        for staged in &staged {
            scope.spawn(|| finish(publish_without_sink(staged, &restored, harness.host.clone())).unwrap());
        }
    });
    assert_has(harness.notices(DataGivenUp), "in a read-only transaction");
    assert_has(harness.notices(DataGivenUp), &pooler.url());
}

#[test]
fn a_renamed_sinks_database_is_waited_for_and_opened_with_its_new_secret() {
    let Some((database, harness)) = start("CREATE TABLE t (id int)") else { return };
    let staged = open(&harness, &database.url()).stage(2, ids(0..2));
    let renamed = json!({"name": "new", "postgres": {"url": database.url(), "secretName": "other", "table": "t"}});
    let restored = Harness {
        pipeline: json!({"sources": [], "sinks": [renamed]}),
        secrets: [("other".into(), database.secret())].into(),
        ..harness.allowing_data_loss()
    };
    database.administer("ALTER ROLE app NOLOGIN");
    let publish = || finish(publish_without_sink(&staged, &restored.context(), harness.host.clone())).unwrap();
    // By its 11th try, a destination that the spec does not name would have been given up.
    let repair = || {
        until_logged(&database, "is not permitted to log in", 11);
        database.administer("ALTER ROLE app LOGIN");
    };
    harness.through_outage(publish, "is not permitted to log in", repair);
    assert_eq!((&*contents(&database), &*harness.notices(DataGivenUp)), ("0 1", ""));
}

#[test]
fn files_staged_in_an_earlier_folder_are_published_there() {
    let harness = Harness::new();
    let staged = harness.sink(json!({"file": {"path": "old"}}), "id INT").stage(2, ids(0..2));
    harness.allowing_data_loss().sink(json!({"file": {"path": "new"}}), "id INT").publish(&staged).unwrap();
    assert_eq!((ids_of(&harness.project.published("old")), &*harness.notices(DataGivenUp)), (vec![0, 1], ""));
}
