//! Retention: deleting expired certificates and old events.

use crate::support::*;

const RETENTION_FLAGS: [&str; 2] = ["--keep-ended-certificates=7d", "--keep-events=30d"];

async fn list_generations(server: &Client, path: &str) -> Vec<i64> {
    let history = server.list_items(format!("{path}/history")).await;
    history.array().iter().map(|item| item["generation"].as_i64().unwrap()).collect()
}

async fn force_issue(server: &Client, path: &str, spec: &Value, lifetime: &str) -> Response {
    let response = server.put_spec(format!("{path}?reissue=always"), merge(spec, json!({"lifetime": lifetime}))).await;
    assert!(response["changed"] == true, "{response:?}");
    response
}

#[tokio::test]
async fn nothing_is_pruned_by_default() {
    let server = InProcessServer::start().await;
    for _ in 0..3 {
        force_issue(&server, WEB, &json!({"sans": ["web.internal"]}), "1d").await;
    }
    let before = server.env.physical_state();
    server.advance_clock(2 * YEAR);
    server.run_due_jobs().await;
    assert!(server.env.physical_state() == before);
}

#[tokio::test]
async fn expired_generations_are_pruned_except_current_and_numbering_continues() {
    for (path, spec) in minimal_specs() {
        let server = InProcessServer::start_with(&RETENTION_FLAGS).await;
        let (deleted_path, start) = (format!("{path}-deleted"), server.now());
        for lifetime in ["1d", "1y", "1d", "1d"] {
            force_issue(&server, path, &spec, lifetime).await;
        }
        let deleted_certificate = force_issue(&server, &deleted_path, &spec, "1d").await;
        server.delete(&deleted_path).await.assert_status(204);

        server.set_time(start + 8 * DAY);
        server.run_due_jobs().await;
        assert_eq!(list_generations(&server, path).await, [4, 3, 2, 1]);
        server.advance_clock(DAY);
        server.run_due_jobs().await;
        assert_eq!(list_generations(&server, path).await, [4, 2]);
        assert_eq!(server.get_status(path).await["state"], "expired");
        server.get(format!("{deleted_path}/history")).await.assert_status(404);
        let issued_prefix = path.split("certificates").next().unwrap().to_owned() + "issued/";
        server.get(issued_prefix + deleted_certificate["status"]["serial"].str()).await.assert_status(404);
        assert_eq!(force_issue(&server, &deleted_path, &spec, "1d").await["status"]["generation"], 2);
        assert_eq!(force_issue(&server, path, &spec, "1d").await["status"]["generation"], 5);
    }
}

#[tokio::test]
async fn pruning_does_not_change_crl_or_krl() {
    let server = InProcessServer::start().await;
    for (path, spec) in minimal_specs() {
        for (name, lifetime) in [("first", "1d"), ("recent", "5d"), ("live", "1y"), ("last", "1d")] {
            force_issue(&server, &format!("{path}-{name}"), &spec, lifetime).await;
            server.delete(format!("{path}-{name}?revoke=true")).await.assert_status(204);
        }
    }
    let now = server.now() + 10 * DAY;
    server.set_time(now);
    let fetch_crl_and_krl = async |server: &Client| {
        let files = ScratchDir::new();
        files.write("crl", server.get(format!("{X509_ISSUERS}/default/crl")).await.assert_status(200).bytes);
        let listed = files.run_shell("openssl crl -inform DER -in crl -noout -text | grep 'Serial Number' | sort");
        (listed, server.get(format!("{SSH_ISSUERS}/user/krl")).await.assert_status(200).bytes)
    };
    let before = fetch_crl_and_krl(&server).await;
    assert_eq!(before.0.lines().count(), 2);

    let pruning_server = InProcessServer::start_at(&server.env, now + DAY, &RETENTION_FLAGS).await;
    pruning_server.advance_clock(CLOCK_SETTLE_TIME);
    pruning_server.run_due_jobs().await;
    assert_eq!(fetch_crl_and_krl(&pruning_server).await, before);
    for (path, _) in minimal_specs() {
        pruning_server.get(format!("{path}-first/history")).await.assert_status(404);
        assert_eq!(
            pruning_server.list_items(format!("{path}-recent/history")).await[0]["revocation"]["reason"],
            "cessation_of_operation"
        );
    }
    assert_eq!(pruning_server.env.run_sql("SELECT count(*) FROM revocations").trim(), "6");
}

#[tokio::test]
async fn issuer_counts_as_used_after_its_certificates_are_pruned() {
    let server = InProcessServer::start_with(&RETENTION_FLAGS).await;
    force_issue(&server, ALICE, &minimal_specs()[1].1, "1d").await;
    server.delete(ALICE).await.assert_status(204);
    server.advance_clock(YEAR);
    server.run_due_jobs().await;
    let another_key = json!({"key": {"algorithm": "ecdsa-p256"}});
    server.put_spec(format!("{SSH_ISSUERS}/user"), another_key).await.assert_error(409, "key_version_required");
}

#[tokio::test]
async fn one_pass_prunes_multiple_pages_and_keeps_recent_events() {
    let server = InProcessServer::start_with(&RETENTION_FLAGS).await;
    let key = ScratchDir::new().generate_ssh_key("key");
    for lifetime in ["1d", "1y"] {
        let body = json!({"spec": {"type": "user", "principals": ["a"], "public_key": key, "lifetime": lifetime}});
        let entries = Value::from_iter((0..1100).map(|n| (format!("n{n}"), body.clone())));
        assert_eq!(
            server.post("/v1/apply", json!({"ssh_certificates": entries})).await.assert_status(200)["failed"],
            0
        );
    }
    let cursor = server.get("/v1/events?limit=1").await["cursor"].to_string().replace('"', "");
    server.advance_clock(20 * DAY);
    force_issue(&server, WEB, &json!({"sans": ["web.internal"]}), "1y").await;
    server.advance_clock(11 * DAY);
    server.run_due_jobs().await;
    assert_eq!(server.list_items("/v1/events").await.pluck("name"), ["web"]);
    assert_eq!(server.get(format!("/v1/events?after={cursor}")).await["items"].pluck("name"), ["web"]);
    assert_eq!(server.env.run_sql("SELECT count(*), min(generation) FROM issued WHERE kind = 1").trim(), "1100|2");
}

#[tokio::test]
async fn retention_period_that_would_hide_revocation_is_rejected() {
    let env = TestEnvironment::with_sqlite();
    assert_contains(&Server::assert_start_fails(&env, &["--keep-ended-certificates=6d"]).await, "at least 7d");
    assert_contains(&Server::assert_start_fails(&env, &["--keep-events=90"]).await, "needs a unit");
}
