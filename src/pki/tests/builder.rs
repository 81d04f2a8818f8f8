//! Defaults and panics of rcgen and ssh-key that must not reach a certificate or a caller.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;
use x509_parser::{certification_request::X509CertificationRequest, parse_x509_certificate, prelude::FromDer};

use super::support::*;
use crate::{
    pki::{
        Error, Result, SignatureScheme, Signer, pem, ssh,
        x509::{self, CrlTemplate, LeafTemplate, RevocationUrls},
    },
    spec::{
        self, Instant, ValidityPeriod,
        x509::{Profile, PublicKey},
    },
};

fn create_ca(directory: &TestDirectory) -> TestCa {
    directory.issue_ca("ca", &generate_p256(), None, CaConstraints::default()).unwrap();
    directory.load_ca(&["ca"])
}

/// Counts its calls, and fails each with `error` if that is set.
struct MockSigner<'a> {
    inner: &'a dyn Signer,
    call_count: AtomicUsize,
    error: Option<Error>,
}

impl Signer for MockSigner<'_> {
    fn public_key(&self) -> &PublicKey {
        self.inner.public_key()
    }

    fn sign(&self, scheme: SignatureScheme, message: &[u8]) -> Result<Vec<u8>> {
        self.call_count.fetch_add(1, Ordering::Relaxed);
        self.error.clone().map_or_else(|| self.inner.sign(scheme, message), Err)
    }
}

fn sign_ssh(signer: &dyn Signer, principal_count: usize, validity: ValidityPeriod) -> Result<Vec<u8>> {
    let principals: Vec<_> = (0..principal_count).map(|index| format!("user{index}")).collect();
    let profile =
        json!({"type": "user", "principals": principals, "key_id": "", "critical_options": {}, "extensions": {}});
    let (profile, public_key) =
        (&serde_json::from_value(profile).unwrap(), &ssh::to_ssh_public_key(signer.public_key())?);
    ssh::sign_certificate(&ssh::CertificateTemplate { profile, public_key, serial: 1, validity }, public_key, signer)
}

#[test]
fn each_structure_is_signed_once_and_returns_the_error_of_the_signer() {
    let (ca, key, profile) = (create_ca(&TestDirectory::new()), generate_p256(), create_web_profile());
    let crl = CrlTemplate {
        number: 1,
        this_update: now(),
        next_update: days_from_now(1),
        revoked: Vec::new(),
        scope: Vec::new(),
    };
    for error in [None, Some(Error::internal("sign", "the key is unavailable"))] {
        let signer = MockSigner { inner: &*ca.signer, call_count: AtomicUsize::new(0), error };
        let errors = [
            ca.authority.sign_leaf(&create_template(&profile, &key), &create_urls(), &signer).err(),
            ca.authority.sign_crl(crl.clone(), &signer).err(),
            x509::create_ca_csr(&"CN=a".parse().unwrap(), &signer).err(),
            sign_ssh(&signer, 1, ValidityPeriod { not_before: None, not_after: None }).err(),
        ];
        assert!(errors.iter().all(|error| *error == signer.error), "{errors:?}");
        assert_eq!(signer.call_count.into_inner(), errors.len());
    }
}

#[test]
fn repeated_attributes_and_multi_valued_rdns_are_preserved_in_subjects() {
    let directory = TestDirectory::new();
    let (ca, profile) = (create_ca(&directory), create_profile("CN=a+UID=b,OU=x,OU=y,DC=corp,DC=com", &[]));
    let expected = x509::encode_subject(&profile.subject);
    assert_eq!(directory.issue_leaf("leaf", &ca, &profile).unwrap().subject_der(), expected);
    let csr = pem::decode(&x509::create_ca_csr(&profile.subject, &*ca.signer).unwrap()).unwrap().remove(0).der;
    assert_eq!(
        X509CertificationRequest::from_der(&csr).unwrap().1.certification_request_info.subject.as_raw(),
        expected
    );
}

#[test]
fn a_non_ascii_revocation_url_is_an_error() {
    let (ca, key, profile) = (create_ca(&TestDirectory::new()), generate_p256(), create_web_profile());
    let url = Some("http://köln.example/".to_owned());
    for urls in
        [RevocationUrls { crl: url.clone(), ..Default::default() }, RevocationUrls { ocsp: url, ..Default::default() }]
    {
        let error = ca.authority.sign_leaf(&create_template(&profile, &key), &urls, &*ca.signer).unwrap_err();
        assert_contains_all(&error.to_string(), &["is not ASCII"]);
    }
}

#[test]
fn every_oid_that_parses_can_be_encoded() {
    for text in ["9.9", "3.0", "0.40", "1.40", "1", "", "2.18446744073709551615"] {
        assert!(text.parse::<spec::x509::Oid>().is_err(), "{text}");
    }
    let directory = TestDirectory::new();
    let ca = create_ca(&directory);
    for oid in ["0.0", "1.39", "2.4294967295", "2.999.18446744073709551615"] {
        let profile: Profile = serde_json::from_value(json!({
            "subject": format!("{oid}=a"), "sans": [], "usages": [oid], "key_usages": [],
            "extensions": [{"oid": oid, "critical": false, "value": "BQA="}],
        }))
        .unwrap();
        directory.issue_leaf("leaf", &ca, &profile).unwrap();
        assert_eq!(directory.run("openssl x509 -in leaf.pem -noout -text").matches(oid).count().min(3), 3, "{oid}");
    }
}

#[test]
fn timestamps_outside_1970_to_9999_are_clamped() {
    let (ca, key, profile) = (create_ca(&TestDirectory::new()), generate_p256(), create_web_profile());
    let (not_before, not_after) = (Instant::from_unix(i64::MIN), Instant::from_unix(i64::MAX));
    let template = LeafTemplate { not_before, not_after, ..create_template(&profile, &key) };
    let der = ca.authority.sign_leaf(&template, &create_urls(), &*ca.signer).unwrap();
    let validity = parse_x509_certificate(&der).unwrap().1.validity.clone();
    assert_eq!((validity.not_before.timestamp(), validity.not_after.timestamp()), (0, Instant::MAX.unix()));
}

#[test]
fn a_crl_whose_next_update_is_not_later_is_an_error() {
    let (ca, this_update) = (create_ca(&TestDirectory::new()), now());
    let template =
        CrlTemplate { number: 1, this_update, next_update: this_update, revoked: Vec::new(), scope: Vec::new() };
    assert!(matches!(ca.authority.sign_crl(template, &*ca.signer), Err(Error::Internal { .. })));
}

#[test]
fn ssh_certificates_accept_256_principals_and_reject_a_reversed_validity_period() {
    let signer = generate_p256().to_signer().unwrap();
    assert!(sign_ssh(&*signer, 256, ValidityPeriod { not_before: None, not_after: None }).is_ok());
    let reversed = ValidityPeriod { not_before: Some(days_from_now(1)), not_after: Some(now()) };
    assert!(matches!(sign_ssh(&*signer, 1, reversed), Err(Error::Internal { .. })));
}
