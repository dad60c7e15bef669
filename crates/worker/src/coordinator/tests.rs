//! The state machines alone, with the test as their shim.

use serde_json::{Value, json};
use streamjob_api::{
    Duration, Failure, Reason, Spec, Timestamp,
    protocol::{Ending, Report, StopOrder},
};
use streamjob_checkpoint::{Part, Start};

use super::{Action, Command, Coordinator, Event, Follower, Now, Task, ending_after_peer};
use crate::{capabilities, workload::Barrier};

const STOP: Option<StopOrder> = Some(StopOrder { finished: false, keep_checkpoints: false });

fn at(second: u64) -> Now {
    Now { time: Timestamp::UNIX_EPOCH, elapsed: std::time::Duration::from_secs(second) }
}

fn start() -> Start {
    Start { claim: 7, lineage: "a".into(), checkpoint: None, allow_data_loss: false }
}

fn parts(finished: [bool; 2]) -> Event {
    Event::Answered(finished.map(|finished| Part { finished, ..Part::default() }).into())
}

fn pipeline() -> Value {
    json!({"parallelism": 2, "pipeline": {"sources": [], "sinks": []}, "checkpointing": {"interval": "10s"}})
}

fn program() -> Value {
    json!({"parallelism": 2, "program": {}, "checkpointing": {"timeout": "5s"}})
}

fn coordinator(spec: Value) -> Coordinator {
    let spec: Spec = serde_json::from_value(spec).unwrap();
    Coordinator::new(&spec, capabilities(&spec))
}

/// A coordinator that holds claim 7, and whose workers have launched at second 0.
fn launched(spec: Value) -> Coordinator {
    let mut coordinator = coordinator(spec);
    let claimed = Event::Claimed { start: start(), kept: Vec::new() };
    for event in [Event::Connected, Event::RestoreFound(false), claimed, Event::Reported, Event::Answered(Vec::new())] {
        coordinator.handle(event, at(0)).unwrap();
    }
    coordinator
}

/// Takes one checkpoint, and describes its actions.
fn checkpoint(coordinator: &mut Coordinator, stop: Option<StopOrder>, finished: [bool; 2]) -> String {
    let (mut steps, mut event) = (Vec::new(), Some(Event::Triggered(stop)));
    while let Some(answer) = event {
        let step;
        (step, event) = match coordinator.handle(answer, at(0)).unwrap() {
            Action::Broadcast(Command::Snapshot { id, .. }) => (format!("snapshot {id}"), Some(parts(finished))),
            Action::Commit { stopping, last, .. } => (
                format!("commit{}{}", if stopping { " stopping" } else { "" }, if last { " last" } else { "" }),
                Some(Event::Committed { kept: Vec::new() }),
            ),
            Action::Report(progress) => {
                let mut report = Report::default();
                progress.apply(&mut report);
                (format!("report {:?}", report.last_checkpoint.map(|last| last.id)), Some(Event::Reported))
            }
            Action::Broadcast(Command::Publish { id, .. }) => (format!("publish {id}"), Some(Event::Answered(vec![]))),
            Action::Collect => ("collect".into(), Some(Event::Collected)),
            Action::AwaitTrigger { .. } => ("wait".into(), None),
            Action::End(ending) => (format!("{ending:?}"), None),
            other => panic!("{other:?}"),
        };
        steps.push(step);
    }
    steps.join(", ")
}

#[test]
fn a_checkpoint_is_committed_before_it_is_reported_or_published_and_the_job_completes_once_all_finish() {
    let mut coordinator = launched(pipeline());
    assert_eq!(
        [[true, false], [true, true]].map(|finished| checkpoint(&mut coordinator, None, finished)),
        [
            "snapshot 8, commit, report Some(8), publish 8, collect, wait",
            "snapshot 9, commit last, report Some(9), publish 9, collect, Completed",
        ]
    );
}

#[test]
fn a_stop_takes_two_checkpoints_of_a_pipeline_and_one_of_a_program() {
    let mut coordinator = launched(pipeline());
    assert_eq!(
        [STOP; 2].map(|stop| checkpoint(&mut coordinator, stop, [false; 2])),
        [
            "snapshot 8, commit stopping, report Some(8), publish 8, collect, wait",
            "snapshot 9, commit stopping last, report Some(9), publish 9, collect, Stopped",
        ]
    );
    for (finished, ending) in [(false, "Stopped"), (true, "Completed")] {
        assert_eq!(
            checkpoint(&mut launched(program()), Some(StopOrder { finished, ..StopOrder::default() }), [false; 2]),
            format!("snapshot 8, commit stopping last, report Some(8), publish 8, collect, {ending}")
        );
    }
}

#[test]
fn without_checkpointing_nothing_is_committed_and_one_snapshot_stops_the_job() {
    let mut coordinator = launched(json!({"parallelism": 2, "pipeline": {"sources": [], "sinks": []}}));
    assert_eq!(checkpoint(&mut coordinator, STOP, [false; 2]), "snapshot 1, report None, publish 1, Stopped");
}

#[test]
fn a_restore_is_checked_before_the_claim_that_acts_on_it() {
    let mut coordinator = coordinator(pipeline());
    let events = [Event::Connected, Event::RestoreFound(true), Event::Checked];
    let actions = events.map(|event| coordinator.handle(event, at(0)).unwrap());
    assert_eq!(actions, [Action::FindRestore, Action::Check, Action::Claim]);
}

#[test]
fn the_interval_and_the_duration_count_from_the_barrier() {
    let mut coordinator = launched(pipeline());
    coordinator.handle(Event::Triggered(None), at(10)).unwrap();
    let Ok(Action::Commit { checkpoint, .. }) = coordinator.handle(parts([false; 2]), at(13)) else { panic!() };
    assert_eq!(checkpoint.duration, Duration::from_secs(3));
    let rest = [Event::Committed { kept: Vec::new() }, Event::Reported, Event::Answered(Vec::new()), Event::Collected];
    let [.., wait] = rest.map(|event| coordinator.handle(event, at(15)).unwrap());
    assert_eq!(wait, Action::AwaitTrigger { due: at(20).elapsed });
}

#[test]
fn a_program_gets_time_to_exit_before_its_last_snapshot() {
    for (stop, seconds) in [(None, 5), (STOP, 20)] {
        let mut coordinator = launched(program());
        coordinator.handle(Event::Triggered(stop), at(0)).unwrap();
        let deadline = coordinator.deadline().unwrap();
        assert_eq!(
            (&*deadline.what, deadline.limit, deadline.workers),
            ("checkpoint 8", Duration::from_secs(seconds), 2)
        );
    }
}

#[test]
fn an_event_out_of_turn_stops_the_coordinator_for_good() {
    let mut coordinator = launched(pipeline());
    assert!(coordinator.handle(Event::Committed { kept: Vec::new() }, at(0)).is_err());
    assert!(coordinator.handle(Event::Triggered(None), at(0)).is_err());
}

#[test]
fn a_follower_launches_first_and_only_once() {
    let (mut follower, snapshot) = (Follower::default(), Command::Snapshot { id: 8, last: true });
    assert_eq!(json!(snapshot), json!({"Snapshot": {"id": 8, "last": true}}));
    assert!(follower.handle(snapshot.clone()).is_err());
    assert_eq!(follower.handle(Command::Launch(start())), Ok(Task::Launch(start())));
    follower.launched("work");
    assert_eq!(follower.handle(snapshot), Ok(Task::Snapshot(&mut "work", Barrier { id: 8, last: true })));
    assert!(follower.handle(Command::Launch(start())).is_err());
}

#[test]
fn a_worker_that_a_peer_has_lost_fails_and_the_others_are_bystanders() {
    let lost = Ending::Bystander { lost: 1, message: "silent".into() };
    assert_eq!(ending_after_peer(1, 0, lost.clone()), Ending::Failed(Failure::new(Reason::Unresponsive, "silent")));
    assert_eq!(ending_after_peer(2, 0, lost.clone()), lost);
    assert_eq!(ending_after_peer(1, 0, Ending::Terminated), Ending::Stopped);
}
