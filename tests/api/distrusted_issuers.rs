//! A leaf whose chain verifiers reject has the state `revoked` in GET, lists, the summary and the metrics.

use crate::support::*;

/// Asserts that every view reports exactly the states in `expected`, which is in name order.
async fn assert_states(server: &InProcessServer, kind: &str, expected: &[(&str, &str)]) {
    let collection = format!("/v1/{kind}/certificates");
    let listed = server.list_items(&collection).await;
    let listed: Vec<_> =
        listed.array().iter().map(|item| (item["name"].str(), item["status"]["state"].str())).collect();
    assert_eq!(listed, expected);
    for (name, state) in expected {
        assert_eq!(server.get_status(format!("{collection}/{name}")).await["state"], *state, "{name}");
    }
    let summary = server.get(format!("/v1/{kind}/summary")).await.assert_status(200);
    let metrics = server.scrape_metrics().await;
    for state in ["valid", "renewal_due", "expired", "revoked"] {
        let names: Vec<_> = expected.iter().filter(|entry| entry.1 == state).map(|entry| entry.0).collect();
        let items = server.list_items(format!("{collection}?state={state}&limit=1")).await;
        let mut filtered = items.pluck("name");
        filtered.sort();
        assert_eq!(filtered, names, "{state}");
        assert_eq!(summary[state], names.len(), "{state}");
        let series = format!("certificates{{kind=\"{kind}\",state=\"{state}\"}}");
        // A scrape omits the series while a slow count is running.
        let count = match metrics.find(&series) {
            Some(count) => count,
            None => wait_until("the count", async || server.scrape_metrics().await.find(&series)).await,
        };
        assert_eq!(count, names.len() as i64, "{state}");
    }
}

#[tokio::test]
async fn leaves_under_revoked_intermediate_are_revoked_until_reissued() {
    let server = InProcessServer::start_with(&[METRICS_FLAG]).await;
    let (upper, lower) = (format!("{X509_ISSUERS}/upper"), format!("{X509_ISSUERS}/lower"));
    let upper_spec = json!({"subject": {"CN": "Upper CA"}, "parent": "root", "path_length": 1});
    let upper_issuer = server.put_spec(&upper, &upper_spec).await.assert_action("created");
    server.put_spec(&lower, json!({"subject": {"CN": "Lower CA"}, "parent": "upper"})).await.assert_action("created");
    let build_spec = |issuer, lifetime| json!({"sans": ["web.internal"], "issuer": issuer, "lifetime": lifetime});
    for (name, spec) in [
        ("auto", merge(&build_spec("upper", "90d"), json!({"auto_renew": true}))),
        ("due", build_spec("upper", "12d")),
        ("expired", build_spec("upper", "1d")),
        ("nested", build_spec("lower", "90d")),
        ("other", build_spec("default", "90d")),
    ] {
        server.put_spec(format!("{X509}/{name}"), spec).await.assert_action("created");
    }
    server.advance_clock(10 * DAY);
    let assert_leaf_states = async |auto, due, nested| {
        let expected = [("auto", auto), ("due", due), ("expired", "expired"), ("nested", nested), ("other", "valid")];
        assert_states(&server, "x509", &expected).await;
    };
    assert_leaf_states("valid", "renewal_due", "valid").await;

    let files = download_files(&server, &format!("{X509}/nested")).await;
    files.write("upper.pem", upper_issuer["status"]["certificate"].str());
    let serial = files.run_shell("openssl x509 -in upper.pem -noout -serial | cut -d= -f2");
    server.post(format!("/v1/x509/issued/{}/revoke", serial.trim()), json!({})).await.assert_status(200);
    for issuer in ["root", "upper", "lower"] {
        files.write("crl", server.get(format!("{X509_ISSUERS}/{issuer}/crl")).await.assert_status(200).bytes);
        files.run_shell("openssl crl -inform DER -in crl >>crls.pem");
    }
    let options = format!("-attime {} -crl_check_all -CRLfile crls.pem", server.now());
    assert_contains(&files.assert_shell_fails(&ScratchDir::verify_command(&options)), "certificate revoked");
    assert_leaf_states("revoked", "revoked", "revoked").await;
    assert_eq!(server.get_status(&lower).await["state"], "revoked");
    let status = server.get_status(format!("{X509}/nested")).await;
    assert_contains(status["warnings"][0].str(), "issuer `upper` in its chain is revoked");
    assert!(status["revocation"].is_null());
    assert_eq!(server.scrape_metrics().await.get("certificate_nearest_expiry_seconds{kind=\"x509\"}"), 80 * DAY);

    server.put_spec(&upper, merge(&upper_spec, json!({"key_version": 2}))).await.assert_action("reissued");
    server.run_due_jobs().await;
    assert_leaf_states("valid", "revoked", "valid").await;
    let due = server.put_spec(format!("{X509}/due"), build_spec("upper", "12d")).await;
    due.assert_reissued(&["issuer_changed", "renewal_due"]);
    assert_leaf_states("valid", "valid", "valid").await;
}

#[tokio::test]
async fn leaves_of_retired_or_deleted_key_are_revoked_until_reissued() {
    let server = InProcessServer::start_with(&[METRICS_FLAG]).await;
    let issuer_specs = [("x509", json!({"subject": {"CN": "Team CA"}, "parent": "root"})), ("ssh", json!({}))];
    for ((kind, issuer_spec), (path, spec)) in issuer_specs.into_iter().zip(minimal_specs()) {
        let (issuer, name) = (format!("/v1/{kind}/issuers/team"), path.rsplit('/').next().unwrap());
        let assert_state = async |state| assert_states(&server, kind, &[(name, state), ("zone", "valid")]).await;
        server.put_spec(format!("/v1/{kind}/certificates/zone"), &spec).await.assert_action("created");
        server.put_spec(&issuer, &issuer_spec).await.assert_action("created");
        let spec = merge(&spec, json!({"issuer": "team"}));
        let leaf = server.put_spec(path, &spec).await.assert_action("created");
        let rotated = merge(&issuer_spec, json!({"key_version": 2, "activate_after": "0s"}));
        server.put_spec(&issuer, rotated).await.assert_action("reissued");
        assert_state("valid").await;

        let key = leaf["status"]["issuer_key"].str();
        server.post(format!("{issuer}/keys/{key}/retire?force=true"), json!({})).await.assert_status(200);
        assert_state("revoked").await;
        assert_contains(server.get_status(path).await["warnings"][0].str(), "retired");
        server.put_spec(path, &spec).await.assert_reissued(&["issuer_changed"]);
        assert_state("valid").await;

        server.delete(format!("{issuer}?force=true")).await.assert_status(204);
        assert_state("revoked").await;
        assert_contains(server.get_status(path).await["warnings"][0].str(), "deleted");
        server.put_spec(&issuer, &issuer_spec).await.assert_action("created");
        assert_state("revoked").await;
        server.put_spec(path, &spec).await.assert_reissued(&["issuer_changed"]);
        assert_state("valid").await;
    }
}
