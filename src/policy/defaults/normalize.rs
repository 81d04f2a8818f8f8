//! The canonical form of validated defaults, which is itself a valid partial certificate spec.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;

use serde_json::{Value, json};

use crate::policy::error::PatternError;
use crate::policy::pattern::{Pattern, escape_placeholders};
use crate::policy::san::{TypedPattern, normalize_domain_pattern};
use crate::policy::ssh_option::OptionRule;
use crate::spec::ssh::{CertType, Options, SshOption};
use crate::spec::x509::{Attribute, ExtendedKeyUsage, Extension, KeyUsage, San, SanType, Subject};
use crate::spec::{Duration, FieldErrors, FieldReader, KeyAlgorithm, RenewBefore};

/// Validation has already enforced the length limit of each list.
const NO_LIMIT: usize = usize::MAX;

pub fn normalize_defaults(raw: &Value, defaultable_fields: &[&str]) -> Value {
    let errors = FieldErrors::default();
    let defaults = FieldReader::open_map(raw, "", &errors);
    remove_empty_values(defaultable_fields.iter().map(|key| (*key, normalize_field(&defaults, key))).collect())
}

fn normalize_field(defaults: &FieldReader, key: &str) -> Value {
    match key {
        "issuer" | "key_id" => json!(defaults.read_str(key).map(str::trim)),
        "key" => {
            let key_spec = defaults.read_map(key);
            json!({"algorithm": key_spec.parse::<KeyAlgorithm>("algorithm"), "reuse": key_spec.read_bool("reuse")})
        }
        "lifetime" => json!(defaults.parse::<Duration>(key)),
        "renew_before" => json!(defaults.parse::<RenewBefore>(key)),
        "sans" => json!(BTreeSet::from_iter(defaults.parse_list(key, NO_LIMIT, normalize_san))),
        "subject" => json!(normalize_subject(&defaults.read_map(key))),
        "subject_dn" => json!(defaults.read_str(key).map(normalize_as::<Subject>)),
        "usages" => json!(defaults.parse_set::<ExtendedKeyUsage>(key, NO_LIMIT)),
        "key_usages" => json!(defaults.parse_set::<KeyUsage>(key, NO_LIMIT)),
        "extensions" => json!(Extension::parse_all(defaults)),
        "type" => json!(defaults.parse::<CertType>(key)),
        "principals" => json!(defaults.parse_set::<String>(key, NO_LIMIT)),
        "options" => json!(normalize_options(defaults.parse_list(key, NO_LIMIT, Ok::<_, Infallible>))),
        // A field with only one representation, such as a boolean, needs no case above.
        _ => json!(defaults.get(key)),
    }
}

/// Applies `normalize` to `text`, unless it contains a claim or `normalize` returns `None`.
fn normalize_unless_templated(text: &str, normalize: impl FnOnce(&str) -> Option<String>) -> String {
    let text = text.trim();
    let pattern = text.parse::<Pattern>().ok().filter(|pattern| !pattern.has_claims());
    let normalized = pattern.and_then(|pattern| normalize(&pattern.expand_with("")));
    normalized.map_or(text.into(), |normalized| escape_placeholders(&normalized))
}

fn normalize_as<T: std::str::FromStr + ToString>(text: &str) -> String {
    normalize_unless_templated(text, |text| Some(text.parse::<T>().ok()?.to_string()))
}

/// Always writes the type prefix, so that a claim value cannot select another SAN type.
fn normalize_san(text: &str) -> Result<String, PatternError> {
    let TypedPattern { san_type, mut pattern } = text.parse()?;
    if san_type == SanType::Dns {
        pattern = normalize_domain_pattern(pattern.clone()).unwrap_or(pattern);
    }
    Ok(normalize_as::<San>(&format!("{san_type}:{pattern}")))
}

fn normalize_subject(subject: &FieldReader) -> BTreeMap<String, String> {
    let normalize_attribute = |key| {
        let oid = Attribute::parse_type(key).ok()?;
        let type_name = Attribute::format_type(&oid);
        let text = subject.read_str(key).filter(|text| !text.trim().is_empty())?;
        Some((type_name, normalize_unless_templated(text, |text| Some(Attribute::new(oid, text).ok()?.value().into()))))
    };
    subject.keys().filter_map(normalize_attribute).collect()
}

/// Normalizes options by their effect, so that `clear` equals the five `no-…` options.
fn normalize_options(options: Vec<&str>) -> BTreeSet<String> {
    let (templates, literals): (Vec<&str>, Vec<&str>) = options.into_iter().partition(|text| text.contains("${"));
    let literals: Vec<SshOption> = literals.iter().filter_map(|text| text.parse().ok()).collect();
    let effects =
        Options::with_defaults(&literals, CertType::User).map(|options| options.to_effects()).unwrap_or_default();
    let templates = templates.iter().filter_map(|text| text.parse::<OptionRule>().ok()).map(|rule| rule.to_string());
    effects.iter().map(ToString::to_string).chain(templates).collect()
}

fn remove_empty_values(value: Value) -> Value {
    match value {
        Value::Object(map) => {
            let entries = map.into_iter().map(|(key, value)| (key, remove_empty_values(value)));
            let map: serde_json::Map<_, _> = entries.filter(|(_, value)| !value.is_null()).collect();
            if map.is_empty() { Value::Null } else { map.into() }
        }
        _ if value == false || value == "" || value.as_array().is_some_and(Vec::is_empty) => Value::Null,
        _ => value,
    }
}
