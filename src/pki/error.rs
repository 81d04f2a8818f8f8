//! Errors of this module. Messages state the cause and the remedy, and never contain key material.

use std::fmt::Display;

use super::pem::MalformedPem;
use crate::spec::{Instant, RsaSizeError, x509::San};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Bundle(#[from] BundleError),
    #[error("the certificate \"{subject}\" {defect}")]
    Certificate { subject: String, defect: CertificateDefect },
    #[error(transparent)]
    NameConstraint(Box<NameConstraintViolation>),
    #[error("its path length allows no CA below it; choose another parent")]
    PathLengthExhausted,
    #[error("the parent's chain allows a path length of at most {max}, and {requested} was requested")]
    PathLengthExceeded { requested: u8, max: u32 },
    /// A failure that no input should cause.
    #[error("cannot {operation}: {cause}")]
    Internal { operation: &'static str, cause: String },
}

impl Error {
    pub(crate) fn internal(operation: &'static str, cause: impl Display) -> Self {
        Self::Internal { operation, cause: cause.to_string() }
    }

    /// The path of the request field that caused the error, or `None` for an internal error.
    pub fn field(&self) -> Option<&'static str> {
        match self {
            Self::Bundle(_) | Self::Certificate { .. } => Some("spec.certificate"),
            Self::NameConstraint(violation) => Some(violation.field),
            Self::PathLengthExhausted => Some("spec.parent"),
            Self::PathLengthExceeded { .. } => Some("spec.path_length"),
            Self::Internal { .. } => None,
        }
    }
}

pub trait OrInternal<T> {
    /// Converts the error to [`Error::Internal`].
    fn or_internal(self, operation: &'static str) -> Result<T>;
}

impl<T, E: Display> OrInternal<T> for std::result::Result<T, E> {
    fn or_internal(self, operation: &'static str) -> Result<T> {
        self.map_err(|cause| Error::internal(operation, cause))
    }
}

/// The input cannot be parsed as a list of certificates.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum BundleError {
    #[error(transparent)]
    Pem(#[from] MalformedPem),
    #[error(
        "there is no PEM certificate; send the file's text, and convert DER with `openssl x509 -inform DER -in FILE`"
    )]
    NotPem,
    #[error("PKCS#7 is not supported; convert it with `openssl pkcs7 -print_certs -in FILE`")]
    Pkcs7,
    #[error("OpenSSL's trust settings are not supported; remove them with `openssl x509 -in FILE`")]
    TrustSettings,
    #[error("a private key belongs in `secrets.private_key`, not here")]
    PrivateKey,
    #[error("a PEM block is not a certificate; send CERTIFICATE blocks only")]
    UnexpectedLabel,
    #[error("a certificate is malformed; check it with `openssl x509 -noout -text -in FILE`")]
    MalformedCertificate,
    #[error("there are {count} certificates and the limit is {max}; send one certificate and its chain only")]
    TooManyCertificates { count: usize, max: usize },
    #[error("send one certificate in PEM, with its chain, or a `pkcs12` file that contains one")]
    NoEndEntity,
}

const RECERTIFY_HINT: &str = "have its key certified again with `basicConstraints=critical,CA:TRUE`, \
    `keyUsage=critical,keyCertSign,cRLSign` and `subjectKeyIdentifier=hash` (each an `-addext` of \
    `openssl req -x509 -key KEY`)";

/// Why one imported certificate is rejected. Each message follows the certificate's subject.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CertificateDefect {
    #[error("{0}; {RECERTIFY_HINT}")]
    InvalidCa(CaViolation),
    #[error("has an unusable key: {0}")]
    UnusableKey(SpkiError),
    #[error("is for another key than this issuer's; have the CSR of this issuer signed")]
    KeyMismatch,
    #[error("expired at {not_after}; send a current one")]
    Expired { not_after: Instant },
    #[error("is not valid before {not_before}; send it after that time, or check the clock")]
    NotYetValid { not_before: Instant },
    #[error(
        "has the path length {path_length}, too short for {subordinate_count} CA below it; have this CA signed by a \
         CA closer to the root"
    )]
    PathLengthTooShort { path_length: u32, subordinate_count: usize },
    #[error("has malformed name constraints")]
    MalformedNameConstraints,
    #[error("is signed with a key or hash that is too weak or not supported; send it without its chain")]
    UnsupportedSignature,
    #[error(
        "does not form one chain with \"{}\"; remove the unrelated certificates, or add the missing intermediate",
        .unrelated_subjects.join("\" and \"")
    )]
    BrokenChain { unrelated_subjects: Vec<String> },
}

/// A requirement for CA certificates that is not met.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CaViolation {
    #[error("has the extension {oid} twice")]
    DuplicateExtension { oid: String },
    #[error("marks the extension {oid} critical, which verifiers reject")]
    UnsupportedCriticalExtension { oid: String },
    #[error("has a malformed extension {oid}")]
    MalformedExtension { oid: String },
    #[error("is not a CA (basicConstraints lacks CA:TRUE)")]
    NotCa,
    #[error("lacks the key usage keyCertSign")]
    MissingKeyCertSign,
    #[error("lacks the key usage cRLSign, so it cannot revoke certificates")]
    MissingCrlSign,
    #[error("does not mark basicConstraints critical")]
    NonCriticalBasicConstraints,
    #[error("has no subject key identifier")]
    MissingSubjectKeyId,
    #[error("has no authority key identifier")]
    MissingAuthorityKeyId,
    #[error("is signed with SHA-1")]
    Sha1Signature,
    #[error("has an empty subject")]
    EmptySubject,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SpkiError {
    #[error("the public key is malformed; check it with `openssl pkey -pubin -pubcheck -in FILE`")]
    Malformed,
    #[error(
        "the curve must be a named curve: P-256, P-384 or P-521; convert a key that has explicit parameters with \
         `openssl ec -param_enc named_curve -in OLD -out NEW`"
    )]
    UnsupportedCurve,
    #[error("{name} keys are not supported; use ECDSA, Ed25519 or RSA")]
    UnsupportedAlgorithm { name: &'static str },
    #[error("the key {0}")]
    RsaKeySize(RsaSizeError),
}

/// A name that the name constraints of a CA in the chain do not allow.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct NameConstraintViolation {
    /// The path of the request field that contains the name.
    pub field: &'static str,
    pub name: ConstrainedName,
    pub ca_subject: String,
    pub failure: ConstraintFailure,
}

/// A name that name constraints apply to, by its location in the certificate.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ConstrainedName {
    San(San),
    /// A CN that verifiers interpret as a host name.
    CommonName(String),
    SubjectEmail(String),
    Subject(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ConstraintFailure {
    Excluded { subtree: String },
    NotPermitted { permitted_subtrees: Vec<String> },
}

impl Display for NameConstraintViolation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { name, ca_subject, failure, .. } = self;
        match name {
            ConstrainedName::San(san) => write!(f, "{san}"),
            ConstrainedName::CommonName(host) => write!(f, "the CN {host}, interpreted as a host name,"),
            ConstrainedName::SubjectEmail(address) => write!(f, "the subject's email address {address}"),
            ConstrainedName::Subject(subject) => write!(f, "the subject \"{subject}\""),
        }?;
        match failure {
            ConstraintFailure::Excluded { subtree } => {
                write!(f, " is excluded by the name constraints of \"{ca_subject}\" ({subtree})")
            }
            ConstraintFailure::NotPermitted { permitted_subtrees } => {
                let permitted = permitted_subtrees.join(", ");
                write!(f, " is outside the name constraints of \"{ca_subject}\" (permitted: {permitted})")
            }
        }?;
        f.write_str("; use another name or issuer")
    }
}
