//! Evaluation of a policy for one caller: resolving its defaults and checking its rules.

use std::borrow::Cow;

use serde_json::Value;

use super::checker::PolicyChecker;
use super::claims::Claims;
use super::defaults::DefaultsTemplate;
use super::error::PolicyViolation;
use super::spec::PolicySpec;
use super::ssh::{SshBaseline, SshRules};
use super::x509::X509Rules;
use crate::spec::{Instant, Name, NormalizedSpec, ValidationError, ssh, x509};

/// A policy with its defaults compiled, ready for evaluation.
pub struct Policy {
    name: Name,
    x509: Option<Section<X509Rules, x509::Profile>>,
    ssh: Option<Section<SshRules, SshBaseline>>,
}

/// The part of a policy that applies to one certificate kind.
struct Section<Rules, Baseline> {
    rules: Rules,
    defaults: DefaultsTemplate<Baseline>,
}

/// The profile type of a certificate kind that policies have a section for. Callers use the methods of [`Policy`].
pub trait PolicyTarget: Sized {
    fn resolve_defaults<'a>(policy: &'a Policy, claims: &Claims) -> Result<Cow<'a, Value>, ValidationError>;

    fn check_rules(
        policy: &Policy,
        claims: &Claims,
        name: &Name,
        spec: &NormalizedSpec<Self>,
        now: Instant,
    ) -> Result<(), ValidationError>;
}

impl Policy {
    pub fn new(name: Name, spec: PolicySpec) -> Self {
        Self {
            name,
            x509: spec.x509.map(|rules| Section { defaults: rules.compile_defaults(), rules }),
            ssh: spec.ssh.map(|rules| Section { defaults: rules.compile_defaults(), rules }),
        }
    }

    pub fn name(&self) -> &Name {
        &self.name
    }

    /// Returns the defaults for certificates of kind `P` as a partial spec with `claims` substituted, or null.
    pub fn resolve_defaults<P: PolicyTarget>(&self, claims: &Claims) -> Result<Cow<'_, Value>, PolicyViolation> {
        P::resolve_defaults(self, claims).map_err(|error| self.to_violation(error))
    }

    /// Checks the spec of the certificate `name`. The error lists every violated rule.
    pub fn check_spec<P: PolicyTarget>(
        &self,
        claims: &Claims,
        name: &Name,
        spec: &NormalizedSpec<P>,
        now: Instant,
    ) -> Result<(), PolicyViolation> {
        P::check_rules(self, claims, name, spec, now).map_err(|error| self.to_violation(error))
    }

    fn to_violation(&self, ValidationError(errors): ValidationError) -> PolicyViolation {
        PolicyViolation { policy: self.name.clone(), errors }
    }
}

impl PolicyTarget for x509::Profile {
    fn resolve_defaults<'a>(policy: &'a Policy, claims: &Claims) -> Result<Cow<'a, Value>, ValidationError> {
        require_section(&policy.x509, "x509")?.defaults.resolve_spec(claims)
    }

    fn check_rules(
        policy: &Policy,
        claims: &Claims,
        _name: &Name,
        spec: &NormalizedSpec<Self>,
        now: Instant,
    ) -> Result<(), ValidationError> {
        let Section { rules, defaults } = require_section(&policy.x509, "x509")?;
        let baseline = defaults.resolve_baseline(claims)?;
        PolicyChecker::collect_violations("x509", claims, |checker| rules.check_spec(checker, &baseline, spec, now))
    }
}

impl PolicyTarget for ssh::Profile {
    fn resolve_defaults<'a>(policy: &'a Policy, claims: &Claims) -> Result<Cow<'a, Value>, ValidationError> {
        require_section(&policy.ssh, "ssh")?.defaults.resolve_spec(claims)
    }

    fn check_rules(
        policy: &Policy,
        claims: &Claims,
        name: &Name,
        spec: &NormalizedSpec<Self>,
        now: Instant,
    ) -> Result<(), ValidationError> {
        let Section { rules, defaults } = require_section(&policy.ssh, "ssh")?;
        let baseline = defaults.resolve_baseline(claims)?;
        PolicyChecker::collect_violations("ssh", claims, |checker| {
            rules.check_spec(checker, &baseline, name, spec, now)
        })
    }
}

fn require_section<'a, T>(section: &'a Option<T>, key: &str) -> Result<&'a T, ValidationError> {
    section.as_ref().ok_or_else(|| {
        let message = format!("the policy has no `{key}` rules, so it allows no certificate of this kind");
        ValidationError::for_field("spec.policy", format_args!("{message}: use another policy"))
    })
}
