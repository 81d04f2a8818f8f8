//! One attribute of a distinguished name, and the table of known attribute types.

use unicode_normalization::UnicodeNormalization;

use super::oid::{Oid, OidError};
use crate::spec::{TextError, UnknownKeyError, keywords_match, validate_text};

/// A value that is valid for its type: trimmed, in NFC, and within the bounds of RFC 5280 appendix A.1.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Attribute {
    oid: Oid,
    value: String,
}

/// The ASN.1 type that a value is encoded as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StringType {
    Utf8,
    Printable,
    Ia5,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AttributeError {
    #[error(transparent)]
    UnknownType(#[from] UnknownKeyError),
    #[error(transparent)]
    InvalidOid(#[from] OidError),
    #[error(transparent)]
    Text(#[from] TextError),
    #[error("a country must be a two-letter code, as in DE")]
    InvalidCountry,
    #[error("{type_name} is empty")]
    Empty { type_name: String },
    #[error("a CN must be at most 64 characters: put a long host name in `sans` instead")]
    CommonNameTooLong,
    #[error("{type_name} must be at most {max_length} characters")]
    TooLong { type_name: String, max_length: usize },
    #[error("{type_name} may contain only letters, digits, spaces and '()+,-./:=?")]
    NotPrintable { type_name: String },
    #[error("{type_name} must be ASCII")]
    NotAscii { type_name: String },
}

impl Attribute {
    pub fn new(oid: Oid, value: &str) -> Result<Self, AttributeError> {
        let mut value: String = validate_text(value.trim(), 1024)?.nfc().collect();
        let max_length = find_known_type(&oid).map_or(256, |known| known.max_length);
        if oid.arcs() == COUNTRY {
            if value.len() != 2 || !value.bytes().all(|b| b.is_ascii_alphabetic()) {
                return Err(AttributeError::InvalidCountry);
            }
            value.make_ascii_uppercase();
        }
        let is_printable = |b: u8| b.is_ascii_alphanumeric() || b" '()+,-./:=?".contains(&b);
        let length = value.chars().count();
        let attribute = Self { oid, value };
        Err(match attribute.string_type() {
            _ if length == 0 => AttributeError::Empty { type_name: attribute.type_name() },
            _ if length > max_length && attribute.is_common_name() => AttributeError::CommonNameTooLong,
            _ if length > max_length => AttributeError::TooLong { type_name: attribute.type_name(), max_length },
            StringType::Printable if !attribute.value.bytes().all(is_printable) => {
                AttributeError::NotPrintable { type_name: attribute.type_name() }
            }
            StringType::Ia5 if !attribute.value.is_ascii() => {
                AttributeError::NotAscii { type_name: attribute.type_name() }
            }
            _ => return Ok(attribute),
        })
    }

    /// Parses an attribute type from any of its known names, or from a dotted OID.
    pub fn parse_type(name: &str) -> Result<Oid, AttributeError> {
        match KNOWN_TYPES.iter().find(|known| known.names.iter().any(|known_name| keywords_match(known_name, name))) {
            Some(known) => Ok(Oid::from_arcs(known.arcs)),
            None if name.trim().starts_with(|c: char| c.is_ascii_digit()) => Ok(name.parse()?),
            None => {
                let known_names: Vec<_> = KNOWN_TYPES.iter().flat_map(|known| known.names).copied().collect();
                Err(UnknownKeyError::new(name, &known_names).into())
            }
        }
    }

    pub fn oid(&self) -> &Oid {
        &self.oid
    }

    pub fn value(&self) -> &str {
        &self.value
    }

    pub fn is_common_name(&self) -> bool {
        self.oid.arcs() == COMMON_NAME
    }

    pub fn string_type(&self) -> StringType {
        find_known_type(&self.oid).map_or(StringType::Utf8, |known| known.string_type)
    }

    pub fn type_name(&self) -> String {
        Self::format_type(&self.oid)
    }

    /// Returns the canonical name of an attribute type, or its dotted OID if it has none.
    pub fn format_type(oid: &Oid) -> String {
        find_known_type(oid).and_then(|known| known.names.first()).map_or_else(|| oid.to_string(), |&name| name.into())
    }

    /// Its position in a subject that was written as a map: C, ST, L, O, OU, CN, then the others by OID.
    pub(super) fn sort_index(&self) -> usize {
        KNOWN_TYPES.iter().take(6).position(|known| known.arcs == self.oid.arcs()).unwrap_or(usize::MAX)
    }
}

struct KnownType {
    arcs: &'static [u64],
    /// The first name is the canonical one.
    names: &'static [&'static str],
    string_type: StringType,
    max_length: usize,
}

fn find_known_type(oid: &Oid) -> Option<&'static KnownType> {
    KNOWN_TYPES.iter().find(|known| known.arcs == oid.arcs())
}

const COUNTRY: &[u64] = &[2, 5, 4, 6];
const COMMON_NAME: &[u64] = &[2, 5, 4, 3];

const KNOWN_TYPES: &[KnownType] = {
    use StringType::{Ia5, Printable, Utf8};
    const fn row(
        arcs: &'static [u64],
        names: &'static [&'static str],
        string_type: StringType,
        max_length: usize,
    ) -> KnownType {
        KnownType { arcs, names, string_type, max_length }
    }
    &[
        row(COUNTRY, &["C", "countryName", "country"], Printable, 2),
        row(&[2, 5, 4, 8], &["ST", "stateOrProvinceName", "state", "province", "S"], Utf8, 128),
        row(&[2, 5, 4, 7], &["L", "localityName", "locality"], Utf8, 128),
        row(&[2, 5, 4, 10], &["O", "organizationName", "organization"], Utf8, 64),
        row(&[2, 5, 4, 11], &["OU", "organizationalUnitName", "organizationalUnit"], Utf8, 64),
        row(COMMON_NAME, &["CN", "commonName"], Utf8, 64),
        row(&[2, 5, 4, 4], &["SN", "surname"], Utf8, 256),
        row(&[2, 5, 4, 5], &["serialNumber"], Printable, 64),
        row(&[2, 5, 4, 9], &["street", "streetAddress"], Utf8, 128),
        row(&[2, 5, 4, 12], &["title"], Utf8, 64),
        row(&[2, 5, 4, 13], &["description"], Utf8, 1024),
        row(&[2, 5, 4, 15], &["businessCategory"], Utf8, 128),
        row(&[2, 5, 4, 17], &["postalCode"], Utf8, 40),
        row(&[2, 5, 4, 42], &["GN", "givenName"], Utf8, 256),
        row(&[2, 5, 4, 43], &["initials"], Utf8, 256),
        row(&[2, 5, 4, 44], &["generationQualifier"], Utf8, 256),
        row(&[2, 5, 4, 46], &["dnQualifier"], Printable, 256),
        row(&[2, 5, 4, 65], &["pseudonym"], Utf8, 128),
        row(&[2, 5, 4, 97], &["organizationIdentifier"], Utf8, 256),
        row(&[0, 9, 2342, 19_200_300, 100, 1, 1], &["UID", "userId"], Utf8, 256),
        row(&[0, 9, 2342, 19_200_300, 100, 1, 25], &["DC", "domainComponent"], Ia5, 63),
        row(&[1, 2, 840, 113_549, 1, 9, 1], &["emailAddress", "email", "E"], Ia5, 255),
    ]
};
