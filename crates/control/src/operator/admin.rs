//! The operator's probes and metrics endpoint.

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
};

use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use tokio::net::TcpListener;

use super::{cache::Cache, metrics::Metrics};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub async fn serve(address: SocketAddr, cache: Arc<Cache>, metrics: Arc<Metrics>) -> std::io::Result<()> {
    let ready = move || async move { if cache.is_filled() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE } };
    let routes = Router::new()
        .route("/healthz", get(|| async {}))
        .route("/readyz", get(ready))
        .route("/metrics", get(move || async move { ([(CONTENT_TYPE, OPEN_METRICS)], metrics.encode()) }));
    let listener = match TcpListener::bind(address).await {
        // A node may have IPv6 turned off.
        Err(_) if address.ip().is_unspecified() => TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await,
        bound => bound,
    }?;
    tokio::spawn(async { axum::serve(listener, routes).await });
    Ok(())
}
