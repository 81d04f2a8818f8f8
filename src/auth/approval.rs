//! The complete authorization check that must precede signing: the caller's grant, then the policy.

use std::ops::Deref;

use super::{caller::Caller, error::AuthorizationError, grant::Permission};
use crate::policy::{Policy, PolicyTarget};
use crate::spec::{Instant, Name, NormalizedSpec};

/// A certificate spec that passed authorization. Only [`approve`] constructs one, and signing accepts nothing else.
#[derive(Clone, Debug)]
pub struct Approved<P>(NormalizedSpec<P>);

/// Authorizes `caller` to write `spec` as the certificate `name`.
///
/// `policy` must be the policy that `spec` names. It also applies to an admin who names one.
pub fn approve<P: PolicyTarget>(
    caller: &Caller,
    name: &Name,
    policy: Option<&Policy>,
    spec: NormalizedSpec<P>,
    now: Instant,
) -> Result<Approved<P>, AuthorizationError> {
    let policy_name = spec.settings.policy.as_ref();
    caller.require_access(Permission::Write, name)?;
    caller.require_policy(policy_name)?;
    if policy_name != policy.map(Policy::name) {
        return Err(AuthorizationError::PolicyMismatch);
    }
    if let Some(policy) = policy {
        policy.check_spec(caller.claims(), name, &spec, now)?;
    }
    Ok(Approved(spec))
}

impl<P> Deref for Approved<P> {
    type Target = NormalizedSpec<P>;

    fn deref(&self) -> &NormalizedSpec<P> {
        &self.0
    }
}
