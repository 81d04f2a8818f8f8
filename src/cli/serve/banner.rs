//! The startup banner: file locations, URLs and an example request. It never contains a secret.

use std::io::Write;
use std::path::Path;

use crate::server::Server;

pub async fn print_banner(server: &Server) {
    let storage = server.storage();
    let roots_file = server.tls_roots_file();
    let url = server.connect_url();
    let (token_location, token_expression) = if server.has_valid_admin_token_file().await {
        (
            storage.admin_token_file.display().to_string(),
            format!("$(cat {})", quote_for_shell(&storage.admin_token_file)),
        )
    } else {
        ("not on this host; `steadycert admin-token reset` generates a new one".into(), "$STEADYCERT_TOKEN".into())
    };
    let mut lines = vec![
        format!("steadycert is listening on {}\n", server.url()),
        format!("  database     {}", storage.location),
        format!("  master key   {} (store a copy separately from the database)", storage.master_key_file.display()),
        format!("  admin token  {token_location}"),
    ];
    lines.extend(roots_file.map(|path| {
        format!("  TLS roots    {} (copy it to clients, for STEADYCERT_CA_FILE or --cacert)", path.display())
    }));
    lines.extend(server.metrics_url().map(|url| format!("  metrics      {url}/metrics")));
    lines.push(format!("  inventory    {url}/ui\n  API docs     {url}/docs\n"));
    lines.push("Request a certificate. Running the command again returns the same certificate:\n".into());
    let cacert_option = roots_file.map(|path| format!(" --cacert {}", quote_for_shell(path))).unwrap_or_default();
    lines.push(format!(
        "curl -sS{cacert_option} -X PUT {url}/v1/x509/certificates/web -H \"Authorization: Bearer {token_expression}\" \
         -d '{{\"spec\": {{\"sans\": [\"web.internal\"]}}}}'\n"
    ));
    // A closed standard output must not stop the server.
    let _ = std::io::stdout().write_all(lines.join("\n").as_bytes());
}

/// Quotes `path` as one word for a POSIX shell.
fn quote_for_shell(path: &Path) -> String {
    let text = path.to_string_lossy();
    if text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/._-".contains(&byte)) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
