//! `GET /metrics`.

use axum::Router;
use axum::extract::State;
use axum::response::Response;
use axum::routing::get;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::error::{ApiError, Result};
use super::metrics::LabeledFamily;
use super::response;
use super::state::AppState;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// `/metrics` requires no credential, so it is served by a separate listener.
pub fn create_metrics_router(state: &AppState) -> Router {
    Router::new()
        .route("/metrics", get(get_metrics))
        .fallback(async || ApiError::MetricsRouteNotFound)
        .with_state(state.clone())
}

async fn get_metrics(State(state): State<AppState>) -> Result<Response> {
    let mut registry = Registry::with_prefix("steadycert");
    // A gauge, because parsers of the older Prometheus text format reject the type `info`.
    let build_info = LabeledFamily::<1, Gauge>::default();
    build_info.get_or_create(&[("version", env!("CARGO_PKG_VERSION").into())]).set(1);
    registry.register("build_info", "The version of the running server", build_info);
    state.metrics().register(&mut registry);
    state.service().metrics.collect(&mut registry).await;
    let mut text = String::new();
    encode(&mut text, &registry).map_err(ApiError::internal)?;
    Ok(response::from_bytes(OPEN_METRICS, text))
}
