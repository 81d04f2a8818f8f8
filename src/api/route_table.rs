//! The list of routes from which both the router and the OpenAPI document are built.

use axum::Router;
use axum::handler::Handler;
use axum::routing::{MethodRouter, on};
use utoipa::openapi::OpenApi;

use super::middleware::apply_middleware;
use super::openapi::{Operation, SchemaRegistry, create_document};
use super::state::AppState;

#[derive(Default)]
pub struct RouteTable {
    routes: Vec<Route>,
    pub schemas: SchemaRegistry,
}

struct Route {
    operation: Operation,
    handler: MethodRouter<AppState>,
}

impl RouteTable {
    /// Unless `operation` is public, `handler` must run `Authenticated` or `AuthenticatedLookup` before any other
    /// extractor that can fail. The API tests check this for every operation.
    pub fn add<T: 'static>(&mut self, operation: Operation, handler: impl Handler<T, AppState>) {
        self.routes.push(Route { handler: on(operation.method_filter(), handler), operation });
    }

    pub fn to_router(&self, state: &AppState, is_included: impl Fn(&Operation) -> bool) -> Router<AppState> {
        let mut router = Router::new();
        for Route { operation, handler } in self.routes.iter().filter(|route| is_included(&route.operation)) {
            let handler = apply_middleware(handler.clone(), operation, state);
            if operation.allows_trailing_slash {
                router = router.route(&format!("{}/", operation.route_pattern), handler.clone());
            }
            router = router.route(&operation.route_pattern, handler);
        }
        router
    }

    pub fn to_openapi(&self) -> OpenApi {
        create_document(self.routes.iter().map(|route| &route.operation), self.schemas.clone())
    }
}
