//! The control port, which takes orders and gives reports.

use std::sync::Arc;

use axum::{
    Json, Router,
    body::Bytes,
    extract::{Query, Request, State},
    http::{StatusCode, header::AUTHORIZATION},
    middleware::{self, Next},
    response::Response,
    routing::{get, post},
};
use serde::Deserialize;
use streamjob_api as api;
use streamjob_api::protocol::{POLL_WAIT, Report, Stage, StartOrder, StopOrder};
use tokio::sync::Notify;

use crate::state::WorkerState;

/// `delivered` is notified when somebody is given the last report.
pub(crate) fn router(state: Arc<WorkerState>, delivered: Arc<Notify>) -> Router {
    Router::new()
        .route("/start", post(start))
        .route("/stop", post(stop))
        .route("/report", get(move |state, poll| report(state, poll, delivered)))
        .layer(middleware::from_fn_with_state(state.clone(), authorize))
        .with_state(state)
}

async fn authorize(
    State(state): State<Arc<WorkerState>>,
    request: Request,
    next: Next,
) -> Result<Response, StatusCode> {
    let token = request.headers().get(AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    if !token.is_some_and(|token| state.identity.accepts(token)) {
        return Err(StatusCode::UNAUTHORIZED);
    }
    Ok(next.run(request).await)
}

type Refusal = (StatusCode, String);

fn read<T: serde::de::DeserializeOwned>(body: &[u8]) -> Result<T, Refusal> {
    let json = serde_json::from_slice(body).map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
    api::parse("order", &json).map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))
}

async fn start(State(state): State<Arc<WorkerState>>, body: Bytes) -> Result<(), Refusal> {
    let order: StartOrder = read(&body)?;
    let (worker, attempt, workers) = (state.identity.worker, state.identity.attempt, order.spec.workers());
    if order.attempt != attempt {
        return Err((StatusCode::CONFLICT, format!("this worker belongs to attempt {attempt}")));
    }
    if !order.check_only && (order.peers.len() != workers as usize || worker >= workers) {
        return Err((StatusCode::BAD_REQUEST, format!("the order must list {workers} peers, with worker {worker}")));
    }
    if state.order.borrow().is_none() {
        state.update(|report| report.stage = Stage::Starting);
        state.order.send_replace(Some(Arc::new(order)));
    }
    Ok(())
}

async fn stop(State(state): State<Arc<WorkerState>>, body: Bytes) -> Result<(), Refusal> {
    state.stop(read::<StopOrder>(&body)?);
    Ok(())
}

#[derive(Deserialize)]
struct Poll {
    after: Option<u64>,
}

async fn report(
    State(state): State<Arc<WorkerState>>,
    Query(poll): Query<Poll>,
    delivered: Arc<Notify>,
) -> Json<Report> {
    if let Some(after) = poll.after {
        let mut reports = state.report.subscribe();
        tokio::time::timeout(POLL_WAIT.std(), reports.wait_for(|report| report.version > after)).await.ok();
    }
    let report = state.report.borrow().clone();
    if report.ending.is_some() {
        delivered.notify_one();
    }
    Json(report)
}
