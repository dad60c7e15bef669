//! Lost replies, late requests and other writers.

use nix::sys::signal::{Signal, kill};
use serde_json::{Value, json};

use super::job::{Job, is_commit};
use crate::support::{http_proxy::Moment, iceberg::sorted, run::Project, wait};

fn with_others(job: &Job, ids: &[i32]) -> Vec<Value> {
    sorted(job.ids().into_iter().chain(ids.iter().map(|id| json!({"id": id}))).collect())
}

#[test]
fn a_commit_whose_reply_is_lost_is_not_repeated_even_after_its_snapshot_has_expired() {
    let Some(job) = Job::new("id INT") else { return };
    let mut run = job.start();
    let expire = |id| format!("append(table, [{{'id': {id}}}])\nexpire_all_but_the_last(table)");
    for (others, meanwhile, is_killed) in [(0, String::new(), false), (1, expire(-1), false), (2, expire(-2), true)] {
        let hold = job.catalog.hold(Moment::After, is_commit);
        job.send_ids();
        let reply = hold.wait("a commit");
        job.table.python(&meanwhile);
        assert_eq!(job.table.snapshots().len(), 1);
        if is_killed {
            run.kill_worker(0);
        }
        drop(reply);
        // Once these are there, the sink has dealt with the commit before.
        job.send_ids();
        job.until_appended(&mut run, others);
    }
    assert_eq!((&run.stop()["restarts"], job.table.python_rows()), (&json!(1), with_others(&job, &[-1, -2])));
}

#[test]
fn a_commit_that_loses_to_another_writer_is_made_again_on_top_of_theirs() {
    let Some(job) = Job::new("id INT") else { return };
    let mut hold = job.catalog.hold(Moment::Before, is_commit);
    job.send_ids();
    let mut run = job.start();
    let appends = ["append(table, [{'id': -1}])", "append(table, [{'id': -2}, {'id': -3}])", "table.delete('id = -2')"];
    for meanwhile in appends {
        let commit = hold.wait("a commit");
        job.table.python(meanwhile);
        hold = job.catalog.hold(Moment::Before, is_commit);
        assert_eq!(commit.release(), 409);
    }
    assert_eq!(hold.wait("the last try").release(), 200);
    job.until_appended(&mut run, 2);
    assert_eq!((&run.stop()["restarts"], job.table.python_rows()), (&json!(0), with_others(&job, &[-1, -3])));
    assert_eq!(job.table.java_rows(), with_others(&job, &[-1, -3]));
}

#[test]
fn a_dead_attempts_request_counts_once_whether_it_lands_before_or_after_its_successors() {
    let Some(job) = Job::new("id INT") else { return };
    let mut run = job.start();
    for is_first in [true, false] {
        let hold = job.catalog.hold(Moment::Before, is_commit);
        job.send_ids();
        let late = hold.wait("a commit");
        let hold = job.catalog.hold(Moment::Before, is_commit);
        run.kill_worker(0);
        let successor = hold.wait("the next attempt's commit");
        let order = if is_first { [late, successor] } else { [successor, late] };
        assert_eq!(order.map(|commit| commit.release()), [200, 409]);
        job.send_ids();
        job.until_appended(&mut run, 0);
    }
    assert_eq!((&run.stop()["restarts"], job.table.python_rows()), (&json!(2), job.ids()));
}

#[test]
fn a_worker_that_thaws_in_the_middle_of_a_commit_adds_nothing_to_its_successors() {
    let Some(job) = Job::new("id INT") else { return };
    let storage = json!({"url": format!("file://{}", job.project.path("store").display())});
    job.edit(json!({"parallelism": 1, "checkpointing": {"storage": storage}}));
    let hold = job.catalog.hold(Moment::Before, is_commit);
    job.send_ids();
    let old = job.start();
    let (commit, worker) = (hold.wait("a commit"), old.worker(0));
    old.signal(Signal::SIGSTOP);
    kill(worker, Signal::SIGSTOP).unwrap();

    let elsewhere = Project::new("");
    for file in ["job.yaml", ".streamjob/runs/default/test/job.json"] {
        elsewhere.write(file, job.project.read(file));
    }
    job.send_ids();
    let mut new = job.start_in(&elsewhere);
    job.until_appended(&mut new, 0);
    new.stop();
    job.table.python("append(table, [{'id': -1}])\nexpire_all_but_the_last(table)");
    let before = job.table.metadata();

    kill(worker, Signal::SIGCONT).unwrap();
    assert_eq!(commit.release(), 409);
    let report = || job.project.read(".streamjob/runs/default/test/workers/1/report");
    wait::until("the old worker to end or commit", wait::PATIENCE, || {
        (report().contains("Fenced") || job.table.metadata() != before).then_some(())
    });
    assert_eq!((job.table.metadata(), job.table.python_rows()), (before, with_others(&job, &[-1])));
}

#[test]
fn two_jobs_of_the_same_name_append_to_one_table_side_by_side() {
    let Some(first) = Job::new("id INT") else { return };
    let second = Job::to(first.table.clone(), "id INT");
    second.set_sql("SELECT CAST(-1 - id AS INT) AS id FROM t");
    let mut runs = [first.start(), second.start()];
    for _ in 0..3 {
        let holds = [&first, &second].map(|job| job.catalog.hold(Moment::Before, is_commit));
        first.send_ids();
        second.send_ids();
        let commits = holds.map(|hold| hold.wait("a commit"));
        assert_eq!(commits.map(|commit| commit.release()), [200, 409]);
        second.until_appended(&mut runs[1], first.ids().len() as u64);
    }
    let negative = Vec::from_iter(-(second.ids().len() as i32)..0);
    assert_eq!(first.table.python_rows(), with_others(&first, &negative));
}
