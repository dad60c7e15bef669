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
use streamjob_api::protocol::{POLL_WAIT, Report, StartOrder, StopOrder};
use tokio::sync::{Notify, watch};

use crate::state::{Identity, WorkerState};

/// `delivered` is notified when somebody is given the last report.
pub(crate) fn router(state: Arc<WorkerState>, delivered: Arc<Notify>) -> Router {
    let (identity, reports) = (state.identity.clone(), state.report.subscribe());
    let orders = Router::new().route("/start", post(start)).route("/stop", post(stop)).with_state(state);
    with_reports(orders, identity, reports, delivered)
}

/// Adds the route for reports to those for `orders`, and has all of them ask for the token.
pub(crate) fn with_reports(
    orders: Router,
    identity: Identity,
    reports: watch::Receiver<Report>,
    delivered: Arc<Notify>,
) -> Router {
    let routes = orders.route("/report", get(move |poll| report(reports, poll, delivered)));
    routes.layer(middleware::from_fn_with_state(identity, authorize))
}

async fn authorize(State(identity): State<Identity>, request: Request, next: Next) -> Result<Response, StatusCode> {
    let token = request.headers().get(AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    if !token.is_some_and(|token| identity.accepts(token)) {
        return Err(StatusCode::UNAUTHORIZED);
    }
    Ok(next.run(request).await)
}

pub(crate) type Refusal = (StatusCode, String);

pub(crate) fn read<T: serde::de::DeserializeOwned>(body: &[u8]) -> Result<T, Refusal> {
    let json = serde_json::from_slice(body).map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
    api::parse("order", &json).map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))
}

/// Refuses an order that is not for this worker of this attempt.
pub(crate) fn read_start_order(body: &[u8], worker: u32, attempt: u32) -> Result<StartOrder, Refusal> {
    let order: StartOrder = read(body)?;
    let workers = order.spec.workers();
    if order.attempt != attempt {
        return Err((StatusCode::CONFLICT, format!("this worker belongs to attempt {attempt}")));
    }
    if !order.check_only && (order.peers.len() != workers as usize || worker >= workers) {
        return Err((StatusCode::BAD_REQUEST, format!("the order must list {workers} peers, with worker {worker}")));
    }
    Ok(order)
}

async fn start(State(state): State<Arc<WorkerState>>, body: Bytes) -> Result<(), Refusal> {
    state.start(read_start_order(&body, state.identity.worker, state.identity.attempt)?);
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
    mut reports: watch::Receiver<Report>,
    Query(poll): Query<Poll>,
    delivered: Arc<Notify>,
) -> Json<Report> {
    if let Some(after) = poll.after {
        tokio::time::timeout(POLL_WAIT.std(), reports.wait_for(|report| report.version > after)).await.ok();
    }
    let report = reports.borrow().clone();
    if report.is_last() {
        delivered.notify_one();
    }
    Json(report)
}
