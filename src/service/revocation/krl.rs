//! OpenSSH key revocation lists. They are unsigned and deterministic, so all replicas serve the same bytes.

use std::collections::HashSet;
use std::fmt::Write;
use std::sync::Arc;

use super::file_cache::{BuiltFile, FileCache, PublishedFile};
use crate::auth::Caller;
use crate::pki::ssh::{KrlSection, encode_krl, parse_certified_key};
use crate::service::clock::Clock;
use crate::service::error::{Error, Result};
use crate::service::issued::{REVOCATION_LISTED_AFTER_EXPIRY, decode_ssh_serial};
use crate::service::issuers::Issuer;
use crate::service::record;
use crate::spec::{Instant, ssh::PublicKey};
use crate::store::Store;

pub struct KrlPublisher {
    store: Arc<Store>,
    clock: Clock,
    cache: FileCache,
}

impl KrlPublisher {
    pub fn new(store: &Arc<Store>, clock: &Clock) -> Self {
        Self { store: store.clone(), clock: clock.clone(), cache: FileCache::default() }
    }

    pub async fn get_krl(&self, issuer: &Issuer) -> Result<PublishedFile> {
        let (mut source_version, mut krl_version) = (format!("{};", self.store.get_compromise_epoch().await?), 0);
        for key in &issuer.keys {
            let version = self.store.get_revocation_state(key.id(), &[key.id()]).await?.version;
            write!(source_version, "{}={version};", key.id()).map_err(Error::internal)?;
            krl_version = krl_version.max(version);
        }
        let build = || self.build_krl(issuer, krl_version.unsigned_abs());
        self.cache.get_or_build(issuer.name.to_string(), source_version, &self.clock, build).await
    }

    async fn build_krl(&self, issuer: &Issuer, version: u64) -> Result<BuiltFile> {
        let cutoff = self.clock.settled_now().minus(REVOCATION_LISTED_AFTER_EXPIRY);
        let (mut sections, mut expires_at, mut generated_at) = (Vec::new(), Instant::MAX, Instant::from_unix(0));
        for key in &issuer.keys {
            let Some(ca_public_key) = key.ssh_key() else { continue };
            let revoked = self.store.list_revocations(&[key.id()], cutoff).await?;
            expires_at = expires_at.min(revoked.next_cutoff.plus(REVOCATION_LISTED_AFTER_EXPIRY));
            for revoked_at in revoked.entries.iter().map(|entry| entry.revoked_at) {
                if self.clock.is_future(revoked_at) {
                    expires_at = expires_at.min(revoked_at);
                } else {
                    generated_at = generated_at.max(revoked_at);
                }
            }
            if !revoked.entries.is_empty() {
                let serials = revoked.entries.iter().map(|entry| decode_ssh_serial(&entry.serial)).collect();
                sections.push(KrlSection { ca_public_key, serials });
            }
        }
        let banned_keys = self.list_banned_keys().await?;
        // A ban changes the KRL even if it revokes no certificate of this issuer.
        let version = version + banned_keys.len() as u64;
        Ok(BuiltFile { content: encode_krl(&sections, &banned_keys, version, generated_at), expires_at })
    }

    /// Returns the SSH keys that an admin reported as compromised. Any other caller could obtain a certificate for
    /// another person's public key, and report that.
    async fn list_banned_keys(&self) -> Result<Vec<PublicKey>> {
        let admin_scope = record::encode(&Caller::admin().scope())?;
        let mut digests: HashSet<_> = self.store.list_compromised_keys(&admin_scope).await?.into_iter().collect();
        let mut banned_keys = Vec::new();
        if !digests.is_empty() {
            for certificate in self.store.list_compromised_ssh_certificates().await? {
                let key = parse_certified_key(&certificate)?;
                if digests.remove(&key.id().0.0[..]) {
                    banned_keys.push(key);
                }
            }
        }
        Ok(banned_keys)
    }
}
