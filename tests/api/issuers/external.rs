//! An intermediate CA whose key the server generates and an offline root certifies.

use super::*;

#[tokio::test]
async fn offline_root_signs_csr_and_can_renew_certificate() {
    let (server, offline) = (Server::start().await, ScratchDir::new());
    let spec = json!({"external": true, "subject": {"CN": "Online", "O": "Shop"}});
    let pending = server.put_spec(CUSTOM, &spec).await.assert_action("created");
    assert_eq!(pending["status"]["state"], "pending");
    assert_eq!(
        server.put_spec(CUSTOM, &spec).await.assert_action("unchanged")["status"]["csr"],
        pending["status"]["csr"]
    );
    server.put_spec(WEB, leaf_spec("custom")).await.assert_error(409, "issuer_not_ready");

    generate_external_ca(&offline, "root", "");
    generate_external_ca(&offline, "stranger", "-CA root.pem -CAkey root.key -subj /O=Shop/CN=Online");
    let with_chain =
        |certificate: String| merge(&spec, json!({"certificate": offline.read("root.pem") + &certificate}));
    for invalid_certificate in [offline.read("stranger.pem"), sign_csr(&offline, &pending, 900, "CA:FALSE")] {
        server.put_spec(CUSTOM, with_chain(invalid_certificate)).await.assert_field_error(422, "spec.certificate");
    }

    let signed = with_chain(sign_csr(&offline, &pending, 900, "CA:TRUE"));
    assert_eq!(server.put_spec(CUSTOM, &signed).await.assert_action("reissued")["status"]["state"], "valid");
    server.put_spec(CUSTOM, &signed).await.assert_action("unchanged");
    let leaf = server.put_spec(WEB, leaf_spec("custom")).await.assert_action("created");
    assert_eq!(decode_pem_blocks(leaf["status"]["ca"].str()), decode_pem_blocks(&offline.read("root.pem")));
    download_files(&server, WEB).await.verify_certificate("");

    let longer = sign_csr(&offline, &pending, 1800, "CA:TRUE");
    server.put_spec(CUSTOM, with_chain(longer.clone())).await.assert_action("reissued");
    let unchanged =
        server.put_spec(WEB, leaf_spec("custom")).await.assert_action("unchanged").assert_same_certificate(&leaf);
    assert_eq!(decode_pem_blocks(unchanged["status"]["chain"].str()), decode_pem_blocks(&longer));
}

#[tokio::test]
async fn old_key_signs_until_new_key_is_certified() {
    let (server, offline) = (Server::start().await, ScratchDir::new());
    generate_external_ca(&offline, "root", "");
    let spec = json!({"external": true, "subject": {"CN": "Online"}});
    let install_certificate = async |spec: &Value, pending: &Response| {
        let certificate = sign_csr(&offline, pending, 900, "CA:TRUE") + &offline.read("root.pem");
        server.put_spec(CUSTOM, merge(spec, json!({"certificate": certificate}))).await.assert_action("reissued");
    };
    let first = server.put_spec(CUSTOM, &spec).await.assert_action("created");
    install_certificate(&spec, &first).await;
    server.put_spec(WEB, leaf_spec("custom")).await.assert_action("created");

    let rotated = merge(&spec, json!({"key_version": 2}));
    let second = server.put_spec(CUSTOM, &rotated).await.assert_action("reissued");
    assert_ne!(second["status"]["csr"], first["status"]["csr"]);
    server.put_spec(WEB, leaf_spec("custom")).await.assert_action("unchanged");
    install_certificate(&rotated, &second).await;
    server.put_spec(WEB, leaf_spec("custom")).await.assert_reissued(&["issuer_changed"]);
    download_files(&server, WEB).await.verify_certificate("");
}

#[tokio::test]
async fn issuance_fails_while_built_in_root_is_pending() {
    let (server, offline) = (Server::start().await, ScratchDir::new());
    let spec = json!({"external": true, "subject": {"CN": "Online"}});
    let pending = server.put_spec(ROOT, &spec).await.assert_action("reissued");
    assert_contains(
        server.put_spec(WEB, leaf_spec("default")).await.assert_error(409, "issuer_not_ready")["detail"].str(),
        "`root`",
    );
    generate_external_ca(&offline, "root", "");
    let certificate = sign_csr(&offline, &pending, 900, "CA:TRUE") + &offline.read("root.pem");
    server.put_spec(ROOT, merge(&spec, json!({"certificate": certificate}))).await.assert_action("reissued");
    server.put_spec(WEB, leaf_spec("default")).await.assert_action("created");
    download_files(&server, WEB).await.verify_certificate("");
}

#[tokio::test]
async fn leaf_that_outlives_shortened_chain_has_warning() {
    let (server, offline) = (Server::start().await, ScratchDir::new());
    generate_external_ca(&offline, "root", "");
    let spec = json!({"external": true, "subject": {"CN": "Online"}});
    let pending = server.put_spec(CUSTOM, &spec).await.assert_action("created");
    let install_certificate = async |days| {
        let certificate = sign_csr(&offline, &pending, days, "CA:TRUE") + &offline.read("root.pem");
        server.put_spec(CUSTOM, merge(&spec, json!({"certificate": certificate}))).await.assert_action("reissued");
    };
    install_certificate(900).await;
    assert_eq!(
        server.put_spec(WEB, leaf_spec("custom")).await.assert_action("created")["status"]["warnings"],
        json!([])
    );
    install_certificate(30).await;
    assert_contains(&server.get_status(WEB).await["warnings"].to_string(), "expires before it does");
}

fn sign_csr(offline: &ScratchDir, issuer: &Response, days: u32, constraint: &str) -> String {
    offline.write("csr", issuer["status"]["csr"].str());
    let identifiers = "subjectKeyIdentifier=hash\nauthorityKeyIdentifier=keyid";
    offline.write(
        "ext",
        format!("basicConstraints=critical,{constraint}\nkeyUsage=critical,keyCertSign,cRLSign\n{identifiers}"),
    );
    offline.run_shell(&format!("openssl x509 -req -in csr -CA root.pem -CAkey root.key -extfile ext -days {days}"))
}
