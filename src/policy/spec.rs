//! The normalized spec of a policy.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{schema, ssh::SshRules, x509::X509Rules};
use crate::spec::{FieldErrors, FieldReader};

/// A certificate kind whose section is omitted is not allowed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PolicySpec {
    pub(super) x509: Option<X509Rules>,
    pub(super) ssh: Option<SshRules>,
}

impl PolicySpec {
    pub fn parse(spec: &Value, errors: &FieldErrors) -> Option<Self> {
        let spec = FieldReader::open(spec, "spec", schema::PolicySpec::FIELDS, errors);
        Some(Self {
            x509: spec.has("x509").then(|| X509Rules::parse(&spec.read_object("x509", schema::X509Rules::FIELDS))),
            ssh: spec.has("ssh").then(|| SshRules::parse(&spec.read_object("ssh", schema::SshRules::FIELDS))),
        })
    }
}
