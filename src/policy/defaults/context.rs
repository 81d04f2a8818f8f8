//! The fields of `defaults` that may contain claims, and the escaping that prevents injection in each.

use std::borrow::Cow;

use serde_json::Value;

use crate::policy::error::PatternError;
use crate::policy::pattern::Pattern;
use crate::policy::san::TypedPattern;
use crate::policy::ssh_option::{OptionRule, is_safe_in_option};
use crate::spec::x509::{San, SanType};
use crate::spec::{Name, ssh::SshOption};

/// The kind of string that a claim is substituted into.
#[derive(Clone, PartialEq)]
pub enum ClaimContext {
    Issuer,
    San(SanType),
    SubjectAttribute,
    SubjectDn,
    Principal,
    KeyId,
    SshOption { name: String },
}

/// The position of a string in `defaults`.
pub struct Location {
    pub context: ClaimContext,
    /// The path for field errors, as in `sans[0]`.
    pub field_path: String,
    /// The JSON pointer, as in `/sans/0`.
    pub pointer: String,
}

/// Calls `visit` for every string in `defaults` that may contain a claim.
pub fn visit_strings(defaults: &mut Value, mut visit: impl FnMut(Location, &mut String)) {
    for (key, value) in defaults.as_object_mut().into_iter().flatten() {
        let mut visit_value = |field_path: String, pointer: String, value: &mut Value| {
            if let Value::String(text) = value
                && let Some(context) = ClaimContext::for_field(key, text)
            {
                visit(Location { context, field_path, pointer }, text);
            }
        };
        match value {
            Value::Array(items) => (items.iter_mut().enumerate())
                .for_each(|(index, item)| visit_value(format!("{key}[{index}]"), format!("/{key}/{index}"), item)),
            Value::Object(map) => (map.iter_mut())
                .for_each(|(name, item)| visit_value(format!("{key}.{name:.256}"), format!("/{key}/{name}"), item)),
            _ => visit_value(key.clone(), format!("/{key}"), value),
        }
    }
}

impl ClaimContext {
    fn for_field(key: &str, text: &str) -> Option<Self> {
        Some(match key {
            "issuer" => Self::Issuer,
            "sans" => Self::San(SanType::split(text).san_type),
            "subject" => Self::SubjectAttribute,
            "subject_dn" => Self::SubjectDn,
            "principals" => Self::Principal,
            "key_id" => Self::KeyId,
            "options" => Self::SshOption { name: text.split('=').next()?.into() },
            _ => return None,
        })
    }

    /// Returns true if a default in this context is allowed implicitly. The other defaults are checked against the
    /// rules like values that the caller requested.
    pub fn affects_baseline(&self) -> bool {
        matches!(self, Self::SubjectAttribute | Self::SubjectDn | Self::KeyId | Self::SshOption { .. })
    }

    /// Returns `value` escaped for this context, or `None` if it has special characters that cannot be escaped.
    pub fn escape_claim<'a>(&self, value: &'a str) -> Option<Cow<'a, str>> {
        let is_safe = match self {
            Self::SubjectAttribute | Self::KeyId => true,
            Self::Issuer | Self::San(SanType::Dns) => Name::has_valid_characters(value),
            Self::San(_) => !value.contains('*'),
            Self::Principal => !value.contains([',', '*', '?']),
            Self::SshOption { name } => is_safe_in_option(name, value),
            Self::SubjectDn => {
                let escape = |c: char| c.is_ascii_punctuation().then_some('\\').into_iter().chain([c]);
                return Some(value.chars().flat_map(escape).collect());
            }
        };
        is_safe.then_some(value.into())
    }

    /// Replaces the placeholders in `text` with sample values that are valid in this context.
    pub fn expand_sample(&self, text: &str) -> Result<String, PatternError> {
        if !text.contains("${") {
            return Ok(text.into());
        }
        let pattern: Pattern = text.trim().parse()?;
        match self {
            Self::San(_) => {
                let TypedPattern { san_type, pattern } = text.parse()?;
                Ok(pattern.parse_sample(|sample| format!("{san_type}:{sample}").parse::<San>())?.to_string())
            }
            Self::SshOption { .. } => {
                text.parse::<OptionRule>()?;
                Ok(pattern.parse_sample(|sample| sample.parse::<SshOption>().map(|_| sample.to_owned()))?)
            }
            Self::SubjectDn if text.contains("\\${") => Err(PatternError::ClaimAfterBackslash),
            _ => Ok(pattern.expand_with("aa")),
        }
    }
}
