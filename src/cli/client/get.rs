//! `steadycert get`.

use console::style;
use reqwest::Method;
use serde_json::Value;

use super::{connection::ConnectionArgs, selector::ResourceSelector};
use crate::cli::terminal::{self, FlatField};

pub const EXAMPLE: &str = "Examples:
  steadycert get web
  steadycert get web --json | jq -r .status.certificate
  steadycert get --kind ssh --serial 4211930127741";

/// These fields are printed first. The others follow in alphabetical order.
const LEADING_FIELDS: [&str; 8] =
    ["name", "state", "subject", "sans", "principals", "not_before", "not_after", "renew_at"];
/// Fields whose values are too long for a table.
const HIDDEN_FIELDS: [&str; 4] = ["certificate", "chain", "ca", "csr"];

#[derive(clap::Args)]
pub struct GetArgs {
    #[command(flatten)]
    selector: ResourceSelector,
    /// Print the server's response as JSON, including the certificate
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: ConnectionArgs,
}

impl GetArgs {
    pub async fn run(self) -> anyhow::Result<()> {
        let path = self.selector.to_path()?;
        let client = self.connection.build_client()?;
        let request = client.build_request(Method::GET, path.collection, &[path.identifier], &[]);
        let resource: Value = client.fetch_json(request).await?;
        Ok(if self.json {
            terminal::print_json(&resource)
        } else {
            terminal::print_stdout(&format_resource(&resource))
        }?)
    }
}

fn format_resource(resource: &Value) -> String {
    let has_normalized_spec = resource.pointer("/status/normalized").is_some_and(Value::is_object);
    let mut fields: Vec<FlatField<'_>> = Vec::new();
    for FlatField { path, value } in terminal::flatten_json("", resource) {
        let short_path =
            path.trim_start_matches("status.").trim_start_matches("normalized.").trim_start_matches("spec.");
        // An explicit `not_before` or `not_after` appears in both the spec and the status.
        let is_duplicate = fields.iter().any(|field| field.path == short_path && field.value == value);
        if !(has_normalized_spec && path.starts_with("spec.") || is_duplicate || HIDDEN_FIELDS.contains(&short_path)) {
            fields.push(FlatField { path: short_path.into(), value });
        }
    }
    let get_rank = |field: &FlatField<'_>| {
        LEADING_FIELDS.iter().position(|path| *path == field.path).unwrap_or(LEADING_FIELDS.len())
    };
    fields.sort_by(|left, right| get_rank(left).cmp(&get_rank(right)).then_with(|| left.path.cmp(&right.path)));
    let mut rows = Vec::new();
    for FlatField { path, value } in fields {
        let lines = match value {
            _ if path == "state" => vec![terminal::format_state(value).to_string()],
            Value::Array(items) => items.iter().map(terminal::format_value).collect(),
            other => vec![terminal::format_value(other)],
        };
        let titles = [style(path).bold().to_string()].into_iter().chain(std::iter::repeat(String::new()));
        rows.extend(titles.zip(lines).map(|(title, line)| vec![title, line]));
    }
    terminal::format_table(&rows)
}
