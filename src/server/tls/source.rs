//! Obtains the TLS certificate from files or from one of the server's issuers.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use url::Url;
use zeroize::Zeroizing;

use crate::server::atomic_file::AtomicFile;
use crate::server::config::{TlsConfig, TlsFiles, TlsMode};
use crate::service::certificates::{CertificateKind, FileRequest, X509, X509File};
use crate::service::{ErrorCode, PutRequest, ReissueMode, Service};
use crate::spec::{Digest, Name, RawSpec, schema::X509CertificateSpec, x509::San};

const LOOPBACK_HOSTS: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

pub enum CertificateSource {
    Files(TlsFiles),
    Managed(ManagedCertificate),
}

/// A certificate that the server issues for itself, and stores like any other.
pub struct ManagedCertificate {
    name: Name,
    spec: RawSpec,
    roots_file: PathBuf,
    covers_loopback: bool,
}

pub enum FetchOutcome {
    Unchanged,
    Changed { digest: Digest, chain_pem: String, key_pem: Zeroizing<String> },
}

impl CertificateSource {
    /// Returns `None` if TLS is disabled for `listen_address`.
    pub async fn select(
        config: TlsConfig,
        listen_address: SocketAddr,
        public_url: Option<&Url>,
        data_directory: &Path,
        service: &Service,
    ) -> anyhow::Result<Option<Self>> {
        match config.files {
            Some(_) if config.mode == TlsMode::Off => bail!("--tls off cannot be combined with --tls-cert-file"),
            Some(files) => return Ok(Some(Self::Files(files))),
            None if !config.mode.is_enabled_for(listen_address) => return Ok(None),
            None => {}
        }
        let public_host = public_url.and_then(Url::host_str);
        let hostname = nix::unistd::gethostname().ok().and_then(|name| name.into_string().ok());
        let listen_ip = (!listen_address.ip().is_unspecified()).then(|| listen_address.ip().to_string());
        // The public host replaces the system's hostname, so that replicas behind one URL share one certificate.
        let hosts = [public_host.or(hostname.as_deref()), listen_ip.as_deref()].into_iter().flatten();
        let mut certificate = ManagedCertificate::new(hosts.chain(LOOPBACK_HOSTS), &config.issuer, data_directory)?;
        // The issuer's name constraints may exclude the local names.
        if let Some(host) = public_host
            && certificate.is_spec_rejected(service).await
        {
            certificate = ManagedCertificate::new([host], &config.issuer, data_directory)?;
        }
        Ok(Some(Self::Managed(certificate)))
    }

    pub fn roots_file(&self) -> Option<&Path> {
        if let Self::Managed(certificate) = self { Some(&certificate.roots_file) } else { None }
    }

    /// Returns false for a certificate from files, whose names are not inspected.
    pub fn covers_loopback(&self) -> bool {
        matches!(self, Self::Managed(certificate) if certificate.covers_loopback)
    }

    /// Reads the private key only if the digest of the certificates differs from `loaded_digest`.
    pub async fn fetch_certificate(
        &self,
        service: &Service,
        loaded_digest: Option<Digest>,
    ) -> anyhow::Result<FetchOutcome> {
        match self {
            Self::Files(files) => read_certificate_files(files, loaded_digest),
            Self::Managed(certificate) => certificate.reconcile_certificate(service, loaded_digest).await,
        }
    }
}

fn read_certificate_files(files: &TlsFiles, loaded_digest: Option<Digest>) -> anyhow::Result<FetchOutcome> {
    let read_file =
        |path: &Path| std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()));
    let chain_pem = read_file(&files.certificate)?;
    let digest = Digest::of(chain_pem.as_bytes());
    if loaded_digest == Some(digest) {
        return Ok(FetchOutcome::Unchanged);
    }
    Ok(FetchOutcome::Changed { digest, chain_pem, key_pem: Zeroizing::new(read_file(&files.key)?) })
}

impl ManagedCertificate {
    fn new<'a>(hosts: impl IntoIterator<Item = &'a str>, issuer: &Name, data_directory: &Path) -> anyhow::Result<Self> {
        let sans: BTreeSet<String> =
            hosts.into_iter().filter_map(|host| Some(host.parse::<San>().ok()?.to_string())).collect();
        let covers_loopback = sans.contains("DNS:localhost");
        let spec = RawSpec::from_typed(&X509CertificateSpec {
            issuer: Some(issuer.to_string()),
            sans: Some(sans.into_iter().collect()),
            usages: Some(vec!["server_auth".into()]),
            ..Default::default()
        });
        // Servers with different SANs get different names, so they never replace each other's certificate. The digest
        // input must stay stable, or an upgrade would abandon the stored certificate.
        let name = format!("steadycert-server-{:.8}", Digest::of(&serde_json::to_vec(&spec)?).to_string()).parse()?;
        Ok(Self { name, spec, roots_file: data_directory.join("ca.pem"), covers_loopback })
    }

    async fn is_spec_rejected(&self, service: &Service) -> bool {
        let Ok(context) = service.authenticator.create_server_context().await else { return false };
        let request = PutRequest { dry_run: true, ..PutRequest::from_spec(&self.name, &self.spec) };
        let result = service.certificates.put::<X509>(&context, &request, None).await;
        result.is_err_and(|error| error.code() == ErrorCode::InvalidSpec)
    }

    /// Issues or renews the certificate if necessary, and rewrites `roots_file` whenever the digest changes.
    async fn reconcile_certificate(
        &self,
        service: &Service,
        loaded_digest: Option<Digest>,
    ) -> anyhow::Result<FetchOutcome> {
        let context = service.authenticator.create_server_context().await?;
        let request = PutRequest::from_spec(&self.name, &self.spec);
        let outcome = match service.certificates.put::<X509>(&context, &request, None).await {
            // Reissue with a new key. An operator could not do so through a server whose certificate is revoked.
            Err(error) if error.code() == ErrorCode::Revoked => {
                let request = PutRequest { reissue: ReissueMode::Always, ..request };
                service.certificates.put::<X509>(&context, &request, None).await?
            }
            result => result?,
        };
        let status = outcome.document.status.context("the certificate was not stored")?;
        let chain_pem = X509::format_certificate(&status.certificate) + &status.chain;
        let digest = Digest::of([&chain_pem, &*status.ca].concat().as_bytes());
        if loaded_digest == Some(digest) {
            return Ok(FetchOutcome::Unchanged);
        }
        let file_request = FileRequest {
            name: self.name.clone(),
            lookup: service.inventory.find(X509::KIND, &self.name).await?,
            generation: Some(status.generation),
        };
        let key = service.exporter.export_x509_file(&context, X509File::Key, file_request, |_| true).await?;
        AtomicFile::new(&self.roots_file, status.ca.as_bytes())?.set_world_readable()?.persist()?;
        Ok(FetchOutcome::Changed { digest, chain_pem, key_pem: Zeroizing::new(str::from_utf8(&key)?.into()) })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The expected values are those in existing databases, for `--public-url https://ca.internal:8740`.
    #[test]
    fn managed_certificate_name_and_spec_are_stable() {
        let hosts = ["ca.internal", "127.0.0.1"].into_iter().chain(LOOPBACK_HOSTS);
        let certificate = ManagedCertificate::new(hosts, &Name::from_static("default"), Path::new("data")).unwrap();
        assert_eq!(certificate.name.as_str(), "steadycert-server-e40dd990");
        let sans = ["DNS:ca.internal", "DNS:localhost", "IP:127.0.0.1", "IP:::1"];
        let expected = json!({"spec": {"issuer": "default", "sans": sans, "usages": ["server_auth"]}});
        assert_eq!(serde_json::to_value(&certificate.spec).unwrap(), expected);
    }
}
