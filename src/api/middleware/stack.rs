//! Selects and orders the layers of a route.

use axum::extract::Request;
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::routing::MethodRouter;
use tower::ServiceBuilder;

use super::concurrency::limit_concurrency;
use super::metrics::MetricsLayer;
use super::request_log::{is_request_log_enabled, log_request};
use super::response_budget::{OverflowPolicy, reserve_response_memory};
use super::validation::ValidationLayer;
use crate::api::openapi::{Operation, Security};
use crate::api::state::AppState;

/// From the outside in, the layers are: request log, metrics, validation, response budget, concurrency limit.
///
/// Each `route_layer` call and each `from_fn` allocates for every request. The layers that most routes need are
/// therefore unboxed and share one call, and the other two are added only where they have an effect.
pub fn apply_middleware(
    mut route: MethodRouter<AppState>,
    operation: &Operation,
    state: &AppState,
) -> MethodRouter<AppState> {
    if let Some(class) = operation.concurrency_class {
        route = route
            .route_layer(from_fn_with_state(state.clone(), move |state, caller, request: Request, next: Next| {
                limit_concurrency(class, state, caller, request, next)
            }));
    }
    // All clients that fetch a large public file share one copy of it, so it needs no budget.
    let response_budget = (operation.security != Security::Public).then(|| {
        let state = state.clone();
        let policy = if operation.is_read_only() { OverflowPolicy::Shed } else { OverflowPolicy::Exceed };
        ServiceBuilder::new().map_response(move |response| reserve_response_memory(response, state.limits(), policy))
    });
    route = route.route_layer(
        ServiceBuilder::new()
            .layer(MetricsLayer::new(&operation.id, state.metrics()))
            .layer(ValidationLayer::new(operation, state))
            .option_layer(response_budget),
    );
    if is_request_log_enabled() { route.route_layer(from_fn(log_request)) } else { route }
}
