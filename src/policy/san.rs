//! Patterns over subject alternative names. Each pattern matches one SAN type only.

use std::{borrow::Cow, fmt, net::IpAddr, str::FromStr};

use ipnet::IpNet;

use super::claims::Claims;
use super::error::PatternError;
use super::pattern::{MatchMode, Pattern};
use super::uri::UriPattern;
use crate::spec::x509::{DnsName, Mailbox, San, SanType};
use crate::spec::{parse_network, serde_as_text};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SanPattern {
    Dns(Pattern),
    Network(IpNet),
    /// An address or network that contains claims.
    NetworkTemplate(Pattern),
    Uri(UriPattern),
    Email(MailboxPattern),
    Upn(MailboxPattern),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MailboxPattern {
    Parts {
        local: Pattern,
        domain: Pattern,
    },
    /// The `@` comes from a claim.
    Template(Pattern),
}

/// A SAN that may contain placeholders, split into its type and the text after any type prefix.
pub struct TypedPattern {
    pub san_type: SanType,
    pub pattern: Pattern,
}

impl FromStr for TypedPattern {
    type Err = PatternError;

    /// Determines the type before claims are known, so that no claim value can change it.
    fn from_str(text: &str) -> Result<Self, PatternError> {
        let typed_name = SanType::split(text);
        let pattern: Pattern = typed_name.name.parse()?;
        let has_prefix = typed_name.name.len() < text.trim().len();
        let san_type =
            if has_prefix { typed_name.san_type } else { SanType::split(&pattern.expand_with("1")).san_type };
        Ok(Self { san_type, pattern })
    }
}

impl SanPattern {
    /// The `*` label of a wildcard DNS name matches only a pattern label of `*` or `**`, so the pattern also allows
    /// every name that the wildcard covers.
    pub fn matches(&self, san: &San, claims: &Claims) -> bool {
        match (self, san) {
            (Self::Dns(pattern), San::Dns(name)) => pattern.matches(name.as_str(), MatchMode::HOST, claims),
            (Self::Network(network), San::Ip(address)) => network_contains(network, address),
            (Self::NetworkTemplate(pattern), San::Ip(address)) => pattern
                .expand(|name| claims.get_scalar(name).filter(|value| !value.contains('/')).map(Cow::from))
                .is_ok_and(|text| parse_network(&text).is_ok_and(|network| network_contains(&network, address))),
            (Self::Uri(pattern), San::Uri(uri)) => pattern.matches(uri.as_str(), claims),
            (Self::Email(pattern), San::Email(mailbox)) | (Self::Upn(pattern), San::Upn(mailbox)) => {
                pattern.matches(mailbox, claims)
            }
            _ => false,
        }
    }
}

/// An IPv6 network with a prefix shorter than /96 does not contain IPv4-mapped addresses (RFC 4291 section 2.5.5.2).
pub fn network_contains(network: &IpNet, address: &IpAddr) -> bool {
    network.contains(address) && (address.to_canonical() == *address || network.prefix_len() >= 96)
}

impl FromStr for SanPattern {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        let TypedPattern { san_type, pattern } = text.parse()?;
        Ok(match san_type {
            SanType::Dns => Self::Dns(normalize_domain_pattern(pattern)?),
            SanType::Ip if pattern.has_claims() => {
                pattern.parse_sample(parse_network)?;
                Self::NetworkTemplate(pattern)
            }
            SanType::Ip => Self::Network(parse_network(pattern.expand_with("").trim_matches(['[', ']']))?),
            SanType::Uri => Self::Uri(UriPattern::new(pattern)?),
            SanType::Email => Self::Email(MailboxPattern::new(pattern)?),
            SanType::Upn => Self::Upn(MailboxPattern::new(pattern)?),
        })
    }
}

impl fmt::Display for SanPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dns(pattern) => write!(f, "DNS:{pattern}"),
            Self::Network(network) => write!(f, "IP:{network}"),
            Self::NetworkTemplate(pattern) => write!(f, "IP:{pattern}"),
            Self::Uri(pattern) => write!(f, "URI:{pattern}"),
            Self::Email(pattern) => write!(f, "email:{pattern}"),
            Self::Upn(pattern) => write!(f, "UPN:{pattern}"),
        }
    }
}

serde_as_text!(SanPattern);

impl MailboxPattern {
    fn new(pattern: Pattern) -> Result<Self, PatternError> {
        match pattern.split_once("@") {
            Some((local, domain)) => {
                format!("{}@a", local.expand_with("a")).parse::<Mailbox>()?;
                Ok(Self::Parts { local, domain: normalize_domain_pattern(domain)? })
            }
            None if pattern.has_claims() && !pattern.has_wildcards() => Ok(Self::Template(pattern)),
            None => Err(PatternError::MissingAtSign),
        }
    }

    fn matches(&self, mailbox: &Mailbox, claims: &Claims) -> bool {
        let host = mailbox.domain().as_str();
        match self {
            Self::Parts { local, domain } => {
                local.matches(mailbox.local(), MatchMode::TEXT, claims) && domain.matches(host, MatchMode::HOST, claims)
            }
            Self::Template(pattern) => {
                let expanded = pattern.expand(|name| claims.get_scalar(name).map(Cow::from)).unwrap_or_default();
                let parts = expanded.split_once('@');
                parts.is_some_and(|(local, domain)| local == mailbox.local() && domain.eq_ignore_ascii_case(host))
            }
        }
    }
}

impl fmt::Display for MailboxPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Parts { local, domain } => write!(f, "{local}@{domain}"),
            Self::Template(pattern) => pattern.fmt(f),
        }
    }
}

/// Converts a host name pattern to the form in which DNS names are compared: lowercase A-labels, no trailing dot.
pub fn normalize_domain_pattern(pattern: Pattern) -> Result<Pattern, PatternError> {
    let sample = pattern.expand_with("a");
    if sample.split('.').any(|label| label.contains("**") && label != "**") {
        return Err(PatternError::PartialLabelDoubleStar);
    }
    if sample.contains(|c: char| c.is_ascii_digit()) && sample.chars().all(|c| c.is_ascii_digit() || ".*".contains(c)) {
        return Err(PatternError::WildcardAddress);
    }
    let to_sample_name = |pattern: &Pattern| pattern.expand_with("a").replace('*', "a");
    let expected: DnsName = to_sample_name(&pattern).parse()?;
    let to_ascii = |label: &str| match label.is_ascii() {
        true => label.to_ascii_lowercase(),
        false => idna::domain_to_ascii(label).unwrap_or_default(),
    };
    let text = pattern.map_literals(|text| text.split('.').map(to_ascii).collect::<Vec<_>>().join(".")).to_string();
    let normalized = text.strip_suffix('.').unwrap_or(&text).parse()?;
    match to_sample_name(&normalized) == expected.as_str() {
        true => Ok(normalized),
        false => Err(PatternError::NonAsciiWildcardLabel),
    }
}
