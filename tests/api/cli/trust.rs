//! The `ca`, `crl` and `krl` files across rotations, revocations and a change of CA.

use super::host::*;
use crate::support::*;

const DOCUMENT: &str = "
x509_certificates:
  web:
    spec: {sans: [web.internal]}
    files: {key: web.key, fullchain: web.crt, ca: ca.pem, crl: crl.pem}
ssh_certificates:
  alice:
    spec: {type: user, principals: [alice]}
    files: {key: id, cert: id-cert.pub, ca: ca.pub, krl: krl}
";
const READ_FILES: &str = "cat web.crt ca.pem crl.pem id-cert.pub ca.pub; cksum krl";
const VERIFY: &str = "openssl verify -x509_strict -crl_check_all -CRLfile crl.pem -CAfile ca.pem -untrusted web.crt";
const ROOT: &str = "/v1/x509/issuers/root";
const USER_CA: &str = "/v1/ssh/issuers/user";

async fn rotate_issuer(server: &Client, path: &str, key_version: u32, activate_after: &str) {
    let spec = server.get(path).await.assert_status(200)["spec"].clone();
    let spec = merge(&spec, json!({"key_version": key_version, "activate_after": activate_after}));
    server.put_spec(path, spec).await.assert_status(200);
}

async fn retire_previous_keys(server: &Client, path: &str) {
    for key in server.get_status(path).await["keys"].array().iter().filter(|key| key["state"] == "previous") {
        server.post(format!("{path}/keys/{}/retire?force=true", key["id"].str()), json!({})).await.assert_status(200);
    }
}

fn list_error_codes(output: CliOutput) -> [Value; 2] {
    let report = output.assert_exit_code(1).json();
    [&report["x509_certificates"]["web"], &report["ssh_certificates"]["alice"]]
        .map(|entry| entry["error"]["code"].clone())
}

#[tokio::test]
async fn anchors_of_another_installation_require_replace_trust() {
    let (first_server, second_server) = (Server::start().await, Server::start().await);
    let first_host = Host::new(&first_server, DOCUMENT);
    first_host.apply(&[]).assert_exit_code(0);
    let host = Host::new(&second_server, DOCUMENT);
    host.run_shell(&format!("cp -a '{}'/. .", first_host.path("").display()));
    let original_files = host.run_shell(READ_FILES);

    // The certificates exist on the second server only after the first real run.
    for flags in [&["--json", "--dry-run"][..], &["--json"], &["--json", "--dry-run"], &["--json"]] {
        assert_eq!(list_error_codes(host.apply(flags)), ["unrelated_trust_anchors"; 2], "{flags:?}");
        assert_eq!(host.run_shell(READ_FILES), original_files);
    }
    host.apply(&["--watch", "--replace-trust"]).assert_fails_with("cannot be used with");
    host.apply(&["--replace-trust"]).assert_exit_code(0);
    assert_eq!(host.read("ca.pem"), second_server.download(format!("{ROOT}/ca.pem")).await);
    assert_eq!(host.read("ca.pub"), second_server.download(format!("{USER_CA}/ca.pub")).await);
    host.run_shell(&format!("{VERIFY} web.crt"));

    // A file without any anchor is repaired.
    host.run_shell("echo damaged > ca.pem; : > ca.pub");
    host.apply(&["--detailed-exitcode"]).assert_exit_code(2);
}

#[tokio::test]
async fn host_that_missed_whole_rotations_needs_no_flag() {
    let server = Server::start().await;
    let host = Host::new(&server, DOCUMENT);
    host.apply(&[]).assert_exit_code(0);
    let old_anchors = [host.read("ca.pem"), host.read("ca.pub")];
    for (path, key_version) in [(ROOT, 2), (ROOT, 3), (USER_CA, 2), (USER_CA, 3)] {
        rotate_issuer(&server, path, key_version, "0s").await;
        retire_previous_keys(&server, path).await;
    }
    host.apply(&["--dry-run"]).assert_exit_code(0);
    host.apply(&[]).assert_exit_code(0);
    assert_not_contains(&host.read("ca.pem"), &old_anchors[0]);
    assert_not_contains(&host.read("ca.pub"), &old_anchors[1]);
    host.run_shell(&format!("{VERIFY} web.crt"));
}

#[tokio::test]
async fn changed_issuer_requires_replace_trust_only_under_another_root() {
    let server = Server::start().await;
    let host = Host::new(&server, DOCUMENT);
    host.apply(&[]).assert_exit_code(0);
    for (name, spec) in [("sibling", json!({"parent": "root"})), ("other", json!({}))] {
        server.put_spec(format!("{X509_ISSUERS}/{name}"), spec).await.assert_action("created");
    }
    host.write_document(&DOCUMENT.replace("{sans:", "{issuer: sibling, sans:"));
    host.apply(&[]).assert_exit_code(0);

    let original_files = host.run_shell(READ_FILES);
    host.write_document(&DOCUMENT.replace("{sans:", "{issuer: other, sans:"));
    host.apply(&["--dry-run"]).assert_fails_with("--replace-trust");
    host.apply(&[]).assert_fails_with("--replace-trust");
    assert_eq!(host.run_shell(READ_FILES), original_files);
    host.apply(&["--replace-trust"]).assert_exit_code(0);
    host.run_shell(&format!("{VERIFY} web.crt"));
}

#[tokio::test]
async fn crl_covers_imported_root_of_external_issuer() {
    let server = Server::start().await;
    let host = Host::new(&server, &DOCUMENT.replace("{sans:", "{issuer: issuing, sans:"));
    host.write(
        "ca.ext",
        "basicConstraints=critical,CA:TRUE\nkeyUsage=critical,keyCertSign,cRLSign\nsubjectKeyIdentifier=hash\n",
    );
    host.generate_openssl_key("corp.key");
    host.run_shell("openssl x509 -new -key corp.key -subj '/CN=Corp Root' -days 3650 -extfile ca.ext -out corp.pem");
    let spec = json!({"import": true, "certificate": host.read("corp.pem")});
    let body = json!({"spec": spec, "secrets": {"private_key": host.read("corp.key")}});
    server.put(format!("{X509_ISSUERS}/corp"), body).await.assert_action("created");
    let (path, spec) = (format!("{X509_ISSUERS}/issuing"), json!({"external": true, "subject": {"CN": "Issuing CA"}}));
    host.write("issuing.csr", server.put_spec(&path, &spec).await.assert_action("created")["status"]["csr"].str());
    let chain = host.run_shell(
        "openssl x509 -req -in issuing.csr -CA corp.pem -CAkey corp.key -days 999 -extfile ca.ext; cat corp.pem",
    );
    server.put_spec(&path, merge(&spec, json!({"certificate": chain}))).await.assert_status(200);

    host.apply(&[]).assert_exit_code(0);
    host.run_shell(&format!("{VERIFY} web.crt"));
}

#[tokio::test]
async fn issuer_files_are_updated_after_own_certificate_is_revoked() {
    let server = Server::start().await;
    // Only the policy names the issuers, and the token cannot read it or the certificates.
    server.put_spec(format!("{X509_ISSUERS}/shop"), json!({"parent": "root"})).await.assert_action("created");
    let ssh_ca = format!("{SSH_ISSUERS}/staff");
    server.put_spec(&ssh_ca, json!({})).await.assert_action("created");
    let policy = json!({
        "x509": {"issuers": ["shop"], "sans": ["web.internal"], "defaults": {"issuer": "shop"}},
        "ssh": {"issuers": ["staff"], "types": ["user"], "principals": ["alice"], "defaults": {"issuer": "staff"}},
    });
    server.put_spec("/v1/policies/shop", policy).await.assert_action("created");
    let grant = json!({"policies": ["shop"], "names": ["web", "alice"], "actions": ["write"]});
    let token = server.put_spec("/v1/tokens/shop", grant).await.assert_action("created");
    let host =
        Host::new(&server.with_token(token["secret"].str()), &DOCUMENT.replace("spec: {", "spec: {policy: shop, "));
    host.apply(&[]).assert_exit_code(0);
    host.run_shell(&format!("{VERIFY} web.crt; ssh-keygen -Q -f krl id-cert.pub"));
    let certificates = host.run_shell("cat web.crt id-cert.pub");

    for path in [WEB, ALICE] {
        server.post(format!("{path}/revoke"), json!({})).await.assert_status(200);
    }
    for path in [ROOT, &ssh_ca] {
        rotate_issuer(&server, path, 2, "7d").await;
    }
    assert_eq!(list_error_codes(host.apply(&["--json"])), ["revoked"; 2]);
    assert_contains(&host.assert_shell_fails(&format!("{VERIFY} web.crt")), "certificate revoked");
    assert_contains(&host.assert_shell_fails("ssh-keygen -Q -f krl id-cert.pub"), "REVOKED");
    assert_eq!(host.run_shell("grep -c BEGIN ca.pem; grep -c ^ssh- ca.pub"), "2\n2\n");
    assert_eq!(host.run_shell("cat web.crt id-cert.pub"), certificates);
}

/// Installs examples/apply under the host's directory instead of `/etc`, and follows docs/rotation.md.
#[tokio::test]
async fn shipped_example_survives_root_rotation_over_tls() {
    let server = Server::start_with(&["--tls", "on"]).await;
    let host = Host::new(&server, "");
    let read_example = |name: &str| {
        let text = std::fs::read_to_string(format!("{}/examples/apply/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        text.replace("/etc/", &format!("{}/", host.path("etc").display()))
    };
    host.run_shell("mkdir -p bin etc/steadycert; printf '#!/bin/sh\\n' > bin/systemctl; chmod +x bin/systemctl");
    host.write("policy.yaml", read_example("policy.yaml"));
    host.write("etc/steadycert/certs.yaml", read_example("certs.yaml"));
    host.write("etc/steadycert/ca.pem", server.env.files.read("data/ca.pem"));
    host.run_cli(&["apply", "-f", "policy.yaml", "--ca-file", "etc/steadycert/ca.pem"]).assert_exit_code(0);
    let token = server.request("PUT", "/v1/tokens/alpha").body(read_example("token.json")).await.assert_status(201);
    host.write("etc/steadycert/token", token["secret"].str());

    let unit = read_example("steadycert-apply.service");
    let list_settings = |prefix: &'static str| unit.lines().filter_map(move |line| line.strip_prefix(prefix));
    let deploy = || {
        let arguments = list_settings("ExecStart=").flat_map(|line| line.split(' ').skip(1));
        let mut command = host.command(&arguments.filter(|argument| *argument != "--watch").collect::<Vec<_>>());
        command.envs(list_settings("Environment=").filter_map(|setting| setting.split_once('=')));
        command.env("STEADYCERT_URL", &server.url).env("PATH", host.path("bin")).env_remove("STEADYCERT_TOKEN");
        CliOutput::capture(&mut command).assert_exit_code(0);
        host.run_shell(
            "cd etc; openssl verify -CAfile steadycert/ca.pem -untrusted nginx/tls/web.crt nginx/tls/web.crt",
        );
        host.read("etc/steadycert/ca.pem").matches("BEGIN").count()
    };
    assert_eq!(deploy(), 1);
    let writable: Vec<_> = list_settings("ReadWritePaths=").flat_map(|line| line.split(' ')).collect();
    for path in host.run_shell(&format!("find '{}' -type f", host.path("etc").display())).lines() {
        assert!(writable.iter().any(|directory| path.starts_with(directory.trim_start_matches('-'))), "{path}");
    }

    host.run_shell("cp etc/steadycert/ca.pem old.pem");
    rotate_issuer(&server, ROOT, 2, "7d").await;
    assert_eq!(deploy(), 2);
    let admin = Client::new(&server.url, &server.env.admin_token(), &host.read_bytes("etc/steadycert/ca.pem"));
    rotate_issuer(&admin, ROOT, 2, "0s").await;
    let probe = format!("curl -sS --noproxy '*' --cacert old.pem {}/healthz", server.url);
    wait_until("a TLS chain to the new root", async || (!host.try_shell(&probe).succeeded).then_some(())).await;
    assert_eq!(deploy(), 2);
    retire_previous_keys(&admin, ROOT).await;
    assert_eq!((deploy(), deploy()), (1, 1));
}
