//! The principal under whose grant the server renews a certificate.

use serde::{Deserialize, Serialize};

use super::caller::Caller;
use super::grant::{Grant, GrantSource};
use super::principal::PrincipalId;
use super::provisioner::ProvisionerSpec;
use super::token::TokenSpec;
use crate::policy::Claims;
use crate::spec::Name;

/// Claims that differ between JWTs of one subject. They are not stored, so that a new JWT maps to an equal principal.
const PER_JWT_CLAIMS: [&str; 9] = ["exp", "nbf", "iat", "jti", "nonce", "auth_time", "at_hash", "c_hash", "sid"];

/// The caller that owns a certificate spec with `auto_renew`. It is stored with the certificate. The default value is
/// an admin without claims.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RenewalPrincipal {
    /// `None` for an admin, whose certificates the server renews without a grant check.
    #[serde(rename = "credential", default, skip_serializing_if = "Option::is_none")]
    pub source: Option<GrantSource>,
    /// Distinguishes `source` from a later resource with the same name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_uid: Option<String>,
    /// The caller's claims at the time of the write.
    claims: Claims,
}

impl Caller {
    pub fn to_renewal_principal(&self, source_uid: Option<&str>) -> RenewalPrincipal {
        let claims = match self.id() {
            PrincipalId::Provisioner { .. } => self.claims().without(&PER_JWT_CLAIMS),
            _ => self.claims().clone(),
        };
        let source = self.grant_source().cloned();
        RenewalPrincipal { source_uid: source.as_ref().and(source_uid).map(Into::into), source, claims }
    }
}

impl RenewalPrincipal {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    pub fn to_admin_caller(&self) -> Caller {
        Caller::server().with_claims(self.claims.clone())
    }

    /// Returns a caller with the token's current grant and the stored claims.
    pub fn to_token_caller(&self, name: &Name, spec: &TokenSpec) -> Caller {
        self.to_caller(GrantSource::Token(name.clone()), &spec.grant)
    }

    /// Returns a caller with the provisioner's current grant, or an empty grant if it now rejects the stored claims.
    pub fn to_provisioner_caller(&self, name: &Name, spec: &ProvisionerSpec) -> Caller {
        self.to_caller(
            GrantSource::Provisioner(name.clone()),
            spec.find_grant(&self.claims).unwrap_or(&Grant::default()),
        )
    }

    fn to_caller(&self, source: GrantSource, grant: &Grant) -> Caller {
        Caller::new(PrincipalId::Server, source, grant, self.claims.clone())
    }
}
