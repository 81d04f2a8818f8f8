//! A fixture with every type of stored resource, and assertions that a server still has all of them.

use serde::{Deserialize, Serialize};

use super::*;

/// Serialized in `tests/stored`, so the field names and the tuple layout must not change.
#[derive(Serialize, Deserialize)]
pub struct Fixture {
    /// Each path with the body of its last PUT, without `secrets`.
    puts: Vec<(String, Value)>,
    /// Each path with the digest of its GET response. A digest keeps private keys out of the stored file.
    gets: Vec<(String, String)>,
    /// A request body whose key was revoked as compromised.
    compromised: Value,
    #[serde(skip)]
    token: Option<String>,
}

impl Fixture {
    pub async fn build(server: &Client) -> Self {
        let external = ScratchDir::new();
        generate_external_leaf(&external, "bought", "-addext subjectAltName=DNS:bought.example");
        let csr = external.run_shell("openssl req -new -key bought.key -subj /CN=asked.internal");
        let compromised =
            json!({"spec": {"sans": ["leaked.internal"], "public_key": external.generate_openssl_key("leaked")}});
        let hosts = ["*.shop.internal"];
        let puts = [
            (
                "x509/issuers/team",
                json!({"spec": {
                    "subject": {"CN": "Team CA", "O": "Shop"}, "parent": "root", "key": {"algorithm": "ecdsa-p384"},
                    "path_length": 0, "name_constraints": {"permitted": ["internal"]},
                }}),
            ),
            ("x509/issuers/offline", json!({"spec": {"subject": {"CN": "Waiting CA"}, "external": true}})),
            ("ssh/issuers/user", json!({"spec": {"key_version": 2, "activate_after": "0s"}})),
            (
                "policies/shop",
                json!({"spec": {
                    "x509": {"issuers": ["default"], "sans": hosts, "defaults": {"lifetime": "30d"}},
                    "ssh": {"types": ["host"], "principals": hosts},
                }}),
            ),
            (
                "provisioners/ci",
                json!({"spec": {
                    "type": "jwt", "issuer": "https://ci.invalid", "audience": "steadycert", "allow_any_subject": true,
                    "policies": ["shop"], "names": ["ci-*"], "actions": ["read"],
                }}),
            ),
            ("x509/certificates/web", json!({"spec": {"sans": ["web.internal"]}})),
            (
                "x509/certificates/web",
                json!({
                    "spec": {"sans": ["Web.Internal", "10.0.0.5", "::1", "bücher.internal", "spiffe://shop/web", "ops@shop.internal"]},
                    "labels": {"team": "shop", "note": "naïve \"quoted\" \\ 'text'"},
                }),
            ),
            (
                "x509/certificates/full",
                json!({"spec": {
                    "issuer": "team", "subject_dn": "CN=full.internal,OU=y,OU=x,C=DE", "usages": ["client_auth", "1.2.3.4"],
                    "key": {"algorithm": "ed25519", "reuse": true}, "key_usages": ["digital_signature"],
                    "extensions": [{"oid": "1.2.3.5", "value": "BQA="}], "lifetime": "1y", "renew_before": "10%", "auto_renew": true,
                }}),
            ),
            ("x509/certificates/asked", json!({"spec": {"csr": csr, "not_after": "2200-01-01"}})),
            ("x509/certificates/shop-web", json!({"spec": {"policy": "shop", "sans": ["web.shop.internal"]}})),
            (
                "x509/certificates/bought",
                json!({
                    "spec": {"import": true, "certificate": external.read("bought.pem")},
                    "secrets": {"private_key": external.read("bought.key")},
                }),
            ),
            (
                "ssh/certificates/alice",
                json!({"spec": {
                    "type": "user", "principals": ["alice", "root"],
                    "options": ["no-pty", "force-command=uptime", "source-address=10.0.0.0/8", "extension:a@b=c"],
                }}),
            ),
            (
                "ssh/certificates/gate",
                json!({"spec": {
                    "type": "host", "principals": ["gate.internal"], "public_key": external.generate_ssh_key("gate"),
                    "not_before": "always", "not_after": "forever",
                }}),
            ),
        ];
        for (path, spec) in minimal_specs() {
            let (revoked, deleted) = (format!("{path}-revoked"), format!("{path}-deleted"));
            server.put_spec(&revoked, &spec).await.assert_action("created");
            server.post(format!("{revoked}/revoke"), json!({"reason": "superseded"})).await.assert_status(200);
            server.put_spec(&deleted, &spec).await.assert_action("created");
            server.delete(&deleted).await.assert_status(204);
        }
        server.put(format!("{X509}/leaked"), &compromised).await.assert_action("created");
        server.post(format!("{X509}/leaked/revoke"), json!({"reason": "key_compromise"})).await.assert_status(200);
        let grant = json!({"policies": ["shop"], "names": ["shop-*"], "actions": ["read"]});
        let token =
            server.put_spec("/v1/tokens/shop", &grant).await.assert_action("created")["secret"].str().to_owned();

        let mut last_puts = vec![("/v1/tokens/shop".to_owned(), json!({"spec": grant}))];
        for (path, mut body) in puts {
            let path = format!("/v1/{path}");
            let response = server.put(&path, &body).await;
            assert!(response["changed"] == true, "{response:?}");
            body.as_object_mut().unwrap().remove("secrets");
            last_puts.retain(|(earlier_path, _)| *earlier_path != path);
            last_puts.push((path, body));
        }
        server.get(format!("{X509_ISSUERS}/default/crl")).await.assert_status(200);
        let mut gets = Vec::new();
        for path in DOWNLOAD_PATHS.map(|path| format!("/v1/{path}")) {
            gets.push((path.clone(), download_digest(server, &path).await));
        }
        Self { puts: last_puts, gets, compromised, token: Some(token) }
    }

    /// Asserts that no resource has changed. Its only side effects are new events and a signed CRL.
    pub async fn assert_intact(&self, server: &Client) {
        for (path, body) in &self.puts {
            let mut body = body.clone();
            // The upgrade step from format 1, which did not have this field.
            if path.starts_with("/v1/provisioners/") {
                body["spec"]["allow_any_subject"] = true.into();
            }
            server.put(path, body).await.assert_action("unchanged");
        }
        for (path, expected_digest) in &self.gets {
            assert_eq!(*expected_digest, download_digest(server, path).await, "{path} changed");
        }
        for (path, spec) in minimal_specs() {
            server.put_spec(format!("{path}-revoked"), &spec).await.assert_error(409, "revoked");
            server.get(format!("{path}-deleted")).await.assert_status(404);
            assert_eq!(server.list_items(format!("{path}-deleted/history")).await.array().len(), 1);
        }
        assert_eq!(server.list_items(format!("{WEB}/history")).await.array().len(), 2);
        server.put(format!("{X509}/again"), &self.compromised).await.assert_error(409, "key_compromised");
        if let Some(token) = &self.token {
            assert_eq!(server.with_token(token).list_items(X509).await.pluck("name"), ["shop-web"]);
        }
        assert_eq!(server.list_items(format!("{X509}?label=team=shop&san=10.0.0.5")).await.pluck("name"), ["web"]);
        assert!(server.list_items("/v1/events").await.pluck("action").contains(&"deleted"));
        let files = ScratchDir::new();
        files.write("crl", server.get(format!("{X509_ISSUERS}/default/crl")).await.assert_status(200).bytes);
        let serial = server.get_status(format!("{WEB}-revoked")).await["serial"].str().to_uppercase();
        assert_contains(&files.run_shell("openssl crl -inform DER -in crl -noout -text"), &serial);
    }

    /// Asserts that every issuer key can be decrypted, that generation numbers continue, and that a lookup by key finds
    /// both old and new certificates.
    pub async fn assert_can_sign(&self, server: &Client) {
        for (path, body) in self.puts.iter().filter(|(path, _)| path.contains("/certificates/")) {
            if body["spec"]["import"] != true {
                server.put(format!("{path}?reissue=always"), body).await.assert_reissued(&["forced"]);
            }
        }
        for (path, spec) in minimal_specs() {
            assert_eq!(
                server.put_spec(format!("{path}-deleted"), spec).await.assert_action("created")["status"]["generation"],
                2
            );
        }
        server
            .put_spec(format!("{X509}/by-root"), json!({"sans": ["a.internal"], "issuer": "root"}))
            .await
            .assert_action("created");
        let reused_key_path = format!("{X509}/full");
        let revoke_path =
            format!("/v1/x509/issued/{}/revoke", server.get_status(&reused_key_path).await["serial"].str());
        assert_eq!(
            server.post(revoke_path, json!({"reason": "key_compromise"})).await.assert_status(200)["revoked"]
                .array()
                .len(),
            2
        );
    }
}

const DOWNLOAD_PATHS: [&str; 11] = [
    "x509/certificates/web/bundle.pem",
    "x509/certificates/full/bundle.pem",
    "x509/certificates/bought/bundle.pem",
    "x509/certificates/asked/fullchain.pem",
    "x509/certificates/shop-web/ca.pem",
    "x509/certificates/web-revoked/key.pem",
    "ssh/certificates/alice/cert.pub",
    "ssh/certificates/alice/key",
    "ssh/certificates/gate/cert.pub",
    "ssh/issuers/user/ca.pub",
    "ssh/issuers/user/krl",
];

async fn download_digest(server: &Client, path: &str) -> String {
    steadycert::spec::Digest::of(&server.get(path).await.assert_status(200).bytes).to_string()
}
