use serde_json::json;
use x509_parser::{parse_x509_certificate, parse_x509_crl};

use super::support::*;
use crate::{
    keys::PrivateKey,
    pki::{
        Error,
        x509::{self, Certificate, CrlTemplate, LeafTemplate, RevocationUrls, ocsp},
    },
    spec::x509::Profile,
};

#[test]
fn chains_of_every_key_type_verify() {
    let directory = TestDirectory::new();
    for algorithm in ALGORITHMS {
        directory.issue_ca("root", &PrivateKey::generate(algorithm).unwrap(), None, CaConstraints::default()).unwrap();
        let root = directory.load_ca(&["root"]);
        directory.issue_ca("ca", &generate_p256(), Some(&root), CaConstraints::default()).unwrap();
        directory.issue_leaf("leaf", &directory.load_ca(&["ca", "root"]), &create_web_profile()).unwrap();
        directory.run(
            "openssl verify -x509_strict -check_ss_sig -purpose sslserver -CAfile root.pem -untrusted ca.pem leaf.pem",
        );
        let leaf = directory.issue_leaf("leaf", &root, &create_web_profile()).unwrap();
        verify_with_webpki(&leaf, &root.certificate, &[]).unwrap();
    }
}

#[test]
fn the_issuer_name_equals_the_ca_subject_byte_for_byte() {
    // These masks make OpenSSL write T61String, BMPString and UTF8String beside PrintableString and IA5String.
    for mask in ["nombstr", "pkix", "utf8only"] {
        let directory = TestDirectory::new();
        let extensions = format!("{CA_EXTENSIONS}\nsubjectKeyIdentifier=0a0b0c");
        directory.write("cnf", format!("[req]\ndistinguished_name=dn\nstring_mask={mask}\n[dn]\n[ca]\n{extensions}"));
        directory.run(&format!(
            "openssl req -x509 {NEW_P256} -config cnf -extensions ca -utf8 -keyout ca.key -out ca.pem \
             -subj '/DC=com/DC=example/OU=a/OU=b/O=Müller+L=Köln/CN=x'"
        ));
        let ca = directory.load_ca(&["ca"]);
        assert_eq!(ca.certificate.subject_text(), "CN=x,L=Köln+O=Müller,OU=b,OU=a,DC=example,DC=com");
        let leaf = directory.issue_leaf("leaf", &ca, &create_web_profile()).unwrap();
        let crl = ca.sign_crl(1, Vec::new());
        assert_eq!(parse_x509_certificate(leaf.der()).unwrap().1.issuer.as_raw(), ca.certificate.subject_der());
        assert_eq!(parse_x509_crl(&crl).unwrap().1.issuer().as_raw(), ca.certificate.subject_der());

        directory.write("crl.pem", x509::crl_to_pem(&crl));
        directory.run("openssl verify -x509_strict -crl_check -CRLfile crl.pem -CAfile ca.pem leaf.pem");
        assert_contains_all(
            &directory.run("openssl x509 -in leaf.pem -noout -ext authorityKeyIdentifier"),
            &["0A:0B:0C"],
        );
        assert_contains_all(
            &directory.run("openssl crl -in crl.pem -noout -text"),
            &["0A:0B:0C", "No Revoked Certificates"],
        );
        verify_with_webpki(&leaf, &ca.certificate, &[&crl]).unwrap();
    }
}

#[test]
fn a_leaf_contains_every_field_of_its_profile() {
    let directory = TestDirectory::new();
    directory.create_with_openssl("ca", None, CA_EXTENSIONS);
    let profile: Profile = serde_json::from_value(json!({
        "subject": "/C=de/DC=shop/OU=b/OU=a/O=Müller+L=Köln/serialNumber=1?/CN=web",
        "sans": ["*.example.com", "10.0.0.5", "::1", "al@example.com", "spiffe://shop/a", "UPN:al@corp.example"],
        "usages": ["client_auth", "2.999.1"],
        "key_usages": ["digital_signature", "key_agreement", "decipher_only"],
        "extensions": [{"oid": "1.3.6.1.4.1.32473.1", "critical": false, "value": "DAVoZWxsbw=="}],
    }))
    .unwrap();
    let leaf = directory.issue_leaf("leaf", &directory.load_ca(&["ca"]), &profile).unwrap();
    directory.run("openssl verify -x509_strict -CAfile ca.pem leaf.pem");
    assert_contains_all(
        &directory.run("openssl x509 -in leaf.pem -noout -text -nameopt utf8,sep_comma_plus,show_type"),
        &[
            "C=PRINTABLESTRING:DE,DC=IA5STRING:shop,OU=UTF8STRING:b,OU=UTF8STRING:a,L=UTF8STRING:Köln+O=UTF8STRING:Müller",
            "serialNumber=PRINTABLESTRING:1?",
            "Alternative Name: \n",
            "DNS:*.example.com, IP Address:10.0.0.5, IP Address:0:0:0:0:0:0:0:1, URI:spiffe://shop/a, email:al@example.com",
            "al@corp.example",
            "CA:FALSE",
            "Key Usage: critical",
            "Digital Signature, Key Agreement, Decipher Only",
            "TLS Web Client Authentication, 2.999.1",
            "hello",
            "URI:http://ca.example.com/crl",
            "OCSP - URI:http://ca.example.com/ocsp",
        ],
    );
    assert_eq!(leaf.sans(), Vec::from_iter(profile.sans));
    assert_eq!(leaf.subject_der(), x509::encode_subject(&profile.subject));
    assert_eq!(leaf.subject_text(), profile.subject.to_string());
    assert!(!leaf.is_self_signed());
}

#[test]
fn extensions_are_critical_where_the_rfcs_require_it() {
    let directory = TestDirectory::new();
    directory.create_with_openssl("ca", None, CA_EXTENSIONS);
    let time_stamping = Profile { usages: ["time_stamping".parse().unwrap()].into(), ..create_web_profile() };
    directory.issue_leaf("leaf", &directory.load_ca(&["ca"]), &time_stamping).unwrap();
    directory.run("openssl verify -x509_strict -purpose timestampsign -CAfile ca.pem leaf.pem");
    assert_contains_all(&directory.run("openssl x509 -in leaf.pem -noout -text"), &["Alternative Name: critical"]);
}

#[test]
fn dates_and_serials_are_encoded_as_rfc_5280_requires() {
    let directory = TestDirectory::new();
    directory.create_with_openssl("ca", None, CA_EXTENSIONS);
    let (ca, key, profile) = (directory.load_ca(&["ca"]), generate_p256(), create_web_profile());
    let sign = |serial: &[u8], not_before, not_after| {
        let template = LeafTemplate { serial, not_before, not_after, ..create_template(&profile, &key) };
        ca.authority.sign_leaf(&template, &RevocationUrls::default(), &*ca.signer)
    };
    for (not_before, not_after, expected) in [
        ("2049-12-31T23:59:59Z", "2050-01-01", ["UTCTIME           :491231235959Z", "TIME   :20500101000000Z"]),
        ("1970-01-01", "9999-12-31T23:59:59Z", ["UTCTIME           :700101000000Z", "TIME   :99991231235959Z"]),
    ] {
        let (not_before, not_after) = (not_before.parse().unwrap(), not_after.parse().unwrap());
        let leaf = Certificate::from_der(sign(&[0, 0x80, 1], not_before, not_after).unwrap()).unwrap();
        assert_eq!((leaf.serial(), leaf.not_before(), leaf.not_after()), (&[0x80, 1][..], not_before, not_after));
        directory.write("leaf.der", leaf.der());
        let dump = directory.run("openssl asn1parse -inform DER -in leaf.der");
        assert_contains_all(&dump, &expected);
        assert_contains_all(&dump, &["INTEGER           :8001"]);
    }
    assert!(sign(&[1], days_from_now(1), now()).is_err());
    for serial in [&[][..], &[0], &[0x80; 20]] {
        assert!(sign(serial, now(), days_from_now(1)).is_err());
    }
}

#[test]
fn signing_fails_with_the_signer_of_another_key() {
    let directory = TestDirectory::new();
    directory.create_with_openssl("ca", None, CA_EXTENSIONS);
    let (ca, other_key, profile) = (directory.load_ca(&["ca"]), generate_p256(), create_web_profile());
    assert_rejected(ca.certificate.check_public_key(other_key.public_key()), "spec.certificate", "another key");

    let signer = other_key.to_signer().unwrap();
    let crl = CrlTemplate {
        number: 1,
        this_update: now(),
        next_update: days_from_now(1),
        revoked: Vec::new(),
        scope: Vec::new(),
    };
    for result in [
        ca.authority.sign_leaf(&create_template(&profile, &other_key), &create_urls(), &*signer),
        ca.authority.sign_crl(crl, &*signer),
        ocsp::sign_response(&ca.authority, &create_ocsp_template(&[]), &*signer),
    ] {
        assert!(matches!(result, Err(Error::Internal { operation: "sign", .. })), "{result:?}");
    }
}

#[test]
fn path_length_is_enforced_over_the_whole_chain() {
    let directory = TestDirectory::new();
    let limit = |length| CaConstraints { path_length: Some(length), ..CaConstraints::default() };
    directory.issue_ca("root", &generate_p256(), None, limit(1)).unwrap();
    let root = directory.load_ca(&["root"]);
    assert_rejected(directory.issue_ca("ca", &generate_p256(), Some(&root), limit(1)), "spec.path_length", "at most 0");

    directory.issue_ca("ca", &generate_p256(), Some(&root), CaConstraints::default()).unwrap();
    let ca = directory.load_ca(&["ca", "root"]);
    assert_rejected(directory.issue_ca("sub", &generate_p256(), Some(&ca), limit(0)), "spec.parent", "no CA below");

    directory.create_with_openssl("sub", Some("ca"), CA_EXTENSIONS);
    assert_rejected(directory.check_can_issue(&["sub", "ca", "root"]), "spec.certificate", "path length 1");
}
