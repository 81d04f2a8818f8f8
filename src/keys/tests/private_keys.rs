use crate::{
    keys::PrivateKey,
    pki::{
        SignatureScheme,
        der::{self, DerWriterExt},
        pem,
        tests::support::*,
    },
    spec::KeyAlgorithm,
};

const KEY_FIELD: &str = "secrets.private_key";
const PASSPHRASE_FIELD: &str = "secrets.passphrase";

#[test]
fn openssl_and_ssh_keygen_read_every_key() {
    let directory = TestDirectory::new();
    for algorithm in ALGORITHMS {
        let key = PrivateKey::generate(algorithm).unwrap();
        directory.write("key.pem", key.to_pem());
        directory.run("openssl pkey -in key.pem -pubout -outform DER -out public.der");
        assert_eq!(directory.read("public.der"), key.public_key().spki());
        assert_eq!(key.to_signer().unwrap().key_type(), algorithm.key_type());

        let stored = PrivateKey::from_pkcs8(key.as_pkcs8()).unwrap();
        let openssh = key.to_openssh("two\nlines").unwrap();
        assert_eq!(stored.to_openssh("two\nlines").unwrap(), openssh);
        assert_eq!(PrivateKey::import(&openssh, None).unwrap().as_pkcs8(), key.as_pkcs8());
        directory.write("id", openssh);
        let public = directory.run("chmod 600 id; ssh-keygen -y -f id");
        assert_eq!(public, format!("{} two lines\n", key.to_ssh_public_key().unwrap()));
        directory.run(
            "ssh-keygen -Y sign -n test -f id <key.pem >sig; ssh-keygen -Y check-novalidate -n test -s sig <key.pem",
        );
    }
}

#[test]
fn every_format_of_a_key_imports_to_the_same_bytes() {
    let directory = TestDirectory::new();
    let common_commands = [
        "openssl pkcs8 -topk8 -in key.pem -passout pass:sésame",
        "openssl pkcs8 -topk8 -v2 des3 -v2prf hmacWithSHA1 -in key.pem -passout pass:sésame",
    ];
    let ec_commands = [
        "openssl ecparam -name secp384r1; openssl ec -in key.pem",
        "openssl ec -in key.pem -conv_form compressed",
        "openssl ec -in key.pem -no_public",
        "openssl ec -in key.pem -param_enc explicit",
        "openssl pkcs8 -topk8 -scrypt -scrypt_N 1024 -in key.pem -passout pass:sésame",
        "openssl req -x509 -key key.pem -subj /CN=a; openssl pkey -in key.pem -text",
    ];
    let rsa_commands = [
        "openssl rsa -in key.pem -traditional",
        "cp key.pem id; chmod 600 id; ssh-keygen -q -p -a 2 -N sésame -f id >&2; cat id",
    ];
    for (algorithm, specific_commands) in [
        (KeyAlgorithm::EcdsaP384, &ec_commands[..]),
        (KeyAlgorithm::Rsa2048, &rsa_commands[..]),
        (KeyAlgorithm::Ed25519, &[]),
    ] {
        let key = PrivateKey::generate(algorithm).unwrap();
        directory.write("key.pem", key.to_pem());
        for command in common_commands.iter().chain(specific_commands) {
            directory.run(&format!("({command}) >converted"));
            let clean = directory.read_text("converted");
            let pasted = format!("\u{feff}  {}", clean.replace('\n', " \r\n\r\n\t"));
            for text in [clean, pasted] {
                assert_eq!(
                    PrivateKey::import(&text, Some("sésame")).expect(command).as_pkcs8(),
                    key.as_pkcs8(),
                    "{command}"
                );
            }
        }
    }
}

#[test]
fn an_ed25519_key_of_version_2_is_converted_to_version_1() {
    let pair = aws_lc_rs::signature::Ed25519KeyPair::generate().unwrap();
    let key = PrivateKey::import(&pem::encode("PRIVATE KEY", pair.to_pkcs8().unwrap().as_ref()), None).unwrap();
    assert_eq!(key.as_pkcs8(), pair.to_pkcs8v1().unwrap().as_ref());
}

#[test]
fn encrypted_openssh_keys_require_their_passphrase() {
    for key_options in ["ed25519", "ecdsa -b 521 -Z aes256-gcm@openssh.com", "ecdsa -Z chacha20-poly1305@openssh.com"] {
        let directory = TestDirectory::new();
        directory.run(&format!("ssh-keygen -t {key_options} -a 2 -N secret -f id"));
        let text = directory.read_text("id");
        let key = PrivateKey::import(&text, Some("secret")).unwrap();
        assert_eq!(key.to_ssh_public_key().unwrap(), directory.read_text("id.pub").parse().unwrap());
        assert_rejected(PrivateKey::import(&text, Some("wrong")), PASSPHRASE_FIELD, "does not decrypt");
        assert_rejected(PrivateKey::import(&text, None), PASSPHRASE_FIELD, "is encrypted");
    }
}

#[test]
fn unsupported_formats_are_rejected_with_the_cause() {
    let directory = TestDirectory::new();
    directory.write("key.pem", generate_p256().to_pem());
    for (command, field, fragment) in [
        ("openssl ec -in key.pem -aes128 -passout pass:secret", KEY_FIELD, "openssl pkcs8 -topk8"),
        ("openssl pkcs8 -topk8 -v1 PBE-SHA1-3DES -in key.pem -passout pass:secret", KEY_FIELD, "openssl pkcs8 -topk8"),
        ("openssl pkcs8 -topk8 -in key.pem -passout pass:other", PASSPHRASE_FIELD, "does not decrypt"),
        ("openssl genrsa 1024", KEY_FIELD, "2,048"),
        ("openssl genrsa -traditional 1024", KEY_FIELD, "2,048"),
        ("ssh-keygen -q -t rsa -b 1024 -N '' -f small; cat small", KEY_FIELD, "2,048"),
        ("ssh-keygen -q -t ed25519 -a 2 -Z 3des-cbc -N secret -f old; cat old", KEY_FIELD, "ssh-keygen -p"),
        ("openssl genpkey -algorithm ed448", KEY_FIELD, "Ed448"),
        ("openssl ecparam -genkey -name secp256k1", KEY_FIELD, "curve"),
        ("echo 'PuTTY-User-Key-File-3: ssh-ed25519'", KEY_FIELD, "puttygen"),
        ("openssl pkey -in key.pem -pubout", KEY_FIELD, "no private key"),
        ("cat key.pem key.pem", KEY_FIELD, "more than one"),
        ("head -n 3 key.pem", KEY_FIELD, "truncated"),
    ] {
        directory.run(&format!("({command}) >converted"));
        assert_rejected(PrivateKey::import(&directory.read_text("converted"), Some("secret")), field, fragment);
    }
}

#[test]
fn key_derivation_cost_is_limited() {
    let import_encrypted = |kdf: &[u64], values: &[u64]| {
        let der = der::encode_sequence(|info| {
            info.next().write_sequence(|scheme| {
                scheme.next().write_arcs(&[1, 2, 840, 113549, 1, 5, 13]);
                scheme.next().write_sequence(|pbes2| {
                    pbes2.next().write_sequence(|derivation| {
                        derivation.next().write_arcs(kdf);
                        derivation.next().write_sequence(|parameters| {
                            parameters.next().write_bytes(&[0; 16]);
                            values.iter().for_each(|value| parameters.next().write_u64(*value));
                        });
                    });
                    pbes2.next().write_sequence(|aes| {
                        aes.next().write_arcs(&[2, 16, 840, 1, 101, 3, 4, 1, 42]);
                        aes.next().write_bytes(&[0; 16]);
                    });
                });
            });
            info.next().write_bytes(&[0; 64]);
        });
        PrivateKey::import(&pem::encode("ENCRYPTED PRIVATE KEY", &der), Some("secret"))
    };
    let scrypt = [1, 3, 6, 1, 4, 1, 11591, 4, 11];
    assert_rejected(
        import_encrypted(&[1, 2, 840, 113549, 1, 5, 12], &[90_000_000]),
        KEY_FIELD,
        "90000000 PBKDF2 iterations",
    );
    assert_rejected(import_encrypted(&scrypt, &[1 << 30, 8, 1]), KEY_FIELD, "scrypt");
    assert_rejected(import_encrypted(&scrypt, &[1 << 14, 8, 1000]), KEY_FIELD, "scrypt");
    for invalid_parameters in [[0, 8, 1], [1, 8, 1], [3, 8, 1], [1 << 40, 0, 1], [1 << 40, 8, 0]] {
        assert!(import_encrypted(&scrypt, &invalid_parameters).unwrap_err().field().is_some());
    }

    let directory = TestDirectory::new();
    directory.run("ssh-keygen -t ed25519 -a 2 -N secret -f id");
    let mut bytes = pem::decode(&directory.read_text("id")).unwrap().remove(0).der;
    // The KDF name is followed by two lengths and 16 bytes of salt.
    let rounds_offset = bytes.windows(6).position(|window| window == b"bcrypt").unwrap() + 6 + 24;
    bytes[rounds_offset..rounds_offset + 4].copy_from_slice(&1_000_000u32.to_be_bytes());
    let expensive = pem::encode("OPENSSH PRIVATE KEY", &bytes);
    assert_rejected(PrivateKey::import(&expensive, Some("secret")), KEY_FIELD, "1000000 bcrypt rounds");
}

#[test]
fn debug_output_has_only_the_key_type_and_other_schemes_are_rejected() {
    assert_eq!(format!("{:?}", generate_p256()), "PrivateKey { type: P256, .. }");
    assert!(generate_p256().to_signer().unwrap().sign(SignatureScheme::EcdsaP384Sha384, b"message").is_err());
}
