//! Constructs the components and connects their dependencies.

use std::sync::Arc;

use super::activity::ActivityCounters;
use super::admin::Administrator;
use super::apply::Applier;
use super::authentication::Authenticator;
use super::certificates::{CertificateExporter, CertificateInventory, CertificateManager, Renewer};
use super::clock::Clock;
use super::error::Result;
use super::event_log::EventLog;
use super::issuers::{IssuerManager, IssuerRegistry};
use super::jobs::{ClockMonitorJob, IssuerMaintenanceJob, Job, RenewalJob, Retention, RetentionJob};
use super::master_key::MasterKeyRotator;
use super::metrics::MetricsCollector;
use super::resources::ResourceManager;
use super::revocation::{RevocationPublisher, Revoker};
use crate::keys::{MasterKeyFile, SigningPool};
use crate::spec::Instant;
use crate::store::Store;

pub struct Service {
    pub authenticator: Arc<Authenticator>,
    pub issuer_registry: Arc<IssuerRegistry>,
    pub issuers: Arc<IssuerManager>,
    pub certificates: Arc<CertificateManager>,
    pub inventory: CertificateInventory,
    pub exporter: CertificateExporter,
    pub revoker: Revoker,
    pub publisher: RevocationPublisher,
    pub resources: Arc<ResourceManager>,
    pub applier: Applier,
    pub events: EventLog,
    pub metrics: MetricsCollector,
    pub admin: Administrator,
    pub master_key: MasterKeyRotator,
    renewer: Arc<Renewer>,
    store: Arc<Store>,
    clock: Clock,
}

impl Service {
    /// `public_url` has no trailing slash.
    pub fn new(store: Store, master_key_file: MasterKeyFile, clock: Clock, public_url: Option<String>) -> Self {
        let (store, master_key_file) = (Arc::new(store), Arc::new(master_key_file));
        let pool = Arc::new(SigningPool::default());
        let activity = Arc::new(ActivityCounters::default());
        let authenticator = Arc::new(Authenticator::new(&store, &clock));
        let registry = Arc::new(IssuerRegistry::new(&store, &master_key_file, &pool, public_url));
        let issuers = Arc::new(IssuerManager::new(&store, &clock, &registry, &pool));
        let certificates = Arc::new(CertificateManager::new(&store, &clock, &registry, &pool, &activity));
        let resources = Arc::new(ResourceManager::new(&store, &clock, &registry));
        Self {
            inventory: CertificateInventory::new(&store, &clock, &registry),
            exporter: CertificateExporter::new(&store, &clock, &registry, &pool),
            revoker: Revoker::new(&store, &clock, &issuers),
            publisher: RevocationPublisher::new(&store, &clock, &registry),
            applier: Applier::new(&issuers, &resources, &certificates, &activity),
            events: EventLog::new(&store),
            metrics: MetricsCollector::new(&store, &clock, &registry, &activity),
            admin: Administrator::new(&store, &clock, &registry, &issuers),
            master_key: MasterKeyRotator::new(&store, &master_key_file, &issuers),
            renewer: Arc::new(Renewer::new(&store, &clock, &registry, &authenticator, &certificates, &activity)),
            authenticator,
            issuer_registry: registry,
            issuers,
            certificates,
            resources,
            store,
            clock,
        }
    }

    /// Returns the background jobs. They are independent, and any number of replicas may run them concurrently.
    pub async fn create_jobs(&self, retention: Retention) -> Result<Vec<Box<dyn Job>>> {
        let clock_monitor = ClockMonitorJob::new(&self.store, &self.clock);
        clock_monitor.initialize_clock().await?;
        Ok(vec![
            Box::new(clock_monitor),
            Box::new(RenewalJob::new(&self.store, &self.clock, &self.issuer_registry, &self.issuers, &self.renewer)),
            Box::new(IssuerMaintenanceJob::new(&self.store, &self.clock, &self.issuer_registry, &self.issuers)),
            Box::new(RetentionJob::new(&self.store, &self.clock, retention)),
        ])
    }

    pub fn now(&self) -> Instant {
        self.clock.now()
    }

    /// Fails unless the database responds and the master key file contains its current key.
    pub async fn check_ready(&self) -> Result<()> {
        self.store.check_files().await?;
        self.issuer_registry.load_current().await.map(drop)
    }

    pub async fn close(&self) {
        self.store.close().await;
    }
}
