//! Background renewal of certificates with `auto_renew`.

use futures_util::{StreamExt, future::join_all, stream};

use crate::support::*;

#[tokio::test]
async fn auto_renewal_is_equivalent_to_put_of_stored_spec() {
    let server = InProcessServer::start().await;
    for ((path, spec), issuer) in minimal_specs().into_iter().zip(["/v1/x509/issuers/default", "/v1/ssh/issuers/user"])
    {
        let (manual_path, spec) = (format!("{path}-manual"), merge(&spec, json!({"lifetime": "720h"})));
        let manual_certificate = server.put_spec(&manual_path, &spec).await.assert_action("created");
        let body = json!({"spec": merge(&spec, json!({"auto_renew": true})), "labels": {"team": "shop"}});
        let first = server.put(path, &body).await.assert_action("created");
        server.advance_clock(20 * DAY - 1);
        server.run_due_jobs().await;
        server.get(path).await.assert_same_certificate(&first);
        server.advance_clock(1);
        server.run_due_jobs().await;

        let rotated = merge(&server.get(issuer).await["spec"], json!({"key_version": 2, "activate_after": "0s"}));
        server.put_spec(issuer, rotated).await.assert_action("reissued");
        server.run_due_jobs().await;
        let history = server.list_items(format!("{path}/history")).await;
        assert_eq!(history.pluck("actor"), ["server", "server", "admin"]);
        assert_eq!(
            (&history[0]["reasons"], &history[1]["reasons"]),
            (&json!(["issuer_changed"]), &json!(["renewal_due"]))
        );
        let stored = server.get(path).await;
        assert_eq!((&stored["spec"], &stored["labels"]), (&body["spec"], &body["labels"]));
        server.put(path, &body).await.assert_action("unchanged").assert_same_certificate(&stored);
        server.get(&manual_path).await.assert_same_certificate(&manual_certificate);
    }
}

#[tokio::test]
async fn auto_renewal_follows_latest_setting_and_stops_after_delete() {
    let server = InProcessServer::start().await;
    let spec = |auto_renew: bool| json!({"sans": ["web.internal"], "auto_renew": auto_renew});
    for (name, initial_setting, updated_setting) in
        [("on", false, true), ("off", true, false), ("deleted", false, true)]
    {
        server.put_spec(format!("{X509}/{name}"), spec(initial_setting)).await.assert_action("created");
        server.put_spec(format!("{X509}/{name}"), spec(updated_setting)).await.assert_action("updated");
    }
    server.delete(format!("{X509}/deleted")).await.assert_status(204);
    server.advance_clock(100 * DAY);
    server.run_due_jobs().await;
    for (name, generations) in [("on", 2), ("off", 1), ("deleted", 1)] {
        assert_eq!(server.list_items(format!("{X509}/{name}/history")).await.array().len(), generations, "{name}");
    }
}

#[tokio::test]
async fn concurrent_replicas_and_callers_renew_each_certificate_once() {
    let server = InProcessServer::start().await;
    let (second_replica, third_replica) = (server.start_replica().await, server.start_replica().await);
    let spec = json!({"sans": ["web.internal"], "auto_renew": true});
    create_certificates(&server, 300, &spec).await;
    let puts = join_all((0..30).map(|n| server.put_spec(format!("{X509}/{n}"), &spec).into_future()));
    server.advance_clock(61 * DAY);
    let (_, responses) =
        tokio::join!(join_all([&server, &second_replica, &third_replica].map(InProcessServer::run_due_jobs)), puts);
    assert!(responses.iter().all(|response| response["status"]["generation"] == 2), "{responses:?}");
    let items = server.list_items(X509).await;
    assert_eq!(items.array().iter().filter(|item| item["status"]["generation"] == 2).count(), 300);
}

#[tokio::test]
async fn binary_renews_in_background_only_when_due() {
    let server = Server::start().await;
    let replica = server.start_replica().await;
    server
        .put_spec(WEB, json!({"sans": ["web.internal"], "lifetime": "2s", "renew_before": "1s", "auto_renew": true}))
        .await
        .assert_action("created");
    wait_until("two renewals", async || {
        (replica.get_status(WEB).await["generation"].as_u64() >= Some(3)).then_some(())
    })
    .await;
    for pair in server.list_items(format!("{WEB}/history")).await.array().windows(2) {
        assert!(pair[0]["issued_at"].unix_time() > pair[1]["issued_at"].unix_time(), "{pair:?}");
    }
}

#[tokio::test]
async fn failed_renewal_is_reported_backs_off_and_does_not_block_others() {
    let server = InProcessServer::start().await;
    let (issuer, issuer_spec) = (format!("{X509_ISSUERS}/own"), json!({"subject": {"CN": "Own"}}));
    server.put_spec(&issuer, &issuer_spec).await.assert_action("created");
    let spec = json!({"sans": ["web.internal"], "auto_renew": true});
    let first = server.put_spec(WEB, merge(&spec, json!({"issuer": "own"}))).await.assert_action("created");
    server.put_spec(format!("{WEB}-neighbour"), &spec).await.assert_action("created");
    server.delete(format!("{issuer}?force=true")).await.assert_status(204);
    server.advance_clock(60 * DAY);
    server.run_due_jobs().await;
    let failed = server.get(WEB).await.assert_same_certificate(&first);
    assert_contains(&failed["status"]["renewal_error"].to_string(), "own");
    assert_eq!(server.get_status(format!("{WEB}-neighbour")).await["generation"], 2);

    let count_failures = async || {
        server
            .list_items("/v1/events")
            .await
            .pluck("action")
            .iter()
            .filter(|action| **action == "renewal_failed")
            .count()
    };
    for _ in 0..5 {
        server.advance_clock(1);
        server.run_due_jobs().await;
    }
    assert_eq!(count_failures().await, 1);
    for _ in 0..120 {
        server.advance_clock(60);
        server.run_due_jobs().await;
    }
    assert!((1..=12).contains(&count_failures().await));

    server.put_spec(&issuer, &issuer_spec).await.assert_action("created");
    server.advance_clock(DAY);
    server.run_due_jobs().await;
    let status = server.get_status(WEB).await;
    assert!(status["generation"] == 2 && status["renewal_error"].is_null(), "{status}");
}

#[tokio::test]
async fn thirty_year_simulation_has_no_expiry_and_no_redundant_renewal() {
    const MONTH: i64 = 30 * DAY;
    const MONTH_COUNT: i64 = 30 * YEAR / MONTH;
    const ROTATION_MONTH: i64 = 13 * YEAR / MONTH;
    let server = InProcessServer::start().await;
    let (root, default) = (format!("{X509_ISSUERS}/root"), format!("{X509_ISSUERS}/default"));
    // Each certificate is renewed after two thirds of its lifetime. The leaf that `root` issues is also reissued when
    // the root key is rotated.
    let certificates = [
        (X509, json!({"sans": ["a.internal"]}), 1 + MONTH_COUNT / 2),
        (X509, json!({"sans": ["b.internal"], "lifetime": "360d"}), 1 + MONTH_COUNT / 8),
        (
            X509,
            json!({"sans": ["c.internal"], "lifetime": "360d", "issuer": "root"}),
            2 + ROTATION_MONTH / 8 + (MONTH_COUNT - ROTATION_MONTH - 1) / 8,
        ),
        (SSH, json!({"type": "host", "principals": ["d"], "lifetime": "135d"}), 1 + MONTH_COUNT / 3),
    ];
    let paths: Vec<_> =
        certificates.iter().enumerate().map(|(n, (collection, ..))| format!("{collection}/{n}")).collect();
    let mut deployed = Vec::new();
    for (path, (_, spec, _)) in paths.iter().zip(&certificates) {
        deployed.push(
            server.put_spec(path, merge(spec, json!({"auto_renew": true}))).await.assert_action("created")["status"]
                .clone(),
        );
    }
    let mut intermediates = std::collections::BTreeSet::new();
    for month in 1..=MONTH_COUNT {
        server.advance_clock(MONTH);
        if month == ROTATION_MONTH {
            let rotated = merge(&server.get(&root).await["spec"], json!({"key_version": 2, "activate_after": "30d"}));
            server.put_spec(&root, rotated).await.assert_action("reissued");
        }
        server.run_due_jobs().await;
        for (path, previous_status) in paths.iter().zip(&mut deployed) {
            let status = server.get_status(path).await;
            assert!(
                previous_status["not_after"].unix_time() > server.now() && status["state"] == "valid",
                "{path} in month {month}"
            );
            // The peer's roots or the subject's certificate may be one month old.
            for (subject, peer) in [(&status, &*previous_status), (previous_status, &status)]
                .into_iter()
                .filter(|_| path.starts_with(X509))
            {
                let verification_result = webpki_verify(&merge(subject, json!({"ca": peer["ca"]})), server.now(), None);
                assert_eq!(verification_result, Ok(()), "{path} in month {month}");
            }
            *previous_status = status;
        }
        intermediates.insert(deployed[0]["chain"].to_string());
    }
    for (status, (_, spec, expected_generation)) in deployed.iter().zip(&certificates) {
        assert_eq!(status["generation"], *expected_generation, "{spec}");
    }
    // The intermediate is renewed after two thirds of five years, which is 41 months.
    assert_eq!(intermediates.len() as i64, 2 + ROTATION_MONTH / 41 + (MONTH_COUNT - ROTATION_MONTH - 1) / 41);
    assert_eq!(server.get_status(&default).await["keys"].array().len(), 1);
    assert_eq!(decode_pem_blocks(deployed[0]["ca"].str()).len(), 1, "the old root must be removed from `ca`");
    download_files(&server, &paths[0]).await.verify_certificate(&format!("-attime {}", server.now()));
}

#[tokio::test]
async fn corrupt_record_does_not_block_other_renewals() {
    let server = InProcessServer::start().await;
    let spec = json!({"sans": ["web.internal"], "auto_renew": true});
    create_certificates(&server, 40, &spec).await;
    server.env.run_sql("UPDATE certificates SET record = '{}' WHERE name = '0'");
    server.advance_clock(61 * DAY);
    server.run_due_jobs().await;
    assert_eq!(server.env.run_sql("SELECT count(*) FROM certificates WHERE generation = 2").trim(), "39");
}

/// Limits concurrency: with hundreds of parallel requests, a debug build on a loaded machine can time out opening
/// connections.
async fn create_certificates(server: &Client, count: usize, spec: &Value) {
    let create = async |n| drop(server.put_spec(format!("{X509}/{n}"), spec).await.assert_action("created"));
    stream::iter(0..count).for_each_concurrent(8, create).await;
}
