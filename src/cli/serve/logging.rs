//! Logging to standard error.

use std::io::IsTerminal;

use tracing_subscriber::filter::{LevelFilter, Targets, filter_fn};
use tracing_subscriber::prelude::*;

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Logs")]
pub struct LoggingArgs {
    /// `auto` writes text to a terminal and JSON lines otherwise
    #[arg(long, env = "STEADYCERT_LOG_FORMAT", default_value = "auto", ignore_case = true)]
    log_format: LogFormat,
    /// error, warn, info or debug; debug logs every request
    #[arg(long, env = "STEADYCERT_LOG_LEVEL", default_value = "info")]
    log_level: LevelFilter,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
enum LogFormat {
    Auto,
    Json,
    Text,
}

impl LoggingArgs {
    pub fn init_logging(&self) {
        let is_terminal = std::io::stderr().is_terminal();
        let layer =
            tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
        let layer = if self.log_format == LogFormat::Text || (self.log_format == LogFormat::Auto && is_terminal) {
            layer.with_ansi(is_terminal).boxed()
        } else {
            layer.json().flatten_event(true).boxed()
        };
        // Dependencies may log sensitive data at lower levels, so they are limited to warnings and errors.
        let filter = Targets::new()
            .with_default(self.log_level.min(LevelFilter::WARN))
            .with_target("steadycert", self.log_level);
        // sqlx's warning about a malformed pgpass line contains that line, and therefore a password.
        let pgpass_filter = filter_fn(|metadata| {
            !(metadata.target().starts_with("sqlx_postgres::options") && metadata.fields().field("line").is_some())
        });
        tracing_subscriber::registry().with(layer).with(filter).with(pgpass_filter).init();
    }
}
