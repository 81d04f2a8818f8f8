//! Loads and caches the issuer snapshot.

use std::sync::Arc;

use super::record::{IssuerId, IssuerRecords};
use super::snapshot::IssuerSnapshot;
use crate::keys::{MasterKeyFile, SigningPool};
use crate::service::epoch_cache::{EpochCache, Versioned};
use crate::service::error::{Error, Result};
use crate::service::record;
use crate::store::{Epoch, Store};

pub struct IssuerRegistry {
    store: Arc<Store>,
    master_key_file: Arc<MasterKeyFile>,
    pool: Arc<SigningPool>,
    public_url: Option<String>,
    cache: EpochCache<IssuerSnapshot>,
}

impl IssuerRegistry {
    pub(in crate::service) fn new(
        store: &Arc<Store>,
        master_key_file: &Arc<MasterKeyFile>,
        pool: &Arc<SigningPool>,
        public_url: Option<String>,
    ) -> Self {
        let (store, master_key_file, pool) = (store.clone(), master_key_file.clone(), pool.clone());
        Self { store, master_key_file, pool, public_url, cache: EpochCache::default() }
    }

    pub async fn load_current(&self) -> Result<Arc<IssuerSnapshot>> {
        self.load(self.store.get_epochs().await?.issuers).await
    }

    /// Returns the snapshot at `epoch` or at a later epoch.
    pub(in crate::service) async fn load(&self, epoch: Epoch) -> Result<Arc<IssuerSnapshot>> {
        let load = || async {
            let stored = self.store.load_issuers().await?;
            let encryptor = self.master_key_file.get_encryptor(&stored.master_key_id).map_err(|cause| {
                tracing::error!(cause = cause.to_string(), "the master key was rotated");
                Error::MasterKeyMissing
            })?;
            let mut records = IssuerRecords::new();
            for row in stored.rows {
                records.insert(IssuerId { kind: row.kind, name: row.name }, Arc::new(record::decode(&row.record)?));
            }
            let snapshot =
                IssuerSnapshot::new(stored.epoch, records, encryptor, self.pool.clone(), self.public_url.clone())?;
            Ok(Versioned { epoch: stored.epoch, value: Arc::new(snapshot) })
        };
        self.cache.get_or_load(epoch, load).await
    }

    /// Returns the snapshot of a database that is not initialized yet, with the newest master key in the file.
    pub(in crate::service) fn create_empty(&self) -> Result<IssuerSnapshot> {
        let encryptor = self.master_key_file.load_newest_encryptor().map_err(Error::internal)?;
        IssuerSnapshot::new(0, IssuerRecords::new(), encryptor, self.pool.clone(), self.public_url.clone())
    }
}
