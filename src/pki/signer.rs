//! The interface that every signature goes through.

use super::{
    algorithm::SignatureScheme,
    error::{Error, Result},
};
use crate::spec::{KeyType, x509::PublicKey};

/// A private key that can sign, independent of where it is stored.
pub trait Signer: Send + Sync {
    fn public_key(&self) -> &PublicKey;

    /// Hashes and signs `message`. An ECDSA signature is DER-encoded (RFC 3279 section 2.2.3).
    fn sign(&self, scheme: SignatureScheme, message: &[u8]) -> Result<Vec<u8>>;

    fn key_type(&self) -> KeyType {
        self.public_key().key_type()
    }
}

/// The error for a signer whose key differs from the one that verifiers will use.
pub(super) fn key_mismatch_error() -> Error {
    Error::internal("sign", "the signer's private key does not match the issuer's public key")
}
