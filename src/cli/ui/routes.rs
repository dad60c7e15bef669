//! The page's files, and the API of `ui/src/api.ts`.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{
        DefaultBodyLimit, FromRequestParts, Path, Query, Request, State,
        rejection::{JsonRejection, QueryRejection},
    },
    http::{Method, header::CONTENT_TYPE, request::Parts},
    middleware::{Next, from_fn},
    response::{IntoResponse, Redirect, Response},
    routing::{MethodRouter, get, post},
};
use serde::Deserialize;
use serde_json::json;

use super::{
    action::checked_name,
    backend::{Action, Backend, MAX_LOG_LINES},
    bad_records,
    detail::Detail,
    error::ApiError,
    guard::Token,
    history::Histories,
    summary::Summary,
    timeline::Timeline,
};
use crate::cli::kubectl::Job;

/// After this long the page gets an error, and not a request that hangs.
const DEADLINE: Duration = Duration::from_secs(10);
const MAX_BODY_BYTES: usize = 4 << 10;

pub struct Server {
    pub backend: Arc<dyn Backend>,
    pub histories: Histories,
}

type Shared = State<Arc<Server>>;
type Answer = Result<Response, ApiError>;

pub fn router(server: Arc<Server>, token: &Token) -> Router {
    let root = format!("/{}", token.as_str());
    let page = format!("{root}/");
    let job = Router::new()
        .route("/", get(job))
        .route("/history", get(history))
        .route("/timeline", get(timeline))
        .route("/workers", get(workers))
        .route("/logs", get(logs))
        .route("/bad-records", get(bad_records))
        .route("/savepoints", get(savepoints))
        .route("/actions", post(act));
    Router::new()
        .route(&page, asset("text/html; charset=utf-8", include_str!("assets/index.html")))
        .route(&format!("{root}/app.js"), asset("text/javascript; charset=utf-8", include_str!("assets/app.js")))
        .route(&format!("{root}/app.css"), asset("text/css; charset=utf-8", include_str!("assets/app.css")))
        .route(&format!("{root}/api/session"), get(session))
        .route(&format!("{root}/api/jobs"), get(jobs))
        .nest(&format!("{root}/api/jobs/{{namespace}}/{{name}}"), job)
        // The page's links are relative, and need the slash.
        .route(&root, get(Redirect::temporary(&page)))
        .fallback(async || ApiError::not_found("there is nothing at this path"))
        .method_not_allowed_fallback(async |method: Method| ApiError::malformed(format!("this path takes no {method}")))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(from_fn(within_deadline))
        .with_state(server)
}

fn asset(content_type: &'static str, text: &'static str) -> MethodRouter<Arc<Server>> {
    get(([(CONTENT_TYPE, content_type)], text))
}

async fn within_deadline(request: Request, next: Next) -> Answer {
    let advice = match *request.method() {
        Method::POST => "The request may have arrived, so look at the job before you repeat it",
        _ => "Check the network, the context and your login",
    };
    let answer = tokio::time::timeout(DEADLINE, next.run(request)).await;
    answer.map_err(|_| ApiError::unreachable(format!("no answer within {DEADLINE:?}. {advice}")))
}

/// The job that the path names, read anew. So whatever is kept about a job reaches only those who may still read it.
impl FromRequestParts<Arc<Server>> for Job {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> Result<Self, ApiError> {
        let path = Path::<(String, String)>::from_request_parts(parts, server).await;
        let Path((namespace, name)) = path.map_err(ApiError::malformed)?;
        server.backend.job(checked_name(&namespace)?, checked_name(&name)?).await
    }
}

fn answer(body: impl serde::Serialize) -> Answer {
    Ok(Json(body).into_response())
}

async fn session(server: Shared) -> Answer {
    answer(server.backend.session())
}

async fn jobs(server: Shared) -> Answer {
    let listing = server.backend.jobs().await?;
    let jobs: Vec<_> = listing.jobs.iter().map(|job| job.current()).collect();
    let mut rows: Vec<_> = jobs.iter().map(|job| &job.row).collect();
    rows.sort_unstable_by_key(|&row| (row.health, &row.namespace, &row.name));
    answer(json!({"jobs": rows, "onlyNamespace": listing.only_namespace}))
}

async fn job(job: Job) -> Answer {
    answer(Detail::of(&job))
}

async fn history(server: Shared, job: Job) -> Answer {
    answer(server.histories.including(&Summary::of(&job)))
}

async fn timeline(server: Shared, job: Job) -> Answer {
    answer(Timeline::of(&job, server.backend.events(&job).await))
}

async fn workers(server: Shared, job: Job) -> Answer {
    answer(server.backend.workers(&job).await?)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LogOptions {
    worker: Option<u32>,
}

async fn logs(server: Shared, options: Result<Query<LogOptions>, QueryRejection>, job: Job) -> Answer {
    let lines = server.backend.logs(&job, options.map_err(ApiError::malformed)?.worker).await?;
    answer(&lines[lines.len().saturating_sub(MAX_LOG_LINES)..])
}

async fn bad_records(server: Shared, job: Job) -> Answer {
    answer(bad_records::latest(&job, server.backend.bad_record_lines(&job).await?))
}

async fn savepoints(server: Shared, job: Job) -> Answer {
    let mut savepoints = server.backend.savepoints(&job).await?;
    savepoints.sort_by_key(|savepoint| std::cmp::Reverse(savepoint.created));
    answer(savepoints)
}

/// A misspelt `dryRun` is refused, since the action would otherwise be carried out.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ActionOptions {
    #[serde(default)]
    dry_run: bool,
}

/// `Json` insists on its content type, which no form can send.
async fn act(
    server: Shared,
    options: Result<Query<ActionOptions>, QueryRejection>,
    job: Job,
    action: Result<Json<Action>, JsonRejection>,
) -> Answer {
    let (options, Json(action)) = (options.map_err(ApiError::malformed)?, action.map_err(ApiError::malformed)?);
    action.validate()?;
    answer(server.backend.act(&job, action, options.dry_run).await?)
}
