//! The control, data and admin ports.

use reqwest::Method;
use serde_json::json;
use streamjob_api::protocol::{Ending, Report, Stage, StartOrder, StopOrder};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::harness::{Harness, TOKEN, client};
use crate::peers::Channel;

#[tokio::test]
async fn requests_without_the_token_are_refused() {
    let harness = Harness::new(1, async |_, _| Ok(false)).await;
    for (method, path) in [(Method::POST, "/start"), (Method::POST, "/stop"), (Method::GET, "/report")] {
        let request = || harness.request(method.clone(), 0, path).json(&harness.order);
        for request in [request(), request().bearer_auth(""), request().bearer_auth(&TOKEN[1..])] {
            assert_eq!(request.send().await.unwrap().status(), 401);
        }
    }
    assert_eq!(harness.states[0].report.borrow().stage, Stage::Idle);
}

#[tokio::test]
async fn only_the_first_fitting_start_order_counts() {
    let mut harness = Harness::new(1, async |_, _| Ok(false)).await;
    assert_eq!(harness.post(0, "/start", &StartOrder { attempt: 2, ..harness.order.clone() }).await, 409);
    assert_eq!(harness.post(0, "/start", &StartOrder { peers: Vec::new(), ..harness.order.clone() }).await, 400);
    assert_eq!(harness.post(0, "/start", &"nonsense").await, 400);
    harness.start().await;
    harness.checkpointed().await;
    assert_eq!(harness.post(0, "/start", &StartOrder { check_only: true, ..harness.order.clone() }).await, 200);
    assert_eq!(harness.states[0].report.borrow().stage, Stage::Running);
    harness.post(0, "/stop", &StopOrder::default()).await;
    assert_eq!(harness.endings().await, [Ending::Stopped]);
}

#[tokio::test]
async fn a_driver_that_keeps_polling_gets_the_last_report() {
    let harness = Harness::new(1, async |_, _| Ok(true)).await;
    harness.start().await;
    let mut report = Report::default();
    while report.ending.is_none() {
        let poll = harness.request(Method::GET, 0, &format!("/report?after={}", report.version)).bearer_auth(TOKEN);
        report = poll.send().await.unwrap().json().await.unwrap();
    }
    assert_eq!(report.checkpoints.unwrap(), [report.last_checkpoint.unwrap()]);
    assert_eq!((report.ending, report.last_checkpoint.unwrap().id), (Some(Ending::Completed), 2));
}

#[tokio::test]
async fn only_a_handshake_with_the_token_from_this_attempt_opens_a_channel() {
    let harness = Harness::new(1, async |_, _| Ok(false)).await;
    for (token, attempt, to, accepted) in [("wrong", 1, 0, 0), (TOKEN, 2, 0, 0), (TOKEN, 1, 1, 0), (TOKEN, 1, 0, 1)] {
        let handshake =
            json!({"token": token, "attempt": attempt, "from": 1, "to": to, "channel": "Rounds"}).to_string();
        let mut socket = TcpStream::connect(harness.order.peers[0].data).await.unwrap();
        socket.write_u16(handshake.len() as u16).await.unwrap();
        socket.write_all(handshake.as_bytes()).await.unwrap();
        assert_eq!(socket.read(&mut [0]).await.unwrap(), accepted, "{handshake}");
    }
}

#[tokio::test]
async fn the_admin_port_shows_the_newest_checkpoint() {
    let harness = Harness::new(1, async |_, _| Ok(false)).await;
    let get = async |path: &str| client().get(format!("http://{}{path}", harness.admin)).send().await.unwrap();
    harness.start().await;
    harness.checkpointed().await;
    let page = get("/metrics").await.text().await.unwrap();
    for name in ["id", "age_seconds", "size_bytes", "duration_seconds"] {
        assert!(page.contains(&format!("\nstreamjob_checkpoint_{name} ")), "{page}");
    }
}

#[test]
fn channels_keep_their_names_on_the_wire() {
    let channels = [Channel::Heartbeat(std::time::Duration::from_secs(1)), Channel::Coordinator];
    assert_eq!(json!(channels), json!([{"Pulse": {"secs": 1, "nanos": 0}}, "Rounds"]));
}
