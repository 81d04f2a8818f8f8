//! The errors of all use cases. `Display` states the cause and the remedy, and is shown to the caller.

use std::fmt::Display;

use super::error_code::ErrorCode;
use super::reconcile_result::ReconcileResult;
use crate::auth::{AuthenticationError, AuthorizationError};
use crate::keys::{self, EncryptionError, PoolError};
use crate::policy::PolicyViolation;
use crate::spec::{FieldError, Instant, Name, ValidationError};
use crate::{pki, store};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", summarize_field_errors(&self.field_errors()))]
    InvalidSpec(ValidationError),
    #[error("{}", summarize_field_errors(&self.field_errors()))]
    InvalidParameter(ValidationError),
    #[error("{}", summarize_field_errors(&self.field_errors()))]
    UnknownIssuer { field: &'static str, issuer: Name },
    #[error("{field}: {cause}")]
    InvalidKeyMaterial { field: &'static str, cause: Box<keys::Error> },
    #[error("issuer `{child}` could no longer be under `{parent}`: {cause}")]
    ChildIssuerNotAllowed { child: Name, parent: Name, cause: Box<Error> },
    #[error("the document has {count} entries, over the limit of {max_count}: split it")]
    TooManyEntries { count: usize, max_count: usize },
    #[error("nothing was applied: {}", summarize_field_errors(errors))]
    ApplyRejected { code: ErrorCode, errors: Vec<FieldError> },

    #[error(transparent)]
    Authentication(#[from] AuthenticationError),
    #[error(transparent)]
    Authorization(#[from] AuthorizationError),
    #[error("`{name}` is stored under a policy that is not in your grant")]
    CertificateOutsideGrant { name: Name },
    #[error("the token or provisioner that requested it was deleted or has expired, or is suspended: PUT it again")]
    RenewalPrincipalMissing,

    #[error("there is no {kind} `{name}`")]
    NotFound { kind: &'static str, name: Name },
    #[error("no certificate with this serial was issued by this server")]
    SerialNotFound,
    #[error("issuer `{issuer}` has no key with this id; `status.keys` lists its keys")]
    IssuerKeyNotFound { issuer: Name },
    #[error("there is no private key for this certificate: the server received only its public key or the certificate")]
    PrivateKeyNotStored,
    #[error("there is no root for this certificate: it was imported without one, or its issuer was deleted")]
    RootNotStored,

    #[error("If-Match or If-None-Match is not satisfied by the stored resource; GET it for its current ETag")]
    PreconditionFailed,
    #[error(
        "the certificate is revoked; a caller with the `revoke` action can replace it with `?reissue=always` or DELETE"
    )]
    CertificateRevoked,
    #[error("a reissue is needed ({}), and `reissue=fail` forbids it", .0.format_reasons())]
    ReissueRejected(Box<ReconcileResult>),
    #[error("generation {requested} was requested, but generation {current} is current: download all its files again")]
    GenerationMismatch { requested: i64, current: i64 },
    #[error("this key was reported compromised and cannot be certified again: generate a new key")]
    KeyCompromised,
    #[error("an imported certificate cannot be reissued by this server: PUT a newer one")]
    ImportNotReissuable,
    #[error("an imported certificate can be revoked only by the CA that signed it")]
    ImportNotRevocable,

    #[error("issuer `{issuer}` has no certificate yet: have its `status.csr` signed and PUT it as `certificate`")]
    IssuerNotCertified { issuer: Name },
    #[error("the certificate of issuer `{issuer}` is revoked: give it a new key with a higher `key_version`")]
    IssuerChainRevoked { issuer: Name },
    #[error("it depends on issuer `{issuer}`, whose own entry failed")]
    IssuerEntryFailed { issuer: Name },
    #[error("the chain of issuer `{issuer}` expired at {chain_expiry}: renew or rotate the expired CA")]
    IssuerChainExpired { issuer: Name, chain_expiry: Instant },
    #[error("the chain of issuer `{issuer}` expires at {chain_expiry}, before `not_before`")]
    IssuerChainExpiresBeforeStart { issuer: Name, chain_expiry: Instant },
    #[error("the issuer's certificate is revoked: give it a new key with `key_version` {next_version}")]
    IssuerRevoked { next_version: u32 },
    #[error("this server does not sign this issuer's certificate; to replace its key, raise `key_version`")]
    IssuerNotReissuable,
    #[error("issuer `{issuer}` is the parent of `{child}`: delete `{child}` first, or give it another parent")]
    IssuerHasChild { issuer: Name, child: Name },
    #[error("issuer `{issuer}` signed a certificate that has not expired; `?force=true` deletes it and its CRL anyway")]
    IssuerHasUnexpiredCertificates { issuer: Name },
    #[error("this changes the issuer's key or subject: to rotate it, raise `key_version` to {next_version}")]
    KeyVersionRequired { next_version: u32 },
    #[error(
        "this changes the issuer's trust anchor: keep its `parent` or its root certificate, or rotate it by raising \
         `key_version` to {next_version} and setting `activate_after`"
    )]
    TrustAnchorChanged { next_version: u32 },
    #[error(
        "the live certificate `{name}` (serial {serial}) would stop verifying: {cause}; revoke it, or PUT the issuer \
         with `?force=true`"
    )]
    ConstraintsRejectLiveCertificate { name: Name, serial: String, cause: String },
    #[error("`key_version` is already {current_version} and cannot decrease")]
    KeyVersionDecreased { current_version: u32 },
    #[error("this key is {state}: only a key that a higher `key_version` has replaced can be retired")]
    KeyNotReplaced { state: &'static str },
    #[error("certificates that this key signed are still live ({count}): wait, revoke them, or add `?force=true`")]
    KeyHasLiveCertificates { count: i64 },

    /// A precondition of a write was not satisfied, so nothing was written. `retry_on_conflict` handles this.
    #[error("write conflict; retry the request")]
    WriteConflict,
    #[error("write conflict on `{subject}` after {attempt_count} attempts; retry the request")]
    TooManyConflicts { subject: String, attempt_count: usize },
    #[error("the database is not available; retry the request")]
    DatabaseUnavailable,
    #[error("{}", PoolError::QueueFull)]
    SigningQueueFull,
    #[error("this server does not have the database's current master key")]
    MasterKeyMissing,
    #[error("{cause}")]
    MasterKeyFileUnusable { cause: String },
    #[error("a key of issuer `{issuer}` cannot be decrypted: {cause}")]
    IssuerKeyUnreadable { issuer: Name, cause: EncryptionError },
    #[error("internal server error; the server's log has the cause")]
    Internal,
}

impl Error {
    /// An invalid field of the request body.
    pub fn field(field: impl Into<String>, message: impl Display) -> Self {
        Self::InvalidSpec(ValidationError::for_field(field, message))
    }

    /// An invalid path or query parameter.
    pub fn parameter(name: impl Into<String>, message: impl Display) -> Self {
        Self::InvalidParameter(ValidationError::for_field(name, message))
    }

    /// Logs `cause` and omits it from the error, because it may contain data that the caller must not see.
    pub fn internal(cause: impl Display) -> Self {
        tracing::error!(cause = cause.to_string(), "internal error");
        Self::Internal
    }

    pub fn code(&self) -> ErrorCode {
        match self {
            Self::InvalidSpec(ValidationError(errors)) if errors.iter().any(|error| error.exceeds_limit) => {
                ErrorCode::TooLarge
            }
            Self::TooManyEntries { .. } => ErrorCode::TooLarge,
            Self::InvalidSpec(_) | Self::UnknownIssuer { .. } | Self::InvalidKeyMaterial { .. } => {
                ErrorCode::InvalidSpec
            }
            Self::InvalidParameter(_) => ErrorCode::InvalidParameter,
            Self::ChildIssuerNotAllowed { cause, .. } => cause.code(),
            Self::ApplyRejected { code, .. } => *code,
            Self::Authentication(AuthenticationError::ProviderUnavailable { .. }) => ErrorCode::Unavailable,
            Self::Authentication(_) => ErrorCode::Unauthenticated,
            Self::Authorization(AuthorizationError::PolicyViolation(_)) => ErrorCode::PolicyViolation,
            Self::Authorization(_) | Self::CertificateOutsideGrant { .. } | Self::RenewalPrincipalMissing => {
                ErrorCode::Forbidden
            }
            Self::NotFound { .. }
            | Self::SerialNotFound
            | Self::IssuerKeyNotFound { .. }
            | Self::PrivateKeyNotStored
            | Self::RootNotStored => ErrorCode::NotFound,
            Self::PreconditionFailed => ErrorCode::PreconditionFailed,
            Self::CertificateRevoked | Self::IssuerRevoked { .. } => ErrorCode::Revoked,
            Self::ReissueRejected(_) => ErrorCode::ReissueRejected,
            Self::GenerationMismatch { .. } => ErrorCode::GenerationMismatch,
            Self::KeyCompromised => ErrorCode::KeyCompromised,
            Self::ImportNotReissuable
            | Self::ImportNotRevocable
            | Self::IssuerNotReissuable
            | Self::KeyVersionDecreased { .. } => ErrorCode::Conflict,
            Self::IssuerNotCertified { .. } | Self::IssuerChainRevoked { .. } | Self::IssuerEntryFailed { .. } => {
                ErrorCode::IssuerNotReady
            }
            Self::IssuerChainExpired { .. } | Self::IssuerChainExpiresBeforeStart { .. } => ErrorCode::IssuerExpired,
            Self::IssuerHasChild { .. } | Self::IssuerHasUnexpiredCertificates { .. } => ErrorCode::IssuerInUse,
            Self::ConstraintsRejectLiveCertificate { .. } => ErrorCode::IssuerInUse,
            Self::KeyVersionRequired { .. } | Self::TrustAnchorChanged { .. } => ErrorCode::KeyVersionRequired,
            Self::KeyNotReplaced { .. } | Self::KeyHasLiveCertificates { .. } => ErrorCode::KeyInUse,
            Self::WriteConflict
            | Self::TooManyConflicts { .. }
            | Self::DatabaseUnavailable
            | Self::SigningQueueFull
            | Self::MasterKeyMissing
            | Self::MasterKeyFileUnusable { .. } => ErrorCode::Unavailable,
            Self::IssuerKeyUnreadable { .. } | Self::Internal => ErrorCode::Internal,
        }
    }

    pub fn field_errors(&self) -> Vec<FieldError> {
        match self {
            Self::InvalidSpec(ValidationError(errors))
            | Self::InvalidParameter(ValidationError(errors))
            | Self::ApplyRejected { errors, .. } => errors.clone(),
            Self::Authorization(AuthorizationError::PolicyViolation(violation)) => violation.errors.clone(),
            Self::UnknownIssuer { field, issuer } => {
                let message = format_args!("there is no issuer `{issuer}`: PUT it first, or name another issuer");
                ValidationError::for_field(*field, message).0
            }
            Self::InvalidKeyMaterial { field, cause } => ValidationError::for_field(*field, cause).0,
            Self::ChildIssuerNotAllowed { cause, .. } => cause.field_errors(),
            _ => Vec::new(),
        }
    }

    /// Returns the reissue that `reissue=fail` prevented, if that is the error.
    pub fn rejected_reissue(&self) -> Option<&ReconcileResult> {
        if let Self::ReissueRejected(result) = self { Some(result) } else { None }
    }
}

fn summarize_field_errors(errors: &[FieldError]) -> String {
    const MAX_SHOWN: usize = 3;
    let mut parts: Vec<_> =
        errors.iter().take(MAX_SHOWN).map(|error| format!("{}: {}", error.field, error.message)).collect();
    if errors.len() > MAX_SHOWN {
        parts.push(format!("and {} more, in `errors`", errors.len() - MAX_SHOWN));
    }
    parts.join("; ")
}

impl From<ValidationError> for Error {
    fn from(error: ValidationError) -> Self {
        Self::InvalidSpec(error)
    }
}

impl From<PolicyViolation> for Error {
    fn from(violation: PolicyViolation) -> Self {
        Self::Authorization(violation.into())
    }
}

impl From<keys::Error> for Error {
    fn from(error: keys::Error) -> Self {
        match error.field() {
            Some(field) => Self::InvalidKeyMaterial { field, cause: Box::new(error) },
            None => Self::internal(error),
        }
    }
}

impl From<pki::Error> for Error {
    fn from(error: pki::Error) -> Self {
        keys::Error::Pki(error).into()
    }
}

impl From<EncryptionError> for Error {
    fn from(error: EncryptionError) -> Self {
        Self::internal(format_args!("a private key cannot be encrypted or decrypted: {error}"))
    }
}

impl From<PoolError> for Error {
    fn from(error: PoolError) -> Self {
        match error {
            PoolError::QueueFull => Self::SigningQueueFull,
            PoolError::JobFailed { .. } => Self::internal(error),
        }
    }
}

impl From<store::Error> for Error {
    fn from(error: store::Error) -> Self {
        if let store::Error::Corrupt(_) = error {
            return Self::internal(error);
        }
        tracing::warn!(cause = error.to_string(), "database error");
        Self::DatabaseUnavailable
    }
}
