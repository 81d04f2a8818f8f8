//! The input of a PUT of any resource: `spec`, `labels` and `secrets`.

use serde_json::Value;

use super::field_error::{FieldError, FieldErrors, ValidationError};
use super::field_reader::FieldReader;
use super::name::Name;
use super::raw_spec::{RawSpec, check_storable};
use super::secrets::Secrets;
use super::text::validate_text;

const MAX_LABELS: usize = 64;
/// The last six keys belong to responses. They are ignored, so that any response body is a valid request body.
const BODY_KEYS: &[&str] =
    &["spec", "labels", "secrets", "name", "status", "changed", "action", "reasons", "diff", "secret"];

pub struct Envelope {
    pub raw: RawSpec,
    pub secrets: Secrets,
}

/// A valid envelope, and the result of parsing its spec.
pub struct ParsedEnvelope<T> {
    pub envelope: Envelope,
    pub spec: T,
}

impl Envelope {
    /// Parses a request body, then its spec with `parse_spec`, and reports the errors of both together.
    pub fn parse_body<T>(
        body: &Value,
        name: &Name,
        parse_spec: impl FnOnce(&Envelope, &FieldErrors) -> Option<T>,
    ) -> Result<ParsedEnvelope<T>, ValidationError> {
        let (spec, labels) = (body.get("spec"), body.get("labels"));
        check_storable(spec, labels)?;
        FieldErrors::collect(|errors| {
            let body = FieldReader::open(body, "", BODY_KEYS, errors);
            if body.read_str("name").is_some_and(|body_name| body_name != name.as_str()) {
                body.add_error("name", format_args!("differs from the resource's name, `{name}`"));
            }
            check_labels(labels, errors);
            let spec = spec.cloned().unwrap_or_else(|| Value::Object(Default::default()));
            let envelope = Self { raw: RawSpec { spec, labels: labels.cloned() }, secrets: Secrets::parse(&body) };
            Some(ParsedEnvelope { spec: parse_spec(&envelope, errors)?, envelope })
        })
    }

    /// Like [`Self::parse_body`], for a spec that was stored or built by the server. It has no secrets.
    pub fn parse_raw<T>(
        raw: RawSpec,
        parse_spec: impl FnOnce(&Envelope, &FieldErrors) -> Option<T>,
    ) -> Result<ParsedEnvelope<T>, ValidationError> {
        check_storable(Some(&raw.spec), raw.labels.as_ref())?;
        FieldErrors::collect(|errors| {
            check_labels(raw.labels.as_ref(), errors);
            let envelope = Self { raw, secrets: Secrets::default() };
            Some(ParsedEnvelope { spec: parse_spec(&envelope, errors)?, envelope })
        })
    }
}

fn check_labels(labels: Option<&Value>, errors: &FieldErrors) {
    let labels = FieldReader::open_map(labels.unwrap_or(&Value::Null), "labels", errors);
    let label_count = labels.keys().count();
    if label_count > MAX_LABELS {
        return errors.push(FieldError::limit_exceeded("labels", label_count, MAX_LABELS));
    }
    for key in labels.keys() {
        if key.is_empty() || key.contains('=') || validate_text(key, 128).is_err() {
            labels.add_error(key, "a label key must be 1 to 128 characters, with no `=` and no control character");
        }
        labels.parse_with(key, |value| validate_text(value, 256));
    }
}
