//! Issued SSH certificates, verified with ssh-keygen, ssh and sshd.

use base64::prelude::*;

use crate::support::*;

#[tokio::test]
async fn sshd_and_ssh_accept_certificates_of_every_key_algorithm() {
    let server = Server::start().await;
    let sshd = Sshd::new(&server).await;
    for algorithm in ["ed25519", "ecdsa-p256", "ecdsa-p384", "ecdsa-p521", "rsa-2048", "rsa-3072", "rsa-4096"] {
        let (host, key) = (format!("{SSH}/host"), json!({"algorithm": algorithm}));
        server.put_spec(ALICE, json!({"type": "user", "principals": ["alice"], "key": key})).await;
        server.put_spec(&host, json!({"type": "host", "principals": ["Host.Internal"], "key": key})).await;
        for path in [ALICE, &host] {
            assert_eq!(server.get_status(path).await["normalized"]["key"]["algorithm"], algorithm);
        }
        sshd.install_host_certificate(&server, &host).await;
        sshd.assert_login_succeeds(&Sshd::download_identity(&server, ALICE).await);
    }
}

#[tokio::test]
async fn sshd_enforces_options_and_principals_for_caller_key() {
    let (server, identity) = (Server::start().await, ScratchDir::new());
    let sshd = Sshd::new(&server).await;
    let spec = json!({"type": "user", "principals": ["alice"], "public_key": identity.generate_ssh_key("id")});
    let issue_certificate = async |overrides: Value| {
        let response = server.put_spec(ALICE, merge(&spec, overrides)).await;
        identity.write("id-cert.pub", response["status"]["certificate"].str());
    };
    issue_certificate(
        json!({"options": ["source-address=127.0.0.0/8"], "not_before": "always", "not_after": "forever"}),
    )
    .await;
    sshd.assert_login_succeeds(&identity);
    issue_certificate(json!({"options": ["force-command=echo forced"]})).await;
    assert_eq!(sshd.login(&identity).unwrap(), "forced\n");
    issue_certificate(json!({"options": ["source-address=192.0.2.0/24"]})).await;
    sshd.assert_login_fails(&identity, "not from a permitted source address");
    issue_certificate(json!({"principals": ["Alice"]})).await;
    sshd.assert_login_fails(&identity, "does not contain an authorized principal");

    issue_certificate(json!({})).await;
    let other_host = format!("{SSH}/other");
    server
        .put_spec(&other_host, json!({"type": "host", "principals": ["other.internal"]}))
        .await
        .assert_action("created");
    sshd.install_host_certificate(&server, &other_host).await;
    sshd.assert_login_fails(&identity, "not a listed principal");
}

#[tokio::test]
async fn options_match_ssh_keygen_semantics() {
    let (server, files) = (Server::start().await, ScratchDir::new());
    files.generate_ssh_key("ca");
    let public_key = files.generate_ssh_key("id");
    let cases: [&[&str]; 7] = [
        &[],
        &["clear"],
        &["no-pty", "no-x11-forwarding"],
        &["clear", "permit-port-forwarding", "permit-user-rc"],
        &["force-command=/bin/echo a=b", "source-address=10.0.0.0/8"],
        &["verify-required", "no-touch-required"],
        &["critical:z@example.com=1", "critical:a@example.com", "extension:login@example.com=alice"],
    ];
    for options in cases {
        let spec = json!({"type": "user", "principals": ["alice"], "public_key": public_key, "options": options});
        files.write("ours.pub", server.put_spec(ALICE, spec).await["status"]["certificate"].str());
        let flags: String = options.iter().map(|option| format!(" -O '{option}'")).collect();
        files.run_shell(&format!("ssh-keygen -s ca -I alice -n alice{flags} id.pub"));
        let dump_certificate = |file| files.run_shell(&format!("ssh-keygen -Lf {file} | sed -n '/Principals/,$p'"));
        assert_eq!(dump_certificate("ours.pub"), dump_certificate("id-cert.pub"), "{options:?}");
    }
}

#[tokio::test]
async fn status_matches_certificate() {
    let (server, files) = (Server::start().await, ScratchDir::new());
    let response = server.put_spec(format!("{SSH}/db"), json!({"type": "host", "principals": ["DB.Internal"]})).await;
    let status = &response["status"];
    assert_eq!(status["ca"].str().trim(), server.download(format!("{SSH_ISSUERS}/host/ca.pub")).await.trim());
    assert_eq!(status["certificate"].str().lines().count(), 1);
    assert_ne!(status["serial"].str().parse::<u64>().unwrap(), 0);
    files.write("cert.pub", status["certificate"].str());
    let text = files.run_shell("ssh-keygen -Lf cert.pub");
    let [from, to] = ["not_before", "not_after"].map(|date| status[date].str().trim_end_matches('Z'));
    for part in
        ["host certificate", "Key ID: \"db\"", " db.internal\n", "Critical Options: (none)", "Extensions: (none)"]
    {
        assert_contains(&text, part);
    }
    assert_contains(&text, &format!("Serial: {}\n        Valid: from {from} to {to}\n", status["serial"].str()));
    assert_contains(
        &files.run_shell("cut -d' ' -f2 cert.pub | openssl base64 -d -A | openssl sha256"),
        status["fingerprint"].str(),
    );
}

#[tokio::test]
async fn security_key_is_certified() {
    let (server, files) = (Server::start().await, ScratchDir::new());
    let ed25519_blob = BASE64_STANDARD.decode(files.generate_ssh_key("id").split(' ').nth(1).unwrap()).unwrap();
    let algorithm = "sk-ssh-ed25519@openssh.com";
    let encode_string = |bytes: &[u8]| [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
    let blob = [
        encode_string(algorithm.as_bytes()),
        encode_string(&ed25519_blob[ed25519_blob.len() - 32..]),
        encode_string(b"ssh:"),
    ]
    .concat();
    let public_key = format!("{algorithm} {}", BASE64_STANDARD.encode(blob));
    server
        .put_spec(ALICE, json!({"type": "user", "principals": ["alice"], "public_key": public_key}))
        .await
        .assert_action("created");
    files.write("cert.pub", server.download(format!("{ALICE}/cert.pub")).await);
    assert_contains(
        &files.run_shell("ssh-keygen -Lf cert.pub"),
        "sk-ssh-ed25519-cert-v01@openssh.com user certificate",
    );
}

#[tokio::test]
async fn certificate_without_principals_has_warning() {
    let server = Server::start().await;
    let response =
        server.put_spec(ALICE, json!({"type": "user", "any_principal": true})).await.assert_action("created");
    assert_contains(&response["status"]["warnings"].to_string(), "OpenSSH");
}
