//! Checks authorization for every operation in the OpenAPI document, so that a new route cannot be left unprotected.

use super::*;

/// The paths that require no credentials. A new public route must be added here explicitly.
const PUBLIC_PATHS: [&str; 3] = ["/healthz", "/readyz", "/openapi.json"];
const PUBLIC_ISSUER_FILES: [&str; 11] = [
    "ca.pem",
    "chain.pem",
    "crl",
    "crl.pem",
    "keys/{id}/crl",
    "keys/{id}/cert.der",
    "ocsp",
    "ocsp/{request}",
    "ca.pub",
    "krl",
    "lineage",
];

/// The paths without a resource name that a tenant may request. Each response contains only that tenant's items.
const FILTERED_LIST_PATHS: [&str; 3] = [X509, SSH, "/v1/events"];

struct Operation {
    method: String,
    template: String,
}

async fn list_protected_operations(server: &Client) -> Vec<Operation> {
    let document = server.get("/openapi.json").await.assert_status(200);
    let mut operations = Vec::new();
    for (path, item) in document["paths"].as_object().unwrap() {
        let methods = item.as_object().unwrap().iter().filter(|(_, operation)| operation.get("responses").is_some());
        operations
            .extend(methods.map(|(method, _)| Operation { method: method.to_uppercase(), template: path.clone() }));
    }
    let is_public = |path: &str| {
        let file = path.split_once("/issuers/{name}/").map(|(_, file)| file);
        PUBLIC_PATHS.contains(&path) || file.is_some_and(|file| PUBLIC_ISSUER_FILES.contains(&file))
    };
    operations.retain(|operation| !is_public(&operation.template));
    assert!(operations.len() >= 40, "only {} operations are documented", operations.len());
    operations
}

#[tokio::test]
async fn every_operation_rejects_unauthenticated_callers_and_other_tenants() {
    let server = InProcessServer::start().await;
    let owner = create_team(&server, "bank").await;
    let provisioner = merge(&team_grant("bank"), oidc::SigningKey::new("ES256", "k").inline_provisioner_spec());
    server.put_spec("/v1/provisioners/bank", provisioner).await.assert_action("created");
    let x509 = owner.put_spec(format!("{X509}/bank-web"), team_spec(X509, "bank")).await.assert_action("created");
    let ssh = owner.put_spec(format!("{SSH}/bank-web"), team_spec(SSH, "bank")).await.assert_action("created");

    // These grants deny access by `names`, `policies` and `actions` respectively.
    let tenants = [
        create_team(&server, "shop").await,
        create_token(&server, "any-name", merge(&team_grant("shop"), json!({"names": ["*"]}))).await,
        create_token(&server, "no-action", merge(&team_grant("bank"), json!({"actions": []}))).await,
    ];
    let before = server.env.dump_database();
    for Operation { method, template } in list_protected_operations(&server).await {
        let (collection, target) = if template.starts_with("/v1/ssh") { (SSH, &ssh) } else { (X509, &x509) };
        let name = match template.split('/').nth(3) {
            Some("certificates") => "bank-web",
            Some("issuers") => target["status"]["normalized"]["issuer"].str(),
            _ => "bank",
        };
        let path = template
            .replace("{name}", name)
            .replace("{serial}", target["status"]["serial"].str())
            .replace("{id}", target["status"]["issuer_key"].str())
            .replace("{file}", if collection == SSH { "key" } else { "key.pem" });
        assert_not_contains(&path, "{");
        let body = match method.as_str() {
            "PUT" if name == "bank-web" => json!({"spec": team_spec(collection, "shop")}),
            "PUT" => json!({"spec": {}}),
            _ if path.ends_with("/pkcs12") => json!({"password": "a password"}),
            _ if path.ends_with("/apply") => {
                json!({"x509_certificates": {"bank-web": {"spec": team_spec(X509, "shop")}}})
            }
            _ => json!({}),
        };
        let build_request = |client: &Client| match method.as_str() {
            "PUT" | "POST" => client.request(&method, &path).body(body.to_string()),
            _ => client.request(&method, &path),
        };
        for unauthenticated in
            [server.anonymous(), server.with_token("sct_of-nobody-at-all"), server.with_token("e30.e30.")]
        {
            build_request(&unauthenticated).await.assert_error(401, "unauthenticated");
        }
        for tenant in &tenants {
            let response = build_request(tenant).await;
            match response.status {
                200 if FILTERED_LIST_PATHS.contains(&path.as_str()) => {
                    assert_eq!(response["items"], json!([]), "{response:?}")
                }
                200 if path.ends_with("/summary") => assert_eq!(response["valid"], 0, "{response:?}"),
                404 => drop(response.assert_error(404, "not_found")),
                _ => drop(response.assert_error(403, "forbidden")),
            }
        }
    }
    assert_eq!(server.env.dump_database(), before);
}
