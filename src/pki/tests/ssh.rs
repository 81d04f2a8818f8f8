use serde_json::json;
use ssh_key::public::{Ed25519PublicKey, SkEd25519};

use super::support::*;
use crate::{
    keys::PrivateKey,
    pki::ssh::{CertificateTemplate, KrlSection, encode_krl, format_certificate, sign_certificate},
    spec::{
        KeyAlgorithm, ValidityPeriod,
        ssh::{Profile, PublicKey},
    },
};

const FOREVER: ValidityPeriod = ValidityPeriod { not_before: None, not_after: None };

fn sign(ca: &PrivateKey, profile: &Profile, public_key: &PublicKey, serial: u64, validity: ValidityPeriod) -> Vec<u8> {
    let template = CertificateTemplate { profile, public_key, serial, validity };
    sign_certificate(&template, &ca.to_ssh_public_key().unwrap(), &*ca.to_signer().unwrap()).unwrap()
}

fn create_section<'a>(ca_public_key: &'a PublicKey, serials: &[u64]) -> KrlSection<'a> {
    KrlSection { ca_public_key, serials: serials.to_vec() }
}

fn create_user_profile() -> Profile {
    serde_json::from_value(json!({
        "type": "user", "principals": ["al", "bo"], "key_id": "al's key",
        "critical_options": {"force-command": "echo hi", "source-address": "10.0.0.0/8"},
        "extensions": {"permit-pty": "", "team@example.com": "shop"},
    }))
    .unwrap()
}

fn create_host_profile() -> Profile {
    let profile = json!({"type": "host", "principals": [], "key_id": "", "critical_options": {}, "extensions": {}});
    serde_json::from_value(profile).unwrap()
}

/// ssh-keygen verifies the signature when it reads a certificate.
fn inspect_certificate(directory: &TestDirectory, blob: &[u8]) -> String {
    directory.write("cert.pub", format_certificate(blob));
    directory.run("ssh-keygen -L -f cert.pub")
}

#[test]
fn ssh_keygen_accepts_every_key_type_as_ca_and_as_subject() {
    let directory = TestDirectory::new();
    for algorithm in ALGORITHMS {
        let key = PrivateKey::generate(algorithm).unwrap();
        // Half of all ECDSA signatures need a sign byte in `r`, and half in `s`.
        for _ in 0..6 {
            let blob = sign(&key, &create_host_profile(), &key.to_ssh_public_key().unwrap(), u64::MAX, FOREVER);
            let text = inspect_certificate(&directory, &blob);
            assert_contains_all(
                &text,
                &["host certificate", "Valid: forever", "Principals: (none)", "18446744073709551615"],
            );
            assert_eq!(text.contains("using rsa-sha2-512"), algorithm == KeyAlgorithm::Rsa2048);
        }
    }
    let security_key = PublicKey::new(SkEd25519::new(Ed25519PublicKey([9; 32]), "ssh:").into()).unwrap();
    let blob = sign(&generate_p256(), &create_user_profile(), &security_key, 1, FOREVER);
    assert_contains_all(
        &inspect_certificate(&directory, &blob),
        &["sk-ssh-ed25519-cert-v01@openssh.com user certificate"],
    );
    let template = CertificateTemplate {
        profile: &create_user_profile(),
        public_key: &security_key,
        serial: 1,
        validity: FOREVER,
    };
    assert!(sign_certificate(&template, &security_key, &*generate_p256().to_signer().unwrap()).is_err());
}

#[test]
fn a_certificate_equals_that_of_ssh_keygen_except_for_nonce_and_signature() {
    let (directory, ca, key) = (
        TestDirectory::new(),
        PrivateKey::generate(KeyAlgorithm::Ed25519).unwrap(),
        generate_p256().to_ssh_public_key().unwrap(),
    );
    directory.write("ca", ca.to_openssh("").unwrap());
    directory.write("id.pub", key.to_string());
    directory.run(
        "chmod 600 ca; ssh-keygen -s ca -I \"al's key\" -n al,bo -z 42 -V 20300101:20300102 -O clear -O permit-pty \
         -O 'force-command=echo hi' -O source-address=10.0.0.0/8 -O extension:team@example.com=shop id.pub; \
         cut -d ' ' -f 2 id-cert.pub | openssl base64 -d -A >blob",
    );
    let validity = ValidityPeriod { not_before: "2030-01-01".parse().ok(), not_after: "2030-01-02".parse().ok() };
    let blob = sign(&ca, &create_user_profile(), &key, 42, validity);
    let nonce_end = 4 + "ecdsa-sha2-nistp256-cert-v01@openssh.com".len() + 4 + 32;
    let extract_fields = |blob: &[u8]| blob[nonce_end..blob.len() - 64].to_vec();
    assert_eq!(extract_fields(&blob), extract_fields(&directory.read("blob")));
}

#[test]
fn a_krl_revokes_serials_only_under_their_ca() {
    let directory = TestDirectory::new();
    let (old, new, key) = (generate_p256(), generate_p256(), generate_p256());
    let [old_public, new_public, key] = [&old, &new, &key].map(|key| key.to_ssh_public_key().unwrap());
    let krl =
        encode_krl(&[create_section(&old_public, &[u64::MAX, 5, 0]), create_section(&new_public, &[6])], &[], 3, now());
    directory.write("krl", &krl);
    for (ca, serial, is_revoked) in
        [(&old, 5, true), (&old, u64::MAX, true), (&old, 6, false), (&new, 6, true), (&new, 5, false)]
    {
        directory.write("cert.pub", format_certificate(&sign(ca, &create_user_profile(), &key, serial, FOREVER)));
        assert_contains_all(
            &directory.run("ssh-keygen -Q -f krl cert.pub || true"),
            &[if is_revoked { "REVOKED" } else { ": ok" }],
        );
    }
    let generated_at = now();
    assert_eq!(
        encode_krl(
            &[create_section(&old_public, &[2, 1, 2]), create_section(&new_public, &[3]), create_section(&key, &[])],
            &[],
            1,
            generated_at
        ),
        encode_krl(&[create_section(&new_public, &[3]), create_section(&old_public, &[1, 2])], &[], 1, generated_at),
    );
    directory.write("krl", encode_krl(&[], &[], 1, generated_at));
    directory.run("ssh-keygen -Q -f krl cert.pub");
}
