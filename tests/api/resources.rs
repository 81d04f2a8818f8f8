//! Behaviour common to both certificate kinds: responses, deletion, dry runs, `reissue` and ETags.

use crate::support::*;

#[tokio::test]
async fn get_matches_put_response_and_any_response_is_valid_put_body() {
    let server = Server::start().await;
    for (path, spec) in minimal_specs() {
        server.get(path).await.assert_error(404, "not_found");
        let created =
            server.put(path, json!({"spec": spec, "labels": {"team": "shop"}})).await.assert_action("created");
        assert_eq!(created["name"], path.rsplit('/').next().unwrap());
        assert_eq!((&created["status"]["generation"], &created["status"]["state"]), (&json!(1), &json!("valid")));
        let stored = server.get(path).await.assert_status(200);
        assert_eq!(
            created.json,
            merge(&stored, json!({"changed": true, "action": "created", "reasons": [], "diff": []}))
        );
        assert_eq!(created["status"]["warnings"], json!([]));
        for response in [&created, &stored] {
            server.put(path, &response.json).await.assert_action("unchanged").assert_same_certificate(&created);
        }
    }
}

#[tokio::test]
async fn names_are_case_sensitive_and_scoped_by_kind() {
    let server = Server::start().await;
    for name in ["web", "Web", "a.b_c@d-E9", "7", &"n".repeat(253)] {
        for (collection, (_, spec)) in [X509, SSH].into_iter().zip(minimal_specs()) {
            assert_eq!(
                server.put_spec(format!("{collection}/{name}"), spec).await.assert_action("created")["name"],
                name
            );
        }
    }
    assert_eq!(server.get(format!("{X509}/a.b_c%40d-E9")).await["name"], "a.b_c@d-E9");
}

#[tokio::test]
async fn recreated_name_continues_generation_numbers() {
    let server = Server::start().await;
    for ((path, spec), key) in minimal_specs().into_iter().zip(["key.pem", "key"]) {
        let spec = merge(&spec, json!({"key": {"reuse": true}}));
        server.put_spec(path, &spec).await.assert_action("created");
        let old_key = server.download(format!("{path}/{key}")).await;
        assert!(server.delete(path).await.assert_status(204).bytes.is_empty());
        server.delete(path).await.assert_error(404, "not_found");
        server.get(path).await.assert_error(404, "not_found");
        server.get(format!("{path}/{key}")).await.assert_error(404, "not_found");
        assert_eq!(server.put_spec(path, &spec).await.assert_action("created")["status"]["generation"], 2);
        assert_ne!(server.download(format!("{path}/{key}")).await, old_key);
    }
}

#[tokio::test]
async fn settings_change_without_reissue() {
    let server = Server::start().await;
    for (path, spec) in minimal_specs() {
        let first = server.put_spec(path, &spec).await.assert_action("created");
        let settings = [
            ("renew_before", json!({"renew_before": "1h"})),
            ("auto_renew", json!({"auto_renew": true})),
            ("key.reuse", json!({"key": {"reuse": true}})),
        ];
        for (field, setting) in settings {
            for spec in [merge(&spec, setting), spec.clone()] {
                let updated =
                    server.put_spec(path, spec).await.assert_action("updated").assert_same_certificate(&first);
                assert_eq!((updated.diff_fields(), &updated["reasons"]), (vec![field], &json!([])));
            }
        }
    }
}

#[tokio::test]
async fn reissue_generates_new_key_unless_reuse_is_set() {
    let server = Server::start().await;
    for ((path, spec), file) in minimal_specs().into_iter().zip(["key.pem", "key.pub"]) {
        let reissue_and_get_key = async |key: Value| {
            server.put_spec(format!("{path}?reissue=always"), merge(&spec, json!({"key": key}))).await;
            server.download(format!("{path}/{file}")).await
        };
        let (first, second) = (reissue_and_get_key(json!({})).await, reissue_and_get_key(json!({})).await);
        assert_ne!(first, second);
        assert_eq!(reissue_and_get_key(json!({"reuse": true})).await, second);
        assert_ne!(reissue_and_get_key(json!({"reuse": true, "algorithm": "ecdsa-p384"})).await, second);
        assert_eq!(server.get_status(path).await["generation"], 4);
    }
}

#[tokio::test]
async fn dry_run_of_new_name_returns_and_stores_no_certificate() {
    let server = Server::start().await;
    for (path, spec) in minimal_specs() {
        let plan = server.put_spec(format!("{path}?dry_run=true"), &spec).await.assert_status(200);
        assert_eq!((&plan["action"], &plan["changed"], &plan["spec"]), (&json!("created"), &json!(true), &spec));
        assert!(plan.get("status").is_none());
        server.get(path).await.assert_status(404);
        let created = server.put_spec(format!("{path}?dry_run=false"), &spec).await.assert_action("created");
        assert_eq!(created["status"]["generation"], 1);
        server
            .put_spec(format!("{path}?dry_run=true&reissue=always"), &spec)
            .await
            .assert_reissued(&["forced"])
            .assert_same_certificate(&created);
    }
}

#[tokio::test]
async fn reissue_fail_rejects_only_reissues() {
    let server = Server::start().await;
    for (path, spec) in minimal_specs() {
        let (strict_path, spec) = (format!("{path}?reissue=fail"), merge(&spec, json!({"renew_before": "1h"})));
        let first =
            server.put_spec(&strict_path, merge(&spec, json!({"lifetime": "1d"}))).await.assert_action("created");
        server.put(&strict_path, merge(&first, json!({"labels": {"a": "b"}}))).await.assert_action("updated");
        let body = json!({"spec": merge(&spec, json!({"lifetime": "2d"})), "labels": {"a": "b"}});
        let rejection = server.put(&strict_path, body).await.assert_error(409, "reissue_refused");
        assert_eq!(rejection["reasons"], json!(["spec_changed"]));
        assert_eq!(rejection["diff"], json!([{"field": "lifetime", "before": "1d", "after": "2d"}]));
        assert_eq!(server.get(path).await.assert_same_certificate(&first)["spec"], first["spec"]);
    }
}

#[tokio::test]
async fn diff_shows_keys_by_fingerprint() {
    let (server, keys) = (Server::start().await, ScratchDir::new());
    let spec = |name| json!({"type": "user", "principals": ["alice"], "public_key": keys.generate_ssh_key(name)});
    server.put_spec(ALICE, spec("a")).await.assert_action("created");
    let response = server.put_spec(ALICE, spec("b")).await.assert_action("reissued");
    let [before, after] = ["a", "b"].map(|name| keys.run_shell(&format!("ssh-keygen -lf {name}.pub | cut -d' ' -f2")));
    assert_eq!(response["diff"], json!([{"field": "public_key", "before": before.trim(), "after": after.trim()}]));
}

#[tokio::test]
async fn spec_reverted_to_previous_value_warns_of_conflicting_writers() {
    let server = Server::start().await;
    for (path, spec) in minimal_specs() {
        for (lifetime, expect_warning) in [("1d", false), ("2d", false), ("24h", true), ("3d", false)] {
            let response = server.put_spec(path, merge(&spec, json!({"lifetime": lifetime}))).await;
            assert_eq!(response["status"]["warnings"].to_string().contains("writers"), expect_warning, "{response:?}");
        }
    }
}

#[tokio::test]
async fn preconditions_follow_rfc_9110() {
    let server = Server::start().await;
    for (path, spec) in minimal_specs() {
        server.put_spec(path, &spec).header("if-match", "*").await.assert_error(412, "precondition_failed");
        let created = server.put_spec(path, &spec).header("if-none-match", "*").await.assert_action("created");
        server.put_spec(path, &spec).header("if-none-match", "*").await.assert_error(412, "precondition_failed");
        let etag = created.header("etag");
        assert_eq!(server.get(path).await.header("etag"), etag);
        for matching in [etag, "*", &format!("W/{etag}"), &format!("\"other\", {etag}")] {
            let response = server.get(path).header("if-none-match", matching).await.assert_status(304);
            assert!(response.bytes.is_empty() && response.header("etag") == etag);
        }
        server.get(path).header("if-none-match", "\"other\"").await.assert_status(200);
        for stale in ["\"other\"", &format!("W/{etag}")] {
            for request in [server.get(path), server.put_spec(path, &spec), server.delete(path)] {
                request.header("if-match", stale).await.assert_error(412, "precondition_failed");
            }
        }
        let forced = server
            .put_spec(format!("{path}?reissue=always"), &spec)
            .header("if-match", etag)
            .await
            .assert_action("reissued");
        server.delete(path).header("if-match", etag).await.assert_status(412);
        server.delete(path).header("if-match", forced.header("etag")).await.assert_status(204);
    }
}

#[tokio::test]
async fn etag_changes_exactly_when_body_changes() {
    let server = InProcessServer::start().await;
    for (path, spec) in minimal_specs() {
        let spec = merge(&spec, json!({"lifetime": "3d"}));
        let mut previous = server.put_spec(path, &spec).await.assert_action("created");
        let mut assert_etag_changed = async |changed: bool| {
            let current = server.get(path).await.assert_status(200);
            assert_eq!(current.header("etag") != previous.header("etag"), changed, "{current:?}");
            previous = current;
        };
        server.advance_clock(DAY);
        server.put_spec(path, &spec).await.assert_action("unchanged");
        assert_etag_changed(false).await;
        server.put_spec(path, merge(&spec, json!({"lifetime": "72h"}))).await.assert_action("unchanged");
        assert_etag_changed(true).await;
        for _next_state in ["renewal_due", "expired"] {
            server.advance_clock(DAY + 1);
            assert_etag_changed(true).await;
        }
    }
}

#[tokio::test]
async fn body_is_parsed_as_json_regardless_of_content_type() {
    let server = Server::start().await;
    let body = r#"{"spec": {"sans": ["web.internal"]}}"#;
    server.request("PUT", WEB).body(body).await.assert_action("created");
    server.request("PUT", WEB).body(format!("\u{feff}{body}\r\n")).await.assert_action("unchanged");
    for content_type in ["application/x-www-form-urlencoded", "text/plain; charset=utf-8"] {
        server.request("PUT", WEB).header("content-type", content_type).body(body).await.assert_action("unchanged");
    }
}
