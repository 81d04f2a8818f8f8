//! Which certificates a revocation covers, and which requests are allowed afterwards.

use super::*;

#[tokio::test]
async fn put_does_not_undo_revocation() {
    let server = InProcessServer::start().await;
    for (path, spec) in minimal_specs() {
        let spec = merge(&spec, json!({"auto_renew": true, "lifetime": "9d"}));
        let first = server.put_spec(path, &spec).await.assert_action("created");
        assert_eq!(
            revoke_certificate(&server, path, "superseded").await.json,
            json!({"changed": true, "revoked": [first["status"]["serial"]]})
        );
        let revocation = json!({"reason": "superseded", "revoked_at": format_rfc3339(server.now())});
        for _next_state in ["renewal_due", "expired"] {
            server.advance_clock(7 * DAY);
            server.run_due_jobs().await;
            for (query, spec) in [("", &spec), ("?dry_run=true", &spec), ("", &merge(&spec, json!({"lifetime": "1d"})))]
            {
                server.put_spec(format!("{path}{query}"), spec).await.assert_error(409, "revoked");
            }
            assert_eq!(revoke_certificate(&server, path, "unspecified").await["changed"], false);
            let status = &server.get(path).await.assert_same_certificate(&first)["status"];
            assert_eq!((status["state"].str(), &status["revocation"]), ("revoked", &revocation));
        }
        let replacement = server
            .put_spec(format!("{path}?reissue=always"), &spec)
            .await
            .assert_reissued(&["revoked", "expired", "forced"]);
        assert_eq!(replacement["status"]["state"], "valid");

        revoke_certificate(&server, path, "superseded").await;
        server.delete(path).await.assert_status(204);
        server.put_spec(path, &spec).await.assert_action("created");
    }
}

#[tokio::test]
async fn revoking_by_serial_covers_one_generation_and_by_name_all_unexpired() {
    let server = InProcessServer::start().await;
    for (path, spec) in minimal_specs() {
        let mut generations = Vec::new();
        for lifetime in ["1h", "2d", "3d", "4d"] {
            generations
                .push(issued_path(path, &server.put_spec(path, merge(&spec, json!({"lifetime": lifetime}))).await));
        }
        let reasons = async || {
            let mut reasons = Vec::new();
            for generation in &generations {
                reasons
                    .push(server.get(generation).await["revocation"]["reason"].as_str().unwrap_or("none").to_owned());
            }
            reasons
        };
        server.advance_clock(2 * HOUR);
        assert_eq!(reasons().await, ["none"; 4], "a reissue must not revoke");
        revoke_certificate(&server, &generations[1], "affiliationChanged").await;
        assert_eq!(server.get_status(path).await["state"], "valid");

        server.delete(path).await.assert_status(204);
        server.request("POST", format!("{path}/revoke")).await.assert_status(200);
        assert_eq!(reasons().await, ["none", "affiliation_changed", "unspecified", "unspecified"]);

        let last = issued_path(path, &server.put_spec(path, &spec).await.assert_action("created"));
        server.delete(format!("{path}?revoke=true")).await.assert_status(204);
        assert!(server.get(last).await["revocation"].is_object());
        server.post(format!("{path}-unknown/revoke"), json!({})).await.assert_error(404, "not_found");
        server.post(format!("{path}/revoke"), json!({"reason": "boredom"})).await.assert_field_error(422, "reason");
    }
}

#[tokio::test]
async fn compromised_caller_key_revokes_all_its_certificates_and_is_blocked() {
    let (server, keys) = (Server::start().await, ScratchDir::new());
    for ((path, base_spec), key) in
        minimal_specs().into_iter().zip([keys.generate_openssl_key("a"), keys.generate_ssh_key("b")])
    {
        let spec = merge(&base_spec, json!({"public_key": key}));
        let (same_key_path, other_key_path) = (format!("{path}-twin"), format!("{path}-neighbour"));
        let first = server.put_spec(path, &spec).await.assert_action("created");
        server.put_spec(&same_key_path, &spec).await.assert_action("created");
        server.put_spec(&other_key_path, &base_spec).await.assert_action("created");
        // A key compromise can be reported after the certificate was revoked for another reason.
        revoke_certificate(&server, path, "superseded").await;
        revoke_certificate(&server, &issued_path(path, &first), "key_compromise").await;
        assert_eq!(server.get_status(&same_key_path).await["revocation"]["reason"], "key_compromise");
        assert_eq!(server.get_status(&other_key_path).await["state"], "valid");
        for request_path in [
            format!("{path}?reissue=always"),
            format!("{path}-new"),
            format!("{path}-new?dry_run=true"),
            other_key_path,
        ] {
            server.put_spec(request_path, &spec).await.assert_error(409, "key_compromised");
        }
    }
}

#[tokio::test]
async fn compromised_generated_key_is_replaced_despite_reuse() {
    let server = Server::start().await;
    for ((path, spec), file) in minimal_specs().into_iter().zip(["key.pem", "key"]) {
        let (forced_path, spec) = (format!("{path}?reissue=always"), merge(&spec, json!({"key": {"reuse": true}})));
        let first = server.put_spec(path, &spec).await.assert_action("created");
        server.put_spec(&forced_path, &spec).await.assert_action("reissued");
        let key = server.download(format!("{path}/{file}")).await;
        assert_eq!(
            revoke_certificate(&server, &issued_path(path, &first), "keyCompromise").await["revoked"].array().len(),
            2
        );
        server.put_spec(&forced_path, &spec).await.assert_reissued(&["revoked", "forced"]);
        assert_ne!(server.download(format!("{path}/{file}")).await, key);
    }
}

#[tokio::test]
async fn key_compromise_also_revokes_expired_code_signing_certificate_for_key() {
    let (server, files) = (InProcessServer::start().await, ScratchDir::new());
    let public_key = files.run_shell("openssl genpkey -algorithm ed25519 | openssl pkey -pubout");
    let mut serials = Vec::new();
    for (name, usage, lifetime) in
        [("signer", "code_signing", "1d"), ("old", "server_auth", "1d"), ("web", "server_auth", "1y")]
    {
        let spec = json!({"sans": ["a.internal"], "public_key": public_key, "usages": [usage], "lifetime": lifetime});
        let response = server.put_spec(format!("{X509}/{name}"), spec).await.assert_action("created");
        serials.push(response["status"]["serial"].str().to_uppercase());
    }
    server.advance_clock(40 * DAY);
    server.post(format!("{WEB}/revoke"), json!({"reason": "key_compromise"})).await.assert_status(200);
    files.write("crl", server.get(format!("{X509_ISSUERS}/default/crl")).await.assert_status(200).bytes);
    let text = files.run_shell("openssl crl -inform DER -in crl -noout -text");
    assert_eq!(Vec::from_iter(serials.iter().map(|serial| text.contains(serial))), [true, false, true]);
}
