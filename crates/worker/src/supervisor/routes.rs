//! The pod's control port and admin port. They answer as a worker's do, also between two workers.

use std::sync::Arc;

use axum::{
    Router,
    body::Bytes,
    extract::{Query, State},
    response::IntoResponse,
    routing::{get, post},
};
use serde::Deserialize;
use streamjob_api::protocol::{Assignment, Report, StartOrder, StopOrder};
use tokio::sync::{Notify, mpsc, oneshot, watch};

use crate::{
    server::{
        admin,
        control::{self, Refusal, read},
    },
    state::Identity,
};

pub enum Request {
    Start(Box<StartOrder>),
    Stop { attempt: u32, order: StopOrder },
    Assign(Assignment),
    Exit { attempt: u32 },
    Scrape(oneshot::Sender<String>),
}

#[derive(Clone)]
pub struct Routes {
    pub identity: Identity,
    pub reports: watch::Receiver<Report>,
    pub requests: mpsc::UnboundedSender<Request>,
}

#[derive(Deserialize)]
struct Target {
    attempt: Option<u32>,
}

impl Routes {
    /// `delivered` is notified when somebody is given the last report.
    pub fn control(&self, delivered: Arc<Notify>) -> Router {
        let orders = Router::new()
            .route("/start", post(start))
            .route("/stop", post(stop))
            .route("/assign", post(assign))
            .route("/exit", post(exit))
            .with_state(self.clone());
        control::with_reports(orders, self.identity.clone(), self.reports.clone(), delivered)
    }

    pub fn admin(&self) -> Router {
        admin::with_probe(Router::new().route("/metrics", get(metrics)).with_state(self.clone()))
    }

    fn attempt(&self) -> u32 {
        self.reports.borrow().supervisor.as_ref().map_or(0, |supervisor| supervisor.attempt)
    }

    fn send(&self, request: Request) {
        self.requests.send(request).ok();
    }
}

async fn start(State(routes): State<Routes>, body: Bytes) -> Result<(), Refusal> {
    let order = control::read_start_order(&body, routes.identity.worker, routes.attempt())?;
    routes.send(Request::Start(Box::new(order)));
    Ok(())
}

async fn stop(State(routes): State<Routes>, Query(target): Query<Target>, body: Bytes) -> Result<(), Refusal> {
    routes.send(Request::Stop { attempt: target.attempt.unwrap_or(routes.attempt()), order: read(&body)? });
    Ok(())
}

async fn assign(State(routes): State<Routes>, body: Bytes) -> Result<(), Refusal> {
    routes.send(Request::Assign(read(&body)?));
    Ok(())
}

async fn exit(State(routes): State<Routes>, Query(target): Query<Target>) {
    routes.send(Request::Exit { attempt: target.attempt.unwrap_or(routes.attempt()) });
}

async fn metrics(State(routes): State<Routes>) -> impl IntoResponse {
    let (reply, page) = oneshot::channel();
    routes.send(Request::Scrape(reply));
    // Without a worker there is nothing to show.
    admin::openmetrics(page.await.unwrap_or_else(|_| "# EOF\n".into()))
}
