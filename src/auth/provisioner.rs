//! The normalized spec of a provisioner: a grant, and a method to authenticate callers that have no token.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::schema::{self, ProvisionerType};
use super::{grant::Grant, jwt::JwtSpec};
use crate::policy::Claims;
use crate::spec::{FieldErrors, FieldReader};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ProvisionerSpec {
    Jwt(JwtSpec),
}

impl ProvisionerSpec {
    pub fn parse(spec: &Value, errors: &FieldErrors) -> Option<Self> {
        let spec = FieldReader::open(spec, "spec", schema::ProvisionerSpec::FIELDS, errors);
        spec.require("type", &ProvisionerType::ALL.iter().map(ToString::to_string).collect::<Vec<_>>().join(" or "));
        let grant = Grant::parse(&spec);
        match spec.parse("type")? {
            ProvisionerType::Jwt => JwtSpec::parse(&spec, grant).map(Self::Jwt),
        }
    }

    /// Returns why the provisioner admits no caller, or `None` if it is not suspended.
    pub fn describe_suspension(&self) -> Option<String> {
        match self {
            Self::Jwt(jwt) => jwt.is_suspended().then(|| {
                let cause = jwt.describe_missing_restriction();
                format!("it admits no caller and renews no certificate until it is PUT again, because `claims` {cause}")
            }),
        }
    }

    /// Returns the grant for previously verified `claims`, or `None` if the provisioner no longer accepts them.
    pub(super) fn find_grant(&self, claims: &Claims) -> Option<&Grant> {
        match self {
            Self::Jwt(jwt) => jwt.check_claims(claims).is_ok().then_some(&jwt.grant),
        }
    }
}
