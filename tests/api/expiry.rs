//! How renewal times and expiry affect a PUT.

use crate::support::*;

#[tokio::test]
async fn certificate_is_due_at_not_after_minus_renew_before() {
    let server = InProcessServer::start().await;
    let cases = [
        (X509, json!({"sans": ["a"]}), 90 * DAY, 30 * DAY),
        (X509, json!({"sans": ["a"], "lifetime": "1y", "renew_before": "10%"}), YEAR, YEAR / 10),
        (X509, json!({"sans": ["a"], "lifetime": "30s"}), 30, 10),
        (SSH, json!({"type": "user", "principals": ["a"]}), 16 * HOUR, 16 * HOUR / 3),
        (SSH, json!({"type": "host", "principals": ["a"], "renew_before": "1w"}), 30 * DAY, 7 * DAY),
    ];
    for (n, (collection, spec, lifetime, renew_before)) in cases.into_iter().enumerate() {
        let (path, issued_at) = (format!("{collection}/{n}"), server.now());
        let first = server.put_spec(&path, &spec).await.assert_action("created");
        let dates = ["not_before", "renew_at", "not_after"].map(|date| first["status"][date].clone());
        assert_eq!(
            dates,
            [-60, lifetime - renew_before, lifetime].map(|offset| json!(format_rfc3339(issued_at + offset)))
        );
        server.advance_clock(lifetime - renew_before - 1);
        let unchanged = server.put_spec(&path, &spec).await.assert_action("unchanged").assert_same_certificate(&first);
        assert_eq!(unchanged["status"]["state"], "valid");
        server.advance_clock(1);
        assert_eq!(server.get(&path).await.assert_same_certificate(&first)["status"]["state"], "renewal_due");
        let second = server.put_spec(&path, &spec).await.assert_reissued(&["renewal_due"]);
        assert_eq!((&second["diff"], second["status"]["not_after"].unix_time()), (&json!([]), server.now() + lifetime));
    }
}

#[tokio::test]
async fn get_never_reissues_and_put_reports_every_reason() {
    let server = InProcessServer::start().await;
    for (path, spec) in minimal_specs() {
        let first = server.put_spec(path, &spec).await.assert_action("created");
        server.advance_clock(91 * DAY);
        server.run_due_jobs().await;
        assert_eq!(server.get(path).await.assert_same_certificate(&first)["status"]["state"], "expired");
        let rejection =
            server.put_spec(format!("{path}?reissue=fail"), &spec).await.assert_error(409, "reissue_refused");
        assert_eq!(rejection["reasons"], json!(["expired"]));
        let changed_spec = merge(&spec, json!({"lifetime": "1d"}));
        server.put_spec(format!("{path}?reissue=always"), changed_spec).await.assert_reissued(&[
            "spec_changed",
            "expired",
            "forced",
        ]);
    }
}

#[tokio::test]
async fn increased_renew_before_applies_immediately() {
    let server = InProcessServer::start().await;
    let spec = |renew_before: &str| json!({"sans": ["web.internal"], "renew_before": renew_before});
    let first = server.put_spec(WEB, spec("10d")).await.assert_action("created");
    server.advance_clock(50 * DAY);
    let updated = server.put_spec(WEB, spec("20d")).await.assert_action("updated");
    assert_eq!(updated["status"]["renew_at"].unix_time(), first["status"]["not_after"].unix_time() - 20 * DAY);
    server.put_spec(WEB, spec("45d")).await.assert_reissued(&["renewal_due"]);
}

#[tokio::test]
async fn fixed_dates_are_preserved_and_past_not_after_is_rejected_only_when_signing() {
    let server = InProcessServer::start().await;
    for (path, spec) in minimal_specs() {
        let dates = json!({
            "not_before": format_rfc3339(server.now() + DAY), "not_after": format_rfc3339(server.now() + 4 * DAY),
        });
        let spec = merge(&spec, dates);
        let first = server.put_spec(path, &spec).await.assert_action("created");
        assert!(["not_before", "not_after"].iter().all(|date| first["status"][date] == spec[date]), "{first:?}");
        server.advance_clock(5 * DAY);
        server
            .put(path, json!({"spec": spec, "labels": {"a": "b"}}))
            .await
            .assert_action("updated")
            .assert_same_certificate(&first);
        server.put_spec(format!("{path}?reissue=always"), &spec).await.assert_field_error(422, "spec.not_after");
        server.put_spec(format!("{path}-new"), &spec).await.assert_field_error(422, "spec.not_after");
    }
}

#[tokio::test]
async fn certificate_is_truncated_to_chain_expiry_and_not_reissued() {
    let server = InProcessServer::start().await;
    let issuer = json!({"subject": {"CN": "Brief"}, "lifetime": "30d"});
    let chain_expiry =
        server.put_spec(format!("{X509_ISSUERS}/brief"), issuer).await.assert_action("created")["status"]["not_after"]
            .unix_time();
    let spec = json!({"issuer": "brief", "sans": ["web.internal"], "lifetime": "90d", "renew_before": "60d"});
    let first = server.put_spec(WEB, &spec).await.assert_action("created");
    assert_eq!(
        (first["status"]["not_after"].unix_time(), first["status"]["renew_at"].unix_time()),
        (chain_expiry, chain_expiry - 10 * DAY)
    );
    assert_ne!(first["status"]["warnings"], json!([]));
    for time in [chain_expiry - 10 * DAY, chain_expiry - 1, chain_expiry + 1] {
        server.set_time(time);
        server.put_spec(WEB, &spec).await.assert_action("unchanged").assert_same_certificate(&first);
    }
    for path in [format!("{WEB}?reissue=always"), format!("{WEB}-new"), format!("{WEB}-new?dry_run=true")] {
        server.put_spec(path, &spec).await.assert_error(409, "issuer_expired");
    }
}
