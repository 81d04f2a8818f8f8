//! Key and certificate files that `apply` writes.

use nix::unistd::{getegid, geteuid, getgroups};

use super::host::*;
use crate::support::*;

#[tokio::test]
async fn x509_files_verify_and_second_run_modifies_nothing() {
    let server = Server::start().await;
    let roles = "{key: a/b/key, cert: a/cert, chain: a/chain, fullchain: a/full, ca: a/ca, crl: a/crl}";
    let host =
        Host::new(&server, &format!("x509_certificates: {{web: {{spec: {{sans: [web.internal]}}, files: {roles}}}}}"));
    let script = ["-c", "umask 077; exec \"$0\" apply -f certs.yaml", env!("CARGO_BIN_EXE_steadycert")];
    CliOutput::capture(host.program_command("sh").args(script)).assert_exit_code(0);

    host.run_shell("openssl verify -x509_strict -crl_check -CRLfile a/crl -CAfile a/ca -untrusted a/chain a/cert");
    host.assert_key_matches("a/b/key", "a/cert");
    assert_eq!(host.read("a/full"), server.download(format!("{X509}/web/fullchain.pem")).await);
    assert_eq!(["a", "a/b", "a/b/key", "a/cert"].map(|name| host.file_mode(name)), [0o755, 0o755, 0o600, 0o644]);
    assert_ne!(server.get(format!("{X509}/web/key.pem")).await.status, 200, "the private key was sent to the server");

    let before = host.snapshot();
    assert_eq!(host.apply(&["--detailed-exitcode"]).assert_exit_code(0).stdout, "No changes: 1 unchanged.\n");
    assert_eq!(host.snapshot(), before);
    host.assert_no_temp_files();
}

#[tokio::test]
async fn ssh_files_are_valid_for_openssh_and_krl_tracks_revocations() {
    let server = Server::start().await;
    let document = "
ssh_certificates:
  host:
    spec: {type: host, principals: [alpha.internal]}
    files:
      key: host_key
      cert: host_key-cert.pub
      ca: {path: user_ca.pub, issuer: user}
      krl: {path: revoked, issuer: user}
  me:
    spec: {type: user, principals: [deploy]}
    files: {key: id, cert: id-cert.pub, ca: own_ca.pub}
";
    let host = Host::new(&server, document);
    host.generate_ssh_key("id");
    let existing_key = host.read("id");
    host.apply(&[]).assert_exit_code(0);

    let fingerprint = |file: &str| host.run_shell(&format!("ssh-keygen -l -f {file} | cut -d' ' -f2"));
    host.run_shell("ssh-keygen -y -f host_key > made.pub");
    assert_eq!(fingerprint("made.pub"), fingerprint("host_key-cert.pub"));
    assert_eq!(fingerprint("id.pub"), fingerprint("id-cert.pub"));
    assert_contains(&host.run_shell("ssh-keygen -L -f id-cert.pub"), fingerprint("user_ca.pub").trim());
    assert_eq!((host.read("id"), host.read("own_ca.pub")), (existing_key, host.read("user_ca.pub")));
    assert_eq!(host.apply_json(&[])["changed"], false);

    host.run_shell("ssh-keygen -Q -f revoked id-cert.pub");
    host.run_cli(&["revoke", "--kind", "ssh", "me"]).assert_exit_code(0);
    let report = host.apply(&["--json"]).assert_exit_code(1).json();
    assert_eq!(report["ssh_certificates"]["me"]["error"]["code"], "revoked");
    assert_contains(&host.assert_shell_fails("ssh-keygen -Q -f revoked id-cert.pub"), "REVOKED");
}

#[tokio::test]
async fn file_drift_is_repaired_without_reissue() {
    let server = Server::start().await;
    // Root can chown a file to any user. Other users can only change its group to one that they belong to.
    let (owner, group) = match geteuid().is_root() {
        true => (NOBODY, NOBODY),
        false => (geteuid().as_raw(), getgroups().unwrap().last().unwrap_or(&getegid()).as_raw()),
    };
    let host = Host::new(
        &server,
        &WEB_DOCUMENT.replace("web.key", &format!("web.key, owner: {owner}, group: {group}, mode: 0640")),
    );
    host.apply(&[]).assert_exit_code(0);
    let read_state = || host.run_shell("stat -c '%u %g %a' tls/*; cat tls/*");
    let expected_state = read_state();
    assert_contains(&expected_state, &format!("{owner} {group} 640"));

    host.run_shell("chown \"$(id -u):$(id -g)\" tls/web.key; chmod 666 tls/*");
    let web = &host.apply_json(&[])["x509_certificates"]["web"];
    assert_eq!((&web["action"], &web["changed"]), (&json!("unchanged"), &json!(true)));
    assert_eq!(web["files"]["fullchain"]["diff"], json!([{"field": "mode", "before": "0666", "after": "0644"}]));
    assert_eq!((read_state(), host.reload_count()), (expected_state, 1), "an attribute change must not run on_change");

    // Attributes that the document does not specify are preserved when the content is replaced.
    host.run_shell(&format!("chown {owner}:{group} tls/web.crt"));
    let expected_state = read_state();
    host.run_shell("echo > tls/web.crt");
    host.apply(&["--detailed-exitcode"]).assert_exit_code(2);
    assert_eq!((read_state(), host.reload_count()), (expected_state, 2));
}

#[tokio::test]
async fn existing_key_is_never_overwritten() {
    let server = Server::start().await;
    let other = "  other: {spec: {sans: [other.internal]}, files: {cert: other.crt}}\n";
    let host = Host::new(&server, &format!("{WEB_DOCUMENT}{other}"));
    host.run_shell("mkdir tls");
    let unusable = [
        ("echo damaged > tls/web.key", "no private key"),
        (": > tls/web.key", "no private key"),
        ("openssl genpkey -algorithm ed25519 -aes128 -pass pass:secret -out tls/web.key", "has a passphrase"),
    ];
    for (setup_script, message) in unusable {
        host.run_shell(setup_script);
        let key = host.read("tls/web.key");
        host.apply(&[]).assert_fails_with(message);
        assert_eq!((host.read("tls/web.key"), host.run_shell("ls -A tls").as_str()), (key, "web.key\n"));
    }
    assert!(host.exists("other.crt"), "a failed entry blocked another entry");
    server.get(format!("{X509}/web")).await.assert_status(404);

    host.run_shell("openssl genrsa -traditional -out tls/web.key 2048");
    let key = host.read("tls/web.key");
    let document_with_algorithm =
        |algorithm| WEB_DOCUMENT.replace("spec: {", &format!("spec: {{key: {{algorithm: {algorithm}}}, "));
    host.write_document(&document_with_algorithm("rsa-3072"));
    host.apply(&[]).assert_fails_with("is rsa-2048 but the spec requests rsa-3072");
    host.write_document(&document_with_algorithm("RSA-2048"));
    host.apply(&[]).assert_exit_code(0);
    host.assert_key_matches("tls/web.key", "tls/web.crt");

    host.write_document(&WEB_DOCUMENT.replace("web.key", "new.key").replace("web.crt", "web.key"));
    host.apply(&[]).assert_fails_with("contains a private key");
    assert_eq!(host.read("tls/web.key"), key);
}

#[tokio::test]
async fn deleted_key_is_regenerated_with_spec_algorithm() {
    let server = Server::start().await;
    let host = Host::new(&server, WEB_DOCUMENT);
    host.apply(&[]).assert_exit_code(0);
    host.run_shell("rm tls/web.key");
    host.write_document(&WEB_DOCUMENT.replace("spec: {", "spec: {key: {algorithm: ecdsa-p384}, "));
    assert_contains(&host.apply(&["--dry-run"]).assert_exit_code(0).stdout, "-> (a new key)");
    assert_eq!(host.apply_json(&[])["x509_certificates"]["web"]["action"], "reissued");
    assert_contains(&host.run_shell("openssl pkey -in tls/web.key -noout -text_pub"), "P-384");
    host.assert_key_matches("tls/web.key", "tls/web.crt");
}

#[tokio::test]
async fn entries_can_share_file_only_with_identical_content_and_attributes() {
    let server = Server::start().await;
    let entry = |name: &str, spec: &str, files: &str| {
        format!("  {name}: {{spec: {{sans: [{name}.internal], {spec}}}, files: {{{files}}}}}\n")
    };
    let build_document = |second: String| {
        format!("x509_certificates:\n{}{second}", entry("a", "", "key: key, cert: a.crt, chain: chain"))
    };
    let host = Host::new(&server, &build_document(entry("b", "", "key: key, cert: b.crt, chain: chain")));
    host.apply(&[]).assert_exit_code(0);
    host.assert_key_matches("key", "a.crt");
    host.assert_key_matches("key", "b.crt");

    host.run_shell("ln -s a.crt alias.crt");
    host.write_document(&build_document(entry("b", "", "cert: alias.crt")));
    host.apply(&[]).assert_fails_with("and so is x509_certificates.a.files.cert");
    host.write_document(&build_document(entry("b", "", "chain: {path: chain, mode: 0600}")));
    host.apply(&[]).assert_fails_with("the same owner, group and mode");

    let before = host.run_shell("cat b.crt chain");
    host.write_document(&build_document(entry("b", "issuer: root", "key: key, cert: b.crt, chain: chain")));
    host.apply(&[]).assert_fails_with("other content");
    host.apply(&["--dry-run"]).assert_fails_with("other content");
    assert_eq!(host.run_shell("cat b.crt chain"), before, "an entry's files were partially replaced");
    host.assert_no_temp_files();
}

#[tokio::test]
async fn symlinks_are_followed_and_preserved_unless_owned_by_another_user() {
    let server = Server::start().await;
    let host = Host::new(&server, WEB_DOCUMENT);
    host.run_shell("mkdir real store; ln -s real tls; ln -s ../store/crt real/web.crt");
    host.apply(&[]).assert_exit_code(0);
    host.run_shell("test -L tls; test -L real/web.crt");
    host.assert_key_matches("real/web.key", "store/crt");

    host.run_shell("rm store/crt; ln -s ../real/web.crt store/crt");
    host.apply(&[]).assert_fails_with("loop");
    host.run_shell("rm store/crt; mkfifo store/crt");
    host.apply(&[]).assert_fails_with("not a regular file");
    host.run_shell("rm store/crt");
    // Only root can create a symlink that another user owns.
    if geteuid().is_root() {
        host.run_shell(&format!("chown -h {NOBODY} real/web.crt"));
        host.apply(&[]).assert_fails_with("another user's symbolic link");
        assert!(!host.exists("store/crt"));
    }
}

#[tokio::test]
async fn permission_errors_are_reported_before_signing() {
    let server = Server::start().await;
    let host = Host::new(&server, WEB_DOCUMENT);
    host.run_shell("mkdir -m 555 tls");
    host.apply_unprivileged(&["--dry-run"]).assert_fails_with("is not writable");
    host.apply_unprivileged(&[]).assert_fails_with("is not writable");
    host.run_shell("chmod 755 tls");
    host.write_document(&WEB_DOCUMENT.replace("web.key", "web.key, owner: root"));
    host.apply_unprivileged(&[]).assert_fails_with("cannot set its owner");
    host.write_document(&WEB_DOCUMENT.replace("web.key", "web.key, group: no-such-group"));
    host.apply_unprivileged(&[]).assert_fails_with("no group `no-such-group`");
    assert_eq!((server.list_items(X509).await, host.run_shell("ls -A tls").as_str()), (json!([]), ""));

    host.write_document(WEB_DOCUMENT);
    host.apply_unprivileged(&[]).assert_exit_code(0);
    host.run_shell("chmod 000 tls/web.key");
    host.apply_unprivileged(&[]).assert_fails_with("cannot read");
}

#[tokio::test]
async fn large_run_uses_few_file_descriptors_and_reloads_once() {
    let server = Server::start().await;
    let entry = |n| {
        let files = format!("{{key: {n}/key, cert: {n}/crt, ca: ca.pem}}");
        format!("  n{n}: {{spec: {{sans: [n{n}.internal]}}, files: {files}, on_change: *reload}}\n")
    };
    let entries: String = (0..600).map(entry).collect();
    let host =
        Host::new(&server, &format!("x-reload: &reload [sh, -c, 'echo >> reloads']\nx509_certificates:\n{entries}"));
    let script = ["-c", "ulimit -S -n 128; exec \"$0\" apply -f certs.yaml", env!("CARGO_BIN_EXE_steadycert")];
    assert_contains(
        &CliOutput::capture(host.program_command("sh").args(script)).assert_exit_code(0).stdout,
        "Applied: 600 created, 1201 files changed.",
    );
    assert_eq!(host.apply(&[]).assert_exit_code(0).stdout, "No changes: 600 unchanged.\n");
    assert_eq!(host.run_shell("openssl sha256 -r */key | cut -c -64 | sort -u | grep -c ."), "600\n", "duplicate keys");
    host.assert_key_matches("599/key", "599/crt");
    assert_eq!(host.reload_count(), 1);
    host.assert_no_temp_files();
}

#[tokio::test]
async fn krl_is_updated_when_host_certificate_is_revoked() {
    let server = Server::start().await;
    let document = "
ssh_certificates:
  host:
    spec: {type: host, principals: [alpha.internal]}
    files: {key: key, cert: key-cert.pub, krl: {path: revoked, issuer: user}}
    on_change: [sh, -c, 'echo >> reloads']
";
    let host = Host::new(&server, document);
    host.apply(&[]).assert_exit_code(0);
    let alice = server.put_spec(ALICE, json!({"type": "user", "principals": ["alice"]})).await.assert_action("created");
    host.write("alice-cert.pub", alice["status"]["certificate"].str());
    let host_certificate = host.read("key-cert.pub");
    for name in ["host", "alice"] {
        host.run_cli(&["revoke", "--kind", "ssh", name]).assert_exit_code(0);
    }
    for flags in [&["--json", "--dry-run"][..], &["--json"]] {
        let entry = &host.apply(flags).assert_exit_code(1).json()["ssh_certificates"]["host"];
        assert_eq!((entry["error"]["code"].str(), entry["files"]["krl"]["content"].str()), ("revoked", "replaced"));
    }
    assert_contains(&host.assert_shell_fails("ssh-keygen -Q -f revoked alice-cert.pub"), "REVOKED");
    assert_eq!((host.reload_count(), host.read("key-cert.pub")), (2, host_certificate));
}

#[tokio::test]
async fn ca_file_is_never_replaced_with_empty_content() {
    let server = Server::start().await;
    let host = Host::new(&server, "");
    generate_external_ca(&host, "root", "");
    generate_external_leaf(&host, "web", "-CA root.pem -CAkey root.key");
    let (root, spec) = (host.read("root.pem"), json!({"import": true, "certificate": host.read("web.pem")}));
    host.write_document(
        &json!({"x509_certificates": {"web": {"spec": spec, "files": {"ca": "root.pem"}}}}).to_string(),
    );
    host.apply(&[]).assert_fails_with("no root");
    assert_eq!(host.read("root.pem"), root);
    assert_contains(
        server.get(format!("{WEB}/ca.pem")).await.assert_error(404, "not_found")["detail"].str(),
        "no root",
    );
}

#[tokio::test]
async fn key_replaced_while_waiting_for_lock_is_not_certified() {
    let server = Server::start().await;
    let host = Host::new(&server, WEB_DOCUMENT);
    host.run_shell("mkdir tls");
    host.generate_openssl_key("tls/web.key");
    let directory = std::fs::File::open(host.path("tls")).unwrap();
    directory.lock().unwrap();
    let run = host.spawn(&[]);
    run.wait_for_output("stderr", "Waiting for another run").await;
    host.generate_openssl_key("tls/web.key");
    drop(directory);
    run.wait_for_exit().await.assert_fails_with("was replaced during the run");
    host.apply(&[]).assert_exit_code(0);
    host.assert_key_matches("tls/web.key", "tls/web.crt");
    assert_eq!(server.get_status(WEB).await["generation"], 1);
}
