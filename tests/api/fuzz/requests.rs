//! Fuzzes PUT requests. Each must either fail with a client error, or be stored so that repeating it is `unchanged`.

use base64::prelude::*;
use fastrand::Rng;
use rcgen::{KeyPair, SigningKey};

use super::mutate::{mutate_bytes, mutate_json, mutate_text};
use crate::support::*;

/// `generate_case` returns a test case: a collection and a request body.
async fn fuzz_puts(server: &Client, seed: u64, mut generate_case: impl FnMut(&mut Rng) -> (&'static str, Value)) {
    let (mut rng, mut accepted_count, round_count) = (Rng::with_seed(seed), 0, 200 * effort_multiplier());
    for round in 0..round_count {
        let (collection, body) = generate_case(&mut rng);
        let path = format!("{collection}/n{round}");
        let response = server.put(&path, &body).await;
        if response.status != 201 {
            assert!(matches!(response.status, 409 | 413 | 422), "{response:?}");
            continue;
        }
        accepted_count += 1;
        assert_eq!(
            server.put(&path, &body).await.assert_action("unchanged")["status"],
            response["status"],
            "{response:?}"
        );
        let certificate = response["status"]["certificate"].as_str().unwrap_or_default();
        let is_readable = match collection {
            X509 if body["spec"]["import"] != true => x509_parser::parse_x509_certificate(&decode_pem(certificate))
                .is_ok_and(|(_, parsed)| parsed.extensions_map().is_ok() && parsed.subject_alternative_name().is_ok()),
            SSH => ssh_key::Certificate::from_openssh(certificate).is_ok(),
            _ => true,
        };
        assert!(is_readable, "{response:?}");
        if collection == X509_ISSUERS {
            let leaf = json!({"sans": ["web.internal"], "issuer": format!("n{round}")});
            let signed = server.put_spec(format!("{WEB}?reissue=always"), leaf).await;
            assert!(signed.status < 500, "{signed:?}\nafter {response:?}");
            server.delete(format!("{path}?force=true")).await.assert_status(204);
        }
    }
    assert!(
        (round_count / 50..round_count).contains(&accepted_count),
        "{accepted_count} of {round_count} were accepted"
    );
}

#[tokio::test]
async fn mutated_specs_are_rejected_or_idempotent() {
    let server = InProcessServer::start().await;
    let examples = [
        (
            X509,
            json!({"sans": ["web.internal", "10.0.0.5", "a@b.example", "spiffe://a/b", "UPN:a@b"], "lifetime": "90d"}),
        ),
        (X509, json!({"subject": {"CN": "web.internal", "C": "de", "O": "Shop", "1.2.3": "x"}, "renew_before": "10%"})),
        (X509, json!({"subject_dn": "CN=a+UID=b,serialNumber=1,DC=x,emailAddress=a@b.example", "usages": ["1.2.3"]})),
        (X509, json!({"sans": ["a"], "extensions": [{"oid": "2.999.1", "critical": true, "value": "MAMCAQE="}]})),
        (X509, json!({"sans": ["a"], "not_before": "2020-01-31", "not_after": "2200-01-31T00:00:00Z"})),
        (SSH, json!({"type": "user", "principals": ["Alice"], "key_id": "a b", "not_after": "2200-01-31"})),
        (SSH, json!({"type": "host", "principals": ["Gate.internal", "::1"], "options": ["extension:a@b=c"]})),
        (SSH, json!({"type": "user", "principals": ["a"], "options": ["force-command=ls", "source-address=::1/128"]})),
        (X509_ISSUERS, json!({"subject_dn": "CN=a", "parent": "root", "path_length": 0, "lifetime": "1y"})),
        (
            X509_ISSUERS,
            json!({"subject": {"O": "a"}, "name_constraints": {"permitted": ["internal", "10.0.0.0/8"], "excluded": ["email:a.b"]}}),
        ),
        ("/v1/policies", json!({"x509": {"sans": ["*.${sub}.internal", "10.1.0.0/16", "spiffe://a/**", "*@a.b"]}})),
        (
            "/v1/policies",
            json!({"ssh": {"principals": ["${sub}", "*.a"], "max_lifetime": "16h", "defaults": {"options": ["no-pty"]}}}),
        ),
    ];
    fuzz_puts(&server, 6, |rng| {
        let (collection, spec) = rng.choice(&examples).unwrap();
        let mut body = json!({"spec": spec, "labels": {"team": "shop"}});
        let part = if rng.u8(..10) == 0 { "labels" } else { "spec" };
        mutate_json(rng, &mut body[part]);
        (collection, body)
    })
    .await;
}

/// Mutates the to-be-signed part of a CSR or certificate and signs it again, so that the mutation passes signature
/// verification.
fn mutate_and_resign(rng: &mut Rng, original: &str, key: &KeyPair) -> String {
    let original = pem::parse(original).unwrap();
    let parts = yasna::parse_der(original.contents(), |der| der.collect_sequence_of(|part| part.read_der())).unwrap();
    let signed = mutate_bytes(rng, &parts[0]);
    let signature = key.sign(&signed).unwrap();
    let der = yasna::construct_der(|der| {
        der.write_sequence(|der| {
            der.next().write_der(&signed);
            der.next().write_der(&parts[1]);
            der.next().write_bitvec_bytes(&signature, signature.len() * 8);
        });
    });
    pem::encode(&pem::Pem::new(original.tag(), der))
}

fn mutate_pem(rng: &mut Rng, original: &str) -> String {
    match pem::parse(original) {
        Ok(block) if rng.u8(..4) > 0 => pem::encode(&pem::Pem::new(block.tag(), mutate_bytes(rng, block.contents()))),
        _ => mutate_text(rng, original),
    }
}

#[tokio::test]
async fn mutated_csrs_keys_and_imports_are_rejected_or_idempotent() {
    let (server, files) = (InProcessServer::start().await, ScratchDir::new());
    let subject = "-subj /C=DE/O=Shop+OU=a/CN=web.internal";
    let names =
        "-addext 'subjectAltName=DNS:a.internal,IP:10.0.0.1,email:a@b.example,URI:a://b/c,otherName:msUPN;UTF8:a@b'";
    let constraints = "-addext 'nameConstraints=permitted;DNS:internal,excluded;IP:10.0.0.0/255.0.0.0'";
    let public_key = files.generate_openssl_key("it.key");
    generate_external_leaf(&files, "it", &format!("{subject} {names}"));
    let leaf = files.read("it.pem");
    files.run_shell(
        "openssl pkcs12 -export -in it.pem -inkey it.key -passout pass:secret -nomac -certpbe NONE -iter 2 -out p12",
    );
    generate_external_ca(&files, "it", &format!("{subject} {constraints}"));
    let (ca, private_key, pkcs12) = (files.read("it.pem"), files.read("it.key"), files.read_bytes("p12"));
    let csr = files.run_shell(&format!("openssl req -new -key it.key {subject} {names}"));
    let ssh_line = files.generate_ssh_key("ssh");
    let ssh_blob = BASE64_STANDARD.decode(ssh_line.split(' ').nth(1).unwrap()).unwrap();
    let key = KeyPair::from_pem(&private_key).unwrap();
    // OpenSSL set `notBefore` after the fake clock was initialized.
    server.advance_clock(HOUR);

    let import = |certificate: &str, private_key: &str| json!({"spec": {"import": true, "certificate": certificate}, "secrets": {"private_key": private_key}});
    let ssh_body = |line: String| json!({"spec": {"type": "user", "principals": ["a"], "public_key": line}});
    fuzz_puts(&server, 7, |rng| match rng.u8(..14) {
        0..3 => (X509, json!({"spec": {"csr": mutate_and_resign(rng, &csr, &key)}})),
        3 => (X509, json!({"spec": {"csr": mutate_pem(rng, &csr)}})),
        4 => (X509, json!({"spec": {"sans": ["a"], "public_key": mutate_pem(rng, &public_key)}})),
        5..7 => (X509, import(&mutate_and_resign(rng, &leaf, &key), &private_key)),
        7 => (X509, import(&leaf, &mutate_pem(rng, &private_key))),
        8 => {
            let pkcs12 = BASE64_STANDARD.encode(mutate_bytes(rng, &pkcs12));
            (X509, json!({"spec": {"import": true}, "secrets": {"pkcs12": pkcs12, "passphrase": "secret"}}))
        }
        9..12 => (X509_ISSUERS, import(&mutate_and_resign(rng, &ca, &key), &private_key)),
        12 => (SSH, ssh_body(mutate_text(rng, &ssh_line))),
        _ => (SSH, ssh_body(format!("ssh-ed25519 {}", BASE64_STANDARD.encode(mutate_bytes(rng, &ssh_blob))))),
    })
    .await;
}
