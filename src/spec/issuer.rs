//! The normalized spec of an X.509 or SSH issuer.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::field_error::FieldErrors;
use super::field_reader::FieldReader;
use super::key::KeyAlgorithm;
use super::name::Name;
use super::time::Duration;
use super::x509::{NameConstraints, Subject};
use super::{schema, ssh, x509};

/// The fields that apply only if this server signs the CA certificate.
const SIGNING_FIELDS: [&str; 4] = ["lifetime", "parent", "path_length", "name_constraints"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IssuerSpec {
    #[serde(flatten)]
    pub origin: Origin,
    pub key_version: u32,
    pub activate_after: Option<Duration>,
}

/// The source of an issuer's key and certificate.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "origin", rename_all = "snake_case")]
pub enum Origin {
    /// An X.509 CA whose key this server generates and whose certificate it signs.
    #[serde(rename = "made")]
    GeneratedX509(GeneratedCa),
    /// An X.509 CA whose key this server generates and whose certificate an offline root signs.
    External {
        key: KeyParameters,
        subject: Subject,
    },
    /// An SSH CA whose key this server generates.
    #[serde(rename = "generated")]
    GeneratedSsh {
        key: KeyParameters,
    },
    Imported,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GeneratedCa {
    pub key: KeyParameters,
    pub subject: Subject,
    pub lifetime: Duration,
    pub parent: Option<Name>,
    pub path_length: Option<u8>,
    pub name_constraints: NameConstraints,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyParameters {
    pub algorithm: KeyAlgorithm,
}

/// The parts of an issuer's spec that only a key rotation may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IssuerIdentity<'a> {
    pub algorithm: KeyAlgorithm,
    /// `None` for an SSH issuer.
    pub subject: Option<&'a Subject>,
}

/// A spec as it was sent. An omitted subject is empty, and an omitted algorithm has its default value.
pub struct ParsedIssuer {
    pub spec: IssuerSpec,
    /// True if the spec sets `key.algorithm`.
    pub has_algorithm: bool,
    /// The `certificate` field, which the `pki` layer parses.
    pub certificate_pem: Option<String>,
}

impl Origin {
    /// Returns `None` for an import, whose spec sets neither the algorithm nor the subject.
    pub fn identity(&self) -> Option<IssuerIdentity<'_>> {
        match self {
            Self::GeneratedX509(GeneratedCa { key, subject, .. }) | Self::External { key, subject } => {
                Some(IssuerIdentity { algorithm: key.algorithm, subject: Some(subject) })
            }
            Self::GeneratedSsh { key } => Some(IssuerIdentity { algorithm: key.algorithm, subject: None }),
            Self::Imported => None,
        }
    }

    pub fn key_mut(&mut self) -> Option<&mut KeyParameters> {
        match self {
            Self::GeneratedX509(GeneratedCa { key, .. }) | Self::External { key, .. } | Self::GeneratedSsh { key } => {
                Some(key)
            }
            Self::Imported => None,
        }
    }

    pub fn subject_mut(&mut self) -> Option<&mut Subject> {
        match self {
            Self::GeneratedX509(GeneratedCa { subject, .. }) | Self::External { subject, .. } => Some(subject),
            Self::GeneratedSsh { .. } | Self::Imported => None,
        }
    }
}

impl IssuerSpec {
    pub fn parse_x509(value: &Value, errors: &FieldErrors) -> ParsedIssuer {
        let spec = FieldReader::open(value, "spec", schema::X509IssuerSpec::FIELDS, errors);
        let algorithm = parse_algorithm(&spec);
        let key = KeyParameters { algorithm: algorithm.unwrap_or(x509::DEFAULT_KEY_ALGORITHM) };
        let origin = match (spec.read_bool("import"), spec.read_bool("external")) {
            (Some(true), _) => {
                spec.reject_conflicts("import", &SIGNING_FIELDS);
                spec.reject_conflicts("import", &["subject", "subject_dn", "key", "external"]);
                Origin::Imported
            }
            (_, Some(true)) => {
                spec.reject_conflicts("external", &SIGNING_FIELDS);
                Origin::External { key, subject: Subject::from_fields(&spec) }
            }
            _ => Origin::GeneratedX509(parse_generated_ca(&spec, key)),
        };
        ParsedIssuer {
            spec: Self::parse_with_origin(&spec, origin),
            has_algorithm: algorithm.is_some(),
            certificate_pem: spec.read_str("certificate").map(Into::into),
        }
    }

    pub fn parse_ssh(value: &Value, errors: &FieldErrors) -> ParsedIssuer {
        let spec = FieldReader::open(value, "spec", schema::SshIssuerSpec::FIELDS, errors);
        let algorithm = parse_algorithm(&spec);
        let origin = if spec.read_bool("import") == Some(true) {
            spec.reject_conflicts("import", &["key"]);
            Origin::Imported
        } else {
            Origin::GeneratedSsh { key: KeyParameters { algorithm: algorithm.unwrap_or(ssh::DEFAULT_KEY_ALGORITHM) } }
        };
        ParsedIssuer {
            spec: Self::parse_with_origin(&spec, origin),
            has_algorithm: algorithm.is_some(),
            certificate_pem: None,
        }
    }

    fn parse_with_origin(spec: &FieldReader, origin: Origin) -> Self {
        let key_version = spec.read_integer("key_version", 1..=1_000_000_000).unwrap_or(1);
        Self { origin, key_version, activate_after: spec.parse("activate_after") }
    }
}

fn parse_generated_ca(spec: &FieldReader, key: KeyParameters) -> GeneratedCa {
    if spec.has("certificate") {
        spec.add_error("certificate", "requires `\"import\": true` or `\"external\": true`");
    }
    spec.reject_blank("parent");
    let parent: Option<Name> = spec.parse("parent");
    let default_years = if parent.is_none() { 20 } else { 5 };
    GeneratedCa {
        key,
        subject: Subject::from_fields(spec),
        lifetime: spec.parse_with("lifetime", Duration::parse_positive).unwrap_or(Duration::days(default_years * 365)),
        parent,
        path_length: spec.read_integer("path_length", 0..=255),
        name_constraints: NameConstraints::from_fields(spec),
    }
}

fn parse_algorithm(spec: &FieldReader) -> Option<KeyAlgorithm> {
    spec.read_object("key", schema::IssuerKeySpec::FIELDS).parse("algorithm")
}
