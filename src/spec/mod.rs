//! Specs, normalized into types that cannot hold an invalid value, and the decision whether to reissue. This layer
//! does no I/O: the current time is a parameter.

mod certificate;
mod certificate_view;
mod decision;
mod diff;
mod digest;
mod envelope;
mod field_error;
mod field_reader;
mod issuer;
pub mod json;
mod key;
mod keyword;
pub(crate) mod macros;
mod name;
mod network;
mod normalize;
mod raw_spec;
mod revocation;
pub mod schema;
mod secrets;
pub mod ssh;
mod text;
mod time;
mod validity;
pub mod x509;

pub use certificate::{
    Content, ImportAttachments, ImportedCertificate, IssuanceSpec, KeySource, NormalizedSpec, Settings,
};
pub use decision::{
    Action, CurrentCertificate, CurrentIssuer, Decision, Reason, ReissueCondition, State, decide, find_renewal_reason,
};
pub use diff::{Change, DiffInput, diff};
pub use digest::Digest;
pub use envelope::{Envelope, ParsedEnvelope};
pub use field_error::{FieldError, FieldErrors, ValidationError};
pub use field_reader::FieldReader;
pub use issuer::{GeneratedCa, IssuerIdentity, IssuerSpec, Origin, ParsedIssuer};
pub use key::{KeyAlgorithm, KeyId, KeyType, RsaSizeError};
pub use keyword::{KeywordError, UnknownKeyError, keywords_match};
pub(crate) use macros::{keyword_schema, keywords, serde_as_text, spec_schema};
pub use name::{Name, NameError};
pub use network::{NetworkError, parse_network};
pub use normalize::{
    DesiredCertificate, NormalizeInput, normalize_ssh, normalize_x509, parse_ssh_defaults, parse_x509_defaults,
};
pub use raw_spec::{Labels, RawSpec};
pub use revocation::RevocationReason;
pub use secrets::Secrets;
pub use text::{TextError, validate_text};
pub use time::{Duration, DurationError, Instant, InstantError};
pub use validity::{EffectiveValidity, RenewBefore, RenewBeforeError, ValidityPeriod, ValiditySpec};
