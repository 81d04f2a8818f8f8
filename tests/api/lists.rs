//! List endpoints: pagination, filters and omitted fields.

use crate::support::*;

#[tokio::test]
async fn pagination_returns_every_name_once_in_order() {
    let server = Server::start().await;
    let mut names: Vec<String> =
        (0..100).map(|n| format!("n{n}")).chain(["Z", "a-b", "a.b", "a_b", "a@b"].map(Into::into)).collect();
    for name in &names {
        server.put_spec(format!("{X509}/{name}"), json!({"sans": ["web.internal"]})).await.assert_action("created");
    }
    names.sort();
    let first = server.get(X509).await.assert_status(200);
    assert!(first["items"].array().len() == 100 && first["next"].is_string());
    assert_eq!(server.get(format!("{X509}?limit=1000")).await["next"], Value::Null);
    for limit in [1, 7, 105] {
        assert_eq!(server.list_items(format!("{X509}?limit={limit}")).await.pluck("name"), names);
    }
    for filter in ["state=valid", "expires_within=1y", "san=web.internal", "issuer=default"] {
        assert_eq!(list_names(&server, X509, &format!("{filter}&limit=7")).await, names, "{filter}");
    }
    assert_eq!(server.get(SSH).await.json, json!({"items": [], "next": null}));

    server.delete(format!("{X509}/{}", names[99])).await.assert_status(204);
    let remaining = server.get(format!("{X509}?after={}", first["next"].str())).await.assert_status(200);
    assert_eq!(remaining["items"].pluck("name"), names[100..]);
}

#[tokio::test]
async fn tenant_pagination_is_bounded_by_policy_and_name_prefix() {
    let server = Server::start().await;
    for policy in ["sho", "shop", "shop-2"] {
        let rules = json!({"x509": {"issuers": ["default"], "sans": ["*.test"], "max_lifetime": "90d"}});
        server.put_spec(format!("/v1/policies/{policy}"), rules).await.assert_action("created");
        for prefix in ["a", "b1", "b2", "c"] {
            let spec = json!({"sans": ["web.test"], "policy": policy});
            server.put_spec(format!("{X509}/{prefix}.{policy}"), spec).await.assert_action("created");
        }
    }
    let grant = json!({"policies": ["shop"], "names": ["*"], "actions": ["read"]});
    let tenant = server.with_token(server.put_spec("/v1/tokens/shop", grant).await["secret"].str());
    for limit in [1, 2, 1000] {
        let all = list_names(&tenant, X509, &format!("limit={limit}")).await;
        assert_eq!(all, ["a.shop", "b1.shop", "b2.shop", "c.shop"]);
        assert_eq!(list_names(&tenant, X509, &format!("limit={limit}&name_prefix=b")).await, all[1..3]);
    }
    assert_eq!(tenant.get(format!("{X509}?limit=2&name_prefix=b")).await["next"], Value::Null);
}

#[tokio::test]
async fn list_item_is_resource_without_pem_fields() {
    let server = Server::start().await;
    let spec = json!({"sans": ["web.internal"], "public_key": ScratchDir::new().generate_openssl_key("key")});
    let mut expected = server.put(WEB, json!({"spec": spec, "labels": {"a": "b"}})).await["status"].clone();
    expected.as_object_mut().unwrap().retain(|key, _| !["certificate", "chain", "ca"].contains(&key.as_str()));
    let spec = json!({"sans": ["web.internal"], "public_key": "(left out of lists)"});
    let item = json!({"name": "web", "spec": spec, "labels": {"a": "b"}, "status": expected});
    assert_eq!(server.list_items(X509).await, json!([item]));
    server.put(WEB, item).await.assert_field_error(422, "spec.public_key");
    assert_not_contains(&server.download(X509_ISSUERS).await, "-----BEGIN");
}

#[tokio::test]
async fn filters_match_normalized_values_and_combine() {
    let server = InProcessServer::start().await;
    let certificates = [
        (
            X509,
            "a",
            json!({"sans": ["a.internal", "10.0.0.1"], "lifetime": "5d"}),
            json!({"team": "shop", "tier": "1"}),
        ),
        (X509, "b", json!({"sans": ["bücher.internal", "10.0.0.1"], "lifetime": "12d"}), json!({"team": "shop"})),
        (X509, "c", json!({"sans": ["2001:db8::1"], "lifetime": "35d", "issuer": "root"}), json!({"team": "a=b%_ c"})),
        (X509, "d", json!({"subject": {"CN": "d.internal"}}), json!({"tier": "1"})),
        (X509, "e", json!({"sans": ["e.internal"]}), json!({})),
        (SSH, "a", json!({"type": "user", "principals": ["Alice", "root"]}), json!({"team": "shop"})),
        (SSH, "b", json!({"type": "host", "principals": ["DB.internal"]}), json!({})),
        (SSH, "c", json!({"type": "user", "principals": ["root"], "not_after": "forever"}), json!({})),
    ];
    for (collection, name, spec, labels) in certificates {
        server
            .put(format!("{collection}/{name}"), json!({"spec": spec, "labels": labels}))
            .await
            .assert_action("created");
    }
    server.post(format!("{X509}/e/revoke"), json!({})).await.assert_status(200);
    server.advance_clock(10 * DAY);
    let filters = [
        (X509, "state=expired", "a"),
        (X509, "state=renewal_due", "b"),
        (X509, "state=valid", "cd"),
        (X509, "state=revoked", "e"),
        (X509, "expires_within=30d", "abc"),
        (X509, "expires_within=3d&state=renewal_due", "b"),
        (X509, "issuer=root", "c"),
        (X509, "issuer=nobody", ""),
        (X509, "label=team=shop", "ab"),
        (X509, "label=team=Shop", ""),
        (X509, "label=team=shop&label=tier=1", "a"),
        (X509, "label=team%3Da%3Db%25_+c", "c"),
        (X509, "label=team=%25", ""),
        (X509, "san=10.0.0.1", "ab"),
        (X509, "san=IP:2001:DB8:0::1", "c"),
        (X509, "san=B%C3%BCcher.Internal", "b"),
        (X509, "san=d.internal", "d"),
        (X509, "san=10.0.0.1&state=expired&label=team=shop&issuer=default&limit=1", "a"),
        (SSH, "principal=root", "ac"),
        (SSH, "principal=Alice", "a"),
        (SSH, "principal=alice", ""),
        (SSH, "principal=DB.Internal", "b"),
        (SSH, "issuer=host", "b"),
        (SSH, "label=team=shop", "a"),
        (SSH, "state=valid", "bc"),
        (SSH, "expires_within=100y", "ab"),
    ];
    for (collection, query, names) in filters {
        assert_eq!(list_names(&server, collection, query).await.concat(), names, "{collection}?{query}");
    }
}

#[tokio::test]
async fn filters_do_not_match_stale_or_deleted_values() {
    let server = Server::start().await;
    let body = |san: &str, team: &str| json!({"spec": {"sans": [san]}, "labels": {"team": team}});
    server.put(WEB, body("old", "old")).await.assert_action("created");
    server.put(WEB, body("new", "old")).await.assert_action("reissued");
    server.put(WEB, body("new", "new")).await.assert_action("updated");
    for (query, names) in [("san=old", ""), ("label=team=old", ""), ("san=new", "web"), ("label=team=new", "web")] {
        assert_eq!(list_names(&server, X509, query).await.concat(), names, "{query}");
    }
    server.delete(WEB).await.assert_status(204);
    for query in ["", "san=new", "label=team=new", "state=valid", "expires_within=1y", "issuer=default"] {
        assert_eq!(list_names(&server, X509, query).await.concat(), "", "{query}");
    }
}

async fn list_names(server: &Client, collection: &str, query: &str) -> Vec<String> {
    let items = server.list_items(format!("{collection}?{query}")).await;
    let mut names: Vec<String> = items.pluck("name").into_iter().map(Into::into).collect();
    names.sort();
    names
}
