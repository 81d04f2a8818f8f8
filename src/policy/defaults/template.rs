//! Parsing `defaults`, and substituting a caller's claims into them.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::context::{ClaimContext, visit_strings};
use super::normalize::normalize_defaults;
use crate::policy::claims::Claims;
use crate::policy::pattern::{Pattern, UnresolvedClaim};
use crate::spec::{Duration, FieldErrors, FieldReader, ValidationError};

/// Defaults in canonical form, so that equivalent defaults compare equal. Null if the policy has none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Defaults(Value);

/// Defaults with everything precomputed that does not depend on the caller.
///
/// `Baseline` is the set of default values that the rules allow implicitly.
pub struct DefaultsTemplate<Baseline> {
    /// The policy section, for error messages: `x509` or `ssh`.
    section: &'static str,
    spec: Value,
    placeholders: Vec<Placeholder>,
    parse_baseline: fn(&Value, &FieldErrors) -> Baseline,
    /// `None` if the baseline depends on the caller's claims.
    static_baseline: Option<Baseline>,
}

/// A string in the defaults that contains claims.
struct Placeholder {
    /// A JSON pointer (RFC 6901) into the defaults.
    pointer: String,
    context: ClaimContext,
    pattern: Pattern,
}

impl Defaults {
    /// Parses the `defaults` field of `rules`, which may contain `defaultable_fields`.
    ///
    /// `validate` is the certificate kind's parser. It receives the defaults with a sample value for each claim.
    pub fn parse<T>(
        rules: &FieldReader,
        defaultable_fields: &[&str],
        validate: impl FnOnce(&Value, &str, &FieldErrors) -> T,
    ) -> Self {
        let raw = rules.get("defaults").unwrap_or(&Value::Null);
        let (path, errors) = (rules.field_path("defaults"), rules.errors());
        let mut sample = raw.clone();
        visit_strings(&mut sample, |location, text| match location.context.expand_sample(text) {
            Ok(expanded) => *text = expanded,
            Err(error) => errors.add(format!("{path}.{}", location.field_path), error),
        });
        if !errors.has_errors_under(&path) {
            validate(&sample, &path, errors);
        }
        Self(if errors.has_errors_under(&path) { Value::Null } else { normalize_defaults(raw, defaultable_fields) })
    }

    pub fn lifetime(&self) -> Option<Duration> {
        self.0.get("lifetime")?.as_str()?.parse().ok()
    }

    pub fn compile<Baseline>(
        &self,
        section: &'static str,
        parse_baseline: fn(&Value, &FieldErrors) -> Baseline,
    ) -> DefaultsTemplate<Baseline> {
        let (mut spec, mut placeholders) = (self.0.clone(), Vec::new());
        visit_strings(&mut spec, |location, text| match text.parse::<Pattern>() {
            Ok(pattern) if pattern.has_claims() => {
                placeholders.push(Placeholder { pointer: location.pointer, context: location.context, pattern });
            }
            // Unescapes `$${`.
            Ok(pattern) => *text = pattern.expand_with(""),
            Err(_) => {}
        });
        let is_static = !placeholders.iter().any(|placeholder| placeholder.context.affects_baseline());
        let static_baseline = is_static.then(|| parse_baseline(&spec, &FieldErrors::default()));
        DefaultsTemplate { section, spec, placeholders, parse_baseline, static_baseline }
    }
}

impl<Baseline: Clone> DefaultsTemplate<Baseline> {
    /// Fails if a claim is missing or unsafe, because omitting that default could remove a restriction.
    pub fn resolve_spec(&self, claims: &Claims) -> Result<Cow<'_, Value>, ValidationError> {
        let mut spec = Cow::Borrowed(&self.spec);
        for Placeholder { pointer, context, pattern } in &self.placeholders {
            let expanded = pattern.expand(|name| context.escape_claim(claims.get_scalar(name)?));
            let expanded = expanded.map_err(|UnresolvedClaim { name }| {
                let cause = match claims.get_scalar(name) {
                    Some(_) => "contains characters that are not allowed in that field",
                    None => "is missing",
                };
                let message =
                    format!("`{}.defaults` requires the caller's claim `{name}`, which {cause}", self.section);
                ValidationError::for_field(
                    "spec.policy",
                    format_args!("{message}: use a credential with a valid claim"),
                )
            })?;
            if let Some(value) = spec.to_mut().pointer_mut(pointer) {
                *value = expanded.into();
            }
        }
        Ok(spec)
    }

    pub fn resolve_baseline(&self, claims: &Claims) -> Result<Cow<'_, Baseline>, ValidationError> {
        if let Some(baseline) = &self.static_baseline {
            return Ok(Cow::Borrowed(baseline));
        }
        let spec = self.resolve_spec(claims)?;
        FieldErrors::collect(|errors| Some(Cow::Owned((self.parse_baseline)(&spec, errors))))
    }
}
