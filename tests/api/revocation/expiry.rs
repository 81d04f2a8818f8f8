//! How long a revocation is published.

use super::*;

#[tokio::test]
async fn revocation_is_published_until_one_week_after_expiry() {
    let server = InProcessServer::start().await;
    for (path, spec) in minimal_specs() {
        let status = &server.put_spec(path, spec).await.assert_action("created")["status"];
        revoke_certificate(&server, path, "superseded").await;
        for (days, expected) in [(6, true), (9, false)] {
            server.set_time(status["not_after"].unix_time() + days * DAY);
            assert_eq!(is_listed(&server, status).await, expected, "{path}, {days} days after not_after");
        }
    }
}

#[tokio::test]
async fn revocation_of_expired_certificate_is_published_for_one_week_despite_retention() {
    let server = InProcessServer::start_with(&["--keep-ended-certificates=7d"]).await;
    for (path, spec) in minimal_specs() {
        let spec = merge(&spec, json!({"lifetime": "1d"}));
        let expired = server.put_spec(path, &spec).await.assert_action("created");
        server.advance_clock(30 * DAY);
        server.put_spec(path, &spec).await.assert_action("reissued");
        revoke_certificate(&server, &issued_path(path, &expired), "superseded").await;
        // Retention always keeps the last revocation under an issuer key.
        revoke_certificate(&server, path, "superseded").await;
        for (days, expected) in [(0, true), (6, true), (2, false)] {
            server.advance_clock(days * DAY);
            server.run_due_jobs().await;
            assert_eq!(is_listed(&server, &expired["status"]).await, expected, "{path}, after {days} more days");
        }
        server.get(issued_path(path, &expired)).await.assert_status(404);
    }
}

#[tokio::test]
async fn signing_certificates_and_banned_keys_stay_listed_despite_retention() {
    let server = InProcessServer::start_with(&["--keep-ended-certificates=7d"]).await;
    let mut cases = Vec::new();
    for (usage, expected) in
        [("code_signing", true), ("email_protection", true), ("1.3.6.1.5.5.7.3.36", true), ("client_auth", false)]
    {
        let spec = json!({"sans": ["a@example.com"], "usages": [usage], "lifetime": "1d"});
        cases.push((server.put_spec(WEB, spec).await.assert_action("created"), expected));
        server.delete(format!("{WEB}?revoke=true")).await.assert_status(204);
    }
    for (reason, expected) in [("key_compromise", true), ("superseded", false)] {
        let created = server.put_spec(ALICE, &minimal_specs()[1].1).await.assert_action("created");
        revoke_certificate(&server, &issued_path(ALICE, &created), reason).await;
        server.delete(ALICE).await.assert_status(204);
        cases.push((created, expected));
        server.advance_clock(1);
    }
    server.advance_clock(YEAR);
    server.run_due_jobs().await;
    for (response, expected) in cases {
        assert_eq!(is_listed(&server, &response["status"]).await, expected, "{response:?}");
    }
}
