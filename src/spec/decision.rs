//! The decision whether to sign. It compares entire typed values, so a new spec field is compared automatically.

use super::certificate::NormalizedSpec;
use super::macros::{keyword_schema, keywords};
use super::time::Instant;
use super::validity::{EffectiveValidity, RenewBefore, ValiditySpec, expires_later};

/// The certificate that is currently stored under the name.
pub struct CurrentCertificate<'a, P> {
    pub normalized: &'a NormalizedSpec<P>,
    /// The id of the key that signed it, which also identifies the issuer's subject. `None` for an import.
    pub issuer_key_id: Option<&'a str>,
    pub validity: &'a EffectiveValidity,
    /// It was signed while the clock was ahead, so it is not valid yet.
    pub is_future_dated: bool,
    pub revoked: bool,
}

/// The current state of the issuer that the spec names.
#[derive(Clone, Copy)]
pub struct CurrentIssuer<'a> {
    pub key_id: &'a str,
    /// The earliest `not_after` in its chain. `None` for an SSH issuer, which does not expire.
    pub chain_expiry: Option<Instant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReissueCondition {
    IfNeeded,
    Always,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    Create,
    Keep,
    /// The list is never empty.
    Reissue(Vec<Reason>),
}

keywords! {
    /// The reason for a reissue.
    Reason {
        SpecChanged = "spec_changed",
        IssuerChanged = "issuer_changed",
        Revoked = "revoked",
        Expired = "expired",
        RenewalDue = "renewal_due",
        NotYetValid = "not_yet_valid",
        Forced = "forced",
    }
}
keyword_schema!(Reason, "Reason");

keywords! {
    /// The effect of a PUT.
    Action { Created = "created", Unchanged = "unchanged", Updated = "updated", Reissued = "reissued" }
}
keyword_schema!(Action, "Action");

keywords! {
    State { Valid = "valid", RenewalDue = "renewal_due", Expired = "expired", Revoked = "revoked" }
}
keyword_schema!(State, "State");

impl State {
    /// Returns the state at `now` of a resource that is not revoked.
    pub fn at(now: Instant, renew_at: Option<Instant>, not_after: Option<Instant>) -> Self {
        if not_after.is_some_and(|not_after| now >= not_after) {
            Self::Expired
        } else if renew_at.is_some_and(|renew_at| now >= renew_at) {
            Self::RenewalDue
        } else {
            Self::Valid
        }
    }
}

/// Compares the `current` certificate with the `desired` spec. `issuer` is `None` if `desired` is an import.
pub fn decide<P: Eq>(
    current: Option<CurrentCertificate<P>>,
    desired: &NormalizedSpec<P>,
    issuer: Option<CurrentIssuer>,
    condition: ReissueCondition,
    now: Instant,
) -> Decision {
    let Some(current) = current else { return Decision::Create };
    let spec_changed = current.normalized.content != desired.content;
    let issuer_changed = current.issuer_key_id.zip(issuer).is_some_and(|(key_id, issuer)| key_id != issuer.key_id);
    // A new `renew_before` applies immediately, unless the spec that sets it describes a different certificate.
    let renew_before = if spec_changed { current.normalized } else { desired }.settings.renew_before;
    let renewal_reason = desired.issuance().zip(issuer).and_then(|(issuance, issuer)| {
        find_renewal_reason(current.validity, renew_before, &issuance.validity, issuer.chain_expiry, now)
    });
    let reasons: Vec<Reason> = [
        spec_changed.then_some(Reason::SpecChanged),
        issuer_changed.then_some(Reason::IssuerChanged),
        current.revoked.then_some(Reason::Revoked),
        renewal_reason,
        current.is_future_dated.then_some(Reason::NotYetValid),
        (condition == ReissueCondition::Always).then_some(Reason::Forced),
    ]
    .into_iter()
    .flatten()
    .collect();
    if reasons.is_empty() { Decision::Keep } else { Decision::Reissue(reasons) }
}

/// Returns `Expired` or `RenewalDue`, but only if a new certificate would expire later than the `current` one.
/// Otherwise a fixed `not_after` or an expiring chain would cause a renewal loop.
pub fn find_renewal_reason(
    current: &EffectiveValidity,
    renew_before: RenewBefore,
    desired: &ValiditySpec,
    chain_expiry: Option<Instant>,
    now: Instant,
) -> Option<Reason> {
    let reason = match State::at(now, current.renew_at(renew_before), current.period.not_after) {
        State::Expired => Reason::Expired,
        State::RenewalDue => Reason::RenewalDue,
        State::Valid | State::Revoked => return None,
    };
    expires_later(desired.resolve(now, chain_expiry).period.not_after, current.period.not_after).then_some(reason)
}
