//! Invalid bodies, paths, query parameters and methods, and size limits.

use crate::support::*;

#[tokio::test]
async fn invalid_json_body_returns_400() {
    let server = Server::start().await;
    let deeply_nested = "[".repeat(100_000);
    let bodies: [&[u8]; 8] = [
        b"",
        b"sans=web.internal",
        br#"{"spec": {"sans": ["a"]}"#,
        br#"{"spec": {"sans": ["a"]}} trailing"#,
        br#"{"spec": {"sans": ["a"], "sans": ["b"]}}"#,
        br#"{"spec": {"sans": ["\ud800"]}}"#,
        b"{\"spec\": {\"sans\": [\"\xff\"]}}",
        deeply_nested.as_bytes(),
    ];
    for body in bodies {
        server.request("PUT", WEB).body(body).await.assert_error(400, "invalid_json");
    }
    server.get(WEB).await.assert_status(404);
}

#[tokio::test]
async fn invalid_envelope_reports_field() {
    let server = Server::start().await;
    let valid_body = json!({"spec": {"sans": ["web.internal"]}});
    let cases = [
        ("spec", json!({"spec": ["web.internal"]})),
        ("sans", json!({"sans": ["web.internal"]})),
        ("name", json!({"name": "other"})),
        ("labels", json!({"labels": ["team=shop"]})),
        ("labels.team", json!({"labels": {"team": true}})),
        ("labels.team", json!({"labels": {"team": "a\0b"}})),
        ("labels.team", json!({"labels": {"team": "x".repeat(257)}})),
        ("labels.a=b", json!({"labels": {"a=b": "c"}})),
        ("secrets.password", json!({"secrets": {"password": "x"}})),
    ];
    for (field, invalid_fields) in cases {
        server.put(WEB, merge(&valid_body, invalid_fields)).await.assert_field_error(422, field);
    }
    for not_an_object in [json!([1]), json!("web"), json!(null)] {
        server.put(WEB, not_an_object).await.assert_error(422, "invalid_spec");
    }
    server.get(WEB).await.assert_status(404);
}

#[tokio::test]
async fn invalid_name_is_rejected_by_every_method() {
    let server = Server::start().await;
    for name in ["a%20b", "a%2Fb", "a%00b", "%C3%BC", "%FF", "*", &"n".repeat(254)] {
        for collection in [X509, SSH, X509_ISSUERS, SSH_ISSUERS] {
            let path = format!("{collection}/{name}");
            for request in [server.get(&path), server.put_spec(&path, json!({})), server.delete(&path)] {
                request.await.assert_error(422, "invalid_parameter").assert_field_error(422, "name");
            }
        }
    }
}

#[tokio::test]
async fn invalid_query_reports_parameter_and_changes_nothing() {
    let server = Server::start().await;
    let first = server.put_spec(WEB, json!({"sans": ["web.internal"]})).await.assert_action("created");
    let queries = [
        ("PUT", WEB, "dryrun=true dry_run=maybe dry_run=true&dry_run=false reissue=never limit=1"),
        ("DELETE", WEB, "dry_run=true revoke=maybe"),
        ("GET", WEB, "generation_=1"),
        ("GET", "/v1/x509/certificates/web/cert.pem", "generation=latest generation=-1 generation=0"),
        ("GET", X509, "limit=0 limit=1001 limit=many after=%00 state=old expires_within=30 label=team label=a=%00"),
        ("GET", X509, "san=a%20b issuer=%00 principal=alice"),
        ("GET", SSH, "san=a principal=%00"),
        ("GET", X509_ISSUERS, "limit=0 san=a"),
    ];
    for (method, path, queries) in queries {
        for query in queries.split(' ') {
            let body = if method == "PUT" { r#"{"spec": {"sans": ["other.internal"]}}"# } else { "" };
            let response = server.request(method, format!("{path}?{query}")).body(body).await;
            response.assert_error(422, "invalid_parameter").assert_field_error(422, query.split('=').next().unwrap());
        }
    }
    assert_contains(&server.put(format!("{WEB}?dryrun=true"), &first.json).await.text(), "dry_run");
    server.get(WEB).await.assert_same_certificate(&first);
}

#[tokio::test]
async fn router_errors_are_problem_documents() {
    let server = Server::start().await;
    for path in ["/v2/x509/certificates", "/v1/x509/certificate/web", "/v1/x509/certificates/web/cert.pem/more"] {
        server.get(path).await.assert_error(404, "not_found");
    }
    for (method, path) in [("POST", WEB), ("PATCH", ALICE), ("DELETE", X509)] {
        assert_contains(
            server.request(method, path).await.assert_error(405, "method_not_allowed").header("allow"),
            "GET",
        );
    }
}

#[tokio::test]
async fn request_at_limit_is_accepted_and_over_limit_is_rejected() {
    let server = Server::start().await;
    let names = |count| (0..count).map(|n| format!("host-{n}.internal")).collect::<Vec<_>>();
    let labels = |count| Value::from_iter(names(count).into_iter().map(|name| (name, "x")));
    type BuildBody<'a> = &'a dyn Fn(usize) -> Value;
    let limits: [(&str, &str, usize, BuildBody); 3] = [
        (WEB, "spec.sans", 1000, &|count| json!({"spec": {"sans": names(count)}})),
        (ALICE, "spec.principals", 256, &|count| json!({"spec": {"type": "user", "principals": names(count)}})),
        (
            "/v1/x509/certificates/labelled",
            "labels",
            64,
            &|count| json!({"spec": {"sans": ["a"]}, "labels": labels(count)}),
        ),
    ];
    for (path, field, max_count, body) in limits {
        let at_limit = server.put(path, body(max_count)).await.assert_action("created");
        server.put(path, body(max_count + 1)).await.assert_error(413, "too_large").assert_field_error(413, field);
        server.put(path, body(max_count)).await.assert_action("unchanged").assert_same_certificate(&at_limit);
    }
    download_files(&server, WEB).await.verify_certificate("-verify_hostname host-999.internal");
    assert_contains(
        &Sshd::download_identity(&server, ALICE).await.run_shell("ssh-keygen -Lf id-cert.pub"),
        "host-255.internal",
    );

    let padded = |size: usize| {
        let mut body = br#"{"spec": {"sans": ["a"]}}"#.to_vec();
        body.resize(size, b' ');
        server.request("PUT", format!("{X509}/padded")).body(body)
    };
    padded(1 << 20).await.assert_action("created");
    padded((1 << 20) + 1).await.assert_error(413, "too_large");
}
