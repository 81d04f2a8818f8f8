//! Software private keys, stored as PKCS#8.

use std::{fmt, sync::Arc};

use zeroize::Zeroizing;

use super::{error::Result, import, key_pair::KeyPair, openssh};
use crate::{
    pki::{self, OrInternal, SignatureScheme, Signer, pem},
    spec::{KeyAlgorithm, ssh, x509},
};

/// A valid key of a supported type. Equal keys have equal PKCS#8 bytes, whatever format they were imported from.
#[derive(Clone)]
pub struct PrivateKey {
    pkcs8: Zeroizing<Vec<u8>>,
    public_key: x509::PublicKey,
}

impl PrivateKey {
    /// Generating an RSA key can take seconds, so do not call this for one on an async thread.
    pub fn generate(algorithm: KeyAlgorithm) -> Result<Self> {
        Self::from_key_pair(&KeyPair::generate(algorithm).or_internal("generate a key")?)
    }

    /// Parses the output of [`Self::as_pkcs8`]. For user input, use [`Self::import`].
    pub fn from_pkcs8(der: &[u8]) -> Result<Self> {
        Self::from_key_pair(&KeyPair::from_pkcs8(der).or_internal("parse a stored key")?)
    }

    /// Parses the only private key in `text`: PKCS#8 (encrypted or not), PKCS#1, SEC1 or OpenSSH format.
    ///
    /// Key derivation from `passphrase` can take seconds, so do not call this on an async thread.
    pub fn import(text: &str, passphrase: Option<&str>) -> Result<Self> {
        Self::from_key_pair(&import::parse_key_pair(text, passphrase)?)
    }

    pub(super) fn from_key_pair(key_pair: &KeyPair) -> Result<Self> {
        Ok(Self {
            pkcs8: key_pair.to_pkcs8().or_internal("encode a private key")?,
            public_key: key_pair.to_public_key().or_internal("encode a public key")?,
        })
    }

    pub fn as_pkcs8(&self) -> &[u8] {
        &self.pkcs8
    }

    pub fn public_key(&self) -> &x509::PublicKey {
        &self.public_key
    }

    pub fn to_ssh_public_key(&self) -> Result<ssh::PublicKey> {
        Ok(pki::ssh::to_ssh_public_key(&self.public_key)?)
    }

    pub fn to_pem(&self) -> String {
        pem::encode("PRIVATE KEY", &self.pkcs8)
    }

    /// The output is deterministic for a given key and `comment`.
    pub fn to_openssh(&self, comment: &str) -> Result<String> {
        Ok(openssh::encode(&self.to_key_pair()?, &self.public_key, comment).or_internal("encode an OpenSSH key")?)
    }

    pub fn to_signer(&self) -> Result<Arc<dyn Signer>> {
        Ok(Arc::new(SoftwareSigner { key_pair: self.to_key_pair()?, public_key: self.public_key.clone() }))
    }

    fn to_key_pair(&self) -> pki::Result<KeyPair> {
        KeyPair::from_pkcs8(&self.pkcs8).or_internal("load a key")
    }
}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PrivateKey").field("type", &self.public_key.key_type()).finish_non_exhaustive()
    }
}

/// Signs with a key in the memory of this process.
struct SoftwareSigner {
    key_pair: KeyPair,
    public_key: x509::PublicKey,
}

impl Signer for SoftwareSigner {
    fn public_key(&self) -> &x509::PublicKey {
        &self.public_key
    }

    fn sign(&self, scheme: SignatureScheme, message: &[u8]) -> pki::Result<Vec<u8>> {
        self.key_pair.sign(scheme, message).or_internal("sign")
    }
}
