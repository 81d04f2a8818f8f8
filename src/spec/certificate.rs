//! The normalized spec of a certificate. The type parameter `P` is the profile: `x509::Profile` or `ssh::Profile`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::digest::Digest;
use super::key::{KeyAlgorithm, KeyId};
use super::name::Name;
use super::validity::{RenewBefore, ValiditySpec};
use super::x509::San;

/// A spec in canonical form. Two specs are equivalent if and only if these values are equal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NormalizedSpec<P> {
    /// Changing this requires a new certificate.
    pub content: Content<P>,
    /// Changing this keeps the current certificate.
    pub settings: Settings,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content<P> {
    Signed(IssuanceSpec<P>),
    Imported(ImportedCertificate),
}

/// A certificate that one of the server's issuers signs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IssuanceSpec<P> {
    pub issuer: Name,
    pub key: KeySource,
    pub validity: ValiditySpec,
    pub profile: P,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeySource {
    /// The caller provides the public key.
    Caller(KeyId),
    /// The server generates the key pair.
    Server(KeyAlgorithm),
}

/// A certificate that was issued elsewhere.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImportedCertificate {
    pub certificate: Digest,
    pub subject: String,
    pub sans: BTreeSet<San>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    pub renew_before: RenewBefore,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub auto_renew: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reuse_key: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<Name>,
    #[serde(rename = "attached", default, skip_serializing_if = "Option::is_none")]
    pub attachments: Option<ImportAttachments>,
}

/// The chain and the private key that are stored with an imported certificate.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImportAttachments {
    pub chain: Vec<Digest>,
    pub has_key: bool,
}

impl<P> NormalizedSpec<P> {
    /// Returns `None` for an import.
    pub fn issuance(&self) -> Option<&IssuanceSpec<P>> {
        match &self.content {
            Content::Signed(issuance) => Some(issuance),
            Content::Imported(_) => None,
        }
    }
}
