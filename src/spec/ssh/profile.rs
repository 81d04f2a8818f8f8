//! The contents of an SSH certificate other than its key, issuer and validity.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::cert_type::CertType;
use super::options::Options;
use crate::spec::{TextError, validate_text};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Profile {
    #[serde(rename = "type")]
    pub cert_type: CertType,
    /// Empty only with `any_principal`.
    pub principals: BTreeSet<String>,
    pub key_id: String,
    #[serde(flatten)]
    pub options: Options,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PrincipalError {
    #[error(transparent)]
    Text(#[from] TextError),
    #[error("contains a comma: put each principal in its own list entry")]
    Comma,
    #[error("a host name cannot contain whitespace")]
    WhitespaceInHostName,
}

/// Returns the canonical form of a principal, in which host names are lowercase.
pub fn normalize_principal(text: &str, cert_type: CertType) -> Result<String, PrincipalError> {
    let text = validate_text(text.trim(), 256)?;
    match cert_type {
        _ if text.contains(',') => Err(PrincipalError::Comma),
        CertType::Host if text.contains(char::is_whitespace) => Err(PrincipalError::WhitespaceInHostName),
        CertType::Host => Ok(text.to_lowercase()),
        CertType::User => Ok(text.into()),
    }
}
