//! Revoking certificates, and publishing revocations to relying parties.

mod clock;
mod expiry;
mod ocsp;
mod published;
mod rules;
mod shared_subject;
mod urls;

use crate::support::*;

const DEFAULT: &str = "/v1/x509/issuers/default";

async fn revoke_certificate(server: &Client, path: &str, reason: &str) -> Response {
    server.post(format!("{path}/revoke"), json!({"reason": reason})).await.assert_status(200)
}

/// The path that looks up the certificate in `response` by serial. `path` selects the certificate kind.
fn issued_path(path: &str, response: &Response) -> String {
    format!("{}/issued/{}", path.split("/certificates").next().unwrap(), response["status"]["serial"].str())
}

async fn issue_leaf(server: &Client, name: &str) -> ScratchDir {
    let path = format!("{X509}/{name}");
    server.put_spec(&path, json!({"sans": ["web.internal"]})).await.assert_action("created");
    download_files(server, &path).await
}

/// Returns true if the default issuer's CRL or KRL lists the certificate in `status`.
async fn is_listed(server: &Client, status: &Value) -> bool {
    let files = ScratchDir::new();
    if status["certificate"].str().starts_with("-----") {
        files.write("crl", server.get(format!("{DEFAULT}/crl")).await.assert_status(200).bytes);
        let text = files.run_shell("openssl crl -inform DER -in crl -noout -text");
        return text.to_lowercase().contains(status["serial"].str());
    }
    files.write("certificate", status["certificate"].str());
    files.write("krl", server.get(format!("{SSH_ISSUERS}/user/krl")).await.assert_status(200).bytes);
    files.try_shell("ssh-keygen -Qf krl certificate").stdout.contains("REVOKED")
}
