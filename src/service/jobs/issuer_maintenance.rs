//! Background key activation, CA renewal and key retirement.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::job::{Job, JobProgress};
use crate::service::clock::Clock;
use crate::service::error::{Error, Result};
use crate::service::issuers::{IssuerKey, IssuerManager, IssuerRegistry, KeyState, has_due_work};
use crate::store::{Kind, Store};

pub struct IssuerMaintenanceJob {
    store: Arc<Store>,
    clock: Clock,
    registry: Arc<IssuerRegistry>,
    issuers: Arc<IssuerManager>,
}

impl IssuerMaintenanceJob {
    pub fn new(
        store: &Arc<Store>,
        clock: &Clock,
        registry: &Arc<IssuerRegistry>,
        issuers: &Arc<IssuerManager>,
    ) -> Self {
        Self { store: store.clone(), clock: clock.clone(), registry: registry.clone(), issuers: issuers.clone() }
    }

    async fn reconcile_issuers(&self, kind: Kind) -> Result<()> {
        let snapshot = self.registry.load_current().await?;
        for issuer in snapshot.by_name(kind).values() {
            let mut unused_key_ids = Vec::new();
            for key in &issuer.keys {
                if self.is_unused(key).await? {
                    unused_key_ids.push(key.id());
                }
            }
            if unused_key_ids.is_empty() && !has_due_work(&snapshot, issuer, &self.clock) {
                continue;
            }
            // The next step retries, and the failure of one issuer must not block the others.
            match self.issuers.reconcile(kind, &issuer.name, &unused_key_ids).await {
                Ok(()) | Err(Error::WriteConflict) => {}
                Err(error) => {
                    tracing::warn!(
                        issuer = issuer.name.as_str(),
                        cause = error.to_string(),
                        "issuer maintenance failed"
                    );
                }
            }
        }
        Ok(())
    }

    /// Returns true if `key` was replaced and every certificate that it signed has expired.
    async fn is_unused(&self, key: &IssuerKey) -> Result<bool> {
        // Retirement is irreversible, so it ignores a recent jump of the clock.
        let now = self.clock.settled_now();
        // An imported key may have signed certificates that this server does not know.
        let is_fully_known = !key.is_imported() || key.chain_expiry().is_some_and(|expiry| now >= expiry);
        Ok(key.state() == KeyState::Previous
            && is_fully_known
            && !self.store.has_unexpired_certificate(key.id(), now).await?)
    }
}

impl Job for IssuerMaintenanceJob {
    fn name(&self) -> &'static str {
        "issuer_maintenance"
    }

    fn run_step(&self) -> BoxFuture<'_, anyhow::Result<JobProgress>> {
        Box::pin(async {
            self.reconcile_issuers(Kind::X509).await?;
            self.reconcile_issuers(Kind::Ssh).await?;
            Ok(JobProgress::Idle)
        })
    }
}
