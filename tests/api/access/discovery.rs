//! OIDC key discovery: key rotation, provider outages and fetch limits.

use futures_util::future::join_all;

use super::oidc::{Provider, ProviderMode, SigningKey, build_claims};
use super::*;

const MINUTE: i64 = 60;

/// Creates a provisioner, and returns a client with a JWT signed by the provider's only key.
async fn create_provisioner(server: &InProcessServer, provider: &Provider, name: &str, overrides: Value) -> Client {
    let key = SigningKey::new("ES256", "first");
    provider.publish_keys(&[&key]);
    let spec = merge(&merge(&provider.provisioner_spec(), team_grant("shop")), overrides);
    server.put_spec(format!("/v1/provisioners/{name}"), spec).await.assert_action("created");
    build_jwt_client(server, provider, &key)
}

fn build_jwt_client(server: &InProcessServer, provider: &Provider, key: &SigningKey) -> Client {
    server.with_token(&key.sign(&build_claims(&provider.issuer, server.now())))
}

#[tokio::test]
async fn new_key_is_accepted_immediately_and_removed_key_is_rejected() {
    let (server, provider) = (InProcessServer::start().await, Provider::start().await);
    let old = create_provisioner(&server, &provider, "ci", json!({})).await;
    old.get(X509).await.assert_status(200);

    let key = SigningKey::new("ES256", "second");
    provider.publish_keys(&[&key]);
    let new = build_jwt_client(&server, &provider, &key);
    new.get(X509).await.assert_status(200);
    old.get(X509).await.assert_status(401);

    // This time only the age of the cached keys triggers a fetch.
    provider.publish_keys(&[]);
    server.advance_clock(5 * MINUTE);
    new.get(X509).await.assert_status(401);
}

#[tokio::test]
async fn unknown_key_ids_cause_rate_limited_fetches() {
    let (server, provider) = (InProcessServer::start().await, Provider::start().await);
    let jwt_client = create_provisioner(&server, &provider, "ci", json!({})).await;
    for response in join_all((0..20).map(|_| jwt_client.get(X509).into_future())).await {
        response.assert_status(200);
    }
    assert_eq!(provider.fetch_count(), 1);
    let mut unknown_key = SigningKey::new("ES256", "");
    for (seconds, expected_fetch_count) in [(0, 3), (10, 4)] {
        server.advance_clock(seconds);
        for n in 0..20 {
            unknown_key.header.kid = Some(n.to_string());
            build_jwt_client(&server, &provider, &unknown_key).get(X509).await.assert_status(401);
        }
        assert_eq!(provider.fetch_count(), expected_fetch_count);
    }
    jwt_client.get(X509).await.assert_status(200);
}

#[tokio::test]
async fn cached_keys_remain_valid_for_six_hours_during_outage() {
    let (server, provider) = (InProcessServer::start().await, Provider::start().await);
    let jwt_client = create_provisioner(&server, &provider, "ci", json!({})).await;
    jwt_client.get(X509).await.assert_status(200);
    provider.set_mode(ProviderMode::Failing);
    // This write rebuilds the provisioners, which must keep their cached keys.
    create_token(&server, "other", json!({})).await;
    server.advance_clock(6 * HOUR - 1);
    jwt_client.get(X509).await.assert_status(200);
    build_jwt_client(&server, &provider, &SigningKey::new("ES256", "unknown"))
        .get(X509)
        .await
        .assert_error(503, "unavailable");

    server.advance_clock(1);
    jwt_client.get(X509).await.assert_error(503, "unavailable").header("retry-after");
    provider.set_mode(ProviderMode::Healthy);
    server.advance_clock(MINUTE);
    jwt_client.get(X509).await.assert_status(200);
}

#[tokio::test]
async fn unresponsive_provider_blocks_only_its_own_callers() {
    let (server, unresponsive, healthy) =
        (InProcessServer::start().await, Provider::start().await, Provider::start().await);
    unresponsive.set_mode(ProviderMode::Unresponsive);
    let blocked_client = create_provisioner(&server, &unresponsive, "silent", json!({})).await;
    let others = [
        create_provisioner(&server, &healthy, "well", json!({})).await,
        create_team(&server, "shop").await,
        server.client.clone(),
    ];
    let pending_requests = tokio::spawn(join_all((0..20).map(|_| blocked_client.get(X509).into_future())));
    wait_until("the fetch", async || (unresponsive.fetch_count() > 0).then_some(())).await;
    for other in others {
        other.get(X509).await.assert_status(200);
    }
    assert!(!pending_requests.is_finished());
    for response in pending_requests.await.unwrap() {
        response.assert_error(503, "unavailable");
    }
    assert_eq!(unresponsive.fetch_count(), 1);
}

#[tokio::test]
async fn discovery_rejects_wrong_issuer_oversized_document_missing_jwks_uri_and_redirect() {
    let (server, provider, other_provider) =
        (InProcessServer::start().await, Provider::start().await, Provider::start().await);
    let jwt_client = create_provisioner(&server, &provider, "ci", json!({})).await;
    for mode in [
        ProviderMode::OverridingDiscovery(json!({"issuer": other_provider.issuer})),
        ProviderMode::OverridingDiscovery(json!({"padding": "x".repeat(256 * 1024)})),
        ProviderMode::OverridingDiscovery(json!({"jwks_uri": null})),
        ProviderMode::Redirecting(other_provider.issuer.clone()),
    ] {
        provider.set_mode(mode);
        jwt_client.get(X509).await.assert_error(503, "unavailable");
        server.advance_clock(MINUTE);
    }
    assert_eq!((provider.fetch_count(), other_provider.fetch_count()), (4, 0));
    provider.set_mode(ProviderMode::Healthy);
    jwt_client.get(X509).await.assert_status(200);
}

#[tokio::test]
async fn provider_with_private_ca_requires_that_ca_and_https_jwks_uri() {
    let files = ScratchDir::new();
    generate_external_ca(&files, "ca", "");
    generate_external_leaf(&files, "provider", "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1");
    let (server, provider) = (InProcessServer::start().await, Provider::start_with_tls(&files).await);
    create_provisioner(&server, &provider, "ci", json!({})).await.get(X509).await.assert_error(503, "unavailable");
    server.delete("/v1/provisioners/ci").await.assert_status(204);
    let jwt_client = create_provisioner(&server, &provider, "ci", json!({"ca": files.read("ca.pem")})).await;
    jwt_client.get(X509).await.assert_status(200);

    let (http_provider, key) = (Provider::start().await, SigningKey::new("ES256", "second"));
    http_provider.publish_keys(&[&key]);
    provider.set_mode(ProviderMode::OverridingDiscovery(json!({"jwks_uri": format!("{}/keys", http_provider.issuer)})));
    build_jwt_client(&server, &provider, &key).get(X509).await.assert_error(503, "unavailable");
}
