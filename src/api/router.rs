//! Assembles the routers and the OpenAPI document.

use axum::Router;
use axum::http::header::CONNECTION;
use utoipa::openapi::OpenApi;

use super::error::{ApiError, ShedCause};
use super::openapi::create_docs_router;
use super::route_table::RouteTable;
use super::state::AppState;
use super::ui::create_ui_router;
use super::{health, v1};

pub fn create_router(state: &AppState) -> Router {
    let routes = create_route_table();
    routes
        .to_router(state, |_| true)
        .merge(create_docs_router(&routes.to_openapi()))
        .merge(create_ui_router())
        .fallback(async |uri| ApiError::RouteNotFound { uri })
        .method_not_allowed_fallback(async |method| ApiError::MethodNotAllowed { method })
        .with_state(state.clone())
}

/// Returns the router for plain HTTP on a TLS port. Verifiers do not fetch revocation data over TLS, because that would
/// need revocation data itself (RFC 5280 section 8).
pub fn create_plaintext_router(state: &AppState) -> Router {
    create_route_table()
        .to_router(state, |operation| operation.allows_plaintext)
        .fallback(async || ApiError::TlsRequired)
        .method_not_allowed_fallback(async || ApiError::TlsRequired)
        .with_state(state.clone())
}

/// Returns the router for connections over the connection limit. It responds with 503 and closes the connection.
pub fn create_overload_router() -> Router {
    Router::new().fallback(async || ([(CONNECTION, "close")], ApiError::Shed(ShedCause::Connections)))
}

pub fn openapi() -> OpenApi {
    create_route_table().to_openapi()
}

fn create_route_table() -> RouteTable {
    let mut routes = RouteTable::default();
    v1::register_routes(&mut routes);
    health::register_routes(&mut routes);
    routes
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_path_parameters_are_required() {
        let document = serde_json::to_value(super::openapi()).unwrap();
        let paths = document["paths"].as_object().unwrap().values();
        let operations = paths.flat_map(|path| path.as_object().unwrap().values());
        for parameter in operations.filter_map(|operation| operation["parameters"].as_array()).flatten() {
            assert_eq!(parameter["required"], parameter["in"] == "path", "{parameter}");
        }
    }
}
