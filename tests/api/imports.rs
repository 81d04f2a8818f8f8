//! Externally issued certificates, imported for storage and monitoring.

use base64::prelude::*;

use crate::support::*;

#[tokio::test]
async fn repeated_import_is_unchanged_in_any_encoding() {
    let (server, external) = (Server::start().await, ScratchDir::new());
    generate_external_ca(&external, "root", "");
    generate_external_ca(&external, "middle", "-CA root.pem -CAkey root.key");
    generate_external_leaf(
        &external,
        "web",
        "-CA middle.pem -CAkey middle.key -addext subjectAltName=DNS:web.internal",
    );
    let (chain, key) = (external.run_shell("cat web.pem middle.pem root.pem"), external.read("web.key"));
    let first = server.put(WEB, import_body(&chain, json!({"private_key": key}))).await.assert_action("created");
    assert!(first.get("secrets").is_none());

    let annotated_pem = external.run_shell("for name in root web middle; do openssl x509 -in $name.pem -text; done");
    let encrypted = external.run_shell("openssl pkcs8 -topk8 -in web.key -passout pass:secret");
    let pkcs12_body = |options: &str| {
        external.run_shell(&format!("cat root.pem middle.pem > rest.pem
            openssl pkcs12 -export -in web.pem -inkey web.key -certfile rest.pem -passout pass:secret -out web.p12 {options}"));
        json!({"spec": {"import": true}, "secrets": {"pkcs12": BASE64_STANDARD.encode(external.read_bytes("web.p12")), "passphrase": "secret"}})
    };
    let equivalent_bodies = [
        import_body(
            &annotated_pem.replace('\n', "\r\n"),
            json!({"private_key": external.run_shell("openssl ec -in web.key")}),
        ),
        import_body(
            &format!("\u{feff}{}", chain.trim_end()),
            json!({"private_key": encrypted, "passphrase": "secret"}),
        ),
        import_body(&chain, json!(null)),
        first.json.clone(),
        pkcs12_body(""),
        pkcs12_body("-keypbe PBE-SHA1-3DES -certpbe PBE-SHA1-3DES -macalg sha1"),
        json!({"spec": {"import": true}}),
    ];
    for body in equivalent_bodies {
        assert_eq!(server.put(WEB, body).await.assert_action("unchanged")["status"], first["status"]);
    }
    let files = download_files(&server, WEB).await;
    assert_eq!(decode_pem_blocks(&files.run_shell("cat cert.pem chain.pem ca.pem")), decode_pem_blocks(&chain));
    run_tls_handshake(&files, &files).unwrap();
    assert_eq!(server.list_items(format!("{X509}?san=web.internal")).await.pluck("name"), ["web"]);
}

#[tokio::test]
async fn importing_new_certificate_is_reissue_and_requires_matching_key() {
    let (server, external) = (Server::start().await, ScratchDir::new());
    generate_external_leaf(&external, "one", "");
    generate_external_leaf(&external, "two", "");
    let put = |certificate: &str, secrets| server.put(WEB, import_body(&external.read(certificate), secrets));
    put("one.pem", json!({"private_key": external.read("two.key")}))
        .await
        .assert_field_error(422, "secrets.private_key");
    let without_key = put("one.pem", json!({})).await.assert_action("created");
    server.get(format!("{WEB}/key.pem")).await.assert_status(404);
    put("one.pem", json!({"private_key": external.read("one.key")}))
        .await
        .assert_action("updated")
        .assert_same_certificate(&without_key);
    let key = server.download(format!("{WEB}/key.pem")).await;

    generate_external_leaf(&external, "one", "-days 200");
    let renewed = put("one.pem", json!({})).await.assert_reissued(&["spec_changed"]);
    assert!(renewed["status"]["generation"] == 2 && !renewed.diff_fields().is_empty());
    assert_eq!(server.download(format!("{WEB}/key.pem")).await, key);

    put("two.pem", json!({})).await.assert_field_error(422, "secrets.private_key");
    assert_eq!(server.download(format!("{WEB}/key.pem")).await, key);
    put("two.pem", json!({"private_key": external.read("two.key")})).await.assert_reissued(&["spec_changed"]);
    assert_ne!(server.download(format!("{WEB}/key.pem")).await, key);
    server.put_spec(WEB, json!({"sans": ["web.internal"]})).await.assert_reissued(&["spec_changed"]);
    download_files(&server, WEB).await.verify_certificate("");
}

#[tokio::test]
async fn imported_certificate_reports_state_and_is_never_renewed_or_revoked() {
    let (server, external) = (InProcessServer::start().await, ScratchDir::new());
    generate_external_leaf(&external, "web", "");
    let body = import_body(&external.read("web.pem"), json!({"private_key": external.read("web.key")}));
    let first = server.put(WEB, &body).await.assert_action("created");
    server.post(format!("{WEB}/revoke"), json!({})).await.assert_problem(409);
    server
        .post(format!("/v1/x509/issued/{}/revoke", first["status"]["serial"].str()), json!({}))
        .await
        .assert_status(404);
    for (days, state) in [(1, "valid"), (60, "renewal_due"), (30, "expired")] {
        server.advance_clock(days * DAY);
        server.run_due_jobs().await;
        assert_eq!(
            server.put(WEB, &body).await.assert_action("unchanged").assert_same_certificate(&first)["status"]["state"],
            state
        );
        assert_eq!(server.list_items(format!("{X509}?state={state}")).await.pluck("name"), ["web"]);
    }
}

#[tokio::test]
async fn invalid_import_reports_field() {
    let (server, external) = (Server::start().await, ScratchDir::new());
    generate_external_leaf(&external, "web", "");
    generate_external_leaf(&external, "unrelated", "");
    let (certificate, key) = (external.read("web.pem"), json!({"private_key": external.read("web.key")}));
    let import_with_fields =
        |overrides| json!({"spec": merge(&import_body(&certificate, json!({}))["spec"], overrides)});
    let cases = [
        ("spec.certificate", json!({"spec": {"import": true}})),
        ("spec.certificate", import_body("not PEM", json!({}))),
        ("spec.certificate", import_body(&pem::encode(&pem::Pem::new("CERTIFICATE", [0x30, 0])), json!({}))),
        ("spec.certificate", import_body(&external.run_shell("cat web.pem unrelated.pem"), json!({}))),
        ("spec.sans", import_with_fields(json!({"sans": ["a"]}))),
        ("spec.auto_renew", import_with_fields(json!({"auto_renew": true}))),
        ("secrets.private_key", import_body(&certificate, json!({"private_key": "not PEM"}))),
        ("secrets.pkcs12", json!({"spec": {"import": true}, "secrets": {"pkcs12": "MAA="}})),
        ("secrets.pkcs12", json!({"spec": {"import": true}, "secrets": {"pkcs12": "?"}})),
    ];
    for (field, body) in cases {
        server.put(WEB, body).await.assert_field_error(422, field);
    }
    server.put(WEB, json!({"spec": {"sans": ["a"]}, "secrets": key})).await.assert_error(422, "invalid_spec");
}

fn import_body(certificate: &str, secrets: Value) -> Value {
    json!({"spec": {"import": true, "certificate": certificate}, "secrets": secrets})
}
