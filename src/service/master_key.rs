//! Rotates a database to the newest key in the master key file, while servers use the database.
//!
//! One commit switches the database and the issuer keys; after it, nothing is encrypted under an older key. The
//! certificates' keys follow in small commits. The file retains the older keys, so every key is readable at each step.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::try_join_all;

use super::certificates::{CertificateKind, Ssh, StoredCertificate, X509};
use super::error::{Error, Result};
use super::issuers::{IssuerManager, reencrypt_keys};
use super::retry::{commit, retry_on_conflict};
use crate::auth::Caller;
use crate::keys::{KeyEncryptor, MasterKeyFile};
use crate::store::{KeyEncryptionRow, ReencryptedKey, Store, Write};

const KEYS_PER_COMMIT: usize = 256;

pub struct MasterKeyRotator {
    store: Arc<Store>,
    master_key_file: Arc<MasterKeyFile>,
    issuers: Arc<IssuerManager>,
}

#[derive(Default)]
pub struct RotationReport {
    /// This run switched the database to the new master key.
    pub switched: bool,
    pub reencrypted_count: usize,
    pub unreadable: Option<UnreadableKeys>,
}

/// Certificate keys that could not be decrypted and were left unchanged.
pub struct UnreadableKeys {
    pub count: usize,
    pub first_cause: String,
}

/// The report accumulates over all attempts.
#[derive(Default)]
struct SharedReport(Mutex<RotationReport>);

impl SharedReport {
    fn lock(&self) -> MutexGuard<'_, RotationReport> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl MasterKeyRotator {
    pub(super) fn new(store: &Arc<Store>, master_key_file: &Arc<MasterKeyFile>, issuers: &Arc<IssuerManager>) -> Self {
        Self { store: store.clone(), master_key_file: master_key_file.clone(), issuers: issuers.clone() }
    }

    /// Resumes an interrupted rotation, and does nothing if the rotation is complete.
    pub async fn rotate(&self) -> Result<RotationReport> {
        let (caller, report) = (Caller::server(), SharedReport::default());
        retry_on_conflict("master key", || async {
            // The file is read after the database, so that an outdated file cannot revert a concurrent rotation.
            let mut changeset = self.issuers.begin_changeset(&caller).await?;
            let newest = self.master_key_file.load_newest_encryptor();
            let newest = newest.map_err(|cause| Error::MasterKeyFileUnusable { cause: cause.to_string() })?;
            if reencrypt_keys(&mut changeset, &newest)?.is_changed() {
                commit(&self.store, changeset.into_write()?).await?;
                report.lock().switched = true;
            }
            report.lock().unreadable = None;
            self.reencrypt_certificate_keys::<X509>(&newest, &report).await?;
            self.reencrypt_certificate_keys::<Ssh>(&newest, &report).await
        })
        .await?;
        Ok(std::mem::take(&mut report.lock()))
    }

    /// Returns a write conflict if a concurrent rotation has switched the database to another key.
    async fn reencrypt_certificate_keys<K: CertificateKind>(
        &self,
        newest: &KeyEncryptor,
        report: &SharedReport,
    ) -> Result<()> {
        let is_outdated =
            |row: &&KeyEncryptionRow| row.master_key_id.as_ref().is_some_and(|id| id != newest.master_key_id());
        let mut after_name = String::new();
        loop {
            let page = self.store.list_key_encryption(K::KIND, &after_name, KEYS_PER_COMMIT).await?;
            let Some(last) = page.last() else { return Ok(()) };
            after_name = last.name.to_string();
            let names: Vec<_> = page.iter().filter(is_outdated).map(|row| &row.name).collect();
            let lookups = try_join_all(names.iter().map(|name| self.store.find_certificate(K::KIND, name))).await?;
            let mut keys = Vec::new();
            for (name, lookup) in names.into_iter().zip(lookups) {
                let Some(stored) = StoredCertificate::<K>::decode(lookup.row)? else { continue };
                let associated_data = stored.format_associated_data(name);
                let Some(old_ciphertext) = stored.encrypted_key else { continue };
                match newest.decrypt(&associated_data, &old_ciphertext) {
                    Ok(key) => {
                        let new_ciphertext = newest.encrypt(&associated_data, &key)?;
                        keys.push(ReencryptedKey { name: name.clone(), old_ciphertext, new_ciphertext });
                    }
                    Err(cause) => {
                        let first = || UnreadableKeys { count: 0, first_cause: format!("`{name}`: {cause}") };
                        report.lock().unreadable.get_or_insert_with(first).count += 1;
                    }
                }
            }
            if !keys.is_empty() {
                let mut write = Write::default();
                write.replace_encrypted_keys(K::KIND, newest.master_key_id(), &keys);
                commit(&self.store, write).await?;
                report.lock().reencrypted_count += keys.len();
            }
        }
    }
}
