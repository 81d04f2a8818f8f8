//! A provisioner must restrict its callers or set `allow_any_subject`, including one that format 1 stored.

use base64::prelude::*;
use steadycert::spec::Digest;

use super::oidc::{AUDIENCE, OFFLINE_ISSUER, SigningKey, build_claims};
use super::*;

/// Every spec with this issuer has inline keys, so the server makes no request to it.
const GITHUB: &str = "https://token.actions.githubusercontent.com";
const CI: &str = "/v1/provisioners/ci";

fn build_spec(key: &SigningKey, issuer: &str, claims: &Value) -> Value {
    json!({"type": "jwt", "issuer": issuer, "audience": AUDIENCE, "jwks": {"keys": [key.public_jwk()]}, "claims": claims})
}

#[tokio::test]
async fn provisioner_requires_restricting_claim_or_allow_any_subject() {
    let (server, key) = (Server::start().await, SigningKey::new("ES256", "k"));
    for (issuer, claims, is_restricted) in [
        (OFFLINE_ISSUER, json!(null), false),
        (OFFLINE_ISSUER, json!({"iss": OFFLINE_ISSUER, "aud": AUDIENCE, "email_verified": true}), false),
        (OFFLINE_ISSUER, json!({"ref": "main"}), true),
        (GITHUB, json!({}), false),
        (GITHUB, json!({"ref": "refs/heads/main", "environment": "production"}), false),
        (GITHUB, json!({"ref": "refs/heads/main", "repository_owner_id": "7"}), true),
        ("https://gitlab.com", json!({"ref_protected": true}), false),
        ("https://gitlab.com", json!({"namespace_id": "7"}), true),
        ("https://accounts.google.com", json!({"email_verified": true}), false),
        ("https://accounts.google.com", json!({"hd": "shop.example"}), true),
    ] {
        let spec = build_spec(&key, issuer, &claims);
        let response = server.put_spec(CI, &spec).await;
        if is_restricted {
            response.assert_status(201);
        } else {
            assert_contains(&response.assert_field_error(422, "spec.claims").text(), "allow_any_subject");
            server.put_spec(CI, merge(&spec, json!({"allow_any_subject": true}))).await.assert_status(201);
        }
        server.delete(CI).await.assert_status(204);
    }
}

#[tokio::test]
async fn format_1_provisioners_are_migrated_or_suspended() {
    /// Shortly after the time at which `tests/stored/1` was recorded.
    const START_TIME: i64 = 915_148_800 + HOUR;
    let key = SigningKey::new("ES256", "k");
    // The name, which is also the audience, then the issuer, `admin`, `claims`, and the expected result.
    let cases = [
        ("private", OFFLINE_ISSUER, false, json!({}), "migrated"),
        ("generic", OFFLINE_ISSUER, false, json!({"email_verified": ["true"]}), "migrated"),
        ("restricted", OFFLINE_ISSUER, true, json!({"sub": ["job"]}), "unchanged"),
        ("admin", OFFLINE_ISSUER, true, json!({}), "suspended"),
        ("public", GITHUB, false, json!({}), "suspended"),
        ("branch", GITHUB, false, json!({"ref": ["main"]}), "suspended"),
        ("owner", GITHUB, false, json!({"repository_owner_id": ["7"]}), "unchanged"),
    ];
    let (original, restored) = (TestEnvironment::new().await, TestEnvironment::new().await);
    for env in [&original, &restored] {
        env.files.run_shell("mkdir -p data");
        for file in ["master.key", "admin.token"] {
            env.files.write(&format!("data/{file}"), BASE64_STANDARD.encode(Digest::of(file.as_bytes()).0));
        }
    }
    let mut statements = match original.postgres_url() {
        None => include_str!("../../stored/1/sqlite.sql").to_owned(),
        Some(_) => include_str!("../../stored/1/postgres.sql").to_owned(),
    };
    for (name, issuer, admin, claims, _) in &cases {
        let (actions, jwks) = (if *admin { json!([]) } else { json!(["read"]) }, json!({"keys": [key.public_jwk()]}));
        // A member that the server ignores can contain a NUL.
        let sent_jwks = merge(&jwks, json!({"comment": "\0"}));
        let overrides = json!({"audience": name, "admin": admin, "actions": actions, "jwks": sent_jwks});
        let spec = merge(&build_spec(&key, issuer, claims), overrides);
        statements += &format!(
            r#"INSERT INTO resources VALUES ('provisioner', '{name}', NULL, '{{"sent":{{"spec":{spec}}},"normalized":{{"type":"jwt",
               "admin":{admin},"policies":[],"names":[],"actions":{actions},"issuer":"{issuer}","audience":"{name}",
               "jwks":{jwks},"ca":[],"claims":{claims}}},"created_at":"1999-01-01T00:00:00Z"}}');"#
        );
    }
    original.run_sql(&statements);
    original.run_cli(&["backup", restored.files.path("backup").to_str().unwrap()]);
    restored.run_cli(&["restore", "backup"]);

    for env in [original, restored] {
        let server = InProcessServer::start_at(&env, START_TIME, &[]).await;
        for (name, issuer, _, _, expected) in &cases {
            let path = format!("/v1/provisioners/{name}");
            let claims = json!({"aud": name, "email_verified": true, "ref": "main", "repository_owner_id": "7"});
            let client = server.with_token(&key.sign(&merge(&build_claims(issuer, START_TIME), claims)));
            let stored = server.get(&path).await.assert_status(200);
            assert_eq!(stored["spec"]["allow_any_subject"] == true, *expected == "migrated", "{name}");
            if *expected == "suspended" {
                assert_eq!(stored["status"]["state"], "revoked");
                assert_contains(stored["status"]["warnings"][0].str(), "admits no caller");
                assert_contains(client.get(X509).await.assert_status(401)["detail"].str(), "suspended");
                server.put(&path, &stored.json).await.assert_field_error(422, "spec.claims");
                let spec = merge(&stored["spec"], json!({"claims": {"sub": "job"}}));
                server.put_spec(&path, spec).await.assert_action("updated");
            } else {
                server.put(&path, &stored.json).await.assert_action("unchanged");
            }
            assert_eq!(server.get_status(&path).await["state"], "valid");
            client.get(X509).await.assert_status(200);
        }
    }
}

#[tokio::test]
async fn suspended_provisioner_renews_nothing_until_it_is_put_again() {
    let (server, key) = (InProcessServer::start().await, SigningKey::new("ES256", "k"));
    create_team(&server, "shop").await;
    let spec = merge(&merge(&key.inline_provisioner_spec(), team_grant("shop")), json!({"issuer": GITHUB}));
    server.put_spec(CI, &spec).await.assert_action("created");
    let (path, client) =
        (format!("{X509}/shop-web"), server.with_token(&key.sign(&build_claims(GITHUB, server.now()))));
    client.put_spec(&path, merge(&team_spec(X509, "shop"), json!({"auto_renew": true}))).await.assert_action("created");
    server.env.run_sql(
        r#"UPDATE resources SET record = replace(record, '"allow_any_subject":true', '"allow_any_subject":false');
           UPDATE meta SET access_epoch = access_epoch + 1;"#,
    );

    server.advance_clock(61 * DAY);
    server.run_due_jobs().await;
    let status = server.get_status(&path).await;
    assert_eq!(status["generation"], 1);
    assert_contains(status["renewal_error"].str(), "suspended");

    server.put_spec(CI, merge(&spec, json!({"claims": {"sub": "job"}}))).await.assert_action("updated");
    server.advance_clock(HOUR);
    server.run_due_jobs().await;
    assert_eq!(server.get_status(&path).await["generation"], 2);
}
