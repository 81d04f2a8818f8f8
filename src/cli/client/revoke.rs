//! `steadycert revoke`.

use anyhow::ensure;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{connection::ConnectionArgs, selector::ResourceSelector};
use crate::{cli::terminal, spec::RevocationReason};

pub const EXAMPLE: &str = "Examples:
  steadycert revoke web --reason key_compromise
  steadycert revoke --kind ssh --serial 4211930127741";

#[derive(clap::Args)]
pub struct RevokeArgs {
    #[command(flatten)]
    selector: ResourceSelector,
    /// The revocation reason: key_compromise, ca_compromise, affiliation_changed, superseded, cessation_of_operation or
    /// privilege_withdrawn
    #[arg(long, default_value = "unspecified")]
    reason: RevocationReason,
    /// Print the server's response as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: ConnectionArgs,
}

#[derive(Serialize, Deserialize)]
struct RevokeResponse {
    changed: bool,
    revoked: Vec<String>,
}

impl RevokeArgs {
    pub async fn run(self) -> anyhow::Result<()> {
        ensure!(
            self.selector.kind.is_certificate(),
            "only certificates can be revoked: pass `--kind x509` or `--kind ssh`"
        );
        let path = self.selector.to_path()?;
        let client = self.connection.build_client()?;
        let request = client.build_request(Method::POST, path.collection, &[path.identifier, "revoke"], &[]);
        let response: RevokeResponse = client.fetch_json(request.json(&json!({ "reason": self.reason }))).await?;
        if self.json {
            return Ok(terminal::print_json(&response)?);
        }
        let lines = if response.changed {
            response.revoked.iter().map(|serial| format!("Revoked {}\n", terminal::escape_text(serial))).collect()
        } else {
            "No changes: there are no certificates to revoke.\n".to_owned()
        };
        Ok(terminal::print_stdout(&lines)?)
    }
}
