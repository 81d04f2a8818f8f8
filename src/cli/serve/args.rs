//! The arguments of `steadycert serve`, and their conversion to a [`ServerConfig`].

use std::path::PathBuf;
use std::time::Duration;

use url::Url;

use super::logging::LoggingArgs;
use crate::cli::{duration::parse_positive_duration, storage::StorageArgs};
use crate::server::{ServerConfig, TlsConfig, TlsFiles, TlsMode};
use crate::service::DefaultIssuers;
use crate::service::jobs::{CertificateRetention, Retention};
use crate::spec::{self, Name};

/// Run the certificate authority
#[derive(clap::Parser, Clone)]
#[command(
    before_help = "Example:\n  steadycert serve\n  steadycert serve --listen 0.0.0.0:8740 --public-url https://ca.internal:8740"
)]
pub struct ServeArgs {
    #[command(flatten)]
    api: ListenArgs,
    /// Serve Prometheus metrics at /metrics on this address, over HTTP and without authentication
    #[arg(long, env = "STEADYCERT_METRICS_LISTEN", value_name = "ADDRESS:PORT")]
    metrics_listen: Option<String>,
    /// The URL that clients use; sets the TLS certificate's hostname, and the default of --revocation-url
    #[arg(long, env = "STEADYCERT_PUBLIC_URL", value_name = "URL", value_parser = parse_public_url)]
    public_url: Option<Url>,
    /// The base of the CRL, OCSP and caIssuers URLs in issued certificates [default: --public-url, with http://]
    #[arg(long, env = "STEADYCERT_REVOCATION_URL", value_name = "URL", value_parser = parse_revocation_url)]
    revocation_url: Option<Url>,
    /// Do not create the issuers root, default, user and host in a new database
    #[arg(long, env = "STEADYCERT_NO_DEFAULT_ISSUERS", value_parser = clap::builder::BoolishValueParser::new())]
    no_default_issuers: bool,
    #[command(flatten)]
    storage: StorageArgs,
    #[command(flatten)]
    retention: RetentionArgs,
    #[command(flatten)]
    tls: TlsArgs,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    pub(super) logging: LoggingArgs,
}

#[derive(clap::Args, Clone)]
pub struct ListenArgs {
    /// The address that the server listens on
    #[arg(long, env = "STEADYCERT_LISTEN", default_value = "127.0.0.1:8740", value_name = "ADDRESS:PORT")]
    pub listen: String,
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Retention")]
struct RetentionArgs {
    /// Remove replaced and deleted certificates this long after they expire, such as 1y; at least 7d [default: never]
    #[arg(long, env = "STEADYCERT_KEEP_ENDED_CERTIFICATES", value_name = "DURATION")]
    keep_ended_certificates: Option<CertificateRetention>,
    /// Remove events older than this, such as 90d [default: never]
    #[arg(long, env = "STEADYCERT_KEEP_EVENTS", value_name = "DURATION", value_parser = spec::Duration::parse_positive)]
    keep_events: Option<spec::Duration>,
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "TLS")]
struct TlsArgs {
    /// `auto` serves HTTP on a loopback address and HTTPS on any other; use `off` behind a TLS-terminating proxy
    #[arg(long, env = "STEADYCERT_TLS", default_value = "auto", ignore_case = true)]
    tls: TlsModeArg,
    /// The issuer of the server's TLS certificate
    #[arg(long, env = "STEADYCERT_TLS_ISSUER", default_value = "default", value_name = "NAME")]
    tls_issuer: Name,
    /// Serve this PEM certificate and chain instead of issuing a certificate; reloaded when the file changes
    #[arg(long, env = "STEADYCERT_TLS_CERT_FILE", value_name = "FILE", requires = "tls_key_file")]
    tls_cert_file: Option<PathBuf>,
    /// The private key for --tls-cert-file
    #[arg(long, env = "STEADYCERT_TLS_KEY_FILE", value_name = "FILE", requires = "tls_cert_file")]
    tls_key_file: Option<PathBuf>,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum TlsModeArg {
    Auto,
    On,
    Off,
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Limits")]
struct LimitArgs {
    /// The maximum number of open connections; further connections receive 503
    #[arg(long, env = "STEADYCERT_MAX_CONNECTIONS", default_value = "4096", value_name = "COUNT",
        value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    max_connections: u32,
    /// The timeout for an idle connection, and for a client to send headers, send a body, or read 1 MiB
    #[arg(long, env = "STEADYCERT_CLIENT_TIMEOUT", default_value = "30s", value_name = "DURATION",
        value_parser = parse_positive_duration)]
    client_timeout: Duration,
}

impl ServeArgs {
    pub fn into_config(self) -> anyhow::Result<ServerConfig> {
        Ok(ServerConfig {
            listen_address: self.api.listen,
            metrics_listen_address: self.metrics_listen,
            public_url: self.public_url,
            revocation_url: self.revocation_url,
            default_issuers: if self.no_default_issuers { DefaultIssuers::Skip } else { DefaultIssuers::Create },
            storage: self.storage.into_storage()?,
            retention: Retention {
                expired_certificates: self.retention.keep_ended_certificates,
                events: self.retention.keep_events,
            },
            tls: self.tls.into(),
            max_connections: self.limits.max_connections,
            client_timeout: self.limits.client_timeout,
        })
    }
}

impl From<TlsArgs> for TlsConfig {
    fn from(args: TlsArgs) -> Self {
        let mode = match args.tls {
            TlsModeArg::Auto => TlsMode::Auto,
            TlsModeArg::On => TlsMode::On,
            TlsModeArg::Off => TlsMode::Off,
        };
        let files = args.tls_cert_file.zip(args.tls_key_file).map(|(certificate, key)| TlsFiles { certificate, key });
        Self { mode, issuer: args.tls_issuer, files }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("must be an http or https URL without credentials, query or fragment, such as https://ca.internal:8740")]
struct PublicUrlError;

fn parse_public_url(text: &str) -> Result<Url, PublicUrlError> {
    let url = Url::parse(text.trim()).ok().filter(|url| {
        let has_credentials = !url.username().is_empty() || url.password().is_some();
        matches!(url.scheme(), "http" | "https")
            && !has_credentials
            && url.query().is_none()
            && url.fragment().is_none()
    });
    url.ok_or(PublicUrlError)
}

#[derive(Debug, thiserror::Error)]
#[error(
    "must be an http URL without credentials, query or fragment, such as http://ca.internal:8740; \
     verifiers do not fetch revocation data over https"
)]
struct RevocationUrlError;

fn parse_revocation_url(text: &str) -> Result<Url, RevocationUrlError> {
    parse_public_url(text).ok().filter(|url| url.scheme() == "http").ok_or(RevocationUrlError)
}
