//! The arguments of `steadycert apply`.

use std::{path::PathBuf, time::Duration};

use anyhow::Context;

use crate::cli::{client::ConnectionArgs, duration::parse_positive_duration};

pub const EXAMPLE: &str = "Example:
  cat > certs.yaml <<'END'
  x509_certificates:
    web-${hostname}:
      spec: {sans: [web.internal]}
      files:
        key: {path: /etc/web/tls.key, group: www-data, mode: \"0640\"}
        fullchain: {path: /etc/web/tls.crt}
      on_change: [systemctl, reload, nginx]
  END
  steadycert apply -f certs.yaml --dry-run
  steadycert apply -f certs.yaml";

#[derive(clap::Args)]
pub struct ApplyArgs {
    /// The document to apply, in YAML or JSON, or `-` for standard input
    #[arg(short, long)]
    pub(super) file: PathBuf,
    /// Show the planned changes without applying them
    #[arg(long)]
    dry_run: bool,
    /// Print one JSON object instead of the human-readable plan
    #[arg(long)]
    pub(super) json: bool,
    /// Exit with 0 for no changes, 1 for a failure and 2 for changes
    #[arg(long)]
    pub(super) detailed_exitcode: bool,
    /// Take over certificates whose keys are stored on another host
    #[arg(long)]
    pub(super) take_over: bool,
    /// Replace the trust anchors in `ca` files even with those of an unrelated CA
    #[arg(long)]
    pub(super) replace_trust: bool,
    /// Keep running, and apply again when a certificate is due for renewal, at each interval, and on SIGHUP
    #[arg(long, conflicts_with_all = ["dry_run", "detailed_exitcode", "take_over", "replace_trust"])]
    pub(super) watch: bool,
    /// The maximum time between two runs of --watch
    #[arg(long, default_value = "1m", value_name = "DURATION", value_parser = parse_positive_duration,
        requires = "watch")]
    pub(super) interval: Duration,
    /// The timeout for each on_change command
    #[arg(long, default_value = "5m", value_name = "DURATION", value_parser = parse_positive_duration)]
    pub(super) on_change_timeout: Duration,
    /// The value of ${hostname} and of the host label [default: the system's hostname]
    #[arg(long, env = "STEADYCERT_HOSTNAME", value_name = "NAME")]
    hostname: Option<String>,
    #[command(flatten)]
    pub(super) connection: ConnectionArgs,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RunMode {
    DryRun,
    Apply,
}

impl RunMode {
    pub fn is_dry_run(self) -> bool {
        self == Self::DryRun
    }
}

impl ApplyArgs {
    pub(super) fn mode(&self) -> RunMode {
        if self.dry_run { RunMode::DryRun } else { RunMode::Apply }
    }

    pub(super) fn resolve_hostname(&self) -> anyhow::Result<String> {
        match self.hostname.as_deref().map(str::trim).filter(|name| !name.is_empty()) {
            Some(name) => Ok(name.into()),
            None => Ok(nix::unistd::gethostname().context("cannot read the hostname")?.to_string_lossy().into()),
        }
    }
}
