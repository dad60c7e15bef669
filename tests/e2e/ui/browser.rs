//! The page in Chromium, for a local run and for an API server without nodes.

pub mod driver;

use std::ops::Range;

use serde_json::{Value, json};

use self::driver::Browser;
use super::server::{
    api::{Api, condition, jobs, program, running},
    served::Served,
};
use crate::support::{
    proxy::Proxy,
    run::{Project, Run},
    wait::{self, PATIENCE},
};

/// The scenarios look for this as text, and for no element that it would make.
pub const MARKUP: &str = "<img src=x onerror=alert(1)><b id=injected>";

fn address(run: &Run) -> String {
    wait::until("the page's address", PATIENCE, || {
        Some(run.stderr().split_once("the web page is at ")?.1.split_once('\n')?.0.into())
    })
}

pub fn page(served: &Served) -> String {
    format!("http://{}/{}/", served.address, served.token)
}

#[test]
fn the_graph_has_live_rates_and_marks_a_heavy_step() {
    let Some(browser) = Browser::find() else { return };
    let heavy = format!("SELECT n FROM light WHERE md5(repeat(CAST(n AS TEXT), 5000)) <> '{MARKUP}'");
    let pipeline = json!({
        "sources": [{"name": "numbers", "schema": "n INT", "datagen": {"rowsPerSecond": 5000}}],
        "steps": [{"name": "light", "sql": "SELECT n FROM numbers"}, {"name": "heavy", "sql": heavy}],
        "sinks": [{"name": "heavy", "blackhole": {}}, {"name": "all", "from": "numbers", "blackhole": {}}],
    });
    let project = Project::new(&json!({"pipeline": pipeline}).to_string());
    let run = project.start(&["--ui"]);
    browser.play(&address(&run), &["graph", "theme"], |cue| panic!("{cue}"));
}

#[test]
fn a_local_job_shows_what_went_wrong_and_obeys_each_action() {
    let Some(browser) = Browser::find() else { return };
    let pipeline = json!({
        "sources": [{"name": "events", "schema": "id INT", "file": {"path": "in", "watch": true}}],
        "sinks": [{"name": "copy", "file": {"path": "out"}}],
        "onError": {"skipLimit": 100},
    });
    let restarts = json!({"type": "FixedDelay", "attempts": 9, "delay": "10ms"});
    let spec = json!({"parallelism": 2, "checkpointing": {"interval": "1s"}, "restartStrategy": restarts, "pipeline": pipeline});
    let project = Project::new(&spec.to_string());
    let feed = |ids: Range<u64>, more: &str| {
        let rows: String = ids.clone().map(|id| format!("{id}\n")).collect();
        project.write(&format!("in/{}.csv", ids.start), format!("id\n{rows}{more}"));
    };
    let until_published = |expected: &[Range<u64>]| {
        let mut expected: Vec<_> = expected.iter().cloned().flatten().collect();
        let enough = || Some(project.published("out")).filter(|rows| rows.len() >= expected.len());
        let rows = wait::until("the rows", PATIENCE, enough);
        let mut ids: Vec<_> = rows.iter().map(|row| row["id"].as_u64().unwrap()).collect();
        ids.sort();
        expected.sort();
        assert_eq!(ids, expected);
    };
    let (before, after) = (0..10, 10..20);
    feed(before.clone(), &format!("{MARKUP}\n"));

    let mut run = project.start(&["--ui"]);
    browser.play(&address(&run), &["records", "failure", "actions"], |cue| match cue {
        "kill worker 1" => {
            until_published(std::slice::from_ref(&before));
            run.kill_worker(1);
            run.until_checkpointed(2);
        }
        "nothing has changed" => assert_eq!(run.status()["attempt"], 2),
        "the savepoint is taken" => {
            assert!(project.path(".streamjob/checkpoints/default/_savepoints/test").read_dir().unwrap().count() == 1);
            feed(after.clone(), "");
            until_published(&[before.clone(), after.clone()]);
        }
        "the job restarts" => drop(run.until_checkpointed(3)),
        "the job is suspended" => drop(run.until("the job to stop", |status| status["phase"] == "Suspended")),
        "the job resumes" => drop(run.until_checkpointed(4)),
        "the output since the savepoint is repeated" => {
            until_published(&[before.clone(), after.clone(), after.clone()])
        }
        _ => panic!("{cue}"),
    });
}

#[test]
fn a_thousand_jobs_can_be_searched_and_outages_and_refusals_are_told() {
    let Some(browser) = Browser::find() else { return };
    let Some(api) = Api::start() else { return };
    let proxy = Proxy::start("127.0.0.1:0", api.address());
    let server = format!("https://{}", proxy.address());
    let far = api.kubeconfig("far", |it| it["clusters"][0]["cluster"]["server"] = server.into());
    let served = Served::start(&far, &[]);
    browser.play(&page(&served), &["list", "outage"], |cue| match cue {
        "create a thousand jobs" => create_a_thousand(&api),
        "cut the cluster off" => proxy.refuse(),
        "fail a job and reconnect" => {
            api.set_status("team-0", "job-0", json!({"phase": "Failed"}));
            proxy.forward();
        }
        "delete the job" => drop(api.send("DELETE", &format!("{}/job-0", jobs("team-0")), &Value::Null)),
        _ => panic!("{cue}"),
    });

    let guest = Served::start(&api.user("team-1", "guest", &["get"], &["streamjobs"]), &[]);
    let (address, mut guest) = (page(&guest), Some(guest));
    browser.play(&address, &["guest"], |cue| match cue {
        "end the server" => drop(guest.take()),
        _ => panic!("{cue}"),
    });
}

/// Job N is in the namespace `team-{N % 4}`. The last by name has failed, and the one before it is stalled.
fn create_a_thousand(api: &Api) {
    let status = |phase, condition| json!({"phase": phase, "observedGeneration": 1, "conditions": [condition]});
    std::thread::scope(|scope| {
        for team in 0..4 {
            scope.spawn(move || {
                let namespace = format!("team-{team}");
                api.namespace(&namespace);
                for number in (team..1000).step_by(4) {
                    let status = match number {
                        999 => status("Failed", condition("Ready", "False", "Crashed", MARKUP)),
                        998 => status("Restarting", condition("Stalled", "True", "CrashLooping", "it keeps failing")),
                        _ => running(),
                    };
                    api.job(&namespace, &format!("job-{number}"), program(), status);
                }
            });
        }
    });
}
