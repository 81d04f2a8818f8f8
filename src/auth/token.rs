//! The normalized spec of a bearer token.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{grant::Grant, schema};
use crate::policy::Claims;
use crate::spec::{Duration, FieldErrors, FieldReader};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TokenSpec {
    #[serde(flatten)]
    pub(super) grant: Grant,
    #[serde(default)]
    pub(super) claims: Claims,
    /// Measured from the token's creation. If `None`, the token is valid until it is deleted.
    pub lifetime: Option<Duration>,
}

impl TokenSpec {
    pub fn parse(spec: &Value, errors: &FieldErrors) -> Option<Self> {
        let spec = FieldReader::open(spec, "spec", schema::TokenSpec::FIELDS, errors);
        let lifetime = spec.parse_with("lifetime", Duration::parse_positive);
        Some(Self { grant: Grant::parse(&spec), claims: Claims::parse(&spec), lifetime })
    }
}
