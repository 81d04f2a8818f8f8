//! Distinguished names, parsed from a map, an RFC 4514 string or OpenSSL's slash-separated format.

use std::fmt::{self, Write};
use std::str::FromStr;

use super::attribute::{Attribute, AttributeError};
use super::san::San;
use crate::spec::{FieldReader, serde_as_text};

const MAX_ATTRIBUTES: usize = 64;

/// Relative distinguished names (RDNs) in encoding order. Each is a sorted set, nearly always of one attribute.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Subject(Vec<Vec<Attribute>>);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SubjectError {
    #[error("has more than {MAX_ATTRIBUTES} attributes")]
    TooManyAttributes,
    #[error("has more than {MAX_ATTRIBUTES} attributes, including those from the policy's defaults")]
    TooManyAttributesWithDefaults,
    #[error("each part must be TYPE=value: put a backslash before a `,`, `+` or `/` inside a value")]
    MissingEqualsSign,
    #[error("`{name}` {cause}")]
    InvalidType { name: String, cause: AttributeError },
    #[error("a value in hex or in quotes is not supported: write it as text, with a backslash before `,`")]
    HexOrQuotedValue,
    #[error("a value ends in an unescaped backslash")]
    TrailingBackslash,
    #[error("a value's escape sequences are not valid UTF-8")]
    InvalidUtf8,
    #[error(transparent)]
    InvalidValue(#[from] AttributeError),
}

impl Subject {
    pub fn from_rdns(mut rdns: Vec<Vec<Attribute>>) -> Result<Self, SubjectError> {
        if rdns.iter().map(Vec::len).sum::<usize>() > MAX_ATTRIBUTES {
            return Err(SubjectError::TooManyAttributes);
        }
        rdns.retain(|rdn| !rdn.is_empty());
        for rdn in &mut rdns {
            rdn.sort();
            rdn.dedup();
        }
        Ok(Self(rdns))
    }

    pub fn from_common_name(name: &str) -> Result<Self, AttributeError> {
        Ok(Self(vec![vec![Attribute::new(Attribute::parse_type("CN")?, name)?]]))
    }

    /// Parses the `subject` or `subject_dn` field of `spec`.
    pub(in crate::spec) fn from_fields(spec: &FieldReader) -> Self {
        spec.reject_conflicts("subject", &["subject_dn"]);
        if spec.get("subject").is_some_and(|subject| subject.is_string()) {
            spec.add_error(
                "subject",
                "must be a map, as in {\"CN\": \"web\"}; use `subject_dn` for a string such as CN=web",
            );
            return Self::default();
        }
        let map = spec.read_map("subject");
        let mut attributes: Vec<Attribute> = Vec::new();
        for key in map.keys().take(MAX_ATTRIBUTES + 1) {
            let oid = map.check(key, Attribute::parse_type(key));
            let Some((oid, value)) = oid.zip(map.read_str(key).filter(|value| !value.trim().is_empty())) else {
                continue;
            };
            let Some(attribute) = map.check(key, Attribute::new(oid, value)) else { continue };
            match attributes.iter().find(|earlier| earlier.oid() == attribute.oid()) {
                None => attributes.push(attribute),
                Some(earlier) if *earlier == attribute => {}
                Some(_) => {
                    map.add_error(key, "is also set under another name: use `subject_dn` to repeat an attribute")
                }
            }
        }
        if map.keys().count() > MAX_ATTRIBUTES {
            spec.add_limit_error("subject", map.keys().count(), MAX_ATTRIBUTES);
        }
        spec.parse_with("subject_dn", str::parse).unwrap_or_else(|| Self::from_unordered_attributes(attributes))
    }

    pub fn rdns(&self) -> &[Vec<Attribute>] {
        &self.0
    }

    pub fn attributes(&self) -> impl Iterator<Item = &Attribute> {
        self.0.iter().flatten()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns each CN that is a DNS name or an IP address, as a SAN.
    pub fn host_names(&self) -> impl Iterator<Item = San> {
        let names = self.attributes().filter(|attribute| attribute.is_common_name()).map(Attribute::value);
        // A single word such as "Müller" converts to a valid A-label, but is a person's name.
        names
            .filter(|name| name.is_ascii() || name.contains('.'))
            .filter_map(|name| name.parse().map(San::Ip).ok().or_else(|| name.parse().map(San::Dns).ok()))
    }

    /// Adds each attribute of `defaults` whose type is missing, at its conventional position.
    pub(in crate::spec) fn with_defaults(mut self, defaults: Self) -> Result<Self, SubjectError> {
        if self.is_empty() {
            return Ok(defaults);
        }
        let is_missing = |default: &&Attribute| !self.attributes().any(|existing| existing.oid() == default.oid());
        for default in defaults.attributes().filter(is_missing).cloned().collect::<Vec<_>>() {
            let sort_key = |attribute: &Attribute| (attribute.sort_index(), attribute.oid().clone());
            let index = self
                .0
                .iter()
                .position(|rdn| rdn.first().is_some_and(|existing| sort_key(existing) > sort_key(&default)));
            self.0.insert(index.unwrap_or(self.0.len()), vec![default]);
        }
        Self::from_rdns(self.0).map_err(|_| SubjectError::TooManyAttributesWithDefaults)
    }

    fn from_unordered_attributes(mut attributes: Vec<Attribute>) -> Self {
        attributes.sort_by(|a, b| (a.sort_index(), a).cmp(&(b.sort_index(), b)));
        Self(attributes.into_iter().map(|attribute| vec![attribute]).collect())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum DnFormat {
    /// `CN=web,O=Shop`
    Rfc4514,
    /// `/O=Shop/CN=web`
    OpenSsl,
}

impl FromStr for Subject {
    type Err = SubjectError;

    fn from_str(text: &str) -> Result<Self, SubjectError> {
        let text = text.trim();
        let (body, format) = text.strip_prefix('/').map_or((text, DnFormat::Rfc4514), |body| (body, DnFormat::OpenSsl));
        let separator = if format == DnFormat::Rfc4514 { ',' } else { '/' };
        let parse_rdn = |rdn| split_unescaped(rdn, '+').map(|part| parse_attribute(part, format)).collect();
        let parts = split_unescaped(body, separator).filter(|rdn| !rdn.trim().is_empty());
        let mut rdns = parts.map(parse_rdn).collect::<Result<Vec<_>, _>>()?;
        if format == DnFormat::Rfc4514 {
            // RFC 4514 section 2.1 lists the RDNs in reverse order.
            rdns.reverse();
        }
        Self::from_rdns(rdns)
    }
}

fn split_unescaped(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut escaped = false;
    text.split(move |c| {
        let is_separator = c == separator && !escaped;
        escaped = c == '\\' && !escaped;
        is_separator
    })
}

fn parse_attribute(part: &str, format: DnFormat) -> Result<Attribute, SubjectError> {
    let (name, value) = part.split_once('=').ok_or(SubjectError::MissingEqualsSign)?;
    let oid = Attribute::parse_type(name)
        .map_err(|cause| SubjectError::InvalidType { name: format!("{:.40}", name.trim()), cause })?;
    let is_rfc4514 = format == DnFormat::Rfc4514;
    if is_rfc4514 && value.trim_start().starts_with(['#', '"']) {
        return Err(SubjectError::HexOrQuotedValue);
    }
    let mut bytes = Vec::with_capacity(value.len());
    let mut rest = value.as_bytes();
    loop {
        rest = match rest {
            [] => break,
            // RFC 4514 section 3.
            [b'\\', a, b, rest @ ..] if is_rfc4514 && a.is_ascii_hexdigit() && b.is_ascii_hexdigit() => {
                bytes.extend(hex::decode([*a, *b]).unwrap_or_default());
                rest
            }
            [b'\\'] => return Err(SubjectError::TrailingBackslash),
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => {
                bytes.push(*byte);
                rest
            }
        };
    }
    Ok(Attribute::new(oid, str::from_utf8(&bytes).map_err(|_| SubjectError::InvalidUtf8)?)?)
}

/// RFC 4514 section 2.
impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        for rdn in self.0.iter().rev() {
            for attribute in rdn {
                write!(f, "{separator}{}=", attribute.type_name())?;
                for (i, c) in attribute.value().chars().enumerate() {
                    if "\"+,;<>\\".contains(c) || (i == 0 && c == '#') {
                        f.write_char('\\')?;
                    }
                    f.write_char(c)?;
                }
                separator = "+";
            }
            separator = ",";
        }
        Ok(())
    }
}

serde_as_text!(Subject);
