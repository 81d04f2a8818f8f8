//! `list`, `get` and `revoke`, and the connection settings that all client commands share.

use super::host::*;
use crate::support::*;

const DOCUMENT: &str = "
x509_certificates:
  api: {spec: {sans: [a.internal, b.internal, c.internal, d.internal], lifetime: 7d}, labels: {team: r&d}}
  web: {spec: {sans: [web.internal]}, files: {cert: web.crt}}
ssh_certificates:
  deploy: {spec: {type: user, principals: [deploy]}}
";

#[tokio::test]
async fn list_prints_table_and_applies_filters() {
    let server = Server::start().await;
    let host = Host::new(&server, DOCUMENT);
    let report = host.apply_json(&[]);
    let get_not_after = |name: &str| report["x509_certificates"][name]["status"]["not_after"].str();
    let expected = format!(
        "NAME  STATE  EXPIRES               ISSUER   SANS
api   valid  {}  default  DNS:a.internal, DNS:b.internal, DNS:c.internal and 1 more
web   valid  {}  default  DNS:web.internal\n",
        get_not_after("api"),
        get_not_after("web")
    );
    assert_eq!(host.run_cli(&["list"]).assert_exit_code(0).stdout, expected);

    let list_names = |flags: &[&str]| {
        host.run_cli(&[&["list", "--json"], flags].concat()).assert_exit_code(0).json()["items"].pluck("name").join(" ")
    };
    assert_eq!(list_names(&["--expires-within", "30d"]), "api");
    assert_eq!(list_names(&["--label", "team=r&d"]), "api");
    assert_eq!(list_names(&["--san", "web.internal", "--state", "valid", "--issuer", "default"]), "web");
    assert_eq!(list_names(&["-k", "ssh", "--principal", "deploy"]), "deploy");
    assert_eq!(list_names(&["-k", "ssh-issuer"]), "host user");
    assert_contains(&host.run_cli(&["list", "-k", "x509-issuer"]).assert_exit_code(0).stdout, "CN=");
    host.run_cli(&["list", "--expires-within", "30"]).assert_fails_with("expires_within");
}

#[tokio::test]
async fn list_fetches_every_page() {
    let server = Server::start().await;
    let entries: String = (0..1001).map(|n| format!("  n{n}: {{spec: {{sans: [n.internal]}}}}\n")).collect();
    let host = Host::new(&server, &format!("x509_certificates:\n{entries}"));
    assert_contains(&host.apply(&[]).assert_exit_code(0).stdout, "Applied: 1001 created.");
    assert_eq!(host.run_cli(&["list"]).assert_exit_code(0).stdout.lines().count(), 1 + 1001);
}

#[tokio::test]
async fn get_and_revoke_accept_name_or_serial() {
    let server = Server::start().await;
    let host = Host::new(&server, DOCUMENT);
    host.apply(&[]).assert_exit_code(0);
    let web = server.get(format!("{X509}/web")).await.assert_status(200);
    assert_eq!(host.run_cli(&["get", "web", "--json"]).assert_exit_code(0).json(), web.json);
    let table = host.run_cli(&["get", "web"]).assert_exit_code(0).stdout;
    let words: Vec<&str> = table.split_whitespace().take(6).collect();
    assert_eq!(words, ["name", "web", "state", "valid", "sans", "DNS:web.internal"]);
    assert_not_contains(&table, "BEGIN");
    host.run_cli(&["get", "absent"]).assert_fails_with("absent");

    let openssl_serial = host.run_shell("openssl x509 -in web.crt -noout -serial");
    assert_eq!(host.run_cli(&["get", "--serial", &openssl_serial, "--json"]).assert_exit_code(0).json()["name"], "web");
    let revoked = host.run_cli(&["revoke", "--serial", &openssl_serial, "--reason", "superseded"]).assert_exit_code(0);
    assert_eq!(revoked.stdout, format!("Revoked {}\n", web["status"]["serial"].str()));
    assert_eq!(server.get(format!("{X509}/web")).await["status"]["revocation"]["reason"], "superseded");
    assert_eq!(host.run_cli(&["revoke", "web", "--json"]).assert_exit_code(0).json()["changed"], false);
    host.run_cli(&["revoke", "--kind", "policy", "web"]).assert_fails_with("only certificates");
    host.run_cli(&["revoke", "--serial", "../certificates/api"]).assert_exit_code(1);
    assert_eq!(server.get(format!("{X509}/api")).await["status"]["state"], "valid");
}

#[tokio::test]
async fn client_uses_url_token_and_ca_file_settings() {
    let server = Server::start_with(&["--tls=on"]).await;
    let roots = server.env.files.path("data/ca.pem");
    let host = Host::new(&server, WEB_DOCUMENT);
    host.run_shell("openssl req -x509 -newkey ed25519 -nodes -subj /CN=other -keyout other.key -out other.pem");
    host.run_cli(&["list", "--ca-file", "other.pem"]).assert_fails_with("STEADYCERT_CA_FILE");
    host.run_cli(&["list", "--ca-file", "certs.yaml"]).assert_fails_with("no PEM certificate");

    let list = |settings: &[(&str, &str)]| {
        CliOutput::capture(host.command(&["list"]).env("STEADYCERT_CA_FILE", &roots).envs(settings.iter().copied()))
    };
    list(&[("STEADYCERT_URL", &format!("{}/", server.url))]).assert_exit_code(0);
    list(&[("STEADYCERT_URL", "ca.internal:8740")]).assert_fails_with("must be an address");
    list(&[("STEADYCERT_TOKEN", "")]).assert_fails_with("there is no token");
    assert_not_contains(
        &list(&[("STEADYCERT_TOKEN", "not-the-right-token")]).assert_exit_code(1).stderr,
        "not-the-right-token",
    );
    host.write("token", format!("\u{feff}{}\r\n", server.env.admin_token()));
    list(&[("STEADYCERT_TOKEN", "ignored"), ("STEADYCERT_TOKEN_FILE", "token")]).assert_exit_code(0);
}

#[test]
fn help_starts_with_example() {
    for command in ["", "serve", "apply", "list", "get", "revoke", "master-key new", "admin-token reset", "completions"]
    {
        let help = CliOutput::capture(steadycert_command().args(command.split_whitespace()).arg("--help"))
            .assert_exit_code(0)
            .stdout;
        assert!(help.starts_with("Example"), "{help}");
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let files = ScratchDir::new();
    files.write(
        "completions",
        CliOutput::capture(steadycert_command().args(["completions", "bash"])).assert_exit_code(0).stdout,
    );
    let complete = |words: &str| {
        files.run_shell(&format!(
            r#"source completions
               COMP_WORDS=(steadycert {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
               _steadycert steadycert "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}""#
        ))
    };
    assert_eq!(complete("ap"), "apply\n");
    assert_eq!(complete("apply --dr"), "--dry-run\n");
}

#[tokio::test]
async fn example_document_applies_with_host_scoped_token() {
    let server = Server::start().await;
    Host::with_name("admin", &server, include_str!("../../../examples/apply/policy.yaml"))
        .apply(&[])
        .assert_exit_code(0);
    let token = server.request("PUT", "/v1/tokens/alpha").body(include_str!("../../../examples/apply/token.json"));
    let client = server.with_token(token.await.assert_action("created")["secret"].str());
    let document = include_str!("../../../examples/apply/certs.yaml").replace("/etc/", "").replace("systemctl", "echo");

    let host = Host::with_name("alpha", &client, &document);
    assert_eq!(host.apply_json(&[])["on_change"].array().len(), 2);
    host.apply(&["--detailed-exitcode"]).assert_exit_code(0);
    Host::with_name("beta", &client, &document).apply(&[]).assert_fails_with("web-beta");
}
