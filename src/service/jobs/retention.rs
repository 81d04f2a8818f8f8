//! Deletes the certificates and events that are older than the configured retention.

use std::str::FromStr;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::job::{Job, JobProgress};
use crate::service::clock::Clock;
use crate::service::error::Result;
use crate::service::issued::REVOCATION_LISTED_AFTER_EXPIRY;
use crate::service::retry::commit;
use crate::spec::{Duration, DurationError, Instant};
use crate::store::{Store, Write};

/// A scan reads the expiry of every stored certificate.
const SCAN_INTERVAL: Duration = Duration::days(1);

/// `None` retains the rows indefinitely.
#[derive(Clone, Copy, Default)]
pub struct Retention {
    pub expired_certificates: Option<CertificateRetention>,
    pub events: Option<Duration>,
}

/// How long a certificate is retained after it expires: at least as long as its revocation would be published.
#[derive(Clone, Copy)]
pub struct CertificateRetention(Duration);

#[derive(Debug, thiserror::Error)]
pub enum RetentionError {
    #[error(transparent)]
    Duration(#[from] DurationError),
    #[error("must be at least {minimum}, the time for which CRLs, OCSP and KRLs show a revocation after expiry")]
    TooShort { minimum: Duration },
}

impl FromStr for CertificateRetention {
    type Err = RetentionError;

    fn from_str(text: &str) -> std::result::Result<Self, RetentionError> {
        let (duration, minimum) = (text.parse()?, REVOCATION_LISTED_AFTER_EXPIRY);
        if duration < minimum { Err(RetentionError::TooShort { minimum }) } else { Ok(Self(duration)) }
    }
}

pub struct RetentionJob {
    store: Arc<Store>,
    clock: Clock,
    retention: Retention,
    state: tokio::sync::Mutex<ScanState>,
}

/// Not persisted: after a restart the scan starts over, which is harmless.
enum ScanState {
    Certificates { after_id: i64 },
    Events { after_id: i64 },
    Idle { until: Instant },
}

impl ScanState {
    const START: Self = Self::Certificates { after_id: 0 };
}

impl RetentionJob {
    pub fn new(store: &Arc<Store>, clock: &Clock, retention: Retention) -> Self {
        Self { store: store.clone(), clock: clock.clone(), retention, state: ScanState::START.into() }
    }

    async fn delete_certificates(&self, after_id: i64, now: Instant) -> Result<ScanState> {
        const FINISHED: ScanState = ScanState::Events { after_id: 0 };
        let Some(CertificateRetention(retention)) = self.retention.expired_certificates else { return Ok(FINISHED) };
        let expired_before = now.minus(retention);
        let page = self.store.scan_expired_certificates(after_id, expired_before).await?;
        let delete = |write: &mut Write| write.delete_expired_certificates(&page.ids, expired_before);
        self.commit_deletion("expired certificates", page.ids.len(), delete).await?;
        Ok(page.next.map_or(FINISHED, |after_id| ScanState::Certificates { after_id }))
    }

    async fn delete_events(&self, after_id: i64, now: Instant) -> Result<ScanState> {
        let finished = ScanState::Idle { until: now.plus(SCAN_INTERVAL) };
        let Some(retention) = self.retention.events else { return Ok(finished) };
        let page = self.store.scan_old_events(after_id, now.minus(retention)).await?;
        self.commit_deletion("events", page.ids.len(), |write| write.delete_events(&page.ids)).await?;
        Ok(page.next.map_or(finished, |after_id| ScanState::Events { after_id }))
    }

    async fn commit_deletion(&self, rows: &str, count: usize, delete: impl FnOnce(&mut Write)) -> Result<()> {
        if count > 0 {
            let mut write = Write::default();
            delete(&mut write);
            commit(&self.store, write).await?;
            tracing::info!(rows, count, "deleted rows that exceeded their retention");
        }
        Ok(())
    }
}

impl Job for RetentionJob {
    fn name(&self) -> &'static str {
        "retention"
    }

    fn run_step(&self) -> BoxFuture<'_, anyhow::Result<JobProgress>> {
        Box::pin(async {
            // A scan with the time from before a jump would find nothing, and the next scan is a day later.
            if !self.clock.is_settled() {
                return Ok(JobProgress::Idle);
            }
            let (mut state, now) = (self.state.lock().await, self.clock.settled_now());
            *state = match *state {
                ScanState::Idle { until } if (until.minus(SCAN_INTERVAL)..until).contains(&now) => {
                    return Ok(JobProgress::Idle);
                }
                ScanState::Idle { .. } => ScanState::START,
                ScanState::Certificates { after_id } => self.delete_certificates(after_id, now).await?,
                ScanState::Events { after_id } => self.delete_events(after_id, now).await?,
            };
            Ok(JobProgress::MoreWork)
        })
    }
}
