use super::support::*;
use crate::{
    keys::PrivateKey,
    pki::x509::{
        self, RevokedCertificate,
        ocsp::{self, CertStatus, ErrorStatus, MalformedRequest, SingleResponse},
    },
    spec::RevocationReason,
};

#[test]
fn a_crl_revokes_only_the_listed_certificates() {
    for algorithm in ALGORITHMS {
        let directory = TestDirectory::new();
        directory.issue_ca("ca", &PrivateKey::generate(algorithm).unwrap(), None, CaConstraints::default()).unwrap();
        let ca = directory.load_ca(&["ca"]);
        let [good, bad] = ["good", "bad"].map(|name| directory.issue_leaf(name, &ca, &create_web_profile()).unwrap());
        let revoked = vec![
            RevokedCertificate {
                serial: bad.serial().into(),
                revoked_at: now(),
                reason: RevocationReason::KeyCompromise,
            },
            RevokedCertificate { serial: vec![0xff], revoked_at: now(), reason: RevocationReason::Unspecified },
        ];
        let crl = ca.sign_crl(77, revoked);
        directory.write("crl.pem", x509::crl_to_pem(&crl));

        let verify = "openssl verify -x509_strict -crl_check -CRLfile crl.pem -CAfile ca.pem";
        directory.run(&format!("{verify} good.pem"));
        assert_contains_all(&directory.try_run(&format!("{verify} bad.pem")).unwrap_err(), &["certificate revoked"]);
        assert_eq!(verify_with_webpki(&good, &ca.certificate, &[&crl]), Ok(()));
        assert_eq!(verify_with_webpki(&bad, &ca.certificate, &[&crl]), Err(webpki::Error::CertRevoked));

        let text = directory.run("openssl crl -in crl.pem -noout -text -crlnumber");
        assert_contains_all(&text, &["crlNumber=0x4D", "Serial Number: FF\n", "Key Compromise"]);
        assert_eq!(text.matches("Reason Code").count(), 1);
    }
}

#[test]
fn openssl_verifies_the_ocsp_response_of_an_intermediate_for_every_hash() {
    let directory = TestDirectory::new();
    directory.create_with_openssl("root", None, CA_EXTENSIONS);
    directory.create_with_openssl("ca", Some("root"), CA_EXTENSIONS);
    let (ca, root) = (directory.load_ca(&["ca", "root"]), directory.load_ca(&["root"]));
    let [good, _] = ["good", "bad"].map(|name| directory.issue_leaf(name, &ca, &create_web_profile()).unwrap());
    for hash in ["sha1", "sha224", "sha256", "sha384", "sha512"] {
        let command =
            format!("openssl ocsp -{hash} -issuer ca.pem -cert good.pem -cert bad.pem -serial 0xff -serial 7");
        directory.run(&format!("{command} -signer root.pem -signkey root.key -reqout request"));
        let ids = ocsp::parse_request(&directory.read("request")).unwrap().cert_ids;
        assert!(ids.iter().all(|id| id.matches_issuer(&ca.authority) && !id.matches_issuer(&root.authority)));
        assert_eq!((ids[0].serial(), ids[2].serial()), (good.serial(), &[0xff][..]));

        let revoked = |reason| CertStatus::Revoked { revoked_at: now(), reason };
        let statuses = [
            CertStatus::Good,
            revoked(RevocationReason::Superseded),
            CertStatus::Unknown,
            revoked(RevocationReason::Unspecified),
        ];
        let responses: Vec<_> =
            ids.into_iter().zip(statuses).map(|(cert_id, status)| SingleResponse { cert_id, status }).collect();
        directory.write(
            "response",
            ocsp::sign_response(&ca.authority, &create_ocsp_template(&responses), &*ca.signer).unwrap(),
        );
        let text = directory.run(&format!("{command} -no_nonce -respin response -CAfile root.pem"));
        assert_contains_all(
            &text,
            &["verify OK", "good.pem: good", "bad.pem: revoked", "superseded", "0xff: unknown", "7: revoked"],
        );
        assert_eq!(text.matches("Reason").count(), 1);
    }
}

#[test]
fn invalid_ocsp_requests_are_rejected() {
    let directory = TestDirectory::new();
    directory.create_with_openssl("ca", None, CA_EXTENSIONS);
    let create_request = |options: &str| {
        directory.run(&format!("openssl ocsp -issuer ca.pem {options} -reqout request"));
        directory.read("request")
    };
    let full = create_request(&"-serial 1 ".repeat(16));
    assert_eq!(ocsp::parse_request(&full).unwrap().cert_ids.len(), 16);
    assert!((0..full.len()).all(|length| ocsp::parse_request(&full[..length]).is_err()));
    for options in [&"-serial 1 ".repeat(17), "-serial -1", "-md5 -serial 1", &format!("-serial 0x{}", "11".repeat(22))]
    {
        assert_eq!(ocsp::parse_request(&create_request(options)), Err(MalformedRequest), "{options}");
    }
    for (status, fragment) in
        [(ErrorStatus::MalformedRequest, "malformedrequest"), (ErrorStatus::Unauthorized, "unauthorized")]
    {
        directory.write("response", ocsp::encode_error_response(status));
        assert_contains_all(&directory.run("openssl ocsp -respin response || true"), &[fragment]);
    }
}
