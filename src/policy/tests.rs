//! Table tests of the rules, without a server. Each has a policy, a caller's claims, and specs with expected results.

use serde_json::{Value, json};

use super::{Claims, Policy, PolicySpec, PolicyTarget, PolicyViolation};
use crate::pki::x509::PemKeyParser;
use crate::spec::{
    DesiredCertificate, FieldErrors, Instant, Name, NormalizeInput, ValidationError, normalize_ssh, normalize_x509,
};

fn parse_policy(spec: &Value) -> Result<PolicySpec, ValidationError> {
    FieldErrors::collect(|errors| PolicySpec::parse(spec, errors))
}

/// Returns the normalized spec if `policy_spec` allows `spec`. The policy is round-tripped through its stored form.
fn evaluate_policy(policy_spec: &Value, claims: &Value, spec: Value) -> Result<Value, PolicyViolation> {
    let stored = serde_json::to_value(parse_policy(policy_spec).unwrap()).unwrap();
    let policy = Policy::new("p".parse().unwrap(), serde_json::from_value(stored).unwrap());
    let claims = Claims::from_jwt_payload(claims.as_object().unwrap());
    match policy_spec.get("ssh") {
        Some(_) => normalize_and_check(&policy, &claims, spec, normalize_ssh),
        None => {
            normalize_and_check(&policy, &claims, spec, |input, errors| normalize_x509(input, &PemKeyParser, errors))
        }
    }
}

fn normalize_and_check<P: PolicyTarget + serde::Serialize, K>(
    policy: &Policy,
    claims: &Claims,
    mut spec: Value,
    normalize: impl FnOnce(NormalizeInput, &FieldErrors) -> Option<DesiredCertificate<P, K>>,
) -> Result<Value, PolicyViolation> {
    let (name, now): (Name, Instant) = ("p".parse().unwrap(), "2030-01-01".parse().unwrap());
    spec["policy"] = "p".into();
    let defaults = policy.resolve_defaults::<P>(claims)?;
    let input = NormalizeInput { name: &name, spec: &spec, defaults: &defaults, stored: None };
    let desired = FieldErrors::collect(|errors| normalize(input, errors)).unwrap();
    let DesiredCertificate::Issue { normalized, .. } = desired else { panic!("unexpected import") };
    policy.check_spec(claims, &name, &normalized, now)?;
    Ok(json!(normalized.view()))
}

/// Each case has the fields to merge into `base_spec`, and the rule expected to reject the result ("" if it is allowed).
#[track_caller]
fn assert_cases(policy: &Value, claims: &Value, base_spec: &Value, cases: &[(Value, &str)]) {
    for (fields, rule) in cases {
        let mut spec = base_spec.clone();
        spec.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        match evaluate_policy(policy, claims, spec) {
            Ok(_) => assert_eq!(*rule, "", "{fields} was allowed"),
            Err(error) => assert!(!rule.is_empty() && error.to_string().contains(rule), "{fields}: {error}"),
        }
    }
}

#[test]
fn san_patterns_match_allowed_names_and_reject_similar_ones() {
    let claims = json!({
        "host": "Web1", "star": "*", "wide": "ｗeb1", "ip": "10.0.0.5", "net": "10.0.0.0/8", "repo": "org/app",
        "up": "..", "mail": "Ann@Shop.Test",
    });
    #[rustfmt::skip]
    let table: &[(&str, &[&str], &[&str])] = &[
        ("*.Shop.test.", &["A.shop.test.", "*.shop.test"], &["shop.test", "a.b.shop.test", "ashop.test", "a@shop.test"]),
        ("**.shop.test", &["a.b.shop.test", "*.b.shop.test"], &["shop.test", "a.shop.test.evil"]),
        ("web*.shop.test", &["web.shop.test", "web-1.shop.test"], &["*.shop.test", "web.a.shop.test"]),
        ("*.bücher.test", &["a.BÜCHER.test", "a.xn--bcher-kva.test"], &["a.bucher.test"]),
        ("${host}.shop.test", &["web1.shop.test"], &["web10.shop.test", "*.shop.test"]),
        ("${star}.shop.test", &[], &["*.shop.test", "a.shop.test"]),
        ("${wide}.shop.test", &[], &["web1.shop.test"]),
        ("${absent}a.shop.test", &[], &["a.shop.test"]),
        ("${ip}", &[], &["10.0.0.5"]),
        ("IP:${ip}", &["10.0.0.5"], &["10.0.0.50", "::ffff:10.0.0.5"]),
        ("IP:${net}", &[], &["10.0.0.5"]),
        ("10.1.0.0/16", &["10.1.255.1"], &["10.2.0.1", "::ffff:10.1.0.1"]),
        ("::/0", &["2001:db8::1"], &["::ffff:10.1.0.1", "10.1.0.1"]),
        ("*@shop.test", &["a.b@SHOP.test"], &["a@b.shop.test", "UPN:a@shop.test"]),
        ("email:${mail}", &["Ann@shop.test"], &["ann@shop.test"]),
        ("spiffe://shop/*", &["spiffe://shop/a"], &["spiffe://shop/a/b", "spiffe://shop/", "spiffe://shop"]),
        ("spiffe://shop/a/**", &["spiffe://shop/a/b/c"], &[
            "spiffe://shop/a/../b", "spiffe://shop/a/%2e%2e/b", "spiffe://shop/a/..;/b", "spiffe://shop/a//b",
            "spiffe://shop/a/b?c", "spiffe://shop/ab/c",
        ]),
        ("https://**.shop.test/x", &["https://a.b.shop.test/x"], &[
            "https://evil.test/.shop.test/x", "https://evil.test#.shop.test/x", "https://u@a.shop.test/x",
        ]),
        ("https://shop.test/a%20b?c", &["https://shop.test/a%20b?c"], &["https://shop.test/a%20b"]),
        ("spiffe://ci/${repo}", &["spiffe://ci/org/app"], &["spiffe://ci/org/app2"]),
        ("spiffe://${repo}/x", &[], &["spiffe://org/app/x"]),
        ("spiffe://ci/a/${up}/b", &[], &["spiffe://ci/a/../b"]),
        ("urn:shop:*", &["urn:shop:a"], &["urn:shop:a:b"]),
    ];
    for (pattern, allowed, rejected) in table {
        let policy = json!({"x509": {"issuers": ["default"], "sans": [pattern], "allow_wildcards": true}});
        let cases = allowed.iter().map(|san| (san, "")).chain(rejected.iter().map(|san| (san, "x509.sans")));
        let cases: Vec<_> = cases.map(|(san, rule)| (json!({"sans": [san]}), rule)).collect();
        assert_cases(&policy, &claims, &json!({}), &cases);
    }
}

#[test]
fn every_other_x509_field_is_denied_unless_allowed() {
    let policy = json!({"x509": {
        "issuers": ["default"], "sans": ["*.shop.test"], "common_names": ["job *"], "subject": {"ou": ["team-*"]},
        "usages": ["code_signing"], "max_lifetime": "30d",
        "defaults": {"lifetime": "7d", "subject": {"O": "${org}"}, "usages": ["server_auth"],
                     "extensions": [{"oid": "1.2.3", "value": "BQA="}]},
    }});
    let cases = [
        (json!({}), ""),
        (json!({"issuer": "root"}), "x509.issuers"),
        (json!({"sans": ["*.shop.test"]}), "x509.allow_wildcards"),
        (json!({"subject": {"CN": "*.shop.test"}}), "x509.allow_wildcards"),
        (json!({"subject": {"CN": "B.shop.test", "OU": "team-a", "O": "Shop"}}), ""),
        (json!({"subject": {"CN": "job 7"}}), ""),
        (json!({"subject": {"CN": "bank.test"}}), "x509.common_names"),
        (json!({"subject": {"CN": "DNS:b.shop.test"}}), "x509.common_names"),
        (json!({"subject": {"CN": "ｂ.shop.test"}}), "x509.common_names"),
        (json!({"subject_dn": "CN=b.shop.test+CN=bank.test"}), "x509.common_names"),
        (json!({"subject_dn": "O=Shop,O=system:masters"}), "x509.subject"),
        (json!({"subject": {"emailAddress": "boss@bank.test"}}), "x509.subject"),
        (json!({"usages": ["code_signing", "serverAuth"]}), ""),
        (json!({"usages": ["client_auth"]}), "x509.usages"),
        (json!({"key_usages": ["key_agreement"]}), "x509.key_usages"),
        (json!({"key": {"algorithm": "rsa-2048"}}), ""),
        (json!({"extensions": [{"oid": "1.2.3", "value": "AQH/"}]}), "x509.extensions"),
        (json!({"auto_renew": true}), "x509.allow_auto_renew"),
        (json!({"lifetime": "30d"}), ""),
        (json!({"lifetime": "30d1s"}), "x509.max_lifetime"),
        (json!({"not_before": "2030-01-01", "not_after": "2030-01-31"}), ""),
        (json!({"not_before": "2031-01-01", "not_after": "2031-01-02"}), "x509.max_lifetime"),
        (json!({"not_before": "2020-01-01", "not_after": "2030-01-02"}), "x509.max_lifetime"),
    ];
    assert_cases(&policy, &json!({"org": "Shop"}), &json!({"sans": ["a.shop.test"]}), &cases);
    assert_cases(&policy, &json!({}), &json!({"sans": ["a.shop.test"]}), &[(json!({}), "claim `org`")]);
}

#[test]
fn ssh_spec_can_add_restrictions_but_not_permissions() {
    let policy = json!({"ssh": {
        "types": ["user", "host"], "principals": ["${sub}", "*.shop.test", "10.1.0.0/16"],
        "options": ["source-address", "verify-required", "permit-pty", "extension:login=${sub}"],
        "defaults": {"options": ["clear", "source-address=10.0.0.0/8", "force-command=run ${sub} $${HOME}"]},
    }});
    let cases = [
        (json!({"options": ["verify-required", "permit-pty", "extension:login=ann"]}), ""),
        (json!({"options": ["clear", "force-command=run ann ${HOME}"]}), ""),
        (json!({"options": ["extension:login=root"]}), "ssh.options"),
        (json!({"options": ["permit-port-forwarding"]}), "ssh.options"),
        (json!({"options": ["extension:permit-port-forwarding"]}), "ssh.options"),
        (json!({"options": ["no-touch-required"]}), "ssh.options"),
        (json!({"options": ["source-address=0.0.0.0/0"]}), "ssh.defaults.options"),
        (json!({"options": ["critical:force-command=sh"]}), "ssh.defaults.options"),
        (json!({"principals": ["Ann"]}), "ssh.principals"),
        (json!({"principals": null, "any_principal": true}), "ssh.allow_any_principal"),
        (json!({"key_id": "boss"}), "ssh.key_ids"),
        (json!({"issuer": "host"}), "ssh.issuers"),
        (json!({"lifetime": "17h"}), "ssh.max_lifetime"),
        (json!({"not_after": "forever"}), "ssh.max_lifetime"),
        (json!({"not_before": "always"}), "ssh.max_lifetime"),
        (json!({"type": "host", "principals": ["A.shop.test", "10.1.0.1"]}), ""),
        (json!({"type": "host", "principals": ["a.b.shop.test"]}), "ssh.principals"),
        (json!({"type": "host", "principals": ["*.shop.test"]}), "ssh.principals"),
        (json!({"type": "host", "principals": ["?.shop.test"]}), "ssh.principals"),
    ];
    assert_cases(&policy, &json!({"sub": "ann"}), &json!({"type": "user", "principals": ["ann"]}), &cases);

    let policy = json!({"ssh": {"types": ["user"], "principals": ["*"], "defaults": {"options": ["verify-required"]}}});
    let cases =
        [(json!({"options": ["no-verify-required"]}), "cannot be dropped"), (json!({"type": "host"}), "ssh.types")];
    assert_cases(&policy, &json!({}), &json!({"type": "user", "principals": ["ann"]}), &cases);
}

#[test]
fn claims_in_defaults_cannot_inject_syntax() {
    let build_policy =
        |defaults| json!({"x509": {"issuers": ["default"], "sans": ["**", "0.0.0.0/0"], "defaults": defaults}});
    let injection_claims = json!({"c": r"a,O=b+OU=c/L=d\2c"});
    for subject_dn in ["OU=${c}", "/OU=${c}"] {
        let normalized = evaluate_policy(
            &build_policy(json!({"subject_dn": subject_dn})),
            &injection_claims,
            json!({"sans": ["a"]}),
        )
        .unwrap();
        assert_eq!(normalized["subject"], r"OU=a\,O=b\+OU=c/L=d\\2c");
    }
    assert!(
        evaluate_policy(&build_policy(json!({"sans": ["${c}"]})), &json!({"c": "IP:10.0.0.1"}), json!({})).is_err()
    );
    let normalized =
        evaluate_policy(&build_policy(json!({"sans": ["${c}.shop.test"]})), &json!({"c": "Web"}), json!({})).unwrap();
    assert_eq!(normalized["sans"], json!(["DNS:web.shop.test"]));

    for (option, claim) in [
        ("force-command=run ${c}", "a;sh"),
        ("force-command=run ${c}", "a b"),
        ("force-command=run ${c}", "--shell"),
        ("source-address=${c}", "10.0.0.1,10.0.0.2"),
        ("source-address=${c}", "0.0.0.0/0"),
    ] {
        let policy = json!({"ssh": {"types": ["user"], "principals": ["*"], "defaults": {"options": [option]}}});
        let rejected = evaluate_policy(&policy, &json!({"c": claim}), json!({"type": "user", "principals": ["a"]}));
        assert!(rejected.unwrap_err().to_string().contains("claim `c`"), "{claim}");
    }
}

#[test]
fn equivalent_policies_normalize_to_equal_values() {
    let canonical = json!({
        "x509": {"sans": ["DNS:*.shop.test", "IP:10.0.0.1/32"], "subject": {"C": ["DE"]}, "max_lifetime": "30d",
                 "defaults": {"lifetime": "30d", "subject": {"O": "Shop"}, "sans": ["DNS:${host}.shop.test", "b"]}},
        "ssh": {"types": ["user"], "max_lifetime": "16h", "options": ["force-command"],
                "defaults": {"options": ["no-pty", "no-user-rc", "no-agent-forwarding", "no-port-forwarding"]}},
    });
    let equivalent = json!({
        "x509": {"sans": ["10.0.0.1", " *.Shop.Test. "], "subject": {"country": "de"}, "allow_import": false,
                 "defaults": {"lifetime": "720h", "subject": {"organization": " Shop"}, "usages": [],
                              "sans": ["B.", "${host}.Shop.test"], "auto_renew": false}},
        "ssh": {"types": ["USER"], "options": ["critical:force-command=*"], "key_ids": null,
                "defaults": {"options": ["permit-x11-forwarding", "clear"]}},
    });
    assert_eq!(parse_policy(&canonical).unwrap(), parse_policy(&equivalent).unwrap());
    assert_eq!(parse_policy(&json!(parse_policy(&equivalent).unwrap())).unwrap(), parse_policy(&equivalent).unwrap());
}

#[test]
fn invalid_rules_are_reported_with_their_field_path() {
    for (spec, field) in [
        (json!({"x509": {"sans": ["10.1.*.*"]}}), "spec.x509.sans[0]"),
        (json!({"x509": {"sans": ["a**.test"]}}), "spec.x509.sans[0]"),
        (json!({"x509": {"sans": ["bü*.test"]}}), "spec.x509.sans[0]"),
        (json!({"x509": {"sans": ["${host.test"]}}), "spec.x509.sans[0]"),
        (json!({"x509": {"sans": ["https://*.test/?a"]}}), "spec.x509.sans[0]"),
        (json!({"x509": {"subject": {"CN": ["a"]}}}), "spec.x509.subject.CN"),
        (json!({"x509": {"defaults": {"lifetime": "${t}"}}}), "spec.x509.defaults.lifetime"),
        (json!({"x509": {"defaults": {"subject_dn": "${dn}"}}}), "spec.x509.defaults.subject_dn"),
        (json!({"x509": {"defaults": {"csr": "x"}}}), "spec.x509.defaults.csr"),
        (json!({"ssh": {"options": ["no-ptty"]}}), "spec.ssh.options[0]"),
        (json!({"ssh": {"defaults": {"options": ["extension:${n}=a"]}}}), "spec.ssh.defaults.options[0]"),
    ] {
        assert_eq!(parse_policy(&spec).unwrap_err().0[0].field, field, "{spec}");
    }
}
