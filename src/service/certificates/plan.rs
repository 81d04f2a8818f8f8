//! Decides what a certificate PUT must change.

use std::sync::Arc;

use super::kind::CertificateKind;
use super::request::{IssuanceRequest, KeyMaterial};
use super::status::CertificateStatus;
use super::stored::{NameRecord, StoredCertificate};
use crate::auth::{Caller, Permission, RenewalPrincipal};
use crate::service::error::{Error, Result};
use crate::service::issuers::{IssuerKey, IssuerSnapshot};
use crate::service::put::{Document, PutOutcome, ReissueMode};
use crate::service::reconcile_result::ReconcileResult;
use crate::spec::{CurrentCertificate, Decision, DiffInput, Instant, Name, Reason, ReissueCondition, decide, diff};
use crate::store::Epochs;

/// The state that one attempt has read.
pub struct Observation<'a, K: CertificateKind> {
    pub name: &'a Name,
    pub stored: Option<StoredCertificate<K>>,
    pub is_future_dated: bool,
    pub revision: i64,
    /// Generations continue after a DELETE, so this can be positive while `stored` is `None`.
    pub last_generation: i64,
    pub issuers: Arc<IssuerSnapshot>,
    pub epochs: Epochs,
    pub now: Instant,
}

pub struct Plan<'a, K: CertificateKind> {
    pub observed: Observation<'a, K>,
    pub request: IssuanceRequest<K>,
    /// The active key of the spec's issuer. `None` for an import.
    pub issuer_key: Option<Arc<IssuerKey>>,
    pub result: ReconcileResult,
}

impl<'a, K: CertificateKind> Plan<'a, K> {
    pub fn new(
        caller: &Caller,
        observed: Observation<'a, K>,
        request: IssuanceRequest<K>,
        reissue: ReissueMode,
    ) -> Result<Self> {
        let desired = &**request.approved;
        let mut issuer_key = None;
        if let Some(spec) = desired.issuance() {
            let active_key = observed.issuers.resolve_reference("spec.issuer", K::KIND, &spec.issuer)?.active_key()?;
            K::check_constraints(active_key, &spec.profile)?;
            issuer_key = Some(active_key.clone());
        }
        let current = observed.stored.as_ref().map(|stored| CurrentCertificate {
            normalized: &stored.issued.normalized,
            issuer_key_id: stored.issued.issuer_key.as_deref(),
            validity: &stored.issued.validity,
            is_future_dated: observed.is_future_dated,
            revoked: stored.revocation.is_some(),
        });
        let condition =
            if reissue == ReissueMode::Always { ReissueCondition::Always } else { ReissueCondition::IfNeeded };
        let issuer = issuer_key.as_deref().map(IssuerKey::as_current_issuer);
        let result = match (decide(current, desired, issuer, condition, observed.now), &observed.stored) {
            (Decision::Create, _) | (_, None) => ReconcileResult::CREATED,
            (decision, Some(StoredCertificate { issued, record, .. })) => {
                let changes = match issued.normalized == *desired && record.raw.labels == request.raw.labels {
                    true => Vec::new(),
                    false => diff(
                        DiffInput { spec: issued.normalized.view(), labels: &record.raw.labels() },
                        DiffInput { spec: desired.view(), labels: &request.raw.labels() },
                    ),
                };
                let reasons = if let Decision::Reissue(reasons) = decision { reasons } else { Vec::new() };
                ReconcileResult::for_existing(reasons, changes)
            }
        };
        if result.reasons.contains(&Reason::Revoked) {
            if reissue != ReissueMode::Always {
                return Err(Error::CertificateRevoked);
            }
            caller.require_access(Permission::Revoke, observed.name)?;
        }
        reissue.check(&result)?;
        Ok(Self { observed, request, issuer_key, result })
    }

    /// Returns the record of the name after this plan is executed.
    pub fn create_name_record(&self, renewal_principal: RenewalPrincipal) -> NameRecord {
        let imported_chain = match &self.request.material {
            KeyMaterial::Import(import) => Some(import.chain.clone()),
            KeyMaterial::Issue(_) => None,
        };
        let (raw, settings) = (self.request.raw.clone(), self.request.approved.settings.clone());
        NameRecord { raw, settings, renewal_principal, renewal_failure: None, imported_chain }
    }

    /// Returns the outcome of a request that writes nothing: its result, with the status of the stored certificate.
    pub fn into_outcome(self) -> PutOutcome<CertificateStatus<K>> {
        let Observation { name, stored, issuers, now, .. } = self.observed;
        let status = stored.and_then(|stored| stored.into_document(name, &issuers, now).status);
        let document = Document { name: name.clone(), raw: self.request.raw, status };
        PutOutcome { document, result: self.result, secret: None }
    }
}
