//! The name constraints of an issuer (RFC 5280 section 4.2.1.10).

use std::{collections::BTreeSet, fmt, str::FromStr};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::san::{DnsName, DnsNameError, Mailbox, MailboxError, SanType, TypedName};
use crate::spec::{FieldReader, NetworkError, parse_network, schema, serde_as_text};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NameConstraints {
    pub permitted: BTreeSet<Subtree>,
    pub excluded: BTreeSet<Subtree>,
}

impl NameConstraints {
    pub(in crate::spec) fn from_fields(spec: &FieldReader) -> Self {
        let fields = spec.read_object("name_constraints", schema::NameConstraints::FIELDS);
        Self { permitted: fields.parse_set("permitted", 256), excluded: fields.parse_set("excluded", 256) }
    }

    pub fn is_empty(&self) -> bool {
        self.permitted.is_empty() && self.excluded.is_empty()
    }
}

/// The strings are ASCII, as in the certificate. A leading dot matches subdomains only.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subtree {
    Dns(String),
    Ip(IpNet),
    /// A mailbox, a host or a domain.
    Email(String),
    /// A host or a domain.
    Uri(String),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SubtreeError {
    #[error("{0}; a constraint must be a domain, such as shop.internal")]
    Domain(DnsNameError),
    #[error(transparent)]
    Network(#[from] NetworkError),
    #[error(transparent)]
    Mailbox(#[from] MailboxError),
    #[error("a UPN cannot be constrained")]
    Upn,
}

impl FromStr for Subtree {
    type Err = SubtreeError;

    fn from_str(text: &str) -> Result<Self, SubtreeError> {
        let TypedName { san_type, name } = SanType::split(text);
        Ok(match san_type {
            SanType::Dns => Self::Dns(parse_domain(name)?),
            SanType::Ip => Self::Ip(parse_network(name)?),
            SanType::Uri => Self::Uri(parse_domain(name)?),
            SanType::Email if name.contains('@') && name.is_ascii() => {
                Self::Email(name.parse::<Mailbox>()?.to_string())
            }
            SanType::Email => Self::Email(parse_domain(name)?),
            SanType::Upn => return Err(SubtreeError::Upn),
        })
    }
}

fn parse_domain(text: &str) -> Result<String, SubtreeError> {
    let (leading_dot, name) = text.strip_prefix('.').map_or(("", text), |name| (".", name));
    Ok([leading_dot, DnsName::parse_exact(name).map_err(SubtreeError::Domain)?.as_str()].concat())
}

impl fmt::Display for Subtree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dns(name) => write!(f, "DNS:{name}"),
            Self::Ip(network) => write!(f, "IP:{network}"),
            Self::Email(name) => write!(f, "email:{name}"),
            Self::Uri(host) => write!(f, "URI:{host}"),
        }
    }
}

serde_as_text!(Subtree);
