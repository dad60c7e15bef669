//! The admin port: metrics and the kubelet's probes. It needs no token and changes nothing.

use std::{
    fmt,
    sync::{Arc, atomic::Ordering},
};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, text},
    metrics::MetricType,
};
use streamjob_api::{Duration, Timestamp, protocol::Report};
use tokio::sync::watch;

use crate::{sidecar, state::WorkerState};

pub(crate) fn router(state: Arc<WorkerState>) -> Router {
    with_probe(Router::new().route("/metrics", get(metrics)).route(sidecar::WANTED_PATH, get(wanted)).with_state(state))
}

pub(crate) fn with_probe(router: Router) -> Router {
    router.route("/healthz", get(async || "ok\n"))
}

pub(crate) fn register_report(state: &WorkerState) {
    state.metrics.lock().register_collector(Box::new(Reported(state.report.subscribe())));
}

async fn wanted(State(state): State<Arc<WorkerState>>) -> StatusCode {
    let wanted = state.wanted.load(Ordering::SeqCst) && state.report.borrow().ending.is_none();
    if wanted { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
}

async fn metrics(State(state): State<Arc<WorkerState>>) -> Result<impl IntoResponse, StatusCode> {
    page(&state).map(openmetrics).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
}

pub(crate) fn page(state: &WorkerState) -> Result<String, fmt::Error> {
    let mut page = String::new();
    text::encode(&mut page, &state.metrics.lock()).map(|()| page)
}

pub(crate) fn openmetrics(page: String) -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], page)
}

/// The report as gauges. Only worker 0 has those of the checkpoint.
#[derive(Debug)]
struct Reported(watch::Receiver<Report>);

impl Collector for Reported {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let report = self.0.borrow().clone();
        let mut gauge = |name: &str, help: &str, value: f64| {
            encoder.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(&value)
        };
        gauge("streamjob_worker_holding", "1 while an outage is waited out.", report.hold.is_some().into())?;
        let Some(newest) = report.last_checkpoint else { return Ok(()) };
        let age = Duration::between(newest.time, Timestamp::now()).std().as_secs_f64();
        gauge("streamjob_checkpoint_id", "The id of the newest checkpoint.", newest.id as f64)?;
        gauge("streamjob_checkpoint_age_seconds", "The time since the newest checkpoint.", age)?;
        gauge("streamjob_checkpoint_size_bytes", "The state in the newest checkpoint.", newest.bytes as f64)?;
        let took = newest.duration.std().as_secs_f64();
        gauge("streamjob_checkpoint_duration_seconds", "How long the newest checkpoint took.", took)
    }
}
