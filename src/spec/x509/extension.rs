//! Extensions that a caller supplies as DER.

use std::{collections::BTreeSet, fmt, str::FromStr};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::oid::{Oid, OidError};
use crate::spec::{FieldReader, schema, serde_as_text};

const MAX_VALUE_BYTES: usize = 16 * 1024;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Extension {
    pub oid: Oid,
    pub critical: bool,
    value: Der,
}

impl Extension {
    pub fn value(&self) -> &[u8] {
        &self.value.0
    }

    /// Parses the `extensions` field of `spec`.
    pub fn parse_all(spec: &FieldReader) -> BTreeSet<Self> {
        let mut extensions = BTreeSet::<Self>::new();
        for (index, item) in spec.read_array("extensions", 32).iter().enumerate() {
            let path = spec.field_path(&format!("extensions[{index}]"));
            let fields = FieldReader::open(item, path, schema::Extension::FIELDS, spec.errors());
            let Some(extension) = Self::from_fields(&fields) else { continue };
            if extensions.iter().any(|earlier| earlier.oid == extension.oid && *earlier != extension) {
                fields.add_error("oid", "is given twice, but a certificate may contain each extension only once");
            }
            extensions.insert(extension);
        }
        extensions
    }

    fn from_fields(fields: &FieldReader) -> Option<Self> {
        fields.require("oid", "the extension's OID");
        fields.require("value", "its DER encoding in base64");
        let oid = fields.parse_with("oid", parse_unreserved_oid);
        let (critical, value) = (fields.read_bool("critical").unwrap_or(false), fields.parse("value"));
        Some(Self { oid: oid?, critical, value: value? })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
enum ExtensionError {
    #[error(transparent)]
    InvalidOid(#[from] OidError),
    #[error("is set by the server: use `{field}`")]
    SetByField { field: &'static str },
    #[error("is set by the server")]
    SetByServer,
    #[error("is allowed only in a CA's certificate")]
    CaOnly,
    #[error("changes how the chain is verified, and is not supported")]
    AffectsPathValidation,
    #[error("is not base64")]
    NotBase64,
    #[error("is larger than 16 KiB")]
    TooLarge,
    #[error("is not exactly one DER value")]
    NotDer,
}

fn parse_unreserved_oid(text: &str) -> Result<Oid, ExtensionError> {
    let oid: Oid = text.parse()?;
    Err(match oid.arcs() {
        [2, 5, 29, 15] => ExtensionError::SetByField { field: "key_usages" },
        [2, 5, 29, 17] => ExtensionError::SetByField { field: "sans" },
        [2, 5, 29, 37] => ExtensionError::SetByField { field: "usages" },
        [2, 5, 29, 14 | 19 | 31 | 35] | [1, 3, 6, 1, 5, 5, 7, 1, 1] => ExtensionError::SetByServer,
        [2, 5, 29, 30 | 33 | 36 | 54] => ExtensionError::CaOnly,
        // Address blocks (RFC 3779), proxy certificates (RFC 3820) and Netscape's certificate type.
        [1, 3, 6, 1, 5, 5, 7, 1, 7 | 8 | 14] | [2, 16, 840, 1, 113_730, 1, 1] => ExtensionError::AffectsPathValidation,
        _ => return Ok(oid),
    })
}

/// Exactly one DER value, written as base64.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Der(Vec<u8>);

impl FromStr for Der {
    type Err = ExtensionError;

    fn from_str(text: &str) -> Result<Self, ExtensionError> {
        let bytes = BASE64_STANDARD
            .decode(text.split_whitespace().collect::<String>())
            .map_err(|_| ExtensionError::NotBase64)?;
        if bytes.len() > MAX_VALUE_BYTES {
            return Err(ExtensionError::TooLarge);
        }
        yasna::parse_der(&bytes, |reader| reader.read_der()).map_err(|_| ExtensionError::NotDer)?;
        Ok(Self(bytes))
    }
}

impl fmt::Display for Der {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&BASE64_STANDARD.encode(&self.0))
    }
}

serde_as_text!(Der);
