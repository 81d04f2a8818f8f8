//! Writes certificates. PUT, dry run, apply and automatic renewal all use the one reconcile path in this file.

use std::sync::{Arc, OnceLock};

use super::dry_run::DryRunState;
use super::issue::{CheckedIssuance, NewGeneration, check_issuance, create_generation};
use super::kind::CertificateKind;
use super::ownership::create_owned_record;
use super::plan::{Observation, Plan};
use super::request::{IssuanceRequest, KeyMaterial};
use super::status::CertificateStatus;
use super::stored::{NameRecord, StoredCertificate, create_certificate_write};
use crate::auth::Permission;
use crate::keys::SigningPool;
use crate::service::activity::ActivityCounters;
use crate::service::authentication::RequestContext;
use crate::service::clock::Clock;
use crate::service::error::{Error, Result};
use crate::service::event::EventAction;
use crate::service::issued::{NameRevocation, RevokedGenerations};
use crate::service::issuers::{IssuerKey, IssuerRegistry};
use crate::service::locks::{KeyedLocks, LockGuard};
use crate::service::priority::{Prepared, commit_with_priority};
use crate::service::put::{DocumentPrecondition, PutOutcome, PutRequest, check_precondition};
use crate::service::retry::{commit, retry_on_conflict};
use crate::spec::{Instant, Name, RevocationReason, find_renewal_reason};
use crate::store::{CertificateLookup, Epochs, Kind, Precondition, RenewalSchedule, Revocation, Store};

type CertificatePut<'a, K> = PutRequest<'a, CertificateStatus<K>>;
type CertificateOutcome<K> = PutOutcome<CertificateStatus<K>>;

pub struct CertificateManager {
    store: Arc<Store>,
    clock: Clock,
    registry: Arc<IssuerRegistry>,
    pool: Arc<SigningPool>,
    activity: Arc<ActivityCounters>,
    name_locks: KeyedLocks<(Kind, Name)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DeleteMode {
    KeepValid,
    /// Also revokes every unexpired generation.
    Revoke,
}

enum Step<'a, K: CertificateKind> {
    Keep(&'a StoredCertificate<K>),
    Issue(CheckedIssuance<K>),
}

impl CertificateManager {
    pub(in crate::service) fn new(
        store: &Arc<Store>,
        clock: &Clock,
        registry: &Arc<IssuerRegistry>,
        pool: &Arc<SigningPool>,
        activity: &Arc<ActivityCounters>,
    ) -> Self {
        let (store, clock, registry, pool) = (store.clone(), clock.clone(), registry.clone(), pool.clone());
        Self { store, clock, registry, pool, activity: activity.clone(), name_locks: KeyedLocks::default() }
    }

    /// `lookup` saves a round trip if the caller has already read the certificate.
    pub async fn put<K: CertificateKind>(
        &self,
        context: &RequestContext,
        put: &CertificatePut<'_, K>,
        lookup: Option<CertificateLookup>,
    ) -> Result<CertificateOutcome<K>> {
        let outcome = self.reconcile(context, None, put, lookup).await?;
        // The server checks its own TLS certificate every second, which would dominate the `unchanged` counter.
        if !put.dry_run && (outcome.result.changed() || !context.caller().is_server()) {
            self.activity.record(K::KIND, &outcome.result);
        }
        Ok(outcome)
    }

    /// Returns the issuer that `put` selects after defaults are applied, or `None` for an import or an invalid spec.
    pub async fn resolve_issuer<K: CertificateKind>(
        &self,
        context: &RequestContext,
        put: &CertificatePut<'_, K>,
    ) -> Option<Name> {
        if put.get_spec_field("import").is_some_and(|import| import == true) {
            return None;
        }
        let request = IssuanceRequest::parse(&self.pool, context, None, put, None, self.clock.now()).await.ok()?;
        Some(request.approved.issuance()?.issuer.clone())
    }

    /// Deletes the name and its private key. Its history is retained.
    pub async fn delete<K: CertificateKind>(
        &self,
        context: &RequestContext,
        name: &Name,
        mode: DeleteMode,
        precondition: DocumentPrecondition<'_, CertificateStatus<K>>,
    ) -> Result<()> {
        let revocation = Revocation { revoked_at: self.clock.now(), reason: RevocationReason::CessationOfOperation };
        let generations = NameRevocation {
            store: &self.store,
            kind: K::KIND,
            name,
            revocation,
            settled_now: self.clock.settled_now(),
        };
        let prepare = |context: RequestContext| async move {
            let CertificateLookup { epochs, row } = self.store.find_certificate(K::KIND, name).await?;
            let (caller, revision, now) = (context.caller(), row.revision, self.clock.now());
            let stored = StoredCertificate::<K>::decode_for(caller, Permission::Delete, name, row)?;
            if mode == DeleteMode::Revoke || stored.revocation.is_some() {
                caller.require_access(Permission::Revoke, name)?;
            }
            let issuers = self.registry.load(epochs.issuers).await?;
            check_precondition(precondition, async { Ok(Some(stored.clone().into_document(name, &issuers, now))) })
                .await?;
            let mut write = context.begin_write()?;
            let first_page = match mode {
                DeleteMode::Revoke => generations.add_first_page(caller, &mut write).await?,
                DeleteMode::KeepValid => RevokedGenerations::default(),
            };
            write.certificate = Some(create_certificate_write(name, revision, Some(&stored), None, None)?);
            write.events.push(stored.create_event(caller, EventAction::Deleted).to_row(now, name, stored.policy())?);
            Ok(Prepared { write: Some(write), output: first_page })
        };
        let first_page = commit_with_priority(&self.store, context, name, prepare).await?;
        generations.commit_other_pages(context, first_page).await.map(drop)
    }

    /// Like [`Self::put`], but does not update the activity counters.
    pub(in crate::service) async fn reconcile<K: CertificateKind>(
        &self,
        context: &RequestContext,
        dry_run_state: Option<&DryRunState>,
        put: &CertificatePut<'_, K>,
        mut first_lookup: Option<CertificateLookup>,
    ) -> Result<CertificateOutcome<K>> {
        let name_lock = &OnceLock::new();
        retry_on_conflict(put.name, || {
            let lookup = first_lookup.take();
            async move {
                let lookup = match lookup {
                    Some(lookup) => lookup,
                    None => self.store.find_certificate(K::KIND, put.name).await?,
                };
                let context = match lookup.epochs.access == context.epochs().access {
                    true => context,
                    false => &Box::pin(context.refresh_at(lookup.epochs)).await?,
                };
                let plan = self.create_plan(context, dry_run_state, put, lookup).await?;
                let record = create_owned_record(&self.pool, context, &plan).await?;
                if !plan.result.changed() && plan.observed.stored.as_ref().is_some_and(|stored| stored.record == record)
                {
                    let mut outcome = plan.into_outcome();
                    outcome.document.status.iter_mut().for_each(|status| status.is_up_to_date = true);
                    return Ok(outcome);
                }
                // Boxed, so that the future of an unchanged PUT stays small.
                Box::pin(self.execute_plan(context, put, plan, record, name_lock)).await
            }
        })
        .await
    }

    /// Reconciles the stored spec in `put`. Unlike a PUT, it retains the renewal principal, always writes the next
    /// check time, and does not retry a conflict, after which `put` may be outdated.
    pub(super) async fn renew<K: CertificateKind>(
        &self,
        context: &RequestContext,
        put: &CertificatePut<'_, K>,
        lookup: CertificateLookup,
    ) -> Result<CertificateOutcome<K>> {
        let plan = self.create_plan(context, None, put, lookup).await?;
        let stored = plan.observed.stored.as_ref().filter(|_| plan.request.approved.settings.auto_renew);
        let record =
            plan.create_name_record(stored.map(|stored| stored.record.renewal_principal.clone()).unwrap_or_default());
        self.execute_plan(context, put, plan, record, &OnceLock::new()).await
    }

    async fn create_plan<'a, K: CertificateKind>(
        &self,
        context: &RequestContext,
        dry_run_state: Option<&DryRunState>,
        put: &CertificatePut<'a, K>,
        CertificateLookup { epochs, row }: CertificateLookup,
    ) -> Result<Plan<'a, K>> {
        context.caller().require_access(Permission::Write, put.name)?;
        let (name, now, revision, last_generation) = (put.name, self.clock.now(), row.revision, row.generation);
        let stored = StoredCertificate::<K>::decode(row)?;
        if stored.as_ref().is_some_and(|stored| !stored.is_accessible(context.caller(), name)) {
            return Err(Error::CertificateOutsideGrant { name: name.clone() });
        }
        let issuers = match dry_run_state.and_then(|state| state.issuers.clone()) {
            Some(simulated) => simulated,
            None => self.registry.load(epochs.issuers).await?,
        };
        let request = IssuanceRequest::parse(&self.pool, context, dry_run_state, put, stored.as_ref(), now).await?;
        let document = async { Ok(stored.clone().map(|stored| stored.into_document(name, &issuers, now))) };
        check_precondition(put.precondition, document).await?;
        let is_future_dated = stored.as_ref().is_some_and(|stored| stored.is_future_dated(&self.clock));
        let observed = Observation { name, stored, is_future_dated, revision, last_generation, issuers, epochs, now };
        Plan::new(context.caller(), observed, request, put.reissue)
    }

    /// `name_lock` holds the lock on the name from the first attempt that writes until the request ends.
    async fn execute_plan<K: CertificateKind>(
        &self,
        context: &RequestContext,
        put: &CertificatePut<'_, K>,
        plan: Plan<'_, K>,
        record: NameRecord,
        name_lock: &OnceLock<LockGuard>,
    ) -> Result<CertificateOutcome<K>> {
        let Observation { name, stored: before, revision, issuers, epochs, now, .. } = &plan.observed;
        let step = match before {
            Some(stored) if plan.result.reasons.is_empty() => Step::Keep(stored),
            _ => Step::Issue(check_issuance(&self.store, &plan).await?),
        };
        if put.dry_run {
            return Ok(plan.into_outcome());
        }
        if name_lock.get().is_none() {
            let guard = self.name_locks.lock((K::KIND, (*name).clone())).await;
            if name_lock.get_or_init(|| guard).was_contended {
                return Err(Error::WriteConflict);
            }
        }
        let mut write = context.begin_write()?;
        if let Some(precondition) = &plan.request.policy_precondition {
            write.require_access(context.epochs().access, precondition.clone());
        }
        write.require(Precondition::SigningEpochs(Epochs { issuers: issuers.epoch(), ..*epochs }));
        let mut after = match step {
            Step::Keep(stored) => {
                let mut updated = StoredCertificate { record, ..stored.clone() };
                updated.issued.normalized.settings = updated.record.settings.clone();
                updated
            }
            Step::Issue(issuance) => {
                let NewGeneration { stored, row } =
                    create_generation(&self.pool, context, &plan, issuance, record).await?;
                write.issued.push(row);
                stored
            }
        };
        if let KeyMaterial::Import(import) = &plan.request.material {
            match &import.key {
                Some(key) => after.set_private_key(name, key, issuers.encryptor())?,
                None => after.encrypted_key = import.find_stored_key(before.as_ref()).cloned(),
            }
        }
        let schedule = plan.issuer_key.as_ref().and_then(|issuer_key| schedule_renewal(&after, issuer_key, *now));
        write.certificate = Some(create_certificate_write(name, *revision, before.as_ref(), Some(&after), schedule)?);
        if let Some(action) = EventAction::from_action(plan.result.action) {
            let event = after.create_event(context.caller(), action).with_reasons(&plan.result.reasons);
            write.events.push(event.to_row(*now, name, after.policy())?);
        }
        commit(&self.store, write).await?;
        Ok(PutOutcome { document: after.into_document(name, issuers, *now), result: plan.result, secret: None })
    }
}

/// Schedules a check at `renew_at`, unless a new certificate would expire no later. In that case only a change of the
/// issuer can help, which the renewal job detects by `issuer_stamp`.
fn schedule_renewal<K: CertificateKind>(
    stored: &StoredCertificate<K>,
    issuer_key: &IssuerKey,
    now: Instant,
) -> Option<RenewalSchedule> {
    let (spec, settings) = (stored.issued.normalized.issuance()?, &stored.record.settings);
    let extends_validity = |renew_at: &Instant| {
        let (validity, chain_expiry) = (&stored.issued.validity, issuer_key.chain_expiry());
        find_renewal_reason(validity, settings.renew_before, &spec.validity, chain_expiry, now.max(*renew_at)).is_some()
    };
    settings.auto_renew.then(|| RenewalSchedule {
        check_at: stored.renew_at().filter(extends_validity),
        scheduled_at: now,
        issuer_stamp: issuer_key.compute_stamp(),
    })
}
