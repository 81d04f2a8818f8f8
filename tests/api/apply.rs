//! `POST /v1/apply`.

use crate::support::*;

const APPLY: &str = "/v1/apply";
const DRY_RUN: &str = "/v1/apply?dry_run=true";
const SECTIONS: [&str; 6] =
    ["x509_issuers", "ssh_issuers", "policies", "provisioners", "x509_certificates", "ssh_certificates"];

fn entry_with_san(san: &str) -> Value {
    json!({"spec": {"sans": [san]}})
}

/// The names sort in the reverse of dependency order.
fn full_document() -> Value {
    json!({
        "x509_certificates": {"a": {"spec": {"sans": ["a.shop.internal"], "policy": "shop"}}},
        "ssh_certificates": {"a": {"spec": {"type": "user", "principals": ["deploy"], "issuer": "staff"}}},
        "provisioners": {"ci": {"spec": {
            "type": "jwt", "issuer": "https://ci.invalid", "audience": "ca", "policies": ["shop"], "names": ["ci-*"],
            "claims": {"project": "shop"},
        }}},
        "policies": {"shop": {"spec": {"x509": {"issuers": ["b"], "sans": ["*.shop.internal"], "defaults": {"issuer": "b"}}}}},
        "ssh_issuers": {"staff": {"spec": {}}},
        "x509_issuers": {
            "b": {"spec": {"parent": "c", "subject": {"CN": "B"}, "lifetime": "1y"}},
            "c": {"spec": {"parent": "d", "subject": {"CN": "C"}, "path_length": 1}},
            "d": {"spec": {"subject": {"CN": "D"}}},
        },
    })
}

#[derive(Debug, PartialEq)]
struct EntryOutcome {
    /// `SECTION.NAME`.
    path: String,
    /// The entry's `changed`, `action`, `reasons`, `diff` and error code.
    fields: Value,
}

fn collect_outcomes(response: &Value) -> Vec<EntryOutcome> {
    let entries =
        SECTIONS.iter().flat_map(|key| response[key].as_object().unwrap().iter().map(move |entry| (key, entry)));
    let select_fields = |entry: &Value| {
        json!({
            "changed": entry["changed"], "action": entry["action"], "reasons": entry["reasons"], "diff": entry["diff"],
            "error_code": entry["error"]["code"],
        })
    };
    entries
        .map(|(key, (name, entry))| EntryOutcome { path: format!("{key}.{name}"), fields: select_fields(entry) })
        .collect()
}

/// Applies `document` after a dry run, which must predict the outcome and record no event.
async fn plan_and_apply(server: &Server, document: &Value) -> Response {
    let events = server.list_items("/v1/events").await;
    let planned = server.post(DRY_RUN, document).await;
    let expected_status = if planned["failed"] == 0 { 200 } else { 409 };
    let planned = planned.assert_status(expected_status);
    assert_eq!(server.list_items("/v1/events").await, events);
    let applied = server.post(APPLY, document).await.assert_status(expected_status);
    assert_eq!(collect_outcomes(&planned), collect_outcomes(&applied));
    assert_eq!((&planned["changed"], &planned["failed"]), (&applied["changed"], &applied["failed"]));
    applied
}

#[tokio::test]
async fn entries_are_applied_in_dependency_order_including_dry_run() {
    let server = Server::start().await;
    let first = plan_and_apply(&server, &full_document()).await;
    assert!(collect_outcomes(&first).iter().all(|outcome| outcome.fields["action"] == "created"), "{first:?}");
    assert_eq!((&first["changed"], &first["failed"], collect_outcomes(&first).len()), (&json!(true), &json!(0), 8));
    let (files, status) = (ScratchDir::new(), &first["x509_certificates"]["a"]["status"]);
    ["certificate", "chain", "ca"].iter().for_each(|part| files.write(part, status[part].str()));
    files.run_shell("openssl verify -x509_strict -CAfile ca -untrusted chain certificate");

    let second = plan_and_apply(&server, &full_document()).await;
    assert_eq!((&second["changed"], &second["x509_certificates"]["a"]["status"]), (&json!(false), status));
    let put =
        server.put(format!("{X509}/a"), &full_document()["x509_certificates"]["a"]).await.assert_action("unchanged");
    assert_eq!(second["x509_certificates"]["a"], put.json);
}

#[tokio::test]
async fn change_propagates_to_dependent_entries_in_same_request() {
    let server = Server::start().await;
    let mut document = full_document();
    server.post(APPLY, &document).await.assert_status(200);

    document["policies"]["shop"]["spec"]["x509"]["defaults"]["lifetime"] = json!("30d");
    assert_eq!(plan_and_apply(&server, &document).await["x509_certificates"]["a"]["reasons"], json!(["spec_changed"]));

    document["x509_issuers"]["b"]["spec"]["key_version"] = json!(2);
    document["ssh_issuers"]["staff"]["spec"] = json!({"key_version": 2, "activate_after": "0s"});
    let rotated = plan_and_apply(&server, &document).await;
    for kind in ["x509_certificates", "ssh_certificates"] {
        assert_eq!(rotated[kind]["a"]["reasons"], json!(["issuer_changed"]), "{kind}");
    }
}

#[tokio::test]
async fn invalid_spec_rejects_whole_document_and_all_errors_are_reported() {
    let server = Server::start().await;
    let events = server.list_items("/v1/events").await;
    let cases = [
        ("x509_certificates", entry_with_san("not a name"), "spec.sans[0]"),
        ("x509_certificates", json!({"spec": {"sans": ["z.internal"], "issuer": "absent"}}), "spec.issuer"),
        ("x509_certificates", json!({"spec": {"sans": ["z.internal"], "policy": "absent"}}), "spec.policy"),
        ("x509_certificates", json!({"spec": {"sans": ["z.internal"], "not_after": "2001-01-01"}}), "spec.not_after"),
        ("x509_certificates", json!({"spec": {"sans": ["z.internal"]}, "files": {}}), "files"),
        ("ssh_certificates", json!({"spec": {"principals": ["z"]}}), "spec.type"),
        ("x509_issuers", json!({"spec": {"subject": {"CN": "Z"}, "parent": "absent"}}), "spec.parent"),
        ("x509_issuers", json!({"spec": {"subject": {"CN": "Z"}, "parent": "z"}}), "spec.parent"),
        ("policies", json!({"spec": {"x590": {}}}), "spec.x590"),
    ];
    for (section, body, field) in cases {
        let mut document = full_document();
        document[section]["z"] = body;
        for path in [DRY_RUN, APPLY] {
            server.post(path, &document).await.assert_field_error(422, &format!("{section}.z.{field}"));
        }
    }
    let two_invalid = json!({"x509_certificates": {
        "a": entry_with_san("-"), "b": entry_with_san("b.internal"), "c d": entry_with_san("c.internal"),
    }});
    server
        .post(APPLY, two_invalid)
        .await
        .assert_field_error(422, "x509_certificates.a.spec.sans[0]")
        .assert_field_error(422, "x509_certificates.c d");

    let mut policy_violation = full_document();
    policy_violation["x509_certificates"]["a"]["spec"]["sans"] = json!(["bank.internal"]);
    server.post(APPLY, policy_violation).await.assert_error(403, "policy_violation");
    server.post(APPLY, json!({"tokens": {}})).await.assert_field_error(422, "tokens");
    server.request("POST", APPLY).body(r#"{"policies": {"a": {}, "a": {}}}"#).await.assert_error(400, "invalid_json");
    assert_eq!(server.list_items("/v1/events").await, events);
}

#[tokio::test]
async fn conflicting_entry_does_not_block_other_entries() {
    let server = Server::start().await;
    server.put(format!("{X509}/a"), entry_with_san("a.internal")).await.assert_action("created");
    server.post(format!("{X509}/a/revoke"), json!({})).await.assert_status(200);
    let document = json!({
        "x509_issuers": {"default": {"spec": {"parent": "root", "subject": {"CN": "Renamed"}}}},
        "x509_certificates": {"a": entry_with_san("a.internal"), "b": entry_with_san("b.internal")},
    });
    let response = plan_and_apply(&server, &document).await;
    assert_eq!((&response["changed"], &response["failed"]), (&json!(true), &json!(2)));
    assert_eq!(response["x509_issuers"]["default"]["error"]["code"], "key_version_required");
    assert_eq!(response["x509_certificates"]["a"]["error"]["code"], "revoked");
    assert_eq!(response["x509_certificates"]["a"]["issuer"], "default");
    server.get(format!("{X509}/b")).await.assert_status(200);

    let files = ScratchDir::new();
    files.write("document.json", document.to_string());
    files.write("headers", format!("Authorization: Bearer {}", server.env.admin_token()));
    let command = format!("curl -fsS --noproxy '*' -H @headers -d @document.json {}{APPLY}", server.url);
    assert_contains(&files.assert_shell_fails(&command), "returned error: 409");
}

#[tokio::test]
async fn unauthorized_entry_rejects_whole_document() {
    let server = Server::start().await;
    let policy = json!({"spec": {"x509": {"issuers": ["default"], "sans": ["*.shop.internal"]}}});
    server.put("/v1/policies/shop", &policy).await.assert_action("created");
    server.put(format!("{X509}/shop-foreign"), entry_with_san("a.internal")).await.assert_action("created");
    let grant = json!({"spec": {"policies": ["shop"], "names": ["shop-*"], "actions": ["write"]}});
    let shop = server.with_token(server.put("/v1/tokens/shop", grant).await.assert_action("created")["secret"].str());

    let allowed = json!({"spec": {"sans": ["a.shop.internal"], "policy": "shop"}});
    let forbidden_entries = [
        ("x509_certificates", "bank", allowed.clone()),
        ("x509_certificates", "shop-foreign", allowed.clone()),
        ("x509_certificates", "shop-b", entry_with_san("b.shop.internal")),
        ("x509_certificates", "shop-b", json!({"spec": {"sans": ["bank.internal"], "policy": "shop"}})),
        ("policies", "shop", policy),
        ("ssh_issuers", "shop-ca", json!({"spec": {}})),
    ];
    for (section, name, body) in forbidden_entries {
        let mut document = json!({"x509_certificates": {"shop-a": allowed}});
        document[section][name] = body;
        for path in [DRY_RUN, APPLY] {
            assert_contains(&shop.post(path, &document).await.assert_problem(403).text(), &format!("{section}.{name}"));
        }
    }
    server.get(format!("{X509}/shop-a")).await.assert_status(404);
    server.anonymous().post(APPLY, json!({})).await.assert_error(401, "unauthenticated");
    assert_eq!(
        shop.post(APPLY, json!({"x509_certificates": {"shop-a": allowed}})).await.assert_status(200)["changed"],
        true
    );
}

#[tokio::test]
async fn concurrent_requests_create_each_certificate_once() {
    let server = Server::start().await;
    let entries: Value = (0..100).map(|n| (format!("n{n}"), entry_with_san("a.internal"))).collect();
    let document = json!({"x509_certificates": entries});
    let responses = futures_util::future::join_all((0..4).map(|_| server.post(APPLY, &document).into_future())).await;
    for name in entries.as_object().unwrap().keys() {
        let results: Vec<&Value> = responses.iter().map(|response| &response["x509_certificates"][name]).collect();
        assert_eq!(results.iter().filter(|entry| entry["action"] == "created").count(), 1, "{name}");
        assert!(
            results.iter().all(|entry| entry["status"]["certificate"].str() == results[0]["status"]["certificate"]),
            "{name}"
        );
    }
}

#[tokio::test]
async fn entry_and_size_limits_apply_to_whole_document() {
    let server = Server::start().await;
    let empty = server.post(APPLY, json!({})).await.assert_status(200);
    assert_eq!((&empty["changed"], &empty["failed"], collect_outcomes(&empty).len()), (&json!(false), &json!(0), 0));

    let entries: Value = (0..10_000).map(|n| (format!("n{n}"), entry_with_san("a.internal"))).collect();
    let mut document = json!({"x509_certificates": entries});
    assert_eq!(collect_outcomes(&server.post(DRY_RUN, &document).await.assert_status(200)).len(), 10_000);
    document["policies"]["one-more"] = json!({"spec": {}});
    server.post(APPLY, &document).await.assert_error(413, "too_large");

    let padded = |size: usize| format!("{{{}}}", " ".repeat(size - 2));
    server.request("POST", APPLY).body(padded(32 << 20)).await.assert_status(200);
    server.request("POST", APPLY).body(padded((32 << 20) + 1)).await.assert_error(413, "too_large");
    server.post("/v1/apply?dryrun=true", json!({})).await.assert_field_error(422, "dryrun");
}

#[tokio::test]
async fn pending_issuer_fails_only_dependent_entries() {
    let server = Server::start().await;
    let document = json!({
        "x509_issuers": {
            "online": {"spec": {"external": true, "subject": {"CN": "Online"}}},
            "team": {"spec": {"parent": "online", "subject": {"CN": "Team"}, "path_length": 1}},
            "app": {"spec": {"parent": "team", "subject": {"CN": "App"}}},
        },
        "x509_certificates": {
            "under": {"spec": {"issuer": "app", "sans": ["a.internal"]}},
            "apart": entry_with_san("b.internal"),
        },
    });
    let applied = plan_and_apply(&server, &document).await;
    assert_eq!(applied["failed"], 3);
    assert_eq!(applied["x509_certificates"]["under"]["error"]["code"], "issuer_not_ready");
    assert_eq!(server.list_items(X509).await.pluck("name"), ["apart"]);
}
