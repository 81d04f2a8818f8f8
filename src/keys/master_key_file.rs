//! The master key file, and encryption under the master key that the database specifies.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use zeroize::Zeroizing;

use super::{
    error::{self, EncryptionError},
    master_key::{InvalidMasterKey, Keyring, MasterKey, MasterKeyId},
    private_key::PrivateKey,
};

#[derive(Debug, thiserror::Error)]
pub enum MasterKeyFileError {
    #[error("cannot read the master key {}: {cause}", .path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("cannot read the master key {}: {cause}", .path.display())]
    Invalid { path: PathBuf, cause: InvalidMasterKey },
    #[error(
        "{} is not the master key of this database: provide the file that it was initialized or last rotated with",
        .path.display()
    )]
    KeyNotFound { path: PathBuf },
}

pub struct MasterKeyFile {
    path: PathBuf,
    keyring: Mutex<Arc<Keyring>>,
}

impl MasterKeyFile {
    pub fn open(path: &Path) -> Result<Self, MasterKeyFileError> {
        Ok(Self { keyring: Mutex::new(read_keyring(path)?), path: path.into() })
    }

    /// Returns an encryptor for `master_key_id`. If the ID is unknown the file is read again, so that a running server
    /// picks up a rotation.
    pub fn get_encryptor(&self, master_key_id: &[u8]) -> Result<KeyEncryptor, MasterKeyFileError> {
        let mut keyring = self.keyring.lock().unwrap_or_else(PoisonError::into_inner);
        if keyring.find_key(master_key_id).is_none() {
            *keyring = read_keyring(&self.path)?;
        }
        self.create_encryptor(&keyring, keyring.find_key(master_key_id))
    }

    /// Reads the file again and returns an encryptor for its last key.
    pub fn load_newest_encryptor(&self) -> Result<KeyEncryptor, MasterKeyFileError> {
        let mut keyring = self.keyring.lock().unwrap_or_else(PoisonError::into_inner);
        *keyring = read_keyring(&self.path)?;
        self.create_encryptor(&keyring, keyring.newest_key())
    }

    fn create_encryptor(
        &self,
        keyring: &Arc<Keyring>,
        key: Option<&MasterKey>,
    ) -> Result<KeyEncryptor, MasterKeyFileError> {
        let key = key.ok_or_else(|| MasterKeyFileError::KeyNotFound { path: self.path.clone() })?;
        Ok(KeyEncryptor { keyring: keyring.clone(), master_key_id: key.id() })
    }
}

fn read_keyring(path: &Path) -> Result<Arc<Keyring>, MasterKeyFileError> {
    let text = std::fs::read_to_string(path)
        .map(Zeroizing::new)
        .map_err(|cause| MasterKeyFileError::Unreadable { path: path.into(), cause })?;
    Keyring::parse(&text).map(Arc::new).map_err(|cause| MasterKeyFileError::Invalid { path: path.into(), cause })
}

/// Encrypts under one master key, and decrypts with any key of the file.
#[derive(Clone)]
pub struct KeyEncryptor {
    keyring: Arc<Keyring>,
    master_key_id: MasterKeyId,
}

impl KeyEncryptor {
    pub fn master_key_id(&self) -> &[u8] {
        &self.master_key_id
    }

    pub fn encrypt(&self, associated_data: &str, plaintext: &[u8]) -> Result<Vec<u8>, EncryptionError> {
        let key = self.keyring.find_key(&self.master_key_id).ok_or(EncryptionError::EncryptionFailed)?;
        key.encrypt(associated_data, plaintext)
    }

    pub fn decrypt(&self, associated_data: &str, encrypted: &[u8]) -> Result<Zeroizing<Vec<u8>>, EncryptionError> {
        self.keyring.decrypt(associated_data, encrypted)
    }

    pub fn decrypt_private_key(&self, associated_data: &str, encrypted: &[u8]) -> error::Result<PrivateKey> {
        PrivateKey::from_pkcs8(&self.decrypt(associated_data, encrypted)?)
    }
}
