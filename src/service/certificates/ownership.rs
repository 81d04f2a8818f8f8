//! Chooses the principal whose grant and claims `auto_renew` uses. Ownership moves only to a caller that changes the
//! meaning of the spec, or when the current owner cannot renew.

use super::kind::CertificateKind;
use super::plan::Plan;
use super::request::IssuanceRequest;
use super::stored::NameRecord;
use crate::auth::{Permission, RenewalPrincipal};
use crate::keys::SigningPool;
use crate::service::authentication::RequestContext;
use crate::service::error::Result;
use crate::service::error_code::ErrorCode;
use crate::service::put::PutRequest;
use crate::spec::RawSpec;

/// Returns the record of the name after a PUT by the caller of `context`.
pub async fn create_owned_record<K: CertificateKind>(
    pool: &SigningPool,
    context: &RequestContext,
    plan: &Plan<'_, K>,
) -> Result<NameRecord> {
    if !plan.request.approved.settings.auto_renew {
        return Ok(plan.create_name_record(RenewalPrincipal::default()));
    }
    let record = plan.create_name_record(context.to_renewal_principal());
    let Some(stored) = plan.observed.stored.as_ref().filter(|stored| {
        stored.record.renewal_principal != record.renewal_principal
            && stored.revocation.is_none()
            && stored.issued.normalized == **plan.request.approved
    }) else {
        return Ok(record);
    };
    // An owner whose token expires before the renewal yields to a caller that does not.
    let is_caller_valid = |time: &_| context.token_expiry().is_none_or(|expiry| *time < expiry);
    let time = stored.renew_at().filter(is_caller_valid).map_or(plan.observed.now, |time| time.max(plan.observed.now));
    let owner = &stored.record.renewal_principal;
    let Some(owner_context) = context.impersonate(owner, time).await? else { return Ok(record) };
    // An equivalent spelling can have another meaning under the owner's claims; then the owner's spelling is retained.
    for spec in [&record.raw.spec, &stored.record.raw.spec] {
        let raw = RawSpec { spec: spec.clone(), labels: record.raw.labels.clone() };
        if Box::pin(can_renew(pool, &owner_context, plan, &raw)).await? {
            return Ok(NameRecord { raw, ..plan.create_name_record(owner.clone()) });
        }
    }
    Ok(record)
}

/// Returns true if `owner` may request `raw`, and it then means the same as the request in `plan`.
async fn can_renew<K: CertificateKind>(
    pool: &SigningPool,
    owner: &RequestContext,
    plan: &Plan<'_, K>,
    raw: &RawSpec,
) -> Result<bool> {
    let (put, stored) = (PutRequest::from_spec(plan.observed.name, raw), plan.observed.stored.as_ref());
    if owner.caller().require_access(Permission::Write, put.name).is_err() {
        return Ok(false);
    }
    match IssuanceRequest::parse(pool, owner, None, &put, stored, plan.observed.now).await {
        Ok(request) => Ok(**request.approved == **plan.request.approved),
        Err(error) if error.code() == ErrorCode::Unavailable => Err(error),
        Err(_) => Ok(false),
    }
}
