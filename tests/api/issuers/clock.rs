//! Issuers under a system clock that is briefly wrong.

use super::*;

async fn list_key_states(server: &Client, path: &str) -> String {
    server.get_status(path).await["keys"].pluck("state").join(" ")
}

#[tokio::test]
async fn clock_jump_does_not_activate_retire_or_renew_key() {
    let server = InProcessServer::start().await;
    server.put_spec(WEB, leaf_spec("default")).await.assert_action("created");
    server.put_spec(DEFAULT, json!({"parent": "root", "key_version": 2})).await.assert_action("reissued");
    server.put_spec(ROOT, json!({"key_version": 2, "activate_after": "7d"})).await.assert_action("reissued");
    let before = server.get_status(DEFAULT).await;
    server.jump_clock(4 * YEAR);
    server.run_due_jobs().await;
    server.jump_clock(-4 * YEAR);
    assert_eq!(list_key_states(&server, ROOT).await, "active pending");
    assert_eq!(list_key_states(&server, DEFAULT).await, "previous active");
    assert_eq!(server.get_status(DEFAULT).await, before);
}

#[tokio::test]
async fn activation_delay_is_correct_for_key_published_during_clock_jump() {
    let server = InProcessServer::start().await;
    let [user, host] = ["user", "host"].map(|name| format!("{SSH_ISSUERS}/{name}"));
    // Without a live certificate, the old key would be retired as soon as it is replaced.
    let spec = json!({"type": "user", "principals": ["alice"], "lifetime": "30d"});
    server.put_spec(ALICE, spec).await.assert_action("created");
    server.jump_clock(YEAR);
    server.put_spec(&host, json!({"key_version": 2, "activate_after": "0s"})).await.assert_action("reissued");
    assert_eq!(list_key_states(&server, &host).await, "previous active");
    server.put_spec(&user, json!({"key_version": 2, "activate_after": "1d"})).await.assert_action("reissued");
    server.jump_clock(-YEAR);
    for (seconds, expected) in [(0, "active pending"), (DAY - 1, "active pending"), (1, "previous active")] {
        server.advance_clock(seconds);
        server.run_due_jobs().await;
        assert_eq!(list_key_states(&server, &user).await, expected);
    }
}

#[tokio::test]
async fn future_dated_ca_certificates_are_signed_again_with_same_key() {
    let server = InProcessServer::start().await;
    server.jump_clock(6 * YEAR);
    server.run_due_jobs().await;
    let future_root = server.put_spec(format!("{ROOT}?reissue=always"), json!({})).await.assert_action("reissued");
    let future_default = server.get_status(DEFAULT).await;
    assert!(future_default["not_before"].unix_time() > wall_clock_now() + 5 * YEAR);
    server.jump_clock(-6 * YEAR);
    server.run_due_jobs().await;

    let (root, default) = (server.get_status(ROOT).await, server.get_status(DEFAULT).await);
    assert_eq!(root["not_after"], future_root["status"]["not_after"]);
    assert_eq!(root["keys"].pluck("id"), future_root["status"]["keys"].pluck("id"));
    assert_eq!(default["keys"].pluck("id"), future_default["keys"].pluck("id"));
    let events = server.list_items("/v1/events").await;
    assert_eq!(events.array().iter().filter(|event| event["reasons"] == json!(["not_yet_valid"])).count(), 2);
    server.put_spec(WEB, leaf_spec("default")).await.assert_action("created");
    download_files(&server, WEB).await.verify_certificate("");
}
