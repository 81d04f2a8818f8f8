use base64::prelude::{BASE64_STANDARD, Engine};

use crate::{
    keys::{BundleInput, ImportedBundle, Pkcs12Encryption, PrivateKey, Result, export_pkcs12, import_bundle},
    pki::{
        tests::support::*,
        x509::{self, Certificate, CertificateBundle},
    },
    spec::Duration,
};

const CERTIFICATE_FIELD: &str = "spec.certificate";

fn create_chain() -> TestDirectory {
    let directory = TestDirectory::new();
    directory.create_with_openssl("root", None, CA_EXTENSIONS);
    directory.create_with_openssl("upper", Some("root"), CA_EXTENSIONS);
    directory.create_with_openssl("lower", Some("upper"), CA_EXTENSIONS);
    directory.create_with_openssl("leaf", Some("lower"), "subjectAltName=DNS:web.example");
    directory
}

fn format_subjects(imported: &ImportedBundle) -> String {
    let bundle = &imported.certificates;
    let chain: Vec<_> = bundle.chain.iter().map(Certificate::subject_text).collect();
    let root = bundle.root.as_ref().map(Certificate::subject_text).unwrap_or_default();
    format!("{} | {} | {root}", bundle.certificate.subject_text(), chain.join(" "))
}

fn import_pem(pem: &str) -> Result<ImportedBundle> {
    import_bundle(BundleInput { certificate_pem: Some(pem), ..BundleInput::default() })
}

fn import_pkcs12(base64: &str, passphrase: Option<&str>) -> Result<ImportedBundle> {
    import_bundle(BundleInput { pkcs12_base64: Some(base64), passphrase, ..BundleInput::default() })
}

#[test]
fn a_chain_is_sorted_from_leaf_to_root() {
    let directory = create_chain();
    let mut names = ["leaf.pem", "lower.pem", "upper.pem", "root.pem", "lower.pem"];
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..10 {
        rng.shuffle(&mut names);
        let bundle = import_pem(&directory.run(&format!("head -n 99 {}", names.join(" ")))).unwrap();
        assert_eq!(format_subjects(&bundle), "CN=leaf | CN=lower CN=upper | CN=root");
    }
    assert_eq!(format_subjects(&directory.import_bundle(&["leaf", "lower"]).unwrap()), "CN=leaf | CN=lower | ");
    assert_eq!(format_subjects(&directory.import_bundle(&["root", "root"]).unwrap()), "CN=root |  | ");
}

#[test]
fn inconsistent_bundles_are_rejected() {
    let (directory, other) = (create_chain(), create_chain());
    directory.write("other.pem", other.read_text("lower.pem"));
    for (command, fragment) in [
        ("cat leaf.pem lower.pem root.pem", "one chain with \"CN=root\""),
        ("cat leaf.pem other.pem", "one chain"),
        ("cat leaf.pem; head -n 4 lower.pem", "truncated"),
        ("cat leaf.pem leaf.key", "secrets.private_key"),
        ("openssl crl2pkcs7 -nocrl -certfile leaf.pem", "openssl pkcs7"),
        ("echo leaf.pem", "no PEM certificate"),
        ("sed 2d leaf.pem", "malformed"),
    ] {
        assert_rejected(import_pem(&directory.run(command)), CERTIFICATE_FIELD, fragment);
    }
    let too_many: String = (0..17u8).map(|number| x509::certificate_to_pem(&[number])).collect();
    assert_rejected(import_pem(&too_many), CERTIFICATE_FIELD, "limit is 16");
    assert_rejected(import_bundle(BundleInput::default()), CERTIFICATE_FIELD, "send one certificate");
    assert_rejected(directory.import_bundle(&["lower", "leaf"]), "secrets.private_key", "does not match");
}

#[test]
fn a_certificate_with_an_unsupported_key_can_be_imported() {
    let directory = create_chain();
    for key in ["ed448", "rsa:1024"] {
        let command = format!("openssl req -x509 -newkey {key} -nodes -keyout key -subj /C=12/CN=odd 2>log");
        let self_signed = import_pem(&directory.run(&command)).unwrap();
        assert!(self_signed.certificates.certificate.is_self_signed());
        let signed =
            import_pem(&directory.run(&format!("{command} -CA root.pem -CAkey root.key; cat root.pem"))).unwrap();
        assert_eq!(format_subjects(&signed), "CN=odd,C=12 |  | CN=root");
    }
}

#[test]
fn a_ca_whose_leaves_openssl_would_reject_is_rejected_with_the_cause() {
    let directory = TestDirectory::new();
    directory.create_with_openssl("root", None, CA_EXTENSIONS);
    for (extensions, fragment) in [
        ("basicConstraints=critical,CA:FALSE".into(), "not a CA"),
        ("basicConstraints=critical,CA:TRUE".into(), "usage keyCertSign"),
        (CA_EXTENSIONS.replace("keyCertSign,", ""), "usage keyCertSign"),
        (CA_EXTENSIONS.replacen("critical,", "", 1), "basicConstraints critical"),
        (format!("{CA_EXTENSIONS}\nsubjectKeyIdentifier=none"), "no subject key identifier"),
        (format!("{CA_EXTENSIONS}\nauthorityKeyIdentifier=none"), "no authority key identifier"),
        (format!("{CA_EXTENSIONS}\n1.2.3.4=critical,ASN1:NULL"), "1.2.3.4 critical"),
    ] {
        directory.create_with_openssl("ca", Some("root"), &extensions);
        assert_rejected(directory.check_can_issue(&["ca"]), CERTIFICATE_FIELD, fragment);
        directory.create_with_openssl("sub", Some("ca"), CA_EXTENSIONS);
        assert_rejected(directory.check_can_issue(&["sub", "ca"]), CERTIFICATE_FIELD, fragment);
        directory.try_run("openssl verify -x509_strict -CAfile root.pem -untrusted ca.pem sub.pem").unwrap_err();
    }
    let root = directory.import_bundle(&["root"]).unwrap().certificates;
    assert_rejected(root.check_can_issue(days_from_now(31)), CERTIFICATE_FIELD, "expired");
    assert_rejected(root.check_can_issue(now().minus(Duration::days(1))), CERTIFICATE_FIELD, "not valid before");
    directory.create_with_openssl("ca", None, &CA_EXTENSIONS.replace(",cRLSign", ""));
    assert_rejected(directory.check_can_issue(&["ca"]), CERTIFICATE_FIELD, "usage cRLSign");
}

#[test]
fn pkcs12_files_from_openssl_import_like_pem() {
    let directory = create_chain();
    let expected = directory.import_bundle(&["lower", "upper", "root"]).unwrap();
    let export = |options: &str| {
        directory.run(&format!(
            "cat root.pem upper.pem >chain; openssl pkcs12 -export -in lower.pem -inkey lower.key -certfile chain \
             {options} | openssl base64"
        ))
    };
    for (options, passphrase) in [
        ("-passout pass:sésame", Some("sésame")),
        ("-passout pass:sésame -legacy", Some("sésame")),
        ("-passout pass:", None),
        ("-passout pass: -keypbe NONE -certpbe NONE -nomac", None),
    ] {
        let bundle = import_pkcs12(&export(options), passphrase).expect(options);
        assert_eq!(format_subjects(&bundle), format_subjects(&expected));
        assert_eq!(bundle.key.unwrap().as_pkcs8(), expected.key.as_ref().unwrap().as_pkcs8());
    }
    let encrypted = export("-passout pass:secret");
    assert_rejected(import_pkcs12(&encrypted, Some("wrong")), "secrets.passphrase", "does not decrypt");
    assert_rejected(import_pkcs12(&encrypted, None), "secrets.passphrase", "is encrypted");
    assert_rejected(import_pkcs12("not base64!", None), "secrets.pkcs12", "base64");
    assert_rejected(import_pkcs12("AAAA", None), "secrets.pkcs12", "keytool");
    let expensive = export("-passout pass:secret -keypbe NONE -certpbe NONE -iter 1000001");
    assert_rejected(import_pkcs12(&expensive, Some("secret")), "secrets.pkcs12", "iterations");
}

#[test]
fn openssl_reads_exported_pkcs12_files() {
    let directory = create_chain();
    let ImportedBundle { certificates: CertificateBundle { certificate, chain, .. }, key } =
        directory.import_bundle(&["leaf", "lower"]).unwrap();
    let (key, chain_der) = (key.unwrap(), [certificate.der(), chain[0].der()]);
    for (encryption, cipher) in [(Pkcs12Encryption::Aes, "AES-256-CBC"), (Pkcs12Encryption::Legacy, "TripleDES")] {
        let file = export_pkcs12("web", &key, &chain_der, "sésame", encryption).unwrap();
        directory.write("web.p12", &file);
        let content = directory.run("openssl pkcs12 -in web.p12 -passin pass:sésame -nodes -info");
        assert_contains_all(
            &content,
            &[cipher, "friendlyName: web", &directory.read_text("leaf.pem"), &directory.read_text("lower.pem")],
        );
        assert_eq!(PrivateKey::import(&content, None).unwrap().as_pkcs8(), key.as_pkcs8());
        let imported = import_pkcs12(&BASE64_STANDARD.encode(file), Some("sésame")).unwrap();
        assert_eq!(imported.certificates.certificate, certificate);
    }
    assert_rejected(export_pkcs12("web", &key, &chain_der, "\u{1f511}", Pkcs12Encryption::Aes), "password", "emoji");
}
