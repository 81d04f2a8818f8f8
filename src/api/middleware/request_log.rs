//! Logs each request at debug level.

use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;

/// The log level is fixed at startup, so this is checked once, when the router is built.
pub fn is_request_log_enabled() -> bool {
    tracing::enabled!(tracing::Level::DEBUG)
}

pub async fn log_request(request: Request, next: Next) -> Response {
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let response = next.run(request).await;
    tracing::debug!(method = method.as_str(), path = uri.path(), status = response.status().as_u16(), "request");
    response
}
