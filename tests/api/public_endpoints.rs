//! Public endpoints, and authentication on all other endpoints.

use crate::support::*;

#[tokio::test]
async fn health_and_readiness_require_no_token() {
    let server = Server::start().await;
    for path in ["/healthz", "/readyz"] {
        server.anonymous().get(path).await.assert_status(200);
    }
}

#[tokio::test]
async fn docs_page_loads_no_external_resources() {
    let server = Server::start().await;
    let anonymous = server.anonymous();
    let page = anonymous.download("/docs").await;
    let links: Vec<&str> = [" src=\"", " href=\""]
        .iter()
        .flat_map(|attribute| page.split(attribute).skip(1))
        .filter_map(|rest| rest.split('"').next())
        .collect();
    assert!(links.iter().any(|link| link.ends_with(".js")), "{page}");
    for link in links {
        assert_not_contains(link, "//");
        let file = anonymous.download(format!("/docs/{}", link.trim_start_matches("./"))).await;
        if link.contains("initializer") {
            assert_contains(&file, "openapi.json");
            assert_contains(&file, r#""validatorUrl": "none""#);
        }
    }
}

#[tokio::test]
async fn every_documented_operation_except_public_files_requires_token() {
    let server = Server::start().await;
    let document = server.anonymous().get("/openapi.json").await.assert_status(200);
    let is_public = |path: &str| {
        let file = |file| path.contains(file);
        !path.starts_with("/v1/")
            || path.contains("/issuers/")
                && ["/ca.p", "/chain.pem", "/crl", "/cert.der", "/ocsp", "/krl", "/lineage"].into_iter().any(file)
    };
    let mut checked_count = 0;
    for (path, operations) in document["paths"].as_object().unwrap().iter().filter(|(path, _)| !is_public(path)) {
        let path = path.replace("{file}", "cert.pem").replace("{serial}", "1").replace(['{', '}'], "");
        for method in ["get", "put", "post", "delete"].into_iter().filter(|method| operations.get(method).is_some()) {
            for caller in [server.anonymous(), server.with_token("not-the-token-of-anyone")] {
                let response = caller.request(&method.to_uppercase(), &path).await.assert_error(401, "unauthenticated");
                assert!(response.header("www-authenticate").starts_with("Bearer"));
            }
            checked_count += 1;
        }
    }
    assert!(checked_count >= 25, "only {checked_count} operations are documented");
}

#[tokio::test]
async fn bearer_scheme_is_required_and_case_insensitive() {
    let server = Server::start().await;
    let build_request = |value: String| server.anonymous().get(X509).header("authorization", &value);
    let token = server.env.admin_token();
    build_request(format!("bearer {token}")).await.assert_status(200);
    for invalid_header in [token.clone(), format!("Basic {token}"), format!("Bearer {token}x"), "Bearer ".into()] {
        assert_not_contains(&build_request(invalid_header).await.assert_error(401, "unauthenticated").text(), &token);
    }
}
