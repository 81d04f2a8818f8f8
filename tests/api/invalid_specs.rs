//! An invalid spec returns a problem document that names the field, and leaves the stored certificate unchanged.

use crate::support::*;

#[tokio::test]
async fn invalid_common_fields_are_rejected() {
    let mut cases = Vec::new();
    for lifetime in json!([90, "90", "3 months", "P3M", "0s", "-1d", "soon", "99999999999999999999d", ["1d"]]).array() {
        cases.push(("spec.lifetime", json!({"lifetime": lifetime})));
    }
    for not_after in
        json!(["tomorrow", "2130-02-30", "2001-01-01", "99999-01-01", "-0001-01-01", 1_900_000_000]).array()
    {
        cases.push(("spec.not_after", json!({"not_after": not_after})));
    }
    for renew_before in json!([30, "-5%", "NaN%", "1000y", "a lot"]).array() {
        cases.push(("spec.renew_before", json!({"renew_before": renew_before})));
    }
    cases.extend([
        ("spec.not_after", json!({"not_before": "2131-01-01", "not_after": "2130-01-01"})),
        ("spec.not_after", json!({"not_before": "2130-01-01"})),
        ("spec.lifetime", json!({"lifetime": "1d", "not_after": "2130-01-01"})),
        ("spec.issuer", json!({"issuer": ""})),
        ("spec.issuer", json!({"issuer": "nobody"})),
        ("spec.issuer", json!({"issuer": "a\0b"})),
        ("spec.policy", json!({"policy": "nothing"})),
        ("spec.public_key", json!({"public_key": ""})),
        ("spec.public_key", json!({"public_key": "not a key"})),
        ("spec.key", json!({"key": "ed25519"})),
        ("spec.key.algorithm", json!({"key": {"algorithm": "rsa-1024"}})),
        ("spec.key.size", json!({"key": {"size": 2048}})),
        ("spec.auto_renew", json!({"auto_renew": "perhaps"})),
        ("spec.colour", json!({"colour": "red"})),
    ]);
    let server = Server::start().await;
    for (path, spec) in minimal_specs() {
        assert_cases_rejected(&server, path, &spec, &cases).await;
    }
}

#[tokio::test]
async fn invalid_x509_fields_are_rejected() {
    let mut cases = Vec::new();
    let long_label = format!("{}.internal", "a".repeat(64));
    let too_long = "abcdefgh.".repeat(30) + "internal";
    for san in json!([
        "",
        " ",
        "a b",
        "a..b",
        "a.*.b",
        "*",
        "a\0b",
        "a\nb",
        "a,b",
        long_label,
        too_long,
        "IP:10.0.0",
        "10.0.0.256",
        "10.0.0.0/8",
        "DNS:",
        "email:nobody",
        "email:ü@a.internal",
        "URI:no scheme",
        "URI:https://ü",
        "RID:1.2.3 4",
        7,
        null,
        ["a"],
    ])
    .array()
    {
        cases.push(("spec.sans[1]", json!({"sans": ["good.internal", san]})));
    }
    let extension = |oid: &str, value: &str| json!({"extensions": [{"oid": oid, "value": value}]});
    for oid in ["9.9", "1", "1.2.", "1.99", "a.b", "2.5.29.17", "2.5.29.19", "2.5.29.15", "2.5.29.37", "2.5.29.35"] {
        cases.push(("spec.extensions[0].oid", extension(oid, "BQA=")));
    }
    for invalid_der in ["!", "aGVsbG8=", "BQAFAA==", ""] {
        cases.push(("spec.extensions[0].value", extension("2.999.1", invalid_der)));
    }
    for dn in ["no equals sign", "CN=a,b,O=c", "XX=a", "CN=a\\", "C=Germany", "CN=a\\00b"] {
        cases.push(("spec.subject_dn", json!({"subject_dn": dn})));
    }
    cases.extend([
        ("spec.sans", json!({"sans": []})),
        ("spec.sans", json!({"sans": {"dns": "a"}})),
        ("spec.subject", json!({"subject": ["CN=a"]})),
        ("spec.subject.CN", json!({"subject": {"CN": "x".repeat(65)}})),
        ("spec.subject.CN", json!({"subject": {"CN": "a\0b"}})),
        ("spec.subject.C", json!({"subject": {"C": "D?"}})),
        ("spec.subject.serialNumber", json!({"subject": {"serialNumber": "ü"}})),
        ("spec.subject.colour", json!({"subject": {"colour": "red"}})),
        ("spec.subject.commonName", json!({"subject": {"CN": "a", "commonName": "b"}})),
        ("spec.subject_dn", json!({"subject": {"CN": "a"}, "subject_dn": "CN=a"})),
        ("spec.usages[0]", json!({"usages": ["everything"]})),
        ("spec.usages[0]", json!({"usages": ["9.9"]})),
        ("spec.key_usages", json!({"key_usages": ["key_encipherment"]})),
        ("spec.key_usages[0]", json!({"key_usages": ["key_cert_sign"]})),
        (
            "spec.extensions[1].oid",
            json!({"extensions": [{"oid": "2.999.1", "value": "BQA="}, {"oid": "2.999.1", "value": "AgEB"}]}),
        ),
        ("spec.not_after", json!({"not_after": "forever"})),
        ("spec.csr", json!({"csr": ""})),
        ("spec.certificate", json!({"certificate": "text"})),
    ]);
    let server = Server::start().await;
    assert_cases_rejected(&server, WEB, &json!({"sans": ["web.internal"]}), &cases).await;
}

#[tokio::test]
async fn invalid_or_unsupported_public_keys_are_rejected() {
    let (server, keys) = (Server::start().await, ScratchDir::new());
    let generate_public_key =
        |algorithm: &str| keys.run_shell(&format!("openssl genpkey -algorithm {algorithm} | openssl pkey -pubout"));
    let (valid_key, ssh_key) = (keys.generate_openssl_key("good"), keys.generate_ssh_key("id"));
    let csr = keys.run_shell("openssl req -new -key good -subj /CN=web.internal");
    let corrupt_pem = |text: &str| {
        let block = pem::parse(text).unwrap();
        let mut bytes = block.contents().to_vec();
        *bytes.last_mut().unwrap() ^= 1;
        pem::encode(&pem::Pem::new(block.tag(), bytes))
    };
    keys.write("issuer.pem", server.get_status(format!("{X509_ISSUERS}/default")).await["certificate"].str());
    let cases = [
        ("spec.public_key", json!({"public_key": generate_public_key("RSA -pkeyopt rsa_keygen_bits:1024")})),
        ("spec.public_key", json!({"public_key": generate_public_key("EC -pkeyopt ec_paramgen_curve:secp256k1")})),
        ("spec.public_key", json!({"public_key": generate_public_key("X25519")})),
        ("spec.public_key", json!({"public_key": corrupt_pem(&valid_key)})),
        ("spec.public_key", json!({"public_key": valid_key[..100]})),
        ("spec.public_key", json!({"public_key": ssh_key})),
        ("spec.public_key", json!({"public_key": keys.run_shell("openssl x509 -in issuer.pem -noout -pubkey")})),
        ("spec.public_key", json!({"public_key": valid_key, "csr": csr})),
        ("spec.key", json!({"public_key": valid_key, "key": {"algorithm": "rsa-2048"}})),
        ("spec.csr", json!({"csr": corrupt_pem(&csr)})),
        ("spec.csr", json!({"csr": valid_key})),
    ];
    assert_cases_rejected(&server, WEB, &json!({"sans": ["web.internal"]}), &cases).await;

    let cases = [
        valid_key,
        ssh_key.replace("ssh-ed25519", "ssh-rsa"),
        format!("{ssh_key}{}", keys.generate_ssh_key("second")),
        keys.run_shell("ssh-keygen -q -t rsa -b 1024 -N '' -f weak; cat weak.pub"),
        keys.run_shell("ssh-keygen -q -s second -I id -n alice id.pub; cat id-cert.pub"),
        server.download(format!("{SSH_ISSUERS}/user/ca.pub")).await,
    ];
    let cases = cases.map(|key| ("spec.public_key", json!({"public_key": key})));
    assert_cases_rejected(&server, ALICE, &json!({"type": "user", "principals": ["alice"]}), &cases).await;
}

#[tokio::test]
async fn invalid_ssh_fields_are_rejected() {
    let mut cases = vec![
        ("spec.type", json!({"type": null})),
        ("spec.type", json!({"type": "robot"})),
        ("spec.principals", json!({"principals": []})),
        ("spec.principals[0]", json!({"principals": [""]})),
        ("spec.principals[1]", json!({"principals": ["a", "b,c"]})),
        ("spec.principals[0]", json!({"principals": ["a\0b"]})),
        ("spec.any_principal", json!({"any_principal": true})),
        ("spec.key_id", json!({"key_id": "a\0b"})),
        ("spec.key_id", json!({"key_id": "a\nb"})),
        ("spec.not_before", json!({"not_before": "forever", "not_after": "forever"})),
        ("spec.options", json!({"options": ["no-pty", "permit-pty"]})),
        ("spec.options", json!({"options": ["force-command=a", "force-command=b"]})),
        ("spec.options", json!({"type": "host", "options": ["permit-pty"]})),
        ("spec.options", json!({"type": "host", "options": ["critical:a@example.com"]})),
        ("spec.sans", json!({"sans": ["a"]})),
    ];
    for option in
        ["no-fun", "force-command=", "source-address=somewhere", "source-address=10.0.0.1/8", "critical:", "no-pty=1"]
    {
        cases.push(("spec.options[0]", json!({"options": [option]})));
    }
    let server = Server::start().await;
    assert_cases_rejected(&server, ALICE, &json!({"type": "user", "principals": ["alice"]}), &cases).await;
}

#[tokio::test]
async fn all_field_errors_are_reported_together_with_hints() {
    let server = Server::start().await;
    let spec = json!({"sans": ["a b", "ok", "c d"], "lifetme": "1d", "subject": {"CN": "x".repeat(65)}});
    let response =
        server.put(WEB, json!({"spec": spec, "labels": {"team": 7}})).await.assert_error(422, "invalid_spec");
    let mut fields = response["errors"].pluck("field");
    fields.sort_unstable();
    assert_eq!(fields, ["labels.team", "spec.lifetme", "spec.sans[0]", "spec.sans[2]", "spec.subject.CN"]);
    for hint in ["`lifetime`", "`sans`"] {
        assert_contains(&response["errors"].pluck("message").concat(), hint);
    }
}

#[tokio::test]
async fn private_key_in_spec_or_label_is_rejected_and_not_echoed() {
    let (server, keys) = (Server::start().await, ScratchDir::new());
    keys.generate_openssl_key("pkcs8");
    keys.generate_ssh_key("openssh");
    for key in [keys.read("pkcs8"), keys.read("openssh"), keys.run_shell("openssl ec -in pkcs8")] {
        let bodies = [
            ("spec.public_key", json!({"spec": {"sans": ["a"], "public_key": key}})),
            ("spec.sans[0]", json!({"spec": {"sans": [key]}})),
            ("spec.certificate", json!({"spec": {"import": true, "certificate": key}})),
            ("labels.key", json!({"spec": {"sans": ["a"]}, "labels": {"key": key}})),
        ];
        for (field, body) in bodies {
            assert_not_contains(
                &server.put(WEB, body).await.assert_field_error(422, field).text(),
                &key.lines().nth(1).unwrap()[..20],
            );
        }
    }
}

#[tokio::test]
async fn no_field_value_causes_server_error() {
    let server = Server::start().await;
    let unusual_values = json!([
        true, 0, -1, 1.5, 1e300, u64::MAX, "\0", "\u{202e}é😀", "%s${x}'\"\\", "x".repeat(70_000), "9999y", "9999-12-31",
        "1970-01-01", [null], [[]], [{}], ["\0"], {"": ""}, {"\0": "\0"}, {"CN": ["a"]}, [{"oid": 1, "value": 1}],
    ]);
    let fields = "issuer sans subject subject_dn public_key csr key usages key_usages extensions lifetime not_before \
                  not_after renew_before auto_renew policy import certificate type principals any_principal key_id options \
                  parent path_length name_constraints external key_version activate_after";
    let issuers = [("/v1/x509/issuers/odd", json!({"subject": {"CN": "Odd"}})), ("/v1/ssh/issuers/odd", json!({}))];
    for (path, spec) in minimal_specs().into_iter().chain(issuers) {
        for value in unusual_values.array() {
            let in_spec = fields.split(' ').map(|field| json!({"spec": merge(&spec, json!({field: value}))}));
            let in_envelope =
                ["spec", "labels", "secrets", "name"].map(|key| merge(&json!({"spec": spec}), json!({key: value})));
            for body in in_spec.chain(in_envelope) {
                let response = server.put(path, body).await;
                assert!([200, 201, 409, 413, 422].contains(&response.status), "{response:?}");
                if response.status < 300 {
                    server.delete(path).await.assert_status(204);
                }
            }
        }
    }
}

/// Each case is the field that the error must name, and the invalid members to merge into `valid_spec`.
async fn assert_cases_rejected(server: &Client, path: &str, valid_spec: &Value, cases: &[(&str, Value)]) {
    let before = server.put_spec(path, valid_spec).await.assert_action("created");
    let mut failures = Vec::new();
    for (field, invalid_fields) in cases {
        for query in ["", "?dry_run=true"] {
            let response = server.put_spec(format!("{path}{query}"), merge(valid_spec, invalid_fields.clone())).await;
            if response.status == 422 && response["errors"].pluck("field").contains(field) {
                response.assert_error(422, "invalid_spec");
            } else {
                failures.push(format!(
                    "{field}: {invalid_fields:.300} returned {} {}",
                    response.status, response["errors"]
                ));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert_eq!(server.get(path).await.header("etag"), before.header("etag"));
}

#[tokio::test]
async fn spec_that_cannot_be_deserialized_after_storage_is_rejected() {
    let server = Server::start().await;
    let policy =
        json!({"x509": {"issuers": ["default"], "sans": ["*.internal"], "defaults": {"subject": {"O": "Shop"}}}});
    server.put_spec("/v1/policies/shop", policy).await.assert_action("created");
    let oversized_subject =
        json!({"policy": "shop", "sans": ["web.internal"], "subject_dn": vec!["OU=a"; 64].join(",")});
    server.put_spec(WEB, oversized_subject).await.assert_field_error(422, "spec.subject");

    let long_validity = json!({"not_before": "2020-01-01", "not_after": "9999-01-01", "renew_before": "90%"});
    for (path, spec) in minimal_specs() {
        server.put_spec(path, merge(&spec, long_validity.clone())).await.assert_field_error(422, "spec.renew_before");
    }
    let deeply_nested = (0..120).fold(json!(1), |inner, _| json!([inner]));
    let provisioner =
        json!({"type": "jwt", "issuer": "a", "audience": "b", "admin": true, "jwks": {"more": deeply_nested}});
    server.put_spec("/v1/provisioners/ci", provisioner).await.assert_field_error(422, "spec");
    for list in [X509, SSH, "/v1/provisioners"] {
        assert_eq!(server.list_items(list).await, json!([]));
    }
}

#[tokio::test]
async fn object_with_only_unset_fields_causes_no_conflict() {
    let (server, external) = (Server::start().await, ScratchDir::new());
    let unset = json!({"subject": {"CN": null, "O": ""}, "key": {"algorithm": null, "reuse": false}});
    server.put_spec(WEB, merge(&unset, json!({"subject_dn": "CN=web"}))).await.assert_action("created");
    generate_external_leaf(&external, "web", "");
    let import = json!({"import": true, "certificate": external.read("web.pem")});
    server.put_spec(format!("{WEB}-kept"), merge(&unset, import)).await.assert_action("created");
}
