//! The rules of a policy for X.509 certificates.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::checker::PolicyChecker;
use super::defaults::{Defaults, DefaultsTemplate};
use super::pattern::{MatchMode, Pattern};
use super::san::SanPattern;
use super::schema::MAX_PATTERNS_PER_RULE;
use crate::spec::schema::X509CertificateSpec;
use crate::spec::x509::{Attribute, DEFAULT_LIFETIME, ExtendedKeyUsage, KeyUsage, Oid, Profile, San, Subject};
use crate::spec::{
    Content, Duration, FieldReader, ImportedCertificate, Instant, KeyType, NormalizedSpec, parse_x509_defaults,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct X509Rules {
    issuers: BTreeSet<Pattern>,
    sans: BTreeSet<SanPattern>,
    allow_wildcards: bool,
    common_names: BTreeSet<Pattern>,
    /// Keyed by the canonical name of the attribute type.
    subject: BTreeMap<String, BTreeSet<Pattern>>,
    usages: BTreeSet<ExtendedKeyUsage>,
    key_usages: BTreeSet<KeyUsage>,
    extensions: BTreeSet<Oid>,
    max_lifetime: Duration,
    allow_auto_renew: bool,
    allow_import: bool,
    defaults: Defaults,
}

impl X509Rules {
    pub fn parse(rules: &FieldReader) -> Self {
        let defaults = Defaults::parse(rules, X509CertificateSpec::DEFAULTABLE_FIELDS, parse_x509_defaults);
        let max_lifetime = rules.parse_with("max_lifetime", Duration::parse_positive).or(defaults.lifetime());
        Self {
            issuers: BTreeSet::from_iter(rules.parse_list(
                "issuers",
                MAX_PATTERNS_PER_RULE,
                Pattern::parse_resource_name,
            )),
            sans: rules.parse_set("sans", MAX_PATTERNS_PER_RULE),
            allow_wildcards: rules.read_bool("allow_wildcards").unwrap_or(false),
            common_names: rules.parse_set("common_names", MAX_PATTERNS_PER_RULE),
            subject: parse_subject_rules(&rules.read_map("subject")),
            usages: rules.parse_set("usages", 64),
            key_usages: rules.parse_set("key_usages", 64),
            extensions: rules.parse_set("extensions", 64),
            max_lifetime: max_lifetime.unwrap_or(DEFAULT_LIFETIME),
            allow_auto_renew: rules.read_bool("allow_auto_renew").unwrap_or(false),
            allow_import: rules.read_bool("allow_import").unwrap_or(false),
            defaults,
        }
    }

    /// The baseline is the profile that the defaults produce, whose values are allowed without a rule.
    pub fn compile_defaults(&self) -> DefaultsTemplate<Profile> {
        self.defaults.compile("x509", |defaults, errors| {
            let mut baseline = parse_x509_defaults(defaults, "policy.defaults", errors);
            if baseline.usages.is_empty() {
                baseline.usages = ExtendedKeyUsage::defaults();
            }
            if baseline.key_usages.is_empty() {
                // RSA has the largest default set. Normalization rejects usages that the actual key type lacks.
                baseline.key_usages = KeyUsage::defaults(KeyType::Rsa);
            }
            baseline
        })
    }

    pub fn check_spec(
        &self,
        checker: &PolicyChecker,
        baseline: &Profile,
        spec: &NormalizedSpec<Profile>,
        now: Instant,
    ) {
        if spec.settings.auto_renew && !self.allow_auto_renew {
            checker.reject_disabled("auto_renew", "`auto_renew`", "allow_auto_renew");
        }
        let issuance = match &spec.content {
            Content::Signed(issuance) => issuance,
            Content::Imported(imported) => return self.check_import(checker, imported),
        };
        // Destructured exhaustively, so that a field added to `Profile` cannot go unchecked.
        let Profile { subject, sans, usages, key_usages, extensions } = &issuance.profile;
        if !checker.matches_any(&self.issuers, issuance.issuer.as_str(), MatchMode::TEXT) {
            checker.reject_unlisted("issuer", &issuance.issuer, "issuers");
        }
        checker.check_validity(&issuance.validity, self.max_lifetime, now);
        sans.iter().for_each(|san| self.check_san(checker, san));
        for attribute in subject.attributes() {
            self.check_attribute(checker, attribute, &baseline.subject);
        }
        for usage in usages.difference(&baseline.usages).filter(|usage| !self.usages.contains(usage)) {
            checker.reject_unlisted("usages", usage, "usages");
        }
        for usage in key_usages.difference(&baseline.key_usages).filter(|usage| !self.key_usages.contains(usage)) {
            checker.reject_unlisted("key_usages", usage, "key_usages");
        }
        for added in extensions.difference(&baseline.extensions).filter(|added| !self.extensions.contains(&added.oid)) {
            checker.reject_unlisted("extensions", &added.oid, "extensions");
        }
    }

    /// Another CA is responsible for the content of an imported certificate. Its SANs are still checked, because
    /// searches by name return it.
    fn check_import(&self, checker: &PolicyChecker, imported: &ImportedCertificate) {
        if !self.allow_import {
            return checker.reject_disabled("import", "`import`", "allow_import");
        }
        imported.sans.iter().for_each(|san| self.check_san(checker, san));
    }

    fn check_san(&self, checker: &PolicyChecker, san: &San) {
        if !self.allows_san(checker, san) {
            checker.reject_unlisted("sans", san, "sans");
        } else if matches!(san, San::Dns(name) if name.is_wildcard()) && !self.allow_wildcards {
            checker.reject_disabled("sans", format_args!("the wildcard `{san}`"), "allow_wildcards");
        }
    }

    fn check_attribute(&self, checker: &PolicyChecker, attribute: &Attribute, default_subject: &Subject) {
        let value = attribute.value();
        if attribute.is_common_name() {
            let is_allowed_as_san = || common_name_to_san(value).is_some_and(|san| self.allows_san(checker, &san));
            if !checker.matches_any(&self.common_names, value, MatchMode::DOTTED) && !is_allowed_as_san() {
                let message = format!("`CN={value}` is not allowed by `x509.sans` or `x509.common_names`");
                checker.reject("subject", format_args!("{message}: request another common name, or omit it"));
            } else if value.contains('*') && !self.allow_wildcards {
                checker.reject_disabled("subject", format_args!("the wildcard `CN={value}`"), "allow_wildcards");
            }
        } else if !default_subject.attributes().any(|default| default == attribute) {
            let name = attribute.type_name();
            if !self.subject.get(&name).is_some_and(|patterns| checker.matches_any(patterns, value, MatchMode::TEXT)) {
                checker.reject_unlisted("subject", format_args!("{name}={value}"), "subject");
            }
        }
    }

    fn allows_san(&self, checker: &PolicyChecker, san: &San) -> bool {
        self.sans.iter().any(|pattern| pattern.matches(san, checker.claims))
    }
}

/// Returns the SAN that is equivalent to `common_name`. A common name is signed verbatim, so one that matches a SAN
/// only after normalization is not equivalent to it.
fn common_name_to_san(common_name: &str) -> Option<San> {
    let san: San = common_name.parse().ok()?;
    let is_equivalent = match &san {
        San::Dns(name) => {
            let host = common_name.strip_suffix('.').unwrap_or(common_name);
            host.eq_ignore_ascii_case(name.as_str()) || host.to_lowercase() == idna::domain_to_unicode(name.as_str()).0
        }
        San::Ip(address) => common_name.parse() == Ok(*address),
        San::Uri(uri) => common_name == uri.as_str(),
        San::Email(mailbox) | San::Upn(mailbox) => common_name.eq_ignore_ascii_case(&mailbox.to_string()),
    };
    is_equivalent.then_some(san)
}

fn parse_subject_rules(subject: &FieldReader) -> BTreeMap<String, BTreeSet<Pattern>> {
    let mut rules = BTreeMap::<_, BTreeSet<_>>::new();
    for key in subject.keys().filter(|key| subject.has(key)) {
        let Some(oid) = subject.check(key, Attribute::parse_type(key)) else { continue };
        let type_name = Attribute::format_type(&oid);
        if type_name == "CN" {
            subject.add_error(key, "the common name has a separate rule: use `common_names`");
        }
        let parse_pattern = |text: &str| match text.trim().parse::<Pattern>()? {
            pattern if !pattern.is_literal() => Ok(pattern),
            _ => Attribute::new(oid.clone(), text)?.value().parse(),
        };
        let patterns = match subject.get(key).is_some_and(|value| value.is_string()) {
            true => subject.parse_with(key, parse_pattern).into_iter().collect(),
            false => subject.parse_list(key, MAX_PATTERNS_PER_RULE, parse_pattern),
        };
        rules.entry(type_name).or_default().extend(patterns);
    }
    rules
}
