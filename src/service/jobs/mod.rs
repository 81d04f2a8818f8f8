//! Background jobs. Their writes have preconditions or are idempotent, so replicas can run the same job concurrently.

mod clock_monitor;
mod issuer_maintenance;
mod job;
mod renewal;
mod retention;

pub(super) use clock_monitor::ClockMonitorJob;
pub(super) use issuer_maintenance::IssuerMaintenanceJob;
pub use job::{Job, JobProgress};
pub(super) use renewal::RenewalJob;
pub(super) use retention::RetentionJob;
pub use retention::{CertificateRetention, Retention, RetentionError};
