//! Corrupt input must cause an error on its field: never a panic in a library, nor an internal error.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::{
    keys::{BundleInput, PrivateKey, Result, import_bundle},
    pki::{
        oid, pem,
        tests::support::*,
        x509::{self, Authority},
    },
};

#[track_caller]
fn assert_no_internal_errors<T>(original: &[u8], parse: impl Fn(&[u8]) -> Result<T>) {
    assert!(parse(original).is_ok());
    let mut rejected_count = 0;
    for (index, byte) in (0..original.len()).flat_map(|index| [0, 1, 0xff].map(|byte| (index, byte))) {
        let mut corrupted = original.to_vec();
        corrupted[index] = byte;
        match parse(&corrupted) {
            Err(error) if error.field().is_none() => panic!("{byte} at {index}: {error}"),
            result => rejected_count += usize::from(result.is_err()),
        }
    }
    assert!(rejected_count > 0);
}

#[test]
fn corrupt_keys_cause_no_internal_error() {
    let directory = TestDirectory::new();
    directory.write("key.pem", generate_p256().to_pem());
    for command in [
        "cat key.pem",
        "openssl ec -in key.pem",
        "openssl pkcs8 -topk8 -iter 2 -in key.pem -passout pass:secret",
        "openssl pkcs8 -topk8 -scrypt -scrypt_N 2 -scrypt_r 1 -in key.pem -passout pass:secret",
        "ssh-keygen -q -t ecdsa -N '' -f ecdsa; cat ecdsa",
        "ssh-keygen -q -t ed25519 -N '' -f ed25519; cat ed25519",
    ] {
        let block = pem::decode(&directory.run(command)).unwrap().remove(0);
        assert_no_internal_errors(&block.der, |der| {
            PrivateKey::import(&pem::encode(&block.label, der), Some("secret"))
        });
    }
}

#[test]
fn corrupt_certificates_cause_no_internal_error() {
    let directory = TestDirectory::new();
    let names =
        "subjectAltName=DNS:a.example\nnameConstraints=permitted;IP:10.0.0.0/255.0.0.0,excluded;email:a@b.example";
    directory.create_with_openssl("ca", None, &format!("{CA_EXTENSIONS}\n{names}"));
    let (ca, leaf) = (directory.load_ca(&["ca"]), create_profile("CN=b.example", &["10.0.0.1", "b@b.example"]));
    assert_no_internal_errors(ca.certificate.der(), |der| {
        let pem = x509::certificate_to_pem(der);
        let bundle = import_bundle(BundleInput { certificate_pem: Some(&pem), ..BundleInput::default() })?.certificates;
        bundle.check_can_issue(now())?;
        bundle.certificate.check_public_key(ca.signer.public_key())?;
        Ok(Authority::new(&bundle.certificate, &[])?.check_leaf_names(&leaf.subject, &leaf.sans)?)
    });
    assert!(oid::to_arcs(&x509_parser::asn1_rs::Oid::new(Vec::new().into())).is_empty());
}

#[test]
fn corrupt_pkcs12_files_cause_no_internal_error() {
    let directory = TestDirectory::new();
    directory.create_with_openssl("a", None, "");
    // Without a MAC, the corruption reaches the ciphers.
    directory.run(
        "openssl pkcs12 -export -in a.pem -inkey a.key -passout pass:secret -iter 2 -nomac -certpbe PBE-SHA1-3DES -out p12",
    );
    assert_no_internal_errors(&directory.read("p12"), |der| {
        let base64 = BASE64_STANDARD.encode(der);
        import_bundle(BundleInput {
            pkcs12_base64: Some(&base64),
            passphrase: Some("secret"),
            ..BundleInput::default()
        })
    });
}
