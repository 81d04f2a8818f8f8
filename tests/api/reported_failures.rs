//! Regression tests for failures that users of other certificate tools have reported.

use crate::support::*;

#[tokio::test]
async fn non_expiring_host_certificate_with_empty_fields_is_issued_once() {
    let server = InProcessServer::start().await;
    let path = format!("{SSH}/host");
    let spec = json!({
        "type": "host", "public_key": ScratchDir::new().generate_ssh_key("host"), "principals": [],
        "any_principal": true, "options": [], "key_id": "", "not_before": "always", "not_after": "forever",
    });
    let first = server.put_spec(&path, &spec).await.assert_action("created");
    for date in ["not_before", "not_after", "renew_at"] {
        assert_eq!(first["status"][date], Value::Null);
    }
    for elapsed in [0, 1, DAY, 100 * YEAR] {
        server.advance_clock(elapsed);
        let repeated = server.put_spec(&path, &spec).await.assert_action("unchanged").assert_same_certificate(&first);
        assert_eq!((&repeated["diff"], &repeated["status"]["state"]), (&json!([]), &json!("valid")));
    }
}

#[tokio::test]
async fn subject_attribute_alias_does_not_cause_reissue() {
    let server = InProcessServer::start().await;
    let spec = |cn: &str| json!({"subject": {cn: "web.internal"}, "lifetime": "90d", "renew_before": "30d"});
    let first = server.put_spec(WEB, spec("CN")).await.assert_action("created");
    for cn in ["commonName", "CN", "cn", "common_name", "2.5.4.3"].iter().cycle().take(59) {
        server.advance_clock(DAY);
        server.put_spec(WEB, spec(cn)).await.assert_action("unchanged").assert_same_certificate(&first);
    }
    server.advance_clock(DAY);
    server.put_spec(WEB, spec("commonName")).await.assert_reissued(&["renewal_due"]);
}

#[tokio::test]
async fn metadata_only_change_is_applied() {
    let server = Server::start().await;
    for (path, spec) in minimal_specs() {
        let first = server.put(path, json!({"spec": spec, "labels": {"team": "shop"}})).await.assert_action("created");
        let body = json!({"spec": spec, "labels": {"team": "bank"}});
        let updated = server.put(path, &body).await.assert_action("updated").assert_same_certificate(&first);
        assert_eq!(updated["diff"], json!([{"field": "labels.team", "before": "shop", "after": "bank"}]));
        assert_eq!(server.get(path).await["labels"], body["labels"]);
    }
}

#[tokio::test]
async fn dry_run_diff_includes_metadata_and_certificate_changes() {
    let server = Server::start().await;
    for (path, spec) in minimal_specs() {
        let before = merge(&spec, json!({"lifetime": "10d", "renew_before": "1d"}));
        server
            .put(path, json!({"spec": before, "labels": {"team": "shop", "old": "1"}}))
            .await
            .assert_action("created");
        let after = merge(&spec, json!({"lifetime": "20d", "renew_before": "2d", "auto_renew": true}));
        let body = json!({"spec": after, "labels": {"team": "bank", "new": "1"}});
        let plan = server.put(format!("{path}?dry_run=true"), body).await.assert_reissued(&["spec_changed"]);
        let expected_fields = ["auto_renew", "labels.new", "labels.old", "labels.team", "lifetime", "renew_before"];
        assert_eq!(plan.diff_fields(), expected_fields);
    }
}

#[tokio::test]
async fn spec_is_returned_verbatim() {
    let server = Server::start().await;
    let unnormalized_specs = [
        (WEB, json!({"sans": ["B.Internal.", "dns:a.internal", "B.internal"], "lifetime": "2160h", "usages": null})),
        (WEB, json!({"sans": ["a.internal", "b.internal"], "subject": {}, "key": {"reuse": false}, "policy": ""})),
        (ALICE, json!({"type": "user", "principals": ["b", "a", "b"], "options": [], "key_id": null})),
    ];
    for (path, spec) in unnormalized_specs {
        let body = json!({"spec": spec, "labels": {"Team": " Shop ", "empty": ""}});
        for response in [server.put(path, &body).await, server.get(path).await] {
            assert_eq!((&response["spec"], &response["labels"]), (&body["spec"], &body["labels"]), "{response:?}");
        }
        let stored = server.get(path).await;
        assert_eq!(stored.as_object().unwrap().keys().collect::<Vec<_>>(), ["labels", "name", "spec", "status"]);
    }
}

#[tokio::test]
async fn optional_fields_can_be_omitted_or_empty() {
    let server = Server::start().await;
    let common_fields = ["key", "lifetime", "not_before", "not_after", "renew_before", "auto_renew", "policy"];
    let specific_fields: [&[&str]; 2] = [
        &["subject", "subject_dn", "usages", "key_usages", "extensions", "import", "certificate"],
        &["key_id", "options", "any_principal"],
    ];
    for ((path, spec), specific_fields) in minimal_specs().into_iter().zip(specific_fields) {
        let first = server.put_spec(path, &spec).await.assert_action("created");
        assert!(first.get("labels").is_none());
        for empty in [json!(null), json!(""), json!([]), json!({})] {
            for &field in common_fields.iter().chain(specific_fields) {
                server
                    .put_spec(path, merge(&spec, json!({field: empty})))
                    .await
                    .assert_action("unchanged")
                    .assert_same_certificate(&first);
            }
            server.put(path, json!({"spec": spec, "labels": empty, "secrets": empty})).await.assert_action("unchanged");
        }
        server
            .put_spec(path, merge(&spec, json!({"issuer": null, "public_key": null})))
            .await
            .assert_action("unchanged");
    }
}

#[tokio::test]
async fn adding_changing_or_removing_any_x509_field_reissues() {
    let keys = ScratchDir::new();
    let extension = |value| json!([{"oid": "1.3.6.1.4.1.32473.1", "value": value}]);
    let changes = [
        ("public_key", json!(keys.generate_openssl_key("a")), json!(keys.generate_openssl_key("b"))),
        ("key", json!({"algorithm": "ed25519"}), json!({"algorithm": "ecdsa-p384"})),
        ("lifetime", json!("89d"), json!("89d1s")),
        ("not_after", json!(format_rfc3339(wall_clock_now() + DAY)), json!(format_rfc3339(wall_clock_now() + 2 * DAY))),
        ("subject", json!({"O": "Shop"}), json!({"O": "shop"})),
        ("subject_dn", json!("OU=a,OU=b"), json!("OU=b,OU=a")),
        ("sans", json!(["web.internal", "URI:https://a/b"]), json!(["web.internal", "URI:https://a/B"])),
        ("usages", json!(["server_auth"]), json!(["client_auth"])),
        ("key_usages", json!(["digital_signature", "key_agreement"]), json!(["key_agreement"])),
        ("extensions", extension("AgEB"), extension("AgEC")),
    ];
    assert_changes_reissue(WEB, json!({"sans": ["web.internal"]}), &changes).await;
}

#[tokio::test]
async fn adding_changing_or_removing_any_ssh_field_reissues() {
    let keys = ScratchDir::new();
    let changes = [
        ("public_key", json!(keys.generate_ssh_key("a")), json!(keys.generate_ssh_key("b"))),
        ("key", json!({"algorithm": "ecdsa-p256"}), json!({"algorithm": "ecdsa-p384"})),
        ("lifetime", json!("15h"), json!("17h")),
        ("not_after", json!("forever"), json!(format_rfc3339(wall_clock_now() + DAY))),
        ("key_id", json!("one"), json!("One")),
        ("principals", json!(["alice", "bob"]), json!(["alice", "Bob"])),
        ("options", json!(["no-pty"]), json!(["clear"])),
        ("options", json!(["force-command=ls"]), json!(["force-command=ls -l"])),
        ("options", json!(["source-address=10.0.0.0/8"]), json!(["source-address=10.0.0.0/9"])),
        ("options", json!(["extension:a@example.com=1"]), json!(["critical:a@example.com=1"])),
    ];
    assert_changes_reissue(ALICE, json!({"type": "user", "principals": ["alice"]}), &changes).await;
}

#[tokio::test]
async fn renew_before_near_lifetime_does_not_cause_reissue_loop() {
    let server = InProcessServer::start().await;
    for (path, spec) in minimal_specs() {
        let spec_with_renew_before =
            |renew_before: &str| merge(&spec, json!({"lifetime": "100h", "renew_before": renew_before}));
        for too_large in ["101h", "100h", "90h1s", "91%", "100%"] {
            server.put_spec(path, spec_with_renew_before(too_large)).await.assert_field_error(422, "spec.renew_before");
        }
        server.put_spec(path, spec_with_renew_before("90h")).await.assert_action("created");
        for _ in 0..3 {
            server.advance_clock(10 * HOUR - 1);
            server.put_spec(path, spec_with_renew_before("90%")).await.assert_action("unchanged");
            server.advance_clock(1);
            server.put_spec(path, spec_with_renew_before("90h")).await.assert_reissued(&["renewal_due"]);
            server.put_spec(path, spec_with_renew_before("90h")).await.assert_action("unchanged");
        }
    }
}

#[tokio::test]
async fn fixed_not_after_does_not_cause_reissue_loop() {
    let server = InProcessServer::start().await;
    for (path, spec) in minimal_specs() {
        let not_after = server.now() + 30 * DAY;
        let spec = merge(&spec, json!({"not_after": format_rfc3339(not_after), "auto_renew": true}));
        let first = server.put_spec(path, &spec).await.assert_action("created");
        for (time, state) in
            [(not_after - 9 * DAY, "renewal_due"), (not_after - 1, "renewal_due"), (not_after + DAY, "expired")]
        {
            server.set_time(time);
            server.run_due_jobs().await;
            let repeated =
                server.put_spec(path, &spec).await.assert_action("unchanged").assert_same_certificate(&first);
            assert_eq!(repeated["status"]["state"], state);
            assert_ne!(repeated["status"]["warnings"], json!([]));
        }
    }
}

/// Sets each field to one value, then to another, then removes it. Each step must reissue.
async fn assert_changes_reissue(path: &str, base_spec: Value, changes: &[(&str, Value, Value)]) {
    let server = Server::start().await;
    let mut previous = server.put_spec(path, &base_spec).await.assert_action("created");
    for (field, first_value, second_value) in changes {
        for spec in [
            merge(&base_spec, json!({*field: first_value})),
            merge(&base_spec, json!({*field: second_value})),
            base_spec.clone(),
        ] {
            let response = server.put_spec(path, spec).await.assert_reissued(&["spec_changed"]);
            assert!(!response.diff_fields().is_empty(), "{response:?}");
            assert!(response["diff"].array().iter().all(|entry| entry["before"] != entry["after"]), "{response:?}");
            assert_ne!(response["status"]["serial"], previous["status"]["serial"]);
            previous = response;
        }
    }
}
