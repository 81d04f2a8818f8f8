//! Issued X.509 certificates, verified with OpenSSL.

use crate::support::*;

#[tokio::test]
async fn every_key_algorithm_verifies_and_completes_tls_handshake() {
    let server = Server::start().await;
    let algorithms = [
        ("ecdsa-p256", "NIST CURVE: P-256"),
        ("ecdsa-p384", "NIST CURVE: P-384"),
        ("ecdsa-p521", "NIST CURVE: P-521"),
        ("ed25519", "ED25519 Private-Key"),
        ("rsa-2048", "(2048 bit"),
        ("rsa-3072", "(3072 bit"),
        ("rsa-4096", "(4096 bit"),
    ];
    for (algorithm, key_description) in algorithms {
        let path = format!("{X509}/{algorithm}");
        let response = server.put_spec(&path, json!({"sans": ["web.internal"], "key": {"algorithm": algorithm}})).await;
        assert_eq!(
            dump_x509_text(&response.assert_action("created")).contains("Key Encipherment"),
            algorithm.starts_with("rsa")
        );
        let files = download_files(&server, &path).await;
        files.verify_certificate("-purpose sslserver -verify_hostname web.internal");
        assert_contains(&files.run_shell("openssl pkey -in key.pem -noout -text"), key_description);
        run_tls_handshake(&files, &files).unwrap();
    }
}

#[tokio::test]
async fn caller_key_of_every_type_is_certified_from_csr_or_public_key() {
    let (server, caller_files) = (Server::start().await, ScratchDir::new());
    let curve = |name| format!("ec -pkeyopt ec_paramgen_curve:{name}");
    let requests = [
        curve("P-256"),
        curve("P-384"),
        curve("P-521 -sha512"),
        "ed25519".into(),
        "rsa:2048".into(),
        "rsa:2048 -sha512".into(),
    ];
    for new_key in requests {
        let csr =
            caller_files.run_shell(&format!("openssl req -newkey {new_key} -nodes -keyout key.pem -subj /CN=ignored"));
        let first = server.put_spec(WEB, json!({"sans": ["web.internal"], "csr": csr})).await;
        let public_key = caller_files.run_shell("openssl pkey -in key.pem -pubout");
        server
            .put_spec(WEB, json!({"sans": ["web.internal"], "public_key": public_key}))
            .await
            .assert_action("unchanged")
            .assert_same_certificate(&first);
        let files = download_files(&server, WEB).await;
        assert!(!files.path("key.pem").exists());
        files.write("key.pem", caller_files.read("key.pem"));
        run_tls_handshake(&files, &files).unwrap();
    }
}

#[tokio::test]
async fn csr_provides_only_names_and_only_if_spec_has_none() {
    let (server, caller_files) = (Server::start().await, ScratchDir::new());
    caller_files.generate_openssl_key("key");
    let csr = caller_files.run_shell(
        "openssl req -new -key key -subj /O=Asked/CN=asked.internal -addext subjectAltName=IP:10.9.9.9 \
         -addext basicConstraints=critical,CA:TRUE -addext extendedKeyUsage=codeSigning -addext keyUsage=keyCertSign",
    );
    let text = dump_x509_text(&server.put_spec(WEB, json!({"csr": csr})).await.assert_action("created"));
    for expected in ["Subject: CN=asked.internal,O=Asked\n", "IP Address:10.9.9.9"] {
        assert_contains(&text, expected);
    }
    for unexpected in ["CA:TRUE", "Code Signing", "Certificate Sign"] {
        assert_not_contains(&text, unexpected);
    }
    for names in [json!({"sans": ["a"]}), json!({"subject": {"O": "Mine"}}), json!({"subject_dn": "O=Other"})] {
        let text =
            dump_x509_text(&server.put_spec(WEB, merge(&names, json!({"csr": csr}))).await.assert_action("reissued"));
        assert!(!text.to_lowercase().contains("asked") && !text.contains("10.9.9.9"), "{text}");
    }
}

#[tokio::test]
async fn spec_fields_appear_in_certificate() {
    let server = Server::start().await;
    let cases = [
        (
            json!({"sans": ["Bücher.Internal."]}),
            &["Subject: \n", "Alternative Name: critical", "DNS:xn--bcher-kva.internal\n"][..],
        ),
        (
            json!({"sans": ["localhost"]}),
            &["TLS Web Server Authentication, TLS Web Client Authentication\n", "CA:FALSE"],
        ),
        (json!({"sans": ["10.0.0.5", "::1"]}), &["IP Address:10.0.0.5", "IP Address:0:0:0:0:0:0:0:1"]),
        (
            json!({"sans": ["spiffe://Shop/Web", "Ops@Shop.Internal"]}),
            &["URI:spiffe://Shop/Web", "email:Ops@shop.internal"],
        ),
        (json!({"sans": ["UPN:ops@shop.internal"]}), &["UPN:", ":ops@shop.internal"]),
        (json!({"subject": {"CN": "Web.Internal"}}), &["Subject: CN=Web.Internal\n", "Name: \n", "DNS:web.internal\n"]),
        (json!({"subject": {"CN": "a.internal"}, "sans": ["b.internal"]}), &["  DNS:b.internal\n"]),
        (
            json!({"subject": {"CN": "A, B", "OU": "u", "O": "o", "L": "Ko\u{308}ln", "ST": "s", "C": "de", "serialNumber": "7"}}),
            &["Subject: serialNumber=7,CN=A\\, B,OU=u,O=o,L=Köln,ST=s,C=DE\n"],
        ),
        (json!({"subject_dn": "CN=a,OU=y,OU=x,DC=example"}), &["Subject: CN=a,OU=y,OU=x,DC=example\n"]),
        (json!({"subject_dn": "/OU=y/OU=x/CN=b"}), &["Subject: CN=b,OU=x,OU=y\n"]),
        (json!({"sans": ["a"], "usages": ["codeSigning", "2.999.7"]}), &["Code Signing", "2.999.7"]),
        (
            json!({"sans": ["a"], "key_usages": ["key_agreement"]}),
            &["Key Usage: critical\n                Key Agreement\n"],
        ),
        (
            json!({"sans": ["a"], "extensions": [{"oid": "2.999.1", "value": "DAVoZWxsbw=="}]}),
            &["2.999.1: \n", "hello"],
        ),
        (json!({"sans": ["a"], "issuer": "root"}), &["DNS:a\n"]),
    ];
    for (n, (spec, expected_parts)) in cases.into_iter().enumerate() {
        let path = format!("{X509}/{n}");
        let text = dump_x509_text(&server.put_spec(&path, spec).await.assert_action("created"));
        expected_parts.iter().for_each(|part| assert_contains(&text, part));
        download_files(&server, &path).await.verify_certificate("");
    }
    let critical = json!({"sans": ["a"], "extensions": [{"oid": "2.999.1", "critical": true, "value": "BQA="}]});
    assert_contains(
        &dump_x509_text(&server.put_spec(WEB, critical).await.assert_action("created")),
        "2.999.1: critical",
    );
    let person = server.put_spec(WEB, json!({"subject": {"CN": "Not A Host"}})).await.assert_action("reissued");
    assert_not_contains(&dump_x509_text(&person), "Alternative Name");
}

#[tokio::test]
async fn status_matches_certificate() {
    let server = Server::start().await;
    let mut serials = std::collections::BTreeSet::new();
    for _ in 0..8 {
        let spec = json!({"sans": ["web.internal"], "key": {"reuse": true}});
        let status = server.put_spec(format!("{WEB}?reissue=always"), spec).await["status"].clone();
        let fields = download_files(&server, WEB)
            .await
            .run_shell("openssl x509 -in cert.pem -noout -serial -dates -dateopt iso_8601 -fingerprint -sha256");
        let fields: Vec<&str> = fields.lines().map(|line| line.split_once('=').unwrap().1).collect();
        assert_eq!(status["serial"].str().trim_start_matches('0'), fields[0].to_lowercase().trim_start_matches('0'));
        assert_eq!(status["not_before"], fields[1].replace(' ', "T"));
        assert_eq!(status["not_after"], fields[2].replace(' ', "T"));
        assert_eq!(status["fingerprint"], fields[3].to_lowercase().replace(':', ""));
        assert!((16..=40).contains(&fields[0].len()) && serials.insert(fields[0].to_owned()));
    }
}
