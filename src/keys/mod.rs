//! Private keys: generation, import and export, encryption under the master key, and the signing pool.

mod bundle;
mod error;
mod import;
mod key_pair;
mod master_key;
mod master_key_file;
mod openssh;
mod pkcs12;
mod pool;
mod private_key;
#[cfg(test)]
mod tests;

pub use self::{
    bundle::{BundleInput, ImportedBundle, import_bundle},
    error::{EncryptionError, Error, KeyContainer, PassphraseError, Pkcs12Error, PrivateKeyError, Result},
    master_key::{InvalidMasterKey, Keyring, MasterKey, MasterKeyId, get_master_key_id},
    master_key_file::{KeyEncryptor, MasterKeyFile, MasterKeyFileError},
    pkcs12::{Pkcs12Encryption, export_pkcs12},
    pool::{BatchPermits, BlockingPool, PoolError, QueuePolicy, SigningPool},
    private_key::PrivateKey,
};
