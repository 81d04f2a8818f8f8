//! Key usages and extended key usages (RFC 5280 sections 4.2.1.3 and 4.2.1.12).

use std::{collections::BTreeSet, fmt, str::FromStr};

use super::oid::Oid;
use crate::spec::{KeyType, keywords, keywords_match, serde_as_text};

keywords! {
    /// The key usages of a leaf certificate. `keyCertSign` and `cRLSign` are reserved for issuers.
    KeyUsage {
        DigitalSignature = "digital_signature",
        ContentCommitment = "content_commitment" | "non_repudiation",
        KeyEncipherment = "key_encipherment",
        DataEncipherment = "data_encipherment",
        KeyAgreement = "key_agreement",
        EncipherOnly = "encipher_only",
        DecipherOnly = "decipher_only",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(in crate::spec) enum KeyUsageError {
    #[error("a key of type {key_type:?} cannot be used for {usage}: remove that usage")]
    Unsupported { key_type: KeyType, usage: KeyUsage },
    #[error("encipher_only and decipher_only are mutually exclusive")]
    EncipherAndDecipherOnly,
    #[error("encipher_only and decipher_only require key_agreement")]
    MissingKeyAgreement,
}

impl KeyUsage {
    pub fn defaults(key_type: KeyType) -> BTreeSet<Self> {
        if key_type.supports_encipherment() {
            [Self::DigitalSignature, Self::KeyEncipherment].into()
        } else {
            [Self::DigitalSignature].into()
        }
    }

    /// Checks that `usages` are compatible with `key_type` and with each other.
    pub(in crate::spec) fn check_compatibility(
        usages: &BTreeSet<Self>,
        key_type: KeyType,
    ) -> Result<(), KeyUsageError> {
        let is_supported = |usage: &Self| match usage {
            Self::DigitalSignature | Self::ContentCommitment => true,
            Self::KeyEncipherment | Self::DataEncipherment => key_type.supports_encipherment(),
            Self::KeyAgreement | Self::EncipherOnly | Self::DecipherOnly => key_type.supports_key_agreement(),
        };
        if let Some(&usage) = usages.iter().find(|usage| !is_supported(usage)) {
            return Err(KeyUsageError::Unsupported { key_type, usage });
        }
        match [Self::EncipherOnly, Self::DecipherOnly, Self::KeyAgreement].map(|usage| usages.contains(&usage)) {
            [true, true, _] => Err(KeyUsageError::EncipherAndDecipherOnly),
            [true, _, false] | [_, true, false] => Err(KeyUsageError::MissingKeyAgreement),
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ExtendedKeyUsage(Oid);

struct KnownUsage {
    name: &'static str,
    alias: Option<&'static str>,
    arcs: &'static [u64],
}

/// The first two are the defaults.
const KNOWN_USAGES: &[KnownUsage] = {
    const fn row(name: &'static str, alias: Option<&'static str>, arcs: &'static [u64]) -> KnownUsage {
        KnownUsage { name, alias, arcs }
    }
    &[
        row("server_auth", Some("TLS Web Server Authentication"), &[1, 3, 6, 1, 5, 5, 7, 3, 1]),
        row("client_auth", Some("TLS Web Client Authentication"), &[1, 3, 6, 1, 5, 5, 7, 3, 2]),
        row("code_signing", None, &[1, 3, 6, 1, 5, 5, 7, 3, 3]),
        row("email_protection", None, &[1, 3, 6, 1, 5, 5, 7, 3, 4]),
        row("time_stamping", None, &[1, 3, 6, 1, 5, 5, 7, 3, 8]),
        row("ocsp_signing", None, &[1, 3, 6, 1, 5, 5, 7, 3, 9]),
        row("ipsec_ike", None, &[1, 3, 6, 1, 5, 5, 7, 3, 17]),
        row("smartcard_logon", Some("msSmartcardLogin"), &[1, 3, 6, 1, 4, 1, 311, 20, 2, 2]),
    ]
};

impl ExtendedKeyUsage {
    pub fn defaults() -> BTreeSet<Self> {
        KNOWN_USAGES.iter().take(2).map(|known| Self(Oid::from_arcs(known.arcs))).collect()
    }

    pub fn oid(&self) -> &Oid {
        &self.0
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("must be an OID or one of {}", KNOWN_USAGES.iter().map(|known| known.name).collect::<Vec<_>>().join(", "))]
pub struct ExtendedKeyUsageError;

impl FromStr for ExtendedKeyUsage {
    type Err = ExtendedKeyUsageError;

    fn from_str(text: &str) -> Result<Self, ExtendedKeyUsageError> {
        let is_match = |name: &str| keywords_match(text, name);
        match KNOWN_USAGES.iter().find(|known| is_match(known.name) || known.alias.is_some_and(is_match)) {
            Some(known) => Ok(Self(Oid::from_arcs(known.arcs))),
            None => text.parse().map(Self).map_err(|_| ExtendedKeyUsageError),
        }
    }
}

impl fmt::Display for ExtendedKeyUsage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match KNOWN_USAGES.iter().find(|known| known.arcs == self.0.arcs()) {
            Some(known) => f.write_str(known.name),
            None => self.0.fmt(f),
        }
    }
}

serde_as_text!(ExtendedKeyUsage);
