//! Subject alternative names (RFC 5280 section 4.2.1.6), in canonical form.

use std::{fmt, net::IpAddr, str::FromStr};

use crate::spec::{TextError, keywords, keywords_match, serde_as_text, validate_text};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum San {
    Dns(DnsName),
    Ip(IpAddr),
    Uri(Uri),
    Email(Mailbox),
    /// A Microsoft user principal name.
    Upn(Mailbox),
}

keywords! {
    /// The prefix that states a name's type.
    SanType { Dns = "DNS", Ip = "IP" | "IP Address", Uri = "URI", Email = "email", Upn = "UPN" }
}

/// An unvalidated name or pattern, with its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypedName<'a> {
    pub san_type: SanType,
    /// The text after the type prefix, if there was one.
    pub name: &'a str,
}

impl SanType {
    /// Splits the type prefix off a name or a pattern. If there is no prefix, the type is inferred from the syntax.
    pub fn split(text: &str) -> TypedName<'_> {
        let text = text.trim();
        if let Some((prefix, name)) = text.split_once(':')
            && let Ok(san_type) = prefix.parse()
        {
            return TypedName { san_type, name: name.trim() };
        }
        let address = text.split('/').next().unwrap_or(text).trim_matches(['[', ']']);
        let san_type = if address.parse::<IpAddr>().is_ok() {
            Self::Ip
        } else if text.contains("://") || text.get(..4).is_some_and(|scheme| keywords_match(scheme, "urn:")) {
            Self::Uri
        } else if text.contains('@') {
            Self::Email
        } else {
            Self::Dns
        };
        TypedName { san_type, name: text }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SanError {
    #[error(transparent)]
    Dns(#[from] DnsNameError),
    #[error("is not a single IP address")]
    InvalidIpAddress,
    #[error(transparent)]
    Uri(#[from] UriError),
    #[error("an email address must be ASCII before the @")]
    NonAsciiLocalPart,
    #[error(transparent)]
    Mailbox(#[from] MailboxError),
}

impl FromStr for San {
    type Err = SanError;

    fn from_str(text: &str) -> Result<Self, SanError> {
        let TypedName { san_type, name } = SanType::split(text);
        Ok(match san_type {
            SanType::Dns => Self::Dns(name.parse()?),
            SanType::Ip => Self::Ip(name.trim_matches(['[', ']']).parse().map_err(|_| SanError::InvalidIpAddress)?),
            SanType::Uri => Self::Uri(name.parse()?),
            SanType::Email if !name.split('@').next().is_some_and(str::is_ascii) => {
                return Err(SanError::NonAsciiLocalPart);
            }
            SanType::Email => Self::Email(name.parse()?),
            SanType::Upn => Self::Upn(name.parse()?),
        })
    }
}

impl fmt::Display for San {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dns(name) => write!(f, "DNS:{}", name.0),
            Self::Ip(address) => write!(f, "IP:{address}"),
            Self::Uri(uri) => write!(f, "URI:{}", uri.0),
            Self::Email(mailbox) => write!(f, "email:{mailbox}"),
            Self::Upn(mailbox) => write!(f, "UPN:{mailbox}"),
        }
    }
}

serde_as_text!(San);

/// A host name in lowercase A-labels with no trailing dot. Its first label may be `*`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DnsName(String);

impl DnsName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_wildcard(&self) -> bool {
        self.0.starts_with('*')
    }

    /// Parses a name that must not be a wildcard.
    pub fn parse_exact(text: &str) -> Result<Self, DnsNameError> {
        Some(text.parse::<Self>()?).filter(|name| !name.is_wildcard()).ok_or(DnsNameError::WildcardNotAllowed)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DnsNameError {
    #[error("is longer than 253 characters, the limit for a DNS name")]
    TooLong,
    #[error("is not a valid internationalized domain name")]
    InvalidIdn,
    #[error("a wildcard must be the entire first label, as in *.shop.internal")]
    MisplacedWildcard,
    #[error("cannot be a wildcard")]
    WildcardNotAllowed,
    #[error("a DNS name cannot contain {character:?}")]
    InvalidCharacter { character: char },
    #[error("each label of a DNS name must be 1 to 63 characters")]
    InvalidLabelLength,
    #[error("a label of a DNS name cannot start or end with `-`")]
    HyphenAtLabelBoundary,
    #[error("is not an IP address, and the last label of a DNS name cannot be a number")]
    NumericLastLabel,
}

impl FromStr for DnsName {
    type Err = DnsNameError;

    fn from_str(text: &str) -> Result<Self, DnsNameError> {
        // Bounds the cost of the IDNA conversion.
        if text.len() > 1024 {
            return Err(DnsNameError::TooLong);
        }
        let ascii = idna::domain_to_ascii_cow(text.as_bytes(), idna::AsciiDenyList::EMPTY)
            .map_err(|_| DnsNameError::InvalidIdn)?;
        let name = ascii.strip_suffix('.').unwrap_or(&ascii);
        if name.len() > 253 {
            return Err(DnsNameError::TooLong);
        }
        let labels = name.strip_prefix("*.").unwrap_or(name);
        for label in labels.split('.') {
            match label.chars().find(|c| !c.is_ascii_alphanumeric() && !matches!(c, '-' | '_')) {
                Some('*') => return Err(DnsNameError::MisplacedWildcard),
                Some(character) => return Err(DnsNameError::InvalidCharacter { character }),
                None if !(1..=63).contains(&label.len()) => {
                    return Err(DnsNameError::InvalidLabelLength);
                }
                None if label.starts_with('-') || label.ends_with('-') => {
                    return Err(DnsNameError::HyphenAtLabelBoundary);
                }
                None => {}
            }
        }
        // RFC 1123 section 2.1. Such a name is usually a mistyped IP address.
        if labels.rsplit('.').next().is_some_and(|last| last.bytes().all(|b| b.is_ascii_digit())) {
            return Err(DnsNameError::NumericLastLabel);
        }
        Ok(Self(name.into()))
    }
}

/// An absolute ASCII URI, without normalization.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Uri(String);

impl Uri {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UriError {
    #[error(transparent)]
    Text(#[from] TextError),
    #[error("a URI must be ASCII with no spaces: percent-encode other characters")]
    InvalidCharacter,
    #[error("is not an absolute URI: {0}")]
    Malformed(url::ParseError),
}

impl FromStr for Uri {
    type Err = UriError;

    fn from_str(text: &str) -> Result<Self, UriError> {
        // RFC 3986 section 2.
        if !validate_text(text, 2000)?.bytes().all(|b| b.is_ascii_graphic() && !b"\"<>\\^`{|}".contains(&b)) {
            return Err(UriError::InvalidCharacter);
        }
        url::Url::parse(text).map_err(UriError::Malformed)?;
        Ok(Self(text.into()))
    }
}

/// `local@domain`. Only the local part is case-sensitive (RFC 5280 section 7.5).
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mailbox {
    local: String,
    domain: DnsName,
}

impl Mailbox {
    pub fn local(&self) -> &str {
        &self.local
    }

    pub fn domain(&self) -> &DnsName {
        &self.domain
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MailboxError {
    #[error("is not of the form name@domain")]
    MissingAtSign,
    #[error("the part before the @ must be 1 to 64 characters, with no space, quote or bracket")]
    InvalidLocalPart,
    #[error("its domain: {0}")]
    Domain(DnsNameError),
}

impl FromStr for Mailbox {
    type Err = MailboxError;

    fn from_str(text: &str) -> Result<Self, MailboxError> {
        let (local, domain) = text.split_once('@').ok_or(MailboxError::MissingAtSign)?;
        // RFC 5322 section 3.2.3.
        let is_atom = |atom: &str| {
            !atom.is_empty() && atom.chars().all(|c| c.is_alphanumeric() || "!#$%&'*+-/=?^_`{|}~".contains(c))
        };
        if local.len() > 64 || !local.split('.').all(is_atom) {
            return Err(MailboxError::InvalidLocalPart);
        }
        Ok(Self { local: local.into(), domain: DnsName::parse_exact(domain).map_err(MailboxError::Domain)? })
    }
}

impl fmt::Display for Mailbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.local, self.domain.0)
    }
}
