//! The output of `apply`, and its agreement with `--dry-run`.

use super::host::*;
use crate::support::*;

#[tokio::test]
async fn dry_run_writes_nothing_even_for_missing_key() {
    let server = Server::start().await;
    let host = Host::new(&server, WEB_DOCUMENT);
    let before = host.snapshot();
    let plan = host.apply(&["--dry-run", "--detailed-exitcode"]).assert_exit_code(2).stdout;
    let expected = "\
+ X.509 certificate web will be created
    sans: web.internal
    + key HERE/tls/web.key (mode 0600)
    + fullchain HERE/tls/web.crt (mode 0644)

> sh -c \"echo >> reloads\" will run

Plan: 1 to create, 2 files to change.
";
    assert_eq!(plan.replace(host.run_shell("pwd -P").trim(), "HERE"), expected);
    assert_eq!((host.snapshot(), server.list_items(X509).await), (before, json!([])));
}

#[tokio::test]
async fn dry_run_predicts_certificate_and_file_changes() {
    let server = Server::start().await;
    let document = WEB_DOCUMENT.replace("      key:", "      ca: tls/ca.pem\n      key:");
    let host = Host::new(&server, &document);
    host.apply(&[]).assert_exit_code(0);
    host.run_shell("chmod 644 tls/web.key");
    host.write_document(&document.replace("[web.internal]", "[www.internal], lifetime: 30d, renew_before: 10d"));

    let before = host.snapshot();
    let expected = "\
~ X.509 certificate web will be reissued: its spec changed
    lifetime: 90d -> 30d
    renew_before: 30d -> 10d
    sans:
      - DNS:web.internal
      + DNS:www.internal
    ~ key HERE/tls/web.key (mode 0644 -> 0600)
    ~ fullchain HERE/tls/web.crt (new content)

> sh -c \"echo >> reloads\" will run

Plan: 1 to reissue, 2 files to change.
";
    assert_eq!(
        host.apply(&["--dry-run"]).assert_exit_code(0).stdout.replace(host.run_shell("pwd -P").trim(), "HERE"),
        expected
    );
    let planned = host.apply_json(&["--dry-run"]);
    assert_eq!(host.snapshot(), before);

    let applied = host.apply_json(&[]);
    for key in ["changed", "action", "reasons", "diff", "files"] {
        assert_eq!(planned["x509_certificates"]["web"][key], applied["x509_certificates"]["web"][key], "{key}");
    }
    assert_eq!(planned["on_change"], applied["on_change"]);
}

#[tokio::test]
async fn one_document_creates_issuers_policies_and_certificates() {
    let server = Server::start().await;
    let document = "
x509_certificates:
  web:
    spec: {sans: [web.shop.internal], issuer: shop, policy: shop}
    files: {key: key, fullchain: crt, ca: ca, crl: crl}
policies:
  shop: {spec: {x509: {issuers: [shop], sans: ['*.shop.internal']}}}
x509_issuers:
  shop: {spec: {parent: top, subject: {CN: Shop}}}
  top: {spec: {subject: {CN: Top}}}
";
    let host = Host::new(&server, document);
    assert_contains(&host.apply(&["--dry-run"]).assert_exit_code(0).stdout, "Plan: 4 to create, 4 files to change.");
    assert_contains(&host.apply(&[]).assert_exit_code(0).stdout, "Applied: 4 created, 4 files changed.");
    host.run_shell("openssl verify -CAfile ca -untrusted crt crt");
    host.apply(&["--detailed-exitcode"]).assert_exit_code(0);

    host.write_document(&document.replace("{CN: Top}", "{CN: Top}, key_version: 2, activate_after: 1d"));
    let ca = |report: Value| report["x509_certificates"]["web"]["files"]["ca"]["content"].clone();
    assert_eq!(ca(host.apply_json(&["--dry-run"])), "replaced");
    assert_eq!(host.apply_json(&["--dry-run"])["x509_certificates"]["web"]["files"]["crl"]["content"], "unknown");
    assert_eq!(ca(host.apply_json(&[])), "replaced");
}

#[tokio::test]
async fn detailed_exitcode_distinguishes_failure_from_changes() {
    let server = Server::start().await;
    let host = Host::new(&server, WEB_DOCUMENT);
    host.apply(&["--detailed-exitcode", "--no-such-flag"]).assert_exit_code(1);
    host.apply(&[]).assert_exit_code(0);
    host.run_cli(&["revoke", "web"]).assert_exit_code(0);
    host.write_document(&format!("{WEB_DOCUMENT}  other: {{spec: {{sans: [other.internal]}}}}"));
    let run = host.apply(&["--detailed-exitcode"]).assert_fails_with("X.509 certificate web: ");
    assert_contains(&run.stdout, "Incomplete: 1 created, 1 failed.");
}

#[tokio::test]
async fn control_characters_are_escaped_in_output() {
    let server = Server::start().await;
    let document = "x509_certificates:\n  web:\n    spec: {sans: [web.internal]}\n    labels: {note: \"a\\u202eb\"}\n";
    let host = Host::new(&server, &format!("{document}    secrets: {{\"\\e[2J\\x9b\\n\": 1}}"));
    let rejected = host.apply(&["--json"]).assert_fails_with("\\u{1b}[2J\\u{9b}\\n");
    host.write_document(document);
    let outputs = [
        rejected,
        host.apply(&[]).assert_exit_code(0),
        host.run_cli(&["get", "web"]),
        host.run_cli(&["get", "web", "--json"]),
    ];
    for run in &outputs {
        assert!(!format!("{}{}", run.stdout, run.stderr).contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{run:?}");
    }
    assert_contains(&outputs[2].stdout, "a\\u{202e}b");
    assert_eq!(outputs[3].json()["labels"]["note"], "a\u{202e}b");

    let coloured = CliOutput::capture(host.apply_command(&[]).env("CLICOLOR_FORCE", "1"));
    assert_contains(&coloured.stdout, "\u{1b}[32m");
}

#[tokio::test]
async fn terminal_output_has_colour_and_progress_bar() {
    let server = Server::start().await;
    let host = Host::new(&server, WEB_DOCUMENT);
    host.run_shell("mkdir tls");
    // The run blocks while its directory is locked.
    let directory = std::fs::File::open(host.path("tls")).unwrap();
    directory.lock().unwrap();
    let mut terminal = host.program_command("script");
    terminal.args(["-qefc", r#""$BINARY" apply -f certs.yaml"#, "screen"]);
    terminal.env("TERM", "xterm").env("BINARY", env!("CARGO_BIN_EXE_steadycert"));
    let run = std::thread::spawn(move || CliOutput::capture(&mut terminal));
    wait_until("the progress bar", async || {
        (host.exists("screen") && host.read("screen").contains("1/1")).then_some(())
    })
    .await;
    directory.unlock().unwrap();
    assert_contains(&run.join().unwrap().assert_exit_code(0).stdout, "\u{1b}[32m");
}

#[tokio::test]
async fn dry_run_of_unrelated_issuer_rotation_predicts_no_change_or_reload() {
    let server = Server::start().await;
    let document_with =
        |spec| format!("{WEB_DOCUMENT}x509_issuers: {{other: {{spec: {{subject: {{CN: Other}}, {spec}}}}}}}");
    let host = Host::new(&server, &document_with(""));
    host.apply(&[]).assert_exit_code(0);
    host.write_document(&document_with("key_version: 2, activate_after: 1d"));
    let plan = host.apply_json(&["--dry-run"]);
    assert_eq!((&plan["x509_certificates"]["web"]["changed"], &plan["on_change"]), (&json!(false), &json!([])));
}
