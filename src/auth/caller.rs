//! An authenticated caller, and the checks of its grant.

use std::collections::BTreeSet;

use super::error::AuthorizationError;
use super::grant::{Grant, GrantSource, Permission, Scope};
use super::principal::PrincipalId;
use super::token::TokenSpec;
use crate::policy::Claims;
use crate::spec::Name;

#[derive(Clone, Debug)]
pub struct Caller {
    id: PrincipalId,
    claims: Claims,
    access: Access,
}

#[derive(Clone, Debug)]
enum Access {
    Admin,
    Restricted { source: GrantSource, scope: Scope, actions: BTreeSet<Permission> },
}

impl Caller {
    pub fn admin() -> Self {
        Self { id: PrincipalId::Admin, claims: Claims::default(), access: Access::Admin }
    }

    pub fn server() -> Self {
        Self { id: PrincipalId::Server, ..Self::admin() }
    }

    pub fn from_token(name: &Name, spec: &TokenSpec) -> Self {
        Self::new(PrincipalId::Token(name.clone()), GrantSource::Token(name.clone()), &spec.grant, spec.claims.clone())
    }

    pub(super) fn from_provisioner(name: &Name, grant: &Grant, claims: Claims) -> Self {
        let id = PrincipalId::Provisioner { name: name.clone(), subject: claims.get_scalar("sub").map(Into::into) };
        Self::new(id, GrantSource::Provisioner(name.clone()), grant, claims)
    }

    pub(super) fn new(id: PrincipalId, source: GrantSource, grant: &Grant, claims: Claims) -> Self {
        let access = match grant.admin {
            true => Access::Admin,
            false => Access::Restricted { source, scope: grant.resolve_scope(&claims), actions: grant.actions.clone() },
        };
        Self { id, claims, access }
    }

    pub(super) fn with_claims(self, claims: Claims) -> Self {
        Self { claims, ..self }
    }

    pub fn id(&self) -> &PrincipalId {
        &self.id
    }

    pub fn claims(&self) -> &Claims {
        &self.claims
    }

    pub fn is_admin(&self) -> bool {
        matches!(self.access, Access::Admin)
    }

    pub fn is_server(&self) -> bool {
        self.id == PrincipalId::Server
    }

    /// Returns `None` for an admin, who can access every certificate.
    pub fn scope(&self) -> Option<&Scope> {
        match &self.access {
            Access::Admin => None,
            Access::Restricted { scope, .. } => Some(scope),
        }
    }

    /// Returns `None` for an admin.
    pub(super) fn grant_source(&self) -> Option<&GrantSource> {
        match &self.access {
            Access::Admin => None,
            Access::Restricted { source, .. } => Some(source),
        }
    }

    /// Returns true if the stored certificate with this `name` and `policy` is in the caller's scope.
    pub fn can_access(&self, name: &str, policy: Option<&str>) -> bool {
        self.scope().is_none_or(|scope| scope.contains(name, policy))
    }

    pub fn require_admin(&self) -> Result<(), AuthorizationError> {
        if self.is_admin() { Ok(()) } else { Err(AuthorizationError::AdminRequired) }
    }

    pub fn require_action(&self, action: Permission) -> Result<(), AuthorizationError> {
        match &self.access {
            Access::Restricted { actions, .. } if !actions.contains(&action) => {
                Err(AuthorizationError::ActionNotGranted { action, granted: actions.into() })
            }
            _ => Ok(()),
        }
    }

    /// Requires that the grant includes both `action` and the certificate name `name`.
    pub fn require_access(&self, action: Permission, name: &Name) -> Result<(), AuthorizationError> {
        self.require_action(action)?;
        match self.scope() {
            Some(scope) if !scope.contains_name(name.as_str()) => {
                Err(AuthorizationError::NameNotGranted { name: name.clone(), granted: scope.names().into() })
            }
            _ => Ok(()),
        }
    }

    /// The result does not depend on whether `policy` exists, so a caller cannot probe for other tenants' policies.
    pub fn require_policy(&self, policy: Option<&Name>) -> Result<(), AuthorizationError> {
        match (self.scope().map(Scope::policies), policy) {
            (Some(granted), None) => Err(AuthorizationError::PolicyRequired { granted: granted.into() }),
            (Some(granted), Some(policy)) if !granted.contains(policy) => {
                Err(AuthorizationError::PolicyNotGranted { policy: policy.clone(), granted: granted.into() })
            }
            _ => Ok(()),
        }
    }
}
