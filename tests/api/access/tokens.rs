//! Tokens: secrets, actions, deletion and expiry.

use super::*;

#[tokio::test]
async fn secret_is_returned_once_and_survives_grant_update() {
    let server = Server::start().await;
    server.put_spec("/v1/policies/shop", team_policy("shop")).await.assert_action("created");
    let (path, spec) = ("/v1/tokens/shop", team_grant("shop"));
    assert!(server.put_spec(format!("{path}?dry_run=true"), &spec).await.assert_status(200).get("secret").is_none());
    let created = server.put_spec(path, &spec).await.assert_action("created");
    let secret = created["secret"].str();
    let shop = server.with_token(secret);
    shop.put_spec(format!("{X509}/shop-web"), team_spec(X509, "shop")).await.assert_action("created");

    let equivalent_grant =
        json!({"actions": ["delete", "Revoke", "readKey", "write", "read"], "admin": false, "claims": {}});
    let later_outputs = [
        server.put(path, &created.json).await.assert_action("unchanged").text(),
        server.put_spec(path, merge(&spec, equivalent_grant)).await.assert_action("unchanged").text(),
        server.put_spec(path, merge(&spec, json!({"actions": ["read"]}))).await.assert_action("updated").text(),
        server.download(path).await,
        server.download("/v1/tokens").await,
        server.download("/v1/events").await,
        server.env.dump_database(),
        server.read_logs(),
    ];
    for text in later_outputs {
        assert_not_contains(&text, secret);
        assert_not_contains(&text.to_lowercase(), &hex::encode(secret));
    }
    shop.get(format!("{X509}/shop-web")).await.assert_status(200);
    shop.delete(format!("{X509}/shop-web")).await.assert_error(403, "forbidden");
}

#[tokio::test]
async fn deleted_token_is_rejected_immediately_on_every_replica() {
    let first = Server::start().await;
    let second = first.start_replica().await;
    create_team(&first, "shop").await;
    let (path, spec) = (format!("{X509}/shop-web"), team_spec(X509, "shop"));
    for (admin, other) in [(&first, &second), (&second, &first)].repeat(5) {
        let local_client = create_token(admin, "brief", team_grant("shop")).await;
        let replica_client = other.with_token(local_client.token.as_ref().unwrap());
        for client in [&replica_client, &local_client] {
            assert!(client.put_spec(&path, &spec).await.status < 300);
        }
        admin.delete("/v1/tokens/brief").await.assert_status(204);
        for client in [&replica_client, &local_client] {
            client.put_spec(&path, &spec).await.assert_error(401, "unauthenticated");
            client.get(&path).await.assert_error(401, "unauthenticated");
        }
    }
}

#[tokio::test]
async fn token_is_rejected_at_exact_expiry_on_every_replica() {
    let first = InProcessServer::start().await;
    let second = first.start_replica().await;
    let spec = json!({"admin": true, "lifetime": "1h"});
    let local_client = create_token(&first, "brief", spec.clone()).await;
    let replica_client = second.with_token(local_client.token.as_ref().unwrap());
    assert_eq!(first.get_status("/v1/tokens/brief").await["expires_at"].unix_time(), first.now() + HOUR);
    for (seconds, status) in [(HOUR - 1, 200), (1, 401)] {
        first.advance_clock(seconds);
        // Repeating the PUT must not extend the token's lifetime.
        first.put_spec("/v1/tokens/brief", &spec).await.assert_action("unchanged");
        local_client.get(X509).await.assert_status(status);
        replica_client.get(X509).await.assert_status(status);
    }
    assert_eq!(first.get_status("/v1/tokens/brief").await["state"], "expired");
}

#[tokio::test]
async fn each_action_authorizes_only_its_own_operations() {
    let server = Server::start().await;
    create_team(&server, "shop").await;
    let spec = team_spec(X509, "shop");
    for granted in ALL_ACTIONS {
        let client = create_token(&server, granted, merge(&team_grant("shop"), json!({"actions": [granted]}))).await;
        let path = format!("{X509}/shop-{granted}");
        let issued = server.put_spec(&path, &spec).await.assert_action("created");
        let requests = [
            ("read", client.get(&path)),
            ("read", client.get(X509)),
            ("read", client.get("/v1/events")),
            ("read", client.get(format!("{path}/cert.pem"))),
            ("read", client.get(format!("{path}/history"))),
            ("read", client.get(issued_path(X509, &issued))),
            ("write", client.put_spec(format!("{path}?dry_run=true"), &spec)),
            ("write", client.put_spec(format!("{path}?reissue=always"), &spec)),
            ("read_key", client.get(format!("{path}/key.pem"))),
            ("read_key", client.get(format!("{path}/bundle.pem"))),
            ("read_key", client.post(format!("{path}/pkcs12"), json!({"password": "a password"}))),
            ("both delete and revoke", client.delete(format!("{path}?revoke=true"))),
            ("revoke", client.post(issued_path(X509, &issued) + "/revoke", json!({}))),
            ("revoke", client.post(format!("{path}/revoke"), json!({}))),
            ("delete", client.delete(&path)),
        ];
        for (required_action, request) in requests {
            let response = request.await;
            assert!(
                if required_action == granted { response.status < 300 } else { response.status == 403 },
                "{granted}: {response:?}"
            );
        }
    }
}

#[tokio::test]
async fn replacing_revoked_certificate_requires_revoke_action() {
    let server = Server::start().await;
    let owner = create_team(&server, "shop").await;
    let writer =
        create_token(&server, "robot", merge(&team_grant("shop"), json!({"actions": ["write", "delete"]}))).await;
    let (path, spec) = (format!("{X509}/shop-web"), team_spec(X509, "shop"));
    writer.put_spec(&path, &spec).await.assert_action("created");
    owner.post(format!("{path}/revoke"), json!({})).await.assert_status(200);
    writer.put_spec(&path, &spec).await.assert_error(409, "revoked");
    writer.put_spec(format!("{path}?reissue=always"), &spec).await.assert_error(403, "forbidden");
    writer.delete(&path).await.assert_error(403, "forbidden");
    owner.put_spec(format!("{path}?reissue=always"), &spec).await.assert_action("reissued");
}

#[tokio::test]
async fn empty_grant_field_or_unresolved_placeholder_denies_access() {
    let server = Server::start().await;
    create_team(&server, "shop").await;
    let grants = [
        json!({"policies": null}),
        json!({"names": []}),
        json!({"actions": null}),
        json!({"names": ["shop-${host}*"]}),
        json!({"names": ["shop-${host}"], "claims": {"host": "*"}}),
        json!({"names": ["shop-${host}"], "claims": {"host": "${other}", "other": "web"}}),
    ];
    for (n, grant) in grants.into_iter().enumerate() {
        let client = create_token(&server, &format!("t{n}"), merge(&team_grant("shop"), grant)).await;
        client.put_spec(format!("{X509}/shop-web"), team_spec(X509, "shop")).await.assert_error(403, "forbidden");
    }
    for (spec, field) in [
        (json!({"admin": true, "names": ["shop-*"]}), "spec.names"),
        (json!({"names": ["shop/*"]}), "spec.names[0]"),
        (json!({"actions": ["sign"]}), "spec.actions[0]"),
        (json!({"claims": {"host": ""}}), "spec.claims.host"),
    ] {
        server.put_spec("/v1/tokens/bad", spec).await.assert_field_error(422, field);
    }
}
