//! Issuers: generated, imported, signed by an offline root, and rotated.

mod anchors;
mod clock;
mod external;
mod generated;
mod identity;
mod imported;
mod rotation;

use crate::support::*;

const ROOT: &str = "/v1/x509/issuers/root";
const DEFAULT: &str = "/v1/x509/issuers/default";
const CUSTOM: &str = "/v1/x509/issuers/custom";
const CUSTOM_SSH: &str = "/v1/ssh/issuers/custom";

fn leaf_spec(issuer: &str) -> Value {
    json!({"issuer": issuer, "sans": ["web.internal"]})
}

/// Returns the subject of the issuer at `path`, as OpenSSL reads it from the active key's certificate.
async fn get_subject(server: &Client, path: &str) -> String {
    let files = ScratchDir::new();
    files.write("ca.pem", server.get_status(path).await["certificate"].str());
    files.run_shell("openssl x509 -in ca.pem -noout -subject -nameopt RFC2253").trim().replace("subject=", "")
}

/// Returns the stored spec of the issuer at `path`, with the members of `overrides` added or replaced.
async fn get_merged_spec(server: &Client, path: &str, overrides: Value) -> Value {
    merge(&server.get(path).await.assert_status(200)["spec"], overrides)
}
