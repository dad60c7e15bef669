//! Servers that hang, several hosts, and a pooler.

use serde_json::{Value, json};
use streamjob::pipeline::connector::Positions;

use super::{
    freezing_proxy::{FreezingProxy, Moment},
    harness::{batch, ids, ids_of},
    postgres_sink::{contents, open, start, upsert},
};
use crate::support::{port::Port, postgres, proxy::Proxy, run::Project, wait};

fn watched(url: &str, cursor: &str) -> Value {
    json!({"postgres": {"url": url, "secretName": "keys", "table": "t", "cursorColumn": cursor, "watch": true}})
}

#[test]
fn a_server_that_hangs_is_an_outage_for_source_and_sink() {
    let Some((database, harness)) = start("CREATE TABLE t (id serial); INSERT INTO t VALUES (1)") else { return };
    let mut source = harness.source(watched(&database.url(), "id"), "id INT", &Positions::new());
    let mut sink = open(&harness, &database.url());
    source.until_rows(1);
    let frozen = database.freeze();
    let both = || {
        std::thread::scope(|scope| {
            scope.spawn(|| sink.commit(2, ids(2..3)));
            ids_of(&source.until_rows(2).rows)
        })
    };
    let thaw = || {
        harness.until_hold("SinkUnavailable");
        drop(frozen);
    };
    assert_eq!(harness.through_outage(both, "source in: the server does not answer", thaw), [1, 2]);
    assert_eq!(contents(&database), "1 2");
}

#[test]
fn a_connection_that_goes_silent_on_a_healthy_server_is_replaced() {
    let Some((database, harness)) = start("CREATE TABLE t (id int)") else { return };
    let proxy = FreezingProxy::start("127.0.0.1", database.address());
    let mut sink = open(&harness, &postgres::url_at(proxy.address));
    proxy.set(&[&["RELEASE batch"]], Moment::After);
    harness.through_outage(|| sink.commit(2, ids(0..2)), "the server does not answer", || {});
    assert_eq!(contents(&database), "0 1");
}

#[test]
fn a_wait_for_a_lock_is_an_outage_that_names_its_holder() {
    let Some((database, harness)) = start("CREATE TABLE t (id int)") else { return };
    let mut sink = open(&harness, &database.url());
    let mut holder = database.begin("LOCK t");
    let process = database.sql("SELECT pid FROM pg_locks WHERE relation = 't'::regclass");
    let cause = format!("waits for a lock that process {process} holds");
    harness.through_outage(|| sink.commit(2, ids(0..1)), &cause, || holder.run("COMMIT"));
    assert_eq!(contents(&database), "0");
}

#[test]
fn a_sink_passes_over_hosts_that_are_down_hung_or_standbys_and_follows_a_failover() {
    let Some((primary, harness)) = start("CREATE TABLE t (id int)") else { return };
    let (standby, down, hung) =
        (primary.standby(), Port::reserve("127.0.0.1:0"), Proxy::start("127.0.0.1:0", primary.address()));
    hung.blackhole();
    let hosts = [down.address, hung.address(), standby.address(), primary.address()].map(|host| host.to_string());
    let mut sink = open(&harness, &format!("postgres://app@{}/postgres?connect_timeout=2", hosts.join(",")));
    sink.commit(2, ids(0..1));
    wait::until("the row to replicate", wait::PATIENCE, || (contents(&standby) == "0").then_some(()));
    primary.stop();
    let cause = format!("{}: error connecting to server: database does not allow writes", standby.address());
    harness.through_outage(|| sink.commit(3, ids(1..2)), &cause, || standby.administer("SELECT pg_promote()"));
    assert_eq!(contents(&standby), "0 1");
}

#[test]
fn a_manifest_may_name_several_hosts_but_no_password() {
    for (url, is_valid) in [
        ("postgres://app@one:5432,[::1]:5433,three/shop?target_session_attrs=primary", true),
        ("postgres://one:5432,two:5432", true),
        ("postgres://app:secret@one:5432,two:5432/shop", false),
        ("postgres://app@one:port,two:5432/shop", false),
        ("postgres://app@one,two/shop?port=1", false),
    ] {
        let source =
            json!({"name": "a", "schema": "id INT", "postgres": {"url": url, "table": "t", "cursorColumn": "id"}});
        let spec = json!({"pipeline": {"sources": [source], "sinks": [{"name": "b", "stdout": {}}]}});
        let checked = Project::new(&spec.to_string()).command(&["check", "job.yaml"]);
        let said = String::from_utf8_lossy(&checked.stderr);
        assert_eq!((checked.status.success(), said.contains("postgres.url")), (is_valid, !is_valid), "{url}: {said}");
        assert!(!said.contains("secret@"));
    }
}

#[test]
fn sources_and_sinks_work_through_pgbouncer_and_leave_nothing_in_its_sessions() {
    let Some((database, harness)) = start("CREATE TABLE t (id int PRIMARY KEY CHECK (id % 10 <> 3), at timestamptz)")
    else {
        return;
    };
    let Some(pooler) = database.pooler() else { return };
    let (url, columns) = (pooler.url(), "id INT, at TEXT");
    // A time without an offset is UTC, whatever the server's own zone.
    let rows = |round: u64| batch(columns, (0..10).map(|id| json!({"id": round * 10 + id, "at": "2024-03-01 10:00"})));
    *harness.host.skip_limit.lock().unwrap() = 100;
    let mut direct = upsert(&url, "t");
    direct["delivery"] = json!("AtLeastOnce");
    let (mut staged, mut direct) = (harness.sink(upsert(&url, "t"), columns), harness.sink(direct, columns));
    let mut source = harness.source(watched(&url, "id"), columns, &Positions::new());
    for round in [2, 4, 6] {
        assert_eq!((staged.commit(round, rows(round)).len(), direct.write(rows(round + 1)).len()), (1, 1));
        source.until_rows(round as usize * 9);
    }
    assert_eq!(ids_of(&source.seen.rows), Vec::from_iter((20..80).filter(|id| id % 10 != 3)));
    assert!(source.seen.rows.iter().all(|row| row["at"] == "2024-03-01 10:00:00+00"));
    for _ in 0..4 {
        let left = "SELECT current_setting('TimeZone'), count(*) FROM pg_prepared_statements";
        let mut psql = database.psql(postgres::USER);
        let left = crate::support::output(
            psql.env_remove("PGTZ").env("PGPASSWORD", postgres::PASSWORD).args(["-d", &url, "-c", left]),
        );
        assert_eq!(left.trim(), "America/New_York|0");
    }
}
