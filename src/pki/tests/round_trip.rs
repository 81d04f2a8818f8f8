//! Property tests that parse the encoders' output and compare it with their input.

use std::collections::BTreeMap;

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use x509_parser::{
    certificate::X509Certificate, extensions::GeneralName, num_bigint::BigUint, parse_x509_certificate, parse_x509_crl,
    time::ASN1Time,
};

use super::generator::{Generator, X509Case, YEAR_2050};
use crate::{
    pki::{
        der::trim_leading_zeros,
        oid, ssh,
        x509::{self, Authority, Certificate, RevocationUrls},
    },
    spec::{
        Instant, RevocationReason,
        x509::{KeyUsage, Subtree},
    },
};

const CASE_COUNT: u64 = 300;

/// The OID of each expected extension, and whether it is critical.
type Criticality = BTreeMap<String, bool>;

fn create_root(generator: &mut Generator) -> (X509Case, Certificate) {
    let case = generator.generate_root_case();
    let der = x509::sign_root(&case.as_ca_template(), &*case.key.signer).unwrap();
    (case, Certificate::from_der(der).unwrap())
}

fn compute_key_id(certificate: &X509Certificate) -> Vec<u8> {
    digest(&SHA1_FOR_LEGACY_USE_ONLY, &certificate.subject_pki.subject_public_key.data).as_ref().to_vec()
}

fn find_value<'a>(certificate: &X509Certificate<'a>, oid: &str) -> &'a [u8] {
    certificate.extensions().iter().find(|extension| extension.oid.to_id_string() == oid).unwrap().value
}

#[track_caller]
fn assert_time(actual: ASN1Time, expected: Instant) {
    assert_eq!((actual.timestamp(), actual.is_utctime()), (expected.unix(), expected.unix() < YEAR_2050));
}

/// Checks the fields that leaves and CAs share, and that there are no extensions besides those and `expected`.
fn assert_common_fields(
    der: &[u8],
    case: &X509Case,
    urls: &RevocationUrls,
    root: &Certificate,
    mut expected: Criticality,
) {
    let (certificate, parsed) = (Certificate::from_der(der.to_vec()).unwrap(), parse_x509_certificate(der).unwrap().1);
    assert!(certificate.is_issued_by(root));
    assert_eq!(parsed.issuer.as_raw(), root.subject_der());
    assert_eq!(parsed.signature, parsed.signature_algorithm);
    assert_eq!(parsed.subject_pki.raw, case.key.key.public_key().spki());
    assert_eq!(certificate.serial(), trim_leading_zeros(&case.serial));
    assert!(parsed.raw_serial()[0] < 0x80);
    assert_time(parsed.validity.not_before, case.not_before);
    assert_time(parsed.validity.not_after, case.not_after);

    assert_eq!(find_value(&parsed, "2.5.29.14")[2..], compute_key_id(&parsed));
    assert_eq!(find_value(&parsed, "2.5.29.35")[4..], compute_key_id(&parse_x509_certificate(root.der()).unwrap().1));
    expected.extend([("2.5.29.14".into(), false), ("2.5.29.35".into(), false), ("2.5.29.19".into(), true)]);
    for (oid, url) in [("2.5.29.31", &urls.crl), ("1.3.6.1.5.5.7.1.1", &urls.ocsp)] {
        if let Some(url) = url {
            assert!(find_value(&parsed, oid).ends_with(url.as_bytes()));
            expected.insert(oid.into(), false);
        }
    }
    let mut actual: Vec<_> =
        parsed.extensions().iter().map(|extension| (extension.oid.to_id_string(), extension.critical)).collect();
    actual.sort();
    assert_eq!(actual, Vec::from_iter(expected));
}

#[test]
fn a_leaf_contains_exactly_its_template() {
    for seed in 0..CASE_COUNT {
        println!("seed {seed}");
        let mut generator = Generator::new(seed);
        let ((root_case, root), case) = (create_root(&mut generator), generator.generate_x509_case());
        let authority = Authority::new(&root, &[]).unwrap();
        let der = authority.sign_leaf(&case.as_leaf_template(), &case.urls, &*root_case.key.signer).unwrap();
        let (parsed, profile) = (parse_x509_certificate(&der).unwrap().1, &case.profile);
        let mut expected = Criticality::new();

        assert!(!parsed.is_ca());
        assert_eq!(parsed.subject.as_raw(), x509::encode_subject(&profile.subject));
        assert_eq!(Certificate::from_der(der.clone()).unwrap().sans(), Vec::from_iter(profile.sans.iter().cloned()));
        if !profile.sans.is_empty() {
            expected.insert("2.5.29.17".into(), profile.subject.is_empty());
        }
        if !profile.key_usages.is_empty() {
            let flags = profile.key_usages.iter().map(|usage| match usage {
                KeyUsage::DigitalSignature => 1 << 0,
                KeyUsage::ContentCommitment => 1 << 1,
                KeyUsage::KeyEncipherment => 1 << 2,
                KeyUsage::DataEncipherment => 1 << 3,
                KeyUsage::KeyAgreement => 1 << 4,
                KeyUsage::EncipherOnly => 1 << 7,
                KeyUsage::DecipherOnly => 1 << 8,
            });
            assert_eq!(parsed.key_usage().unwrap().unwrap().value.flags, flags.sum::<u16>());
            expected.insert("2.5.29.15".into(), true);
        }
        if !profile.usages.is_empty() {
            let oids = yasna::parse_der(find_value(&parsed, "2.5.29.37"), |list| {
                list.collect_sequence_of(|item| Ok(item.read_oid()?.into_components()))
            });
            let expected_oids: Vec<_> = profile.usages.iter().map(|usage| usage.oid().arcs()).collect();
            assert_eq!(oids.unwrap(), expected_oids);
            expected.insert("2.5.29.37".into(), expected_oids == [oid::TIME_STAMPING]);
        }
        for extension in &profile.extensions {
            assert_eq!(find_value(&parsed, &extension.oid.to_string()), extension.value());
            expected.insert(extension.oid.to_string(), extension.critical);
        }
        assert_common_fields(&der, &case, &case.urls, &root, expected);
    }
}

fn parse_subtree(base: &GeneralName) -> Subtree {
    match base {
        GeneralName::DNSName(name) => Subtree::Dns((*name).into()),
        GeneralName::RFC822Name(name) => Subtree::Email((*name).into()),
        GeneralName::URI(name) => Subtree::Uri((*name).into()),
        GeneralName::IPAddress(bytes) => {
            let (address, mask) = bytes.split_at(bytes.len() / 2);
            let [address, mask] = [address, mask].map(|bytes| match <[u8; 4]>::try_from(bytes) {
                Ok(octets) => octets.into(),
                Err(_) => <[u8; 16]>::try_from(bytes).unwrap().into(),
            });
            Subtree::Ip(ipnet::IpNet::with_netmask(address, mask).unwrap())
        }
        other => panic!("unexpected subtree {other}"),
    }
}

#[test]
fn a_ca_certificate_contains_exactly_its_template() {
    for seed in 0..CASE_COUNT {
        println!("seed {seed}");
        let mut generator = Generator::new(seed);
        let ((root_case, root), case) = (create_root(&mut generator), generator.generate_x509_case());
        let mut expected = Criticality::from([("2.5.29.15".into(), true)]);
        assert_common_fields(root.der(), &root_case, &RevocationUrls::default(), &root, expected.clone());

        let authority = Authority::new(&root, &[]).unwrap();
        let der = authority.sign_ca(&case.as_ca_template(), &case.urls, &*root_case.key.signer).unwrap();
        let parsed = parse_x509_certificate(&der).unwrap().1;
        assert_eq!(parsed.subject.as_raw(), x509::encode_subject(&case.ca_subject));
        let basic_constraints = parsed.basic_constraints().unwrap().unwrap().value;
        assert!(basic_constraints.ca);
        assert_eq!(basic_constraints.path_len_constraint, case.path_length.map(u32::from));
        assert_eq!(
            parsed.key_usage().unwrap().unwrap().value.to_string(),
            "Digital Signature, Key Cert Sign, CRL Sign"
        );
        if !case.name_constraints.is_empty() {
            let actual = parsed.name_constraints().unwrap().unwrap().value;
            for (subtrees, expected_subtrees) in [
                (&actual.permitted_subtrees, &case.name_constraints.permitted),
                (&actual.excluded_subtrees, &case.name_constraints.excluded),
            ] {
                assert_eq!(subtrees.is_none(), expected_subtrees.is_empty());
                let subtrees = subtrees.iter().flatten().map(|subtree| parse_subtree(&subtree.base));
                assert!(subtrees.eq(expected_subtrees.iter().cloned()));
            }
            expected.insert("2.5.29.30".into(), true);
        }
        assert_common_fields(&der, &case, &case.urls, &root, expected);
    }
}

#[test]
fn a_crl_contains_exactly_its_template() {
    for seed in 0..CASE_COUNT {
        println!("seed {seed}");
        let mut generator = Generator::new(seed);
        let ((root_case, root), template) = (create_root(&mut generator), generator.generate_crl());
        let der = Authority::new(&root, &[]).unwrap().sign_crl(template.clone(), &*root_case.key.signer).unwrap();
        let (crl, parsed_root) = (parse_x509_crl(&der).unwrap().1, parse_x509_certificate(root.der()).unwrap().1);

        assert_eq!(crl.issuer().as_raw(), root.subject_der());
        assert_eq!(crl.crl_number(), Some(&BigUint::from(template.number)));
        assert_time(crl.last_update(), template.this_update);
        assert_time(crl.next_update().unwrap(), template.next_update);
        assert_eq!(crl.extensions().len(), 2);
        assert_eq!(crl.extensions()[0].value[4..], compute_key_id(&parsed_root));
        assert_eq!(crl.iter_revoked_certificates().count(), template.revoked.len());
        for (actual, expected) in crl.iter_revoked_certificates().zip(&template.revoked) {
            assert_eq!(*actual.serial(), BigUint::from_bytes_be(&expected.serial));
            assert_time(actual.revocation_date, expected.revoked_at);
            let expected_code = (expected.reason != RevocationReason::Unspecified).then(|| expected.reason.code());
            assert_eq!(actual.reason_code().map(|(_, code)| code.0), expected_code);
        }
    }
}

#[test]
fn an_ssh_certificate_contains_exactly_its_template() {
    for seed in 0..CASE_COUNT {
        println!("seed {seed}");
        let mut generator = Generator::new(seed);
        let (ca, profile) = (generator.choose_key(), &generator.generate_ssh_profile());
        let (public_key, validity) = (&generator.generate_ssh_key(), generator.generate_ssh_validity());
        let template = ssh::CertificateTemplate { profile, public_key, serial: generator.generate_u64(), validity };
        let ca_public_key = ca.key.to_ssh_public_key().unwrap();
        let blob = ssh::sign_certificate(&template, &ca_public_key, &*ca.signer).unwrap();
        let parsed = ssh_key::Certificate::from_openssh(&ssh::format_certificate(&blob)).unwrap();

        assert_eq!(ssh::parse_certified_key(&blob).unwrap(), *public_key);
        assert_eq!(parsed.signature_key(), ca_public_key.data());
        assert_eq!((parsed.nonce().len(), parsed.serial(), parsed.key_id()), (32, template.serial, &*profile.key_id));
        assert_eq!(parsed.cert_type().is_host(), profile.cert_type.as_str() == "host");
        assert!(parsed.valid_principals().iter().eq(&profile.principals));
        assert_eq!(parsed.valid_after(), validity.not_before.map_or(0, |instant| instant.unix().unsigned_abs()));
        assert_eq!(parsed.valid_before(), validity.not_after.map_or(u64::MAX, |instant| instant.unix().unsigned_abs()));
        assert_eq!(parsed.critical_options().0, profile.options.critical_options);
        assert_eq!(parsed.extensions().0, profile.options.extensions);
    }
}
