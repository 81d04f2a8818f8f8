//! `/healthz` and `/readyz`.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;

use super::error::Result;
use super::openapi::{Media, Operation};
use super::response::{self, TEXT};
use super::route_table::RouteTable;
use crate::service::Service;

const OK_BODY: &str = "ok\n";

pub fn register_routes(routes: &mut RouteTable) {
    let describe_check = |path, id, summary| {
        let body = Media::file(TEXT, OK_BODY);
        Operation::get(path, id).tag("health").summary(summary).public().response(
            StatusCode::OK,
            "The check passed.",
            body,
        )
    };
    routes.add(describe_check("/healthz", "health", "Check that the process is running"), check_health);
    routes.add(
        describe_check("/readyz", "readiness", "Check that the database is reachable and writable"),
        check_readiness,
    );
}

async fn check_health() -> Response {
    response::from_bytes(TEXT, OK_BODY)
}

async fn check_readiness(State(service): State<Arc<Service>>) -> Result<Response> {
    service.check_ready().await?;
    Ok(response::from_bytes(TEXT, OK_BODY))
}
