//! Grants: the permissions that a token or a provisioner gives to its callers.

use std::{borrow::Cow, collections::BTreeSet};

use serde::{Deserialize, Serialize};

use crate::policy::{Claims, MatchMode, Pattern};
use crate::spec::{FieldReader, Name, keyword_schema, keywords};

keywords! {
    /// An action on a certificate.
    Permission { Read = "read", Write = "write", ReadKey = "read_key", Revoke = "revoke", Delete = "delete" }
}

keyword_schema!(Permission, "Permission");

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Grant {
    pub admin: bool,
    policies: BTreeSet<Name>,
    names: BTreeSet<Pattern>,
    pub actions: BTreeSet<Permission>,
}

/// The resource whose spec defines a grant.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GrantSource {
    Token(Name),
    Provisioner(Name),
}

/// The certificates that a caller can access: those whose name matches `names` and whose policy is in `policies`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scope {
    policies: BTreeSet<Name>,
    /// The grant's patterns, with the caller's claims substituted.
    names: BTreeSet<Pattern>,
}

impl Grant {
    pub fn parse(spec: &FieldReader) -> Self {
        let admin = spec.read_bool("admin").unwrap_or(false);
        if admin {
            spec.reject_conflicts("admin", &["policies", "names", "actions"]);
        }
        Self {
            admin,
            policies: spec.parse_set("policies", 256),
            names: spec.parse_list("names", 1000, Pattern::parse_resource_name).into_iter().collect(),
            actions: spec.parse_set("actions", 64),
        }
    }

    pub fn resolve_scope(&self, claims: &Claims) -> Scope {
        // A claim with characters that are invalid in a name could never match. Dropping it also guarantees that the
        // substituted values contain no `*` or `$`, so the result is safe to parse as a pattern.
        let resolve_claim =
            |name: &str| claims.get_scalar(name).filter(|value| Name::has_valid_characters(value)).map(Cow::from);
        let names = self.names.iter().filter_map(|pattern| pattern.expand(resolve_claim).ok()?.parse().ok());
        Scope { policies: self.policies.clone(), names: names.collect() }
    }
}

impl Scope {
    pub fn contains(&self, name: &str, policy: Option<&str>) -> bool {
        policy.is_some_and(|policy| self.policies.contains(policy)) && self.contains_name(name)
    }

    /// Returns the prefix that all names in the scope share, which bounds an index scan.
    pub fn name_prefix(&self) -> &str {
        let common_prefix = self.names.iter().map(Pattern::literal_prefix).reduce(|left, right| {
            let length = left.bytes().zip(right.bytes()).take_while(|(left, right)| left == right).count();
            left.get(..length).unwrap_or_default()
        });
        common_prefix.unwrap_or_default()
    }

    /// Returns true if the scope contains every name that starts with [`name_prefix`](Self::name_prefix).
    pub fn contains_entire_prefix(&self) -> bool {
        let prefix = self.name_prefix();
        self.names.iter().any(|pattern| matches!(pattern.expand_with("").strip_prefix(prefix), Some("*" | "**")))
    }

    pub fn policies(&self) -> &BTreeSet<Name> {
        &self.policies
    }

    pub(super) fn contains_name(&self, name: &str) -> bool {
        self.names.iter().any(|pattern| pattern.matches(name, MatchMode::TEXT, &Claims::default()))
    }

    pub(super) fn names(&self) -> &BTreeSet<Pattern> {
        &self.names
    }
}
