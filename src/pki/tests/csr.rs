use super::support::*;
use crate::{
    keys::PrivateKey,
    pki::{
        pem,
        x509::{self, PemKeyParser},
    },
    spec::{
        KeyAlgorithm,
        x509::{KeyParser, Verification},
    },
};

fn get_csr_error(csr: &str) -> String {
    PemKeyParser.parse_csr(csr, Verification::Required).err().expect("the CSR was accepted").to_string()
}

#[test]
fn a_key_has_the_same_bytes_from_any_source() {
    let directory = TestDirectory::new();
    for algorithm in ALGORITHMS {
        let key = PrivateKey::generate(algorithm).unwrap();
        directory.write("key.pem", key.to_pem());
        let (other_format, signature_options): (_, &[_]) = match algorithm {
            KeyAlgorithm::Ed25519 => ("pkey -pubout -text", &[""]),
            KeyAlgorithm::Rsa2048 => (
                "rsa -RSAPublicKey_out",
                &[
                    "-newhdr -sha1",
                    "-sha512",
                    "-sigopt rsa_padding_mode:pss",
                    "-sha384 -sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:digest",
                ],
            ),
            _ => ("ec -pubout -conv_form compressed", &["", "-sha384", "-sha512"]),
        };
        for verification in [Verification::Required, Verification::AlreadyDone] {
            for format in ["pkey -pubout", other_format] {
                let pem = directory.run(&format!("openssl {format} -in key.pem"));
                assert_eq!(PemKeyParser.parse_public_key(&pem, verification).unwrap(), *key.public_key(), "{format}");
            }
            for options in signature_options {
                let csr = directory.run(&format!("openssl req -new -key key.pem -subj /CN=a {options}"));
                assert_eq!(PemKeyParser.parse_csr(&csr, verification).expect(options).key, *key.public_key());
            }
        }
    }
}

#[test]
fn names_are_parsed_from_a_csr_and_other_extensions_are_ignored() {
    let directory = TestDirectory::new();
    directory.write("bmp.cnf", "[req]\ndistinguished_name=dn\nstring_mask=pkix\n[dn]\n");
    let csr = directory.run(&format!(
        "openssl req -new {NEW_P256} -keyout key.pem -config bmp.cnf -utf8 -subj '/OU=b/OU=a/O=Müller+L=Köln/CN=x' \
         -addext basicConstraints=critical,CA:TRUE -addext 1.2.3.4=ASN1:NULL -addext 'subjectAltName=DNS:Web.Example,\
         IP:::1,email:Al@Example.com,URI:spiffe://shop/a,otherName:msUPN;UTF8:al@corp.example' 2>log"
    ));
    let sans = ["web.example", "::1", "Al@example.com", "spiffe://shop/a", "UPN:al@corp.example"];
    let expected = create_profile("/OU=b/OU=a/O=Müller+L=Köln/CN=x", &sans);
    let names = PemKeyParser.parse_csr(&csr, Verification::Required).unwrap().names.unwrap();
    assert_eq!((names.subject, names.sans), (expected.subject, expected.sans));

    let csr = directory.run("openssl req -new -key key.pem -subj /CN=x -addext subjectAltName=RID:1.2.3");
    assert_contains_all(
        &PemKeyParser.parse_csr(&csr, Verification::Required).unwrap().names.err().unwrap().to_string(),
        &["alternative name 1"],
    );
}

#[test]
fn invalid_csrs_and_keys_are_rejected_with_the_cause() {
    let directory = TestDirectory::new();
    let create_csr =
        |options: &str| directory.run(&format!("openssl req -new {options} -nodes -keyout key -subj /CN=a 2>log"));
    assert_contains_all(&get_csr_error(&create_csr("-newkey rsa:1024 -sha1")), &["1024 bits"]);
    assert_contains_all(&get_csr_error(&create_csr("-newkey ed448")), &["Ed448"]);
    assert_contains_all(&get_csr_error(&create_csr("-newkey ec -pkeyopt ec_paramgen_curve:secp256k1")), &["P-256"]);
    assert_contains_all(&get_csr_error(&create_csr(&format!("{NEW_P256} -sha3-256"))), &["-sha256"]);

    let csr = create_csr(NEW_P256);
    assert_contains_all(&get_csr_error(&format!("{csr}{}", directory.read_text("key"))), &["private key"]);
    assert_contains_all(&get_csr_error(&csr.repeat(2)), &["several"]);
    assert_contains_all(
        &PemKeyParser.parse_public_key(&csr, Verification::Required).unwrap_err().to_string(),
        &["`csr`"],
    );

    let mut der = pem::decode(&csr).unwrap().remove(0).der;
    *der.last_mut().unwrap() ^= 1;
    let forged = pem::encode("CERTIFICATE REQUEST", &der);
    assert_contains_all(&get_csr_error(&forged), &["does not verify"]);
    assert!(PemKeyParser.parse_csr(&forged, Verification::AlreadyDone).is_ok());

    let mut off_curve = generate_p256().public_key().spki().to_vec();
    *off_curve.last_mut().unwrap() ^= 1;
    assert_contains_all(
        &PemKeyParser
            .parse_public_key(&pem::encode("PUBLIC KEY", &off_curve), Verification::Required)
            .unwrap_err()
            .to_string(),
        &["malformed"],
    );
}

#[test]
fn a_corrupted_csr_never_yields_another_key_or_other_names() {
    let csr = TestDirectory::new()
        .run(&format!("openssl req -new {NEW_P256} -keyout key -subj /CN=a -addext subjectAltName=DNS:a 2>log"));
    let original = PemKeyParser.parse_csr(&csr, Verification::Required).unwrap();
    let original_names = original.names.unwrap();
    let der = pem::decode(&csr).unwrap().remove(0).der;
    for (index, mask) in (0..der.len()).flat_map(|index| [(index, 0x01), (index, 0x80)]) {
        let mut corrupted = der.clone();
        corrupted[index] ^= mask;
        if let Ok(csr) = PemKeyParser.parse_csr(&pem::encode("CERTIFICATE REQUEST", &corrupted), Verification::Required)
        {
            let names = csr.names.unwrap();
            assert_eq!(
                (&csr.key, &names.subject, &names.sans),
                (&original.key, &original_names.subject, &original_names.sans)
            );
        }
    }
}

#[test]
fn an_external_root_can_sign_a_ca_csr() {
    let (directory, key) = (TestDirectory::new(), generate_p256());
    let subject = "CN=Issuing,OU=b,OU=a".parse().unwrap();
    directory.write("ca.csr", x509::create_ca_csr(&subject, &*key.to_signer().unwrap()).unwrap());
    directory.write("ca.key", key.to_pem());
    directory.create_with_openssl("root", None, CA_EXTENSIONS);
    directory.run(
        "openssl req -x509 -in ca.csr -config /dev/null -CA root.pem -CAkey root.key -copy_extensions copy -out ca.pem",
    );
    directory.issue_leaf("leaf", &directory.load_ca(&["ca", "root"]), &create_web_profile()).unwrap();
    directory.run("openssl verify -x509_strict -CAfile root.pem -untrusted ca.pem leaf.pem");
}
