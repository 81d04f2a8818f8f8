//! The checks that X.509 and SSH rules share, and the messages for rule violations.

use std::{collections::BTreeSet, fmt::Display};

use super::claims::Claims;
use super::pattern::{MatchMode, Pattern};
use crate::spec::{Duration, FieldErrors, Instant, ValidationError, ValiditySpec};

/// Collects the rule violations of one certificate spec.
pub struct PolicyChecker<'a> {
    /// The policy section that is being checked: `x509` or `ssh`.
    section: &'static str,
    pub claims: &'a Claims,
    errors: &'a FieldErrors,
}

impl PolicyChecker<'_> {
    /// Runs `check`, and returns every violation that it reports.
    pub fn collect_violations(
        section: &'static str,
        claims: &Claims,
        check: impl FnOnce(&PolicyChecker),
    ) -> Result<(), ValidationError> {
        FieldErrors::collect(|errors| {
            check(&PolicyChecker { section, claims, errors });
            Some(())
        })
    }

    pub fn matches_any(&self, patterns: &BTreeSet<Pattern>, value: &str, mode: MatchMode) -> bool {
        patterns.iter().any(|pattern| pattern.matches(value, mode, self.claims))
    }

    /// Reports that the allowlist `rule` does not include `value` of the spec's `field`.
    pub fn reject_unlisted(&self, field: &str, value: impl Display, rule: &str) {
        let hint = "request another value, or ask an admin to add it";
        self.reject(field, format_args!("`{value}` is not allowed by `{}.{rule}`: {hint}", self.section));
    }

    /// Reports that `feature` requires the boolean `rule`, which is false.
    pub fn reject_disabled(&self, field: &str, feature: impl Display, rule: &str) {
        let hint = "omit it, or ask an admin to enable the rule";
        self.reject(field, format_args!("{feature} requires `{}.{rule}`: {hint}", self.section));
    }

    pub fn reject(&self, field: &str, message: impl Display) {
        self.errors.add(format!("spec.{field}"), message);
    }

    /// Limits `not_after` relative to `now`, and `not_before` relative to `not_after`. A limit on `not_before`
    /// relative to `now` would eventually reject an unchanged spec that it first allowed.
    pub fn check_validity(&self, validity: &ValiditySpec, max_lifetime: Duration, now: Instant) {
        const MAX_BACKDATING: Duration = Duration::hours(1);
        let format_rule = || format!("`{}.max_lifetime` of {max_lifetime}", self.section);
        let period = validity.resolve(now, None).period;
        let Some(not_after) = period.not_after.filter(|not_after| *not_after <= now.plus(max_lifetime)) else {
            let field = if validity.has_lifetime() { "lifetime" } else { "not_after" };
            let expiry =
                period.not_after.map_or("never expire".into(), |time| format!("expire in {}", time.since(now)));
            let message = format!("the certificate would {expiry}, which exceeds {}", format_rule());
            return self.reject(field, format_args!("{message}: set `lifetime` to {max_lifetime} or less"));
        };
        if period.not_before.is_none_or(|not_before| not_before.plus(MAX_BACKDATING).plus(max_lifetime) < not_after) {
            self.reject("not_before", format_args!("the validity period exceeds {}: omit `not_before`", format_rule()));
        }
    }
}
