//! Changes to an issuer that would make deployed certificates fail verification.

use super::*;

#[tokio::test]
async fn changing_trust_anchor_requires_rotation_with_overlap() {
    for (before, after) in [
        (json!({"parent": "root"}), json!({})),
        (json!({"parent": "root"}), json!({"parent": "other"})),
        (json!({}), json!({"parent": "root"})),
    ] {
        let server = InProcessServer::start().await;
        // OpenSSL uses the wall clock, so the fake clock must stay behind it.
        server.advance_clock(-HOUR);
        server.put_spec(format!("{X509_ISSUERS}/other"), json!({})).await.assert_action("created");
        server.put_spec(CUSTOM, &before).await.assert_action("created");
        server.put_spec(WEB, leaf_spec("custom")).await.assert_action("created");
        let deployed = download_files(&server, WEB).await;
        for query in ["", "?dry_run=true", "?force=true"] {
            server.put_spec(format!("{CUSTOM}{query}"), &after).await.assert_error(409, "key_version_required");
        }
        let rotated = merge(&after, json!({"key_version": 2}));
        server.put_spec(CUSTOM, &rotated).await.assert_field_error(422, "spec.activate_after");
        server.put_spec(CUSTOM, merge(&rotated, json!({"activate_after": "30m"}))).await.assert_action("reissued");
        server.put_spec(CUSTOM, &rotated).await.assert_field_error(422, "spec.activate_after");
        server.put_spec(WEB, leaf_spec("custom")).await.assert_action("unchanged");
        deployed.write("ca.pem", server.download(format!("{CUSTOM}/ca.pem")).await);
        deployed.verify_certificate("");

        server.advance_clock(HOUR / 2);
        server.run_due_jobs().await;
        server.put_spec(WEB, leaf_spec("custom")).await.assert_reissued(&["issuer_changed"]);
        let renewed = download_files(&server, WEB).await;
        renewed.write("ca.pem", deployed.read("ca.pem"));
        renewed.verify_certificate("");
    }
}

#[tokio::test]
async fn parent_changes_without_rotation_under_same_root_or_for_unused_built_in_issuer() {
    let server = Server::start().await;
    server.put_spec(CUSTOM, json!({})).await.assert_action("created");
    server.put_spec(DEFAULT, json!({})).await.assert_error(409, "key_version_required");
    server.put_spec(DEFAULT, json!({"parent": "custom"})).await.assert_action("reissued");
    let leaf = server.put_spec(WEB, leaf_spec("default")).await.assert_action("created");
    server.put_spec(DEFAULT, json!({"parent": "root"})).await.assert_error(409, "key_version_required");
    server.put_spec(format!("{X509_ISSUERS}/middle"), json!({"parent": "custom"})).await.assert_action("created");
    server.put_spec(DEFAULT, json!({"parent": "middle"})).await.assert_action("reissued");
    assert_eq!(server.get_status(WEB).await["ca"], leaf["status"]["ca"]);
    download_files(&server, WEB).await.verify_certificate("");
}

#[tokio::test]
async fn imported_key_cannot_move_to_another_root() {
    let (server, offline) = (Server::start().await, ScratchDir::new());
    let import_under = |root: &str| {
        generate_external_ca(&offline, root, "");
        generate_external_ca(&offline, "issuing", &format!("-CA {root}.pem -CAkey {root}.key"));
        let certificate = offline.read("issuing.pem") + &offline.read(&format!("{root}.pem"));
        let secrets = json!({"private_key": offline.read("issuing.key")});
        server.put(CUSTOM, json!({"spec": {"import": true, "certificate": certificate}, "secrets": secrets}))
    };
    import_under("first").await.assert_action("created");
    import_under("first").await.assert_action("reissued");
    import_under("second").await.assert_error(409, "key_version_required");
}

#[tokio::test]
async fn constraints_that_reject_live_leaf_require_force() {
    let server = Server::start().await;
    server.put_spec(WEB, leaf_spec("default")).await.assert_action("created");
    let permit = |domain: &str| json!({"name_constraints": {"permitted": [domain]}});
    let under_root = |domain| merge(&permit(domain), json!({"parent": "root"}));
    server.put_spec(CUSTOM, under_root("shop.internal")).await.assert_action("created");
    for (path, spec) in [
        (DEFAULT, under_root("shop.internal")),
        (DEFAULT, json!({"parent": "custom"})),
        (ROOT, permit("shop.internal")),
        (ROOT, merge(&permit("shop.internal"), json!({"key_version": 2, "activate_after": "1d"}))),
    ] {
        for query in ["", "?dry_run=true"] {
            let response = server.put_spec(format!("{path}{query}"), &spec).await.assert_error(409, "issuer_in_use");
            assert_contains(response["detail"].str(), "`web`");
        }
    }
    server.put_spec(DEFAULT, under_root("internal")).await.assert_action("reissued");
    download_files(&server, WEB).await.verify_certificate("");

    let revoked = format!("{X509}/revoked");
    server.put_spec(&revoked, json!({"sans": ["old.internal"]})).await.assert_action("created");
    server.post(format!("{revoked}/revoke"), json!({})).await.assert_status(200);
    server.put_spec(DEFAULT, under_root("web.internal")).await.assert_action("reissued");

    server.put_spec(format!("{DEFAULT}?force=true"), under_root("shop.internal")).await.assert_action("reissued");
    server.put_spec(DEFAULT, under_root("shop.internal")).await.assert_action("unchanged");
    let output = download_files(&server, WEB).await.assert_shell_fails(&ScratchDir::verify_command(""));
    assert_contains(&output, "permitted subtree violation");
}
