//! How an attempt runs and ends.

use std::{
    future::pending,
    io::{Read, Write},
    time::Duration,
};

use streamjob_api as api;
use streamjob_api::{
    Failure, Hold, Reason, Restore, RestoreFrom,
    protocol::{Ending, Stage, StopOrder},
};
use tokio::time::sleep;

use super::harness::{Call, Harness};
use crate::workload::{Barrier, Halt};

fn failed(reason: Reason, message: &str) -> Ending {
    Ending::Failed(Failure::new(reason, message))
}

fn bystander(lost: u32, message: &str) -> Ending {
    Ending::Bystander { lost, message: message.into() }
}

fn set_timeout(harness: &mut Harness, millis: u64) {
    harness.order.spec.checkpointing.as_mut().unwrap().timeout = Some(api::Duration::from_millis(millis));
}

#[tokio::test]
async fn no_checkpoint_starts_and_no_worker_ends_before_all_have_published() {
    let mut harness = Harness::new(3, async |context, call| {
        if matches!((context.worker, call), (2, Call::Publish(_))) {
            sleep(Duration::from_millis(100)).await;
        }
        Ok(matches!(call, Call::Snapshot(barrier) if barrier.id >= 2 + u64::from(context.worker)))
    })
    .await;
    harness.start().await;
    assert_eq!(harness.endings().await, vec![Ending::Completed; 3]);
    let barriers = (2..=4).map(|id| Barrier { id, last: false });
    let steps =
        [Call::Start].into_iter().chain(barriers.flat_map(|barrier| [Call::Snapshot(barrier), Call::Publish(barrier)]));
    let calls: Vec<_> = harness.calls().into_iter().map(|(_, call)| call).collect();
    assert_eq!(calls, steps.flat_map(|step| [step; 3]).collect::<Vec<_>>());
}

#[tokio::test]
async fn sigterm_on_one_worker_gets_a_last_checkpoint_that_the_next_attempt_resumes() {
    let mut harness = Harness::new(3, async |_, _| Ok(false)).await;
    harness.order.spec.checkpointing.as_mut().unwrap().interval = Some(api::Duration::from_secs(3600));
    harness.start().await;
    for worker in 0..3 {
        harness.until(worker, |report| report.stage == Stage::Running).await;
    }
    harness.states[1].terminate();
    assert_eq!(harness.endings().await, [Ending::Stopped, Ending::Terminated, Ending::Stopped]);
    assert_eq!(
        harness.calls().iter().filter(|(_, call)| *call == Call::Publish(Barrier { id: 2, last: true })).count(),
        3
    );

    let mut next = harness.next(2).await;
    next.start().await;
    assert_eq!(next.until(1, |report| report.stage == Stage::Running).await.restored_from.unwrap().id, 3);
    assert_eq!(next.post(1, "/stop", &StopOrder { finished: true, ..StopOrder::default() }).await, 200);
    assert_eq!(next.endings().await, vec![Ending::Completed; 2]);
}

#[tokio::test]
async fn a_stop_during_a_start_that_never_ends_is_obeyed() {
    let mut harness = Harness::new(2, async |context, _| {
        context.host.hold("source", Some(Hold::new(Hold::SOURCE_UNAVAILABLE, "down")));
        pending().await
    })
    .await;
    harness.start().await;
    harness.until(1, |report| report.hold.is_some()).await;
    harness.post(1, "/stop", &StopOrder::default()).await;
    assert_eq!(harness.endings().await, vec![Ending::Stopped; 2]);
}

#[tokio::test]
async fn peers_that_lose_their_connection_first_still_name_the_worker_that_failed() {
    let mut harness = Harness::new(3, async |context, call| match (context.worker, call) {
        (_, Call::Start) => Ok(false),
        (1, _) => {
            sleep(Duration::from_millis(200)).await;
            Err(Failure::new(Reason::BadRecord, "line 7").into())
        }
        _ => {
            context.host.halt(Halt::PeerLost);
            Err(Failure::new(Reason::Crashed, "a poisoned channel").into())
        }
    })
    .await;
    harness.start().await;
    let peer = bystander(1, "worker 1 failed (BadRecord)");
    assert_eq!(harness.endings().await, [peer.clone(), failed(Reason::BadRecord, "line 7"), peer]);
}

#[tokio::test]
async fn a_panic_is_a_crash_with_its_message() {
    let mut harness = Harness::new(1, async |_, _| panic!("no {}", "thread")).await;
    harness.start().await;
    assert_eq!(harness.endings().await, [failed(Reason::Crashed, "the worker panicked: no thread")]);
}

#[tokio::test]
async fn the_worker_that_stalls_is_named_even_if_it_coordinates() {
    for stalled in [0, 2] {
        let mut harness = Harness::new(3, move |context, call| async move {
            if context.worker == stalled && call != Call::Start { pending().await } else { Ok(false) }
        })
        .await;
        set_timeout(&mut harness, 500);
        harness.start().await;
        let message = format!("worker {stalled} held up checkpoint 2 for 500ms (checkpointing.timeout)");
        for (worker, ending) in (0..).zip(harness.endings().await) {
            match ending {
                ending if worker == stalled => assert_eq!(ending, failed(Reason::Unresponsive, &message)),
                ending => assert!(matches!(ending, Ending::Bystander { lost, .. } if lost == stalled), "{ending:?}"),
            }
        }
    }
}

#[tokio::test]
async fn workers_that_only_wait_for_the_stalled_one_are_not_named() {
    let mut harness = Harness::new(3, async |context, call| {
        if call == Call::Start {
            return Ok(false);
        }
        loop {
            if context.worker != 2 {
                context.host.awaits_peers();
            }
            sleep(Duration::from_millis(50)).await;
        }
    })
    .await;
    set_timeout(&mut harness, 2000);
    harness.start().await;
    assert_eq!(
        harness.endings().await[0],
        bystander(2, "worker 2 held up checkpoint 2 for 2s (checkpointing.timeout)")
    );
}

#[tokio::test]
async fn a_long_publish_that_keeps_getting_further_is_no_stall() {
    let mut harness = Harness::new(2, async |context, call| {
        for _ in (0..40).filter(|_| matches!((context.worker, call), (1, Call::Publish(_)))) {
            context.host.read_state(&context.host.write_state("piece", "rows".into()).await?).await?;
            sleep(Duration::from_millis(100)).await;
        }
        Ok(true)
    })
    .await;
    set_timeout(&mut harness, 2000);
    harness.start().await;
    assert_eq!(harness.endings().await, vec![Ending::Completed; 2]);
}

#[tokio::test]
async fn time_under_any_workers_hold_is_no_stall() {
    let mut harness = Harness::new(2, async |context, call| {
        if let Call::Snapshot(_) = call {
            let hold = (context.worker == 1).then(|| Hold::new(Hold::SINK_UNAVAILABLE, "down"));
            context.host.hold("sink", hold);
            sleep(Duration::from_secs(3)).await;
        }
        Ok(true)
    })
    .await;
    set_timeout(&mut harness, 1000);
    harness.start().await;
    assert_eq!(harness.endings().await, vec![Ending::Completed; 2]);
}

#[tokio::test]
async fn a_driver_that_pauses_between_two_orders_causes_no_failure() {
    let mut harness = Harness::new(2, async |_, _| Ok(true)).await;
    harness.order.silence = api::Duration::from_millis(500);
    harness.post(0, "/start", &harness.order).await;
    sleep(Duration::from_millis(1500)).await;
    harness.post(1, "/start", &harness.order).await;
    assert_eq!(harness.endings().await, vec![Ending::Completed; 2]);
}

#[tokio::test]
async fn a_channel_joins_every_pair_of_workers() {
    let mut harness = Harness::new(3, async |context, call| {
        if call == Call::Start {
            let (me, sockets) = (context.worker as u8, context.host.connect("data").await?);
            let greet = move || {
                sockets.iter().flatten().for_each(|mut socket| socket.write_all(&[me]).unwrap());
                let heard = sockets.iter().map(|socket| {
                    let mut byte = [me];
                    socket.iter().for_each(|mut socket| socket.read_exact(&mut byte).unwrap());
                    byte[0]
                });
                heard.collect::<Vec<_>>()
            };
            assert_eq!(tokio::task::spawn_blocking(greet).await.unwrap(), [0, 1, 2]);
        }
        Ok(true)
    })
    .await;
    harness.start().await;
    assert_eq!(harness.endings().await, vec![Ending::Completed; 3]);
}

#[tokio::test]
async fn a_check_sees_the_newest_checkpoint_and_leaves_the_running_attempt_alone() {
    let mut harness = Harness::new(1, async |context, call| {
        assert_eq!(context.restored.is_some(), call == Call::Check);
        Ok(false)
    })
    .await;
    harness.start().await;
    harness.checkpointed().await;
    let mut check = harness.next(1).await;
    check.order.check_only = true;
    check.start().await;
    assert_eq!((check.endings().await, check.calls()), (vec![Ending::Checked], vec![(0, Call::Check)]));
    harness.post(0, "/stop", &StopOrder::default()).await;
    assert_eq!(harness.endings().await, [Ending::Stopped]);
}

#[tokio::test]
async fn a_restore_of_state_that_the_work_refuses_is_not_recorded() {
    let mut harness = Harness::new(1, async |_, call| match call {
        Call::Check => Err(Failure::new(Reason::IncompatibleState, "another key").into()),
        _ => Ok(true),
    })
    .await;
    harness.start().await;
    harness.endings().await;
    let mut next = harness.next(1).await;
    let from = RestoreFrom::Checkpoint;
    next.order.spec.restore =
        Some(Restore { token: "x".into(), from, checkpoint: None, savepoint: None, allow_data_loss: None });
    next.start().await;
    assert_eq!(next.endings().await, [failed(Reason::IncompatibleState, "another key")]);
    assert!(!harness.dir.path().join("default/job/log/0000000003").exists());
}

#[tokio::test]
async fn a_missing_secret_is_waited_for() {
    let mut harness = Harness::new(1, async |_, _| Ok(true)).await;
    let secret = tempfile::tempdir().unwrap();
    std::fs::create_dir(secret.path().join("..data")).unwrap();
    harness.order.site.secrets.insert("s3".into(), secret.path().into());
    harness.start().await;
    assert_eq!(harness.until(0, |report| report.hold.is_some()).await.hold.unwrap().reason, "SecretMissing");
    std::fs::write(secret.path().join("key"), "value").unwrap();
    assert_eq!(harness.endings().await, [Ending::Completed]);
}
