//! A resource's `spec` and `labels` before normalization.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::field_error::ValidationError;

pub type Labels = BTreeMap<String, String>;

/// The spec fields that contain keys and certificates, which list responses omit.
const LARGE_FIELDS: [&str; 4] = ["csr", "public_key", "certificate", "ca"];
/// Replaces an omitted value. Removing the field would change the spec's meaning, e.g. to a server-generated key.
const OMITTED_PLACEHOLDER: &str = "(left out of lists)";
const MAX_DEPTH: usize = 32;

/// `spec` and `labels` exactly as they were sent. They are stored and returned unmodified.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RawSpec {
    pub spec: Value,
    /// `None` if the field was omitted, which is distinct from `null`.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "deserialize_keeping_null")]
    pub labels: Option<Value>,
}

fn deserialize_keeping_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

impl RawSpec {
    /// Serializes one of the structs in [`schema`](crate::spec::schema), which cannot fail. The result has no labels.
    pub fn from_typed(spec: &impl Serialize) -> Self {
        Self { spec: serde_json::to_value(spec).unwrap_or_default(), labels: None }
    }

    /// The labels, which must have been validated earlier.
    pub fn labels(&self) -> Labels {
        let entries = self.labels.as_ref().and_then(Value::as_object).into_iter().flatten();
        entries.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect()
    }

    /// Returns `spec` as list responses show it, with a placeholder for each key and certificate.
    pub fn abridge_spec(&self) -> Value {
        let mut abridged = self.spec.clone();
        for key in LARGE_FIELDS {
            if let Some(value) = abridged.get_mut(key)
                && value.as_str().is_some_and(|text| !text.is_empty())
            {
                *value = OMITTED_PLACEHOLDER.into();
            }
        }
        abridged
    }
}

/// Rejects a `spec` or `labels` that must not be stored. This runs before any other check, and its error is reported
/// alone, so that no other message can repeat part of a private key.
pub(super) fn check_storable(spec: Option<&Value>, labels: Option<&Value>) -> Result<(), ValidationError> {
    for (key, value) in [("spec", spec), ("labels", labels)] {
        if let Some(path) = value.and_then(find_private_key) {
            return Err(ValidationError::for_field(
                format!("{key}{path}"),
                "contains a private key, which would be stored unencrypted and returned in responses: send only the \
                 public key or a CSR, or use `import` with `secrets.private_key`",
            ));
        }
    }
    let Some(spec) = spec else { return Ok(()) };
    if measure_depth(spec) > MAX_DEPTH {
        return Err(ValidationError::for_field("spec", format_args!("is nested more than {MAX_DEPTH} levels deep")));
    }
    match LARGE_FIELDS.iter().find(|key| spec.get(key).is_some_and(|value| value == OMITTED_PLACEHOLDER)) {
        Some(key) => Err(ValidationError::for_field(
            format!("spec.{key}"),
            "is the placeholder from a list response: GET the resource by name for its full spec",
        )),
        None => Ok(()),
    }
}

fn measure_depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(measure_depth).max().unwrap_or(0),
        Value::Object(map) => 1 + map.values().map(measure_depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// Returns the path, relative to `value`, of the first string or object key that contains a private key.
fn find_private_key(value: &Value) -> Option<String> {
    const MARKERS: [&str; 3] = ["PRIVATE KEY-----", "PRIVATE KEY ----", "PuTTY-User-Key-File"];
    let has_marker = |text: &str| MARKERS.iter().any(|marker| text.contains(marker));
    match value {
        Value::String(text) => has_marker(text).then(String::new),
        Value::Array(items) => {
            items.iter().enumerate().find_map(|(index, item)| Some(format!("[{index}]{}", find_private_key(item)?)))
        }
        Value::Object(map) if map.keys().any(|key| has_marker(key)) => Some(String::new()),
        Value::Object(map) => {
            map.iter().find_map(|(key, value)| Some(format!(".{key:.128}{}", find_private_key(value)?)))
        }
        _ => None,
    }
}
