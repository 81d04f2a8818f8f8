//! Finds the `auto_renew` certificates that are due, or whose issuer has changed, and renews them.

use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::job::{Job, JobProgress};
use crate::service::certificates::{CertificateKind, RenewalOutcome, Renewer, Ssh, X509};
use crate::service::clock::{CLOCK_TOLERANCE, Clock};
use crate::service::error::Result;
use crate::service::issuers::{IssuerManager, IssuerRegistry, IssuerSnapshot, has_due_work};
use crate::store::{Kind, Store};

const MAX_NAMES_PER_STEP: usize = 256;
const MAX_CONCURRENT_RENEWALS: usize = 32;
/// Bounds a step when key generation is slow, so that the scheduler can pause between steps.
const MAX_STEP_DURATION: Duration = Duration::from_secs(1);

pub struct RenewalJob {
    store: Arc<Store>,
    clock: Clock,
    registry: Arc<IssuerRegistry>,
    issuers: Arc<IssuerManager>,
    renewer: Arc<Renewer>,
    /// The last issuer epoch at which no certificate needed renewal.
    completed_epoch: AtomicI64,
}

impl RenewalJob {
    pub fn new(
        store: &Arc<Store>,
        clock: &Clock,
        registry: &Arc<IssuerRegistry>,
        issuers: &Arc<IssuerManager>,
        renewer: &Arc<Renewer>,
    ) -> Self {
        let (store, clock, registry, renewer) = (store.clone(), clock.clone(), registry.clone(), renewer.clone());
        Self { store, clock, registry, issuers: issuers.clone(), renewer, completed_epoch: AtomicI64::new(-1) }
    }

    /// Activates and recertifies the issuer keys that are due, so that no leaf is renewed under an outdated key or chain.
    async fn load_reconciled_issuers(&self) -> Result<Arc<IssuerSnapshot>> {
        let snapshot = self.registry.load_current().await?;
        for kind in [Kind::X509, Kind::Ssh] {
            for issuer in snapshot.by_name(kind).values() {
                if has_due_work(&snapshot, issuer, &self.clock) {
                    // The issuer maintenance job reports a failure, which must not block renewals under other issuers.
                    let _ = self.issuers.reconcile(kind, &issuer.name, &[]).await;
                }
            }
        }
        self.registry.load_current().await
    }

    /// Returns the number of certificates processed. `changed_issuers` is set if an issuer may have changed.
    async fn renew_batch<K: CertificateKind>(&self, changed_issuers: Option<&IssuerSnapshot>) -> Result<usize> {
        let mut names = self.store.list_due_for_check(K::KIND, self.clock.now(), MAX_NAMES_PER_STEP).await?;
        let future = self.clock.latest_plausible_now().plus(CLOCK_TOLERANCE);
        names.extend(self.store.list_scheduled_after(K::KIND, future, MAX_NAMES_PER_STEP - names.len()).await?);
        for issuer in changed_issuers.iter().flat_map(|snapshot| snapshot.by_name(K::KIND).values()) {
            if let (Ok(key), limit @ 1..) = (issuer.active_key(), MAX_NAMES_PER_STEP - names.len()) {
                names.extend(
                    self.store.list_with_stale_issuer(K::KIND, &issuer.name, key.compute_stamp(), limit).await?,
                );
            }
        }
        names.sort();
        names.dedup();
        // All replicas find the same names; in different orders they rarely sign the same certificate twice.
        fastrand::shuffle(&mut names);
        let started = Instant::now();
        stream::iter(names)
            .take_while(|_| ready(started.elapsed() < MAX_STEP_DURATION))
            .map(|name| self.renewer.renew::<K>(name))
            .buffer_unordered(MAX_CONCURRENT_RENEWALS)
            .try_fold(0, |count, outcome| ready(Ok(count + usize::from(outcome == RenewalOutcome::Processed))))
            .await
    }
}

impl Job for RenewalJob {
    fn name(&self) -> &'static str {
        "renewal"
    }

    fn run_step(&self) -> BoxFuture<'_, anyhow::Result<JobProgress>> {
        Box::pin(async {
            let snapshot = self.load_reconciled_issuers().await?;
            let changed_issuers = (self.completed_epoch.load(Relaxed) != snapshot.epoch()).then_some(&*snapshot);
            if self.renew_batch::<X509>(changed_issuers).await? + self.renew_batch::<Ssh>(changed_issuers).await? > 0 {
                return Ok(JobProgress::MoreWork);
            }
            self.completed_epoch.store(snapshot.epoch(), Relaxed);
            Ok(JobProgress::Idle)
        })
    }
}
