//! HTTPS on the server's listener.

use super::*;

/// Returns the certificate served at `url`, after OpenSSL has verified it against `roots` at the time `now`.
async fn fetch_served_certificate(url: &str, roots: Vec<u8>, now: i64) -> Vec<u8> {
    let address = url.strip_prefix("https://").unwrap().to_owned();
    // An in-process server runs on the test's thread, which must not block.
    let handshake = tokio::task::spawn_blocking(move || {
        let directory = ScratchDir::new();
        directory.write("roots.pem", roots);
        directory.run_shell(&format!(
            "openssl s_client -connect {address} -CAfile roots.pem -no-CApath -no-CAstore -attime {now} \
             -verify_ip 127.0.0.1 -x509_strict -verify_return_error"
        ))
    });
    decode_pem(&handshake.await.unwrap())
}

async fn get_server_certificate(admin: &Client) -> Value {
    let listed = admin.list_items(X509).await;
    let [name] = listed.pluck("name")[..] else { panic!("expected one certificate: {listed}") };
    assert!(name.starts_with("steadycert-server-"), "{name}");
    admin.get_status(format!("{X509}/{name}")).await
}

#[tokio::test]
async fn loopback_listener_defaults_to_plain_http() {
    for flags in [&[][..], &["--tls=auto"], &["--tls=off"]] {
        let server = Server::start_with(flags).await;
        assert!(server.url.starts_with("http://"), "{}", server.url);
        assert_eq!(server.list_items(X509).await, json!([]));
    }
}

#[tokio::test]
async fn server_issues_tls_certificate_once_and_writes_ca_file() {
    let mut server = Server::start_with(&["--tls=on", "--public-url=https://ca.shop.test"]).await;
    let certificate = get_server_certificate(&server).await;
    assert!(certificate["normalized"]["sans"].strings().contains(&"DNS:ca.shop.test"), "{certificate}");
    assert_eq!(
        fetch_served_certificate(&server.url, server.env.files.read_bytes("data/ca.pem"), wall_clock_now()).await,
        decode_pem(certificate["certificate"].str())
    );
    assert!(Client::new(&server.url, "none", b"").get("/healthz").try_send().await.is_err());

    server.restart().await;
    assert_eq!(get_server_certificate(&server).await["serial"], certificate["serial"]);
    assert_eq!(get_server_certificate(&server.start_replica().await.client).await["serial"], certificate["serial"]);
}

#[tokio::test]
async fn banner_curl_command_works_over_https() {
    let server = Server::start_with(&["--tls=on"]).await;
    let banner = server.wait_for_banner().await;
    let curl = banner.lines().last().unwrap();
    assert_contains(curl, "ca.pem");
    assert_contains(&server.env.files.run_shell(curl), "BEGIN CERTIFICATE");
}

#[tokio::test]
async fn server_renews_tls_certificate_without_restart() {
    let server = InProcessServer::start_with(&["--tls=on"]).await;
    let (roots, first) = (server.env.files.read_bytes("data/ca.pem"), get_server_certificate(&server).await);
    let mut served_certificates = vec![decode_pem(first["certificate"].str())];
    let renewal_period = first["renew_at"].unix_time() - server.now();
    for _ in 0..2 {
        server.advance_clock(renewal_period - 1);
        server.run_due_jobs().await;
        assert_eq!(
            Some(&fetch_served_certificate(&server.url, roots.clone(), server.now()).await),
            served_certificates.last()
        );
        server.advance_clock(1);
        server.run_due_jobs().await;
        let renewed = fetch_served_certificate(&server.url, roots.clone(), server.now()).await;
        assert!(!served_certificates.contains(&renewed));
        served_certificates.push(renewed);
    }
}

#[tokio::test]
async fn provided_certificate_is_served_and_mismatched_key_fails_startup() {
    let env = TestEnvironment::new().await;
    let files = &env.files;
    generate_external_ca(files, "outside", "");
    generate_external_leaf(files, "own", "-CA outside.pem -CAkey outside.key -addext subjectAltName=IP:127.0.0.1");
    let rejection = Server::assert_start_fails(&env, &["--tls-cert-file=own.pem", "--tls-key-file=outside.key"]).await;
    assert_contains(&rejection, "key");
    assert_contains(&Server::assert_start_fails(&env, &["--tls-cert-file=own.pem"]).await, "--tls-key-file");

    let server = Server::start_on(&env, &["--tls-cert-file=own.pem", "--tls-key-file=own.key"]).await;
    assert_eq!(
        fetch_served_certificate(&server.url, files.read_bytes("outside.pem"), wall_clock_now()).await,
        decode_pem(&files.read("own.pem"))
    );
    let admin = Client::new(&server.url, &env.admin_token(), &files.read_bytes("outside.pem"));
    assert_eq!(admin.list_items(X509).await, json!([]));
}
