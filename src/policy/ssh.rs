//! The rules of a policy for SSH certificates.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::checker::PolicyChecker;
use super::defaults::{Defaults, DefaultsTemplate};
use super::error::PatternError;
use super::pattern::{MatchMode, Pattern};
use super::san::network_contains;
use super::schema::MAX_PATTERNS_PER_RULE;
use super::ssh_option::{OptionEntry, OptionKind, OptionRule};
use crate::spec::schema::SshCertificateSpec;
use crate::spec::ssh::{CertType, Options, Profile, normalize_principal};
use crate::spec::{Duration, FieldReader, Instant, Name, NormalizedSpec, parse_ssh_defaults};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SshRules {
    /// If empty, each certificate type may use only the issuer with the type's name.
    issuers: BTreeSet<Pattern>,
    types: BTreeSet<CertType>,
    principals: BTreeSet<Pattern>,
    key_ids: BTreeSet<Pattern>,
    options: BTreeSet<OptionRule>,
    allow_any_principal: bool,
    allow_auto_renew: bool,
    /// If `None`, the limit is the default lifetime of the certificate type.
    max_lifetime: Option<Duration>,
    defaults: Defaults,
}

/// The values that the policy's defaults put in a certificate, which are allowed without a rule.
#[derive(Clone)]
pub struct SshBaseline {
    key_id: Option<String>,
    user_options: Options,
    host_options: Options,
}

impl SshRules {
    pub fn parse(rules: &FieldReader) -> Self {
        let defaults = Defaults::parse(rules, SshCertificateSpec::DEFAULTABLE_FIELDS, parse_ssh_defaults);
        let types: BTreeSet<CertType> = rules.parse_set("types", 64);
        let only_type = types.first().copied().filter(|_| types.len() == 1);
        let parse_principal = |text: &str| parse_principal_pattern(text, only_type.unwrap_or(CertType::User));
        let max_lifetime = rules.parse_with("max_lifetime", Duration::parse_positive).or(defaults.lifetime());
        Self {
            issuers: BTreeSet::from_iter(rules.parse_list(
                "issuers",
                MAX_PATTERNS_PER_RULE,
                Pattern::parse_resource_name,
            )),
            principals: BTreeSet::from_iter(rules.parse_list("principals", MAX_PATTERNS_PER_RULE, parse_principal)),
            key_ids: rules.parse_set("key_ids", MAX_PATTERNS_PER_RULE),
            options: rules.parse_set("options", 256),
            allow_any_principal: rules.read_bool("allow_any_principal").unwrap_or(false),
            allow_auto_renew: rules.read_bool("allow_auto_renew").unwrap_or(false),
            max_lifetime: max_lifetime.or(only_type.map(CertType::default_lifetime)),
            types,
            defaults,
        }
    }

    pub fn compile_defaults(&self) -> DefaultsTemplate<SshBaseline> {
        self.defaults.compile("ssh", |defaults, errors| {
            let options = parse_ssh_defaults(defaults, "policy.defaults", errors);
            // `parse_ssh_defaults` has already reported any conflicting options.
            let resolve_options = |cert_type| Options::with_defaults(&options, cert_type).unwrap_or_default();
            SshBaseline {
                key_id: defaults.get("key_id").and_then(|key_id| key_id.as_str()).map(Into::into),
                user_options: resolve_options(CertType::User),
                host_options: resolve_options(CertType::Host),
            }
        })
    }

    pub fn check_spec(
        &self,
        checker: &PolicyChecker,
        baseline: &SshBaseline,
        name: &Name,
        spec: &NormalizedSpec<Profile>,
        now: Instant,
    ) {
        let Some(issuance) = spec.issuance() else {
            return checker.reject("import", "an SSH certificate cannot be imported");
        };
        // Destructured exhaustively, so that a field added to `Profile` cannot go unchecked.
        let Profile { cert_type, principals, key_id, options } = &issuance.profile;
        if !self.types.contains(cert_type) {
            return checker.reject_unlisted("type", cert_type, "types");
        }
        let issuer = issuance.issuer.as_str();
        let is_implicit_issuer = self.issuers.is_empty() && issuer == cert_type.as_str();
        if !is_implicit_issuer && !checker.matches_any(&self.issuers, issuer, MatchMode::TEXT) {
            checker.reject_unlisted("issuer", issuer, "issuers");
        }
        checker.check_validity(&issuance.validity, self.max_lifetime.unwrap_or(cert_type.default_lifetime()), now);
        if spec.settings.auto_renew && !self.allow_auto_renew {
            checker.reject_disabled("auto_renew", "`auto_renew`", "allow_auto_renew");
        }
        if principals.is_empty() && !self.allow_any_principal {
            checker.reject_disabled("any_principal", "`any_principal`", "allow_any_principal");
        }
        principals.iter().for_each(|principal| self.check_principal(checker, principal, *cert_type));
        let default_key_id = baseline.key_id.as_deref().unwrap_or(name.as_str());
        if key_id != default_key_id && !checker.matches_any(&self.key_ids, key_id, MatchMode::TEXT) {
            checker.reject_unlisted("key_id", key_id, "key_ids");
        }
        let defaults = if *cert_type == CertType::User { &baseline.user_options } else { &baseline.host_options };
        self.check_options(checker, OptionKind::Critical, &options.critical_options, &defaults.critical_options);
        self.check_options(checker, OptionKind::Extension, &options.extensions, &defaults.extensions);
    }

    fn check_principal(&self, checker: &PolicyChecker, principal: &str, cert_type: CertType) {
        if principal.contains(['*', '?']) {
            let message = format!("`{principal}` contains `*` or `?`, which OpenSSH can interpret as a wildcard");
            let hint = "list each name, because `ssh.principals` never allows wildcard principals";
            return checker.reject("principals", format_args!("{message}: {hint}"));
        }
        let is_allowed = match cert_type {
            CertType::User => checker.matches_any(&self.principals, principal, MatchMode::TEXT),
            CertType::Host => {
                checker.matches_any(&self.principals, principal, MatchMode::HOST) || self.is_allowed_address(principal)
            }
        };
        if !is_allowed {
            checker.reject_unlisted("principals", principal, "principals");
        }
    }

    /// Returns true if `principal` is an IP address inside a network that `principals` lists.
    fn is_allowed_address(&self, principal: &str) -> bool {
        let literals = self.principals.iter().filter(|pattern| pattern.is_literal());
        let mut networks = literals.filter_map(|pattern| pattern.literal_prefix().parse().ok());
        principal.parse().is_ok_and(|address| networks.any(|network| network_contains(&network, &address)))
    }

    /// An extension grants a permission, so a default one may be dropped. A critical option is a restriction, so a
    /// default one may not.
    fn check_options(
        &self,
        checker: &PolicyChecker,
        kind: OptionKind,
        requested: &BTreeMap<String, String>,
        defaults: &BTreeMap<String, String>,
    ) {
        let reject_override = |name: &str, value: &str| {
            let message = format!("`{}` is set by `ssh.defaults.options`", OptionEntry { kind, name, value });
            checker.reject("options", format_args!("{message}, and cannot be dropped or changed: omit the option"));
        };
        if kind == OptionKind::Critical {
            for (name, value) in defaults.iter().filter(|(name, _)| !requested.contains_key(*name)) {
                reject_override(name, value);
            }
        }
        for (name, value) in requested.iter().filter(|(name, value)| defaults.get(*name) != Some(value)) {
            let (entry, default) = (OptionEntry { kind, name, value }, defaults.get(name));
            // Only a rule with an explicit value can override a default. Otherwise the rule `source-address` would let
            // a caller remove the default restriction with `source-address=0.0.0.0/0`.
            let mut applicable_rules = self.options.iter().filter(|rule| default.is_none() || rule.has_value());
            match default {
                _ if applicable_rules.any(|rule| rule.allows(entry, checker.claims)) => {}
                Some(default) => reject_override(name, default),
                None => checker.reject_unlisted("options", entry, "options"),
            }
        }
    }
}

fn parse_principal_pattern(text: &str, cert_type: CertType) -> Result<Pattern, PatternError> {
    let pattern: Pattern = text.parse()?;
    normalize_principal(&pattern.expand_with("a"), cert_type)?;
    Ok(if cert_type == CertType::Host { pattern.map_literals(str::to_lowercase) } else { pattern })
}
