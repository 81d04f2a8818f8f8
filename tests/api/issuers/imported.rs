//! Importing an existing CA.

use base64::prelude::*;
use x509_parser::prelude::{CertificateRevocationList, FromDer, X509Certificate};

use super::*;

#[tokio::test]
async fn ca_import_is_unchanged_in_every_key_format() {
    let (server, external) = (Server::start().await, ScratchDir::new());
    external.run_shell(
        "openssl genrsa -out rsa.key 2048; openssl genpkey -algorithm ed25519 -out ed.key
                openssl ecparam -genkey -name secp384r1 -out ec.key",
    );
    assert_contains(&external.read("ec.key"), "EC PARAMETERS");
    for name in ["rsa", "ec", "ed"] {
        generate_external_ca(&external, name, "");
        let (path, certificate) = (format!("{X509_ISSUERS}/{name}"), external.read(&format!("{name}.pem")));
        let convert_key = |command: &str| external.run_shell(&format!("openssl {command} -in {name}.key"));
        let encrypt_key = |cipher: &str| {
            let key = convert_key(&format!("pkcs8 -topk8 {cipher} -passout 'pass:pass wörd'"));
            json!({"private_key": key, "passphrase": "pass wörd"})
        };
        let original_key = external.read(&format!("{name}.key"));
        let first = server
            .put(&path, import_body(&certificate, json!({"private_key": original_key})))
            .await
            .assert_action("created");
        let mut formats = vec![
            json!({"private_key": convert_key("pkey")}),
            json!({"private_key": format!("Bag Attributes\n{certificate}{original_key}").replace('\n', "\r\n")}),
            encrypt_key("-v2 aes-256-cbc"),
            encrypt_key("-v2 des3"),
            encrypt_key("-scrypt"),
            json!(null),
        ];
        if name != "ed" {
            formats.push(json!({"private_key": convert_key("pkey -traditional")}));
        }
        for secrets in formats {
            assert_eq!(
                server.put(&path, import_body(&certificate, secrets)).await.assert_action("unchanged")["status"],
                first["status"]
            );
        }
        external.run_shell(&format!(
            "openssl pkcs12 -export -in {name}.pem -inkey {name}.key -passout pass:secret -out ca.p12"
        ));
        let pkcs12_secrets =
            json!({"pkcs12": BASE64_STANDARD.encode(external.read_bytes("ca.p12")), "passphrase": "secret"});
        server
            .put(&path, json!({"spec": {"import": true}, "secrets": pkcs12_secrets}))
            .await
            .assert_action("unchanged");

        server.put_spec(WEB, leaf_spec(name)).await;
        let files = download_files(&server, WEB).await;
        files.write("ca.pem", certificate);
        files.verify_certificate("");
    }
}

#[tokio::test]
async fn chain_is_accepted_in_any_order() {
    let (server, external) = (Server::start().await, ScratchDir::new());
    generate_external_ca(&external, "root", "");
    generate_external_ca(&external, "middle", "-CA root.pem -CAkey root.key");
    generate_external_ca(&external, "low", "-CA middle.pem -CAkey middle.key");
    let orders = ["root.pem low.pem middle.pem", "low.pem middle.pem root.pem", "middle.pem root.pem low.pem low.pem"];
    for (order, action) in orders.into_iter().zip(["created", "unchanged", "unchanged"]) {
        let body =
            import_body(&external.run_shell(&format!("cat {order}")), json!({"private_key": external.read("low.key")}));
        server.put(CUSTOM, body).await.assert_action(action);
    }
    let leaf = server.put_spec(WEB, leaf_spec("custom")).await.assert_action("created");
    assert_eq!(
        decode_pem_blocks(leaf["status"]["chain"].str()),
        decode_pem_blocks(&external.run_shell("cat low.pem middle.pem"))
    );
    assert_eq!(decode_pem_blocks(leaf["status"]["ca"].str()), decode_pem_blocks(&external.read("root.pem")));
    download_files(&server, WEB).await.verify_certificate("");
}

#[tokio::test]
async fn unusable_ca_is_rejected_with_cause() {
    let (server, external) = (InProcessServer::start().await, ScratchDir::new());
    generate_external_ca(&external, "good", "");
    generate_external_ca(&external, "old", "-days 1");
    generate_external_leaf(&external, "leaf", "-addext basicConstraints=critical,CA:FALSE");
    generate_external_leaf(
        &external,
        "mute",
        "-addext basicConstraints=critical,CA:TRUE -addext keyUsage=digitalSignature",
    );
    external.run_shell("openssl genrsa -out weak.key 1024");
    generate_external_ca(&external, "weak", "");
    server.advance_clock(2 * DAY);
    let cases = [
        ("leaf", "leaf", "is not a CA"),
        ("good", "leaf", "does not match"),
        ("old", "old", "expired"),
        ("mute", "mute", "lacks the key usage keyCertSign"),
        ("weak", "weak", "2048"),
    ];
    for (certificate, key, cause) in cases {
        let secrets = json!({"private_key": external.read(&format!("{key}.key"))});
        let response = server.put(CUSTOM, import_body(&external.read(&format!("{certificate}.pem")), secrets)).await;
        assert_contains(
            &response.assert_error(422, "invalid_spec")["errors"].pluck("message").concat().replace(',', ""),
            cause,
        );
    }
    server
        .put(CUSTOM, import_body(&external.read("good.pem"), json!({})))
        .await
        .assert_field_error(422, "secrets.private_key");
    server.get(CUSTOM).await.assert_status(404);
}

#[tokio::test]
async fn undecryptable_key_is_rejected_with_hint() {
    let (server, external) = (Server::start().await, ScratchDir::new());
    generate_external_ca(&external, "ca", "");
    let encrypt_key =
        |command: &str| external.run_shell(&format!("openssl {command} -in ca.key -passout pass:open-sesame"));
    let mut excessive_iterations = decode_pem(&encrypt_key("pkcs8 -topk8 -iter 32768"));
    let count_offset = excessive_iterations.windows(5).position(|bytes| bytes == [2, 3, 0, 0x80, 0]).unwrap();
    excessive_iterations[count_offset + 2] = 0x7f;
    let cases = [
        (encrypt_key("pkcs8 -topk8"), "", "passphrase"),
        (encrypt_key("pkcs8 -topk8"), "open-barley", "passphrase"),
        (encrypt_key("ec -aes256"), "open-sesame", "openssl "),
        (pem::encode(&pem::Pem::new("ENCRYPTED PRIVATE KEY", excessive_iterations)), "open-sesame", "iterations"),
        (external.run_shell("openssl pkey -in ca.key -pubout"), "", "private key"),
    ];
    for (key, passphrase, hint) in cases {
        let body = import_body(&external.read("ca.pem"), json!({"private_key": key, "passphrase": passphrase}));
        let response = server.put(CUSTOM, body).await.assert_error(422, "invalid_spec");
        assert_contains(&response["errors"].pluck("message").concat(), hint);
        assert_not_contains(&response.text(), "open-");
    }
}

#[tokio::test]
async fn issuer_name_matches_unusual_ca_subject_byte_for_byte() {
    let (server, external) = (Server::start().await, ScratchDir::new());
    // The first mask produces PrintableString and T61String, and the second only BMPString.
    for (name, mask) in [("teletex", "default"), ("wide", "MASK:0x800"), ("utf8", "utf8only")] {
        external.write("odd.cnf", format!("[req]\ndistinguished_name=dn\nstring_mask={mask}\n[dn]\n"));
        let subject = "/DC=com/DC=example/OU=b/OU=a/O=Köln+L=Bonn/emailAddress=ca@example.com/CN=Odd  CA";
        generate_external_ca(
            &external,
            name,
            &format!("-config odd.cnf -utf8 -multivalue-rdn -subj '{subject}' -addext subjectKeyIdentifier=0102030405"),
        );
        let (issuer, ca) = (format!("{X509_ISSUERS}/{name}"), external.read(&format!("{name}.pem")));
        server
            .put(&issuer, import_body(&ca, json!({"private_key": external.read(&format!("{name}.key"))})))
            .await
            .assert_action("created");
        let [valid_path, revoked_path] = ["good", "bad"].map(|leaf| format!("{X509}/{name}-{leaf}"));
        for path in [&valid_path, &revoked_path] {
            server.put_spec(path, leaf_spec(name)).await.assert_action("created");
        }
        server.post(format!("{revoked_path}/revoke"), json!({})).await.assert_status(200);
        let (crl, status) =
            (server.get(format!("{issuer}/crl")).await.assert_status(200).bytes, server.get_status(&valid_path).await);

        let (ca, leaf) = (decode_pem(&ca), decode_pem(status["certificate"].str()));
        let subject = X509Certificate::from_der(&ca).unwrap().1.subject().as_raw().to_vec();
        assert_eq!(X509Certificate::from_der(&leaf).unwrap().1.issuer().as_raw(), subject);
        assert_eq!(CertificateRevocationList::from_der(&crl).unwrap().1.issuer().as_raw(), subject);

        webpki_verify(&status, wall_clock_now(), Some(&crl)).unwrap();
        assert_eq!(
            webpki_verify(&server.get_status(&revoked_path).await, wall_clock_now(), Some(&crl)),
            Err(webpki::Error::CertRevoked)
        );
        let files = download_files(&server, &valid_path).await;
        files.write("crl.pem", server.download(format!("{issuer}/crl.pem")).await);
        files.verify_certificate("-crl_check -CRLfile crl.pem");
    }
}

#[tokio::test]
async fn constraints_of_imported_ca_are_enforced() {
    let (server, external) = (Server::start().await, ScratchDir::new());
    let constraints = "-addext basicConstraints=critical,CA:TRUE,pathlen:0 \
                       -addext keyUsage=critical,keyCertSign,cRLSign \
                       -addext 'nameConstraints=critical,permitted;DNS:internal'";
    generate_external_leaf(&external, "ca", constraints);
    server
        .put(CUSTOM, import_body(&external.read("ca.pem"), json!({"private_key": external.read("ca.key")})))
        .await
        .assert_action("created");
    server.put_spec(WEB, leaf_spec("custom")).await.assert_action("created");
    server.put_spec(WEB, json!({"issuer": "custom", "sans": ["example.com"]})).await.assert_error(422, "invalid_spec");
    let child_spec = json!({"parent": "custom", "subject": {"CN": "Under"}});
    server.put_spec(format!("{X509_ISSUERS}/under"), child_spec).await.assert_field_error(422, "spec.parent");
}

#[tokio::test]
async fn importing_different_key_requires_higher_key_version() {
    let (server, external) = (Server::start().await, ScratchDir::new());
    let body = |name: &str, overrides| {
        generate_external_ca(&external, name, "");
        let body = import_body(
            &external.read(&format!("{name}.pem")),
            json!({"private_key": external.read(&format!("{name}.key"))}),
        );
        merge(&body, json!({"spec": merge(&body["spec"], overrides)}))
    };
    server.put(CUSTOM, body("first", json!({}))).await.assert_action("created");
    server.put_spec(WEB, leaf_spec("custom")).await.assert_action("created");
    server.put(CUSTOM, body("first", json!({}))).await.assert_action("reissued");
    server.put_spec(WEB, leaf_spec("custom")).await.assert_action("unchanged");
    server.put(CUSTOM, body("second", json!({}))).await.assert_error(409, "key_version_required");
    server
        .put(CUSTOM, body("second", json!({"key_version": 2, "activate_after": "0s"})))
        .await
        .assert_action("reissued");
    server.put_spec(WEB, leaf_spec("custom")).await.assert_reissued(&["issuer_changed"]);
}

#[tokio::test]
async fn ssh_ca_is_imported_from_encrypted_openssh_key() {
    let (server, external) = (Server::start().await, ScratchDir::new());
    let sshd = Sshd::new(&server).await;
    for (name, options) in [("ed25519", ""), ("ecdsa", "-b 521"), ("rsa", "-b 2048")] {
        external.run_shell(&format!("ssh-keygen -q -t {name} {options} -a 2 -N open-sesame -f {name}"));
        let put = |passphrase: &str| {
            let secrets = json!({"private_key": external.read(name), "passphrase": passphrase});
            server.put(format!("{SSH_ISSUERS}/{name}"), json!({"spec": {"import": true}, "secrets": secrets}))
        };
        assert_contains(&put("open-barley").await.assert_error(422, "invalid_spec").text(), "passphrase");
        put("open-sesame").await.assert_action("created");
        external.run_shell(&format!("ssh-keygen -q -p -P open-sesame -N '' -f {name}"));
        put("").await.assert_action("unchanged");
        server.put_spec(format!("{SSH_ISSUERS}/{name}"), json!({"import": true})).await.assert_action("unchanged");

        sshd.set_user_ca(&external.read(&format!("{name}.pub")));
        server.put_spec(ALICE, json!({"type": "user", "principals": ["alice"], "issuer": name})).await;
        sshd.assert_login_succeeds(&Sshd::download_identity(&server, ALICE).await);
    }
}

fn import_body(certificate: &str, secrets: Value) -> Value {
    json!({"spec": {"import": true, "certificate": certificate}, "secrets": secrets})
}
