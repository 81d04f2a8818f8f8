//! Prometheus metrics of requests and connections.

use prometheus_client::metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram};
use prometheus_client::registry::Registry;

use crate::service::ErrorCode;
use crate::spec::keywords;

const DURATION_BUCKETS_SECONDS: [f64; 9] = [0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0];

keywords! {
    /// The `limit` label of a request or connection that was shed.
    ShedReason {
        Connections = "connections",
        SlowBody = "slow_body",
        SlowReader = "slow_reader",
        Memory = "memory",
        Lists = "lists",
    }
}

/// A family of metrics `M` with `N` labels.
pub(super) type LabeledFamily<const N: usize, M> = Family<[(&'static str, String); N], M>;

#[derive(Clone)]
pub struct HttpMetrics {
    requests: LabeledFamily<2, Counter>,
    durations: LabeledFamily<1, Histogram>,
    errors: LabeledFamily<1, Counter>,
    shed: LabeledFamily<1, Counter>,
    pub open_connections: Gauge,
}

impl Default for HttpMetrics {
    fn default() -> Self {
        let metrics = Self {
            requests: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(DURATION_BUCKETS_SECONDS)),
            errors: Family::default(),
            shed: Family::default(),
            open_connections: Gauge::default(),
        };
        // Create these series at 0, because Prometheus reports no increase for a series whose first sample is 1.
        ErrorCode::ALL.iter().for_each(|code| drop(metrics.get_error_counter(*code)));
        ShedReason::ALL.iter().for_each(|reason| drop(metrics.get_shed_counter(*reason)));
        metrics
    }
}

impl HttpMetrics {
    pub fn get_shed_counter(&self, reason: ShedReason) -> Counter {
        self.shed.get_or_create_owned(&[("limit", reason.to_string())])
    }

    pub(super) fn get_error_counter(&self, code: ErrorCode) -> Counter {
        self.errors.get_or_create_owned(&[("code", code.to_string())])
    }

    /// `status_class` is the first digit of the status code.
    pub(super) fn get_request_counter(&self, operation_id: &str, status_class: u16) -> Counter {
        self.requests
            .get_or_create_owned(&[("operation", operation_id.into()), ("status", format!("{status_class}xx"))])
    }

    pub(super) fn get_duration_histogram(&self, operation_id: &str) -> Histogram {
        self.durations.get_or_create_owned(&[("operation", operation_id.into())])
    }

    pub(super) fn register(&self, registry: &mut Registry) {
        let Self { requests, durations, errors, shed, open_connections } = self.clone();
        registry.register("requests", "Completed requests", requests);
        registry.register("request_duration_seconds", "Time from the request headers to the response", durations);
        registry.register("errors", "Rejected or failed requests, by error code", errors);
        registry.register("shed", "Requests and connections shed by a connection, time or memory limit", shed);
        registry.register("connections", "Open connections", open_connections);
    }
}
