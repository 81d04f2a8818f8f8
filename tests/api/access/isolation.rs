//! Tenant isolation: no tenant can see another tenant's resources.

use futures_util::{StreamExt, stream};

use super::*;

#[tokio::test]
async fn no_endpoint_exposes_another_tenants_resources() {
    let server = Server::start().await;
    let (shop, bank) = (create_team(&server, "shop").await, create_team(&server, "bank").await);
    let wildcard_tenant = create_token(&server, "wildcard", merge(&team_grant("shop"), json!({"names": ["*"]}))).await;
    for collection in [X509, SSH] {
        let body = json!({"spec": team_spec(collection, "bank"), "labels": {"owner": "bank"}});
        let bank_certificate = bank.put(format!("{collection}/bank-web"), &body).await.assert_action("created");
        // Two names that match the shop's grant: one under the bank's policy, and one without a policy.
        let shop_named = server.put(format!("{collection}/shop-taken"), &body).await.assert_action("created");
        let spec_without_policy = merge(&team_spec(collection, "bank"), json!({"policy": null}));
        let admin_certificate =
            server.put_spec(format!("{collection}/shop-admins"), spec_without_policy).await.assert_action("created");
        let shop_spec = team_spec(collection, "shop");
        shop.put_spec(format!("{collection}/shop-web"), &shop_spec).await.assert_action("created");

        let mut responses = Vec::new();
        for tenant in [&shop, &wildcard_tenant] {
            let name_filter = if collection == X509 { "san=web.bank.test" } else { "principal=web.bank.test" };
            for query in ["", "limit=1", "state=valid", "expires_within=1y", "limit=1&expires_within=1y"] {
                assert_eq!(
                    tenant.list_items(format!("{collection}?{query}")).await.pluck("name"),
                    ["shop-web"],
                    "{query}"
                );
            }
            for query in [name_filter, "label=owner=bank"] {
                let page = tenant.get(format!("{collection}?{query}&limit=1")).await.assert_status(200);
                assert_eq!(page.json, json!({"items": [], "next": null}));
            }
            for certificate in [&bank_certificate, &shop_named, &admin_certificate] {
                responses.push(tenant.get(issued_path(collection, certificate)).await.assert_error(404, "not_found"));
                responses.push(
                    tenant
                        .post(issued_path(collection, certificate) + "/revoke", json!({}))
                        .await
                        .assert_error(404, "not_found"),
                );
            }
            for name in ["shop-taken", "shop-admins"] {
                let path = format!("{collection}/{name}");
                let key = if collection == X509 { "/key.pem" } else { "/key" };
                for suffix in ["", "/history", key] {
                    responses.push(tenant.get(format!("{path}{suffix}")).await.assert_error(404, "not_found"));
                }
                responses.push(tenant.get(&path).header("if-none-match", "*").await.assert_error(404, "not_found"));
                responses.push(tenant.delete(&path).await.assert_error(404, "not_found"));
                responses.push(tenant.post(format!("{path}/revoke"), json!({})).await.assert_error(404, "not_found"));
                for query in ["", "?dry_run=true", "?reissue=fail", "?reissue=always"] {
                    responses.push(
                        tenant.put_spec(format!("{path}{query}"), &shop_spec).await.assert_error(403, "forbidden"),
                    );
                }
                let section = if collection == X509 { "x509_certificates" } else { "ssh_certificates" };
                responses
                    .push(tenant.post("/v1/apply?dry_run=true", json!({section: {name: {"spec": shop_spec}}})).await);
            }
            responses.push(tenant.get("/v1/events").await.assert_status(200));
        }
        responses.iter().for_each(|response| assert_not_contains(&response.text(), "bank"));
        for certificate in [&bank_certificate, &shop_named, &admin_certificate] {
            assert_eq!(
                server.get_status(format!("{collection}/{}", certificate["name"].str())).await,
                certificate["status"]
            );
        }
    }
    assert_eq!(shop.list_items("/v1/events?limit=1").await.pluck("name"), ["shop-web", "shop-web"]);
}

#[tokio::test]
async fn reassigned_name_hides_previous_tenants_history() {
    let server = Server::start().await;
    let shop = create_team(&server, "shop").await;
    create_team(&server, "bank").await;
    for collection in [X509, SSH] {
        let shop_spec = team_spec(collection, "shop");
        for (name, is_deleted_between) in [("shop-moved", false), ("shop-freed", true)] {
            let path = format!("{collection}/{name}");
            let bank_certificate = server.put_spec(&path, team_spec(collection, "bank")).await.assert_action("created");
            if is_deleted_between {
                server.delete(&path).await.assert_status(204);
                shop.get(format!("{path}/history")).await.assert_error(404, "not_found");
                assert_not_contains(&shop.put_spec(&path, &shop_spec).await.assert_action("created").text(), "bank");
            } else {
                server.put_spec(&path, &shop_spec).await.assert_action("reissued");
            }
            let history = shop.list_items(format!("{path}/history")).await;
            assert_eq!(history.array().len(), 1);
            assert_not_contains(&history.to_string(), "bank");
            assert_not_contains(&shop.download(issued_path(collection, &shop.get(&path).await.json)).await, "bank");
            shop.get(issued_path(collection, &bank_certificate)).await.assert_error(404, "not_found");

            let revoked = shop.post(format!("{path}/revoke"), json!({})).await.assert_status(200);
            assert_eq!(revoked["revoked"].strings(), history.pluck("serial"));
            assert!(
                server.get(issued_path(collection, &bank_certificate)).await.assert_status(200)["revocation"].is_null()
            );
        }
    }
    assert_not_contains(&shop.list_items("/v1/events").await.to_string(), "bank");
}

#[tokio::test]
async fn another_tenants_policy_is_indistinguishable_from_missing_policy() {
    let server = Server::start().await;
    let shop = create_team(&server, "shop").await;
    create_team(&server, "bank").await;
    let mut details = Vec::new();
    for policy in ["bank", "none"] {
        let response =
            shop.put_spec(format!("{X509}/shop-web"), team_spec(X509, policy)).await.assert_error(403, "forbidden");
        details.push(response["detail"].str().replace(policy, ""));
    }
    assert_eq!(details[0], details[1]);
}

#[tokio::test]
async fn tenant_cannot_revoke_or_block_key_for_other_tenants() {
    let server = Server::start().await;
    let (shop, bank) = (create_team(&server, "shop").await, create_team(&server, "bank").await);
    let keys = ScratchDir::new();
    for (collection, key) in [(X509, keys.generate_openssl_key("x509")), (SSH, keys.generate_ssh_key("ssh"))] {
        let spec = |team| merge(&team_spec(collection, team), json!({"public_key": key}));
        let bank_certificate =
            bank.put_spec(format!("{collection}/bank-web"), spec("bank")).await.assert_action("created");
        for name in ["shop-a", "shop-b"] {
            shop.put_spec(format!("{collection}/{name}"), spec("shop")).await.assert_action("created");
        }
        let revoked = shop.post(format!("{collection}/shop-a/revoke"), json!({"reason": "key_compromise"})).await;
        assert_eq!(revoked.assert_status(200)["revoked"].array().len(), 2);
        shop.put_spec(format!("{collection}/shop-c"), spec("shop")).await.assert_error(409, "key_compromised");
        bank.put_spec(format!("{collection}/bank-web"), spec("bank"))
            .await
            .assert_action("unchanged")
            .assert_same_certificate(&bank_certificate);
        bank.put_spec(format!("{collection}/bank-new"), spec("bank")).await.assert_action("created");
    }
}

#[tokio::test]
async fn one_policy_isolates_500_hosts() {
    const HOST_COUNT: usize = 500;
    let server = Server::start().await;
    let hosts = ["${host}.fleet.test"];
    let rules = json!({"x509": {"issuers": ["default"], "sans": hosts, "defaults": {"sans": hosts}}});
    server.put_spec("/v1/policies/fleet", rules).await.assert_action("created");
    let grant = json!({"policies": ["fleet"], "names": ["${host}"], "actions": ALL_ACTIONS});
    let enroll_host = async |n: usize| {
        create_token(&server, &format!("h{n}"), merge(&grant, json!({"claims": {"host": format!("h{n}")}}))).await
    };
    let clients: Vec<Client> = stream::iter(0..HOST_COUNT).map(enroll_host).buffered(25).collect().await;

    let check_host = async |(n, host): (usize, &Client)| {
        let (host_path, spec) = (format!("{X509}/h{n}"), json!({"policy": "fleet"}));
        let issued = host.put_spec(&host_path, &spec).await.assert_action("created");
        assert_eq!(issued["status"]["normalized"]["sans"], json!([format!("DNS:h{n}.fleet.test")]));
        // Another host whose name has this host's name as a prefix.
        let other_host = format!("h{n}1");
        host.put_spec(format!("{X509}/{other_host}"), &spec).await.assert_error(403, "forbidden");
        host.get(format!("{X509}/{other_host}/key.pem")).await.assert_error(403, "forbidden");
        let spoofed_spec = merge(&spec, json!({"sans": [format!("{other_host}.fleet.test")]}));
        host.put_spec(&host_path, spoofed_spec).await.assert_error(403, "policy_violation");
        assert_eq!(host.list_items(X509).await.pluck("name"), [format!("h{n}")]);
    };
    stream::iter(clients.iter().enumerate()).for_each_concurrent(25, check_host).await;
    assert_eq!(server.list_items(X509).await.array().len(), HOST_COUNT);
}
