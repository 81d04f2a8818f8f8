//! For any request from a scoped caller, the signed certificate satisfies the caller's policy.
//!
//! The policy's limits are restated here independently, and compared with the parsed certificate.

use fastrand::Rng;
use x509_parser::prelude::{FromDer, GeneralName, X509Certificate};

use super::*;

const ROUND_COUNT: usize = 600;

/// Candidate values for one spec field.
struct Choices {
    /// If empty, each value is an object that is merged into the spec.
    field: &'static str,
    allowed: Vec<Value>,
    /// Values that violate the policy.
    forbidden: Vec<Value>,
}

impl Choices {
    fn new(field: &'static str, allowed: Value, forbidden: Value) -> Self {
        Self { field, allowed: to_values(allowed), forbidden: to_values(forbidden) }
    }
}

fn to_values(list: Value) -> Vec<Value> {
    list.array().to_vec()
}

/// Generates a spec with mostly allowed values and one or two forbidden ones, so that each rule is often the only one
/// violated.
fn generate_spec(rng: &mut Rng, fields: &[Choices], set_fields: &[&str]) -> Value {
    let mut spec = json!({"policy": "p"});
    for Choices { field, allowed, forbidden } in fields {
        let mut pick = |one_in| {
            let pool = if rng.usize(..one_in) == 0 { forbidden } else { allowed };
            pool[rng.usize(..pool.len())].clone()
        };
        match *field {
            "" => spec = merge(&spec, pick(8)),
            field if set_fields.contains(&field) => spec[field] = json!([pick(12), pick(12)]),
            field => spec[field] = pick(8),
        }
    }
    spec
}

/// PUTs random specs, and returns the status of each certificate that was issued.
async fn issue_random_specs(
    server: &InProcessServer,
    collection: &str,
    policy: Value,
    fields: &[Choices],
) -> Vec<Value> {
    server.put_spec("/v1/policies/p", policy).await.assert_action("created");
    let claims = json!({"host": "web1", "sub": "ann", "star": "*"});
    let caller =
        create_token(server, "t", json!({"policies": ["p"], "names": ["*"], "actions": ["write"], "claims": claims}))
            .await;
    let mut rng = Rng::with_seed(4);
    let (mut issued, mut rejected_count) = (Vec::new(), 0);
    for round in 0..ROUND_COUNT {
        // Use few names, to exercise reissues as well as first issuance.
        let path = format!("{collection}/n{}", round % 40);
        let response = caller.put_spec(path, generate_spec(&mut rng, fields, &["sans", "principals", "options"])).await;
        match response.status {
            200 | 201 => issued.push(response["status"].clone()),
            403 => rejected_count += 1,
            _ => drop(response.assert_problem(422)),
        }
    }
    assert!(
        issued.len() > ROUND_COUNT / 5 && rejected_count > ROUND_COUNT / 5,
        "{} issued, {rejected_count} rejected",
        issued.len()
    );
    issued
}

fn validity_choices(now: i64, max_lifetime: i64) -> Choices {
    let allowed =
        json!([{}, {"lifetime": format!("{max_lifetime}s")}, {"not_after": format_rfc3339(now + max_lifetime)}]);
    let forbidden = json!([
        {"lifetime": format!("{}s", max_lifetime + 1)}, {"not_after": format_rfc3339(now + max_lifetime + 1)},
        {"not_after": "forever"},
        {"not_before": format_rfc3339(now + YEAR), "not_after": format_rfc3339(now + YEAR + HOUR)},
        {"not_before": "always"},
    ]);
    Choices::new("", allowed, forbidden)
}

fn is_allowed_host(name: &str) -> bool {
    let label = name.strip_suffix(".shop.test").unwrap_or("");
    let is_label = !label.is_empty() && label.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-');
    is_label || name == "web1.fleet.test"
}

fn host_choices(field: &'static str) -> Choices {
    let allowed = json!(["a.shop.test", "B.Shop.Test", "web1.fleet.test", "10.1.2.3"]);
    let forbidden = json!([
        "shop.test",
        "a.b.shop.test",
        "*.shop.test",
        "?.shop.test",
        "ashop.test",
        "a.shop.test.bank.test",
        "a。b.shop.test",
        "web10.fleet.test",
        "*.fleet.test",
        "*.star.test",
        "a.star.test",
        "10.2.0.1",
        "::ffff:10.1.2.3",
        "bank.test,a.shop.test",
        "*",
    ]);
    Choices::new(field, allowed, forbidden)
}

const HOST_RULES: [&str; 4] = ["*.shop.test", "${host}.fleet.test", "${star}.star.test", "10.1.0.0/16"];

#[tokio::test]
async fn x509_certificates_always_satisfy_policy() {
    let server = InProcessServer::start().await;
    let sans = [&HOST_RULES[..], &["spiffe://shop/${host}/**", "email:${sub}@shop.test"]].concat();
    let policy = json!({"x509": {
        "issuers": ["default"], "sans": sans, "subject": {"OU": ["ops"]}, "usages": ["email_protection"],
        "extensions": ["1.2.3"], "max_lifetime": "30d",
        "defaults": {"lifetime": "7d", "subject": {"O": "Shop"}, "usages": ["server_auth"]},
    }});
    let mut san_choices = host_choices("sans");
    let common_names = |names: &[Value]| names.iter().map(|name| json!({"subject": {"CN": name}})).collect::<Vec<_>>();
    let allowed_subjects =
        to_values(json!([{}, {"subject": {"OU": "ops", "CN": "a.shop.test"}}, {"subject_dn": "/O=Shop"}]));
    let other_subjects = json!([
        {"subject": {"O": "Bank"}}, {"subject_dn": "O=Shop,O=Bank"}, {"subject_dn": "CN=a.shop.test+CN=bank.test"},
        {"subject": {"2.5.4.3": "bank.test"}}, {"subject": {"E": "ann@shop.test"}}, {"subject": {"CN": "DNS:a.shop.test"}},
    ]);
    let forbidden_subjects = [common_names(&san_choices.forbidden), to_values(other_subjects)].concat();
    san_choices.allowed.extend(to_values(json!(["bücher.shop.test", "spiffe://shop/web1/a/b", "ann@SHOP.test"])));
    san_choices.forbidden.extend(to_values(json!([
        "spiffe://shop/web1/../web2/a",
        "spiffe://shop/web1/%2E%2E/web2",
        "spiffe://shop@bank/web1/a",
        "spiffe://shop/web10/a",
        "bob@shop.test",
        "UPN:ann@shop.test",
        "https://a.shop.test",
    ])));
    let extension = |oid| json!([{"oid": oid, "value": "BQA="}]);
    let fields = [
        san_choices,
        Choices { field: "", allowed: allowed_subjects, forbidden: forbidden_subjects },
        Choices::new("usages", json!([null, ["emailProtection"]]), json!([["client_auth"], ["2.5.29.37.0"]])),
        Choices::new("key_usages", json!([null, ["digital_signature"]]), json!([["key_agreement"]])),
        Choices::new(
            "extensions",
            json!([null, extension("1.2.3")]),
            json!([extension("1.2.4"), extension("2.5.29.17")]),
        ),
        Choices::new("issuer", json!([null, "default"]), json!(["root"])),
        validity_choices(server.now(), 30 * DAY),
    ];
    let issuer = decode_pem(server.get_status(format!("{X509_ISSUERS}/default")).await["certificate"].str());
    let issuer = X509Certificate::from_der(&issuer).unwrap().1;
    for status in issue_random_specs(&server, X509, policy, &fields).await {
        let bytes = decode_pem(status["certificate"].str());
        let signed = X509Certificate::from_der(&bytes).unwrap().1;
        signed.verify_signature(Some(issuer.public_key())).unwrap();
        assert!(signed.validity().not_after.timestamp() <= server.now() + 30 * DAY, "{status}");
        for name in &signed.subject_alternative_name().unwrap().unwrap().value.general_names {
            let is_allowed = match name {
                GeneralName::DNSName(name) => is_allowed_host(name),
                GeneralName::IPAddress(address) => matches!(address, [10, 1, _, _]),
                GeneralName::URI(uri) => uri.starts_with("spiffe://shop/web1/") && !uri.contains(['.', '%']),
                GeneralName::RFC822Name(mailbox) => *mailbox == "ann@shop.test",
                _ => false,
            };
            assert!(is_allowed, "{name} in {status}");
        }
        for attribute in signed.subject().iter_attributes() {
            let is_allowed = match (attribute.attr_type().to_id_string().as_str(), attribute.as_str().unwrap()) {
                ("2.5.4.3", name) => is_allowed_host(name),
                other => matches!(other, ("2.5.4.10", "Shop") | ("2.5.4.11", "ops")),
            };
            assert!(is_allowed, "{} in {status}", signed.subject());
        }
        let usages = signed.extended_key_usage().unwrap().unwrap().value;
        let others = [usages.any, usages.client_auth, usages.code_signing, usages.time_stamping, usages.ocsp_signing];
        assert!(!others.contains(&true) && usages.other.is_empty(), "{status}");
        assert_eq!(signed.key_usage().unwrap().unwrap().value.flags, 1, "{status}");
        assert!(!signed.is_ca());
        let mut oids: Vec<_> = signed.extensions().iter().map(|extension| extension.oid.to_id_string()).collect();
        oids.retain(|oid| !oid.starts_with("2.5.29.") && oid != "1.2.3");
        assert!(oids.is_empty(), "{oids:?}");
    }
}

#[tokio::test]
async fn ssh_user_certificates_always_satisfy_policy() {
    let server = InProcessServer::start().await;
    let policy = json!({"ssh": {
        "types": ["user"], "principals": ["${sub}", "app-*", "${star}"], "key_ids": ["${sub}:*"], "max_lifetime": "8h",
        "options": ["source-address", "extension:login=${sub}"],
        "defaults": {"lifetime": "1h", "key_id": "${sub}",
                     "options": ["no-port-forwarding", "verify-required", "source-address=10.0.0.0/8"]},
    }});
    let allowed_options =
        json!(["no-pty", "verify-required", "source-address=10.0.0.0/8", "extension:login=ann", "clear"]);
    let forbidden_options = json!([
        "permit-port-forwarding",
        "extension:permit-port-forwarding",
        "no-verify-required",
        "no-touch-required",
        "source-address=0.0.0.0/0",
        "critical:source-address=10.0.0.0/8,::/0",
        "force-command=sh",
        "extension:login=root",
    ]);
    let fields = [
        Choices::new("type", json!(["user"]), json!(["host"])),
        Choices::new("principals", json!(["ann", " app-a"]), json!(["root", "Ann", "*", "app-*", "app-a,root"])),
        Choices::new("options", allowed_options, forbidden_options),
        Choices::new("key_id", json!([null, "ann:laptop"]), json!(["boss", "anna"])),
        Choices::new("", json!([{}]), json!([{"principals": null, "any_principal": true}, {"issuer": "host"}])),
        validity_choices(server.now(), 8 * HOUR),
    ];
    let ca = server.download(format!("{SSH_ISSUERS}/user/ca.pub")).await;
    let ca = ssh_key::PublicKey::from_openssh(ca.trim()).unwrap();
    for status in issue_random_specs(&server, SSH, policy, &fields).await {
        let signed = parse_ssh_certificate(&status, server.now(), 8 * HOUR);
        assert!(signed.cert_type().is_user() && signed.signature_key() == ca.key_data(), "{status}");
        let is_allowed = |name: &String| name == "ann" || (name.starts_with("app-") && !name.contains(['*', ',']));
        assert!(signed.valid_principals().iter().all(is_allowed), "{status}");
        assert!(signed.key_id() == "ann" || signed.key_id().starts_with("ann:"), "{status}");
        assert_eq!(json!(signed.critical_options().0), json!({"source-address": "10.0.0.0/8", "verify-required": ""}));
        let permitted = ["permit-X11-forwarding", "permit-agent-forwarding", "permit-pty", "permit-user-rc"];
        for (name, value) in signed.extensions().iter() {
            assert!(permitted.contains(&name.as_str()) || (name == "login" && value == "ann"), "{status}");
        }
    }
}

#[tokio::test]
async fn ssh_host_certificates_always_satisfy_policy() {
    let server = InProcessServer::start().await;
    let policy = json!({"ssh": {"types": ["host"], "principals": HOST_RULES}});
    let mut principal_choices = host_choices("principals");
    // Principals are signed without IDNA mapping, so OpenSSH treats `a。b` as one label.
    principal_choices.forbidden.retain(|name| name.str().is_ascii());
    let fields = [
        Choices::new("type", json!(["host"]), json!(["user"])),
        principal_choices,
        Choices::new("", json!([{}]), json!([{"options": ["extension:a=b"]}, {"issuer": "user"}])),
        validity_choices(server.now(), 30 * DAY),
    ];
    for status in issue_random_specs(&server, SSH, policy, &fields).await {
        let signed = parse_ssh_certificate(&status, server.now(), 30 * DAY);
        assert!(signed.cert_type().is_host() && signed.extensions().is_empty(), "{status}");
        assert!(signed.valid_principals().iter().all(|name| is_allowed_host(name) || name == "10.1.2.3"), "{status}");
    }
}

/// Parses the certificate, and asserts that it has a principal and is valid only from about `now` to `now +
/// max_lifetime`.
fn parse_ssh_certificate(status: &Value, now: i64, max_lifetime: i64) -> ssh_key::Certificate {
    let signed = ssh_key::Certificate::from_openssh(status["certificate"].str().trim()).unwrap();
    assert!(
        signed.valid_after() >= (now - HOUR) as u64 && signed.valid_before() <= (now + max_lifetime) as u64,
        "{status}"
    );
    assert!(!signed.valid_principals().is_empty(), "{status}");
    signed
}
