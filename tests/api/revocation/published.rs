//! CRLs, OCSP responses and KRLs, verified with OpenSSL and OpenSSH.

use base64::prelude::*;

use super::*;

#[derive(Debug)]
struct CrlMetadata {
    number: x509_parser::num_bigint::BigUint,
    this_update: i64,
    next_update: i64,
}

#[tokio::test]
async fn openssl_rejects_only_revoked_certificate_on_every_replica() {
    let primary = Server::start().await;
    let replica = primary.start_replica().await;
    let (revoked, valid) = (issue_leaf(&primary, "bad").await, issue_leaf(&primary, "good").await);
    for server in [&primary.anonymous(), &replica.anonymous()] {
        assert_eq!(verify_with_crl(server, &revoked, "").await, Ok(()));
        assert_contains(&query_ocsp(server, &revoked, "").await, "cert.pem: good");
    }
    revoke_certificate(&primary, &format!("{X509}/bad"), "key_compromise").await;
    for server in [&replica.anonymous(), &primary.anonymous()] {
        assert_contains(&verify_with_crl(server, &revoked, "").await.unwrap_err(), "certificate revoked");
        assert_eq!(verify_with_crl(server, &valid, "").await, Ok(()));
        for digest in ["-sha1", "-sha256"] {
            let response = query_ocsp(server, &revoked, digest).await;
            assert!(response.contains("cert.pem: revoked") && response.contains("Reason: keyCompromise"), "{response}");
            assert_contains(&query_ocsp(server, &valid, digest).await, "cert.pem: good");
        }
        let output = revoked.run_shell(&format!(
            "openssl ocsp -issuer chain.pem -cert cert.pem -CAfile ca.pem -url {}{DEFAULT}/ocsp",
            server.url
        ));
        assert_contains(&output, "cert.pem: revoked");
    }
    assert_contains(&revoked.run_shell("openssl crl -in crls.pem -noout -text"), "Key Compromise");
}

#[tokio::test]
async fn openssh_rejects_only_revoked_certificate_on_every_replica() {
    let primary = Server::start().await;
    let (replica, sshd) = (primary.start_replica().await, Sshd::new(&primary).await);
    let mut identities = Vec::new();
    for path in [ALICE, "/v1/ssh/certificates/neighbour"] {
        primary.put_spec(path, json!({"type": "user", "principals": ["alice"]})).await.assert_action("created");
        identities.push(Sshd::download_identity(&primary, path).await);
    }
    let krl =
        async |issuer| replica.anonymous().get(format!("{SSH_ISSUERS}/{issuer}/krl")).await.assert_status(200).bytes;
    sshd.set_user_krl(&krl("user").await);
    sshd.set_host_krl(&krl("host").await);
    sshd.assert_login_succeeds(&identities[0]);

    // The KRL also covers issuer keys that no longer sign.
    primary
        .put_spec(format!("{SSH_ISSUERS}/user"), json!({"key_version": 2, "activate_after": "0s"}))
        .await
        .assert_action("reissued");
    revoke_certificate(&primary, ALICE, "privilege_withdrawn").await;
    sshd.set_user_krl(&krl("user").await);
    sshd.assert_login_fails(&identities[0], "revoked by file");
    sshd.assert_login_succeeds(&identities[1]);

    revoke_certificate(&primary, &format!("{SSH}/sshd"), "superseded").await;
    sshd.set_host_krl(&krl("host").await);
    sshd.assert_login_fails(&identities[1], "revoked by file");
}

#[tokio::test]
async fn ocsp_reports_status_only_for_certificates_of_this_issuer() {
    let server = Server::start().await;
    let files = issue_leaf(&server, "web").await;
    let by_root = server.put_spec(format!("{X509}/other"), json!({"sans": ["a"], "issuer": "root"})).await;
    let send_ocsp_request = async |request: Vec<u8>| {
        let response =
            server.anonymous().request("POST", format!("{DEFAULT}/ocsp")).body(request).await.assert_status(200);
        files.write("response", response.bytes);
        files.try_shell("openssl ocsp -respin response -noverify -resp_text").stdout
    };
    let foreign = format!("-issuer chain.pem -serial 0x{}", by_root["status"]["serial"].str());
    for query in ["-issuer chain.pem -serial 0x1234", &foreign, "-issuer ca.pem -cert chain.pem"] {
        files.run_shell(&format!("openssl ocsp {query} -reqout request"));
        let response = send_ocsp_request(files.read_bytes("request")).await;
        assert!(response.contains("Cert Status: unknown") || response.contains("unauthorized"), "{response}");
    }
    for garbage in [&b""[..], b"hello", &files.read_bytes("request")[..30]] {
        assert_contains(&send_ocsp_request(garbage.into()).await, "malformedrequest");
    }
}

#[tokio::test]
async fn revocation_data_changes_only_on_revocation_or_daily_refresh() {
    let primary = InProcessServer::start().await;
    let (replica, files) = (primary.start_replica().await, issue_leaf(&primary, "web").await);
    let [crl, krl] = [format!("{DEFAULT}/crl"), format!("{SSH_ISSUERS}/user/krl")];
    let (first_crl, first_krl) =
        (primary.get(&crl).await.assert_status(200), primary.get(&krl).await.assert_status(200));
    assert_eq!(first_crl.header("content-type"), "application/pkix-crl");
    query_ocsp(&primary, &files, "").await;
    let first_ocsp_response = files.read_bytes("response");

    primary.advance_clock(60);
    issue_leaf(&primary, "unrelated").await;
    for server in [&primary, &replica] {
        assert_eq!(server.get(&crl).await.bytes, first_crl.bytes);
        server.get(&crl).header("if-none-match", first_crl.header("etag")).await.assert_status(304);
    }
    query_ocsp(&primary, &files, "").await;
    assert_eq!(files.read_bytes("response"), first_ocsp_response);

    primary.advance_clock(DAY);
    let next_crl = replica.get(&crl).await.assert_status(200);
    assert_eq!(primary.get(&crl).await.bytes, next_crl.bytes);
    assert_eq!(replica.get(&krl).await.bytes, first_krl.bytes);
    let [first, next] = [&first_crl, &next_crl].map(|response| {
        let crl = x509_parser::parse_x509_crl(&response.bytes).unwrap().1;
        CrlMetadata {
            number: crl.crl_number().unwrap().clone(),
            this_update: crl.last_update().timestamp(),
            next_update: crl.next_update().unwrap().timestamp(),
        }
    });
    assert!(next.number > first.number && next.this_update >= first.this_update + DAY, "{first:?} {next:?}");
    assert!((7 * DAY..=7 * DAY + 60).contains(&(next.next_update - next.this_update)));
}

#[tokio::test]
async fn only_an_admin_report_bans_the_bare_key_in_every_krl() {
    let (server, files) = (Server::start().await, ScratchDir::new());
    files.generate_ssh_key("other");
    let spec = json!({"type": "user", "principals": ["alice"], "public_key": files.generate_ssh_key("key")});
    server
        .put_spec("/v1/policies/team", json!({"ssh": {"types": ["user"], "principals": ["alice"]}}))
        .await
        .assert_action("created");
    let grant = json!({"policies": ["team"], "names": ["alice"], "actions": ["read", "write", "revoke"]});
    let tenant =
        server.with_token(server.put_spec("/v1/tokens/team", grant).await.assert_action("created")["secret"].str());
    tenant.put_spec(ALICE, merge(&spec, json!({"policy": "team"}))).await.assert_action("created");
    for (reporter, expected) in [(&tenant, "ok"), (&server.client, "REVOKED")] {
        revoke_certificate(reporter, ALICE, "key_compromise").await;
        for issuer in ["user", "host"] {
            files.write("krl", server.get(format!("{SSH_ISSUERS}/{issuer}/krl")).await.assert_status(200).bytes);
            assert_contains(&files.try_shell("ssh-keygen -Qf krl key.pub").stdout, &format!(": {expected}"));
            assert_contains(&files.run_shell("ssh-keygen -Qf krl other.pub"), ": ok");
        }
    }
}

#[tokio::test]
async fn crl_distribution_point_identifies_signing_key() {
    let server = Server::start_with(&["--public-url=http://ca.example.com/"]).await;
    let old = issue_leaf(&server, "old").await;
    let rotated = merge(&server.get(DEFAULT).await["spec"], json!({"key_version": 2}));
    server.put_spec(DEFAULT, rotated).await.assert_action("reissued");
    let new = issue_leaf(&server, "new").await;
    revoke_certificate(&server, &format!("{X509}/old"), "superseded").await;
    for (name, files, expected) in [("old", &old, Err(webpki::Error::CertRevoked)), ("new", &new, Ok(()))] {
        let resource = server.get(format!("{X509}/{name}")).await;
        let crl_path = format!("{DEFAULT}/keys/{}/crl", resource["status"]["issuer_key"].str());
        assert_contains(&dump_x509_text(&resource), &format!("URI:http://ca.example.com{crl_path}\n"));
        assert_contains(&dump_x509_text(&resource), &format!("OCSP - URI:http://ca.example.com{DEFAULT}/ocsp\n"));
        let crl = server.anonymous().get(crl_path).await.assert_status(200).bytes;
        assert_eq!(webpki_verify(&resource["status"], wall_clock_now(), Some(&crl)), expected);
        assert_eq!(verify_with_crl(&server, files, "").await.is_ok(), expected.is_ok());
        assert_contains(&query_ocsp(&server, files, "").await, if expected.is_ok() { ": good" } else { ": revoked" });
    }
}

#[tokio::test]
async fn retired_or_revoked_intermediate_is_listed_in_parent_crl() {
    let server = Server::start().await;
    let old = issue_leaf(&server, "old").await;
    assert_eq!(verify_with_crl(&server, &old, "-crl_check_all").await, Ok(()));
    let issuer = server.get(DEFAULT).await;
    server.put_spec(DEFAULT, merge(&issuer["spec"], json!({"key_version": 2}))).await.assert_action("reissued");
    let new = issue_leaf(&server, "new").await;
    server
        .post(format!("{DEFAULT}/keys/{}/retire?force=true", issuer["status"]["keys"][0]["id"].str()), json!({}))
        .await
        .assert_status(200);
    assert_eq!(verify_with_crl(&server, &new, "-crl_check_all").await, Ok(()));

    let serial = new.run_shell("openssl x509 -in chain.pem -noout -serial | cut -d= -f2");
    revoke_certificate(&server, &format!("/v1/x509/issued/{}", serial.trim()), "ca_compromise").await;
    for files in [&old, &new] {
        files.write("root.crl", server.download(format!("{X509_ISSUERS}/root/crl.pem")).await);
        assert_contains(
            &files.assert_shell_fails("openssl verify -CAfile ca.pem -crl_check -CRLfile root.crl chain.pem"),
            "certificate revoked",
        );
    }
    assert_eq!(server.get_status(DEFAULT).await["state"], "revoked");
    server.put_spec(WEB, json!({"sans": ["web.internal"]})).await.assert_problem(409);
}

async fn verify_with_crl(server: &Client, files: &ScratchDir, options: &str) -> Result<(), String> {
    let issuer_crl = server.download(format!("{DEFAULT}/crl.pem")).await;
    files.write("crls.pem", issuer_crl + &server.download(format!("{X509_ISSUERS}/root/crl.pem")).await);
    let output = files.try_shell(&ScratchDir::verify_command(&format!("-crl_check -CRLfile crls.pem {options}")));
    if output.succeeded { Ok(()) } else { Err(output.stderr) }
}

/// Sends the OCSP request by GET and by POST, verifies the response signature with OpenSSL, and returns OpenSSL's
/// output.
async fn query_ocsp(server: &Client, files: &ScratchDir, digest: &str) -> String {
    let query = format!("openssl ocsp {digest} -issuer chain.pem -cert cert.pem -no_nonce");
    files.run_shell(&format!("{query} -reqout request"));
    let posted =
        server.request("POST", format!("{DEFAULT}/ocsp")).body(files.read_bytes("request")).await.assert_status(200);
    assert_eq!(posted.header("content-type"), "application/ocsp-response");
    // Clients differ in whether they percent-encode slashes and plus signs.
    let unescaped = BASE64_STANDARD.encode(files.read_bytes("request"));
    for encoded in [url::form_urlencoded::byte_serialize(unescaped.as_bytes()).collect(), unescaped.clone()] {
        assert_eq!(server.get(format!("{DEFAULT}/ocsp/{encoded}")).await.assert_status(200).bytes, posted.bytes);
    }
    files.write("response", posted.bytes);
    let output = files.run_shell(&format!("{query} -respin response -CAfile ca.pem 2>&1"));
    assert_contains(&output, "Response verify OK");
    output
}
