use axum::{Json, Router, routing::get};
use streamjob_api as api;
use streamjob_api::{CheckpointSummary, Hold, Records, RestoredFrom, Timestamp, protocol::Ending};
use tokio::{
    io::AsyncWriteExt,
    net::{TcpListener, TcpSocket},
};

use super::*;

fn checkpoint(id: u64) -> Option<CheckpointSummary> {
    Some(CheckpointSummary { id, time: Timestamp::UNIX_EPOCH, bytes: 0, duration: api::Duration::ZERO })
}

#[tokio::test]
async fn a_change_in_progress_alone_does_not_trigger_a_decision() {
    let restored_from = Some(RestoredFrom { id: 4, time: Timestamp::UNIX_EPOCH });
    let (worker, report) =
        watch::channel(Report { restored_from, last_checkpoint: checkpoint(4), ..Report::default() });
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let connection = Connection::new(listener.local_addr().unwrap(), "token".into());
    let routes = Router::new().route("/report", get(async move || Json(report.borrow().clone())));
    tokio::spawn(axum::serve(listener, routes).into_future());
    let triggers = Triggers::default();
    tokio::spawn(poll(connection, watch::channel(PollState::default()).0, triggers.clone()));
    let needs_decision = async |change: fn(&mut Report)| {
        worker.send_modify(|report| {
            report.version += 1;
            change(report);
        });
        tokio::select! {
            () = triggers.decision.notified() => true,
            () = triggers.progress.notified() => false,
            () = sleep(Duration::from_secs(60)) => panic!("nothing was triggered"),
        }
    };

    assert!(needs_decision(|_| {}).await, "the first answer");
    assert!(!needs_decision(|report| (report.records, report.lag) = (Some(Records::default()), Some(3))).await);
    assert!(needs_decision(|report| report.last_checkpoint = checkpoint(5)).await, "the attempt's first checkpoint");
    assert!(
        !needs_decision(|report| (report.last_checkpoint, report.checkpoints) = (checkpoint(6), Some(Vec::new())))
            .await
    );
    assert!(needs_decision(|report| report.hold = Some(Hold::new("StorageUnavailable", "it is down"))).await);
    assert!(needs_decision(|report| report.ending = Some(Ending::Completed)).await);
}

#[tokio::test]
async fn a_port_that_has_closed_is_not_forgotten_when_silence_follows() {
    let bound = |address| {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseport(true).unwrap();
        socket.bind(address).unwrap();
        socket
    };
    // Keeps the port ours while nothing listens on it.
    let port = bound(([127, 0, 0, 1], 0).into());
    let address = port.local_addr().unwrap();
    let (sender, mut state) = watch::channel(PollState::default());
    tokio::spawn(poll(Connection::new(address, "token".into()), sender, Triggers::default()));
    let mut is_refused = async || {
        state.changed().await.unwrap();
        match state.borrow().contact {
            Contact::Fails { refused, .. } => Some(refused),
            _ => None,
        }
    };
    let body = serde_json::to_string(&Report::default()).unwrap();
    let answer = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len());

    let steps = async {
        for has_answered in [false, true] {
            assert_eq!(is_refused().await, Some(true));
            let listener = bound(address).listen(8).unwrap();
            let _unanswered = listener.accept().await.unwrap();
            assert_eq!(is_refused().await, Some(has_answered), "a port is also closed before its worker has started");
            let mut stream = listener.accept().await.unwrap().0;
            stream.write_all(answer.as_bytes()).await.unwrap();
            assert_eq!(is_refused().await, None);
            assert_eq!(is_refused().await, Some(false), "silence after an answer");
        }
    };
    timeout(Duration::from_secs(60), steps).await.unwrap();
}
