//! Which JWTs a provisioner accepts, and the principal that they authenticate.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::{Algorithm, EncodingKey, Header};

use super::oidc::{AUDIENCE, OFFLINE_ISSUER, Provider, SigningKey, build_claims};
use super::*;

const CI: &str = "/v1/provisioners/ci";

#[tokio::test]
async fn every_asymmetric_algorithm_is_accepted() {
    let (server, provider) = (Server::start().await, Provider::start().await);
    let keys = ["RS256", "PS384", "ES256", "ES384", "EdDSA"].map(|algorithm| SigningKey::new(algorithm, algorithm));
    provider.publish_keys(&keys.each_ref());
    create_team(&server, "shop").await;
    server.put_spec(CI, merge(&provider.provisioner_spec(), team_grant("shop"))).await.assert_action("created");
    assert_eq!(provider.fetch_count(), 0);
    for (n, key) in keys.iter().enumerate() {
        let jwt_client = server.with_token(&key.sign(&build_claims(&provider.issuer, wall_clock_now())));
        jwt_client.put_spec(format!("{X509}/shop-{n}"), team_spec(X509, "shop")).await.assert_action("created");
        jwt_client.get("/v1/tokens").await.assert_error(403, "forbidden");
    }
    assert_eq!(provider.fetch_count(), 1);
    assert_eq!(server.list_items(format!("{X509}/shop-0/history")).await.pluck("actor"), ["provisioner:ci:job"]);
}

#[tokio::test]
async fn jwt_with_any_invalid_claim_or_signature_is_rejected() {
    let (server, provider) = (InProcessServer::start().await, Provider::start().await);
    let mut key = SigningKey::new("RS256", "k");
    provider.publish_keys(&[&key]);
    let required_claims = json!({"claims": {"ref": ["main", "release"], "groups": "ops", "pod.ready": true}});
    server
        .put_spec(CI, merge(&merge(&provider.provisioner_spec(), team_grant("shop")), required_claims))
        .await
        .assert_action("created");
    let now = server.now();
    let valid_claims = merge(
        &build_claims(&provider.issuer, now),
        json!({"ref": "main", "groups": ["dev", "ops"], "pod": {"ready": true}}),
    );
    let assert_rejected = async |jwt: &str, cause: &str| {
        let response = server.with_token(jwt).get(X509).await.assert_error(401, "unauthenticated");
        assert_contains(response["detail"].str(), cause);
        assert_not_contains(&response.text(), jwt);
    };
    for accepted_change in
        [json!({}), json!({"aud": ["other", AUDIENCE]}), json!({"nbf": now + 60}), json!({"sub": null})]
    {
        server.with_token(&key.sign(&merge(&valid_claims, accepted_change))).get(X509).await.assert_status(200);
    }
    for (change, cause) in [
        (json!({"iss": format!("{}/", provider.issuer)}), "`iss`"),
        (json!({"iss": [provider.issuer]}), "`iss`"),
        (json!({"aud": "other"}), "`aud`"),
        (json!({"exp": now}), "expired"),
        (json!({"exp": "never"}), "`exp`"),
        (json!({"nbf": now + 61}), "not valid before"),
        (json!({"ref": "feature"}), "`claims`"),
        (json!({"groups": ["dev"]}), "`claims`"),
        (json!({"padding": "x".repeat(16_384)}), "bytes long"),
    ] {
        assert_rejected(&key.sign(&merge(&valid_claims, change)), cause).await;
    }
    for (missing, cause) in [("iss", "`iss`"), ("aud", "`aud`"), ("exp", "`exp`"), ("ref", "`claims`")] {
        let mut claims = valid_claims.clone();
        claims.as_object_mut().unwrap().remove(missing);
        assert_rejected(&key.sign(&claims), cause).await;
    }

    let encode_segment = |value: &Value| BASE64_URL_SAFE_NO_PAD.encode(value.to_string());
    assert_rejected(
        &format!("{}.{}.", encode_segment(&json!({"alg": "none"})), encode_segment(&valid_claims)),
        "algorithm",
    )
    .await;
    assert_rejected(
        &key.sign(&valid_claims)
            .replace(&encode_segment(&valid_claims), &encode_segment(&merge(&valid_claims, json!({"sub": "boss"})))),
        "signature",
    )
    .await;
    for (id, secret) in [("k", key.public_jwk().to_string()), ("shared", "secret".into())] {
        let header = Header { kid: Some(id.into()), ..Header::new(Algorithm::HS256) };
        let secret = EncodingKey::from_secret(secret.as_bytes()).unwrap();
        assert_rejected(&jsonwebtoken::encode(&header, &valid_claims, &secret).unwrap(), "algorithm").await;
    }
    let mut unknown_key = SigningKey::new("ES256", "k");
    unknown_key.header.jwk = serde_json::from_value(unknown_key.public_jwk()).unwrap();
    assert_rejected(&unknown_key.sign(&valid_claims), "signature").await;
    // The key was published for RS256 only.
    key.header.alg = Algorithm::PS256;
    assert_rejected(&key.sign(&valid_claims), "signature").await;
}

#[tokio::test]
async fn accepted_jwt_is_rejected_after_expiry_key_change_or_provisioner_deletion() {
    let first = InProcessServer::start().await;
    let second = first.start_replica().await;
    let key = SigningKey::new("ES256", "k");
    let spec = |key: &SigningKey| merge(&key.inline_provisioner_spec(), json!({"admin": true}));
    let jwt_client = second.with_token(&key.sign(&build_claims(OFFLINE_ISSUER, first.now())));
    first.put_spec(CI, spec(&key)).await.assert_action("created");
    jwt_client.get("/v1/tokens").await.assert_status(200);
    first.put_spec(CI, spec(&SigningKey::new("ES256", "k"))).await.assert_action("updated");
    jwt_client.get(X509).await.assert_status(401);
    first.put_spec(CI, spec(&key)).await.assert_action("updated");
    jwt_client.get(X509).await.assert_status(200);
    first.delete(CI).await.assert_status(204);
    jwt_client.get(X509).await.assert_status(401);
    first.put_spec(CI, spec(&key)).await.assert_action("created");
    for (seconds, status) in [(DAY - 1, 200), (1, 401)] {
        first.advance_clock(seconds);
        jwt_client.get(X509).await.assert_status(status);
    }
}

#[tokio::test]
async fn provisioner_with_most_required_claims_wins_for_same_issuer() {
    let server = Server::start().await;
    let key = SigningKey::new("ES256", "k");
    for (name, team_name, required_claims) in [
        ("a-any", "shop", json!(null)),
        ("b-main", "bank", json!({"ref": "main"})),
        ("c-main", "mint", json!({"ref": "main"})),
    ] {
        create_team(&server, team_name).await;
        let spec =
            merge(&merge(&key.inline_provisioner_spec(), team_grant(team_name)), json!({"claims": required_claims}));
        server.put_spec(format!("/v1/provisioners/{name}"), spec).await.assert_action("created");
    }
    for (branch, expected_team) in [("main", "bank"), ("feature", "shop")] {
        let jwt_client = server
            .with_token(&key.sign(&merge(&build_claims(OFFLINE_ISSUER, wall_clock_now()), json!({"ref": branch}))));
        for team in ["shop", "bank", "mint"] {
            let response = jwt_client.put_spec(format!("{X509}/{team}-{branch}"), team_spec(X509, team)).await;
            response.assert_status(if team == expected_team { 201 } else { 403 });
        }
    }
}

#[tokio::test]
async fn provisioner_optional_fields_can_be_omitted_and_put_is_idempotent() {
    let server = Server::start().await;
    let (a, b) = (SigningKey::new("ES256", "a").public_jwk(), SigningKey::new("EdDSA", "b").public_jwk());
    let minimal_spec =
        json!({"type": "jwt", "issuer": OFFLINE_ISSUER, "audience": AUDIENCE, "allow_any_subject": true});
    let created = server.put_spec(CI, &minimal_spec).await.assert_action("created");
    server.put(CI, &created.json).await.assert_action("unchanged");
    let empty_fields = json!({"type": "JWT", "admin": false, "names": [], "claims": {}, "jwks": null, "ca": ""});
    server.put_spec(CI, merge(&minimal_spec, empty_fields)).await.assert_action("unchanged");

    server
        .put_spec(CI, merge(&minimal_spec, json!({"jwks": {"keys": [a, b]}, "claims": {"n": 1}})))
        .await
        .assert_action("updated");
    let as_text = json!({"keys": [b, merge(&a, json!({"use": "sig"}))]}).to_string();
    server
        .put_spec(CI, merge(&minimal_spec, json!({"jwks": as_text, "claims": {"n": ["1"]}})))
        .await
        .assert_action("unchanged");

    for (change, field) in [
        (json!({"type": "acme"}), "spec.type"),
        (json!({"audience": null}), "spec.audience"),
        (json!({"issuer": "http://ci.invalid"}), "spec.issuer"),
        (json!({"jwks": {"keys": [merge(&a, json!({"d": "c2VjcmV0"}))]}}), "spec.jwks"),
        (json!({"jwks": {"keys": [{"kty": "oct", "k": "c2VjcmV0"}]}}), "spec.jwks"),
        (json!({"ca": "a file name"}), "spec.ca"),
        (json!({"claims": {"ref": ""}}), "spec.claims.ref"),
    ] {
        assert_not_contains(
            &server.put_spec(CI, merge(&minimal_spec, change)).await.assert_field_error(422, field).text(),
            "c2VjcmV0",
        );
    }
}

#[tokio::test]
async fn jwk_with_non_canonical_encoding_verifies() {
    let server = Server::start().await;
    let decode_member =
        |key: &SigningKey, member| BASE64_URL_SAFE_NO_PAD.decode(key.public_jwk()[member].str()).unwrap();
    let assert_verifies = async |key: &SigningKey, member: &str, text: String| {
        let jwks = json!({"keys": [merge(&key.public_jwk(), json!({member: text}))]});
        let spec = merge(&key.inline_provisioner_spec(), json!({"jwks": jwks, "admin": true}));
        server.put_spec(CI, spec).await.assert_status(201);
        server
            .with_token(&key.sign(&build_claims(OFFLINE_ISSUER, wall_clock_now())))
            .get(X509)
            .await
            .assert_status(200);
        server.delete(CI).await.assert_status(204);
    };
    for (algorithm, members) in
        [("RS256", &["n", "e"][..]), ("ES256", &["x", "y"]), ("ES384", &["y"]), ("EdDSA", &["x"])]
    {
        let key = SigningKey::new(algorithm, "k");
        for &member in members {
            let bytes = decode_member(&key, member);
            assert_verifies(&key, member, BASE64_STANDARD.encode(&bytes)).await;
            if algorithm != "EdDSA" {
                assert_verifies(&key, member, BASE64_URL_SAFE_NO_PAD.encode([vec![0], bytes].concat())).await;
            }
        }
    }
    // One key in 256 has a coordinate `x` that starts with a zero byte.
    let mut keys = std::iter::repeat_with(|| SigningKey::generate_p256("k"));
    let key = keys.find(|key| decode_member(key, "x")[0] == 0).unwrap();
    assert_verifies(&key, "x", BASE64_URL_SAFE_NO_PAD.encode(&decode_member(&key, "x")[1..])).await;
}
