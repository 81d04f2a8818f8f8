//! Issuer key rotation: the new key is published, then activated, and finally the old key is retired.

use super::*;

#[tokio::test]
async fn tls_handshakes_succeed_throughout_root_rotation() {
    for (issuer, generation) in [("root", 2), ("default", 1)] {
        let server = InProcessServer::start().await;
        // OpenSSL uses the wall clock, so the fake clock must stay behind it.
        server.advance_clock(-HOUR);
        let (paths, spec) = ([WEB, "/v1/x509/certificates/client"], leaf_spec(issuer));
        let mut peers = Vec::new();
        for path in paths {
            server.put_spec(path, &spec).await.assert_action("created");
            peers.push(download_files(&server, path).await);
        }
        let never_updated = download_files(&server, paths[1]).await;
        let mut redeploy = async |action: &str| {
            for (index, path) in paths.into_iter().enumerate() {
                server.put_spec(path, &spec).await.assert_action(action);
                peers[index] = download_files(&server, path).await;
                run_tls_handshake(&peers[0], &peers[1]).unwrap();
            }
            decode_pem_blocks(&peers[0].read("ca.pem")).len()
        };
        let old_key = server.get_status(ROOT).await["keys"][0]["id"].str().to_owned();

        let rotated = get_merged_spec(&server, ROOT, json!({"key_version": 2, "activate_after": "30m"})).await;
        server.put_spec(ROOT, &rotated).await.assert_action("reissued");
        assert_eq!(redeploy("unchanged").await, 2);

        server.advance_clock(HOUR / 2);
        server.run_due_jobs().await;
        assert_eq!(redeploy(if issuer == "root" { "reissued" } else { "unchanged" }).await, 2);

        server.post(format!("{ROOT}/keys/{old_key}/retire?force=true"), json!({})).await.assert_status(200);
        assert_eq!(redeploy("unchanged").await, 1);
        server.put_spec(ROOT, &rotated).await.assert_action("unchanged");
        for path in paths {
            assert_eq!(server.get_status(path).await["generation"], generation);
        }
        assert_contains(&run_tls_handshake(&peers[0], &never_updated).unwrap_err(), "verify");
    }
}

#[tokio::test]
async fn ssh_logins_succeed_throughout_issuer_rotation() {
    let server = InProcessServer::start().await;
    server.advance_clock(-HOUR);
    let (sshd, host) = (Sshd::new(&server).await, format!("{SSH}/sshd"));
    server.put_spec(ALICE, json!({"type": "user", "principals": ["alice"]})).await.assert_action("created");
    let (never_updated, mut alice) =
        (Sshd::download_identity(&server, ALICE).await, Sshd::download_identity(&server, ALICE).await);
    let mut redeploy = async |action: &str| {
        let host_certificate = server.put(&host, server.get(&host).await.json).await.assert_action(action);
        sshd.install_host_certificate(&server, &host).await;
        sshd.set_user_ca(&server.download(format!("{SSH_ISSUERS}/user/ca.pub")).await);
        sshd.assert_login_succeeds(&alice);
        server.put(ALICE, server.get(ALICE).await.json).await.assert_action(action);
        alice = Sshd::download_identity(&server, ALICE).await;
        sshd.set_host_ca(host_certificate["status"]["ca"].str());
        sshd.assert_login_succeeds(&alice);
    };
    let mut retire_paths = Vec::new();
    for issuer in ["user", "host"].map(|name| format!("{SSH_ISSUERS}/{name}")) {
        retire_paths.push(format!(
            "{issuer}/keys/{}/retire?force=true",
            server.get_status(&issuer).await["keys"][0]["id"].str()
        ));
        server.put_spec(&issuer, json!({"key_version": 2, "activate_after": "30m"})).await.assert_action("reissued");
    }
    redeploy("unchanged").await;
    server.advance_clock(HOUR / 2);
    server.run_due_jobs().await;
    redeploy("reissued").await;
    for retire_path in retire_paths {
        server.post(retire_path, json!({})).await.assert_status(200);
    }
    redeploy("unchanged").await;
    sshd.assert_login_fails(&never_updated, "Permission denied");
}

#[tokio::test]
async fn key_transitions_from_pending_to_retired() {
    let server = InProcessServer::start().await;
    for ((path, spec), issuer) in minimal_specs().into_iter().zip([DEFAULT, "/v1/ssh/issuers/user"]) {
        let get_key_states = async || {
            let mut keys = server.get_status(issuer).await["keys"].array().to_vec();
            keys.sort_by_key(|key| key["version"].as_u64());
            keys.iter().map(|key| format!("{} {}", key["state"].str(), key["live_certificates"])).collect::<Vec<_>>()
        };
        let spec = merge(&spec, json!({"lifetime": "10d"}));
        let old_key =
            server.put_spec(path, &spec).await.assert_action("created")["status"]["issuer_key"].str().to_owned();
        let retire = || server.post(format!("{issuer}/keys/{old_key}/retire"), json!({}));
        retire().await.assert_problem(409);

        let rotated = get_merged_spec(&server, issuer, json!({"key_version": 2, "activate_after": "1d"})).await;
        server.put_spec(format!("{issuer}?dry_run=true"), &rotated).await.assert_action("reissued");
        assert_eq!(get_key_states().await, ["active 1"]);
        server.put_spec(issuer, &rotated).await.assert_action("reissued");
        server.advance_clock(DAY - 1);
        server.put_spec(issuer, &rotated).await.assert_action("unchanged");
        server.run_due_jobs().await;
        assert_eq!(get_key_states().await, ["active 1", "pending 0"]);
        server.put_spec(path, &spec).await.assert_action("unchanged");

        server.advance_clock(1);
        server.run_due_jobs().await;
        assert_ne!(
            server.put_spec(path, &spec).await.assert_reissued(&["issuer_changed"])["status"]["issuer_key"],
            old_key
        );
        assert_eq!(get_key_states().await, ["previous 1", "active 1"]);
        retire().await.assert_error(409, "key_in_use");
        server.post(format!("{issuer}/keys/{}/retire", "0".repeat(old_key.len())), json!({})).await.assert_status(404);
        server.put_spec(issuer, merge(&rotated, json!({"key_version": 1}))).await.assert_problem(409);

        server.advance_clock(9 * DAY + 1);
        server.run_due_jobs().await;
        assert_eq!(get_key_states().await, ["retired 0", "active 1"]);
    }
    assert_eq!(server.download("/v1/ssh/issuers/user/ca.pub").await.lines().count(), 1);
}

#[tokio::test]
async fn rotating_root_or_ssh_issuer_requires_activate_after() {
    let server = Server::start().await;
    for (path, spec) in minimal_specs() {
        server.put_spec(path, spec).await.assert_action("created");
    }
    for issuer in [ROOT, "/v1/ssh/issuers/user"] {
        let spec = get_merged_spec(&server, issuer, json!({"key_version": 2})).await;
        server.put_spec(issuer, spec).await.assert_field_error(422, "spec.activate_after");
    }
    server
        .put_spec(DEFAULT, get_merged_spec(&server, DEFAULT, json!({"key_version": 2})).await)
        .await
        .assert_action("reissued");
    download_files(&server, WEB).await.verify_certificate("");
    server.put_spec(WEB, leaf_spec("default")).await.assert_reissued(&["issuer_changed"]);
    download_files(&server, WEB).await.verify_certificate("");
}

#[tokio::test]
async fn key_activation_is_independent_of_replica_clock_skew() {
    let behind = InProcessServer::start().await;
    let ahead = behind.start_skewed_replica(2 * HOUR).await;
    ahead.advance_clock(CLOCK_SETTLE_TIME);
    behind.put_spec(WEB, leaf_spec("default")).await.assert_action("created");
    let rotated = get_merged_spec(&behind, DEFAULT, json!({"key_version": 2, "activate_after": "1h"})).await;
    behind.put_spec(DEFAULT, rotated).await.assert_action("reissued");
    for _ in 0..3 {
        for server in [&ahead, &behind] {
            server.put_spec(WEB, leaf_spec("default")).await;
            server.run_due_jobs().await;
        }
    }
    assert_eq!(behind.get_status(WEB).await["generation"], 2);
}

#[tokio::test]
async fn replica_signs_with_new_key_immediately() {
    let server = Server::start().await;
    let replica = server.start_replica().await;
    replica.put_spec(WEB, leaf_spec("default")).await.assert_action("created");
    for version in 2..5 {
        replica.put_spec(WEB, leaf_spec("default")).await.assert_action("unchanged");
        server
            .put_spec(DEFAULT, get_merged_spec(&server, DEFAULT, json!({"key_version": version})).await)
            .await
            .assert_action("reissued");
        let leaf = replica.put_spec(WEB, leaf_spec("default")).await.assert_reissued(&["issuer_changed"]);
        server.put_spec(WEB, leaf_spec("default")).await.assert_action("unchanged").assert_same_certificate(&leaf);
    }
}

#[tokio::test]
async fn converting_root_to_intermediate_requires_activate_after() {
    let server = Server::start().await;
    server.put_spec(CUSTOM, json!({"subject": {"CN": "Custom"}})).await.assert_action("created");
    let spec = json!({"subject": {"CN": "Custom"}, "parent": "root", "key_version": 2});
    server.put_spec(CUSTOM, &spec).await.assert_field_error(422, "spec.activate_after");
    let rotating =
        server.put_spec(CUSTOM, merge(&spec, json!({"activate_after": "7d"}))).await.assert_action("reissued");
    assert_eq!(decode_pem_blocks(rotating["status"]["ca"].str()).len(), 2);
}

#[tokio::test]
async fn certificate_under_force_retired_key_has_warning() {
    let server = Server::start().await;
    let issuer = format!("{SSH_ISSUERS}/user");
    let alice = server.put_spec(ALICE, json!({"type": "user", "principals": ["alice"]})).await.assert_action("created");
    server.put_spec(&issuer, json!({"key_version": 2, "activate_after": "0s"})).await.assert_action("reissued");
    assert_eq!(server.get_status(ALICE).await["warnings"], json!([]));
    let key = alice["status"]["issuer_key"].str();
    server.post(format!("{issuer}/keys/{key}/retire?force=true"), json!({})).await.assert_status(200);
    assert_contains(&server.get_status(ALICE).await["warnings"].to_string(), "retired");
}

#[tokio::test]
async fn recertifying_only_older_key_logs_event() {
    let server = InProcessServer::start().await;
    let before = server.get_status(DEFAULT).await;
    server.set_time(before["renew_at"].unix_time() - 1);
    let rotated = json!({"parent": "root", "key_version": 2, "activate_after": "7d"});
    server.put_spec(DEFAULT, rotated).await.assert_reissued(&["spec_changed"]);
    server.advance_clock(1);
    server.run_due_jobs().await;
    assert_ne!(server.get_status(DEFAULT).await["serial"], before["serial"]);
    let events = server.list_items("/v1/events").await;
    let last = events.array().last().unwrap();
    assert_eq!((last["name"].str(), last["action"].str()), ("default", "reissued"));
    assert_eq!(last["reasons"], json!(["renewal_due"]));
}
