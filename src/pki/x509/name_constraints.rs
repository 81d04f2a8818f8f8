//! Name constraints (RFC 5280 section 4.2.1.10), enforced before signing in the way that verifiers enforce them.

use std::{collections::BTreeSet, fmt::Display, net::IpAddr};

use x509_parser::{
    extensions::{GeneralName, GeneralSubtree},
    prelude::FromDer,
    x509::X509Name,
};

use super::{
    certificate::Certificate,
    name::{self, CanonicalName},
};
use crate::{
    pki::{CertificateDefect, ConstrainedName, ConstraintFailure, Error, NameConstraintViolation, OrInternal, Result},
    spec::x509::{Attribute, San, Subject},
};

const MAX_REPORTED_SUBTREES: usize = 10;

/// The name constraints of one CA. A name must satisfy those of every CA in its chain.
pub(super) struct CaNameConstraints {
    ca_subject: String,
    permitted: Vec<SubtreeBase>,
    excluded: Vec<SubtreeBase>,
}

#[derive(PartialEq)]
enum SubtreeBase {
    Dns(String),
    Email(String),
    Uri(String),
    /// An address followed by its mask.
    Ip(Vec<u8>),
    Directory {
        prefix: CanonicalName,
        text: String,
    },
    /// Neither OpenSSL nor webpki compares these, so both reject any name that they apply to.
    OtherName,
}

#[derive(Clone, Copy)]
enum NameRef<'a> {
    Dns(&'a str),
    Email { local_part: &'a str, host: &'a str },
    Uri(&'a str),
    Ip(IpAddr),
    Directory(&'a CanonicalName),
    OtherName,
}

#[derive(PartialEq)]
enum SubtreeMatch {
    /// The subtree constrains another type of name.
    NotApplicable,
    Inside,
    /// A wildcard overlaps the subtree, or verifiers cannot decide. Such a name is excluded and is not permitted.
    Ambiguous,
    Outside,
}

impl CaNameConstraints {
    /// Returns `None` if `ca` has no nameConstraints extension.
    pub fn from_certificate(ca: &Certificate) -> Result<Option<Self>> {
        let parsed = ca.parse()?;
        let extension =
            parsed.name_constraints().map_err(|_| ca.to_error(CertificateDefect::MalformedNameConstraints))?;
        let collect_bases = |subtrees: &Option<Vec<GeneralSubtree>>| {
            subtrees.iter().flatten().filter_map(SubtreeBase::from_subtree).collect()
        };
        Ok(extension.map(|extension| Self {
            ca_subject: ca.subject_text().to_owned(),
            permitted: collect_bases(&extension.value.permitted_subtrees),
            excluded: collect_bases(&extension.value.excluded_subtrees),
        }))
    }

    pub fn has_same_subtrees(&self, other: &Self) -> bool {
        self.permitted == other.permitted && self.excluded == other.excluded
    }

    pub fn check_leaf(&self, subject: &Subject, sans: &BTreeSet<San>) -> Result<()> {
        sans.iter().try_for_each(|san| self.check_san(san, "spec.sans"))?;
        self.check_subject(subject)?;
        // If there is no DNS SAN, OpenSSL applies DNS constraints to a CN that looks like a host name.
        if !sans.iter().any(|san| matches!(san, San::Dns(_))) {
            let common_names = subject.attributes().filter(|attribute| attribute.is_common_name());
            for host in common_names.map(Attribute::value).filter(|value| is_host_name(value)) {
                self.check_name(NameRef::Dns(host), "spec.subject", || ConstrainedName::CommonName(host.into()))?;
            }
        }
        Ok(())
    }

    pub fn check_subject(&self, subject: &Subject) -> Result<()> {
        let der = name::encode_subject(subject);
        self.check_directory_name(&X509Name::from_der(&der).or_internal("parse a subject")?.1, "spec.subject")
    }

    /// Name constraints also apply to the names of subordinate CAs.
    pub fn check_subordinate_ca(&self, ca: &Certificate) -> Result<()> {
        ca.sans().iter().try_for_each(|san| self.check_san(san, "spec.certificate"))?;
        self.check_directory_name(&ca.parse()?.subject, "spec.certificate")
    }

    fn check_san(&self, san: &San, field: &'static str) -> Result<()> {
        self.check_name(NameRef::from_san(san), field, || ConstrainedName::San(san.clone()))
    }

    fn check_directory_name(&self, subject: &X509Name, field: &'static str) -> Result<()> {
        for email in subject.iter_email().filter_map(name::decode_attribute_value) {
            let (local_part, host) = email.rsplit_once('@').unwrap_or((&email, ""));
            self.check_name(NameRef::Email { local_part, host }, field, || {
                ConstrainedName::SubjectEmail(email.clone())
            })?;
        }
        if subject.iter().next().is_none() {
            return Ok(());
        }
        let describe_name = || ConstrainedName::Subject(name::format_name(subject));
        self.check_name(NameRef::Directory(&name::canonicalize(subject)), field, describe_name)
    }

    fn check_name(
        &self,
        name: NameRef,
        field: &'static str,
        describe_name: impl FnOnce() -> ConstrainedName,
    ) -> Result<()> {
        let Some(failure) = self.find_failure(name) else { return Ok(()) };
        let ca_subject = self.ca_subject.clone();
        Err(Error::NameConstraint(Box::new(NameConstraintViolation {
            field,
            name: describe_name(),
            ca_subject,
            failure,
        })))
    }

    fn find_failure(&self, name: NameRef) -> Option<ConstraintFailure> {
        let excludes =
            |base: &&SubtreeBase| matches!(base.match_name(name), SubtreeMatch::Inside | SubtreeMatch::Ambiguous);
        if let Some(base) = self.excluded.iter().find(excludes) {
            return Some(ConstraintFailure::Excluded { subtree: base.to_string() });
        }
        if self.permitted.iter().any(|base| base.match_name(name) == SubtreeMatch::Inside) {
            return None;
        }
        // A type of name that has no permitted subtree is unconstrained.
        let applicable = self.permitted.iter().filter(|base| base.match_name(name) != SubtreeMatch::NotApplicable);
        let permitted_subtrees: Vec<_> = applicable.take(MAX_REPORTED_SUBTREES).map(ToString::to_string).collect();
        (!permitted_subtrees.is_empty()).then_some(ConstraintFailure::NotPermitted { permitted_subtrees })
    }
}

impl SubtreeBase {
    /// Returns `None` for a type of name that this service never issues.
    fn from_subtree(subtree: &GeneralSubtree) -> Option<Self> {
        Some(match &subtree.base {
            GeneralName::DNSName(domain) => Self::Dns((*domain).to_owned()),
            GeneralName::RFC822Name(address) => Self::Email((*address).to_owned()),
            GeneralName::URI(host) => Self::Uri((*host).to_owned()),
            GeneralName::IPAddress(range) => Self::Ip(range.to_vec()),
            GeneralName::DirectoryName(prefix) => {
                Self::Directory { prefix: name::canonicalize(prefix), text: name::format_name(prefix) }
            }
            GeneralName::OtherName(..) => Self::OtherName,
            _ => return None,
        })
    }

    fn match_name(&self, name: NameRef) -> SubtreeMatch {
        let is_inside = match (self, name) {
            (Self::Dns(base), NameRef::Dns(host)) => return match_dns_name(base, host),
            (Self::Email(_), NameRef::Email { host: "", .. }) => return SubtreeMatch::Ambiguous,
            (Self::Email(base), NameRef::Email { local_part, host }) => match base.rsplit_once('@') {
                Some((base_local_part, base_host)) => {
                    (base_local_part.is_empty() || base_local_part == local_part)
                        && host.eq_ignore_ascii_case(base_host)
                }
                None => matches_host(base, host),
            },
            (Self::Uri(base), NameRef::Uri(uri)) => match parse_uri_host(uri) {
                Some(host) => matches_host(base, host),
                None => return SubtreeMatch::Ambiguous,
            },
            (Self::Ip(range), NameRef::Ip(IpAddr::V4(address))) => contains_address(range, &address.octets()),
            (Self::Ip(range), NameRef::Ip(IpAddr::V6(address))) => contains_address(range, &address.octets()),
            (Self::Directory { prefix, .. }, NameRef::Directory(subject)) => subject.starts_with(prefix),
            (Self::OtherName, NameRef::OtherName) => return SubtreeMatch::Ambiguous,
            _ => return SubtreeMatch::NotApplicable,
        };
        if is_inside { SubtreeMatch::Inside } else { SubtreeMatch::Outside }
    }
}

impl Display for SubtreeBase {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Dns(domain) => write!(f, "DNS:{domain}"),
            Self::Email(address) => write!(f, "email:{address}"),
            Self::Uri(host) => write!(f, "URI:{host}"),
            Self::Ip(range) => {
                let (address, mask) = range.split_at(range.len() / 2);
                let prefix_length: u32 = mask.iter().map(|byte| byte.count_ones()).sum();
                match name::parse_ip_address(address) {
                    Some(address) => write!(f, "IP:{address}/{prefix_length}"),
                    None => write!(f, "a malformed IP range"),
                }
            }
            Self::Directory { text, .. } => write!(f, "subjects under {text}"),
            Self::OtherName => write!(f, "an otherName, which verifiers cannot compare"),
        }
    }
}

impl<'a> NameRef<'a> {
    fn from_san(san: &'a San) -> Self {
        match san {
            San::Dns(host) => Self::Dns(host.as_str()),
            San::Email(mailbox) => Self::Email { local_part: mailbox.local(), host: mailbox.domain().as_str() },
            San::Uri(uri) => Self::Uri(uri.as_str()),
            San::Ip(address) => Self::Ip(*address),
            San::Upn(_) => Self::OtherName,
        }
    }
}

/// The base `example.com` matches itself and its subdomains, `.example.com` only its subdomains, and an empty base
/// every name.
fn match_dns_name(base: &str, host: &str) -> SubtreeMatch {
    if base.is_empty() || matches_host(base, host) || is_subdomain(host, base) {
        return SubtreeMatch::Inside;
    }
    // `*.example.com` would also be valid for an excluded `secret.example.com`.
    match (host.strip_prefix("*."), base.split_once('.')) {
        (Some(parent), Some((_, base_parent))) if parent.eq_ignore_ascii_case(base_parent) => SubtreeMatch::Ambiguous,
        _ => SubtreeMatch::Outside,
    }
}

/// For email addresses and URIs, `base` matches one host or, with a leading dot, all subdomains.
fn matches_host(base: &str, host: &str) -> bool {
    base.strip_prefix('.').map_or_else(|| host.eq_ignore_ascii_case(base), |domain| is_subdomain(host, domain))
}

fn is_subdomain(host: &str, domain: &str) -> bool {
    let parts = host.len().checked_sub(domain.len()).and_then(|index| host.split_at_checked(index));
    parts.is_some_and(|(labels, suffix)| labels.ends_with('.') && suffix.eq_ignore_ascii_case(domain))
}

fn contains_address(range: &[u8], address: &[u8]) -> bool {
    let (network, mask) = range.split_at(range.len() / 2);
    range.len() == 2 * address.len() && address.iter().zip(network).zip(mask).all(|((a, b), mask)| a & mask == b & mask)
}

/// Returns the host if OpenSSL and RFC 3986 agree on it. OpenSSL ends it at the first colon, even one in the path.
fn parse_uri_host(uri: &str) -> Option<&str> {
    let rest = uri.split_once(':')?.1.strip_prefix("//")?;
    let host = rest.split_once(':').or_else(|| rest.split_once('/')).map_or(rest, |(host, _)| host);
    let has_userinfo = rest.split(['/', '?', '#']).next()?.contains('@');
    let is_unambiguous = !host.is_empty() && !host.ends_with('.') && !host.contains(['/', '?', '#', '[', '%']);
    (is_unambiguous && !has_userinfo).then_some(host)
}

fn is_host_name(common_name: &str) -> bool {
    let is_label = |label: &str| {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'*');
        !label.is_empty() && !label.starts_with('-') && !label.ends_with('-') && label.bytes().all(is_allowed)
    };
    common_name.contains('.') && common_name.split('.').all(is_label)
}
