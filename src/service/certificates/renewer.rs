//! `auto_renew`: reconciles a stored spec with the current grant of the principal that wrote it.

use std::sync::Arc;

use super::kind::CertificateKind;
use super::manager::CertificateManager;
use super::stored::{RenewalFailure, StoredCertificate, create_certificate_write};
use crate::auth::Caller;
use crate::service::activity::ActivityCounters;
use crate::service::authentication::Authenticator;
use crate::service::clock::Clock;
use crate::service::error::{Error, Result};
use crate::service::error_code::ErrorCode;
use crate::service::event::EventAction;
use crate::service::issuers::IssuerRegistry;
use crate::service::put::PutRequest;
use crate::spec::{Duration, Instant, Name};
use crate::store::{CertificateLookup, Epochs, Precondition, RenewalSchedule, Store, Write};

pub struct Renewer {
    store: Arc<Store>,
    clock: Clock,
    registry: Arc<IssuerRegistry>,
    authenticator: Arc<Authenticator>,
    certificates: Arc<CertificateManager>,
    activity: Arc<ActivityCounters>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RenewalOutcome {
    Processed,
    /// The record cannot be read or updated. It stays due, so it must not be counted as pending work.
    Corrupt,
}

impl Renewer {
    pub fn new(
        store: &Arc<Store>,
        clock: &Clock,
        registry: &Arc<IssuerRegistry>,
        authenticator: &Arc<Authenticator>,
        certificates: &Arc<CertificateManager>,
        activity: &Arc<ActivityCounters>,
    ) -> Self {
        let (store, clock, registry, activity) = (store.clone(), clock.clone(), registry.clone(), activity.clone());
        Self {
            store,
            clock,
            registry,
            authenticator: authenticator.clone(),
            certificates: certificates.clone(),
            activity,
        }
    }

    pub async fn renew<K: CertificateKind>(&self, name: Name) -> Result<RenewalOutcome> {
        match self.try_renew::<K>(&name).await {
            Err(error) if error.code() == ErrorCode::Internal => {
                self.activity.for_kind(K::KIND).renewal_failures.inc();
                tracing::error!(name = name.as_str(), "a certificate cannot be renewed");
                Ok(RenewalOutcome::Corrupt)
            }
            result => result.map(|()| RenewalOutcome::Processed),
        }
    }

    async fn try_renew<K: CertificateKind>(&self, name: &Name) -> Result<()> {
        let lookup = self.store.find_certificate(K::KIND, name).await?;
        let stored = StoredCertificate::<K>::decode(lookup.row.clone())?;
        let Some(stored) = stored.filter(|stored| stored.record.settings.auto_renew && stored.revocation.is_none())
        else {
            return Ok(());
        };
        let context = self.authenticator.create_server_context_at(lookup.epochs).await?;
        let renewal = async {
            let context = context.impersonate(&stored.record.renewal_principal, self.clock.now()).await?;
            let context = context.ok_or(Error::RenewalPrincipalMissing)?;
            self.certificates
                .renew::<K>(&context, &PutRequest::from_spec(name, &stored.record.raw), lookup.clone())
                .await
        };
        match renewal.await {
            Ok(outcome) if outcome.result.changed() => self.activity.record(K::KIND, &outcome.result),
            Ok(_) => {}
            // On a write conflict or a database error, leave `check_at` unchanged so that the next step retries.
            // The query fails the current step if the database is unavailable.
            Err(error) if error.code() == ErrorCode::Unavailable => drop(self.store.get_epochs().await?),
            Err(error) => self.record_failure(name, &lookup, &stored, &error).await?,
        }
        Ok(())
    }

    async fn record_failure<K: CertificateKind>(
        &self,
        name: &Name,
        lookup: &CertificateLookup,
        before: &StoredCertificate<K>,
        error: &Error,
    ) -> Result<()> {
        self.activity.for_kind(K::KIND).renewal_failures.inc();
        let (now, issuers) = (self.clock.now(), self.registry.load(lookup.epochs.issuers).await?);
        let (previous_failure, message) = (before.record.renewal_failure.as_ref(), error.to_string());
        let count = previous_failure.map_or(0, |failure| failure.count).saturating_add(1);
        let mut write = Write::default();
        if previous_failure.is_none_or(|failure| failure.message != message) {
            tracing::warn!(name = name.as_str(), cause = message, "a renewal failed");
            let event =
                before.create_event(&Caller::server(), EventAction::RenewalFailed).with_reasons(&[error.code()]);
            write.events.push(event.to_row(now, name, before.policy())?);
        }
        let mut after = before.clone();
        after.record.renewal_failure = Some(RenewalFailure { message, count });
        let active_key = before.find_issuer(&issuers).and_then(|issuer| issuer.active_key().ok());
        let schedule = Some(RenewalSchedule {
            check_at: Some(now.plus(compute_backoff(count, before.issued.validity.period.not_after, now))),
            scheduled_at: now,
            issuer_stamp: active_key.map_or(0, |key| key.compute_stamp()),
        });
        write.require(Precondition::SigningEpochs(Epochs { issuers: issuers.epoch(), ..lookup.epochs }));
        write.certificate =
            Some(create_certificate_write(name, lookup.row.revision, Some(before), Some(&after), schedule)?);
        // On a conflict, the other writer has set its own schedule.
        let _ = self.store.commit(write).await?;
        Ok(())
    }
}

/// Doubles from one minute to one hour, but is at most a quarter of the remaining validity.
fn compute_backoff(failure_count: u32, not_after: Option<Instant>, now: Instant) -> Duration {
    let backoff = Duration::seconds(30 << failure_count.min(7)).min(Duration::hours(1));
    let remaining = not_after.filter(|not_after| *not_after > now).map(|not_after| not_after.since(now));
    remaining.map_or(backoff, |remaining| remaining.scale(1, 4).max(Duration::seconds(5)).min(backoff))
}
