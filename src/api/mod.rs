//! The HTTP API: extractors, middleware, handlers, the inventory page and the OpenAPI document.

mod error;
mod extract;
mod health;
mod limits;
mod memory_budget;
mod metrics;
mod metrics_endpoint;
mod middleware;
mod openapi;
mod problem;
mod response;
mod route_table;
mod router;
mod schema;
mod state;
mod ui;
mod v1;

pub use metrics::{HttpMetrics, ShedReason};
pub use metrics_endpoint::create_metrics_router;
pub use middleware::create_connection_service;
pub use router::{create_overload_router, create_plaintext_router, create_router, openapi};
pub use state::AppState;
