//! Parsing an apply document: formats, variables and errors.

use super::host::*;
use crate::support::*;

#[tokio::test]
async fn yaml_json_and_text_encodings_are_equivalent() {
    let server = Server::start().await;
    let plain_yaml = "x509_certificates:
  web:
    spec: {sans: [web.internal], subject: {C: \"NO\", O: Süd}, lifetime: 30d}
    files:
      key: {path: web.key, mode: \"0640\"}
      cert: {path: web.crt}
";
    let host = Host::new(&server, plain_yaml);
    host.apply(&[]).assert_exit_code(0);
    assert_eq!(host.file_mode("web.key"), 0o640);

    let anchored_yaml = "---
# Shared settings.
x-spec: &usual
  lifetime: 90d  # overridden below
  subject:
    C: NO
    O: Süd
x-key: &key {mode: 0640}
x509_certificates:
  web:
    spec:
      <<: *usual
      lifetime: 30d
      sans:
      - web.internal
    files: {key: {<<: *key, path: ./web.key}, cert: ~/web.crt}
ssh_certificates:
...
";
    let json = json!({"x509_certificates": {"web": {
        "spec": {"sans": ["web.internal"], "subject": {"C": "NO", "O": "Süd"}, "lifetime": "30d"},
        "files": {"key": {"path": "web.key", "mode": "640"}, "cert": {"path": "web.crt"}},
    }}});
    let pretty_json = format!("{json:#}").replace("  ", "\t").replace('ü', "\\u00fc");
    for text in [plain_yaml, anchored_yaml, &json.to_string(), &pretty_json] {
        let windows_text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows_text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.trim_end().as_bytes(), windows_text.as_bytes(), &utf16] {
            host.write("certs.yaml", bytes);
            assert_eq!(host.apply_json(&[])["changed"], false, "{text}");
        }
    }
}

#[tokio::test]
async fn errors_report_line_number_and_change_nothing() {
    let server = Server::start().await;
    let host = Host::new(&server, "");
    let entry = |rest: &str| format!("x509_certificates:\n  web.a:\n    spec: {{sans: [a.internal]}}\n{rest}\n");
    let key = |attributes: &str| entry(&format!("    files:\n      key: {{path: tls/a.key, {attributes}}}"));
    let cases = [
        (entry("  web.a: {}"), 4, "duplicate mapping key `web.a`"),
        ("{\"policies\": {\"a\": {},\n\"a\": {}}}".into(), 2, "duplicate mapping key `a`"),
        (entry("  alpha: {}\n  ${hostname}: {}"), 5, "is given twice"),
        (entry("    file: {}"), 4, "did you mean `files`?"),
        (entry("x509_certificate: {}"), 4, "did you mean `x509_certificates`?"),
        (entry("tokens: {ci: {}}"), 4, "cannot be applied"),
        (entry("---\npolicies: {}"), 5, "single YAML document"),
        (entry("    labels: {a: !vault b}"), 4, "unsupported tag"),
        (entry("    labels: {a: ${hostname}}"), 4, "in quotes"),
        (entry("    labels:\n      a: ${env:NOT_SET}"), 5, "`NOT_SET`"),
        (entry("    labels:\n      steadycert.host: beta"), 5, "is set by apply"),
        (entry("    on_change: [\"true\"]"), 4, "there are no `files`"),
        (entry("    files: {cert: a}\n    on_change: systemctl reload nginx"), 5, "must be a list"),
        (entry("    files: {cert: \"${host}.crt\"}"), 4, "neither ${hostname}"),
        (entry("    files:\n      cert:\n        path:/a"), 5, "space after `path:`"),
        (entry("    labels:\u{a0}{a: b, c: d}"), 4, "no-break space"),
        (entry("    files: {cert: tls/}"), 4, "a file's name"),
        (entry("    files:\n      cert: {mode: 0644}"), 5, "path: is required"),
        (entry("    files:\n      krl: a"), 5, "is unknown"),
        (entry("    files:\n      cert: a\n      key: tls/../a"), 5, "give each its own path"),
        (key("mode: 640"), 5, "write it as \"0640\""),
        (key("mode: 0o640"), 5, "write it as \"0640\""),
        (key("mode: 0644"), 5, "to every user"),
        (key("mode: 0680"), 5, "octal digits"),
        (key("mode: \"4600\""), 5, "octal digits"),
        ("policies:\n  a:\n    files: {cert: a}".into(), 3, "for certificates only"),
        ("x509_certificates:\n  a:\n    files: {key: k}\n    spec:\n      csr: x".into(), 5, "with `files.key`"),
        // The server detects the remaining errors.
        (
            key("mode: 0600") + "  b-${hostname}:\n    spec:\n      sans:\n        - b\n        - not a name",
            10,
            "sans[1]",
        ),
        (key("mode: 0600") + "  b:\n    spec: {}", 7, "has no name"),
        (
            "x-a: &a\n  lifetime: 3 months\nx509_certificates:\n  a:\n    spec: {<<: *a, sans: [a]}".into(),
            2,
            "lifetime",
        ),
    ];
    for (document, line, message) in cases {
        host.write_document(&document);
        let run = host.apply(&["--json"]).assert_fails_with(message).assert_fails_with(&format!("certs.yaml:{line}: "));
        let report = run.json();
        assert_eq!((&report["changed"], &report["error"]["errors"][0]["line"]), (&json!(false), &json!(line)));
    }
    assert_eq!(host.run_shell("ls -A"), "certs.yaml\n");
    assert_eq!(server.list_items(X509).await, json!([]));
}

#[tokio::test]
async fn unreadable_or_oversized_document_is_rejected() {
    let server = Server::start().await;
    let host = Host::new(&server, "# nothing\n");
    host.apply(&[]).assert_fails_with("a document is a map");
    host.run_cli(&["apply", "-f", "absent.yaml"]).assert_fails_with("cannot read absent.yaml");
    host.write("certs.yaml", b"policies: {s\xfcd: {}}");
    host.apply(&[]).assert_fails_with("save it as UTF-8");
    host.write_document("x509_certificates:\n  a:\n    secrets: {passphrase: hunter2, passphrase: hunter2}");
    assert_not_contains(&host.apply(&[]).assert_exit_code(1).stderr, "hunter2");

    let names: String = (0..=10_000).map(|n| format!("  n{n}:\n")).collect();
    host.write_document(&format!("policies:\n{names}"));
    host.apply(&[]).assert_fails_with("over the limit of 10000");
    host.write_document(&"#".repeat((32 << 20) + 1));
    host.apply(&[]).assert_fails_with("over the limit of 32 MiB");
}

#[tokio::test]
async fn variables_expand_as_strings_and_claim_placeholders_pass_through() {
    let server = Server::start().await;
    let document = r#"
x-unused: ${env:NOT_SET}
policies:
  hosts-${env:STAGE}:
    spec: {x509: {issuers: [default], sans: ["${hostname}.${env:STAGE}.internal", "${sub}.internal"]}}
x509_certificates:
  web-${hostname}:
    spec: {sans: ["${hostname}.internal"]}
    labels: {note: "${env:NOTE}", number: "${env:NUMBER}", literal: "$${hostname} ${HOME} $5"}
    files: {cert: "${hostname}.crt"}
"#;
    let host = Host::new(&server, document);
    let note = "\"}, admin: true # ${hostname}";
    CliOutput::capture(host.apply_command(&[]).envs([("STAGE", "test"), ("NOTE", note), ("NUMBER", "010")]))
        .assert_exit_code(0);

    let web = server.get(format!("{X509}/web-alpha")).await.assert_status(200);
    assert_eq!(web["spec"], json!({"sans": ["alpha.internal"]}));
    assert_eq!(web["labels"], json!({"note": note, "number": "010", "literal": "${hostname} ${HOME} $5"}));
    assert!(host.exists("alpha.crt"));
    let policy = server.get("/v1/policies/hosts-test").await.assert_status(200);
    assert_eq!(policy["spec"]["x509"]["sans"], json!(["${hostname}.test.internal", "${sub}.internal"]));
}

#[tokio::test]
async fn relative_paths_resolve_against_document_directory_or_cwd_for_stdin() {
    let server = Server::start().await;
    let host = Host::new(&server, WEB_DOCUMENT);
    host.run_shell("mkdir elsewhere");
    CliOutput::capture(host.command(&["apply", "-f", "../certs.yaml"]).current_dir(host.path("elsewhere")))
        .assert_exit_code(0);
    assert_eq!((host.run_shell("ls elsewhere").as_str(), host.reload_count()), ("", 1));

    let document = std::fs::File::open(host.path("certs.yaml")).unwrap();
    CliOutput::capture(host.command(&["apply", "-f", "-", "--detailed-exitcode"]).stdin(document)).assert_exit_code(0);
}
