//! The claims of a caller: set in its token spec, or asserted by its identity provider.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::error::ClaimError;
use crate::spec::{FieldReader, validate_text};

const MAX_CLAIM_COUNT: usize = 64;
const MAX_NAME_LENGTH: usize = 256;
const MAX_VALUE_LENGTH: usize = 2048;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claims(BTreeMap<String, ClaimValue>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
enum ClaimValue {
    Scalar(String),
    List(Vec<String>),
}

impl ClaimValue {
    /// Matches no pattern and no required claim.
    const UNUSABLE: Self = Self::List(Vec::new());
}

impl Claims {
    /// Parses the `claims` field of a token spec.
    pub fn parse(spec: &FieldReader) -> Self {
        Self(parse_claim_map(spec, |value| parse_claim_value(value).map(ClaimValue::Scalar)))
    }

    /// Names a nested claim by its path, as in `kubernetes.io.namespace`. Ignores values that are not valid claims.
    pub fn from_jwt_payload(payload: &Map<String, Value>) -> Self {
        let mut claims = Self::default();
        claims.insert_flattened("", payload);
        claims
    }

    /// Returns the value that `${name}` expands to, or `None` if the claim is missing or a list.
    pub fn get_scalar(&self, name: &str) -> Option<&str> {
        match self.0.get(name)? {
            ClaimValue::Scalar(value) => Some(value),
            ClaimValue::List(_) => None,
        }
    }

    /// Returns the single value of a scalar claim, or the elements of a list claim.
    pub fn get_values(&self, name: &str) -> &[String] {
        match self.0.get(name) {
            Some(ClaimValue::Scalar(value)) => std::slice::from_ref(value),
            Some(ClaimValue::List(values)) => values,
            None => &[],
        }
    }

    /// Returns a copy without the claims in `names`.
    pub fn without(&self, names: &[&str]) -> Self {
        let mut claims = self.clone();
        claims.0.retain(|name, _| !names.contains(&name.as_str()));
        claims
    }

    fn insert_flattened(&mut self, prefix: &str, object: &Map<String, Value>) {
        for (key, value) in object.iter().filter(|(key, _)| prefix.len() + key.len() <= MAX_NAME_LENGTH) {
            let name = [prefix, key].concat();
            let claim = match value {
                Value::Object(nested) => {
                    self.insert_flattened(&format!("{name}."), nested);
                    continue;
                }
                Value::Array(items) => {
                    ClaimValue::List(items.iter().filter_map(|item| parse_claim_value(item).ok()).collect())
                }
                _ => parse_claim_value(value).map_or(ClaimValue::UNUSABLE, ClaimValue::Scalar),
            };
            // If two claims flatten to the same name, either could be spoofing the other, so neither is used.
            self.0.entry(name).and_modify(|existing| *existing = ClaimValue::UNUSABLE).or_insert(claim);
        }
    }
}

pub fn validate_claim_name(name: &str) -> Result<&str, ClaimError> {
    let is_allowed = |byte: u8| byte.is_ascii_graphic() && !b"${}".contains(&byte);
    match (1..=MAX_NAME_LENGTH).contains(&name.len()) && name.bytes().all(is_allowed) {
        true => Ok(name),
        false => Err(ClaimError::InvalidName { max_length: MAX_NAME_LENGTH }),
    }
}

/// Parses the `claims` field of `spec`.
///
/// An empty value is rejected, not skipped: an unset template variable must not remove a requirement.
pub fn parse_claim_map<T>(
    spec: &FieldReader,
    parse_value: impl Fn(&Value) -> Result<T, ClaimError>,
) -> BTreeMap<String, T> {
    let map = spec.read_map("claims");
    if map.keys().count() > MAX_CLAIM_COUNT {
        spec.add_limit_error("claims", map.keys().count(), MAX_CLAIM_COUNT);
    }
    let parse_entry = |name: &str| {
        let value = map.get_raw(name)?;
        Some((name.to_owned(), map.check(name, validate_claim_name(name).and_then(|_| parse_value(value)))?))
    };
    map.keys().take(MAX_CLAIM_COUNT).filter_map(parse_entry).collect()
}

/// Accepts only values that spec normalization leaves unchanged, so that one caller's claim cannot be normalized
/// into another's.
pub fn parse_claim_value(value: &Value) -> Result<String, ClaimError> {
    match value {
        Value::String(text) if text.is_empty() => Err(ClaimError::EmptyValue),
        Value::String(text) if text.trim() != text => Err(ClaimError::SurroundingWhitespace),
        Value::String(text) if !unicode_normalization::is_nfc(text) => Err(ClaimError::NotNfc),
        Value::String(text) => Ok(validate_text(text, MAX_VALUE_LENGTH)?.into()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(ClaimError::NotScalar),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn get_scalar_returns_only_valid_unambiguous_scalars() {
        let payload = json!({
            "run": 7, "groups": ["a"], "empty": "", "padded": " root", "line": "a\nb", "kelvin": "\u{212a}im",
            "kubernetes.io": {"pod": {"name": "web"}, "namespace": "shop"}, "kubernetes.io.namespace": "bank",
        });
        let claims = Claims::from_jwt_payload(payload.as_object().unwrap());
        assert_eq!(claims.get_scalar("run"), Some("7"));
        assert_eq!(claims.get_scalar("kubernetes.io.pod.name"), Some("web"));
        assert_eq!(claims.get_values("groups"), ["a"]);
        for name in ["groups", "empty", "padded", "line", "kelvin", "kubernetes.io.namespace", "absent"] {
            assert_eq!(claims.get_scalar(name), None, "{name}");
        }
    }
}
