//! The server's configuration, independent of the command line.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use url::Url;

use super::storage::Storage;
use crate::service::{DefaultIssuers, jobs::Retention};
use crate::spec::Name;

pub struct ServerConfig {
    /// In the form `host:port`, like `metrics_listen_address`.
    pub listen_address: String,
    pub metrics_listen_address: Option<String>,
    pub public_url: Option<Url>,
    /// An `http` URL that overrides `public_url` in issued certificates.
    pub revocation_url: Option<Url>,
    /// Applies only to a new database.
    pub default_issuers: DefaultIssuers,
    pub storage: Storage,
    pub retention: Retention,
    pub tls: TlsConfig,
    pub max_connections: u32,
    pub client_timeout: Duration,
}

impl ServerConfig {
    /// Returns the base of the CRL, OCSP and `caIssuers` URLs, without a trailing slash.
    pub(super) fn resolve_revocation_url(&self, listen_port: u16) -> Option<String> {
        let mut url = self.revocation_url.clone().or_else(|| self.public_url.clone())?;
        // If clients reach this listener on the default HTTPS port, nothing may be listening on the default HTTP port.
        let port = url.port().or(url.port_or_known_default().filter(|port| *port == listen_port));
        url.set_scheme("http").and_then(|()| url.set_port(port)).ok()?;
        Some(url.as_str().trim_end_matches('/').to_owned())
    }
}

/// How the background jobs are scheduled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum JobMode {
    /// Each job runs in its own task.
    Background,
    /// Jobs run only when `Server::run_due_jobs` is called.
    Manual,
}

pub struct TlsConfig {
    pub mode: TlsMode,
    /// The issuer of the server's certificate. Unused if `files` is set.
    pub issuer: Name,
    pub files: Option<TlsFiles>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TlsMode {
    Auto,
    On,
    Off,
}

/// The PEM files of a certificate chain and its private key.
pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl TlsMode {
    pub(super) fn is_enabled_for(self, listen_address: SocketAddr) -> bool {
        self == Self::On || (self == Self::Auto && !listen_address.ip().to_canonical().is_loopback())
    }
}

#[cfg(test)]
mod tests {
    use super::TlsMode;

    #[test]
    fn auto_enables_tls_except_on_loopback() {
        let loopback = ["127.0.0.1:1", "[::1]:1", "[::ffff:127.0.0.1]:1"].map(|address| (address, false));
        let non_loopback = ["0.0.0.0:1", "[::]:1", "192.0.2.1:1"].map(|address| (address, true));
        for (address, expected_for_auto) in loopback.into_iter().chain(non_loopback) {
            let enabled =
                [TlsMode::Auto, TlsMode::On, TlsMode::Off].map(|mode| mode.is_enabled_for(address.parse().unwrap()));
            assert_eq!(enabled, [expected_for_auto, true, false], "{address}");
        }
    }
}
