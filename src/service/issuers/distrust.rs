//! Issuer keys that verifiers no longer trust. Their unexpired certificates have the state `revoked`, although no
//! revocation is stored for them, so that a PUT or `auto_renew` can still replace them.

use std::sync::Arc;

use super::key::{IssuerKey, MAX_CHAIN_LENGTH};
use super::record::KeyState;
use super::registry::IssuerRegistry;
use super::snapshot::IssuerSnapshot;
use crate::service::epoch_cache::{EpochCache, Versioned};
use crate::service::error::Result;
use crate::spec::{Instant, Name};
use crate::store::{Epoch, Kind, LatestExpiry, Store};

/// Why verifiers reject the certificates that a key signed. The message is a warning on each of them.
#[derive(Debug, thiserror::Error)]
pub enum Distrust {
    #[error(
        "the certificate of issuer `{issuer}` in its chain is revoked, so verifiers reject it: \
         PUT it again once its issuer has a new key"
    )]
    Revoked { issuer: Name },
    #[error("the key of issuer `{issuer}` in its chain is retired, so verifiers no longer trust it: PUT it again")]
    Retired { issuer: Name },
    #[error("the issuer key that signed it was deleted, so it has no chain: PUT it again with an existing issuer")]
    Deleted,
}

impl IssuerSnapshot {
    /// Returns `None` if the key `key_id` is trusted. A key can have been imported again under another name, so
    /// `likely_issuer` is only searched first.
    pub fn find_distrust(&self, kind: Kind, likely_issuer: Option<&Name>, key_id: &str) -> Option<Distrust> {
        let likely_issuer = likely_issuer.and_then(|name| self.get(kind, name));
        let mut issuers = likely_issuer.into_iter().chain(self.by_name(kind).values());
        let Some(signer) = issuers.find_map(|issuer| Some((&issuer.name, issuer.find_key(key_id)?))) else {
            return Some(Distrust::Deleted);
        };
        let find_parent = |&(_, key): &(&Name, &Arc<IssuerKey>)| {
            let parent = key.record.parent()?;
            let issuer = self.get(kind, &parent.issuer)?;
            Some((&issuer.name, issuer.find_key(&parent.key_id)?))
        };
        std::iter::successors(Some(signer), find_parent).take(MAX_CHAIN_LENGTH).find_map(|(name, key)| {
            match key.state() {
                KeyState::Retired => Some(Distrust::Retired { issuer: name.clone() }),
                _ => key.record.is_revoked().then(|| Distrust::Revoked { issuer: name.clone() }),
            }
        })
    }
}

/// Finds the distrusted keys that lists and counts must consider. It queries the database once per issuer epoch.
pub struct DistrustedKeys {
    store: Arc<Store>,
    registry: Arc<IssuerRegistry>,
    cache: EpochCache<Vec<LatestExpiry>>,
}

impl DistrustedKeys {
    pub(in crate::service) fn new(store: &Arc<Store>, registry: &Arc<IssuerRegistry>) -> Self {
        Self { store: store.clone(), registry: registry.clone(), cache: EpochCache::default() }
    }

    /// Returns the ids of the distrusted keys that signed a leaf that is neither expired nor revoked, in order.
    pub async fn list_ids(&self, epoch: Epoch, kind: Kind, now: Instant) -> Result<Vec<String>> {
        let load = || async {
            // Only the certificates record a deleted key. They are read before the snapshot, so that a new key is not
            // mistaken for a deleted one.
            let key_ids = self.store.list_signing_key_ids().await?;
            let snapshot = self.registry.load_current().await?;
            let mut keys = Vec::new();
            for key_id in key_ids {
                if [Kind::X509, Kind::Ssh].iter().all(|&kind| snapshot.find_distrust(kind, None, &key_id).is_some()) {
                    keys.extend(self.store.find_latest_expiry(&key_id).await?);
                }
            }
            Result::Ok(Versioned { epoch, value: Arc::new(keys) })
        };
        let keys = self.cache.get_or_load(epoch, load).await?;
        let is_relevant = |key: &&LatestExpiry| key.kind == kind && key.not_after.is_none_or(|expiry| now < expiry);
        Ok(keys.iter().filter(is_relevant).map(|key| key.issuer_key.clone()).collect())
    }
}
