//! Records the status, duration and error code of each request.

use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use axum::extract::Request;
use axum::response::Response;
use futures_util::FutureExt;
use prometheus_client::metrics::{counter::Counter, histogram::Histogram};
use tower::{Layer, Service};

use crate::api::metrics::HttpMetrics;
use crate::service::ErrorCode;

/// The series of one operation. Each is looked up on first use and cached, so that a request hashes no labels.
struct OperationMetrics {
    operation_id: String,
    metrics: HttpMetrics,
    /// Indexed by the first digit of the status code.
    request_counters: [OnceLock<Counter>; 6],
    durations: OnceLock<Histogram>,
}

impl OperationMetrics {
    fn record_response(&self, response: &Response, duration: Duration) {
        let Self { operation_id, metrics, .. } = self;
        if let Some(code) = response.extensions().get::<ErrorCode>() {
            metrics.get_error_counter(*code).inc();
        }
        let status_class = response.status().as_u16() / 100;
        if let Some(counter) = self.request_counters.get(usize::from(status_class)) {
            counter.get_or_init(|| metrics.get_request_counter(operation_id, status_class)).inc();
        }
        self.durations.get_or_init(|| metrics.get_duration_histogram(operation_id)).observe(duration.as_secs_f64());
    }
}

#[derive(Clone)]
pub struct MetricsLayer(Arc<OperationMetrics>);

impl MetricsLayer {
    pub fn new(operation_id: &str, metrics: &HttpMetrics) -> Self {
        Self(Arc::new(OperationMetrics {
            operation_id: operation_id.into(),
            metrics: metrics.clone(),
            request_counters: Default::default(),
            durations: OnceLock::new(),
        }))
    }
}

impl<S> Layer<S> for MetricsLayer {
    type Service = MetricsService<S>;

    fn layer(&self, inner: S) -> Self::Service {
        MetricsService { inner, metrics: self.0.clone() }
    }
}

#[derive(Clone)]
pub struct MetricsService<S> {
    inner: S,
    metrics: Arc<OperationMetrics>,
}

impl<S: Service<Request, Response = Response, Future: Unpin>> Service<Request> for MetricsService<S> {
    type Response = Response;
    type Error = S::Error;
    type Future = MetricsFuture<S::Future>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request) -> Self::Future {
        MetricsFuture { started_at: Instant::now(), inner: self.inner.call(request), metrics: self.metrics.clone() }
    }
}

pub struct MetricsFuture<F> {
    started_at: Instant,
    inner: F,
    metrics: Arc<OperationMetrics>,
}

impl<F: Future<Output = Result<Response, E>> + Unpin, E> Future for MetricsFuture<F> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let response = ready!(self.inner.poll_unpin(context))?;
        self.metrics.record_response(&response, self.started_at.elapsed());
        Poll::Ready(Ok(response))
    }
}
