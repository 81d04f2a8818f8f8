//! The fields of a policy spec as clients send it. The doc comments are the OpenAPI descriptions.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::spec::{spec_schema, ssh::CertType};

/// The maximum number of patterns in one rule.
pub(super) const MAX_PATTERNS_PER_RULE: usize = 1000;

spec_schema! {
    /// Anything that a policy does not allow is denied. `${claim}` expands to the caller's claim, as literal text.
    PolicySpec {
        x509: X509Rules,
        ssh: SshRules,
    }

    X509Rules {
        issuers: Vec<String>,
        /// Patterns and networks. `*` matches one label, and `**` matches one or more.
        sans: Vec<String>,
        allow_wildcards: bool,
        /// Common names that are allowed in addition to those that `sans` allows.
        common_names: Vec<String>,
        /// The allowed values of each subject attribute other than the common name.
        subject: BTreeMap<String, Vec<String>>,
        usages: Vec<String>,
        key_usages: Vec<String>,
        /// The OIDs of the allowed extensions.
        extensions: Vec<String>,
        max_lifetime: String,
        allow_auto_renew: bool,
        allow_import: bool,
        /// Default values for the fields that a certificate spec omits.
        defaults: BTreeMap<String, Value>,
    }

    SshRules {
        issuers: Vec<String>,
        types: Vec<CertType>,
        principals: Vec<String>,
        key_ids: Vec<String>,
        options: Vec<String>,
        allow_any_principal: bool,
        allow_auto_renew: bool,
        max_lifetime: String,
        /// Default values for the fields that a certificate spec omits.
        defaults: BTreeMap<String, Value>,
    }
}
