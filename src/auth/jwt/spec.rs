//! The normalized spec of a provisioner of type `jwt`.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::discovery::{DiscoveryConfig, build_configuration_url};
use super::jwks::Jwks;
use super::restriction::{is_public_issuer, is_restricting_claim};
use crate::auth::{error::ProvisionerMismatch, grant::Grant};
use crate::pki::x509::split_pem_certificates;
use crate::policy::{ClaimError, Claims, parse_claim_map, parse_claim_value};
use crate::spec::{FieldReader, validate_text};

const MAX_IDENTIFIER_LENGTH: usize = 2048;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JwtSpec {
    #[serde(flatten)]
    pub(in crate::auth) grant: Grant,
    /// Compared without normalization (RFC 7519 section 2), so a trailing `/` is significant.
    issuer: String,
    audience: String,
    /// If `None`, the keys are fetched by OIDC discovery.
    pub(in crate::auth) jwks: Option<Jwks>,
    /// The root certificates, in PEM, that discovery trusts instead of the system trust store.
    ca: BTreeSet<String>,
    /// The accepted values of each required claim.
    #[serde(rename = "claims")]
    required_claims: BTreeMap<String, BTreeSet<String>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    allow_any_subject: bool,
}

impl JwtSpec {
    pub(in crate::auth) fn parse(spec: &FieldReader, grant: Grant) -> Option<Self> {
        spec.require("issuer", "the `iss` claim of the provider's JWTs");
        spec.require("audience", "the `aud` claim of the JWTs that are intended for this service");
        spec.reject_conflicts("jwks", &["ca"]);
        let (issuer, audience) = (parse_identifier(spec, "issuer"), parse_identifier(spec, "audience"));
        if let Some(issuer) = issuer.as_ref().filter(|_| !spec.has("jwks"))
            && let Err(error) = build_configuration_url(issuer)
        {
            spec.add_error("issuer", format_args!("{error}; OIDC discovery requires this unless `jwks` is set"));
        }
        let jwks = spec.get("jwks").and_then(|jwks| spec.check("jwks", Jwks::parse_inline(jwks)));
        let ca = spec.parse_with("ca", split_pem_certificates).into_iter().flatten().collect();
        let required_claims = parse_claim_map(spec, parse_accepted_values);
        let allow_any_subject = spec.read_bool("allow_any_subject").unwrap_or(false);
        let parsed = Self { grant, issuer: issuer?, audience: audience?, jwks, ca, required_claims, allow_any_subject };
        // A claim with an invalid value has its own error.
        let has_invalid_claim =
            spec.get("claims").and_then(Value::as_object).is_some_and(|map| map.len() > parsed.required_claims.len());
        if parsed.is_suspended() && !has_invalid_claim {
            spec.add_error("claims", parsed.describe_missing_restriction());
        }
        Some(parsed)
    }

    /// Returns true if the spec would admit every user of its provider without `allow_any_subject`. A PUT rejects such
    /// a spec, so it can only have been stored by an earlier release. It admits no caller.
    pub(in crate::auth) fn is_suspended(&self) -> bool {
        !self.allow_any_subject && !self.required_claims.keys().any(|claim| is_restricting_claim(&self.issuer, claim))
    }

    pub(in crate::auth) fn describe_missing_restriction(&self) -> String {
        let examples = match is_public_issuer(&self.issuer) {
            true => "identifies your account, such as `sub`, `repository_owner_id`, `namespace_id` or `hd`",
            false => "identifies your callers, such as `sub` or `groups`",
        };
        format!(
            "does not exclude any user of {}: require a claim that {examples}, or set `allow_any_subject` to true",
            self.issuer
        )
    }

    pub(in crate::auth) fn check_claims(&self, claims: &Claims) -> Result<(), ProvisionerMismatch> {
        if claims.get_scalar("iss") != Some(&self.issuer) {
            return Err(ProvisionerMismatch::Issuer);
        }
        if !claims.get_values("aud").contains(&self.audience) {
            return Err(ProvisionerMismatch::Audience);
        }
        let has_required_claims = (self.required_claims.iter())
            .all(|(name, accepted)| claims.get_values(name).iter().any(|value| accepted.contains(value)));
        if !has_required_claims {
            return Err(ProvisionerMismatch::Claims);
        }
        if self.is_suspended() { Err(ProvisionerMismatch::Suspended) } else { Ok(()) }
    }

    pub(in crate::auth) fn required_claim_count(&self) -> usize {
        self.required_claims.len()
    }

    pub(in crate::auth) fn to_discovery_config(&self) -> DiscoveryConfig {
        DiscoveryConfig { issuer: self.issuer.clone(), root_certificates: self.ca.clone() }
    }
}

fn parse_identifier(spec: &FieldReader, key: &str) -> Option<String> {
    let text = spec.parse_with(key, |text| validate_text(text.trim(), MAX_IDENTIFIER_LENGTH))?;
    spec.check(key, if text.is_empty() { Err("is blank") } else { Ok(text.to_owned()) })
}

fn parse_accepted_values(value: &Value) -> Result<BTreeSet<String>, ClaimError> {
    match value.as_array() {
        Some(items) if items.is_empty() => Err(ClaimError::EmptyList),
        Some(items) => items.iter().map(parse_claim_value).collect(),
        None => parse_claim_value(value).map(|value| [value].into()),
    }
}
