//! Monitoring: metrics and the `health` command.

use crate::support::*;

fn get_by_label(metrics: &Metrics, name: &str, kind: &str, label: &str, values: &[&str]) -> Vec<i64> {
    values.iter().map(|value| metrics.get(&format!("{name}{{kind=\"{kind}\",{label}=\"{value}\"}}"))).collect()
}

fn get_action_counts(metrics: &Metrics, kind: &str) -> Vec<i64> {
    get_by_label(metrics, "certificate_actions_total", kind, "action", &["created", "unchanged", "updated", "reissued"])
}

#[tokio::test]
async fn metrics_use_separate_listener_and_contain_no_caller_input() {
    let server = Server::start_with(&[METRICS_FLAG]).await;
    server.get("/metrics").await.assert_error(404, "not_found");
    let body = json!({"spec": {"sans": ["private.internal"]}, "labels": {"private": "private"}});
    server.put(format!("{X509}/private"), body).await.assert_action("created");
    server.get(format!("{X509}/private-too")).await.assert_error(404, "not_found");
    server.request("PRIVATE", "/private").await.assert_error(404, "not_found");
    server.anonymous().get(X509).await.assert_error(401, "unauthenticated");

    let metrics = server.scrape_metrics().await;
    assert_not_contains(&metrics.0.to_lowercase(), "private");
    assert_eq!(metrics.get(r#"requests_total{operation="put_x509_certificate",status="2xx"}"#), 1);
    assert_eq!(metrics.get(r#"requests_total{operation="get_x509_certificate",status="4xx"}"#), 1);
    assert_eq!(metrics.get(r#"request_duration_seconds_count{operation="put_x509_certificate"}"#), 1);
    assert_eq!(metrics.get(r#"errors_total{code="unauthenticated"}"#), 1);
    assert_eq!(metrics.get(r#"errors_total{code="internal"}"#), 0);
    assert_eq!(metrics.get("database_up"), 1);
}

#[tokio::test]
async fn each_action_is_counted_once_and_dry_runs_are_not_counted() {
    let server = InProcessServer::start_with(&[METRICS_FLAG, "--tls=on"]).await;
    server.run_due_jobs().await;
    assert_eq!(get_action_counts(&server.scrape_metrics().await, "x509"), [1, 0, 0, 0], "the server's own certificate");

    let spec = json!({"type": "user", "principals": ["alice"], "auto_renew": true});
    server.put_spec(format!("{ALICE}?dry_run=true"), &spec).await.assert_status(200);
    server.put_spec(ALICE, &spec).await.assert_action("created");
    server.put_spec(ALICE, &spec).await.assert_action("unchanged");
    server.put(ALICE, json!({"spec": spec, "labels": {"team": "shop"}})).await.assert_action("updated");
    let longer = merge(&spec, json!({"lifetime": "18h"}));
    server.put_spec(format!("{ALICE}?reissue=always"), &longer).await.assert_reissued(&["spec_changed", "forced"]);
    let bob = json!({"type": "user", "principals": ["bob"]});
    let document = json!({"ssh_certificates": {"alice": {"spec": longer}, "bob": {"spec": bob}}});
    server.post("/v1/apply?dry_run=true", &document).await.assert_status(200);
    server.post("/v1/apply", &document).await.assert_status(200);
    server.advance_clock(13 * HOUR);
    server.run_due_jobs().await;

    let metrics = server.scrape_metrics().await;
    assert_eq!(get_action_counts(&metrics, "ssh"), [2, 2, 1, 2]);
    let reasons = ["spec_changed", "forced", "renewal_due", "expired"];
    assert_eq!(get_by_label(&metrics, "reissues_total", "ssh", "reason", &reasons), [1, 1, 1, 0]);
}

#[tokio::test]
async fn state_and_nearest_expiry_gauges_track_clock() {
    let server = InProcessServer::start_with(&[METRICS_FLAG]).await;
    let nearest_expiry = r#"certificate_nearest_expiry_seconds{kind="x509"}"#;
    server
        .put_spec(ALICE, json!({"type": "user", "principals": ["a"], "not_after": "forever"}))
        .await
        .assert_action("created");
    for days in [1, 3, 6, 9, 30, 90] {
        let spec = json!({"sans": ["web.internal"], "lifetime": format!("{days}d")});
        server.put_spec(format!("{X509}/for-{days}"), spec).await.assert_action("created");
    }
    server.delete(format!("{X509}/for-1")).await.assert_status(204);
    for name in ["for-3", "for-30"] {
        server.post(format!("{X509}/{name}/revoke"), json!({})).await.assert_status(200);
    }
    let start = server.now();
    for (day, expected_counts, days_left) in [
        (0, [3, 0, 0, 2], Some(6)),
        (4, [2, 1, 0, 2], Some(2)),
        (6, [1, 1, 1, 2], Some(3)),
        (25, [1, 0, 2, 2], Some(65)),
        (90, [0, 0, 3, 2], None),
    ] {
        server.set_time(start + day * DAY);
        let (metrics, state_names) = (server.scrape_metrics().await, ["valid", "renewal_due", "expired", "revoked"]);
        assert_eq!(get_by_label(&metrics, "certificates", "x509", "state", &state_names), expected_counts, "day {day}");
        assert_eq!(metrics.find(nearest_expiry), days_left.map(|days| days * DAY), "day {day}");
        assert_eq!(get_by_label(&metrics, "certificates", "ssh", "state", &state_names), [1, 0, 0, 0]);
        assert_eq!(metrics.find(&nearest_expiry.replace("x509", "ssh")), None);
    }
}

#[tokio::test]
async fn expiring_root_and_resulting_renewal_failures_are_reported() {
    let server = InProcessServer::start_with(&[METRICS_FLAG]).await;
    let root = json!({"subject": {"CN": "Short"}, "lifetime": "30d"});
    server.put_spec(format!("{X509_ISSUERS}/short"), root).await.assert_action("created");
    let intermediate = json!({"subject": {"CN": "Below"}, "parent": "short"});
    server.put_spec(format!("{X509_ISSUERS}/below"), intermediate).await.assert_action("created");
    let spec = json!({"sans": ["web.internal"], "issuer": "below", "lifetime": "1d", "auto_renew": true});
    server.put_spec(WEB, spec).await.assert_action("created");
    let failure_series = r#"renewal_failures_total{kind="x509"}"#;
    let scrape_values = async || {
        let metrics = server.scrape_metrics().await;
        ["roots_due", "issuer_nearest_expiry_seconds", failure_series].map(|series| metrics.get(series))
    };
    assert_eq!(scrape_values().await, [0, 30 * DAY, 0]);
    server.advance_clock(20 * DAY);
    assert_eq!(scrape_values().await, [1, 10 * DAY, 0]);
    server.advance_clock(11 * DAY);
    server.run_due_jobs().await;
    assert_eq!(scrape_values().await, [1, -DAY, 1]);
    assert_eq!(get_by_label(&server.scrape_metrics().await, "issuers", "x509", "state", &["valid", "expired"]), [2, 2]);
}

#[tokio::test]
async fn example_alerts_reference_only_existing_metrics() {
    let server = Server::start_with(&[METRICS_FLAG]).await;
    server.put_spec(WEB, json!({"sans": ["web.internal"]})).await.assert_action("created");
    let metrics = server.scrape_metrics().await;
    let rules = include_str!("../../examples/prometheus/alerts.yml");
    let names: Vec<_> = rules
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| word.starts_with("steadycert_"))
        .collect();
    assert!(names.len() >= 8);
    for name in names {
        assert!(metrics.0.lines().any(|line| line.split(['{', ' ']).next() == Some(name)), "{name}");
    }
}

#[tokio::test]
async fn health_command_succeeds_with_and_without_tls_and_fails_after_shutdown() {
    for tls in ["--tls=off", "--tls=on"] {
        let mut server = Server::start_with(&[tls]).await;
        let mut health = steadycert_command();
        health.arg("health").env("STEADYCERT_LISTEN", server.url.split_once("://").unwrap().1);
        let output = health.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        server.terminate().await;
        let output = health.output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert_contains(&String::from_utf8_lossy(&output.stderr), "no response from 127.0.0.1");
    }
}
