//! Issuers whose keys the server generates.

use super::*;

#[tokio::test]
async fn issuer_put_is_idempotent() {
    let server = Server::start().await;
    let cases = [
        (
            CUSTOM,
            json!({"subject": {"CN": "Custom", "O": "Shop"}}),
            json!({"subject_dn": "/O=Shop/CN=Custom", "lifetime": "7300d"}),
        ),
        (CUSTOM_SSH, json!({}), json!({"key": {"algorithm": "ed25519"}, "key_version": 1})),
    ];
    for (path, spec, equivalent_spec) in cases {
        assert_eq!(
            server.put_spec(format!("{path}?dry_run=true"), &spec).await.assert_status(200)["action"],
            "created"
        );
        server.get(path).await.assert_error(404, "not_found");
        let first = server.put_spec(path, &spec).await.assert_action("created");
        assert_eq!(first["status"]["keys"].pluck("state"), ["active"]);
        server.put(path, &first.json).await.assert_action("unchanged");
        let repeated = server.put_spec(path, &equivalent_spec).await.assert_action("unchanged");
        assert_eq!((&repeated["spec"], &repeated["status"]), (&equivalent_spec, &first["status"]));
        let labelled = json!({"spec": spec, "labels": {"team": "shop"}});
        server.put(path, &labelled).header("if-match", first.header("etag")).await.assert_status(412);
        assert_eq!(server.put(path, &labelled).await.assert_action("updated")["status"], first["status"]);
        server.delete(path).await.assert_status(204);
        server.delete(path).await.assert_status(404);
    }
}

#[tokio::test]
async fn if_match_ignores_leaf_issued_since_get() {
    let server = Server::start().await;
    for ((path, spec), issuer) in minimal_specs().into_iter().zip([DEFAULT, "/v1/ssh/issuers/user"]) {
        let before = server.get(issuer).await;
        let etag = before.header("etag");
        server.get(issuer).header("if-none-match", etag).await.assert_status(304);
        server.put_spec(path, spec).await.assert_action("created");
        let after = server.get(issuer).header("if-none-match", etag).await.assert_status(200);
        assert_eq!(after["status"]["keys"][0]["live_certificates"], 1);
        let labelled = json!({"spec": before["spec"], "labels": {"team": "shop"}});
        server.put(issuer, &labelled).header("if-match", etag).await.assert_action("updated");
        server.put(issuer, &labelled).header("if-match", etag).await.assert_status(412);
    }
}

#[tokio::test]
async fn deleted_or_replaced_intermediate_is_revoked_in_parent() {
    let (server, files) = (Server::start().await, ScratchDir::new());
    files.write("ca.pem", server.download(format!("{ROOT}/ca.pem")).await);
    let save_certificate =
        async |file: &str, path| files.write(file, server.get_status(path).await["certificate"].str());
    save_certificate("replaced.pem", DEFAULT).await;
    server.put_spec(DEFAULT, json!({"parent": "root", "subject": {"CN": "Shop CA"}})).await.assert_action("reissued");
    save_certificate("kept.pem", DEFAULT).await;
    server.put_spec(CUSTOM, json!({"parent": "root"})).await.assert_action("created");
    save_certificate("first.pem", CUSTOM).await;
    server.put_spec(CUSTOM, json!({"parent": "root", "lifetime": "1y"})).await.assert_action("reissued");
    save_certificate("recertified.pem", CUSTOM).await;
    server.put_spec(CUSTOM, json!({"parent": "root", "key_version": 2})).await.assert_action("reissued");
    save_certificate("rotated.pem", CUSTOM).await;
    server.delete(CUSTOM).await.assert_status(204);

    files.write("crl.pem", server.download(format!("{ROOT}/crl.pem")).await);
    let verify = "openssl verify -CAfile ca.pem -crl_check -CRLfile crl.pem";
    files.run_shell(&format!("{verify} kept.pem"));
    for name in ["replaced", "first", "recertified", "rotated"] {
        assert_contains(&files.assert_shell_fails(&format!("{verify} {name}.pem")), "certificate revoked");
    }
}

#[tokio::test]
async fn concurrent_puts_create_one_issuer() {
    let server = Server::start().await;
    let (servers, spec) = ([&server, &server.start_replica().await], json!({"subject": {"CN": "Custom"}}));
    let puts = servers.iter().cycle().take(16).map(|server| server.put_spec(CUSTOM, &spec).into_future());
    let responses = futures_util::future::join_all(puts).await;
    assert_eq!(responses.iter().filter(|response| response["changed"] == true).count(), 1);
    assert!(
        responses.iter().all(|response| response["status"]["ca"].str() == responses[0]["status"]["ca"]),
        "{responses:?}"
    );
}

#[tokio::test]
async fn openssl_and_sshd_accept_certificates_from_every_issuer_algorithm() {
    let server = Server::start().await;
    let sshd = Sshd::new(&server).await;
    for algorithm in ["ecdsa-p384", "ecdsa-p521", "ed25519", "rsa-2048"] {
        let key = json!({"algorithm": algorithm});
        let issuer = format!("{X509_ISSUERS}/{algorithm}");
        server.put_spec(&issuer, json!({"subject": {"CN": algorithm}, "key": key})).await.assert_action("created");
        server.put_spec(WEB, leaf_spec(algorithm)).await;
        let files = download_files(&server, WEB).await;
        files.write("crl.pem", server.download(format!("{issuer}/crl.pem")).await);
        files.verify_certificate("-check_ss_sig -crl_check -CRLfile crl.pem");

        let issuer =
            server.put_spec(format!("{SSH_ISSUERS}/{algorithm}"), json!({"key": key})).await.assert_action("created");
        sshd.set_user_ca(issuer["status"]["ca"].str());
        server.put_spec(ALICE, json!({"type": "user", "principals": ["alice"], "issuer": algorithm})).await;
        sshd.assert_login_succeeds(&Sshd::download_identity(&server, ALICE).await);
    }
    assert_contains(
        &Sshd::download_identity(&server, ALICE).await.run_shell("ssh-keygen -Lf id-cert.pub"),
        "using rsa-sha2-512",
    );
}

#[tokio::test]
async fn changing_key_or_subject_of_used_built_in_issuer_requires_higher_key_version() {
    let server = Server::start().await;
    let user = format!("{SSH_ISSUERS}/user");
    for (issuer, change) in
        [(ROOT, json!({"subject": {"CN": "Shop Root"}})), (&user, json!({"key": {"algorithm": "ecdsa-p256"}}))]
    {
        let response = server.put_spec(issuer, change).await.assert_action("reissued");
        assert_eq!(
            response["status"]["ca"].str().lines().filter(|line| line.contains(' ') && !line.contains("END")).count(),
            1
        );
    }
    for (path, spec) in minimal_specs() {
        server.put_spec(path, spec).await.assert_action("created");
    }
    let files = download_files(&server, WEB).await;
    files.verify_certificate("");
    assert_contains(&files.run_shell("openssl x509 -in chain.pem -noout -issuer"), "Shop Root");

    server.put_spec(CUSTOM, json!({"subject": {"CN": "Custom"}})).await.assert_action("created");
    let other_key = json!({"key": {"algorithm": "ecdsa-p384"}});
    for (issuer, change) in
        [(ROOT, &other_key), (DEFAULT, &other_key), (&user, &other_key), (CUSTOM, &json!({"subject": {"CN": "x"}}))]
    {
        let spec = get_merged_spec(&server, issuer, change.clone()).await;
        server.put_spec(issuer, spec).await.assert_error(409, "key_version_required");
    }
}

#[tokio::test]
async fn deleting_issuer_with_live_certificates_requires_force() {
    let server = InProcessServer::start().await;
    for (path, spec) in minimal_specs() {
        server.put_spec(path, spec).await.assert_action("created");
    }
    let user = format!("{SSH_ISSUERS}/user");
    server.delete(ALICE).await.assert_status(204);
    server.delete(&user).await.assert_error(409, "issuer_in_use");
    server.advance_clock(DAY);
    server.delete(&user).await.assert_status(204);

    server.delete(format!("{ROOT}?force=true")).await.assert_error(409, "issuer_in_use");
    server.delete(DEFAULT).await.assert_error(409, "issuer_in_use");
    server.delete(format!("{DEFAULT}?force=true")).await.assert_status(204);
    server.get(WEB).await.assert_status(200);
    server.put_spec(WEB, leaf_spec("default")).await.assert_field_error(422, "spec.issuer");
    server.put_spec(DEFAULT, json!({"parent": "root", "subject": {"CN": "Again"}})).await.assert_action("created");
    server.put_spec(WEB, leaf_spec("default")).await.assert_reissued(&["issuer_changed"]);
}

#[tokio::test]
async fn path_length_is_enforced_before_signing() {
    let server = Server::start().await;
    let put = |name: &str, spec| {
        server.put_spec(format!("{X509_ISSUERS}/{name}"), merge(&spec, json!({"subject": {"CN": name}})))
    };
    assert_contains(
        &dump_x509_text(&put("top", json!({"path_length": 2})).await.assert_action("created")),
        "pathlen:2",
    );
    put("middle", json!({"parent": "top", "path_length": 1})).await.assert_action("created");
    put("low", json!({"parent": "middle"})).await.assert_action("created");
    put("too-low", json!({"parent": "low"})).await.assert_field_error(422, "spec.parent");
    let leaf = server.put_spec(WEB, leaf_spec("low")).await.assert_action("created");
    assert_eq!(decode_pem_blocks(leaf["status"]["chain"].str()).len(), 2);
    download_files(&server, WEB).await.verify_certificate("");

    let cycle = put("top", json!({"parent": "low", "key_version": 2, "activate_after": "0s"})).await;
    assert!([409, 422].contains(&cycle.status), "{cycle:?}");
}

#[tokio::test]
async fn name_constraints_of_whole_chain_are_enforced_before_signing() {
    let server = Server::start().await;
    let constraints = json!({
        "permitted": ["shop.internal", "10.0.0.0/8", "email:shop.internal", "URI:.shop.internal"],
        "excluded": ["DNS:vault.shop.internal", "IP:10.9.0.0/16"],
    });
    let spec = json!({"subject": {"CN": "Custom"}, "name_constraints": constraints});
    assert_contains(
        &dump_x509_text(&server.put_spec(CUSTOM, spec).await.assert_action("created")),
        "Name Constraints: critical",
    );
    server
        .put_spec(format!("{X509_ISSUERS}/under"), json!({"subject": {"CN": "Under"}, "parent": "custom"}))
        .await
        .assert_action("created");
    for issuer in ["custom", "under"] {
        let permitted_names = [
            "shop.internal",
            "A.b.Shop.internal",
            "*.web.shop.internal",
            "10.1.2.3",
            "a@shop.internal",
            "https://a.shop.internal/x",
        ];
        assert_eq!(server.put_spec(WEB, json!({"issuer": issuer, "sans": permitted_names})).await["changed"], true);
        download_files(&server, WEB).await.verify_certificate("");
        let forbidden_names = "workshop.internal internal vault.shop.internal a.vault.shop.internal \
                               *.shop.internal 11.0.0.1 10.9.0.1 ::1 a@bank.internal \
                               https://bank.internal/a.shop.internal";
        for name in forbidden_names.split(' ') {
            for path in [WEB.into(), format!("{WEB}?dry_run=true")] {
                let spec = json!({"issuer": issuer, "sans": ["shop.internal", name]});
                assert_contains(&server.put_spec(path, spec).await.assert_error(422, "invalid_spec").text(), name);
            }
        }
        server
            .put_spec(WEB, json!({"issuer": issuer, "subject": {"CN": "bank.internal"}}))
            .await
            .assert_error(422, "invalid_spec");
    }
}

#[tokio::test]
async fn invalid_issuer_spec_reports_field() {
    let server = Server::start().await;
    let cases = [
        ("spec.subject", json!({"subject": "CN=Custom"})),
        ("spec.parent", json!({"parent": "nobody"})),
        ("spec.parent", json!({"parent": "custom"})),
        ("spec.parent", json!({"parent": "root", "external": true})),
        ("spec.path_length", json!({"path_length": -1})),
        ("spec.key_version", json!({"key_version": 0})),
        ("spec.activate_after", json!({"activate_after": "soon"})),
        ("spec.name_constraints.permitted[0]", json!({"name_constraints": {"permitted": ["10.0.0.0/33"]}})),
        ("spec.sans", json!({"sans": ["a"]})),
    ];
    for (field, invalid_fields) in cases {
        server
            .put_spec(CUSTOM, merge(&json!({"subject": {"CN": "Custom"}}), invalid_fields))
            .await
            .assert_field_error(422, field);
    }
    server.put_spec(CUSTOM_SSH, json!({"subject": {"CN": "Custom"}})).await.assert_field_error(422, "spec.subject");
    for (version, cause) in [(json!("2"), "without quotes"), (json!(2.0), "without a decimal point")] {
        let response = server
            .put_spec(CUSTOM_SSH, json!({"key_version": version}))
            .await
            .assert_field_error(422, "spec.key_version");
        assert_contains(response["detail"].str(), cause);
    }
}

#[tokio::test]
async fn due_intermediate_is_renewed_without_reissuing_leaves() {
    let server = InProcessServer::start().await;
    for is_background_renewal in [true, false] {
        let before = server.get_status(DEFAULT).await;
        server.set_time(before["renew_at"].unix_time() - 1);
        let leaf = server.put_spec(WEB, leaf_spec("default")).await;
        let etag = server.get(WEB).await.header("etag").to_owned();
        server.run_due_jobs().await;
        assert_eq!(server.get_status(DEFAULT).await["certificate"], before["certificate"]);
        server.advance_clock(1);
        if is_background_renewal {
            server.run_due_jobs().await;
        } else {
            server
                .put_spec(DEFAULT, get_merged_spec(&server, DEFAULT, json!({})).await)
                .await
                .assert_action("reissued");
        }
        let after = server.get_status(DEFAULT).await;
        assert_eq!(
            (after["not_after"].unix_time(), after["keys"].pluck("id")),
            (server.now() + 5 * YEAR, before["keys"].pluck("id"))
        );
        let unchanged =
            server.put_spec(WEB, leaf_spec("default")).await.assert_action("unchanged").assert_same_certificate(&leaf);
        assert!(
            unchanged["status"]["chain"] == after["certificate"] && unchanged.header("etag") != etag,
            "{unchanged:?}"
        );
        webpki_verify(&unchanged["status"], server.now(), None).unwrap();
    }
}

#[tokio::test]
async fn due_root_is_not_renewed_automatically_and_responses_warn() {
    let server = InProcessServer::start().await;
    let root = server.get_status(ROOT).await;
    server.set_time(root["renew_at"].unix_time());
    server.run_due_jobs().await;
    let repeated = server
        .put_spec(ROOT, get_merged_spec(&server, ROOT, json!({})).await)
        .await
        .assert_action("unchanged")
        .assert_same_certificate(&server.get(ROOT).await);
    assert_eq!(
        (&repeated["status"]["state"], &repeated["status"]["certificate"]),
        (&json!("renewal_due"), &root["certificate"])
    );
    let leaf = server.put_spec(WEB, leaf_spec("default")).await.assert_action("created");
    for response in [repeated, leaf, server.get(WEB).await, server.get(DEFAULT).await] {
        assert_contains(&response["status"]["warnings"].to_string(), "root");
    }
}
