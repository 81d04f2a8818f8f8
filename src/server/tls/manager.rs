//! Serves the current TLS certificate, and refreshes it as a background job.

use std::sync::{Arc, PoisonError, RwLock};

use anyhow::Context;
use futures_util::future::BoxFuture;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

use super::source::{CertificateSource, FetchOutcome};
use crate::keys::{BundleInput, ImportedBundle, import_bundle};
use crate::service::Service;
use crate::service::jobs::{Job, JobProgress};
use crate::spec::Digest;

pub struct TlsCertificateManager {
    source: CertificateSource,
    service: Arc<Service>,
    resolver: Arc<CertificateResolver>,
    state: tokio::sync::Mutex<RefreshState>,
}

#[derive(Default)]
struct RefreshState {
    /// The digest of the PEM text that the current certificate was loaded from.
    loaded_digest: Option<Digest>,
    /// The error of the previous refresh, so that a repeated error is logged only once.
    last_error: Option<String>,
}

#[derive(Debug, Default)]
struct CertificateResolver(RwLock<Option<Arc<CertifiedKey>>>);

impl ResolvesServerCert for CertificateResolver {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl TlsCertificateManager {
    /// Loads the first certificate.
    pub async fn start(source: CertificateSource, service: Arc<Service>) -> anyhow::Result<Self> {
        let manager = Self { source, service, resolver: Arc::default(), state: Default::default() };
        manager.refresh_certificate(&mut *manager.state.lock().await).await.context(
            "cannot obtain a TLS certificate (see --tls-issuer, --public-url and --tls-cert-file, or listen on \
             loopback first)",
        )?;
        Ok(manager)
    }

    pub fn source(&self) -> &CertificateSource {
        &self.source
    }

    pub fn create_acceptor(&self) -> anyhow::Result<TlsAcceptor> {
        let builder = rustls::ServerConfig::builder_with_provider(Arc::new(default_provider()))
            .with_safe_default_protocol_versions()?;
        Ok(Arc::new(builder.with_no_client_auth().with_cert_resolver(self.resolver.clone())).into())
    }

    async fn refresh_certificate(&self, state: &mut RefreshState) -> anyhow::Result<()> {
        let outcome = self.source.fetch_certificate(&self.service, state.loaded_digest).await?;
        let FetchOutcome::Changed { digest, chain_pem, key_pem } = outcome else { return Ok(()) };
        let input =
            BundleInput { certificate_pem: Some(&chain_pem), private_key: Some(&key_pem), ..Default::default() };
        let ImportedBundle { certificates, key } = import_bundle(input)?;
        let chain = std::iter::once(&certificates.certificate).chain(&certificates.chain);
        let chain = chain.map(|certificate| CertificateDer::from(certificate.der().to_vec())).collect();
        let key = PrivatePkcs8KeyDer::from(key.context("the private key is missing")?.as_pkcs8().to_vec());
        let certified_key = CertifiedKey::from_der(chain, key.into(), &default_provider())?;
        *self.resolver.0.write().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(certified_key));
        state.loaded_digest = Some(digest);
        tracing::info!(not_after = certificates.certificate.not_after().to_string(), "serving a TLS certificate");
        Ok(())
    }
}

impl Job for TlsCertificateManager {
    fn name(&self) -> &'static str {
        "tls_refresh"
    }

    /// If the refresh fails, the previous certificate stays in use and the error is logged instead of returned.
    fn run_step(&self) -> BoxFuture<'_, anyhow::Result<JobProgress>> {
        Box::pin(async {
            let mut state = self.state.lock().await;
            let error = self.refresh_certificate(&mut state).await.err().map(|error| format!("{error:#}"));
            if let Some(cause) = &error
                && error != state.last_error
            {
                tracing::warn!(cause, "the TLS certificate could not be replaced");
            }
            state.last_error = error;
            Ok(JobProgress::Idle)
        })
    }
}
