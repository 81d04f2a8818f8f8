//! `steadycert list`.

use console::style;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::connection::{ConnectionArgs, QueryParameter};
use super::resource_kind::ResourceKind;
use crate::cli::terminal;

pub const EXAMPLE: &str = "Examples:
  steadycert list --expires-within 30d
  steadycert list --kind ssh --label team=shop --json";

/// Longer arrays are truncated and followed by the number of omitted values.
const MAX_VALUES_PER_CELL: usize = 3;

#[derive(clap::Args)]
pub struct ListArgs {
    /// The kind of resource to list
    #[arg(short, long, default_value = "x509", ignore_case = true)]
    kind: ResourceKind,
    /// Only certificates that expire within this duration, such as 30d, or have expired
    #[arg(long, value_name = "DURATION")]
    expires_within: Option<String>,
    /// Only certificates in this state: valid, renewal_due, expired or revoked
    #[arg(long)]
    state: Option<String>,
    /// Only certificates from this issuer
    #[arg(long, value_name = "NAME")]
    issuer: Option<String>,
    /// Only certificates with this label; can be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    label: Vec<String>,
    /// Only X.509 certificates with this subject alternative name
    #[arg(long)]
    san: Option<String>,
    /// Only SSH certificates with this principal
    #[arg(long)]
    principal: Option<String>,
    /// Print one JSON object, with all results under `items`
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: ConnectionArgs,
}

#[derive(Deserialize)]
struct ListResponse {
    items: Vec<Value>,
    next: Option<String>,
}

impl ListArgs {
    pub async fn run(self) -> anyhow::Result<()> {
        let client = self.connection.build_client()?;
        let columns = get_columns(self.kind);
        let mut items = Vec::new();
        let mut rows = vec![columns.iter().map(|column| style(column.title).bold().to_string()).collect()];
        let mut cursor = None;
        loop {
            let request =
                client.build_request(Method::GET, self.kind.path(), &[], &self.build_query(cursor.as_deref()));
            let page: ListResponse = client.fetch_json(request).await?;
            if self.json {
                items.extend(page.items);
            } else {
                rows.extend(
                    page.items.iter().map(|item| columns.iter().map(|column| column.format_cell(item)).collect()),
                );
            }
            cursor = page.next;
            if cursor.is_none() {
                break;
            }
        }
        if self.json {
            return Ok(terminal::print_json(&json!({ "items": items }))?);
        }
        Ok(terminal::print_stdout(&terminal::format_table(&rows))?)
    }

    fn build_query<'a>(&'a self, cursor: Option<&'a str>) -> Vec<QueryParameter<'a>> {
        let optional = [
            ("expires_within", self.expires_within.as_deref()),
            ("state", self.state.as_deref()),
            ("issuer", self.issuer.as_deref()),
            ("san", self.san.as_deref()),
            ("principal", self.principal.as_deref()),
            ("after", cursor),
        ];
        let provided = optional.into_iter().filter_map(|(name, value)| Some(QueryParameter { name, value: value? }));
        let labels = self.label.iter().map(|value| QueryParameter { name: "label", value });
        provided.chain(labels).chain([QueryParameter { name: "limit", value: "1000" }]).collect()
    }
}

#[derive(Clone, Copy)]
struct Column {
    title: &'static str,
    /// The JSON pointer to the column's value in an item.
    pointer: &'static str,
}

impl Column {
    fn format_cell(&self, item: &Value) -> String {
        match item.pointer(self.pointer).unwrap_or(&Value::Null) {
            state if self.title == "STATE" => terminal::format_state(state).to_string(),
            Value::Array(values) if values.len() > MAX_VALUES_PER_CELL => {
                let visible_values = values.iter().take(MAX_VALUES_PER_CELL).cloned().collect();
                format!("{} and {} more", terminal::format_value(&visible_values), values.len() - MAX_VALUES_PER_CELL)
            }
            other => terminal::format_value(other),
        }
    }
}

fn get_columns(kind: ResourceKind) -> Vec<Column> {
    let column = |title, pointer| Column { title, pointer };
    let name = column("NAME", "/name");
    let state = column("STATE", "/status/state");
    let expiry = column("EXPIRES", "/status/not_after");
    let issuer = column("ISSUER", "/status/normalized/issuer");
    let grant = [column("ADMIN", "/spec/admin"), column("POLICIES", "/spec/policies"), column("NAMES", "/spec/names")];
    match kind {
        ResourceKind::X509 => vec![name, state, expiry, issuer, column("SANS", "/status/normalized/sans")],
        ResourceKind::Ssh => {
            let principals = column("PRINCIPALS", "/status/normalized/principals");
            vec![name, state, expiry, issuer, column("TYPE", "/status/normalized/type"), principals]
        }
        ResourceKind::X509Issuer => {
            vec![name, state, expiry, column("PARENT", "/spec/parent"), column("SUBJECT", "/status/normalized/subject")]
        }
        ResourceKind::SshIssuer => vec![name, state],
        ResourceKind::Policy => {
            vec![name, column("SANS", "/spec/x509/sans"), column("PRINCIPALS", "/spec/ssh/principals")]
        }
        ResourceKind::Provisioner => {
            [[name, column("TYPE", "/spec/type"), column("ISSUER", "/spec/issuer")], grant].concat()
        }
        ResourceKind::Token => [[name, state, column("EXPIRES", "/status/expires_at")], grant].concat(),
    }
}
