//! The fields of token and provisioner specs as clients send them. The doc comments are the OpenAPI descriptions.

use std::collections::BTreeMap;

use serde_json::Value;

use super::grant::Permission;
use crate::spec::{keyword_schema, keywords, spec_schema};

keywords! {
    ProvisionerType { Jwt = "jwt" }
}

keyword_schema!(ProvisionerType, "ProvisionerType");

spec_schema! {
    /// A grant is either `admin`, or `policies`, `names` and `actions`. An omitted field allows nothing.
    TokenSpec {
        admin: bool,
        policies: Vec<String>,
        /// Certificate name patterns, such as `shop-*` or `host-${host}`.
        names: Vec<String>,
        actions: Vec<Permission>,
        claims: BTreeMap<String, String>,
        /// Measured from the token's creation. If omitted, the token does not expire.
        lifetime: String,
    }

    /// Authenticates JWTs and assigns them a grant. `type`, `issuer` and `audience` are required.
    ProvisionerSpec {
        r#type: ProvisionerType,
        admin: bool,
        policies: Vec<String>,
        names: Vec<String>,
        actions: Vec<Permission>,
        issuer: String,
        audience: String,
        /// The provider's public keys. If omitted, they are fetched by OIDC discovery.
        jwks: BTreeMap<String, Value>,
        /// Root certificates in PEM, for discovery at a provider that uses a private CA.
        ca: String,
        /// The required value, or the list of accepted values, of each claim. One of them must identify the callers,
        /// unless `allow_any_subject` is true.
        claims: BTreeMap<String, Value>,
        /// Admit every user of the provider who can obtain a JWT for `audience` with the required `claims`.
        allow_any_subject: bool,
    }
}
