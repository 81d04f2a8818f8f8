//! Policies as a resource, and their enforcement on every issuance path.

use super::*;

const POLICY: &str = "/v1/policies/shop";

#[tokio::test]
async fn policy_put_is_idempotent_and_changed_default_reissues_dependent_certificates() {
    let server = Server::start().await;
    let rules = |sans: &str, lifetime: &str| {
        let defaults = json!({"lifetime": lifetime, "subject": {"O": "Shop"}});
        json!({"x509": {"issuers": ["default"], "sans": [sans], "max_lifetime": "90d", "defaults": defaults}})
    };
    server.put_spec(POLICY, rules("*.shop.test", "30d")).await.assert_action("created");
    server.put_spec(POLICY, rules("dns:*.Shop.Test.", "720h")).await.assert_action("unchanged");
    let (spec_with_default, explicit_spec) =
        (team_spec(X509, "shop"), merge(&team_spec(X509, "shop"), json!({"lifetime": "30d"})));
    let issued = server.put_spec(format!("{X509}/relying"), &spec_with_default).await.assert_action("created");
    assert_contains(&dump_x509_text(&issued), "Subject: O=Shop");
    server.put_spec(format!("{X509}/own"), &explicit_spec).await.assert_action("created");

    let edited = server.put_spec(POLICY, rules("*.shop.test", "60d")).await.assert_action("updated");
    assert_eq!(edited.diff_fields(), ["x509.defaults.lifetime"]);
    server.put_spec(format!("{X509}/relying"), &spec_with_default).await.assert_reissued(&["spec_changed"]);
    server.put_spec(format!("{X509}/own"), &explicit_spec).await.assert_action("unchanged");
}

#[tokio::test]
async fn unchanged_put_is_checked_against_current_policy_on_every_replica() {
    let server = Server::start().await;
    let replica = server.start_replica().await;
    let shop = replica.with_token(create_team(&server, "shop").await.token.as_ref().unwrap());
    let (path, spec) = (format!("{X509}/shop-web"), team_spec(X509, "shop"));
    let issued = shop.put_spec(&path, &spec).await.assert_action("created");
    shop.put_spec(&path, &spec).await.assert_action("unchanged");

    server.put_spec(POLICY, team_policy("elsewhere")).await.assert_action("updated");
    for caller in [&shop, &replica.client] {
        let rejection = caller
            .put_spec(&path, &spec)
            .await
            .assert_error(403, "policy_violation")
            .assert_field_error(403, "spec.sans");
        assert_contains(rejection["detail"].str(), "x509.sans");
    }
    server.delete(POLICY).await.assert_status(204);
    shop.put_spec(&path, &spec).await.assert_field_error(422, "spec.policy");
    shop.get(&path).await.assert_status(200).assert_same_certificate(&issued);
}

#[tokio::test]
async fn every_issuance_path_enforces_policy() {
    let server = InProcessServer::start().await;
    let shop = create_team(&server, "shop").await;
    let files = ScratchDir::new();
    files.generate_openssl_key("key");
    let csr = |options: &str| files.run_shell(&format!("openssl req -new -key key {options}"));
    generate_external_leaf(&files, "import", "-addext subjectAltName=DNS:web.shop.test");
    let import = json!({"import": true, "certificate": files.read("import.pem")});
    let before = server.env.dump_database();
    for spec in [
        json!({"csr": csr("-subj /CN=web.shop.test -addext subjectAltName=DNS:web.bank.test")}),
        json!({"csr": csr("-subj /CN=web.bank.test -addext subjectAltName=DNS:web.shop.test")}),
        json!({"csr": csr("-subj /O=system:masters/CN=web.shop.test")}),
        json!({"subject": {"CN": "web.bank.test"}}),
        import.clone(),
    ] {
        let spec = merge(&spec, json!({"policy": "shop"}));
        for query in ["", "?dry_run=true", "?reissue=always"] {
            shop.put_spec(format!("{X509}/shop-web{query}"), &spec).await.assert_error(403, "policy_violation");
        }
        let entries = json!({"shop-fine": {"spec": team_spec(X509, "shop")}, "shop-web": {"spec": spec}});
        shop.post("/v1/apply", json!({"x509_certificates": entries})).await.assert_problem(403);
    }
    shop.put_spec(format!("{X509}/shop-web"), json!({"sans": ["web.shop.test"]})).await.assert_error(403, "forbidden");
    for section in ["policies", "provisioners", "x509_issuers", "ssh_issuers"] {
        shop.post("/v1/apply", json!({section: {"shop": {"spec": {}}}})).await.assert_error(403, "forbidden");
    }
    assert_eq!(server.env.dump_database(), before);

    server
        .put_spec(POLICY, json!({"x509": {"sans": ["*.shop.test"], "allow_import": true}}))
        .await
        .assert_action("updated");
    shop.put_spec(format!("{X509}/shop-web"), merge(&import, json!({"policy": "shop"}))).await.assert_action("created");
    shop.put_spec(format!("{SSH}/shop-web"), team_spec(SSH, "shop")).await.assert_error(403, "policy_violation");
}
