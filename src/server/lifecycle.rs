//! Starts and stops the server.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::address::to_connect_address;
use super::admin_token::read_admin_token;
use super::config::{JobMode, ServerConfig};
use super::file_limit::{MAX_METRICS_CONNECTIONS, reserve_connection_descriptors};
use super::job_runner::{run_job_forever, run_jobs_until_idle};
use super::listener::{Listener, TlsListener, bind_socket};
use super::storage::Storage;
use super::tls::{CertificateSource, TlsCertificateManager};
use crate::api::{self, AppState, HttpMetrics};
use crate::auth::Credentials;
use crate::service::{Clock, Service, jobs::Job};

/// How long in-flight requests may take to finish after shutdown begins.
const SHUTDOWN_GRACE_PERIOD: Duration = Duration::from_secs(8);
const DATABASE_CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Server {
    url: String,
    address: SocketAddr,
    metrics_url: Option<String>,
    public_url: Option<String>,
    storage: Storage,
    service: Arc<Service>,
    tls: Option<Arc<TlsCertificateManager>>,
    jobs: Vec<Arc<dyn Job>>,
    shutdown: CancellationToken,
    tasks: TaskTracker,
}

impl Server {
    pub async fn start(config: ServerConfig, clock: Clock, job_mode: JobMode) -> anyhow::Result<Self> {
        let max_connections = reserve_connection_descriptors(config.max_connections)?;
        let socket = bind_socket(&config.listen_address).await?;
        let metrics_socket = match &config.metrics_listen_address {
            Some(address) => Some(bind_socket(address).await?),
            None => None,
        };
        let address = socket.local_addr()?;
        let revocation_url = config.resolve_revocation_url(address.port());
        let ServerConfig { storage, client_timeout, .. } = config;
        let public_url = config.public_url.as_ref().map(|url| url.as_str().trim_end_matches('/').to_owned());
        let service = Arc::new(storage.open_or_initialize(clock, revocation_url, config.default_issuers).await?);
        let mut jobs: Vec<Arc<dyn Job>> =
            service.create_jobs(config.retention).await?.into_iter().map(Arc::from).collect();

        let tls_source = CertificateSource::select(
            config.tls,
            address,
            config.public_url.as_ref(),
            &storage.data_directory,
            &service,
        );
        let tls = match tls_source.await? {
            Some(source) => Some(Arc::new(TlsCertificateManager::start(source, service.clone()).await?)),
            None => None,
        };
        let url = format!("{}://{address}", if tls.is_some() { "https" } else { "http" });

        let shutdown = CancellationToken::new();
        let tasks = TaskTracker::new();
        let metrics = HttpMetrics::default();
        let state = AppState::new(service.clone(), client_timeout, metrics.clone());
        let acceptor = tls.as_ref().map(|tls| tls.create_acceptor()).transpose()?;
        let tls_listener =
            acceptor.map(|acceptor| TlsListener { acceptor, plaintext_router: api::create_plaintext_router(&state) });
        let listener = Listener {
            tls: tls_listener,
            router: api::create_router(&state),
            max_connections,
            client_timeout,
            metrics,
        };
        tasks.spawn(listener.accept_connections(socket, shutdown.clone(), tasks.clone()));
        let mut metrics_url = None;
        if let Some(socket) = metrics_socket {
            metrics_url = Some(format!("http://{}", socket.local_addr()?));
            let listener = Listener {
                tls: None,
                router: api::create_metrics_router(&state),
                max_connections: MAX_METRICS_CONNECTIONS,
                client_timeout,
                // A separate instance excludes this listener's connections from the exported metrics.
                metrics: HttpMetrics::default(),
            };
            tasks.spawn(listener.accept_connections(socket, shutdown.clone(), tasks.clone()));
        }

        jobs.extend(tls.clone().map(|tls| tls as Arc<dyn Job>));
        if job_mode == JobMode::Background {
            for job in &jobs {
                tasks.spawn(shutdown.clone().run_until_cancelled_owned(run_job_forever(job.clone())));
            }
        }
        Ok(Self { url, address, metrics_url, public_url, storage, service, tls, jobs, shutdown, tasks })
    }

    /// The scheme and the listen address.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The URL for a client on this host: the public URL if the TLS certificate may not cover loopback.
    pub fn connect_url(&self) -> String {
        match &self.public_url {
            Some(url) if self.tls.as_ref().is_some_and(|tls| !tls.source().covers_loopback()) => url.clone(),
            _ => self.url.replace(&self.address.to_string(), &to_connect_address(self.address).to_string()),
        }
    }

    pub fn metrics_url(&self) -> Option<&str> {
        self.metrics_url.as_deref()
    }

    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    /// The file with the roots that clients must trust, if the server issues its TLS certificate itself.
    pub fn tls_roots_file(&self) -> Option<&Path> {
        self.tls.as_ref()?.source().roots_file()
    }

    pub async fn has_valid_admin_token_file(&self) -> bool {
        let Ok(token) = read_admin_token(&self.storage.admin_token_file) else { return false };
        self.service.authenticator.authenticate(&Credentials::Bearer(&token)).await.is_ok()
    }

    /// Runs the background jobs in order until none has work left.
    pub async fn run_due_jobs(&self) -> anyhow::Result<()> {
        run_jobs_until_idle(&self.jobs).await
    }

    /// Stops accepting connections, waits for in-flight requests, and closes the database.
    pub async fn stop(self) {
        self.shutdown.cancel();
        self.tasks.close();
        if timeout(SHUTDOWN_GRACE_PERIOD, self.tasks.wait()).await.is_err() {
            tracing::warn!("some requests did not finish within the shutdown grace period");
        }
        // Every acknowledged write is already durable, so an unresponsive database need not delay the shutdown.
        let _ = timeout(DATABASE_CLOSE_TIMEOUT, self.service.close()).await;
    }
}
