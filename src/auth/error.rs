//! Authentication and authorization errors.

use std::{collections::BTreeSet, fmt};

use super::grant::Permission;
use crate::policy::PolicyViolation;
use crate::spec::{Instant, Name};

/// The credentials do not identify a principal.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AuthenticationError {
    #[error("the bearer token is not known to this server")]
    UnknownToken,
    #[error("the token expired at {expired_at}: ask an admin for a new one")]
    TokenExpired { expired_at: Instant },
    #[error(transparent)]
    InvalidJwt(#[from] JwtError),
    /// The JWT may be valid, so the client should retry.
    #[error("cannot fetch the keys of {issuer} to verify the JWT: retry the request; the server log has the cause")]
    ProviderUnavailable { issuer: String },
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JwtError {
    #[error("the JWT is more than {max_length} bytes long")]
    TooLong { max_length: usize },
    #[error(
        "the JWT is malformed, or its algorithm is not one of RS256 to RS512, PS256 to PS512, ES256, ES384 and EdDSA"
    )]
    InvalidHeader,
    #[error("the JWT payload cannot be decoded")]
    InvalidPayload,
    #[error("the JWT's `{claim}` claim is not a number")]
    InvalidTimestamp { claim: &'static str },
    #[error("the JWT has no `exp` claim, which is required")]
    MissingExpiry,
    #[error("the JWT expired at {expired_at}: request a new one")]
    Expired { expired_at: Instant },
    #[error("the JWT is not valid before {not_before}: check the clocks of the provider and the server")]
    NotYetValid { not_before: Instant },
    #[error(transparent)]
    NoMatchingProvisioner(#[from] ProvisionerMismatch),
}

/// The check at which a provisioner rejected a JWT, in the order of the checks.
///
/// The variants contain no expected values, because the message goes to an unauthenticated client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum ProvisionerMismatch {
    #[error("the JWT's `iss` matches no provisioner's `issuer`: they must be equal, including any trailing `/`")]
    Issuer,
    #[error("the JWT's `aud` matches no provisioner for its issuer: request a JWT with the provisioner's `audience`")]
    Audience,
    #[error("the JWT does not have the `claims` that its provisioner requires")]
    Claims,
    #[error(
        "the JWT's provisioner is suspended, because it would admit every user of its provider: \
         ask an admin to PUT it again with `claims` that identify its callers, or with `allow_any_subject`"
    )]
    Suspended,
    #[error("the JWT signature cannot be verified with any key of its issuer")]
    Signature,
}

/// The caller is authenticated, but is not allowed to perform the operation.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AuthorizationError {
    #[error("this operation requires an admin: use a credential whose grant is `admin`")]
    AdminRequired,
    #[error("the action `{action}` is not in the caller's grant (`actions`: {granted}): ask an admin to add it")]
    ActionNotGranted { action: Permission, granted: GrantedValues },
    #[error("the name `{name}` is not in the caller's grant (`names`: {granted}): ask an admin to add it")]
    NameNotGranted { name: Name, granted: GrantedValues },
    #[error("the policy `{policy}` is not in the caller's grant (`policies`: {granted}): ask an admin to add it")]
    PolicyNotGranted { policy: Name, granted: GrantedValues },
    #[error("a non-admin caller must set `spec.policy` to a policy in its grant (`policies`: {granted})")]
    PolicyRequired { granted: GrantedValues },
    #[error("the policy in `spec.policy` is not the policy that was loaded to check the spec")]
    PolicyMismatch,
    #[error(transparent)]
    PolicyViolation(#[from] PolicyViolation),
}

/// The values of one field of a grant, truncated for an error message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GrantedValues {
    pub values: Vec<String>,
    pub omitted_count: usize,
}

impl<T: fmt::Display> From<&BTreeSet<T>> for GrantedValues {
    fn from(granted: &BTreeSet<T>) -> Self {
        const MAX_LISTED_VALUES: usize = 8;
        let values: Vec<_> = granted.iter().take(MAX_LISTED_VALUES).map(ToString::to_string).collect();
        Self { omitted_count: granted.len() - values.len(), values }
    }
}

impl fmt::Display for GrantedValues {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.omitted_count {
            _ if self.values.is_empty() => f.write_str("none"),
            0 => write!(f, "`{}`", self.values.join("`, `")),
            count => write!(f, "`{}` and {count} more", self.values.join("`, `")),
        }
    }
}
