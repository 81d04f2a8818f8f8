//! Storage: durability, write avoidance, secrecy and query plans.

use std::{cell::RefCell, net::TcpStream};

use futures_util::future::{join, join_all};

use crate::support::*;

#[tokio::test]
async fn restart_changes_no_response() {
    let mut server = Server::start().await;
    for (path, spec) in minimal_specs() {
        server.put(path, json!({"spec": spec, "labels": {"team": "shop"}})).await.assert_action("created");
    }
    let fetch_all = async |server: &Client| {
        let mut responses = Vec::new();
        for path in [WEB, ALICE, X509, SSH, X509_ISSUERS, SSH_ISSUERS].map(String::from).into_iter().chain([
            format!("{WEB}/bundle.pem"),
            format!("{ALICE}/key"),
            format!("{X509_ISSUERS}/default/ca.pem"),
            format!("{X509_ISSUERS}/default/crl"),
            format!("{SSH_ISSUERS}/user/ca.pub"),
            format!("{SSH_ISSUERS}/user/krl"),
        ]) {
            let response = server.get(&path).await.assert_status(200);
            responses.push((path, response.headers.get("etag").cloned(), response.bytes));
        }
        responses
    };
    let before = fetch_all(&server).await;
    server.restart().await;
    for (before, after) in before.iter().zip(fetch_all(&server).await) {
        assert!(*before == after, "{} changed", after.0);
    }
    for (path, spec) in minimal_specs() {
        server.put(path, json!({"spec": spec, "labels": {"team": "shop"}})).await.assert_action("unchanged");
    }
}

#[tokio::test]
async fn acknowledged_puts_survive_sigkill() {
    let mut server = Server::start().await;
    let (client, acknowledged) = (server.client.clone(), RefCell::new(Vec::new()));
    let write = async |writer: usize| {
        for n in 0.. {
            let path = format!("{X509}/{writer}-{n}");
            let Ok(response) = client.put_spec(&path, json!({"sans": ["web.internal"]})).try_send().await else {
                break;
            };
            acknowledged.borrow_mut().push((path, response.assert_action("created")));
        }
    };
    let kill = async {
        wait_until("100 responses", async || (acknowledged.borrow().len() >= 100).then_some(())).await;
        server.kill().await;
    };
    join(join_all((0..16).map(write)), kill).await;
    server.restart().await;
    for (path, response) in acknowledged.take() {
        server.get(&path).await.assert_status(200).assert_same_certificate(&response);
        server.get(format!("{path}/key.pem")).await.assert_status(200);
    }
    let events = server.list_items("/v1/events").await;
    let created = events.pluck("kind").into_iter().filter(|kind| *kind == "x509_certificate").count();
    let downloads = events.pluck("action").into_iter().filter(|action| *action == "key_downloaded").count();
    assert_eq!(created - downloads, server.list_items(X509).await.array().len(), "expected one event per certificate");
}

#[tokio::test]
async fn sigterm_completes_in_flight_request_and_ignores_idle_connections() {
    use std::io::{Read, Write};

    let mut server = Server::start().await;
    let (address, token) = (server.url.trim_start_matches("http://").to_owned(), server.env.admin_token());
    server.get("/healthz").await.assert_status(200);
    let body = json!({"spec": {"sans": ["web.internal"]}}).to_string();
    let mut stream = TcpStream::connect(&address).unwrap();
    let head =
        format!("PUT {WEB} HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {token}\r\nExpect: 100-continue");
    write!(stream, "{head}\r\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
    let mut interim_response = [0; 25];
    stream.read_exact(&mut interim_response).unwrap();
    assert_eq!(&interim_response, b"HTTP/1.1 100 Continue\r\n\r\n");
    let finish = async {
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        stream.write_all(body.as_bytes()).unwrap();
        std::io::read_to_string(stream).unwrap()
    };
    let (exit, response) = join(server.terminate(), finish).await;
    assert!(exit.success(), "{exit}");
    assert_contains(&response, "HTTP/1.1 201");
    server.restart().await;
    assert_contains(&response, server.get_status(WEB).await["serial"].str());
}

#[tokio::test]
async fn no_op_requests_do_not_write_to_database() {
    let server = InProcessServer::start().await;
    for (path, spec) in minimal_specs() {
        server.put_spec(path, &spec).await.assert_action("created");
        let (before, changed_spec) = (server.env.physical_state(), merge(&spec, json!({"lifetime": "1d"})));
        server.advance_clock(HOUR);
        server.put_spec(path, &spec).await.assert_action("unchanged");
        server.get(path).await.assert_status(200);
        server.put_spec(format!("{path}?dry_run=true"), &changed_spec).await.assert_action("reissued");
        server.put_spec(format!("{path}-new?dry_run=true"), &changed_spec).await.assert_status(200);
        server.put_spec(format!("{path}?reissue=fail"), &changed_spec).await.assert_status(409);
        server.put_spec(path, &changed_spec).header("if-match", "\"other\"").await.assert_status(412);
        server.put_spec(path, json!({})).await.assert_status(422);
        assert!(server.env.physical_state() == before);

        server.put_spec(path, merge(&spec, json!({"auto_renew": false}))).await.assert_action("unchanged");
        assert!(server.env.physical_state() != before, "an equivalent spec with different text must be stored");
    }
}

#[tokio::test]
async fn secrets_never_appear_in_json_logs_or_database() {
    let mut server = Server::start_with(&["--log-level=trace"]).await;
    let (external, passphrase) = (ScratchDir::new(), "correct-horse-battery");
    generate_external_ca(&external, "ca", "");
    let encrypted = external.run_shell(&format!("openssl pkcs8 -topk8 -in ca.key -passout pass:{passphrase}"));
    let import = json!({
        "spec": {"import": true, "certificate": external.read("ca.pem")},
        "secrets": {"private_key": encrypted, "passphrase": passphrase},
    });
    let mut response_bodies = server.put(format!("{X509_ISSUERS}/own"), import).await.assert_action("created").text();
    for (path, spec) in minimal_specs() {
        response_bodies += &server.put_spec(path, &spec).await.assert_action("created").text();
        response_bodies +=
            &server.put_spec(path, merge(&spec, json!({"lifetime": "1d"}))).await.assert_action("reissued").text();
        response_bodies += &server.download(format!("{path}/history")).await;
    }
    external.write("web.key", server.download(format!("{WEB}/key.pem")).await);
    let ssh_key = server.download(format!("{ALICE}/key")).await;
    server.post(format!("{WEB}/pkcs12"), json!({"password": passphrase})).await.assert_status(200);
    let spec_with_private_key = json!({"sans": ["a.internal"], "public_key": external.read("web.key")});
    response_bodies +=
        &server.put_spec(WEB, spec_with_private_key).await.assert_field_error(422, "spec.public_key").text();
    for path in [WEB, ALICE, X509, SSH, X509_ISSUERS, SSH_ISSUERS, "/v1/x509/issuers/own", "/v1/events"] {
        response_bodies += &server.download(path).await;
    }
    response_bodies += &server.wait_for_banner().await;
    server.terminate().await;

    let mut secrets =
        vec![passphrase.into(), server.env.admin_token().into_bytes(), server.env.files.read_bytes("data/master.key")];
    for name in ["ca.key", "web.key"] {
        // In the SEC1 encoding, the 32 bytes after the version are the private scalar.
        secrets.push(decode_pem(&external.run_shell(&format!("openssl ec -in {name}")))[7..39].to_vec());
        secrets.push(external.read(name).lines().nth(1).unwrap().into());
    }
    let pair = ssh_key::PrivateKey::from_openssh(&ssh_key).unwrap();
    secrets.extend([
        pair.key_data().ed25519().unwrap().private.to_bytes().to_vec(),
        ssh_key.lines().nth(4).unwrap().into(),
    ]);
    let dump = server.env.dump_database();
    assert_contains(&dump, "alice");
    for (location, text) in [("a response", response_bodies), ("the log", server.read_logs()), ("the database", dump)] {
        let lower = text.to_lowercase();
        for (n, secret) in secrets.iter().enumerate() {
            let has_plaintext = std::str::from_utf8(secret).is_ok_and(|secret| text.contains(secret.trim()));
            assert!(!has_plaintext && !lower.contains(&hex::encode(secret)), "secret {n} is in {location}");
        }
        assert!(
            !text.contains("PRIVATE KEY") && !lower.contains(&hex::encode("PRIVATE KEY")),
            "a key is in {location}"
        );
    }
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn query_plan_cached_for_small_table_does_not_scan_it_after_growth() {
    let (mut server, spec) = (Server::start().await, json!({"sans": ["web.internal"]}));
    server.env.run_sql("ALTER TABLE certificates SET (autovacuum_enabled = off)");
    server.put_spec(WEB, &spec).await.assert_action("created");
    server.restart().await;
    for n in 0..100 {
        server.put_spec(format!("{X509}/{n}"), &spec).await.assert_action("created");
        server.post(format!("{X509}/{n}/revoke"), json!({})).await.assert_status(200);
    }
    server.terminate().await;
    // A Postgres connection flushes its statistics when it closes.
    let stats_query =
        "SELECT idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'certificates' AND n_tup_upd >= 100";
    let row_count: u32 =
        wait_until("the table statistics", async || server.env.run_sql(stats_query).trim().parse().ok()).await;
    assert!(row_count < 2000, "{row_count} rows were read");
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn list_by_rare_issuer_does_not_read_rows_of_common_issuer() {
    let mut server = Server::start().await;
    server.env.run_sql(
        "INSERT INTO certificates (kind, name, revision, generation, issuer, not_after, renew_at, revoked)
         SELECT 0, 'host-' || n, 1, 1, 'default', n, n, 0 FROM generate_series(1, 20000) n;
         ANALYZE certificates",
    );
    assert_eq!(server.list_items(format!("{X509}?issuer=root")).await, json!([]));
    server.terminate().await;
    let stats_query = "SELECT idx_tup_read FROM pg_stat_user_indexes
                  WHERE indexrelname = 'certificates_by_issuer' AND idx_scan > 0";
    assert_eq!(
        wait_until("the index statistics", async || server.env.run_sql(stats_query).trim().parse::<u32>().ok()).await,
        0
    );
}
