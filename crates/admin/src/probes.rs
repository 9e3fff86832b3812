//! Liveness, readiness and metrics.

use axum::http::{StatusCode, header};
use axum::response::IntoResponse;

use crate::State;
use crate::error::ApiError;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// `GET /livez`
pub(crate) async fn live() -> &'static str {
    "live\n"
}

/// `GET /readyz`
pub(crate) async fn ready(parts: State) -> (StatusCode, &'static str) {
    if *parts.ready.borrow() { (StatusCode::OK, "ready\n") } else { (StatusCode::SERVICE_UNAVAILABLE, "not ready\n") }
}

/// `GET /metrics`, for any user, so that a scraper needs no grant.
pub(crate) async fn metrics(parts: State) -> Result<impl IntoResponse, ApiError> {
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &parts.metrics).map_err(ApiError::internal)?;
    Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], text))
}
