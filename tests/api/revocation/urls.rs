//! The URLs in certificates, and plain HTTP on a TLS port.

use super::*;

#[tokio::test]
async fn certificates_contain_http_urls() {
    for (flags, base) in [
        (&["--public-url=https://ca.test/pki/"][..], "http://ca.test/pki"),
        (&["--public-url=https://ca.test:8740"], "http://ca.test:8740"),
        (&["--public-url=https://ca.test", "--revocation-url=http://crl.test:81/"], "http://crl.test:81"),
    ] {
        let server = InProcessServer::start_with(flags).await;
        let created = server.put_spec(WEB, json!({"sans": ["web.internal"]})).await.assert_action("created");
        let (text, key) = (dump_x509_text(&created), created["status"]["issuer_key"].str());
        assert_contains(&text, &format!("URI:{base}{DEFAULT}/keys/{key}/crl"));
        assert_contains(&text, &format!("OCSP - URI:{base}{DEFAULT}/ocsp\n"));
        assert_contains(&text, &format!("CA Issuers - URI:{base}{DEFAULT}/keys/{key}/cert.der\n"));
        assert_not_contains(
            &download_files(&server, WEB).await.run_shell("openssl x509 -in chain.pem -text"),
            "CA Issuers",
        );
    }
    let error =
        Server::assert_start_fails(&TestEnvironment::with_sqlite(), &["--revocation-url=https://ca.test"]).await;
    assert_contains(&error, "must be an http URL");
}

#[tokio::test]
async fn tls_port_serves_only_signed_objects_over_plain_http() {
    let server = Server::start_with(&["--tls=on"]).await;
    let files = issue_leaf(&server, "web").await;
    let plaintext = server.env.client(&server.url.replace("https://", "http://"));
    let key = format!("{DEFAULT}/keys/{}", server.get_status(WEB).await["issuer_key"].str());
    for path in
        [format!("{DEFAULT}/crl"), format!("{DEFAULT}/crl.pem"), format!("{key}/crl"), format!("{key}/cert.der")]
    {
        assert_eq!(plaintext.get(&path).await.assert_status(200).bytes, server.get(&path).await.bytes);
    }
    assert_eq!(plaintext.get(format!("{key}/cert.der")).await.bytes, decode_pem(&files.read("chain.pem")));
    let query =
        format!("openssl ocsp -issuer chain.pem -cert cert.pem -CAfile ca.pem -url {}{DEFAULT}/ocsp", plaintext.url);
    assert_contains(&files.run_shell(&query), "cert.pem: good");

    let root = format!("{X509_ISSUERS}/root");
    let root_certificate = format!("{root}/keys/{}/cert.der", server.get_status(&root).await["keys"][0]["id"].str());
    for (method, path) in [
        ("GET", root_certificate.as_str()),
        ("GET", "/v1/x509/issuers/default/ca.pem"),
        ("GET", "/v1/ssh/issuers/user/ca.pub"),
        ("GET", "/v1/ssh/issuers/user/krl"),
        ("GET", "/v1/x509/certificates/web/key.pem"),
        ("GET", "/healthz"),
        ("GET", "/ui"),
        ("DELETE", WEB),
        ("DELETE", "/v1/x509/issuers/default/crl"),
    ] {
        assert_contains(&plaintext.request(method, path).await.assert_problem(400).text(), "https://");
    }
}
