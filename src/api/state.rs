//! The state that all handlers, extractors and middleware share.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRef;

use super::limits::Limits;
use super::metrics::HttpMetrics;
use crate::service::Service;

/// axum clones the state for each request, so it is a single `Arc`.
#[derive(Clone)]
pub struct AppState(Arc<SharedState>);

struct SharedState {
    service: Arc<Service>,
    limits: Limits,
    metrics: HttpMetrics,
}

impl AppState {
    pub fn new(service: Arc<Service>, client_timeout: Duration, metrics: HttpMetrics) -> Self {
        Self(Arc::new(SharedState { service, limits: Limits::new(client_timeout, metrics.clone()), metrics }))
    }

    pub(super) fn service(&self) -> &Service {
        &self.0.service
    }

    pub(super) fn limits(&self) -> &Limits {
        &self.0.limits
    }

    pub(super) fn metrics(&self) -> &HttpMetrics {
        &self.0.metrics
    }
}

impl FromRef<AppState> for Arc<Service> {
    fn from_ref(state: &AppState) -> Self {
        state.0.service.clone()
    }
}
