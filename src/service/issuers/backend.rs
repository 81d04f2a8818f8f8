//! Access to an issuer's private key. Only signing needs it; reads and unchanged PUTs never load a key.

use std::sync::{Arc, OnceLock};

use super::record::{IssuerId, KeyRecord};
use crate::keys::{EncryptionError, KeyEncryptor, PrivateKey, QueuePolicy, SigningPool};
use crate::pki::Signer;
use crate::service::error::Result;
use crate::service::record::Blob;
use crate::spec::KeyId;
use crate::store::Collection;

/// The location of an issuer's private key: a ciphertext under the master key, bound to its issuer and public key.
pub struct KeyRef {
    associated_data: String,
    ciphertext: Blob,
}

impl KeyRef {
    pub fn new(issuer: &IssuerId, key: &KeyRecord) -> Self {
        Self { associated_data: format_associated_data(issuer, key.public_key), ciphertext: key.encrypted_key.clone() }
    }

    pub fn load(&self, encryptor: &KeyEncryptor) -> Result<PrivateKey> {
        Ok(encryptor.decrypt_private_key(&self.associated_data, &self.ciphertext.0)?)
    }

    pub fn reencrypt(&self, old: &KeyEncryptor, new: &KeyEncryptor) -> std::result::Result<Blob, EncryptionError> {
        new.encrypt(&self.associated_data, &old.decrypt(&self.associated_data, &self.ciphertext.0)?).map(Blob)
    }
}

pub fn encrypt_key(encryptor: &KeyEncryptor, issuer: &IssuerId, id: KeyId, key: &PrivateKey) -> Result<Blob> {
    Ok(Blob(encryptor.encrypt(&format_associated_data(issuer, id), key.as_pkcs8())?))
}

/// Part of the stored format: existing keys cannot be decrypted if this changes.
fn format_associated_data(issuer: &IssuerId, public_key: KeyId) -> String {
    format!("{}/{}/{public_key}", Collection::for_issuers(issuer.kind), issuer.name)
}

/// Signs with one issuer key, which it loads on first use.
pub struct IssuerBackend {
    key: KeyRef,
    encryptor: KeyEncryptor,
    pool: Arc<SigningPool>,
    signer: OnceLock<Result<Arc<dyn Signer>>>,
}

impl IssuerBackend {
    pub(super) fn new(key: KeyRef, encryptor: KeyEncryptor, pool: Arc<SigningPool>) -> Self {
        Self { key, encryptor, pool, signer: OnceLock::new() }
    }

    /// Runs `job`, which signs a small message, on the signing pool if the key's algorithm is slow.
    pub async fn sign<T: Send + 'static>(
        &self,
        job: impl FnOnce(&dyn Signer) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let signer = self.load_signer()?;
        self.pool.run_signing_job(signer.key_type(), move || job(&*signer)).await?
    }

    /// Runs `job`, which encodes and signs a large message, on the signing pool.
    pub async fn sign_large<T: Send + 'static>(
        &self,
        job: impl FnOnce(&dyn Signer) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let signer = self.load_signer()?;
        self.pool.short_jobs.run(&QueuePolicy::Wait, move || job(&*signer)).await?
    }

    pub(super) fn load_signer(&self) -> Result<Arc<dyn Signer>> {
        self.signer.get_or_init(|| Ok(self.key.load(&self.encryptor)?.to_signer()?)).clone()
    }
}
