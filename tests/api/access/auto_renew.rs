//! Auto-renewal for a non-admin principal succeeds only while that principal could still request the certificate.

use super::oidc::{OFFLINE_ISSUER, SigningKey, build_claims};
use super::*;

const PATH: &str = "/v1/x509/certificates/web1";
const POLICY: &str = "/v1/policies/fleet";

fn policy_spec() -> Value {
    let hosts = ["${host}.fleet.test"];
    json!({"x509": {"issuers": ["default"], "sans": hosts, "allow_auto_renew": true, "defaults": {"sans": hosts}}})
}

fn grant_spec() -> Value {
    json!({"policies": ["fleet"], "names": ["${host}"], "actions": ["write"]})
}

fn certificate_spec() -> Value {
    json!({"policy": "fleet", "lifetime": "30d", "auto_renew": true})
}

/// Advances the clock until the certificate is due, runs the background jobs, and returns its status.
async fn renew_when_due(server: &InProcessServer) -> Value {
    server.set_time(server.get_status(PATH).await["renew_at"].unix_time().max(server.now() + DAY));
    server.run_due_jobs().await;
    server.get_status(PATH).await
}

/// Asserts that renewal fails while `breaking_change` is merged into `resource` (null deletes the resource), and
/// resumes once the resource is restored.
async fn assert_renewal_fails_until_restored(server: &InProcessServer, resource: &str, breaking_change: Value) {
    let (before, original) = (server.get_status(PATH).await, server.get(resource).await.assert_status(200));
    match breaking_change {
        Value::Null => server.delete(resource).await.assert_status(204),
        _ => {
            server.put_spec(resource, merge(&original["spec"], breaking_change.clone())).await.assert_action("updated")
        }
    };
    let failed = renew_when_due(server).await;
    assert!(failed["serial"] == before["serial"] && !failed["renewal_error"].is_null(), "{breaking_change}: {failed}");
    assert_eq!(server.list_items("/v1/events").await.pluck("action").last(), Some(&"renewal_failed"));

    assert!(server.put(resource, &original.json).await.status < 300);
    let renewed = renew_when_due(server).await;
    assert!(
        renewed["serial"] != before["serial"] && renewed["renewal_error"].is_null(),
        "{breaking_change}: {renewed}"
    );
}

/// Asserts that renewal fails after `resource` is deleted, even if one with the same name and spec is created.
async fn assert_recreation_does_not_resume_renewal(server: &InProcessServer, resource: &str) {
    let (before, original) = (server.get_status(PATH).await, server.get(resource).await.assert_status(200));
    server.delete(resource).await.assert_status(204);
    for is_recreated in [false, true] {
        if is_recreated {
            server.put(resource, &original.json).await.assert_action("created");
        }
        let failed = renew_when_due(server).await;
        assert!(failed["serial"] == before["serial"] && !failed["renewal_error"].is_null(), "{failed}");
    }
}

#[tokio::test]
async fn renewal_for_token_requires_token_grant_and_policy() {
    let server = InProcessServer::start().await;
    server.put_spec(POLICY, policy_spec()).await.assert_action("created");
    let grant_for_host = |host| merge(&grant_spec(), json!({"claims": {"host": host}}));
    create_token(&server, "host", grant_for_host("web1"))
        .await
        .put_spec(PATH, certificate_spec())
        .await
        .assert_action("created");

    // Renewal uses the claims that were recorded at the time of the PUT.
    server.put_spec("/v1/tokens/host", grant_for_host("web2")).await.assert_action("updated");
    let renewed = renew_when_due(&server).await;
    assert_eq!((&renewed["generation"], &renewed["normalized"]["sans"]), (&json!(2), &json!(["DNS:web1.fleet.test"])));
    assert_eq!(server.list_items(format!("{PATH}/history")).await.pluck("actor"), ["server", "token:host"]);

    assert_renewal_fails_until_restored(&server, "/v1/tokens/host", json!({"actions": ["read"]})).await;
    assert_renewal_fails_until_restored(&server, "/v1/tokens/host", json!({"lifetime": "1h"})).await;
    assert_renewal_fails_until_restored(
        &server,
        POLICY,
        json!({"x509": merge(&policy_spec()["x509"], json!({"allow_auto_renew": false}))}),
    )
    .await;
    assert_renewal_fails_until_restored(&server, POLICY, Value::Null).await;
    assert_recreation_does_not_resume_renewal(&server, "/v1/tokens/host").await;
}

#[tokio::test]
async fn renewal_for_jwt_survives_jwt_expiry_but_requires_provisioner() {
    let server = InProcessServer::start().await;
    let (key, provisioner) = (SigningKey::new("ES256", "k"), "/v1/provisioners/ci");
    server.put_spec(POLICY, policy_spec()).await.assert_action("created");
    server.put_spec(provisioner, merge(&key.inline_provisioner_spec(), grant_spec())).await.assert_action("created");
    let jwt_client = |id| {
        server.with_token(
            &key.sign(&merge(&build_claims(OFFLINE_ISSUER, server.now()), json!({"host": "web1", "jti": id}))),
        )
    };
    jwt_client("a").put_spec(PATH, certificate_spec()).await.assert_action("created");
    server.advance_clock(1);
    let stored = server.env.dump_database();
    jwt_client("b").put_spec(PATH, certificate_spec()).await.assert_action("unchanged");
    assert_eq!(server.env.dump_database(), stored);

    assert_eq!(renew_when_due(&server).await["generation"], 2);
    assert_renewal_fails_until_restored(&server, provisioner, json!({"claims": {"host": "web2"}})).await;
    assert_renewal_fails_until_restored(&server, provisioner, json!({"audience": "another"})).await;
    assert_recreation_does_not_resume_renewal(&server, provisioner).await;
    jwt_client("c").put_spec(PATH, certificate_spec()).await.assert_action("reissued");
    assert!(renew_when_due(&server).await["renewal_error"].is_null());
}

#[tokio::test]
async fn unchanged_put_transfers_renewal_from_deleted_token() {
    let server = InProcessServer::start().await;
    server.put_spec(POLICY, policy_spec()).await.assert_action("created");
    let grant = merge(&grant_spec(), json!({"claims": {"host": "web1"}}));
    create_token(&server, "old", grant.clone()).await.put_spec(PATH, certificate_spec()).await.assert_action("created");
    server.delete("/v1/tokens/old").await.assert_status(204);
    create_token(&server, "new", grant).await.put_spec(PATH, certificate_spec()).await.assert_action("unchanged");
    assert_eq!(renew_when_due(&server).await["generation"], 2);
    assert_recreation_does_not_resume_renewal(&server, "/v1/tokens/new").await;
}

#[tokio::test]
async fn renewal_keeps_meaning_of_spec_that_another_principal_spells_differently() {
    let server = start_with_wildcard_policy().await;
    let create_host_token = async |name| {
        create_token(&server, name, merge(&grant_spec(), json!({"names": ["*"], "claims": {"host": name}}))).await
    };
    create_host_token("other")
        .await
        .put_spec(PATH, merge(&certificate_spec(), json!({"sans": ["web1.fleet.test"]})))
        .await
        .assert_action("created");
    create_host_token("web1").await.put_spec(PATH, certificate_spec()).await.assert_action("unchanged");
    let renewed = renew_when_due(&server).await;
    assert_eq!((&renewed["generation"], &renewed["normalized"]["sans"]), (&json!(2), &json!(["DNS:web1.fleet.test"])));
}

/// Creates the policy, with SANs that do not depend on claims but a default that does.
async fn start_with_wildcard_policy() -> InProcessServer {
    let server = InProcessServer::start().await;
    let mut policy = policy_spec();
    policy["x509"]["sans"] = json!(["*.fleet.test"]);
    server.put_spec(POLICY, policy).await.assert_action("created");
    server
}

async fn create_web1_token(server: &Client, name: &str, overrides: Value) -> Client {
    create_token(server, name, merge(&merge(&grant_spec(), json!({"claims": {"host": "web1"}})), overrides)).await
}

#[tokio::test]
async fn renewal_for_admin_token_keeps_its_claims_and_outlives_it() {
    let server = start_with_wildcard_policy().await;
    let admin = create_token(&server, "deploy", json!({"admin": true, "claims": {"host": "web1"}})).await;
    admin.put_spec(PATH, certificate_spec()).await.assert_action("created");
    server.delete("/v1/tokens/deploy").await.assert_status(204);
    let renewed = renew_when_due(&server).await;
    assert_eq!((&renewed["generation"], &renewed["normalized"]["sans"]), (&json!(2), &json!(["DNS:web1.fleet.test"])));
}

#[tokio::test]
async fn short_lived_token_does_not_take_ownership_without_changing_spec() {
    let server = start_with_wildcard_policy().await;
    create_web1_token(&server, "host", json!({}))
        .await
        .put_spec(PATH, certificate_spec())
        .await
        .assert_action("created");
    let respelled = merge(&certificate_spec(), json!({"lifetime": "720h"}));
    for (generation, query, labels, action) in [
        (2, "", json!({}), "unchanged"),
        (3, "", json!({"a": "b"}), "updated"),
        (5, "?reissue=always", json!({}), "reissued"),
    ] {
        let visitor = create_web1_token(&server, action, json!({"lifetime": "1h"})).await;
        visitor.put(format!("{PATH}{query}"), json!({"spec": respelled, "labels": labels})).await.assert_action(action);
        let renewed = renew_when_due(&server).await;
        assert!(renewed["generation"] == generation && renewed["renewal_error"].is_null(), "{renewed}");
    }
}

#[tokio::test]
async fn owner_that_expires_before_renewal_yields_to_unchanged_put() {
    let server = start_with_wildcard_policy().await;
    let visitor = create_web1_token(&server, "visitor", json!({"lifetime": "1h"})).await;
    visitor.put_spec(PATH, certificate_spec()).await.assert_action("created");
    create_web1_token(&server, "host", json!({}))
        .await
        .put_spec(PATH, certificate_spec())
        .await
        .assert_action("unchanged");
    assert_eq!(renew_when_due(&server).await["generation"], 2);
}
